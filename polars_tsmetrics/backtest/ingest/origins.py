"""When each fold's forecasts were made: its origin, its last known step and its cutoff."""

from dataclasses import replace

import polars as pl

from ..._util.arrays import physical
from ..._util.words import describe
from ..calendar.calendar import Calendar
from ..column_names import CUTOFF, FIRST, HORIZON, ID, KNOWN, KNOWN_NAME, ORIGIN, RUN
from ..data.roles import Roles
from ..data.runs import by_run, ids_of_rows, in_cutoff_order
from .sorting import Keys, SortedRows, sort_each_row
from .targets import check_horizons


def refuse_early_targets(forecasts: SortedRows, roles: Roles) -> None:
    if roles.fold_column is None or roles.fold_kind != "cutoff":
        return
    folds = forecasts.runs
    early = folds[FIRST] <= folds[roles.fold_column].cast(folds[FIRST].dtype)
    if early.any():
        fold = folds.filter(early).head(1).join(forecasts.series, ID)
        at = describe(fold.select(*roles.fold_keys, pl.col(FIRST).alias(roles.time)))
        raise ValueError(
            f"a forecast is at or before its cutoff, at {at}. The cutoff is the last time that "
            f"the model saw: keep only the rows with a later {roles.time!r}. If the column tells "
            f"when the forecast was made, pass issued={roles.fold_column!r}."
        )


def with_origins(
    forecasts: SortedRows, roles: Roles, calendar: Calendar, every: str | int | None
) -> tuple[pl.DataFrame, pl.DataFrame, Roles]:
    """The rows, and their folds with `ORIGIN`, `KNOWN` and `CUTOFF`."""
    rows = forecasts.rows
    folds = forecasts.runs
    unknown_at_origin = roles.fold_kind == "issued" or roles.first_horizon == 0
    if roles.fold_kind == "horizon":
        unknown_at_origin = bool((physical(folds[HORIZON]) <= 0).any())
        rows, folds = _by_origin(forecasts, roles, calendar, every)
        roles = replace(roles, fold_column=RUN)
    origin = pl.col(ORIGIN)
    first = calendar.position(pl.col(FIRST))
    known = pl.min_horizontal(origin, first) - 1 if unknown_at_origin else origin
    if KNOWN_NAME in rows and rows[KNOWN_NAME].dtype == rows[roles.time].dtype:
        until = rows[KNOWN_NAME].gather(by_run(folds).firsts)
        known = pl.min_horizontal(known, calendar.position(pl.lit(until)))
    cutoff = calendar.time_at(pl.col(KNOWN))
    if roles.fold_column and roles.fold_kind == "cutoff":
        cutoff = pl.col(roles.fold_column).cast(calendar.dtype)
    folds = (
        folds.with_columns(_origin(roles, calendar).alias(ORIGIN))
        .with_columns(known.alias(KNOWN))
        .with_columns(cutoff.alias(CUTOFF))
    )
    return *in_cutoff_order(rows, folds), roles


def _origin(roles: Roles, calendar: Calendar) -> pl.Expr:
    first = calendar.position(pl.col(FIRST))
    if roles.fold_kind == "horizon":
        return pl.col(RUN)
    if roles.fold_column and roles.fold_kind == "issued":
        return calendar.holding(pl.col(roles.fold_column))
    if roles.fold_column and roles.fold_kind == "cutoff":
        return pl.min_horizontal(calendar.position(pl.col(roles.fold_column)), first - 1)
    return first - (1 if roles.first_horizon is None else roles.first_horizon)


def _by_origin(
    forecasts: SortedRows, roles: Roles, calendar: Calendar, every: str | int | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """From a run per horizon to one per `RUN`: the step of horizon 0, as that column gives it."""
    horizons = forecasts.runs[HORIZON]
    time = pl.col(roles.time).cast(calendar.dtype)
    horizon = pl.col(HORIZON)
    if horizons.dtype == pl.Duration:
        origin = calendar.position(time - horizon)
    else:
        check_horizons(horizons, calendar, every)
        origin = calendar.position(time) - horizon.cast(pl.Int64)
    ids = ids_of_rows(forecasts.runs)
    rows = forecasts.rows.hstack(forecasts.rows.with_columns(ids).select(origin.alias(RUN)))
    keys = Keys(roles.series, RUN, roles.time, calendar.dtype, "the forecasts")
    return sort_each_row(rows, ids.to_numpy(), keys, forecasts.series, forecasts.times)
