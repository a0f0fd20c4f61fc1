"""Sums over a trailing window that keep no trace of the rows that have left it."""

from abc import abstractmethod
from collections.abc import Callable

import polars as pl

from .base import Moving, let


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
        return let(merged, {"parts": self._in_window_order(parts, values=values, weights=weights)})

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
