"""Combining and comparing scores. NaN stands for a missing score or weight, which is left out."""

import numpy as np

from ..._util.arrays import Floats, Groups

# Sums in another order differ in their last digits, which must not break a tie.
TIE = 1e-11


def counted_weights(scores: Floats, weights: Floats | None) -> Floats:
    """Each score's weight in an average; 0 if either is missing."""
    return np.where(np.isnan(scores), 0.0, 1.0 if weights is None else np.nan_to_num(weights))


def weighted_mean(scores: Floats, weights: Floats | None, groups: Groups) -> Floats:
    if weights is None and not np.isnan(sums := groups.sum(scores)).any():
        return sums / groups.sizes
    weights = counted_weights(scores, weights)
    # A weight of 0 must silence an infinite score too.
    return groups.sum(np.where(weights > 0, weights * scores, 0)) / groups.sum(weights)


def geometric_mean(scores: Floats, weights: Floats | None, groups: Groups) -> Floats:
    return np.exp(weighted_mean(np.log(scores), weights, groups))


def weighted_median(scores: Floats, weights: Floats | None, groups: Groups) -> Floats:
    order = np.lexsort((scores, np.broadcast_to(groups.codes, scores.shape)))
    ascending = np.take_along_axis(scores, order, -1)
    groups = Groups(groups.bounds)
    weights = np.take_along_axis(counted_weights(scores, weights), order, -1)
    total = groups.sum(weights)
    so_far = groups.cumsum(weights) / groups.broadcast(total)
    low, high = (
        -groups.max(np.where((so_far > 0.5 + edge) & (weights > 0), -ascending, -np.inf))
        for edge in (-1e-9, 1e-9)
    )
    return np.where(total > 0, (low + high) / 2, np.nan)


def win_threshold(distances: Floats) -> Floats:
    """What another distance from perfect must lie below to beat these."""
    return distances * (1 - TIE * np.sign(distances))


def won(distances: Floats, rivals: Floats) -> Floats:
    """1 where a distance from perfect is less than the rival's, a half for a tie, else 0."""
    outcome = (
        0.5 + 0.5 * (distances < win_threshold(rivals)) - 0.5 * (rivals < win_threshold(distances))
    )
    return np.where(np.isnan(distances) | np.isnan(rivals), np.nan, outcome)


def ranks(distances: Floats) -> Floats:
    """Along the last axis, from 1. Ties share the lower rank."""
    order = np.argsort(distances, axis=-1)
    ascending = np.take_along_axis(distances, order, -1)
    places = np.broadcast_to(np.arange(1.0, distances.shape[-1] + 1), distances.shape).copy()
    places[..., 1:] *= ascending[..., :-1] < win_threshold(ascending[..., 1:])
    np.put_along_axis(places, order, np.maximum.accumulate(places, axis=-1), -1)
    return np.where(np.isnan(distances), np.nan, places)


def log_ratio(distances: Floats, rivals: Floats) -> Floats:
    """Below 0 where the distance is less than the rival's, whatever their signs."""
    size = np.log(np.abs(distances / rivals))
    signs = [
        distances == rivals,
        (distances >= 0) & (rivals >= 0),
        (distances <= 0) & (rivals <= 0),
    ]
    return np.select(signs, [0.0, size, -size], np.sign(distances - rivals) * np.inf)


def ratio_of(scores: Floats, yardsticks: Floats) -> Floats:
    """Undefined where the yardstick is 0 or infinite."""
    return np.where((yardsticks == 0) | np.isinf(yardsticks), np.nan, scores / yardsticks)
