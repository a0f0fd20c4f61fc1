"""Scaled errors: the miss in units of how hard the series is to forecast naively."""

import math

import polars as pl

from .._expr.columns import IntoColumn, number
from .._expr.view import error, metric
from .._util.arguments import whole_number
from .point import Point


def usable_scale(scale: IntoColumn) -> pl.Expr:
    """The scale, missing wherever it is not a positive, finite number."""
    value = number(scale)
    return pl.when((value > 0) & (value < math.inf)).then(value)


class Scaled(Point):
    @metric(
        "MASE",
        better="lower",
        unit="× naive error",
        needs=("scale",),
        gloss="the average miss, as a multiple of that of a naive forecast on the history",
    )
    def mase(self, forecast: IntoColumn, *, scale: IntoColumn) -> pl.Expr:
        """Mean absolute scaled error.

        Formula: `mean(abs(f - y) / scale)`. Range: 0 to inf.

        Choose it to average over series of any size, zeros included. `scale` is `naive_mae` of the
        history; a row without a positive scale is left out.

        Source: Hyndman and Koehler (2006).

        Args:
            forecast: The column of forecasts.
            scale: The `naive_mae` of the history, as a number or a column.

        Examples:
            >>> df = pl.DataFrame({"y": [4, 6], "f": [3, 9], "scale": [4, 4]})
            >>> df.select(pl.col("y").tsm.mase("f", scale="scale")).item()
            0.5
        """
        (y, f), s = self._numbers(forecast), usable_scale(scale)
        return self._rows(y, f, s).mean(error(y, f).abs() / s)

    @metric(
        "MSSE",
        better="lower",
        unit="× naive squared error",
        needs=("squared_scale",),
    )
    def msse(self, forecast: IntoColumn, *, scale: IntoColumn) -> pl.Expr:
        """Mean squared scaled error.

        Formula: `mean((f - y)² / scale)`. Range: 0 to inf.

        Choose it as `mse` across series of any size. `scale` is `naive_mse` of the history.

        Source: Hyndman and Koehler (2006).

        Args:
            forecast: The column of forecasts.
            scale: The `naive_mse` of the history, as a number or a column.

        Examples:
            >>> df = pl.DataFrame({"y": [4, 6], "f": [3, 9]})
            >>> df.select(pl.col("y").tsm.msse("f", scale=20)).item()
            0.25
        """
        (y, f), s = self._numbers(forecast), usable_scale(scale)
        return self._rows(y, f, s).mean(error(y, f) ** 2 / s)

    @metric(
        "RMSSE",
        better="lower",
        root=True,
        unit="× naive error",
        needs=("squared_scale",),
        gloss="the miss as a multiple of a naive forecast's, with large ones counting more",
    )
    def rmsse(self, forecast: IntoColumn, *, scale: IntoColumn) -> pl.Expr:
        """Root mean squared scaled error, as in the M5 competition.

        Formula: `sqrt(msse)`. Range: 0 to inf.

        Choose it for intermittent demand, where `mase` rewards forecasting zero.

        Source: Makridakis et al. (2022a).

        Args:
            forecast: The column of forecasts.
            scale: The `naive_mse` of the history, as a number or a column.

        Examples:
            >>> df = pl.DataFrame({"y": [4, 6], "f": [3, 9]})
            >>> df.select(pl.col("y").tsm.rmsse("f", scale=20)).item()
            0.5
        """
        return self.msse(forecast, scale=scale).sqrt()

    @metric("Naive MAE", better=None, unit="units of {y}", needs=("options",))
    def naive_mae(self, season_length: int = 1) -> pl.Expr:
        """The `mae` of repeating the value from `season_length` rows before.

        Formula: `mean(abs(y[t] - y[t - season_length]))`. Range: 0 to inf.

        Choose it, on the history in time order, as the scale of `mase` and `msis`.

        Source: Hyndman and Koehler (2006).

        Args:
            season_length: The lag, in rows.

        Examples:
            >>> pl.DataFrame({"y": [1, 2, None, 10, 11]}).select(pl.col("y").tsm.naive_mae()).item()
            1.0
        """
        y, before, rows = self._pair(self._a_season_before(season_length))
        return rows.mean(error(y, before).abs())

    @metric("Naive MSE", better=None, unit="squared units of {y}", needs=("options",))
    def naive_mse(self, season_length: int = 1) -> pl.Expr:
        """The `mse` of repeating the value from `season_length` rows before.

        Formula: `mean((y[t] - y[t - season_length])²)`. Range: 0 to inf.

        Choose it, on the history in time order, as the scale of `msse` and `rmsse`.

        Source: Hyndman and Koehler (2006).

        Args:
            season_length: The lag, in rows.

        Examples:
            >>> pl.DataFrame({"y": [1, 2, 5]}).select(pl.col("y").tsm.naive_mse()).item()
            5.0
        """
        y, before, rows = self._pair(self._a_season_before(season_length))
        return rows.mean(error(y, before) ** 2)

    def _a_season_before(self, season_length: int) -> pl.Expr:
        return self._actual.shift(whole_number("season_length", season_length))
