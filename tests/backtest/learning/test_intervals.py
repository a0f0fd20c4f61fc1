"""Intervals from the errors that were known at each cutoff."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import polars_tsmetrics as tsm

from ...helpers.histories import SALES
from ...helpers.learning import CV, Y, steady
from ...helpers.memory import with_peak_bytes


@pytest.mark.parametrize("has_history", [True, False])
def test_on_exchangeable_errors_intervals_cover_their_level_at_any_size(has_history):
    ids, ds = np.divmod(np.arange(40 * 300), 300)
    size = np.where(ids < 20, 1, 1000)
    history = pl.DataFrame(
        {"unique_id": ids, "ds": ds, "y": size * np.random.default_rng(0).standard_t(4, len(ids))}
    )
    cv = history.with_columns(f=0, cutoff=(ds - 1) // 2 * 2, is_large=size > 1).filter(
        pl.col("ds") > 100
    )
    bt = tsm.Backtest(cv, history=history if has_history else None).with_intervals("f")
    for row in bt.score("coverage", "is_large")["coverage_80", "coverage_95"].rows():
        assert row == approx((0.8, 0.95), abs=0.02)


def test_on_data_that_is_never_negative_no_bound_is():
    counts = SALES.with_columns(y=np.random.default_rng(0).poisson(0.5, len(SALES)))
    bounds = [
        tsm.Backtest.run(rows, horizon=2).with_intervals("Naive").to_frame()["Naive-lo-80"].min()
        for rows in (counts, counts.with_columns(Y - 1))
    ]
    assert bounds[0] == 0 and bounds[1] < -1


def test_intervals_take_the_place_of_a_models_own():
    cv = CV.with_columns(**{"A-lo-99": pl.col("A") - 9, "A-hi-99": pl.col("A") + 9})
    bt = tsm.Backtest(cv).with_intervals("A").with_intervals("A", 80)
    assert bt.models == ["A", "B", "C"] and [c for c in bt.to_frame().columns if "-" in c] == [
        "A-lo-80",
        "A-hi-80",
    ]
    assert_frame_equal(tsm.Backtest(bt.to_frame()).leaderboard(), bt.leaderboard())
    assert tsm.Backtest(cv).with_intervals("A", name="mine").models == ["A", "B", "C", "mine"]


def test_clipping_leaves_a_negative_forecast_within_its_interval():
    cv = steady(f=pl.when(ds=79).then(-10).otherwise(99 + pl.col("ds") % 3))
    last = tsm.Backtest(cv).with_intervals("f", 80).to_frame().filter(ds=79)
    assert last["f-lo-80", "f-hi-80"].row(0) == (-10, 0)


def test_intervals_that_need_more_folds_are_scored_where_they_exist():
    bt = tsm.Backtest.run(SALES.filter(unique_id="a"), horizon=1, folds=12).with_intervals("Naive")
    assert bt.score("coverage")["n"].item() == 3
    assert bt.left_out("coverage_80").rows() == [("no interval", 9, 1)]
    assert "first folds (9 of 12 rows), because an interval needs 9 past" in repr(bt)
    assert "first folds (12 of 12 rows), because an interval needs 39 past" in repr(bt)


def test_a_series_without_a_scale_gets_bounds_from_its_own_errors():
    sales = SALES.with_columns(y=pl.when(unique_id="a").then(0).otherwise(Y))
    models = {"two": lambda _, future: np.full(len(future), 2)}
    bt = tsm.Backtest.run(sales, models, horizon=1, folds=20).with_intervals("two", 80)
    assert bt.filter(unique_id="a").to_frame()["two-lo-80", "two-hi-80"].row(-1) == (0, 0)


def test_the_intervals_of_one_long_series_take_memory_in_proportion():
    def peak(n):
        y = np.random.default_rng(0).normal(size=n)
        bt = tsm.Backtest(pl.DataFrame({"ds": range(n), "y": y, "f": 0}), horizon=1)
        return with_peak_bytes(lambda: bt.with_intervals("f"))[1]

    assert peak(50_000) < 12 * peak(5_000)
