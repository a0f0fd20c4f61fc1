"""What each series' own times show of its step, its stray rows and its closed weekdays.

One rule decides all of it. A pattern counts if chance would give it less than once in 256 times,
that is with 8 bits of evidence, and each row that breaks the pattern takes evidence away.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from .._arrays import Flags, Groups, Integers, changes, physical
from .calendar import Calendar
from .columns import ID, TIME
from .dtypes import zone_of
from .inference import readings, weekday_of
from .units import Clock, Days, Months, TimeUnit

BITS = 8
# Nobody samples every 13 days, but many do every week or month, so those need less.
_BITS_OF_A_NATURAL_STEP = 5


class SeriesTimes:
    """The distinct times of some series. Arrays run along these times, or along the series."""

    def __init__(self, marks: pl.DataFrame) -> None:
        """`marks` has `ID` and `TIME`, sorted."""
        self.marks, self.series = marks, Groups.of(marks[ID].to_numpy())
        self.ids, self.n = marks[ID].to_numpy()[self.series.firsts], self.series.sizes
        self._is_first = changes(marks[ID].to_numpy())

    def filter(self, keep: Flags) -> "SeriesTimes":
        return self if keep.all() else SeriesTimes(self.marks.filter(keep))

    def of_series(self, keep: Flags) -> "SeriesTimes":
        return self.filter(self.series.broadcast(keep))

    @cached_property
    def distinct(self) -> pl.Series:
        return self.marks[TIME].unique().sort()

    def read(self, unit: TimeUnit) -> Integers:
        return readings(unit, self.distinct)[self._places]

    def day_of_month(self, unit: Months) -> Integers:
        """With 31 for every month's last."""
        day = unit.days.date_of(pl.lit(self.distinct))
        number = pl.when(day == day.dt.month_end()).then(31).otherwise(day.dt.day())
        return physical(pl.select(number).to_series())[self._places]

    @cached_property
    def _places(self) -> Integers:
        """Series share most of their times, and a time zone makes each one slow to read."""
        return np.searchsorted(physical(self.distinct), physical(self.marks[TIME]))

    def gaps(self, values: Integers) -> Integers:
        """From each time's value to the one before; 0 for a series' first."""
        return np.where(self._is_first, 0, np.diff(values, prepend=values[:1]))

    def common_step(self, values: Integers) -> Integers:
        """The largest that divides all of a series' gaps; 0 for one time."""
        return np.asarray(np.gcd.reduceat(self.gaps(values), self.series.firsts))

    def usual(self, values: Integers, keep: Flags | None = None) -> Integers:
        """Each series' most frequent value, the least if several are."""
        rows = pl.DataFrame({ID: self.marks[ID], "value": values})
        value = pl.col("value") if keep is None else pl.when(pl.Series(keep)).then("value")
        counts = (
            rows.group_by(ID, value)
            .len()
            .sort(
                ID,
                pl.col("value").is_null(),
                "len",
                "value",
                descending=[False, False, True, False],
            )
        )
        return counts.unique(ID, keep="first", maintain_order=True)["value"].fill_null(0).to_numpy()

    def usual_gap(self, values: Integers) -> Integers:
        gaps = self.gaps(values)
        return np.maximum(self.usual(gaps, gaps > 0), 1)


def coarser_units(base: TimeUnit, dtype: pl.DataType) -> list[TimeUnit]:
    """The base unit, and those in which some series may be evenly spaced though not in that."""
    units = [base]
    if isinstance(base, Clock) and not base.wall and zone_of(dtype):
        units.append(Clock(dtype, wall=True))
    if isinstance(base, Clock | Days):
        units.append(Months(Days(dtype)))
    return units


def find_strays(times: SeriesTimes, base: TimeUnit, n_series: int) -> Flags:
    """The lone rows off the grid that all others of their series keep to."""
    series, fine = times.series, times.read(base)
    # Chance puts one time in so many on the usual grid.
    bits_per_row = np.log2(times.usual_gap(fine) / np.maximum(times.common_step(fine), 1))
    best, strays = np.full(len(series), float(BITS)), np.zeros(len(fine), bool)
    for unit in coarser_units(base, times.marks[TIME].dtype):
        values = times.read(unit)
        step = times.usual_gap(values)
        phase = values % series.broadcast(step)
        if isinstance(unit, Months):
            phase = 32 * phase + times.day_of_month(unit)
        is_off = phase != series.broadcast(times.usual(phase))
        n_off = series.sum(is_off)
        n_on = times.n - n_off - 1
        # Where most series keep to one step without fail, they speak for the others too.
        steps, counts = np.unique(step[n_off == 0], return_counts=True)
        if len(steps) and 2 * counts.max() >= n_series:
            is_like_most = step == steps[counts.argmax()]
            n_on = n_on + is_like_most * n_on[is_like_most & (n_off == 0)].sum()
        bits = n_on * bits_per_row - n_off * (BITS + np.log2(times.n))
        # Off the grid in one step and the next, the step has changed.
        is_crowded = is_off & (
            np.append(False, is_off[:-1]) | np.append([False] * 2, is_off[:-2])[: len(is_off)]
        )
        is_better = (bits > best) & ~series.max(is_crowded & (times.gaps(np.arange(len(fine))) > 0))
        best, strays = (
            np.where(is_better, bits, best),
            np.where(series.broadcast(is_better), is_off, strays),
        )
    return strays


def find_steps(
    times: SeriesTimes, base: Calendar, *, base_is_shown: bool
) -> Iterator[tuple[TimeUnit, int, Flags]]:
    """Each step that is coarser than the `base`, with its series. The rest stay on the base.

    A series with too few times of its own takes a step that others show and that it fits: the
    finest, unless its times speak for a coarser. `base_is_shown` tells that some series needs that.
    """
    units = coarser_units(base.unit, base.dtype)
    fine = times.read(base.unit)
    span = times.series.sum(times.gaps(fine)) / base.step
    fits, candidates = [], {}
    for place, unit in enumerate(units):
        values = times.read(unit)
        step = times.common_step(values)
        is_even = ~times.series.max((times.gaps(values) <= 0) & (times.gaps(fine) > 0))
        if isinstance(unit, Months):
            is_even &= _keeps_to_its_day(times, unit)
        fits.append(np.where(is_even, step, -1))
        # How many steps of the base one of these holds.
        length = span * step / np.maximum(times.series.sum(times.gaps(values)), 1)
        shown = is_even & (times.n > 2) & (length > 1.5)
        for own in np.unique(step[shown]).tolist():
            has = shown & (step == own)
            if ((times.n[has] - 1) * np.log2(length[has])).max() >= _bits_needed(unit, own):
                candidates[place, own] = float(length[has].mean())

    def fitting(place: int, step: int) -> Flags:
        return np.asarray((fits[place] >= 0) & (fits[place] % step == 0))

    has_other = np.any([fitting(*key) for key in candidates], axis=0)
    is_free = np.full(len(times.n), not base_is_shown and bool(np.all(has_other)))
    chosen, current = np.full(len(times.n), -1), np.ones(len(times.n))
    keys = sorted(candidates, key=lambda key: (round(math.log2(candidates[key]), 1), key))
    for number, (place, step) in enumerate(keys):
        bits = (times.n - 1) * np.log2(candidates[place, step] / current)
        moves = fitting(place, step) & (is_free | (bits >= _bits_needed(units[place], step)))
        chosen[moves], current[moves], is_free[moves] = number, candidates[place, step], False
    for number in np.unique(chosen[chosen >= 0]):
        yield units[keys[number][0]], keys[number][1], chosen == number


def shared_step(times: SeriesTimes, calendar: Calendar) -> int:
    """The step of series that keep to one together, but each to its own weekday or minute."""
    step = int(np.gcd.reduce(times.common_step(times.read(calendar.unit))))
    if step <= calendar.step or len(times.n) < 2:
        return calendar.step
    bits = (times.n - 1).sum() * math.log2(step / calendar.step)
    return step if bits >= _bits_needed(calendar.unit, step) else calendar.step


def closed_weekdays(times: SeriesTimes, days: Days) -> tuple[Flags, Flags]:
    """Series by weekdays: which are shown to be closed. And which series show that none is."""
    dates, series = times.read(days), times.series
    counts = np.bincount(7 * series.codes + weekday_of(dates), minlength=7 * len(series)).reshape(
        -1, 7
    )
    first, last = dates[series.firsts], series.max(dates)
    weeks = (
        last[:, None] - first[:, None] - (np.arange(7) - weekday_of(first)[:, None]) % 7
    ) // 7 + 1
    is_rare = 4 * counts <= np.minimum(counts.max(axis=1, keepdims=True), weeks)
    fill = (counts * ~is_rare).sum(axis=1, keepdims=True) / (
        (weeks * ~is_rare).sum(axis=1, keepdims=True) + 1
    )
    bits = (weeks - counts) * -np.log2(1 - fill) - counts * (2 + np.log2(np.maximum(weeks, 1)))
    is_closed = is_rare & (bits > 0)
    # Any of seven weekdays could have been missed by chance.
    is_shown = (bits * is_closed).sum(axis=1) >= BITS + math.log2(7)
    return is_closed & is_shown[:, None], ~is_shown & (counts > 0).all(axis=1)


def lone_days(times: SeriesTimes, days: Days, week: Sequence[bool]) -> Flags:
    """The rows on a date which all other series lack, where they hardly lack any: a holiday."""
    dates, series = times.read(days), times.series
    distinct, place, counts = np.unique(dates, return_inverse=True, return_counts=True)
    began = np.searchsorted(np.sort(dates[series.firsts]), distinct, "right")
    lacking = began - np.searchsorted(np.sort(series.max(dates)), distinct, "left") - counts
    is_open = np.asarray(week)[weekday_of(distinct)]
    others = is_open & (counts > 1)
    rate = (lacking[others].sum() + 1) / ((lacking + counts)[others].sum() + 2)
    bits = lacking * -math.log2(rate) - math.log2(len(distinct))
    return np.asarray((is_open & (counts == 1) & (lacking > 1) & (bits >= BITS / 2))[place])


def _bits_needed(unit: TimeUnit, step: int) -> int:
    name = unit.span(step)[1]
    is_natural = name in ("week", "month", "year") or (name == "day" and isinstance(unit, Clock))
    return _BITS_OF_A_NATURAL_STEP if is_natural else BITS


def _keeps_to_its_day(times: SeriesTimes, unit: Months) -> Flags:
    """One day of the month, or its first or last working days. Four weeks are no month."""
    day, series = times.day_of_month(unit).astype(int), times.series
    low, high = -series.max(-day), series.max(day)
    is_weeks = (times.common_step(times.read(unit.days)) % 7 == 0) & (times.n > 2)
    return np.asarray(((low == high) | (high <= 4) | (low >= 26)) & ~is_weeks)
