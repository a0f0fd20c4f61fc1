"""The horizon as the caller names it, and the targets of a frame that has only horizons."""

import math

import polars as pl

from .._calendar.calendar import Calendar, times_at
from .._calendar.columns import FIRST, LAST, SIZE
from .._calendar.inference import find_calendar, given_calendar, without_closed_days
from .._calendar.periods import duration
from .._calendar.units import NANOSECONDS, StepNumbers
from .._data.columns import HORIZON
from .._expr.arguments import whole_number
from .._expr.columns import column
from .frames import Frame, require, require_numbers, require_times
from .settings import Settings


def with_horizon(source: Frame, horizon: str | int | None) -> Frame:
    """With the column `HORIZON`. One that has this name and is not meant gets a trailing "_"."""
    if horizon is None or horizon == HORIZON:
        return source
    schema = source.collect_schema()
    if not isinstance(horizon, str):
        values = pl.lit(whole_number("horizon", horizon, least=0), pl.Int64)
    elif schema[require(schema, horizon, "horizon")] == pl.Duration:
        values = column(horizon)
    else:
        values = column(require_numbers(source, horizon, "horizon"))
    return source.rename({HORIZON: f"{HORIZON}_"}, strict=False).with_columns(values.alias(HORIZON))


def with_targets(source: Frame, past: Frame | None, given: Settings) -> Frame:
    """Without a time column, each target lies its horizon after the cutoff or the time of issue."""
    schema = source.collect_schema()
    if given.time in schema or HORIZON not in schema:
        return source
    name, kind = given.origin(source)
    if name is None or kind not in ("cutoff", "issued"):
        return source
    origin, horizon = column(name), pl.col(HORIZON)
    if schema[HORIZON] == pl.Duration:
        return source.with_columns((origin + horizon).alias(given.time))
    if given.gaps == "skip":
        raise ValueError(
            'with gaps="skip" a horizon counts rows, so it gives no target. Add the column '
            f"{given.time!r}."
        )
    leads = (
        source.lazy().select(pl.col(require_numbers(source, HORIZON, "horizon")).unique()).collect()
    )
    calendar, times = _calendar(source, past, name, given)
    step = calendar.position(origin) if kind == "cutoff" else calendar.holding(origin)
    step += horizon_in_steps(leads.to_series(), calendar)
    return source.with_columns(times_at(calendar, step, times).alias(given.time))


def horizon_in_steps(horizons: pl.Series, calendar: Calendar) -> pl.Expr:
    """Horizons of 7 and 14 on weekly data are in days, and of 6 and 12 on six-hourly in hours."""
    leads = horizons.drop_nulls().unique().cast(pl.Float64)
    if len(broken := leads.filter(leads % 1 != 0)):
        raise ValueError(
            f"the column 'horizon' must count whole steps, but holds {broken[0]:g}. "
            "Add a cutoff column, or rename this one."
        )
    spacing, length = math.gcd(*leads.cast(pl.Int64)), duration(calendar.unit, calendar.step)
    in_units = {
        calendar.step,
        *(length / NANOSECONDS[unit] for unit in ("hour", "minute", "second")),
    }
    return pl.col(HORIZON).cast(pl.Int64) // (
        spacing if len(leads) > 1 and spacing in in_units else 1
    )


def _calendar(
    source: Frame, past: Frame | None, origin: str, given: Settings
) -> tuple[Calendar, pl.Series]:
    """The history's, with its times. The origins show no step: weekly runs may forecast days."""
    frame, name = (
        (source, origin) if past is None else (past, require_times(past, given.time, "history"))
    )
    times = frame.lazy().select(column(name).drop_nulls().unique().sort()).collect().to_series()
    spans = pl.DataFrame({FIRST: times[:1], LAST: times[-1:], SIZE: len(times)})
    if given.every is not None:
        calendar = given_calendar(given.every, times, spans)
    elif times.dtype.is_integer() if past is None else len(times) > 1:
        calendar = (
            find_calendar(times, times.clear(), spans)
            if past is not None
            else Calendar(times.dtype, StepNumbers())
        )
    else:
        raise ValueError(
            f"the forecasts have no time column {given.time!r}. Name it with time=, or say what "
            f'the horizon counts from {origin!r}, as with every="1w", or pass a history that shows '
            "it."
        )
    if past is None:
        return calendar, times.clear()
    return calendar if given.gaps == "zero" else without_closed_days(calendar, times, 6), times
