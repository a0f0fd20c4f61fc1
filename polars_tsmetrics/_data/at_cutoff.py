"""Giving each fold what was known at its cutoff."""

from dataclasses import replace

import numpy as np
import polars as pl

from .._arrays import Floats, Integers, changes
from .._calendar.columns import ID, TIME
from .._expr.columns import frame_of, number
from .columns import KNOWN, LAST_KNOWN, LAST_STEP, SCALE, SQUARED_SCALE, TRIMMED, Y
from .forecasts import Forecasts
from .scales import COARSE_FLOATS, fold_scales

_NEVER = np.iinfo(np.int64).min


def with_scales(data: Forecasts, *, precision: pl.DataType | None = None) -> Forecasts:
    """Add each fold's scales and last known actual. The latter keeps no more than `precision`."""
    source = data.by_epoch or data
    history, folds = source.history, source.folds
    if history is None:
        return data
    found = fold_scales(history, folds, cutoffs_are_exact=data.roles.fold_kind == "cutoff")
    last = found[LAST_KNOWN].to_numpy()
    last_step = np.where(np.isnan(last), _NEVER, found[LAST_STEP].to_numpy())
    is_stale = last_step < folds[KNOWN].to_numpy()
    if (is_stale & ~changes(folds[ID].to_numpy())).any():
        # Where the history stops early, the actuals of earlier folds were known all the same.
        earlier, step = _earlier_actuals(source)
        last = np.where(step > last_step, earlier, last)
    # Direction is judged at the precision that the actuals were stored in.
    stored = [history.actual_type, data.schema[data.roles.actual], precision]
    dtype = next((coarse for coarse in COARSE_FLOATS if coarse in stored), pl.Float64())
    columns = [
        found[SCALE],
        found[SQUARED_SCALE],
        pl.Series(LAST_KNOWN, last, nan_to_null=True).cast(dtype),
    ]
    return replace(data, folds=frame_of([*data.folds, *columns, found[TRIMMED]]))


def with_earlier_actuals(data: Forecasts) -> Forecasts:
    """Without a history: take `LAST_KNOWN` from earlier folds alone."""
    last = pl.Series(LAST_KNOWN, _earlier_actuals(data)[0], nan_to_null=True)
    if (dtype := data.schema[data.roles.actual]) in COARSE_FLOATS:
        last = last.cast(dtype)
    return replace(data, folds=data.folds.with_columns(last))


def _earlier_actuals(data: Forecasts) -> tuple[Floats, Integers]:
    """Per fold: the last actual among earlier folds' rows that it knew, or NaN, and its step."""
    time, actual = data.roles.time, data.roles.actual
    step = data.calendar.position(pl.col(time)).alias(TIME)
    rows = data.read([ID, time, actual]).select(ID, step, number(actual).alias(Y))
    # Of folds that disagree, the earliest cannot have seen a later revision.
    rows = rows.filter(pl.col(Y).is_not_nan()).unique([ID, TIME], keep="first").sort(ID, TIME)
    found = data.folds.select(ID, KNOWN).join_asof(
        rows, left_on=KNOWN, right_on=TIME, by=ID, check_sortedness=False
    )
    return found[Y].to_numpy(), found[TIME].fill_null(_NEVER).to_numpy()
