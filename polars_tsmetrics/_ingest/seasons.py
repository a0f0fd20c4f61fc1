"""The season of each series."""

import numpy as np
import polars as pl

from .._calendar.columns import ID
from .._calendar.seasons import Seasons
from .._calendar.timeline import Inferred
from .._data.panel import Batch
from .._expr.arguments import whole_number
from .._expr.words import describe
from .frames import require, require_numbers
from .sorting import SortedRows


def read_seasons(
    season_length: int | str | None,
    name: str | None,
    forecasts: SortedRows,
    past: SortedRows | None,
    found: Inferred,
) -> Seasons:
    """From the number or the period given, or from the column `name` of either frame."""
    series = forecasts.series
    if name is None and isinstance(season_length, str):
        return Seasons.of_period(season_length, found.calendar, len(series))
    if name is None:
        steps = 1 if season_length is None else whole_number("season_length", season_length)
        return Seasons.of_steps(np.full(len(series), steps), found.open_weekdays)
    rows = forecasts.panel
    if past is not None and name not in rows.schema and name in past.panel.schema:
        rows = past.panel
    require([*series.columns[1:], *rows.schema], name, "season_length")

    def distinct(batch: Batch) -> pl.DataFrame:
        require_numbers(batch.rows, name, "season_length")
        ids = batch.ids()
        return batch.rows.with_columns(ids).drop_nulls().unique()

    table = series
    if name not in series:
        table = series.join(pl.concat(rows.map(distinct, [name])), ID, how="left").sort(ID)
    season = pl.col(require_numbers(table, name, "season_length")).cast(pl.Float64)
    is_whole = (season % 1 == 0) & season.is_between(1, 2**31)
    bad = table.filter(~is_whole.fill_null(False) | pl.col(ID).is_duplicated())
    if not bad.is_empty():
        raise ValueError(
            "each series needs one season, a whole number of 1 or more, but one has "
            f"{describe(bad.drop(ID))}. Correct the column, or pass a number as season_length=."
        )
    return Seasons.of_steps(table[name].cast(pl.Int64).to_numpy(), found.open_weekdays)
