"""Pairs of models, each on the rows that `rows=` gives it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._util.arrays import Floats, Groups, Integers, blocks
from .averages import win_threshold
from .scores import Scores

# Pairs are worked on in blocks of about this many values.
_BLOCK_VALUES = 1_000_000


@dataclass(frozen=True, eq=False)
class Pairs:
    """Results have the axes pair and group."""

    scores: Scores
    contest: Integers
    """Per pair: its contest among those of `scores`."""
    ours: Integers
    theirs: Integers
    """Per pair: the two models' places in that contest."""

    def sides(self, values: NDArray[Any], block: slice = slice(None)) -> tuple[Floats, Floats]:
        """The two models' parts of an array by contest and member."""
        contest = self.contest[block]
        return values[contest, self.ours[block]], values[contest, self.theirs[block]]

    def in_blocks(self, function: Callable[[slice], Floats], width: int) -> Floats:
        """The function's results for all pairs, where it takes `width` values for each."""
        parts = blocks(len(self.ours), _BLOCK_VALUES // max(width, 1))
        return np.concatenate([function(part) for part in parts], axis=-2)

    def count_wins(self, distances: Floats, groups: Groups) -> Floats:
        """Among each group's elements: the wins, the losses, and how many could be compared."""
        limits = win_threshold(distances)
        has = ~np.isnan(distances)
        has_all = has.all()

        def count(block: slice) -> Floats:
            (ours, theirs) = self.sides(distances, block)
            (our_limit, their_limit) = self.sides(limits, block)
            wins = groups.sum(ours < their_limit)
            losses = groups.sum(theirs < our_limit)
            n = groups.sizes if has_all else groups.sum(np.logical_and(*self.sides(has, block)))
            return np.stack(np.broadcast_arrays(wins, losses, n))

        return self.in_blocks(count, distances.shape[-1])

    def series_wins(self) -> Floats:
        return self.count_wins(self.scores.series_distance, self.scores.table.groups_of_series)


def fraction_won(counts: Floats) -> Floats:
    """From `count_wins`. A tie counts half."""
    wins, losses, n = counts
    return np.asarray((n + wins - losses) / (2 * n))


def for_pairs(
    scores: Scores,
    pairs: Integers,
    answer: Callable[[Pairs], dict[str, NDArray[Any]]],
    *,
    reads_cells: bool = False,
    as_ranked: bool = False,
) -> dict[str, NDArray[Any]]:
    """The answer for these `pairs` of models' places. `scores` holds all models in one contest.

    Each pair has the rows that it shares, unless the caller asked for common rows. `as_ranked`
    takes those wherever the leaderboard does.
    """
    table = scores.table
    is_common = table.options.rows == "common" or (
        table.options.common_rows and (as_ranked or scores.treats_all_alike)
    )
    if is_common or (scores.measure.average != "rank" and scores.treats_all_alike):
        return answer(Pairs(scores, np.zeros(len(pairs), int), pairs[:, 0], pairs[:, 1]))

    def in_own_contests(block: slice) -> dict[str, NDArray[Any]]:
        own = Scores(table, scores.measure, pairs[block])
        n = len(pairs[block])
        return answer(Pairs(own, np.arange(n), np.zeros(n, int), np.ones(n, int)))

    is_product = not scores.measure.ratios and table.of(scores.measure).can_multiply(table.series)
    per_series = is_product and not reads_cells
    width = len(table.series if per_series else table.cells)
    parts = [in_own_contests(part) for part in blocks(len(pairs), _BLOCK_VALUES // (2 * width))]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def all_pairs(n_models: int) -> Integers:
    return np.column_stack(np.triu_indices(n_models, 1))
