"""Reading a source once. What does not fit in memory is sorted through temporary files.

Later questions read this copy, so a file that changes cannot change their answers.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from .._calendar.columns import ID, SIZE
from .._data.arrays import changes
from .._data.panel import Panel, Part
from .._data.series import list_series, series_ids
from .frames import Frame, no_rows
from .sorting import Keys, SortedRows, merge_runs, sort_rows

# The most values to work on at a time: about 200 MB.
MOST_VALUES = 24_000_000


def read_rows(
    source: Frame, keys: Keys, series: pl.DataFrame | None = None, hold: Sequence[str] | None = None
) -> SortedRows:
    """As `sort_rows`, for a frame of any size."""
    if isinstance(source, pl.LazyFrame):
        size = max(MOST_VALUES // len(source.collect_schema()), 1)
        chunks = iter(source.collect_batches(chunk_size=size))
        first = next(chunks, None)
        if first is not None and len(first) == size:
            sorted_chunks = [_to_file(sort_rows(first, keys, series))]
            del first
            sorted_chunks += (_to_file(sort_rows(chunk, keys, series)) for chunk in chunks)
            return _merge(sorted_chunks, keys, series, size)
        source = pl.DataFrame() if first is None else pl.concat([first, *chunks])
    if source.is_empty():
        raise no_rows(keys.frame)
    return sort_rows(source, keys, series, hold)


def _to_file(chunk: SortedRows) -> SortedRows:
    panel = Panel([_written(chunk.panel.parts[0])], chunk.panel.runs)
    # Only a row for each of the other series is worth its memory.
    return replace(
        chunk, panel=panel, unlisted=chunk.unlisted.unique(chunk.series.columns[1:] or None)
    )


def _written(part: Part) -> Part:
    folder = tempfile.TemporaryDirectory(prefix="polars_tsmetrics-", ignore_cleanup_errors=True)
    path = Path(folder.name, "rows.arrow")
    part.read(list(part.schema)).write_ipc(path)
    return Part(part.n_rows, {}, pl.scan_ipc(path, glob=False), [folder])


def _merge(
    chunks: list[SortedRows], keys: Keys, listed: pl.DataFrame | None, size: int
) -> SortedRows:
    """An external merge sort: each part takes its series' rows from every chunk."""
    panels, series = [chunk.panel for chunk in chunks], listed
    if series is None:
        series = list_series(pl.concat(chunk.series for chunk in chunks), keys.series)
        ids = (series_ids(chunk.series, series) for chunk in chunks)
        panels = [
            Panel(panel.parts, panel.runs.with_columns(own.gather(panel.runs[ID])))
            for panel, own in zip(panels, ids, strict=True)
        ]
    times = pl.concat(chunk.times for chunk in chunks).unique().sort()
    unlisted = pl.concat(chunk.unlisted for chunk in chunks)
    chunks.clear()
    sizes = sum(np.bincount(p.runs[ID], p.by_run.sizes, minlength=len(series)) for p in panels)
    cuts = np.flatnonzero(changes((np.cumsum(sizes) - sizes) // size))
    parts, runs = [], []
    for low, high in pairwise([*cuts, len(series)]):
        pieces = _pieces(panels, low, high)
        merged = merge_runs(pieces, keys, series, times)
        moved = merged.parts[0] is not pieces.parts[0]
        parts.append(_written(merged.parts[0]) if moved else merged.parts[0])
        runs.append(merged.runs)
    return SortedRows(Panel(parts, pl.concat(runs, rechunk=True)), series, times, unlisted)


def _pieces(panels: Sequence[Panel], low: int, high: int) -> Panel:
    """The rows of the series from `low` up to `high`, one chunk after another."""
    scans, runs, files = [], [], []
    for panel in panels:
        first, stop = np.searchsorted(panel.runs[ID].to_numpy(), [low, high]).tolist()
        start, end = panel.by_run.bounds[[first, stop]].tolist()
        (part,) = panel.parts
        if part.deferred is not None and (first < stop or not scans):
            scans.append(part.deferred.slice(start, end - start))
            runs.append(panel.runs[first:stop])
            files += part.files
    table = pl.concat(runs, rechunk=True)
    return Panel([Part(int(table[SIZE].sum()), {}, pl.concat(scans), files)], table)
