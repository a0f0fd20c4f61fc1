"""How many rows each model has, and whether sharing them would cost too many."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from .._expr.columns import all_present, number
from .._expr.words import listed
from .roles import Roles

_MOST_ROWS_LOST, _MOST_SERIES_LOST = 1 / 3, 1 / 10


def present(columns: Sequence[str]) -> pl.Expr:
    """Whether a row has all the columns; never null. A list of draws must not be empty."""
    each = (
        pl.col(name).list.len() > 0 if name.startswith("__tsm_draws") else all_present(number(name))
        for name in columns
    )
    return pl.all_horizontal(each).fill_null(False)


@dataclass(frozen=True)
class Census:
    n_actuals: int
    n_zeros: int
    n_forecasts: dict[str, int]
    """Per model: its forecasts, with an actual or without."""
    lacking: dict[str, int]
    """Per model: the rows that it lacks, among those with an actual and some model's forecast."""
    n_offered: int
    """The rows with an actual and some model's forecast."""
    n_shared: int
    """The rows with an actual and every model's forecast."""

    @classmethod
    def of(cls, rows: pl.LazyFrame, actual: str, columns: Mapping[str, Sequence[str]]) -> "Census":
        y, has = present([actual]), [present(names) for names in columns.values()]
        flags = [y, number(actual) == 0, y & pl.any_horizontal(has), y & pl.all_horizontal(has)]
        flags += [*has, *(y & own for own in has)]
        sums = rows.select(flag.sum().alias(f"{i}") for i, flag in enumerate(flags)).collect()
        n_actuals, n_zeros, n_offered, n_shared, *each = sums.row(0)
        lacking = {name: n_offered - n for name, n in zip(columns, each[len(has) :], strict=True)}
        forecasts = dict(zip(columns, each[: len(has)], strict=True))
        return cls(n_actuals, n_zeros, forecasts, lacking, n_offered, n_shared)

    def to_blame(self) -> list[str]:
        """The models that lack rows, most first."""
        return sorted(filter(self.lacking.get, self.lacking), key=lambda m: -self.lacking[m])


def ask_before_sharing(
    rows: pl.LazyFrame, roles: Roles, columns: Mapping[str, Sequence[str]], census: Census
) -> None:
    """Raise if scoring all models on the same rows would leave out much of the data."""
    lost, offered, what = census.n_offered - census.n_shared, census.n_offered, "rows"
    if lost == 0:
        return
    if lost <= _MOST_ROWS_LOST * offered:
        if not roles.series:
            return
        y, has = present([roles.actual]), [present(names) for names in columns.values()]
        flags = {"some": y & pl.any_horizontal(has), "all": y & pl.all_horizontal(has)}
        series = rows.group_by(roles.series).agg(
            f.any().alias(f"__tsm_{n}") for n, f in flags.items()
        )
        offered, kept = series.select(pl.sum("__tsm_some", "__tsm_all")).collect().row(0)
        lost, what = offered - kept, "series"
        if lost <= _MOST_SERIES_LOST * offered:
            return
    blamed = [f"{name!r} lacks {census.lacking[name]:,}" for name in census.to_blame()]
    raise ValueError(
        f"scoring all models on the same rows would lose {lost:,} of {offered:,} {what}. Of "
        f"{census.n_offered:,} rows, {listed(blamed, most=5)}. Name the models to score with "
        'models=[...], or pass rows="common" to accept the loss, or rows="own" to compare each '
        "pair of models on the rows that they share."
    )
