"""The horizon as the user names it, and the targets of a frame that has only horizons."""

import math

import polars as pl

from ..._expr.columns import as_list, column, over
from ..._util.arguments import whole_number
from ..calendar.calendar import Calendar
from ..calendar.detection import find_calendar, given_calendar
from ..calendar.periods import duration, every_of
from ..calendar.units import NANOSECONDS, StepNumbers
from ..column_names import FIRST, HORIZON, LAST, SIZE
from .frame_checks import require, require_numbers, require_times
from .settings import Settings, is_given
from .unclear_steps import about_spelt_dates

_ROW = "__tsm_row"


def with_horizon(source: pl.DataFrame, horizon: str | int | None) -> pl.DataFrame:
    """With the column `HORIZON`. One that has this name and is not meant gets a trailing "_"."""
    if horizon is None or horizon == HORIZON:
        return source
    schema = source.schema
    if not isinstance(horizon, str):
        values = pl.lit(whole_number("horizon", horizon, least=0), pl.Int64)
    elif schema[require(schema, horizon, "horizon")] == pl.Duration:
        values = column(horizon)
    else:
        values = column(require_numbers(source, horizon, "horizon"))
    return source.rename({HORIZON: f"{HORIZON}_"}, strict=False).with_columns(values.alias(HORIZON))


def with_targets(source: pl.DataFrame, past: pl.DataFrame | None, given: Settings) -> pl.DataFrame:
    """Without a time column, each target lies its horizon after the cutoff or the time of issue."""
    schema = source.schema
    if given.time in schema or HORIZON not in schema:
        return source
    name, kind = given.origin(source)
    if name is None or kind not in ("cutoff", "issued"):
        return source
    origins = _distinct(source, name)
    if given.every is None and given.gaps is None and (problem := about_spelt_dates(origins, name)):
        raise ValueError(problem)
    if schema[HORIZON] == pl.Duration:
        return source.with_columns((column(name) + pl.col(HORIZON)).alias(given.time))
    horizons = _distinct(source, require_numbers(source, HORIZON, "horizon"))
    times = origins.clear()
    if past is not None:
        times = _distinct(past, require_times(past, given.time, "history"))
        if given.gaps == "skip":
            return _with_later_rows(source, past, name, given)
    calendar = _calendar(times, origins, given)
    check_horizons(horizons, calendar, given.every)
    origin = calendar.position(column(name)) if kind == "cutoff" else calendar.holding(column(name))
    target = calendar.time_among(times, origin + pl.col(HORIZON).cast(pl.Int64))
    return source.with_columns(target.alias(given.time))


def check_horizons(horizons: pl.Series, calendar: Calendar, every: str | int | None) -> None:
    """Raise unless they are plainly whole steps. On weekly data, 7 and 14 may be meant as days."""
    leads = horizons.drop_nulls().unique().sort().cast(pl.Float64)
    if len(broken := leads.filter(leads % 1 != 0)):
        raise ValueError(
            f"the column 'horizon' must count whole steps, but holds {broken[0]:g}. "
            "Add a cutoff column, or rename this one."
        )
    spacing = math.gcd(*leads.cast(pl.Int64))
    if every is not None or len(leads) < 2 or spacing == 1 or calendar.counts_rows:
        return
    in_units = [duration(calendar) / NANOSECONDS[unit] for unit in ("hour", "minute", "second")]
    if spacing in (calendar.step, *in_units):
        raise ValueError(
            f"a horizon counts steps of {calendar}, but {leads[0]:g} and {leads[1]:g} look like "
            f"smaller units. If they are, use pl.col('horizon') // {spacing}, or a Duration. If "
            f"they are steps, pass every={every_of(calendar)!r}."
        )


def _distinct(frame: pl.DataFrame, name: str) -> pl.Series:
    return frame.get_column(name).drop_nulls().unique().sort()


def _calendar(times: pl.Series, origins: pl.Series, given: Settings) -> Calendar:
    """That of the history's `times`. The origins show no step: weekly runs may forecast days."""
    marks = times if len(times) else origins
    spans = pl.DataFrame({FIRST: marks[:1], LAST: marks[-1:], SIZE: len(marks)})
    if given.every is not None:
        return given_calendar(given.every, marks, spans)
    if len(times) > 1:
        return find_calendar(times, times.clear(), spans)
    if origins.dtype.is_integer() and given.gaps != "skip":
        return Calendar(origins.dtype, StepNumbers())
    raise ValueError(
        f"the forecasts have no time column {given.time!r}. Name it with time=, or say what the "
        f'horizon counts from {origins.name!r}, as with every="1w", or pass a history that '
        "shows it."
    )


def _with_later_rows(
    source: pl.DataFrame, past: pl.DataFrame, origin: str, given: Settings
) -> pl.DataFrame:
    """Under `gaps="skip"`, a horizon counts the rows of its series' history after the origin."""
    schema = source.schema
    keys = [name for name in as_list(given.series) if is_given(schema, name)]
    rows = past.lazy().select(*keys, pl.col(given.time).cast(schema[origin])).sort(given.time)
    rows = rows.with_columns(over(pl.int_range(pl.len()), keys).alias(_ROW))
    at_origin = source.lazy().sort(origin)
    at_origin = at_origin.join_asof(
        rows, left_on=origin, right_on=given.time, by=keys or None, check_sortedness=False
    )
    wanted = at_origin.drop(given.time).with_columns(pl.col(_ROW) + pl.col(HORIZON).cast(pl.Int64))
    found = wanted.join(rows, [*keys, _ROW], how="left").drop(_ROW).collect()
    if found[given.time].has_nulls():
        raise ValueError(
            'with gaps="skip" a horizon counts the rows of the history, and some lie outside it. '
            f"Add the column {given.time!r}, or drop those forecasts."
        )
    return found
