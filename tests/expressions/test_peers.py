"""scikit-learn and scoringrules agree wherever they have the metric."""

from functools import partial

import numpy as np
import polars as pl
import pytest
import scoringrules
from scipy import stats
from sklearn import metrics as sk
from utilsforecast import losses

import polars_tsmetrics as tsm

from ..helpers.checks import close

RNG = np.random.default_rng(0)
y, f, w, sd = RNG.uniform(0.5, 9, (4, 300))
draws = f[:, None] + RNG.normal(size=(300, 25))
FRAME = pl.DataFrame({"y": y, "f": f, "w": w, "sd": sd, "lo": f - sd, "hi": f + sd, "draws": draws})
Y = tsm.actual("y")


def ours(metric):
    return FRAME.select(metric).item()


@pytest.mark.parametrize(
    ("name", "options", "peer", "factor"),
    [
        ("mae", {}, sk.mean_absolute_error, 1),
        ("mse", {}, sk.mean_squared_error, 1),
        ("rmse", {}, sk.root_mean_squared_error, 1),
        ("rmsle", {}, sk.root_mean_squared_log_error, 1),
        ("r2", {}, sk.r2_score, 1),
        ("pct_variance_explained", {}, sk.r2_score, 100),
        ("mape", {}, sk.mean_absolute_percentage_error, 100),
        ("pinball", {"quantile": 0.9}, partial(sk.mean_pinball_loss, alpha=0.9), 1),
        *[
            ("tweedie_deviance", {"power": p}, partial(sk.mean_tweedie_deviance, power=p), 1)
            for p in (-1, 0, 1, 1.5, 2, 3)
        ],
    ],
)
def test_scikit_learn_with_and_without_weights(name, options, peer, factor):
    assert ours(getattr(Y, name)("f", **options)) == close(factor * peer(y, f))
    weighted = getattr(Y.weighted("w"), name)("f", **options)
    assert ours(weighted) == close(factor * peer(y, f, sample_weight=w))


def test_scikit_learn_median_maximum_and_accuracy():
    assert ours(Y.mdae("f")) == close(sk.median_absolute_error(y, f))
    assert ours(Y.max_error("f")) == close(sk.max_error(y, f))
    rounded = pl.col("y").round().tsm.accuracy(pl.col("f").round())
    assert ours(rounded) == close(sk.accuracy_score(y.round(), f.round()))


def test_scoringrules():
    rules = scoringrules
    assert ours(Y.crps("draws")) == close(rules.crps_ensemble(y, draws, estimator="nrg").mean())
    fair = rules.crps_ensemble(y, draws, estimator="fair")
    assert ours(Y.crps("draws", fair=True)) == close(fair.mean())
    assert ours(Y.crps_normal("f", "sd")) == close(rules.crps_normal(y, f, sd).mean())
    winkler = rules.interval_score(y, f - sd, f + sd, 0.2)
    assert ours(Y.winkler("lo", "hi", level=80)) == close(winkler.mean())
    wis = rules.crps_quantile(y, np.c_[f - sd, f, f + sd], np.array([0.1, 0.5, 0.9]))
    assert ours(Y.wis({0.1: "lo", 0.5: "f", 0.9: "hi"})) == close(wis.mean())


def test_correlations():
    assert ours(Y.correlation("f")) == close(stats.pearsonr(y, f).statistic)
    tied = stats.spearmanr(y[1:].round(), f[1:].round()).statistic
    rounded = FRAME.select(
        pl.col("y").round(), f=pl.when(pl.row_index() > 0).then(pl.col("f").round())
    )
    assert rounded.select(Y.rank_correlation("f")).item() == close(tied)


@pytest.mark.parametrize("size", [1e-15, 1e15])
def test_a_rolling_correlation_does_not_depend_on_units(size):
    scores = FRAME.select(Y.rolling(40).correlation(size * pl.col("f"))).to_series()
    assert scores[-1] == close(stats.pearsonr(y[-40:], f[-40:]).statistic)


def test_brier():
    rained = (pl.col("y") > 5).tsm
    assert ours(rained.brier(pl.col("f") / 9)) == close(sk.brier_score_loss(y > 5, f / 9))


def test_mape_without_the_zeros():
    zeroed = (pl.col("y") * (pl.col("y") > 5)).tsm
    right = 100 * sk.mean_absolute_percentage_error(y[y > 5], f[y > 5])
    assert ours(zeroed.mape("f", skip_zeros=True)) == close(right)


def test_scaled_quantile_losses():
    cv = FRAME.with_columns(unique_id=0, ds=pl.row_index().cast(pl.Int64) + 300)
    past = pl.DataFrame({"unique_id": 0, "ds": range(300), "y": w}).cast({"unique_id": pl.Int32})
    scale, given = past.select(Y.naive_mae()).item(), {"seasonality": 1, "train_df": past}
    one = losses.scaled_quantile_loss(cv, {"m": "hi"}, q=0.9, **given)["m"].item()
    assert ours(Y.scaled_pinball("hi", quantile=0.9, scale=scale)) == close(one)
    shares = np.array([0.1, 0.5, 0.9])
    several = losses.scaled_mqloss(cv, {"m": ["lo", "f", "hi"]}, shares, **given)["m"].item()
    assert ours(Y.scaled_wis({0.1: "lo", 0.5: "f", 0.9: "hi"}, scale=scale)) == close(2 * several)


@pytest.mark.parametrize("quantiles", [{0.1: "lo", 0.9: "hi"}, {0.1: "lo", 0.5: "f", 0.7: "hi"}])
def test_the_parts_add_up_to_wis(quantiles):
    parts = Y.overprediction(quantiles) + Y.underprediction(quantiles) + Y.dispersion(quantiles)
    assert ours(parts) == close(ours(Y.wis(quantiles)))
