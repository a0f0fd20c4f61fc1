"""Putting a frame's rows in order of series, fold and time, and refusing repeated keys.

Most frames come in runs: stretches of one fold in time order. Those are moved whole. Any other
frame is sorted row by row.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..._expr.columns import as_list, columns_of
from ..._util.arrays import Groups, Integers, blocks, changes, pack, physical, sort_order
from ..._util.words import describe
from ..column_names import FIRST, ID, LAST, SIZE
from ..data.runs import runs_of, take_runs
from ..data.series import list_series, series_ids
from .frame_checks import no_rows, without_null_keys

# This many rows show whether a frame keeps each series' rows together.
_FIRST_LOOK = 10_000
_MOST_PER_ROUND = 2_000_000
# Placing rows on a grid of all folds and times beats sorting them, while the grid stays small.
_GRID_PER_ROW = 4
_ROWS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Keys:
    """The columns that name each row of a frame once."""

    series: Sequence[str]
    run: str | None
    time: str
    time_type: pl.DataType
    frame: str
    """What messages call the frame."""

    @property
    def fold_keys(self) -> list[str]:
        return [*self.series, *as_list(self.run)]


class RepeatedKeyError(ValueError):
    def __init__(self, rows: pl.DataFrame, keys: Keys) -> None:
        self.rows = rows
        self.keys = keys
        self.at = describe(rows.select(*keys.fold_keys, keys.time))
        super().__init__(f"more than one row of {keys.frame} has {self.at}.")


@dataclass(frozen=True, eq=False)
class SortedRows:
    rows: pl.DataFrame
    """The frame's columns, but for the series' keys."""
    runs: pl.DataFrame
    """A row per fold or, in a history, per series. See `data/runs.py`."""
    series: pl.DataFrame
    times: pl.Series
    """Distinct and in order."""
    unlisted: pl.DataFrame
    """The rows that were dropped, as their series was not listed."""


def sort_rows(frame: pl.DataFrame, keys: Keys, series: pl.DataFrame | None = None) -> SortedRows:
    """Keep only the given `series`, if any."""
    frame = without_null_keys(frame, [*keys.fold_keys, keys.time], keys.frame)
    if frame.is_empty():
        raise no_rows(keys.frame)
    key_columns = columns_of(frame, [*keys.series, keys.time])
    rows = columns_of(frame, [name for name in frame.columns if name not in keys.series])

    # Ids are looked up once per run, if there are runs, and else for each row.
    runs = _find_runs(frame, keys)
    heads = _first_round(key_columns, keys.series) if runs is None else key_columns[runs.firsts]
    if series is None:
        series = list_series(heads, keys.series)
    ids = series_ids(heads, series)
    if runs is None:
        ids = pl.concat([ids] * math.ceil(len(frame) / len(ids)))[: len(frame)]

    unlisted = frame[:0]
    if ids.has_nulls():
        keep = ids.is_not_null().to_numpy()
        if runs is not None:
            keep, runs = runs.broadcast(keep), Groups.of_sizes(runs.sizes[keep])
        unlisted = frame.filter(~keep)
        rows = rows.filter(keep)
        ids = ids.drop_nulls()
    numbers = ids.to_numpy()

    times = _distinct(rows[keys.time].cast(keys.time_type), runs)
    if runs is not None:
        merged = _merge_runs(rows, _describe_runs(rows, numbers, runs.bounds, keys), keys)
        if merged is not None:
            return SortedRows(*merged, series, times, unlisted)
        numbers = runs.broadcast(numbers)
    return SortedRows(*sort_each_row(rows, numbers, keys, series, times), series, times, unlisted)


def sort_each_row(
    rows: pl.DataFrame, ids: Integers, keys: Keys, series: pl.DataFrame, times: pl.Series
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The sorted rows and their runs. `ids` has each row's series, and `times` are distinct."""
    fold = ids if keys.run is None else pack(ids, places(rows[keys.run]))
    place = places(rows[keys.time].cast(keys.time_type), times)
    on_grid = _on_grid(fold, place, len(times))
    if on_grid is not None:
        order, sizes = on_grid
    else:
        key = pack(fold, place)
        order = pl.Series(key).arg_sort().to_numpy()
        is_new = changes(key[order])
        if not is_new.all():
            twins = np.flatnonzero(key == key[order[is_new.argmin()]])[:2]
            raise RepeatedKeyError(series[ids[twins]].drop(ID).hstack(rows[twins]), keys)
        sizes = Groups.of(fold[order]).sizes
    rows = rows[order]
    bounds = Groups.of_sizes(sizes).bounds
    return rows, _describe_runs(rows, ids[order[bounds[:-1]]], bounds, keys)


def _find_runs(frame: pl.DataFrame, keys: Keys) -> Groups | None:
    """A run starts where a key changes or time turns back. None if that is at most rows."""

    def starts(rows: pl.DataFrame) -> Integers:
        time = rows[keys.time]
        is_start = time[1:] <= time[:-1]
        for key in keys.fold_keys:
            is_start |= rows[key][1:] != rows[key][:-1]
        return is_start.arg_true().to_numpy().astype(np.int64) + 1

    found = starts(frame.head(_FIRST_LOOK))
    if 2 * len(found) > min(len(frame), _FIRST_LOOK):
        return None
    if len(frame) > _FIRST_LOOK:
        found = starts(frame)
    return Groups(np.concatenate([[0], found, [len(frame)]]))


def _describe_runs(rows: pl.DataFrame, ids: Integers, bounds: Integers, keys: Keys) -> pl.DataFrame:
    runs = runs_of(ids, rows[keys.time].cast(keys.time_type), bounds)
    if keys.run is None:
        return runs
    return runs.hstack([rows[keys.run][bounds[:-1]]])


def _merge_runs(
    rows: pl.DataFrame, runs: pl.DataFrame, keys: Keys
) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """Put the runs in order, and join those of one fold; None if those overlap in time."""
    fold = pack(runs[ID].to_numpy(), *(places(runs[name]) for name in as_list(keys.run)))
    if (fold[1:] > fold[:-1]).all():
        return rows, runs
    order = sort_order(pack(fold, physical(runs[FIRST])))
    if order is not None:
        rows, runs = take_runs(rows, runs, order)
        fold = fold[order]
    overlaps = physical(runs[FIRST])[1:] <= physical(runs[LAST])[:-1]
    if (overlaps & (fold[1:] == fold[:-1])).any():
        return None
    folds = Groups.of(fold)
    return rows, runs[folds.firsts].with_columns(
        runs[LAST].gather(folds.bounds[1:] - 1),
        pl.Series(SIZE, folds.sum(runs[SIZE].to_numpy())).cast(pl.Int64),
    )


def _first_round(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """A frame sorted by time often lists the same series again and again. Else all its rows."""
    columns = [rows[key] for key in keys]
    is_first_series = np.all([(v[1:_MOST_PER_ROUND] == v[:1]).to_numpy() for v in columns], axis=0)
    if not keys or not is_first_series.any():
        return rows
    n = int(is_first_series.argmax()) + 1
    if all(values[n:].equals(values[:-n]) for values in columns):
        return rows[:n]
    return rows


def _distinct(times: pl.Series, runs: Groups | None) -> pl.Series:
    """Most rows repeat the time of one run, or else one row, before. Those need no hashing."""
    lag = int(runs.sizes[0]) if runs else 1
    later = times[lag:]
    return pl.concat([times[:lag], later.filter(later != times[:-lag])]).unique().sort()


def _on_grid(fold: Integers, place: Integers, n_times: int) -> tuple[Integers, Integers] | None:
    """The rows' order and each fold's size; None if the grid is too large or a key repeats."""
    n = len(fold)
    n_folds = int(fold.max(initial=0)) + 1
    if not 0 < n_folds * n_times <= min(_GRID_PER_ROW * n, 2**32 - 1):
        return None
    # Rows count from 1 here, so that an empty cell is 0.
    grid = np.zeros((n_folds, n_times), np.uint32)
    for rows in blocks(n, _ROWS_AT_ONCE):
        cells = fold[rows] * np.int64(n_times) + place[rows]
        grid.ravel()[cells] = np.arange(rows.start + 1, rows.start + 1 + len(cells))
    if np.count_nonzero(grid) < n:
        return None
    if grid.size == n:
        return grid.ravel() - 1, np.full(n_folds, n_times)
    sizes = np.count_nonzero(grid, axis=1)
    return grid[grid > 0] - 1, sizes[sizes > 0]


def places(values: pl.Series, distinct: pl.Series | None = None) -> Integers:
    """Each value's place among the `distinct` ones."""
    if distinct is None:
        distinct = values.unique().sort()
    if len(distinct) > 1 and (distinct.dtype.is_temporal() or distinct.dtype.is_signed_integer()):
        marks = physical(distinct).astype(np.int64)
        step = marks[1] - marks[0]
        if (np.diff(marks) == step).all():
            return np.asarray((physical(values) - marks[0]) // step)
    return values.replace_strict(distinct, pl.Series(np.arange(len(distinct)))).to_numpy()
