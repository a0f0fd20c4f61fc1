"""Large, lazy and unsorted data gives the same answers as small data."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

from ...helpers.checks import close
from ...helpers.frames import Source, make, shuffled

CV, HISTORY = make(n_series=30, cutoffs=(12, 16, 20, 24))
CV = CV.with_columns(value=pl.col("y").abs() + 1, b=pl.when(pl.row_index() % 11 > 0).then("b"))
HISTORY = HISTORY.sample(fraction=0.9, seed=1).with_columns(region=pl.col("unique_id").str.tail(1))
ORDERS = {
    "by series": lambda frame: frame.sort("unique_id", "^cutoff$", "ds"),
    "by series, backwards": lambda frame: frame.sort(
        "unique_id", descending=True, maintain_order=True
    ),
    "by time": lambda frame: frame.sort("ds"),
    "a file per period": lambda frame: frame.sort(
        pl.col("ds") // 10, "unique_id", "^cutoff$", "ds"
    ),
    "shuffled": shuffled,
}


def answers(bt):
    frames = [
        bt.score(["mase", "r2", "mdae", "direction_accuracy"]),
        bt.leaderboard(["rmse", "wape", "coverage"], "horizon"),
        bt.leaderboard("mae", "region"),
        bt.pairwise("rmsse"),
        bt.left_out(),
        bt.to_frame(),
        bt.history,
        bt.filter(pl.col("horizon") > 2).with_models(d=pl.col("a") + 1).leaderboard(),
        bt.aggregate("region", steps=2).leaderboard("mase"),
    ]
    return [frame.lazy().collect() for frame in frames]


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
@pytest.mark.parametrize("cv", [CV, CV.remove(unique_id="s3").drop("y")], ids=["all", "some"])
def test_a_scan_in_any_order(order, cv):
    options = {"weight": "value", "season_length": 2, "rows": "common"}
    parts = tsm.Backtest(order(cv).lazy(), history=order(HISTORY).lazy(), **options)
    whole = tsm.Backtest(cv, history=HISTORY, **options)
    for ours, right in zip(answers(parts), answers(whole), strict=True):
        assert_frame_equal(ours, right, rel_tol=1e-7)


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_faults_are_found_in_any_order(order):
    for row in (0, 200, -1):
        with pytest.raises(ValueError, match="more than one row of the forecasts"):
            tsm.Backtest(pl.concat([order(CV), CV[row]]).lazy())
        with pytest.raises(ValueError, match="more than one row of the history"):
            tsm.Backtest(CV, history=pl.concat([order(HISTORY), HISTORY[row]]).lazy())
    with pytest.raises(ValueError, match="has a null"):
        tsm.Backtest(pl.concat([order(CV), CV[0].with_columns(ds=None)]).lazy())


def test_a_lazy_source_is_read_once_and_may_change_afterwards():
    source = Source(CV)
    bt = tsm.Backtest(source.scan(), history=HISTORY)
    source.rows = CV.head(100)
    right = tsm.Backtest(CV, history=HISTORY).leaderboard("mase")
    assert_frame_equal(bt.leaderboard("mase").collect(), right)
    assert len(source.reads) == 1


@pytest.mark.parametrize("order", ["by series", "by time", "shuffled"])
def test_many_series_and_many_groups(order):
    """Enough rows for the history to be taken in parts, and the horizons to be scored in turns."""
    n_series, length, horizon = 9000, 70, 28
    rng = np.random.default_rng(0)
    y = rng.uniform(50, 150, (n_series, length + horizon))
    errors = rng.normal(size=(4, n_series, horizon))
    series, ds = (axis.ravel() for axis in np.indices(y.shape))
    history = pl.DataFrame({"unique_id": series, "ds": ds, "y": y.ravel()}).cast({"unique_id": str})
    models = {f"m{i}": pl.col("y") + own.ravel() for i, own in enumerate(errors)}
    cv = history.filter(pl.col("ds") >= length).with_columns(**models)
    bt = tsm.Backtest(ORDERS[order](cv), history=ORDERS[order](history))
    scaled = np.abs(errors) / np.abs(np.diff(y[:, :length])).mean(axis=1, keepdims=True)
    board = bt.leaderboard(
        ["mase", "wape", *["mae", "mse", "rmse", "bias", "smape", "mape"]], "horizon"
    )
    board = board.sort("model", "horizon")
    assert board["mase"].to_list() == close(scaled.mean(axis=1).ravel().tolist())
    wape = 100 * np.abs(errors).sum(axis=1) / y[:, length:].sum(axis=0)
    assert board["wape"].to_list() == close(wape.ravel().tolist())
    assert bt.leaderboard("mase").sort("model")["mase"].to_list() == close(
        scaled.mean(axis=(1, 2)).tolist()
    )


def test_a_revision_reaches_into_groups_that_are_scored_in_another_turn():
    series, cutoff, ahead = (axis.ravel() for axis in np.indices((25_000, 6, 2)))
    cv = pl.DataFrame({"unique_id": series, "cutoff": cutoff, "ds": cutoff + ahead + 1, "y": 0})
    bt = tsm.Backtest(cv.with_columns(**{f"m{i}": 3.0 * pl.col("cutoff") for i in range(20)}))
    scores = bt.score(["revision", "mae"], "horizon").filter(horizon=1)
    assert scores["n", "revision"].unique().rows() == [(125_000, 3)]
