"""The test of a gap keeps its error rate under every metric and average."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx
from scipy import stats

import polars_tsmetrics as tsm

from ...helpers.nulls import COST, NULLS, false_alarms, null_of
from ...helpers.simulated import World
from ...helpers.verdicts import CV, FIFTH, IS_PROMOTION, PROMOTIONS, Y


@pytest.mark.parametrize("name", NULLS)
def test_equal_models_are_seldom_called_different(name):
    p_values = false_alarms(name, 150)
    assert p_values.count() > 140 and (p_values < 0.05).sum() <= 0.12 * 150


def test_leans_to_either_side_are_equally_bad_and_a_larger_one_is_found():
    cv = CV.with_columns(y=pl.Series(np.random.default_rng(0).normal(100, 15, len(CV))))
    level = cv["y"].mean()
    bt = tsm.Backtest(cv.with_columns(A=level + 1.2, B=level - 0.8, C=level + 6, D=level + 9))
    close, far = (bt.compare(*pair, "bias").row(0, named=True) for pair in ("AB", "CD"))
    assert close["lower"] < 0 < close["upper"] and close["p_value"] > 0.2
    assert (far["lower"], far["upper"]) == approx((-3, -3)) and far["p_value"] < 0.01


def test_the_interval_of_a_total_cost_holds_the_truth():
    bt, _ = null_of("a function that sums", 200)
    bt = bt.with_models(C=Y + 1.2 * (pl.col("B") - Y))
    tests = bt.compare("C", "A", COST, by="run")
    truth = 0.2 * np.hypot(9, 4) * np.sqrt(2 / np.pi) * 8 * 13 * 7
    assert 0.9 <= ((tests["lower"] < truth) & (tests["upper"] > truth)).mean() < 1


def test_a_geometric_mean_is_tested_on_the_log_ratio():
    cv = World(30, 1).draw(0, edge=0.3)
    maes = cv.group_by("unique_id").agg((pl.col("A", "B") - Y).abs().mean().log())
    scaled = cv.with_columns(pl.col("y", "A", "B") * 3.0 ** pl.col("unique_id"))
    test = tsm.Backtest(scaled, average="geometric").compare("A", "B", "mae", across="series")
    assert test["p_value"].item() == approx(stats.ttest_rel(maes["A"], maes["B"]).pvalue)


def test_a_few_series_that_end_early_do_not_take_the_p_value():
    cv = World(106, 8).draw(0, edge=0.3)
    early = pl.duration(days=(pl.col("unique_id") - 99).clip(0))
    ours, right = (
        tsm.Backtest(rows).compare("A", "B")
        for rows in (cv.with_columns(pl.col("ds", "cutoff") - early), cv)
    )
    assert 1 / 3 < ours["p_value"].item() / right["p_value"].item() < 3


def test_groups_may_have_different_numbers_of_periods():
    cv = CV.remove(pl.col("cutoff") < FIFTH, unique_id=3)
    ours = tsm.Backtest(cv).compare("A", "B", by="unique_id").filter(unique_id=3).drop("unique_id")
    assert_frame_equal(ours, tsm.Backtest(cv.filter(unique_id=3)).compare("A", "B"))


def test_a_third_model_changes_no_comparison():
    cv = PROMOTIONS.with_columns(third=pl.when(~IS_PROMOTION).then(Y + 9))
    three, two = tsm.Backtest(cv), tsm.Backtest(PROMOTIONS)
    assert_frame_equal(three.compare("new", "A"), two.compare("new", "A"))
    assert three.compare("new", "third")["missing_a", "missing_b"].row(0) == (0, 130)
    assert three.leaderboard()["model", "missing"].rows() == [
        ("new", 0),
        ("A", 0),
        ("third", approx(1 / 7)),
    ]
    assert three.summary().headline == "Use A." and three.summary().headline.code == "trails"
    assert three.contenders() == ["A"] and three.gate("new", "A").outcome == "fail"
    assert tsm.Backtest(cv, rows="common").compare("new", "A")["difference"].item() < 0
