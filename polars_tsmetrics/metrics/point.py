"""Point errors: how far off a forecast is, in the units of the data."""

import math

import polars as pl

from .._expr.columns import IntoColumn, nan_to
from .._expr.view import View, error, metric, null_unless
from .._util.arguments import finite


def _log_error(y: pl.Expr, f: pl.Expr) -> pl.Expr:
    """The distance between `log1p(f)` and `log1p(y)`, with one logarithm in place of two."""
    return (error(y, f).abs() / (1 + pl.min_horizontal(y, f))).log1p()


class Point(View):
    @metric("MAE", better="lower", unit="units of {y}", gloss="the average size of a miss")
    def mae(self, forecast: IntoColumn) -> pl.Expr:
        """Mean absolute error.

        Formula: `mean(abs(f - y))`. Range: 0 to inf.

        Choose it for one series, or for series in the same units. The median forecast minimises it.

        Source: Hyndman and Koehler (2006).

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> pl.DataFrame({"y": [1, 2], "f": [2, 5]}).select(pl.col("y").tsm.mae("f")).item()
            2.0
        """
        y, f, rows = self._pair(forecast)
        return rows.mean(error(y, f).abs())

    @metric("MSE", better="lower", unit="squared units of {y}")
    def mse(self, forecast: IntoColumn) -> pl.Expr:
        """Mean squared error.

        Formula: `mean((f - y)²)`. Range: 0 to inf.

        Choose it when large misses cost far more than small ones. The mean forecast minimises it.

        Source: Hyndman and Koehler (2006).

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> pl.DataFrame({"y": [1, 2], "f": [2, 5]}).select(pl.col("y").tsm.mse("f")).item()
            5.0
        """
        y, f, rows = self._pair(forecast)
        return rows.mean(error(y, f) ** 2)

    @metric(
        "RMSE",
        better="lower",
        root=True,
        unit="units of {y}",
        gloss="the average size of a miss, with large ones counting more",
    )
    def rmse(self, forecast: IntoColumn) -> pl.Expr:
        """Root mean squared error.

        Formula: `sqrt(mse)`. Range: 0 to inf.

        Choose it to rank as `mse` does, in the units of the data.

        Source: Hyndman and Koehler (2006).

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> pl.DataFrame({"y": [1, 2], "f": [2, 9]}).select(pl.col("y").tsm.rmse("f")).item()
            5.0
        """
        return self.mse(forecast).sqrt()

    @metric("Median absolute error", better="lower", unit="units of {y}", weighable=False)
    def mdae(self, forecast: IntoColumn) -> pl.Expr:
        """Median absolute error.

        Formula: `median(abs(f - y))`. Range: 0 to inf.

        Choose it for the typical miss, unmoved by a few outliers.

        Source: Hyndman and Koehler (2006).

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 2, 3], "f": [2, 4, 90]})
            >>> df.select(pl.col("y").tsm.mdae("f")).item()
            2.0
        """
        y, f, rows = self._pair(forecast)
        return rows.median(error(y, f).abs())

    @metric("Largest error", better="lower", unit="units of {y}", weighable=False)
    def max_error(self, forecast: IntoColumn) -> pl.Expr:
        """Largest absolute error.

        Formula: `max(abs(f - y))`. Range: 0 to inf.

        Choose it when one bad miss is what hurts, as with capacity.

        Source: scikit-learn documentation.

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 9], "f": [2, 5]})
            >>> df.select(pl.col("y").tsm.max_error("f")).item()
            4.0
        """
        y, f, rows = self._pair(forecast)
        return rows.max(error(y, f).abs())

    @metric("RMSLE", better="lower", root=True)
    def rmsle(self, forecast: IntoColumn) -> pl.Expr:
        """Root mean squared logarithmic error.

        Formula: `sqrt(mean((ln(1 + f) - ln(1 + y))²))`. Range: 0 to inf.

        Choose it for counts that span orders of magnitude. Null if a value is -1 or less.

        Source: scikit-learn documentation.

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> pl.DataFrame({"y": [0], "f": [1]}).select(pl.col("y").tsm.rmsle("f")).item()
            0.693...
        """
        y, f, rows = self._pair(forecast)
        return rows.mean(null_unless((y > -1) & (f > -1), _log_error(y, f) ** 2)).sqrt()

    @metric(
        "Bias",
        better="nearer",
        unit="units of {y}",
        gloss="the average miss, where above 0 is too high",
    )
    def bias(self, forecast: IntoColumn) -> pl.Expr:
        """Mean error; positive means that the forecast is too high.

        Formula: `mean(f - y)`. Range: -inf to inf.

        Choose it to find a steady lean. Misses in both directions cancel, so pair it with `mae`.

        Source: utilsforecast documentation.

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> pl.DataFrame({"y": [3, 3], "f": [6, 2]}).select(pl.col("y").tsm.bias("f")).item()
            1.0
        """
        y, f, rows = self._pair(forecast)
        return rows.mean(error(y, f))

    @metric("Rows scored", better=None, unit="rows", floats=False)
    def count(self, forecast: IntoColumn) -> pl.Expr:
        """The number of rows that are scored.

        Formula: rows with no input missing. Range: 0 or more.

        Choose it to see how much a score rests on. It is never null, whatever `min_samples` is.

        Source: defined by this package.

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 2, 3], "f": [1.0, None, float("nan")]})
            >>> df.select(pl.col("y").tsm.count("f")).item()
            1
        """
        _, _, rows = self._pair(forecast)
        return rows.count()

    @metric("Tweedie deviance", better="lower")
    def tweedie_deviance(self, forecast: IntoColumn, *, power: float = 1.5) -> pl.Expr:
        """Mean Tweedie deviance; power 0 is `mse`, 1 is Poisson and 2 is Gamma.

        Formula: `mean(2 (y^(2-p) / ((1-p)(2-p)) - y f^(1-p) / (1-p) + f^(2-p) / (2-p)))`.
        Range: 0 to inf.

        Choose it for demand with many zeros. Unless the power is 0, it is null if a forecast is not
        positive, if an actual is negative (power 1 and up) or if one is zero (2 and up). Below
        power 2, a forecast of 0 for an actual of 0 is exact.

        Source: scikit-learn documentation.

        Args:
            forecast: The column of forecasts.
            power: The Tweedie power.

        Examples:
            >>> df = pl.DataFrame({"y": [4], "f": [1]})
            >>> df.select(pl.col("y").tsm.tweedie_deviance("f", power=1.5)).item()
            4.0
        """
        p = finite("power", power)
        if 0 < p < 1:
            raise ValueError(f"no Tweedie distribution has power {p:g}. Use 0, or 1 and above.")
        if p == 0:
            return self.mse(forecast)
        y, f, rows = self._pair(forecast)
        if p == 1:
            half = pl.when(y == 0).then(0.0).otherwise(y * (y / f).log()) - y + f
        elif p == 2:
            half = (f / y).log() + y / f - 1
        else:
            half = y.clip(0) ** (2 - p) / ((1 - p) * (2 - p)) - y * f ** (1 - p) / (1 - p)
            half += f ** (2 - p) / (2 - p)
        deviance = pl.when(y == f).then(0.0).otherwise(nan_to(2 * half, math.inf).clip(0))
        valid = (f > 0) & (y > 0) if p >= 2 else (f > 0) | ((f == 0) & (y == 0))
        return rows.mean(null_unless(valid & (y >= 0) if p >= 1 else valid, deviance))

    @metric("LINEX loss", better="lower")
    def linex(self, forecast: IntoColumn, *, a: float = 1) -> pl.Expr:
        """Linear-exponential loss.

        Formula: `mean(exp(a (f - y)) - a (f - y) - 1)`. Range: 0 to inf.

        Choose it when one side costs more: a positive `a` punishes forecasts that are too high.

        Source: sktime documentation.

        Args:
            forecast: The column of forecasts.
            a: The asymmetry. Above 0, forecasts that are too high cost more.

        Examples:
            >>> pl.DataFrame({"y": [0], "f": [1]}).select(pl.col("y").tsm.linex("f", a=1)).item()
            0.718...
        """
        if finite("a", a) == 0:
            raise ValueError("a=0 makes every loss 0. Use a > 0 to punish forecasts that are high.")
        y, f, rows = self._pair(forecast)
        x = a * error(y, f)
        # Near 0 the formula cancels to noise, so its series takes over.
        near_zero = x**2 * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x / 120)))
        loss = pl.when(x.abs() < 1e-3).then(near_zero).otherwise(x.exp() - x - 1)
        return rows.mean(nan_to(loss, math.inf))
