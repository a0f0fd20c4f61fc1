import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

import polars_tsmetrics as tsm

from ..checks import close
from .frames import make, shuffled


def equal_models(rng, n_series, n_cutoffs, horizon):
    """Each model's errors pile up along a fold, and overlapping folds share them."""
    grid = np.meshgrid(range(n_series), range(n_cutoffs), range(1, horizon + 1), indexing="ij")
    series, cutoff, step = (axis.ravel() for axis in grid)
    walks = rng.normal(size=(2, n_series, n_cutoffs + horizon)).cumsum(axis=2)
    a, b = walks[:, series, cutoff + step] - walks[:, series, cutoff]
    return pl.DataFrame(
        {"unique_id": series, "cutoff": cutoff, "ds": cutoff + step, "y": 0, "a": a, "b": b}
    )


@pytest.mark.parametrize("shape", [(20, 12, 6), (1, 100, 6)], ids=["many series", "one series"])
def test_equal_models_are_told_apart_about_one_time_in_twenty(shape):
    rng = np.random.default_rng(1)
    tests = [tsm.Backtest(equal_models(rng, *shape)).compare("a", "b") for _ in range(400)]
    assert 0.025 <= (pl.concat(tests)["p_value"] < 0.05).mean() <= 0.08


def test_many_series_give_scipys_paired_t_test():
    cv, history = make(n_series=9)
    bt = tsm.Backtest(cv, history=history)
    mase = bt.score("mase").pivot("model", index="unique_id", values="mase")
    test = stats.ttest_rel(mase["a"], mase["c"])
    right = ((mase["a"] - mase["c"]).mean(), *test.confidence_interval(), test.pvalue, 9)
    assert bt.compare("a", "c").row(0) == close((*right, "paired t-test over series"))


def test_weights_shift_the_difference_as_on_the_leaderboard():
    cv = make(n_series=9)[0].with_columns(w=pl.col("unique_id").rank("dense"))
    bt = tsm.Backtest(cv, weight="w")
    smape = dict(bt.leaderboard("smape").select("model", "smape").rows())
    test = bt.compare("a", "c", "smape").row(0, named=True)
    assert test["difference"] == close(smape["a"] - smape["c"])
    assert test["lower"] < test["difference"] < test["upper"]


def test_one_series_gives_diebold_mariano():
    rng = np.random.default_rng(0)
    cv = pl.DataFrame({"ds": range(80), "y": 0, "a": rng.normal(size=80), "b": rng.normal(size=80)})
    bt, y = tsm.Backtest(shuffled(cv)), tsm.actual("y")
    for metric, loss in [("mae", "absolute"), ("mse", "squared"), ("rmse", "squared")]:
        test = bt.compare("a", "b", metric).row(0, named=True)
        right = cv.select(y.diebold_mariano("a", "b", loss=loss)).item()
        difference = cv.select(getattr(y, metric)("a") - getattr(y, metric)("b")).item()
        margin = stats.t.ppf(0.975, 79) * difference / right["statistic"]
        assert list(test.values()) == close(
            [
                difference,
                difference - margin,
                difference + margin,
                right["p_value"],
                80,
                test["test"],
            ]
        )
    with pytest.raises(ValueError, match="not a mean over time"):
        bt.compare("a", "b", "mdae")


def test_own_rows_are_still_paired():
    cv = pl.DataFrame(
        {"unique_id": [1, 1, 2], "ds": [1, 2, 1], "y": 0, "a": [1, None, 4], "b": [2, 90, 2]}
    )
    assert tsm.Backtest(cv, rows="own").compare("a", "b")["difference"].item() == 0.5


@pytest.mark.parametrize("n_series", [1, 5])
@pytest.mark.parametrize(("b", "difference"), [(pl.col("a"), 0), (math.inf, -math.inf)])
def test_no_spread_gives_no_p_value(n_series, b, difference):
    cv = equal_models(np.random.default_rng(0), n_series, 30, 2).with_columns(b=b)
    assert tsm.Backtest(cv).compare("a", "b").row(0)[:4] == (difference, None, None, None)


def test_a_few_folds_that_all_overlap_give_no_p_value():
    cv = equal_models(np.random.default_rng(0), 1, 3, 12)
    assert tsm.Backtest(cv).compare("a", "b")["p_value"].item() is None
