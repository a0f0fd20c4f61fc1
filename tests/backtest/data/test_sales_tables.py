"""A sales table has no rows of 0. Nothing may score only the days on which something was sold."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import polars_tsmetrics as tsm

from ...helpers.checks import close

DAYS = pl.date_range(date(2024, 1, 1), date(2024, 3, 31), eager=True).to_frame("ds")
DENSE = pl.DataFrame({"unique_id": range(60), "store": ["a", "b"] * 30}).join(DAYS, how="cross")
DENSE = DENSE.with_columns(
    y=np.random.default_rng(0).poisson(0.6, len(DENSE)), promo=pl.col("ds").dt.weekday() > 4
)
SOLD = DENSE.filter(pl.col("y") > 0)
MODELS = {
    "Rate": lambda train, future: [0.6] * len(future),
    "Zero": lambda train, future: [0] * len(future),
}
BT = tsm.Backtest.run(SOLD, MODELS, horizon=1, folds=28, gaps="zero", baselines=[])


@pytest.mark.parametrize(
    "ask",
    [
        lambda bt: bt.score("mae", by="promo"),
        lambda bt: bt.filter("promo"),
        lambda bt: bt.explain(by="promo"),
        lambda bt: bt.with_models(Lifted=pl.col("Rate") * (1 + pl.col("promo"))),
        lambda bt: bt.score({"m": lambda y, f: y.weighted(pl.col("promo").cast(int)).mae(f)}),
    ],
)
def test_a_column_that_the_zeros_lack_is_refused(ask):
    with pytest.raises(ValueError, match="'promo' is unknown where the history has no row"):
        ask(BT)
    ask(tsm.Backtest.run(DENSE, MODELS, horizon=1, folds=28, gaps="zero", baselines=[]))


def test_the_defaults_find_no_bias_in_such_a_column():
    [weakness] = [finding for finding in BT.summary().findings if finding.code == "weakness"]
    assert not weakness.facts["is_found"] and "store" in weakness
    assert "promo" not in BT.explain()["factor"]


def test_the_mean_of_such_a_column_can_weight_a_series():
    priced = SOLD.with_columns(price=pl.col("ds").dt.day())
    bt = tsm.Backtest.run(priced, MODELS, horizon=14, gaps="zero", weight="price", baselines=[])
    assert bt.leaderboard()["model"].to_list() == ["Rate", "Zero"]


@pytest.mark.parametrize("history", [None, SOLD])
@pytest.mark.parametrize("origin", [{}, {"horizon": 7}])
def test_an_inner_join_is_refused(history, origin):
    cv = SOLD.filter(pl.col("ds") >= date(2024, 3, 1)).with_columns(f=0.6)
    with pytest.raises(ValueError, match="inner join"):
        tsm.Backtest(cv, history=history, gaps="zero", **origin)


@pytest.mark.parametrize("folds", [{"horizon": 1, "step": 7}, {"horizon": 7, "step": 1}])
def test_chosen_targets_of_series_that_always_sell_are_no_inner_join(folds):
    bt = tsm.Backtest.run(DENSE.with_columns(pl.col("y") + 1), gaps="zero", **folds)
    rows = bt.filter(pl.col("horizon").is_in([1, 7])).to_frame()
    assert tsm.Backtest(rows, gaps="zero").to_frame()["y"].sum() == rows["y"].sum()


@pytest.mark.parametrize("metric", ["rmse", "rmsse"])
def test_periods_of_one_row_are_won_by_squared_errors_under_a_root(metric):
    rows = BT.to_frame()
    squares = [((pl.col(model) - pl.col("y")) ** 2).mean() for model in MODELS]
    wins = rows.group_by("cutoff").agg(won=squares[0] < squares[1])["won"].mean()
    assert BT.compare("Rate", "Zero", metric)["periods_won"].item() == close(wins) == 1
