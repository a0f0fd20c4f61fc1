"""Adding up the histories of series."""

import itertools

import numpy as np
import polars as pl

from .._calendar.calendar import Calendar
from .._calendar.columns import FIRST, ID, LAST, SIZE, TIME
from .._data.arrays import Groups, Integers
from .._data.columns import Y
from .._data.forecasts import Forecasts
from .._data.panel import Panel, runs_of
from .members import STEP, lives


def sum_histories(data: Forecasts, group: Integers, axis: Calendar) -> Panel | None:
    """Each value is added straight to its place among the times of its sum: no sort, no hash."""
    if data.history is None:
        return None
    history = data.history
    marks = history.times.to_frame(TIME).select(TIME, axis.position(pl.col(TIME)).alias(STEP))
    marks = marks.unique(STEP, keep="first", maintain_order=True)
    steps, n_groups = marks[STEP].to_numpy(), int(group.max()) + 1

    def places(spans: pl.DataFrame) -> tuple[Integers, Integers, Integers]:
        """Each series' sum, and the stretch of the history's times that it spans."""
        first, last = (
            spans.select(axis.position(pl.col(end))).to_series() for end in (FIRST, LAST)
        )
        return (
            group[spans[ID]],
            np.searchsorted(steps, first),
            np.searchsorted(steps, last, "right"),
        )

    owner, low, high = places(history.spans)
    start, stop = np.full(n_groups, len(steps)), np.zeros(n_groups, int)
    np.minimum.at(start, owner, low)
    np.maximum.at(stop, owner, high)
    sizes = np.maximum(stop - start, 0)
    offset = np.cumsum(sizes) - sizes - start

    def coverage(owner: Integers, low: Integers, high: Integers) -> Integers:
        low, high = (
            offset[owner] + np.clip(edge, start[owner], stop[owner]) for edge in (low, high)
        )
        keep, changes = sizes[owner] > 0, np.zeros(sizes.sum() + 1, np.int32)
        np.add.at(changes, low[keep], 1)
        np.add.at(changes, high[keep], -1)
        return np.cumsum(changes[:-1], dtype=np.int32)

    is_dense = high - low == history.spans[SIZE].to_numpy()
    totals, counts = np.zeros(sizes.sum()), coverage(owner[is_dense], low[is_dense], high[is_dense])
    for batch in itertools.chain.from_iterable(history.rows.batches([TIME, Y], 400_000)):
        piece = batch.by_run
        owner, low, high = places(batch.runs)
        if (has_gaps := high - low != piece.sizes).any():
            cells = np.repeat(offset[owner], piece.sizes)
            cells += np.searchsorted(
                steps, batch.rows.select(axis.position(pl.col(TIME))).to_series()
            )
            np.add.at(counts, cells[np.repeat(has_gaps, piece.sizes)], 1)
        else:
            cells = np.repeat(offset[owner] + low - piece.bounds[:-1], piece.sizes)
            cells += np.arange(len(cells))
        np.add.at(totals, cells, batch.rows[Y].cast(pl.Float64).to_numpy())
    if data.gaps != "zero":
        totals[counts < coverage(*places(lives(data)))] = np.nan

    owner = np.repeat(np.arange(n_groups, dtype=np.int32), sizes)
    cells = np.flatnonzero(counts)
    times = marks[TIME].gather(cells - offset[owner[cells]])
    n_rows = np.bincount(owner[cells], minlength=n_groups)
    runs = runs_of(np.flatnonzero(n_rows), times, Groups.of_sizes(n_rows[n_rows > 0]).bounds)
    return Panel.of(pl.DataFrame({TIME: times, Y: totals[cells]}), runs)
