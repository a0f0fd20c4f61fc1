"""Win rates and skill over the tasks of a benchmark, with their intervals and tests."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ..._util.arrays import Floats, Integers, blocks, quietly
from ..inference.comparisons import SIGNIFICANT, Standings, is_significant
from ..inference.gap_tests import DECIDING
from ..scoring.averages import ranks, won
from ..statistics.grouping import MODEL

_RESAMPLES, _SEED = 1000, 0


@dataclass(frozen=True, eq=False)
class Ratios:
    label: str
    models: list[str]
    values: Floats
    """Models by tasks: each score over the baseline's, not yet clipped."""
    n_missing: Integers
    clip: tuple[float, float]

    def leaderboard(self) -> pl.DataFrame:
        rates = self._with_interval("win_rate", self._win_rates)
        board = pl.DataFrame(
            {
                MODEL: self.models,
                "rank": ranks(2 - rates["win_rate"]).astype(np.int64),
                **rates,
                **self._skill(np.log(self.values.clip(*self.clip))),
                "mean_rank": 1 + (len(self.models) - 1) * (1 - rates["win_rate"]),
                "n_missing": self.n_missing,
            },
            nan_to_null=True,
        )
        return board.sort("rank", MODEL)

    @quietly
    def pairwise(self) -> pl.DataFrame:
        if len(self.models) < 2:
            raise ValueError("pairwise needs two models or more, and there is one.")
        a, b = np.nonzero(~np.eye(len(self.models), dtype=bool))
        names = pl.Series(self.models)
        ours = self.values[a]
        theirs = self.values[b]
        columns = {
            MODEL: names.gather(a),
            "rival": names.gather(b),
            **self._with_interval("win_rate", won(ours, theirs)),
        }
        return pl.DataFrame(
            columns
            | self._skill(np.log(np.where(ours == theirs, 1, ours / theirs).clip(*self.clip)))
            | {"p_value": self._tests(a, b)["p_value"]},
            nan_to_null=True,
        )

    def standings(self) -> Standings:
        """Gaps are in win rate."""
        board = self.leaderboard()
        leader, *others = (self.models.index(name) for name in board[MODEL])
        if not others:
            return Standings(board, pl.DataFrame())
        gaps = pl.DataFrame(
            {
                MODEL: board[MODEL][1:],
                **self._tests(np.full(len(others), leader), np.array(others)),
            },
            nan_to_null=True,
        )
        is_behind = is_significant(pl.col("p_value"), len(others)).fill_null(False)
        return Standings(
            board,
            gaps.with_columns(is_contender=~is_behind, test=pl.lit("none: too few tasks differ")),
        )

    @cached_property
    def _win_rates(self) -> Floats:
        """Models by tasks: the share of the rivals that each beats."""
        values = self.values.clip(*self.clip)
        wins = sum((won(values, rival) for rival in values), np.zeros(1)) - 0.5
        return wins / (len(self.models) - 1) if len(self.models) > 1 else wins + 0.5

    @cached_property
    def _resamples(self) -> Floats:
        """Tasks by resamples: each task's weight. One task has no interval."""
        n = self.values.shape[1]
        counts = np.random.default_rng(_SEED).multinomial(n, np.full(n, 1 / n), _RESAMPLES)
        return np.asarray(counts.T / (n if n > 1 else np.nan))

    def _with_interval(self, name: str, values: Floats) -> dict[str, Floats]:
        """The means over tasks."""

        def ends(rows: slice) -> Floats:
            means = np.sort(values[rows] @ self._resamples, axis=1)
            return means[:, [_RESAMPLES // 40, -1 - _RESAMPLES // 40]]

        lower, upper = np.concatenate([ends(rows) for rows in blocks(len(values), _RESAMPLES)]).T
        return {name: values.mean(axis=1), f"{name}_lower": lower, f"{name}_upper": upper}

    def _skill(self, logs: Floats) -> dict[str, Floats]:
        return {
            name: 1 - np.exp(-gain) for name, gain in self._with_interval("skill", -logs).items()
        }

    @quietly
    def _tests(self, a: Integers, b: Integers) -> dict[str, Floats]:
        """Paired t-tests. Ranks are coarse: no p-value is below the least of a sign test."""
        from scipy import special

        gaps = self._win_rates[a] - self._win_rates[b]
        n = self.values.shape[1]
        mean = gaps.mean(axis=1)
        error = np.sqrt(((gaps - mean[:, None]) ** 2).sum(axis=1) / (n - 1) / n)
        reach = special.stdtrit(n - 1, 0.975) * error
        p_value = 2 * special.stdtr(n - 1, -np.abs(mean) / error)
        p_value = np.maximum(p_value, 0.5 ** ((gaps != 0).sum(axis=1) - 1.0))
        wide = special.stdtrit(n - 1, 1 - SIGNIFICANT / len(a)) * error
        wide = np.where(p_value / 2 * len(a) < SIGNIFICANT, wide, np.fmax(wide, np.abs(mean)))
        return {
            "difference": mean,
            **dict(zip(DECIDING, (mean - wide, mean + wide), strict=True)),
            "lower": mean - reach,
            "upper": mean + reach,
            "p_value": p_value,
        }
