"""The window of all rows so far."""

import polars as pl

from ..columns import nan_to
from .base import MORE_THAN_ANY_COLUMN, Moving, let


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

    def variance(self, values: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        # West's update on values measured from the first one: no large terms ever cancel.
        weights = values.is_not_null().cast(pl.Float64) if weights is None else weights
        offset, weight, mean = pl.field("offset"), pl.field("weight"), pl.field("mean")
        squares = weight * (offset - mean.shift(fill_value=0.0)) * (offset - mean)
        return let(
            squares.cum_sum() / weight.cum_sum(),
            {
                "offset": (values - values.first(ignore_nulls=True)).fill_null(0.0),
                "weight": weights.fill_null(0.0),
            },
            {"mean": nan_to((weight * offset).cum_sum() / weight.cum_sum(), 0.0)},
        )
