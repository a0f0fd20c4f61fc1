"""`Gate`: whether a challenger may replace the champion."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from .._data.availability import all_of
from .._data.forecasts import Forecasts
from .._expr.arguments import finite
from .._expr.words import counted
from .._inference.axes import Across
from .._inference.comparisons import (
    BY_ACTUAL,
    SIGNIFICANT,
    gaps_by_group,
    pair_gaps,
    places_of,
    scores_to_test,
)
from .._inference.significance import DOES_NOT_VARY
from .._scoring.grouping import Grouping, with_keys
from .._scoring.measures import Measure
from .caveats import deciders
from .figures import score_label, score_text
from .finding import Finding, as_json, markdown, provenance
from .segments import labels_of
from .sentences import p_text
from .verdict import what_decides

Outcome: TypeAlias = Literal["pass", "fail", "undecided"]
_MOST_NAMED = 5
_COLUMNS = [
    "challenger",
    "champion",
    "difference",
    "excess",
    "p_worse",
    "p_no_worse",
    "test",
    "outcome",
]


class Gate:
    """The decision on a challenger, with its reasons. `Backtest.gate` makes it.

    Attributes:
        outcome: "fail" if the challenger lacks rows that the champion has, or is shown to be worse
            by more than the margin, overall or in a segment. Otherwise "pass" if overall it is
            identical, or shown to be no worse than the margin. Otherwise "undecided".
        reasons: Sentences. Each is a string with a `code` and its `facts`.
        table: A row for the whole, whose `by` columns are null, and one per segment: the scores of
            the `challenger` and the `champion`, the `difference` of their distances from perfect,
            its `excess` over the margin, the one-sided `p_worse` and `p_no_worse`, the `test` and
            the `outcome`. `p_worse` is corrected for the number of tests.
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
        self._data, self._measure, self._across, self._grouping = data, measure, across, grouping
        self._names, self._margin = (challenger, champion), finite("margin", margin, at_least=0)
        if margin >= 1:
            raise ValueError(
                f"margin is a share below 1, got {margin:g}. For {margin:g}% write "
                f"margin={margin / 100:g}."
            )
        pair = np.array([places_of(list(data.models), challenger, champion)])
        self._n_lacking, self._n_unjudged, is_identical = _compare_rows(
            data, measure, challenger, champion
        )
        scores, axis = scores_to_test(data, [measure], across)
        tests = [pair_gaps(scores, axis, pair, series=False, periods=False, margin=margin)]
        if grouping.keys.width:
            tests.append(gaps_by_group(data, measure, grouping, across, [self._names], margin))
        self._tests = _judged(pl.concat(tests, how="vertical_relaxed"), is_identical=is_identical)
        self._labels = ["overall", *(labels_of(grouping.keys) if grouping.keys.width else ())]

        outcomes = self._tests["outcome"]
        self.outcome: Outcome = "fail" if self._n_lacking or "fail" in outcomes else outcomes[0]
        self.reasons: list[Finding] = list(self._reasons(is_identical=is_identical))
        if self.outcome != "pass":
            period, series = what_decides(data, scores, axis, challenger, champion)
            self.reasons += deciders(challenger, champion, period, series)
        keys = (
            pl.concat([grouping.keys.clear(1), grouping.keys])
            if grouping.keys.width
            else pl.DataFrame()
        )
        self.table: pl.DataFrame = with_keys(
            keys, np.arange(len(outcomes)), self._tests.get_columns()
        )

    @property
    def passed(self) -> bool:
        """Whether the outcome is "pass". So is the truth of the gate itself."""
        return self.outcome == "pass"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join([self._headline, *self.reasons])

    def to_markdown(self) -> str:
        """The outcome, the reasons and the tests, failed segments first, as for a pull request."""
        tests = self._tests.with_columns(label=pl.Series(self._labels))
        tests = pl.concat(
            [tests[:1], tests[1:].sort("p_worse", nulls_last=True, maintain_order=True)]
        )
        table = {"Rows": tests["label"].to_list()}
        for role, name in zip(_COLUMNS, self._names, strict=False):
            table[f"{score_label(self._measure)} of {name}"] = [
                score_text(self._measure, v) for v in tests[role]
            ]
        return markdown(
            self._headline, self.reasons, table | {"Outcome": tests["outcome"].to_list()}
        )

    _repr_markdown_ = to_markdown

    def to_dict(self) -> dict[str, Any]:
        """All of it as strict JSON, with the settings and the version that made it."""
        found: dict[str, Any] = {
            "outcome": self.outcome,
            "passed": self.passed,
            **dict(zip(_COLUMNS, self._names, strict=False)),
        }
        found |= {"margin": self._margin, "reasons": self.reasons, "table": self.table}
        return dict(as_json(found | provenance(self._data, self._measure, self._across)))

    @property
    def _headline(self) -> str:
        verb = {"pass": "may", "fail": "must not", "undecided": "is not shown fit to"}[self.outcome]
        return f"{self.outcome.capitalize()}: {self._names[0]} {verb} replace {self._names[1]}."

    def _reasons(self, *, is_identical: bool) -> Iterator[Finding]:
        (challenger, champion), (whole, *_) = self._names, self._tests.rows(named=True)
        if self._n_lacking:
            text = f"{challenger} lacks {counted(self._n_lacking, 'row')} that {champion} forecast."
            yield Finding(text, "missing_rows", rows=self._n_lacking)
        failed = [
            (label, row)
            for label, row in zip(
                self._labels, self._tests.with_row_index("place").rows(named=True), strict=True
            )
            if row["outcome"] == "fail"
        ]
        beyond = f" by more than the margin of {100 * self._margin:g}%" * bool(self._margin)
        for label, row in failed[:_MOST_NAMED]:
            where, code = (
                ("Overall", "worse") if row["place"] == 0 else (f"In {label}", "worse_in_segment")
            )
            yield Finding(
                f"{where}, {challenger} is worse{beyond}: {self._scores(row, 'p_worse')}.",
                code,
                where=label,
            )
        if len(failed) > _MOST_NAMED:
            yield Finding(
                f"It fails in {counted(len(failed) - _MOST_NAMED, 'more segment')}.",
                "worse_in_more",
                n=len(failed) - _MOST_NAMED,
            )
        shared = "On the rows that they share" if self._n_lacking or self._n_unjudged else "Overall"
        if is_identical:
            yield Finding(f"{shared}, the forecasts are identical.", "identical")
        elif whole["outcome"] == "pass":
            how = (
                f"no worse than the margin of {100 * self._margin:g}%" if self._margin else "better"
            )
            yield Finding(
                f"{shared}, {challenger} is {how}: {self._scores(whole, 'p_no_worse')}.", "no_worse"
            )
        elif whole["p_no_worse"] is None:
            yield Finding(
                f"{shared}: {self._scores(whole, 'p_no_worse')}. There is no test, as "
                f"{whole['test'].removeprefix('none: ')}.",
                "no_test",
            )
        elif whole["outcome"] == "undecided":
            advice = "Run more cutoffs" + ", or allow a margin" * (not self._margin)
            yield Finding(
                f"{shared}, {challenger} may or may not be worse{beyond}: "
                f"{self._scores(whole, None)}. {advice}.",
                "unsure",
            )
        if n := self._n_unjudged:
            text = (
                f"{champion} lacks {counted(n, 'row')} that {challenger} forecast, and on those "
                f"{challenger} was not judged."
            )
            yield Finding(text, "unjudged_rows", rows=n)
        if self._grouping.selects_by_actual:
            yield Finding(f"The segments were not tested: {BY_ACTUAL}.", "segments_by_actual")
        elif n := self._tests["p_worse"][1:].null_count():
            yield Finding(f"{counted(n, 'segment')} could not be tested.", "segments_untested", n=n)

    def _scores(self, row: Mapping[str, Any], p_value: str | None) -> str:
        ours, theirs = (score_text(self._measure, row[role]) for role in _COLUMNS[:2])
        is_tested = p_value is not None and not row["test"].startswith("none")
        return f"{score_label(self._measure)} {ours} against {theirs}" + (
            f" (one-sided {p_text(row[p_value or ''])})" if is_tested else ""
        )


def _judged(tests: pl.DataFrame, *, is_identical: bool) -> pl.DataFrame:
    """With one-sided p-values. A gap that never varies, or is infinite, leaves no doubt."""
    excess = pl.col("excess")
    is_sure = (pl.col("test") == DOES_NOT_VARY) | (
        excess.is_infinite() & ~pl.col("test").str.contains(BY_ACTUAL)
    )
    half = pl.when(is_sure).then(0.0).otherwise(pl.col("p_value") / 2)
    worse = pl.when(excess > 0).then(half).otherwise(1 - half)
    failed = pl.when(pl.col("p_worse") < SIGNIFICANT).then(pl.lit("fail"))
    outcome = failed.when((pl.col("p_no_worse") < SIGNIFICANT) | is_identical).then(pl.lit("pass"))
    return (
        tests.with_columns(
            challenger="score",
            champion="rival_score",
            p_worse=(worse * worse.count()).clip(0, 1),
            p_no_worse=1 - worse,
        )
        .with_columns(outcome=outcome.otherwise(pl.lit("undecided")))
        .select(_COLUMNS)
    )


def _compare_rows(
    data: Forecasts, measure: Measure, challenger: str, champion: str
) -> tuple[int, int, bool]:
    """How many of the other's rows each model lacks, and whether all others agree."""
    ours, theirs = (
        measure.components[-1].columns(data.models[name]) for name in (challenger, champion)
    )
    if ours is None or theirs is None:
        lacking = challenger if ours is None else champion
        raise ValueError(
            f"{lacking!r} makes no forecast of the kind that {measure.name} scores. Choose another "
            "metric."
        )

    rows = data.read([*ours, *theirs])
    has, is_due = all_of(rows, ours), all_of(rows, theirs)
    shared = rows.filter(has & is_due)
    agree = all(shared[a].eq_missing(shared[b]).all() for a, b in zip(ours, theirs, strict=True))
    return int((is_due & ~has).sum()), int((has & ~is_due).sum()), agree and len(shared) > 0
