"""Each metric that scikit-learn, scoringrules, SciPy or statsmodels has too, on whole columns."""

import numpy as np
import polars as pl
import scoringrules
from scipy import stats
from sklearn import metrics
from statsmodels.tsa import stattools

import polars_tsmetrics as tsm

from .calls import milliseconds
from .harness import best_time, header, row

Y, SIZES = tsm.actual("y"), (1000, 200_000, 2_000_000)
QUANTILES = {0.1: "lo", 0.5: "f", 0.9: "hi"}
CASES = {
    "mae": (Y.mae("f"), lambda c: metrics.mean_absolute_error(c["y"], c["f"])),
    "rmse": (Y.rmse("f"), lambda c: metrics.root_mean_squared_error(c["y"], c["f"])),
    "mape": (Y.mape("f"), lambda c: 100 * metrics.mean_absolute_percentage_error(c["y"], c["f"])),
    "mdae": (Y.mdae("f"), lambda c: metrics.median_absolute_error(c["y"], c["f"])),
    "max_error": (Y.max_error("f"), lambda c: metrics.max_error(c["y"], c["f"])),
    "rmsle": (Y.rmsle("f"), lambda c: metrics.root_mean_squared_log_error(c["y"], c["f"])),
    "r2": (Y.r2("f"), lambda c: metrics.r2_score(c["y"], c["f"])),
    "weighted r2": (
        Y.weighted("sd").r2("f"),
        lambda c: metrics.r2_score(c["y"], c["f"], sample_weight=c["sd"]),
    ),
    "tweedie_deviance": (
        Y.tweedie_deviance("f", power=1.5),
        lambda c: metrics.mean_tweedie_deviance(c["y"], c["f"], power=1.5),
    ),
    "pinball": (
        Y.pinball("hi", quantile=0.9),
        lambda c: metrics.mean_pinball_loss(c["y"], c["hi"], alpha=0.9),
    ),
    "correlation": (Y.correlation("f"), lambda c: stats.pearsonr(c["y"], c["f"]).statistic),
    "rank_correlation": (
        Y.rank_correlation("f"),
        lambda c: stats.spearmanr(c["y"], c["f"]).statistic,
    ),
    "winkler": (
        Y.winkler("lo", "hi", level=80),
        lambda c: scoringrules.interval_score(c["y"], c["lo"], c["hi"], 0.2).mean(),
    ),
    "wis": (
        Y.wis(QUANTILES),
        lambda c: np.mean(
            [
                2 * scoringrules.quantile_score(c["y"], c[name], p).mean()
                for p, name in QUANTILES.items()
            ]
        ),
    ),
    "crps": (
        Y.crps("draws"),
        lambda c: scoringrules.crps_ensemble(c["y"], c["draws"], estimator="qd").mean(),
    ),
    "crps_normal": (
        Y.crps_normal("f", sd="sd"),
        lambda c: scoringrules.crps_normal(c["y"], c["f"], c["sd"]).mean(),
    ),
    "residual_acf": (
        Y.residual_acf("f"),
        lambda c: stattools.acf(c["f"] - c["y"], nlags=1, fft=True)[1],
    ),
}


def columns(n_rows):
    rng = np.random.default_rng(0)
    f, sd = rng.gamma(9, 3, n_rows) + 20, rng.uniform(1, 2, n_rows)
    draws = rng.normal(f[:, None], sd[:, None], (n_rows, 20))
    return {"y": rng.normal(f, sd), "f": f, "sd": sd, "lo": f - sd, "hi": f + sd, "draws": draws}


def main():
    arrays = [columns(n) for n in SIZES]
    frames = [pl.DataFrame(own) for own in arrays]
    header("Metric", "Lazy, ms", "Growth", "1,000 rows, eager", "2M rows, eager", "2M rows, lazy")
    for name, (expr, peer) in CASES.items():
        np.testing.assert_allclose(frames[0].select(expr).item(), peer(arrays[0]), rtol=1e-6)
        theirs = [best_time(lambda own=own, peer=peer: peer(own)) for own in arrays[::2]]
        eager = [best_time(lambda t=t, expr=expr: t.select(expr), 5) for t in frames[::2]]
        lazy = [best_time(t.lazy().select(expr).collect, 5) for t in frames[1:]]
        ratios = (theirs[0] / eager[0], theirs[1] / eager[1], theirs[1] / lazy[1])
        row(
            f"`{name}`",
            milliseconds(lazy[1]),
            f"{lazy[1] / lazy[0]:.1f}",
            *(f"{ratio:.{1 + (ratio < 1)}f}×" for ratio in ratios),
        )
