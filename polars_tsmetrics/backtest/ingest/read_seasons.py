"""The season of each series."""

import polars as pl

from ..._expr.columns import frame_of
from ..._util.arguments import whole_number
from ..._util.words import describe
from ..calendar.calendar import Calendar
from ..calendar.seasons import Seasons
from ..column_names import ID
from ..data.runs import ids_of_rows
from .frame_checks import require, require_numbers
from .sorting import SortedRows


def read_seasons(
    season_length: int | str | None,
    name: str | None,
    forecasts: SortedRows,
    past: SortedRows | None,
    calendar: Calendar,
) -> Seasons:
    """From the number or the period given, or from the column `name` of either frame."""
    series = forecasts.series
    if name is None and isinstance(season_length, str):
        return _of_period(season_length, calendar, len(series))
    if name is None:
        steps = 1 if season_length is None else whole_number("season_length", season_length)
        return Seasons.of_steps(steps, len(series))
    frame = forecasts
    if past is not None and name not in forecasts.rows and name in past.rows:
        frame = past
    require([*series.columns[1:], *frame.rows.columns], name, "season_length")
    table = series
    if name not in series:
        given = frame_of([frame.rows[name], ids_of_rows(frame.runs)]).drop_nulls().unique()
        table = series.join(given, ID, how="left").sort(ID)
    season = pl.col(require_numbers(table, name, "season_length")).cast(pl.Float64)
    is_whole = (season % 1 == 0) & season.is_between(1, 2**31)
    bad = table.filter(~is_whole.fill_null(False) | pl.col(ID).is_duplicated())
    if not bad.is_empty():
        raise ValueError(
            "each series needs one season, a whole number of 1 or more, but one has "
            f"{describe(bad.drop(ID))}. Correct the column, or pass a number as season_length=."
        )
    return Seasons(table[name].cast(pl.Int64))


def _of_period(period: str, calendar: Calendar, n_series: int) -> Seasons:
    if not calendar.dtype.is_temporal():
        raise ValueError(
            f"the times are numbers, so season_length= must be a number, such as 7. Got {period!r}."
        )
    seasons = Seasons.of_period(period, calendar, n_series)
    if seasons is None:
        raise ValueError(
            f"season_length={period!r} is no whole number of steps of {calendar}. Give a longer "
            "period, or a number of steps."
        )
    return seasons
