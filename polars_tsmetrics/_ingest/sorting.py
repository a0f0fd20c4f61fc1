"""Putting a frame's rows in order of series, fold and time, and refusing repeated keys."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from .._calendar.columns import FIRST, ID, LAST, SIZE
from .._data.arrays import Groups, Integers, blocks, changes, in_threads, pack, physical, sort_order
from .._data.panel import Panel, Part, runs_of
from .._data.series import list_series, series_ids
from .._expr.columns import as_list
from .._expr.words import describe
from .frames import without_null_keys

# So many rows show whether a frame keeps each series' rows together.
_FIRST_LOOK = 5_000
# Placing rows on a grid of all folds and times beats sorting them, while the grid stays small.
_GRID_PER_ROW, _GRID_BLOCK = 4, 200_000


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
    def fold(self) -> list[str]:
        return [*self.series, *as_list(self.run)]


class RepeatedKeyError(ValueError):
    def __init__(self, rows: pl.DataFrame, keys: Keys) -> None:
        self.rows, self.keys = rows, keys
        self.at = describe(rows.select(*keys.fold, keys.time))
        super().__init__(f"more than one row of {keys.frame} has {self.at}.")


@dataclass(frozen=True, eq=False)
class SortedRows:
    panel: Panel
    series: pl.DataFrame
    times: pl.Series
    """Distinct and in order."""
    unlisted: pl.DataFrame
    """The keys and times of the rows that were dropped, as their series was not listed."""


def sort_rows(
    frame: pl.DataFrame,
    keys: Keys,
    series: pl.DataFrame | None = None,
    hold: Sequence[str] | None = None,
) -> SortedRows:
    """Keep only the given `series`, if any. Columns not in `hold` are sorted when they are read."""
    frame = without_null_keys(frame, [*keys.fold, keys.time], keys.frame)
    times = frame[keys.time].cast(keys.time_type)
    starts = _run_starts(frame, keys)
    heads = frame.select(*keys.series, keys.time)
    heads = heads if starts is None else heads[starts]
    series = list_series(heads, keys.series) if series is None else series
    ids = series_ids(heads, series)
    distinct = _distinct(times, 1 if starts is None or len(starts) < 2 else int(starts[1]))

    columns = {name: values for name, values in frame.to_dict().items() if name not in keys.series}
    later = [columns.pop(name) for name in list(columns) if hold is not None and name not in hold]
    part = Part(len(frame), columns, pl.LazyFrame(later) if later else None)
    unlisted = frame.select(*keys.series, keys.time)
    bounds = None if starts is None else np.append(starts, len(frame))
    if not ids.has_nulls():
        unlisted = unlisted.clear()
    else:
        is_listed = ids.is_not_null().to_numpy()
        kept = is_listed if bounds is None else Groups(bounds).spread(is_listed)
        unlisted, part = unlisted.filter(~kept), part.take(np.flatnonzero(kept))
        ids, times = ids.drop_nulls(), times.filter(kept)
        bounds = None if bounds is None else Groups.of_sizes(np.diff(bounds)[is_listed]).bounds

    if bounds is None:
        panel = _by_rows(part, ids.to_numpy(), keys, series, distinct)
    else:
        runs = _with_run(runs_of(ids.to_numpy(), times, bounds), part, keys, bounds)
        panel = merge_runs(Panel([part], runs), keys, series, distinct)
    return SortedRows(panel, series, distinct, unlisted)


def merge_runs(pieces: Panel, keys: Keys, series: pl.DataFrame, times: pl.Series) -> Panel:
    """Sort a panel of one part, in which a fold may lie in several pieces. `times` are distinct."""
    runs, (part,) = pieces.runs, pieces.parts
    fold = pack(runs[ID].to_numpy(), *(_sortable(runs[name]) for name in as_list(keys.run)))
    if (fold[1:] > fold[:-1]).all():
        return pieces
    first, last = physical(runs[FIRST]), physical(runs[LAST])
    order = sort_order(pack(fold, first))
    order = np.arange(len(runs)) if order is None else order
    opens = changes(fold[order])
    if (first[order[1:]] <= last[order[:-1]])[~opens[1:]].any():
        return _by_rows(part, pieces.ids().to_numpy(), keys, series, times)
    folds = Groups(np.append(np.flatnonzero(opens), len(runs)), order)
    merged = runs[folds.firsts].with_columns(
        runs[LAST].gather(order[folds.bounds[1:] - 1]),
        pl.Series(SIZE, folds.sum(pieces.by_run.sizes)).cast(pl.Int64),
    )
    in_place = (order[1:] > order[:-1]).all()
    return Panel(pieces.parts if in_place else pieces.take_runs(order).parts, merged)


def resorted(rows: Panel, keys: Keys, before: SortedRows) -> Panel:
    """The same rows in the folds of another column."""
    ids = np.split(
        rows.ids().to_numpy(), np.cumsum([part.n_rows for part in rows.parts[:-1]], dtype=int)
    )
    panels = [
        _by_rows(part, own, keys, before.series, before.times)
        for part, own in zip(rows.parts, ids, strict=True)
    ]
    return Panel([panel.parts[0] for panel in panels], pl.concat(panel.runs for panel in panels))


def _run_starts(frame: pl.DataFrame, keys: Keys) -> Integers | None:
    """The rows at which a key changes or time turns back; None if that is most of them."""
    time = pl.col(keys.time)
    opens = [(time <= time.shift()).fill_null(True)]
    opens += [pl.col(key).ne_missing(pl.col(key).shift()) for key in keys.fold]
    if len(frame) > _FIRST_LOOK:
        if frame.head(_FIRST_LOOK).select(pl.any_horizontal(opens).mean()).item() > 0.5:
            return None
    return physical(frame.lazy().select(pl.any_horizontal(opens).arg_true()).collect().to_series())


def _distinct(times: pl.Series, run_length: int) -> pl.Series:
    """Most rows repeat the time of one run earlier, and need no hashing."""
    later = times[run_length:]
    new = later.filter(later != times[: len(later)])
    return times[:run_length].append(new).unique().sort()


def _by_rows(
    part: Part, ids: Integers, keys: Keys, series: pl.DataFrame, distinct: pl.Series
) -> Panel:
    fold, n = ids, part.n_rows
    if keys.run is not None:
        fold = pack(ids, _sortable(part.read([keys.run]).to_series()))
    time = pl.first().cast(keys.time_type)
    ranks = pl.int_range(len(distinct), dtype=pl.UInt32, eager=True)
    ranked = part.read([keys.time]).lazy().select(time.replace_strict(distinct, ranks)).collect()
    order, sizes = _order(fold, ranked.to_series().to_numpy(), len(distinct))
    part, bounds = part.take(order), Groups.of_sizes(sizes).bounds
    times = part.read([keys.time]).to_series().cast(keys.time_type)
    runs = _with_run(runs_of(ids[order[bounds[:-1]]], times, bounds), part, keys, bounds)

    repeats = np.append(False, (times[1:] == times[: n - 1]).to_numpy())
    repeats[bounds[:-1]] = False
    if repeats.any():
        row = int(repeats.argmax())
        alike = part.take(np.array([row - 1, row])).read(list(part.schema))
        raise RepeatedKeyError(series[[ids[order[row]].item()] * 2].drop(ID).hstack(alike), keys)
    return Panel([part], runs)


def _order(fold: Integers, time: Integers, n_times: int) -> tuple[Integers, Integers]:
    """The order of the rows, and the size of each fold."""
    n = len(fold)
    low, high = (int(fold.min()), int(fold.max())) if n else (0, 0)
    if (high - low + 1) * n_times <= min(_GRID_PER_ROW * n, 2**31 - 1):
        grid = np.full((high - low + 1, n_times), -1, np.int32)

        def place(rows: slice) -> None:
            cells = (fold[rows].astype(np.int64) - low) * n_times + time[rows]
            grid.ravel()[cells] = np.arange(*rows.indices(n), dtype=np.int32)

        in_threads(place, blocks(n, _GRID_BLOCK))
        taken = grid >= 0
        sizes = taken.sum(axis=1, dtype=np.int32)
        # Rows with one key would have taken each other's place.
        if sizes.sum() == n:
            return (grid.ravel() if grid.size == n else grid[taken]).view(np.uint32), sizes[
                sizes > 0
            ]
    order = sort_order(pack(fold, time))
    order = np.arange(n) if order is None else order
    return order, Groups.of(fold[order]).sizes


def _with_run(runs: pl.DataFrame, part: Part, keys: Keys, bounds: Integers) -> pl.DataFrame:
    return runs if keys.run is None else runs.hstack(part.read([keys.run])[bounds[:-1]])


def _sortable(values: pl.Series) -> Integers:
    """Small whole numbers that sort as the values do."""
    distinct = values.unique().sort()
    ranks = pl.int_range(len(distinct), dtype=pl.UInt32, eager=True)
    return values.replace_strict(distinct, ranks).to_numpy()
