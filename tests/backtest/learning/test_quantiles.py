"""Blends, selections and corrections of models that give quantiles or samples."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from pytest import approx

import polars_tsmetrics as tsm

from ...helpers.learning import CV, Y

PROBABILITIES = {"lo-80": 0.1, "q-0.5": 0.5, "hi-80": 0.9}
# Models without a point forecast. Each has a width of its own, and C has one more quantile.
HUB = CV.select(
    "unique_id",
    "cutoff",
    "ds",
    "y",
    *(
        (pl.col(name) + (p - 0.5) * width).alias(f"{name}-q-{p}")
        for name, width in {"A": 2, "B": 9, "C": 30}.items()
        for p in (0.1, 0.5, 0.9, 0.95)[: 3 + (name == "C")]
    ),
)


def quantiles_of(rows, model):
    return rows.select(f"{model}-{suffix}" for suffix in PROBABILITIES).to_numpy()


MEMBERS = np.array([HUB.select(f"^{name}-q-0.[159]$").to_numpy() for name in "ABC"])


@pytest.mark.parametrize(("how", "average"), [("mean", np.nanmean), ("median", np.nanmedian)])
def test_a_blend_averages_each_quantile_that_all_have(how, average):
    lacks = np.arange(len(HUB)) % 5 == 0
    hub = HUB.with_columns(pl.when(pl.Series(~lacks)).then(pl.col("^B-.*$")))
    members = MEMBERS.copy()
    members[1, lacks] = np.nan
    rows = tsm.Backtest(hub).with_blend(how=how).to_frame()
    assert quantiles_of(rows, "Blend") == approx(average(members, axis=0))
    assert sum(name.startswith("Blend") for name in rows.columns) == 3


def test_fitted_weights_are_those_of_the_point_forecast():
    rows = tsm.Backtest(HUB).with_blend(["A", "B"], how="fitted").to_frame()
    points = tsm.Backtest(CV).with_blend(["A", "B"], how="fitted").to_frame()
    weight = ((points["Blend"] - points["B"]) / (points["A"] - points["B"])).to_numpy()[:, None]
    assert quantiles_of(rows, "Blend") == approx(weight * MEMBERS[0] + (1 - weight) * MEMBERS[1])


def test_debiasing_moves_the_quantiles_with_the_forecast():
    moved = tsm.Backtest(CV).with_debiased("A", name="D").to_frame()
    shift = (moved["D"] - moved["A"]).to_numpy()[:, None]
    rows = tsm.Backtest(HUB).with_debiased("A", name="D").to_frame()
    assert quantiles_of(rows, "D") == approx(MEMBERS[0] + shift) and shift.any()


def test_samples_join_a_blend_with_their_quantiles():
    draws = CV["A"].to_numpy()[:, None] + np.random.default_rng(0).normal(size=(len(CV), 20))
    bt = tsm.Backtest(HUB.with_columns(S=pl.Series(draws)))
    right = (MEMBERS[0] + np.quantile(draws, [0.1, 0.5, 0.9], axis=1).T) / 2
    assert quantiles_of(bt.with_blend(["A", "S"]).to_frame(), "Blend") == approx(right)


def test_a_member_without_quantiles_leaves_a_point_forecast():
    rows = tsm.Backtest(HUB.with_columns(P=CV["B"])).with_blend(["A", "P"]).to_frame()
    assert rows.columns[-2:] == ["P", "Blend"]
    assert rows["Blend"].to_numpy() == approx((CV["A"] + CV["B"]).to_numpy() / 2)


def test_a_quantile_is_null_until_all_members_have_it():
    bt = tsm.Backtest(CV).with_intervals("A", 80).with_intervals("B", 80, by="unique_id")
    for how in ("mean", "median"):
        rows = bt.with_blend(["A", "B"], how=how).to_frame()
        lacks = rows["A-lo-80"].is_null() | rows["B-lo-80"].is_null()
        assert rows["Blend-lo-80"].is_null().equals(lacks) and lacks.any()


STEPS = {
    "mean": lambda bt, name: bt.with_blend(bt.models[-3:], name=name),
    "median": lambda bt, name: bt.with_blend(bt.models[-3:], how="median", name=name),
    "fitted": lambda bt, name: bt.with_blend(bt.models[-2:], how="fitted", name=name),
    "best": lambda bt, name: bt.with_best(models=bt.models[-3:], name=name),
    "debiased": lambda bt, name: bt.with_debiased(bt.models[-1], name=name),
    "intervals": lambda bt, name: bt.with_intervals(bt.models[-1], 80, by=[], name=name),
}


@given(st.lists(st.sampled_from(list(STEPS)), min_size=1, max_size=3), st.sampled_from([0, 100]))
def test_made_quantiles_never_cross_and_read_back_the_same(steps, shift):
    # B's quantiles are the wrong way round, and with the shift some values are near or below 0.
    hub = HUB.with_columns(**{"B-q-0.1": "B-q-0.9", "B-q-0.9": "B-q-0.1"})
    hub = hub.with_columns(pl.col("^.-q-.*$") - shift, y=(Y - shift).clip(0))
    bt = tsm.Backtest(hub, rows="common")
    for i, step in enumerate(steps):
        bt = STEPS[step](bt, f"made {i}")
        assert not (np.diff(quantiles_of(bt.to_frame(), f"made {i}")) < 0).any()
    again = tsm.Backtest(bt.to_frame(), rows="common")
    assert_frame_equal(again.leaderboard(), bt.leaderboard())


def test_models_without_a_point_forecast_are_ranked_by_wis():
    history = CV.select("unique_id", "ds", "y").unique()
    bt = tsm.Backtest(HUB).with_blend().with_intervals("Blend")
    assert bt.leaderboard().columns[3] == "wis" and "WIS" in str(bt.summary())
    assert tsm.Backtest(HUB, history=history).leaderboard().columns[3] == "scaled_wis"
    assert tsm.Backtest(HUB.with_columns(P=CV["A"])).leaderboard().columns[3] == "mae"


def test_the_default_makes_do_with_the_quantiles_that_are_shared():
    bt = tsm.Backtest(HUB.drop("A-q-0.9"))
    right = HUB.select(Y.tsm.wis({0.1: "B-q-0.1", 0.5: "B-q-0.5"})).item()
    assert bt.leaderboard().filter(model="B")["wis"].item() == approx(right)
