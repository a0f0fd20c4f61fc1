"""The report's numbers, each computed once. Sentences, tables and charts only show them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from .._calendar.columns import ID
from .._data.availability import Availability, fraction_of_zeros
from .._data.columns import LAST_KNOWN, SCALE
from .._data.forecasts import Forecasts
from .._inference.axes import DETAIL, Across
from .._inference.comparisons import (
    Standings,
    axis_of,
    is_significant,
    measures_to_test,
    pair_gaps,
    scores_to_test,
)
from .._scoring.defaults import has_scales, one_measure, with_companions
from .._scoring.grouping import GROUP, MODEL, Grouping
from .._scoring.left_out import left_out
from .._scoring.measures import Measure, allow_fallback
from .._scoring.names import MetricsArgument, measures
from .._scoring.ranking import leaderboard, pooled_scores
from .._scoring.scores import Scores
from .._scoring.slices import on_different_rows
from .._scoring.statistics import SufficientStatistics
from .._scoring.tabulation import by_groups


@dataclass(frozen=True)
class Rival:
    """A model against the leader, on the rows that they share."""

    name: str
    score: float | None
    distance: float | None
    leader_distance: float | None
    p_value: float | None = None
    test: str = ""
    is_contender: bool = True
    is_tied: bool = False
    series_lost: float | None = None
    """The share of the `n_series` on which the leader beats it."""
    n_series: int = 1
    periods_lost: float | None = None
    n_periods: int = 1


@dataclass(frozen=True)
class Verdict:
    measure: Measure
    leader: str | None
    score: float | None
    rivals: list[Rival]
    """The other ranked models, best first."""
    baseline: str | None = None
    rows_differ: bool = False


@dataclass(frozen=True)
class Choice:
    """Why the report ranks by its metric."""

    was_given: bool
    is_scaled: bool
    share_of_zeros: float


@dataclass(frozen=True)
class Losses:
    n_rows: int
    n_series: int
    table: pl.DataFrame
    """As `left_out` gives it, with the series that are lost `whole`."""
    to_blame: list[str]


@dataclass(frozen=True)
class Findings:
    data: Forecasts
    columns: list[Measure]
    standings: Standings
    verdict: Verdict
    choice: Choice
    losses: Losses
    n_scorable: int
    """The rows with an actual and some model's forecast."""
    across: Across | None

    @classmethod
    def of(
        cls, data: Forecasts, metric: MetricsArgument | None, across: Across | None
    ) -> "Findings":
        measure = one_measure(data, metric)
        columns = with_companions(data, measure)
        if knows_direction(data) and data.direction_reference is not None:
            extra = measures(data, "direction_accuracy", requested=False)
            columns += [m for m in extra if m.name != measure.name]
        standings = Standings.of(*scores_to_test(data, columns, across), columns[1:], wins=True)
        zeros = fraction_of_zeros(data)
        choice = Choice(metric is not None, metric is None and has_scales(data), zeros)
        own = {name: measure.components[-1].columns(model) for name, model in data.models.items()}
        to_blame = Availability.of(
            data, {name: names for name, names in own.items() if names}
        ).to_blame()
        losses = Losses(len(data.rows), data.n_series, left_out(data, measure), to_blame)
        return cls(
            data,
            columns,
            standings,
            _verdict(data, measure, standings),
            choice,
            losses,
            Availability.of(data).n_scorable,
            across,
        )

    @property
    def measure(self) -> Measure:
        return self.verdict.measure

    def errors_by_series(self) -> pl.DataFrame:
        """Largest first: each `ID` with its share of the leader's `error` and of the `volume`."""
        data, leader = self.data, self.verdict.leader or ""
        forecast = data.models[leader].forecast
        name = "mae" if forecast and not self.measure.quantiles else "wis"
        size = {"size": lambda y, f: y.mae(0)}
        chosen = [
            *measures(data, {"error": name}, requested=False),
            *measures(data, size, requested=False),
        ]
        table = pooled_scores(data, chosen, Grouping.of(data, ID)).filter(model=leader)
        totals = {"error": pl.col("error") * pl.col("n"), "volume": pl.col("size") * pl.col("n")}
        shares = {name: (total / total.sum()).fill_nan(None) for name, total in totals.items()}
        return table.sort(totals["error"], ID, descending=[True, False], nulls_last=True).select(
            ID, **shares
        )

    def scores_of(self, ids: pl.Series) -> pl.DataFrame:
        """Per `ID`: the leader's `score`, and the `best` model."""
        data, measure = self.data.only(ids), allow_fallback(replace(self.measure, name="score"))
        board = leaderboard(data, [measure], Grouping.of(data, ID), skill=False)
        best = board.filter(rank=1).group_by(ID).agg(best=pl.col(MODEL))
        return (
            board.filter(pl.col(MODEL) == self.verdict.leader)
            .select(ID, "score")
            .join(best, ID, how="left")
        )

    def segments(self, grouping: Grouping) -> pl.DataFrame:
        """Largest first: each `GROUP`, `n_series`, the `winner`, its `score`, and its `rival`."""
        data, measure = self.data, replace(self.measure, name="score")
        numbered = replace(
            grouping, keys=pl.DataFrame(height=len(grouping.keys)).with_row_index(GROUP)
        )
        board = leaderboard(data, [measure], numbered, skill=False).drop_nulls("rank")
        table = board.group_by(GROUP, maintain_order=True).agg(
            n_series=pl.first("n_series"),
            winner=pl.first(MODEL),
            rival=pl.col(MODEL).slice(1, 1).first(),
            score=pl.first("score"),
        )
        if names := table.select("winner", "rival").drop_nulls().unique(maintain_order=True).rows():
            pairs, axis = (
                np.array([[list(data.models).index(name) for name in pair] for pair in names]),
                axis_of(data, grouping, self.across),
            )

            def test(part: SufficientStatistics) -> pl.DataFrame:
                found = pair_gaps(Scores(part, measure), axis, pairs, series=False, periods=False)
                return found.with_columns(part.keys[GROUP].gather(found[GROUP]))

            found = by_groups(data, measures_to_test([measure], axis), numbered, DETAIL[axis], test)
            found = found.rename({MODEL: "winner"}).with_columns(
                is_clear=is_significant(pl.col("p_value"), len(data.models) - 1)
            )
            table = table.join(found, [GROUP, "winner", "rival"], how="left", maintain_order="left")
        return table.sort("n_series", descending=True, maintain_order=True)

    def revisions(self) -> tuple[Measure, pl.DataFrame]:
        """The measure of stability, and its leaderboard."""
        data = self.data
        usable = SCALE not in data.ambiguities and has_scales(data)
        [measure] = measures(data, "scaled_revision" if usable else "revision", requested=False)
        return measure, leaderboard(data, [measure], skill=False)


def knows_direction(data: Forecasts) -> bool:
    """A direction needs a point to start from, and an assumed origin is none."""
    return data.reference is not None or (
        data.roles.states_origins and LAST_KNOWN not in data.ambiguities
    )


def _verdict(data: Forecasts, measure: Measure, standings: Standings) -> Verdict:
    ranked = standings.board.drop_nulls("rank")
    if ranked.is_empty():
        return Verdict(measure, None, None, [], data.options.baseline)
    leader, *others = ranked.select(MODEL, "rank", measure.name).rows()
    rivals = [
        Rival(
            name,
            score,
            gap["distance"],
            gap["rival_distance"],
            gap["p_value"],
            gap["test"],
            gap["is_contender"],
            rank == 1,
            None if gap["series_won"] is None else 1 - gap["series_won"],
            gap["n_series"],
            None if gap["periods_won"] is None else 1 - gap["periods_won"],
            gap["n_periods"],
        )
        for (name, rank, score), gap in zip(others, standings.gaps.rows(named=True), strict=True)
    ]
    return Verdict(
        measure, leader[0], leader[2], rivals, data.options.baseline, on_different_rows(data)
    )
