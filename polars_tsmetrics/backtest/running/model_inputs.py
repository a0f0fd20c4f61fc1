"""What a caller's model is given in each fold: only what was known at the cutoff."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
import polars as pl

from ..._util.arrays import Integers
from ..._util.words import time_text
from ..column_names import CUTOFF, ID, RUN, TIME
from ..data.forecasts import Forecasts
from ..data.history import History
from ..data.public_frames import history_frame, with_history_columns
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
    past = history_frame(data)
    assert data.history is not None and past is not None
    future = _future(data, data.history, known)
    marks = data.history.all_rows().select(ID, TIME)
    of_rows = data.by_fold.broadcast(runs)
    for number in np.unique(runs).tolist():
        own = data.series.select(ID).join(cutoffs.filter(pl.col(RUN) == number), ID, how="left")
        own = own.sort(ID)
        is_seen = pl.col(TIME) <= pl.lit(own[CUTOFF]).gather(pl.col(ID))
        if own[UNSEEN].count():
            step = data.calendar.position(pl.col(TIME))
            is_seen &= step > pl.lit(own[UNSEEN]).gather(pl.col(ID))
        train = past.filter(marks.select(is_seen).to_series())
        ahead = future.filter(of_rows == number)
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
    is_to_come = future[data.roles.time] > history.times[-1:]
    for name in names:
        if (is_lacking := is_to_come & future[name].is_null()).any():
            cutoff = data.read([CUTOFF]).filter(is_lacking).item(0, 0)
            raise ValueError(
                f"cannot use the cutoff {time_text(cutoff)}: the history ends before its targets "
                f"do, so it has no {name!r} for them. Add rows for the times to come, with "
                f"{name!r} and a null actual."
            )
    if history.gaps == "zero" and names:
        rows = data.read([ID, data.roles.time]).select(
            ID, data.calendar.position(pl.nth(1)).alias(TIME)
        )
        _, has_row = history.look_up(rows[ID].to_numpy(), rows[TIME].to_numpy())
        for name in names:
            if future[name].filter(~has_row).has_nulls():
                raise ValueError(
                    f"{name!r} is null where the history has no row, which would tell the models "
                    "that the actual there is 0. Give the history a row for every step, with "
                    "its zeros."
                )
    return future
