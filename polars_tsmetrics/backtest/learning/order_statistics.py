"""The k-th smallest value of a set that gains and loses values over time."""

from collections.abc import Callable

import numpy as np

from ..._util.arrays import Floats, Integers


def order_statistics(
    values: Floats,
    *,
    items: Integers,
    signs: Integers,
    starts: Integers,
    stops: Integers,
    ranks_of: Callable[[Integers], Integers],
) -> Floats:
    """For each stretch of events: the values at some ranks, among those that it leaves in the set.

    An event adds one of the values, its item, to the set if its sign is 1, and removes it if that
    is -1. A stretch runs from its start to before its stop. A rank outside its set gives NaN.

    This is a wavelet matrix. It finds each answer's place among the sorted values one bit at a
    time, by counting how many of the set lie in the lower half.
    """
    in_set = _running_sum(signs)
    sizes = in_set[stops] - in_set[starts]
    ranks = ranks_of(sizes)
    is_asked = (ranks >= 1) & (ranks <= sizes)
    rank = ranks[is_asked]
    ends = np.stack([starts, stops])[:, is_asked.nonzero()[1]]

    order = np.argsort(values)
    places = np.empty(len(values), np.uint32)
    places[order] = np.arange(len(values))
    places = places[items]
    answer = np.zeros(len(rank), np.int64)
    for bit in reversed(range(len(values).bit_length())):
        is_low = places & (1 << bit) == 0
        n_low = np.diff(_running_sum(signs * is_low)[ends], axis=0)[0]
        goes_high = rank > n_low
        rank = rank - n_low * goes_high
        answer = 2 * answer + goes_high

        # Put the low events first, and drop those that lie in no stretch any more.
        reach = np.zeros(len(places), np.int32)
        np.maximum.at(reach, ends[0], ends[1].astype(np.int32))
        is_needed = np.maximum.accumulate(reach) > np.arange(len(places), dtype=np.int32)
        low = np.flatnonzero(is_needed & is_low)
        high = np.flatnonzero(is_needed & ~is_low)
        among_low = _running_sum(is_needed & is_low)[ends]
        ends = np.where(goes_high, len(low) + _running_sum(is_needed)[ends] - among_low, among_low)
        kept = np.concatenate([low, high])
        places = places[kept]
        signs = signs[kept]

    found = np.full(ranks.shape, np.nan)
    found[is_asked] = values[order[answer]]
    return found


def _running_sum(values: Integers) -> Integers:
    """The sum of the values before each place, and then that of all."""
    sums = np.zeros(len(values) + 1, np.int32)
    np.cumsum(values, dtype=np.int32, out=sums[1:])
    return sums
