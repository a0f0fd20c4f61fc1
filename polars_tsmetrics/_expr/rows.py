"""The rows that a metric sees: the one place where missing rows and weights are handled."""

import math
from dataclasses import dataclass

import polars as pl

from .columns import nan_to
from .windows.base import Moving, Whole


@dataclass(frozen=True, eq=False)
class Rows:
    """Reduces a per-row term over the present rows of a window, weighted if asked."""

    window: Whole | Moving
    present: pl.Expr
    weight: pl.Expr | None

    def count(self) -> pl.Expr:
        return self.window.count(self._kept(pl.lit(True))).cast(pl.Int64)

    def sum(self, terms: pl.Expr) -> pl.Expr:
        return self.window.sum(self._weighted(terms))

    def mean(self, terms: pl.Expr) -> pl.Expr:
        mean = self.window.mean(self._weighted(terms))
        return mean if self.weight is None else mean / self.window.mean(self._kept(self.weight))

    def median(self, sizes: pl.Expr) -> pl.Expr:
        """The median of terms that are 0 or more."""
        # Halfway between inf and inf, Polars interpolates NaN.
        return nan_to(self.window.median(self._kept(sizes)), math.inf)

    def max(self, terms: pl.Expr) -> pl.Expr:
        return self.window.max(self._kept(terms))

    def variance(self, values: pl.Expr) -> pl.Expr:
        """The population variance; null for constant values, where it need not come out as 0."""
        counted, weight = self._counted(values)
        return pl.when(self.window.varies(counted)).then(self.window.variance(counted, weight))

    def correlation(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        (counted_a, weight), (counted_b, _) = self._counted(a), self._counted(b)
        return nan_to(self.window.correlation(counted_a, counted_b, weight), None).clip(-1, 1)

    def _counted(self, values: pl.Expr) -> tuple[pl.Expr, pl.Expr | None]:
        """The values and the weights of the rows that count."""
        if self.weight is None:
            return self._kept(values), None
        weight = self._kept(self.weight)
        return pl.when(weight != 0).then(values), weight

    def _kept(self, terms: pl.Expr) -> pl.Expr:
        return terms if self.window.is_complete else pl.when(self.present).then(terms)

    def _weighted(self, terms: pl.Expr) -> pl.Expr:
        terms = terms.cast(pl.Float64)
        if self.weight is not None:
            # A weight of 0 must silence an infinite error too.
            terms = pl.when(self.weight == 0).then(0.0).otherwise(self.weight * terms)
        return self._kept(terms)
