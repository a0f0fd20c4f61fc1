"""`KnownActuals`: which rows' actuals were known at each cutoff. All learning goes through it.

A moment is one cutoff of one group of `by=`. Moments are numbered by group, and then in time. A row
is evidence for a stretch of its group's moments: from the first that knows its actual, until the
window has moved past the row's own cutoff. Rows that share a stretch are a cohort.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..._expr.columns import column
from ..._util.arguments import whole_number
from ..._util.arrays import Floats, Groups, Integers, changes, fold_times, physical, search_sorted
from ..column_names import COMPLETE, CUTOFF, ID, KNOWN, TIME, Y
from ..data.forecasts import Forecasts
from ..ingest.frame_checks import require
from ..statistics.grouping import Grouping, factorize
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

    @classmethod
    def of(cls, data: Forecasts, grouping: Grouping, window: int | None) -> "KnownActuals":
        require(data.schema, data.roles.actual, "actual")
        if data.roles.fold_kind == "horizon":
            data.require_steps()
        if not data.roles.states_origins:
            raise ValueError(
                "without cutoffs each series is one forecast, which has no past errors to learn "
                "from. Give Backtest a cutoff column, or horizon=1 if each row was forecast one "
                "step ahead."
            )
        by_fold = data.by_fold
        cutoffs, targets = _on_one_axis(data)
        cutoffs, place = np.unique(cutoffs, return_inverse=True)
        group = grouping.per_row(data)
        if grouping.of_rows is None:
            moments, moment = _numbered(group[by_fold.firsts], place)
            moment = by_fold.broadcast(moment)
        else:
            moments, moment = _numbered(group, by_fold.broadcast(place))
        groups = Groups.of(moments[0])

        # Without a window, rows that become known together are alike, whatever their own cutoff.
        owner = group if window is None else moment
        (owner, known_from), cohort = _numbered(owner, np.searchsorted(cutoffs, targets))
        own_group = owner if window is None else moments[0][owner]
        enters = search_sorted(moments, [own_group, known_from], "left")
        leaves = groups.bounds[1:][own_group]
        if window is not None:
            leaves = np.clip(owner + 1 + whole_number("window", window), enters, leaves)
        return cls(groups, moment, cohort, enters, leaves, has_window=window is not None)

    def totals(self, of_cohorts: Floats) -> Floats:
        """For each moment, along the last axis: the sum over the cohorts that it knows."""
        n_moments = self.groups.bounds[-1]
        is_evidence = self.enters < self.leaves
        enters = self.enters[is_evidence]
        lines = of_cohorts.reshape(-1, len(self.enters))[:, is_evidence]
        if self.has_window:
            lengths = self.leaves[is_evidence] - enters
            totals = np.array([_spread(line, enters, lengths, n_moments) for line in lines])
        else:
            arrivals = [np.bincount(enters, line, n_moments) for line in lines]
            totals = self.groups.cumsum(np.array(arrivals, float))
        return totals.reshape(*of_cohorts.shape[:-1], n_moments)

    def sums(self, arrays: Iterable[NDArray[Any]]) -> Floats:
        """For each array along the rows: the sum of the rows that each moment knows."""
        n_cohorts = len(self.enters)
        return self.totals(np.array([np.bincount(self.cohort, a, n_cohorts) for a in arrays]))

    def mean(self, values: Floats) -> Floats:
        """For each row: the mean of the finite values that its moment knows, or NaN."""
        is_finite = np.isfinite(values)
        total, n = self.sums([np.where(is_finite, values, 0), is_finite])
        return np.where(n > 0, total / n, np.nan)[self.moment]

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
        order = pl.Series(moments, dtype=pl.UInt32).arg_sort().to_numpy()
        return order_statistics(
            values[rows],
            items=np.concatenate([np.arange(len(rows)), expiring])[order],
            signs=np.where(order < len(rows), np.int8(1), np.int8(-1)),
            starts=self.groups.broadcast(events[self.groups.firsts]),
            stops=events[1:],
            ranks_of=ranks_of,
        )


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


def _numbered(first: Integers, second: Integers) -> tuple[list[Integers], Integers]:
    """The distinct pairs in order, and the number of each element's pair."""
    keys, codes = factorize(pl.DataFrame({"first": first, "second": second}))
    return [values.to_numpy().astype(np.int64) for values in keys], codes


def _on_one_axis(data: Forecasts) -> tuple[Integers, Integers]:
    """A number for each fold and each row. A fold knew the rows up to its own number."""
    if data.calendar.counts_rows:
        times = data.rows[COMPLETE if COMPLETE in data.schema else data.roles.time]
        return fold_times(data.folds[CUTOFF]), physical(times.cast(data.calendar.dtype))
    steps = data.rows.select(data.calendar.position(column(data.roles.time)))
    return data.folds[KNOWN].to_numpy(), steps.to_series().to_numpy()
