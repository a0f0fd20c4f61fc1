"""The data as callers see it: frames under their own names."""

from collections.abc import Iterable, Sequence

import polars as pl

from ..._expr.columns import as_list, columns_of, frame_of, to_expr
from ..column_names import (
    CUTOFF,
    CUTOFF_NAME,
    HORIZON,
    ID,
    LAST_KNOWN,
    PATTERN_PREFIX,
    PHASE_NAME,
    SCALE,
    TIME,
    Y,
)
from .forecasts import Forecasts

_FOUND = "__tsm_found"


def public_names(data: Forecasts) -> list[str]:
    """The keys, the cutoff and the horizon, the actual, the models' columns, and the others."""
    roles = data.roles
    own = [name for model in data.models.values() for name in model.columns]
    names = [
        *roles.series,
        roles.time,
        *as_list(roles.fold_column),
        CUTOFF_NAME,
        HORIZON,
        roles.actual,
        *own,
    ]
    shown = {*data.columns, *own}
    if not data.has_horizons:
        shown.remove(HORIZON)
    return [
        name.removeprefix(PATTERN_PREFIX)
        for name in as_list([*names, *data.columns])
        if name in shown
    ]


def public_rows(data: Forecasts, names: Sequence[str]) -> pl.DataFrame:
    """These of the `public_names`, for all rows."""
    stored = _stored(data, names)
    return data.read(stored).rename(stored)


def rows_frame(data: Forecasts) -> pl.DataFrame:
    return public_rows(data, public_names(data))


def history_frame(data: Forecasts) -> pl.DataFrame | None:
    if (history := data.history) is None:
        return None
    rows = columns_of(history.all_rows(), [ID, TIME, Y, *history.other_columns])
    if history.stride > 1:
        phases = rows.select(
            ID, (data.calendar.position(pl.col(TIME)) % history.stride).alias(PHASE_NAME)
        )
        rows = rows.hstack(phases.drop(ID)) if phases.n_unique() > rows[ID].n_unique() else rows
    rows = rows.rename({TIME: data.roles.time, Y: data.roles.actual})
    return history.series[rows[ID]].drop(ID).hstack(rows.drop(ID))


def folds_frame(data: Forecasts) -> pl.DataFrame:
    folds = data.folds
    columns = {"scale": SCALE, "last_known": LAST_KNOWN}
    keys = [
        *data.roles.series,
        *(name for name in as_list(data.roles.fold_column) if name in data.columns),
    ]
    table = frame_of(
        [data.per_fold(name) for name in keys if name != CUTOFF_NAME]
        + [data.per_fold(CUTOFF).alias(CUTOFF_NAME)]
    )
    if data.history is None:
        return table.with_columns(pl.lit(None, pl.Float64).alias(name) for name in columns)
    return table.with_columns(scale=data.per_fold(SCALE), last_known=folds[LAST_KNOWN])


def with_history_columns(
    data: Forecasts, names: Iterable[str], *, is_for_weight: bool = False
) -> Forecasts:
    """Bring those of the columns that only the history has to the rows, by series and time.

    One that never changes within a series also holds where the history has no row. A series'
    weight is a mean, which needs no value on each row.
    """
    columns, unknown = look_up_in_history(data, names)
    if unknown and not is_for_weight:
        raise ValueError(
            f'with gaps="zero", {unknown[0]!r} is unknown where the history has no row. Those are '
            "the steps with an actual of 0, so using it would give the actual away. Give the "
            "history a row for every step, with its zeros."
        )
    return data.with_columns(columns) if columns else data


def look_up_in_history(data: Forecasts, names: Iterable[str]) -> tuple[list[pl.Series], list[str]]:
    """The columns that only the history has, along the rows.

    Also the names of those that have no value on a step whose absent row was read as 0.
    """
    history = data.history
    time = data.roles.time
    if history is None or not (
        wanted := [
            n for n in as_list(names) if n in history.other_columns and n not in data.columns
        ]
    ):
        return [], []
    step = data.calendar.position(pl.col(TIME)).alias(TIME)
    past = history.read([TIME, *wanted]).with_columns(step, pl.lit(True).alias(_FOUND))
    rows = data.read([ID, time]).rename({time: TIME}).select(ID, step)
    rows = rows.join(
        past.unique([ID, TIME], keep="last"), [ID, TIME], how="left", maintain_order="left"
    )
    is_absent_zero = rows[_FOUND].is_null() & (data.gaps == "zero")
    if is_absent_zero.any():
        is_absent_zero &= data.rows[time] <= history.times[-1:].cast(data.schema[time])
    columns = []
    unknown = []
    for name in wanted:
        values = rows[name]
        per_series = past.select(ID, name).unique()
        if rows[_FOUND].has_nulls() and not per_series[ID].is_duplicated().any():
            values = rows.select(ID).join(per_series, ID, how="left", maintain_order="left")[name]
        elif is_absent_zero.any():
            unknown.append(name)
        columns.append(values)
    return columns, unknown


def _stored(data: Forecasts, names: Sequence[str]) -> dict[str, str]:
    """The name under which each column is stored, with the caller's."""
    return {PATTERN_PREFIX + n if PATTERN_PREFIX + n in data.schema else n: n for n in names}


def columns_needed(data: Forecasts, expr: str | pl.Expr) -> list[str]:
    """Those of `to_frame()` that an expression reads: all, if it picks columns by their place."""
    meta = to_expr(expr).meta
    names = meta.root_names()
    by_place = meta.has_multiple_outputs() or not names or "cs." in str(expr)
    return as_list([*public_names(data), *names]) if by_place else names
