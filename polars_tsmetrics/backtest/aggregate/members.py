"""Which forecasts go into each fold of a sum: each member's latest at or before its cutoff."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ..._util.arrays import Flags, Groups, Integers, changes, ranges, search_sorted
from ..column_names import FIRST, FOLD, ID, KNOWN, LAST
from ..data.forecasts import Forecasts

MEMBER, STEP, DUE = "__tsm_member", "__tsm_step", "__tsm_due"
_NO_LIMIT = np.iinfo(np.int64).max


def lives(data: Forecasts) -> pl.DataFrame:
    """The `FIRST` and `LAST` time of each `ID`. Outside them a series adds nothing to a sum."""
    spans = [data.folds, *([data.history.spans] if data.history else [])]
    both = pl.concat(table.select(ID, FIRST, LAST) for table in spans)
    return both.group_by(ID).agg(pl.min(FIRST), pl.max(LAST))


@dataclass(frozen=True, eq=False)
class Membership:
    """A sum has a fold for each cutoff of any member. They are numbered by sum and cutoff."""

    folds: pl.DataFrame
    """The members' folds: `MEMBER`, the sum's `ID`, and `KNOWN` and `LAST` in the sum's steps."""
    has_origins: bool
    """If not, each sum has one fold."""

    @cached_property
    def rounds(self) -> Groups:
        """The members' folds that are made at each of the sums' cutoffs."""
        if not self.has_origins:
            return Groups.of(self.folds[ID].to_numpy())
        member, owner, known = (self.folds[name].to_numpy() for name in (MEMBER, ID, KNOWN))
        # A member may be forecast several times within one step.
        within = Groups.of(member, known)
        return Groups.of(owner, known, np.arange(len(member)) - within.broadcast(within.firsts))

    @cached_property
    def owner(self) -> Integers:
        """The sum of each of the sums' folds."""
        return self.folds[ID].to_numpy()[self.rounds.firsts]

    @cached_property
    def known(self) -> Integers:
        return self._least(self.folds[KNOWN].to_numpy())

    @property
    def since(self) -> Integers:
        """Per member's fold: the first fold of the sum that it goes into."""
        return self.rounds.codes

    @cached_property
    def until(self) -> Integers:
        """And the one after the last. A member leaves when those of its last cutoff go on."""
        leaves = np.minimum(self._least(self._next)[self.since], self._spent)
        return np.where(self._next < len(self.rounds), self._next, leaves)

    def first_knowing(self, owner: Integers, step: Integers) -> Integers:
        """The first fold of each sum by whose cutoff the step had passed."""
        return search_sorted([self.owner, self.known], [owner, step], "left")

    @cached_property
    def reach(self) -> Integers:
        """Per fold of a sum: the last step that all its members from other cutoffs still cover."""
        n = len(self.rounds)
        last = self.folds[LAST].to_numpy()
        reach = np.full(n, _NO_LIMIT)
        spent = np.minimum(self._spent, self.until)
        alike = Groups.of(self.since, spent)
        start = self.since[alike.firsts] + 1
        sizes = spent[alike.firsts] - start
        np.minimum.at(reach, ranges(start, sizes), np.repeat(-alike.max(-last), sizes))
        n_spent = np.bincount(spent, minlength=n + 1) - np.bincount(self.until, minlength=n + 1)
        return np.where((np.cumsum(n_spent)[:-1] > 0) | self._awaits_a_member(), self.known, reach)

    def rows_due(self, born: Integers, ends: Integers) -> pl.DataFrame:
        """Per `FOLD` of a sum: from which `STEP` on it needs how many rows of living members."""
        born = np.maximum(born, self.known[self.since] + 1)
        until = np.minimum(self._spent, self.until)
        alike = Groups.of(self.since, until, born, ends)
        start, born, ends = (values[alike.firsts] for values in (self.since, born, ends))
        sizes = until[alike.firsts] - start
        edges = pl.concat(
            pl.DataFrame(
                {
                    FOLD: ranges(start, sizes),
                    STEP: np.repeat(step, sizes),
                    DUE: np.repeat(change, sizes),
                }
            )
            for step, change in ((born, alike.sizes), (ends + 1, -alike.sizes))
        )
        steps = edges.group_by(FOLD, STEP).agg(pl.sum(DUE)).sort(STEP)
        return steps.with_columns(pl.col(DUE).cum_sum().over(FOLD))

    @cached_property
    def _next(self) -> Integers:
        """Per member's fold: the sum's fold at that member's next cutoff, or else their number."""
        is_last = np.roll(changes(self.folds[MEMBER].to_numpy()), -1)
        return np.where(is_last, len(self.rounds), np.roll(self.since, -1))

    @cached_property
    def _spent(self) -> Integers:
        """Per member's fold: the first fold of the sum that is past all its targets."""
        return self.first_knowing(self.folds[ID].to_numpy(), self.folds[LAST].to_numpy())

    def _awaits_a_member(self) -> Flags:
        """Per fold of a sum: whether a member joins during it, before the others' next cutoff."""
        n = len(self.rounds)
        entries = np.append(np.unique(self.since[changes(self.folds[MEMBER].to_numpy())]), n)
        entry = entries[np.searchsorted(entries, np.arange(n), "right")]
        return np.asarray(entry < np.minimum(self._least(self._next), self.rounds.max(self._spent)))

    def _least(self, values: Integers) -> Integers:
        return -self.rounds.max(-values)
