"""The test of a gap between two models: its interval and p-value, or why there is none."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._expr.view import CATALOGUE
from ..._util.arrays import Flags, Floats, search_sorted
from ..column_names import LAST
from ..measures.measures import Measure
from ..scoring.pairs import Pairs
from ..scoring.scores import Scores
from ..statistics.sufficient import SufficientStatistics
from .axes import Axis, periods_of
from .influence import Influence, influence_of
from .standard_errors import drifts, over_series, over_time

# Each model's errors, which show whether one long forecast drifts.
ERRORS = Measure("__tsm_errors", CATALOGUE["bias"])
# A standard error below this fraction of the scores is rounding.
_NOISE = 1e-9
DOES_NOT_VARY = "none: the gap does not vary"
# The interval that reaches 0 if a model is a contender.
DECIDING = ("deciding_lower", "deciding_upper")


def gap_tests(
    pairs: Pairs, axis: Axis, margin: float = 0, tail: float = 0.025
) -> dict[str, NDArray[Any]]:
    """`lower`, `upper`, `p_value`, the number `n` of units, and the `test` or why there is none.

    With a `margin`, the gap is `excess`: to the rival's distance from perfect and that share more.
    The ends named in `DECIDING` each leave out the probability `tail`.
    """
    from scipy import special

    scores = pairs.scores
    contest = pairs.contest
    found = influence_of(scores, axis)
    variance = (
        over_series(found)
        if axis == "series"
        else over_time(found, _overlap(scores.table, found, axis))
    )
    ours, theirs = pairs.sides(scores.distance)
    allowance = 1 + margin * np.sign(theirs)
    excess = ours - allowance * theirs
    noise = _NOISE * np.maximum(np.abs(ours), np.abs(theirs))

    def contrast(our_slope: Floats, their_slope: Floats) -> Floats:
        """The standard error of a weighted difference of the two distances."""
        is_plain = (our_slope == 1).all() and (their_slope == 1).all()

        def squared(block: slice) -> Floats:
            a, b = pairs.sides(variance.projections, block)
            if not is_plain:
                a = a * variance.groups.broadcast(our_slope[block])
                b = b * variance.groups.broadcast(their_slope[block])
            return variance.groups.sum((a - b) ** 2)

        return np.sqrt(pairs.in_blocks(squared, variance.projections.shape[-1]))

    distinct, place = np.unique(variance.df[:, 0], return_inverse=True)
    # An axis for the intervals comes first.
    quantiles = special.stdtrit(distinct, 1 - np.array([[0.025], [tail]]))
    quantile = quantiles[:, place.reshape(len(variance.df), -1)[contest]]
    one = np.ones(ours.shape)
    # A gap counts only as far as both the whole and its blocks show it.
    centres = (ours, theirs) if found.centre is None else pairs.sides(found.centre)
    gap = _Estimate(excess, centres[0] - allowance * centres[1], contrast(one, allowance))
    lower, upper, statistic, error = *gap.interval(quantile), gap.statistic, gap.error
    if scores.measure.is_two_sided:
        # Each score may lie on the other side of its ideal, and then the sum is the gap.
        total = _Estimate(
            ours + allowance * theirs,
            centres[0] + allowance * centres[1],
            contrast(one, -allowance),
        )
        corners = [
            np.sign(a * b) * np.minimum(np.abs(a), np.abs(b))
            for a in (lower, upper)
            for b in total.interval(quantile)
        ]
        lower = np.min(corners, axis=0)
        upper = np.max(corners, axis=0)
        statistic = np.fmin(statistic, total.statistic)
        error = np.where(np.abs(excess) > noise, np.maximum(error, total.error), error)
    elif scores.measure.is_in_logs and found.centre is None:
        # Each series' size moves both geometric means by one factor, which a ratio leaves out.
        logs = np.log(ours / (allowance * theirs))
        has_logs = (ours > 0) & (theirs > 0)
        ratio = _Estimate(logs, logs, contrast(1 / ours, 1 / theirs))
        ends = [allowance * theirs * np.expm1(end) for end in ratio.interval(quantile)]
        lower, upper = np.where(has_logs, ends, [lower, upper])
        statistic, error = np.where(
            has_logs, [ratio.statistic, ratio.error * theirs], [statistic, error]
        )

    n = found.groups.sum(found.weight > 0)[contest, 0]
    is_finite = np.logical_and(*pairs.sides(np.isfinite(found.groups.sum(found.values))))
    is_untested = np.isnan(variance.df)[contest, 0]
    one_dominates = is_untested & (found.groups.max(found.weight)[contest, 0] > 2 / 3)
    # The last value calls no direction, so it scores 0, and even a coin would beat it.
    scores_directions = scores.measure.metric.name == "direction_accuracy"
    never_hits = scores_directions & (np.minimum(*pairs.sides(scores.average)) == 0)
    obstacles = {
        "one model never calls a direction rightly, so any guess would beat it": never_hits,
        "a score is infinite or missing": ~(np.isfinite(ours - theirs) & is_finite & (n > 0)),
        "one series holds nearly all the weight": is_untested & (axis == "series"),
        "the errors of one long forecast drift together; run more cutoffs": np.logical_or(
            *pairs.sides(_drifting(scores, found, axis))
        ),
        "one period cannot tell a better model from a lucky one; run more cutoffs": n == 1,
        "two periods are too few; run more cutoffs": (n == 2) & (axis != "series"),
        "most rows are of one cutoff; run more cutoffs": one_dominates,
        "too few cutoffs for how far they overlap; run more": is_untested,
        DOES_NOT_VARY.removeprefix("none: "): error <= noise,
    }
    name = "paired t-test over series" if axis == "series" else "cosine test over time"
    first = np.argmax([*obstacles.values(), np.ones(n.shape, bool)], axis=0)
    test = np.array([*(f"none: {why}" for why in obstacles), name], object)[first]
    p_value = 2 * special.stdtr(variance.df[contest, 0], -statistic)
    p_value, *ends = np.where(first < len(obstacles), np.nan, [p_value, *lower, *upper])
    excess = np.where(np.isfinite(excess) & (np.abs(excess) <= noise), 0, excess)
    return {
        "excess": excess,
        **dict(zip(("lower", DECIDING[0], "upper", DECIDING[1]), ends, strict=True)),
        "p_value": p_value,
        "n": n,
        "test": test,
    }


@dataclass(frozen=True)
class _Estimate:
    of_whole: Floats
    of_blocks: Floats
    error: Floats

    def interval(self, quantile: Floats) -> tuple[Floats, Floats]:
        both = (self.of_whole, self.of_blocks)
        reach = quantile * self.error
        return np.minimum(*both) - reach, np.maximum(*both) + reach

    @property
    def statistic(self) -> Floats:
        low, high = self.interval(np.zeros(1))
        return np.asarray(np.maximum(np.maximum(low, -high), 0) / self.error)


def _overlap(table: SufficientStatistics, found: Influence, axis: Axis) -> Floats:
    """The most units that any one reaches over: from its cutoff to before its last target."""
    if axis != "cutoff":
        return np.ones(1)
    cutoffs = periods_of(table, axis)[found.units.firsts]
    ends = found.units.max(table.column(LAST))
    reached = search_sorted([found.groups.codes, cutoffs], [found.groups.codes, ends], "left")

    def within(values: Floats) -> Floats:
        before = np.cumsum(np.insert(values, 0, 0, axis=-1), axis=-1)
        return np.asarray(before[..., reached] - before[..., :-1])

    # A cutoff of a few stray series counts by its weight, not as a whole period.
    weight = within(found.weight)
    squares = within(found.weight**2)
    periods = found.groups.broadcast(1 / found.groups.sum(found.weight**2))
    count = np.where(found.weight > 0, np.minimum(weight**2 / squares, weight * periods), 0)
    return np.asarray(np.maximum(np.round(found.groups.max(np.nan_to_num(count))), 1))


def _drifting(scores: Scores, found: Influence, axis: Axis) -> Flags:
    if axis != "time":
        return np.zeros(scores.distance.shape, bool)
    n, total = scores.table.of(ERRORS).on_shared_cells(scores.contests)
    errors = found.units.sum(total) / found.units.sum(n)
    return np.broadcast_to(drifts(errors, found.groups), scores.distance.shape)
