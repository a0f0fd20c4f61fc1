"""Fit: how much of the data a forecast accounts for."""

from functools import partial

import polars as pl

from .._expr.columns import (
    IntoColumn,
    Typed,
    all_present,
    as_float,
    is_number,
    is_text,
    once_typed,
    wrong_type,
)
from .._expr.inputs import computed_once
from .._expr.view import View, error, metric, ratio, rounding
from .._util.arguments import finite


class Fit(View):
    @metric(
        "R²",
        better="higher",
        ideal=1,
        gloss="the share of the actuals' variation that the forecast accounts for",
    )
    def r2(self, forecast: IntoColumn) -> pl.Expr:
        """Coefficient of determination, against always forecasting the mean.

        Formula: `1 - mse / variance(y)`. Range: -inf to 1.

        Choose it for data without a trend; a trend flatters any model. Null for constant actuals.

        Source: scikit-learn documentation.

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> pl.DataFrame({"y": [0, 4], "f": [1, 3]}).select(pl.col("y").tsm.r2("f")).item()
            0.75
        """
        y, f, rows = self._pair(forecast)
        # An infinite actual leaves the variance undefined, so `error`'s care for it is not needed.
        return 1 - rows.mean((f - y) ** 2) / rows.variance(y)

    @metric("Variance explained", better="higher", ideal=100, unit="%")
    def pct_variance_explained(self, forecast: IntoColumn) -> pl.Expr:
        """`r2` in percent.

        Formula: `100 r2`. Range: -inf to 100.

        Choose it to report `r2`. Unlike scikit-learn's explained variance, it counts bias as error.

        Source: scikit-learn documentation.

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"y": [0, 4], "f": [1, 3]})
            >>> df.select(pl.col("y").tsm.pct_variance_explained("f")).item()
            75.0
        """
        return 100 * self.r2(forecast)

    @metric("Correlation", better="higher", ideal=1)
    def correlation(self, forecast: IntoColumn) -> pl.Expr:
        """Pearson's correlation of forecast and actual: the information coefficient.

        Formula: `covariance(y, f) / sqrt(variance(y) variance(f))`. Range: -1 to 1.

        Choose it for a signal whose level and size do not matter. Null if either is constant.

        Source: SciPy documentation.

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 2, 3], "f": [10, 30, 20]})
            >>> df.select(pl.col("y").tsm.correlation("f").round(9)).item()
            0.5
        """
        return _correlation(self, forecast)

    @metric("Rank correlation", better="higher", ideal=1, reads="group")
    def rank_correlation(self, forecast: IntoColumn) -> pl.Expr:
        """Spearman's correlation: `correlation` of the ranks, with ties sharing theirs.

        Formula: `correlation(rank(y), rank(f))`. Range: -1 to 1.

        Choose it when only the order matters, as across assets on one date.

        Source: SciPy documentation.

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 2, 900], "f": [10, 30, 20]})
            >>> df.select(pl.col("y").tsm.rank_correlation("f").round(9)).item()
            0.5
        """
        y, f, rows = self._pair(forecast)
        ranks = (pl.when(rows.present).then(column).rank() for column in (y, f))
        inputs = View(next(ranks))._inputs(next(ranks))
        return computed_once(inputs, partial(self._call, _correlation), per_row=False)

    @metric("Accuracy", better="higher", ideal=1, unit="share")
    def accuracy(self, forecast: IntoColumn, *, tolerance: float = 0) -> pl.Expr:
        """Share of rows that match.

        Formula: `mean(abs(f - y) <= tolerance)`, or `mean(f == y)` for labels. Range: 0 to 1.

        Choose it for strings, categories and booleans, or for "right to within so much".

        Source: scikit-learn documentation.

        Args:
            forecast: The column of forecasts.
            tolerance: The largest miss that counts as a match.

        Examples:
            >>> df = pl.DataFrame({"y": ["up", "down"], "f": ["up", "up"]})
            >>> df.select(pl.col("y").tsm.accuracy("f")).item()
            0.5
        """
        allowed = finite("tolerance", tolerance, at_least=0)
        hits = once_typed([self._actual, forecast], lambda y, f: _matches(y, f, allowed))
        return self._rows(hits).mean(hits)

    @metric("KGE", better="higher", ideal=1)
    def kge(self, forecast: IntoColumn) -> pl.Expr:
        """Kling-Gupta efficiency: correlation, spread and mean in one score.

        Formula: `1 - sqrt((r - 1)² + (sd(f) / sd(y) - 1)² + (mean(f) / mean(y) - 1)²)`.
        Range: -inf to 1.

        Choose it for river flows. Null if either side is constant, or the actuals' mean is 0.

        Source: Gupta et al. (2009).

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 3], "f": [2, 4]})
            >>> df.select(pl.col("y").tsm.kge("f")).item()
            0.5
        """
        y, f, rows = self._pair(forecast)
        parts = (
            rows.correlation(y, f),
            (rows.variance(f) / rows.variance(y)).sqrt(),
            ratio(rows.mean(f), rows.mean(y)),
        )
        r, spread, level = ((part - 1) ** 2 for part in parts)
        return 1 - (r + spread + level).sqrt()


def _correlation(view: View, forecast: IntoColumn) -> pl.Expr:
    y, f, rows = view._pair(forecast)
    return rows.correlation(y, f)


def _matches(actual: Typed, forecast: Typed, tolerance: float) -> pl.Expr:
    """1.0 for a match, 0.0 for a miss and null for a missing row."""
    kinds = [kind for kind in (_kind(actual), _kind(forecast)) if kind]
    if len(set(kinds)) > 1:
        raise wrong_type(forecast, f"{kinds[0]}, as the actual does", "Cast both to one type.")
    if set(kinds) <= {"numbers"}:
        y, f = as_float(actual), as_float(forecast)
        is_close = error(y, f).abs() - rounding(actual, forecast) <= tolerance
        return pl.when(all_present(y, f)).then(is_close).cast(pl.Float64)
    if tolerance:
        raise wrong_type(actual, "numbers to use a tolerance", "For labels, leave it out.")
    return (actual[0].cast(pl.String) == forecast[0].cast(pl.String)).cast(pl.Float64)


def _kind(column: Typed) -> str | None:
    dtype = column[1]
    if dtype == pl.Null:
        return None
    if is_number(dtype):
        return "numbers"
    if is_text(dtype):
        return "labels"
    if dtype == pl.Boolean:
        return "booleans"
    raise wrong_type(column, "numbers, labels or booleans", "Use .cast(pl.String) for labels.")
