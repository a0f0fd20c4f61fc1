"""The window of all rows so far."""

import polars as pl

from ..columns import nan_to
from .base import MORE_THAN_ANY_COLUMN, Moving, OfCovariances, let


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
        return self._median_of_many(values, MORE_THAN_ANY_COLUMN)

    def _of_covariances(self, result: OfCovariances, weights: pl.Expr, **of: pl.Expr) -> pl.Expr:
        # West's update on values measured from the first one: no large terms ever cancel.
        w = pl.field("w")

        def covariance(a: str, b: str) -> pl.Expr:
            before = pl.field(a) - pl.field(f"mean {a}").shift(fill_value=0.0)
            return (w * before * (pl.field(b) - pl.field(f"mean {b}"))).cum_sum() / w.cum_sum()

        offsets = {n: (v - v.first(ignore_nulls=True)).fill_null(0.0) for n, v in of.items()}
        means = {f"mean {n}": nan_to((w * pl.field(n)).cum_sum() / w.cum_sum(), 0.0) for n in of}
        return let(result(covariance), {"w": weights.fill_null(0.0), **offsets}, means)
