"""What could mislead a reader of the verdict, in plain sentences."""

from collections.abc import Sequence

import polars as pl

from .._data.forecasts import Forecasts
from .._expr.words import counted, listed
from .._inference.axes import Across, shares_calendar
from .._scoring.averages import win_threshold
from .._scoring.grouping import MODEL
from .._scoring.left_out import NO_FOLD
from .._scoring.measures import Measure
from .figures import score_text
from .finding import Finding
from .sentences import share_text
from .verdict import Losses, Verdict

_MOST_NAMED, _LARGE = 4, 0.03


def missing_rows(verdict: Verdict) -> list[Finding]:
    if not (missing := verdict.missing):
        return []
    names = sorted(missing, key=lambda name: name != verdict.leader)
    if len(set(missing.values())) == 1:
        verb = "lacks" if len(names) == 1 else "lack"
        who = f"{listed(names, most=_MOST_NAMED)} {verb} {share_text(missing[names[0]])}"
    else:
        first, *others = names
        who = listed(
            [
                f"{first} lacks {share_text(missing[first])}",
                *(f"{n} {share_text(missing[n])}" for n in others),
            ],
            most=_MOST_NAMED,
        )
    return [
        Finding(
            f"Of the rows that have an actual, {who}. A model is not judged on rows that it skips.",
            "missing_rows",
            shares=dict(missing),
        )
    ]


def narrow_lead(verdict: Verdict) -> list[Finding]:
    """A lead that rests on one period, on one series, or on a minority of the series."""
    if not verdict.rivals:
        return []
    leader, rival = verdict.leader or "", verdict.rivals[0]
    found = deciders(leader, rival.name, verdict.deciding_period, verdict.deciding_series)
    record = rival.series
    if 2 * record.losses > record.n > 2 and (rival.leader_distance or 0) < (rival.distance or 0):
        why = (
            "that one series outweighs them"
            if verdict.deciding_series
            else "its wins are larger than its losses, or on series that count more"
        )
        text = (
            f"{leader} loses to {rival.name} on most series, {record.losses:,} of "
            f"{record.n:,}. It leads because {why}."
        )
        found.append(Finding(text, "loses_most_series", losses=record.losses, n=record.n))
    return found


def deciders(a: str, b: str, period: str | None, series: str | None) -> list[Finding]:
    return [
        Finding(
            f"One {kind} decides between {a} and {b}: {which}. Check it before you act.",
            f"one_{kind}_decides",
            which=which,
        )
        for kind, which in (("period", period), ("series", series))
        if which is not None
    ]


def other_winners(
    verdict: Verdict, columns: Sequence[Measure], board: pl.DataFrame
) -> list[Finding]:
    """Where a metric of the point forecast ranks models that forecast a distribution."""
    found = []
    whole = [m for m in columns if m.metric.name in ("wis", "crps") and board[m.name].count()]
    for measure in (
        whole[:1]
        if verdict.leader and not verdict.measure.quantiles and verdict.measure not in whole
        else ()
    ):
        scores = dict(board.select(MODEL, measure.name).drop_nulls().rows())
        best = min(scores, key=scores.__getitem__)
        if verdict.leader in scores and scores[best] < win_threshold(scores[verdict.leader]):
            text = (
                f"By {measure.label}, which judges the whole distribution, {best} scores best: "
                f"{score_text(measure, scores[best])} "
                f'against {score_text(measure, scores[verdict.leader])}. Rank by "{measure.name}" '
                "if that is what you use."
            )
            found.append(Finding(text, "other_winner", metric=measure.name, model=best))
    return found


def other_axis(data: Forecasts, across: Across | None) -> list[Finding]:
    if across is not None or len(data.models) < 2 or shares_calendar(data.folds):
        return []
    text = (
        "The test takes step numbers for one calendar, but the series end at different ones. "
        'If each counts its own steps, test with across="series".'
    )
    return [Finding(text, "across_series")]


def large_losses(losses: Losses) -> list[Finding]:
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
        return [
            Finding(
                f"Each model is scored on its own rows: {model} on only {scored}.",
                "own_rows",
                model=model,
            )
        ]
    large = (pl.col("rows") >= _LARGE * losses.n_rows) | (
        pl.col("whole") >= _LARGE * losses.n_series
    )
    found = []
    for reason, rows, _, whole in table.filter(large).rows():
        what = f"{rows:,} of {counted(losses.n_rows, 'row')}"
        if reason.startswith("only "):
            what = counted(rows, "sum")
        elif reason == NO_FOLD:
            what = f"{whole:,} of {counted(losses.n_series + whole, 'series')}"
        elif whole:
            what += f", and with them {whole:,} of {counted(losses.n_series, 'series')}"
        text = f"Left out: {what}. The reason: {reason_in_words(reason, losses)}."
        found.append(Finding(text, "left_out", reason=reason, rows=rows, series=whole))
    return found


def reason_in_words(reason: str, losses: Losses) -> str:
    if reason == "no scale":
        return "no scale, as their history is missing, too short or constant"
    blamed = listed(losses.to_blame, "or", _MOST_NAMED)
    return reason.replace("some model", blamed or "some model")
