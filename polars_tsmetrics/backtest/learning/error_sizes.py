"""How large each series' errors have been lately, as far as was known at each cutoff.

A miss is the absolute value of an error. A pool is the series whose errors are ranked together.
"""

import numpy as np
import polars as pl

from ..._util.arrays import Flags, Floats
from .known import KnownActuals

_HALF_LIFE = 7
# No miss counts as more than this multiple of the usual one, so that a wild value does no harm.
_LARGEST = 10
# A series starts as if it had had so many misses of its pool's mean size.
_BORROWED = 3
_ROUNDS = 3


def error_sizes(errors: Floats, series: KnownActuals, pool: KnownActuals) -> tuple[Floats, Floats]:
    """For each row: the size at its cutoff, and the size that its own error is divided by.

    The two differ only where there is no size yet, as at the first cutoff. That row's error is
    divided by the pool's mean at the time when its actual became known.
    """
    misses = np.abs(errors)
    tamed = np.minimum(misses, _LARGEST * _first_median(misses, pool))
    pool_means = pool.means(tamed)
    mean = pool_means[pool.moment]
    own, tamed = _recent_means(misses, tamed, mean, series)
    ratio = own / mean
    sizes = np.where(mean == 0, 0, mean * ratio ** _trust(ratio, tamed / mean, pool))
    return sizes, np.where(sizes > 0, sizes, pool.on_arrival(pool_means))


def _first_median(misses: Floats, pool: KnownActuals) -> Floats:
    """For each row: the median of its pool's first misses above 0, once its actual is known."""
    is_first = (misses > 0) & ~(pool.mean(misses) > 0)
    first = np.where(is_first, misses, np.nan)
    [median] = pool.order_statistics(first, lambda n: np.array([(n + 1) // 2]))
    return pool.on_arrival(np.nan_to_num(median))


def _recent_means(
    misses: Floats, tamed: Floats, pool_mean: Floats, series: KnownActuals
) -> tuple[Floats, Floats]:
    """For each row: a mean of its series' known misses, and its own miss as it counts in those."""
    groups = series.groups
    n_cutoffs = np.arange(groups.bounds[-1]) - groups.broadcast(groups.firsts) + 1
    weights = 0.5 ** (np.arange(groups.sizes.max()) / _HALF_LIFE)
    total_weight = np.cumsum(weights)[n_cutoffs - 1]
    recent = pl.col("x").ewm_mean(half_life=_HALF_LIFE).over(pl.lit(groups.codes).set_sorted())

    def weighted_sum(values: Floats | Flags) -> Floats:
        [arrivals] = series.arrivals(series.of_cohorts([values]))
        lately = pl.DataFrame({"x": arrivals}).select(recent).to_series().to_numpy()
        # The whole past weighs as much as one fold, so that a lucky spell cannot shrink it to 0.
        return np.asarray(lately * total_weight + groups.cumsum(arrivals) / n_cutoffs)

    is_known = ~np.isnan(tamed)
    borrowed = _BORROWED / n_cutoffs
    n = weighted_sum(is_known) + borrowed
    from_pool = (borrowed / n)[series.moment] * pool_mean
    # A mean depends on the limits of earlier misses, which depend on earlier means. So each round
    # lets a lasting rise count ten times as much.
    for _ in range(_ROUNDS):
        means = (weighted_sum(np.where(is_known, tamed, 0)) / n)[series.moment] + from_pool
        before = tamed
        tamed = np.where(means > 0, np.minimum(misses, _LARGEST * means), tamed)
        if not ((tamed != before) & is_known).any():
            break
    return means, tamed


def _trust(foretold: Floats, came: Floats, pool: KnownActuals) -> Floats:
    """For each row, from 0 to 1: how far the recent size has foretold the next miss so far.

    Both are multiples of the pool's mean, and this is the slope of one on the other. It is near 0
    where a recent size is only noise, as on small counts.
    """
    lever = np.log(foretold)
    counts = np.isfinite(lever * came)
    rise, run = pool.sums(np.where(counts, lever * (values - 1), 0) for values in (came, foretold))
    return np.asarray(np.nan_to_num(rise / run).clip(0, 1)[pool.moment])
