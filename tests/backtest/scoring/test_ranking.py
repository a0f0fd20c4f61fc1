import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import polars_tsmetrics as tsm

from ...helpers.checks import close
from ...helpers.frames import MODELS, make


def one_row_each(**columns):
    size = len(next(iter(columns.values())))
    return pl.DataFrame({"unique_id": range(size), "ds": 4, "y": 0, **columns}, strict=False)


def ranked(cv, metric, **options):
    board = tsm.Backtest(cv, **options).leaderboard(metric)
    return board.select("model", board.columns[3]).rows()


def test_a_constant_series_is_left_out_of_mase():
    history = pl.DataFrame(
        {"unique_id": [0] * 3 + [1] * 3, "ds": [1, 2, 3] * 2, "y": [5, 5, 5, 1, 2, 3]}
    )
    board = tsm.Backtest(one_row_each(f=[2, 2]), history=history).leaderboard(["mase", "mae"])
    assert board.rows(named=True) == [{"model": "f", "rank": 1, "n_series": 1, "mase": 2, "mae": 2}]


def test_series_count_equally_however_many_rows_they_have():
    cv = pl.DataFrame({"unique_id": [1, 1, 1, 2], "ds": [1, 2, 3, 1], "y": 0, "f": [1, 1, 1, 5]})
    assert tsm.Backtest(cv).leaderboard("mae")["mae"].item() == 3
    assert tsm.Backtest(cv).score("mae", by=[])["mae"].item() == 2


def test_weights():
    bt = tsm.Backtest(one_row_each(f=[1, 3, 99, 99], w=[3, 1, 0, None]), weight="w")
    assert bt.models == ["f"]
    assert bt.leaderboard("mae").row(0) == ("f", 1, 3, 1.5)


def test_skill_and_series_won():
    cv = one_row_each(base=[2, 2, 2, 2], good=[0, 1, 2, 3], twin=[2, 2, 2, 2])
    board = tsm.Backtest(cv, baseline="base").leaderboard("mae")
    assert board.columns == ["model", "rank", "n_series", "mae", "skill", "series_won"]
    assert board.rows() == [
        ("good", 1, 4, 1.5, 0.25, 0.625),
        ("base", 2, 4, 2, 0, 0.5),
        ("twin", 2, 4, 2, 0, 0.5),
    ]


@pytest.mark.parametrize(
    ("metric", "best"),
    [
        ("bias", "near"),
        ("r2", "near"),
        ("coverage_50", "low"),
        ({"fit": lambda y, f: y.r2(f)}, "near"),
        ({"level": tsm.lower(lambda y, f: f.mean())}, "low"),
    ],
)
def test_best_means_what_the_metric_means(metric, best):
    ends = {"low-lo-50": 0, "low-hi-50": 2, "near-lo-50": 0, "near-hi-50": 9}
    cv = pl.DataFrame(
        {"ds": range(4), "y": [1, 2, 3, 4], "low": [-9, -9, 3, 3], "near": [0.0, 2.5, 3, 5], **ends}
    )
    assert tsm.Backtest(cv, reference=0).leaderboard(metric)["model"][0] == best


def test_a_model_cannot_win_by_an_undefined_score_on_a_hard_series():
    cv = one_row_each(evasive=[2, -5], honest=[1, 99])
    board = tsm.Backtest(cv).leaderboard("rmsle")
    assert board.select("model", "n_series").rows() == [("honest", 1), ("evasive", 1)]


def test_a_model_without_the_metric_comes_last_without_a_rank():
    board = tsm.Backtest(make()[0]).leaderboard(["winkler", "mae"])
    assert board.row(2)[:4] == ("c", None, 0, None)
    assert board["n_series"][0] == 4


def test_ranks_within_groups():
    cv, history = make()
    board = tsm.Backtest(cv, history=history, baseline="c").leaderboard(
        ["owa", "mase"], by="horizon"
    )
    for (step,), rows in board.group_by("horizon"):
        part = cv.filter(pl.col("ds") - pl.col("cutoff") == step)
        right = tsm.Backtest(part, history=history, baseline="c").leaderboard(["owa", "mase"])
        assert rows.drop("horizon").rows() == close(right.rows())


def test_twice_as_many_ups_are_as_far_off_as_half():
    calls = {"ups": [1] * 9 + [-1] * 3, "downs": [1] * 2 + [-1] * 10}
    bt = tsm.Backtest(pl.DataFrame({"ds": range(12), "y": 1, **calls}), reference=0)
    assert bt.leaderboard("model_bias").select("model", "model_bias").rows() == [
        ("ups", 3),
        ("downs", 0.2),
    ]


def test_shares_of_volume_are_pooled():
    cv = one_row_each(y=[1000, 1], A=[1000, 3], B=[700, 1])
    assert ranked(cv, "wape") == close([("A", 200 / 1001), ("B", 30000 / 1001)])
    assert ranked(cv, "wape", average="mean") == close([("B", 15), ("A", 100)])


def test_a_series_without_volume_still_counts():
    cv = one_row_each(y=[10, 0], prod=[9, 0], cand=[10, 50])
    board = tsm.Backtest(cv, baseline="prod").leaderboard("wape")
    assert board.select("model", "n_series", "wape", "series_won").rows() == [
        ("prod", 2, 10, 0.5),
        ("cand", 2, 500, 0.5),
    ]


def test_error_in_money():
    cv = one_row_each(y=[100, 10], f=[100, 5], price=[1, 100])
    money = {"money": lambda y, f: y.weighted("price").wape(f)}
    assert ranked(cv, money, models="f") == close([("f", 100 * 500 / 1100)])
    assert ranked(cv, "wape", weight="price") == close([("f", 100 * 50 / 101)])


def test_ratios_take_the_geometric_mean_or_else_are_pooled():
    cv = one_row_each(base=[1, 8, 3], f=[4, 1, 1])
    right = stats.gmean([4, 1 / 8, 1 / 3])
    assert ranked(cv, "relative_mae", baseline="base") == close([("f", right), ("base", 1)])
    for exact in ("base", "f"):
        some = cv.with_columns(pl.col(exact) * (pl.col("unique_id") > 0))
        pooled = some["f"].sum() / some["base"].sum()
        assert ranked(some, "relative_mae", baseline="base") == close([("f", pooled), ("base", 1)])
        with pytest.raises(ValueError, match="no geometric mean"):
            ranked(some, "relative_mae", baseline="base", average="geometric")


ERRORS = np.random.default_rng(0).integers(1, 6, (3, 8))


@pytest.mark.parametrize(
    ("average", "right"),
    [
        ("mean", ERRORS.mean(axis=1)),
        ("pooled", np.sqrt((ERRORS**2).mean(axis=1))),
        ("geometric", stats.gmean(ERRORS, axis=1)),
        ("median", np.median(ERRORS, axis=1)),
        ("rank", stats.rankdata(ERRORS, axis=0).mean(axis=1)),
    ],
)
@pytest.mark.parametrize("rows", ["common", "own"])
def test_each_average(average, right, rows):
    cv = one_row_each(**dict(zip("abc", ERRORS, strict=True)))
    board = ranked(cv, "rmse", average=average, rows=rows)
    assert dict(board) == close(dict(zip("abc", right, strict=True)))
    assert [score for _, score in board] == close(sorted(right))


@pytest.mark.parametrize("average", ["mean", "geometric", "median", "rank"])
def test_a_weight_counts_as_so_many_copies(average):
    cv = one_row_each(**dict(zip("abc", ERRORS, strict=True)), w=[1, 0, 2, 3, 1, 1, 4, 2])
    copies = cv[np.repeat(range(8), cv["w"])].with_columns(unique_id=pl.row_index()).drop("w")
    assert ranked(cv, "mae", average=average, weight="w") == close(
        ranked(copies, "mae", average=average)
    )


def test_a_median_is_pooled_from_the_rows():
    cv = make()[0]
    right = cv.select(tsm.actual("y").mdae("a")).item()
    assert dict(ranked(cv, "mdae", average="pooled"))["a"] == close(right)


@pytest.mark.parametrize(
    ("y", "scaled", "first"),
    [
        ([1, 1, 0], True, "mase"),
        ([1, 0, 0], True, "rmsse"),
        ([1, 1, 0], False, "mae"),
        ([1, 0, 0], False, "rmse"),
    ],
)
def test_the_default_metric_suits_the_data(y, scaled, first):
    cv = pl.DataFrame({"ds": [3, 4, 5], "y": y, "f": 1})
    history = pl.DataFrame({"ds": [1, 2], "y": [1, 1 + scaled]})
    assert tsm.Backtest(cv, history=history).leaderboard().columns[3:] == [
        first,
        "wape",
        "pct_bias",
    ]


def test_the_default_metrics_judge_distributions_on_what_is_shared():
    uneven = make()[0].drop("b-lo-95", "b-hi-95")
    board, right = (
        tsm.Backtest(uneven).leaderboard(),
        tsm.Backtest(uneven).leaderboard(["mae", "wis_80"]),
    )
    assert board.columns[3:] == ["mae", "wape", "pct_bias", "wis", "coverage_80"]
    assert board["wis"].to_list() == close(right["wis_80"].to_list())


def test_on_own_rows_skipping_the_hard_series_wins_nothing():
    cv = one_row_each(base=[1, 100], good=[0.5, 50], skips=[2, None])
    board = tsm.Backtest(cv, baseline="base", rows="own").leaderboard("mae")
    assert board.select("model", "rank", "mae", "relative_skill", "skill").rows() == close(
        [
            ("good", 1, 25.25, (1 / 2 * 1 / 4) ** (1 / 3), 0.5),
            ("base", 2, 50.5, (2 * 1 / 2) ** (1 / 3), 0),
            ("skips", 3, 2, (2 * 4) ** (1 / 3), -1),
        ]
    )


def test_on_own_rows_a_perfect_or_a_lonely_model_blurs_no_other_rank():
    cv = one_row_each(
        exact=[0, 0, None], good=[1, 1, None], bad=[2, 2, None], alone=[None, None, 1]
    )
    board = tsm.Backtest(cv, rows="own").leaderboard("mae")
    assert board.select("model", "rank").rows() == [
        ("exact", 1),
        ("good", 2),
        ("bad", 3),
        ("alone", None),
    ]


@pytest.mark.parametrize("rows", ["common", "own"])
def test_where_all_score_inf_none_is_first(rows):
    bt = tsm.Backtest(one_row_each(a=[1, 1], b=[2, 2]), rows=rows)
    assert bt.leaderboard("mape")["rank"].to_list() == [None, None]
    assert bt.contenders("mape") == []


@pytest.mark.parametrize(
    "function",
    [lambda y, f: 100 - y.wape(f), lambda y, f: 100 * y.r2(f), lambda y, f: pl.corr("y", f)],
)
@pytest.mark.parametrize("rows", ["common", "own"])
def test_a_changed_metric_must_say_which_way_is_better(function, rows):
    cv = pl.DataFrame(
        {"ds": range(4), "y": [1, 2, 3, 4], "bad": [9, 1, 5, 2], "good": [1, 2, 3, 5]}
    )
    bt = tsm.Backtest(cv, rows=rows, baseline="bad")
    for ask in (bt.leaderboard, bt.contenders, bt.pairwise, lambda m: bt.compare("bad", "good", m)):
        with pytest.raises(ValueError, match=r"tsm\.lower.*tsm\.higher"):
            ask({"mine": function})
    board = bt.leaderboard({"mine": tsm.higher(function)})
    assert board["model"].to_list() == ["good", "bad"] and board["skill"][0] is None
    assert bt.leaderboard({"mine": tsm.lower(function)})["model"].to_list() == ["bad", "good"]


def test_a_function_can_read_the_horizon():
    cv = pl.DataFrame({"ds": [1, 2, 3], "y": 0, "f": [1, 2, 3]})
    assert ranked(cv, lambda y, f: y.weighted("horizon").mae(f)) == close([("f", 14 / 6)])


def test_groups_by_expression():
    cv = make()[0]
    board = tsm.Backtest(cv).leaderboard("mae", by=pl.col("ds") % 2)
    right = tsm.Backtest(cv.with_columns(odd=pl.col("ds") % 2), models=MODELS).leaderboard(
        "mae", "odd"
    )
    assert_frame_equal(board, right.rename({"odd": "ds"}))


def test_without_any_actual_nothing_is_ranked():
    with pytest.raises(ValueError, match="no row has an actual"):
        tsm.Backtest(one_row_each(y=[None], f=[1.0])).leaderboard("mae")


@pytest.mark.parametrize("weight", [0, None])
def test_a_series_without_weight_does_not_void_a_geometric_mean(weight):
    cv = one_row_each(base=[1, 2, 1], f=[4, 1, 0], w=[1, 1, weight])
    assert ranked(cv, "relative_mae", baseline="base", weight="w")[1] == close(("f", 2**0.5))
