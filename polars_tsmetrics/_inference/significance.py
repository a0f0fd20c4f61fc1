"""The test of a gap between two models: its interval and p-value, or why there is none."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._calendar.columns import LAST
from .._data.arrays import Flags, Floats, search_sorted
from .._expr.view import CATALOGUE
from .._scoring.measures import Measure
from .._scoring.pairs import Pairs
from .._scoring.scores import Scores
from .._scoring.statistics import SufficientStatistics
from .axes import Axis, periods_of
from .influence import Influence, influence
from .standard_errors import drifts, over_series, over_time

# Each model's errors, which show whether one long forecast drifts.
ERRORS = Measure("__tsm_errors", CATALOGUE["bias"])
# A standard error below this fraction of the scores is rounding.
_NOISE = 1e-9
TESTS = (
    "none: a score is infinite or missing",
    "none: one series holds nearly all the weight",
    "none: the errors of one long forecast drift together; run more cutoffs",
    "none: one period cannot tell a better model from a lucky one; run more cutoffs",
    "none: most rows are of one cutoff; run more cutoffs",
    "none: too few cutoffs for how far they overlap; run more",
    "none: the gap does not vary",
    "paired t-test over series",
    "cosine test over time",
)


def gap_tests(pairs: Pairs, axis: Axis) -> dict[str, NDArray[Any]]:
    """`lower`, `upper`, `p_value`, the number `n` of units, and the `test`'s place in `TESTS`."""
    from scipy import special

    scores, contest = pairs.scores, pairs.contest
    found = influence(scores, axis)
    variance = (
        over_series(found)
        if axis == "series"
        else over_time(found, _overlap(scores.table, found, axis))
    )

    def squared_error(block: slice) -> Floats:
        return variance.groups.sum(np.subtract(*pairs.sides(variance.components, block)) ** 2)

    error = np.sqrt(pairs.in_blocks(squared_error, variance.components.shape[-1]))
    ours, theirs = pairs.sides(scores.distance)
    n = found.groups.sum(found.weight > 0)[contest, 0]
    is_finite = np.logical_and(*pairs.sides(np.isfinite(found.groups.sum(found.pull))))
    is_untested = np.isnan(variance.freedom)[contest, 0]
    is_one_sided = is_untested & (found.groups.max(found.weight)[contest, 0] > 2 / 3)
    is_across_series = np.full(n.shape, axis == "series")
    reasons = [
        ~(np.isfinite(ours - theirs) & is_finite & (n > 0)),
        is_untested & is_across_series,
        np.logical_or(*pairs.sides(_drifting(scores, found, axis))),
        is_one_sided & (n == 1),
        is_one_sided,
        is_untested,
        error <= _NOISE * np.maximum(np.abs(ours), np.abs(theirs)),
    ]
    test = np.argmax([*reasons, is_across_series, ~is_across_series], axis=0)
    error = np.where(test < len(reasons), np.nan, error)

    # A gap counts only as far as both the whole and its blocks show it.
    gap = ours - theirs
    centre = gap if found.centre is None else np.subtract(*pairs.sides(found.centre))
    low, high = np.minimum(gap, centre), np.maximum(gap, centre)
    distinct, place = np.unique(variance.freedom[:, 0], return_inverse=True)
    margin = special.stdtrit(distinct, 0.975)[place.reshape(-1, n.shape[1])][contest] * error
    statistic = np.maximum(np.maximum(low, -high), 0) / error
    p_value = 2 * special.stdtr(variance.freedom[contest, 0], -statistic)
    return {"lower": low - margin, "upper": high + margin, "p_value": p_value, "n": n, "test": test}


def _overlap(table: SufficientStatistics, found: Influence, axis: Axis) -> Floats:
    """The most units that any one reaches over: from its cutoff to before its last target."""
    if axis != "cutoff":
        return np.ones(1)
    cutoffs, ends = periods_of(table, axis)[found.units.firsts], found.units.max(table.column(LAST))
    reached = search_sorted([found.groups.codes, cutoffs], [found.groups.codes, ends], "left")
    counts = found.weight > 0
    before = np.cumsum(np.insert(counts, 0, False, axis=-1), axis=-1)
    return np.asarray(
        np.maximum(found.groups.max(counts * (before[..., reached] - before[..., :-1])), 1)
    )


def _drifting(scores: Scores, found: Influence, axis: Axis) -> Flags:
    if axis != "time":
        return np.zeros(scores.distance.shape, bool)
    n, total = scores.table.of(ERRORS).on_shared_cells(scores.contests)
    errors = found.units.sum(total) / found.units.sum(n)
    return np.broadcast_to(drifts(errors, found.groups), scores.distance.shape)
