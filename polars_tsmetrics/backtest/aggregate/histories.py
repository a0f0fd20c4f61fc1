"""Adding up the histories of series."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..._util.arrays import Floats, Groups, Integers, changes, ranges
from ..calendar.calendar import Calendar
from ..column_names import FIRST, ID, LAST, SIZE, TIME, Y
from ..data.forecasts import Forecasts
from ..data.history import History
from ..data.runs import runs_of
from .members import STEP, lives


@dataclass(frozen=True, eq=False)
class Epochs:
    """The stretches of a sum's folds in which its members stay the same. Each has a history."""

    owner: Integers
    """The sum of each epoch, in order."""
    since: Integers
    until: Integers
    """By the `ID` of a member: its first epoch, and the one after its last."""

    @classmethod
    def one_per_sum(cls, group: Integers, n_sums: int) -> "Epochs":
        return cls(np.arange(n_sums), group, group + 1)


def sum_histories(data: Forecasts, history: History, epochs: Epochs, axis: Calendar) -> History:
    """With a series per epoch. Each value is added straight to its place: no sort, no hash."""
    marks = history.times.to_frame(TIME).select(TIME, axis.position(pl.col(TIME)).alias(STEP))
    marks = marks.unique(STEP, keep="first", maintain_order=True)
    steps = marks[STEP].to_numpy()

    def spanned_by(spans: pl.DataFrame) -> tuple[Integers, Integers, Integers]:
        """Each series, and the places among the history's times that it spans."""
        first, last = (
            spans.select(axis.position(pl.col(end))).to_series() for end in (FIRST, LAST)
        )
        return (
            spans[ID].to_numpy(),
            np.searchsorted(steps, first),
            np.searchsorted(steps, last, "right"),
        )

    ids, low, high = spanned_by(history.spans)
    grid = _Grid(epochs, ids, low, high)
    is_dense = high - low == history.spans[SIZE].to_numpy()
    counts = grid.coverage(ids[is_dense], low[is_dense], high[is_dense])
    totals, n_missing, n_nonzero = np.zeros((3, grid.size))
    for actuals in history.as_arrays():
        piece = actuals.by_series
        y = actuals.y
        ids, low, high = spanned_by(actuals.spans)
        if (has_gaps := high - low != piece.sizes).any():
            places = np.searchsorted(
                steps, actuals.rows.select(axis.position(pl.col(TIME))).to_series()
            )
            grid.add(counts, ids, piece, places, piece.broadcast(has_gaps).astype(np.int32))
        else:
            places = ranges(low, piece.sizes)
        if grid.has_changes:
            # A member that leaves is subtracted, which must leave neither NaN nor rounding behind.
            y, is_missing = np.where(np.isfinite(y), y, 0), ~np.isfinite(y)
            grid.add(n_missing, ids, piece, places, is_missing.astype(float))
            grid.add(n_nonzero, ids, piece, places, (y != 0).astype(float))
        grid.add(totals, ids, piece, places, y)
    due = grid.coverage(*spanned_by(lives(data)))
    if grid.has_changes:
        grid.accumulate(totals, counts, due, n_missing, n_nonzero)
        totals = np.where(n_missing > 0, np.nan, np.where(n_nonzero > 0, totals, 0))
    if data.gaps != "zero":
        totals[counts < due] = np.nan

    cells = np.flatnonzero(counts)
    epoch = np.repeat(np.arange(len(epochs.owner), dtype=np.int32), grid.widths)[cells]
    times = marks[TIME].gather(cells - grid.offsets[epoch])
    n_rows = np.bincount(epoch, minlength=len(epochs.owner))
    runs = runs_of(np.flatnonzero(n_rows), times, Groups.of_sizes(n_rows[n_rows > 0]).bounds)
    return history.with_rows(pl.DataFrame({TIME: times, Y: totals[cells]}, nan_to_null=True), runs)


class _Grid:
    """A line of cells per epoch, with one for each time of its sum, all end to end.

    Until `accumulate`, a line holds what has changed since the epoch before.
    """

    def __init__(self, epochs: Epochs, ids: Integers, low: Integers, high: Integers) -> None:
        self._epochs = epochs
        self._sums = Groups.of(epochs.owner)
        owner = self._sums.codes[epochs.since[ids]]
        n = len(self._sums)
        start = np.full(n, high.max(initial=0))
        stop = np.zeros(n, int)
        np.minimum.at(start, owner, low)
        np.maximum.at(stop, owner, high)
        self._starts = self._sums.broadcast(start)
        self.widths = self._sums.broadcast(np.maximum(stop - start, 0))
        self.offsets = np.cumsum(self.widths) - self.widths - self._starts
        self.size = int(self.widths.sum())
        self.has_changes = n < len(epochs.owner)
        self._leaves = ~np.append(changes(epochs.owner), True)[epochs.until]

    def add(
        self, cells: Floats, ids: Integers, rows: Groups, places: Integers, values: Floats
    ) -> None:
        np.add.at(cells, rows.broadcast(self.offsets[self._epochs.since[ids]]) + places, values)
        if (leaves := self._leaves[ids]).any():
            lines = np.repeat(self.offsets[self._epochs.until[ids[leaves]]], rows.sizes[leaves])
            own = rows.broadcast(leaves)
            np.subtract.at(cells, lines + places[own], values[own])

    def coverage(self, ids: Integers, low: Integers, high: Integers) -> Integers:
        """How many of the series span each cell."""
        edges = np.zeros(self.size + 1, np.int32)
        leaves = self._leaves[ids]
        for lines, some, sign in (
            (self._epochs.since, slice(None), 1),
            (self._epochs.until, leaves, -1),
        ):
            line = lines[ids[some]]
            start = self._starts[line]
            for edge, change in ((low[some], sign), (high[some], -sign)):
                np.add.at(
                    edges,
                    self.offsets[line] + np.clip(edge, start, start + self.widths[line]),
                    change,
                )
        return np.cumsum(edges[:-1], dtype=np.int32)

    def accumulate(self, *arrays: NDArray[Any]) -> None:
        for first, n in zip(self._sums.firsts, self._sums.sizes, strict=True):
            begin = self.offsets[first] + self._starts[first]
            width = self.widths[first]
            for values in arrays if n > 1 else ():
                lines = values[begin : begin + n * width].reshape(n, width)
                np.cumsum(lines, axis=0, out=lines)
