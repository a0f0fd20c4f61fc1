import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

import polars_tsmetrics as tsm

from ...helpers.checks import close
from ...helpers.cosines import cosine_test
from ...helpers.frames import make, shuffled
from ...helpers.simulated import WORLDS, World, runs

TEST = ["difference", "lower", "upper", "p_value", "n", "test"]
MISS = {name: pl.col(name) - pl.col("y") for name in "AB"}
GAP = MISS["A"].abs() - MISS["B"].abs()


def outcome(cv, metric="mae", across=None, **options):
    return tsm.Backtest(cv, **options).compare("A", "B", metric, across=across).row(0, named=True)


def told_apart(world, metric, edge=0.0, count=200):
    cv, options = runs(world, range(count), edge)
    tests = tsm.Backtest(cv, **options).compare("A", "B", metric, by="run")
    assert len(tests) == count
    return (tests["p_value"] < 0.05).sum() / count


@pytest.mark.parametrize("metric", ["mae", "rmse", "wape", "mdae"])
@pytest.mark.parametrize(
    "name", ["shared shocks, 12 cutoffs", "one series, 52 cutoffs", "one forecast, white noise"]
)
def test_equal_models_are_told_apart_about_one_time_in_twenty(name, metric):
    assert 0.005 <= told_apart(WORLDS[name], metric) <= 0.1


def test_overlap_and_drift_fool_nothing():
    assert told_apart(World(20, 52, spacing=1), "mae") <= 0.1
    assert told_apart(WORLDS["one forecast that drifts"], "mae") <= 0.1


@pytest.mark.parametrize("metric", ["mae", "rmse", "wape", "mdae"])
def test_a_worse_model_is_found(metric):
    assert told_apart(World(), metric, edge=0.6, count=40) >= 0.9


@pytest.mark.parametrize(("spacing", "overlap"), [(7, 1), (3, 3), (1, 7)])
def test_over_time_it_is_the_cosine_test(spacing, overlap):
    cv = World(5, 40, spacing).draw(0).sample(fraction=0.9, shuffle=True, seed=0)
    rows = cv.with_columns(gap=GAP, weight=1 / pl.len().over("unique_id"))
    ours = outcome(cv)
    assert {name: ours[name] for name in TEST} == close(cosine_test(rows, overlap), rel=1e-6)
    per_series = rows.group_by("unique_id").agg(pl.mean("gap"))["gap"]
    assert ours["series_won"] == close((per_series < 0).mean())
    per_period = (
        rows.group_by("cutoff", "unique_id")
        .agg(pl.mean("gap"))
        .group_by("cutoff")
        .agg(pl.mean("gap"))
    )
    assert ours["periods_won"] == close((per_period["gap"] < 0).mean())


def test_a_ratio_is_linearised():
    cv = World(5, 20, size_spread=1).draw(1)
    volume = pl.col("y").abs()
    wape = GAP.sum() / volume.sum()
    right = cosine_test(
        cv.with_columns(gap=100 * (wape + (GAP - wape * volume) / volume.mean())), 1
    )
    assert {name: outcome(cv, "wape")[name] for name in TEST} == close(right, rel=1e-5)


def test_a_root_is_linearised():
    cv = World(1, 30).draw(2)
    roots = {name: (miss**2).mean().sqrt() for name, miss in MISS.items()}
    a, b = ((MISS[name] ** 2 / root + root) / 2 for name, root in roots.items())
    right = cosine_test(cv.with_columns(gap=a - b), 1)
    assert {name: outcome(cv, "rmse")[name] for name in TEST} == close(right, rel=1e-4)


def test_of_one_forecast_the_rows_are_the_periods():
    cv = WORLDS["one forecast, white noise"].draw(0)
    right = cosine_test(cv.with_columns(gap=GAP), 1, "ds")
    assert {name: outcome(shuffled(cv))[name] for name in TEST} == close(right, rel=1e-6)


@pytest.mark.parametrize(
    ("world", "across"), [(World(9, 1, dated=False), "series"), (World(9), "series")]
)
def test_across_series_it_is_scipys_paired_t_test(world, across):
    cv = world.draw(0)
    a, b = cv.group_by("unique_id").agg(MISS["A"].abs().mean(), MISS["B"].abs().mean())["A", "B"]
    test = stats.ttest_rel(a, b)
    right = [
        (a - b).mean(),
        *test.confidence_interval(),
        test.pvalue,
        9,
        "paired t-test over series",
    ]
    assert list(outcome(cv, across=across).values()) == close([*right, (a < b).mean(), None])


def test_each_group_is_tested_on_its_own():
    cv = World(4, 30, spacing=1).draw(0)
    tests = tsm.Backtest(cv).compare("A", "B", by="horizon")
    assert tests["horizon"].to_list() == list(range(1, 8))
    for step, *test in tests.rows():
        part = cv.filter((pl.col("ds") - pl.col("cutoff")).dt.total_days() == step)
        assert test[:6] == close(
            list(cosine_test(part.with_columns(gap=GAP), step).values()), rel=1e-6
        )


@pytest.mark.parametrize(
    ("cv", "options", "why"),
    [
        (World(n_cutoffs=1).draw(0), {}, "one period"),
        (World(n_cutoffs=4, spacing=1).draw(0), {}, "too few cutoffs"),
        (WORLDS["one forecast that drifts"].draw(0), {}, "drift"),
        (World().draw(0).with_columns(B="A"), {}, "does not vary"),
        (World().draw(0).with_columns(B=pl.col("A") * 0.1 * 10), {}, "does not vary"),
        (World(dated=False).draw(0).with_columns(B=pl.col("A") * 0.1 * 10), {}, "does not vary"),
        (World().draw(0).with_columns(B=math.inf), {}, "infinite"),
        (
            World(3, 1, dated=False).draw(0).with_columns(w=1 + 999 * (pl.col("unique_id") == 0)),
            {"weight": "w", "across": "series"},
            "nearly all the weight",
        ),
    ],
)
def test_where_nothing_can_be_known_the_test_says_why(cv, options, why):
    test = outcome(cv, **options)
    assert (test["lower"], test["upper"], test["p_value"]) == (None, None, None)
    assert why in test["test"] and test["series_won"] is not None


def test_equal_leans_in_opposite_directions_do_not_differ():
    noise = np.random.default_rng(0).normal(size=(2, 60 * 12 * 7))
    cv = (
        World()
        .draw(0)
        .with_columns(A=1.05 * pl.col("y") + noise[0], B=0.95 * pl.col("y") + noise[1])
    )
    assert outcome(cv, "pct_bias")["p_value"] > 0.05


def test_own_rows_are_still_paired():
    cv = pl.DataFrame(
        {"unique_id": [1, 1, 2], "ds": [1, 2, 1], "y": 0, "A": [1, None, 4], "B": [2, 90, 2]}
    )
    bt = tsm.Backtest(cv, rows="own")
    assert bt.compare("A", "B", "mae")["difference"].item() == 0.5
    assert bt.pairwise("mae").rows() == close(
        [("A", "B", 1.25, 0.5, None, 2), ("B", "A", 0.8, 0.5, None, 2)]
    )


def test_contenders_are_those_that_cannot_be_told_from_the_best():
    cv = World(n_cutoffs=30).draw(0).with_columns(C=pl.col("y") + 2 * MISS["A"], D=math.inf)
    bt = tsm.Backtest(cv)
    assert bt.contenders() == bt.leaderboard()["model"][:2].to_list()
    assert set(bt.contenders()) == {"A", "B"}
    one_period = tsm.Backtest(cv.filter(pl.col("cutoff") == pl.min("cutoff")))
    assert set(one_period.contenders()) == {"A", "B", "C"}


def test_the_level_is_divided_among_the_rivals():
    cv = next(
        cv for seed in range(99) if 0.04 < outcome(cv := World(3).draw(seed))["p_value"] < 0.1
    )
    far = {name: pl.col("y") + 50 * MISS["A"] for name in "CD"}
    assert len(tsm.Backtest(cv).contenders()) == 1
    assert len(tsm.Backtest(cv.with_columns(**far)).contenders()) == 2


def test_a_derived_metric_is_tested_like_any_other():
    cv, history = make(cutoffs=range(8, 25), horizon=1)
    bt = tsm.Backtest(cv, history=history, baseline="c")
    owa = dict(bt.leaderboard("owa").select("model", "owa").rows())
    test = bt.compare("a", "b", "owa").row(0, named=True)
    assert test["lower"] < test["difference"] == close(owa["a"] - owa["b"])
