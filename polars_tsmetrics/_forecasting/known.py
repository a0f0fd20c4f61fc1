"""`KnownActuals`: which rows' actuals were known at each cutoff. All learning goes through it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .._arrays import (
    Floats,
    Groups,
    Integers,
    blocks,
    changes,
    fold_times,
    physical,
    ranges,
    search_sorted,
    sort_within,
)
from .._data.columns import COMPLETE, CUTOFF, KNOWN
from .._data.forecasts import Forecasts
from .._expr.arguments import whole_number
from .._expr.columns import column, columns_read
from .._ingest.frames import require
from .._scoring.grouping import ByArgument, Grouping, by_entries, factorize

# So many values are looked through at a time.
_BLOCK_VALUES = 2_000_000


@dataclass(frozen=True, eq=False)
class KnownActuals:
    """A moment is a cutoff within a group of `by`. They are numbered by group, and then in time."""

    groups: Groups
    """The moments of each group."""
    moment: Integers
    """Per row: that at which it was forecast."""
    cohort: Integers
    """Per row: its number among the sets of rows that are evidence at the same moments."""
    enters: Integers
    leaves: Integers
    """Per cohort: the first moment that may learn from it, and the one after the last."""

    @classmethod
    def of(cls, data: Forecasts, by: ByArgument, window: int | None) -> "KnownActuals":
        if data.roles.actual in (name for key in by_entries(by) for name in columns_read(key)):
            raise ValueError(
                f"by= reads {data.roles.actual!r}, which is not known when a forecast is made. "
                "Group by a forecast, or by what is known ahead."
            )
        require(data.schema, data.roles.actual, "actual")
        if data.roles.fold_kind == "horizon":
            data.require_steps()
        if not data.roles.states_origins:
            raise ValueError(
                "without cutoffs each series is one forecast, which has no past errors to learn "
                "from. Give "
                "Backtest a cutoff column, or horizon=1 if each row was forecast one step ahead."
            )
        grouping = Grouping.of(data, by)
        by_fold = data.by_fold
        cutoffs, targets = _on_one_axis(data)
        cutoffs, place = np.unique(cutoffs, return_inverse=True)
        group = np.zeros(len(place), int) if grouping.of_folds is None else grouping.of_folds
        if grouping.of_rows is None:
            keys, moment = _numbered(group, place)
            group = by_fold.broadcast(group)
            moment = by_fold.broadcast(moment)
        else:
            keys, moment = _numbered(group := grouping.of_rows, by_fold.broadcast(place))
        arrives = np.searchsorted(cutoffs, targets)
        # Without a window, rows that arrive together are alike, whichever cutoff they are from.
        (owner, arrives), cohort = _numbered(group if window is None else moment, arrives)
        groups = Groups.of(keys[0])
        own_group = owner if window is None else keys[0][owner]
        enters = search_sorted(keys, [own_group, arrives], "left")
        leaves = groups.bounds[1:][own_group]
        if window is not None:
            leaves = np.clip(owner + 1 + whole_number("window", window), enters, leaves)
        return cls(groups, moment, cohort, enters, leaves)

    def totals(self, of_cohorts: Floats) -> Floats:
        """Per moment, along the last axis: the sum over the cohorts that it knows."""
        n = self.groups.bounds[-1]
        ends = np.append(changes(self.groups.codes), True)
        counts = self.enters < self.leaves
        expires = (self.enters < self.leaves) & ~ends[self.leaves]
        lines = [
            np.bincount(self.enters[counts], line[counts], n)
            - np.bincount(self.leaves[expires], line[expires], n)
            for line in of_cohorts.reshape(-1, len(self.enters))
        ]
        return self.groups.cumsum(np.array(lines, float)).reshape(*of_cohorts.shape[:-1], n)

    def sums(self, values: Iterable[NDArray[Any]]) -> Floats:
        """For each array of the rows' values: its sum at each moment."""
        return self.totals(
            np.array([np.bincount(self.cohort, own, len(self.enters)) for own in values])
        )

    def mean(self, values: Floats) -> Floats:
        """Per row: that of the finite values which its moment knows, or NaN."""
        has = np.isfinite(values)
        total, n = self.sums([np.where(has, values, 0), has])
        return np.where(n > 0, total / n, np.nan)[self.moment]

    def order_statistics(self, values: Floats, ranks_of: Callable[[Integers], Integers]) -> Floats:
        """Per moment: some of the finite values that it knows, by their ranks from 1, or NaN.

        `ranks_of` turns the moments' counts into lines of ranks. Each group's values are sorted
        once, into buckets. Running counts find a rank's bucket, and only that is looked through.
        """
        rows = np.flatnonzero(np.isfinite(values) & (self.enters < self.leaves)[self.cohort])
        values = values[rows]
        cohort = self.cohort[rows]
        group = self.groups.codes.take(self.enters, mode="clip")[cohort]
        order = sort_within(group, values)
        values = values[order]
        cohort = cohort[order]
        members = Groups.of_sizes(np.bincount(group, minlength=len(self.groups)))
        size = math.isqrt(int(members.sizes.max())) + 1
        n = self.groups.bounds[-1]
        bucket = ranges(0 * members.sizes, members.sizes) // size
        enters, leaves = (np.append(own[cohort], [0] * size) for own in (self.enters, self.leaves))
        came, went = (
            np.bincount(own[: len(rows)] * size + bucket, minlength=(n + 1) * size)
            for own in (enters, leaves)
        )
        upto = (came - went).reshape(-1, size)[:n].cumsum(axis=0).cumsum(axis=1)
        ranks = ranks_of(upto[:, -1])
        found = np.full(ranks.shape, np.nan)
        line, moment = np.nonzero((ranks >= 1) & (ranks <= upto[:, -1]))

        for block in blocks(len(moment), _BLOCK_VALUES // size):
            at = moment[block]
            rank = ranks[line[block], moment[block]]
            own = (upto[at] < rank[:, None]).sum(axis=1)
            rank = rank - np.where(own > 0, upto[at, own - 1], 0)
            places = (members.bounds[self.groups.codes[at]] + own * size)[:, None] + np.arange(size)
            is_known = (enters[places] <= at[:, None]) & (at[:, None] < leaves[places])
            found[line[block], at] = values[
                places[:, 0] + (is_known.cumsum(axis=1) < rank[:, None]).sum(axis=1)
            ]
        return found


def _numbered(first: Integers, second: Integers) -> tuple[list[Integers], Integers]:
    """The distinct pairs in order, and the number of each element's."""
    keys, codes = factorize(pl.DataFrame({"first": first, "second": second}))
    return [values.to_numpy().astype(np.int64) for values in keys], codes


def _on_one_axis(data: Forecasts) -> tuple[Integers, Integers]:
    """A number for each fold and each row. A fold knew the rows up to its own number."""
    if data.calendar.counts_rows:
        times = data.rows[COMPLETE if COMPLETE in data.schema else data.roles.time]
        return fold_times(data.folds[CUTOFF]), physical(times.cast(data.calendar.dtype))
    steps = data.rows.select(data.calendar.position(column(data.roles.time)))
    return data.folds[KNOWN].to_numpy(), steps.to_series().to_numpy()
