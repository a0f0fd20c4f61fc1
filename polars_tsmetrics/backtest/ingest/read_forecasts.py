"""A caller's frames and settings in, one checked `Forecasts` out."""

from dataclasses import replace

import polars as pl

from ..._expr.columns import IntoColumn, to_expr
from ..calendar.calendar import Calendar
from ..calendar.seasons import Seasons
from ..column_names import FOLD, HORIZON, ID, REFERENCE, TIME, Y
from ..data.at_cutoff import with_scales
from ..data.availability import present
from ..data.forecasts import Forecasts
from ..data.history import History
from ..data.models import Model
from ..data.roles import Roles
from . import checks
from .actuals import with_actuals
from .frame_checks import dtype_of, require, require_numbers
from .long import LongColumns, widen
from .lookalikes import refuse_lookalikes
from .origins import refuse_early_targets, with_origins
from .read_calendar import read_calendar, time_type
from .read_models import with_found_models
from .read_seasons import read_seasons
from .repeats import about_repeated_actuals, about_repeated_forecasts, refuse_wide_history
from .settings import Settings
from .sorting import Keys, RepeatedKeyError, SortedRows, sort_rows
from .targets import with_horizon, with_targets
from .unclear_steps import why_steps_are_unclear


def read_long(
    source: pl.DataFrame, past: pl.DataFrame | None, long: LongColumns, given: Settings
) -> Forecasts:
    source = with_horizon(source, given.horizon)
    adds_steps = _adds_unstated_steps(source, given)
    source = with_targets(source, past, given)
    roles = given.roles(source)
    needed = [
        roles.actual,
        roles.season,
        given.options.weight,
        *given.reference_columns(source.schema),
    ]
    wide, models, reshaped = widen(source, roles, long, needed)
    data = read_forecasts(wide, past, replace(given, horizon=None), models)
    if adds_steps:
        data.require_steps()
    roles = replace(data.roles, horizon=roles.horizon)
    return replace(data, roles=roles, reshaped=reshaped)


def read_forecasts(
    source: pl.DataFrame,
    past: pl.DataFrame | None,
    given: Settings,
    models: dict[str, Model] | None = None,
) -> Forecasts:
    """`source` holds the forecasts, `past` the history, and `given` the other arguments.

    `models` are those of the frame, if they need not be found from its columns' names.
    """
    source = with_horizon(source, given.horizon)
    adds_steps = _adds_unstated_steps(source, given)
    source = with_targets(source, past, given)
    source = events_as_numbers(source, given.actual)
    past = None if past is None else events_as_numbers(past, given.actual)
    roles = given.roles(source)
    schema = source.schema
    has_actuals = roles.actual in schema
    references = given.reference_columns(schema)
    if past is not None and has_actuals and schema[roles.actual] == pl.String:
        _refuse_text_actuals(source, roles.actual)
    if has_actuals or (past is None and roles.fold_column is None):
        require_numbers(source, roles.actual, "actual")

    if past is not None:
        refuse_wide_history(source, past, roles)
    forecasts, sorted_past = _in_order(source, past, roles)
    refuse_lookalikes(forecasts, sorted_past, roles.time)
    calendar = read_calendar(forecasts, sorted_past, roles, given)
    seasons = read_seasons(given.season_length, roles.season, forecasts, sorted_past, calendar)
    data = in_folds(forecasts, sorted_past, roles, calendar, given, seasons)
    data = replace(data, all_models=models or {})
    data = with_found_models(data, given.models, references)
    if past is None and not has_actuals and data.has_one_fold_per_series:
        # Without actuals only revisions can be scored, and those need several cutoffs.
        require(schema, roles.actual, "actual")
    data = replace(data, steps_are_unclear=why_steps_are_unclear(data, forecasts.times, given))
    if adds_steps:
        data.require_steps()
    if data.history is not None:
        checks.refuse_fitted_values(data, data.history)
        if given.every is None and given.gaps != "skip" and data.steps_are_unclear is None:
            checks.refuse_coarser_targets(data, data.history)
        checks.refuse_other_units(data, data.history)
    data = completed(data, given)
    if has_actuals:
        checks.refuse_inner_join(data)
    if given.models is None and models is None:
        checks.refuse_a_copy_of_the_actual(data)
    return data


def in_folds(
    forecasts: SortedRows,
    past: SortedRows | None,
    roles: Roles,
    calendar: Calendar,
    given: Settings,
    seasons: Seasons,
) -> Forecasts:
    """As yet without models, or anything from the history."""
    rows, folds, roles = with_origins(forecasts, roles, calendar, given.every)
    return Forecasts(
        rows=rows,
        folds=folds,
        series=forecasts.series,
        roles=roles,
        calendar=calendar,
        history=None
        if past is None
        else _history(past, forecasts.times[-1:], roles, calendar, seasons, given),
        seasons=seasons,
        gaps=given.gaps,
        reference=None,
        models={},
        all_models={},
        options=given.options,
    )


def completed(data: Forecasts, given: Settings) -> Forecasts:
    """With the actuals, the reference and the scales."""
    if data.history is not None:
        data = with_actuals(data, data.history)
    data = _with_reference(data, given.reference)
    if data.models:
        checks.check_options(data, named=given.models is not None)
    return with_scales(data)


def _adds_unstated_steps(source: pl.DataFrame, given: Settings) -> bool:
    """Whether the targets are found by adding steps, whose length nobody stated, to the cutoffs."""
    is_stated = given.every is not None or dtype_of(source, HORIZON) == pl.Duration
    return dtype_of(source, given.time) is None and not is_stated


def _refuse_text_actuals(source: pl.DataFrame, actual: str) -> None:
    try:
        require_numbers(source, actual, "actual")
    except TypeError as error:
        raise TypeError(
            f"{error} If it is a forecast, as fable writes its distribution, use "
            f"forecasts.drop({actual!r}): the history then gives the actuals."
        ) from None


def events_as_numbers(frame: pl.DataFrame, actual: str) -> pl.DataFrame:
    is_event = dtype_of(frame, actual) == pl.Boolean
    return frame.with_columns(pl.col(actual).cast(pl.Int8)) if is_event else frame


def _in_order(
    source: pl.DataFrame, past: pl.DataFrame | None, roles: Roles
) -> tuple[SortedRows, SortedRows | None]:
    keys = Keys(
        roles.series, roles.fold_column, roles.time, time_type(source, past, roles), "the forecasts"
    )
    try:
        forecasts = sort_rows(source, keys)
    except RepeatedKeyError as error:
        raise ValueError(about_repeated_forecasts(error, roles.actual)) from None
    refuse_early_targets(forecasts, roles)
    if past is None:
        return forecasts, None
    if dtype_of(past, roles.time) != keys.time_type:
        past = past.with_columns(pl.col(roles.time).cast(keys.time_type))
    return forecasts, read_history(
        past, replace(keys, run=None, frame="the history"), roles, forecasts.series
    )


def read_history(
    past: pl.DataFrame, keys: Keys, roles: Roles, series: pl.DataFrame | None = None
) -> SortedRows:
    try:
        return sort_rows(past, keys, series)
    except RepeatedKeyError as error:
        raise ValueError(about_repeated_actuals(error, roles.actual)) from None


def _history(
    past: SortedRows,
    last_target: pl.Series,
    roles: Roles,
    calendar: Calendar,
    seasons: Seasons,
    given: Settings,
) -> History:
    rows = past.rows.rename({roles.time: TIME, roles.actual: Y})
    ends_at = past.times[-1:]
    if given.gaps == "zero":
        ends_at = _last_actual(past, roles)
    history = History(
        rows,
        past.runs,
        past.series,
        calendar,
        past.times,
        ends_at,
        seasons,
        given.gaps,
        given.trim_zeros,
        rows[Y].dtype,
    )
    return history.cut_at(last_target)


def _last_actual(past: SortedRows, roles: Roles) -> pl.Series:
    """The latest time with an actual in any series, even in one that has no forecast."""
    latest = [
        rows[roles.time].filter(present(rows[roles.actual])).top_k(1).cast(past.times.dtype)
        for rows in (past.rows, past.unlisted)
    ]
    return pl.concat([past.times[:1], *latest]).top_k(1)


def _with_reference(data: Forecasts, reference: IntoColumn | None) -> Forecasts:
    if reference is None or isinstance(reference, str | int | float):
        return replace(data, reference=reference)
    reference = to_expr(reference)
    time = data.roles.time
    reads = reference.meta.root_names()
    # Named after the expression, so that partitions with other references can be told apart.
    name = f"{REFERENCE} {reference}"
    # A shift must not reach into another fold or, where rows come by horizon, another horizon.
    within = [ID, HORIZON] if data.roles.fold_kind == "horizon" else [FOLD]
    if not reference.meta.is_row_separable():
        reference = reference.over(within, order_by=time)
    values = data.read([*within, time, *reads]).with_columns(reference.alias(name))
    return replace(data.with_columns([values[name]]), reference=name)
