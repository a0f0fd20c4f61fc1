"""The simple forecasts that any model should beat."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from pytest import approx

import polars_tsmetrics as tsm

from ...helpers.histories import ALL, RUN, SALES, YEAR, hours, shop


def test_the_baselines_are_statsforecasts(published):
    history = published("m3_backtest/history.parquet")
    bt = tsm.Backtest.run(history, horizon=6, folds=8, step=3, season_length=12, baselines=ALL[:4])
    scores = {model: (n, round(mae, 4)) for model, n, mae in bt.score("mae", []).rows()}
    assert [scores[name] for name in ALL[:4]] == [
        (2400, mae) for mae in (460.6379, 495.8026, 460.8204, 1072.5332)
    ]


def by_hand(name, past, cutoff, target):
    """`past` has the values up to the cutoff, by step."""
    first, last = min(past), max(past)
    if name == "SeasonalNaive":
        return next((past[t] for t in range(target, -1, -7) if t in past), past[last])
    if name == "Drift":
        return past[last] + (target - last) * (past[last] - past[first]) / max(last - first, 1)
    n_steps = {"Naive": 0, "Mean": 999, "Mean10": 10}[name]
    return np.mean([value for t, value in past.items() if t > cutoff - n_steps] or past[last])


@given(
    st.integers(0, 99),
    st.sampled_from(["missing", "zero"]),
    st.sampled_from([None, 20]),
    st.integers(1, 3),
)
def test_the_baselines_against_a_loop(seed, gaps, window, first_horizon):
    rng = np.random.default_rng(seed)
    rows = [
        (i, t, rng.normal() if rng.random() > 0.1 else None)
        for i in range(3)
        for t in range(20 * i, 90)
        if rng.random() > 0.2 or t == 89
    ]
    history = pl.DataFrame(rows, ["unique_id", "ds", "y"], orient="row")
    options = {"gaps": gaps, "window": window, "first_horizon": first_horizon, "rows": "own"}
    bt = tsm.Backtest.run(
        history.reverse(), horizon=9, step=5, season_length=7, baselines=ALL, **options
    )
    cv = bt.to_frame()
    assert cv["ds"].max() == 89 and set(cv["horizon"]) == set(
        range(first_horizon, first_horizon + 9)
    )
    for row in cv.gather_every(5).rows(named=True):
        own, cutoff = {t: y for i, t, y in rows if i == row["unique_id"]}, row["cutoff"]
        own = dict.fromkeys(range(min(own), 90), 0) | own if gaps == "zero" else own
        past = {
            t: y for t, y in own.items() if cutoff - (window or 999) < t <= cutoff and y is not None
        }
        assert [row[name] for name in ALL] == approx(
            [by_hand(name, past, cutoff, row["ds"]) if past else None for name in ALL]
        )
        assert row["y"] == own.get(row["ds"])


def test_the_baselines_follow_the_calendar():
    closed = tsm.Backtest.run(
        shop().remove(ds=date(2025, 3, 5)), horizon=6, folds=3, season_length="1w", gaps="skip"
    )
    assert closed.score("mae").filter(model="SeasonalNaive")["n", "mae"].row(0) == (18, 1)
    clocks = tsm.Backtest.run(hours(240, "Europe/Berlin"), horizon=12, folds=12, season_length="1d")
    # The hour after the one that the clocks skip goes back a day more.
    assert clocks.score("mae").filter(model="SeasonalNaive")["mae"].item() == approx(145 / 144)
    ticks = pl.DataFrame(
        {"ds": [datetime(2024, 1, d, h) for d in range(1, 9) for h in (9, 10, 15)], "y": range(24)}
    )
    skipped = tsm.Backtest.run(ticks, horizon=3, season_length=3, gaps="skip")
    assert skipped.score("mae")["n", "mae"].rows() == [(12, 2), (12, 3)]


CV = RUN.to_frame().select("unique_id", "ds", "cutoff", "y", f=pl.col("Mean") + 1)


@pytest.mark.parametrize("history", [SALES, SALES.filter(pl.col("ds") <= CV["cutoff"].min())])
def test_any_backtest_with_a_history_gets_them(history):
    bt = tsm.Backtest(CV, history=history, season_length=7)
    assert_frame_equal(bt.with_baselines(ALL).to_frame()[ALL], RUN.to_frame()[ALL])
    assert bt.with_baselines().models == ["f", "Naive", "SeasonalNaive"]
    made = tsm.Backtest(CV, history=history, season_length=7, baseline="SeasonalNaive")
    assert_frame_equal(made.leaderboard(), bt.with_options(baseline="SeasonalNaive").leaderboard())
    assert made.leaderboard().filter(model="SeasonalNaive")["skill"].item() == 0


def test_baselines_ask_where_they_would_mislead():
    first = CV.filter(cutoff=CV["cutoff"].min())
    with pytest.raises(ValueError, match="no history precedes the forecasts of 1 series"):
        tsm.Backtest(first, history=SALES.remove(unique_id="c")).with_baselines()
    with pytest.raises(ValueError, match=r"horizon=1.*first_horizon=1"):
        tsm.Backtest(first.drop("cutoff"), history=SALES, baseline="Naive")
    train = SALES.filter(pl.col("ds") <= first["cutoff"][0])
    assert tsm.Backtest(first.drop("cutoff"), history=train, baseline="Naive").models == [
        "f",
        "Naive",
    ]


def test_with_less_than_a_season_the_last_actual_stands_in():
    weeks = YEAR.gather_every(7).head(44)
    cv = tsm.Backtest.run(weeks, horizon=4, folds=1, season_length=52).to_frame()
    assert cv["SeasonalNaive"].to_list() == [39 * 7] * 4


def test_a_fold_without_history_has_no_baseline():
    cv = SALES.head(14).select("unique_id", "ds", "y", f=50, fold=pl.row_index() // 7)
    bt = tsm.Backtest(cv, history=SALES, season_length=7, baseline="SeasonalNaive")
    assert bt.to_frame()["SeasonalNaive"].to_list() == [None] * 7 + cv["y"][:7].to_list()
    assert bt.left_out("mae").rows() == [("no forecast from some model", 7, 1)]
