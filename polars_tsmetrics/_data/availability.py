"""Which rows have an actual, and which models forecast them."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from .._arrays import Flags, Groups, Integers
from .._calendar.columns import ID
from .._expr.columns import as_list, is_all_finite, number
from .forecasts import Forecasts
from .panel import Batch, Panel


def present(values: pl.Series) -> Flags:
    """Where a column has a value: a number other than NaN, or at least one draw."""
    if values.dtype.is_nested():
        return (values.list.len() > 0).fill_null(False).to_numpy()
    if values.dtype.is_float() and math.isnan(values.sum()):
        return np.asarray(~np.isnan(values.to_numpy()))
    return values.is_not_null().to_numpy()


def all_of(data: Forecasts, rows: pl.DataFrame, names: Iterable[str]) -> Flags:
    """Where the rows have all these columns."""
    flags = np.ones(len(rows), bool)
    for name in (name for name in names if name not in data.finite):
        flags &= present(rows.get_column(name))
    return flags


def finite_columns(rows: Panel, names: Iterable[str]) -> frozenset[str]:
    """Those of the columns that hold only finite numbers."""
    whole = [
        name for name in as_list(names) if name in rows.schema and rows.schema[name].is_numeric()
    ]
    for part in rows.parts:
        unsure = part.read([name for name in whole if name not in part.finite])
        whole = [n for n in whole if n in part.finite or is_all_finite(unsure.get_column(n))]
    return frozenset(whole)


def point_columns(data: Forecasts) -> dict[str, list[str]]:
    """Per model, the column that tells whether it forecast a row."""
    return {name: [model.forecast or model.columns[0]] for name, model in data.models.items()}


def count_actuals(data: Forecasts) -> int:
    actual = data.roles.actual
    if actual in data.finite:
        return len(data.rows)
    if actual not in data.schema:
        return 0
    return sum(data.map(lambda batch: int(present(batch.rows[actual]).sum()), [actual]))


def fraction_of_zeros(data: Forecasts) -> float:
    """Among the actuals."""
    actual = data.roles.actual
    if actual not in data.schema:
        return 0.0
    zeros = (part.read([actual]).select((number(actual) == 0).sum()) for part in data.rows.parts)
    return float(sum(count.item() for count in zeros) / max(count_actuals(data), 1))


@dataclass(frozen=True)
class Availability:
    """A row is "offered" if it has an actual and some model's forecast, and "shared" with all."""

    n_scorable: int
    n_shared: int
    n_series_scorable: int
    n_series_shared: int
    n_forecasts: dict[str, int]
    """Per model: its forecasts, with an actual or without."""
    n_lacking: dict[str, int]
    """Per model: the offered rows that it lacks."""

    @classmethod
    def of(
        cls, data: Forecasts, columns: Mapping[str, Sequence[str]] | None = None
    ) -> "Availability":
        """`columns` are what each model must have for a row; by default its point forecast."""
        own, actual = columns or point_columns(data), data.roles.actual
        unsure = {actual, *itertools.chain(*own.values())} - data.finite
        if actual not in data.schema:
            data = data.with_columns(
                [pl.repeat(None, len(data.rows), dtype=pl.Float64, eager=True).alias(actual)]
            )
        if not unsure:
            n, n_series = len(data.rows), data.n_series
            return cls(n, n, n_series, n_series, dict.fromkeys(own, n), dict.fromkeys(own, 0))

        def count(batch: Batch) -> Integers:
            has = np.array([all_of(data, batch.rows, names) for names in own.values()])
            has_actual = all_of(data, batch.rows, [actual])
            rows = np.array([has_actual & has.any(axis=0), has_actual & has.all(axis=0)])
            series = Groups.of(batch.runs[ID].to_numpy()).max(batch.by_run.max(rows))
            flags = (rows, series, has, rows[0] & ~has)
            return np.concatenate([np.count_nonzero(each, axis=1) for each in flags])

        offered, shared, series, series_shared, *each = np.sum(data.map(count, unsure), 0).tolist()
        per_model = (dict(zip(own, n, strict=True)) for n in (each[: len(own)], each[len(own) :]))
        return cls(offered, shared, series, series_shared, *per_model)

    def to_blame(self) -> list[str]:
        """The models that lack rows, most first."""
        return sorted(filter(self.n_lacking.get, self.n_lacking), key=lambda m: -self.n_lacking[m])
