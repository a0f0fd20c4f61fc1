"""Conformal intervals and quantiles, from the errors that were known at each cutoff.

Each error is divided by two things that were known at its cutoff: the forecast's spread, and the
recent size of its series' errors. The quantiles of those ratios are then multiplied back.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import polars as pl

from ..._util.arguments import level_percent, probability
from ..._util.arrays import Flags, Floats, Integers, quietly
from ..column_names import HORIZON, PRIVATE, SCALE
from ..data.at_cutoff import known_actuals
from ..data.forecasts import Forecasts
from ..data.models import MEDIAN, USUAL_LEVELS, Lineage, Model, ends_of, exact, levels_of
from ..data.scales import fold_scales
from ..measures.defaults import nearest
from ..statistics.grouping import Grouping, by_entries, factorize
from .adding import quantile_name, with_made_models
from .combining import Learning, point_model
from .error_sizes import error_sizes
from .known import KnownActuals, Timeline, floors

Numbers = float | Sequence[float] | None


@quietly
def with_intervals(
    data: Forecasts, name: str, levels: Numbers, quantiles: Numbers, learning: Learning
) -> Forecasts:
    model = point_model(data, name)
    wanted = _probabilities(model, levels, quantiles)
    if model.point is None:
        # Its median is its forecast, which stays as it is.
        wanted = [p for p in wanted if p != MEDIAN]
    forecast = data.numbers(model.forecast or "")
    floor = floors(data)
    made = {}
    for p, offset in zip(wanted, _offsets(data, model, wanted, learning), strict=True):
        if p < MEDIAN:
            made[p] = np.minimum(np.maximum(forecast + offset, floor), forecast)
        else:
            made[p] = np.maximum(forecast + offset, floor)

    point = data.read([model.forecast or ""]).to_series()
    names = {p: quantile_name(learning.name, p, wanted) for p in wanted}
    columns: dict[str, Floats | pl.Series] = {"point": point}
    columns |= {names[p]: made[p] for p in wanted}
    if model.point is None:
        new = Model(name=learning.name, quantiles=names | {MEDIAN: "point"})
    else:
        new = Model("point", name=learning.name, quantiles=names)
    if learning.name == name:
        before = _without(data, model)
        lineage = model.lineage
    else:
        before = data
        lineage = Lineage.made_from([model], f"{name}, with intervals from its past errors")
    new = new.with_lineage(lineage, has_learnt_quantiles=True, why_no_quantiles="")
    more = with_made_models(before, columns, {learning.name: new})
    # A model keeps its place among the others.
    return replace(
        more,
        models=data.models | more.models,
        all_models=data.all_models | more.all_models,
    )


def _probabilities(model: Model, levels: Numbers, quantiles: Numbers) -> list[float]:
    if levels is None and quantiles is None:
        if set(model.quantiles) - {MEDIAN}:
            return list(model.quantiles)
        levels = USUAL_LEVELS
    wanted = {exact(probability(p)) for p in _listed(quantiles)}
    wanted |= {p for level in _listed(levels) for p in ends_of(level_percent(level))}
    if not wanted:
        raise ValueError("give at least one level or quantile, as levels=[80] or quantiles=[0.95].")
    return sorted(wanted)


def _listed(numbers: Numbers) -> list[float]:
    return [] if numbers is None else list(np.atleast_1d(numbers).tolist())


def _offsets(
    data: Forecasts, model: Model, wanted: Sequence[float], learning: Learning
) -> list[Floats]:
    """For each probability and row: how far that quantile lies above the forecast."""
    grouping = learning.grouping(data, HORIZON)
    spread = _spreads(data, model, grouping)
    # Errors without a spread or a scale cannot be pooled, so such a series learns from its own.
    is_alone = np.isnan(spread)
    spread = np.where(is_alone, 1, spread)

    timeline = Timeline(data)

    def known(groups: Grouping, window: int | None = None) -> KnownActuals:
        return timeline.known(_set_apart(data, groups, is_alone), window)

    errors = (data.numbers(data.roles.actual) - data.numbers(model.forecast or "")) / spread
    # The recent size is taken over all horizons together.
    keys = [key for key in by_entries(learning.by) if not isinstance(key, str) or key != HORIZON]
    series = known(Grouping.of(data, [*data.roles.series, *keys]))
    sizes, divisors = error_sizes(errors, series, known(Grouping.of(data, keys)))
    ranked = known(grouping, learning.window)
    ratios = ranked.order_statistics(
        np.where(errors == 0, 0, errors / divisors),
        lambda n: np.array([_rank(p, n) for p in wanted]),
    )
    unit = spread * sizes
    offsets = []
    for p, ratio in zip(wanted, ratios, strict=True):
        if p > MEDIAN:
            ratio = np.maximum(ratio, 0)
        offsets.append(unit * ratio[ranked.moment])
    return offsets


def _rank(p: float, n: Integers) -> Integers:
    """Of a quantile among `n` errors. It is rounded away from the median, to be safe."""
    rank = np.round((n + 1) * p, 9)
    return np.asarray(np.floor(rank) if p < MEDIAN else np.ceil(rank), int)


def _set_apart(data: Forecasts, grouping: Grouping, is_alone: Flags) -> Grouping:
    """The same groups, but those rows make groups of their own, by series."""
    if not is_alone.any():
        return grouping
    alone = np.where(is_alone, data.ids() + 1, 0)
    keys, codes = factorize(pl.DataFrame({"group": grouping.per_row(data), "alone": alone}))
    return Grouping(keys, of_rows=codes)


def _spreads(data: Forecasts, model: Model, grouping: Grouping) -> Floats:
    """For each row: the mean miss that the model's own interval implies, or else the scale."""
    if not (levels := levels_of([model])):
        return _scales(data, grouping)
    level = nearest(levels)
    lower, upper = (data.numbers(model.at(p) or "") for p in ends_of(level))
    # So that rows with a spread and rows with a scale can be pooled.
    width_per_miss = np.sqrt(2 * np.pi) * NormalDist().inv_cdf(ends_of(level)[1])
    spread = np.asarray((upper - lower) / width_per_miss)
    has_spread = (spread > 0) & np.isfinite(spread)
    return spread if has_spread.all() else np.where(has_spread, spread, _scales(data, grouping))


def _scales(data: Forecasts, grouping: Grouping) -> Floats:
    """For each row. Without a history, series that are pooled get theirs from earlier folds."""
    if data.history is not None and not data.history.spans.is_empty():
        return data.by_fold.broadcast(data.per_fold(SCALE).to_numpy())
    a_series = np.zeros(len(grouping.keys), int)
    group = grouping.per_row(data)
    a_series[group] = data.ids()
    if (a_series[group] == data.ids()).all():
        return np.full(1, np.nan)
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
