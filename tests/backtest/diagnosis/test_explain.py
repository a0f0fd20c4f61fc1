"""Where a model's error comes from, and what changed it."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx

import polars_tsmetrics as tsm

from ...helpers import streams
from ...helpers.logs import DAY, Y
from ...helpers.simulated import World


@pytest.mark.parametrize("since", [None, date(2024, 3, 17)])
def test_the_segment_that_stands_out_comes_first(since):
    rng = np.random.default_rng(0)
    log = streams.log_of(rng.normal(100, 5, (8, 90)), 100.0).with_columns(
        promo=rng.random(720) < 0.02
    )
    lean = pl.when(unique_id=3).then(0.4).otherwise(0.05) * (DAY >= 76)
    table = tsm.Backtest(log.with_columns(pl.col("f") * (1 + lean))).explain(since=since)
    assert table["factor", "segment"].row(0) == ("unique_id", "3")


CV = (
    World(8, 10, size_spread=1)
    .draw(0)
    .with_columns(
        region=pl.format("r{}", pl.col("unique_id") % 3),
        w=1 + pl.col("unique_id"),
        B=pl.when(pl.row_index() % 17 > 0).then("B"),
    )
)
CV = CV.remove(pl.col("ds") < date(2024, 2, 20), unique_id=7)
SINCE = date(2024, 2, 10)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("metric", ["mae", "rmse", "wape", "smape", "nrmse"])
def test_a_breakdown_adds_up(metric, weight):
    both = tsm.Backtest(CV, models=["A", "B"], weight=weight)
    # The rows that B lacks count for A too.
    bt = both.with_options(models="A")
    shares = both.explain(metric, model="A")
    assert set(shares["factor"]) == {"unique_id", "region", "weekday", "month", "horizon"}
    assert shares.group_by("factor").agg(pl.sum("error_share", "volume_share")).drop(
        "factor"
    ).to_numpy() == approx(1)
    right = bt.score(metric, "region").filter(model="A")
    assert shares.filter(factor="region").sort("segment")["n", "score"].to_numpy() == approx(
        right["n", metric].to_numpy()
    )

    changes = both.explain(metric, model="A", since=SINCE)
    before, after = (
        bt.filter(side).leaderboard(metric).filter(model="A")[metric].item()
        for side in (pl.col("ds") < SINCE, pl.col("ds") >= SINCE)
    )
    assert changes.group_by("factor").agg(pl.sum("change"))["change"].to_numpy() == approx(
        after - before
    )
    assert (changes["rate"] + changes["mix"]).to_numpy() == approx(changes["change"].to_numpy())


def test_rate_and_mix_are_told_apart():
    cv = pl.DataFrame(
        {
            "unique_id": ["a", "b"] * 2,
            "ds": [1, 1, 2, 2],
            "y": [100, 100, 100, 300],
            "f": [110, 150, 110, 450],
        }
    )
    moved = tsm.Backtest(cv).explain("wape", by="unique_id", since=2)
    assert moved["rate"].to_numpy() == approx(0) and moved["mix"].sum() == approx(10)
    worse = tsm.Backtest(cv.with_columns(y=100, f=pl.Series([110, 150, 130, 150]))).explain(
        "wape", by="unique_id", since=2
    )
    assert worse.row(0) == approx(("unique_id", "a", 10, 30, 10, 0, 10, "f"))


def test_it_finds_what_the_total_hides(published):
    sales = published("m5/sales.parquet")
    is_past = pl.col("ds") <= sales["ds"].max() - timedelta(7)
    cv = sales.with_columns(f=Y.filter(is_past).mean().over("item_id", "store_id")).remove(is_past)
    found = tsm.Backtest(cv, history=sales, series=["item_id", "store_id"]).explain().head(12)
    biases = dict(found["segment", "pct_bias"].rows())
    assert [biases[name] for name in ("WI_2", "Thursday", "Sunday")] == approx(
        [17.8, 19.6, -18.7], abs=0.05
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "r2"}, "has none"),
        ({"metric": "mdae"}, "not made of sums"),
        ({"since": date(2030, 1, 1)}, "lie on one side"),
        ({"by": pl.lit(1)}, "more than one segment"),
    ],
)
def test_what_cannot_be_explained(options, message):
    with pytest.raises(ValueError, match=message):
        tsm.Backtest(CV, models="A").explain(**options)
