"""`History`: the actuals of some series, in order and on their calendar."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias, TypeVar

import numpy as np
import polars as pl

from .._calendar.calendar import Calendar
from .._calendar.columns import FIRST, ID, LAST, TIME
from .arrays import Flags, Floats, Integers, physical, ranges, search_sorted
from .columns import FIRST_STEP, LAST_STEP, Y
from .panel import Batch, Panel

Gaps: TypeAlias = Literal["missing", "zero", "skip"]
_Result = TypeVar("_Result")
# The work on a row of the history is so little that larger batches pay.
_BATCH_ROWS = 400_000


@dataclass(frozen=True, eq=False)
class History:
    rows: Panel
    """`TIME`, `Y` and the caller's other columns. Each run is a series."""
    series: pl.DataFrame
    """`ID` and the keys, also of series that have no rows."""
    calendar: Calendar
    times: pl.Series
    """The distinct times, in order."""
    seasons: pl.Series
    """The season of each series, by `ID`."""
    gaps: Gaps | None
    trim_zeros: bool
    actual_type: pl.DataType
    """The type that the caller's actuals have, which sets their precision."""
    stride: int = 1
    """For sums over blocks: the steps from one block to the next of the same fold."""

    @cached_property
    def spans(self) -> pl.DataFrame:
        """A row per series: `ID`, `SIZE`, and its first and last time and step."""
        steps = {FIRST_STEP: FIRST, LAST_STEP: LAST}
        return self.rows.runs.with_columns(
            self.calendar.position(pl.col(time)).alias(name) for name, time in steps.items()
        )

    @property
    def other_columns(self) -> list[str]:
        return [name for name in self.rows.schema if name not in (TIME, Y)]

    @cached_property
    def absent(self) -> float:
        """The fraction of the steps, from each series' first row to its last, without a row."""
        spans = self.spans
        steps = (spans[LAST_STEP].to_numpy() - spans[FIRST_STEP].to_numpy() + 1.0).sum()
        return float(1 - len(self.rows) / steps) if steps else 0.0

    def map(self, function: Callable[["Actuals"], _Result]) -> list[_Result]:
        rows = Panel(self.rows.parts, self.spans)
        return rows.map(lambda b: function(Actuals(b, self.calendar)), [TIME, Y], _BATCH_ROWS)

    def read(self, names: Sequence[str]) -> pl.DataFrame:
        """`ID` and these columns."""
        return self.rows.read(names).insert_column(0, self.rows.ids())

    def only(self, ids: pl.Series) -> "History":
        kept = self.spans[ID].is_in(ids.implode())
        return (
            self
            if kept.all()
            else replace(self, rows=self.rows.take_runs(physical(kept.arg_true())))
        )

    def look_up(self, ids: Integers, steps: Integers) -> tuple[Floats, Flags]:
        """The actual of each series and step, and whether it has a row. `ids` must be sorted."""
        values, has_row = np.full(len(ids), np.nan), np.zeros(len(ids), bool)

        def fill(actuals: Actuals) -> None:
            at, series = actuals.match(ids)
            row = actuals.stop_after(series, steps[at]) - 1
            found = (row >= actuals.starts[series]) & (actuals.step_of(series, row) == steps[at])
            values[at[found]], has_row[at[found]] = actuals.y[row[found]], True

        self.map(fill)
        return values, has_row


class Actuals:
    """A batch of the history as arrays. A `series` here is a place in the batch, not an `ID`."""

    def __init__(self, batch: Batch, calendar: Calendar) -> None:
        self.batch, self.calendar, self.by_series = batch, calendar, batch.by_run
        self.ids, self.first, self.last = (
            batch.runs[name].to_numpy() for name in (ID, FIRST_STEP, LAST_STEP)
        )
        self.starts, self.stops = self.by_series.bounds[:-1], self.by_series.bounds[1:]
        self.y: Floats = batch.rows[Y].cast(pl.Float64).to_numpy()
        """NaN where missing."""
        self.has_gaps = bool((self.last - self.first + 1 != self.by_series.sizes).any())

    def frame(self) -> pl.DataFrame:
        """`ID`, `TIME` and `Y`."""
        return self.batch.rows.with_columns(self.batch.ids())

    def evaluate(self, expr: pl.Expr) -> Integers:
        rows = self.frame() if self.calendar.per_series else self.batch.rows
        return rows.select(expr).to_series().to_numpy()

    @cached_property
    def steps(self) -> Integers:
        return self.evaluate(self.calendar.position(pl.col(TIME)))

    def step_of(self, series: Integers, row: Integers) -> Integers:
        return self.steps[row] if self.has_gaps else row + (self.first - self.starts)[series]

    def stop_after(self, series: Integers, step: Integers) -> Integers:
        """The row after each series' last one at or before the step."""
        if self.has_gaps:
            return search_sorted([self.by_series.codes, self.steps], [series, step], "right")
        low, high = self.starts[series], self.stops[series]
        return np.asarray(np.minimum(np.maximum(low + step - self.first[series] + 1, low), high))

    def match(self, ids: Integers) -> tuple[Integers, Integers]:
        """The places in the sorted `ids` of this batch's series, and the series at each."""
        low, high = np.searchsorted(ids, self.ids, "left"), np.searchsorted(ids, self.ids, "right")
        return ranges(low, high - low), np.repeat(np.arange(len(low)), high - low)
