"""What the report says, from findings alone."""

from dataclasses import replace
from math import inf

import polars as pl
import pytest

from polars_tsmetrics._expr.view import CATALOGUE
from polars_tsmetrics._findings import caveats
from polars_tsmetrics._findings import sentences as verdict
from polars_tsmetrics._findings.verdict import Choice, Losses, Record, Rival, Verdict
from polars_tsmetrics._report import remarks
from polars_tsmetrics._scoring.measures import Measure

MAE, RMSSE, R2 = (Measure(name, CATALOGUE[name]) for name in ("mae", "rmsse", "r2"))
ONE_PERIOD = {"test": "none: one period cannot tell; run more cutoffs", "periods": Record()}


def rival(name, score, p_value=None, out=False, **more):
    return Rival(
        name,
        score,
        score,
        1.0,
        p_value,
        is_contender=not out,
        **{"periods": Record(6, 6, 12), **more},
    )


def of(*rivals, **more):
    return Verdict(MAE, "A", 1.0, list(rivals), **more)


def said(found):
    return " ".join(verdict.evidence(found)).replace("\N{NO-BREAK SPACE}", " ")


@pytest.mark.parametrize(
    ("found", "right"),
    [
        (
            of(rival("B", 2, 0.001, out=True), rival("C", inf, out=True)),
            "A is the best of 3 models.",
        ),
        (of(rival("B", 2, 0.08, out=True)), "A is probably the better of 2 models."),
        (
            of(rival("B", 1.0001, 0.88), rival("C", 2, 0.001, out=True)),
            "A and B cannot be told apart.",
        ),
        (
            of(rival("B", 2, 0.001, out=True), rival("C", 3, 0.3)),
            "A leads, but C is too erratic to rule out.",
        ),
        (
            of(*(rival(name, 2, 0.5) for name in "BCDE")),
            "A leads, but 4 other models cannot be told apart from it.",
        ),
        (of(rival("B", 2, **ONE_PERIOD)), "A is ahead in this one period."),
        (
            of(rival("B", 2, test="none: too few cutoffs")),
            "A is ahead, but this backtest cannot show that the lead will last.",
        ),
        (of(rival("B", 1, is_tied=True)), "A and B tie for first place."),
        (
            of(rival("B", 0.8, 0.01), rows_differ=True),
            "A ranks first, but trails B on the rows that they share.",
        ),
        (of(), "A scores 1.000 on MAE."),
        (Verdict(MAE, None, None, []), "No model could be ranked."),
    ],
)
def test_the_headline_follows_the_evidence(found, right):
    assert verdict.headline(found) == right


WINS = {"series": Record(30, 10, 40), "periods": Record(10, 2, 12)}


@pytest.mark.parametrize(
    ("found", "right"),
    [
        (
            of(rival("B", 2, 1e-4, out=True, **WINS), rival("C", 4, 1e-5, out=True), baseline="C"),
            "A's MAE of 1.000 is 50% lower than that of the runner-up, B (2.000), and "
            "75% lower than "
            "that of the baseline, C (4.000). A beats B on 30 of 40 series and in 10 "
            "of 12 periods. "
            "Equally good models would seldom differ so much (p < 0.001).",
        ),
        (
            of(rival("B", 1.0001, 0.88)),
            "0.01% lower than that of the runner-up, B (1.000). A beats B in 6 of 12 periods. "
            "The gap to B may be "
            "luck (p = 0.88).",
        ),
        (
            of(rival("B", 2, 0.04), rival("C", 3, 0, out=True), rival("D", 3, 0, out=True)),
            "(p = 0.04, too high for the best of 4 models)",
        ),
        (of(rival("B", 2, **ONE_PERIOD)), "Twelve cutoffs or more"),
        (of(rival("B", 2, 0.5), baseline="A"), "No model beats the baseline."),
        (of(rival("B", inf, out=True)), "is better than that of the runner-up, B (∞)"),
        (
            of(rival("B", 3, 0.5), baseline="B", rows_differ=True),
            "On the rows that each pair shares, A's MAE is 67% lower than that of the baseline, B.",
        ),
        (Verdict(R2, "A", 0.9, [Rival("B", 0.8, 0.2, 0.1, 0.5)]), "50% closer to perfect"),
    ],
)
def test_the_evidence(found, right):
    assert right in said(found)


def test_why_this_metric():
    intermittent = replace(of(), measure=RMSSE)
    assert "54% of the actuals are 0" in verdict.why_this_metric(
        intermittent, Choice(False, True, 0.54)
    )
    assert "no earlier history" in verdict.why_this_metric(of(), Choice(False, False, 0))
    assert (
        verdict.why_this_metric(of(), Choice(True, False, 0))
        == "MAE is the average size of a miss."
    )


def test_only_large_losses_reach_the_first_screen():
    lines = [("no forecast from some model", 400, 9, 8), ("no actual", 2, 2, 0)]
    table = pl.DataFrame(lines, ["reason", "rows", "series", "whole"], orient="row")
    assert caveats.large_losses(Losses(1000, 30, table, ["X", "Y"])) == [
        "Left out: 400 of 1,000 rows, and with them 8 of 30 series. The reason: no "
        "forecast from X or Y."
    ]


def test_every_model_whose_intervals_are_off_is_named():
    held = {"A": (77, 95), "B": (70, 95), "C": (80, 91), "D": (90, 96)}
    rows = [(m, at, v) for m, own in held.items() for at, v in zip((80, 95), own, strict=True)]
    table = pl.DataFrame(rows, ["model", "level", "value"], orient="row")
    assert remarks.calibration(table, 1000) == (
        "Too narrow: B (80% held 70.0%) and C (95% held 91.0%). Too wide: D (80% held 90.0%). "
        "About as promised: A."
    )
    # Of forty actuals, four more or fewer fall outside by chance.
    assert remarks.calibration(table, 40) == "About as promised: A, B, C and D."
