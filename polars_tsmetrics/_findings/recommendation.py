"""Which model to use, how sure that is, and by how much it leads."""

from collections.abc import Iterator, Mapping
from typing import Any

from .._expr.words import counted, listed
from .._scoring.averages import TIE
from .._scoring.grouping import MODEL, Grouping
from .decision import Decision
from .evidence import Evidence
from .figures import lead_text, score_label, score_text
from .finding import Finding

# With over so many times the leader's error, a model is no near rival, whatever its p-value.
_FAR = 2
_GRADES = {"clear": "clear", "probable": "probably right", "uncertain": "uncertain"}


class Recommendation:
    """It follows the gate's decision between the first two models, so that the two agree.

    Attributes:
        model: The leader, unless a rival beats it on their shared rows or on unscored ones.
    """

    def __init__(self, found: Evidence) -> None:
        self._found = found
        self._ahead = [r[MODEL] for r in found.rivals if _compared(r) < 0]
        self._contenders = [r for r in found.rivals if r["is_contender"]]
        self._first = self.model = self._ahead[0] if self._ahead else found.leader
        self._decision = None
        if found.rivals and len(found.tied) == 1:
            self._second = found.leader if self._ahead else found.rivals[0][MODEL]
            self._decision = Decision(found, self._first, self._second, 0, Grouping())
            if self._decision.outcome == "fail":
                self.model = self._second

    @property
    def headline(self) -> Finding:
        found = self._found
        text = f"Use {self.model}."
        if not found.leader:
            text = "Use none of these models yet."
        elif len(found.tied) > 1:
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
        if found.deciders:
            return f"one_{found.deciders[0].kind}_decides"
        if not self._contenders:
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
            alone = "there is no other model to compare it with"
            return "uncertain", "they score the same" if self._found.rivals else alone
        if decision.outcome == "fail":
            rows = decision.tests.filter(outcome="fail")["label"][0]
            return "uncertain", f"{self._first} scores better, but is worse in {rows}"
        lead = f"its lead over {self._second}"
        others = [r[MODEL] for r in self._contenders if r[MODEL] != self.model]
        if decision.outcome == "pass" and not others:
            return "clear", f"{lead} is too steady to be luck"
        if decision.outcome == "pass":
            names = listed(others, most=3)
            return "probable", f"{lead} is steady, though not enough to rule out {names}"
        if self._found.deciders:
            return "uncertain", f"{lead} comes from one {self._found.deciders[0].kind}"
        if decision.doubt is not None:
            return "probable", f"{lead} is unlikely to be luck, but {decision.doubt}"
        test = decision.tests.row(0, named=True)
        if test["p_no_worse"] is None and "cutoffs" in test["test"]:
            return "uncertain", f"{lead} may be luck, as the test covers too few separate periods"
        return "uncertain", f"{lead} may be luck"

    def margins(self) -> Iterator[Finding]:
        """By how much and how often the leader is ahead, on the rows that each pair shares."""
        found = self._found
        if not found.rivals:
            return
        runner_up = found.rivals[0]
        baseline = found.data.options.baseline
        named = [r for r in found.rivals if r is runner_up or r[MODEL] in (baseline, self.model)]
        text = f"{found.leader}'s {score_label(found.measure)} is "
        text += ", and ".join(map(self._margin, named)) + "."
        if found.missing:
            text += " Each pair is compared on the rows that both forecast."
        if baseline in found.tied:
            text += " No model beats the baseline."
        yield Finding(
            text,
            "lead",
            rival=runner_up[MODEL],
            distance=runner_up["rival_distance"],
            rival_distance=runner_up["distance"],
        )

        records = {}
        phrases = []
        for kind, prefix, words in (
            ("series", "series", "on {} series"),
            ("periods", "period", "in {} test periods"),
        ):
            wins = runner_up[f"{prefix}_losses"]
            losses = runner_up[f"{prefix}_wins"]
            n = runner_up[f"n_{kind}"]
            ties = n - wins - losses
            records[kind] = {"wins": wins, "losses": losses, "n": n, "ties": ties}
            if n > 1:
                phrase = words.format(f"{wins:,} of {n:,}")
                phrases.append(f"{phrase} ({counted(ties, 'tie')})" if ties else phrase)
        if phrases:
            text = f"{found.leader} beats {runner_up[MODEL]} {' and '.join(phrases)}."
            yield Finding(text, "wins", **records)

    def _margin(self, rival: Mapping[str, Any]) -> str:
        measure = self._found.measure
        other = rival[MODEL]
        if other == self._found.data.options.baseline:
            other = f"the baseline, {other}"
        if rival["distance"] is None or rival["rival_distance"] is None:
            return f"not comparable with that of {other}"
        ours, theirs = (score_text(measure, rival[name]) for name in ("rival_score", "score"))
        side = _compared(rival)
        share = lead_text(rival["rival_distance"], rival["distance"])
        how = "better than" if side > 0 else "worse than"
        if side == 0:
            how = "the same as"
        elif share and measure.metric.better == "lower" and measure.average != "rank":
            how = f"{share} {'lower' if side > 0 else 'higher'} than"
        return f"{how} that of {other} ({ours} against {theirs})"


def _compared(rival: Mapping[str, Any]) -> int:
    """1 if the leader is ahead on the rows that the two share, -1 if the rival is, and else 0."""
    gap = rival["difference"] or 0
    noise = TIE * min(abs(rival["distance"] or 0), abs(rival["rival_distance"] or 0))
    return int(gap > noise) - int(gap < -noise)
