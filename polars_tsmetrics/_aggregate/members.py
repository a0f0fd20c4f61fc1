"""Which series belong to a sum at each cutoff and time."""

import polars as pl

from .._calendar.calendar import Calendar
from .._calendar.columns import FIRST, ID, LAST, SIZE
from .._data.columns import CUTOFF, KNOWN
from .._data.forecasts import Forecasts
from .._expr.columns import as_list, nan_to, number

STEP, DUE, _GROUP = "__tsm_step", "__tsm_due", "__tsm_group"
_A_TRIFLE = 0.02


def lives(data: Forecasts) -> pl.DataFrame:
    """The `FIRST` and `LAST` time of each `ID`. Outside them a series adds nothing to a sum."""
    spans = [data.folds.table, *([data.history.spans] if data.history else [])]
    both = pl.concat(table.select(ID, FIRST, LAST) for table in spans)
    return both.group_by(ID).agg(pl.min(FIRST), pl.max(LAST))


def without_own_history(data: Forecasts, group: pl.Series) -> pl.DataFrame:
    """The `ID` and run of each summed fold that lacks series which the summed history has.

    That history is of another sum than the fold's, so it can give it no scale and no last actual.
    """
    table, run = data.folds.table, as_list(data.roles.fold_column)
    folds = table.select(ID, *run, CUTOFF, group.gather(table[ID]).alias(_GROUP))
    runs = folds.group_by(_GROUP, *run).agg(pl.min(CUTOFF))
    lacking = runs.clear()
    if data.history is not None and not data.folds.one_per_series:
        spans = data.history.spans
        alive = spans.with_columns(group.gather(spans[ID]).alias(_GROUP)).join(runs, _GROUP)
        alive = alive.filter(pl.col(CUTOFF).is_between(FIRST, LAST))
        alive = alive.join(folds.select(ID, *run, is_in=True), [ID, *run], how="left")
        if alive["is_in"].has_nulls():
            size = nan_to(number(data.roles.actual), None).abs().mean()
            sizes = (
                data.read([ID, data.roles.actual])
                .lazy()
                .group_by(ID)
                .agg(size.alias(SIZE))
                .collect()
            )
            share = pl.col(SIZE).filter(pl.col("is_in").is_null()).sum() / pl.sum(SIZE)
            shares = alive.drop(SIZE).join(sizes, ID).group_by(_GROUP, *run).agg(share.fill_nan(0))
            lacking = shares.filter(pl.col(SIZE) > _A_TRIFLE)
    return lacking.select(pl.col(_GROUP).alias(ID), *run)


def rows_due(data: Forecasts, group: pl.Series, axis: Calendar) -> pl.DataFrame | None:
    """From which step on each sum needs how many rows; None if no row can be absent.

    A series is due in a fold that it has rows in, or folds before and after, for all of its life.
    """
    table, run = data.folds.table, as_list(data.roles.fold_column)
    table = table.with_columns(axis.position(pl.col(end)).alias(end) for end in (FIRST, LAST))
    table = table.with_columns(group.gather(table[ID]).alias(_GROUP))
    runs = table.group_by(_GROUP, *run).agg(pl.min(FIRST), pl.max(LAST), when=pl.min(KNOWN))
    ours = table.join(runs.select(_GROUP, *run, "when"), [_GROUP, *run])
    active = ours.group_by(ID, _GROUP).agg(since=pl.min("when"), until=pl.max("when"))
    life = lives(data).select(
        ID, born=axis.position(pl.col(FIRST)), ends=axis.position(pl.col(LAST))
    )
    due = (
        runs.join(active, _GROUP)
        .filter(pl.col("when").is_between("since", "until"))
        .join(life, ID)
        .with_columns(pl.max_horizontal(FIRST, "born"), pl.min_horizontal(LAST, "ends") + 1)
        .filter(pl.col(FIRST) < pl.col(LAST))
    )
    if (due[LAST] - due[FIRST]).sum() == table[SIZE].sum():
        return None
    changes = pl.concat(
        due.select(
            *run, pl.col(_GROUP).alias(ID), pl.col(edge).alias(STEP), pl.lit(change).alias(DUE)
        )
        for edge, change in ((FIRST, 1), (LAST, -1))
    )
    steps = changes.group_by(ID, *run, STEP).agg(pl.sum(DUE)).sort(STEP)
    return steps.with_columns(pl.col(DUE).cum_sum().over(ID, *run))
