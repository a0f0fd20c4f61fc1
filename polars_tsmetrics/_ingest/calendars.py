"""Putting the forecasts and their history on their calendars."""

import numpy as np
import polars as pl

from .._arrays import Flags, Groups, physical
from .._calendar.calendar import Calendar
from .._calendar.columns import ID, IS_TARGET, LAST, TIME
from .._calendar.dtypes import common_time_type
from .._calendar.inference import given_calendar
from .._calendar.timeline import Inferred, Timeline, infer_calendar
from .._calendar.units import Months, RowCounts
from .._data.panel import Panel
from .._data.roles import Roles
from .._expr.columns import as_list
from .._expr.words import describe
from .frames import Frame, require, require_numbers, require_times
from .settings import Settings
from .sorting import SortedRows


def time_type(source: Frame, past: Frame | None, roles: Roles) -> pl.DataType:
    """Check the history's columns, and find the type in which all times can be compared."""
    names = [
        roles.time,
        *as_list(roles.fold_column if roles.fold_kind in ("cutoff", "issued") else None),
    ]
    schema = source.collect_schema()
    types = {f"{name!r} in the forecasts": schema[name] for name in names}
    if past is not None:
        schema = past.collect_schema()
        for name in roles.series:
            require(schema, name, "history")
        types[f"{roles.time!r} in the history"] = schema[require_times(past, roles.time, "history")]
        require_numbers(past, roles.actual, "history")
    return common_time_type(types)


def read_calendar(
    forecasts: SortedRows, past: SortedRows | None, roles: Roles, given: Settings
) -> Inferred:
    """From the forecasts, and their series' history up to the last target."""
    panels, times, time = [forecasts.panel], forecasts.times, roles.time
    if past is not None:
        own = past.times.filter(past.times <= times[-1:])
        if len(own) < len(past.times):
            panels.append(
                past.panel.filter(
                    _flags(past.panel, pl.col(time) <= pl.lit(times[-1:]).first(), time), time
                )
            )
        else:
            panels.append(past.panel)
        times = pl.concat([times, own]).unique().sort()
    cutoffs = times.clear()
    if roles.fold_column is not None and roles.fold_kind == "cutoff":
        cutoffs = forecasts.panel.runs[roles.fold_column].unique().cast(times.dtype).sort()

    def marks_of(series: Flags) -> pl.DataFrame:
        parts = []
        for panel in panels:
            some = (
                panel
                if series.all()
                else panel.take_runs(np.flatnonzero(series[panel.runs[ID].to_numpy()]))
            )
            own = some.read([time]).to_series().cast(times.dtype).alias(TIME)
            parts.append(
                pl.DataFrame([some.ids(), own]).with_columns(
                    pl.lit(panel is panels[0]).alias(IS_TARGET)
                )
            )
        marks = pl.concat(parts)
        return marks[Groups.of(marks[ID].to_numpy(), physical(marks[TIME])).firsts]

    everyone = np.ones(len(forecasts.series), bool)
    if given.gaps == "skip":
        if given.every is not None:
            raise ValueError('gaps="skip" counts rows, so it takes no every=. Drop one.')
        marks = marks_of(everyone).drop(IS_TARGET)
        return Inferred(Calendar(times.dtype, RowCounts(marks)), marks.clear())
    history = panels[1].runs if past is not None else None
    timeline = Timeline(times, cutoffs, forecasts.panel.runs, history, len(everyone), marks_of)
    found = infer_calendar(timeline, given.every, absent_is_zero=given.gaps == "zero")
    if given.every is not None:
        _refuse_shared_steps(
            given_calendar(given.every, times, timeline.spans),
            timeline,
            forecasts.series,
            time,
            given.every,
        )
    return found


def on_calendar(past: Panel, found: Inferred, last_target: pl.Series) -> Panel:
    """The history without its stray rows, and those after the last target's step."""
    calendar, time, strays = found.calendar, pl.col(TIME), found.strays
    if strays.is_empty() and (past.runs[LAST] <= last_target).all():
        return past
    end = pl.lit(last_target).gather(pl.col(ID) * 0)
    # A month's actual may be dated at its end, and its forecast at its start.
    is_in_time = calendar.by_unit(
        time,
        lambda unit, t: unit.read(t) <= unit.read(end) if isinstance(unit, Months) else t <= end,
    )
    is_stray = (
        pl.struct(ID, TIME).is_in(strays.to_struct().implode()) if len(strays) else pl.lit(False)
    )
    return past.filter(_flags(past, is_in_time & ~is_stray, TIME), TIME)


def _flags(rows: Panel, test: pl.Expr, time: str) -> Flags:
    parts = rows.map(lambda b: b.rows.hstack([b.ids()]).select(test).to_series().to_numpy(), [time])
    return np.concatenate(parts)


def _refuse_shared_steps(
    calendar: Calendar, timeline: Timeline, series: pl.DataFrame, time: str, every: str | int
) -> None:
    step = calendar.position(pl.col(TIME))
    if timeline.times.to_frame(TIME).select(step.n_unique()).item() == len(timeline.times):
        return
    marks = timeline.marks_of(np.ones(timeline.n_series, bool)).drop(IS_TARGET)
    crowded = marks.filter(pl.struct(ID, step).is_duplicated()).head(2)
    if not crowded.is_empty():
        at = crowded.join(series, ID, maintain_order="left").drop(ID).rename({TIME: time})
        raise ValueError(
            f"two times of one series fall in one step of every={every!r}: {describe(at)} and "
            f"{crowded[TIME][1]}. Give the data's own step, then sum with .aggregate(...)."
        )
