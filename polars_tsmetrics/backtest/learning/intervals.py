"""Split-conformal intervals, from the errors that were known at each cutoff."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ..._util.arguments import level_percent
from ..._util.arrays import Floats, Integers, quietly
from ..column_names import HORIZON, PRIVATE, SCALE
from ..data.at_cutoff import known_actuals
from ..data.forecasts import Forecasts
from ..data.models import Lineage, Model
from ..data.scales import fold_scales
from ..statistics.grouping import Grouping, factorize
from .adding import with_made_models
from .combining import Learning, point_model
from .known import KnownActuals, floors


@quietly
def with_intervals(
    data: Forecasts, name: str, levels: float | Sequence[float], learning: Learning
) -> Forecasts:
    model = point_model(data, name)
    percents = sorted({level_percent(level) for level in np.atleast_1d(levels).tolist()})
    if not percents:
        raise ValueError("give at least one level, as levels=[80].")
    grouping = learning.grouping(data, HORIZON)
    scale = _scales(data, grouping)
    if (is_unscaled := np.isnan(scale)).any():
        # Errors without a scale cannot be pooled, so such a series learns from its own.
        alone = np.where(is_unscaled, data.ids() + 1, 0)
        keys, codes = factorize(pl.DataFrame({"group": grouping.per_row(data), "alone": alone}))
        grouping = Grouping(keys, of_rows=codes)
        scale = np.where(is_unscaled, 1, scale)
    known = KnownActuals.of(data, grouping, learning.window)
    forecast = data.numbers(model.forecast or "")
    errors = data.numbers(data.roles.actual) - forecast

    def ranks_of(n: Integers) -> Integers:
        """The lower and the upper end of each level."""
        ranks = []
        for level in percents:
            upper = np.ceil(np.round((n + 1) * (1 + level / 100) / 2, 9)).astype(int)
            ranks += [n + 1 - upper, upper]
        return np.array(ranks)

    ends = known.order_statistics(errors / scale, ranks_of)
    names = [f"{learning.name}-{side}-{level:g}" for level in percents for side in ("lo", "hi")]
    # Clipping must not lift a lower bound above the forecast.
    floor = floors(data)
    limits = [np.minimum(floor, forecast), floor] * len(percents)
    bounds = [
        np.maximum(forecast + scale * end[known.moment], limit)
        for end, limit in zip(ends, limits, strict=True)
    ]
    made = Model(
        "point",
        name=learning.name,
        intervals=dict(zip(percents, zip(names[::2], names[1::2], strict=True), strict=True)),
    )
    point = data.read([model.forecast or ""]).to_series()
    if learning.name == name:
        before = _without(data, model)
        lineage = model.lineage
    else:
        before = data
        lineage = Lineage.made_from([model], f"{name}, with intervals from its past errors")
    made = made.with_lineage(lineage, has_learnt_quantiles=True, why_no_quantiles="")
    columns = {"point": point, **dict(zip(names, bounds, strict=True))}
    more = with_made_models(before, columns, {learning.name: made})
    # A model keeps its place among the others, and so its colour.
    return replace(
        more,
        models=data.models | more.models,
        all_models=data.all_models | more.all_models,
    )


def _scales(data: Forecasts, grouping: Grouping) -> Floats:
    """For each row. Without a history, series that are pooled get theirs from earlier folds."""
    if data.history is not None and not data.history.spans.is_empty():
        return data.by_fold.broadcast(data.per_fold(SCALE).to_numpy())
    a_series = np.zeros(len(grouping.keys), int)
    group = grouping.per_row(data)
    a_series[group] = data.ids()
    if (a_series[group] == data.ids()).all():
        return np.ones(1)
    actuals = known_actuals(data)
    return data.by_fold.broadcast(fold_scales(actuals, data.cuts(actuals))[SCALE].to_numpy())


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
