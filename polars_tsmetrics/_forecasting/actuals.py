"""All the actuals that a backtest holds, as one history."""

from dataclasses import replace

import polars as pl

from .._arrays import Groups, physical
from .._calendar.columns import ID, TIME
from .._data.columns import KNOWN, LAST_STEP, Y
from .._data.forecasts import Forecasts
from .._data.history import History
from .._data.runs import runs_of_series
from .._expr.columns import number


def known_actuals(data: Forecasts) -> History:
    """Where the history stops early or is lacking, the actuals of earlier folds were known too."""
    actual, history = data.roles.actual, data.history
    ends = pl.DataFrame(schema={ID: pl.UInt32, LAST_STEP: pl.Int64})
    if history is not None:
        ends = history.spans.select(ID, LAST_STEP)
        folds = data.folds.join(ends, ID, how="left")
        is_enough = (folds[KNOWN] <= folds[LAST_STEP]).fill_null(False).all()
        if is_enough or data.has_one_fold_per_series or actual not in data.schema:
            return history
    rows = data.read([ID, data.roles.time, actual]).select(
        ID, pl.nth(1).cast(data.calendar.dtype).alias(TIME), number(actual).alias(Y)
    )
    rows = rows.join(ends, ID, how="left", maintain_order="left").remove(
        data.calendar.position(pl.col(TIME)) <= pl.col(LAST_STEP)
    )
    rows = rows.drop(LAST_STEP).drop_nulls()
    if history is not None:
        rows = pl.concat([history.read([TIME, Y]), rows], how="vertical_relaxed")
    # Of folds that disagree, the earliest cannot have seen a later revision.
    rows = rows[Groups.of(rows[ID].to_numpy(), physical(rows[TIME])).firsts]
    times = rows[TIME].unique().sort()
    if history is None:
        settings = (
            data.series,
            data.calendar,
            times,
            data.seasons,
            None,
            True,
            data.schema[actual],
        )
        return History(rows.drop(ID), runs_of_series(rows), *settings)
    return replace(history.with_rows(rows), times=pl.concat([history.times, times]).unique().sort())
