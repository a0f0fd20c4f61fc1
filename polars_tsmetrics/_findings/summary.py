"""`Summary`: the verdict of a backtest, as the report's first screen has it."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from .._data.availability import fraction_of_zeros
from .._data.forecasts import Forecasts
from .._inference.axes import Across
from .._inference.comparisons import Standings, scores_to_test
from .._scoring.defaults import has_scales, one_measure, with_companions
from .._scoring.grouping import GROUP, MODEL, ByArgument, Grouping
from .._scoring.measures import Measure
from .._scoring.names import MetricsArgument, measures
from .._scoring.ranking import MISSING
from . import caveats, sentences
from .figures import figure, percent, score_label, score_text
from .finding import Finding, as_json, markdown, provenance
from .segments import Segments
from .verdict import Choice, Losses, Verdict, knows_direction


@dataclass(frozen=True, eq=False)
class Evidence:
    """All the numbers that a summary rests on, each computed once."""

    data: Forecasts
    across: Across | None
    columns: list[Measure]
    standings: Standings
    verdict: Verdict
    choice: Choice
    losses: Losses
    segments: Segments | None

    @classmethod
    def of(
        cls, data: Forecasts, metric: MetricsArgument | None, by: ByArgument, across: Across | None
    ) -> "Evidence":
        grouping, measure = Grouping.of(data, by), one_measure(data, metric)
        columns = with_companions(data, measure)
        if knows_direction(data) and data.direction_reference is not None:
            extra = measures(data, "direction_accuracy", requested=False)
            columns += [m for m in extra if m.name != measure.name]
        scores, axis = scores_to_test(data, columns, across)
        standings = Standings.of(scores, axis, columns[1:], wins=True)
        verdict = Verdict.of(data, scores, axis, standings)
        choice = Choice(
            metric is not None, metric is None and has_scales(data), fraction_of_zeros(data)
        )
        segments = (
            Segments.of(data, measure, grouping, across)
            if grouping.keys.width and verdict.leader
            else None
        )
        return cls(
            data, across, columns, standings, verdict, choice, Losses.of(data, measure), segments
        )

    @property
    def measure(self) -> Measure:
        return self.verdict.measure


class Summary:
    """Who leads, by how much, how surely, and what could mislead. `Backtest.summary` makes it.

    Attributes:
        headline: The verdict in one sentence.
        findings: The sentences behind it, the most pressing first. Each of them, and the headline,
            is a string with a `code` and its `facts`.
        leader: The model that ranks first, if any does.
        contenders: The models that cannot be told from the best.
        leaderboard: The scores.
    """

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, verdict = evidence, evidence.verdict
        self.headline: Finding = sentences.headline(verdict)
        self.leader: str | None = verdict.leader
        self.contenders: list[str] = evidence.standings.contenders
        self.leaderboard: pl.DataFrame = evidence.standings.board
        self.findings: list[Finding] = [
            *caveats.missing_rows(verdict),
            *caveats.other_winners(verdict, evidence.columns, self.leaderboard),
            *caveats.other_axis(evidence.data, evidence.across),
            *sentences.evidence(verdict),
            *caveats.narrow_lead(verdict),
            *([evidence.segments.finding(verdict.leader or "")] if evidence.segments else []),
            *caveats.large_losses(evidence.losses),
            sentences.why_this_metric(verdict, evidence.choice),
        ]

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.findings])

    def to_markdown(self) -> str:
        """The headline, the findings and the top of the leaderboard, as for a pull request."""
        board, evidence = self.leaderboard, self._evidence
        table = {
            "Rank": ["–" if rank is None else str(rank) for rank in board["rank"]],
            "Model": board[MODEL].to_list(),
        }
        if "relative_skill" in board:
            table["Relative skill"] = [figure(value) for value in board["relative_skill"]]
        table |= {
            score_label(m): [score_text(m, v) for v in board[m.name]]
            for m in evidence.columns
            if board[m.name].count()
        }
        if evidence.verdict.missing:
            table["Rows missing"] = [percent(share) for share in 100 * board[MISSING]]
        return markdown(self.headline, self.findings, table)

    _repr_markdown_ = to_markdown

    def to_dict(self) -> dict[str, Any]:
        """All of it as strict JSON, with the settings and the version that made it."""
        evidence, gaps = self._evidence, self._evidence.standings.gaps
        names = [MODEL, "difference", "lower", "upper", "p_value", "test", "is_contender"]
        found: dict[str, Any] = {
            "headline": self.headline,
            "leader": self.leader,
            "contenders": self.contenders,
            "findings": self.findings,
            "leaderboard": self.leaderboard,
            "against_leader": gaps if gaps.is_empty() else gaps[names],
        }
        if segments := evidence.segments:
            has_winner = not segments.grouping.selects_by_actual
            scores = segments.board.partition_by(GROUP, as_dict=True, include_key=False)
            found["segments"] = [
                {
                    "segment": segments.grouping.keys.row(row[GROUP], named=True),
                    "winner": row["winner"] if has_winner and not row["is_tied"] else None,
                    "is_clear": row.get("is_clear"),
                    "scores": dict(scores[row[GROUP],].rows()),
                }
                for row in segments.table.rows(named=True)
            ]
        return dict(as_json(found | provenance(evidence.data, evidence.measure, evidence.across)))
