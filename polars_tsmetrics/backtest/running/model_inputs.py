"""What a caller's model is given in each fold: only what was known at the cutoff."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
import polars as pl

from ..._expr.columns import columns_of, frame_of
from ..._util.arrays import Integers, ranges
from ..._util.words import time_text
from ..column_names import CUTOFF, ID, KNOWN, RUN, TIME, Y
from ..data.forecasts import Forecasts
from ..data.history import Actuals, History
from ..data.public_frames import with_history_columns
from ..ingest.frame_checks import require
from .model_outputs import Forecaster, Output, call
from .schedule import UNSEEN

# The model's name, the `RUN` of the fold, and the work.
FoldCall: TypeAlias = tuple[str, int, Callable[[], Output]]


def fold_calls(
    data: Forecasts,
    cutoffs: pl.DataFrame,
    runs: Integers,
    functions: Mapping[str, Forecaster],
    known: Sequence[str],
) -> Iterator[FoldCall]:
    """`cutoffs` come from `Folding.cutoffs`, and `runs` has the `RUN` of each fold."""
    roles = data.roles
    history = data.history
    assert history is not None
    future = _future(data, history, known)
    step = data.calendar.position(pl.col(CUTOFF))
    limit = data.calendar.last_time_known(step, pl.col(CUTOFF))
    cutoffs = cutoffs.with_columns(step.alias(KNOWN), limit.alias(CUTOFF))
    actuals = Actuals(history.rows, history.spans, history.calendar)
    series = np.searchsorted(actuals.ids, cutoffs[ID].to_numpy())
    steps = cutoffs[KNOWN].to_numpy()
    rows = history.rows
    if history.fills_zeros:
        actuals, rows = _with_zeros(actuals, int(steps.max()))
    # The baselines find the rows that they see by the same two calls.
    stops = actuals.stop_at(series, steps, cutoffs[CUTOFF])
    starts = actuals.starts[series]
    if cutoffs[UNSEEN].count():
        starts = actuals.stop_after(series, cutoffs[UNSEEN].to_numpy())
    rows = columns_of(rows, [TIME, Y, *history.other_columns])
    rows = rows.rename({TIME: roles.time, Y: roles.actual})
    keys = history.series[cutoffs[ID]].drop(ID)
    of_rows = data.by_fold.broadcast(runs)
    for number in np.unique(runs).tolist():
        own = np.flatnonzero(cutoffs[RUN].to_numpy() == number)
        sizes = np.maximum(stops[own] - starts[own], 0)
        train = frame_of([*keys[np.repeat(own, sizes)], *rows[ranges(starts[own], sizes)]])
        ahead = future.filter(of_rows == number)
        for name, function in functions.items():
            yield name, number, partial(call, function, name, train, ahead, roles)


def _with_zeros(actuals: Actuals, last_step: int) -> tuple[Actuals, pl.DataFrame]:
    """With a row of 0 for each absent step. A column that changes within a series is null there."""
    filled = actuals.with_zeros_until(np.maximum(actuals.last, last_step))
    by_series = actuals.by_series
    places = by_series.broadcast(filled.starts - filled.first) + actuals.steps
    source = pl.repeat(None, len(filled.rows), dtype=pl.UInt32, eager=True)
    source.scatter(places, np.arange(len(places), dtype=np.uint32))
    is_given = source.is_not_null()
    zero = pl.Series([0]).cast(actuals.rows[Y].dtype)
    columns = []
    for values in actuals.rows:
        if values.name == TIME:
            values = values.gather(source).zip_with(is_given, filled.rows[TIME].cast(values.dtype))
        elif values.name == Y:
            values = values.gather(source).zip_with(is_given, zero)
        elif values.equals(values.gather(by_series.broadcast(actuals.starts))):
            values = values.gather(filled.by_series.broadcast(actuals.starts))
        else:
            values = values.gather(source)
        columns.append(values)
    return filled, frame_of(columns)


def _future(data: Forecasts, history: History, known: Sequence[str]) -> pl.DataFrame:
    if data.roles.actual in known:
        raise ValueError(
            f"known= names what is known ahead, and the actual {data.roles.actual!r} is not. Leave "
            "it out."
        )
    keys = [*data.roles.series, data.roles.time]
    names = [require(history.other_columns, name, "known") for name in known if name not in keys]
    future = with_history_columns(data, names).read([*keys, *names])
    is_to_come = future[data.roles.time] > history.times[-1:]
    for name in names:
        if (is_lacking := is_to_come & future[name].is_null()).any():
            cutoff = data.read([CUTOFF]).filter(is_lacking).item(0, 0)
            raise ValueError(
                f"cannot use the cutoff {time_text(cutoff)}: the history ends before its targets "
                f"do, so it has no {name!r} for them. Add rows for the times to come, with "
                f"{name!r} and a null actual."
            )
    return future
