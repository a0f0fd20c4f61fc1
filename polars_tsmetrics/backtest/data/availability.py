"""Which rows have an actual, and which models forecast them."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..._expr.columns import is_all_finite
from ..._util.arrays import Flags
from .forecasts import Forecasts


def present(values: pl.Series) -> Flags:
    """Where a column has a value: a number other than NaN, or at least one draw."""
    if is_all_finite(values):
        return np.ones(len(values), bool)
    if values.dtype.is_nested():
        return (values.cast(pl.List(pl.Float64)).list.len() > 0).fill_null(False).to_numpy()
    if values.dtype.is_float():
        return np.asarray(~np.isnan(values.to_numpy()))
    return values.is_not_null().to_numpy()


def all_of(rows: pl.DataFrame, names: Iterable[str]) -> Flags:
    """Where the rows have all these columns."""
    flags = np.ones(len(rows), bool)
    for name in names:
        flags &= present(rows.get_column(name))
    return flags


def point_columns(data: Forecasts) -> dict[str, list[str]]:
    """Per model, the column that tells whether it forecast a row."""
    return {name: [model.forecast or model.columns[0]] for name, model in data.models.items()}


def count_actuals(data: Forecasts) -> int:
    if data.roles.actual not in data.rows:
        return 0
    return int(np.count_nonzero(present(data.rows[data.roles.actual])))


def fraction_of_zeros(data: Forecasts) -> float:
    """Among the actuals."""
    actual = data.roles.actual
    n_actuals = count_actuals(data)
    return float((data.rows[actual] == 0).sum()) / n_actuals if n_actuals else 0.0


@dataclass(frozen=True)
class Availability:
    """A row is "offered" if it has an actual and some model's forecast, and "shared" with all."""

    n_scorable: int
    n_shared: int
    n_series_scorable: int
    n_series_shared: int
    n_lacking: dict[str, int]
    """Per model: the offered rows that it lacks."""

    @classmethod
    def of(
        cls, data: Forecasts, columns: Mapping[str, Sequence[str]] | None = None
    ) -> "Availability":
        """`columns` are what each model must have for a row; by default its point forecast."""
        own = columns or point_columns(data)
        actual = data.roles.actual
        rows = data.read(itertools.chain(*own.values()))
        has = np.array([all_of(rows, names) for names in own.values()])
        has_actual = (
            present(data.rows[actual]) if actual in data.rows else np.zeros(len(rows), bool)
        )
        offered = has_actual & has.any(axis=0)
        shared = has_actual & has.all(axis=0)

        def count_series(flags: Flags) -> int:
            if flags.all():
                return data.n_series
            return int(data.folds_by_series.max(data.by_fold.max(flags)).sum())

        return cls(
            n_scorable=int(np.count_nonzero(offered)),
            n_shared=int(np.count_nonzero(shared)),
            n_series_scorable=count_series(offered),
            n_series_shared=count_series(shared),
            n_lacking=dict(zip(own, map(np.count_nonzero, offered & ~has), strict=True)),
        )

    def to_blame(self) -> list[str]:
        """The models that lack rows, most first."""
        return sorted(filter(self.n_lacking.get, self.n_lacking), key=lambda m: -self.n_lacking[m])
