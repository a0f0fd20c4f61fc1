"""Giving each fold what was known at its cutoff."""

from dataclasses import replace

import numpy as np
import polars as pl

from ..._expr.columns import columns_of, frame_of, number
from ..._util.arrays import Groups, physical
from ..column_names import ID, KNOWN, LAST_KNOWN, LAST_STEP, SCALE, SQUARED_SCALE, TIME, TRIMMED, Y
from .forecasts import Forecasts
from .history import History
from .runs import runs_of_series
from .scales import COARSE_FLOATS, fold_scales


def with_scales(data: Forecasts, *, precision: pl.DataType | None = None) -> Forecasts:
    """Add each fold's scales and last known actual. The latter keeps no more than `precision`."""
    source = data.by_epoch or data
    if source.history is None:
        return data
    found = fold_scales(source.history, source.cuts(source.history))
    last = found[LAST_KNOWN]
    if data.summed and data.summed.lacks_actuals:
        last = last.set(found[LAST_STEP] < source.folds[KNOWN], None)
    elif (known := known_actuals(source)) is not source.history:
        last = fold_scales(known, source.cuts(known))[LAST_KNOWN]
    last = _as_stored(last, [source.history.actual_type, data.schema[data.roles.actual], precision])
    columns = [found[SCALE], found[SQUARED_SCALE], found[TRIMMED], last]
    return replace(data, folds=frame_of([*data.folds, *columns]))


def with_earlier_actuals(data: Forecasts) -> Forecasts:
    """Without a history: take `LAST_KNOWN` from earlier folds alone."""
    known = known_actuals(data)
    last = fold_scales(known, data.cuts(known))[LAST_KNOWN]
    return replace(data, folds=data.folds.with_columns(_as_stored(last, [known.actual_type])))


def known_actuals(data: Forecasts) -> History:
    """The history and, where that stops early or is lacking, the actuals of the folds."""
    if data.actuals_before_filter is not None:
        return data.actuals_before_filter
    actual = data.roles.actual
    history = data.history
    if history is None:
        ends = pl.DataFrame(schema={ID: pl.UInt32, LAST_STEP: pl.Int64})
    else:
        if data.has_one_fold_per_series or actual not in data.schema:
            return history
        ends = columns_of(history.spans, [ID, LAST_STEP])
        last_step = np.full(len(data.series), np.iinfo(np.int64).min)
        last_step[ends[ID].to_numpy()] = ends[LAST_STEP].to_numpy()
        if (data.folds[KNOWN].to_numpy() <= last_step[data.folds[ID].to_numpy()]).all():
            return history

    time = pl.col(data.roles.time).cast(data.calendar.dtype).alias(TIME)
    rows = data.read([ID, data.roles.time, actual]).select(ID, time, number(actual).alias(Y))
    rows = rows.join(ends, ID, how="left", maintain_order="left")
    rows = rows.remove(data.calendar.position(pl.col(TIME)) <= pl.col(LAST_STEP))
    rows = rows.drop(LAST_STEP).filter(pl.col(Y).is_not_nan())
    ends_at = rows[TIME].top_k(1)
    if history is not None:
        ends_at = pl.concat([history.ends_at, ends_at]).top_k(1)
        rows = pl.concat([history.read([TIME, Y]), rows], how="vertical_relaxed")
    # Of folds that disagree, the earliest cannot have seen a later revision.
    rows = rows[Groups.of(rows[ID].to_numpy(), physical(rows[TIME])).firsts]
    times = rows[TIME].unique().sort()
    if history is not None:
        times = pl.concat([history.times, times]).unique().sort()
        return replace(history.with_rows(rows), times=times, ends_at=ends_at)
    return History(
        rows=rows.drop(ID),
        runs=runs_of_series(rows),
        series=data.series,
        calendar=data.calendar,
        times=times,
        ends_at=ends_at,
        seasons=data.seasons,
        gaps=None,
        trim_zeros=True,
        actual_type=data.schema[actual],
    )


def filter_took_actuals(data: Forecasts) -> bool:
    """Whether a filter removed actuals of the remaining series that the history lacks."""
    if data.actuals_before_filter is None:
        return False
    source = data.by_epoch or data
    before = data.actuals_before_filter.only(source.folds[ID])
    after = known_actuals(replace(source, actuals_before_filter=None)).only(source.folds[ID])
    return len(after.rows) < len(before.rows)


def _as_stored(last: pl.Series, types: list[pl.DataType | None]) -> pl.Series:
    """Direction is judged at the coarsest precision that the actuals were stored in."""
    return last.cast(next((coarse for coarse in COARSE_FLOATS if coarse in types), pl.Float64()))
