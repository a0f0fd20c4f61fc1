"""The answers that rest on tests: one pair, all pairs, and who may still be the best."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .._arrays import Floats, Integers, quietly
from .._data.columns import CUTOFF
from .._data.forecasts import Forecasts
from .._expr.arguments import unknown
from .._scoring.averages import log_ratio
from .._scoring.grouping import GROUP, MODEL, Grouping, with_keys
from .._scoring.measures import Measure, allow_fallback
from .._scoring.pairs import Pairs, all_pairs, for_pairs, fraction_won
from .._scoring.ranking import as_column, rank_models, require_ranking
from .._scoring.scores import Scores
from .._scoring.tabulation import by_groups, tabulate
from .axes import DETAIL, Across, Axis, choose_axis, periods_of
from .significance import ERRORS, gap_tests

SIGNIFICANT = 0.05
_COMPARED = ["difference", "lower", "upper", "p_value", "n", "test", "series_won", "periods_won"]
_COUNTS = ["n", "rows", "n_series", "n_periods"]


def axis_of(data: Forecasts, grouping: Grouping, across: Across | None) -> Axis:
    data.require_settled([CUTOFF] * (across != "series"))
    return choose_axis(data.folds.table, data.roles.series, grouping.keys.columns, across)


def measures_to_test(measures: Sequence[Measure], axis: Axis) -> list[Measure]:
    """All that a table must hold for these measures to be ranked and tested."""
    return [*measures, *(measure.loss for measure in measures), *[ERRORS] * (axis == "time")]


def scores_to_test(
    data: Forecasts, measures: Sequence[Measure], across: Across | None = None
) -> tuple[Scores, Axis]:
    """Of the first measure, on a table that holds the others too."""
    require_ranking(data, measures[0])
    axis = axis_of(data, Grouping(), across)
    table = tabulate(data, measures_to_test(measures, axis), Grouping(), DETAIL[axis])
    return Scores(table, measures[0]), axis


def within_groups(
    data: Forecasts,
    measure: Measure,
    grouping: Grouping,
    across: Across | None,
    answer: Callable[[Scores, Axis], pl.DataFrame],
) -> pl.DataFrame:
    require_ranking(data, measure)
    axis = axis_of(data, grouping, across)
    measures = measures_to_test([measure], axis)
    return by_groups(
        data, measures, grouping, DETAIL[axis], lambda t: answer(Scores(t, measure), axis)
    )


@quietly
def pair_gaps(
    scores: Scores, axis: Axis, pairs: Integers, *, series: bool = True, periods: bool = True
) -> pl.DataFrame:
    """A row per `GROUP` and pair of places among the models: their distances, and the gap's test.

    `series` and `periods` add how many of those the model won.
    """
    scores.measure.require_direction()

    def answer(some: Pairs) -> dict[str, NDArray[Any]]:
        ours, theirs = some.sides(some.scores.distance)
        found = {"distance": ours, "rival_distance": theirs, "difference": ours - theirs}
        found |= gap_tests(some, axis)
        if series:
            wins = some.series_wins()
            found |= {"series_won": fraction_won(wins), "n_series": wins[2]}
            found["rows"] = some.sides(some.scores.n_rows)[0]
        if periods:
            wins = np.zeros((3, *ours.shape)) if axis == "series" else _period_wins(some, axis)
            found |= {"periods_won": fraction_won(wins), "n_periods": wins[2]}
        return found

    n_groups, models = len(scores.table.keys), pl.Series(scores.table.models)
    found = {
        name: values.T.ravel()
        for name, values in for_pairs(scores, pairs, answer, reads_cells=True).items()
    }
    columns = [
        pl.Series(GROUP, np.repeat(np.arange(n_groups), len(pairs))),
        models.gather(np.tile(pairs[:, 0], n_groups)).alias(MODEL),
        models.gather(np.tile(pairs[:, 1], n_groups)).alias("rival"),
        pl.Series("test", found.pop("test").tolist(), pl.String),
    ]
    columns += [
        pl.Series(n, v.astype(np.int64)) if n in _COUNTS else as_column(n, v)
        for n, v in found.items()
    ]
    return pl.DataFrame(columns)


def compare(scores: Scores, axis: Axis, a: str, b: str) -> pl.DataFrame:
    models = scores.table.models
    for name in (name for name in (a, b) if name not in models):
        raise ValueError(unknown("model", name, models))
    if a == b:
        raise ValueError(f"cannot compare {a!r} with itself. Name two different models.")
    table = pair_gaps(scores, axis, np.array([[models.index(a), models.index(b)]]))
    return with_keys(
        scores.table.keys, table[GROUP].to_numpy(), table.select(_COMPARED).get_columns()
    )


@quietly
def pairwise(scores: Scores, axis: Axis) -> pl.DataFrame:
    by_name = np.argsort(scores.table.models)
    if len(by_name) < 2:
        raise ValueError("pairwise needs two models or more, and there is one.")
    pairs = all_pairs(len(by_name))
    table = pair_gaps(scores, axis, by_name[pairs], periods=False)
    logs = log_ratio(table["distance"].to_numpy(), table["rival_distance"].to_numpy())
    table = table.select(
        MODEL, "rival", as_column("ratio", np.exp(logs)), "series_won", "p_value", n="rows"
    )
    mirrored = table.with_columns(
        as_column("ratio", np.exp(-logs)),
        model="rival",
        rival=MODEL,
        series_won=1 - pl.col("series_won"),
    )
    return pl.concat([table, mirrored])[np.lexsort(np.vstack([pairs[:, ::-1], pairs]).T)]


def is_significant(p_value: pl.Expr, n_rivals: int) -> pl.Expr:
    """For a leader's lead, with Bonferroni's correction: the best of many is often lucky."""
    return p_value / 2 * n_rivals < SIGNIFICANT


@dataclass(frozen=True)
class Standings:
    """The leaderboard, and who cannot be told from its leader."""

    board: pl.DataFrame
    gaps: pl.DataFrame
    """Each ranked model against the leader, in the order of the board, with `is_contender`."""

    @classmethod
    def of(
        cls, scores: Scores, axis: Axis, others: Sequence[Measure] = (), *, wins: bool = False
    ) -> "Standings":
        """`wins` adds the series and periods won, and the columns against the baseline."""
        board = rank_models(scores, others, skill=wins)
        places = [scores.table.models.index(name) for name in board.drop_nulls("rank")[MODEL]]
        if len(places) < 2:
            return cls(board, pl.DataFrame())
        pairs = np.array([(place, places[0]) for place in places[1:]])
        table = pair_gaps(scores, axis, pairs, series=wins, periods=wins)
        is_behind = is_significant(pl.col("p_value"), len(table)) & (pl.col("difference") > 0)
        is_out = is_behind | (pl.col("difference") == math.inf)
        return cls(board, table.with_columns(is_contender=~is_out.fill_null(False)))

    @property
    def contenders(self) -> list[str]:
        leader = self.board.drop_nulls("rank")[MODEL].head(1).to_list()
        return leader + (
            [] if self.gaps.is_empty() else self.gaps.filter("is_contender")[MODEL].to_list()
        )


def _period_wins(pairs: Pairs, axis: Axis) -> Floats:
    scores = pairs.scores
    # Pooled, a period is won by the smaller loss, even if it has no volume to divide by.
    measure = scores.measure.loss if scores.measure.average == "pooled" else scores.measure
    table, groups = scores.table.split(periods_of(scores.table, axis))
    return pairs.count_wins(
        Scores(table, allow_fallback(measure), scores.contests).distance, groups
    )
