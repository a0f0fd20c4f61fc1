"""Blends, selection and debiasing: new point forecasts from those of the models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..._expr.columns import Names, columns_read, selected
from ..._util.arguments import one_of
from ..._util.arrays import Floats, quietly
from ..._util.words import listed
from ..data.forecasts import Forecasts
from ..data.models import Lineage, Model
from ..measures.defaults import MANY_ZEROS, has_scales, one_measure
from ..measures.measures import Measure
from ..measures.metric_names import MetricsArgument
from ..scoring.averages import win_threshold, won
from ..scoring.pairs import all_pairs
from ..scoring.scores import Scores
from ..statistics.grouping import ByArgument, Grouping, by_entries
from ..statistics.tabulation import tabulate
from .adding import with_made_models
from .known import KnownActuals, floors

How: TypeAlias = Literal["mean", "median", "fitted"]
# Makes the weights unique where models are alike, and is too small to matter otherwise.
_RIDGE = 1e-9
_FULL_SWAPS = 4


@dataclass(frozen=True)
class Learning:
    """The arguments that all methods share."""

    by: ByArgument
    window: int | None
    name: str

    def grouping(self, data: Forecasts, usual: ByArgument) -> Grouping:
        by = usual if self.by is None else self.by
        if any(data.roles.actual in columns_read(key) for key in by_entries(by)):
            raise ValueError(
                f"by= reads {data.roles.actual!r}, which is not known when a forecast is made. "
                "Group by a forecast, or by what is known ahead."
            )
        return Grouping.of(data, by)

    def known(self, data: Forecasts) -> KnownActuals:
        return KnownActuals.of(data, self.grouping(data, data.roles.series), self.window)


@quietly
def with_blend(data: Forecasts, models: Names, how: How, learning: Learning) -> Forecasts:
    one_of("how", how, How)
    members = _members(data, models)
    forecasts = [data.numbers(model.forecast or "") for model in members]
    if how == "fitted":
        blend = _fitted_blend(learning.known(data), forecasts, data.numbers(data.roles.actual))
    elif how == "median":
        ordered = np.sort(forecasts, axis=0)
        n = (~np.isnan(ordered)).sum(axis=0, keepdims=True)
        low, high = (np.take_along_axis(ordered, at, 0)[0] for at in ((n - 1) // 2, n // 2))
        blend = (low + high) / 2
    else:
        blend = _mean(forecasts)
    kind = {"mean": "average", "median": "middle value", "fitted": "weighted average"}[how]
    meaning = f"a blend: the {kind} of the forecasts of {_names(members)}"
    return _with_learnt(
        data, {"point": blend}, Model("point", name=learning.name), members, meaning
    )


@quietly
def with_best(
    data: Forecasts, metric: MetricsArgument | None, models: Names, learning: Learning
) -> Forecasts:
    members = _members(data, models)
    known = learning.known(data)

    def standings_by(metric: MetricsArgument) -> Floats:
        return _standings(data, one_measure(data, metric), members, known)[:, known.moment]

    absolute, squared = (
        ("mase", "rmsse") if metric is None and has_scales(data) else ("mae", "rmse")
    )
    standings = standings_by(absolute if metric is None else metric)
    y = data.numbers(data.roles.actual)
    if metric is None and (y == 0).any():
        # The usual metric depends on the share of zeros, so only the known actuals may decide.
        zeros = KnownActuals.of(data, Grouping(), None).mean(np.where(np.isnan(y), np.nan, y == 0))
        standings = np.where(zeros > MANY_ZEROS, standings_by(squared), standings)

    # Each row takes the best of the models that forecast it or, without evidence, all of them.
    sources = {"point": [model.forecast or "" for model in members]}
    for standing, source in zip(standings, sources["point"], strict=True):
        standing[np.isnan(data.numbers(source))] = np.nan
    best = np.fmin.reduce(standings)
    is_chosen = [(win_threshold(own) <= best) | np.isnan(best) for own in standings]
    shared = [p for p in members[0].quantiles if all(p in model.quantiles for model in members)]
    sources |= {str(p): [model.quantiles[p] for model in members] for p in shared}
    columns = {
        column: _mean([data.numbers(name) for name in names], is_chosen)
        for column, names in sources.items()
    }
    model = Model("point", name=learning.name, quantiles={p: str(p) for p in shared})
    meaning = f"a selection: it follows whichever of {_names(members)} has done best so far"
    return _with_learnt(data, columns, model, members, meaning)


@quietly
def with_debiased(data: Forecasts, model: str, learning: Learning) -> Forecasts:
    members = _members(data, model)
    known = learning.known(data)
    forecast = data.numbers(members[0].forecast or "")
    bias = known.mean(forecast - data.numbers(data.roles.actual))
    floor = np.minimum(floors(data), forecast)
    debiased = np.maximum(forecast - np.nan_to_num(bias), floor)
    meaning = f"{members[0].name}, corrected by its average error so far"
    made = Model("point", name=learning.name)
    return _with_learnt(data, {"point": debiased}, made, members, meaning)


def _names(members: Sequence[Model]) -> str:
    return listed([model.name for model in members], most=4)


def point_model(data: Forecasts, name: str) -> Model:
    if (model := data.model(name)).forecast is None:
        raise ValueError(f"model {name!r} has no point forecast or median. Name one that has.")
    return model


def _members(data: Forecasts, names: Names) -> list[Model]:
    """By default, a model that was made from another one here is left out: none counts twice."""
    usual = [
        name
        for name, model in data.models.items()
        if model.forecast and model.lineage.sources.isdisjoint(data.models)
    ]
    chosen = usual if names is None else selected(names, data.models)
    members = [point_model(data, name) for name in chosen]
    if not members:
        raise ValueError(
            "there is no model with a point forecast to learn from. Name some with models=[...]."
        )
    return members


def _with_learnt(
    data: Forecasts,
    columns: Mapping[str, Floats],
    model: Model,
    members: Sequence[Model],
    meaning: str,
) -> Forecasts:
    made = model.with_lineage(Lineage.made_from(members, meaning))
    return with_made_models(data, columns, {model.name: made})


def _mean(forecasts: Sequence[Floats], weights: Iterable[NDArray[Any]] | None = None) -> Floats:
    """For each row: the mean of the forecasts that it has, and whose weight is above 0."""
    if weights is None:
        if not np.isnan(total := sum(forecasts, np.zeros(1))).any():
            return total / len(forecasts)
        weights = np.ones((len(forecasts), 1))
    total, used = np.zeros((2, len(forecasts[0])))
    for values, weight in zip(forecasts, weights, strict=True):
        counts = (weight > 0) & ~np.isnan(values)
        total += np.where(counts, weight * values, 0)
        used += weight * counts
    return np.asarray(total / used)


def _standings(
    data: Forecasts, measure: Measure, members: Sequence[Model], known: KnownActuals
) -> Floats:
    """Models by moments: how each did on the known rows. Lower is better, and NaN is unknown."""
    measure.require_direction()
    cohorts = Grouping(pl.DataFrame(height=len(known.enters)), of_rows=known.cohort)
    unweighted = replace(data, options=replace(data.options, weight=None))
    table = tabulate(unweighted, [measure], cohorts, "group")
    places = np.array([table.models.index(model.name) for model in members])
    present = table.of(measure.components[-1]).present
    if present is None or len(places) == 1 or present[places].all():
        return np.asarray(_distances(Scores(table, measure, places[None]), known)[0])

    # Where models lack rows, each pair meets on those that it shares. The fewest defeats win.
    pairs = all_pairs(len(places))
    distances = _distances(Scores(table, measure, places[pairs]), known)
    defeats = won(distances[:, ::-1], distances)
    own = [defeats[pairs == model] for model in range(len(places))]
    return np.asarray(np.nansum(own, axis=1) / (~np.isnan(own)).sum(axis=1))


def _distances(scores: Scores, known: KnownActuals) -> Floats:
    """By contest, member and moment: the distance from a perfect score on the known rows."""
    each = []
    for component in scores.components:
        formula = component.statistics.formula
        if formula.needs_rows or not formula.is_additive:
            raise ValueError(
                f"{scores.measure.name} cannot be kept up as a running score. Choose a metric that "
                'is made of sums, such as "mae", "rmse" or "wape".'
            )
        totals = [known.totals(values) for values in component.group_totals]
        so_far = formula.scores(totals, (*scores.members.shape, totals[0].shape[-1]))
        each.append(np.where(totals[0] > 0, so_far, np.nan))
    return scores.measure.distance(scores.combine(each))


def _fitted_blend(known: KnownActuals, forecasts: Sequence[Floats], y: Floats) -> Floats:
    """With the weights, of 0 or more, that have the least squared error so far."""
    # The others' mean stands in for an absent model. It adds no blend that they could not make.
    mean = _mean(forecasts)
    forecasts = [np.where(np.isnan(values), mean, values) for values in forecasts]
    is_evidence = np.isfinite(mean - y)
    errors = [np.where(is_evidence, values - y, 0) for values in forecasts]
    n = len(errors)
    rows, columns = np.triu_indices(n)
    products = known.sums(errors[i] * errors[j] for i, j in zip(rows, columns, strict=True))
    gram = np.zeros((products.shape[1], n, n))
    gram[:, rows, columns] = gram[:, columns, rows] = products.T
    size = np.trace(gram, axis1=1, axis2=2)
    learns = (size > 0) & np.isfinite(size)
    weights = np.ones((len(gram), n))
    scaled = gram[learns] / size[learns, None, None]
    weights[learns] = _nonnegative_solutions(scaled + _RIDGE * np.eye(n))
    return _mean(forecasts, (own[known.moment] for own in weights.T))


def _nonnegative_solutions(gram: Floats) -> Floats:
    """For each matrix G, the v of 0 or more with the least `v'Gv / 2 - sum(v)`.

    Scaled to add up to 1, that v has the least `v'Gv`. The method is block principal pivoting:
    guess which entries are above 0, solve for those, and swap the guesses that were wrong.
    """
    n = gram.shape[-1]
    solutions = np.zeros(gram.shape[:2])
    is_free = np.ones(gram.shape[:2], bool)
    left = np.arange(len(gram))
    for turn in range(_FULL_SWAPS + 10 * n):
        free = is_free[left]
        own = gram[left]
        system = np.where(free[:, :, None] & free[:, None, :], own, np.eye(n))
        solutions[left] = found = np.linalg.solve(system, free[..., None].astype(float))[..., 0]
        is_wrong = np.where(free, found < 0, np.einsum("kij,kj->ki", own, found) < 1 - 1e-6)
        if turn >= _FULL_SWAPS:
            # Swap only the first wrong weight per turn, so that the search cannot cycle.
            is_wrong &= is_wrong.cumsum(axis=1) == 1
        is_free[left] ^= is_wrong
        if len(left := left[is_wrong.any(axis=1)]) == 0:
            break
    return solutions.clip(0)
