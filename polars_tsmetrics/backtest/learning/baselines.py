"""The simple forecasts that any model should beat, from what each fold knew."""

import itertools
import re
import string
import time
from collections.abc import Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
import polars as pl

from ..._expr.columns import as_list
from ..._util.arguments import unknown
from ..._util.arrays import Floats, Groups, Integers, physical, quietly, ranges
from ..._util.words import counted
from ..calendar.seasons import Seasons
from ..calendar.units import local_time
from ..column_names import CUTOFF, ID, KNOWN, LAST_STEP, TIME
from ..data.at_cutoff import known_actuals
from ..data.availability import Availability
from ..data.forecasts import Forecasts
from ..data.history import Actuals, History
from ..data.models import Lineage, Model
from ..editing.options import with_options
from .adding import with_made_models

_NAME = re.compile(r"Naive|SeasonalNaive|Drift|Mean([1-9]\d*)?")
_RULES = {
    "Naive": "repeats the last known value",
    "SeasonalNaive": "repeats the value from one season before",
    "Drift": "extends the line from the first value to the last",
    "Mean": "repeats the mean of past values",
}
Names: TypeAlias = str | Sequence[str] | None


def is_baseline(name: str | None) -> bool:
    return isinstance(name, str) and _NAME.fullmatch(name) is not None


def baseline_names(names: Names, seasons: Seasons) -> list[str]:
    if names is None:
        return ["Naive", "SeasonalNaive"] if seasons.any else ["Naive"]
    for name in as_list(names):
        if not is_baseline(name):
            raise ValueError(
                unknown("baseline", name, ["Naive", "SeasonalNaive", "Drift", "Mean", "Mean28"])
            )
    if "SeasonalNaive" in as_list(names) and not seasons.any:
        raise ValueError(
            'SeasonalNaive needs a season: give Backtest season_length=, as 7 or "1w".'
        )
    return as_list(names)


def with_baselines(data: Forecasts, names: Names) -> Forecasts:
    """Those that the backtest has are kept. Without a baseline, the last one becomes that."""
    if data.history is None:
        raise ValueError("baselines are made from the history. Give Backtest history=.")
    if data.summed and data.summed.block:
        raise ValueError(
            "add the baselines first, and then sum them over blocks with aggregate(steps=...)."
        )
    if data.summed and data.summed.lacks_actuals:
        raise ValueError(
            "the history stops early, and a filter took the later actuals that a baseline starts "
            "from. Call aggregate first, and filter after it."
        )
    data.require_steps()
    if not data.knows_origins and _history_runs_on(data, data.history):
        raise ValueError(
            "a baseline starts from the last actual known, and nothing says when the forecasts "
            "were made. Pass horizon=1 if each row was forecast one step ahead, or "
            "first_horizon=1 if all were made at once."
        )
    wanted = baseline_names(names, data.seasons)
    more = with_baseline_forecasts(data, [name for name in wanted if name not in data.all_models])
    n_lost = Availability.of(data).n_series_shared - Availability.of(more).n_series_shared
    if data.options.rows is None and n_lost:
        raise ValueError(
            f"no history precedes the forecasts of {counted(n_lost, 'series')}, so a baseline "
            "lacks those, and no model would be scored on them. Filter those series out, or pass "
            'rows="common" to accept that, or rows="own" to score each model on its own rows.'
        )
    baseline = data.options.baseline or (wanted[-1] if wanted else None)
    return with_options(more, {"models": as_list([*more.models, *wanted]), "baseline": baseline})


@quietly
def with_baseline_forecasts(
    data: Forecasts, names: Sequence[str], unseen: Integers | None = None
) -> Forecasts:
    """With a window, `unseen` has the last step before it, for each fold."""
    source = data.by_epoch or data
    if not names or source.history is None:
        return data
    history = known_actuals(source)
    rows = source.read([data.roles.time]).to_series().alias(TIME)
    bounds = source.by_fold.bounds
    columns = {name: np.full(len(rows), np.nan) for name in names}
    folds = source.cuts(history)
    seconds = dict.fromkeys(names, 0.0)
    for actuals in history.as_arrays():
        numbers, series = actuals.match(folds[ID].to_numpy())
        if len(numbers) == 0:
            continue
        targets = Groups.of_sizes(bounds[numbers + 1] - bounds[numbers])
        is_stretch = numbers[-1] - numbers[0] < len(numbers)
        places = (
            slice(bounds[numbers[0]], bounds[numbers[-1] + 1])
            if is_stretch
            else ranges(bounds[numbers], targets.sizes)
        )
        own_unseen = None if unseen is None else unseen[numbers]
        past = _Past(history, actuals, folds[numbers], series, own_unseen)
        for name in names:
            start = time.perf_counter()
            columns[name][places] = past.forecast(name, rows[places], targets)
            seconds[name] += time.perf_counter() - start
    models = {}
    for name in names:
        meaning = f"a simple rule that {_RULES[name.rstrip(string.digits)]}"
        lineage = Lineage(meaning, is_baseline=True, seconds=seconds[name])
        models[name] = Model(name).with_lineage(lineage)
    return with_made_models(data, columns, models)


class _Past:
    """Some series of the history, and the stretch of them that each fold sees."""

    def __init__(
        self,
        history: History,
        actuals: Actuals,
        folds: pl.DataFrame,
        series: Integers,
        unseen: Integers | None,
    ) -> None:
        self._series = series
        self._known = folds[KNOWN].to_numpy()
        if history.fills_zeros:
            ends = actuals.last.copy()
            np.maximum.at(ends, series, self._known)
            actuals = actuals.with_zeros_until(ends)
        self._actuals = actuals
        self._seasons = history.seasons
        self._has_value = np.isfinite(actuals.y)
        self._n_before = np.concatenate([[0], np.cumsum(self._has_value)])
        self._stop = actuals.stop_at(series, self._known, folds[CUTOFF])
        self._start = (
            actuals.starts[series] if unseen is None else actuals.stop_after(series, unseen)
        )

    def forecast(self, name: str, times: pl.Series, targets: Groups) -> Floats:
        """Where a rule finds nothing to go by, the last value stands in."""
        first, last = self._ends
        y = np.append(self._actuals.y, np.nan)
        if name == "Naive":
            return targets.broadcast(y[last])
        if name.startswith("Mean"):
            mean = self._mean(int(name[4:]) if name[4:] else None)
            return targets.broadcast(np.where(np.isnan(mean), y[last], mean))
        rows = pl.DataFrame(
            [times, pl.Series(ID, targets.broadcast(self._actuals.ids[self._series]))]
        )
        steps = rows.select(self._actuals.calendar.position(pl.col(TIME))).to_series().to_numpy()
        if name == "SeasonalNaive":
            found = self._a_season_before(rows, steps, targets)
            return y[np.where(found >= 0, found, targets.broadcast(last))]
        start, end = (self._actuals.step_of(self._series, row) for row in (first, last))
        slope = (y[last] - y[first]) / np.maximum(end - start, 1)
        return np.asarray(
            targets.broadcast(y[last]) + targets.broadcast(slope) * (steps - targets.broadcast(end))
        )

    @cached_property
    def _ends(self) -> tuple[Integers, Integers]:
        """Per fold: the first and the last row with a value; -1 if it sees none."""
        rows = np.append(np.flatnonzero(self._has_value), -1)
        low = self._n_before[self._start]
        high = self._n_before[self._stop]
        return np.where(low < high, rows[low], -1), np.where(low < high, rows[high - 1], -1)

    def _mean(self, n_steps: int | None) -> Floats:
        actuals = self._actuals
        start = self._start
        if n_steps is not None:
            start = np.maximum(start, actuals.stop_after(self._series, self._known - n_steps))
        sums = actuals.by_series.cumsum(np.where(self._has_value, actuals.y, 0))
        before, upto = (
            np.where(row > actuals.starts[self._series], sums[row - 1], 0)
            for row in (start, self._stop)
        )
        n = self._n_before[self._stop] - self._n_before[start]
        return np.where(n > 0, (upto - before) / n, np.nan)

    def _a_season_before(self, rows: pl.DataFrame, steps: Integers, targets: Groups) -> Integers:
        """Per target: the latest row with a value that its fold sees, whole seasons before it."""
        actuals = self._actuals
        by_clock = self._seasons.by_clock
        series, first, last = (targets.broadcast(own) for own in (self._series, *self._ends))
        season = self._seasons.steps.to_numpy()[actuals.ids][series]
        latest = steps + (targets.broadcast(self._known) - steps) // season * season
        places = physical(actuals.local_times()) if by_clock else actuals.steps
        if by_clock:
            clock = rows.select(local_time(actuals.calendar.unit, pl.col(TIME))).to_series()
        found = np.full(len(steps), -1)
        # With a season of one step, the last value is the answer.
        left = np.flatnonzero((last >= 0) & ((season > 1) | by_clock))
        for back in itertools.count():
            if len(left) == 0:
                break
            if by_clock:
                wanted = physical(self._seasons.earlier(clock.gather(left), back + 1))
            else:
                wanted = latest[left] - back * season[left]
            if by_clock or actuals.has_gaps:
                row = actuals.rows_at(places, series[left], wanted)
            else:
                row = wanted + (actuals.starts - actuals.first)[series[left]]
            is_seen = (
                (row >= first[left]) & (row <= last[left]) & self._has_value.take(row, mode="clip")
            )
            found[left] = np.where(is_seen, row, -1)
            left = left[~is_seen & (wanted >= places[first[left]])]
        return found


def _history_runs_on(data: Forecasts, history: History) -> bool:
    """If it stops where the forecasts begin, they were made at once."""
    both = data.folds.select(ID, KNOWN).join(history.spans, ID)
    return bool((both[LAST_STEP] > both[KNOWN]).any())
