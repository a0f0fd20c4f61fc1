"""What each further section of the report says, from its numbers."""

import polars as pl

from .._calendar.columns import TIME
from .._expr.words import counted
from .._findings.figures import figure, percent, score_text
from .._scoring.grouping import MODEL
from .._scoring.measures import Measure
from .._scoring.slices import Slices

_A_LEAN, _KEEPS_PROMISE, _ENOUGH_ROWS = 2, 5, 30


def lean(leader: str, bias: float | None, n_rows: int, *, is_pooled: bool) -> str:
    if bias is None or abs(bias) < _A_LEAN or n_rows < _ENOUGH_ROWS:
        return ""
    how = "in total" if is_pooled else "on average over series"
    return f"{leader} forecasts {percent(abs(bias))} too {'much' if bias > 0 else 'little'} {how}."


def along(leader: str, measure: Measure, slices: Slices, noun: str, *, with_ends: bool) -> str:
    table = slices.table.drop_nulls("value")
    own = table.filter(pl.col(MODEL) == leader)
    sentences = []
    if with_ends and len(own) > 1 and not slices.is_relative and not slices.mix_changes:
        (first, start), (last, end) = own.select(TIME, "value")[[0, -1]].rows()
        scores = [score_text(slices.measure, value) for value in (start, end)]
        pooled = "Over all rows pooled, " * (slices.measure.average != measure.average)
        sentences.append(
            f"{pooled}{leader}'s {measure.label} is {scores[0]} at step {first:g} and "
            f"{scores[1]} at step {last:g}."
        )
    if table[MODEL].n_unique() > 1:
        ahead = len(own.filter(rank=1))
        who = "It" if sentences else leader
        sentences.append(f"{who} is first at {ahead:,} of {counted(table[TIME].n_unique(), noun)}.")
    return " ".join(sentences)


def calibration(model: str, level: float, inside: float, n_rows: int) -> str:
    verdict = "about as promised"
    if n_rows < _ENOUGH_ROWS:
        verdict = "but there are too few to judge by"
    elif abs(inside - level) > min(_KEEPS_PROMISE, (100 - level) / 2):
        verdict = (
            "so they are too narrow" if inside < level else "so they are wider than they need be"
        )
    return f"{model}'s {level:g}% intervals held {percent(inside)} of the actuals, {verdict}."


def stability(leader: str, measure: Measure, board: pl.DataFrame) -> str:
    scores = dict(board.drop_nulls("rank").select(MODEL, measure.name).rows())
    steadiest = next(iter(scores))
    if len(scores) == 1 or leader not in scores:
        return ""
    if scores[steadiest] == scores[leader]:
        return f"No model changes its forecasts less than {leader} ({figure(scores[leader])})."
    return (
        f"{steadiest} is steadiest ({figure(scores[steadiest])}), against "
        f"{figure(scores[leader])} for {leader}."
    )


def failures(leader: str, worst: pl.DataFrame, n_series: int) -> str:
    error, volume = worst.select(pl.sum("error", "volume") * 100).row(0)
    if len(worst) == n_series:
        return f"Each series' share of {leader}'s total error, and of the actuals' volume."
    return (
        f"These {len(worst)} of {n_series:,} series make {percent(error)} of {leader}'s total "
        f"error, and {percent(volume)} of the actuals' volume."
    )
