"""`Folds`: each run of forecasts of one series, and where it stands in time."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from .._arrays import Groups, pack, physical, sort_order
from .._calendar.columns import FIRST, ID, LAST, SIZE
from .columns import KNOWN
from .panel import Panel

# One forecast of more steps than this is more likely many short ones in a row.
_LONGEST_HORIZON = 200


@dataclass(frozen=True, eq=False)
class Folds:
    table: pl.DataFrame
    """A row per fold, by series and cutoff. `_data/columns.py` explains the columns."""

    @cached_property
    def by_series(self) -> Groups:
        return Groups.of(self.table[ID].to_numpy())

    @property
    def one_per_series(self) -> bool:
        return len(self.table) == len(self.by_series)

    @cached_property
    def overlap(self) -> bool:
        """Whether a fold starts before the one before it has ended."""
        ids, first, last = (physical(self.table[name]) for name in (ID, FIRST, LAST))
        return bool(((ids[1:] == ids[:-1]) & (first[1:] <= last[:-1])).any())

    @property
    def longest_sequence(self) -> int:
        """The most rows of one series or, where folds overlap, of one horizon of it."""
        rows = self.by_series.sum(self.table[SIZE].to_numpy())
        return int((self.by_series.sizes if self.overlap else rows).max())

    @property
    def are_long(self) -> bool:
        return self.longest_sequence > _LONGEST_HORIZON


def in_cutoff_order(rows: Panel) -> Panel:
    """Fold ids, such as "fold 10", need not sort as their cutoffs do."""
    order = sort_order(pack(rows.runs[ID].to_numpy(), rows.runs[KNOWN].to_numpy()))
    return rows if order is None else rows.take_runs(order)
