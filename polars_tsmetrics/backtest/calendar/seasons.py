"""The season: a number of steps for each series, or a stretch of local time for all."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import polars as pl

from .calendar import Calendar
from .detection import split_period
from .periods import MONTH, duration
from .time_types import zone_of
from .units import NANOSECONDS, Clock, Months

_DAY = NANOSECONDS["day"]


@dataclass(frozen=True, eq=False)
class Seasons:
    steps: pl.Series
    """The steps in a season, for each `ID`."""
    period: str | None = None
    """As the user gave it, if it was no number."""
    by_clock: bool = False
    """Whether the period has no fixed number of steps, so that lags go by the local clock."""

    @classmethod
    def of_steps(cls, steps: int, n_series: int) -> "Seasons":
        return cls(pl.Series(np.full(n_series, steps, np.int64)))

    @classmethod
    def of_period(cls, period: str, calendar: Calendar, n_series: int) -> "Seasons | None":
        """None if the period is no whole number of steps."""
        count, name = split_period(period, "season_length")
        length = count * (MONTH if name == "month" else Fraction(NANOSECONDS[name]))
        is_whole_days = name == "month" or length % _DAY == 0
        step = duration(calendar)
        if calendar.counts_rows:
            if not is_whole_days:
                return None
            steps = 1
            by_clock = True
        elif length % step == 0:
            # A day has 23 or 25 hours when the clocks change.
            unit = calendar.unit
            has_changes = isinstance(unit, Clock) and not unit.wall and bool(zone_of(unit.dtype))
            steps = int(length / step)
            by_clock = has_changes and is_whole_days
        elif name == "month" and not isinstance(calendar.unit, Months) and length > step:
            # Each month has the same date and hour, but no week begins there: take the nearest.
            steps = round(length / step)
            by_clock = _DAY % step == 0
        else:
            return None
        return replace(cls.of_steps(steps, n_series), period=period, by_clock=by_clock)

    @property
    def any(self) -> bool:
        """Whether some series has a season."""
        return self.period is not None or bool((self.steps > 1).any())

    def earlier(self, local_times: pl.Series, n_seasons: int) -> pl.Series:
        """For a season that goes by the clock: the times a number of seasons before."""
        count, name = split_period(self.period)
        if name == "month":
            return local_times.dt.offset_by(f"-{n_seasons * count}mo")
        return local_times.dt.offset_by(f"-{n_seasons * count * NANOSECONDS[name] // _DAY}d")

    def of_series(self, ids: pl.Series) -> "Seasons":
        return replace(self, steps=self.steps.gather(ids))

    def summed(self, before: Calendar, after: Calendar) -> "Seasons":
        """The same length of time in the steps of a sum, or 1 if that is no whole number."""
        none = self.of_steps(1, len(self.steps))
        if self.period is not None:
            return self.of_period(self.period, after, len(self.steps)) or none
        if before.counts_rows:
            return none
        ratio = duration(before) / duration(after)
        counts = {steps: steps * ratio for steps in self.steps.unique()}
        whole = {steps: int(n) if n.denominator == 1 else 1 for steps, n in counts.items()}
        return Seasons(self.steps.replace_strict(whole))


def is_period(text: str) -> bool:
    return re.fullmatch(r"\d+(mo|[mun]s|[smhdwqy])", text) is not None
