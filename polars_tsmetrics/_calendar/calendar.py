"""`Calendar`: the one place where a time becomes a step, for horizons, lags, sums and charts."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from .columns import ID
from .units import TimeUnit


@dataclass(frozen=True, eq=False)
class SeriesSteps:
    """For a frame in which some series have a coarser step than the rest."""

    units: list[TimeUnit]
    table: pl.DataFrame
    """A row per series: `unit` (its place in `units`), `step`, `phase` and `is_own`."""

    def of_series(self, name: str) -> pl.Expr:
        return pl.lit(self.table[name]).gather(pl.col(ID))

    def apply(self, value: pl.Expr, method: Callable[[TimeUnit, pl.Expr], pl.Expr]) -> pl.Expr:
        """Each row through its series' unit. The others never see it: it could overflow them."""
        return pl.coalesce(
            method(self.units[i], pl.when(self.of_series("unit") == i).then(value))
            for i in self.table["unit"].unique()
        )


@dataclass(frozen=True, eq=False)
class Calendar:
    """Steps lie `step` units apart, and one of them at the reading `phase`."""

    dtype: pl.DataType
    unit: TimeUnit
    step: int = 1
    phase: int = 0
    own: SeriesSteps | None = None

    @property
    def per_series(self) -> bool:
        """Whether its expressions read the column `ID`."""
        return self.own is not None or self.unit.per_series

    def position(self, time: pl.Expr) -> pl.Expr:
        """The number of the last step at or before the time."""
        return self._count(time, lambda unit, time: unit.read(time))

    def holding(self, time: pl.Expr) -> pl.Expr:
        """The number of the step that was under way at the time."""
        return self._count(time, lambda unit, time: unit.holding(time, self.step))

    def time_at(self, position: pl.Expr) -> pl.Expr:
        if self.own is None:
            return self.unit.time_at(position * self.step + self.phase)
        reading = position * self.own.of_series("step") + self.own.of_series("phase")
        return self.own.apply(reading, lambda unit, reading: unit.time_at(reading))

    def _count(self, time: pl.Expr, read: Callable[[TimeUnit, pl.Expr], pl.Expr]) -> pl.Expr:
        time = time.cast(self.dtype)
        if self.own is not None:
            reading = self.own.apply(time, read)
            return (reading - self.own.of_series("phase")) // self.own.of_series("step")
        reading = read(self.unit, time)
        return reading if self.step == 1 else (reading - self.phase) // self.step


def in_words(unit: TimeUnit, step: int) -> str:
    count, name = unit.span(step)
    return f"{count:,g} {name}{'s' if name and count != 1 else ''}".strip()
