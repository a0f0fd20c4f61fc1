"""A caller's frames and settings in, one checked `Forecasts` out."""

from dataclasses import replace

import polars as pl

from .._calendar.calendar import Calendar
from .._calendar.columns import ID, TIME
from .._data.at_cutoff import with_scales
from .._data.availability import finite_columns
from .._data.columns import FOLD, HORIZON, REFERENCE, Y
from .._data.forecasts import Forecasts
from .._data.history import History
from .._data.models import Model
from .._data.roles import Roles
from .._expr.columns import IntoColumn, is_number, is_text
from .actuals import with_actuals
from .changes import check_options
from .frames import Frame, dtype_of, no_rows, require, require_numbers
from .long import LongColumns, widen
from .lookalikes import refuse_lookalikes
from .models import with_found_models
from .origins import refuse_early_targets, with_origins
from .questions import ask_about_sales_table, open_questions
from .scans import read_rows
from .seasons import read_seasons
from .settings import Settings
from .sorting import Keys, RepeatedKeyError, SortedRows
from .timeline import Timeline, time_type


def read_long(source: Frame, past: Frame | None, long: LongColumns, given: Settings) -> Forecasts:
    roles = given.roles(source)
    needed = [roles.actual, HORIZON, roles.season, given.options.weight]
    needed += given.reference_columns(source.collect_schema())
    wide, models = widen(source, [*roles.fold_keys, roles.time], long, needed)
    data = read_forecasts(wide, past, given, models)
    return replace(data, is_lazy=isinstance(source, pl.LazyFrame))


def read_forecasts(
    source: Frame, past: Frame | None, given: Settings, models: dict[str, Model] | None = None
) -> Forecasts:
    """`models` are those of the frame, if they need not be found from its columns' names."""
    source = _events_as_numbers(source, given.actual)
    past = None if past is None else _events_as_numbers(past, given.actual)
    roles, schema = given.roles(source), source.collect_schema()
    has_actuals, references = roles.actual in schema, given.reference_columns(schema)
    if has_actuals or (past is None and roles.fold_column is None):
        require_numbers(source, roles.actual, "actual")

    forecasts, earlier = _in_order(source, past, roles)
    refuse_lookalikes(forecasts, earlier, roles.time)
    calendar = Timeline(forecasts, earlier, roles).calendar(given.every, given.gaps)
    seasons = read_seasons(given.season_length, roles.season, forecasts, earlier)
    rows, roles = with_origins(forecasts, roles, calendar)
    history = None if earlier is None else _history(earlier, roles, calendar, seasons, given)
    data = Forecasts(
        rows=rows,
        series=forecasts.series,
        roles=roles,
        calendar=calendar,
        history=history,
        seasons=seasons,
        gaps=given.gaps,
        reference=None,
        models={},
        all_models=models or {},
        options=given.options,
        is_lazy=isinstance(source, pl.LazyFrame),
        finite=finite_columns(rows, [roles.actual]),
    )
    data = with_found_models(data, given.models, references)
    if history is not None:
        data = with_actuals(data, history)
    elif not has_actuals and data.folds.one_per_series:
        # Only revisions from one cutoff to the next need no actual.
        require(schema, roles.actual, "actual")
    data = _with_reference(data, given.reference)
    check_options(data, named=given.models is not None)
    ask_about_sales_table(data, took_actuals=not has_actuals)
    return with_scales(replace(data, ambiguities=open_questions(data)))


def _events_as_numbers(frame: Frame, actual: str) -> Frame:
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
        raise ValueError(_about_repeated_forecasts(error, roles.actual)) from None
    if len(forecasts.panel) == 0:
        raise no_rows(keys.frame)
    refuse_early_targets(forecasts, roles)
    if past is None:
        return forecasts, None
    if dtype_of(past, roles.time) != keys.time_type:
        past = past.with_columns(pl.col(roles.time).cast(keys.time_type))
    try:
        keys = replace(keys, run=None, frame="the history")
        return forecasts, read_rows(past, keys, forecasts.series, [roles.time, roles.actual])
    except RepeatedKeyError as error:
        remedy = "Keep one row per series and time, as with .unique([...])."
        if not roles.series:
            remedy = "The forecasts have no series column, so the history must hold one series."
        raise ValueError(f"{error} {remedy}") from None


def _about_repeated_forecasts(error: RepeatedKeyError, actual: str) -> str:
    """Rows with one key that a text column tells apart are most likely a row per model."""
    varied = [values for values in error.rows if values.n_unique() > 1]
    texts = [values.name for values in varied if is_text(values.dtype)]
    if not texts:
        return (
            f"{error} Keep the cutoff column of a backtest, name the columns that tell the rows "
            "apart with series= or cutoff=, or drop repeated rows with .unique()."
        )
    numbers = [v.name for v in varied if is_number(v.dtype) and v.name != actual]
    value = f", value={numbers[-1]!r}" if numbers else ""
    remedies = [
        f"If it names models, use Backtest.from_long(forecasts, model={texts[0]!r}{value}).",
        "If it names series, add it to series=.",
    ]
    # The rows of several models share their actual.
    order = -1 if any(values.name == actual for values in varied) else 1
    return (
        f"more than one row of the forecasts has {error.at}, and {texts[0]!r} tells them apart. "
        + " ".join(remedies[::order])
    )


def _history(
    past: SortedRows, roles: Roles, calendar: Calendar, seasons: pl.Series, given: Settings
) -> History:
    rows = past.panel.rename({roles.time: TIME, roles.actual: Y})
    return History(
        rows,
        past.series,
        calendar,
        past.times,
        seasons,
        given.gaps,
        given.trim_zeros,
        rows.schema[Y],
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
