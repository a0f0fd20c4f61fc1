"""Finding each series' calendar, so that one series or one stray row decides nothing for others."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from .._arrays import Flags, Integers, quietly
from .calendar import PHASE, STEP, UNIT, Calendar
from .columns import FIRST, ID, IS_TARGET, LAST, SIZE, TIME
from .evidence import SeriesTimes, closed_weekdays, find_steps, find_strays, lone_days, shared_step
from .inference import (
    find_calendar,
    find_days,
    given_calendar,
    name_months,
    open_days,
    readings,
    weekday_of,
    without_closed_days,
)
from .units import Clock, Days, Months, OpenDays, TimeUnit

# A run of so many rows without a gap shows its step, and one of a week that no weekday is closed.
_SHOWS_STEP, _SHOWS_WEEK = 4, 7


@dataclass(frozen=True, eq=False)
class Timeline:
    """All that the frames say about their times, up to the last target."""

    times: pl.Series
    cutoffs: pl.Series
    """Both distinct and in order."""
    folds: pl.DataFrame
    history: pl.DataFrame | None
    """`ID`, `FIRST`, `LAST` and `SIZE` of each fold, and of each series' history."""
    n_series: int
    marks_of: Callable[[Flags], pl.DataFrame]
    """The distinct `ID` and `TIME` of some series in order, with `IS_TARGET`. Seldom needed."""

    @cached_property
    def spans(self) -> pl.DataFrame:
        return pl.concat(
            t[ID, FIRST, LAST, SIZE] for t in (self.folds, self.history) if t is not None
        )

    def times_of(self, series: Flags) -> SeriesTimes:
        return SeriesTimes(self.marks_of(series))

    def runs_without_gaps(self, calendar: Calendar) -> tuple[Integers, Flags]:
        """Per series: the size of its longest such run, and whether all its runs are such."""
        ends = self.spans.select(calendar.position(pl.col(end)).alias(end) for end in (FIRST, LAST))
        ids, sizes = self.spans[ID].to_numpy(), self.spans[SIZE].to_numpy()
        is_whole = ends[LAST].to_numpy() - ends[FIRST].to_numpy() + 1 == sizes
        longest = np.zeros(self.n_series, np.int64)
        np.maximum.at(longest, ids, sizes * is_whole)
        return longest, np.bincount(ids[~is_whole], minlength=self.n_series) == 0


@dataclass(frozen=True, eq=False)
class Inferred:
    calendar: Calendar
    strays: pl.DataFrame
    """The `ID` and `TIME` of the rows that lie off their series' calendar."""
    open_weekdays: Integers | None = None
    """Per series: on how many weekdays it usually has a row, if its step is a day; else 0."""


@quietly
def infer_calendar(
    timeline: Timeline, every: str | int | None, *, absent_is_zero: bool
) -> Inferred:
    """Where an absent row is 0, no day is closed and no sale is a stray."""
    grids = _Grids(timeline, every)
    if every is None:
        grids.find_own_steps(with_strays=not absent_is_zero)
    if not absent_is_zero:
        grids.find_closed_days()
    return grids.inferred()


class _Grids:
    """Each series' unit, step and phase. All start on the finest calendar that fits all times."""

    def __init__(self, timeline: Timeline, every: str | int | None) -> None:
        self._timeline, times, spans = timeline, timeline.times, timeline.spans
        self._base = (
            find_calendar(times, timeline.cutoffs, spans)
            if every is None
            else given_calendar(every, times, spans)
        )
        self._units, n = [self._base.unit], timeline.n_series
        self._table = np.array([[0, self._base.step, self._base.phase]]).repeat(n, axis=0)
        self._strays = [pl.DataFrame(schema={ID: pl.UInt32, TIME: times.dtype})]
        self._open_weekdays: Integers | None = None
        self._longest = timeline.runs_without_gaps(self._base)[0]

    def inferred(self) -> Inferred:
        calendar = self._base
        if len(self._units) > 1:
            grids = pl.DataFrame(self._table, [UNIT, STEP, PHASE], orient="row")
            calendar = Calendar.of(calendar.dtype, self._units, grids)
        return Inferred(calendar, pl.concat(self._strays), self._open_weekdays)

    def find_own_steps(self, *, with_strays: bool) -> None:
        is_unsure, base = self._longest < _SHOWS_STEP, self._base
        if not is_unsure.any():
            return
        times, is_shown = self._timeline.times_of(is_unsure), not is_unsure.all()
        if with_strays and (is_stray := find_strays(times, base.unit, len(is_unsure))).any():
            self._strays.append(times.marks.filter(is_stray).drop(IS_TARGET))
            times = times.filter(~is_stray)
            if not is_shown:
                base = self._calendar_of(times)
        is_rest = np.ones(len(times.n), bool)
        for unit, step, members in find_steps(times, base, base_is_shown=is_shown):
            own = times.of_series(members)
            self._assign(own, *_plainest(own, unit, step))
            is_rest &= ~members
        if is_rest.any() and not is_shown:
            rest = times.of_series(is_rest)
            base = base if is_rest.all() else self._calendar_of(rest)
            if (step := shared_step(rest, base)) != base.step or base is not self._base:
                self._assign(rest, *_plainest(rest, base.unit, step))

    def find_closed_days(self) -> None:
        timeline = self._timeline
        for place, days in [(i, u) for i, u in enumerate(self._units) if isinstance(u, Days)]:
            is_daily = (self._table[:, 0] == place) & (self._table[:, 1] == 1)
            if place == 0:
                is_daily &= self._longest < _SHOWS_WEEK
            if not is_daily.any():
                continue
            shared = without_closed_days(
                Calendar(days.dtype, days), timeline.times, self._most_closed()
            )
            if (
                isinstance(shared.unit, OpenDays)
                and is_daily.all()
                and timeline.runs_without_gaps(shared)[1].all()
            ):
                self._units.append(shared.unit)
                self._table[:, 0] = len(self._units) - 1
                self._open_weekdays = np.full(timeline.n_series, sum(shared.unit.week))
                return
            times = timeline.times_of(is_daily)
            self._close(
                SeriesTimes(
                    times.marks.join(
                        pl.concat(self._strays), [ID, TIME], how="anti", maintain_order="left"
                    )
                ),
                days,
            )

    def _close(self, times: SeriesTimes, days: Days) -> None:
        is_closed, is_open = closed_weekdays(times, days)
        weekday = weekday_of(times.read(days))
        has_row = np.zeros(is_closed.shape, bool)
        has_row[times.series.codes, weekday] = True
        # A series that shows too little itself follows the others that it fits, most first.
        is_unsure = ~is_closed.any(axis=1) & ~is_open
        patterns, counts = np.unique(is_closed[is_closed.any(axis=1)], axis=0, return_counts=True)
        for pattern in patterns[np.argsort(-counts, kind="stable")]:
            follows = is_unsure & ~(has_row & pattern).any(axis=1)
            is_closed[follows], is_unsure = pattern, is_unsure & ~follows
        if is_unsure.any():
            together = without_closed_days(
                Calendar(days.dtype, days),
                times.of_series(is_unsure).distinct,
                self._most_closed(),
            )
            if isinstance(together.unit, OpenDays):
                is_closed[is_unsure] = np.logical_not(together.unit.week)
        is_closed &= (is_closed.sum(axis=1) <= self._most_closed())[:, None]

        if self._open_weekdays is None:
            self._open_weekdays = np.zeros(self._timeline.n_series, np.int64)
        self._open_weekdays[times.ids] = np.where(
            is_closed.any(axis=1), 7 - is_closed.sum(axis=1), 0
        )
        # A weekday that is forecast again and again is a step, however seldom it was open.
        targets = np.zeros(is_closed.shape, np.int64)
        np.add.at(targets, (times.series.codes, weekday), times.marks[IS_TARGET].to_numpy())
        is_closed &= targets < 2
        for pattern in np.unique(is_closed[is_closed.any(axis=1)], axis=0):
            own, week = (
                times.of_series((is_closed == pattern).all(axis=1)),
                tuple((~pattern).tolist()),
            )
            is_stray = pattern[weekday_of(own.read(days))] | lone_days(own, days, week)
            self._strays.append(own.marks.filter(is_stray).drop(IS_TARGET))
            own = own.filter(~is_stray)
            self._assign(own, open_days(days, week, np.unique(own.read(days))), 1)

    def _most_closed(self) -> int:
        """Weekly runs of a few days' forecasts leave weekdays out too, which are not closed."""
        timeline = self._timeline
        if timeline.history is None and len(timeline.cutoffs):
            is_target = timeline.cutoffs.dt.weekday().is_in(timeline.times.dt.weekday().implode())
            return 6 if is_target.all() else 2
        return 6

    def _calendar_of(self, times: SeriesTimes) -> Calendar:
        ends = times.series.bounds
        spans = pl.DataFrame(
            {
                FIRST: times.marks[TIME].gather(ends[:-1]),
                LAST: times.marks[TIME].gather(ends[1:] - 1),
                SIZE: times.n,
            }
        )
        return find_calendar(times.distinct, self._timeline.cutoffs, spans)

    def _assign(self, times: SeriesTimes, unit: TimeUnit, step: int) -> None:
        if unit not in self._units[1:]:
            self._units.append(unit)
        phases = readings(unit, times.marks[TIME].gather(times.series.firsts)) % step
        self._table[times.ids, :2] = self._units.index(unit, 1), step
        self._table[times.ids, 2] = phases


def _plainest(times: SeriesTimes, unit: TimeUnit, step: int) -> tuple[TimeUnit, int]:
    """The unit that these series would get on their own, such as days for 24 hours."""
    distinct = times.distinct
    if isinstance(unit, Months):
        return name_months(find_days(distinct) or unit.days, distinct) or unit, step
    if isinstance(unit, Clock) and step % unit.ticks("day") == 0 and (days := find_days(distinct)):
        return days, step // unit.ticks("day")
    return unit, step
