"""Another `Forecasts` from one that was read: other options, more models, or fewer rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from .._arrays import Groups, changes
from .._calendar.columns import ID
from .._calendar.dtypes import common_time_type
from .._data.at_cutoff import known_actuals
from .._data.availability import point_columns, present
from .._data.columns import CUTOFF_NAME, HORIZON, PATTERN_PREFIX
from .._data.forecasts import Forecasts
from .._data.frames import public_names, public_rows, with_history_columns
from .._data.models import Model
from .._data.series import series_ids
from .._expr.columns import as_list, column, is_number, is_pattern, is_text, to_expr
from .._expr.words import counted, describe
from .checks import refuse_few_shared_rows
from .frames import require, require_numbers, without_null_keys
from .layouts import recognise
from .models import as_entries, refuse_numbers_as_text, spare_columns, with_chosen_models

_ROW = "__tsm_row"


def check_options(data: Forecasts, *, named: bool = True) -> None:
    """Raise unless the models and the weights can be scored. `named`: the caller chose them."""
    if (weight := data.options.weight) is not None:
        _check_weights(data, require(data.schema, weight, "weight"))
    # A partition of the series may hold none that a model forecast.
    if named and data.options.rows:
        return
    for name, model in data.models.items():
        if not present(data.rows.get_column(model.columns[0])).any():
            raise ValueError(
                f"model {name!r} has no forecasts: every value is null or NaN. "
                "Drop the column, or name the models to score with models=[...]."
            )
    refuse_few_shared_rows(data, point_columns(data))


def with_options(data: Forecasts, changed: dict[str, Any]) -> Forecasts:
    """`changed` holds fields of `Options`, and perhaps `models`."""
    summed = data.summed
    given = dict(changed)
    options = replace(data.options, **{k: v for k, v in changed.items() if k != "models"})
    if summed and options.weight not in (None, data.options.weight):
        raise ValueError(
            "weights add up in a sum, so they must be known before it. "
            "Call with_options(weight=...) first, and then aggregate."
        )
    data = with_history_columns(data, as_list(options.weight))
    chosen: Sequence[str | Model] = [name for name in data.models if name != options.weight]
    if "models" in given:
        every = [n for n in data.all_models if n not in (*data.set_aside, options.weight)]
        chosen = as_entries(given["models"], data.all_models) or every
    data = with_chosen_models(replace(data, options=options), chosen)
    aside = {
        name: why
        for name, why in data.set_aside.items()
        if name not in (*data.models, options.weight)
    }
    if summed and summed.source:
        summed = replace(summed, source=with_options(summed.source, changed))
    check_options(data)
    return replace(data, set_aside=aside, summed=summed)


def with_models(
    data: Forecasts, frame: pl.DataFrame | None, columns: Mapping[str, Any]
) -> Forecasts:
    added = [] if frame is None else _aligned(data, frame)
    added += [_along_rows(data, name, values) for name, values in columns.items()]
    new = []
    for values in added:
        stored = PATTERN_PREFIX + values.name if is_pattern(values.name) else values.name
        if (
            (model := data.all_models.get(values.name))
            and model.point
            and not values.dtype.is_nested()
        ):
            stored = model.point
        if stored not in (*data.schema, HORIZON, CUTOFF_NAME):
            new.append(values)
        elif not data.read([stored]).to_series().equals(values):
            raise ValueError(
                f"the backtest has a model or a column {values.name!r} already, with other values. "
                "Give the new model another name."
            )
    # Intervals and quantiles may belong to a model that is there already.
    earlier = {m.point: data.schema[m.point] for m in data.all_models.values() if m.point == m.name}
    owners = {
        name: dtype for name, dtype in earlier.items() if any(v.name.startswith(name) for v in new)
    }
    found = recognise(owners | {values.name: values.dtype for values in new})
    found = {
        n: _joined(data.all_models.get(n), m)
        for n, m in found.items()
        if set(m.columns) - set(owners)
    }
    repeated = [values.name for values in added if values.name in data.all_models]
    if not found and not repeated:
        raise ValueError(
            "there is no model to add. Pass a frame with the keys and a numeric column per model, "
            'or name expressions: with_models(Half=pl.col("ETS") / 2).'
        )
    data = replace(data.with_columns(new).detached(), all_models=data.all_models | found)
    data = with_chosen_models(data, as_list([*data.models, *found, *repeated]))
    check_options(data, named=False)
    return data


def filtered(
    data: Forecasts, predicates: Sequence[Any], constraints: Mapping[str, Any]
) -> Forecasts:
    tests = [test for given in predicates for test in _each_test(given)]
    reads = [
        name for test in tests if isinstance(test, str | pl.Expr) for name in _reads(data, test)
    ]
    names = as_list([*reads, *constraints]) or [data.roles.time]
    rows = public_rows(with_history_columns(data, names), names)
    tests += [column(name) == value for name, value in constraints.items()]
    passes = pl.all_horizontal(pl.lit(True), *tests).fill_null(False)
    keep = rows.with_columns(passes.alias(_ROW))[_ROW].to_numpy()
    if not keep.any():
        raise ValueError("no row of the backtest passes the filter. See to_frame() for its rows.")
    source = data.by_epoch or data
    if source.history is not None and (known := known_actuals(source)) is not source.history:
        data = replace(data, actuals_before_filter=known)
    n_stretches = int((keep & (changes(keep) | changes(data.by_fold.codes))).sum())
    by_series = Groups.of(data.ids())
    lost_ends = by_series.max(keep) & ~keep[by_series.bounds[1:] - 1]
    data = data.filter(keep).detached()

    ids = data.folds[ID]
    summed = data.summed
    if summed and summed.dropped is not None:
        summed = replace(summed, dropped=summed.dropped.filter(pl.col(ID).is_in(ids.implode())))
    return replace(
        data,
        history=data.history and data.history.only(ids),
        summed=summed,
        has_filtered_ends=data.has_filtered_ends or bool(lost_ends.any()),
        has_filtered_steps=data.has_filtered_steps or n_stretches > len(ids),
    )


def _each_test(given: Any) -> list[Any]:
    """Polars takes predicates one by one or in a collection, and masks as a list or an array."""
    if isinstance(given, str | pl.Expr | pl.Series | bool):
        return [given]
    items = list(given)
    return [pl.Series(items)] if items and isinstance(items[0], bool | np.bool_) else items


def _check_weights(data: Forecasts, weight: str) -> None:
    rows = data.read([weight])
    value = pl.col(require_numbers(rows, weight, "weight")).cast(pl.Float64)
    found = rows.filter((value < 0) | value.is_infinite())
    if not found.is_empty():
        raise ValueError(
            f"weights must be finite and 0 or more, but a row has {describe(found)}. "
            "Correct it, or use .clip(0) to leave such series out."
        )


def _joined(earlier: Model | None, model: Model) -> Model:
    if earlier is None:
        return model
    quantiles = earlier.quantiles | model.quantiles
    samples = model.samples or earlier.samples
    return Model(
        earlier.point or model.point, name=model.name, quantiles=quantiles, samples=samples
    )


def _reads(data: Forecasts, expr: str | pl.Expr) -> list[str]:
    meta = to_expr(expr).meta
    names = meta.root_names()
    by_place = meta.has_multiple_outputs() or not names or "cs." in str(expr)
    return as_list([*public_names(data), *names]) if by_place else names


def _along_rows(data: Forecasts, name: str, values: Any) -> pl.Series:
    """An expression on the rows of `to_frame()`, or a value for each."""
    if isinstance(values, str | pl.Expr | int | float):
        reads = _reads(data, to_expr(values))
        rows = public_rows(with_history_columns(data, reads), reads)
        values = rows.with_columns(to_expr(values).alias(_ROW))[_ROW]
    return _checked(
        data,
        pl.Series(name, values if isinstance(values, pl.Series | list) else np.asarray(values)),
    )


def _checked(data: Forecasts, values: pl.Series) -> pl.Series:
    name = values.name
    if len(values) != len(data.rows):
        raise ValueError(
            f"{name!r} has {counted(len(values), 'value')}, but the backtest has "
            f"{counted(len(data.rows), 'row')}. Give one for each row of to_frame(), in its order, "
            "or pass a frame with the keys."
        )
    if not values.dtype.is_nested():
        require_numbers(values.to_frame(), name, "model")
    return values


def _aligned(data: Forecasts, frame: pl.DataFrame) -> list[pl.Series]:
    """The frame's forecasts along the backtest's rows; null where it has none."""
    roles = data.roles
    for name in (*roles.series, roles.time):
        require(frame.columns, name, "key")
    runs = [
        n for n in (roles.fold_column, CUTOFF_NAME, HORIZON) if n is not None and n in frame.columns
    ][:1]
    if not runs and data.folds_overlap:
        run = roles.fold_column if roles.fold_column in data.columns else HORIZON
        raise ValueError(
            "the backtest forecasts some targets from several cutoffs, and the frame does not say "
            f"which of them it is from. Keep its column {run!r}."
        )
    keys = [roles.time, *runs]
    frame = without_null_keys(frame, [*roles.series, *keys], "the frame")
    theirs = frame.select(keys).with_columns(series_ids(frame, data.series))
    ours = data.read([ID, *keys])
    for name in (name for name in keys if theirs[name].dtype != ours[name].dtype):
        types = {f"{name!r} in the backtest": ours[name].dtype, "in the frame": theirs[name].dtype}
        dtype = pl.String() if is_text(ours[name].dtype) else common_time_type(types)
        theirs = theirs.cast({name: dtype})
        ours = ours.cast({name: dtype})
    places = ours.join(theirs.with_row_index(_ROW), [ID, *keys], how="left", maintain_order="left")
    if len(places) > len(ours):
        twice = frame[places.filter(pl.struct(ID, *keys).is_duplicated())[_ROW]]
        raise ValueError(
            f"more than one row of the frame has {describe(twice.select(*roles.series, *keys))}. "
            "Keep one. For a row per model, pass Backtest.from_long(...).to_frame()."
        )
    if places[_ROW].count() == 0:
        raise ValueError(
            "no row of the frame has the keys of a row of the backtest, such as "
            f"{describe(data.read([*roles.series, *keys]))}. Give both the same ids and times."
        )
    # The backtest's other columns, and the history's, are no forecasts in this frame either.
    others = {*data.columns, *(data.history.rows.schema if data.history else ())}
    others -= {name for model in data.all_models.values() for name in model.columns} - set(
        data.set_aside
    )
    spare = {n: t for n, t in spare_columns(data, frame.schema).items() if n not in others}
    for name in (name for name, dtype in spare.items() if dtype == pl.String):
        refuse_numbers_as_text(frame.get_column(name))
    return [
        frame.get_column(n).gather(places[_ROW])
        for n, t in spare.items()
        if is_number(t) or t.is_nested()
    ]
