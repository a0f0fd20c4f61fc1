"""The season of each series: a number of steps or, where that varies, a stretch of local time."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from .._arrays import Integers
from .calendar import Calendar, in_words
from .dtypes import zone_of
from .inference import split_period
from .periods import MONTH, duration
from .units import NANOSECONDS, Clock, Months, OpenDays, RowCounts, TimeUnit

STEPS, MONTHS, DAYS = "steps", "months", "days"
_DAY = NANOSECONDS["day"]


@dataclass(frozen=True, eq=False)
class Seasons:
    table: pl.DataFrame
    """A row per `ID`. Lags go by `MONTHS` and `DAYS` if those are not 0, and else by `STEPS`."""
    period: str | None = None
    """As the caller gave it, if it was no number."""

    @classmethod
    def of_steps(cls, steps: Integers, open_weekdays: Integers | None = None) -> "Seasons":
        """With closed weekdays, a multiple of 7, or else of the open weekdays, is whole weeks."""
        days = np.zeros(len(steps), np.int64)
        if open_weekdays is not None:
            week = np.where(steps % 7 == 0, 7, np.maximum(open_weekdays, 1))
            days = np.where((open_weekdays > 0) & (steps % week == 0), 7 * steps // week, 0)
        return cls(pl.DataFrame({STEPS: steps, MONTHS: np.zeros_like(days), DAYS: days}))

    @classmethod
    def on_calendar(cls, steps: Integers, calendar: Calendar) -> "Seasons":
        """As `of_steps`, with the calendar's own open weekdays."""
        week = sum(calendar.unit.week) if isinstance(calendar.unit, OpenDays) else 0
        return cls.of_steps(steps, np.full(len(steps), week))

    @classmethod
    def of_period(
        cls, period: str, calendar: Calendar, n_series: int, *, strict: bool = True
    ) -> "Seasons":
        """Without `strict`, a period that is no whole number of steps gives a season of 1."""
        if not calendar.dtype.is_temporal():
            raise ValueError(
                f"the times are numbers, so season_length={period!r} must be one: season_length=7."
            )
        table = np.zeros((n_series, 3), np.int64)
        for unit, step, series in calendar.kinds(n_series):
            if (found := _in_steps(period, unit, step)) is None and strict:
                raise ValueError(
                    f"season_length={period!r} is no whole number of steps of "
                    f"{in_words(unit, step)}. Give a longer period, or a number of steps."
                )
            table[series] = found or (1, 0, 0)
        return cls(pl.DataFrame(table, [STEPS, MONTHS, DAYS], orient="row"), period)

    @property
    def steps(self) -> pl.Series:
        return self.table[STEPS]

    @property
    def any(self) -> bool:
        """Whether some series has a season."""
        return self.period is not None or bool((self.steps > 1).any())

    def of_series(self, ids: pl.Series) -> "Seasons":
        return replace(self, table=self.table[ids])

    def summed_to(self, periods: Calendar, calendar: Calendar) -> "Seasons":
        """The same length of time in periods, or 1 where that is no whole number of them."""
        if self.period is not None:
            return self.of_period(self.period, periods, len(self.table), strict=False)
        steps, days = self.steps.to_numpy(), self.table[DAYS].to_numpy()
        summed, period = np.ones(len(steps), np.int64), duration(periods.unit, periods.step)
        for unit, step, series in calendar.kinds(len(steps)):
            if isinstance(unit, RowCounts):
                continue
            for own, own_days in set(
                zip(steps[series].tolist(), days[series].tolist(), strict=True)
            ):
                count = (own_days * _DAY or own * duration(unit, step)) / period
                summed[series & (steps == own) & (days == own_days)] = (
                    count if count.denominator == 1 else 1
                )
        return self.on_calendar(summed, periods)


def is_period(text: str) -> bool:
    return re.fullmatch(r"\d+(mo|[mun]s|[smhdwqy])", text) is not None


def _in_steps(period: str, unit: TimeUnit, step: int) -> tuple[int, int, int] | None:
    """A row of `Seasons.table`."""
    count, name = split_period(period, "season_length")
    length = count * (MONTH if name == "month" else NANOSECONDS[name])
    months, days = (
        (count, 0) if name == "month" else (0, int(length // _DAY) * (length % _DAY == 0))
    )
    if isinstance(unit, RowCounts):
        return (1, months, days) if months or days else None
    steps = length / duration(unit, step)
    if isinstance(unit, OpenDays) and days != 1:
        return (max(round(steps * sum(unit.week) / 7), 1), months, days) if months or days else None
    if steps.denominator == 1:
        # A day has 23 or 25 hours when the clocks change.
        is_local = isinstance(unit, Clock) and not unit.wall and zone_of(unit.dtype) is not None
        return int(steps), 0, days * is_local
    if months and not isinstance(unit, Months) and steps > 1:
        # Each month has the same date and hour, but no week begins there: take the nearest.
        return round(steps), months * (_DAY % duration(unit, step) == 0), 0
    return None
