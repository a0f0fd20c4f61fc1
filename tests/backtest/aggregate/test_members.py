"""Sums of series whose cutoffs, starts and ends differ."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import polars_tsmetrics as tsm


def folds(cutoffs, horizon=7):
    rows = [
        (name, c, c + h)
        for name, own in cutoffs.items()
        for c in own
        for h in range(1, horizon + 1)
    ]
    return pl.DataFrame(rows, ["unique_id", "cutoff", "ds"], orient="row")


def history_of(cv, n=150):
    rows = (
        cv.select("unique_id")
        .unique()
        .sort("unique_id")
        .join(pl.DataFrame({"ds": range(n)}), how="cross")
    )
    return rows.with_columns(y=np.random.default_rng(0).integers(1, 50, len(rows)))


def test_each_member_adds_its_latest_forecast():
    cv = folds({"a": [7], "b": [6]}, 3).with_columns(
        y=100, f=pl.when(unique_id="a").then(110).otherwise(90), g=103
    )
    total = tsm.Backtest(cv).aggregate([])
    assert total.to_frame()["cutoff", "ds", "y", "f"].rows() == [(7, 8, 200, 200), (7, 9, 200, 200)]
    assert total.leaderboard("mae")["model"][0] == "f"
    assert total.left_out().rows() == [("only some members of the sum", 2, 1)]


def test_samples_are_carried_with_their_member():
    cv = folds({"a": [7], "b": [6]}, 3).with_columns(y=1, f=pl.concat_list("cutoff", "ds"))
    assert tsm.Backtest(cv).aggregate([]).to_frame()["f"].to_list() == [[13, 16], [13, 18]]


def test_one_store_that_ends_a_day_early_costs_no_totals():
    cv = folds({store: range(70 - (store == 0), 120, 7) for store in range(100)}).filter(
        pl.col("cutoff") < 119 - (pl.col("unique_id") == 0)
    )
    total = tsm.Backtest(cv.with_columns(y=1, f=2)).aggregate([]).to_frame()
    assert total["ds", "y", "f"].rows() == [(day, 100, 200) for day in range(71, 119)]


@pytest.mark.parametrize("gaps", [None, "zero"])
def test_forecasts_issued_a_second_apart_are_one_sum(gaps):
    issued = [datetime(2024, 1, 1, 9, 0, second) for second in (0, 1)]
    cv = pl.DataFrame(
        {"unique_id": ["a", "b"], "issued": issued, "ds": date(2024, 1, 2), "y": 10, "f": [15, 5]}
    )
    bt = tsm.Backtest(cv, issued="issued", every="1d", gaps=gaps)
    assert bt.aggregate([]).score("wape").rows() == [("f", 1, 0)]


def test_a_series_that_stops_takes_no_scale_with_it():
    cv = folds({item: range(60, 144 - 35 * (item == 0), 7) for item in range(20)})
    history, miss = history_of(cv), pl.when(pl.col("cutoff") >= 109).then(9).otherwise(1)
    cv = cv.join(history, ["unique_id", "ds"]).with_columns(f=pl.col("y") + miss, g=pl.col("y") + 2)
    total = tsm.Backtest(cv, history=history).aggregate([])
    assert total.leaderboard("mase")["model"][0] == "g" and total.left_out().is_empty()


def test_a_cutoff_column_may_have_any_name():
    cv = folds({"a": [6], "b": [6]}).rename({"cutoff": "when"}).with_columns(y=1, f=2)
    assert tsm.Backtest(cv, cutoff="when").aggregate([], every=7).score("mae").rows() == [
        ("f", 1, 14)
    ]


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(1, 4)), min_size=1, max_size=5),
    st.sampled_from([{}, {"every": 7}, {"steps": 7}]),
    st.booleans(),
    st.sampled_from([None, "zero", "skip"]),
)
def test_a_sums_scale_is_that_of_its_folds_members(spans, over_time, by_stores, gaps):
    spans = [(0, 7), *spans]
    cv = folds(
        {i: range(62 + 7 * first, 62 + 7 * (first + n), 7) for i, (first, n) in enumerate(spans)}
    )
    history = history_of(cv)
    bt = tsm.Backtest(
        cv.with_columns(f=1, store=pl.col("unique_id") % 2), history=history, models="f", gaps=gaps
    )
    # A store must not pause: it would stay a member of the total.
    if by_stores and len(spans) < 4:
        bt = bt.aggregate("store")
    length = 7 if over_time else 1
    for cutoff, scale in bt.aggregate([], **over_time).folds["cutoff", "scale"].rows():
        own = history.filter(pl.col("ds") <= cutoff).join(
            cv.filter(cutoff=cutoff), "unique_id", how="semi"
        )
        sums = own.group_by(pl.col("ds") // length).agg(pl.sum("y")).sort("ds")["y"]
        assert scale == approx(sums.diff().abs().mean())


@given(st.lists(st.integers(0, 6), min_size=2, max_size=5), st.integers(7, 12))
def test_staggered_members_against_a_loop(shifts, horizon):
    cv = folds({i: range(20 + shift, 60, 7) for i, shift in enumerate(shifts)}, horizon)
    cv = cv.with_columns(y=1, f=np.random.default_rng(1).integers(0, 99, len(cv)))
    forecasts = {(name, cutoff, ds): f for name, cutoff, ds, _, f in cv.rows()}
    right = []
    for cutoff in sorted(set(cv["cutoff"])):
        latest = {name: cutoff - (cutoff - 20 - shift) % 7 for name, shift in enumerate(shifts)}
        for ds in range(cutoff + 1, cutoff + horizon + 1):
            parts = [forecasts.get((name, own, ds)) for name, own in latest.items()]
            right += [(cutoff, ds, sum(parts))] if None not in parts else []
    assert tsm.Backtest(cv).aggregate([]).to_frame()["cutoff", "ds", "f"].rows() == right


def shops():
    """One is shut on Sundays."""
    days = pl.date_range(date(2024, 1, 1), date(2024, 3, 31), eager=True).to_frame("ds")
    history = pl.DataFrame({"unique_id": ["a", "b"], "store": "s"}).join(
        days.with_row_index("y"), how="cross"
    )
    history = history.remove(pl.col("ds").dt.weekday() == 7, unique_id="a")
    cv = history.filter(pl.col("ds") > date(2024, 3, 3)).drop("store")
    return cv.with_columns(f=pl.col("y") + 1, cutoff=date(2024, 3, 3)), history


def test_members_may_close_on_different_days():
    cv, history = shops()
    bt = tsm.Backtest(cv, history=history, gaps="skip")
    assert bt.aggregate([], every="1w").score("mae").rows() == [("f", 4, 13)]
    days = bt.aggregate([]).filter(pl.col("ds").dt.weekday() < 7)
    assert days.score(["mae", "mase"]).rows() == [("f", 24, 2, 1)]


def test_a_sum_keeps_the_constant_columns_of_the_history():
    cv, history = shops()
    weeks = tsm.Backtest(cv, history=history, gaps="skip").aggregate(every="1w")
    assert weeks.aggregate("store").score("mae").rows() == [("s", "f", 4, 13)]


@pytest.mark.parametrize("apart", [3, 7])
def test_blocks_read_back_with_their_scale_or_say_why_not(apart):
    cv = folds({"a": [69, 69 + apart]}, 14).with_columns(f=9)
    blocks = tsm.Backtest(cv, history=history_of(cv)).aggregate(steps=7)
    again = tsm.Backtest(blocks.to_frame(), history=blocks.history)
    assert again.score("mae").equals(blocks.score("mae"))
    if apart == 7:
        assert again.score("mase")["mase"].item() == approx(blocks.score("mase")["mase"].item())
    else:
        with pytest.raises(ValueError, match="blocks that overlap"):
            again.score("mase")


@pytest.mark.parametrize("sums", [{"steps": 4}, {"series": []}])
@pytest.mark.parametrize("step", [4, 5, 7])
def test_an_absent_row_counts_as_0_only_if_the_history_agrees(sums, step):
    history = pl.DataFrame({"unique_id": ["a"] * 8 + ["b"] * 8, "ds": [*range(8)] * 2, "y": 2})
    is_absent = (pl.col("unique_id") == "b") & (pl.col("ds") == step)
    cv = history.filter(pl.col("ds") > 3).remove(is_absent).with_columns(cutoff=3, f=1)
    with pytest.raises(ValueError, match=f"lack a row at unique_id='b', ds={step}"):
        tsm.Backtest(cv, history=history, gaps="zero").aggregate(**sums)
    summed = tsm.Backtest(cv, history=history.remove(is_absent), gaps="zero").aggregate(**sums)
    assert summed.to_frame()["y"].sum() == 14


def test_a_season_of_rows_is_not_dropped_from_sums_over_time():
    months = pl.date_range(date(2020, 1, 1), date(2023, 12, 1), "1mo", eager=True)
    history = pl.DataFrame({"ds": months, "y": [t % 12 + t for t in range(48)]})
    by_time = tsm.Backtest.run(history, horizon=12, folds=1, season_length=12)
    by_rows = tsm.Backtest.run(history, horizon=12, folds=1, season_length=12, gaps="skip")
    with pytest.raises(ValueError, match="season_length= to aggregate"):
        by_rows.aggregate(every="1q")
    expected = by_time.aggregate(every="1q").score("mase")
    assert by_rows.aggregate(every="1q", season_length=4).score("mase").equals(expected)
