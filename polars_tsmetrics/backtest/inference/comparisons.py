"""The answers that rest on tests: one pair, all pairs, and who may still be the best."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..._util.arguments import unknown
from ..._util.arrays import Floats, Integers, quietly
from ..data.forecasts import Forecasts
from ..measures.measures import Measure, allow_fallback
from ..scoring.averages import log_ratio
from ..scoring.pairs import Pairs, all_pairs, for_pairs, fraction_won
from ..scoring.ranking import (
    MISSING_BY_SIDE,
    as_column,
    rank_models,
    require_ranking,
    without_zero_missing,
)
from ..scoring.scores import Scores
from ..statistics.grouping import GROUP, MODEL, Grouping, with_keys
from ..statistics.tabulation import by_groups, tabulate
from .axes import DETAIL, Across, Axis, choose_axis, periods_of
from .gap_tests import ERRORS, gap_tests

SIGNIFICANT = 0.05
_COMPARED = ["difference", "lower", "upper", "p_value", "n", "test", "series_won", "periods_won"]
_COUNTS = [
    "n",
    "rows",
    "n_series",
    "n_periods",
    "series_wins",
    "series_losses",
    "period_wins",
    "period_losses",
]
BY_ACTUAL = "rows chosen by their actual favour a model that leans that way"


def axis_of(data: Forecasts, grouping: Grouping, across: Across | None) -> Axis:
    return choose_axis(data.folds, data.roles.series, grouping.keys.columns, across)


def measures_to_test(measures: Sequence[Measure], axis: Axis) -> list[Measure]:
    """All that a table must hold for these measures to be ranked and tested."""
    needed = [*measures, *(measure.loss for measure in measures)]
    return [*needed, ERRORS] if axis == "time" else needed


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
    table = by_groups(
        data, measures, grouping, DETAIL[axis], lambda t: answer(Scores(t, measure), axis)
    )
    if not grouping.selects_by_actual:
        return table
    untested = (pl.lit(None, pl.Float64).alias(name) for name in ("lower", "upper", "p_value"))
    return table.with_columns(*untested, test=pl.lit(f"none: {BY_ACTUAL}"))


def gaps_by_group(
    data: Forecasts,
    measure: Measure,
    grouping: Grouping,
    across: Across | None,
    names: Sequence[Sequence[str]],
    margin: float = 0,
) -> pl.DataFrame:
    """`pair_gaps` for these pairs of models, in every `GROUP`."""
    pairs = np.array([places_of(list(data.models), *pair) for pair in names])
    numbered = replace(grouping, keys=grouping.keys.with_row_index(GROUP))

    def test(scores: Scores, axis: Axis) -> pl.DataFrame:
        found = pair_gaps(scores, axis, pairs, series=False, periods=False, margin=margin)
        return found.with_columns(scores.table.keys[GROUP].gather(found[GROUP]))

    return within_groups(data, measure, numbered, across, test)


def places_of(models: list[str], a: str, b: str) -> tuple[int, int]:
    for name in (a, b):
        if name not in models:
            raise ValueError(unknown("model", name, models))
    if a == b:
        raise ValueError(f"cannot compare {a!r} with itself. Name two different models.")
    return models.index(a), models.index(b)


@quietly
def pair_gaps(
    scores: Scores,
    axis: Axis,
    pairs: Integers,
    *,
    series: bool = True,
    periods: bool = True,
    margin: float = 0,
    tail: float = 0.025,
) -> pl.DataFrame:
    """A row per `GROUP` and pair of places among the models: their distances, and the gap's test.

    `series` and `periods` add how many of those the model won.
    """
    scores.measure.require_direction()

    def answer(some: Pairs) -> dict[str, NDArray[Any]]:
        ours, theirs = some.sides(some.scores.distance)
        found = {"distance": ours, "rival_distance": theirs, "difference": ours - theirs}
        found |= dict(zip(("score", "rival_score"), some.sides(some.scores.average), strict=True))
        found |= gap_tests(some, axis, margin, tail)
        if series:
            wins = some.series_wins()
            found |= {
                "series_won": fraction_won(wins),
                "series_wins": wins[0],
                "series_losses": wins[1],
                "n_series": wins[2],
            }
            found["rows"] = some.sides(some.scores.n_rows)[0]
        if periods:
            wins = np.zeros((3, *ours.shape)) if axis == "series" else _period_wins(some, axis)
            found |= {
                "periods_won": fraction_won(wins),
                "period_wins": wins[0],
                "period_losses": wins[1],
                "n_periods": wins[2],
            }
        return found

    n_groups = len(scores.table.keys)
    models = pl.Series(scores.table.models)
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
    if (missing := scores.n_missing) is not None:
        columns += [
            pl.Series(name, missing[side].T.ravel()).cast(pl.Int64)
            for name, side in zip(MISSING_BY_SIDE, pairs.T, strict=True)
        ]
    return pl.DataFrame(columns)


def compare(scores: Scores, axis: Axis, a: str, b: str) -> pl.DataFrame:
    table = pair_gaps(scores, axis, np.array([places_of(scores.table.models, a, b)]))
    return with_keys(
        scores.table.keys,
        table[GROUP].to_numpy(),
        table.select(
            pl.selectors.by_name(*_COMPARED, *MISSING_BY_SIDE, require_all=False)
        ).get_columns(),
    )


@quietly
def pairwise(scores: Scores, axis: Axis) -> pl.DataFrame:
    by_name = np.argsort(scores.table.models)
    if len(by_name) < 2:
        raise ValueError(
            "pairwise needs two models or more, and there is one. Add one with with_models(...)."
        )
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
        board = without_zero_missing(
            rank_models(scores, others, skill=wins), [scores.measure, *others]
        )
        return cls.against_first(board, scores, axis, wins=wins)

    @classmethod
    def against_first(
        cls, board: pl.DataFrame, scores: Scores, axis: Axis, *, wins: bool = False
    ) -> "Standings":
        places = [scores.table.models.index(name) for name in board.drop_nulls("rank")[MODEL]]
        if len(places) < 2:
            return cls(board, pl.DataFrame())
        pairs = np.array([(place, places[0]) for place in places[1:]])
        table = pair_gaps(
            scores, axis, pairs, series=wins, periods=wins, tail=SIGNIFICANT / len(pairs)
        )
        is_behind = is_significant(pl.col("p_value"), len(table)) & (pl.col("difference") > 0)
        is_out = is_behind | (pl.col("difference") == math.inf)
        return cls(board, table.with_columns(is_contender=~is_out.fill_null(False)))

    @property
    def contenders(self) -> list[str]:
        leader = self.board.drop_nulls("rank")[MODEL].head(1).to_list()
        if self.gaps.is_empty():
            return leader
        # On the rows that only the two share, a rival may be shown to beat the leader.
        is_ahead = is_significant(pl.col("p_value"), len(self.gaps)) & (pl.col("difference") < 0)
        others = self.gaps.filter("is_contender")[MODEL].to_list()
        if self.gaps.filter(is_ahead).is_empty():
            return leader + others
        return others


def _period_wins(pairs: Pairs, axis: Axis) -> Floats:
    scores = pairs.scores
    # Pooled, a period is won by the smaller loss, even if it has no volume to divide by.
    measure = scores.measure.loss if scores.measure.average == "pooled" else scores.measure
    if measure.metric.root and measure.average == "mean" and scores.table.weights is None:
        # The root of one row is an absolute error, which would favour another model.
        measure = replace(measure, average="pooled")
    table, groups = scores.table.split(periods_of(scores.table, axis))
    return pairs.count_wins(
        Scores(table, allow_fallback(measure), scores.contests).distance, groups
    )
