"""Relative errors: against a baseline forecast, on the rows that both have."""

import polars as pl

from .._expr.columns import IntoColumn
from .._expr.view import View, error, metric, ratio


def win(loss: pl.Expr, rival: pl.Expr) -> pl.Expr:
    """1 where the loss is lower than the rival's, a half for a tie, else 0."""
    return (loss < rival).cast(pl.Float64) + (loss == rival).cast(pl.Float64) / 2


class Relative(View):
    @metric(
        "Relative MAE",
        better="lower",
        unit="× baseline",
        needs=("baseline",),
        average="geometric",
        loss="mae",
        gloss="the average miss, as a multiple of the baseline's",
    )
    def relative_mae(self, forecast: IntoColumn, *, baseline: IntoColumn) -> pl.Expr:
        """The forecast's `mae` over the baseline's.

        Formula: `mae(f) / mae(baseline)`. Range: 0 to inf.

        Choose it to ask whether a model beats a baseline: below 1, it does.

        Source: Hyndman and Koehler (2006).

        Args:
            forecast: The column of forecasts.
            baseline: The column of forecasts to compare with.

        Examples:
            >>> df = pl.DataFrame({"y": [4, 6], "f": [3, 7], "naive": [2, 4]})
            >>> df.select(pl.col("y").tsm.relative_mae("f", baseline="naive")).item()
            0.5
        """
        y, f, b = self._numbers(forecast, baseline)
        rows = self._rows(y, f, b)
        return ratio(rows.mean(error(y, f).abs()), rows.mean(error(y, b).abs()))

    @metric(
        "Relative RMSE",
        better="lower",
        unit="× baseline",
        needs=("baseline",),
        average="geometric",
        loss="mse",
        gloss="the RMSE, as a multiple of the baseline's",
    )
    def relative_rmse(self, forecast: IntoColumn, *, baseline: IntoColumn) -> pl.Expr:
        """The forecast's `rmse` over the baseline's.

        Formula: `rmse(f) / rmse(baseline)`. Range: 0 to inf.

        Choose it over `relative_mae` when large misses matter most.

        Source: Hyndman and Koehler (2006).

        Args:
            forecast: The column of forecasts.
            baseline: The column of forecasts to compare with.

        Examples:
            >>> df = pl.DataFrame({"y": [4, 6], "f": [3, 7], "naive": [2, 4]})
            >>> df.select(pl.col("y").tsm.relative_rmse("f", baseline="naive")).item()
            0.5
        """
        y, f, b = self._numbers(forecast, baseline)
        rows = self._rows(y, f, b)
        return ratio(rows.mean(error(y, f) ** 2), rows.mean(error(y, b) ** 2)).sqrt()

    @metric("Win rate", better="higher", ideal=1, unit="share", needs=("baseline",))
    def win_rate(self, forecast: IntoColumn, *, baseline: IntoColumn) -> pl.Expr:
        """Share of rows on which the forecast is closer than the baseline; a tie is half a win.

        Formula: `mean(abs(f - y) < abs(baseline - y))`. Range: 0 to 1.

        Choose it to learn how often a model wins, not by how much.

        Source: defined by this package.

        Args:
            forecast: The column of forecasts.
            baseline: The column of forecasts to compare with.

        Examples:
            >>> df = pl.DataFrame({"y": [4, 6], "f": [3, 8], "naive": [2, 4]})
            >>> df.select(pl.col("y").tsm.win_rate("f", baseline="naive")).item()
            0.75
        """
        y, f, b = self._numbers(forecast, baseline)
        return self._rows(y, f, b).mean(win(error(y, f).abs(), error(y, b).abs()))
