"""The influence function: how far each period, or each series, moves a model's average.

A unit is a period or a series within a group. Results have the axes contest, member and unit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._util.arrays import Floats, Groups, Integers
from ..measures.measures import allow_fallback
from ..scoring.averages import counted_weights, weighted_mean
from ..scoring.scores import ComponentScores, Scores
from ..statistics.grouping import GROUP
from ..statistics.sufficient import SufficientStatistics
from .axes import Axis, periods_of

_MOST_BLOCKS = 24


@dataclass(frozen=True, eq=False)
class Influence:
    units: Groups
    """The cells of each unit, in order of group and then time."""
    groups: Groups
    """The units of each group."""
    weight: Floats
    """Each unit's part of its group's weight, which the members of a contest share."""
    values: Floats
    """How far each unit moves the distance from what an average unit would give. Sums to 0."""
    centre: Floats | None = None
    """Per group: the units' mean distance, where that is not the distance of the whole."""


def influence_of(scores: Scores, axis: Axis) -> Influence:
    table = scores.table
    labels = periods_of(scores.table, axis)
    units = Groups.of(table.column(GROUP), labels)
    groups = Groups.of(table.column(GROUP)[units.firsts])
    if not _is_smooth(scores, axis):
        place = np.arange(len(units)) - groups.broadcast(groups.bounds[:-1])
        return _of_blocks(
            scores, units.broadcast(place * _MOST_BLOCKS // groups.broadcast(groups.sizes))
        )
    if scores.measure.average == "rank":
        weight, influence = _to_units(table, units, _of_mean(table, scores.series_ranks))
    else:
        weights, influences = zip(
            *(_of_component(component, units, axis) for component in scores.components), strict=True
        )
        weight = weights[-1]
        influence = _through_formula(scores, influences, groups)
    return Influence(units, groups, _shared(weight, groups), influence)


def _is_smooth(scores: Scores, axis: Axis) -> bool:
    """Whether a small change in one unit's rows moves the average by a small amount."""
    if axis == "series" and scores.measure.average in ("mean", "rank"):
        return True
    formulas = (component.statistics.formula for component in scores.components)
    return scores.measure.average not in ("median", "rank") and all(f.is_smooth for f in formulas)


def _shared(weight: Floats, groups: Groups) -> Floats:
    """Members have the same weights, but for one without a score, which has none."""
    weight = np.nan_to_num(weight).max(axis=1, keepdims=True)
    return np.asarray(np.nan_to_num(weight / groups.broadcast(groups.sum(weight))))


def _through_formula(scores: Scores, influences: Sequence[Floats], groups: Groups) -> Floats:
    """The chain rule, from the components' averages to the distance from perfect."""
    measure = scores.measure
    influence = influences[0]
    if measure.ratios:
        averages = (groups.broadcast(component.average) for component in scores.components)
        each = [
            (own[:, :-1] - own[:, -1:] * average[:, :-1] / average[:, -1:]) / average[:, -1:]
            for own, average in zip(influences, averages, strict=True)
        ]
        influence = np.mean(each, axis=0)
    if measure.metric.better != "nearer":
        return influence if measure.metric.better == "lower" else -influence
    slope = np.where(measure.deviation(scores.average) < 0, -1, 1)
    return np.asarray(
        influence * groups.broadcast(slope / scores.average if measure.metric.in_logs else slope)
    )


def _of_component(component: ComponentScores, units: Groups, axis: Axis) -> tuple[Floats, Floats]:
    """Each unit's weight, and its influence on the component's average."""
    if component.measure.average == "pooled":
        return _of_pool(component, units, axis)
    table = component.table
    in_logs = component.measure.average == "geometric"
    weight, influence = _of_mean(
        table, np.log(component.of_series) if in_logs else component.of_series
    )
    if axis == "series":
        weight, influence = _to_units(table, units, (weight, influence))
    else:
        slope = weight / component.of_series if in_logs else weight
        weight, influence = _to_cells(
            component,
            component.of_cells,
            table.series,
            component.series_totals,
            weight=weight,
            influence=influence,
            slope=slope,
        )
        weight = units.sum(weight)
        influence = units.sum(influence)
    if not in_logs:
        return weight, influence
    group = table.column(GROUP)[units.firsts]
    is_pooled = component.is_pooled[..., group]
    pooled = _of_pool(component, units, axis)
    return np.where(is_pooled, pooled[0], weight), np.where(
        is_pooled, pooled[1], influence * component.average[..., group]
    )


def _of_mean(table: SufficientStatistics, values: Floats) -> tuple[Floats, Floats]:
    """Per series: its weight in the mean of the values, and its influence on that mean."""
    groups = table.groups_of_series
    weight = counted_weights(values, table.weights)
    weight = np.where(weight > 0, weight / groups.broadcast(groups.sum(weight)), 0)
    mean = groups.broadcast(weighted_mean(values, table.weights, groups))
    return weight, np.where(weight > 0, weight * (values - mean), 0)


def _to_units(
    table: SufficientStatistics, units: Groups, of_series: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """Series are units already, in another order."""
    order = table.series.codes[units.firsts]
    return of_series[0][..., order], of_series[1][..., order]


def _of_pool(component: ComponentScores, units: Groups, axis: Axis) -> tuple[Floats, Floats]:
    cells = component.weighted_cells
    totals = component.group_totals
    whole = np.ones((1, 1, len(component.table.keys)))
    weight, influence = _to_cells(
        component,
        cells,
        component.table.groups_of_cells,
        totals,
        weight=whole,
        influence=np.zeros_like(whole),
        slope=whole,
    )
    # Among series, one that holds most of the volume is most of the evidence.
    by_volume = axis == "series" and component.measure.metric.loss is not None
    return units.sum(cells[-1] if by_volume else weight), units.sum(influence)


def _to_cells(
    scores: ComponentScores,
    cells: Sequence[Floats],
    wholes: Groups,
    totals: Sequence[Floats],
    *,
    weight: Floats,
    influence: Floats,
    slope: Floats,
) -> tuple[Floats, Floats]:
    """Hand the weight and the influence of each whole, a series or a group, down to its cells.

    By the delta method, a cell with the fraction `p` of its whole's rows has the influence
    `p * influence + slope * sum(gradient[k] * (cell[k] - p * totals[k]))` over the statistics `k`.
    `slope` is how the average moves with the whole's score.
    """
    formula = scores.statistics.formula
    n_rows = totals[0]
    is_counted = weight > 0
    values = formula.contributions(cells, wholes)
    sizes = [
        np.abs(total) if (own >= 0).all() else wholes.sum(np.abs(own))
        for own, total in zip(values, totals, strict=True)
    ]
    gradient = {
        k: np.where(is_counted, slope * g, 0) for k, g in formula.gradient(totals, sizes).items()
    }
    by_rows = influence - sum(g * totals[k] for k, g in gradient.items())
    of_cells = wholes.broadcast(np.where(is_counted, by_rows / n_rows, 0)) * cells[0]
    for k, g in gradient.items():
        # A series that is left out may hold NaN.
        own = (
            values[k] if is_counted.all() else np.where(wholes.broadcast(is_counted), values[k], 0)
        )
        of_cells = of_cells + wholes.broadcast(g) * own
    return wholes.broadcast(np.where(is_counted, weight / n_rows, 0)) * cells[0], of_cells


def _of_blocks(scores: Scores, labels: Integers) -> Influence:
    """For a median or the like: the units are a few blocks, each scored as a group of its own."""
    table, groups = scores.table.split(labels)
    blocks = Scores(table, allow_fallback(scores.measure), scores.contests)
    distances = blocks.distance
    if scores.measure.is_two_sided:
        side = np.where(scores.measure.deviation(scores.average) < 0, -1, 1)
        distances = scores.measure.deviation(blocks.average) * groups.broadcast(side)
    is_lacking = np.isnan(distances) & groups.broadcast(groups.max(~np.isnan(distances)))
    weight = _shared(blocks.n_rows * ~is_lacking.any(axis=1, keepdims=True), groups)
    centre = groups.sum(np.where(weight > 0, weight * distances, 0))
    if not scores.measure.is_builtin:
        # A function may add its rows up. Each block then stands for a whole of its own kind.
        total = groups.sum(np.where(weight > 0, distances, 0))
        misses = (
            np.nansum(np.abs(own - scores.distance), axis=1, keepdims=True)
            for own in (total, centre)
        )
        is_sum = np.less(*misses)
        distances = np.where(groups.broadcast(is_sum), distances / weight, distances)
        centre = np.where(is_sum, total, centre)
    influence = np.where(weight > 0, weight * (distances - groups.broadcast(centre)), 0)
    return Influence(table.groups_of_cells, groups, weight, influence, centre)
