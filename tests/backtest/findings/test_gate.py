"""A gate that nobody watches passes only what is safe, and the summary agrees with it."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_tsmetrics as tsm

from ...helpers.simulated import World, messy_log

Y = pl.col("y")
ID = pl.col("unique_id")
MISS = pl.col("A") - Y
CV = World(20, 12).draw(0).drop("B").with_columns(new=Y + 0.7 * MISS)


def codes(gate):
    return [reason.code for reason in gate.reasons]


def history_of(cv, spread=1.0):
    past = cv.select(ID.unique().sort()).join(
        pl.date_range(date(2023, 12, 1), date(2024, 1, 1), eager=True).to_frame("ds"), how="cross"
    )
    return past.with_columns(
        y=100 + spread * pl.Series(np.random.default_rng(0).normal(size=len(past)))
    )


@pytest.mark.parametrize("n_cutoffs", [1, 12])
def test_rows_that_the_metric_cannot_score_are_judged_too(n_cutoffs):
    cv = CV.filter(pl.col("cutoff").rank("dense") <= n_cutoffs)
    cv = cv.with_columns(new=pl.when(ID < 6).then(1e6).otherwise("new"))
    bt = tsm.Backtest(cv, history=history_of(cv).filter(ID >= 6))
    gate = bt.gate("new", "A")
    assert gate.outcome == "fail" and "the rows that MASE cannot score" in gate.reasons[0]
    assert gate.table["metric"].to_list() == ["mase", "mae"] and "left_out" in codes(gate)
    assert (bt.summary().leader, bt.summary().headline) == ("new", "Use A.")


def test_a_pass_must_hold_without_its_best_series():
    cv = World(50, 12).draw(0).drop("B")
    cv = cv.with_columns(new=Y + MISS * pl.when(ID == 0).then(0.1).otherwise(4))
    history = history_of(cv, pl.when(ID == 0).then(1e-4).otherwise(1))
    gate = tsm.Backtest(cv, history=history).gate("new", "A")
    assert gate.outcome == "undecided" and gate.table["p_no_worse"].item() < 0.01
    assert codes(gate) == ["rests_on_one_series", "loses_most_series", "one_series_decides"]


@pytest.mark.parametrize(("n_cutoffs", "code"), [(2, "no_test"), (4, "too_few"), (6, "no_worse")])
def test_a_pass_needs_five_periods(n_cutoffs, code):
    cv = CV.filter(pl.col("cutoff").rank("dense") <= n_cutoffs).with_columns(new=Y + 0.984 * MISS)
    gate = tsm.Backtest(cv).gate("new", "A")
    assert (gate.outcome, codes(gate)[0]) == ("pass" if n_cutoffs > 4 else "undecided", code)


def test_two_cutoffs_of_small_counts_decide_nothing():
    for seed in range(40):
        y, a, b = np.random.default_rng(seed).poisson(0.5, (3, 6))
        cv = pl.DataFrame({"ds": range(1, 7), "cutoff": [0] * 3 + [3] * 3, "y": y, "a": a, "b": b})
        assert tsm.Backtest(cv).gate("a", "b").outcome == "undecided" or (a == b).all()


@pytest.mark.parametrize(("n", "outcomes"), [(4, ["undecided"] * 2), (8, ["pass", "fail"])])
def test_a_constant_gap_takes_the_sign_test(n, outcomes):
    bt = tsm.Backtest(pl.DataFrame({"ds": range(n), "y": 10, "a": 11, "b": 12}), horizon=1)
    assert [bt.gate(*pair).outcome for pair in ("ab", "ba")] == outcomes
    assert bt.gate("a", "b").table["p_no_worse"].item() == 0.5**n


def test_one_infinite_forecast_of_the_champion_passes_no_worse_model():
    cv = CV.with_columns(
        new=Y + 2 * MISS, A=pl.when(pl.row_index() == 0).then(np.inf).otherwise("A")
    )
    assert tsm.Backtest(cv).gate("new", "A").outcome == "undecided"


PLACES = {
    "series": ID == 0,
    "scaled series": ID == 7,
    "period": pl.col("cutoff") == date(2024, 4, 1),
    "segment": pl.col("region") == "r1",
}


@settings(max_examples=30)
@given(
    st.integers(0, 999),
    st.sampled_from([None, "mae", "wape", "smape", "mdae"]),
    st.sampled_from([None, "median", "rank"]),
    st.sampled_from(sorted(PLACES)),
    st.sampled_from([1, 3]),
)
def test_a_challenger_that_is_ruinous_anywhere_never_passes(seed, metric, average, place, horizon):
    log, history = messy_log(seed, horizon)
    log = log.with_columns(new=pl.when(PLACES[place]).then(1e6).otherwise("new"))
    assert not tsm.Backtest(log, history=history, average=average).gate("new", "old", metric)


def test_without_the_ruin_that_challenger_passes():
    log, history = messy_log(0, 3)
    assert tsm.Backtest(log, history=history).gate("new", "old", by="region")


@given(st.integers(0, 999), st.sampled_from([1, 2, 4, 6, 20]), st.sampled_from([0, 0.1, 0.5]))
def test_the_summary_and_the_gate_agree(seed, n_cutoffs, edge):
    bt = tsm.Backtest(World(5, n_cutoffs).draw(seed, edge))
    summary = bt.summary()
    first, second = summary.leaderboard["model"]
    gate = bt.gate(first, second)
    grade = summary.findings[0].facts["grade"]
    assert summary.headline == f"Use {first}." and gate.outcome != "fail"
    assert gate.passed == (grade == "clear") and not bt.gate(second, first)
