"""Finding the one calendar of a backtest."""

import polars as pl

from ..._expr.columns import columns_of
from ..._util.words import describe
from ..calendar.calendar import Calendar
from ..calendar.detection import find_calendar, given_calendar
from ..calendar.time_types import common_time_type
from ..column_names import FIRST, ID, LAST, SIZE, TIME
from ..data.roles import Roles
from ..data.runs import ids_of_rows
from .frame_checks import require, require_numbers, require_times
from .settings import Settings
from .sorting import SortedRows


def time_type(source: pl.DataFrame, past: pl.DataFrame | None, roles: Roles) -> pl.DataType:
    """Check the history's columns, and find the type in which all times can be compared."""
    schema = source.schema
    types = {f"{roles.time!r} in the forecasts": schema[roles.time]}
    if roles.fold_column is not None and roles.fold_kind in ("cutoff", "issued"):
        types[f"{roles.fold_column!r} in the forecasts"] = schema[roles.fold_column]
    if past is not None:
        schema = past.schema
        for name in roles.series:
            require(schema, name, "history")
        types[f"{roles.time!r} in the history"] = schema[require_times(past, roles.time, "history")]
        require_numbers(past, roles.actual, "history")
    return common_time_type(types)


def read_calendar(
    forecasts: SortedRows, past: SortedRows | None, roles: Roles, given: Settings
) -> Calendar:
    """From the targets, and from their series' history up to the last target."""
    frames = [forecasts] if past is None else [forecasts, past]
    times = pl.concat(frame.times for frame in frames).unique().sort()
    times = times.filter(times <= forecasts.times[-1:])

    def marks() -> pl.DataFrame:
        """The `ID` and `TIME` of every row."""
        own = [frame.rows[roles.time].cast(times.dtype) for frame in frames]
        ids = pl.concat(ids_of_rows(frame.runs) for frame in frames)
        return pl.DataFrame({ID: ids, TIME: pl.concat(own)})

    if given.gaps == "skip":
        if given.every is not None:
            raise ValueError('gaps="skip" counts rows, so it takes no every=. Drop one.')
        return Calendar.of_rows(marks())
    spans = pl.concat(columns_of(frame.runs, [FIRST, LAST, SIZE]) for frame in frames)
    if given.every is None:
        cutoffs = times.clear()
        if roles.fold_column is not None and roles.fold_kind == "cutoff":
            cutoffs = forecasts.runs[roles.fold_column].unique().cast(times.dtype)
        return find_calendar(times, cutoffs, spans)

    calendar = given_calendar(given.every, times, spans)
    step = calendar.position(pl.col(TIME))
    if times.to_frame(TIME).select(step.is_duplicated().any()).item():
        rows = marks().filter(pl.col(TIME) <= pl.lit(times).last()).unique().sort(ID, TIME)
        crowded = rows.filter(pl.struct(ID, step).is_duplicated()).head(2)
        if len(crowded):
            at = crowded.join(forecasts.series, ID, maintain_order="left").drop(ID)
            raise ValueError(
                f"two times of one series fall in one step of every={given.every!r}: "
                f"{describe(at.rename({TIME: roles.time}))} and {crowded[1, TIME]}. Give the "
                "data's own step, then sum with .aggregate(...)."
            )
    return calendar
