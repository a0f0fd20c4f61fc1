"""Demand planning: error that piles up, and the kind of demand."""

import polars as pl

from .._expr.columns import IntoColumn, all_present, nan_to, not_negative, number
from .._expr.view import View, error, metric, null_unless, ratio
from .._util.arguments import finite

DEMAND_CLASS = pl.Enum(["smooth", "erratic", "intermittent", "lumpy"])


class Demand(View):
    @metric("Cumulative error", better="nearer", unit="units of {y}")
    def cfe(self, forecast: IntoColumn) -> pl.Expr:
        """Cumulative forecast error; positive means too much was forecast.

        Formula: `sum(f - y)`. Range: -inf to inf.

        Choose it for the surplus or shortfall that ordering to the forecast would leave.

        Source: utilsforecast documentation.

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> pl.DataFrame({"y": [3, 3], "f": [6, 2]}).select(pl.col("y").tsm.cfe("f")).item()
            2.0
        """
        y, f, rows = self._pair(forecast)
        return rows.sum(error(y, f))

    @metric("Tracking signal", better="nearer", unit="MAEs")
    def tracking_signal(self, forecast: IntoColumn) -> pl.Expr:
        """Cumulative error in units of the mean absolute error.

        Formula: `cfe / mae`. Range: -n to n, for n rows.

        Choose it to see a bias in units of the usual miss. As an alarm it fires on most healthy
        series in time: use `cusum` or `Backtest.drift`. Null if there is no error at all.

        Source: Gardner (1983).

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"y": [3, 3], "f": [6, 2]})
            >>> df.select(pl.col("y").tsm.tracking_signal("f")).item()
            1.0
        """
        y, f, rows = self._pair(forecast)
        return ratio(rows.sum(error(y, f)), rows.mean(error(y, f).abs()))

    @metric("Periods in stock", better="nearer", unit="units of {y} × steps", reads="fold")
    def periods_in_stock(self, forecast: IntoColumn) -> pl.Expr:
        """The stock that ordering to the forecast would leave, added up over the rows in order.

        Formula: `sum(cumulative sum of (f - y))`. Range: -inf to inf.

        Choose it for intermittent demand, where a forecast can be right in total but early or late.

        Source: Wallström and Segerstedt (2010).

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"y": [0, 0, 3], "f": [1, 1, 1]})
            >>> df.select(pl.col("y").tsm.periods_in_stock("f")).item()
            3.0
        """
        y, f, rows = self._pair(forecast)
        return rows.sum(pl.when(all_present(y, f)).then(error(y, f)).cum_sum())

    @metric("Demand interval", better=None, unit="rows", reads="sequence")
    def adi(self) -> pl.Expr:
        """Average demand interval of the receiver: how many rows there are per row with demand.

        Formula: `count(y) / count(y ≠ 0)`. Range: 1 to inf.

        Choose it to tell how intermittent a series is. Null if there is no demand.

        Source: Syntetos et al. (2005).

        Examples:
            >>> pl.DataFrame({"y": [0, 2, 0, 6]}).select(pl.col("y").tsm.adi()).item()
            2.0
        """
        y = nan_to(number(self._actual), None)
        return ratio(y.count().cast(pl.Float64), (y != 0).sum().cast(pl.Float64))

    @metric("CV²", better=None, reads="sequence")
    def cv2(self) -> pl.Expr:
        """Squared coefficient of variation of the receiver's non-zero values.

        Formula: `variance(d) / mean(d)²`, of the demands `d` as a population. Range: 0 to inf.

        Choose it to tell how much the size of a demand varies. Null if there is no demand.

        Source: Syntetos et al. (2005).

        Examples:
            >>> pl.DataFrame({"y": [0, 2, 0, 6]}).select(pl.col("y").tsm.cv2()).item()
            0.25
        """
        demands = nan_to(number(self._actual), None).replace(0.0, None)
        return ratio(demands.var(ddof=0), demands.mean() ** 2)

    @metric("Demand class", better=None, reads="sequence", floats=False)
    def demand_class(self) -> pl.Expr:
        """The receiver's kind of demand, as an Enum.

        Formula: "intermittent" if `adi` is above 1.32, "erratic" if `cv2` is above 0.49, "lumpy" if
        both are, else "smooth". Range: those four.

        Choose it to group series before you rank models. Null if there is no demand.

        Source: Syntetos et al. (2005).

        Examples:
            >>> pl.DataFrame({"y": [0, 2, 0, 6]}).select(pl.col("y").tsm.demand_class()).item()
            'intermittent'
        """
        kind = 2 * (self.adi() > 1.32).cast(pl.UInt8) + (self.cv2() > 0.49).cast(pl.UInt8)
        names = dict(enumerate(DEMAND_CLASS.categories))
        return kind.replace_strict(names, return_dtype=DEMAND_CLASS)

    @metric("Cost", better="lower", needs=("options",), average="pooled")
    def cost(self, forecast: IntoColumn, *, over: IntoColumn, under: IntoColumn) -> pl.Expr:
        """The total cost of surplus and shortage.

        Formula: `sum(over max(f - y, 0) + under max(y - f, 0))`. Range: 0 to inf.

        Choose it where each unit too many or too few has a price. A negative price in a column
        gives null.

        Source: defined by this package.

        Args:
            forecast: The column of forecasts.
            over: The cost of each unit too many, as a number or a column.
            under: The cost of each unit too few, as a number or a column.

        Examples:
            >>> df = pl.DataFrame({"y": [10, 10], "f": [12, 9]})
            >>> df.select(pl.col("y").tsm.cost("f", over=1, under=5)).item()
            7.0
        """
        y, f = self._numbers(forecast)
        surplus, shortage, miss = (
            not_negative("over", over),
            not_negative("under", under),
            error(y, f),
        )
        price = pl.when(miss > 0).then(surplus).otherwise(shortage)
        # A price of 0 costs 0 even for an infinite miss, where 0 * inf would be NaN.
        term = pl.when(price == 0).then(0.0).otherwise(price * miss.abs())
        return self._rows(y, f, surplus, shortage).sum(
            null_unless((surplus >= 0) & (shortage >= 0), term)
        )

    @metric("Fill rate", better="higher", ideal=1, unit="share of demand", average="pooled")
    def fill_rate(self, forecast: IntoColumn) -> pl.Expr:
        """The share of demand that is met, if the forecast is what is in stock.

        Formula: `sum(min(f, y)) / sum(y)`, with values below 0 as 0. Range: 0 to 1.

        Choose it beside a measure of surplus, since any forecast that is high enough scores 1.

        Source: defined by this package.

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"y": [10, 10], "f": [12, 5]})
            >>> df.select(pl.col("y").tsm.fill_rate("f")).item()
            0.75
        """
        y, f, rows = self._pair(forecast)
        return ratio(rows.mean(pl.min_horizontal(y, f).clip(0)), rows.mean(y.clip(0)))

    @metric("CUSUM", better="nearer", reads="rows")
    def cusum(self, forecast: IntoColumn, *, scale: IntoColumn, slack: float = 0.5) -> pl.Expr:
        """Per row, Page's chart of the errors: the upper sum, or minus the lower if that is larger.

        Formula: `upper = max(0, upper + (f - y) / scale - slack)`, and likewise for `y - f`.
        Range: -inf to inf.

        Choose it to catch a small lasting bias, with the errors' usual standard deviation as
        `scale`. On independent normal errors, it passes ±5 once in 465 rows, and 10 rows into a
        bias of one `scale`. A missing row is null, and changes no sum.

        Source: Page (1954).

        Args:
            forecast: The column of forecasts.
            scale: The usual standard deviation of the errors, as a number or a column.
            slack: How many multiples of `scale` an error may have before it adds to a sum.

        Examples:
            >>> df = pl.DataFrame({"y": 0, "f": [1.5, 1.5, -3]})
            >>> df.select(pl.col("y").tsm.cusum("f", scale=1)).to_series().to_list()
            [1.0, 2.0, -2.5]
        """
        y, f, size = *self._numbers(forecast), not_negative("scale", scale)
        misses = pl.when(all_present(y, f, size), size > 0).then(error(y, f) / size)
        # A sum that restarts at 0 is the plain sum above its lowest point so far.
        sums = ((side * misses - finite("slack", slack, at_least=0)).cum_sum() for side in (1, -1))
        upper, lower = (total - total.cum_min().clip(None, 0) for total in sums)
        return pl.when(lower > upper).then(-lower).otherwise(upper)
