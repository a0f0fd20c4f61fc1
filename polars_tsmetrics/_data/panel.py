"""`Panel`: rows in order, which are read in batches of whole series."""

import itertools
import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np
import polars as pl

from .._arrays import Flags, Groups, Integers, changes, gather, in_threads, ranges
from .._calendar.columns import FIRST, ID, LAST, SIZE, TIME
from .._expr.columns import frame_of

# A batch of so many rows stays in the processor's cache while it is worked on.
BATCH_ROWS = 120_000
_Result = TypeVar("_Result")
Load: TypeAlias = Callable[[Sequence[str]], pl.DataFrame]


@dataclass(frozen=True, eq=False)
class Partition:
    """Whole series that fit in memory together. A frame in memory is one part."""

    n_rows: int
    held: Mapping[str, pl.Series]
    deferred: Mapping[str, pl.DataType] = field(default_factory=dict)
    """The further columns: those that are on disk, or are put in order only if they are read."""
    load: Load = pl.DataFrame
    finite: frozenset[str] = frozenset()
    """The deferred columns that are known to hold only finite numbers."""

    @property
    def schema(self) -> dict[str, pl.DataType]:
        return {**{name: values.dtype for name, values in self.held.items()}, **self.deferred}

    def read(self, names: Sequence[str]) -> pl.DataFrame:
        columns = dict(self.held)
        if later := [name for name in names if name not in columns]:
            columns |= dict(zip(later, self.load(later), strict=True))
        return pl.DataFrame(height=self.n_rows).hstack(
            [columns[name].alias(name) for name in names]
        )

    def rename(self, names: Mapping[str, str]) -> "Partition":
        def renamed(columns: Mapping[str, Any]) -> dict[str, Any]:
            return {names.get(name, name): value for name, value in columns.items()}

        load = partial(_load_renamed, self.load, {new: old for old, new in names.items()})
        finite = frozenset(names.get(name, name) for name in self.finite)
        return Partition(self.n_rows, renamed(self.held), renamed(self.deferred), load, finite)

    def take(self, rows: Integers) -> "Partition":
        return self._take(len(rows), partial(np.asarray, rows))

    def take_ranges(self, starts: Integers, sizes: Integers) -> "Partition":
        """As `take`, without keeping an index for every row."""
        return self._take(int(sizes.sum()), partial(ranges, starts, sizes))

    def _take(self, n_rows: int, rows: Callable[[], Integers]) -> "Partition":
        index = rows() if self.held else np.zeros(0)
        held = {name: gather(values, index) for name, values in self.held.items()}
        load = partial(_load_rows, self.load, rows) if self.deferred else self.load
        return replace(self, n_rows=n_rows, held=held, load=load)


def _load_renamed(load: Load, old: Mapping[str, str], names: Sequence[str]) -> pl.DataFrame:
    return load([old.get(name, name) for name in names])


def _load_rows(load: Load, rows: Callable[[], Integers], names: Sequence[str]) -> pl.DataFrame:
    index = rows()
    return frame_of([gather(values, index) for values in load(names)])


def columns_of(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """As `select`, which would read some names as patterns."""
    return frame_of([frame.get_column(name) for name in names])


class _InRuns:
    runs: pl.DataFrame

    @cached_property
    def by_run(self) -> Groups:
        return Groups.of_sizes(self.runs[SIZE].to_numpy())

    def ids(self) -> pl.Series:
        """The `ID` of each row."""
        return pl.Series(ID, self.by_run.broadcast(self.runs[ID].to_numpy()))


@dataclass(frozen=True, eq=False)
class Batch(_InRuns):
    rows: pl.DataFrame
    runs: pl.DataFrame
    row_range: slice
    """Where its rows lie in the panel's."""
    run_range: slice


@dataclass(frozen=True, eq=False)
class Panel(_InRuns):
    """Runs of rows, each of one series and in time order. A series' runs lie side by side.

    A run is a fold of the forecasts, or a series of the history. Rows hold no series keys.
    """

    parts: Sequence[Partition]
    runs: pl.DataFrame
    """A row per run: `ID`, `FIRST`, `LAST`, `SIZE`, and whatever else holds for all its rows."""

    @classmethod
    def of(cls, rows: pl.DataFrame, runs: pl.DataFrame) -> "Panel":
        return cls([Partition(len(rows), rows.to_dict())], runs)

    @classmethod
    def by_series(cls, rows: pl.DataFrame) -> "Panel":
        """A run for each `ID` of rows that are sorted by that and `TIME`."""
        ids = rows[ID].to_numpy()
        series = Groups.of(ids)
        return cls.of(rows.drop(ID), runs_of(ids[series.firsts], rows[TIME], series.bounds))

    @cached_property
    def schema(self) -> dict[str, pl.DataType]:
        return self.parts[0].schema

    def __len__(self) -> int:
        return sum(part.n_rows for part in self.parts)

    def read(self, names: Sequence[str]) -> pl.DataFrame:
        return pl.concat(part.read(names) for part in self.parts)

    def map(
        self, function: Callable[[Batch], _Result], names: Sequence[str], size: int = BATCH_ROWS
    ) -> list[_Result]:
        """The function's result for each batch, in order. One part is in memory at a time."""
        return [
            result for part in self.batches(names, size) for result in in_threads(function, part)
        ]

    def batches(self, names: Sequence[str], size: int = BATCH_ROWS) -> Iterator[list[Batch]]:
        """Those of one part after another."""
        bounds = self.by_run.bounds
        series_starts = np.flatnonzero(changes(self.runs[ID].to_numpy()))
        # Batches of equal size keep every thread busy to the end.
        size = math.ceil(len(self) / (2 * round(len(self) / size / 2) or 1)) or 1
        cuts = series_starts[changes(bounds[series_starts] // size)]
        for part, span in zip(self.parts, self._row_ranges(), strict=True):
            first, stop = np.searchsorted(bounds, [span.start, span.stop])
            edges = [first, *cuts[(cuts > first) & (cuts < stop)], stop] if part.n_rows else []
            rows = part.read(names)
            yield [
                Batch(
                    rows.slice(int(bounds[a] - span.start), int(bounds[b] - bounds[a])),
                    self.runs.slice(int(a), int(b - a)),
                    slice(bounds[a], bounds[b]),
                    slice(a, b),
                )
                for a, b in pairwise(edges)
            ]

    def with_columns(self, columns: Iterable[pl.Series]) -> "Panel":
        added = list(columns)
        parts = [
            replace(part, held={**part.held, **{values.name: values[span] for values in added}})
            for part, span in zip(self.parts, self._row_ranges(), strict=True)
        ]
        return Panel(parts, self.runs)

    def rename(self, names: Mapping[str, str]) -> "Panel":
        return Panel([part.rename(names) for part in self.parts], self.runs)

    def take(self, rows: Integers, runs: pl.DataFrame) -> "Panel":
        """Some rows, or all in another order. Rows may move only within their part."""
        parts = []
        for part, span in zip(self.parts, self._row_ranges(), strict=True):
            own = rows[bisect_left(rows, span.start) : bisect_left(rows, span.stop)]
            parts.append(part.take(own - span.start if span.start else own))
        return Panel(parts, runs)

    def filter(self, keep: Flags, time: str) -> "Panel":
        """Some rows, without the runs that have none left."""
        rows = np.flatnonzero(keep)
        bounds = np.searchsorted(rows, self.by_run.bounds)
        kept = self.take(rows, self.runs.filter(bounds[1:] > bounds[:-1]))
        times = kept.read([time]).to_series().cast(self.runs[FIRST].dtype)
        spans = runs_of(kept.runs[ID].to_numpy(), times, bounds[changes(bounds)])
        return Panel(kept.parts, kept.runs.with_columns(spans))

    def take_runs(self, numbers: Integers) -> "Panel":
        """Some runs, or all in another order."""
        starts, sizes, parts = self.by_run.bounds[numbers], self.by_run.sizes[numbers], []
        for part, span in zip(self.parts, self._row_ranges(), strict=True):
            own = slice(bisect_left(starts, span.start), bisect_left(starts, span.stop))
            parts.append(part.take_ranges(starts[own] - span.start, sizes[own]))
        return Panel(parts, self.runs[numbers])

    def _row_ranges(self) -> list[slice]:
        edges = itertools.accumulate((part.n_rows for part in self.parts), initial=0)
        return [slice(start, stop) for start, stop in pairwise(edges)]


def runs_of(ids: Integers, times: pl.Series, bounds: Integers) -> pl.DataFrame:
    """The table of the runs that start and end at these `bounds`, with an id for each."""
    ends = times.gather(np.concatenate([bounds[:-1], bounds[1:] - 1]))
    return frame_of(
        [
            pl.Series(ID, ids).cast(pl.UInt32),
            ends[: len(ids)].alias(FIRST),
            ends[len(ids) :].alias(LAST),
            pl.Series(SIZE, bounds[1:] - bounds[:-1]).cast(pl.Int64),
        ]
    )
