"""Models ranked over many tasks."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import polars_tsmetrics as tsm

TABLE = np.random.default_rng(0).lognormal(0, 0.1, (3, 40)) * [[0.8], [0.8], [1]]
SCORES = pl.DataFrame(
    {"model": np.repeat(list("abc"), 40), "task": np.tile(range(40), 3), "mase": TABLE.ravel()}
)
BENCHMARK = tsm.Benchmark(SCORES, baseline="c")


def fev(published, **options):
    scores = published("fev_bench/scores.parquet")
    benchmark = tsm.Benchmark(scores, baseline="Seasonal Naive", clip=(0.01, 100), **options)
    return {row["model"]: row for row in benchmark.leaderboard("SQL").rows(named=True)}


def test_it_reproduces_fev(published):
    filled, dropped = (fev(published, missing=how) for how in ("baseline", "drop"))
    found = [
        row[name]
        for row in (filled["Chronos-2"], filled["AutoETS"], dropped["Chronos-2"])
        for name in ("win_rate", "skill")
    ]
    assert found == approx([0.832069, 0.472806, 0.259483, -0.268185, 0.829102, 0.481258], abs=1e-6)
    ends = [
        filled["Chronos-2"][f"{name}_{end}"]
        for name in ("win_rate", "skill")
        for end in ("lower", "upper")
    ]
    assert ends == approx([0.804, 0.859, 0.427, 0.521], abs=0.006)
    assert sum(row["n_missing"] for row in filled.values()) == 15
    with pytest.raises(ValueError, match=r'missing 15 times.*missing="baseline".*missing="drop"'):
        fev(published)


def test_against_the_formulas():
    a, b, c = TABLE
    row = BENCHMARK.leaderboard().filter(model="a").row(0, named=True)
    assert row["win_rate"] == approx(((a < b).mean() + (a < c).mean()) / 2)
    assert row["skill"] == approx(1 - (a / c).prod() ** (1 / 40))
    assert row["mean_rank"] == approx(1 + (a > b).mean() + (a > c).mean())
    pair = BENCHMARK.pairwise().filter(model="a", rival="b").row(0, named=True)
    assert (pair["win_rate"], pair["skill"]) == approx(
        ((a < b).mean(), 1 - (a / b).prod() ** (1 / 40))
    )
    assert sorted(BENCHMARK.contenders()) == ["a", "b"]


def test_the_order_of_the_rows_changes_no_interval():
    assert_frame_equal(
        tsm.Benchmark(SCORES.reverse().to_pandas(), baseline="c").leaderboard(),
        BENCHMARK.leaderboard(),
    )


@pytest.mark.parametrize(
    ("n_tasks", "right"), [(1, ["a", "c"]), (2, ["a", "c"]), (3, ["a", "c"]), (12, ["a"])]
)
def test_a_few_tasks_rule_nobody_out(n_tasks, right):
    scores = SCORES.filter(pl.col("task") < n_tasks, pl.col("model") != "b")
    scores = scores.with_columns(mase=1 + (pl.col("model") == "c"))
    assert tsm.Benchmark(scores, baseline="c").contenders() == right


def test_backtests_are_tasks(published):
    tasks = {}
    for name, season in (("m3", None), ("m4_hourly", 24), ("m4_weekly", 1)):
        cv, history = (published(f"{name}/{part}.parquet") for part in ("forecasts", "history"))
        cv = cv.rename({"NAIVE2": "Naive2"}, strict=False)
        tasks[name] = tsm.Backtest(cv, history=history, season_length=season, rows="own")
    board = tsm.Benchmark(tasks, baseline="Naive2", missing="baseline").leaderboard("mase")
    ratios = [
        1
        - tasks[name]
        .with_options(baseline="Naive2")
        .leaderboard("mase")
        .filter(model="sub024")["skill"]
        .item()
        for name in ("m4_hourly", "m4_weekly")
    ]
    assert board.filter(model="sub024")["skill", "n_missing"].row(0) == (
        approx(1 - np.prod(ratios) ** (1 / 3)),
        1,
    )
    with pytest.raises(ValueError, match="in the task 'm3': unknown baseline 'sub024'"):
        tsm.Benchmark(tasks, baseline="sub024")


def with_score(value, model="a"):
    return SCORES.with_columns(
        mase=pl.when(model=pl.lit(model), task=7).then(value).otherwise("mase")
    )


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (with_score(0), "'a' has a mase of 0 on the task 7"),
        (with_score(-1), "ratios need scores above 0"),
        (with_score(np.inf), r"infinite mase on the task 7.*clip="),
        (with_score(None, "c"), "the baseline 'c' has no finite mase on the task 7"),
        (pl.concat([SCORES, SCORES[3]]), "more than one row of the scores has model='a', task=3"),
        (SCORES.remove(model="c"), "unknown baseline 'c'"),
        (SCORES.rename({"task": "data"}), "task="),
        (SCORES.with_columns(wape=1), "Choose from: mase, wape"),
    ],
)
def test_bad_scores(scores, message):
    with pytest.raises(ValueError, match=message):
        tsm.Benchmark(scores, baseline="c", missing="baseline").leaderboard()


def test_the_charts_show_its_numbers(show):
    board = BENCHMARK.leaderboard()
    words = show(tsm.plot.leaderboard(BENCHMARK)).words()
    assert all(f"{100 * rate:.1f}%" in words for rate in board["win_rate"])
    assert f"Gap to {board['model'][0]}" in show(tsm.plot.differences(BENCHMARK)).words()


def test_a_model_cannot_win_by_skipping_the_hard_rows():
    is_hard = pl.col("ds") % 7 == 0
    cv = pl.DataFrame({"ds": range(70), "y": 0}).with_columns(
        base=4 + 4 * is_hard, good=1 + 9 * is_hard, skips=pl.when(~is_hard).then(2)
    )
    tasks = dict.fromkeys("ab", tsm.Backtest(cv))
    with pytest.raises(ValueError, match="missing 2 times, for 'skips'"):
        tsm.Benchmark(tasks, baseline="base").leaderboard()
    board = tsm.Benchmark(tasks, baseline="base", missing="baseline").leaderboard()
    assert board["model", "win_rate"].row(0) == ("good", 1)


@pytest.mark.parametrize(("metric", "values"), [("r2", [0.2, 0.9]), ("coverage_80", [0.99, 0.79])])
def test_our_own_metrics_keep_their_direction(metric, values):
    scores = pl.DataFrame({"task": 1, "model": ["poor", "good"], metric: values})
    assert tsm.Benchmark(scores, baseline="poor").leaderboard()["model"][0] == "good"


def test_each_pairs_own_ratio_is_clipped():
    scores = pl.DataFrame({"task": 1, "model": list("abc"), "mae": [0.001, 0.004, 1]})
    pairs = tsm.Benchmark(scores, baseline="c", clip=(0.01, 100)).pairwise().filter(model="a")
    assert pairs["skill"].to_list() == approx([0.75, 0.99])
