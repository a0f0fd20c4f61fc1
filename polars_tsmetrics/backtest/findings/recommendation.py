"""Which model to use, how sure that is, and by how much it leads."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..._util.words import counted, listed
from ..inference.comparisons import SIGNIFICANT
from ..scoring.averages import TIE
from ..statistics.grouping import MODEL, Grouping
from .decision import Decision
from .evidence import Evidence
from .figures import lead_text, score_label, score_text
from .finding import Finding

# A model with more than this multiple of the leader's error is not close, whatever its p-value.
_FAR = 2
_GRADES = {"clear": "clear", "probable": "probably right", "uncertain": "uncertain"}


class Recommendation:
    """It follows the gate's decision between the first two models, so that the two agree.

    Attributes:
        model: The leader, unless a rival beats it on their shared rows or on unscored ones.
    """

    def __init__(self, found: Evidence) -> None:
        self._found = found
        # On the rows that only the two share, a rival may be ahead of the leader.
        self._ahead = [rival[MODEL] for rival in found.rivals if _side(rival) < 0]
        self._contenders = [rival for rival in found.rivals if rival["is_contender"]]
        self._first = self.model = self._ahead[0] if self._ahead else found.leader
        self._decision = None
        if found.rivals:
            self._second = found.leader if self._ahead else found.rivals[0][MODEL]
            self._decision = Decision(found, self._first, self._second, 0, Grouping())
            if self._decision.outcome == "fail":
                self.model = self._second

    @property
    def is_steady(self) -> bool:
        return self._decision is not None and self._decision.outcome == "pass"

    @property
    def _is_only_contender(self) -> bool:
        """The gate's tests may rule out a runner-up that one wild value kept a contender."""
        others = set(self._found.standings.contenders) - {self.model}
        if self._decision and self._decision.p_value * len(self._found.rivals) < SIGNIFICANT:
            others.discard(self._second)
        return not others

    @property
    def headline(self) -> Finding:
        found = self._found
        text = f"Use {self.model}."
        if not found.leader:
            text = "Use none of these models yet."
        elif len(found.tied) > 1 and self.model == found.leader:
            text = f"Use {listed(found.tied, 'or', most=4)}."
        elif self._decision and self._decision.n_lacking and self.model == self._first:
            text = f"Use {self.model}, where it has a forecast."
        return Finding(text, self._code(), model=self.model or None)

    def _code(self) -> str:
        found = self._found
        if not found.rivals:
            return "one_model" if found.leader else "no_ranking"
        if self._ahead:
            return "trails"
        if len(found.tied) > 1:
            return "tie"
        if found.deciders and not self.is_steady:
            return f"one_{found.deciders[0].kind}_decides"
        if self._is_only_contender:
            return "best"
        runner_up = found.rivals[0]
        if all(rival["p_value"] is None for rival in self._contenders):
            return "one_period" if runner_up["n_periods"] == 1 else "untested"
        is_far = 0 < _FAR * (runner_up["rival_distance"] or 0) < (runner_up["distance"] or 0)
        is_close = runner_up["is_contender"] and (found.measure.is_two_sided or not is_far)
        return "close" if is_close else "erratic"

    @property
    def sureness(self) -> Finding:
        if not self._found.leader:
            return Finding(f"No model has a finite {self._found.measure.label}.", "no_ranking")
        grade, reason = self._grade()
        test = self._found.rivals[0] if self._found.rivals else {}
        return Finding(
            f"This choice is {_GRADES[grade]}: {reason}.",
            "sureness" if test else "one_model",
            grade=grade,
            p_value=test.get("p_value"),
            test=test.get("test"),
        )

    def _grade(self) -> tuple[str, str]:
        decision = self._decision
        if decision is None:
            return "uncertain", "there is no other model to compare it with"
        if decision.outcome == "fail":
            rows = decision.tests.filter(outcome="fail")["label"][0]
            return "uncertain", f"{self._first} scores better, but is worse in {rows}"
        if len(self._found.tied) > 1 and not self._ahead:
            return "uncertain", "they score the same"
        lead = f"its lead over {self._second}"
        if decision.outcome == "pass" and self._is_only_contender:
            return "clear", f"{lead} is too steady to be luck"
        if decision.outcome == "pass":
            n = len(self._found.rivals) + 1
            return "probable", f"{lead} is steady, but another of the {n} models may be as good"
        test = decision.tests.row(0, named=True)
        if test["p_no_worse"] is None and "cutoffs" not in test["test"]:
            return "uncertain", f"{lead} cannot be tested, as {test['test'].removeprefix('none: ')}"
        if decision.harm is not None:
            return "uncertain", f"{self._first} scores better, but {decision.harm}"
        if self._found.deciders:
            return "uncertain", f"{lead} comes from one {self._found.deciders[0].kind}"
        if decision.doubt is not None:
            return "probable", f"it is ahead of {self._second}, but {decision.doubt}"
        if test["p_no_worse"] is None:
            return "uncertain", f"{lead} may be luck, as the test covers too few separate periods"
        return "uncertain", f"{lead} may be luck"

    def margins(self) -> Iterator[Finding]:
        """By how much and how often the first is ahead, on the rows that each pair shares."""
        if self._decision is None:
            return
        found = self._found
        baseline = found.data.options.baseline
        gap = self._decision.tests.row(0, named=True)
        margins = [self._margin(gap)]
        if baseline not in (None, self._first, self._second):
            margins.append(self._margin(found.gap(self._first, str(baseline)).row(0, named=True)))
        text = f"{self._first}'s {score_label(found.measure)} is {', and '.join(margins)}."
        if self._ahead:
            text += f" {found.leader} ranks first, but is behind on the rows that the two share."
        elif found.missing:
            text += " Each pair is compared on the rows that both forecast."
        if baseline in found.tied:
            text += " No model beats the baseline."
        facts = {name: gap[name] for name in ("rival", "distance", "rival_distance")}
        yield Finding(text, "lead", **facts)

        records = {
            "series": _record(gap["series_wins"], gap["series_losses"], gap["n_series"]),
            "periods": _record(gap["period_wins"], gap["period_losses"], gap["n_periods"]),
        }
        phrases = []
        for record, words in zip(
            records.values(), ("on {} series", "in {} test periods"), strict=True
        ):
            if record["n"] > 1:
                ties = f" ({counted(record['ties'], 'tie')})" if record["ties"] else ""
                phrases.append(words.format(f"{record['wins']:,} of {record['n']:,}") + ties)
        if phrases:
            yield Finding(
                f"{self._first} beats {self._second} {' and '.join(phrases)}.", "wins", **records
            )

    def _margin(self, gap: Mapping[str, Any]) -> str:
        measure = self._found.measure
        rival = gap["rival"]
        if rival == self._found.data.options.baseline:
            rival = f"the baseline, {rival}"
        if gap["distance"] is None or gap["rival_distance"] is None:
            return f"not comparable with that of {rival}"
        ours, theirs = (score_text(measure, gap[name]) for name in ("score", "rival_score"))
        side = _side(gap)
        share = lead_text(gap["distance"], gap["rival_distance"])
        how = {-1: "better than", 0: "the same as", 1: "worse than"}[side]
        if side and share and measure.metric.better == "lower" and measure.average != "rank":
            how = f"{share} {'lower' if side < 0 else 'higher'} than"
        return f"{how} that of {rival} ({ours} against {theirs})"


def _record(wins: int, losses: int, n: int) -> dict[str, int]:
    return {"wins": wins, "losses": losses, "n": n, "ties": n - wins - losses}


def _side(gap: Mapping[str, Any]) -> int:
    """For a line of `pair_gaps`: -1 if its model is ahead of its rival, 1 if behind, and else 0."""
    difference = gap["difference"] or 0
    noise = TIE * min(abs(gap["distance"] or 0), abs(gap["rival_distance"] or 0))
    return int(difference > noise) - int(difference < -noise)
