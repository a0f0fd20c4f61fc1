"""A score table answers as its backtest does, also when it is joined from partitions."""

import pickle

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

from ...helpers.frames import make, shuffled

CV, HISTORY = make(n_series=7, cutoffs=range(6, 27, 2), horizon=2)
CV = CV.with_columns(
    b=pl.when(pl.row_index() % 7 > 0, pl.col("unique_id") != "s6").then("b"),
    w=pl.col("unique_id").rank("dense"),
)
METRICS = {
    **{
        name: name
        for name in ("mase", "wape", "r2", "max_error", "relative_mae", "owa", "coverage")
    },
    "cost": tsm.lower(lambda y, f: 3 * y.mae(f) + y.weighted("w").bias(f)),
}


def backtest(cv, **options):
    defaults = {"models": ["a", "b", "c"], "baseline": "c", "rows": "common"}
    return tsm.Backtest(shuffled(cv), history=HISTORY, **defaults | options)


def joined(cv, metrics, **options):
    ids = (["s3"], ["s6"], ["s0", "s5"], ["s1", "s2", "s4"])
    parts = (backtest(cv.filter(pl.col("unique_id").is_in(own)), **options) for own in ids)
    return tsm.ScoreTable.concat(
        pickle.loads(pickle.dumps(bt.score_table(metrics))) for bt in parts
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rows": "own"},
        {"weight": "w"},
        {"average": "median"},
        {"average": "rank", "rows": "own"},
    ],
    ids=str,
)
def test_partitions_give_the_verdict_of_one_machine(options):
    bt, table = backtest(CV, **options), joined(CV, METRICS, **options)
    assert_frame_equal(table.leaderboard(), bt.leaderboard(METRICS))
    assert_frame_equal(table.leaderboard("wape", "cutoff"), bt.leaderboard("wape", "cutoff"))
    assert_frame_equal(table.to_frame(), bt.score(METRICS, ["unique_id", "cutoff"]))
    for name in METRICS.keys() - {"coverage"}:
        metric = {name: METRICS[name]}
        assert_frame_equal(table.pairwise(name), bt.pairwise(metric))
        assert table.contenders(name) == bt.contenders(metric)
        for how in ({}, {"across": "series"}, {"by": "unique_id"}):
            assert_frame_equal(
                table.compare("a", "b", name, **how), bt.compare("a", "b", metric, **how)
            )
    assert table.pairwise("mase")["p_value"].null_count() == 0


def test_a_partition_of_one_forecast_is_no_special_case():
    cv = CV.filter(cutoff=20)
    assert_frame_equal(joined(cv, "mae").compare("a", "c"), backtest(cv).compare("a", "c", "mae"))
    alone = backtest(make(n_series=1, cutoffs=[5], horizon=24)[0])
    assert_frame_equal(alone.score_table("mae").compare("a", "b"), alone.compare("a", "b", "mae"))


def test_one_backtests_table_keeps_what_a_median_needs():
    bt = backtest(CV, average="pooled")
    table = pickle.loads(pickle.dumps(bt.score_table("mdae")))
    assert_frame_equal(table.pairwise(), bt.pairwise("mdae"))
    assert repr(table) == "ScoreTable of mdae for 3 models on 7 series"


FIRST, REST = CV.filter(unique_id="s0"), CV.remove(unique_id="s0")


def quantile(p):
    return {"q": lambda y, f: y.pinball(f, quantile=p)}


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({}, {"cv": CV}, "unique_id='s0' is in more than one table"),
        ({}, {"season_length": 2}, "differ in season_length: 1 against 2"),
        ({}, {"baseline": "a"}, "differ in baseline"),
        ({}, {"gaps": "zero"}, "differ in gaps"),
        ({}, {"models": ["a", "c"]}, "differ in models"),
        ({}, {"metrics": "rmse"}, "differ in metrics"),
        ({"metrics": quantile(0.1)}, {"metrics": quantile(0.9)}, "what 'q' stands for"),
        ({"metrics": "mdae"}, {"metrics": "mdae"}, "mdae is not made of sums"),
    ],
)
def test_tables_that_do_not_join(first, second, message):
    def table(cv, metrics="mase", **options):
        return backtest(cv, **options).score_table(metrics)

    with pytest.raises(ValueError, match=message):
        tsm.ScoreTable.concat([table(FIRST, **first), table(**{"cv": REST, **second})])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda table: table.leaderboard("rmse"), "only the metrics that it was made with"),
        (lambda table: table.leaderboard(by="horizon"), "'horizon' needs the rows"),
        (lambda table: table.compare("a", "b", by="unique_id"), "needs the rows"),
        (lambda table: table.compare("a", "z"), "unknown model 'z'"),
        (lambda _: tsm.ScoreTable.concat([]), "no table"),
    ],
)
def test_questions_that_a_table_cannot_answer(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(backtest(CV.filter(cutoff=20)).score_table("mae"))


def test_partitions_must_agree_on_the_reference_and_on_what_is_pending():
    parts = [(FIRST, pl.col("c")), (REST, pl.col("c") + 1)]
    with pytest.raises(ValueError, match="differ in reference"):
        tsm.ScoreTable.concat(backtest(cv, reference=r).score_table("mae") for cv, r in parts)
    sales = HISTORY.remove(pl.col("ds") > 25, unique_id="s0")

    def table(cv, history):
        return tsm.Backtest(cv.drop("y"), history=history, gaps="zero", models="a").score_table(
            "mae"
        )

    with pytest.raises(ValueError, match=r"ends at 25.*whole history"):
        tsm.ScoreTable.concat([table(FIRST, sales.filter(unique_id="s0")), table(REST, sales)])
    joined = tsm.ScoreTable.concat([table(FIRST, sales), table(REST, sales)])
    assert_frame_equal(joined.leaderboard(), table(CV, sales).leaderboard())
