"""`Backtest.run`: from a history and some functions to a backtest."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
import polars as pl
from tqdm import tqdm

from .._arrays import Integers
from .._calendar.columns import LAST
from .._data.columns import CUTOFF, CUTOFF_NAME, HORIZON, RUN
from .._data.forecasts import Forecasts
from .._data.frames import with_history_columns
from .._expr.columns import as_list
from .._expr.words import time_text
from .._ingest.calendars import read_calendar, time_type
from .._ingest.changes import with_options
from .._ingest.forecasts import completed, events_as_numbers, in_folds, read_history
from .._ingest.frames import require_numbers
from .._ingest.lookalikes import refuse_lookalikes
from .._ingest.seasons import read_seasons
from .._ingest.settings import Settings, is_given
from .._ingest.sorting import Keys
from .._ingest.steps import why_steps_are_unclear
from .baselines import Names, baseline_names, is_baseline, with_baseline_forecasts
from .collecting import Collector
from .inputs import fold_calls
from .outputs import Forecaster
from .schedule import Schedule

_QUIET_SECONDS = 2


def run(
    source: pl.DataFrame,
    functions: Mapping[str, Forecaster],
    schedule: Schedule,
    *,
    known: Sequence[str],
    baselines: Names,
    executor: Executor | None,
    given: Settings,
) -> Forecasts:
    if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
        raise TypeError(
            'models maps names to functions, as {"mine": lambda train, future: ...} does.'
        )
    data, cutoffs, runs = _folds(source, schedule, given)
    baseline = given.options.baseline
    wanted = baseline_names(baselines, data.seasons)
    extra = (
        baseline_names(baseline, data.seasons)
        if is_baseline(baseline) and baseline not in functions
        else []
    )
    names = [name for name in as_list([*wanted, *extra]) if name not in functions]
    if not names and not functions:
        raise ValueError("there is nothing to run. Pass models=, or some baselines=.")
    for name in functions:
        if name in data.columns:
            raise ValueError(
                f"a model cannot be named {name!r}, as a column is. Give it another name."
            )
    data = with_baseline_forecasts(data, names, schedule.window)
    options = {"baseline": baseline or (wanted[-1] if wanted else None)}
    if not functions:
        return with_options(data, options)

    collector = Collector(data, runs)
    n_calls = len(np.unique(runs)) * len(functions)
    calls = fold_calls(data, cutoffs, runs, functions, known=known, window=schedule.window)
    with tqdm(
        desc="Backtest", total=n_calls, leave=False, delay=_QUIET_SECONDS, disable=None
    ) as bar:
        for name, number, result in collector.in_turn(calls, executor):
            try:
                collector.add(name, number, result())
            except Exception as error:
                at = _when(cutoffs, number)
                cause = f"{type(error).__name__}: {error}"
                raise collector.failure(f"model {name!r} failed at {at}: {cause}") from error
            bar.update()
    try:
        return with_options(collector.as_forecasts(), options)
    except ValueError as error:
        raise collector.failure(f"all folds were run, but {error}") from None


def _when(cutoffs: pl.DataFrame, number: int) -> str:
    times = cutoffs.filter(pl.col(RUN) == number)[CUTOFF].unique()
    return (
        f"the cutoff {time_text(times[0])}"
        if len(times) == 1
        else f"the cutoffs of fold {number + 1}"
    )


def _folds(
    source: pl.DataFrame, schedule: Schedule, given: Settings
) -> tuple[Forecasts, pl.DataFrame, Integers]:
    """A backtest without models, `Schedule.cutoffs`, and the `RUN` of each fold."""
    if given.issued or given.fold or is_given((), given.cutoff):
        raise ValueError("run places the cutoffs itself, so it takes no cutoff=, issued= or fold=.")
    source = events_as_numbers(source, given.actual)
    roles = replace(given, cutoff=None).roles(source.select(pl.exclude(HORIZON, "fold")))
    require_numbers(source, roles.actual, "actual")
    past = read_history(
        source,
        Keys(roles.series, None, roles.time, time_type(source, None, roles), "the history"),
        roles,
    )
    refuse_lookalikes(past, None, roles.time)
    calendar = read_calendar(past, None, roles, given)
    seasons = read_seasons(given.season_length, roles.season, past, None, calendar)
    cutoffs = schedule.cutoffs(past, calendar, int(seasons.steps.to_numpy().min()))
    # A series that has ended has nothing left to score, unless its absent rows are 0.
    alive = cutoffs if given.gaps == "zero" else cutoffs.filter(pl.col(LAST) > pl.col(CUTOFF))
    targets, runs = schedule.targets(alive, past, calendar, roles.time)
    roles = replace(roles, fold_column=CUTOFF_NAME, fold_kind="cutoff")
    data = in_folds(
        targets,
        past,
        roles,
        calendar,
        replace(given, options=replace(given.options, baseline=None)),
        seasons,
    )
    data = with_history_columns(
        data, [*as_list(given.options.weight), *given.reference_columns(source.schema)]
    )
    data = replace(data, steps_are_unclear=why_steps_are_unclear(data, targets.times, given))
    data.require_steps()
    return completed(data, given), cutoffs, runs
