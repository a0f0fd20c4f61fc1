"""Blends, selection and debiasing: new point forecasts from those of the models."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from .._arrays import Floats, Integers, quietly
from .._data.forecasts import Forecasts
from .._data.models import Model
from .._expr.arguments import one_of
from .._expr.columns import Names, selected
from .._scoring.averages import win_threshold
from .._scoring.defaults import MANY_ZEROS, has_scales, one_measure
from .._scoring.grouping import ByArgument, Grouping
from .._scoring.measures import Measure
from .._scoring.names import MetricsArgument
from .._scoring.scores import Scores
from .._scoring.tabulation import tabulate
from .adding import with_made_models
from .known import KnownActuals

How: TypeAlias = Literal["mean", "median", "fitted"]
# Makes the weights unique where models are alike, and is too small to matter otherwise.
_RIDGE, _FULL_SWAPS = 1e-9, 4


@dataclass(frozen=True)
class Learning:
    """The arguments that all methods share."""

    by: ByArgument
    window: int | None
    name: str

    def known(self, data: Forecasts) -> KnownActuals:
        return KnownActuals.of(data, data.roles.series if self.by is None else self.by, self.window)


@quietly
def with_blend(data: Forecasts, models: Names, how: How, learning: Learning) -> Forecasts:
    one_of("how", how, How)
    members = _members(data, models)
    forecasts = [data.numbers(model.forecast or "") for model in members]
    if how == "fitted":
        known = learning.known(data)
        y = data.numbers(data.roles.actual)
        blend = _weighted(
            forecasts, _fitted_weights(known, [f - y for f in forecasts]), known.moment
        )
    elif how == "median":
        ordered = np.sort(forecasts, axis=0)
        n = (~np.isnan(ordered)).sum(axis=0, keepdims=True)
        low, high = (np.take_along_axis(ordered, at, 0)[0] for at in ((n - 1) // 2, n // 2))
        blend = (low + high) / 2
    else:
        blend = _mean(forecasts)
    return _with_learnt(data, {"point": blend}, Model("point", name=learning.name), members)


@quietly
def with_best(
    data: Forecasts,
    metric: MetricsArgument | None,
    models: Names,
    learning: Learning,
) -> Forecasts:
    members = _members(data, models)
    known = learning.known(data)
    choices: list[tuple[MetricsArgument | None, Any]] = [(metric, True)]
    if metric is None:
        # The usual metric depends on the zeros among the actuals, so only known ones may decide.
        y = data.numbers(data.roles.actual)
        has_zeros = (y == 0).any() and KnownActuals.of(data, [], None).mean(
            np.where(np.isnan(y), np.nan, y == 0)
        ) > MANY_ZEROS
        usual = ("mase", "rmsse") if has_scales(data) else ("mae", "rmse")
        choices = [
            (name, rows)
            for name, rows in zip(usual, (np.logical_not(has_zeros), has_zeros), strict=True)
            if np.any(rows)
        ]
    shared = [p for p in members[0].quantiles if all(p in model.quantiles for model in members)]
    sources = {"point": [model.forecast or "" for model in members]}
    sources |= {str(p): [model.quantiles[p] for model in members] for p in shared}
    columns = dict.fromkeys(sources, np.full(len(data.rows), np.nan))
    for name, rows in choices:
        weights = _leaders(data, one_measure(data, name), members, known)
        for column, own in sources.items():
            best = _weighted([data.numbers(source) for source in own], weights, known.moment)
            columns[column] = np.where(rows, best, columns[column])
    model = Model("point", name=learning.name, quantiles={p: str(p) for p in shared})
    return _with_learnt(data, columns, model, members)


@quietly
def with_debiased(data: Forecasts, model: str, learning: Learning) -> Forecasts:
    members = _members(data, model)
    known = learning.known(data)
    forecast = data.numbers(members[0].forecast or "")
    bias = np.nan_to_num(known.mean(forecast - data.numbers(data.roles.actual)))
    return _with_learnt(
        data, {"point": forecast - bias}, Model("point", name=learning.name), members
    )


def point_model(data: Forecasts, name: str) -> Model:
    if (model := data.model(name)).forecast is None:
        raise ValueError(f"model {name!r} has no point forecast or median. Name one that has.")
    return model


def _members(data: Forecasts, names: Names) -> list[Model]:
    usual = [
        name for name, model in data.models.items() if model.forecast and name not in data.learnt
    ]
    if not (
        members := [
            point_model(data, name)
            for name in (usual if names is None else selected(names, data.models))
        ]
    ):
        raise ValueError(
            "there is no model with a point forecast to learn from. Name some with models=[...]."
        )
    return members


def _with_learnt(
    data: Forecasts, columns: Mapping[str, Floats], model: Model, members: Sequence[Model]
) -> Forecasts:
    """It costs what its members cost."""
    costs = [data.timings[member.name] for member in members if member.name in data.timings]
    more = with_made_models(
        data,
        columns,
        {model.name: model},
        {model.name: sum(costs)} if len(costs) == len(members) else {},
    )
    return replace(more, learnt=data.learnt | {model.name})


def _mean(forecasts: Sequence[Floats]) -> Floats:
    """Of those that each row has."""
    if not np.isnan(total := sum(forecasts, np.zeros(1))).any():
        return total / len(forecasts)
    return np.asarray(np.nansum(forecasts, axis=0) / (~np.isnan(forecasts)).sum(axis=0))


def _weighted(forecasts: Sequence[Floats], weights: Floats, moment: Integers) -> Floats:
    """`weights` are models by moments. Where no model with a weight has a forecast: the mean."""
    total, used = np.zeros((2, len(moment)))
    for values, own in zip(forecasts, weights, strict=True):
        weight = own[moment]
        counts = (weight > 0) & ~np.isnan(values)
        np.add(total, weight * values, out=total, where=counts)
        np.add(used, weight, out=used, where=counts)
    return total / used if used.all() else np.where(used > 0, total / used, _mean(forecasts))


def _leaders(
    data: Forecasts, measure: Measure, members: Sequence[Model], known: KnownActuals
) -> Floats:
    """Models by moments: 1 for each with the best score on the known rows, pooled."""
    measure.require_direction()
    cohorts = Grouping(pl.DataFrame(height=len(known.enters)), of_rows=known.cohort)
    table = tabulate(
        replace(data, options=replace(data.options, weight=None)), [measure], cohorts, "group"
    )
    scores = Scores(
        table, measure, np.array([[table.models.index(model.name) for model in members]])
    )
    if not all(
        own.statistics.formula.is_additive and own.statistics.rows is None
        for own in scores.components
    ):
        raise ValueError(
            f"{measure.name} cannot be kept up as a running score. Choose a metric that is made of "
            'sums, such as "mae", "rmse" or "wape".'
        )
    each = []
    for component in scores.components:
        totals = [known.totals(values) for values in component.group_totals]
        so_far = component.statistics.formula.scores(
            totals, (*scores.members.shape, totals[0].shape[-1])
        )
        each.append(np.where(totals[0] > 0, so_far, np.nan))
    distances = measure.distance(scores.combine(each))[0]
    return np.asarray(win_threshold(distances) <= np.fmin.reduce(distances), float)


def _fitted_weights(known: KnownActuals, errors: Sequence[Floats]) -> Floats:
    """Models by moments: the weights, of 0 or more, with the least squared error so far."""
    has = np.isfinite(sum(errors, np.zeros(1)))
    n = len(errors)
    errors = [np.where(has, own, 0) for own in errors]
    rows, columns = np.triu_indices(n)
    count, *products = known.sums(
        itertools.chain([has], (errors[i] * errors[j] for i, j in zip(rows, columns, strict=True)))
    )
    gram = np.zeros((len(count), n, n))
    gram[:, rows, columns] = gram[:, columns, rows] = np.transpose(products)
    size = np.trace(gram, axis1=1, axis2=2)
    learns = (count > 0) & (size > 0) & np.isfinite(size)
    weights = np.zeros((len(count), n))
    weights[learns] = _nonnegative_solutions(
        gram[learns] / size[learns, None, None] + _RIDGE * np.eye(n)
    )
    return weights.T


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
            # One at a time, the swaps cannot go round in circles.
            is_wrong &= is_wrong.cumsum(axis=1) == 1
        is_free[left] ^= is_wrong
        if len(left := left[is_wrong.any(axis=1)]) == 0:
            break
    return solutions.clip(0)
