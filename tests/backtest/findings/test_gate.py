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


def test_rows_that_the_metric_cannot_score_are_judged_too():
    cv = CV.with_columns(new=pl.when(ID < 6).then(1e6).otherwise("new"))
    bt = tsm.Backtest(cv, history=history_of(cv).filter(ID >= 6))
    gate = bt.gate("new", "A")
    assert gate.outcome == "fail" and "the rows that MASE cannot score" in gate.reasons[0]
    assert gate.table["metric"].to_list() == ["mase", "mae"] and "left_out" in codes(gate)
    assert (bt.summary().leader, bt.summary().headline) == ("new", "Use A.")


def test_a_pass_must_hold_without_its_best_series():
    cv = World(50, 12).draw(0).drop("B")
    cv = cv.with_columns(new=Y + MISS * pl.when(ID == 0).then(0.1).otherwise(1.1))
    history = history_of(cv, pl.when(ID == 0).then(1e-4).otherwise(1))
    gate = tsm.Backtest(cv, history=history).gate("new", "A")
    assert gate.outcome == "undecided" and gate.table["p_no_worse"].item() < 0.01
    assert codes(gate) == [
        "rests_on_one_series",
        "loses_most_series",
        "one_series_decides",
        "largest_loss",
    ]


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
def test_a_challenger_that_does_great_harm_anywhere_never_passes(
    seed, metric, average, place, horizon
):
    log, history = messy_log(seed, horizon)
    log = log.with_columns(new=pl.when(PLACES[place]).then(1e6).otherwise("new"))
    assert not tsm.Backtest(log, history=history, average=average).gate("new", "old", metric)


def test_without_the_harm_that_challenger_passes():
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


def test_zeros_for_the_best_sellers_do_not_pass():
    cv = World(100, 12).draw(0).drop("B").with_columns(pl.col("y", "A") * (1 + 99 * (ID < 3)))
    cv = cv.with_columns(new=pl.when(ID < 3).then(0).otherwise(Y + 0.2 * MISS))
    bt = tsm.Backtest(cv, history=history_of(cv, 1 + 9999 * (ID < 3)))
    gate = bt.gate("new", "A")
    assert (gate.outcome, codes(gate)[0]) == ("undecided", "total_error")
    assert f"{cv.select((pl.col('new') - Y).abs().mean()).item():.1f}" in gate.reasons[0]
    assert bt.summary().findings[0].facts["grade"] == "uncertain"


def test_one_bad_period_does_not_pass():
    cv = World(20, 52).draw(0).drop("B")
    is_bad = pl.col("cutoff") == date(2024, 4, 1)
    bt = tsm.Backtest(cv.with_columns(new=Y + MISS * pl.when(is_bad).then(5).otherwise(0.3)))
    reason = bt.gate("new", "A").reasons[0]
    assert (reason.code, reason.facts) == (
        "worst_period",
        {"which": "the forecasts from 2024-04-01"},
    )


def test_one_wild_forecast_of_the_champion_hides_no_steady_lead():
    cv = World(20, 52).draw(0).drop("B").with_columns(new=Y + 0.7 * MISS)
    bt = tsm.Backtest(cv.with_columns(A=pl.when(pl.row_index() == 99).then(1e5).otherwise("A")))
    assert bt.compare("new", "A")["p_value"].item() > 0.2
    assert bt.gate("new", "A").passed
    assert bt.summary().findings[0].facts["grade"] == "clear"


def test_a_dead_item_of_m5_vetoes_nothing(published):
    sales = published("m5/sales.parquet").filter(store_id="CA_1")
    options = {"series": "item_id", "horizon": 1, "folds": 14, "baselines": ["Mean14", "Naive"]}
    assert tsm.Backtest.run(sales, **options).gate("Mean14", "Naive").passed


def test_the_last_value_cannot_be_beaten_at_directions():
    random = np.random.default_rng(0)
    log = pl.DataFrame({"ds": range(300), "y": random.normal(size=300).cumsum()})
    side = pl.Series(random.choice([1, -1], 300, p=[0.3, 0.7]))
    log = log.with_columns(last=Y.shift(), new=Y.shift() + side * Y.diff())
    bt = tsm.Backtest(log[1:], history=log["ds", "y"], horizon=1)
    gate = bt.gate("new", "last", "direction_accuracy")
    assert gate.outcome == "undecided" and "never calls a direction" in str(gate)
    assert bt.compare("new", "last", "direction_accuracy")["p_value"].item() is None
    assert "never calls a direction" in bt.summary("direction_accuracy").findings[0]
