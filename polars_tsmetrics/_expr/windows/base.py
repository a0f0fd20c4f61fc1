"""The whole column, and what all moving windows share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import polars as pl

MORE_THAN_ANY_COLUMN = 2**31


def row_index(n_rows: pl.Expr | None = None) -> pl.Expr:
    return pl.int_range(pl.len() if n_rows is None else n_rows, dtype=pl.get_index_type())


def let(result: pl.Expr, *steps: dict[str, pl.Expr]) -> pl.Expr:
    """Compute named columns once, for later steps and `result` to read as `pl.field(name)`.

    Polars would otherwise compute an expression again at each place that uses it.
    """
    scope = pl.element()
    for step in (*steps[1:], {"result": result}):
        scope = scope.struct.with_fields(**step)
    # Outside a list, the streaming `group_by` fails on fields under a caller's `.mean()`.
    return (
        pl.struct(expr.alias(name) for name, expr in steps[0].items())
        .implode()
        .list.eval(scope.struct.field("result"))
        .explode()
    )


class Whole:
    """All rows, or all rows of the group."""

    prefix = ""
    is_complete = False
    """Whether it is known that no input misses a value, so that no row need be checked."""
    keeps_nan = False
    """Whether the caller turns a score of NaN into null itself."""

    def along(self, column: pl.Expr) -> Self:
        return self

    def note_call(self, *, is_row_wise: bool) -> None:
        """Told of each metric that is built on it, and whether its terms read one row each."""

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

    def covariance(self, a: pl.Expr, b: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        def mean(values: pl.Expr) -> pl.Expr:
            return values.mean() if weights is None else (weights * values).sum() / weights.sum()

        return mean((a - mean(a)) * (b - mean(b)))


@dataclass(frozen=True, eq=False)
class Moving(ABC):
    """A window that ends at each row in turn."""

    prefix: ClassVar[str]
    is_complete: ClassVar[bool] = False
    keeps_nan: ClassVar[bool] = False
    min_samples: int
    n_rows: pl.Expr = field(default_factory=pl.len, kw_only=True)

    def along(self, column: pl.Expr) -> Self:
        """The window over a column that a caller's filter may have shortened."""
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

    def covariance(self, a: pl.Expr, b: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        """From the variances of the sum and the difference, so both must be of like size."""
        spread = self.variance(a + b, weights) - self.variance(a - b, weights)
        return self._if_enough(a if weights is None else weights, spread / 4)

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
