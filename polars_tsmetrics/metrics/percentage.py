"""Percentage errors: comparable across series, but fragile near zero."""

import polars as pl

from .._expr.columns import IntoColumn, nan_to, not_negative
from .._expr.rows import Rows
from .._expr.view import View, error, metric, null_unless, ratio

RATING = pl.Enum(["very accurate", "acceptable", "poor"])


class Percentage(View):
    @metric(
        "sMAPE",
        better="lower",
        unit="%",
        gloss="the average miss, as a percentage of actual and forecast together",
    )
    def smape(self, forecast: IntoColumn) -> pl.Expr:
        """Symmetric mean absolute percentage error, as in the M4 competition.

        Formula: `mean(200 abs(f - y) / (abs(y) + abs(f)))`. Range: 0 to 200.

        Choose it for positive series of different sizes. Any miss on a zero actual scores 200.

        Source: Makridakis et al. (2020).

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 10], "f": [3, 10]})
            >>> df.select(pl.col("y").tsm.smape("f")).item()
            50.0
        """
        y, f, rows = self._pair(forecast)
        return 200 * rows.mean(_symmetric_error(y, f))

    @metric("sMAPE rating", better=None, floats=False)
    def smape_rating(self, forecast: IntoColumn) -> pl.Expr:
        """`smape` in words, as an Enum.

        Formula: "very accurate" below 10, "acceptable" from 10 to 20, "poor" above.
        Range: those three.

        Choose it as a rule of thumb for readers. What is good depends on the data.

        Source: defined by this package.

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"y": [100], "f": [115]})
            >>> df.select(pl.col("y").tsm.smape_rating("f")).item()
            'acceptable'
        """
        # Rounded, so that the last binary digit does not decide a score of just 10 or 20.
        smape = self.smape(forecast).round(9)
        grade = (smape >= 10).cast(pl.UInt8) + (smape > 20).cast(pl.UInt8)
        return grade.replace_strict(dict(enumerate(RATING.categories)), return_dtype=RATING)

    @metric(
        "MAPE", better="lower", unit="%", gloss="the average miss, as a percentage of its actual"
    )
    def mape(self, forecast: IntoColumn, *, skip_zeros: bool = False) -> pl.Expr:
        """Mean absolute percentage error.

        Formula: `mean(100 abs(f - y) / abs(y))`. Range: 0 to inf.

        Choose it when readers expect it and actuals are far from 0. A miss on a zero actual is inf;
        `skip_zeros=True` leaves the rows with a zero actual out.

        Source: Hyndman and Koehler (2006).

        Args:
            forecast: The column of forecasts.
            skip_zeros: Whether to leave out the rows whose actual is 0.

        Examples:
            >>> pl.DataFrame({"y": [0, 10], "f": [0, 5]}).select(pl.col("y").tsm.mape("f")).item()
            25.0
        """
        y, f, rows = self._to_divide(forecast, skip_zeros)
        return 100 * rows.mean(relative_error(y, f, y.abs()))

    @metric(
        "MPE",
        better="nearer",
        unit="%",
        gloss="the average miss as a percentage of its actual, where above 0 is too high",
    )
    def mpe(self, forecast: IntoColumn, *, skip_zeros: bool = False) -> pl.Expr:
        """Mean percentage error; positive means that the forecast is too high.

        Formula: `mean(100 (f - y) / abs(y))`. Range: -inf to inf.

        Choose it for a lean in percent, with each row counting alike. R's `accuracy` has the other
        sign. A miss on a zero actual is infinite, as in `mape`.

        Source: R's forecast documentation.

        Args:
            forecast: The column of forecasts.
            skip_zeros: Whether to leave out the rows whose actual is 0.

        Examples:
            >>> pl.DataFrame({"y": [4, 8], "f": [6, 6]}).select(pl.col("y").tsm.mpe("f")).item()
            12.5
        """
        y, f, rows = self._to_divide(forecast, skip_zeros)
        return 100 * rows.mean(error(y, f).sign() * relative_error(y, f, y.abs()))

    @metric(
        "RMSPE",
        better="lower",
        unit="%",
        root=True,
        gloss="the average miss as a percentage of its actual, with large ones counting more",
    )
    def rmspe(self, forecast: IntoColumn, *, skip_zeros: bool = False) -> pl.Expr:
        """Root mean squared percentage error.

        Formula: `100 sqrt(mean(((f - y) / y)²))`. Range: 0 to inf.

        Choose it over `mape` when large misses matter most. A miss on a zero actual is inf.

        Source: Hyndman and Koehler (2006).

        Args:
            forecast: The column of forecasts.
            skip_zeros: Whether to leave out the rows whose actual is 0.

        Examples:
            >>> pl.DataFrame({"y": [4, 8], "f": [6, 4]}).select(pl.col("y").tsm.rmspe("f")).item()
            50.0
        """
        y, f, rows = self._to_divide(forecast, skip_zeros)
        return 100 * rows.mean(relative_error(y, f, y.abs()) ** 2).sqrt()

    @metric("Median APE", better="lower", unit="%", weighable=False)
    def mdape(self, forecast: IntoColumn) -> pl.Expr:
        """Median absolute percentage error.

        Formula: `median(100 abs(f - y) / abs(y))`. Range: 0 to inf.

        Choose it for the typical percentage miss when a few actuals are near 0.

        Source: Hyndman and Koehler (2006).

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"y": [0, 4, 4], "f": [1, 5, 4]})
            >>> df.select(pl.col("y").tsm.mdape("f")).item()
            25.0
        """
        y, f, rows = self._pair(forecast)
        return 100 * rows.median(relative_error(y, f, y.abs()))

    @metric(
        "WAPE",
        better="lower",
        unit="%",
        average="pooled",
        loss="mae",
        gloss="the total miss, as a percentage of the total of the actuals",
    )
    def wape(self, forecast: IntoColumn) -> pl.Expr:
        """Weighted absolute percentage error: total error over total volume.

        Formula: `100 sum(abs(f - y)) / sum(abs(y))`. Range: 0 to inf.

        Choose it for demand: it copes with zeros, and large items count more. Null if all are 0.

        Source: Kolassa and Schütz (2007).

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> pl.DataFrame({"y": [0, 4], "f": [1, 5]}).select(pl.col("y").tsm.wape("f")).item()
            50.0
        """
        y, f, rows = self._pair(forecast)
        return 100 * ratio(rows.mean(error(y, f).abs()), rows.mean(y.abs()))

    @metric("MAAPE", better="lower", unit="radians")
    def maape(self, forecast: IntoColumn) -> pl.Expr:
        """Mean arctangent absolute percentage error, in radians.

        Formula: `mean(arctan(abs(f - y) / abs(y)))`. Range: 0 to π/2.

        Choose it for intermittent demand, where `mape` is infinite.

        Source: Kim and Kim (2016).

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> pl.DataFrame({"y": [0], "f": [1]}).select(pl.col("y").tsm.maape("f")).item()
            1.570...
        """
        y, f, rows = self._pair(forecast)
        return rows.mean(relative_error(y, f, y.abs()).arctan())

    @metric(
        "Bias",
        better="nearer",
        unit="% of actuals",
        average="pooled",
        loss="bias",
        gloss="how much too high the forecasts are in total; below 0, too low",
    )
    def pct_bias(self, forecast: IntoColumn) -> pl.Expr:
        """Total error as a percentage of total volume; positive means too high.

        Formula: `100 sum(f - y) / sum(abs(y))`. Range: -inf to inf.

        Choose it to compare the lean of series of different sizes. Null if all actuals are 0.

        Source: hydroGOF documentation.

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"y": [2, 6], "f": [3, 7]})
            >>> df.select(pl.col("y").tsm.pct_bias("f")).item()
            25.0
        """
        y, f, rows = self._pair(forecast)
        return 100 * ratio(rows.mean(error(y, f)), rows.mean(y.abs()))

    @metric("NMAE", better="lower", unit="% of capacity", needs=("options",))
    def nmae(self, forecast: IntoColumn, *, capacity: IntoColumn) -> pl.Expr:
        """Mean absolute error in percent of a capacity.

        Formula: `100 mae / mean(capacity)`. Range: 0 to inf.

        Choose it for wind and solar power, whose output is often near 0.
        A negative capacity gives null.

        Source: Madsen et al. (2005).

        Args:
            forecast: The column of forecasts.
            capacity: The capacity, as a number or a column.

        Examples:
            >>> df = pl.DataFrame({"y": [0, 30], "f": [4, 24]})
            >>> df.select(pl.col("y").tsm.nmae("f", capacity=50)).item()
            10.0
        """
        y, f, size = *self._numbers(forecast), not_negative("capacity", capacity)
        rows = self._rows(y, f, size)
        return 100 * ratio(rows.mean(error(y, f).abs()), rows.mean(null_unless(size >= 0, size)))

    @metric("NRMSE", better="lower", unit="%", root=True, loss="mse")
    def nrmse(self, forecast: IntoColumn, *, capacity: IntoColumn | None = None) -> pl.Expr:
        """Root mean squared error in percent of a capacity, or of the mean absolute actual.

        Formula: `100 rmse / mean(capacity)`. Range: 0 to inf.

        Choose it to compare `rmse` between plants or series of different sizes.

        Source: Madsen et al. (2005).

        Args:
            forecast: The column of forecasts.
            capacity: The capacity, as a number or a column.

        Examples:
            >>> df = pl.DataFrame({"y": [10, 30], "f": [15, 25]})
            >>> df.select(pl.col("y").tsm.nrmse("f")).item()
            25.0
        """
        y, f = self._numbers(forecast)
        size = y.abs() if capacity is None else not_negative("capacity", capacity)
        rows = self._rows(y, f, size)
        return 100 * ratio(
            rows.mean(error(y, f) ** 2).sqrt(), rows.mean(null_unless(size >= 0, size))
        )

    def _to_divide(self, forecast: IntoColumn, skip_zeros: bool) -> tuple[pl.Expr, pl.Expr, Rows]:
        y, f = self._numbers(forecast)
        return y, f, self._rows(y.replace(0.0, None) if skip_zeros else y, f)


def _symmetric_error(y: pl.Expr, f: pl.Expr) -> pl.Expr:
    # This is |f - y| / (|y| + |f|) in fewer steps. Where the signs differ it is 1, as is inf / inf.
    return pl.when(f == y).then(0.0).otherwise(pl.min_horizontal(((f - y) / (f + y)).abs(), 1.0))


def relative_error(y: pl.Expr, f: pl.Expr, size: pl.Expr) -> pl.Expr:
    # 0 / 0 is an exact forecast; inf / inf has the limit 1.
    return pl.when(f == y).then(0.0).otherwise(nan_to((f - y).abs() / size, 1.0))
