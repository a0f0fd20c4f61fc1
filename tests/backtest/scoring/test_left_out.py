"""Which rows are scored, which are left out, and when the caller is asked."""

import polars as pl
import pytest

import polars_tsmetrics as tsm

from ...helpers.frames import make
from ...helpers.simulated import World

DISCOUNTED = pl.DataFrame(
    {"ds": range(4), "y": [10, 10, 10, 30], "f": [10, 10, 10, 15], "discount": [None] * 3 + [0.2]}
)


def test_a_sparse_column_does_not_silently_cost_most_rows():
    with pytest.raises(ValueError, match=r"3 of 4 rows.*'discount' lacks 3.*models=.*common.*own"):
        tsm.Backtest(DISCOUNTED)
    assert tsm.Backtest(DISCOUNTED, models="f").leaderboard("wape")["wape"].item() == 25
    assert tsm.Backtest(DISCOUNTED, rows="common").score("wape")["n"].to_list() == [1, 1]


@pytest.mark.parametrize(("skipped", "asks"), [(1, False), (2, True)])
def test_nor_a_tenth_of_the_series(skipped, asks):
    cv = pl.DataFrame({"unique_id": range(10), "ds": 1, "y": 1, "a": 1})
    cv = cv.with_columns(b=pl.when(pl.col("unique_id") >= skipped).then(2))
    if asks:
        with pytest.raises(ValueError, match="2 of 10 series"):
            tsm.Backtest(cv)
    else:
        assert tsm.Backtest(cv).left_out().rows() == [("no forecast from some model", 1, 1)]


def test_rows_that_no_model_has_are_no_cost_of_sharing():
    cv = pl.DataFrame(
        {"ds": range(4), "y": [1, 1, 1, None], "a": [1, None, None, 1], "b": [1, None, None, None]}
    )
    assert tsm.Backtest(cv).left_out().rows() == [("no forecast", 2, 1), ("no actual", 1, 1)]
    own = tsm.Backtest(cv, rows="own").left_out()
    assert own.filter(model="b").rows() == [("b", "no forecast", 2, 1), ("b", "no actual", 1, 1)]


def test_nothing_left_out_gives_no_lines():
    left = tsm.Backtest(make()[0]).left_out("coverage_80")
    assert left.columns == ["reason", "rows", "series"] and left.is_empty()


def test_n_counts_the_rows_behind_the_first_metric():
    history = pl.DataFrame({"ds": range(1, 6), "y": [1, 2, 3, 4, 3]})
    cv = pl.DataFrame({"cutoff": [4, 5], "ds": [5, 6], "y": 3, "f": 4})
    bt = tsm.Backtest(cv, history=history, season_length=4)
    assert [bt.score(metrics)["n"].item() for metrics in (["mase", "mae"], ["mae", "mase"])] == [
        1,
        2,
    ]
    assert bt.left_out("mase").rows() == [("no scale", 1, 1)]


def test_what_a_metric_or_a_weight_leaves_out_is_counted():
    cv = pl.DataFrame(
        {
            "unique_id": [1, 1, 2, 3],
            "ds": [1, 2, 1, 1],
            "y": [0, 4, 5, 0],
            "f": 1,
            "w": [1, 1, None, 1],
        }
    )
    assert tsm.Backtest(cv, models="f").left_out("wape").is_empty()
    assert tsm.Backtest(cv, weight="w").left_out("wape").rows() == [
        ("no score for the series", 1, 1),
        ("no weight", 1, 1),
    ]
    skipping = tsm.Backtest(cv, models="f").left_out(lambda y, f: y.mape(f, skip_zeros=True))
    assert skipping.rows() == [("skipped by the metric", 2, 2)]


@pytest.mark.parametrize("rows", [None, "common", "own"])
def test_one_models_few_quantiles_do_not_shrink_everyones_unasked(rows):
    uneven = make()[0].drop("b-lo-80", "b-hi-80")
    bt = tsm.Backtest(uneven, rows=rows)
    with pytest.raises(ValueError, match=r"because of 'b' only 3 of 5.*models=.*\"wis_95\""):
        bt.leaderboard("wis")
    narrow = tsm.Backtest(uneven.drop("a-lo-80", "a-hi-80"))
    assert bt.score("wis_95")["wis_95"].equals(narrow.score("wis")["wis"], check_names=False)


def test_a_point_forecast_shrinks_no_quantile_metric():
    cv = make()[0]
    sparse = cv.with_columns(c=pl.when(pl.row_index() % 5 > 0).then("c"))
    assert tsm.Backtest(sparse).score("wis", [])["n"].to_list() == [len(cv), len(cv), 0]


def test_one_model_that_lacks_over_a_third_asks():
    cv = World(10, 13).draw(0).drop("B").with_columns(A=pl.when(pl.row_index() % 2 == 0).then("A"))
    with pytest.raises(ValueError, match=r"'A' lacks 455 of the 910 rows.*rows=\"own\""):
        tsm.Backtest(cv)
    assert tsm.Backtest(cv, rows="own").leaderboard("mae")["missing"].item() == 0.5
