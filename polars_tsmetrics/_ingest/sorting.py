"""Putting a frame's rows in order of series, fold and time, and refusing repeated keys."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from .._arrays import Groups, Integers, blocks, changes, in_threads, pack, physical, sort_order
from .._calendar.columns import FIRST, ID, LAST, SIZE
from .._data.panel import Panel, Partition, columns_of, runs_of
from .._data.series import list_series, series_ids
from .._expr.columns import as_list
from .._expr.words import describe
from .frames import without_null_keys

# So many rows show whether a frame keeps each series' rows together.
_FIRST_LOOK = 5_000
# Placing rows on a grid of all folds and times beats sorting them, while the grid stays small.
_GRID_PER_ROW = 4
# The rows that one thread takes at a time.
_BLOCK = 500_000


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
        self.rows, self.keys = rows, keys
        self.at = describe(rows.select(*keys.fold_keys, keys.time))
        super().__init__(f"more than one row of {keys.frame} has {self.at}.")


@dataclass(frozen=True, eq=False)
class SortedRows:
    panel: Panel
    series: pl.DataFrame
    times: pl.Series
    """Of the listed series: distinct and in order."""
    unlisted: pl.DataFrame
    """The keys and times of rows that were dropped, as their series was not listed."""
    in_place: bool = False
    """Whether the panel has the frame's rows as they came."""


def sort_rows(
    frame: pl.DataFrame,
    keys: Keys,
    series: pl.DataFrame | None = None,
    hold: Sequence[str] | None = None,
) -> SortedRows:
    """Keep only the given `series`, if any. Columns not in `hold` are sorted when they are read."""
    n_given = len(frame)
    frame = without_null_keys(frame, [*keys.fold_keys, keys.time], keys.frame)
    starts = _run_starts(frame, keys)
    series, ids = _number_series(frame, keys, starts, series)
    columns = {name: values for name, values in frame.to_dict().items() if name not in keys.series}
    held = {name: values for name, values in columns.items() if hold is None or name in hold}
    deferred = {name: values.dtype for name, values in columns.items() if name not in held}
    given = Partition(len(frame), held, deferred, partial(columns_of, frame))
    times = frame.get_column(keys.time).cast(keys.time_type)
    # Without runs, each row has an id of its own.
    runs = None if starts is None else Groups(np.append(starts, len(frame)))

    part, unlisted = given, columns_of(frame, [*keys.series, keys.time]).clear()
    if ids.has_nulls():
        is_listed = ids.is_not_null().to_numpy()
        keep = is_listed if runs is None else runs.broadcast(is_listed)
        unlisted = columns_of(frame, unlisted.columns).filter(~keep)
        part, ids, times = part.take(np.flatnonzero(keep)), ids.drop_nulls(), times.filter(keep)
        runs = None if runs is None else Groups.of_sizes(runs.sizes[is_listed])

    distinct, panel = _distinct(times, runs), None
    numbers = np.concatenate(
        [chunk.to_numpy() for chunk in ids.get_chunks()] or [np.zeros(0, "u4")]
    )
    if runs is not None:
        table = _with_run(runs_of(numbers, times, runs.bounds), part, keys, runs.bounds)
        panel = merge_runs(Panel([part], table), keys)
    if panel is None:
        numbers = numbers if runs is None else runs.broadcast(numbers)
        panel = sort_each_row(part, numbers, keys, series, distinct)
    in_place = panel.parts[0] is given and len(frame) == n_given
    return SortedRows(panel, series, distinct, unlisted, in_place)


def _number_series(
    frame: pl.DataFrame, keys: Keys, starts: Integers | None, series: pl.DataFrame | None
) -> tuple[pl.DataFrame, pl.Series]:
    """The series, and the `ID` of each run or, without runs, of each row."""
    rows = columns_of(frame, [*keys.series, keys.time])
    heads = _first_round(rows, keys.series) if starts is None else rows[starts]
    series = list_series(heads, keys.series) if series is None else series
    ids = series_ids(heads, series)
    if starts is None and len(ids) < len(frame):
        ids = pl.concat([ids] * math.ceil(len(frame) / len(ids)))[: len(frame)]
    return series, ids


def merge_runs(pieces: Panel, keys: Keys) -> Panel | None:
    """Sort one part by moving whole runs; None if the pieces of some fold overlap in time."""
    runs, (part,) = pieces.runs, pieces.parts
    fold = pack(runs[ID].to_numpy(), *(_sortable(runs[name]) for name in as_list(keys.run)))
    if (fold[1:] > fold[:-1]).all():
        return pieces
    first, last = physical(runs[FIRST]), physical(runs[LAST])
    order = sort_order(pack(fold, first))
    order = np.arange(len(runs)) if order is None else order
    opens = changes(fold[order])
    if (first[order[1:]] <= last[order[:-1]])[~opens[1:]].any():
        return None
    folds = Groups(np.append(np.flatnonzero(opens), len(runs)), order)
    merged = runs[folds.firsts].with_columns(
        runs[LAST].gather(order[folds.bounds[1:] - 1]),
        pl.Series(SIZE, folds.sum(pieces.by_run.sizes)).cast(pl.Int64),
    )
    if not (order[1:] > order[:-1]).all():
        part = part.take_ranges(pieces.by_run.bounds[order], pieces.by_run.sizes[order])
    return Panel([part], merged)


def resorted(rows: Panel, keys: Keys, before: SortedRows) -> Panel:
    """The same rows in the folds of another column."""
    ids = np.split(
        rows.ids().to_numpy(), np.cumsum([part.n_rows for part in rows.parts[:-1]], dtype=int)
    )
    panels = [
        sort_each_row(part, own, keys, before.series, before.times)
        for part, own in zip(rows.parts, ids, strict=True)
    ]
    return Panel([panel.parts[0] for panel in panels], pl.concat(panel.runs for panel in panels))


def _run_starts(frame: pl.DataFrame, keys: Keys) -> Integers | None:
    """The rows at which a key changes or time turns back; None if that is most of them."""
    time, fold = frame[keys.time], [frame[key] for key in keys.fold_keys]

    def among(rows: slice) -> Integers:
        after = slice(rows.start + 1, min(rows.stop + 1, len(frame)))
        before = slice(rows.start, after.stop - 1)
        opens = time[after] <= time[before]
        for key in fold:
            opens |= key[after] != key[before]
        return np.asarray(np.flatnonzero(opens.to_numpy()) + after.start)

    if len(frame) > _FIRST_LOOK and len(among(slice(0, _FIRST_LOOK))) > _FIRST_LOOK / 2:
        return None
    return np.concatenate(
        [[0][: len(frame)], *in_threads(among, blocks(len(frame) - 1, _BLOCK))]
    ).astype(int)


def _first_round(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """A frame sorted by time often lists the same series again and again. Else all its rows."""
    columns = [rows[key] for key in keys]
    again = np.flatnonzero(
        np.all([(v[1 : _BLOCK * 4] == v[:1]).to_numpy() for v in columns], axis=0)
    )
    if not keys or len(again) == 0:
        return rows
    n = int(again[0]) + 1

    def repeats(block: slice) -> bool:
        return all(v[n:][block].equals(v[: len(v) - n][block]) for v in columns)

    parts = blocks(len(rows) - n, _BLOCK)
    return rows[:n] if repeats(parts[0]) and all(in_threads(repeats, parts)) else rows


def _distinct(times: pl.Series, runs: Groups | None) -> pl.Series:
    """Most rows repeat the time of one run, or else one row, before. Those need no hashing."""
    lag = int(runs.sizes[0]) if runs is not None and len(runs) > 1 else 1

    def among(rows: slice) -> pl.Series:
        block = times[rows]
        if rows.start >= lag:
            block = block.filter(block != times.slice(rows.start - lag, len(block)))
        return block.unique()

    parts = [
        slice(0, lag),
        *(slice(b.start + lag, b.stop + lag) for b in blocks(len(times) - lag, _BLOCK)),
    ]
    return pl.concat(in_threads(among, parts, len(times) - _BLOCK)).unique().sort()


def sort_each_row(
    part: Partition, ids: Integers, keys: Keys, series: pl.DataFrame, distinct: pl.Series
) -> Panel:
    fold, times = ids, part.read([keys.time]).to_series().cast(keys.time_type)
    if keys.run is not None:
        fold = pack(ids, _sortable(part.read([keys.run]).to_series()))
    order, sizes = _on_grid(fold, times, distinct) or (None, None)
    if order is None or sizes is None:
        key = pack(fold, _sortable(times, distinct))
        order = sort_order(key)
        order = np.arange(len(key)) if order is None else order
        if not (is_new := changes(key[order])).all():
            twins = order[is_new.argmin() - 1 :][:2]
            alike = part.take(twins).read(list(part.schema))
            raise RepeatedKeyError(series[ids[twins]].drop(ID).hstack(alike), keys)
        sizes = Groups.of(fold[order]).sizes
    part, bounds = part.take(order), Groups.of_sizes(sizes).bounds
    times = part.read([keys.time]).to_series().cast(keys.time_type)
    return Panel(
        [part], _with_run(runs_of(ids[order[bounds[:-1]]], times, bounds), part, keys, bounds)
    )


def _on_grid(
    fold: Integers, times: pl.Series, distinct: pl.Series
) -> tuple[Integers, Integers] | None:
    """The rows' order and each fold's size; None if the grid is too large or a key repeats."""
    n, width = len(fold), len(distinct)
    low, high = (int(fold.min()), int(fold.max())) if n else (0, 0)
    if not 0 < (high - low + 1) * width <= min(_GRID_PER_ROW * n, 2**32 - 1):
        return None
    # Rows count from 1 here, so that an empty place is 0.
    grid = np.zeros((high - low + 1, width), np.uint32)

    def place(rows: slice) -> None:
        cells = (fold[rows].astype(np.int64) - low) * width + _sortable(times[rows], distinct)
        grid.ravel()[cells] = np.arange(rows.start + 1, min(rows.stop, n) + 1, dtype=np.uint32)

    in_threads(place, blocks(n, _BLOCK // 4))
    if np.count_nonzero(grid) < n:
        return None
    sizes = np.full(len(grid), width) if grid.size == n else np.count_nonzero(grid, axis=1)
    order = grid.ravel() if grid.size == n else grid[grid > 0]
    order -= 1
    return order, sizes[sizes > 0]


def _with_run(runs: pl.DataFrame, part: Partition, keys: Keys, bounds: Integers) -> pl.DataFrame:
    return runs if keys.run is None else runs.hstack(part.read([keys.run])[bounds[:-1]])


def _sortable(values: pl.Series, distinct: pl.Series | None = None) -> Integers:
    """Each value's place among the `distinct` ones."""
    distinct = values.unique().sort() if distinct is None else distinct
    if len(distinct) > 1 and (distinct.dtype.is_temporal() or distinct.dtype.is_signed_integer()):
        marks = physical(distinct).astype(np.int64)
        if (np.diff(marks) == (step := marks[1] - marks[0])).all():
            return np.asarray((physical(values) - marks[0]) // step)
    return values.replace_strict(distinct, pl.Series(np.arange(len(distinct)))).to_numpy()
