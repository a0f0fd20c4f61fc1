"""Frames to draw, and one chart of each kind."""

import numpy as np
import polars as pl

import polars_tsmetrics as tsm
from polars_tsmetrics import plot

from .frames import make

CV, HISTORY = make(cutoffs=range(10, 24))
PANEL = CV.filter(pl.col("ds") == pl.col("cutoff") + 1).drop("cutoff")
BT = tsm.Backtest(CV, history=HISTORY, baseline="c")
CURVES = pl.DataFrame(
    {
        "run": ["slow"] * 4 + ["fast"] * 4,
        "train": [9, 7, 5, 4, 9, 2, 1, 1],
        "test": [9, 8, 7, 6, 9, 3, 4, 5],
    }
)
COSTS = pl.DataFrame({"name": list("abcde"), "cost": [1, 2, 3, 2, 1], "mae": [5, 3, 4, 3, 6]})
FAILING = pl.DataFrame({"ds": range(90), "y": 10, "f": [9, 11] * 40 + [0] * 10})
EVENTS = PANEL.select(
    "unique_id", "ds", pl.col("a", "b").rank() / len(PANEL), y=pl.row_index() % 3 == 0
)
CHARTS = {
    "prediction": (lambda: plot.prediction(PANEL, ["a", "b"]), ["line", "area"]),
    "of a backtest": (lambda: plot.prediction(BT), ["line", "area", "rule"]),
    "windowed_error": (lambda: plot.windowed_error(PANEL, ["a", "b"], 3, "smape"), ["line"]),
    "streak": (lambda: plot.streak(PANEL, ["a", "b"], "c"), ["line", "rule"]),
    "dashboard": (lambda: plot.dashboard(CV.lazy(), ["a", "b"], "3i"), ["line", "area", "rule"]),
    "residuals": (lambda: plot.residuals(PANEL, ["a", "b"]), ["line", "rule", "rect"]),
    "leaderboard": (lambda: plot.leaderboard(BT, "mase"), ["rect", "text"]),
    "by_horizon": (lambda: plot.by_horizon(BT, "mase"), ["line"]),
    "differences": (lambda: plot.differences(BT), ["symbol", "rule"]),
    "pit": (lambda: plot.pit(BT), ["line", "rule"]),
    "calibration": (lambda: plot.calibration(BT), ["line", "symbol"]),
    "reliability": (lambda: plot.calibration(tsm.Backtest(EVENTS)), ["line", "symbol"]),
    "convergence": (lambda: plot.convergence(CURVES, ["train", "test"], run="run"), ["line"]),
    "drift": (lambda: plot.drift(tsm.Backtest(FAILING, horizon=1)), ["line", "rect"]),
    "explain": (lambda: plot.explain(BT, model="c"), ["rect", "text"]),
    "grid": (lambda: plot.streak(PANEL, ["a", "b"], "c", columns=2), ["line", "rule"]),
    "tradeoff": (lambda: plot.tradeoff(COSTS, "cost", "mae", "name"), ["symbol", "text"]),
}


LONG = [f"lightgbm_tweedie_lags_7_14_28_deep_variant_{i:02}" for i in range(12)]


def many_models():
    rng = np.random.default_rng(0)
    cv = CV.select("unique_id", "cutoff", "ds", "y")
    for i, name in enumerate(LONG):
        point = cv["y"] * rng.normal(1, 0.2 / (i + 1), len(cv))
        cv = cv.with_columns(
            **{name: point, f"{name}-lo-80": 0.9 * point, f"{name}-hi-80": 1.1 * point}
        )
    return cv


def noise(n_series, length, models=("f",)):
    rng, size = np.random.default_rng(0), n_series * length
    ids, ds = np.divmod(np.arange(size), length)
    return pl.DataFrame(
        {"unique_id": ids, "ds": ds, **{n: rng.normal(size=size) for n in ("y", *models)}}
    )


def values(points):
    return [value for _, value in points]


RISING = pl.DataFrame({"unique_id": ["a"] * 1000 + ["b"] * 1000, "ds": [*range(1000)] * 2})
RISING = RISING.with_columns(y="ds", f=pl.col("ds") + 1, g=pl.col("ds") - 1)
