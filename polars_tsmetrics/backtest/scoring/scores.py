"""`Scores`: one measure per series and over all of them, for models that are set side by side.

A contest is a set of models that are scored on the rows and series which they all have: every
model under `rows="common"`, else a pair or one alone. Arrays have the axes contest, member, and
then series or group.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._util.arrays import Flags, Floats, Groups, Integers
from ..measures.measures import Measure
from ..statistics.sufficient import N_ACTUALS, SufficientStatistics
from .averages import geometric_mean, ratio_of, weighted_mean, weighted_median, won

_AVERAGES = {"geometric": geometric_mean, "median": weighted_median}


class Scores:
    def __init__(
        self, table: SufficientStatistics, measure: Measure, contests: Integers | None = None
    ) -> None:
        """`contests` holds the members' places among the table's models. By default all are one."""
        self.table = table
        self.measure = measure
        self.contests = np.arange(len(table.models))[None] if contests is None else contests
        self.members = self.contests
        """As `contests`, with the baseline added last if the measure is relative to it."""
        if measure.ratios and table.options.baseline is not None:
            baseline = np.full((len(self.contests), 1), table.models.index(table.options.baseline))
            self.members = np.hstack([self.contests, baseline])
        self.components = [
            ComponentScores(table, component, self.members) for component in measure.components
        ]

    @cached_property
    def average(self) -> Floats:
        if self.measure.average == "rank":
            return weighted_mean(self.series_ranks, self.table.weights, self.table.groups_of_series)
        return self.combine([component.average for component in self.components])

    @cached_property
    def distance(self) -> Floats:
        """Of the average from perfect."""
        is_rank = self.measure.average == "rank"
        return self.average if is_rank else self.measure.distance(self.average)

    @cached_property
    def series_distance(self) -> Floats:
        """Per series, by the measure's loss: a series without volume has a winner too."""
        loss = self.measure.loss
        return loss.distance(self.combine([component.of_series for component in self._losses]))

    @cached_property
    def series_ranks(self) -> Floats:
        """Per series: each model's place, from how it fares against each rival on shared rows."""
        has_columns = self.components[-1].statistics.has_columns
        own = self.series_distance
        n_rivals = int(has_columns[self.contests[0]].sum()) - 1
        if self.contests.shape[1] == 1 and has_columns.sum() > 1:
            n_rivals = int(has_columns.sum()) - 1
            wins = np.stack(
                [self._wins_in_pairs(model, has_columns) for model in self.contests[:, 0]]
            )
        else:
            outcomes = (np.nan_to_num(won(own, own[:, [rival]])) for rival in range(own.shape[1]))
            n_met = (~np.isnan(own)).sum(axis=1, keepdims=True) - 1
            wins = (sum(outcomes, np.zeros(own.shape)) - 0.5) / n_met
        return np.where(np.isnan(own), np.nan, 1 + n_rivals * (1 - wins) if n_rivals > 0 else 1.0)

    @cached_property
    def counted(self) -> Flags:
        """Per series: whether it is behind the average."""
        component = (self._losses if self.measure.average == "rank" else self.components)[-1]
        # A geometric mean has a score for every series with rows, or gives way to pooling.
        takes_all = self.measure.average in ("pooled", "geometric")
        flags = component.n_rows > 0 if takes_all else ~np.isnan(component.of_series)
        if self.table.weights is not None:
            flags = flags & ~np.isnan(self.table.weights)
        return self.of_contestants(flags)

    @property
    def n_series(self) -> Floats:
        groups = self.table.groups_of_series
        counted = self.counted
        return (
            np.broadcast_to(groups.sizes, (*counted.shape[:2], len(groups)))
            if counted.all()
            else groups.sum(counted)
        )

    @cached_property
    def n_rows(self) -> Floats:
        rows = self.of_contestants(self.components[-1].n_rows)
        return self.table.groups_of_series.sum(rows * self.counted)

    @cached_property
    def treats_all_alike(self) -> bool:
        """Whether each pair would get the same rows, series and averages on its own."""
        return all(component.treats_all_alike for component in (*self.components, *self._losses))

    @cached_property
    def n_missing(self) -> Floats | None:
        """Models by groups: the rows with an actual that lack the forecast. None if none can."""
        present = self.components[-1].statistics.present
        table = self.table
        if present is None or not self.measure.needs_actuals:
            return None
        return table.groups_of_cells.sum(~present * table.column(N_ACTUALS))

    def combine(self, of_leaves: Sequence[Floats]) -> Floats:
        """The measure, from the values of its components."""
        if not self.measure.ratios:
            return of_leaves[0]
        return np.asarray(np.mean([ratio_of(v[:, :-1], v[:, -1:]) for v in of_leaves], axis=0))

    @cached_property
    def _losses(self) -> list["ComponentScores"]:
        loss = self.measure.loss
        if loss is self.measure or loss.key not in self.table.metrics:
            return self.components
        return [ComponentScores(self.table, loss, self.members)]

    def of_contestants(self, values: NDArray[Any]) -> NDArray[Any]:
        """A component's array, without the added baseline."""
        whole = np.broadcast_to(values, (*self.members.shape, values.shape[-1]))
        return whole[:, : self.contests.shape[1]]

    def _wins_in_pairs(self, model: int, has_columns: Flags) -> Floats:
        pairs = np.array(
            [(model, rival) for rival in np.flatnonzero(has_columns) if rival != model]
        )
        distances = Scores(self.table, self.measure, pairs).series_distance
        wins = won(distances[:, :1], distances[:, 1:])
        return np.asarray(np.nansum(wins, axis=0) / (~np.isnan(wins)).sum(axis=0))


class ComponentScores:
    """The scores of a measure that is computed from rows, and not from other measures."""

    def __init__(self, table: SufficientStatistics, component: Measure, members: Integers) -> None:
        self.table = table
        self.measure = component
        self.members = members
        self.statistics = table.of(component)

    @cached_property
    def of_cells(self) -> list[Floats]:
        return self.statistics.on_shared_cells(self.members)

    @cached_property
    def series_totals(self) -> list[Floats]:
        return self._merged(self.table.series)

    @property
    def n_rows(self) -> Floats:
        """Per series."""
        return self.series_totals[0]

    @cached_property
    def of_series(self) -> Floats:
        """NaN for all members if it is for one, so that none gains by evading a hard series."""
        scores = self._unadjusted
        groups = self.table.groups_of_series
        if self.members.shape[1] == 1 or not (missing := np.isnan(scores)).any():
            return scores
        evaded = missing & groups.broadcast(groups.max(~missing))
        return np.where(evaded.any(axis=1, keepdims=True), np.nan, scores)

    @cached_property
    def weighted_cells(self) -> list[Floats]:
        """`of_cells`, with each series counted as often as its weight says."""
        if self.table.weights is None:
            return self.of_cells
        weights = self.table.series.broadcast(np.nan_to_num(self.table.weights))
        kinds = zip(self.statistics.formula.statistics, self.of_cells, strict=True)
        return [v if statistic.is_max else weights * v for statistic, v in kinds]

    @cached_property
    def group_totals(self) -> list[Floats]:
        if self.table.weights is None:
            return self._merged(self.table.groups_of_cells)
        return self.statistics.formula.merge(self.weighted_cells, self.table.groups_of_cells)

    @cached_property
    def pooled(self) -> Floats:
        """The scores of each group's rows together."""
        return self.statistics.scores(self.members, self.table.groups_of_cells, self.group_totals)

    @cached_property
    def is_pooled(self) -> Flags:
        """Per contest and group. Without a logarithm for every series, a geometric mean pools."""
        if self.measure.average != "geometric":
            return np.array(self.measure.average == "pooled")
        has_no_log = (self.n_rows > 0) & ~(self._unadjusted > 0)
        if self.table.weights is not None:
            has_no_log &= self.table.weights > 0
        return np.asarray(self.table.groups_of_series.max(has_no_log).any(axis=1, keepdims=True))

    @cached_property
    def average(self) -> Floats:
        table = self.table
        component = self.measure
        if component.average == "pooled":
            return self.pooled
        combine = _AVERAGES.get(component.average, weighted_mean)
        average = combine(self.of_series, table.weights, table.groups_of_series)
        if not self.is_pooled.any():
            return average
        if component.average_is_explicit:
            raise ValueError(
                f"{component.name} is 0, negative or undefined for some series, so it has no "
                'geometric mean. Pass average="pooled", "median" or "rank", or leave it unset.'
            )
        return np.where(self.is_pooled, self.pooled, average)

    @property
    def treats_all_alike(self) -> bool:
        """Whether no member lacks a row or a series' score that another has."""
        rivals = self.statistics.has_columns[self.members[0]]
        flags = (
            [] if self.statistics.present is None else [self.statistics.present[self.members[0]]]
        )
        if all((own[rivals] == own[rivals][:1]).all() for own in flags):
            missing = np.isnan(self._unadjusted[0][rivals])
            is_mixed = self.measure.average == "geometric" and self.is_pooled.any()
            return bool((missing == missing[:1]).all() and not is_mixed)
        return False

    @cached_property
    def _unadjusted(self) -> Floats:
        return self.statistics.scores(self.members, self.table.series, self.series_totals)

    def _merged(self, groups: Groups) -> list[Floats]:
        if self.members.shape[1] == 2 and self.statistics.can_multiply(groups):
            return self.statistics.of_pairs(self.members, groups)
        return self.statistics.formula.merge(self.of_cells, groups)
