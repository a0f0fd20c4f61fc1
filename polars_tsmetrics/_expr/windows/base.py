"""The whole column, and what all moving windows share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import ClassVar, Self

import polars as pl

MORE_THAN_ANY_COLUMN = 2**31
Step = dict[str, pl.Expr]
# Makes a result from a function that gives the covariance of two variables, by their names.
OfCovariances = Callable[[Callable[[str, str], pl.Expr]], pl.Expr]


def row_index(n_rows: pl.Expr | None = None) -> pl.Expr:
    return pl.int_range(pl.len() if n_rows is None else n_rows, dtype=pl.get_index_type())


def let(result: pl.Expr, *steps: Step) -> pl.Expr:
    """Compute named columns once, for later steps and `result` to read as `pl.field(name)`.

    Polars would otherwise compute an expression again at each place that uses it.
    """
    # Outside a list, the streaming `group_by` fails on fields under a caller's `.mean()`.
    return _first_of(steps).implode().list.eval(_result_of(result, steps)).explode()


def let_scalars(result: pl.Expr, *steps: Step) -> pl.Expr:
    """As `let`, for one value per group, such as a list of its rows. An array copies nothing."""
    return pl.concat_arr(_first_of(steps)).arr.eval(_result_of(result, steps)).explode()


def _first_of(steps: Sequence[Step]) -> pl.Expr:
    return pl.struct(expr.alias(name) for name, expr in steps[0].items())


def _result_of(result: pl.Expr, steps: Sequence[Step]) -> pl.Expr:
    scope = pl.element()
    for step in (*steps[1:], {"result": result}):
        scope = scope.struct.with_fields(**step)
    return scope.struct.field("result")


def only_if(is_needed: pl.Expr, rows: pl.Expr) -> pl.Expr:
    """A list of rows, or null. `when` computes both branches, but `list.eval` skips a null."""
    return pl.when(is_needed).then(rows)


class Whole:
    """All rows, or all rows of the group."""

    prefix = ""
    is_complete = False
    """Whether it is known that no input misses a value, so that no row need be checked."""

    def along(self, column: pl.Expr) -> Self:
        return self

    def scored(self, score_in: Callable[["Whole"], pl.Expr]) -> pl.Expr:
        return score_in(self)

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

    def correlation(self, a: pl.Expr, b: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        spread = self.variance(a, weights).sqrt() * self.variance(b, weights).sqrt()
        # The variance of constant values need not come out as 0.
        return pl.when(self.varies(a) & self.varies(b)).then(
            self.covariance(a, b, weights) / spread
        )


@dataclass(frozen=True, eq=False)
class Moving(ABC):
    """A window that ends at each row in turn."""

    prefix: ClassVar[str]
    is_complete: ClassVar[bool] = False
    min_samples: int
    n_rows: pl.Expr = field(default_factory=pl.len, kw_only=True)

    def along(self, column: pl.Expr) -> Self:
        """The window over a column that a caller's filter may have shortened."""
        return replace(self, n_rows=column.len())

    def scored(self, score_in: Callable[["Moving"], pl.Expr]) -> pl.Expr:
        """A metric's score. A window that is made of two others asks for it in each."""
        return score_in(self)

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
    def _of_covariances(self, result: OfCovariances, weights: pl.Expr, **of: pl.Expr) -> pl.Expr:
        """The `result` in each window, for variables that are named by one letter each."""

    def variance(self, values: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        return self._of_covariances(lambda of: of("a", "a"), _or_ones(weights, values), a=values)

    def correlation(self, a: pl.Expr, b: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        def result(of: Callable[[str, str], pl.Expr]) -> pl.Expr:
            # The values are shifted by one of their own, so a constant gives exactly 0 / 0.
            return of("a", "b") / (of("a", "a").sqrt() * of("b", "b").sqrt())

        found = self._of_covariances(result, _or_ones(weights, a), a=a, b=b)
        return self._if_enough(a if weights is None else weights, found)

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

    def _median_of_many(self, values: pl.Expr, size: int) -> pl.Expr:
        """Polars reserves memory for a whole window, so each group gets one that just holds it."""
        rows, limits = pl.field("rows"), [0, *(2**bits for bits in range(7, 32, 4))]
        medians = (
            only_if(rows.list.len().is_between(shorter, limit, "right"), rows).list.eval(
                pl.element().rolling_median(min(limit, size), min_samples=1)
            )
            for shorter, limit in pairwise(limits)
        )
        found = let_scalars(pl.coalesce(*medians, rows), {"rows": values.implode()}).explode()
        return found if self.min_samples == 1 else self._if_enough(values, found)

    def _if_enough(self, values: pl.Expr, result: pl.Expr) -> pl.Expr:
        return pl.when(self.count(values) >= self.min_samples).then(result)


def _or_ones(weights: pl.Expr | None, values: pl.Expr) -> pl.Expr:
    return values.is_not_null().cast(pl.Float64) if weights is None else weights
