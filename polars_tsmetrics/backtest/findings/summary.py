"""`Summary`: the verdict of a backtest, which is also the report's first screen."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from ..data.availability import fraction_of_zeros
from ..data.forecasts import Forecasts
from ..data.models import levels_of
from ..inference.axes import Across
from ..measures.defaults import one_measure
from ..measures.metric_names import MetricsArgument
from ..statistics.grouping import GROUP, MODEL, ByArgument, Grouping
from .caveats import warnings
from .changes import Changes, moves_through_time
from .evidence import Evidence
from .figures import board_cells, gloss, models_explained, naive_forecast
from .finding import Finding, as_json, markdown, provenance
from .recommendation import Recommendation
from .segments import Segments
from .weaknesses import Diagnosis


class Summary:
    """Which model to use, how sure that is, and its main weakness. `Backtest.summary` makes it.

    Attributes:
        headline: The recommendation, which begins with "Use".
        findings: The sentences behind it. The first says how sure it is. Each of them, and the
            headline, is a string with a `code` and its `facts`.
        leader: The model that ranks first, if any does.
        contenders: The models that cannot be told from the best.
        leaderboard: The scores.
    """

    def __init__(
        self, data: Forecasts, metric: MetricsArgument | None, by: ByArgument, across: Across | None
    ) -> None:
        grouping = Grouping.of(data, by)
        self._evidence = found = Evidence(data, one_measure(data, metric), across)
        advice = Recommendation(found)
        self._diagnosis = Diagnosis(data, advice.model, by) if found.leader else None
        self._segments = Segments(found, grouping) if grouping.keys.width and found.leader else None
        self._changes = None
        if found.leader and moves_through_time(data):
            self._changes = Changes(found, advice.model, grouping)
        self.headline: Finding = advice.headline
        self.leader: str | None = found.leader or None
        self.contenders: list[str] = found.standings.contenders
        self.leaderboard: pl.DataFrame = found.board
        self.findings: list[Finding] = [advice.sureness, *advice.margins()]
        if self._segments:
            self.findings.append(self._segments.finding(advice.model))
        self.findings += [
            *self._weaknesses(),
            *warnings(found, advice.model, is_steady=advice.is_steady),
        ]
        self._explained = [*found.board[MODEL][:2], data.options.baseline]
        """The models that the findings describe, if they were made here."""
        self.findings += self._terms(is_default=metric is None)

    def _weaknesses(self) -> list[Finding]:
        if (diagnosis := self._diagnosis) is None:
            return []
        others = self._changes.findings() if self._changes else []
        if levels_of([self._evidence.data.models[diagnosis.model]]):
            intervals = diagnosis.intervals(diagnosis.model)
            if intervals.facts["is_off"]:
                others.append(intervals)
        return [diagnosis.weakness, *others]

    def _terms(self, *, is_default: bool) -> Iterator[Finding]:
        """What the metric is, and what the models are that the findings name."""
        found = self._evidence
        measure = found.measure
        text = f"{measure.label} is {gloss(measure)}."
        if {"scale", "squared_scale"} & set(measure.metric.needs):
            text += f" That naive forecast repeats {naive_forecast(found.data)}."
        if is_default and measure.metric.root:
            text += (
                f" It was chosen because {fraction_of_zeros(found.data):.0%} of the actual values "
                "are 0, where a plain average of misses would reward forecasting nothing."
            )
        yield Finding(text, "metric", metric=measure.name)
        meanings = models_explained(found.data)
        if texts := [
            f"{name} is {meanings[name]}." for name in meanings if name in self._explained
        ]:
            yield Finding(" ".join(texts), "models")

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.findings])

    def to_markdown(self) -> str:
        """The headline, the findings and the top of the leaderboard, as Markdown.

        Examples:
            >>> import polars_tsmetrics as tsm
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = tsm.Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.summary().to_markdown().splitlines()[0]
            '**Use Drift.**'
        """
        board = self.leaderboard
        table = {
            "Rank": [str(rank or "–") for rank in board["rank"]],
            "Model": board[MODEL].to_list(),
        }
        return markdown(
            self.headline,
            self.findings,
            table
            | board_cells(board, self._evidence.columns, self._evidence.data.options.baseline),
        )

    _repr_markdown_ = to_markdown

    def to_dict(self) -> dict[str, Any]:
        """The whole summary as strict JSON, with the settings and the version that made it.

        Examples:
            >>> import polars_tsmetrics as tsm
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = tsm.Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.summary().to_dict()["leader"]
            'Drift'
        """
        evidence = self._evidence
        names = [MODEL, "difference", "lower", "upper", "p_value", "test", "is_contender"]
        found: dict[str, Any] = {
            "headline": self.headline,
            "leader": self.leader,
            "contenders": self.contenders,
            "findings": self.findings,
            "leaderboard": self.leaderboard,
            "against_leader": [{name: rival[name] for name in names} for rival in evidence.rivals],
        }
        if segments := self._segments:
            scores = segments.board.partition_by(GROUP, as_dict=True, include_key=False)
            found["segments"] = [
                {
                    "segment": segments.grouping.keys.row(group, named=True),
                    "winner": winner,
                    "is_clear": is_clear,
                    "scores": dict(scores[group,].rows()),
                }
                for group, winner, is_clear in segments.table[GROUP, "winner", "is_clear"].rows()
            ]
        return dict(as_json(found | provenance(evidence.data, evidence.measure, evidence.across)))
