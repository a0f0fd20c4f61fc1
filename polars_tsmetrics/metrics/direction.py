"""Direction: does the forecast call the move up or down?"""

import polars as pl

from .._expr.columns import IntoColumn, Typed, as_float, number, once_typed
from .._expr.view import View, metric

# Fewer returns than this can lie almost all on one side of 0 by chance.
_ENOUGH_TO_TELL = 30


def above(column: IntoColumn, reference: IntoColumn) -> pl.Expr:
    """Strictly above, at the precision of the coarser of the two.

    StatsForecast writes Float32. Its naive forecast differs from the last Float64 actual by
    rounding alone, which must not count as calling a move.
    """

    def compare(*pair: Typed) -> pl.Expr:
        first, second = map(as_float, pair)
        for coarse in (pl.Float16, pl.Float32):
            if any(dtype == coarse for _, dtype in pair):
                return first.cast(coarse) > second.cast(coarse)
        return first > second

    return once_typed([column, reference], compare)


def same_side(y: IntoColumn, f: IntoColumn, reference: IntoColumn) -> pl.Expr:
    """A hit: both strictly above the reference, or both strictly below."""
    both_up = above(y, reference) & above(f, reference)
    return both_up | (above(reference, y) & above(reference, f))


def required(reference: IntoColumn | None, metric: str) -> IntoColumn:
    """Against 0, a constant forecast of prices would nearly always be right."""
    if reference is None:
        raise ValueError(
            f"{metric} needs reference=, the value that up and down are judged against. For "
            "returns, pass reference=0. For prices or demand, pass the last known actual, as in "
            'reference=pl.col("y").shift().'
        )
    return reference


def signs(actual: IntoColumn) -> pl.Expr:
    """A struct of the numbers of `ups` and `downs` among the actuals."""
    y = number(actual)
    # To Polars, NaN is above all numbers.
    return pl.struct(ups=(y > 0).sum() - y.is_nan().sum(), downs=(y < 0).sum())


def is_one_sided(counts: pl.Series, at_least: int = 0) -> bool:
    """Whether in some of these `signs`, under a tenth lie on one side of 0, as with prices."""
    n = pl.sum_horizontal("ups", "downs")
    is_lopsided = (10 * pl.min_horizontal("ups", "downs").cast(pl.Int64) < n) & (n >= at_least)
    return bool(counts.struct.unnest().select(is_lopsided.any()).item())


def unless_levels(actual: pl.Expr, result: pl.Expr) -> pl.Expr:
    """A result that was judged against 0. It raises an error if the actuals are plainly levels."""
    is_fine = signs(actual).map_batches(_refuse_levels, pl.Boolean, is_elementwise=True)
    return pl.when(is_fine).then(result)


def _refuse_levels(counts: pl.Series) -> pl.Series:
    if is_one_sided(counts, _ENOUGH_TO_TELL):
        raise ValueError(
            "streaks and model_bias compare signs, but nearly all non-zero actuals have the same "
            "sign, so up and down need a reference=. For prices or demand, pass the last known "
            'actual: reference=pl.col("y").shift(). For labels of 0 and 1, pass reference=0.5. To '
            "compare signs anyway, pass reference=0."
        )
    return counts.is_not_null()


class Direction(View):
    @metric(
        "Direction accuracy",
        better="higher",
        ideal=1,
        unit="share",
        needs=("reference",),
        gloss="how often a forecast rightly called a rise or a fall",
    )
    def direction_accuracy(
        self, forecast: IntoColumn, *, reference: IntoColumn | None = None
    ) -> pl.Expr:
        """Share of rows with actual and forecast strictly on the same side of `reference`.

        Formula: `mean((y - reference) (f - reference) > 0)`. Range: 0 to 1.

        Choose it when the decision is up or down. `reference` is required: 0 for returns, and the
        last known actual for prices or demand. A flat row is never a hit.

        Source: Pesaran and Timmermann (1992).

        Args:
            forecast: The column of forecasts.
            reference: What up and down are judged against: 0 for returns, or the last known actual.

        Examples:
            >>> df = pl.DataFrame({"y": [10, 12, 11], "f": [10, 11, 13]})
            >>> y = pl.col("y")
            >>> df.select(y.tsm.direction_accuracy("f", reference=y.shift())).item()
            0.5
        """
        reference = required(reference, "direction_accuracy")
        rows = self._rows(*self._numbers(forecast, reference))
        return rows.mean(same_side(self._actual, forecast, reference))

    @metric(
        "Model bias",
        better="nearer",
        ideal=1,
        unit="ups per down",
        needs=("reference",),
        in_logs=True,
    )
    def model_bias(
        self, forecast: IntoColumn | None = None, *, reference: IntoColumn | None = None
    ) -> pl.Expr:
        """Up forecasts per down forecast; without a forecast, of the receiver itself.

        Formula: `count(f > reference) / count(f < reference)`. Range: 0 to inf.

        Choose it to catch a model that nearly always calls one way. Null if it calls neither.

        Source: defined by this package.

        Args:
            forecast: The column of forecasts.
            reference: What up and down are judged against: 0 for returns, or the last known actual.
                By default 0, with an error if the actuals are plainly levels, such as prices.

        Examples:
            >>> pl.DataFrame({"f": [1, 2, -1, 0]}).select(pl.col("f").tsm.model_bias()).item()
            2.0
        """
        f = self._actual if forecast is None else forecast
        line = 0 if reference is None else reference
        rows = self._rows(*self._numbers(f, line))
        bias = rows.sum(above(f, line)) / rows.sum(above(line, f))
        if reference is None and forecast is not None:
            return unless_levels(self._actual, bias)
        return bias
