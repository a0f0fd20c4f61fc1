"""`Backtest.with_models`: more models, from another frame or from expressions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ..._expr.columns import as_list, is_number, is_pattern, is_text, to_expr
from ..._util.words import counted, describe
from ..calendar.time_types import common_time_type
from ..column_names import CUTOFF_NAME, HORIZON, ID, PATTERN_PREFIX
from ..data.forecasts import Forecasts
from ..data.models import Model
from ..data.public_frames import columns_needed, public_rows, with_history_columns
from ..data.series import series_ids
from ..ingest.checks import check_options
from ..ingest.frame_checks import require, require_numbers, without_null_keys
from ..ingest.layouts import recognise
from ..ingest.read_models import refuse_numbers_as_text, spare_columns, with_chosen_models

_ROW = "__tsm_row"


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


def _joined(earlier: Model | None, model: Model) -> Model:
    if earlier is None:
        return model
    quantiles = earlier.quantiles | model.quantiles
    samples = model.samples or earlier.samples
    point = earlier.point or model.point
    joined = Model(point, name=model.name, quantiles=quantiles, samples=samples)
    return joined.with_lineage(earlier.lineage, why_no_quantiles="")


def _along_rows(data: Forecasts, name: str, values: Any) -> pl.Series:
    """An expression on the rows of `to_frame()`, or a value for each."""
    if isinstance(values, str | pl.Expr | int | float):
        reads = columns_needed(data, to_expr(values))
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
