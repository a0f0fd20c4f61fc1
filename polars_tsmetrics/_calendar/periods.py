"""The calendar that `every=` asks to sum to, and how its periods compare with the data's steps."""

from fractions import Fraction

import polars as pl

from .._expr.arguments import whole_number
from .calendar import Calendar, in_words
from .inference import A_MONDAY, split_every
from .units import (
    NANOSECONDS,
    Clock,
    Days,
    Fractions,
    Months,
    OpenDays,
    RowCounts,
    StepNumbers,
    TimeUnit,
)

_DAY, _MONTHS = NANOSECONDS["day"], {"month": 1, "year": 12}
# Not a whole number of days or hours, so no season is divided by it.
_MONTH = Fraction(3_652_425, 120_000) * _DAY + Fraction(1, 7)


def period_calendar(every: str | int, dtype: pl.DataType, a_time: pl.Series) -> Calendar:
    if not dtype.is_temporal():
        if isinstance(every, str):
            raise ValueError(f"the times are numbers, so every={every!r} must be one: every=7.")
        time_unit = StepNumbers() if dtype.is_integer() else Fractions(0.0, 1.0)
        return Calendar(dtype, time_unit, whole_number("every", every, most=2**62))
    count, unit = split_every(every)
    if unit == "month":
        return Calendar(dtype, Months(Days(dtype)), count)
    if unit in ("week", "day"):
        days = count * NANOSECONDS[unit] // _DAY
        return Calendar(dtype, Days(dtype), days, 0 if days % 7 else A_MONDAY)
    passing, wall = Clock(dtype, wall=False), Clock(dtype, wall=True)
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


def seasons_in(periods: Calendar, calendar: Calendar, seasons: pl.Series) -> pl.Series:
    """Each series' season in periods, or 1 where that is no whole number."""
    if isinstance(calendar.unit, RowCounts):
        return seasons.clip(1, 1)
    own, period = calendar.own, _length(periods.unit, periods.step)
    usual = pl.repeat(0, len(seasons), eager=True).to_frame("unit").with_columns(step=calendar.step)
    kinds = (own.table if own else usual).select("unit", "step", season=seasons)
    found = {}
    for kind in kinds.unique().rows():
        time_unit, (_, step, season) = own.units[kind[0]] if own else calendar.unit, kind
        # A day is an open day, though a week has fewer than seven of those.
        length = _length(time_unit, step)
        if isinstance(time_unit, OpenDays) and period > _DAY:
            length, season = (
                Fraction(7 * _DAY, sum(time_unit.week)),
                sum(time_unit.week) if season == 7 else season,
            )
        if period < _length(time_unit, step):
            raise ValueError(
                f"a period of {in_words(periods.unit, periods.step)} is shorter than the data's "
                f"step of {in_words(time_unit, step)}. Choose a longer period."
            )
        count = season * length / period
        found[kind] = int(count) if count.denominator == 1 else 1
    return pl.Series([found[kind] for kind in kinds.rows()], dtype=pl.Int64)


def _length(time_unit: TimeUnit, step: int) -> Fraction:
    count, unit = time_unit.span(step)
    size = _MONTHS[unit] * _MONTH if unit in _MONTHS else NANOSECONDS.get(unit.split(" ")[-1], 1)
    return Fraction(count).limit_denominator(10**6) * size
