"""The test of a gap between two models: its interval and p-value, or why there is none."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Flags, Floats, search_sorted
from .._calendar.columns import LAST
from .._expr.view import CATALOGUE
from .._scoring.measures import Measure
from .._scoring.pairs import Pairs
from .._scoring.scores import Scores
from .._scoring.statistics import SufficientStatistics
from .axes import Axis, periods_of
from .influence import Influence, influence_of
from .standard_errors import drifts, over_series, over_time

# Each model's errors, which show whether one long forecast drifts.
ERRORS = Measure("__tsm_errors", CATALOGUE["bias"])
# A standard error below this fraction of the scores is rounding.
_NOISE = 1e-9


def gap_tests(pairs: Pairs, axis: Axis) -> dict[str, NDArray[Any]]:
    """`lower`, `upper`, `p_value`, the number `n` of units, and the `test` or why there is none."""
    from scipy import special

    scores, contest = pairs.scores, pairs.contest
    found = influence_of(scores, axis)
    variance = (
        over_series(found)
        if axis == "series"
        else over_time(found, _overlap(scores.table, found, axis))
    )

    def squared_error(block: slice) -> Floats:
        return variance.groups.sum(np.subtract(*pairs.sides(variance.projections, block)) ** 2)

    error = np.sqrt(pairs.in_blocks(squared_error, variance.projections.shape[-1]))
    ours, theirs = pairs.sides(scores.distance)
    n = found.groups.sum(found.weight > 0)[contest, 0]
    is_finite = np.logical_and(*pairs.sides(np.isfinite(found.groups.sum(found.values))))
    is_untested = np.isnan(variance.df)[contest, 0]
    one_dominates = is_untested & (found.groups.max(found.weight)[contest, 0] > 2 / 3)
    obstacles = {
        "a score is infinite or missing": ~(np.isfinite(ours - theirs) & is_finite & (n > 0)),
        "one series holds nearly all the weight": is_untested & (axis == "series"),
        "the errors of one long forecast drift together; run more cutoffs": np.logical_or(
            *pairs.sides(_drifting(scores, found, axis))
        ),
        "one period cannot tell a better model from a lucky one; run more cutoffs": n == 1,
        "most rows are of one cutoff; run more cutoffs": one_dominates,
        "too few cutoffs for how far they overlap; run more": is_untested,
        "the gap does not vary": error <= _NOISE * np.maximum(np.abs(ours), np.abs(theirs)),
    }
    name = "paired t-test over series" if axis == "series" else "cosine test over time"
    first = np.argmax([*obstacles.values(), np.ones(n.shape, bool)], axis=0)
    test = np.array([*(f"none: {why}" for why in obstacles), name], object)[first]
    error = np.where(first < len(obstacles), np.nan, error)

    # A gap counts only as far as both the whole and its blocks show it.
    gap = ours - theirs
    centre = gap if found.centre is None else np.subtract(*pairs.sides(found.centre))
    low, high = np.minimum(gap, centre), np.maximum(gap, centre)
    distinct, place = np.unique(variance.df[:, 0], return_inverse=True)
    margin = special.stdtrit(distinct, 0.975)[place.reshape(-1, n.shape[1])][contest] * error
    statistic = np.maximum(np.maximum(low, -high), 0) / error
    p_value = 2 * special.stdtr(variance.df[contest, 0], -statistic)
    return {"lower": low - margin, "upper": high + margin, "p_value": p_value, "n": n, "test": test}


def _overlap(table: SufficientStatistics, found: Influence, axis: Axis) -> Floats:
    """The most units that any one reaches over: from its cutoff to before its last target."""
    if axis != "cutoff":
        return np.ones(1)
    cutoffs, ends = periods_of(table, axis)[found.units.firsts], found.units.max(table.column(LAST))
    reached = search_sorted([found.groups.codes, cutoffs], [found.groups.codes, ends], "left")

    def within(values: Floats) -> Floats:
        before = np.cumsum(np.insert(values, 0, 0, axis=-1), axis=-1)
        return np.asarray(before[..., reached] - before[..., :-1])

    # A cutoff of a few stray series counts by its weight, not as a whole period.
    weight, squares = within(found.weight), within(found.weight**2)
    periods = found.groups.broadcast(1 / found.groups.sum(found.weight**2))
    count = np.where(found.weight > 0, np.minimum(weight**2 / squares, weight * periods), 0)
    return np.asarray(np.maximum(np.round(found.groups.max(np.nan_to_num(count))), 1))


def _drifting(scores: Scores, found: Influence, axis: Axis) -> Flags:
    if axis != "time":
        return np.zeros(scores.distance.shape, bool)
    n, total = scores.table.of(ERRORS).on_shared_cells(scores.contests)
    errors = found.units.sum(total) / found.units.sum(n)
    return np.broadcast_to(drifts(errors, found.groups), scores.distance.shape)
