import polars as pl
import pytest

import polars_tsmetrics as tsm

from ..checks import close
from .frames import make


def one_row_each(**columns):
    size = len(next(iter(columns.values())))
    return pl.DataFrame({"unique_id": range(size), "ds": 4, "y": 0, **columns}, strict=False)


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
        ("model_bias", "low"),
        ({"fit": lambda y, f: y.r2(f)}, "near"),
        ({"level": lambda y, f: f.mean()}, "low"),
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
