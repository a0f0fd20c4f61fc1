"""Prediction intervals. Both ends are inside; a lower end above its upper end gives null."""

import polars as pl

from .._expr.columns import IntoColumn
from .._expr.view import View, error, metric, null_unless
from .._util.arguments import level_percent
from .scaled import usable_scale


class Interval(View):
    @metric(
        "Coverage",
        better="nearer",
        ideal=None,
        unit="share",
        needs=("interval",),
        gloss="the share of the actuals that fell inside the interval",
    )
    def coverage(self, lower: IntoColumn, upper: IntoColumn) -> pl.Expr:
        """Share of actuals inside the interval.

        Formula: `mean(lower <= y <= upper)`. Range: 0 to 1.

        Choose it to check a promise: an 80% interval should cover about 0.8.

        Source: Darts documentation.

        Args:
            lower: The column of lower bounds.
            upper: The column of upper bounds.

        Examples:
            >>> df = pl.DataFrame({"y": [2, 3], "lo": [0, 0], "hi": [2, 2]})
            >>> df.select(pl.col("y").tsm.coverage("lo", "hi")).item()
            0.5
        """
        y, lo, hi = self._numbers(lower, upper)
        inside = ((lo <= y) & (y <= hi)).cast(pl.Float64)
        return self._rows(y, lo, hi).mean(null_unless(lo <= hi, inside))

    @metric("Interval width", better="lower", unit="units of {y}", needs=("interval",))
    def interval_width(self, lower: IntoColumn, upper: IntoColumn) -> pl.Expr:
        """Mean width of the interval.

        Formula: `mean(upper - lower)`. Range: 0 to inf.

        Choose it between intervals that have the same `coverage`.

        Source: Darts documentation.

        Args:
            lower: The column of lower bounds.
            upper: The column of upper bounds.

        Examples:
            >>> df = pl.DataFrame({"y": [2, 3], "lo": [0, 0], "hi": [2, 4]})
            >>> df.select(pl.col("y").tsm.interval_width("lo", "hi")).item()
            3.0
        """
        y, lo, hi = self._numbers(lower, upper)
        return self._rows(y, lo, hi).mean(null_unless(lo <= hi, error(lo, hi)))

    @metric("Winkler score", better="lower", unit="units of {y}", needs=("interval", "level"))
    def winkler(self, lower: IntoColumn, upper: IntoColumn, *, level: float) -> pl.Expr:
        """Winkler's interval score: the width, plus a penalty for each miss.

        Formula: `mean(upper - lower + 200 / (100 - level) × distance outside)`. Range: 0 to inf.

        Choose it to rank intervals on width and coverage at once. `level` is in percent.

        Source: Gneiting and Raftery (2007).

        Args:
            lower: The column of lower bounds.
            upper: The column of upper bounds.
            level: The interval's level in percent, such as 80.

        Examples:
            >>> df = pl.DataFrame({"y": [3], "lo": [0], "hi": [2]})
            >>> df.select(pl.col("y").tsm.winkler("lo", "hi", level=80)).item()
            12.0
        """
        y, lo, hi = self._numbers(lower, upper)
        return self._rows(y, lo, hi).mean(_interval_score(y, lo, hi, level))

    @metric("MSIS", better="lower", unit="× naive error", needs=("interval", "level", "scale"))
    def msis(
        self, lower: IntoColumn, upper: IntoColumn, *, level: float, scale: IntoColumn
    ) -> pl.Expr:
        """Mean scaled interval score, as in the M4 competition.

        Formula: `mean(winkler per row / scale)`. Range: 0 to inf.

        Choose it to average `winkler` over series. `scale` is `naive_mae` of the history.

        Source: Makridakis et al. (2020).

        Args:
            lower: The column of lower bounds.
            upper: The column of upper bounds.
            level: The interval's level in percent, such as 80.
            scale: The `naive_mae` of the history, as a number or a column.

        Examples:
            >>> df = pl.DataFrame({"y": [3], "lo": [0], "hi": [2]})
            >>> df.select(pl.col("y").tsm.msis("lo", "hi", level=80, scale=4)).item()
            3.0
        """
        (y, lo, hi), s = self._numbers(lower, upper), usable_scale(scale)
        return self._rows(y, lo, hi, s).mean(_interval_score(y, lo, hi, level) / s)


def _interval_score(y: pl.Expr, lo: pl.Expr, hi: pl.Expr, level: float) -> pl.Expr:
    outside = error(y, lo).clip(0) + error(hi, y).clip(0)
    return null_unless(lo <= hi, error(lo, hi) + 200 / (100 - level_percent(level)) * outside)
