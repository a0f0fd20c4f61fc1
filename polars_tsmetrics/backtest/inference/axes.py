"""What counts as separate evidence in a test: series, cutoffs, or the times of one forecast."""

from collections.abc import Collection
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from ..._util.arguments import one_of
from ..._util.arrays import Groups, Integers, fold_times, physical
from ..column_names import CUTOFF, ID, LAST, NEXT
from ..statistics.sufficient import SufficientStatistics
from ..statistics.tabulation import Detail

Across: TypeAlias = Literal["series", "time"]
Axis: TypeAlias = Literal["series", "cutoff", "time"]
# The detail of the table that each needs.
DETAIL: dict[Axis, Detail] = {"series": "series", "cutoff": "fold", "time": "row"}
_MOST_SERIES = 0.9


def choose_axis(
    folds: pl.DataFrame, series: Collection[str], by: Collection[str], across: Across | None
) -> Axis:
    """`folds` has `ID` and `CUTOFF`. `series` and `by` are the names of the keys."""
    one_of("across", across, Across)
    n_series = folds[ID].n_unique()
    one_series = set(series) <= set(by) or n_series == 1
    if across == "series":
        return "series"
    return "time" if one_series and folds.n_unique([ID, CUTOFF]) == n_series else "cutoff"


def shares_calendar(folds: pl.DataFrame) -> bool:
    """For what to show: step numbers that end apart, as in M4, may be no calendar."""
    if folds[LAST].dtype.is_temporal():
        return True
    series = Groups.of(folds[ID].to_numpy())
    return any(end_together(series.max(physical(folds[end]))) for end in (LAST, CUTOFF))


def end_together(ends: Integers) -> bool:
    return bool(
        np.unique(ends, return_counts=True, equal_nan=False)[1].max() >= _MOST_SERIES * len(ends)
    )


def periods_of(table: SufficientStatistics, axis: Axis) -> Integers:
    """A label for each cell, which sorts as its series or period does."""
    if axis == "series":
        return table.column(ID)
    if axis == "cutoff":
        return _merged(fold_times(table.cells[CUTOFF]), fold_times(table.cells[NEXT]))
    return fold_times(table.cells[LAST])


def _merged(cutoffs: Integers, nexts: Integers) -> Integers:
    """Cutoffs between which no series took a step are one period, under the latest of them."""
    pairs = pl.DataFrame({CUTOFF: cutoffs, NEXT: nexts}).group_by(CUTOFF).min().sort(CUTOFF)
    distinct = pairs[CUTOFF].to_numpy()
    limits = pairs[NEXT].to_numpy(writable=True)
    if (distinct[1:] >= limits[:-1]).all():
        return cutoffs
    opens = np.ones(len(distinct), bool)
    for i in range(1, len(distinct)):
        if distinct[i] < limits[i - 1]:
            opens[i], limits[i] = False, min(limits[i - 1 : i + 1])
    periods = Groups.of(np.cumsum(opens))
    return periods.broadcast(periods.max(distinct))[np.searchsorted(distinct, cutoffs)]
