"""`History`: the actuals of some series, in order and on their calendar."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from ..._expr.columns import columns_of
from ..._util.arrays import (
    Flags,
    Floats,
    Integers,
    changes,
    pack,
    ranges,
    search_sorted,
    sort_order,
)
from ..calendar.calendar import Calendar
from ..calendar.seasons import Seasons
from ..calendar.units import Months, local_time
from ..column_names import FIRST, FIRST_STEP, ID, LAST, LAST_STEP, SIZE, TIME, Y
from .runs import by_run, filter_rows, ids_of_rows, runs_of_series, take_runs

Gaps: TypeAlias = Literal["missing", "zero", "skip"]
# Arrays of about this many rows stay in the processor's cache while they are worked on.
_ROWS_AT_ONCE = 200_000
MOST_ROWS = 500_000_000


@dataclass(frozen=True, eq=False)
class History:
    rows: pl.DataFrame
    """`TIME`, `Y` and the caller's other columns, on the calendar and up to the last target."""
    runs: pl.DataFrame
    """A row per series that has rows, as `runs.py` explains."""
    series: pl.DataFrame
    """`ID` and the keys, also of series that have no rows."""
    calendar: Calendar
    times: pl.Series
    """The distinct times, in order."""
    ends_at: pl.Series
    """One time, up to which the caller's whole table is complete. Zeros are filled in up to it."""
    seasons: Seasons
    gaps: Gaps | None
    trim_zeros: bool
    actual_type: pl.DataType
    """The type that the caller's actuals have, which sets their precision."""
    stride: int = 1
    """For sums over blocks: the steps from one block to the next of the same fold."""
    uncut_rows: pl.DataFrame | None = None
    """If the history runs past the last target: all its rows, with their `ID`."""

    @property
    def fills_zeros(self) -> bool:
        """Sums over blocks have their zeros written out."""
        return self.gaps == "zero" and self.stride == 1

    @cached_property
    def spans(self) -> pl.DataFrame:
        """A row per series: `ID`, `SIZE`, and its first and last time and step."""
        steps = {FIRST_STEP: FIRST, LAST_STEP: LAST}
        return self.runs.with_columns(
            self.calendar.position(pl.col(time)).alias(name) for name, time in steps.items()
        )

    @property
    def other_columns(self) -> list[str]:
        return [name for name in self.rows.columns if name not in (TIME, Y)]

    @cached_property
    def n_absent(self) -> Floats:
        """Per series of `spans`: the steps without a row, from its first row to its last."""
        first, last, size = (self.spans[name].to_numpy() for name in (FIRST_STEP, LAST_STEP, SIZE))
        return np.asarray(np.maximum(last - first + 1.0 - size, 0))

    @property
    def fraction_absent(self) -> float:
        return float(self.n_absent.sum() / max(self.n_absent.sum() + len(self.rows), 1))

    @property
    def end(self) -> pl.Expr:
        """For each row's `ID`: the step of `ends_at`."""
        return self.calendar.position(pl.lit(self.ends_at).gather(pl.col(ID) * 0))

    def as_arrays(self) -> Iterator["Actuals"]:
        """Some whole series at a time."""
        bounds = by_run(self.runs).bounds
        firsts = np.flatnonzero(changes(bounds[:-1] // _ROWS_AT_ONCE)).tolist()
        for first, stop in pairwise([*firsts, len(self.runs)]):
            rows = self.rows[int(bounds[first]) : int(bounds[stop])]
            yield Actuals(rows, self.spans[first:stop], self.calendar)

    def read(self, names: Sequence[str]) -> pl.DataFrame:
        """`ID` and these columns."""
        return columns_of(self.rows, names).insert_column(0, ids_of_rows(self.runs))

    def all_rows(self) -> pl.DataFrame:
        """`ID` and the other columns, also after the last target."""
        return self.read(self.rows.columns) if self.uncut_rows is None else self.uncut_rows

    def only(self, ids: pl.Series) -> "History":
        is_wanted = pl.col(ID).is_in(ids.implode())
        rows, runs = self.rows, self.runs
        numbers = runs.select(is_wanted.arg_true()).to_series().to_numpy()
        if len(numbers) < len(runs):
            rows, runs = take_runs(rows, runs, numbers)
        uncut_rows = None if self.uncut_rows is None else self.uncut_rows.filter(is_wanted)
        return replace(self, rows=rows, runs=runs, uncut_rows=uncut_rows)

    def cut_at(self, last_target: pl.Series) -> "History":
        """With the later rows set apart. They are actuals that no forecast was made for."""
        if not (self.runs[LAST] > last_target).any():
            return self
        time = pl.col(TIME)
        end = pl.lit(last_target).first()
        is_kept = time <= end
        if isinstance(unit := self.calendar.unit, Months):
            # A month's actual may be dated at its end, and its forecast at its start.
            is_kept = unit.read(time) <= unit.read(end)
        keep = self.rows.select(is_kept).to_series().to_numpy()
        rows, runs = filter_rows(self.rows, self.runs, keep, TIME)
        return replace(self, rows=rows, runs=runs, uncut_rows=self.all_rows())

    def with_rows(self, rows: pl.DataFrame, runs: pl.DataFrame | None = None) -> "History":
        """Without their `runs`, the rows have an `ID`, and are sorted by that and `TIME`."""
        if runs is None:
            rows, runs = rows.drop(ID), runs_of_series(rows)
        return replace(self, rows=rows, runs=runs, uncut_rows=None)

    def renumbered(self, ids: pl.Series) -> "History":
        """For rows whose `ID` is a place in `ids`. `series` keeps the id at each place."""
        return replace(
            self,
            series=self.series[ids],
            calendar=self.calendar.of_series(ids),
            seasons=self.seasons.of_series(ids),
        )

    def look_up(self, ids: Integers, steps: Integers) -> tuple[Floats, Flags]:
        """The actual of each series and step, and whether it has a row. `ids` must be sorted."""
        values = np.full(len(ids), np.nan)
        has_row = np.zeros(len(ids), bool)
        for actuals in self.as_arrays():
            at, series = actuals.match(ids)
            row = actuals.stop_after(series, steps[at]) - 1
            found = (row >= actuals.starts[series]) & (actuals.step_of(series, row) == steps[at])
            values[at[found]] = actuals.y[row[found]]
            has_row[at[found]] = True
        return values, has_row


class Actuals:
    """Some series of the history as arrays. A `series` here is a place among them, not an `ID`."""

    def __init__(self, rows: pl.DataFrame, spans: pl.DataFrame, calendar: Calendar) -> None:
        self.rows = rows
        self.spans = spans
        self.calendar = calendar
        self.by_series = by_run(spans)
        self.ids, self.first, self.last = (
            spans[name].to_numpy() for name in (ID, FIRST_STEP, LAST_STEP)
        )
        self.starts = self.by_series.bounds[:-1]
        self.stops = self.by_series.bounds[1:]
        self.y: Floats = rows[Y].cast(pl.Float64).to_numpy()
        """NaN where missing."""
        self.has_gaps = bool((self.last - self.first + 1 != self.by_series.sizes).any())

    def with_zeros_until(self, last: Integers) -> "Actuals":
        """With a row for every step of each series, up to its `last`."""
        sizes = last - self.first + 1
        if sizes.sum() > MOST_ROWS:
            raise ValueError(
                f"with its zeros the history would have {sizes.sum():,} rows, and it can have "
                f"{MOST_ROWS:,} at most. Check its first time, or take some series at a time."
            )
        y = np.zeros(sizes.sum())
        y[self.by_series.broadcast(np.cumsum(sizes) - sizes - self.first) + self.steps] = self.y
        rows = pl.DataFrame({ID: np.repeat(self.ids, sizes), TIME: ranges(self.first, sizes), Y: y})
        rows = rows.select(self.calendar.time_at(pl.col(TIME)).alias(TIME), Y)
        spans = self.spans.with_columns(pl.Series(SIZE, sizes), pl.Series(LAST_STEP, last))
        return Actuals(rows, spans, self.calendar)

    def local_times(self) -> pl.Series:
        return self.rows.select(local_time(self.calendar.unit, pl.col(TIME))).to_series()

    @cached_property
    def steps(self) -> Integers:
        rows = self.rows
        if self.calendar.counts_rows:
            rows = rows.with_columns(ids_of_rows(self.spans))
        return rows.select(self.calendar.position(pl.col(TIME))).to_series().to_numpy()

    def step_of(self, series: Integers, row: Integers) -> Integers:
        return self.steps[row] if self.has_gaps else row + (self.first - self.starts)[series]

    def stop_after(self, series: Integers, step: Integers) -> Integers:
        """The row after each series' last one at or before the step."""
        if self.has_gaps:
            return search_sorted([self.by_series.codes, self.steps], [series, step], "right")
        low = self.starts[series]
        high = self.stops[series]
        return np.asarray(np.minimum(np.maximum(low + step - self.first[series] + 1, low), high))

    def stop_at(self, series: Integers, step: Integers, cutoffs: pl.Series) -> Integers:
        """As `stop_after`. A cutoff can fall in the same step as a later row."""
        stop = self.stop_after(series, step)
        if not cutoffs.count():
            return stop
        is_later = (self.rows[TIME].gather(np.maximum(stop - 1, 0)) > cutoffs).fill_null(False)
        return np.asarray(stop - (is_later.to_numpy() & (stop > self.starts[series])))

    def rows_at(self, places: Integers, series: Integers, wanted: Integers) -> Integers:
        """With a place for each row: the row of each series at its `wanted` one, or -1."""
        both = pack(
            np.concatenate([self.by_series.codes, series]), np.concatenate([places, wanted])
        )
        key = both[: len(places)]
        sought = both[len(places) :]
        # The local clock runs backwards once a year.
        order = sort_order(key)
        rows = np.searchsorted(key, sought, sorter=order).clip(max=len(key) - 1)
        rows = rows if order is None else order[rows].astype(np.int64)
        return np.where(key[rows] == sought, rows, -1)

    def match(self, ids: Integers) -> tuple[Integers, Integers]:
        """The places in the sorted `ids` of these series, and the series at each."""
        low = np.searchsorted(ids, self.ids, "left")
        high = np.searchsorted(ids, self.ids, "right")
        return ranges(low, high - low), np.repeat(np.arange(len(low)), high - low)
