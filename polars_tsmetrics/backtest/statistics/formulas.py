"""A metric taken apart into its sufficient statistics, and the formula that finishes it.

A metric leaves its reductions to a window: `rows.mean(x)` calls the `mean` of a whole column, or
of a rolling stretch. Here the metric's own method is run on a window that records what it is asked
to reduce, so no metric needs code here. For `mase` it records a count and a sum, and the score is
their ratio. Statistics can be merged over series or periods without the rows.
"""

import contextlib
import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, Self, TypeAlias

import numpy as np
import polars as pl

from ..._expr.columns import all_present, is_number, known_types, number
from ..._expr.inputs import needs_one_pass
from ..._expr.windows.base import Whole
from ..._util.arrays import Floats, Groups
from ..measures.measures import Measure

# An "extreme" is a maximum that only tells whether values vary, and never moves a score.
Kind: TypeAlias = Literal["count", "sum", "comoment", "max", "extreme"]
Schema: TypeAlias = tuple[tuple[str, pl.DataType], ...]
_STATISTIC = "__tsm_statistic "
_INPUT = "__tsm_input "


def input_name(place: int) -> str:
    """What terms call a model's columns, so that one plan serves every model."""
    return f"{_INPUT}{place}"


@dataclass(frozen=True, eq=False)
class Statistic:
    kind: Kind
    term: pl.Expr | None = None
    """Its value on one row. None for a comoment, and for a count of all rows."""
    around: tuple[int, ...] = ()
    """For a comoment: the statistics with its weight and its two weighted sums."""

    @property
    def neutral(self) -> float:
        """What a row without a value contributes."""
        return -math.inf if self.is_max else 0.0

    @property
    def is_max(self) -> bool:
        return self.kind in ("max", "extreme")


@dataclass(frozen=True, eq=False)
class Formula:
    statistics: tuple[Statistic, ...]
    """The first counts the rows."""
    score: pl.Expr
    """Reads the statistics or, with `needs_rows`, reduces a group's rows."""
    needs_rows: bool = False
    """For a median and the like, which have no statistics beyond the count."""
    per_fold: bool = False
    """Whether it scores each fold's rows on their own, and takes the mean."""

    @property
    def is_smooth(self) -> bool:
        """Whether a small change to some rows moves the score by a small amount."""
        return not self.needs_rows and all(s.kind != "max" for s in self.statistics)

    @property
    def is_additive(self) -> bool:
        return all(s.kind in ("count", "sum") for s in self.statistics)

    def terms(self, prefix: str) -> list[pl.Expr]:
        """Each statistic's value on one row, named by the prefix and its place."""
        return [term.alias(f"{prefix}{i}") for i, term in self._terms.items()]

    @cached_property
    def _terms(self) -> dict[int, pl.Expr]:
        return {
            i: s.term.cast(pl.Float64).fill_null(s.neutral)
            for i, s in enumerate(self.statistics)
            if s.term is not None
        }

    def totals(self, prefix: str) -> list[pl.Expr]:
        """Each statistic over a group's rows, from their `terms`. A count of all has none."""
        values = [
            pl.lit(1.0) if s.term is None else pl.col(f"{prefix}{i}")
            for i, s in enumerate(self.statistics)
        ]
        totals = []
        for i, statistic in enumerate(self.statistics):
            if statistic.kind == "comoment":
                weight, *sums = (values[j] for j in statistic.around)
                a, b = (s / weight - s.mean() / weight.mean() for s in sums)
                products = pl.when(weight != 0).then(weight * a * b)
                totals.append(products.sum().alias(f"{prefix}{i}"))
            elif statistic.term is not None:
                totals.append(values[i].nan_max() if statistic.is_max else values[i].sum())
        return totals

    @cached_property
    def _reads(self) -> list[int]:
        return sorted({int(name.removeprefix(_STATISTIC)) for name in self.score.meta.root_names()})

    def evaluate(self, totals: Sequence[Floats], shape: tuple[int, ...]) -> pl.Series:
        """The scores, flat, for statistics that broadcast to this shape."""
        columns = []
        for i in self._reads:
            values = totals[i] if totals[i].shape == shape else np.broadcast_to(totals[i], shape)
            columns.append(pl.Series(f"{_STATISTIC}{i}", values.ravel()))
        return pl.DataFrame(columns).select(self.score).to_series()

    def scores(self, totals: Sequence[Floats], shape: tuple[int, ...] | None = None) -> Floats:
        """As numbers, with NaN for null."""
        shape = shape or np.broadcast_shapes(*(values.shape for values in totals))
        return as_floats(self.evaluate(totals, shape)).reshape(shape)

    def gradient(self, totals: Sequence[Floats], sizes: Sequence[Floats]) -> dict[int, Floats]:
        """By statistic: how the scores move with it. `sizes` are the statistics' magnitudes."""
        scores = self.scores(totals)
        slopes = {}
        for i in (i for i in self._reads if self.statistics[i].kind in ("sum", "comoment")):
            nudge = 1e-6 * np.where(sizes[i] > 0, sizes[i], 1)
            moved = self.scores([*totals[:i], totals[i] + nudge, *totals[i + 1 :]])
            slopes[i] = (moved - scores) / nudge
        return slopes

    def contributions(self, values: Sequence[Floats], groups: Groups) -> list[Floats]:
        """What each element adds to its group's statistics."""
        parts = list(values)
        for i, statistic in enumerate(self.statistics):
            if statistic.kind == "comoment":
                # Chan's formula: the comoment within the elements, and that between their means.
                weight, *sums = (values[j] for j in statistic.around)
                a, b = (
                    s / weight - groups.broadcast(groups.sum(s) / groups.sum(weight)) for s in sums
                )
                parts[i] = values[i] + np.where(weight == 0, 0, weight * a * b)
        return parts

    def merge(self, values: Sequence[Floats], groups: Groups) -> list[Floats]:
        """The statistics of each group, from those of its elements."""
        parts = zip(self.statistics, self.contributions(values, groups), strict=True)
        return [groups.max(v) if statistic.is_max else groups.sum(v) for statistic, v in parts]


def as_floats(scores: pl.Series) -> Floats:
    """NaN for null."""
    if not is_number(scores.dtype):
        raise ValueError(f"a score of type {scores.dtype} is not a number to average. Use score().")
    return (scores if scores.dtype == pl.Float64 else scores.cast(pl.Float64)).to_numpy()


def decompose(measure: Measure, actual: str, schema: Schema, is_complete: bool) -> Formula:
    """`schema` has the columns that it reads. `is_complete`: they hold only finite numbers."""
    # A caller's function may read variables that change between calls.
    plan = _decompose if measure.is_builtin else _decompose.__wrapped__
    with known_types(dict(schema)):
        return plan(measure, actual, schema, is_complete and measure.is_builtin)


@lru_cache(maxsize=1024)
def _decompose(measure: Measure, actual: str, schema: Schema, is_complete: bool) -> Formula:
    y = pl.col(actual)
    inputs = [pl.col(name) for name, _ in schema if name.startswith(_INPUT)]
    recorder = _Recorder(is_complete)
    with contextlib.suppress(_NeedsRowsError):
        score = measure.expression(y, inputs, recorder)
        if _is_decomposed(score, recorder.statistics):
            return Formula(tuple(recorder.statistics), score)
    has_all = all_present(*map(number, [y, *inputs] if measure.needs_actuals else inputs))
    count = Statistic("count", None if is_complete else has_all.fill_null(False))
    score = measure.expression(y, inputs, Whole())
    return Formula((count,), score, needs_rows=True, per_fold=measure.metric.reads == "fold")


def _is_decomposed(score: pl.Expr, statistics: Sequence[Statistic]) -> bool:
    """A caller's function may also read the rows itself, or feed one metric into another."""
    terms = (s.term for s in statistics if s.term is not None)
    reads = [name.startswith(_STATISTIC) for name in score.meta.root_names()]
    nested = any(name.startswith(_STATISTIC) for term in terms for name in term.meta.root_names())
    return bool(reads) and all(reads) and not nested and not needs_one_pass(score)


class _NeedsRowsError(Exception):
    pass


class _Recorder(Whole):
    """A window that notes what it is asked to reduce, and answers with that statistic's column."""

    def __init__(self, is_complete: bool) -> None:
        self.is_complete = is_complete
        self.statistics: list[Statistic] = []
        self._count = 0

    def note_call(self, *, is_row_wise: bool) -> None:
        if not is_row_wise:
            raise _NeedsRowsError

    def along(self, column: pl.Expr) -> Self:
        """Each metric of a function counts its own rows."""
        window = copy.copy(self)
        window._count = self._note("count", None if self.is_complete else column)
        return window

    def count(self, values: pl.Expr) -> pl.Expr:
        return _column(self._count)

    def sum(self, values: pl.Expr) -> pl.Expr:
        return pl.when(_column(self._count) > 0).then(_column(self._note("sum", values)))

    def mean(self, values: pl.Expr) -> pl.Expr:
        return _column(self._note("sum", values)) / _column(self._count)

    def max(self, values: pl.Expr) -> pl.Expr:
        return pl.when(_column(self._count) > 0).then(_column(self._note("max", values)))

    def varies(self, values: pl.Expr) -> pl.Expr:
        return _column(self._note("extreme", values)) > -_column(self._note("extreme", -values))

    def median(self, values: pl.Expr) -> pl.Expr:
        raise _NeedsRowsError

    def variance(self, values: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        return self.covariance(values, values, weights)

    def covariance(self, a: pl.Expr, b: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        weight = self._count if weights is None else self._note("sum", weights)
        first = self._note("sum", a if weights is None else weights * a)
        second = first if b is a else self._note("sum", b if weights is None else weights * b)
        self.statistics.append(Statistic("comoment", around=(weight, first, second)))
        return _column(len(self.statistics) - 1) / _column(weight)

    def _note(self, kind: Kind, term: pl.Expr | None) -> int:
        self.statistics.append(Statistic(kind, term))
        return len(self.statistics) - 1


def _column(statistic: int) -> pl.Expr:
    return pl.col(f"{_STATISTIC}{statistic}")
