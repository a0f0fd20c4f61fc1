"""What `by=` asks to group by."""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import TypeAlias

import numpy as np
import polars as pl

from ..._expr.columns import as_list, column, columns_of, columns_read, frame_of, to_expr
from ..._util.arguments import unknown
from ..._util.arrays import Integers, changes, pack, physical
from ..column_names import ID
from ..data.forecasts import Forecasts
from ..data.public_frames import with_history_columns

ByArgument: TypeAlias = str | pl.Expr | Sequence[str | pl.Expr] | None
MODEL, GROUP = "model", "__tsm_group"
# As Enums, the names sort in the order of the calendar.
_WEEKDAYS = pl.Series(calendar.day_name[:], dtype=pl.Enum(calendar.day_name[:]))
_MONTHS = pl.Series(calendar.month_name[1:], dtype=pl.Enum(calendar.month_name[1:]))


@dataclass(frozen=True, eq=False)
class Grouping:
    """The group of each row or, if no fold is split, of each fold. By default all are one."""

    keys: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(height=1))
    """A row per group, in order."""
    of_folds: Integers | None = None
    of_rows: Integers | None = None
    selects_by_actual: bool = False
    """Whether the actual picks a group's rows from a series. A lean to that side then wins."""

    @classmethod
    def of(cls, data: Forecasts, by: ByArgument) -> "Grouping":
        given = [part_of_time(data, key) for key in by_entries(by)]
        if not given:
            return cls()
        reads = as_list(name for key in given for name in columns_read(key))
        names = [key for key in given if isinstance(key, str)]
        data = with_history_columns(data, reads)
        for name in names:
            _check_name(data, name)
        if len(names) == len(given) and all(map(data.is_per_fold, names)):
            return cls._of_folds(data, names)
        exprs = [to_expr(key) for key in given]
        reads = data.columns if any(expr.meta.has_multiple_outputs() for expr in exprs) else reads

        rows = data.read(reads or [ID])
        columns = [values for expr in exprs for values in rows.select(expr)]
        refuse_repeated_names([values.name for values in columns])
        columns = [v.new_from_index(0, len(rows)) if len(v) == 1 else v for v in columns]
        keys, codes = factorize(pl.DataFrame(height=len(rows)).with_columns(columns))
        by_actual = data.roles.actual in reads and (changes(codes) & ~changes(data.ids())).any()
        return cls(keys, of_rows=codes, selects_by_actual=bool(by_actual))

    def per_row(self, data: Forecasts) -> Integers:
        """The group of each row, however it is held."""
        if self.of_folds is not None:
            return data.by_fold.broadcast(self.of_folds)
        return np.zeros(len(data.rows), np.uint8) if self.of_rows is None else self.of_rows

    @classmethod
    def _of_folds(cls, data: Forecasts, names: list[str]) -> "Grouping":
        n = len(series := list(data.roles.series))
        if not n or names[:n] != series:
            return cls(*factorize(frame_of([data.per_fold(name) for name in names])))
        # Series are numbered in the order of their keys, and numbers are faster to sort.
        if len(names) == n:
            by_series = data.folds_by_series
            keys = columns_of(data.series, series)
            if len(by_series) < len(keys):
                keys = keys[data.folds[ID].gather(by_series.firsts)]
            return cls(keys, by_series.codes)
        keys, codes = factorize(frame_of([data.per_fold(name) for name in (ID, *names[n:])]))
        return cls(data.series[keys[ID]].drop(ID).hstack(keys.drop(ID)), codes)


def parts_of_time(data: Forecasts) -> dict[str, pl.Expr]:
    """The target's "hour", "weekday" and "month", if the times have such."""
    if not data.calendar.dtype.is_temporal():
        return {}
    time = column(data.roles.time).dt
    parts = {
        "hour": time.hour(),
        "weekday": pl.lit(_WEEKDAYS).gather(time.weekday() - 1),
        "month": pl.lit(_MONTHS).gather(time.month() - 1),
    }
    return {name: part.alias(name) for name, part in parts.items()}


def part_of_time(data: Forecasts, key: str | pl.Expr) -> str | pl.Expr:
    """The part of time that the key names, unless a column has that name. Else the key."""
    others = data.history.other_columns if data.history else []
    if not isinstance(key, str) or key in (*data.columns, *others):
        return key
    return parts_of_time(data).get(key, key)


def by_entries(by: ByArgument) -> list[str | pl.Expr]:
    """Plain columns as names, each once, and the other expressions."""
    entries: list[str | pl.Expr] = []
    for key in [by] if isinstance(by, str | pl.Expr) else by or ():
        key = key.meta.output_name() if isinstance(key, pl.Expr) and key.meta.is_column() else key
        if not any(isinstance(key, str) and isinstance(e, str) and e == key for e in entries):
            entries.append(key)
    return entries


def factorize(rows: pl.DataFrame) -> tuple[pl.DataFrame, Integers]:
    """The distinct rows in order, and the number of each row among them."""
    if all(v.dtype.to_python() in (int, date) and not v.has_nulls() for v in rows) and len(rows):
        key = pack(*map(physical, rows))
        if key.max() <= 4 * len(key):
            # Few enough to be counted off, which beats hashing.
            firsts = np.full(key.max() + 1, -1)
            firsts[key] = np.arange(len(key))
            numbers = np.cumsum(firsts >= 0, dtype=np.uint32) - 1
            return rows[firsts[firsts >= 0]], numbers.astype(np.min_scalar_type(numbers[-1]))[key]
    keys = rows.lazy().unique().sort(pl.all(), nulls_last=True).collect()
    numbered = keys.lazy().with_row_index(GROUP)
    found = rows.lazy().join(
        numbered, rows.columns, how="left", nulls_equal=True, maintain_order="left"
    )
    return keys, found.select(GROUP).collect().to_series().to_numpy()


def with_keys(keys: pl.DataFrame, groups: Integers, columns: Sequence[pl.Series]) -> pl.DataFrame:
    """A result: the keys of each row's group, then its other columns."""
    refuse_repeated_names([*keys.columns, *(values.name for values in columns)])
    return frame_of([*(keys[groups] if keys.width else ()), *columns])


def refuse_repeated_names(names: Sequence[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise ValueError(
                f"the result would have two columns named {name!r}. Rename that column of the "
                "forecasts or that metric, or give the expression an .alias(...)."
            )


def _check_name(data: Forecasts, name: str) -> None:
    if name in data.models and name in data.schema:
        raise ValueError(
            f"cannot group by {name!r}, which is being scored as a model. "
            "Name the real models with Backtest(..., models=[...])."
        )
    if name not in (*data.columns, ID):
        others = data.history.other_columns if data.history else []
        message = unknown("by column", name, [*data.columns, *others])
        if data.summed:
            message += (
                " A sum keeps only the columns that are constant within it: to keep another, add "
                "it to those that you sum to."
            )
        raise ValueError(message)
