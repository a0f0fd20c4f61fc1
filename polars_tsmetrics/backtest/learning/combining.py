"""Blends, selection and debiasing: new forecasts from those of the models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..._expr.columns import Names, columns_read, selected
from ..._util.arguments import one_of
from ..._util.arrays import Flags, Floats, quietly
from ..._util.words import listed
from ..data.forecasts import Forecasts
from ..data.models import MEDIAN, Lineage, Model, probabilities_of
from ..measures.defaults import MANY_ZEROS, one_measure, usual_metrics
from ..measures.measures import Measure
from ..measures.metric_names import MetricsArgument
from ..scoring.averages import win_threshold, won
from ..scoring.pairs import all_pairs
from ..scoring.scores import Scores
from ..statistics.grouping import ByArgument, Grouping, by_entries
from ..statistics.tabulation import tabulate
from .adding import quantile_name, with_made_models
from .fitted_weights import fitted_weights
from .known import KnownActuals, Timeline, floors

How: TypeAlias = Literal["mean", "median", "fitted"]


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
        return Timeline(data).known(self.grouping(data, data.roles.series), self.window)


@quietly
def with_blend(data: Forecasts, models: Names, how: How, learning: Learning) -> Forecasts:
    one_of("how", how, How)
    members = _members(data, models)
    forecasts = [data.numbers(model.forecast or "") for model in members]
    weights: Sequence[NDArray[Any]] = [~np.isnan(values) for values in forecasts]
    if how == "fitted":
        fitted = fitted_weights(learning.known(data), forecasts, data.numbers(data.roles.actual))
        weights = _weights_of_present(fitted, weights)
    average = _median if how == "median" else _mean
    kind = {"mean": "average", "median": "middle value", "fitted": "weighted average"}[how]
    meaning = f"a blend: the {kind} of the forecasts of {_names(members)}"
    return _with_learnt(data, members, learning.name, meaning, lambda v: average(v, weights))


def _weights_of_present(weights: Floats, is_present: Sequence[Flags]) -> list[Floats]:
    """The weight of a model that lacks a row is shared equally among the others."""
    spare = np.sum(weights, axis=0, where=~np.array(is_present)) / np.sum(is_present, axis=0)
    return [np.where(has, own + spare, 0) for own, has in zip(weights, is_present, strict=True)]


@quietly
def with_best(
    data: Forecasts, metric: MetricsArgument | None, models: Names, learning: Learning
) -> Forecasts:
    members = _members(data, models)
    known = learning.known(data)

    def standings_by(metric: MetricsArgument) -> Floats:
        return _standings(data, one_measure(data, metric), members, known)[:, known.moment]

    usual, for_zeros = usual_metrics(data, members) if metric is None else (metric, metric)
    standings = standings_by(usual)
    y = data.numbers(data.roles.actual)
    if for_zeros is not usual and (y == 0).any():
        # The usual metric depends on the share of zeros, so only the known actuals may decide.
        zeros = Timeline(data).known(Grouping()).mean(np.where(np.isnan(y), np.nan, y == 0))
        standings = np.where(zeros > MANY_ZEROS, standings_by(for_zeros), standings)

    # Each row takes the best of the models that forecast it or, without evidence, all of them.
    has_row = np.array([~np.isnan(data.numbers(model.forecast or "")) for model in members])
    standings[~has_row] = np.nan
    best = np.fmin.reduce(standings)
    is_chosen = list(has_row & ((win_threshold(standings) <= best) | np.isnan(best)))
    meaning = f"a selection: it follows whichever of {_names(members)} has done best so far"
    return _with_learnt(data, members, learning.name, meaning, lambda v: _mean(v, is_chosen))


@quietly
def with_debiased(data: Forecasts, model: str, learning: Learning) -> Forecasts:
    members = _members(data, model)
    errors = data.numbers(members[0].forecast or "") - data.numbers(data.roles.actual)
    bias = np.nan_to_num(learning.known(data).mean(errors))
    floor = floors(data)

    def moved(values: Sequence[Floats]) -> Floats:
        return np.asarray(np.maximum(values[0] - bias, np.minimum(floor, values[0])))

    meaning = f"{members[0].name}, corrected by its average error so far"
    return _with_learnt(data, members, learning.name, meaning, moved)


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
    members: Sequence[Model],
    name: str,
    meaning: str,
    combine: Callable[[Sequence[Floats]], Floats],
) -> Forecasts:
    """Add the model that combines the members' forecasts, and each quantile that they all have."""

    def combined(columns: Sequence[str | None]) -> Floats:
        rows = data.read(column or "" for column in columns)
        return combine([rows[column or ""].cast(pl.Float64).to_numpy() for column in columns])

    has_point = any(model.point for model in members)
    shared = _shared_probabilities(data, members, has_point)
    names = {p: quantile_name(name, p, shared) for p in shared}
    quantiles = _uncrossed([combined([model.at(p) for model in members]) for p in shared])
    columns = {"point": combined([model.forecast for model in members])} if has_point else {}
    columns |= dict(zip(names.values(), quantiles, strict=True))
    made = Model("point" if has_point else None, name=name, quantiles=names)
    made = made.with_lineage(Lineage.made_from(members, meaning))
    return with_made_models(data, columns, {name: made})


def _shared_probabilities(
    data: Forecasts, members: Sequence[Model], has_point: bool
) -> list[float]:
    """Samples have any quantile, so they give those that the other models are scored on."""
    offered = {MEDIAN, *probabilities_of(data.models.values())}
    if has_point and all(model.at(MEDIAN) == model.forecast for model in members):
        offered.remove(MEDIAN)
    return [p for p in sorted(offered) if all(model.at(p) for model in members)]


def _uncrossed(quantiles: list[Floats]) -> list[Floats]:
    """Each row's quantiles in rising order. Missing ones keep their places."""
    if not quantiles:
        return []
    table = np.array(quantiles)
    crosses = (np.fmax.accumulate(table) > table).any(axis=0)
    rows = table.T[crosses]
    ordered = np.sort(rows)
    rows[~np.isnan(rows)] = ordered[~np.isnan(ordered)]
    table.T[crosses] = rows
    return list(table)


def _mean(forecasts: Sequence[Floats], weights: Sequence[NDArray[Any]]) -> Floats:
    """For each row. It is NaN if a forecast with a weight above 0 is."""
    total = np.zeros(len(forecasts[0]))
    for values, weight in zip(forecasts, weights, strict=True):
        np.add(total, weight * values, out=total, where=weight > 0)
    return np.asarray(total / np.sum(weights, axis=0))


def _median(forecasts: Sequence[Floats], counts: Sequence[NDArray[Any]]) -> Floats:
    """For each row, of the forecasts that count. It is NaN if one of those is."""
    ordered = np.sort(np.where(counts, forecasts, np.nan), axis=0)
    n = np.sum(counts, axis=0, keepdims=True)
    low, high, last = (np.take_along_axis(ordered, i, 0)[0] for i in ((n - 1) // 2, n // 2, n - 1))
    return np.where(np.isnan(last), np.nan, (low + high) / 2)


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
