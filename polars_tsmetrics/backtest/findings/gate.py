"""`Gate`: the decision on a challenger, with its reasons."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ..._util.arguments import margin_share
from ..._util.words import counted, listed
from ..data.forecasts import Forecasts
from ..inference.axes import Across
from ..inference.comparisons import BY_ACTUAL, SIGNIFICANT, places_of
from ..measures.measures import Measure
from ..statistics.grouping import Grouping, with_keys
from .caveats import warnings
from .decision import Decision, Outcome
from .evidence import Evidence
from .figures import p_text, score_label, score_text
from .finding import Finding, as_json, markdown, provenance

_MOST_NAMED = 5
_COLUMNS = ["difference", "excess", "p_worse", "p_no_worse", "test", "outcome", "metric"]


class Gate:
    """The decision on a challenger, with its reasons. `Backtest.gate` makes it.

    Attributes:
        outcome: "fail" if the challenger lacks rows that the champion has, or is shown to be worse
            by more than the margin, overall or in a segment. Otherwise "pass" if it is identical,
            or is safely shown to be no worse than the margin. Otherwise "undecided".
        reasons: Sentences. Each is a string with a `code` and its `facts`.
        table: A row for the whole, whose `by` columns are null, and one per segment. If the metric
            cannot score some rows, those come last, with another `metric`. A row has the scores of
            the `challenger` and the `champion`, the `difference` of their distances from a perfect
            score, its `excess` over the margin, the one-sided `p_worse` and `p_no_worse`, the
            `test` and the `outcome`. `p_worse` is corrected for the number of tests.
    """

    def __init__(
        self,
        data: Forecasts,
        challenger: str,
        champion: str,
        measure: Measure,
        *,
        margin: float,
        grouping: Grouping,
        across: Across | None,
    ) -> None:
        self._margin = margin = margin_share(margin)
        places_of(list(data.models), challenger, champion)
        self._challenger = challenger
        self._champion = champion
        self._grouping = grouping
        self._provenance = (data, measure, across)
        # The rows that a third model lacks must be judged too.
        baseline = data.options.baseline if measure.ratios else None
        models = {n: m for n, m in data.models.items() if n in (challenger, champion, baseline)}
        pair = replace(data, models=models, options=replace(data.options, baseline=baseline))
        found = Evidence(pair, measure, across)
        self._decision = decision = Decision(found, challenger, champion, margin, grouping)
        self._measures = {decision.errors.unit.name: decision.errors.unit, measure.name: measure}

        self.outcome: Outcome = "fail" if decision.n_lacking else decision.outcome
        self.reasons: list[Finding] = list(self._reasons())
        codes = [reason.code for reason in self.reasons]
        others = warnings(found, found.leader, is_steady=decision.outcome == "pass")
        self.reasons += [warning for warning in others if warning.code not in codes]
        if loss := decision.errors.largest_loss():
            self.reasons.append(loss)
        tests = decision.tests.select("score", "rival_score", *_COLUMNS)
        tests = tests.rename({"score": "challenger", "rival_score": "champion"})
        keys = grouping.keys
        if keys.width:
            keys = pl.concat([keys.clear(1), keys, keys.clear(1)])
        self.table: pl.DataFrame = with_keys(keys, np.arange(len(tests)), tests.get_columns())

    @property
    def passed(self) -> bool:
        """Whether the outcome is "pass". `bool(gate)` gives the same."""
        return self.outcome == "pass"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join([self._headline, *self.reasons])

    def to_markdown(self) -> str:
        """The outcome, the reasons and the tests as Markdown, such as for a pull request.

        Examples:
            >>> import polars_tsmetrics as tsm
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = tsm.Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.gate("Drift", "Naive").to_markdown().splitlines()[0]
            '**Pass: Drift may replace Naive.**'
        """
        tests = self._decision.tests
        tests = tests[:1].vstack(tests[1:].sort("p_worse", nulls_last=True, maintain_order=True))
        measures = [self._measures[name] for name in tests["metric"]]
        table = {
            "Rows": tests["label"].to_list(),
            "Metric": list(map(score_label, measures)),
            f"{self._challenger} (challenger)": list(map(score_text, measures, tests["score"])),
            f"{self._champion} (champion)": list(map(score_text, measures, tests["rival_score"])),
            "Outcome": tests["outcome"].to_list(),
        }
        return markdown(self._headline, self.reasons, table)

    _repr_markdown_ = to_markdown

    def to_dict(self) -> dict[str, Any]:
        """The whole decision as strict JSON, with the settings and the version that made it.

        Examples:
            >>> import polars_tsmetrics as tsm
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = tsm.Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.gate("Drift", "Naive").to_dict()["outcome"]
            'pass'
        """
        found = {
            "outcome": self.outcome,
            "passed": self.passed,
            "challenger": self._challenger,
            "champion": self._champion,
            "margin": self._margin,
            "reasons": self.reasons,
            "table": self.table,
        }
        return dict(as_json(found | provenance(*self._provenance)))

    @property
    def _headline(self) -> str:
        verbs = {"pass": "may", "fail": "must not", "undecided": "is not yet shown safe to"}
        verb = verbs[self.outcome]
        return f"{self.outcome.capitalize()}: {self._challenger} {verb} replace {self._champion}."

    def _reasons(self) -> Iterator[Finding]:
        decision = self._decision
        challenger = self._challenger
        tests = decision.tests.with_row_index("place")
        margin = f"the margin of {100 * self._margin:g}%"
        worse = f"worse by more than {margin}" if self._margin else "worse"
        if n := decision.n_lacking:
            text = f"{challenger} lacks {counted(n, 'row')} that {self._champion} forecast."
            yield Finding(text, "missing_rows", rows=n)
        failed = tests.filter(outcome="fail").rows(named=True)
        for row in failed[:_MOST_NAMED]:
            where = f"In {row['label']}" if row["place"] else "Overall"
            text = f"{where}, {challenger} is {worse}: {self._scores(row, 'p_worse')}."
            yield Finding(text, "worse_in_segment" if row["place"] else "worse", where=row["label"])
        if (n := len(failed) - _MOST_NAMED) > 0:
            yield Finding(f"It fails in {counted(n, 'more segment')}.", "worse_in_more", n=n)

        whole = tests.row(0, named=True)
        is_partial = decision.n_lacking or decision.n_unjudged
        where = "On the rows that they share" if is_partial else "Overall"
        good = f"no worse than {margin}" if self._margin else "better"
        scores = self._scores(whole, "p_worse" if (whole["excess"] or 0) > 0 else "p_no_worse")
        if whole["p_no_worse"] is None:
            scores += f". There is no test, as {whole['test'].removeprefix('none: ')}"
        if decision.is_identical:
            yield Finding(f"{where}, the forecasts are identical.", "identical")
        elif (harm := decision.harm) is not None:
            text = f"{where}: {scores}. It cannot pass, because {harm}."
            yield Finding(text, harm.code, **harm.facts)
        elif (doubt := decision.doubt) is not None:
            text = f"{where}, {challenger} looks {good}: {scores}. But {doubt}."
            yield Finding(text, doubt.code, **doubt.facts)
        elif whole["outcome"] == "pass":
            text = f"{where}, {challenger} is {good}: {scores}."
            if whole["p_no_worse"] >= SIGNIFICANT:
                text += f" Without its best series or period, {p_text(decision.p_value)}."
            yield Finding(text, "no_worse")
        elif whole["p_no_worse"] is None:
            yield Finding(f"{where}: {scores}.", "no_test")
        elif whole["outcome"] == "undecided":
            advice = "Run more cutoffs." if self._margin else "Run more cutoffs, or allow a margin."
            looks = worse if whole["excess"] > 0 else good
            text = f"{where}, {challenger} looks {looks}, but that may be luck: {scores}. {advice}"
            yield Finding(text, "unsure")

        if n := decision.n_unjudged:
            text = f"{self._champion} lacks {counted(n, 'row')} that {challenger} forecast"
            yield Finding(f"{text}, so those were not judged.", "unjudged_rows", rows=n)
        if self._grouping.selects_by_actual:
            yield Finding(f"The segments were not tested: {BY_ACTUAL}.", "segments_by_actual")
        elif untested := tests[1:].filter(pl.col("p_worse").is_null())["label"].to_list():
            text = f"There is no test for {listed(untested, most=_MOST_NAMED)}."
            yield Finding(text, "segments_untested", n=len(untested))

    def _scores(self, row: Mapping[str, Any], p_value: str) -> str:
        measure = self._measures[row["metric"]]
        ours, theirs = (score_text(measure, row[name]) for name in ("score", "rival_score"))
        text = f"{score_label(measure)} {ours} against {theirs}"
        return text if row["p_value"] is None else f"{text} (one-sided {p_text(row[p_value])})"
