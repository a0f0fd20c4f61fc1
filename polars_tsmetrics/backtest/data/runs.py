"""Rows that lie in runs, each in time order: the series of a history, or the folds of forecasts.

A second frame has a row per run, with its series' `ID`, its `FIRST` and `LAST` time, and its
`SIZE`. The rows themselves need no key.
"""

import numpy as np
import polars as pl

from ..._expr.columns import frame_of
from ..._util.arrays import Flags, Groups, Integers, changes, pack, ranges, sort_order
from ..column_names import FIRST, ID, KNOWN, LAST, SIZE, TIME


def runs_of(ids: Integers, times: pl.Series, bounds: Integers) -> pl.DataFrame:
    """The runs that start and end at these `bounds`, with an id for each."""
    ends = times[np.concatenate([bounds[:-1], bounds[1:] - 1])]
    return frame_of(
        [
            pl.Series(ID, ids.astype(np.uint32)),
            ends[: len(ids)].alias(FIRST),
            ends[len(ids) :].alias(LAST),
            pl.Series(SIZE, np.diff(bounds).astype(np.int64)),
        ]
    )


def runs_of_series(rows: pl.DataFrame) -> pl.DataFrame:
    """For rows that are sorted by their columns `ID` and `TIME`."""
    ids = rows[ID].to_numpy()
    series = Groups.of(ids)
    return runs_of(ids[series.firsts], rows[TIME], series.bounds)


def by_run(runs: pl.DataFrame) -> Groups:
    return Groups.of_sizes(runs[SIZE].to_numpy())


def ids_of_rows(runs: pl.DataFrame) -> pl.Series:
    return pl.Series(ID, np.repeat(runs[ID].to_numpy(), runs[SIZE].to_numpy()))


def take_runs(
    rows: pl.DataFrame, runs: pl.DataFrame, numbers: Integers
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Some runs, or all in another order, with their rows."""
    groups = by_run(runs)
    return rows[ranges(groups.bounds[numbers], groups.sizes[numbers])], runs[numbers]


def filter_rows(
    rows: pl.DataFrame, runs: pl.DataFrame, keep: Flags, time: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Some rows, and the runs that have any left."""
    bounds = np.searchsorted(np.flatnonzero(keep), by_run(runs).bounds)
    rows = rows.filter(keep)
    runs = runs.filter(bounds[1:] > bounds[:-1])
    times = rows[time].cast(runs[FIRST].dtype)
    return rows, runs.with_columns(runs_of(runs[ID].to_numpy(), times, bounds[changes(bounds)]))


def in_cutoff_order(rows: pl.DataFrame, folds: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Fold ids, such as "fold 10", need not sort as their cutoffs do."""
    order = sort_order(pack(folds[ID].to_numpy(), folds[KNOWN].to_numpy()))
    if order is None:
        return rows, folds
    return take_runs(rows, folds, order)
