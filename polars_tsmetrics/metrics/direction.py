"""Direction: does the forecast call the move up or down?"""

import polars as pl

from .._columns import IntoColumn
from .._view import View, metric


def same_side(y: pl.Expr, f: pl.Expr, reference: pl.Expr) -> pl.Expr:
    """A hit: both strictly above the reference, or both strictly below."""
    return ((y > reference) & (f > reference)) | ((y < reference) & (f < reference))


class Direction(View):
    @metric("Direction accuracy", better="higher", ideal=1, unit="share", needs=("reference",))
    def direction_accuracy(self, forecast: IntoColumn, *, reference: IntoColumn = 0) -> pl.Expr:
        """Share of rows with actual and forecast strictly on the same side of `reference`.

        Formula: `mean((y - reference) (f - reference) > 0)`. Range: 0 to 1.

        Choose it when the decision is up or down. The default 0 suits returns; for prices or
        demand pass the last known actual. A flat row is never a hit.

        Examples:
            >>> df = pl.DataFrame({"y": [10, 12, 11], "f": [10, 11, 13]})
            >>> y = pl.col("y")
            >>> df.select(y.tsm.direction_accuracy("f", reference=y.shift())).item()
            0.5
        """
        y, f, r = self._numbers(forecast, reference)
        return self._rows(y, f, r).mean(same_side(y, f, r))

    @metric("Model bias", better="nearer", ideal=1, unit="ups per down", needs=("reference",))
    def model_bias(
        self, forecast: IntoColumn | None = None, *, reference: IntoColumn = 0
    ) -> pl.Expr:
        """Up forecasts per down forecast; without a forecast, of the receiver itself.

        Formula: `count(f > reference) / count(f < reference)`. Range: 0 to inf.

        Choose it to catch a model that nearly always calls one way. Null if it calls neither.

        Examples:
            >>> pl.DataFrame({"f": [1, 2, -1, 0]}).select(pl.col("f").tsm.model_bias()).item()
            2.0
        """
        y, f, r = self._numbers(self._actual if forecast is None else forecast, reference)
        rows = self._rows(y, f, r)
        return rows.sum(f > r) / rows.sum(f < r)
