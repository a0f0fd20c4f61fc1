"""Finding the one unit and step that fit some times, or reading them from `every=`."""

import math
import re
from datetime import timedelta
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..._util.arguments import whole_number
from ..column_names import FIRST, LAST, SIZE
from .calendar import Calendar
from .units import NANOSECONDS, Clock, Days, Fractions, Months, StepNumbers, TimeUnit

Readings: TypeAlias = NDArray[np.int64]

_SHORTEST_MONTH = 25
_MONTHS = {"mo": 1, "q": 3, "y": 12}
_UNITS = dict(zip(("w", "d", "h", "m", "s", "ms", "us", "ns"), NANOSECONDS, strict=True))
# In days since 1970.
A_MONDAY = 4


def readings(unit: TimeUnit, times: pl.Series) -> Readings:
    return pl.select(unit.read(pl.lit(times))).to_series().to_numpy()


def find_calendar(times: pl.Series, cutoffs: pl.Series, spans: pl.DataFrame) -> Calendar:
    """The largest step that fits sorted, distinct times. `spans` has a row per fold and history."""
    if len(times) < 2:
        times = pl.concat([times, cutoffs]).unique().sort()
    unit = _find_unit(times, spans)
    marks = readings(unit, times)
    step = int(np.gcd.reduce(np.diff(marks))) or 1
    if len(times) == 2:
        # Any two times fit one step, so here a cutoff counts too, if it lies on a whole unit.
        tick = unit.ticks(unit.span(step)[1]) if isinstance(unit, Clock) else 1
        leads = readings(unit, cutoffs) - marks[0]
        is_exact = pl.select(unit.time_at(unit.read(pl.lit(cutoffs))) == cutoffs).to_series()
        step = int(np.gcd.reduce([step, *leads[is_exact.to_numpy() & (leads % tick == 0)]]))
    return Calendar(times.dtype, unit, step, int(marks[0] % step))


def given_calendar(every: str | int, times: pl.Series, spans: pl.DataFrame) -> Calendar:
    unit, step = _read_every(every, times, spans)
    phases = np.unique(readings(unit, times) % step)
    # Times that share no phase fall into the calendar's own weeks, quarters or hours.
    usual = A_MONDAY if isinstance(unit, Days) and step % 7 == 0 else 0
    return Calendar(times.dtype, unit, step, int(phases[0]) if len(phases) == 1 else usual)


def split_period(every: object, argument: str = "every") -> tuple[int, str]:
    """A period such as "15m" as a count and a unit: "month", or one of `NANOSECONDS`."""
    period = re.fullmatch(r"([1-9]\d{0,8})([a-z]+)", every) if isinstance(every, str) else None
    if period is None or period[2] not in (*_MONTHS, *_UNITS):
        raise ValueError(
            f"cannot use {argument}={every!r} on dates. Write a count and one unit, such as "
            '"15m", "1h", "1d", "1w", "1mo", "1q" or "1y".'
        )
    count = int(period[1])
    unit = period[2]
    return (count * _MONTHS[unit], "month") if unit in _MONTHS else (count, _UNITS[unit])


def _read_every(every: str | int, times: pl.Series, spans: pl.DataFrame) -> tuple[TimeUnit, int]:
    if not times.dtype.is_temporal():
        if isinstance(every, str):
            raise ValueError(
                f"the times are numbers, so every= must be a number, such as 1. Got {every!r}."
            )
        unit = StepNumbers() if times.dtype.is_integer() else Fractions(0.0, 1.0)
        return unit, whole_number("every", every, most=2**62)
    count, name = split_period(every)
    days = _find_days(times) or Days(times.dtype)
    if name == "month":
        return _find_months(days, times, spans) or Months(days), count
    if name in ("week", "day"):
        return days, count * (7 if name == "week" else 1)
    ticks = count * days.clock.ticks(name)
    if not ticks:
        raise ValueError(
            f"every={every!r} is finer than times of type {times.dtype} can hold. Lengthen it."
        )
    return _find_clock(times), ticks


def _find_unit(times: pl.Series, spans: pl.DataFrame) -> TimeUnit:
    if times.dtype.is_integer():
        return StepNumbers()
    if times.dtype.is_float():
        return _find_fractions(times.to_numpy())
    days = _find_days(times)
    return _find_clock(times) if days is None else _find_months(days, times, spans) or days


def _find_fractions(times: NDArray[np.float64]) -> Fractions:
    start = float(times[0])
    span = float(times[-1] - times[0])
    if (times % 1 == 0).all():
        return Fractions(0.0, 1.0)
    gaps = np.diff(times)
    gaps = gaps[gaps > 1e-12 * np.abs(times).max()]
    if len(gaps) == 0:
        return Fractions(start, 1.0)
    unit = span / np.round(gaps / gaps.min()).sum()
    places = (times - start) / unit
    if np.abs(places - places.round()).max() < Fractions.SLACK:
        return Fractions(start, float(unit))
    return Fractions(start, 10.0 ** (math.floor(math.log10(gaps.min())) - 3))


def _find_clock(times: pl.Series) -> Clock:
    """Six-hourly data may follow the local clock, or keep its pace when the clocks change."""
    passing = Clock(times.dtype, wall=False)
    wall = Clock(times.dtype, wall=True)
    gaps, wall_gaps = (np.diff(readings(clock, times)) for clock in (passing, wall))
    is_local = (wall_gaps > 0).all() and np.gcd.reduce(wall_gaps) > np.gcd.reduce(gaps)
    return wall if is_local else passing


def _find_days(times: pl.Series) -> Days | None:
    """Days, if each has one time, at the same hour but for daylight saving."""
    clock = Clock(times.dtype, wall=True)
    day = clock.ticks("day")
    ticks = readings(clock, times)
    offsets = (ticks % day - ticks[0] % day + day // 2) % day - day // 2
    days = Days(times.dtype, int(ticks[0] + offsets.min()) % day)
    fits = np.ptp(offsets) <= clock.ticks("hour") and (np.diff(readings(days, times)) > 0).all()
    return days if fits else None


def _find_months(days: Days, times: pl.Series, spans: pl.DataFrame) -> Months | None:
    is_monthly = len(times) > 1 and _a_month_apart(days, times, spans)
    return _name_months(days, times) if is_monthly else None


def _name_months(days: Days, times: pl.Series) -> Months | None:
    """Months by the day that names them in these times; None if they keep to no such day."""
    day = days.date_of(pl.lit(times))
    start = day.dt.month_start()
    end = day.dt.month_end()
    dates = pl.select(
        day=day.dt.day(),
        to_end=(end - day).dt.total_days(),
        # The weekdays between a date and its month's edge, which are none for a business date.
        after_start=pl.business_day_count(start, day),
        before_end=pl.business_day_count(day + timedelta(1), end + timedelta(1)),
    )

    def at_edge(weekdays: pl.Series) -> bool:
        return bool((weekdays <= 2).all() and 2 * (weekdays == 0).sum() > len(weekdays))

    if at_edge(dates["before_end"]):
        return Months(days, -1 - max(3, *dates["to_end"]))
    first = min(dates["day"])
    last = max(dates["day"])
    if first == last and last <= 28:
        return Months(days, first)
    if first >= 28:
        return Months(days, -4)
    either = dates.select(pl.min_horizontal("after_start", "before_end")).to_series()
    return Months(days) if at_edge(either) else None


def _a_month_apart(days: Days, times: pl.Series, spans: pl.DataFrame) -> bool:
    """All times or, where some series use month starts and others ends, those of each series."""
    if np.diff(readings(days, times)).min() >= _SHORTEST_MONTH:
        return True
    length = days.read(pl.col(LAST)) - days.read(pl.col(FIRST))
    spaced = (length >= _SHORTEST_MONTH * (pl.col(SIZE) - 1)).all() & (pl.col(SIZE) > 2).any()
    return bool(spans.select(spaced).item())
