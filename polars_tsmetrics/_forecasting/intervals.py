"""Split-conformal intervals, from the errors that were known at each cutoff."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from .._arrays import Flags, Floats, Integers, quietly
from .._calendar.columns import TIME
from .._data.at_cutoff import known_actuals
from .._data.columns import CUTOFF, HORIZON, KNOWN, PRIVATE, SCALE, Y
from .._data.forecasts import Forecasts
from .._data.models import Model
from .._data.scales import fold_scales
from .._expr.arguments import level_percent
from .._expr.columns import column
from .adding import with_made_models
from .combining import Learning, point_model
from .known import KnownActuals


@quietly
def with_intervals(
    data: Forecasts, name: str, levels: float | Sequence[float], learning: Learning
) -> Forecasts:
    model = point_model(data, name)
    percents = sorted({level_percent(level) for level in np.atleast_1d(levels).tolist()})
    if not percents:
        raise ValueError("give at least one level, as levels=[80].")
    known = KnownActuals.of(data, HORIZON if learning.by is None else learning.by, learning.window)
    forecast = data.numbers(model.forecast or "")
    errors = data.numbers(data.roles.actual) - forecast
    scale = _scales(data, known)

    def ranks_of(n: Integers) -> Integers:
        upper = [
            np.ceil(np.round((n + 1) * (1 + level / 100) / 2, 9)).astype(int) for level in percents
        ]
        return np.array([end for rank in upper for end in (n + 1 - rank, rank)])

    floor = data.by_fold.broadcast(np.where(_knew_a_negative(data), -np.inf, 0))
    ends = known.order_statistics(errors / scale, ranks_of)
    names = [f"{learning.name}-{side}-{level:g}" for level in percents for side in ("lo", "hi")]
    bounds = [np.maximum(forecast + scale * end[known.moment], floor) for end in ends]
    made = Model(
        "point",
        name=learning.name,
        intervals=dict(zip(percents, zip(names[::2], names[1::2], strict=True), strict=True)),
    )
    point = data.read([model.forecast or ""]).to_series()
    before = _without(data, model) if learning.name == name else data
    seconds = {learning.name: data.timings[name]} if name in data.timings else {}
    more = with_made_models(
        before,
        {"point": point, **dict(zip(names, bounds, strict=True))},
        {learning.name: made},
        seconds,
    )
    # A model keeps its place among the others, and so its colour.
    return replace(
        more, models=data.models | more.models, all_models=data.all_models | more.all_models
    )


def _scales(data: Forecasts, known: KnownActuals) -> Floats:
    """Per row. Without a history, series that are pooled get theirs from earlier folds."""
    if data.history is not None and not data.history.spans.is_empty():
        return data.by_fold.broadcast(data.per_fold(SCALE).to_numpy())
    owner = np.zeros(len(known.groups), int)
    group = known.groups.codes[known.moment]
    ids = data.ids()
    owner[group] = ids
    if (owner[group] == ids).all():
        return np.ones(1)
    actuals = known_actuals(data)
    scales = fold_scales(actuals, data.cuts(actuals))
    return data.by_fold.broadcast(scales[SCALE].to_numpy())


def _knew_a_negative(data: Forecasts) -> Flags:
    """Per fold: whether any actual up to its cutoff was below 0."""
    frames = [
        (data.rows, data.roles.time, data.roles.actual),
        *([(data.history.rows, TIME, Y)] if data.history else []),
    ]
    firsts = [
        rows.select(
            column(time).filter(column(actual) < 0).min().cast(data.calendar.dtype)
        ).to_series()
        for rows, time, actual in frames
    ]
    first = pl.lit(pl.concat(firsts)).min()
    last_known = pl.coalesce(data.calendar.time_at(pl.col(KNOWN)), CUTOFF)
    return data.folds.select((last_known >= first).fill_null(False)).to_series().to_numpy()


def _without(data: Forecasts, model: Model) -> Forecasts:
    """Its columns stay only where another model reads them."""
    models, offered = (
        {n: m for n, m in own.items() if n != model.name} for own in (data.models, data.all_models)
    )
    used = {data.reference, *(name for other in offered.values() for name in other.columns)}
    hidden = {
        name: f"{PRIVATE}_replaced {len(data.schema)} {name}"
        for name in model.columns
        if name not in used
    }
    return replace(data, rows=data.rows.rename(hidden), models=models, all_models=offered)
