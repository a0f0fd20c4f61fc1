"""The season of each series."""

import polars as pl

from .._expr.arguments import whole_number
from .columns import ID
from .folds import Folds
from .frames import Frame, require_numbers
from .keys import describe
from .roles import USUAL_SEASON
from .series import with_ids


def season_column(season_length: int | str | None, schema: pl.Schema) -> str | None:
    if season_length is None:
        return USUAL_SEASON if USUAL_SEASON in schema else None
    return season_length if isinstance(season_length, str) else None


def read_seasons(season_length: int | str | None, folds: Folds, history: Frame | None) -> pl.Series:
    """A season per series, by `ID`."""
    frame = folds.source.lazy()
    name = season_column(season_length, frame.collect_schema())
    if name is None:
        steps = 1 if season_length is None else whole_number("season_length", season_length)
        return pl.repeat(steps, len(folds.series), dtype=pl.Int64, eager=True)
    if history is not None and name in history.collect_schema().keys() - frame.collect_schema():
        frame = history.lazy()
    require_numbers(frame, name, "season_length")
    seasons = frame.select(*folds.roles.series, name).drop_nulls(name).unique()
    numbered = with_ids(seasons, folds.series).select(ID, name).collect()
    table = folds.series.join(numbered, ID, how="left").sort(ID)
    season = pl.col(name).cast(pl.Float64)
    is_whole = (season % 1 == 0) & season.is_between(1, 2**31)
    bad = table.filter(~is_whole.fill_null(False) | pl.col(ID).is_duplicated())
    if not bad.is_empty():
        raise ValueError(
            "each series needs one season, a whole number of 1 or more, but one has "
            f"{describe(bad.drop(ID))}. Correct the column, or pass a number as season_length=."
        )
    return table[name].cast(pl.Int64)
