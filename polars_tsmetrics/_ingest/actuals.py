"""Actuals that the frame lacks, taken from the history."""

from dataclasses import replace

import numpy as np
import polars as pl

from .._calendar.columns import ID, TIME
from .._data.columns import FIRST_STEP, NOT_BEGUN, Y
from .._data.forecasts import Forecasts
from .._data.history import History

_ROW = "__tsm_row"


def with_actuals(data: Forecasts, history: History) -> Forecasts:
    """All of them if the frame has none. With `gaps="zero"`, a null without a row there is 0."""
    actual, zeros = data.roles.actual, data.gaps == "zero"
    has_column = actual in data.schema
    if has_column and (not zeros or actual in data.finite):
        return data
    step = data.calendar.position(pl.col(data.roles.time))
    ids, steps = (
        v.to_numpy() for v in data.read([ID, data.roles.time]).select(ID, step.alias(TIME))
    )
    found, has_row = history.look_up(ids, steps)
    if data.strays is not None and len(data.strays):
        # A target off its calendar has the actual of its own time, not that of its step.
        rows = data.read([ID, data.roles.time]).select(
            ID, pl.nth(1).cast(data.calendar.dtype).alias(TIME)
        )
        own = data.strays.join(
            replace(history, rows=history.given or history.rows).read([TIME, Y]),
            [ID, TIME],
            how="left",
        )
        own = rows.with_row_index(_ROW).join(own, [ID, TIME])
        found[own[_ROW]], has_row[own[_ROW]] = own[Y].cast(pl.Float64), True
    values = pl.Series(actual, found, nan_to_null=True).cast(history.actual_type)
    if has_column:
        values = data.read([actual]).to_series()
    if not zeros:
        return data.with_columns([values])
    first = np.full(len(data.series), np.iinfo(np.int64).max)
    first[history.spans[ID].to_numpy()] = history.spans[FIRST_STEP].to_numpy()
    end = data.series.select(history.end).to_series().to_numpy()[ids]
    is_absent = values.is_null().to_numpy() & ~has_row & (steps <= end)
    has_begun = first[ids] <= steps
    values = values.cast(pl.Float64) if values.dtype == pl.Null else values
    filled = values.set(pl.Series(is_absent & has_begun), 0)
    return data.with_columns([filled, pl.Series(NOT_BEGUN, is_absent & ~has_begun)])
