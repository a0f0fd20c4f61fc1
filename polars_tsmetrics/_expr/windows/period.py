"""The window of a trailing period of time."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal, TypeAlias

import polars as pl

from ..._util.arguments import one_of, whole_number
from ..columns import PARSE_TIMES, Typed, is_time, once_typed, to_expr, wrong_type
from .base import MORE_THAN_ANY_COLUMN, Moving, Step, let, row_index
from .sliding import checked
from .trailing import Trailing

Closed: TypeAlias = Literal["right", "left", "both", "none"]
_CALENDAR_PERIOD = r"[1-9]\d*(d|w|mo|q|y)"
_CLOCK_PERIOD = r"(\d+(ns|us|ms|s|m|h))+"
_STEP_PERIOD = r"[1-9]\d*i"
# Roughly. For steps, the figure only keeps a window within Int64.
_PER_YEAR = {
    **{"y": 1, "q": 4, "mo": 12, "w": 52, "d": 365, "h": 8760, "m": 5e5},
    **{"s": 3e7, "ms": 3e10, "us": 3e13, "ns": 3e16, "i": 1e14},
}


@dataclass(frozen=True, eq=False)
class LastPeriod(Trailing):
    """The rows whose time lies in the trailing period, in whatever order the frame has them."""

    period: str
    by: pl.Expr
    closed: Closed
    is_a_day_later: bool = False
    """Whether the times are read a day later, for `LastMonths`."""

    def count(self, values: pl.Expr) -> pl.Expr:
        present = values.is_not_null().cast(pl.UInt32)
        return present.rolling_sum_by(self._time(), self.period, closed=self.closed).fill_null(0)

    def sum(self, values: pl.Expr) -> pl.Expr:
        return self._checked(pl.Expr.rolling_sum_by, Trailing.sum, values)

    def mean(self, values: pl.Expr) -> pl.Expr:
        return self._checked(pl.Expr.rolling_mean_by, Trailing.mean, values)

    def _checked(
        self,
        kernel: Callable[..., pl.Expr],
        in_blocks: Callable[[Trailing, pl.Expr], pl.Expr],
        values: pl.Expr,
    ) -> pl.Expr:
        def build(column: Typed) -> pl.Expr:
            def fast(values: pl.Expr, time: pl.Expr) -> pl.Expr:
                return kernel(
                    values, time, self.period, min_samples=self.min_samples, closed=self.closed
                )

            def exact(values: pl.Expr, time: pl.Expr) -> pl.Expr:
                window = replace(self, by=time, n_rows=pl.len(), is_a_day_later=False)
                # A row without a time has no window, though it has a place in the blocks.
                return pl.when(time.is_not_null()).then(in_blocks(window, values))

            return checked(fast, exact, {"values": values, "time": column[0]})

        return once_typed([self._time()], build)

    def _largest(self, values: pl.Expr) -> pl.Expr:
        return values.rolling_max_by(self._time(), self.period, closed=self.closed)

    def median(self, values: pl.Expr) -> pl.Expr:
        median = values.rolling_median_by(self._time(), self.period, closed=self.closed)
        return self._if_enough(values, median)

    def _unweighted_variance(self, values: pl.Expr) -> pl.Expr:
        return values.rolling_var_by(self._time(), self.period, closed=self.closed, ddof=0)

    def _time(self) -> pl.Expr:
        def of_type(column: Typed) -> pl.Expr:
            time, dtype = column
            if not is_time(dtype):
                raise wrong_type(column, "dates, datetimes or step numbers", PARSE_TIMES)
            if not self.period.endswith("i"):
                if not dtype.is_temporal():
                    remedy = 'For step numbers, end the window in "i", as in "7i" for 7 steps.'
                    raise wrong_type(column, f"dates for the window {self.period!r}", remedy)
                if getattr(dtype, "time_unit", None) == "ns" and _years(self.period) > 200:
                    raise ValueError(
                        f"the window {self.period!r} reaches beyond what nanoseconds can hold. "
                        'Cast the times with .dt.cast_time_unit("us"), or use expanding().'
                    )
                return _local(time, dtype).dt.offset_by("1d") if self.is_a_day_later else time
            if not dtype.is_integer():
                remedy = 'For dates write the window as a period, such as "7d".'
                raise wrong_type(column, f"integers for the window {self.period!r}", remedy)
            return time.cast(pl.Int64)

        return once_typed([self.by], of_type)

    def _in_window_order(self, result: pl.Expr, *steps: Step) -> pl.Expr:
        order = self._time().arg_sort()
        time = pl.field("time")
        block = self._block()
        columns = {**steps[0], "time": self._time(), "block": self._block_start()}
        in_time_order = let(
            result,
            {name: values.gather(order) for name, values in columns.items()},
            {"block": block.rle_id().cast(pl.Int64)},
            {
                "first_row": row_index().rolling_min_by(time, self.period, closed=self.closed),
                # Blocks lie further apart than `_running_sum` reaches, so it starts afresh at each.
                "position": block * (2 * MORE_THAN_ANY_COLUMN) + time.rle_id(),
            },
            *steps[1:],
        )
        return in_time_order.gather(order.arg_sort())

    def _block(self) -> pl.Expr:
        return pl.field("block")

    def _block_start(self) -> pl.Expr:
        def block(column: Typed) -> pl.Expr:
            time, dtype = column
            if dtype.is_integer():
                return time // int(self.period[:-1])
            if not isinstance(dtype, pl.Datetime):
                time = time.cast(pl.Datetime)
            elif dtype.time_zone is not None:
                # Days and months follow the local clock; hours ignore daylight saving.
                local = re.fullmatch(_CALENDAR_PERIOD, self.period)
                time = time if local else time.dt.convert_time_zone("UTC")
                time = time.dt.replace_time_zone(None)
            return time.dt.truncate(self.period)

        return once_typed([self._time()], block)

    def _running_sum(self, values: pl.Expr, *, reverse: bool) -> pl.Expr:
        position, reach = pl.field("position"), f"{MORE_THAN_ANY_COLUMN}i"
        if reverse:
            return values.reverse().rolling_sum_by(-position.reverse(), reach).reverse()
        if self.closed in ("left", "none"):
            return values.rolling_sum_by(position, reach, closed="none").fill_null(0.0)
        return values.rolling_sum_by(position, reach)

    def _at_first_row(self, values: pl.Expr, otherwise: float | None = None) -> pl.Expr:
        first, block = pl.field("first_row"), self._block()
        return pl.when(block.gather(first) != block).then(values.gather(first)).otherwise(otherwise)


@dataclass(frozen=True, eq=False)
class LastMonths(LastPeriod):
    """A window of months that ends on a month's last day starts after another last day.

    Polars goes back from 30 April to 30 January, so "3mo" would hold 31 January too. A day later,
    all last days are first days, which Polars maps to one another.
    """

    def scored(self, score_in: Callable[[Moving], pl.Expr]) -> pl.Expr:
        def is_last_day(column: Typed) -> pl.Expr:
            time, dtype = column
            local = _local(time, dtype)
            if zone := getattr(dtype, "time_zone", None):
                # The local clock does not order the hour that it repeats, so that hour is null.
                time = local.dt.replace_time_zone(zone, ambiguous="null")
            return time.dt.day() == time.dt.days_in_month()

        usual = LastPeriod(self.min_samples, self.period, self.by, self.closed)
        on_last_days = score_in(replace(usual, is_a_day_later=True))
        ends_a_month = once_typed([self._time()], is_last_day)
        return pl.when(ends_a_month).then(on_last_days).otherwise(score_in(usual))


def _local(time: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return time.dt.replace_time_zone(None) if isinstance(dtype, pl.Datetime) else time


def last_period(
    window_size: str | timedelta, by: str | pl.Expr | None, min_samples: int | None, closed: Closed
) -> LastPeriod:
    if by is None:
        raise ValueError(f'the window {window_size!r} needs a time column: pass by="ds".')
    one_of("closed", closed, Closed)
    min_samples = 1 if min_samples is None else whole_number("min_samples", min_samples)
    period = _period(window_size)
    kind = LastMonths if period.endswith(("mo", "q", "y")) else LastPeriod
    return kind(min_samples, period, to_expr(by), closed)


def _period(window_size: str | timedelta) -> str:
    period = window_size
    if isinstance(period, timedelta):
        days, rest = divmod(period, timedelta(days=1))
        period = f"{period // timedelta(microseconds=1)}us" if rest else f"{days}d"
    known = re.fullmatch(f"{_CALENDAR_PERIOD}|{_CLOCK_PERIOD}|{_STEP_PERIOD}", period)
    if not known or not re.search("[1-9]", period):
        raise ValueError(
            f"cannot use {window_size!r} as a window. Write a positive period in one calendar unit "
            '("7d", "2w", "3mo", "1y"), in clock units ("36h", "1h30m") or in steps ("7i").'
        )
    if _years(period) > 10_000:
        raise ValueError(f"the window {window_size!r} is too long. For all rows use expanding().")
    return period


def _years(period: str) -> float:
    return sum(int(count) / _PER_YEAR[unit] for count, unit in re.findall(r"(\d+)(\D+)", period))
