"""Looking into a backtest, and making another from it."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

from ...helpers.checks import close
from ...helpers.frames import make, shuffled

CV, HISTORY = make(n_series=6)
REGION = (pl.col("unique_id") < "s2").cast(pl.String).alias("region")
BT = tsm.Backtest(shuffled(CV), history=shuffled(HISTORY), season_length=2)
METRICS = ["mase", "wape", "direction_accuracy"]


def same_scores(ours, right, metrics=METRICS):
    by = ["cutoff", "horizon"]
    assert_frame_equal(*(bt.score(metrics, by).lazy().collect() for bt in (ours, right)))


def test_the_rows_come_in_order_under_the_callers_names():
    cv = pl.DataFrame({"note": "x", "*": [3, 1], "sold": 2, "day": [7, 5], "shop": "a", "when": 4})
    bt = tsm.Backtest(cv, actual="sold", time="day", series="shop", cutoff="when", gaps="missing")
    assert bt.to_frame().columns == [
        "shop",
        "day",
        "when",
        "cutoff",
        "horizon",
        "sold",
        "*",
        "note",
    ]
    assert bt.to_frame().rows() == [("a", 5, 4, 4, 1, 2, 1, "x"), ("a", 7, 4, 4, 3, 2, 3, "x")]


LONG = pl.concat(
    CV.select("unique_id", "cutoff", "ds", "y", model=pl.lit(model), q=pl.lit(q, float), value=name)
    for model, own in (("y", "a"), ("*", "b"))
    for q, name in ((None, own), (0.1, f"{own}-lo-80"), (0.9, f"{own}-hi-80"))
)
MADE = CV.with_columns(made=pl.col("cutoff") + 1).drop("cutoff")


@pytest.mark.parametrize(
    ("build", "options"),
    [
        (lambda: BT, {}),
        (lambda: tsm.Backtest(CV.lazy(), history=HISTORY, season_length=2), {}),
        (lambda: tsm.Backtest(CV.drop("y"), history=HISTORY, season_length=2), {}),
        (
            lambda: tsm.Backtest(MADE, history=HISTORY, season_length=2, issued="made"),
            {"issued": "made"},
        ),
        (lambda: tsm.Backtest(BT.to_frame().drop("cutoff"), history=HISTORY, season_length=2), {}),
        (lambda: BT.filter(pl.col("horizon") > 2).with_models(d=pl.col("a") * 2), {}),
        (lambda: BT.aggregate([]), {}),
        (lambda: BT.aggregate(every=2, season_length=2), {}),
        (lambda: BT.aggregate(steps=2, season_length=2), {}),
    ],
)
def test_a_backtest_reads_its_own_frames_back(build, options):
    bt = build()
    again = tsm.Backtest(bt.to_frame(), history=bt.history, season_length=2, **options)
    same_scores(again, bt, METRICS[:2])


def test_so_it_does_a_long_table_with_awkward_names():
    bt = tsm.Backtest.from_long(LONG, quantile="q")
    again = tsm.Backtest(bt.to_frame().drop("^y.+$", "^y-.*$"))
    assert_frame_equal(again.score(["mae", "wis"]), bt.score(["mae", "wis"]).filter(model="*"))
    assert bt.to_frame()["y_"].to_list() == CV["a"].to_list()


def test_the_history_and_the_folds_as_used():
    history = pl.DataFrame(
        {"unique_id": [*"baaaa"], "ds": [1, 4, 3, 2, 1], "y": [9, 8, 4, 2, 1], "p": 5}
    )
    cv = pl.DataFrame({"unique_id": "a", "cutoff": [3, 2], "ds": 4, "f": 7})
    bt = tsm.Backtest(cv, history=history)
    assert_frame_equal(bt.history, history[1:].reverse())
    assert bt.folds.columns == ["unique_id", "cutoff", "scale", "last_known"]
    assert bt.folds.rows() == [("a", 2, 1, 2), ("a", 3, 1.5, 4)]
    alone = tsm.Backtest(cv.with_columns(y=8))
    assert alone.history is None and alone.folds.row(0) == ("a", 2, None, None)


def test_every_column_has_a_role():
    cv = CV.with_columns(REGION, price=2.0, w=1, step=1)
    bt = tsm.Backtest(cv, history=HISTORY.with_columns(price=2.0, rain=0), weight="w")
    roles = dict(bt.columns["column", "role"].rows())
    assert set(roles) == {*cv.columns, "rain"} and bt.columns["reason"].str.len_chars().min() > 10
    named = ["unique_id", "ds", "cutoff", "y", "a", "a-lo-80", "price", "w", "region", "rain"]
    right = "series,time,cutoff,actual,model,model,set aside,weight,other,other"
    assert [roles[name] for name in named] == right.split(",")


def test_a_filter_keeps_cutoffs_and_scales():
    cv = CV.filter(cutoff=20).drop("cutoff")
    bt = tsm.Backtest(cv, history=HISTORY, first_horizon=1)
    late = bt.filter(pl.col("horizon") > 2, pl.col("y") > 0, unique_id="s1")
    right = bt.score(METRICS, ["unique_id", "ds"]).filter(pl.col("ds") > 22, unique_id="s1")
    assert_frame_equal(late.score(METRICS, ["unique_id", "ds"]), right)
    assert late.folds.rows() == bt.folds.filter(unique_id="s1").rows()
    assert late.history["unique_id"].unique().to_list() == ["s1"]


def test_a_filter_of_series_is_a_backtest_of_those_series():
    some = pl.col("unique_id").is_in(["s1", "s4"])
    ours, right = BT.filter(some), tsm.Backtest(CV.filter(some), history=HISTORY, season_length=2)
    assert repr(ours) == repr(right)
    assert_frame_equal(ours.pairwise(), right.pairwise())
    for sums in ({"series": []}, {"every": 2}, {"series": [], "steps": 2}):
        same_scores(ours.aggregate(**sums), right.aggregate(**sums))


@pytest.mark.parametrize(
    "options",
    [
        {"baseline": "b"},
        {"weight": "w"},
        {"rows": "own"},
        {"average": "median"},
        {"models": ["b", "w"]},
    ],
    ids=str,
)
def test_other_options_are_as_if_given_at_first(options):
    cv = CV.with_columns(w=pl.col("y").abs() + 1, a=pl.when(pl.row_index() % 9 > 0).then("a"))
    bt = tsm.Backtest(cv, history=HISTORY)
    before = bt.leaderboard()
    right = tsm.Backtest(cv, history=HISTORY, **options).leaderboard()
    assert_frame_equal(bt.with_options(**options).leaderboard(), right)
    assert_frame_equal(bt.leaderboard(), before)


def test_none_unsets_an_option():
    changed = BT.with_options(baseline="c", models="a", average="rank")
    assert changed.models == ["a", "c"]
    again = changed.with_options(baseline=None, models=None, average=None)
    assert_frame_equal(again.leaderboard(), BT.leaderboard())


WITHOUT_B = tsm.Backtest(CV.drop("^b.*$"), history=HISTORY, season_length=2)
B = CV.select("unique_id", "ds", "cutoff", "^b.*$")


@pytest.mark.parametrize(
    "frame",
    [
        shuffled(B),
        shuffled(CV),
        B.lazy(),
        B.to_pandas(),
        B.cast({"unique_id": pl.Categorical, "ds": pl.Int32}),
        B.with_columns(horizon=pl.col("ds") - pl.col("cutoff")).drop("cutoff"),
        pl.concat([B, B.with_columns(unique_id=pl.lit("other"))]),
    ],
)
def test_a_frame_of_more_models(frame):
    same_scores(WITHOUT_B.with_models(frame), BT, [*METRICS, "wis"])


def test_models_along_the_rows():
    rows = BT.to_frame()
    more = BT.with_models(
        half=pl.col("a") / 2, late=pl.col("y") + pl.col("horizon"), copy=rows["b"], zero=0,
        array=rows["c"].to_numpy(), **{"c-lo-80": pl.col("y") - 1, "c-hi-80": pl.col("y") + 1},
    )  # fmt: skip
    scores = {row[0]: row[2:] for row in more.score(["mae", "coverage_80"], []).rows()}
    assert scores["late"] == close((2.5, None)) and scores["c"][1] == 1
    assert (scores["copy"][0], scores["array"][0]) == (scores["b"][0], scores["c"][0])
    assert scores["half"][0] == close(np.abs(rows["a"] / 2 - rows["y"]).mean())
    assert BT.models == ["c", "a", "b"]


def test_a_column_that_only_the_history_has():
    history = HISTORY.with_columns(REGION, odd=pl.col("ds") % 2 == 1)
    right = tsm.Backtest(CV.with_columns(REGION, odd=pl.col("ds") % 2 == 1), history=HISTORY)
    bt = tsm.Backtest(CV, history=shuffled(history))
    assert_frame_equal(
        bt.leaderboard(by=["region", "odd"]), right.leaderboard(by=["region", "odd"])
    )
    same_scores(bt.filter(odd=True), right.filter(odd=True))
    same_scores(bt.aggregate("region"), right.aggregate("region"))
    # Beyond the history's end, only what never changes within a series is known.
    early = tsm.Backtest(CV, history=history.filter(pl.col("ds") <= 20))
    assert early.score("mae", ["region", "odd"])["region", "odd"].unique().sort(
        "region"
    ).rows() == [
        ("false", None),
        ("true", None),
    ]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: BT.filter(horizon=9), ValueError, "no row .* passes"),
        (lambda: BT.filter(horizn=1), ValueError, "Did you mean 'horizon'"),
        (lambda: BT.with_options(baseline="z"), ValueError, "unknown model 'z'"),
        (lambda: BT.with_options(rows="all"), ValueError, "common, own"),
        (lambda: BT.with_options(weight="z"), ValueError, "unknown weight column"),
        (
            lambda: BT.aggregate([]).with_options(weight="y"),
            ValueError,
            "first, and then aggregate",
        ),
        (
            lambda: BT.aggregate(steps=2).filter(horizon=1).aggregate([]),
            ValueError,
            "aggregate first",
        ),
        (lambda: BT.with_models(), ValueError, "no model to add"),
        (lambda: BT.with_models(a=0), ValueError, "'a' already.*another name"),
        (lambda: BT.with_models(y=0), ValueError, "'y' already"),
        (lambda: BT.with_models(d=[1, 2]), ValueError, "2 values.*72 rows"),
        (lambda: BT.with_models(d=pl.col("unique_id")), TypeError, "'d' has type String"),
        (lambda: BT.with_models(d=pl.lit(None, float)), ValueError, "'d' has no forecasts"),
        (lambda: WITHOUT_B.with_models(B.head(9)), ValueError, "would lose 63 of 72 rows"),
        (lambda: WITHOUT_B.with_models(B.drop("cutoff")), ValueError, "Keep its column 'cutoff'"),
        (lambda: WITHOUT_B.with_models(B.drop("ds")), ValueError, "unknown key column 'ds'"),
        (
            lambda: WITHOUT_B.with_models(pl.concat([B, B[5]])),
            ValueError,
            "more than one row.*ds=24",
        ),
        (
            lambda: WITHOUT_B.with_models(B.with_columns(pl.col("ds") + 9)),
            ValueError,
            "no row of the frame",
        ),
        (
            lambda: WITHOUT_B.with_models(B.with_columns(cutoff=date(2020, 1, 1))),
            TypeError,
            "cannot be compared",
        ),
        (lambda: WITHOUT_B.with_models(B.cast({"b": str})), TypeError, "'b' has type String"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_rare_label_in_the_history_stays_on_its_rows():
    history = HISTORY.with_columns(event=pl.when(ds=22).then(pl.lit("promo")))
    assert tsm.Backtest(CV, history=history).filter(event="promo").to_frame()["ds"].n_unique() == 1


def test_a_filter_takes_all_that_polars_does():
    mask = BT.to_frame()["ds"] > 24
    for given in (
        mask,
        mask.to_numpy(),
        mask.to_list(),
        (e for e in [pl.col("ds") > 24]),
        pl.nth(1) > 24,
    ):
        assert_frame_equal(BT.filter(given).to_frame(), BT.to_frame().filter(mask))


def test_a_models_name_is_taken_even_if_no_column_has_it():
    with pytest.raises(ValueError, match="'P' already"):
        tsm.Backtest(CV, models=tsm.Model("c", name="P")).with_models(P=pl.col("c") + 100)
