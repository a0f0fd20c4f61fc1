"""The influence function: how far each period, or each series, pulls a model's average.

A unit is a period or a series within a group. Results have the axes contest, member and unit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._data.arrays import Floats, Groups, Integers
from .._scoring.averages import counted_weights, weighted_mean
from .._scoring.grouping import GROUP
from .._scoring.measures import lenient
from .._scoring.scores import LeafScores, Scores
from .._scoring.statistics import SufficientStatistics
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
    pull: Floats
    """How far each unit moves the distance from what an average unit would give. Sums to 0."""
    centre: Floats | None = None
    """Per group: the units' mean distance, where that is not the distance of the whole."""


def influence(scores: Scores, axis: Axis) -> Influence:
    table, labels = scores.table, periods_of(scores.table, axis)
    units = Groups.of(table.column(GROUP), labels)
    groups = Groups.of(table.column(GROUP)[units.firsts])
    if not _is_smooth(scores, axis):
        place = np.arange(len(units)) - groups.spread(groups.bounds[:-1])
        return _of_blocks(scores, units.spread(place * _MOST_BLOCKS // groups.spread(groups.sizes)))
    if scores.measure.average == "rank":
        weight, pull = _to_units(table, units, _of_mean(table, scores.series_ranks))
    else:
        weights, pulls = zip(*(_of_leaf(leaf, units, axis) for leaf in scores.leaves), strict=True)
        weight, pull = weights[-1], _through_formula(scores, pulls, groups)
    return Influence(units, groups, _shared(weight, groups), pull)


def _is_smooth(scores: Scores, axis: Axis) -> bool:
    """Whether a small change in one unit's rows moves the average by a small amount."""
    if axis == "series" and scores.measure.average in ("mean", "rank"):
        return True
    formulas = (leaf.statistics.formula for leaf in scores.leaves)
    return scores.measure.average not in ("median", "rank") and all(f.is_smooth for f in formulas)


def _shared(weight: Floats, groups: Groups) -> Floats:
    """Members have the same weights, but for one without a score, which has none."""
    weight = np.nan_to_num(weight).max(axis=1, keepdims=True)
    return np.asarray(np.nan_to_num(weight / groups.spread(groups.sum(weight))))


def _through_formula(scores: Scores, pulls: Sequence[Floats], groups: Groups) -> Floats:
    """From the pulls on the leaves' averages to that on the distance, by the chain rule."""
    measure, pull = scores.measure, pulls[0]
    if measure.parts:
        averages = (groups.spread(leaf.average) for leaf in scores.leaves)
        each = [
            (own[:, :-1] - own[:, -1:] * average[:, :-1] / average[:, -1:]) / average[:, -1:]
            for own, average in zip(pulls, averages, strict=True)
        ]
        pull = np.mean(each, axis=0)
    if measure.metric.better != "nearer":
        return pull if measure.metric.better == "lower" else -pull
    slope = np.where(measure.deviation(scores.average) < 0, -1, 1)
    return np.asarray(
        pull * groups.spread(slope / scores.average if measure.metric.in_logs else slope)
    )


def _of_leaf(leaf: LeafScores, units: Groups, axis: Axis) -> tuple[Floats, Floats]:
    """Each unit's weight, and its pull on the leaf's average."""
    if leaf.leaf.average == "pooled":
        return _of_pool(leaf, units, axis)
    table, in_logs = leaf.table, leaf.leaf.average == "geometric"
    weight, pull = _of_mean(table, np.log(leaf.of_series) if in_logs else leaf.of_series)
    if axis == "series":
        weight, pull = _to_units(table, units, (weight, pull))
    else:
        slope = weight / leaf.of_series if in_logs else weight
        weight, pull = _to_cells(
            leaf, leaf.of_cells, table.series, leaf.series_totals, weight, pull, slope
        )
        weight, pull = units.sum(weight), units.sum(pull)
    if not in_logs:
        return weight, pull
    group = table.column(GROUP)[units.firsts]
    is_pooled, pooled = leaf.is_pooled[..., group], _of_pool(leaf, units, axis)
    return np.where(is_pooled, pooled[0], weight), np.where(
        is_pooled, pooled[1], pull * leaf.average[..., group]
    )


def _of_mean(table: SufficientStatistics, values: Floats) -> tuple[Floats, Floats]:
    """Per series: its weight in the mean of the values, and its pull on that mean."""
    groups, weight = table.groups_of_series, counted_weights(values, table.weights)
    weight = np.where(weight > 0, weight / groups.spread(groups.sum(weight)), 0)
    mean = groups.spread(weighted_mean(values, table.weights, groups))
    return weight, np.where(weight > 0, weight * (values - mean), 0)


def _to_units(
    table: SufficientStatistics, units: Groups, of_series: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """Series are units already, in another order."""
    order = table.series.codes[units.firsts]
    return of_series[0][..., order], of_series[1][..., order]


def _of_pool(leaf: LeafScores, units: Groups, axis: Axis) -> tuple[Floats, Floats]:
    cells, totals = leaf.weighted_cells, leaf.group_totals
    whole = np.ones((1, 1, len(leaf.table.keys)))
    weight, pull = _to_cells(
        leaf, cells, leaf.table.groups_of_cells, totals, whole, 0 * whole, whole
    )
    # Among series, one that holds most of the volume is most of the evidence.
    by_volume = axis == "series" and leaf.leaf.metric.loss is not None
    return units.sum(cells[-1] if by_volume else weight), units.sum(pull)


def _to_cells(
    leaf: LeafScores,
    cells: Sequence[Floats],
    wholes: Groups,
    totals: Sequence[Floats],
    weight: Floats,
    pull: Floats,
    slope: Floats,
) -> tuple[Floats, Floats]:
    """Hand the weight and the pull of each whole, a series or a group, down to its cells.

    A cell takes its part by rows. It also pulls the whole's score as far as its statistics differ
    from that part of the `totals`, which moves the average `slope` times as much.
    """
    formula = leaf.statistics.formula
    parts, counts = formula.contributions(cells, wholes), weight > 0
    sizes = [
        np.abs(total) if (v >= 0).all() else wholes.sum(np.abs(v))
        for v, total in zip(parts, totals, strict=True)
    ]
    slopes = {i: np.where(counts, slope * g, 0) for i, g in formula.gradient(totals, sizes).items()}
    for i, g in slopes.items():
        pull = pull - g * totals[i]
    pull = wholes.spread(np.where(counts, pull / totals[0], 0)) * cells[0]
    for i, g in slopes.items():
        # A series that is left out may hold NaN.
        own = parts[i] if counts.all() else np.where(wholes.spread(counts), parts[i], 0)
        pull += wholes.spread(g) * own
    per_row = np.where(counts, weight / totals[0], 0)
    return wholes.spread(per_row) * cells[0], pull


def _of_blocks(scores: Scores, labels: Integers) -> Influence:
    """For a median or the like: the units are a few blocks, each scored as a group of its own."""
    table, groups = scores.table.split(labels)
    blocks = Scores(table, lenient(scores.measure), scores.contests)
    distances = blocks.distance
    is_lacking = np.isnan(distances) & groups.spread(groups.max(~np.isnan(distances)))
    weight = _shared(blocks.n_rows * ~is_lacking.any(axis=1, keepdims=True), groups)
    centre = groups.sum(np.where(weight > 0, weight * distances, 0))
    pull = np.where(weight > 0, weight * (distances - groups.spread(centre)), 0)
    return Influence(table.groups_of_cells, groups, weight, pull, centre)
