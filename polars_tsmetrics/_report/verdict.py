"""The first screen in plain sentences: who leads, by how much, and how surely."""

import math

import polars as pl

from .._data.forecasts import Forecasts
from .._expr.words import counted, listed
from .._inference.axes import Across, shares_calendar
from .._inference.comparisons import SIGNIFICANT
from .._scoring.averages import TIE
from ..plot._drawing.figures import score_label, score_text
from .findings import Choice, Losses, Rival, Verdict
from .terms import gloss

_MOST_NAMED, _LARGE = 4, 0.03


def headline(verdict: Verdict) -> str:
    leader, rivals = verdict.leader, verdict.rivals
    if leader is None:
        return "No model could be ranked."
    if not rivals:
        return (
            f"{leader} scores {score_text(verdict.measure, verdict.score)} on "
            f"{verdict.measure.label}."
        )
    if tied := [rival.name for rival in rivals if rival.is_tied]:
        return f"{listed([leader, *tied], most=_MOST_NAMED)} tie for first place."
    if ahead := [r.name for r in rivals if (r.distance or 0) < (r.leader_distance or 0)]:
        return (
            f"{leader} ranks first, but trails {listed(ahead, most=2)} on the rows that they share."
        )
    close = [rival for rival in rivals if rival.is_contender]
    if not close:
        is_clear = all((rival.p_value or 0) < SIGNIFICANT for rival in rivals)
        best = "the best" if len(rivals) > 1 else "the better"
        return f"{leader} is {'' if is_clear else 'probably '}{best} of {len(rivals) + 1} models."
    if all(rival.p_value is None for rival in close):
        if close[0].n_periods == 1:
            return f"{leader} is ahead in this one period."
        return f"{leader} is ahead, but this backtest cannot show that the lead will last."
    # A model far down the ranks stays a contender if its errors swing so much that nothing is sure.
    if not rivals[0].is_contender:
        erratic = listed([rival.name for rival in close], most=_MOST_NAMED)
        verb = "is" if len(close) == 1 else "are"
        return f"{leader} leads, but {erratic} {verb} too erratic to rule out."
    if len(close) < _MOST_NAMED:
        return f"{listed([leader, *(rival.name for rival in close)])} cannot be told apart."
    return f"{leader} leads, but {len(close)} other models cannot be told apart from it."


def evidence(verdict: Verdict) -> list[str]:
    """The sentences that back the headline."""
    if verdict.leader is None:
        return [
            f"No model has a finite {verdict.measure.label} on rows that it could be judged by."
        ]
    if not verdict.rivals:
        return ["There is no other ranked model to compare it with."]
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
    return [lead, " ".join(filter(None, [_wins(verdict.leader, runner_up), _sureness(verdict)]))]


def other_axis(data: Forecasts, across: Across | None) -> str:
    if across is not None or shares_calendar(data.folds.table) or len(data.models) < 2:
        return ""
    return (
        "The series end at different step numbers. If those are no common calendar, the series "
        'are separate evidence: test with across="series".'
    )


def why_this_metric(verdict: Verdict, choice: Choice) -> str:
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


def large_losses(losses: Losses) -> list[str]:
    """What was left out, if it is enough to change how the verdict reads."""
    table = losses.table
    if "model" in table.columns:
        lost = (
            table.group_by("model")
            .agg(pl.sum("rows"))
            .sort("rows", "model", descending=[True, False])
        )
        if lost.is_empty() or lost["rows"][0] < _LARGE * losses.n_rows:
            return []
        model, rows = lost.row(0)
        scored = f"{max(losses.n_rows - rows, 0):,} of {counted(losses.n_rows, 'row')}"
        return [f"Each model is scored on its own rows: {model} on only {scored}."]
    large = (pl.col("rows") >= _LARGE * losses.n_rows) | (
        pl.col("whole") >= _LARGE * losses.n_series
    )
    sentences = []
    for reason, rows, _, whole in table.filter(large).rows():
        what = f"{rows:,} of {counted(losses.n_rows, 'row')}"
        if reason.startswith("only "):
            what = counted(rows, "sum")
        elif whole:
            what += f", and with them {whole:,} of {counted(losses.n_series, 'series')}"
        sentences.append(f"Left out: {what}. The reason: {reason_in_words(reason, losses)}.")
    return sentences


def reason_in_words(reason: str, losses: Losses) -> str:
    if reason == "no scale":
        return "no scale, as their history is missing, too short or constant"
    blamed = listed(losses.to_blame, "or", _MOST_NAMED)
    return reason.replace("some model", blamed or "some model")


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
    def among(share: float | None, n: int, noun: str, word: str) -> list[str]:
        if share is None or n < 2:
            return []
        wins = share * n
        count = f"{wins:,.0f}" if math.isclose(wins, round(wins)) else f"{share:.0%}"
        ties = "" if count[-1] != "%" else " (a tie counts half)"
        return [f"{word} {count} of {counted(n, noun)}{ties}"]

    wins = among(rival.series_lost, rival.n_series, "series", "on")
    wins += among(rival.periods_lost, rival.n_periods, "period", "in")
    return f"{leader} beats {rival.name} {' and '.join(wins)}." if wins else ""


def _sureness(verdict: Verdict) -> str:
    runner_up, close = verdict.rivals[0], [r for r in verdict.rivals if r.is_contender]
    tested = [rival for rival in close if rival.p_value is not None]
    if close and not tested:
        if "does not vary" in close[0].test:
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
    nearest = tested[0]
    names = listed([rival.name for rival in close])
    picked = ""
    if (nearest.p_value or 0) < SIGNIFICANT:
        picked = f", too high for the best of {len(verdict.rivals) + 1} models"
    against = f" against {nearest.name}" * (len(close) > 1)
    return f"The gap to {names} may be luck ({p_text(nearest.p_value or 0)}{against}{picked})."
