"""What each fold knew at its cutoff: its scales and the last actual. Nothing later is used."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .._calendar.columns import ID, TIME
from .._calendar.units import Months, OpenDays, RowCounts
from .arrays import Floats, Groups, Integers
from .columns import CUTOFF, KNOWN, LAST_KNOWN, LAST_STEP, SCALE, SQUARED_SCALE, TRIMMED
from .history import Actuals, History

# The relative size of rounding noise, in the types that have more of it than Float64.
COARSE_FLOATS: dict[pl.DataType, float] = {pl.Float16(): 2e-3, pl.Float32(): 2.4e-7}
# Sums of Float64 carry some hundred times its precision in rounding.
_NOISE = 1e-13


def fold_scales(history: History, folds: pl.DataFrame, *, cutoffs_are_exact: bool) -> pl.DataFrame:
    """Per fold: `SCALE`, `SQUARED_SCALE`, `TRIMMED`, `LAST_KNOWN` and its `LAST_STEP`."""
    n, calendar, known = len(folds), history.calendar, pl.col(KNOWN)
    columns: dict[str, NDArray[Any]] = {
        **{name: np.full(n, np.nan) for name in (SCALE, SQUARED_SCALE, LAST_KNOWN)},
        LAST_STEP: np.zeros(n, np.int64),
        TRIMMED: np.zeros(n, bool),
    }
    limit = pl.when(cutoffs_are_exact).then(CUTOFF)
    if isinstance(calendar.unit, Months):
        # A cutoff that names a month knows it, however the history names that month.
        limit = pl.when(calendar.time_at(known) != limit).then(limit)
    if history.gaps == "zero" and history.stride == 1 and len(history.times):
        known = pl.min_horizontal(known, calendar.position(pl.lit(history.times[-1:]).first()))
    folds = folds.select(ID, known, limit.alias(CUTOFF))

    def fill(actuals: Actuals) -> None:
        numbers, series = actuals.match(folds[ID].to_numpy())
        for name, values in _Scales(history, actuals, folds[numbers], series).columns().items():
            columns[name][numbers] = values

    history.map(fill)
    return pl.DataFrame([pl.Series(name, v, nan_to_null=True) for name, v in columns.items()])


class _Scales:
    """For one batch of the history. Arrays run along its rows, its series, or their folds."""

    def __init__(
        self, history: History, actuals: Actuals, folds: pl.DataFrame, series: Integers
    ) -> None:
        self._history, self._actuals, self._series = history, actuals, series
        self._known, self._cutoffs = folds[KNOWN].to_numpy(), folds[CUTOFF]
        self._season = history.seasons.to_numpy()[actuals.ids]
        self._fills_zeros = history.gaps == "zero" and history.stride == 1

    def columns(self) -> dict[str, NDArray[Any]]:
        actuals, series, y = self._actuals, self._series, self._actuals.y
        stop = actuals.stop_after(series, self._known)
        if self._cutoffs.count():
            # A cutoff can fall in the same step as a later row.
            latest = actuals.batch.rows[TIME].gather(np.maximum(stop - 1, 0))
            is_later = (latest > self._cutoffs).fill_null(False).to_numpy()
            stop = stop - (is_later & (stop > actuals.starts[series]))
        last, last_step = self._last_known(stop)
        noise = COARSE_FLOATS.get(self._history.actual_type, _NOISE)
        with np.errstate(all="ignore"):
            total, squares, count = (self._with_zeros if self._fills_zeros else self._misses)(stop)
            level = np.fmax(np.abs(y.take(self._begin[series], mode="clip")), np.abs(last))
            count = np.where(squares > total * noise * level, count, np.nan)
            return {
                SCALE: total / count,
                SQUARED_SCALE: squares / count,
                LAST_KNOWN: last,
                LAST_STEP: last_step,
                TRIMMED: (y[actuals.starts[series]] == 0) & self._history.trim_zeros,
            }

    @cached_property
    def _begin(self) -> Integers:
        """The row at which each series' scale starts."""
        actuals = self._actuals
        if not self._history.trim_zeros or (np.abs(actuals.y[actuals.starts]) > 0).all():
            return actuals.starts
        sold = np.append(np.flatnonzero(np.abs(actuals.y) > 0), len(actuals.y))
        return np.asarray(np.minimum(sold[np.searchsorted(sold, actuals.starts)], actuals.stops))

    def _misses(self, stop: Integers) -> tuple[Floats, Floats, Floats]:
        """Per fold: the seasonal naive forecast's absolute and squared misses, and their count."""
        y, lag = self._actuals.y, int(self._season[0])
        is_even = (self._season == lag).all() and not self._by_weekday.any()
        if is_even and not self._actuals.has_gaps and self._history.stride == 1:
            misses = np.empty(len(y) + 1)
            misses[:lag] = misses[-1] = 0
            np.subtract(y[lag:], y[: max(len(y) - lag, 0)], out=misses[lag:-1])
            return self._add_up(misses, np.minimum(self._begin + lag, self._actuals.stops), stop)
        before = self._row_a_season(-1)
        misses = np.where(
            before >= self._actuals.by_series.broadcast(self._begin), y - y[before], np.nan
        )
        sums, stride = np.zeros((3, len(stop))), self._history.stride
        for phase in np.unique(self._known % stride):
            seen = np.where(self._actuals.steps % stride == phase, misses, np.nan)
            added = self._add_up(np.append(seen, 0), self._begin, stop)
            sums = np.where(self._known % stride == phase, added, sums)
        return sums[0], sums[1], sums[2]

    def _with_zeros(self, stop: Integers) -> tuple[Floats, Floats, Floats]:
        """As `_misses`, with absent rows read as 0, yet never written out."""
        actuals, y, series = self._actuals, self._actuals.y, self._series
        first = actuals.steps.take(self._begin, mode="clip") + self._season
        before, after = self._row_a_season(-1), self._row_a_season(1)
        misses = y - np.where(before >= 0, y[before], 0)
        misses[actuals.steps < self._actuals.by_series.broadcast(first)] = 0
        # A row is missed again a season later, if no row stands there.
        echoes = np.where(after >= 0, 0, y)
        echoed = actuals.stop_after(series, self._known - self._season[series])
        total, squares, count = np.add(
            self._add_up(np.append(misses, 0), self._begin, stop),
            self._add_up(np.append(echoes, 0), self._begin, echoed),
        )
        terms = sum(np.maximum(end - self._begin[series], 0) for end in (stop, echoed))
        return total, squares, self._known - first[series] + 1 - (terms - count)

    @cached_property
    def _by_weekday(self) -> Integers:
        """The series whose season is a week, on a calendar where weeks differ in their steps."""
        calendar = self._actuals.calendar
        weeks = []
        if isinstance(calendar.unit, OpenDays) and self._history.stride == 1:
            weeks = [7, sum(calendar.unit.week)]
        own = calendar.own.table["is_own"].to_numpy()[self._actuals.ids] if calendar.own else False
        return np.where(own, False, np.isin(self._season, weeks))

    def _row_a_season(self, way: int) -> Integers:
        """The row a season after each row or, with -1, before it; -1 where there is none."""
        places, lags = self._actuals.steps, self._season
        if isinstance(self._actuals.calendar.unit, RowCounts) and self._history.stride == 1:
            places = np.arange(len(places))
        if isinstance(unit := self._actuals.calendar.unit, OpenDays) and self._by_weekday.any():
            days = self._actuals.evaluate(unit.days.read(pl.col(TIME).cast(unit.days.dtype)))
            places = np.where(self._actuals.by_series.broadcast(self._by_weekday), days, places)
            lags = np.where(self._by_weekday, 7, lags)
        # One rising key for all series, with long pauses cut short so that it cannot overflow.
        too_far = int(lags.max()) + 1
        gaps = np.minimum(np.diff(places, prepend=places[0]), too_far)
        gaps[self._actuals.starts] = too_far
        key = np.cumsum(gaps)
        wanted = key + way * self._actuals.by_series.broadcast(lags)
        row = np.searchsorted(key, wanted)
        return np.where(key.take(row, mode="clip") == wanted, row, -1)

    def _add_up(
        self, misses: Floats, begin: Integers, stop: Integers
    ) -> tuple[Floats, Floats, Floats]:
        """Each row is added once: to the first fold that knows it, and from there to the rest.

        `misses` is overwritten. It has one value more than the rows, for a sum to end at.
        """
        series = self._series
        continues = np.diff(series, prepend=-1) == 0
        low = np.where(continues, np.maximum(np.roll(stop, 1), begin[series]), begin[series])
        high = np.maximum(stop, low)
        edges = np.column_stack([low, high]).ravel()
        sizes = np.abs(misses, out=misses)

        def parts(values: Floats) -> Floats:
            return np.where(low < high, np.add.reduceat(values, edges)[::2], 0)

        count = (high - low).astype(float)
        if np.isnan(total := parts(sizes)).any():
            missing = np.isnan(sizes)
            sizes[missing] = 0
            total, count = parts(sizes), count - parts(missing.astype(float))
        np.square(sizes, out=sizes)
        squares = parts(sizes)
        if continues.any():
            total, squares, count = Groups.of(series).cumsum(np.array([total, squares, count]))
        return total, squares, count

    def _last_known(self, stop: Integers) -> tuple[Floats, Integers]:
        """Per fold: the last actual, or NaN, and its step."""
        y, series, row = self._actuals.y, self._series, stop - 1
        starts = self._actuals.starts[series]
        if np.isnan(y[row]).any():
            present = np.where(np.isnan(y), -1, np.arange(len(y)))
            row = np.where(row < 0, row, np.maximum.accumulate(present)[row])
        last = np.where(row >= starts, y[row], np.nan)
        step = self._actuals.step_of(series, row)
        if not self._fills_zeros:
            return last, step
        # The latest step without a row is a 0, unless an actual came after it.
        is_zero = (stop > starts) & ((row < starts) | (self._known - step >= stop - row))
        is_zero &= self._known - self._actuals.first[series] >= stop - starts
        return np.where(is_zero, 0, last), np.where(is_zero, self._known, step)
