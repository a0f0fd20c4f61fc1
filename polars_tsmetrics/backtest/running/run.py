"""`Backtest.run`: from a history and some functions to a backtest."""

from collections.abc import Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from dataclasses import replace

import polars as pl
from tqdm import tqdm

from ..._expr.columns import as_list
from ..._util.words import time_text
from ..column_names import CUTOFF, CUTOFF_NAME, HORIZON, RUN
from ..data.forecasts import Forecasts
from ..data.public_frames import with_history_columns
from ..editing.options import with_options
from ..ingest.frame_checks import require_numbers
from ..ingest.lookalikes import refuse_lookalikes
from ..ingest.read_calendar import read_calendar, time_type
from ..ingest.read_forecasts import completed, events_as_numbers, in_folds, read_history
from ..ingest.read_seasons import read_seasons
from ..ingest.settings import Settings, is_given
from ..ingest.sorting import Keys
from ..ingest.unclear_steps import why_steps_are_unclear
from ..learning.baselines import Names, baseline_names, is_baseline, with_baseline_forecasts
from .collecting import Collector
from .model_inputs import fold_calls
from .model_outputs import Forecaster
from .schedule import UNSEEN, Folding, Schedule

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
    if isinstance(executor, ProcessPoolExecutor):
        _refuse_fork(executor)
    data, cutoffs, folds = _folds(source, schedule, given)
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
                f"a model cannot be named {name!r}: a column has that name. Give it another name."
            )
    unseen = None if schedule.window is None else folds[UNSEEN].to_numpy()
    data = with_baseline_forecasts(data, names, unseen)
    options = {"baseline": baseline or (wanted[-1] if wanted else None)}
    if not functions:
        return with_options(data, options)

    runs = folds[RUN].to_numpy()
    collector = Collector(data, runs)
    calls = collector.in_turn(fold_calls(data, cutoffs, runs, functions, known), executor)
    n_calls = folds[RUN].n_unique() * len(functions)
    progress = tqdm(calls, "Backtest", n_calls, leave=False, delay=_QUIET_SECONDS, disable=None)
    try:
        for name, number, result in progress:
            try:
                collector.add(name, number, result())
            except BrokenExecutor:
                raise
            except Exception as error:
                at = _when(cutoffs, number)
                cause = f"{type(error).__name__}: {error}"
                raise collector.failure(f"model {name!r} failed at {at}: {cause}") from error
    except BrokenExecutor as error:
        # Every waiting call fails with it, so nothing tells which model was the cause.
        raise collector.failure(
            "a worker of the executor died, as when memory runs out. To find the model at fault, "
            "run without executor="
        ) from error
    except KeyboardInterrupt as interrupt:
        interrupt.forecasts = collector.stop()  # type: ignore[attr-defined]
        interrupt.add_note("This exception's `forecasts` has the finished folds.")
        raise
    try:
        return with_options(collector.as_forecasts(), options)
    except ValueError as error:
        raise collector.failure(f"all folds were run, but {error}") from None


def _refuse_fork(executor: ProcessPoolExecutor) -> None:
    if executor._mp_context and executor._mp_context.get_start_method() == "fork":
        raise ValueError(
            "Polars hangs in a forked process. Start the workers by spawn: "
            'ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")).'
        )


def _when(cutoffs: pl.DataFrame, number: int) -> str:
    times = cutoffs.filter(pl.col(RUN) == number)[CUTOFF].unique()
    return (
        f"the cutoff {time_text(times[0])}"
        if len(times) == 1
        else f"the cutoffs of fold {number + 1}"
    )


def _folds(
    source: pl.DataFrame, schedule: Schedule, given: Settings
) -> tuple[Forecasts, pl.DataFrame, pl.DataFrame]:
    """A backtest without models, the table of `Folding.cutoffs`, and its rows that are folds."""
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
    folding = Folding(schedule, past, calendar, roles)
    cutoffs = folding.cutoffs(int(seasons.steps.to_numpy().min()))
    targets, folds = folding.targets(cutoffs, keep_ended=given.gaps == "zero")
    roles = replace(roles, fold_column=CUTOFF_NAME, fold_kind="cutoff")
    data = in_folds(
        targets,
        past,
        roles,
        calendar,
        replace(given, options=replace(given.options, baseline=None)),
        seasons,
    )
    data = with_history_columns(data, as_list(given.options.weight), is_for_weight=True)
    data = with_history_columns(data, given.reference_columns(source.schema))
    data = replace(data, steps_are_unclear=why_steps_are_unclear(data, past.times, given))
    data.require_steps()
    return completed(data, given), cutoffs, folds
