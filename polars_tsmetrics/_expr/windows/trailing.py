"""Sums over a trailing window that keep no trace of the rows that have left it."""

from abc import abstractmethod

import polars as pl

from . import moments
from .base import Moving, OfCovariances, Step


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

    @abstractmethod
    def _in_window_order(self, result: pl.Expr, *steps: Step) -> pl.Expr:
        """As `let`, with the rows in the order in which they enter windows.

        The three methods above read the fields that this adds.
        """

    def _total(self, values: pl.Expr) -> pl.Expr:
        own = pl.field("values")
        older = self._at_first_row(self._running_sum(own, reverse=True), otherwise=0.0)
        total = older + self._running_sum(own, reverse=False)
        return self._in_window_order(total, {"values": values})

    def variance(self, values: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        if weights is None:
            return self._unweighted_variance(values)
        return super().variance(values, weights)

    def _of_covariances(self, result: OfCovariances, weights: pl.Expr, **of: pl.Expr) -> pl.Expr:
        def at_start(values: pl.Expr, side: str) -> pl.Expr:
            return (self._at_first_row(values) if side == "older" else values).fill_null(0.0)

        def total(terms: pl.Expr, side: str) -> pl.Expr:
            return at_start(self._running_sum(terms.fill_null(0.0), reverse=side == "older"), side)

        steps = moments.steps("".join(of), self._block(), total, at_start)
        return self._in_window_order(result(moments.covariance), {"w": weights, **of}, *steps)
