"""A caller's frames and settings in, one checked `Forecasts` out."""

from dataclasses import replace

import polars as pl

from .._calendar.columns import ID, TIME
from .._calendar.seasons import Seasons
from .._calendar.timeline import Inferred
from .._data.at_cutoff import with_scales
from .._data.availability import finite_columns
from .._data.columns import FOLD, HORIZON, REFERENCE, Y
from .._data.forecasts import Forecasts
from .._data.history import History
from .._data.models import Model
from .._data.roles import Roles
from .._expr.columns import IntoColumn
from .actuals import with_actuals
from .calendars import on_calendar, read_calendar, time_type
from .changes import check_options
from .frames import Frame, dtype_of, no_rows, require, require_numbers
from .long import LongColumns, widen
from .lookalikes import refuse_lookalikes
from .models import with_found_models
from .origins import refuse_early_targets, with_origins
from .questions import with_questions
from .repeats import about_repeated_actuals, about_repeated_forecasts, refuse_wide_history
from .scans import read_rows
from .seasons import read_seasons
from .settings import Settings
from .sorting import Keys, RepeatedKeyError, SortedRows
from .targets import with_horizon, with_targets


def read_long(source: Frame, past: Frame | None, long: LongColumns, given: Settings) -> Forecasts:
    source = with_targets(with_horizon(source, given.horizon), past, given)
    roles = given.roles(source)
    needed = [
        roles.actual,
        roles.season,
        given.options.weight,
        *given.reference_columns(source.collect_schema()),
    ]
    wide, models, reshaped = widen(source, roles, long, needed)
    data = read_forecasts(wide, past, replace(given, horizon=None), models)
    roles = replace(data.roles, horizon=roles.horizon)
    return replace(data, roles=roles, is_lazy=isinstance(source, pl.LazyFrame), reshaped=reshaped)


def read_forecasts(
    source: Frame, past: Frame | None, given: Settings, models: dict[str, Model] | None = None
) -> Forecasts:
    """`models` are those of the frame, if they need not be found from its columns' names."""
    source = with_targets(with_horizon(source, given.horizon), past, given)
    source = events_as_numbers(source, given.actual)
    past = None if past is None else events_as_numbers(past, given.actual)
    roles, schema = given.roles(source), source.collect_schema()
    has_actuals, references = roles.actual in schema, given.reference_columns(schema)
    if has_actuals or (past is None and roles.fold_column is None):
        require_numbers(source, roles.actual, "actual")

    if past is not None:
        refuse_wide_history(source, past, roles)
    forecasts, earlier = _in_order(source, past, roles)
    refuse_lookalikes(forecasts, earlier, roles.time)
    found = read_calendar(forecasts, earlier, roles, given)
    seasons = read_seasons(given.season_length, roles.season, forecasts, earlier, found)
    data = in_folds(forecasts, earlier, roles, found, given, seasons)
    data = replace(data, all_models=models or {}, is_lazy=isinstance(source, pl.LazyFrame))
    data = with_found_models(data, given.models, references)
    if past is None and not has_actuals and data.folds.one_per_series:
        # Only revisions from one cutoff to the next need no actual.
        require(schema, roles.actual, "actual")
    return completed(
        data, forecasts.times, given, took_actuals=not has_actuals, found_models=models is None
    )


def in_folds(
    forecasts: SortedRows,
    past: SortedRows | None,
    roles: Roles,
    found: Inferred,
    given: Settings,
    seasons: Seasons,
) -> Forecasts:
    """As yet without models, or anything from the history."""
    rows, roles = with_origins(forecasts, roles, found.calendar)
    return Forecasts(
        rows=rows,
        series=forecasts.series,
        roles=roles,
        calendar=found.calendar,
        history=None
        if past is None
        else _history(past, forecasts.times[-1:], roles, found, seasons, given),
        seasons=seasons,
        gaps=given.gaps,
        reference=None,
        models={},
        all_models={},
        options=given.options,
        is_lazy=False,
        finite=finite_columns(rows, [roles.actual]),
        strays=found.strays,
    )


def completed(
    data: Forecasts, targets: pl.Series, given: Settings, *, took_actuals: bool, found_models: bool
) -> Forecasts:
    """With the actuals, the reference, the open questions and the scales."""
    if data.history is not None:
        data = with_actuals(data, data.history)
    data = _with_reference(data, given.reference)
    if data.models:
        check_options(data, named=given.models is not None)
    return with_scales(
        with_questions(data, targets, given, took_actuals=took_actuals, found_models=found_models)
    )


def events_as_numbers(frame: Frame, actual: str) -> Frame:
    is_event = dtype_of(frame, actual) == pl.Boolean
    return frame.with_columns(pl.col(actual).cast(pl.Int8)) if is_event else frame


def _in_order(
    source: Frame, past: Frame | None, roles: Roles
) -> tuple[SortedRows, SortedRows | None]:
    keys = Keys(
        roles.series, roles.fold_column, roles.time, time_type(source, past, roles), "the forecasts"
    )
    try:
        forecasts = read_rows(source, keys)
    except RepeatedKeyError as error:
        raise ValueError(about_repeated_forecasts(error, roles.actual)) from None
    if len(forecasts.panel) == 0:
        raise no_rows(keys.frame)
    refuse_early_targets(forecasts, roles)
    if past is None:
        return forecasts, None
    if dtype_of(past, roles.time) != keys.time_type:
        past = past.with_columns(pl.col(roles.time).cast(keys.time_type))
    return forecasts, read_history(
        past, replace(keys, run=None, frame="the history"), roles, forecasts.series
    )


def read_history(
    past: Frame, keys: Keys, roles: Roles, series: pl.DataFrame | None = None
) -> SortedRows:
    try:
        return read_rows(past, keys, series, [roles.time, roles.actual])
    except RepeatedKeyError as error:
        raise ValueError(about_repeated_actuals(error, roles.actual)) from None


def _history(
    past: SortedRows,
    last_target: pl.Series,
    roles: Roles,
    found: Inferred,
    seasons: Seasons,
    given: Settings,
) -> History:
    every_row = past.panel.rename({roles.time: TIME, roles.actual: Y})
    rows, times = on_calendar(every_row, found, last_target), past.times
    if given.gaps == "zero" and len(past.unlisted):
        # Absent rows are 0 for as long as the table goes on, whichever series shows that.
        times = (
            pl.concat([times, past.unlisted[roles.time].top_k(1).cast(times.dtype)]).unique().sort()
        )
    return History(
        rows,
        past.series,
        found.calendar,
        times,
        seasons,
        given.gaps,
        given.trim_zeros,
        rows.schema[Y],
        given=None if rows is every_row else every_row,
    )


def _with_reference(data: Forecasts, reference: IntoColumn | None) -> Forecasts:
    if not isinstance(reference, pl.Expr):
        return replace(data, reference=reference)
    time, reads = data.roles.time, reference.meta.root_names()
    # Named after the expression, so that partitions with other references can be told apart.
    name = f"{REFERENCE} {reference}"
    # A shift must not reach into another fold or, where rows come by horizon, another horizon.
    within = [ID, HORIZON] if data.roles.fold_kind == "horizon" else [FOLD]
    if not reference.meta.is_row_separable():
        reference = reference.over(within, order_by=time)
    values = data.read([*within, time, *reads]).with_columns(reference.alias(name))
    return replace(data.with_columns([values[name]]), reference=name)
