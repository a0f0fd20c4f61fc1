"""What the gate decides on plain cases, and how often it errs."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import polars_tsmetrics as tsm

from ...helpers.nulls import gate_rates
from ...helpers.verdicts import CV, FIFTH, IS_PROMOTION, MISS, PROMOTIONS, Y, codes, said


def test_a_challenger_cannot_win_by_skipping():
    bt = tsm.Backtest(
        PROMOTIONS.with_columns(new=pl.when(IS_PROMOTION).then(np.nan).otherwise("new"))
    )
    summary, gate = bt.summary(), bt.gate("new", "A")
    assert summary.headline == "Use new, where it has a forecast."
    assert said(summary, "missing_rows").facts == {"shares": {"new": approx(1 / 7)}}
    assert (gate.outcome, gate.reasons[0].facts) == ("fail", {"rows": 130}) and not gate
    assert bt.gate("A", "new").reasons[1].startswith("new lacks 130 rows that A forecast")


@pytest.mark.parametrize(
    ("new", "margin", "outcome", "code"),
    [
        (pl.col("A"), 0, "pass", "identical"),
        (Y + 0.9 * MISS, 0, "pass", "no_worse"),
        (Y + 1.03 * MISS, 0.05, "pass", "no_worse"),
        (Y + 1.03 * MISS, 0.02, "fail", "worse"),
        (pl.col("B"), 0, "undecided", "unsure"),
        (Y + MISS * pl.when(unique_id=3).then(1.5).otherwise(0.5), 0, "fail", "worse_in_segment"),
        (pl.lit(np.inf), 0, "fail", "worse"),
    ],
)
def test_the_gate(new, margin, outcome, code):
    gate = tsm.Backtest(CV.with_columns(new=new)).gate("new", "A", margin=margin, by="unique_id")
    assert (gate.outcome, gate.reasons[0].code, gate.passed) == (outcome, code, outcome == "pass")
    assert gate.table["unique_id"].to_list() == [None, *range(10)]


def test_the_gates_p_value_is_one_side_of_compare():
    bt = tsm.Backtest(CV)
    test, row = bt.compare("A", "B").row(0, named=True), bt.gate("A", "B").table.row(0, named=True)
    assert row["p_worse" if test["difference"] > 0 else "p_no_worse"] == approx(test["p_value"] / 2)


def test_one_period_passes_only_what_is_identical():
    bt = tsm.Backtest(CV.filter(cutoff=FIFTH).with_columns(B=Y + MISS / 2, C="A"))
    assert (codes(bt.gate("B", "A").reasons)[0], bt.gate("C", "A").outcome) == ("no_test", "pass")
    with pytest.raises(ValueError, match="margin"):
        bt.gate("B", "A", margin=-0.1)


def test_the_gates_rates():
    fails, passes, catches = gate_rates(60)
    assert fails <= 0.12 and passes <= 0.12 and catches >= 0.5


def test_a_margin_in_percent_is_refused():
    with pytest.raises(ValueError, match=r"For 5% write margin=0\.05"):
        tsm.Backtest(CV).gate("A", "B", margin=5)
