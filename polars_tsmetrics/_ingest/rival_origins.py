"""Columns that would give other cutoffs than those taken, and rows that may be fitted values."""

from dataclasses import replace

import numpy as np
import polars as pl

from .._arrays import Groups
from .._calendar.columns import FIRST, ID, LAST, SIZE
from .._calendar.dtypes import zone_of
from .._data.columns import HORIZON, KNOWN, KNOWN_NAME, ORIGIN, RUN
from .._data.forecasts import Forecasts
from .._expr.columns import as_list, column
from .vocabulary import CUTOFF_WORDS, FOLD_WORDS, HORIZON_WORDS, ORIGIN_WORDS, words_of

_SAMPLE_FOLDS = 20


def about_rival_origins(data: Forecasts) -> str | None:
    roles, dtype = data.roles, data.calendar.dtype
    if roles.fold_kind not in (None, "horizon") or roles.first_horizon is not None:
        return None
    taken = (
        roles.time,
        roles.actual,
        roles.horizon,
        HORIZON,
        RUN,
        KNOWN_NAME,
        *(data.history.other_columns if data.history else ()),
    )
    spare = {n: t for n, t in data.rows.schema.items() if n not in taken and not t.is_nested()}
    times = [
        n
        for n, t in spare.items()
        if (t in (pl.Date, pl.Datetime) if dtype.is_temporal() else t.is_integer())
    ]
    marks = [
        n
        for n in spare
        if roles.fold_kind is None and set(words_of(n)) & (HORIZON_WORDS | FOLD_WORDS)
    ]
    if not times and not marks:
        return None
    longest = np.sort(np.argsort(-data.folds.table[SIZE].to_numpy(), kind="stable")[:_SAMPLE_FOLDS])
    rows = replace(data, rows=data.rows.take_runs(longest)).read(
        [ID, ORIGIN, roles.time, *times, *marks]
    )
    step = rows.select(data.calendar.position(column(roles.time))).to_series().to_numpy()
    for name in (name for name in as_list([*times, *marks]) if not rows[name].has_nulls()):
        values, words = rows[name], set(words_of(name))
        runs = Groups.of(rows.select(pl.struct(ID, column(name)).rle_id()).to_series().to_numpy())
        is_folds = rows[ID].n_unique() < len(runs) == rows.n_unique([ID, name])
        if name in times and (zone_of(values.dtype) is None) == (zone_of(dtype) is None):
            origin = rows.select(data.calendar.position(column(name))).to_series().to_numpy()
            leads = (step - origin)[runs.firsts]
            if roles.fold_kind == "horizon":
                is_exact = (origin == rows[ORIGIN].to_numpy()).all() and data.folds.table.select(
                    (pl.col(KNOWN) == pl.col(ORIGIN)).all()
                ).item()
                is_time = dtype.is_temporal() or bool(words & ORIGIN_WORDS)
                is_rival = is_exact and is_time and not words & CUTOFF_WORDS
            else:
                is_named = bool(words & ORIGIN_WORDS)
                is_even = (leads == leads[0]).all() and leads[0] > 0 and len(runs) < len(rows)
                is_rival = is_folds and (leads >= 0).all() and (is_named or is_even)
            if is_rival:
                return _which(name, cutoff_or_issued(name))
        if name in marks and words & HORIZON_WORDS and values.dtype.is_integer():
            origins = Groups.of(rows[ID].to_numpy(), step - values.to_numpy())
            if len(origins) > rows[ID].n_unique() and (
                origins.sizes.mean() >= 2 or values.n_unique() == 1
            ):
                return _which(name, f"horizon={name!r} if it is the steps ahead")
        if name in marks and words & FOLD_WORDS and is_folds and len(runs) < len(rows):
            return _which(name, f"fold={name!r} if it tells folds apart")
    return None


def ask_about_fitted_values(data: Forecasts, *, took_actuals: bool) -> None:
    """A model that was fitted to a history cannot have forecast it from before its first row."""
    history = data.history
    if (
        history is None
        or data.roles.states_origins
        or not (took_actuals or "trend" in data.set_aside)
    ):
        return
    both = data.folds.table.join(history.spans, ID, suffix=" past")
    starts_with_it, has_rows = pl.col(FIRST) <= pl.col(f"{FIRST} past"), pl.col(f"{SIZE} past") > 1
    goes_on = pl.col(LAST) > pl.col(f"{LAST} past")
    # Without its parts or rows to come, the history may be no more than the table of actuals.
    if 2 * len(both.filter(starts_with_it, has_rows, goes_on | ("trend" in data.set_aside))) > len(
        both
    ):
        raise ValueError(
            "the forecasts have no cutoff and start with the history, so they may be fitted "
            "values, as Prophet's "
            f"predict gives. Keep only the rows whose {data.roles.time!r} is after the training "
            "data. If all are true "
            "forecasts, pass first_horizon=1 (made at once) or horizon=1 (each one step ahead)."
        )


def cutoff_or_issued(name: str) -> str:
    return (
        f"cutoff={name!r} if it is the last time that the model saw, or issued={name!r} if it is "
        "when the forecast was made"
    )


def _which(name: str, remedy: str) -> str:
    return (
        f"the column {name!r} would give other cutoffs than those taken. Pass {remedy}. "
        "If it has no such meaning, drop it."
    )
