"""Time units: each reads a time as a whole count, rounding down, and turns a count back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import polars as pl

from ..column_names import ID, TIME
from .time_types import zone_of

NANOSECONDS = {
    "week": 7 * 86_400 * 10**9,
    "day": 86_400 * 10**9,
    "hour": 3_600 * 10**9,
    "minute": 60 * 10**9,
    "second": 10**9,
    "millisecond": 10**6,
    "microsecond": 10**3,
    "nanosecond": 1,
}
_TICK = {"ms": 10**6, "us": 10**3, "ns": 1}


class TimeUnit(ABC):
    @abstractmethod
    def read(self, time: pl.Expr) -> pl.Expr: ...

    @abstractmethod
    def time_at(self, reading: pl.Expr) -> pl.Expr: ...

    @abstractmethod
    def span(self, step: int) -> tuple[float, str]:
        """A number of units, as a count of the largest unit that has a name."""

    def holding(self, time: pl.Expr, step: int) -> pl.Expr:
        """A reading in the step that holds the time, which may be named after its end."""
        return self.read(time)


@dataclass(frozen=True)
class StepNumbers(TimeUnit):
    def read(self, time: pl.Expr) -> pl.Expr:
        return time

    def time_at(self, reading: pl.Expr) -> pl.Expr:
        return reading

    def span(self, step: int) -> tuple[float, str]:
        return step, ""


@dataclass(frozen=True)
class Fractions(TimeUnit):
    """Float times, such as 2001.25, which lie on their grid only up to rounding."""

    SLACK: ClassVar[float] = 0.02
    start: float
    size: float

    def read(self, time: pl.Expr) -> pl.Expr:
        return ((time - self.start) / self.size + self.SLACK).floor().cast(pl.Int64)

    def time_at(self, reading: pl.Expr) -> pl.Expr:
        return reading * self.size + self.start

    def span(self, step: int) -> tuple[float, str]:
        return step * self.size, ""


@dataclass(frozen=True)
class Clock(TimeUnit):
    """The ticks of a Datetime: as they pass or, with `wall`, as the local clock shows them."""

    dtype: pl.DataType
    wall: bool

    def ticks(self, unit: str) -> int:
        tick = _TICK[self.dtype.time_unit] if isinstance(self.dtype, pl.Datetime) else None
        return NANOSECONDS[unit] // (tick or NANOSECONDS["day"])

    def read(self, time: pl.Expr) -> pl.Expr:
        local = time.dt.replace_time_zone(None) if self.wall and zone_of(self.dtype) else time
        return local.to_physical().cast(pl.Int64)

    def time_at(self, reading: pl.Expr) -> pl.Expr:
        if not (self.wall and isinstance(self.dtype, pl.Datetime) and self.dtype.time_zone):
            return reading.cast(self.dtype)
        # An hour that the clocks skip starts when they have moved on.
        return pl.coalesce(
            (reading + hours * self.ticks("hour"))
            .cast(pl.Datetime(self.dtype.time_unit))
            .dt.replace_time_zone(self.dtype.time_zone, ambiguous="earliest", non_existent="null")
            for hours in (0, 1)
        )

    def span(self, step: int) -> tuple[float, str]:
        unit = next(u for u in NANOSECONDS if self.ticks(u) and step % self.ticks(u) == 0)
        return step // self.ticks(unit), unit


@dataclass(frozen=True)
class Days(TimeUnit):
    """Days on the local clock, each starting `opens` ticks after midnight."""

    dtype: pl.DataType
    opens: int = 0

    @property
    def clock(self) -> Clock:
        return Clock(self.dtype, wall=True)

    def read(self, time: pl.Expr) -> pl.Expr:
        return (self.clock.read(time) - self.opens) // self.clock.ticks("day")

    def time_at(self, reading: pl.Expr) -> pl.Expr:
        return self.clock.time_at(reading * self.clock.ticks("day") + self.opens)

    def span(self, step: int) -> tuple[float, str]:
        return (step, "day") if step % 7 else (step // 7, "week")

    def date_of(self, time: pl.Expr) -> pl.Expr:
        return self.read(time).cast(pl.Date)

    def time_on(self, day: pl.Expr) -> pl.Expr:
        return self.time_at(day.cast(pl.Int64))


@dataclass(frozen=True)
class Months(TimeUnit):
    """Months, named after their `day`. A negative one counts from the end, and names the end."""

    days: Days
    day: int = 1

    def read(self, time: pl.Expr) -> pl.Expr:
        shift = self.day - 1 if self.day > 0 else self.day
        day = (self.days.read(time) - shift).cast(pl.Date)
        return 12 * day.dt.year().cast(pl.Int64) + day.dt.month() - (1 if self.day > 0 else 2)

    def time_at(self, reading: pl.Expr) -> pl.Expr:
        day = pl.date(reading // 12, reading % 12 + 1, max(self.day, 1))
        return self.days.time_on(day if self.day > 0 else day.dt.month_end())

    def span(self, step: int) -> tuple[float, str]:
        return (step, "month") if step % 12 else (step // 12, "year")

    def holding(self, time: pl.Expr, step: int) -> pl.Expr:
        # Off midnight, a month's end may be the next month's start as UTC shows it.
        if self.days.opens:
            return self.read(time)
        return replace(self, day=1).read(time) + (step - 1) * int(self.day < 0)


@dataclass(frozen=True, eq=False)
class RowCounts(TimeUnit):
    """Counts the times that a series has, however far apart they lie."""

    marks: pl.DataFrame
    """`ID` and `TIME`, distinct and sorted."""

    def read(self, time: pl.Expr) -> pl.Expr:
        times = self.marks[TIME].unique().sort()

        def key(time: pl.Expr) -> pl.Expr:
            rank = pl.lit(times).search_sorted(time, "right")
            return pl.col(ID).cast(pl.Int64) * (len(times) + 1) + rank

        keys = self.marks.select(key(pl.col(TIME))).to_series()
        return pl.lit(keys).search_sorted(key(time), "right").cast(pl.Int64) - 1

    def time_at(self, reading: pl.Expr) -> pl.Expr:
        row = reading.clip(0, len(self.marks) - 1)
        is_ours = (row == reading) & (pl.lit(self.marks[ID]).gather(row) == pl.col(ID))
        return pl.when(is_ours).then(pl.lit(self.marks[TIME]).gather(row))

    def span(self, step: int) -> tuple[float, str]:
        return step, "row"


def local_time(unit: TimeUnit, time: pl.Expr) -> pl.Expr:
    """As the local clock shows it, without a zone. Where steps are days, the day's start."""
    days = getattr(unit, "days", unit)
    if isinstance(days, Days):
        return days.date_of(time).cast(pl.Datetime("us"))
    times = unit.marks[TIME].dtype if isinstance(unit, RowCounts) else getattr(unit, "dtype", None)
    return (time.dt.replace_time_zone(None) if times and zone_of(times) else time).cast(
        pl.Datetime("us")
    )
