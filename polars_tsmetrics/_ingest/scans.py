"""Reading a lazy source so that all later answers are of the same data.

A source that fits is held in memory. A larger one that is in order is read again for each question,
and checked against fingerprints. Any other is sorted through temporary files.
"""

import itertools
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from .._arrays import blocks, changes, in_threads
from .._calendar.columns import ID, SIZE
from .._data.panel import Load, Panel, Partition
from .._data.series import list_series, series_ids
from .._expr.columns import column, is_all_finite
from .frames import Frame, no_rows
from .sorting import Keys, SortedRows, merge_runs, sort_each_row, sort_rows

# The most values to work on at a time: about 130 MB.
MOST_VALUES = 16_000_000
# The rows that a scan hands over at a time.
_PIECE = 100_000
# Odd, so that no bit of a value is lost in the product.
_PLACES = np.arange(1, 2 * _PIECE, 2, dtype=np.uint64)


def read_rows(
    source: Frame, keys: Keys, series: pl.DataFrame | None = None, hold: Sequence[str] | None = None
) -> SortedRows:
    """As `sort_rows`, for a frame of any size."""
    if isinstance(source, pl.LazyFrame):
        size = max(MOST_VALUES // len(source.collect_schema()), 1)
        chunks = _chunks(source, keys, size)
        start = list(itertools.islice(chunks, 2))
        if len(start) > 1:
            chunks = itertools.chain((start.pop(0) for _ in range(2)), chunks)
            return _read_large(_Rescan(source, keys.frame), chunks, keys, series, size)
        source = start[0] if start else pl.DataFrame()
    if source.is_empty():
        raise no_rows(keys.frame)
    return sort_rows(source, keys, series, hold)


def _chunks(source: pl.LazyFrame, keys: Keys, size: int) -> Iterator[pl.DataFrame]:
    """About `size` rows at a time. None ends within a stretch of rows of one series."""
    pieces: list[pl.DataFrame] = []
    n_rows = 0
    for piece in source.collect_batches(chunk_size=min(size, _PIECE)):
        if (
            n_rows >= size
            and (cut := _first_other_series(piece, pieces[-1][-1:], keys)) is not None
        ):
            yield pl.concat([*pieces, piece[:cut]], rechunk=False)
            pieces, n_rows, piece = [], 0, piece[cut:]
        if len(piece):
            pieces.append(piece)
            n_rows += len(piece)
    if pieces:
        yield pl.concat(pieces, rechunk=False)


def _first_other_series(rows: pl.DataFrame, last: pl.DataFrame, keys: Keys) -> int | None:
    differs = [rows[key].ne_missing(last[key]).to_numpy() for key in keys.series]
    found = np.flatnonzero(np.any(differs, axis=0))
    return int(found[0]) if len(found) else None


class _Rescan:
    """Reads stretches of a source again. One after another, they take a single scan."""

    def __init__(self, source: pl.LazyFrame, name: str) -> None:
        self._source, self._name, self._lock = source, name, threading.Lock()
        self._next: tuple[int, Sequence[str]] | None = None
        self._pieces: Iterator[pl.DataFrame] = iter(())

    def part(self, start: int, rows: Partition) -> Partition:
        """Stands for these rows, which the source has from `start` on."""
        values = list(rows.held.values())
        prints = dict(zip(rows.held, in_threads(_fingerprint, values), strict=True))
        return _deferred(rows, partial(self._load, start, rows.n_rows, prints))

    def _load(
        self, start: int, n: int, prints: Mapping[str, int], names: Sequence[str]
    ) -> pl.DataFrame:
        with self._lock:
            if self._next != (start, names):
                self._pieces = iter(
                    self._source.select(map(column, names)).slice(start).collect_batches()
                )
            pieces, n_rows, self._next = [], 0, None
            while n_rows < n and (piece := next(self._pieces, None)) is not None:
                pieces.append(piece[: n - n_rows])
                n_rows += len(piece)
                if n_rows > n:
                    self._pieces = itertools.chain([piece[n - n_rows :]], self._pieces)
            rows = pl.concat(pieces, rechunk=False) if pieces else pl.DataFrame()
            if len(rows) < n or in_threads(_fingerprint, rows.get_columns()) != [
                prints[c] for c in names
            ]:
                raise ValueError(
                    f"the source of {self._name} has changed since the Backtest was made, or gives "
                    "its rows in another order each time. Make a new Backtest, from a file that "
                    "stays as it is."
                )
            self._next = (start + n, names)
            return rows


def _fingerprint(values: pl.Series) -> int:
    """A sum of the values' bits, each times its place, so that order counts too."""
    is_plain = values.dtype in (pl.Float64, pl.Int64) and not values.has_nulls()
    bits, total, start = values if is_plain else values.hash(), 0, 0
    for chunk in bits.get_chunks():
        for block in blocks(len(chunk), _PIECE):
            own = chunk[block].to_numpy().view(np.uint64)
            total += int(np.einsum("i,i", own, _PLACES[: len(own)])) + 2 * start * int(own.sum())
            start += len(own)
    return total % 2**64


def _deferred(rows: Partition, load: Load) -> Partition:
    numbers = (v for v in rows.held.values() if v.dtype.is_numeric() and is_all_finite(v))
    return Partition(
        rows.n_rows, {}, rows.schema, load, frozenset(values.name for values in numbers)
    )


class _File:
    """Rows in a temporary file, which lasts as long as this object."""

    def __init__(self, part: Partition) -> None:
        self._folder = tempfile.TemporaryDirectory(
            prefix="polars_tsmetrics-", ignore_cleanup_errors=True
        )
        self._path = Path(self._folder.name, "rows.arrow")
        rows = part.read(list(part.schema))
        rows.write_ipc(self._path, record_batch_size=50_000)
        self.part = _deferred(Partition(len(rows), rows.to_dict()), pl.DataFrame)

    def load(self, start: int, n: int, names: Sequence[str]) -> pl.DataFrame:
        return (
            pl.scan_ipc(self._path, glob=False).select(map(column, names)).slice(start, n).collect()
        )


def _read_large(
    source: _Rescan,
    chunks: Iterator[pl.DataFrame],
    keys: Keys,
    listed: pl.DataFrame | None,
    size: int,
) -> SortedRows:
    stored: list[Partition | _File] = []
    runs, own_series, times, unlisted, start = [], [], [], [], 0
    for chunk in chunks:
        found = sort_rows(chunk, keys, listed)
        (part,) = found.panel.parts
        stored.append(source.part(start, part) if found.in_place else _File(part))
        start += len(chunk)
        runs.append(found.panel.runs)
        own_series.append(found.series)
        times.append(found.times)
        # A row for each of the other series is all that is worth its memory.
        unlisted.append(found.unlisted.sort(keys.time).unique(keys.series or None, keep="last"))
        del chunk, found, part

    series = listed
    if series is None:
        series = list_series(pl.concat(own_series), keys.series)
        numbers = (series_ids(own, series) for own in own_series)
        runs = [
            table.with_columns(ids.gather(table[ID]))
            for table, ids in zip(runs, numbers, strict=True)
        ]
    distinct = pl.concat(times).unique().sort()
    parts = [part for part in stored if isinstance(part, Partition)]
    if len(parts) == len(stored) and all(a[ID][-1] < b[ID][0] for a, b in pairwise(runs)):
        panel = Panel(parts, pl.concat(runs, rechunk=True))
    else:
        files = [_File(part) if isinstance(part, Partition) else part for part in stored]
        panel = _merge(
            [Panel([f.part], table) for f, table in zip(files, runs, strict=True)],
            files,
            keys,
            series,
            distinct,
            size,
        )
    return SortedRows(panel, series, distinct, pl.concat(unlisted))


def _merge(
    chunks: Sequence[Panel],
    files: Sequence[_File],
    keys: Keys,
    series: pl.DataFrame,
    times: pl.Series,
    size: int,
) -> Panel:
    """An external merge sort: each part takes its series' rows from every sorted chunk."""
    sizes = sum(np.bincount(c.runs[ID], c.by_run.sizes, minlength=len(series)) for c in chunks)
    cuts = np.flatnonzero(changes((np.cumsum(sizes) - sizes) // size))
    finite = frozenset.intersection(*(file.part.finite for file in files))
    parts: list[Partition] = []
    tables = []
    for low, high in pairwise([*cuts, len(series)]):
        loads: list[Load] = []
        runs = []
        for chunk, file in zip(chunks, files, strict=True):
            first, stop = np.searchsorted(chunk.runs[ID].to_numpy(), [low, high]).tolist()
            start, end = chunk.by_run.bounds[[first, stop]].tolist()
            if first < stop or not loads:
                loads.append(partial(file.load, start, end - start))
                runs.append(chunk.runs[first:stop])
        table = pl.concat(runs, rechunk=True)
        pieces = Partition(
            int(table[SIZE].sum()), {}, files[0].part.deferred, partial(_load_all, loads), finite
        )
        merged = merge_runs(Panel([pieces], table), keys)
        if merged is None:
            in_memory = Panel.of(pieces.read(list(pieces.schema)), table)
            merged = sort_each_row(
                in_memory.parts[0], in_memory.ids().to_numpy(), keys, series, times
            )
            file = _File(merged.parts[0])
            merged = Panel(
                [replace(file.part, load=partial(file.load, 0, pieces.n_rows))], merged.runs
            )
        parts += merged.parts
        tables.append(merged.runs)
    return Panel(parts, pl.concat(tables, rechunk=True))


def _load_all(loads: Sequence[Load], names: Sequence[str]) -> pl.DataFrame:
    return pl.concat(load(names) for load in loads)
