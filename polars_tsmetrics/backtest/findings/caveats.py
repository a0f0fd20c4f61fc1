"""What could mislead a reader of a summary or a gate, in plain sentences."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ..._util.words import counted, listed
from ..inference.axes import shares_calendar
from ..scoring.averages import win_threshold
from ..scoring.left_out import NO_FOLD
from ..scoring.pairs import for_pairs
from ..scoring.scores import Scores
from ..statistics.grouping import MODEL
from .evidence import Evidence
from .figures import score_text, share_text
from .finding import Finding

_MOST_NAMED = 4
# Leaving out a smaller share of the rows or series does not change how a verdict reads.
_LARGE = 0.03


def warnings(found: Evidence, model: str, *, is_steady: bool) -> Iterator[Finding]:
    """For a reader who would use `model`. A steady lead holds without its best series or period."""
    if missing := found.missing:
        names = sorted(missing, key=lambda name: (name != model, -missing[name]))
        shares = listed([f"{name} {share_text(missing[name])}" for name in names], most=_MOST_NAMED)
        text = f"Some models skip rows, and are not judged on those: {shares}."
        yield Finding(text, "missing_rows", shares=missing)
    if found.across is None and found.rivals and not shares_calendar(found.data.folds):
        text = (
            "The series end at different step numbers. If they share no calendar, a test across "
            "the series would say more than this one over time."
        )
        yield Finding(text, "across_series")
    if found.rivals:
        yield from _other_winner(found, model)
    if found.rivals and model == found.leader:
        yield from _narrow_lead(found, is_steady=is_steady)
    yield from _left_out(found)


def _other_winner(found: Evidence, model: str) -> Iterator[Finding]:
    """Where a metric of the point forecast ranks models that forecast a distribution."""
    whole = [measure for measure in found.columns if measure.metric.name in ("wis", "crps")]
    if not whole or found.measure.quantiles or found.measure in whole:
        return
    measure = whole[0]
    others = [name for name in found.board.drop_nulls("rank")[MODEL] if name != model]
    pairs = np.vstack([found.pair(name, model) for name in others])
    with np.errstate(all="ignore"):
        scores = for_pairs(
            Scores(found.scores.table, measure),
            pairs,
            lambda some: {"both": np.hstack(some.sides(some.scores.average))},
        )["both"]
        best = int(np.nan_to_num(scores[:, 0] / scores[:, 1], nan=1).argmin())
    theirs, ours = scores[best]
    if theirs < win_threshold(ours):
        other = others[best]
        text = (
            f"If you use the forecasts' ranges, prefer {other}. By {measure.label}, which scores "
            f"those too, it has {score_text(measure, theirs)} against {score_text(measure, ours)} "
            f"for {model}, on the rows that they share."
        )
        yield Finding(text, "other_winner", metric=measure.name, model=other)


def _narrow_lead(found: Evidence, *, is_steady: bool) -> Iterator[Finding]:
    """A lead that rests on one period, on one series, or on a minority of the series."""
    rival = found.rivals[0]
    losses = rival["series_wins"]
    n = rival["n_series"]
    if 2 * losses > n > 2 and (rival["difference"] or 0) > 0:
        text = (
            f"{found.leader} loses to {rival[MODEL]} on most series, {losses:,} of {n:,}. It leads "
            "because its wins are larger, or are on series that count more."
        )
        yield Finding(text, "loses_most_series", losses=losses, n=n)
    for unit in [] if is_steady else found.deciders:
        text = f"One {unit.kind} decides between {found.leader} and {rival[MODEL]}: {unit.label}."
        yield Finding(
            f"{text} Check it before you act.", f"one_{unit.kind}_decides", which=unit.label
        )


def _left_out(found: Evidence) -> Iterator[Finding]:
    table = found.left_out
    n_rows = len(found.data.rows)
    n_series = found.data.n_series + found.data.n_series_without_folds
    if MODEL in table:
        lost = table.group_by(MODEL).agg(pl.sum("rows")).sort("rows", MODEL)
        for model, rows in lost.tail(1).filter(pl.col("rows") >= _LARGE * n_rows).rows():
            scored = f"{max(n_rows - rows, 0):,} of {counted(n_rows, 'row')}"
            text = f"Each model is scored on its own rows: {model} on only {scored}."
            yield Finding(text, "own_rows", model=model)
        table = table.filter(reason=NO_FOLD).drop(MODEL).head(1)
    is_large = (pl.col("rows") >= _LARGE * n_rows) | (pl.col("whole") >= _LARGE * n_series)
    n_cutoffs = found.n_cutoffs_left_out
    for reason, rows, _, whole in table.filter(is_large).rows():
        what = f"{share_text(rows / n_rows)} of the rows ({rows:,} of {n_rows:,})"
        if reason.startswith("only "):
            what = counted(rows, "other sum")
        elif reason == NO_FOLD:
            what = f"{whole:,} of {n_series:,} series"
        elif whole:
            what += f", with all those of {whole:,} of {n_series:,} series"
        text = f"Left out: {what}. The reason: {reason_in_words(reason, found)}."
        if n_cutoffs:
            text += f" That leaves {counted(n_cutoffs, 'cutoff')} with no score at all."
            n_cutoffs = 0
        yield Finding(text, "left_out", reason=reason, rows=rows, series=whole)


def reason_in_words(reason: str, found: Evidence) -> str:
    plain = {
        "no actual": "their actual value is not known",
        "no scale": "their history is missing, too short or constant, so errors have no scale",
        "only part of the period": "the forecasts cover only part of the period",
        NO_FOLD: "they end before the first test period, or begin after the last",
    }
    if found.data.summed:
        plain["no actual"] = "a part of each of these sums has no row or no actual value"
    blamed = listed(sorted(found.missing), "or", _MOST_NAMED)
    return plain.get(reason, reason.replace("some model", blamed or "some model"))
