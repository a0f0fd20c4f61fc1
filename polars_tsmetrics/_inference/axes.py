"""What counts as separate evidence in a test: series, cutoffs, or the times of one forecast."""

from collections.abc import Collection
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from .._calendar.columns import ID, LAST
from .._data.arrays import Groups, Integers, physical
from .._data.columns import CUTOFF
from .._expr.arguments import one_of
from .._scoring.statistics import SufficientStatistics
from .._scoring.tabulation import Detail

Across: TypeAlias = Literal["series", "time"]
Axis: TypeAlias = Literal["series", "cutoff", "time"]
# The detail of the table that each needs.
DETAIL: dict[Axis, Detail] = {"series": "series", "cutoff": "fold", "time": "row"}
_MOST_SERIES = 0.9


def choose_axis(
    folds: pl.DataFrame, series: Collection[str], by: Collection[str], across: Across | None
) -> Axis:
    """`folds` has `ID`, `CUTOFF` and `LAST`. `series` and `by` are the names of the keys."""
    one_of("across", across, Across)
    n_series = folds[ID].n_unique()
    one_series = set(series) <= set(by) or n_series == 1
    if across == "series" or (across is None and not one_series and not shares_calendar(folds)):
        return "series"
    return "time" if one_series and folds.n_unique([ID, CUTOFF]) == n_series else "cutoff"


def shares_calendar(folds: pl.DataFrame) -> bool:
    """Step numbers are one calendar only if the series end together, unlike those of M3 and M4."""
    if folds[LAST].dtype.is_temporal():
        return True
    series = Groups.of(folds[ID].to_numpy())
    ends = (series.max(physical(folds[end])) for end in (LAST, CUTOFF))
    return any(
        np.unique(end, return_counts=True, equal_nan=False)[1].max() >= _MOST_SERIES * len(series)
        for end in ends
    )


def periods_of(table: SufficientStatistics, axis: Axis) -> Integers:
    """A label for each cell, which sorts as its series or period does."""
    if axis == "series":
        return table.column(ID)
    times = table.cells[CUTOFF if axis == "cutoff" else LAST].to_physical()
    # Where rows are counted, a fold before its series' first row has no cutoff.
    return times.fill_null(strategy="min").fill_null(0).to_numpy()
