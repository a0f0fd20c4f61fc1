"""`Calendar`: the one place where a time becomes a step, for horizons, lags, sums and charts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from .._arrays import Flags
from .columns import ID, TIME
from .units import RowCounts, TimeUnit

UNIT, STEP, PHASE = "unit", "step", "phase"


@dataclass(frozen=True, eq=False)
class Calendar:
    """Steps lie `step` units apart, and one of them at the reading `phase`.

    Where series differ in that, `grids` has each one's, and the fields are those of most series.
    """

    dtype: pl.DataType
    unit: TimeUnit
    step: int = 1
    phase: int = 0
    units: Sequence[TimeUnit] = ()
    grids: pl.DataFrame | None = None
    """A row per `ID`: `UNIT`, which is a place in `units`, `STEP` and `PHASE`."""

    @classmethod
    def of(cls, dtype: pl.DataType, units: Sequence[TimeUnit], grids: pl.DataFrame) -> "Calendar":
        counts = (
            grids.group_by(UNIT, STEP, PHASE)
            .len()
            .sort("len", STEP, UNIT, PHASE, descending=[True, False, False, False])
        )
        unit, step, phase, _ = counts.row(0)
        return cls(dtype, units[unit], step, phase, units, grids if len(counts) > 1 else None)

    @property
    def per_series(self) -> bool:
        """Whether its expressions read the column `ID`."""
        return self.grids is not None or self.unit.per_series

    def kinds(self, n_series: int) -> Iterator[tuple[TimeUnit, int, Flags]]:
        """Each unit and step, with the series that have it."""
        if self.grids is None:
            yield self.unit, self.step, np.ones(n_series, bool)
            return
        units, steps = self.grids[UNIT].to_numpy(), self.grids[STEP].to_numpy()
        for unit, step in self.grids[UNIT, STEP].unique().sort(STEP, UNIT).rows():
            yield self.units[unit], step, (units == unit) & (steps == step)

    def of_series(self, ids: pl.Series) -> "Calendar":
        """For series that are numbered anew, each with the calendar of the one in `ids`."""
        if isinstance(self.unit, RowCounts):
            places = ids.cast(pl.UInt32).to_frame(ID).with_row_index("place")
            marks = places.join(self.unit.marks, ID).select(pl.col("place").alias(ID), TIME)
            return replace(self, unit=RowCounts(marks.sort(ID, TIME)))
        return self if self.grids is None else self.of(self.dtype, self.units, self.grids[ids])

    def position(self, time: pl.Expr) -> pl.Expr:
        """The number of the last step at or before the time."""
        return self._to_step(self.by_unit(time.cast(self.dtype), lambda unit, t: unit.read(t)))

    def holding(self, time: pl.Expr) -> pl.Expr:
        """The number of the step that was under way at the time."""
        step = self._own(STEP)
        return self._to_step(
            self.by_unit(time.cast(self.dtype), lambda unit, t: unit.holding(t, step))
        )

    def time_at(self, position: pl.Expr) -> pl.Expr:
        reading = position * self._own(STEP) + self._own(PHASE)
        return self.by_unit(reading, lambda unit, reading: unit.time_at(reading))

    def by_unit(self, value: pl.Expr, method: Callable[[TimeUnit, pl.Expr], pl.Expr]) -> pl.Expr:
        """Each row through its series' unit. The others never see it: it could overflow them."""
        if self.grids is None or len(used := self.grids[UNIT].unique()) == 1:
            return method(self.unit, value)
        return pl.coalesce(
            method(self.units[i], pl.when(self._own(UNIT) == i).then(value)) for i in used
        )

    def _own(self, name: str) -> pl.Expr:
        if self.grids is None:
            return pl.lit(getattr(self, name), pl.Int64)
        return pl.lit(self.grids[name]).gather(pl.col(ID))

    def _to_step(self, reading: pl.Expr) -> pl.Expr:
        is_plain = self.grids is None and self.step == 1
        return reading if is_plain else (reading - self._own(PHASE)) // self._own(STEP)


def in_words(unit: TimeUnit, step: int) -> str:
    count, name = unit.span(step)
    return f"{count:,g} {name}{'s' if name and count != 1 else ''}".strip()


def times_at(calendar: Calendar, step: pl.Expr, known: pl.Series) -> pl.Expr:
    """As `time_at`, with the `known` time of a step first: business month ends keep to no day."""
    if calendar.per_series:
        return calendar.time_at(step)
    marks = (
        known.to_frame(TIME)
        .select(TIME, calendar.position(pl.col(TIME)).alias(STEP))
        .unique(STEP, keep="first")
    )
    return step.replace_strict(marks[STEP], marks[TIME], default=calendar.time_at(step))
