"""The answers that rest on tests: one pair, all pairs, and who is still in the race."""

import itertools
from dataclasses import dataclass

import polars as pl

from .._data.forecasts import Forecasts
from .._expr.columns import nan_to
from .averages import log_ratio
from .axes import Across
from .comparison import Comparison
from .groups import MODEL, By
from .measures import Measure
from .ranking import Leaderboard
from .totals import Totals

SIGNIFICANT = 0.05
_COMPARED = ["difference", "lower", "upper", "p_value", "n", "test", "series_won", "periods_won"]


def compare(
    data: Forecasts, a: str, b: str, measure: Measure, by: By, across: Across | None
) -> pl.DataFrame:
    if data.model(a) is data.model(b):
        raise ValueError(f"cannot compare {a!r} with itself. Name two different models.")
    outputs = by.named(_COMPARED)
    return Comparison(Totals(data, by), measure, [(a, b)], across).table([(a, b)]).select(outputs)


def pairwise(data: Forecasts, measure: Measure) -> pl.DataFrame:
    pairs = list(itertools.combinations(sorted(data.models), 2))
    if not pairs:
        raise ValueError("pairwise needs two models or more, and there is one.")
    table = Comparison(Totals(data, By()), measure, pairs).table(pairs, periods=False)
    table = table.with_columns(log=log_ratio(pl.col("distance"), pl.col("rival_distance")))
    mirrored = table.with_columns(
        model="rival", rival=MODEL, log=-pl.col("log"), series_won=1 - pl.col("series_won")
    )
    ratio = nan_to(pl.col("log").exp(), None).alias("ratio")
    both = pl.concat([table, mirrored]).sort(MODEL, "rival")
    return both.select(MODEL, "rival", ratio, "series_won", "p_value", n="rows")


def is_significant(p_value: pl.Expr, n_rivals: int) -> pl.Expr:
    """Of a leader's lead. The best of many is ahead by luck more often, so the 5% is divided."""
    return p_value / 2 * n_rivals < SIGNIFICANT


@dataclass(frozen=True)
class Race:
    board: pl.DataFrame
    gaps: pl.DataFrame
    """Each ranked model against the leader, in the order of the board, with `is_contender`."""

    @classmethod
    def of(cls, data: Forecasts, measures: list[Measure], *, wins: bool = False) -> "Race":
        totals, first = Totals(data, By()), measures[0]
        leaderboard = Leaderboard(totals, measures)
        pairs = list(itertools.combinations(data.models, 2))
        comparison = Comparison(totals, first, pairs)
        board = leaderboard.table().collect()
        ranked = board.drop_nulls("rank")[MODEL].to_list()
        if len(ranked) < 2:
            return cls(board, pl.DataFrame())
        gaps = comparison.table([(m, ranked[0]) for m in ranked[1:]], wins=wins, periods=wins)
        is_behind = is_significant(pl.col("p_value"), len(gaps)) & (pl.col("difference") > 0)
        is_out = is_behind | (pl.col("difference") == float("inf"))
        return cls(board, gaps.with_columns(is_contender=~is_out.fill_null(False)))

    @property
    def contenders(self) -> list[str]:
        leader = self.board.drop_nulls("rank")[MODEL].head(1).to_list()
        return leader + (
            [] if self.gaps.is_empty() else self.gaps.filter("is_contender")[MODEL].to_list()
        )
