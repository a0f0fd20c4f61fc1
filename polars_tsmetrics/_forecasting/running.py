"""`Backtest.run`: from a history and some functions to a backtest."""

import contextlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import polars as pl
from tqdm import tqdm

from .._arrays import Groups, Integers
from .._calendar.columns import ID, LAST, TIME
from .._calendar.inference import find_calendar
from .._data.columns import CUTOFF, CUTOFF_NAME, HORIZON, RUN, SCALE
from .._data.forecasts import Forecasts
from .._data.frames import history_frame, rows_frame, with_history_columns
from .._data.history import History
from .._expr.columns import as_list, column
from .._expr.words import time_text
from .._ingest.calendars import read_calendar, time_type
from .._ingest.changes import with_options
from .._ingest.forecasts import completed, events_as_numbers, in_folds, read_history
from .._ingest.frames import Frame, no_rows, require, require_numbers
from .._ingest.lookalikes import refuse_lookalikes
from .._ingest.seasons import read_seasons
from .._ingest.settings import Settings, is_given
from .._ingest.sorting import Keys
from .adding import with_made_models
from .baselines import Names, baseline_names, is_baseline, with_baseline_forecasts
from .outputs import Forecaster, Output, call
from .schedule import Schedule

_QUIET_SECONDS = 2
# So many calls wait for an executor at a time, since each holds its own copy of the history.
_MOST_WAITING = 64


class RunError(ValueError):
    """A run that could not be finished.

    Attributes:
        forecasts: The folds that some function had finished, as `Backtest` reads them.
    """

    forecasts: pl.DataFrame


def run(
    source: Frame,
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
    names = [name for name in baseline_names(baselines, data.seasons) if name not in functions]
    if is_baseline(baseline := given.options.baseline) and baseline not in functions:
        names = baseline_names([*names, baseline or ""], data.seasons)
    if not names and not functions:
        raise ValueError("there is nothing to run. Pass models=, or some baselines=.")
    for name in (name for name in functions if name in (*data.columns, data.roles.actual)):
        raise ValueError(f"a model cannot be named {name!r}, as a column is. Give it another name.")
    data.require_settled([SCALE] * bool(names))
    data = with_baseline_forecasts(data, names, schedule.window)
    last = [
        name for name in baseline_names(baselines, data.seasons) if name in (*names, *functions)
    ][-1:]
    options = {"baseline": baseline or next(iter(last), None)}
    if not functions:
        return with_options(data, options)

    outputs = _Outputs(data, runs)
    calls = _calls(data, cutoffs, runs, functions, known=known, window=schedule.window)
    with tqdm(
        desc="Backtest",
        total=len(np.unique(runs)) * len(functions),
        leave=False,
        delay=_QUIET_SECONDS,
        disable=None,
        unit="fit",
    ) as progress:
        for name, number, result in _in_turn(calls, executor, outputs):
            try:
                outputs.add(name, number, result())
            except Exception as error:
                when = cutoffs.filter(pl.col(RUN) == number)[CUTOFF].unique()
                at = (
                    f"the cutoff {time_text(when[0])}"
                    if len(when) == 1
                    else f"the cutoffs of fold {number + 1}"
                )
                raise outputs.failure(
                    f"model {name!r} failed at {at}: {type(error).__name__}: {error}"
                ) from error
            progress.update()
    try:
        return with_options(outputs.as_forecasts(), options)
    except ValueError as error:
        raise outputs.failure(f"all folds were run, but {error}") from None


def _folds(
    source: Frame, schedule: Schedule, given: Settings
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
    if len(past.panel) == 0:
        raise no_rows("the history")
    refuse_lookalikes(past, None, roles.time)
    found = read_calendar(past, None, roles, given)
    if given.gaps == "zero" and given.every is None and found.calendar.grids is not None:
        # An item that happens to sell only on Saturdays is still a daily series.
        found = replace(
            found, calendar=find_calendar(past.times, past.times.clear(), past.panel.runs)
        )
    seasons = read_seasons(given.season_length, roles.season, past, None, found)
    cutoffs = schedule.cutoffs(past, found.calendar, int(seasons.steps.to_numpy().min()))
    # A series that has ended has nothing left to score, unless its absent rows are 0.
    alive = cutoffs if given.gaps == "zero" else cutoffs.filter(pl.col(LAST) > pl.col(CUTOFF))
    targets, runs = schedule.targets(alive, past, found.calendar, roles.time)
    roles = replace(roles, fold_column=CUTOFF_NAME, fold_kind="cutoff")
    data = in_folds(
        targets,
        past,
        roles,
        found,
        replace(given, options=replace(given.options, baseline=None)),
        seasons,
    )
    data = with_history_columns(
        data, [*as_list(given.options.weight), *given.reference_columns(source.collect_schema())]
    )
    return (
        completed(data, targets.times, given, took_actuals=True, found_models=False),
        cutoffs,
        runs,
    )


_Call: TypeAlias = tuple[str, int, Callable[[], Output]]


def _calls(
    data: Forecasts,
    cutoffs: pl.DataFrame,
    runs: Integers,
    functions: Mapping[str, Forecaster],
    *,
    known: Sequence[str],
    window: int | None,
) -> Iterator[_Call]:
    roles, past = data.roles, history_frame(data)
    assert data.history is not None and past is not None
    future = _future(data, data.history, known)
    ids = (data.history.given or data.history.rows).ids()
    marks = pl.DataFrame([ids, past[roles.time].alias(TIME)])
    of_rows = data.rows.by_run.broadcast(runs)
    for number in np.unique(runs).tolist():
        own = cutoffs.filter(pl.col(RUN) == number)
        cutoff = pl.lit(own[CUTOFF].clear(len(data.series)).scatter(own[ID], own[CUTOFF])).gather(
            pl.col(ID)
        )
        is_seen = pl.col(TIME) <= cutoff
        if window is not None:
            is_seen &= (
                data.calendar.position(pl.col(TIME)) > data.calendar.position(cutoff) - window
            )
        train, ahead = (
            past.filter(marks.select(is_seen).to_series()),
            future.filter(of_rows == number),
        )
        for name, function in functions.items():
            yield name, number, partial(call, function, name, train, ahead, roles)


def _future(data: Forecasts, history: History, known: Sequence[str]) -> pl.DataFrame:
    if data.roles.actual in known:
        raise ValueError(
            f"known= names what is known ahead, and the actual {data.roles.actual!r} is not. Leave "
            "it out."
        )
    keys = [*data.roles.series, data.roles.time]
    names = [require(history.other_columns, name, "known") for name in known if name not in keys]
    future = with_history_columns(data, names).read([*keys, *names])
    if history.gaps == "zero" and names:
        rows = data.read([ID, data.roles.time]).select(
            ID, data.calendar.position(pl.nth(1)).alias(TIME)
        )
        _, has_row = history.look_up(rows[ID].to_numpy(), rows[TIME].to_numpy())
        for name in (name for name in names if future[name].filter(~has_row).has_nulls()):
            raise ValueError(
                f"the history has {name!r} only where it has a row, so its nulls would tell the "
                "models when nothing "
                "is sold. Give the history a row for every step, with its zeros."
            )
    return future


def _in_turn(
    calls: Iterator[_Call], executor: Executor | None, outputs: "_Outputs"
) -> Iterator[_Call]:
    if executor is None:
        yield from calls
        return
    waiting = outputs.waiting
    for name, number, work in calls:
        waiting.append((name, number, executor.submit(work)))
        if len(waiting) == _MOST_WAITING:
            name, number, future = waiting.popleft()
            yield name, number, future.result
    while waiting:
        name, number, future = waiting.popleft()
        yield name, number, future.result


class _Outputs:
    """What the functions have returned so far."""

    def __init__(self, data: Forecasts, runs: Integers) -> None:
        self._data, self._of_rows = data, data.rows.by_run.broadcast(runs)
        self._outputs: defaultdict[str, dict[int, Output]] = defaultdict(dict)
        self.waiting: deque[tuple[str, int, Future[Output]]] = deque()

    def add(self, name: str, number: int, output: Output) -> None:
        first = next(iter(self._outputs[name].values()), output)
        if output.models != first.models:
            raise ValueError(
                f"it returned the columns {output.columns.columns}, and before "
                f"{first.columns.columns}. Return the same for every fold."
            )
        others = [
            *self._data.all_models,
            *(
                m
                for n, own in self._outputs.items()
                if n != name
                for m in next(iter(own.values()), output).models
                if own
            ),
        ]
        for model in (model for model in output.models if model in others):
            raise ValueError(
                f"it returned a model {model!r}, and the backtest has one already. Rename its "
                "column."
            )
        self._outputs[name][number] = output

    def as_forecasts(self) -> Forecasts:
        data, by_run = self._data, Groups.of(self._of_rows)
        order = np.arange(len(self._of_rows)) if by_run.order is None else by_run.order
        places = dict(
            zip(
                self._of_rows[by_run.firsts].tolist(),
                np.split(order, by_run.bounds[1:-1]),
                strict=True,
            )
        )
        for outputs in filter(None, self._outputs.values()):
            rows = np.concatenate([places[number] for number in outputs])
            source = pl.repeat(None, len(order), dtype=pl.UInt32, eager=True).scatter(
                rows, np.arange(len(rows), dtype=np.uint32)
            )
            columns = pl.concat(
                [
                    output.columns.select(
                        column(n) for n in next(iter(outputs.values())).columns.columns
                    )
                    for output in outputs.values()
                ],
                how="vertical_relaxed",
            )
            models, seconds = (
                next(iter(outputs.values())).models,
                sum(output.seconds for output in outputs.values()),
            )
            data = with_made_models(
                data,
                {v.name: v.gather(source) for v in columns},
                models,
                dict.fromkeys(models, seconds),
            )
        return data

    def failure(self, message: str) -> RunError:
        """Calls that have not begun are called off, and those that have ended are kept."""
        for name, number, future in self.waiting:
            if future.done() and not future.cancelled() and future.exception() is None:
                with contextlib.suppress(ValueError):
                    self.add(name, number, future.result())
            future.cancel()
        error = RunError(
            f"{message.rstrip('.')}. The finished folds are in this error's `forecasts`."
        )
        finished = [number for outputs in self._outputs.values() for number in outputs]
        error.forecasts = (
            rows_frame(self.as_forecasts())
            .lazy()
            .collect()
            .filter(np.isin(self._of_rows, finished))
        )
        return error
