"""The actuals that lead up to each sequence, from the history or from other folds."""

import polars as pl

from ..._calendar.columns import ID, TIME
from ..._data.columns import Y
from ..._data.forecasts import Forecasts
from ..._expr.columns import number
from .sequences import STEP, Sequences

PHASE = "__tsm_phase"


def stride_of(data: Forecasts) -> int:
    """Blocks of a sum lie their own length apart."""
    return (data.summed and data.summed.block) or 1


def leading_up(data: Forecasts, sequences: Sequences, lead: int) -> pl.DataFrame:
    """`ID`, `PHASE`, `STEP`, `TIME` and `Y`, in that order. Each comes once, for all sequences."""
    stride, step = stride_of(data), pl.col(STEP)
    starts = sequences.index.select(ID, (step % stride).alias(PHASE), STEP).unique().sort(pl.all())
    first = pl.max_horizontal(step - lead * stride, step.shift().over(ID, PHASE))
    wanted = starts.select(ID, PHASE, pl.int_ranges(first, step, stride).alias(STEP)).explode(STEP)

    actuals = sequences.rows.lazy().select(ID, TIME, STEP, number(data.roles.actual).alias(Y))
    actuals = actuals.head(0 if data.folds.one_per_series else len(sequences.rows))
    if data.history is not None:
        history = data.history.only(starts[ID]).read([TIME, Y]).lazy()
        position = data.calendar.position(pl.col(TIME)).alias(STEP)
        actuals = pl.concat([history.select(ID, TIME, position, number(Y)), actuals])
    actuals = actuals.filter(pl.col(Y).is_not_null(), step >= wanted[STEP].min())
    past = (
        wanted.lazy()
        .join(actuals, [ID, STEP], how="left", maintain_order="left_right")
        .filter(pl.any_horizontal(pl.col(ID, PHASE, STEP).diff().ne_missing(0)))
    )
    if data.gaps == "zero":
        zero = pl.when(pl.col(Y).cum_count().over(ID, PHASE) > 0).then(0.0)
        past = past.with_columns(
            pl.coalesce(Y, zero), pl.coalesce(TIME, data.calendar.time_at(step))
        )
    return past.drop_nulls(Y).select(ID, PHASE, STEP, TIME, Y).collect()
