"""`SufficientStatistics`: all that scores, ranks and tests need to know of the rows.

Rows are merged into cells. A cell lies within one series, period and group, and each model has
either all of its rows or none. So any models' shared rows are a choice of whole cells.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from ..._util.arrays import Flags, Floats, Groups, Integers, physical
from ..column_names import FOLD, ID
from ..data.availability import present
from ..data.forecasts import Options
from ..measures.measures import Measure
from .formulas import Formula, as_floats
from .grouping import GROUP

# Per cell: the sum of its rows' weights, and how many of them have one.
WEIGHT, N_WEIGHTS = "__tsm_weight", "__tsm_n_weights"
CELL, N_ACTUALS = "__tsm_cell", "__tsm_n_actuals"


@dataclass(frozen=True, eq=False)
class MetricStatistics:
    """One metric's statistics, as arrays of models by cells."""

    formula: Formula
    values: Sequence[Floats]
    """One for each of the formula's statistics."""
    has_columns: Flags
    """Per model: whether it makes the kind of forecast that the metric scores."""
    present: Flags | None
    """Whether a model has a cell's rows; true for one without the columns. None if all have all."""
    rows: "RowInputs | None" = None

    def on_shared_cells(self, contests: Integers) -> list[Floats]:
        """Arrays of contests by members by cells, with only the cells that all members have."""
        is_all = contests.ravel().tolist() == list(range(len(self.has_columns)))
        values = [v.reshape(*contests.shape, -1) if is_all else v[contests] for v in self.values]
        if self.present is None or contests.shape[1] == 1:
            return values
        shared = self.present[contests].all(axis=1, keepdims=True)
        statistics = zip(self.formula.statistics, values, strict=True)
        return [np.where(shared, v, statistic.neutral) for statistic, v in statistics]

    def can_multiply(self, groups: Groups) -> bool:
        """Whether `of_pairs` applies: NaN times 0 is not 0, and padding must stay small."""
        fits = len(groups) * groups.sizes.max() <= 4 * groups.bounds[-1]
        return bool(self.present is not None and self._is_finite_sums and fits)

    def of_pairs(self, pairs: Integers, groups: Groups) -> list[Floats]:
        """As `on_shared_cells` and then a merge, many times faster for pairs among many models.

        One model's statistics times another's presence is a matrix product within each group.
        """
        if groups not in self._padded:
            arrays = (np.asarray(v) for v in (self.present, *self.values))
            self._padded[groups] = [groups.padded(v).transpose(1, 2, 0).copy() for v in arrays]
        (present, *values) = self._padded[groups]
        results = []
        firsts, place = np.unique(pairs[:, 0], return_inverse=True)
        low = pairs[:, 1].min()
        high = pairs[:, 1].max() + 1
        for own in values:
            both = np.empty((len(pairs), 2, len(groups)))
            for member, (first, second) in enumerate([(own, present), (present, own)]):
                products = first[..., firsts].transpose(0, 2, 1).copy() @ second[..., low:high]
                both[:, member] = products[:, place, pairs[:, 1] - low].T
            results.append(both)
        return results

    @cached_property
    def _is_finite_sums(self) -> bool:
        return self.formula.is_additive and all(np.isfinite(v).all() for v in self.values)

    @cached_property
    def _padded(self) -> dict[Groups, list[Floats]]:
        return {}

    def scores(self, contests: Integers, groups: Groups, totals: Sequence[Floats]) -> Floats:
        """As `evaluate`, in an array with NaN for null."""
        shape = (*contests.shape, len(groups))
        if self.rows is None:
            return self.formula.scores(totals, shape)
        return as_floats(self.evaluate(contests, groups, totals)).reshape(shape)

    def evaluate(self, contests: Integers, groups: Groups, totals: Sequence[Floats]) -> pl.Series:
        """The scores by contest, member and group, flat. `totals` are the groups' statistics."""
        if self.rows is None:
            return self.formula.evaluate(totals, (*contests.shape, len(groups)))
        everywhere = np.ones((len(contests), len(groups.codes)), bool)
        shared = (
            everywhere if self.present is None else np.asarray(self.present[contests].all(axis=1))
        )
        lines = [
            (m, cells) for members, cells in zip(contests, shared, strict=True) for m in members
        ]
        score = partial(self.rows.score, self.formula, groups)
        return pl.concat(map(score, lines), how="vertical_relaxed").to_series()


@dataclass(frozen=True, eq=False)
class RowInputs:
    """For a metric without sufficient statistics: the columns that it reads, in order of time."""

    name: str
    common: pl.DataFrame
    """`CELL`, `FOLD`, and the columns that are the same for every model."""
    own: Sequence[pl.DataFrame | None]
    """Per model."""
    actual: list[str]

    def score(self, formula: Formula, groups: Groups, line: tuple[int, Flags]) -> pl.DataFrame:
        """Each group's score, for one model on the cells that it shares with its contest."""
        model, shared = line
        if (own := self.own[model]) is None:
            return pl.select(score=pl.repeat(None, len(groups)))
        cells = self.common[CELL].to_numpy()
        inputs = [*self.actual, *own.columns]
        rows = self.common.hstack([*own, pl.Series(GROUP, groups.codes[cells])])
        keep = shared[cells] & np.all([present(rows[name]) for name in inputs], axis=0)
        if not keep.all():
            rows = rows.with_columns(
                pl.when(pl.Series(keep)).then(name).alias(name) for name in inputs
            )
        keys = [GROUP, FOLD] if formula.per_fold else [GROUP]
        scores = rows.group_by(keys).agg(score=formula.score)
        if scores["score"].dtype == pl.List:
            raise ValueError(
                f"metric {self.name!r} gives a value per row. Reduce it, as with .mean()."
            )
        if formula.per_fold:
            scores = scores.group_by(GROUP).agg(pl.mean("score"))
        return scores.sort(GROUP).select("score")


@dataclass(frozen=True, eq=False)
class SufficientStatistics:
    models: list[str]
    options: Options
    metrics: Mapping[tuple[str, str], MetricStatistics]
    """By `Measure.key`."""
    cells: pl.DataFrame
    """`GROUP`, `ID`, `SIZE` and `N_ACTUALS`; with weights `WEIGHT` and `N_WEIGHTS`; by period
    `CUTOFF`, `NEXT` and `LAST`."""
    keys: pl.DataFrame
    """A row per group."""

    def of(self, measure: Measure) -> MetricStatistics:
        return self.metrics[measure.key]

    def column(self, name: str) -> Integers:
        return physical(self.cells[name])

    @cached_property
    def series(self) -> Groups:
        """The cells of each series within each group."""
        if len(self.keys) == 1:
            return Groups.of(self.column(ID))
        return Groups.of(self.column(ID), self.column(GROUP))

    @cached_property
    def groups_of_series(self) -> Groups:
        return Groups.of(self.column(GROUP)[self.series.firsts])

    @cached_property
    def groups_of_cells(self) -> Groups:
        return Groups.of(self.column(GROUP))

    @cached_property
    def weights(self) -> Floats | None:
        """Of each of `series`: the mean over its rows, or NaN."""
        if self.options.weight is None:
            return None
        return self.series.sum(self.column(WEIGHT)) / self.series.sum(self.column(N_WEIGHTS))

    def split(self, labels: Integers) -> tuple["SufficientStatistics", Groups]:
        """With each group split by a label per cell; and the new groups that make each old one."""
        parts = Groups.of(self.column(GROUP), labels)
        parents = self.column(GROUP)[parts.firsts]
        cells = self.cells.with_columns(pl.Series(GROUP, parts.codes))
        return replace(self, cells=cells, keys=pl.DataFrame(height=len(parts))), Groups.of(parents)
