"""The calendar that `every=` asks to sum to, and how its periods compare with the data's steps."""

import math
from fractions import Fraction

import polars as pl

from ..._util.arguments import whole_number
from .calendar import Calendar
from .detection import A_MONDAY, split_period
from .time_types import zone_of
from .units import NANOSECONDS, Clock, Days, Fractions, Months, StepNumbers

_DAY = NANOSECONDS["day"]
_MONTHS = {"month": 1, "year": 12}
# Not a whole number of days or hours, so no season is divided by it.
MONTH = Fraction(3_652_425, 120_000) * _DAY + Fraction(1, 7)
# The longest horizon, and the longest pause between two rows.
MOST_YEARS = 200


def period_calendar(every: str | int, dtype: pl.DataType, a_time: pl.Series) -> Calendar:
    if not dtype.is_temporal():
        if isinstance(every, str):
            raise ValueError(
                f"the times are numbers, so every= must be a number, such as 7. Got {every!r}."
            )
        numbers = StepNumbers() if dtype.is_integer() else Fractions(0.0, 1.0)
        return Calendar(dtype, numbers, whole_number("every", every, most=2**62))
    count, unit = split_period(every)
    if unit == "month":
        return Calendar(dtype, Months(Days(dtype)), count)
    if unit in ("week", "day"):
        days = count * NANOSECONDS[unit] // _DAY
        return Calendar(dtype, Days(dtype), days, 0 if days % 7 else A_MONDAY)
    passing = Clock(dtype, wall=False)
    wall = Clock(dtype, wall=True)
    ticks = count * wall.ticks(unit)
    if not ticks:
        raise ValueError(
            f"every={every!r} is shorter than the data's step. Choose a longer period."
        )
    if ticks > wall.ticks("hour"):
        return Calendar(dtype, wall, ticks)
    # The hour that the clocks repeat is two hours, and some zones are off by half of one.
    offset = pl.select(passing.read(pl.lit(a_time)) - wall.read(pl.lit(a_time))).item()
    return Calendar(dtype, passing, ticks, offset % ticks)


def later(time: pl.Expr, dtype: pl.DataType, period: str, n_periods: int | pl.Expr) -> pl.Expr:
    """The time a number of periods of whole days or months later, on the local clock."""
    count, unit = split_period(period)
    if unit == "month":
        offset = pl.format("{}mo", pl.lit(count) * n_periods)
    else:
        offset = pl.format("{}d", pl.lit(count * NANOSECONDS[unit] // _DAY) * n_periods)
    local = time.dt.replace_time_zone(None) if zone_of(dtype) else time
    # Add a day, shift, then subtract the day, so that a month's end maps to a month's end.
    moved = local.dt.offset_by("1d").dt.offset_by(offset).dt.offset_by("-1d")
    return Clock(dtype, wall=True).time_at(moved.to_physical())


def refuse_shorter(periods: Calendar, calendar: Calendar) -> None:
    if not calendar.counts_rows and duration(periods) < duration(calendar):
        raise ValueError(
            f"a period of {periods} is shorter than the data's step of {calendar}. Choose a longer "
            "period."
        )


def duration(calendar: Calendar) -> Fraction:
    """Of a step, in nanoseconds."""
    count, name = calendar.unit.span(calendar.step)
    size = _MONTHS[name] * MONTH if name in _MONTHS else NANOSECONDS.get(name, 1)
    return Fraction(count).limit_denominator(10**6) * size


def most_steps(calendar: Calendar) -> float:
    """The steps in `MOST_YEARS`. There is no limit where steps have no duration."""
    if calendar.counts_rows or not calendar.dtype.is_temporal():
        return math.inf
    return float(MOST_YEARS * 12 * MONTH / duration(calendar))


def period_duration(period: str) -> Fraction:
    """In nanoseconds."""
    count, unit = split_period(period)
    return count * (MONTH if unit == "month" else Fraction(NANOSECONDS[unit]))


def every_of(calendar: Calendar, n_steps: int = 1) -> str | int:
    """A number of steps, as `every=` takes them. Several are rounded to their largest unit."""
    count, name = calendar.unit.span(calendar.step)
    if n_steps > 1:
        length = n_steps * duration(calendar)
        name = next(unit for unit, size in NANOSECONDS.items() if length >= 0.95 * size)
        count = round(length / NANOSECONDS[name])
    letters = {"month": "mo", "millisecond": "ms", "microsecond": "us", "nanosecond": "ns"}
    return f"{count}{letters.get(name, name[0])}" if name else int(count)
