"""What each further section of the report says, from its numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from .._calendar.columns import TIME
from .._expr.words import counted, listed, time_text
from .._findings.figures import figure, percent, score_text
from .._findings.sentences import lead_text
from .._scoring.breakdown import FACTOR
from .._scoring.grouping import MODEL
from .._scoring.measures import Measure
from .._scoring.slices import Slices
from .diagnosis import A_LEAN, ENOUGH_ROWS, Watch
from .trials import OnSums, Trial

_KEEPS_PROMISE, _LARGE_LEAN, _MOST_LEANS = 5, 5, 4


def lean(leader: str, bias: float | None, n_rows: int, *, is_pooled: bool) -> str:
    if bias is None or abs(bias) < A_LEAN or n_rows < ENOUGH_ROWS:
        return ""
    how = "in total" if is_pooled else "on average over series"
    return f"{leader} forecasts {percent(abs(bias))} too {'much' if bias > 0 else 'little'} {how}."


def leans(leader: str, biased: pl.DataFrame) -> str:
    """Of each factor, the segment that leans most to each side."""
    bias = pl.col("pct_bias")
    largest = biased.filter(bias.abs() >= _LARGE_LEAN).sort(bias.abs(), descending=True)
    firsts = largest.filter(pl.struct(FACTOR, bias > 0).is_first_distinct()).head(_MOST_LEANS)
    sides = [
        f"too {side} for " + listed([f"{label} ({signed(v)})" for label, v in rows])
        for side, is_it in (("high", bias > 0), ("low", bias < 0))
        if (rows := firsts.filter(is_it)["label", "pct_bias"].rows())
    ]
    return f"{leader} is {', and '.join(sides)}." if sides else ""


def share(value: float | None) -> str:
    """In percent. One series among thousands keeps two digits."""
    return (
        f"{100 * value:.2g}%" if value and 1e-6 <= value < 0.01 else percent(value and 100 * value)
    )


def signed(value: float | None) -> str:
    return "+" * ((value or 0) > 0) + percent(value)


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


def interval_faults(coverages: pl.DataFrame, n_rows: int) -> pl.DataFrame:
    """For each model whose intervals are off, by more than chance too: its worst level."""
    level = pl.col("level")
    by_chance = 2 * (level * (100 - level) / max(n_rows, 1)).sqrt()
    allowed = pl.max_horizontal(pl.min_horizontal(_KEEPS_PROMISE, (100 - level) / 2), by_chance)
    miss = (pl.col("value") - level).abs() / allowed
    off = coverages.filter(miss > 1, n_rows >= ENOUGH_ROWS)
    return off.group_by(MODEL, maintain_order=True).agg(pl.all().get(miss.arg_max()))


def calibration(coverages: pl.DataFrame, n_rows: int) -> str:
    if n_rows < ENOUGH_ROWS:
        return "There are too few actuals to judge the intervals by."
    faults = {
        model: (
            "too narrow" if inside < level else "too wide",
            f"{model} ({level:g}% held {percent(inside)})",
        )
        for model, level, inside in interval_faults(coverages, n_rows).rows()
    }
    sentences = [
        f"{kind.capitalize()}: {listed(names, most=len(names))}."
        for kind in ("too narrow", "too wide")
        if (names := [text for fault, text in faults.values() if fault == kind])
    ]
    if sound := [
        model for model in coverages[MODEL].unique(maintain_order=True) if model not in faults
    ]:
        sentences.append(f"About as promised: {listed(sound)}.")
    return " ".join(sentences)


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


def failures(leader: str, unit: Measure, worst: pl.DataFrame, n_scored: int, n_series: int) -> str:
    error, volume = worst.select(pl.sum("error_share", "volume_share") * 100).row(0)
    among = f"{n_scored:,} series" + f" that count for {leader}" * (n_scored < n_series)
    if len(worst) == n_scored:
        return f"The {among}, by their share of {leader}'s {total_error(unit)}."
    return (
        f"These {len(worst)} of the {among} make {percent(error)} of {leader}'s "
        f"{total_error(unit)}, and {percent(volume)} of the volume."
    )


def total_error(unit: Measure) -> str:
    return "total error in units" if unit.metric.name == "mae" else f"total {unit.label}"


def changes(leader: str, watch: Watch) -> str:
    alarms = watch.whole.filter("alarm").rows(named=True)
    sentences = [f"{leader}'s {alarm_text(row, watch.measure)}." for row in alarms]
    sentences = sentences or [f"As a whole, {leader} is no worse and no more biased than it was."]
    if watch.causes:
        sentences.append(f"Most of that comes from {listed(watch.causes)}.")
    if n := watch.series.filter("alarm").n_unique(watch.series.columns[0]):
        total = watch.series.drop_nulls("alarm").n_unique(watch.series.columns[0])
        sentences.append(f"{n:,} of {total:,} series {'is' if n == 1 else 'are'} in alarm.")
        sentences.append("One that has not changed raises a false alarm in one year of ten.")
    return " ".join(sentences)


def alarm_text(row: Mapping[str, Any], measure: Measure) -> str:
    before, after = drift_scores(row, measure)
    name = measure.label if row["kind"] == "error" else "mean error"
    return f"{name} has gone from {before} to {after} since {time_text(row['since'])}"


def drift_scores(row: Mapping[str, Any], measure: Measure) -> list[str]:
    is_error = row["kind"] == "error"
    return [
        score_text(measure, row[s]) if is_error else figure(row[s]) for s in ("before", "after")
    ]


def gain(trial: Trial) -> str:
    if not trial.gains and trial.distance <= trial.leader_distance:
        return "the same"
    return (
        f"{lead_text(trial.distance, trial.leader_distance)} {'lower' if trial.gains else 'higher'}"
    )


def best_trial(leader: str, measure: Measure, trials: Sequence[Trial]) -> str:
    if not trials:
        return ""
    best = next((trial for trial in trials if trial.gains and trial.is_clear), trials[0])
    if not best.gains:
        return f"None of the changes below would have beaten {leader}."
    doubt = {True: "", False: " That may be luck.", None: " That could not be tested for luck."}
    return (
        f"{best.what} would have had a {gain(best)} {measure.label} than {leader}."
        f"{doubt[best.is_clear]} Each forecast used only what was known at its cutoff."
    )


def on_sums(leader: str, found: OnSums) -> str:
    winner, score = next(iter(found.scores.items()))
    return (
        f"If you plan on {found.what}, look at {winner}: its WAPE there is {percent(score)}, "
        f"against {percent(found.scores[leader])} for {leader}."
        f"{' That may be luck.' * (not found.is_clear)} See {found.call}."
    )


def conformal(model: str, level: float, inside: float) -> str:
    return (
        f"{level:g}% intervals from {model}'s past errors would have held {percent(inside)} of the "
        f"actuals. See with_intervals({model!r}, [{level:g}])."
    )
