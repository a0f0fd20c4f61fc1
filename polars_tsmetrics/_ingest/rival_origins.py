"""Columns that would give other cutoffs than those taken, and rows that may be fitted values."""

from dataclasses import replace

import numpy as np
import polars as pl

from .._arrays import Groups, Integers
from .._calendar.columns import FIRST, ID, LAST, SIZE
from .._calendar.dtypes import zone_of
from .._data.columns import HORIZON, KNOWN, KNOWN_NAME, ORIGIN, RUN
from .._data.forecasts import Forecasts
from .._expr.columns import as_list, column
from .vocabulary import CUTOFF_WORDS, FOLD_WORDS, HORIZON_WORDS, ORIGIN_WORDS, words_of

_SAMPLE_FOLDS = 20


def find_rival_origin(data: Forecasts) -> tuple[str, str] | None:
    """Such a column, and the question about it."""
    roles, dtype = data.roles, data.calendar.dtype
    if roles.fold_kind not in (None, "horizon") or roles.first_horizon is not None:
        return None
    taken = {roles.time, roles.actual, roles.horizon, HORIZON, RUN, KNOWN_NAME}
    taken.update(data.history.other_columns if data.history else ())
    spare = {n: t for n, t in data.rows.schema.items() if n not in taken and not t.is_nested()}
    times = [name for name, own in spare.items() if _is_like(own, dtype)]
    marks = [
        n
        for n in spare
        if roles.fold_kind is None and set(words_of(n)) & (HORIZON_WORDS | FOLD_WORDS)
    ]
    if not times and not marks:
        return None
    longest = np.sort(np.argsort(-data.folds.table[SIZE].to_numpy(), kind="stable")[:_SAMPLE_FOLDS])
    some = replace(data, rows=data.rows.take_runs(longest))
    rows = some.read([ID, ORIGIN, KNOWN, roles.time, *times, *marks])
    for name in (name for name in as_list([*times, *marks]) if not rows[name].has_nulls()):
        found = _Column(data, rows, name)
        if name in times and found.holds_origins():
            remedy = cutoff_or_issued(name)
        elif name in marks and found.holds_horizons():
            remedy = f"horizon={name!r} if it is the steps ahead"
        elif name in marks and found.holds_folds():
            remedy = f"fold={name!r} if it tells folds apart"
        else:
            continue
        return name, (
            f"the column {name!r} would give other cutoffs than those taken. Pass {remedy}. "
            "If it has no such meaning, drop it."
        )
    return None


def _is_like(dtype: pl.DataType, times: pl.DataType) -> bool:
    if not times.is_temporal():
        return dtype.is_integer()
    return dtype in (pl.Date, pl.Datetime) and (zone_of(dtype) is None) == (zone_of(times) is None)


class _Column:
    """A spare column, on a sample of the folds."""

    def __init__(self, data: Forecasts, rows: pl.DataFrame, name: str) -> None:
        self._data, self._rows, self._name, self._words = data, rows, name, set(words_of(name))
        self._ids, self._n_series = rows[ID].to_numpy(), rows[ID].n_unique()
        self._stretches = Groups.of(self._ids, rows[name].rle_id().to_numpy())

    def holds_origins(self) -> bool:
        calendar, rows, words = self._data.calendar, self._rows, self._words
        if self._data.roles.fold_kind == "horizon":
            # At horizon 0 it may be the last time known, or the first one not known.
            is_exact = (
                calendar.time_at(pl.col(KNOWN)) == column(self._name).cast(calendar.dtype)
            ).all()
            is_time = calendar.dtype.is_temporal() or bool(words & ORIGIN_WORDS)
            return is_time and not words & CUTOFF_WORDS and rows.select(is_exact).item()
        leads = (self._steps(self._data.roles.time) - self._steps(self._name))[
            self._stretches.firsts
        ]
        is_even = leads[0] > 0 and (leads == leads[0]).all() and len(leads) < len(rows)
        return bool(
            self._splits_series() and (leads >= 0).all() and (words & ORIGIN_WORDS or is_even)
        )

    def holds_horizons(self) -> bool:
        values = self._rows[self._name]
        if not (self._words & HORIZON_WORDS and values.dtype.is_integer()):
            return False
        origins = Groups.of(self._ids, self._steps(self._data.roles.time) - values.to_numpy())
        return len(origins) > self._n_series and (
            2 * len(origins) <= len(values) or values.n_unique() == 1
        )

    def holds_folds(self) -> bool:
        return (
            bool(self._words & FOLD_WORDS)
            and self._splits_series()
            and len(self._stretches) < len(self._rows)
        )

    def _splits_series(self) -> bool:
        """Whether it changes within a series, and never comes back to a value."""
        return self._n_series < len(self._stretches) == self._rows.n_unique([ID, self._name])

    def _steps(self, name: str) -> Integers:
        return self._rows.select(self._data.calendar.position(column(name))).to_series().to_numpy()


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
            f"values, as Prophet's predict gives. Keep only the rows whose {data.roles.time!r} is "
            "after the training data. If all are true forecasts, pass first_horizon=1 (made at "
            "once) or horizon=1 (each one step ahead)."
        )


def cutoff_or_issued(name: str) -> str:
    return (
        f"cutoff={name!r} if it is the last time that the model saw, or issued={name!r} if it is "
        "when the forecast was made"
    )
