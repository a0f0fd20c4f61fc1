"""The `.tsm` namespace: every metric, and the views that choose which rows it sees."""

from datetime import timedelta
from typing import TYPE_CHECKING

import polars as pl

from ._expr.columns import IntoColumn, to_expr
from ._expr.view import CATALOGUE
from ._expr.windows.base import Moving
from ._expr.windows.expanding import Expanding
from ._expr.windows.period import Closed, last_period
from ._expr.windows.row_count import last_rows
from ._util.arguments import finite, unknown, whole_number
from .metrics.convergence import Convergence
from .metrics.demand import Demand
from .metrics.direction import Direction
from .metrics.distribution import Distribution
from .metrics.fit import Fit
from .metrics.interval import Interval
from .metrics.percentage import Percentage
from .metrics.quantile import Quantile
from .metrics.relative import Relative
from .metrics.scaled import Scaled
from .metrics.significance import Significance
from .metrics.streaks import Streaks

WindowSize = int | str | timedelta


class Metrics(
    Scaled,
    Fit,
    Percentage,
    Demand,
    Relative,
    Direction,
    Quantile,
    Interval,
    Distribution,
    Streaks,
    Significance,
    Convergence,
):
    """The metrics of one actual: what `pl.col("y").tsm` and `tsm.actual("y")` give.

    A column argument is a name, an expression or a number. A selector, or a list of forecasts,
    gives one output per column, named `<column>_<metric>`.
    """

    # Hidden from type checkers: if they saw `__getattr__`, they would accept any name.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            view, _, metric = name.partition("_")
            if view in ("rolling", "expanding", "weighted") and metric in CATALOGUE:
                arguments = {"rolling": "window_size", "weighted": "weight"}.get(view, "")
                raise AttributeError(
                    f"there is no {name}. Write .{view}({arguments}).{metric}(...)."
                )
            raise AttributeError(unknown("metric", name, CATALOGUE))

    def rolling(
        self,
        window_size: WindowSize,
        *,
        by: str | pl.Expr | None = None,
        min_samples: int | None = None,
        closed: Closed = "right",
    ) -> "Metrics":
        """Score a trailing window at each row.

        Args:
            window_size: A number of rows, or a period such as "7d", "36h", "1mo" or "7i".
            by: The time column of a period. Its rows need not be sorted.
            min_samples: How many rows must be present for a score. By default all of a window of
                rows, and 1 for a period.
            closed: Which ends of a period belong to it, as in Polars: "right", "left", "both" or
                "none". With "left", the window leaves out the current time.

        Examples:
            >>> df = pl.DataFrame({"y": [0, 0, 0], "f": [1, 3, 7]})
            >>> df.select(pl.col("y").tsm.rolling(2).mae("f")).to_series().to_list()
            [None, 2.0, 5.0]
        """
        if isinstance(window_size, str | timedelta):
            return self._in(last_period(window_size, by, min_samples, closed))
        return self._in(last_rows(window_size, by, min_samples, closed))

    def expanding(self, *, min_samples: int = 1) -> "Metrics":
        """At each row, score all rows so far.

        Args:
            min_samples: How many rows must be present for a score.

        Examples:
            >>> df = pl.DataFrame({"y": [0, 0, 0], "f": [1, 3, 8]})
            >>> df.select(pl.col("y").tsm.expanding().mae("f")).to_series().to_list()
            [1.0, 2.0, 4.0]
        """
        return self._in(Expanding(whole_number("min_samples", min_samples)))

    def weighted(self, weights: IntoColumn) -> "Metrics":
        """Weight each row. A negative or infinite weight makes the score null.

        Args:
            weights: A column's name, an expression or a number.

        Examples:
            >>> df = pl.DataFrame({"y": [0, 0], "f": [1, 3], "w": [3, 1]})
            >>> df.select(pl.col("y").tsm.weighted("w").mae("f")).item()
            1.5
        """
        if self._weight is not None:
            raise ValueError("this view has weights already. Pass their product to one call.")
        if isinstance(weights, int | float):
            finite("a weight", weights, at_least=0)
        return Metrics(self._actual, self._window, to_expr(weights))

    def rolling_mae(
        self,
        forecast: IntoColumn,
        window_size: WindowSize,
        *,
        by: str | pl.Expr | None = None,
        min_samples: int | None = None,
        closed: Closed = "right",
    ) -> pl.Expr:
        """The mean absolute error of a trailing window. It is `rolling(...).mae(forecast)`.

        Args:
            forecast: The column of forecasts.
            window_size: A number of rows, or a period such as "7d".
            by: The time column, if the window is a period.
            min_samples: How many rows must be present. By default all of a window of rows, or 1.
            closed: Which ends of a period belong to it. "left" leaves out the current time.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 1, 1], "f": [1, 3, 3]})
            >>> df.select(pl.col("y").tsm.rolling_mae("f", 2).round(2)).to_series().to_list()
            [None, 1.0, 2.0]
        """
        return self.rolling(window_size, by=by, min_samples=min_samples, closed=closed).mae(
            forecast
        )

    def rolling_rmse(
        self,
        forecast: IntoColumn,
        window_size: WindowSize,
        *,
        by: str | pl.Expr | None = None,
        min_samples: int | None = None,
        closed: Closed = "right",
    ) -> pl.Expr:
        """The root mean squared error of a trailing window. It is `rolling(...).rmse(forecast)`.

        Args:
            forecast: The column of forecasts.
            window_size: A number of rows, or a period such as "7d".
            by: The time column, if the window is a period.
            min_samples: How many rows must be present. By default all of a window of rows, or 1.
            closed: Which ends of a period belong to it. "left" leaves out the current time.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 1, 1], "f": [1, 3, 3]})
            >>> df.select(pl.col("y").tsm.rolling_rmse("f", 2).round(2)).to_series().to_list()
            [None, 1.41, 2.0]
        """
        return self.rolling(window_size, by=by, min_samples=min_samples, closed=closed).rmse(
            forecast
        )

    def rolling_smape(
        self,
        forecast: IntoColumn,
        window_size: WindowSize,
        *,
        by: str | pl.Expr | None = None,
        min_samples: int | None = None,
        closed: Closed = "right",
    ) -> pl.Expr:
        """The sMAPE of a trailing window. It is `rolling(...).smape(forecast)`.

        Args:
            forecast: The column of forecasts.
            window_size: A number of rows, or a period such as "7d".
            by: The time column, if the window is a period.
            min_samples: How many rows must be present. By default all of a window of rows, or 1.
            closed: Which ends of a period belong to it. "left" leaves out the current time.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 1, 1], "f": [1, 3, 3]})
            >>> df.select(pl.col("y").tsm.rolling_smape("f", 2).round(2)).to_series().to_list()
            [None, 50.0, 100.0]
        """
        return self.rolling(window_size, by=by, min_samples=min_samples, closed=closed).smape(
            forecast
        )

    def rolling_bias(
        self,
        forecast: IntoColumn,
        window_size: WindowSize,
        *,
        by: str | pl.Expr | None = None,
        min_samples: int | None = None,
        closed: Closed = "right",
    ) -> pl.Expr:
        """The mean error of a trailing window. It is `rolling(...).bias(forecast)`.

        Args:
            forecast: The column of forecasts.
            window_size: A number of rows, or a period such as "7d".
            by: The time column, if the window is a period.
            min_samples: How many rows must be present. By default all of a window of rows, or 1.
            closed: Which ends of a period belong to it. "left" leaves out the current time.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 1, 1], "f": [1, 3, 3]})
            >>> df.select(pl.col("y").tsm.rolling_bias("f", 2).round(2)).to_series().to_list()
            [None, 1.0, 2.0]
        """
        return self.rolling(window_size, by=by, min_samples=min_samples, closed=closed).bias(
            forecast
        )

    def _in(self, window: Moving) -> "Metrics":
        if self._window.prefix:
            raise ValueError("this view has a window already. Use one rolling or expanding call.")
        return Metrics(self._actual, window, self._weight)


def actual(column: str | pl.Expr) -> Metrics:
    """The same as `pl.col(column).tsm`, in a form that editors and type checkers can see.

    Args:
        column: The name of the actual's column, or an expression.

    Examples:
        >>> pl.DataFrame({"y": [1, 2], "f": [2, 5]}).select(actual("y").mae("f")).item()
        2.0
    """
    return Metrics(to_expr(column))


pl.api.register_expr_namespace("tsm")(Metrics)
