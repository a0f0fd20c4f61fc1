"""What each fold knew at its cutoff: its scales and the last actual. Nothing later is used."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..._expr.columns import frame_of
from ..._util.arrays import Floats, Groups, Integers, physical
from ..column_names import CUTOFF, ID, KNOWN, LAST_KNOWN, LAST_STEP, SCALE, SQUARED_SCALE, TRIMMED
from .history import Actuals, History

# The relative size of rounding noise, in the types that have more of it than Float64.
COARSE_FLOATS: dict[pl.DataType, float] = {pl.Float16(): 2e-3, pl.Float32(): 2.4e-7}
# Sums of Float64 carry some hundred times its precision in rounding.
_NOISE = 1e-13


def fold_scales(history: History, cuts: pl.DataFrame) -> pl.DataFrame:
    """A row per fold: `SCALE`, `SQUARED_SCALE`, `TRIMMED`, and `LAST_KNOWN` at its `LAST_STEP`.

    `cuts` has each fold's series and the last step that it knew, from `Forecasts.cuts`.
    """
    n = len(cuts)
    columns: dict[str, NDArray[Any]] = {
        **{name: np.full(n, np.nan) for name in (SCALE, SQUARED_SCALE, LAST_KNOWN)},
        LAST_STEP: np.zeros(n, np.int64),
        TRIMMED: np.zeros(n, bool),
    }
    for actuals in history.as_arrays():
        folds, series = actuals.match(cuts[ID].to_numpy())
        own = cuts if len(folds) == n else cuts[folds]
        for name, values in _Scales(history, actuals, own, series).columns().items():
            columns[name][folds] = values
    return frame_of(pl.Series(name, values, nan_to_null=True) for name, values in columns.items())


class _Scales:
    """For some series of the history. Arrays run along their rows, the series, or their folds."""

    def __init__(
        self, history: History, actuals: Actuals, cuts: pl.DataFrame, series: Integers
    ) -> None:
        self._history = history
        self._actuals = actuals
        self._cuts = cuts
        self._series = series
        """Each fold's place among the series of `actuals`."""
        self._known = cuts[KNOWN].to_numpy()
        self._season = history.seasons.steps.to_numpy()[actuals.ids]

    def columns(self) -> dict[str, NDArray[Any]]:
        actuals = self._actuals
        series = self._series
        y = self._actuals.y
        # One past each fold's last known row.
        stop = actuals.stop_at(series, self._known, self._cuts[CUTOFF])
        last, last_step = self._last_known(stop)
        noise = COARSE_FLOATS.get(self._history.actual_type, _NOISE)
        with np.errstate(all="ignore"):
            total, squares, count = self._errors(stop)
            level = np.fmax(np.abs(y.take(self._begin[series], mode="clip")), np.abs(last))
            # A series that is constant but for rounding has no scale.
            typical_error = squares / total
            count = np.where(typical_error > noise * level, count, np.nan)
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

    def _errors(self, stop: Integers) -> tuple[Floats, Floats, Floats]:
        if not self._history.fills_zeros:
            return self._naive_errors(stop)
        if not self._history.seasons.by_clock:
            return self._with_zeros(stop)
        # Lags of uneven length need the zeros written out.
        actuals = self._actuals
        ends = actuals.last.copy()
        np.maximum.at(ends, self._series, self._known)
        dense = actuals.with_zeros_until(ends)
        scales = _Scales(self._history, dense, self._cuts, self._series)
        return scales._naive_errors(dense.stop_after(self._series, self._known))

    def _naive_errors(self, stop: Integers) -> tuple[Floats, Floats, Floats]:
        """Per fold: the sums of the seasonal naive's absolute and squared errors, and a count."""
        y = self._actuals.y
        lag = int(self._season[0])
        is_even = (self._season == lag).all() and not self._history.seasons.by_clock
        if is_even and not self._actuals.has_gaps and self._history.stride == 1:
            errors = np.empty(len(y) + 1)
            errors[:lag] = errors[-1] = 0
            np.subtract(y[lag:], y[: max(len(y) - lag, 0)], out=errors[lag:-1])
            return self._add_up(errors, np.minimum(self._begin + lag, self._actuals.stops), stop)
        before = self._rows_a_season_before()
        errors = np.where(
            before >= self._actuals.by_series.broadcast(self._begin), y - y[before], np.nan
        )
        # In sums over blocks of `stride` steps, a fold sees only the blocks that line up with its
        # cutoff. Any other history has a stride of 1, and so one phase.
        stride = self._history.stride
        sums = np.zeros((3, len(stop)))
        for phase in np.unique(self._known % stride):
            seen = np.where(self._actuals.steps % stride == phase, errors, np.nan)
            added = self._add_up(np.append(seen, 0), self._begin, stop)
            sums = np.where(self._known % stride == phase, added, sums)
        return sums[0], sums[1], sums[2]

    def _with_zeros(self, stop: Integers) -> tuple[Floats, Floats, Floats]:
        """As `_naive_errors`, with absent rows read as 0, yet never written out.

        Two zeros give no error. So errors arise at each row, and a season after it if that step
        has no row: with a season of 1, the sales `5 _ _ 2` have the errors 5, 0 and 2.
        """
        actuals = self._actuals
        y = self._actuals.y
        series = self._series
        lags = actuals.by_series.broadcast(self._season)
        before, after = (
            self._rows_at(actuals.steps, actuals.steps + way * lags) for way in (-1, 1)
        )
        first_step = actuals.steps.take(self._begin, mode="clip") + self._season
        at_rows = y - np.where(before >= 0, y[before], 0)
        at_rows[actuals.steps < actuals.by_series.broadcast(first_step)] = 0
        at_absent_rows = np.where(after >= 0, 0, y)
        earlier_stop = actuals.stop_after(series, self._known - self._season[series])
        total, squares, n_valid = np.add(
            self._add_up(np.append(at_rows, 0), self._begin, stop),
            self._add_up(np.append(at_absent_rows, 0), self._begin, earlier_stop),
        )
        n_added = sum(np.maximum(end - self._begin[series], 0) for end in (stop, earlier_stop))
        n_steps = self._known - first_step[series] + 1
        n_null = n_added - n_valid
        return total, squares, n_steps - n_null

    def _rows_a_season_before(self) -> Integers:
        """For each row; -1 where there is none."""
        actuals = self._actuals
        seasons = self._history.seasons
        if seasons.by_clock:
            local = actuals.local_times()
            return self._rows_at(physical(local), physical(seasons.earlier(local, 1)))
        places = actuals.steps
        if actuals.calendar.counts_rows and self._history.stride == 1:
            places = np.arange(len(places))
        return self._rows_at(places, places - actuals.by_series.broadcast(self._season))

    def _rows_at(self, places: Integers, wanted: Integers) -> Integers:
        return self._actuals.rows_at(places, self._actuals.by_series.codes, wanted)

    def _add_up(
        self, errors: Floats, begin: Integers, stop: Integers
    ) -> tuple[Floats, Floats, Floats]:
        """Each row is added once: to the first fold that knows it, and from there to the rest.

        `errors` is overwritten. It has one value more than the rows, for a sum to end at.
        """
        series = self._series
        continues = np.diff(series, prepend=-1) == 0
        low = np.where(continues, np.maximum(np.roll(stop, 1), begin[series]), begin[series])
        high = np.maximum(stop, low)
        edges = np.column_stack([low, high]).ravel()
        sizes = np.abs(errors, out=errors)

        def parts(values: Floats) -> Floats:
            return np.where(low < high, np.add.reduceat(values, edges)[::2], 0)

        count = (high - low).astype(float)
        if np.isnan(total := parts(sizes)).any():
            missing = np.isnan(sizes)
            sizes[missing] = 0
            total = parts(sizes)
            count = count - parts(missing.astype(float))
        np.square(sizes, out=sizes)
        squares = parts(sizes)
        if continues.any():
            total, squares, count = Groups.of(series).cumsum(np.array([total, squares, count]))
        return total, squares, count

    def _last_known(self, stop: Integers) -> tuple[Floats, Integers]:
        """Per fold: the last actual, or NaN, and its step."""
        y = self._actuals.y
        series = self._series
        row = stop - 1
        starts = self._actuals.starts[series]
        if np.isnan(y[row]).any():
            present = np.where(np.isnan(y), -1, np.arange(len(y)))
            row = np.where(row < 0, row, np.maximum.accumulate(present)[row])
        last = np.where(row >= starts, y[row], np.nan)
        step = self._actuals.step_of(series, row)
        if not self._history.fills_zeros:
            return last, step
        # A step without a row is a 0. It is the last known actual if it lies after the last row
        # with a value, and so if the steps since then outnumber the null rows.
        n_steps = self._known - np.where(row >= starts, step, self._actuals.first[series] - 1)
        is_zero = (stop > starts) & (n_steps > stop - np.maximum(row + 1, starts))
        return np.where(is_zero, 0, last), np.where(is_zero, self._known, step)
