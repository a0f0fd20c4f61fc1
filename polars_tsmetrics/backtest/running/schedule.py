"""Cutting a history into folds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from ..._util.arguments import one_of, whole_number
from ..._util.arrays import Groups, physical, ranges
from ..._util.words import counted, time_text
from ..calendar.calendar import Calendar
from ..calendar.detection import split_period
from ..calendar.periods import MOST_YEARS, duration, later, most_steps, period_duration
from ..calendar.seasons import Seasons
from ..calendar.time_types import zone_of
from ..calendar.units import NANOSECONDS
from ..column_names import CUTOFF, CUTOFF_NAME, FIRST, ID, LAST, RUN, TIME
from ..data.availability import present
from ..data.history import MOST_ROWS
from ..data.roles import Roles
from ..data.runs import filter_rows, runs_of
from ..inference.axes import end_together
from ..ingest.sorting import SortedRows

Align: TypeAlias = Literal["time", "end"]
# A number of steps, or a period such as "1d".
Length: TypeAlias = int | str
# The last step before a fold's window, which its models do not see.
UNSEEN = "__tsm_unseen"
# A fold's targets lie after its start, and up to its end. Where one is null, the horizon gives it.
_START, _END = "__tsm_start", "__tsm_end"
_USUAL_FOLDS = 12
_MOST_FOLDS = 100_000
_LONGEST_HORIZON = 1_000_000


@dataclass(frozen=True)
class Schedule:
    """The arguments of `Backtest.run` that place the folds."""

    horizon: Length
    folds: int | None
    step: Length | None
    cutoffs: Iterable[Any] | None
    first_horizon: int
    window: Length | None
    align: Align | None

    def __post_init__(self) -> None:
        one_of("align", self.align, Align)
        if self.folds is not None:
            whole_number("folds", self.folds, most=_MOST_FOLDS)
        if self.cutoffs is not None and (self.folds or self.step or self.align == "end"):
            raise ValueError(
                'cutoffs= cannot be combined with folds=, step= or align="end", which also place '
                "the folds. Drop one."
            )


class Folding:
    """A schedule, applied to one history."""

    def __init__(
        self, schedule: Schedule, past: SortedRows, calendar: Calendar, roles: Roles
    ) -> None:
        self._schedule = schedule
        self._past = past
        self._calendar = calendar
        self._time = roles.time
        self._horizon = _length("horizon", schedule.horizon, calendar)
        whole_number("first_horizon", schedule.first_horizon, most=_longest(calendar))
        has_actual = present(past.rows[roles.actual])
        if not has_actual.any():
            raise ValueError(f"the history's column {roles.actual!r} has no value. Check actual=.")
        self._actual_spans = past.runs
        """Each series' `FIRST` and `LAST` time with an actual."""
        if not has_actual.all():
            _, self._actual_spans = filter_rows(past.rows, past.runs, has_actual, roles.time)
        self._end = self._actual_spans[LAST].top_k(1)

    def cutoffs(self, season: int) -> pl.DataFrame:
        """Each series' `ID`, `LAST` time, `CUTOFF`, `UNSEEN` step and bounds in each `RUN`.

        A series has no row for the cutoffs before it begins.
        """
        schedule = self._schedule
        if schedule.cutoffs is None:
            runs = self._from_the_end(season)
        else:
            runs = self._chosen(schedule.cutoffs).to_frame(CUTOFF).with_row_index(RUN)
            runs = runs.with_columns(
                pl.lit(None, runs[CUTOFF].dtype).alias(n) for n in (_START, _END)
            )
        spans = self._past.runs
        _refuse_many_rows(len(spans) * runs[RUN].n_unique())
        if schedule.align == "end":
            both = spans.join(runs, ID, maintain_order="left_right")
        else:
            both = spans.join(
                runs[RUN, CUTOFF, _START, _END], how="cross", maintain_order="left_right"
            )
        unseen = pl.lit(None, pl.Int64)
        if schedule.window is not None:
            window = schedule.window
            if isinstance(window, str):
                window = _length("window", window, self._calendar)
            else:
                window = whole_number("window", window)
            unseen = self._step_after(pl.col(CUTOFF), window, -1)
        both = both.filter(pl.col(FIRST) <= pl.col(CUTOFF))
        return both.select(ID, LAST, RUN, CUTOFF, _START, _END, unseen.alias(UNSEEN))

    def targets(
        self, cutoffs: pl.DataFrame, *, keep_ended: bool
    ) -> tuple[SortedRows, pl.DataFrame]:
        """A row for every step of each fold, and those of the `cutoffs` that have a fold."""
        calendar = self._calendar
        cutoff = pl.col(CUTOFF)
        if not keep_ended:
            # A series that has ended has nothing left to score. At the last actual, nothing tells
            # it from one whose latest rows are absent, so all series are forecast from there.
            is_latest = cutoff >= pl.lit(self._end).first()
            cutoffs = cutoffs.filter((pl.col(LAST) > cutoff) | is_latest)
        first = calendar.position(cutoff) + self._schedule.first_horizon
        before_targets = cutoff
        if self._schedule.first_horizon > 1:
            before_targets = calendar.time_at(first - 1)
        last = self._step_after(before_targets, self._horizon, 1)
        first = pl.when(pl.col(_START).is_null()).then(first).otherwise(self._position(_START) + 1)
        last = pl.when(pl.col(_END).is_null()).then(last).otherwise(self._position(_END))
        ends = cutoffs.select(ID, first=first, size=(last - first + 1).fill_null(0).clip(0))
        if calendar.counts_rows and self._schedule.cutoffs is None:
            # A series with no row between two cutoffs would have the same fold twice.
            is_new = pl.struct(ID, "first", pl.col("size") > 0).is_first_distinct()
            ends = ends.with_columns(pl.col("size") * is_new)
        _refuse_many_rows(int(ends["size"].sum()))
        fold = np.repeat(np.arange(len(cutoffs)), ends["size"])
        steps = ranges(ends["first"].to_numpy(), ends["size"].to_numpy())
        rows = pl.DataFrame({ID: cutoffs[ID].gather(fold), TIME: steps})
        times = rows.select(calendar.time_among(self._past.times, pl.col(TIME))).to_series()
        # Where steps count rows, those after a series' last row have no time.
        fold = fold[times.is_not_null().to_numpy()]
        times = times.drop_nulls()

        by_fold = Groups.of(fold)
        cutoffs = cutoffs[fold[by_fold.firsts]]
        runs = runs_of(cutoffs[ID].to_numpy(), times, by_fold.bounds)
        runs = runs.with_columns(cutoffs[CUTOFF].alias(CUTOFF_NAME))
        rows = pl.DataFrame([times.alias(self._time), runs[CUTOFF_NAME].gather(by_fold.codes)])
        return replace(self._past, rows=rows, runs=runs, times=times.unique().sort()), cutoffs

    def _position(self, column: str) -> pl.Expr:
        return self._calendar.position(pl.col(column))

    def _step_after(self, time: pl.Expr, length: Length, n_times: int) -> pl.Expr:
        if isinstance(length, str):
            return self._calendar.position(later(time, self._calendar.dtype, length, n_times))
        return self._calendar.position(time) + n_times * length

    def _from_the_end(self, season: int) -> pl.DataFrame:
        """`ID`, `RUN`, `CUTOFF` and bounds of the folds. The last ends with the last actual."""
        schedule = self._schedule
        times = self._past.times
        spans = self._actual_spans
        is_numbered = not times.dtype.is_temporal()
        if (
            schedule.align is None
            and is_numbered
            and not end_together(physical(self._past.runs[LAST]))
        ):
            raise ValueError(
                'the series end at different step numbers. Pass align="time" if the numbers are '
                'one calendar, or align="end" to cut the folds of each series from its own end.'
            )
        axis = self._calendar
        if schedule.align != "end":
            spans = pl.DataFrame({ID: 0, FIRST: times[:1], LAST: self._end})
            if axis.counts_rows:
                axis = Calendar.of_rows(times.to_frame(TIME).with_columns(pl.lit(0).alias(ID)))

        step = schedule.horizon if schedule.step is None else schedule.step
        n_wanted = schedule.folds or _USUAL_FOLDS
        before_first = axis.position(pl.col(FIRST)) - 1
        n_steps = spans.select(axis.position(pl.col(LAST)) - before_first).to_series().to_numpy()
        runs = self._candidates(spans, axis, _length("step", step, self._calendar), n_steps.max())
        # Until the folds are counted, their numbers run back from 0.
        runs = runs.with_columns((pl.row_index() - pl.len().cast(int) + 1).over(ID).alias(RUN))
        runs = runs.filter(pl.col(RUN) > -n_wanted)
        n_fitting = runs[RUN].n_unique()
        if n_fitting < (schedule.folds or 1):
            raise ValueError(
                f"the history has {counted(n_steps.max(), 'step')}, so "
                f"{counted(n_fitting, 'fold')} with horizon={schedule.horizon!r} and step={step!r} "
                "would fit. Pass fewer folds, or a shorter horizon or step."
            )
        # By default each fold knows a season, and half of a typical series.
        n_known = np.zeros((len(spans), n_fitting))
        places = np.searchsorted(spans[ID], runs[ID]), -runs[RUN].to_numpy()
        n_known[places] = runs.select(axis.position(pl.col(CUTOFF)) - before_first).to_series()
        knows_enough = np.median(n_known, axis=0) >= max(season, np.median(n_steps) // 2)
        n_folds = schedule.folds or max(int(knows_enough.sum()), 1)
        runs = runs.select(ID, pl.col(RUN) + n_folds - 1, CUTOFF, _START, _END)
        return runs.filter(pl.col(RUN) >= 0)

    def _candidates(
        self, spans: pl.DataFrame, axis: Calendar, step: Length, n_steps: int
    ) -> pl.DataFrame:
        """The latest folds that fit in each span, in order, with their `CUTOFF` and bounds."""
        schedule = self._schedule
        times = self._past.times

        def move(time: pl.Expr, length: Length, n_times: int | pl.Expr) -> pl.Expr:
            if isinstance(length, str):
                return later(time, axis.dtype, length, n_times)
            return axis.time_among(times, axis.position(time) + n_times * length)

        if isinstance(step, str):
            span = (times[-1:] - times[:1]).dt.total_milliseconds().item() * 10**6
            n = int(span / period_duration(step)) + 2
        else:
            n = n_steps // step + 1
        # Where steps count rows, some periods hold none, so the folds are counted afterwards.
        if not (axis.counts_rows and isinstance(step, str)):
            n = min(n, schedule.folds or _USUAL_FOLDS)
        numbers = pl.DataFrame({RUN: np.arange(1 - n, 1)})
        runs = spans.join(numbers, how="cross", maintain_order="left_right")
        number = pl.col(RUN)
        last = pl.col(LAST)
        start = pl.col(_START)
        if step == self._horizon:
            # Each bound is counted from the end, so that one fold ends where the next starts.
            bounds = {_START: move(last, step, number - 1), _END: move(last, step, number)}
            runs = runs.with_columns(**bounds)
        else:
            runs = runs.with_columns(move(last, self._horizon, -1).alias(_START))
            bounds = {_START: move(start, step, number), _END: pl.when(number == 0).then(last)}
            runs = runs.with_columns(**bounds)
        cutoff = start
        if schedule.first_horizon > 1:
            cutoff = move(start, schedule.first_horizon - 1, -1)
        runs = runs.with_columns(cutoff.alias(CUTOFF)).filter(pl.col(CUTOFF) >= pl.col(FIRST))
        if not axis.counts_rows:
            return runs
        end = pl.coalesce(_END, move(start, self._horizon, 1), last)
        runs = runs.filter(axis.position(end) > axis.position(start))
        return runs.filter(pl.struct(ID, axis.position(start).alias(_START)).is_first_distinct())

    def _chosen(self, given: Iterable[Any]) -> pl.Series:
        """The user's cutoffs, checked and in order."""
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise TypeError(f"cutoffs takes a list of times, as in cutoffs=[{given!r}].")
        values = pl.Series(given) if isinstance(given, np.ndarray) else list(given)
        if len(values) == 0:
            raise ValueError("cutoffs is empty. Give at least one time.")
        return pl.concat(self._checked(value) for value in values).unique().sort()

    def _checked(self, value: Any) -> pl.Series:
        calendar = self._calendar
        times = self._past.times

        def refusal(reason: str) -> ValueError:
            shown = repr(value) if isinstance(value, str) else time_text(value)
            return ValueError(f"cannot use the cutoff {shown}: {reason}")

        cutoff = _as_time(value, calendar)
        if cutoff is None:
            raise refusal(f"give a time like the history's, such as {times[-1]!r}.")
        if (cutoff < times[:1]).item():
            raise refusal(f"the history starts later, at {time_text(times[0])}.")
        if (cutoff > self._end).item():
            raise refusal(
                f"the history's last actual is at {time_text(self._end[0])}. Choose that time, or "
                "add the actuals since. If nothing was sold since, add a row of 0 at the cutoff."
            )
        if calendar.counts_rows:
            n_targets = 1 if isinstance(self._horizon, str) else self._horizon
            if (times > cutoff).sum() < self._schedule.first_horizon - 1 + n_targets:
                raise refusal(
                    'with gaps="skip", the targets are the next rows of the history, and too few '
                    "follow it. Add rows with a null actual for the times to come."
                )
        elif not (times == cutoff).any():
            step = pl.select(calendar.time_among(times, calendar.position(pl.lit(cutoff)))).item()
            if step != cutoff.item():
                raise refusal(f"it lies between two steps. The one before is {time_text(step)}.")
        return cutoff


def _as_time(value: Any, calendar: Calendar) -> pl.Series | None:
    """The value in the type of the history's times. None if it is another kind of time."""
    dtype = calendar.dtype
    zone = zone_of(dtype)
    if not dtype.is_temporal():
        number = pl.Series([value])
        is_exact = number.dtype.is_numeric() and (number.cast(dtype, strict=False) == number).item()
        return number.cast(dtype) if is_exact else None
    if isinstance(value, datetime):
        is_midnight = value.time() == datetime.min.time()
        if bool(zone) != bool(value.tzinfo) or (dtype == pl.Date and not is_midnight):
            return None
        return pl.Series([value]).cast(dtype)
    # Among hours, a date could mean the start of its day or the end.
    is_daily = calendar.counts_rows or duration(calendar) >= NANOSECONDS["day"]
    if not isinstance(value, date) or not is_daily:
        return None
    day = pl.Series([value])
    return (day.cast(pl.Datetime).dt.replace_time_zone(zone) if zone else day).cast(dtype)


def _refuse_many_rows(n_rows: int) -> None:
    if n_rows > MOST_ROWS:
        raise ValueError(
            f"the folds would have at least {n_rows:,} rows, and a run can have {MOST_ROWS:,} at "
            "most. Pass fewer folds or a shorter horizon, or run some of the series at a time."
        )


def _longest(calendar: Calendar) -> int:
    return int(min(_LONGEST_HORIZON, most_steps(calendar)))


def _length(name: str, value: Length, calendar: Calendar) -> Length:
    """A period stays one only if its number of steps varies, as the hours of a day do."""
    if not isinstance(value, str):
        return whole_number(name, value, most=_longest(calendar))
    if not calendar.dtype.is_temporal():
        raise ValueError(
            f"the times are numbers, so {name}= must be a number, such as 7. Got {value!r}."
        )
    split_period(value, name)
    if period_duration(value) > period_duration(f"{MOST_YEARS}y"):
        raise ValueError(f"{name} can be {MOST_YEARS} years at most, got {value!r}.")
    period = Seasons.of_period(value, calendar, 1)
    if period is None:
        raise ValueError(
            f"{name}={value!r} is no whole number of steps of {calendar}. Give a number of steps."
        )
    return value if period.by_clock else int(period.steps[0])
