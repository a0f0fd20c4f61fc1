"""Quantile forecasts."""

import math
from collections.abc import Mapping

import polars as pl

from .._expr.columns import IntoColumn
from .._expr.view import View, error, metric, ratio
from .._util.arguments import probability
from .scaled import usable_scale


def _pinball_loss(miss: pl.Expr, quantile: float) -> pl.Expr:
    """The loss of a quantile forecast that is `miss` too high."""
    return miss.abs() * pl.when(miss > 0).then(1 - quantile).otherwise(quantile)


class Quantile(View):
    @metric("Pinball loss", better="lower", unit="units of {y}", needs=("quantile",))
    def pinball(self, forecast: IntoColumn, *, quantile: float) -> pl.Expr:
        """Pinball loss of one quantile. It is not doubled: at 0.5 it is half the `mae`.

        Formula: `mean(max(q (y - f), (1 - q) (f - y)))`. Range: 0 to inf.

        Choose it when you act on one quantile, such as a service level.

        Source: scikit-learn documentation.

        Args:
            forecast: The column of forecasts.
            quantile: The probability that the forecast is a quantile of, such as 0.9.

        Examples:
            >>> df = pl.DataFrame({"y": [10], "q75": [6]})
            >>> df.select(pl.col("y").tsm.pinball("q75", quantile=0.75)).item()
            3.0
        """
        y, f, rows = self._pair(forecast)
        return rows.mean(_pinball_loss(error(y, f), probability(quantile)))

    @metric(
        "Scaled pinball loss", better="lower", unit="× naive error", needs=("quantile", "scale")
    )
    def scaled_pinball(
        self, forecast: IntoColumn, *, quantile: float, scale: IntoColumn
    ) -> pl.Expr:
        """Scaled pinball loss, as in the M5 competition.

        Formula: `mean(pinball per row / scale)`. Range: 0 to inf.

        Choose it to average `pinball` over series. `scale` is `naive_mae` of the history.

        Source: Makridakis et al. (2022b).

        Args:
            forecast: The column of forecasts.
            quantile: The probability that the forecast is a quantile of, such as 0.9.
            scale: The `naive_mae` of the history, as a number or a column.

        Examples:
            >>> df = pl.DataFrame({"y": [10], "q75": [6]})
            >>> df.select(pl.col("y").tsm.scaled_pinball("q75", quantile=0.75, scale=2)).item()
            1.5
        """
        (y, f), s = self._numbers(forecast), usable_scale(scale)
        return self._rows(y, f, s).mean(_pinball_loss(error(y, f), probability(quantile)) / s)

    @metric("Calibration", better="nearer", ideal=None, unit="share at or below")
    def calibration(self, forecast: IntoColumn) -> pl.Expr:
        """Share of actuals at or below the forecast.

        Formula: `mean(y <= f)`. Range: 0 to 1.

        Choose it to check a quantile: for the 0.9 quantile it should be near 0.9.

        Source: utilsforecast documentation.

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 2, 3, 9], "q75": [3, 3, 3, 3]})
            >>> df.select(pl.col("y").tsm.calibration("q75")).item()
            0.75
        """
        y, f, rows = self._pair(forecast)
        return rows.mean(y <= f)

    @metric(
        "WIS",
        better="lower",
        unit="units of {y}",
        needs=("quantiles",),
        gloss=(
            "the miss of the quantiles that the models share, which punishes wide "
            "and wrong intervals"
        ),
    )
    def wis(self, quantiles: Mapping[float, IntoColumn]) -> pl.Expr:
        """Weighted interval score of several quantiles, given as `{0.1: "q10", ...}`.

        Formula: `2 mean(pinball over the quantiles)`. Range: 0 to inf.

        Choose it to score a whole set of quantiles; it approaches `crps` as the set grows.

        Source: Bracher et al. (2021).

        Args:
            quantiles: For each probability, the column with its quantile, as in `{0.9: "p90"}`.

        Examples:
            >>> df = pl.DataFrame({"y": [10], "q25": [6], "q75": [14]})
            >>> df.select(pl.col("y").tsm.wis({0.25: "q25", 0.75: "q75"})).item()
            2.0
        """
        y, at = self._quantiles(quantiles)
        return self._rows(y, *at.values()).mean(_quantile_loss(y, at))

    @metric(
        "Scaled WIS",
        better="lower",
        unit="× naive error",
        needs=("quantiles", "scale"),
        gloss=(
            "the miss of the quantiles that the models share, as a multiple of a naive forecast's"
        ),
    )
    def scaled_wis(self, quantiles: Mapping[float, IntoColumn], *, scale: IntoColumn) -> pl.Expr:
        """`wis` in units of the naive error; also known as the scaled quantile loss.

        Formula: `mean(wis per row / scale)`. Range: 0 to inf.

        Choose it to average `wis` over series. `scale` is `naive_mae` of the history.

        Source: Makridakis et al. (2022b).

        Args:
            quantiles: For each probability, the column with its quantile, as in `{0.9: "p90"}`.
            scale: The `naive_mae` of the history, as a number or a column.

        Examples:
            >>> df = pl.DataFrame({"y": [10], "q25": [6], "q75": [14]})
            >>> df.select(pl.col("y").tsm.scaled_wis({0.25: "q25", 0.75: "q75"}, scale=4)).item()
            0.5
        """
        (y, at), s = self._quantiles(quantiles), usable_scale(scale)
        return self._rows(y, *at.values(), s).mean(_quantile_loss(y, at) / s)

    @metric(
        "WQL",
        better="lower",
        needs=("quantiles",),
        average="pooled",
        loss="wis",
        gloss="the miss of the quantiles that the models share, as a share of the actuals",
    )
    def wql(self, quantiles: Mapping[float, IntoColumn]) -> pl.Expr:
        """Weighted quantile loss: `wis` relative to the size of the actuals.

        Formula: `wis / mean(abs(y))`. Range: 0 to inf.

        Choose it to compare quantile forecasts across data sets. Null if all actuals are 0.

        Source: AutoGluon documentation.

        Args:
            quantiles: For each probability, the column with its quantile, as in `{0.9: "p90"}`.

        Examples:
            >>> df = pl.DataFrame({"y": [10], "q25": [6], "q75": [14]})
            >>> df.select(pl.col("y").tsm.wql({0.25: "q25", 0.75: "q75"})).item()
            0.2
        """
        y, at = self._quantiles(quantiles)
        rows = self._rows(y, *at.values())
        return ratio(rows.mean(_quantile_loss(y, at)), rows.mean(y.abs()))

    @metric("Overprediction", better="lower", unit="units of {y}", needs=("quantiles",))
    def overprediction(self, quantiles: Mapping[float, IntoColumn]) -> pl.Expr:
        """The part of `wis` that comes from intervals which lie above the actual.

        Formula: `2 mean(max(lower - y, 0)) / number of quantiles`, added over the intervals. The
        median, and a quantile without its opposite, add their pinball loss. Range: 0 to inf.

        Choose it, with `underprediction` and `dispersion`, to learn why a `wis` is high.

        Source: Bracher et al. (2021).

        Args:
            quantiles: For each probability, the column with its quantile, as in `{0.9: "p90"}`.

        Examples:
            >>> df = pl.DataFrame({"y": [1], "q25": [6], "q75": [14]})
            >>> df.select(pl.col("y").tsm.overprediction({0.25: "q25", 0.75: "q75"})).item()
            5.0
        """
        y, at = self._quantiles(quantiles)
        paired = _lower_ends(at)
        parts = [error(y, at[q]).clip(0) for q in paired]
        parts += [(1 - q) * error(y, at[q]).clip(0) for q in _unpaired(at, paired)]
        return self._rows(y, *at.values()).mean(_share_of_wis(parts, at))

    @metric("Underprediction", better="lower", unit="units of {y}", needs=("quantiles",))
    def underprediction(self, quantiles: Mapping[float, IntoColumn]) -> pl.Expr:
        """The part of `wis` that comes from intervals which lie below the actual.

        Formula: as `overprediction`, with `max(y - upper, 0)`. Range: 0 to inf.

        Choose it, with `overprediction` and `dispersion`, to learn why a `wis` is high.

        Source: Bracher et al. (2021).

        Args:
            quantiles: For each probability, the column with its quantile, as in `{0.9: "p90"}`.

        Examples:
            >>> df = pl.DataFrame({"y": [17], "q25": [6], "q75": [14]})
            >>> df.select(pl.col("y").tsm.underprediction({0.25: "q25", 0.75: "q75"})).item()
            3.0
        """
        y, at = self._quantiles(quantiles)
        paired = _lower_ends(at)
        parts = [error(at[upper], y).clip(0) for upper in paired.values()]
        parts += [q * error(at[q], y).clip(0) for q in _unpaired(at, paired)]
        return self._rows(y, *at.values()).mean(_share_of_wis(parts, at))

    @metric("Dispersion", better="lower", unit="units of {y}", needs=("quantiles",))
    def dispersion(self, quantiles: Mapping[float, IntoColumn]) -> pl.Expr:
        """The part of `wis` that comes from the width of the intervals.

        Formula: `2 mean(q (upper - lower)) / number of quantiles`, added over the intervals, with
        `q` the lower end's quantile. Range: 0 to inf.

        Choose it to compare how sharp forecasts are, whatever the actual was.

        Source: Bracher et al. (2021).

        Args:
            quantiles: For each probability, the column with its quantile, as in `{0.9: "p90"}`.

        Examples:
            >>> df = pl.DataFrame({"y": [17], "q25": [6], "q75": [14]})
            >>> df.select(pl.col("y").tsm.dispersion({0.25: "q25", 0.75: "q75"})).item()
            2.0
        """
        y, at = self._quantiles(quantiles)
        widths = [q * error(at[q], at[upper]) for q, upper in _lower_ends(at).items()]
        return self._rows(y, *at.values()).mean(_share_of_wis(widths or [pl.lit(0.0)], at))

    def _quantiles(
        self, quantiles: Mapping[float, IntoColumn]
    ) -> tuple[pl.Expr, dict[float, pl.Expr]]:
        if not isinstance(quantiles, Mapping) or not quantiles:
            raise ValueError('map each quantile to its column, as in {0.1: "q10", 0.9: "q90"}.')
        y, *forecasts = self._numbers(*quantiles.values())
        return y, dict(zip(map(probability, quantiles), forecasts, strict=True))


def _quantile_loss(y: pl.Expr, at: dict[float, pl.Expr]) -> pl.Expr:
    return _share_of_wis([_pinball_loss(error(y, f), q) for q, f in at.items()], at)


def _share_of_wis(losses: list[pl.Expr], at: dict[float, pl.Expr]) -> pl.Expr:
    return 2 * pl.sum_horizontal(losses) / len(at)


def _lower_ends(at: dict[float, pl.Expr]) -> dict[float, float]:
    """Each quantile below the median that has its opposite, with that opposite."""
    return {q: p for q in at for p in at if q < p and math.isclose(q + p, 1)}


def _unpaired(at: dict[float, pl.Expr], paired: dict[float, float]) -> list[float]:
    return [q for q in at if q not in (*paired, *paired.values())]
