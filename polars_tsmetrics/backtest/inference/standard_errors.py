"""From an influence function to the standard error of the gap between any two members."""

from dataclasses import dataclass

import numpy as np

from ..._util.arrays import Flags, Floats, Groups
from .influence import Influence

# More would add next to no power, and the work would no longer be linear in the periods.
_MOST_COSINES = 128
_DRIFT = 1 / 3


@dataclass(frozen=True, eq=False)
class Variance:
    """A gap's variance is the sum of the squared differences of two members' `projections`."""

    projections: Floats
    groups: Groups
    """The projections of each group."""
    df: Floats
    """Per contest and group: the degrees of freedom, or NaN where there can be no test."""


def over_series(found: Influence) -> Variance:
    """With equal weights, the usual standard error of a mean, on n - 1 degrees of freedom."""
    effective = 1 / found.groups.sum(found.weight**2)
    df = np.where(np.round(effective) >= 2, effective - 1, np.nan)
    projections = found.values * found.groups.broadcast(np.sqrt(effective / df))
    return Variance(projections, found.groups, df)


def over_time(found: Influence, overlap: Floats) -> Variance:
    """The equal-weighted cosine estimate of Lazarus, Lewis, Stock and Watson (2018).

    Slow cosines catch the swings that last for many periods. `overlap` is the most cutoffs from a
    fold's own to strictly before its last target.
    """
    count = _n_cosines(found.weight, found.groups, overlap)
    projections = _cosine_transform(found.values, found.weight, found.groups, count)
    *shape, n_groups, width = projections.shape
    groups = Groups.of_sizes(np.full(n_groups, width))
    return Variance(projections.reshape(*shape, -1), groups, np.where(count > 0, count, np.nan))


def drifts(errors: Floats, groups: Groups) -> Flags:
    """Whether slow swings hold so much of the errors that their rows are not separate evidence."""
    is_finite = np.isfinite(errors)
    n = groups.sum(is_finite)
    weight = np.nan_to_num(is_finite / groups.broadcast(n))
    mean = groups.broadcast(groups.sum(np.where(is_finite, errors, 0)) / n)
    swings = np.where(is_finite, errors - mean, 0)
    count = _n_cosines(weight, groups, np.ones(1))
    slow = (_cosine_transform(swings, weight, groups, count) ** 2).sum(axis=-1) * count
    return np.asarray(slow > _DRIFT * n * groups.sum(swings**2))


def _n_cosines(weight: Floats, groups: Groups, overlap: Floats) -> Floats:
    periods = np.round(np.nan_to_num(1 / groups.sum(weight**2), posinf=0), 9)
    most = np.where(overlap == 1, np.round(periods) - 1, np.floor(0.75 * periods / overlap))
    usual = np.ceil(np.round(0.5 * periods ** (2 / 3), 9))
    return np.asarray(np.clip(np.minimum(most, usual), 0, _MOST_COSINES))


def _cosine_transform(values: Floats, weight: Floats, groups: Groups, count: Floats) -> Floats:
    """Each group's first `count` terms on a new last axis. Scaled for a mean of squares."""
    first = np.cos(np.pi * (groups.cumsum(weight) - weight / 2))
    before = np.ones(1)
    cosine = first
    terms = []
    for j in range(1, max(int(count.max()), 1) + 1):
        terms.append(groups.sum(cosine * values) * np.where(j <= count, np.sqrt(2 / count), 0))
        # Chebyshev's recurrence gives the next cosine.
        before, cosine = cosine, 2 * first * cosine - before
    return np.stack(terms, axis=-1)
