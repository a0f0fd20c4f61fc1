"""scikit-learn and scoringrules agree wherever they have the metric."""

from functools import partial

import numpy as np
import polars as pl
import pytest
import scoringrules
from sklearn import metrics as sk

import polars_tsmetrics as tsm

from .checks import close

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
