"""Window kernels: reduce a column over the whole group, all rows so far, or a trailing window.

In every kernel a null is a row that is left out, and a NaN spoils just the windows that hold it.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Self

import polars as pl

from ._arguments import whole_number
from ._columns import PARSE_TIMES, Typed, is_time, nan_to, once_typed, wrong_type

# Up to this many rows, adding up each window afresh is faster than cutting the column into blocks.
_FRESH_SUM_LIMIT = 100
# Polars' median by rows reserves memory for the whole window, even on a short column.
_ROW_MEDIAN_LIMIT = 100_000
_MORE_THAN_ANY_COLUMN = 2**31
_CALENDAR_PERIOD = r"[1-9]\d*(d|w|mo|q|y)"
_CLOCK_PERIOD = r"(\d+(ns|us|ms|s|m|h))+"
_STEP_PERIOD = r"[1-9]\d*i"


def row_index(n_rows: pl.Expr | None = None) -> pl.Expr:
    return pl.int_range(pl.len() if n_rows is None else n_rows, dtype=pl.get_index_type())


class Whole:
    """All rows, or all rows of the group."""

    prefix = ""

    def along(self, column: pl.Expr) -> Self:
        return self

    def count(self, values: pl.Expr) -> pl.Expr:
        return values.count()

    def sum(self, values: pl.Expr) -> pl.Expr:
        return pl.when(values.count() > 0).then(values.sum())

    def mean(self, values: pl.Expr) -> pl.Expr:
        return values.mean()

    def max(self, values: pl.Expr) -> pl.Expr:
        return values.max()

    def varies(self, values: pl.Expr) -> pl.Expr:
        return values.min() < values.max()

    def median(self, values: pl.Expr) -> pl.Expr:
        return values.median()

    def variance(self, values: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        if weights is None:
            return values.var(ddof=0)
        centre = (weights * values).sum() / weights.sum()
        return (weights * (values - centre) ** 2).sum() / weights.sum()


@dataclass(frozen=True, eq=False)
class Moving(ABC):
    """A window that ends at each row in turn."""

    min_samples: int
    n_rows: pl.Expr = field(default_factory=pl.len, kw_only=True)

    def along(self, column: pl.Expr) -> Self:
        """The window over this column, which a caller's filter may have made shorter than the frame."""
        return replace(self, n_rows=column.len())

    @abstractmethod
    def count(self, values: pl.Expr) -> pl.Expr: ...

    @abstractmethod
    def _total(self, values: pl.Expr) -> pl.Expr:
        """The sum of a column without nulls, on at least the windows that are long enough."""

    @abstractmethod
    def _largest(self, values: pl.Expr) -> pl.Expr:
        """The maximum, however few rows the window has."""

    @abstractmethod
    def median(self, values: pl.Expr) -> pl.Expr: ...

    @abstractmethod
    def variance(self, values: pl.Expr, weights: pl.Expr | None) -> pl.Expr: ...

    def max(self, values: pl.Expr) -> pl.Expr:
        return self._if_enough(values, self._largest(values))

    def varies(self, values: pl.Expr) -> pl.Expr:
        return -self._largest(-values) < self._largest(values)

    def sum(self, values: pl.Expr) -> pl.Expr:
        return self._if_enough(values, self._total(values.fill_null(0.0)))

    def mean(self, values: pl.Expr) -> pl.Expr:
        mean = self._total(values.fill_null(0.0)) / self.count(values)
        # An empty window is 0 / 0 already.
        return mean if self.min_samples == 1 else self._if_enough(values, mean)

    def _median_by_index(self, values: pl.Expr, size: int) -> pl.Expr:
        index = row_index(self.n_rows).cast(pl.Int64)
        return values.rolling_median_by(index, f"{size}i", min_samples=self.min_samples)

    def _if_enough(self, values: pl.Expr, result: pl.Expr) -> pl.Expr:
        return pl.when(self.count(values) >= self.min_samples).then(result)


class Expanding(Moving):
    """All rows so far."""

    prefix = "expanding_"

    def count(self, values: pl.Expr) -> pl.Expr:
        return values.cum_count()

    def _total(self, values: pl.Expr) -> pl.Expr:
        return values.cum_sum()

    def _largest(self, values: pl.Expr) -> pl.Expr:
        return values.cum_max().forward_fill()

    def median(self, values: pl.Expr) -> pl.Expr:
        return self._median_by_index(values, _MORE_THAN_ANY_COLUMN)

    def variance(self, values: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        # West's update on values measured from the first one: no large terms ever cancel.
        weights = values.is_not_null().cast(pl.Float64) if weights is None else weights
        offset, weight, mean = pl.field("offset"), pl.field("weight"), pl.field("mean")
        squares = weight * (offset - mean.shift(fill_value=0.0)) * (offset - mean)
        return _let(
            squares.cum_sum() / weight.cum_sum(),
            {
                "offset": (values - values.first(ignore_nulls=True)).fill_null(0.0),
                "weight": weights.fill_null(0.0),
            },
            {"mean": nan_to((weight * offset).cum_sum() / weight.cum_sum(), 0.0)},
        )


class Trailing(Moving):
    """A window that rows enter and leave.

    A sliding sum subtracts the rows that leave, and keeps their rounding error for ever. So the
    column is cut into blocks as long as the window. Each window is then the end of one block plus
    the start of the next, and both are running sums over rows of that window alone.
    """

    prefix = "rolling_"

    @abstractmethod
    def _block(self) -> pl.Expr:
        """The block of each row, in window order."""

    @abstractmethod
    def _running_sum(self, values: pl.Expr, *, reverse: bool) -> pl.Expr:
        """The sum from the block's start to each row or, reversed, from each row to its end."""

    @abstractmethod
    def _at_first_row(self, values: pl.Expr, otherwise: float | None = None) -> pl.Expr:
        """The value at each window's first row, if that row is in the block before."""

    @abstractmethod
    def _unweighted_variance(self, values: pl.Expr) -> pl.Expr: ...

    def _in_window_order(self, compute: Callable[..., pl.Expr], **columns: pl.Expr) -> pl.Expr:
        """Call `compute` on the columns, with their rows in the order that they enter windows."""
        return compute(**columns)

    def _total(self, values: pl.Expr) -> pl.Expr:
        def total(values: pl.Expr) -> pl.Expr:
            older = self._at_first_row(self._running_sum(values, reverse=True), otherwise=0.0)
            return older + self._running_sum(values, reverse=False)

        return self._in_window_order(total, values=values)

    def variance(self, values: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        if weights is None:
            return self._unweighted_variance(values)

        def parts(values: pl.Expr, weights: pl.Expr) -> pl.Expr:
            return pl.struct(
                older=self._at_first_row(self._moments(values, weights, reverse=True)),
                newer=self._moments(values, weights, reverse=False),
            )

        both = pl.field("parts").struct
        merged = _merge(both.field("older"), both.field("newer"))
        return _let(merged, {"parts": self._in_window_order(parts, values=values, weights=weights)})

    def _moments(self, values: pl.Expr, weights: pl.Expr, *, reverse: bool) -> pl.Expr:
        """Running sums of one part of the window, measured from a value in that same part."""
        block = pl.when(values.is_not_null()).then(self._block())
        before = block.backward_fill().shift(-1) if reverse else block.forward_fill().shift()
        opening = pl.when(block.ne_missing(before)).then(values)

        def running(terms: pl.Expr) -> pl.Expr:
            return self._running_sum(terms.fill_null(0.0), reverse=reverse)

        offset = values - (opening.backward_fill() if reverse else opening.forward_fill())
        return pl.struct(
            origin=running(opening),
            weight=running(weights),
            offsets=running(weights * offset),
            squares=running(weights * offset**2),
        )


@dataclass(frozen=True, eq=False)
class LastRows(Trailing):
    """The last `size` rows."""

    size: int

    def count(self, values: pl.Expr) -> pl.Expr:
        return values.is_not_null().cast(pl.UInt32).rolling_sum(self.size, min_samples=1)

    def mean(self, values: pl.Expr) -> pl.Expr:
        if self.min_samples < self.size:
            return super().mean(values)
        # Only full windows count, so a NaN in each gap saves counting the rows.
        return self._total(values.fill_null(math.nan)) / self.size

    def _largest(self, values: pl.Expr) -> pl.Expr:
        return values.rolling_max(self.size, min_samples=1)

    def median(self, values: pl.Expr) -> pl.Expr:
        if self.size > _ROW_MEDIAN_LIMIT:
            return self._median_by_index(values, self.size)
        return values.rolling_median(self.size, min_samples=self.min_samples)

    def _unweighted_variance(self, values: pl.Expr) -> pl.Expr:
        return values.rolling_var(self.size, min_samples=1, ddof=0)

    def _total(self, values: pl.Expr) -> pl.Expr:
        if self.size > _FRESH_SUM_LIMIT:
            return super()._total(values)
        # Given weights, Polars adds up each window afresh.
        ones = [1.0] * self.size
        return values.rolling_sum(self.size, weights=ones, min_samples=self.min_samples)

    def _block(self) -> pl.Expr:
        return row_index(self.n_rows) // self.size

    def _running_sum(self, values: pl.Expr, *, reverse: bool) -> pl.Expr:
        in_full_blocks = self.n_rows // self.size * self.size
        blocks = values.slice(0, in_full_blocks).reshape((-1, self.size))
        summed = blocks.arr.eval(pl.element().cum_sum(reverse=reverse)).explode()
        return summed.append(values.slice(in_full_blocks).cum_sum(reverse=reverse))

    def _at_first_row(self, values: pl.Expr, otherwise: float | None = None) -> pl.Expr:
        # Where only full windows count, rows before the column's start are gaps.
        is_gap = otherwise is not None and self.min_samples == self.size
        first = values.shift(self.size - 1, fill_value=math.nan if is_gap else otherwise)
        spans_two_blocks = row_index(self.n_rows) % self.size < self.size - 1
        return pl.when(spans_two_blocks).then(first).otherwise(otherwise)


@dataclass(frozen=True, eq=False)
class LastPeriod(Trailing):
    """The rows whose time lies in the trailing period, in whatever order the frame has them."""

    period: str
    by: pl.Expr

    def count(self, values: pl.Expr) -> pl.Expr:
        present = values.is_not_null().cast(pl.UInt32)
        return present.rolling_sum_by(self._time(), self.period).fill_null(0)

    def mean(self, values: pl.Expr) -> pl.Expr:
        # A row without a time has no window, though it has a place in the blocks.
        return pl.when(self.by.is_not_null()).then(super().mean(values))

    def _largest(self, values: pl.Expr) -> pl.Expr:
        return values.rolling_max_by(self._time(), self.period)

    def median(self, values: pl.Expr) -> pl.Expr:
        return self._if_enough(values, values.rolling_median_by(self._time(), self.period))

    def _unweighted_variance(self, values: pl.Expr) -> pl.Expr:
        return values.rolling_var_by(self._time(), self.period, ddof=0)

    def _time(self) -> pl.Expr:
        def checked(column: Typed) -> pl.Expr:
            time, dtype = column
            if not is_time(dtype):
                raise wrong_type(column, "dates, datetimes or step numbers", PARSE_TIMES)
            if not self.period.endswith("i"):
                if not dtype.is_temporal():
                    remedy = 'For step numbers write the window as "7i".'
                    raise wrong_type(column, f"dates for the window {self.period!r}", remedy)
                return time
            if not dtype.is_integer():
                remedy = 'For dates write the window as a period, such as "7d".'
                raise wrong_type(column, f"integers for the window {self.period!r}", remedy)
            return time.cast(pl.Int64)

        return once_typed([self.by], checked)

    def _in_window_order(self, compute: Callable[..., pl.Expr], **columns: pl.Expr) -> pl.Expr:
        order, time, block = self.by.arg_sort(), pl.field("time"), self._block()
        result = compute(**{name: pl.field(name) for name in columns})
        columns = {**columns, "time": self._time(), "block": self._block_start()}
        in_time_order = _let(
            result,
            {name: values.gather(order) for name, values in columns.items()},
            {"block": block.rle_id().cast(pl.Int64)},
            {
                "first_row": row_index().rolling_min_by(time, self.period),
                # Blocks lie further apart than `_running_sum` reaches, so it starts afresh at each.
                "position": block * (2 * _MORE_THAN_ANY_COLUMN) + time.rle_id(),
            },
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
        position, reach = pl.field("position"), f"{_MORE_THAN_ANY_COLUMN}i"
        if reverse:
            return values.reverse().rolling_sum_by(-position.reverse(), reach).reverse()
        return values.rolling_sum_by(position, reach)

    def _at_first_row(self, values: pl.Expr, otherwise: float | None = None) -> pl.Expr:
        first, block = pl.field("first_row"), self._block()
        return pl.when(block.gather(first) != block).then(values.gather(first)).otherwise(otherwise)


def trailing(
    window_size: int | str | timedelta, by: pl.Expr | None, min_samples: int | None
) -> Trailing:
    """The window that `rolling` was asked for."""
    if min_samples is not None:
        min_samples = whole_number("min_samples", min_samples)
    if isinstance(window_size, str | timedelta):
        if by is None:
            raise ValueError(f'the window {window_size!r} needs a time column: pass by="ds".')
        return LastPeriod(min_samples or 1, _period(window_size), by)
    size = whole_number("window_size", window_size)
    if by is not None:
        raise ValueError(
            f'a window of {size} rows takes no `by`. Write a period such as "{size}d" or '
            f'"{size}i", or order the rows with .over(..., order_by=...).'
        )
    if min_samples is not None and min_samples > size:
        raise ValueError(f"min_samples ({min_samples}) cannot exceed window_size ({size}).")
    return LastRows(min_samples or size, size)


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
    return period


def _let(result: pl.Expr, *steps: dict[str, pl.Expr]) -> pl.Expr:
    """Compute named columns once, for later steps and `result` to read as `pl.field(name)`.

    Polars would otherwise compute an expression again at each place that uses it.
    """
    scope = pl.element()
    for step in (*steps[1:], {"result": result}):
        scope = scope.struct.with_fields(**step)
    # Outside a list, the streaming `group_by` fails on fields under a caller's `.mean()`.
    return pl.struct(**steps[0]).implode().list.eval(scope.struct.field("result")).explode()


def _merge(older: pl.Expr, newer: pl.Expr) -> pl.Expr:
    """The variance of two parts together, from the `_moments` of each (Chan's formula)."""

    def summary(part: pl.Expr) -> tuple[pl.Expr, pl.Expr, pl.Expr, pl.Expr]:
        origin, weight, offsets, squares = (
            part.struct.field(name).fill_null(0.0)
            for name in ("origin", "weight", "offsets", "squares")
        )
        mean = pl.when(weight == 0).then(0.0).otherwise(offsets / weight)
        return origin, weight, mean, squares - offsets * mean

    origin_a, weight_a, mean_a, squares_a = summary(older)
    origin_b, weight_b, mean_b, squares_b = summary(newer)
    gap = (origin_a - origin_b) + (mean_a - mean_b)
    weight = weight_a + weight_b
    return (squares_a + squares_b + gap * weight_a * weight_b / weight * gap) / weight
