"""The first screen in plain sentences: who leads, by how much, and how surely."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from .._expr.words import counted, listed
from .._inference.comparisons import SIGNIFICANT
from .._inference.significance import DOES_NOT_VARY
from .._scoring.averages import TIE, win_threshold
from .figures import gloss, score_label, score_text
from .finding import Finding
from .verdict import Choice, Record, Rival, Verdict

_MOST_NAMED = 4
# With over so many times the leader's error, a model is no near rival, whatever its p-value.
_FAR = 2
_ENOUGH_PERIODS = 6


def headline(verdict: Verdict) -> Finding:
    code, text = _headline(verdict)
    skipped = verdict.missing.get(verdict.leader or "", 0)
    if skipped > min((verdict.missing.get(rival.name, 0) for rival in verdict.rivals), default=0):
        text += f" {verdict.leader} skips {share_text(skipped)} of the rows."
    return Finding(text, code)


def _headline(verdict: Verdict) -> tuple[str, str]:
    leader, rivals = verdict.leader, verdict.rivals
    if leader is None:
        return "no_ranking", "No model could be ranked."
    if not rivals:
        return (
            "one_model",
            f"{leader} scores {score_text(verdict.measure, verdict.score)} on "
            f"{verdict.measure.label}.",
        )
    if ahead := [
        r.name
        for r in rivals
        if (r.distance or 0) < win_threshold(np.array(r.leader_distance or 0))
    ]:
        return (
            "trails",
            f"{leader} ranks first, but trails {listed(ahead, most=2)} on the rows that they "
            "share.",
        )
    if tied := [rival.name for rival in rivals if rival.is_tied]:
        return "tie", f"{listed([leader, *tied], most=_MOST_NAMED)} tie for first place."
    if verdict.deciding_series or verdict.deciding_period:
        kind = "series" if verdict.deciding_series else "period"
        which = verdict.deciding_series or verdict.deciding_period
        return (
            f"one_{kind}_decides",
            f"{leader} leads {rivals[0].name} because of one {kind}: {which}.",
        )
    left = [rival for rival in rivals if rival.is_contender]
    if not left:
        is_clear = all((rival.p_value or 0) < SIGNIFICANT for rival in rivals)
        best = "the best" if len(rivals) > 1 else "the better"
        return (
            "best",
            f"{leader} is {'' if is_clear else 'probably '}{best} of {len(rivals) + 1} models.",
        )
    if all(rival.p_value is None for rival in left):
        if left[0].periods.n == 1:
            return "one_period", f"{leader} is ahead in this one period."
        return (
            "untested",
            f"{leader} is ahead, but this backtest cannot show that the lead will last.",
        )
    close, erratic = _close_and_erratic(verdict)
    if not close:
        return "erratic", f"{leader} leads, but {_too_erratic(erratic)}."
    if len(close) < _MOST_NAMED:
        return (
            "close",
            f"{listed([leader, *(rival.name for rival in close)])} cannot be told apart.",
        )
    return "close", f"{leader} leads, but {len(left)} other models cannot be told apart from it."


def _close_and_erratic(verdict: Verdict) -> tuple[list[Rival], list[Rival]]:
    """A model far down the ranks stays a contender if its errors swing too much to be sure."""

    def is_close(rival: Rival) -> bool:
        is_far = 0 < _FAR * (rival.leader_distance or 0) < (rival.distance or 0)
        return rival.is_contender and (verdict.measure.is_two_sided or not is_far)

    close = list(itertools.takewhile(is_close, verdict.rivals))
    return close, [rival for rival in verdict.rivals[len(close) :] if rival.is_contender]


def _too_erratic(rivals: Sequence[Rival]) -> str:
    names = listed([rival.name for rival in rivals], most=_MOST_NAMED)
    if 1 < rivals[0].periods.n < _ENOUGH_PERIODS:
        return f"{names} cannot be ruled out from {rivals[0].periods.n} periods"
    return f"{names} {'is' if len(rivals) == 1 else 'are'} too erratic to rule out"


def evidence(verdict: Verdict) -> list[Finding]:
    """The sentences that back the headline."""
    if verdict.leader is None:
        return [
            Finding(
                f"No model has a finite {verdict.measure.label} on rows that it could be judged "
                "by.",
                "no_ranking",
            )
        ]
    if not verdict.rivals:
        return [Finding("There is no other ranked model to compare it with.", "one_model")]
    runner_up, baseline = verdict.rivals[0], verdict.baseline
    margins = [
        _margin(verdict, runner_up, "baseline" if runner_up.name == baseline else "runner-up")
    ]
    margins += [_margin(verdict, r, "baseline") for r in verdict.rivals[1:] if r.name == baseline]
    label = score_label(verdict.measure)
    subject = f"{verdict.leader}'s {label} of {score_text(verdict.measure, verdict.score)}"
    if verdict.rows_differ:
        subject = f"On the rows that each pair shares, {verdict.leader}'s {label}"
    lead = f"{subject} is {', and '.join(margins)}."
    if baseline == verdict.leader or any(r.is_tied and r.name == baseline for r in verdict.rivals):
        lead += " No model beats the baseline."
    records = {
        kind: vars(r) | {"ties": r.ties}
        for kind, r in (("series", runner_up.series), ("periods", runner_up.periods))
    }
    found = [
        Finding(
            lead,
            "lead",
            rival=runner_up.name,
            distance=runner_up.leader_distance,
            rival_distance=runner_up.distance,
        ),
        Finding(_wins(verdict.leader, runner_up), "wins", **records),
        Finding(_sureness(verdict), "sureness", p_value=runner_up.p_value, test=runner_up.test),
    ]
    return [finding for finding in found if finding]


def why_this_metric(verdict: Verdict, choice: Choice) -> Finding:
    return Finding(_why(verdict, choice), "metric", metric=verdict.measure.name)


def _why(verdict: Verdict, choice: Choice) -> str:
    measure = verdict.measure
    sentence = f"{measure.label} is {gloss(measure)}."
    if choice.was_given:
        return sentence
    if measure.metric.root:
        return (
            f"{sentence} It was chosen because {choice.share_of_zeros:.0%} of the actuals are 0, "
            "where absolute errors would reward forecasting nothing."
        )
    if choice.is_scaled:
        return f"{sentence} It was chosen because it puts series of any size on one scale."
    return (
        f"{sentence} It was chosen because most forecasts have no earlier history to be scaled by."
    )


def share_text(share: float) -> str:
    return (
        "under 0.1%"
        if share < 0.001
        else f"{100 * share:.2g}%"
        if share < 0.1
        else "over 99%"
        if 0.995 <= share < 1
        else f"{share:.0%}"
    )


def p_text(p_value: float) -> str:
    return ("p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}").replace(
        " ", "\N{NO-BREAK SPACE}"
    )


def lead_text(distance: float | None, rival: float | None) -> str | None:
    """How much less one distance from perfect is than another, in percent."""
    if distance is None or rival is None or distance < 0 or not 0 < rival < math.inf:
        return None
    share = abs(100 * (1 - distance / rival))
    if 99.5 <= share < 100:
        return "over 99%"
    return f"{share:.0f}%" if share >= 10 else f"{share:.2g}%" if share >= 0.001 else "under 0.001%"


def _margin(verdict: Verdict, rival: Rival, role: str) -> str:
    measure, ours, theirs = verdict.measure, rival.leader_distance, rival.distance
    score = "" if verdict.rows_differ else f" ({score_text(measure, rival.score)})"
    other = f"that of the {role}, {rival.name}{score}"
    if ours is None or theirs is None:
        return f"not comparable with {other}"
    if math.isclose(ours, theirs, rel_tol=TIE):
        return f"the same as {other}"
    share, is_ahead = lead_text(ours, theirs), ours < theirs
    if (
        share is None
        or measure.average == "rank"
        or (not measure.is_builtin and measure.metric.better != "lower")
    ):
        return f"{'better' if is_ahead else 'worse'} than {other}"
    if measure.metric.better == "lower":
        return f"{share} {'lower' if is_ahead else 'higher'} than {other}"
    return f"{share} {'closer to' if is_ahead else 'further from'} perfect than {other}"


def _wins(leader: str, rival: Rival) -> str:
    def among(record: Record, noun: str, word: str) -> list[str]:
        ties = f" ({counted(record.ties, 'tie')})" * bool(record.ties)
        return [f"{word} {record.wins:,} of {counted(record.n, noun)}{ties}"] * (record.n > 1)

    wins = among(rival.series, "series", "on") + among(rival.periods, "period", "in")
    return f"{leader} beats {rival.name} {' and '.join(wins)}." if wins else ""


def _sureness(verdict: Verdict) -> str:
    runner_up, close = verdict.rivals[0], [r for r in verdict.rivals if r.is_contender]
    tested = [rival for rival in close if rival.p_value is not None]
    for rival in tested:
        is_ahead = (rival.distance or 0) < (rival.leader_distance or 0)
        if is_ahead and (p_value := rival.p_value or 0) / 2 * len(verdict.rivals) < SIGNIFICANT:
            return (
                f"On the rows that they share, {rival.name} is ahead by more than luck would give "
                f"({p_text(p_value)})."
            )
    if close and not tested:
        if close[0].test == DOES_NOT_VARY:
            return "The gap never varies, so there is no luck to measure it against."
        if "cutoffs" in close[0].test:
            return (
                "So few periods cannot tell a better model from a lucky spell. Twelve cutoffs or "
                "more, whose forecasts do not overlap, would show whether the lead holds."
            )
        return f"There is no test of luck, as {close[0].test.removeprefix('none: ')}."
    if not close:
        if runner_up.p_value is None:
            return ""
        return f"Equally good models would seldom differ so much ({p_text(runner_up.p_value)})."
    near, erratic = _close_and_erratic(verdict)
    also = f" {_too_erratic(erratic)}." if near and erratic else ""
    named = near if any(rival.p_value is not None for rival in near) else close
    nearest, picked = tested[0], ""
    if (nearest.p_value or 0) < SIGNIFICANT:
        picked = f", too high for the best of {len(verdict.rivals) + 1} models"
    against = f" against {nearest.name}" * (len(named) > 1)
    names = listed([rival.name for rival in named])
    return (
        f"The gap to {names} may be luck ({p_text(nearest.p_value or 0)}{against}{picked}).{also}"
    )
