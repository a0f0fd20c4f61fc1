"""Giving each fold what was known at its cutoff."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from .._arrays import Floats, Groups, Integers, changes, search_sorted
from .._calendar.columns import ID, TIME
from .._expr.columns import number
from .columns import KNOWN, LAST_KNOWN, LAST_STEP, SCALE, SQUARED_SCALE, TRIMMED
from .forecasts import Forecasts
from .panel import Batch, Panel
from .scales import COARSE_FLOATS, fold_scales

_NEVER = np.iinfo(np.int64).min


def with_scales(data: Forecasts, *, precision: pl.DataType | None = None) -> Forecasts:
    """Add each fold's scales and last known actual. The latter keeps no more than `precision`."""
    source = data.by_epoch or data
    history, folds = source.history, source.folds.table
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
    usable = all(((s > 0) & (s < math.inf)).all() for s in map(pl.Series.to_numpy, columns[:2]))
    return replace(
        data,
        rows=Panel(
            data.rows.parts,
            pl.DataFrame(
                data.rows.runs.to_dict() | {v.name: v for v in (*columns, found[TRIMMED])}
            ),
        ),
        finite=data.finite | ({SCALE, SQUARED_SCALE} if usable else set()),
    )


def with_earlier_actuals(data: Forecasts) -> Forecasts:
    """Without a history: take `LAST_KNOWN` from earlier folds alone."""
    last = pl.Series(LAST_KNOWN, _earlier_actuals(data)[0], nan_to_null=True)
    if (dtype := data.schema[data.roles.actual]) in COARSE_FLOATS:
        last = last.cast(dtype)
    return replace(data, rows=Panel(data.rows.parts, data.rows.runs.with_columns(last)))


def _earlier_actuals(data: Forecasts) -> tuple[Floats, Integers]:
    """Per fold: the last actual among earlier folds' rows that it knew, or NaN, and its step."""
    roles = data.roles

    def of_batch(batch: Batch) -> tuple[Floats, Integers]:
        ids, known = batch.runs[ID].to_numpy(), batch.runs[KNOWN].to_numpy()
        step = data.calendar.position(pl.col(roles.time)).alias(TIME)
        rows = batch.rows.select(ID, step, number(roles.actual)).filter(pl.nth(2).is_not_nan())
        series, steps, y = (values.to_numpy() for values in rows)
        # Of folds that disagree, the earliest cannot have seen a later revision.
        firsts = Groups.of(series, steps).firsts
        place = search_sorted([series[firsts], steps[firsts]], [ids, known], "right") - 1
        row = np.append(firsts, -1)[place]
        found = np.append(series, -1)[row] == ids
        return np.where(found, np.append(y, 0)[row], np.nan), np.where(
            found, np.append(steps, 0)[row], _NEVER
        )

    values, steps = zip(*data.map(of_batch, [ID, roles.time, roles.actual]), strict=True)
    return np.concatenate(values), np.concatenate(steps)
