"""`KnownActuals`: which rows' actuals were known at each cutoff. All learning goes through it.

A moment is one cutoff of one group of `by=`. Moments are numbered by group, and then in time. A row
is evidence for a stretch of its group's moments: from the first that knows its actual, until the
window has moved past the row's own cutoff. Rows that share a stretch are a cohort.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..._expr.columns import column
from ..._util.arguments import whole_number
from ..._util.arrays import (
    Floats,
    Groups,
    Integers,
    changes,
    fold_times,
    numbered,
    physical,
    sort_order,
    sum_by,
)
from ..column_names import COMPLETE, CUTOFF, ID, KNOWN, TIME, Y
from ..data.forecasts import Forecasts
from ..ingest.frame_checks import require
from ..statistics.grouping import Grouping
from .order_statistics import order_statistics


@dataclass(frozen=True, eq=False)
class KnownActuals:
    groups: Groups
    """The moments of each group."""
    moment: Integers
    """The moment at which each row was forecast."""
    cohort: Integers
    """The cohort of each row."""
    enters: Integers
    """The first moment that learns from each cohort."""
    leaves: Integers
    """The moment after the last that learns from each cohort."""
    has_window: bool

    def totals(self, of_cohorts: Floats) -> Floats:
        """For each moment, along the last axis: the sum over the cohorts that it knows."""
        n_moments = self.groups.bounds[-1]
        lines = of_cohorts.reshape(-1, len(self.enters))
        if self.has_window:
            is_evidence = self.enters < self.leaves
            enters = self.enters[is_evidence]
            lengths = self.leaves[is_evidence] - enters
            lines = lines[:, is_evidence]
            totals = np.array([_spread(line, enters, lengths, n_moments) for line in lines])
        else:
            totals = self.groups.cumsum(self.arrivals(lines))
        return totals.reshape(*of_cohorts.shape[:-1], n_moments)

    def arrivals(self, lines: Floats) -> Floats:
        """For each line and moment: the sum over the cohorts that it is the first to know."""
        n_moments = self.groups.bounds[-1]
        return np.array([sum_by(self._arrival, line, n_moments + 1)[:-1] for line in lines])

    @cached_property
    def _arrival(self) -> Integers:
        """As `enters`. A cohort that no moment learns from comes after the last moment."""
        return np.where(self.enters < self.leaves, self.enters, self.groups.bounds[-1])

    def on_arrival(self, of_moments: Floats) -> Floats:
        """For each row: the value of the first moment that knows its actual, or NaN."""
        return np.append(of_moments, np.nan)[self._arrival][self.cohort]

    def of_cohorts(self, arrays: Iterable[NDArray[Any]]) -> Floats:
        """For each array along the rows: the sum of each cohort."""
        return np.array([sum_by(self.cohort, values, len(self.enters)) for values in arrays])

    def sums(self, arrays: Iterable[NDArray[Any]]) -> Floats:
        """For each array along the rows: the sum of the rows that each moment knows."""
        return self.totals(self.of_cohorts(arrays))

    def means(self, values: Floats) -> Floats:
        """For each moment: the mean of the finite values that it knows, or NaN."""
        is_finite = np.isfinite(values)
        total, n = self.sums([np.where(is_finite, values, 0), is_finite])
        return np.where(n > 0, total / n, np.nan)

    def mean(self, values: Floats) -> Floats:
        """As `means`, for each row."""
        return self.means(values)[self.moment]

    def order_statistics(self, values: Floats, ranks_of: Callable[[Integers], Integers]) -> Floats:
        """For each moment: some of the finite values that it knows, by their ranks, or NaN.

        `ranks_of` turns the moments' counts into lines of ranks, which start at 1.
        """
        rows = np.flatnonzero(np.isfinite(values) & (self.enters < self.leaves)[self.cohort])
        cohort = self.cohort[rows]
        ends_group = np.append(changes(self.groups.codes), True)
        expiring = np.flatnonzero(~ends_group[self.leaves][cohort])
        # A row is added at the moment when it enters, and removed again if it leaves the window.
        moments = np.concatenate([self.enters[cohort], self.leaves[cohort[expiring]]])
        events = Groups.of_sizes(np.bincount(moments, minlength=self.groups.bounds[-1])).bounds
        order = sort_order(moments)
        if order is None:
            order = np.arange(len(moments))
        return order_statistics(
            values[rows],
            items=np.concatenate([np.arange(len(rows)), expiring])[order],
            signs=np.where(order < len(rows), np.int8(1), np.int8(-1)),
            starts=self.groups.broadcast(events[self.groups.firsts]),
            stops=events[1:],
            ranks_of=ranks_of,
        )


class Timeline:
    """A backtest's cutoffs in order, and the first of them that knows each row's actual."""

    def __init__(self, data: Forecasts) -> None:
        require(data.schema, data.roles.actual, "actual")
        if data.roles.fold_kind == "horizon":
            data.require_steps()
        if not data.roles.states_origins:
            raise ValueError(
                "without cutoffs each series is one forecast, which has no past errors to learn "
                "from. Give Backtest a cutoff column, or horizon=1 if each row was forecast one "
                "step ahead."
            )
        self._data = data
        cutoffs, targets = _on_one_axis(data)
        distinct = pl.Series(cutoffs).unique().sort().to_numpy()
        self._place = np.searchsorted(distinct, cutoffs)
        self._known_from = np.searchsorted(distinct, targets)
        self._width = len(distinct) + 1

    def known(self, grouping: Grouping, window: int | None = None) -> KnownActuals:
        by_fold = self._data.by_fold
        group = grouping.per_row(self._data)
        if grouping.of_rows is None:
            moments, moment = self._numbered(group[by_fold.firsts], self._place)
            moment = by_fold.broadcast(moment)
        else:
            moments, moment = self._numbered(group, by_fold.broadcast(self._place))
        groups = Groups.of(moments // self._width)

        # Without a window, rows that become known together are alike, whatever their own cutoff.
        cohorts, cohort = self._numbered(group if window is None else moment, self._known_from)
        owner, known_from = np.divmod(cohorts, self._width)
        own_group = owner if window is None else groups.codes[owner]
        enters = np.searchsorted(moments, own_group * self._width + known_from)
        leaves = groups.bounds[1:][own_group]
        if window is not None:
            leaves = np.clip(owner + 1 + whole_number("window", window), enters, leaves)
        return KnownActuals(groups, moment, cohort, enters, leaves, has_window=window is not None)

    def _numbered(self, owners: Integers, places: Integers) -> tuple[Integers, Integers]:
        """The distinct pairs in order, each packed into one number, and each element's pair."""
        return numbered(np.multiply(owners, self._width, dtype=np.int64) + places)


def floors(data: Forecasts) -> Floats:
    """For each row: 0, or -inf if its series had a negative actual up to its cutoff."""
    time = data.roles.time
    actual = data.roles.actual
    frames = [data.read([ID, time, actual]).rename({time: TIME, actual: Y})]
    if data.history is not None:
        frames.append(data.history.read([TIME, Y]))
    negative = pl.concat(
        rows.filter(pl.col(Y) < 0).select(ID, pl.col(TIME).cast(data.calendar.dtype))
        for rows in frames
    )
    if negative.is_empty():
        return np.zeros(1)
    firsts = negative.group_by(ID).agg(pl.min(TIME))
    folds = data.folds.select(ID, KNOWN, CUTOFF).join(firsts, ID, how="left", maintain_order="left")
    last_known = pl.coalesce(data.calendar.time_at(pl.col(KNOWN)), CUTOFF)
    floor = pl.when(last_known >= pl.col(TIME)).then(-np.inf).otherwise(0.0)
    return data.by_fold.broadcast(folds.select(floor).to_series().to_numpy())


def _spread(values: Floats, starts: Integers, lengths: Integers, n: int) -> Floats:
    """Add each value to a stretch of `n` places.

    A running sum would subtract a value where its stretch ends, and a huge one would take the
    others' digits with it. So each stretch is cut into powers of two, which are halved in turn.
    """
    sums = np.zeros(n)
    for bit in reversed(range(int(lengths.max(initial=0)).bit_length())):
        size = 1 << bit
        sums[size:] += sums[:-size].copy()
        has_piece = lengths & size > 0
        sums += np.bincount(starts[has_piece], values[has_piece], n)
        starts = starts + size * has_piece
    return sums


def _on_one_axis(data: Forecasts) -> tuple[Integers, Integers]:
    """A number for each fold and each row. A fold knew the rows up to its own number."""
    if data.calendar.counts_rows:
        times = data.rows[COMPLETE if COMPLETE in data.schema else data.roles.time]
        return fold_times(data.folds[CUTOFF]), physical(times.cast(data.calendar.dtype))
    steps = data.rows.select(data.calendar.position(column(data.roles.time)))
    return data.folds[KNOWN].to_numpy(), steps.to_series().to_numpy()
