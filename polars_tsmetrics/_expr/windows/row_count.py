"""The window of a fixed number of rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from ..._util.arguments import whole_number
from .base import Step, let, row_index
from .sliding import checked
from .trailing import Trailing

# Up to this many rows, adding up each window afresh is faster than checking a sliding sum.
_FRESH_SUM_LIMIT = 100
# Polars' median by rows reserves memory for the whole window, even on a short column.
_ROW_MEDIAN_LIMIT = 100_000
_ROW = pl.field("row")


@dataclass(frozen=True, eq=False)
class LastRows(Trailing):
    """The last `size` rows."""

    size: int

    def count(self, values: pl.Expr) -> pl.Expr:
        return values.is_not_null().cast(pl.UInt32).rolling_sum(self.size, min_samples=1)

    def sum(self, values: pl.Expr) -> pl.Expr:
        return self._checked(pl.Expr.rolling_sum, Trailing.sum, values)

    def mean(self, values: pl.Expr) -> pl.Expr:
        return self._checked(pl.Expr.rolling_mean, LastRows._exact_mean, values)

    def _checked(
        self,
        kernel: Callable[..., pl.Expr],
        exact: Callable[["LastRows", pl.Expr], pl.Expr],
        values: pl.Expr,
    ) -> pl.Expr:
        if self.size <= _FRESH_SUM_LIMIT:
            return exact(self, values)
        return checked(
            lambda values: kernel(values, self.size, min_samples=self.min_samples),
            lambda values: exact(replace(self, n_rows=pl.len()), values),
            {"values": values},
        )

    def _exact_mean(self, values: pl.Expr) -> pl.Expr:
        if self.min_samples < self.size:
            return super().mean(values)
        # Only full windows count, so a NaN in each gap saves counting the rows.
        total = self._total(values.fill_null(math.nan))
        # Polars divides by a constant through its reciprocal, which makes 49 / 49 less than 1.
        return total / row_index(self.n_rows).clip(self.size, self.size)

    def _largest(self, values: pl.Expr) -> pl.Expr:
        return values.rolling_max(self.size, min_samples=1)

    def median(self, values: pl.Expr) -> pl.Expr:
        if self.size > _ROW_MEDIAN_LIMIT:
            return self._median_of_many(values, self.size)
        return values.rolling_median(self.size, min_samples=self.min_samples)

    def _unweighted_variance(self, values: pl.Expr) -> pl.Expr:
        return values.rolling_var(self.size, min_samples=1, ddof=0)

    def _total(self, values: pl.Expr) -> pl.Expr:
        if self.size > _FRESH_SUM_LIMIT:
            return super()._total(values)
        # Given weights, Polars adds up each window afresh.
        ones = [1.0] * self.size
        return values.rolling_sum(self.size, weights=ones, min_samples=self.min_samples)

    def _in_window_order(self, result: pl.Expr, *steps: Step) -> pl.Expr:
        first = {**steps[0], "row": row_index(self.n_rows)}
        return let(
            result, first, {"spans_two_blocks": _ROW % self.size < self.size - 1}, *steps[1:]
        )

    def _block(self) -> pl.Expr:
        return _ROW // self.size

    def _running_sum(self, values: pl.Expr, *, reverse: bool) -> pl.Expr:
        in_full_blocks = _ROW.len() // self.size * self.size
        blocks = values.slice(0, in_full_blocks).reshape((-1, self.size))
        summed = blocks.arr.eval(pl.element().cum_sum(reverse=reverse)).explode()
        # The gather shows Polars that the length is kept, as a field's must be.
        return summed.append(values.slice(in_full_blocks).cum_sum(reverse=reverse)).gather(_ROW)

    def _at_first_row(self, values: pl.Expr, otherwise: float | None = None) -> pl.Expr:
        # Where only full windows count, rows before the column's start are gaps.
        is_gap = otherwise is not None and self.min_samples == self.size
        first = values.shift(self.size - 1, fill_value=math.nan if is_gap else otherwise)
        return pl.when(pl.field("spans_two_blocks")).then(first).otherwise(otherwise)


def last_rows(window_size: int, by: object, min_samples: int | None, closed: str) -> LastRows:
    size = whole_number("window_size", window_size)
    if closed != "right":
        raise ValueError(
            f"a window of {size} rows takes no `closed`. To leave out the current row, add "
            f'.shift() after the metric, or write a period such as "{size}d".'
        )
    if by is not None:
        raise ValueError(
            f'a window of {size} rows takes no `by`. Write a period such as "{size}d" or '
            f'"{size}i", or order the rows with .over(..., order_by=...).'
        )
    min_samples = size if min_samples is None else whole_number("min_samples", min_samples)
    if min_samples > size:
        raise ValueError(f"min_samples ({min_samples}) cannot exceed window_size ({size}).")
    return LastRows(min_samples, size)
