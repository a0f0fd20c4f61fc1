"""One of each kind of chart, for the hosts to show. The dashboard is larger than they can take."""

import numpy as np
import polars as pl

import polars_tsmetrics as tsm
from polars_tsmetrics import plot

from .charts import CHARTS, LONG, many_models
from .frames import make

TITLES = [
    "Actual and forecast: Łódź",
    "Actual and forecasts: s0",
    "Errors: s0",
    "Models ranked by MASE",
    "Gap to",
    "MASE by horizon step",
    "Interval calibration",
    "Reliability of the probabilities",
    "Where the actuals fell",
    "leans",
    "Convergence",
    "MAE over the last",
    "Winning streak",
    "Drift of f",
    "Cost against quality",
    "Actual and forecasts",
    "Actual and forecasts",
]


def charts():
    cv, history = make(cutoffs=range(10, 24))
    bt = tsm.Backtest(cv, history=history, baseline="c")
    ids, ds = np.divmod(np.arange(200_000), 1000)
    y, f = np.random.default_rng(0).normal(size=(2, len(ids)))
    large = pl.DataFrame({"unique_id": ids, "ds": ds, "y": y, "f": f})
    large = large.with_columns(pl.format("Łódź – {}", "unique_id"))
    curves = pl.DataFrame({"train": [3, 2, 1], "test": [3, None, 2]})
    made = [
        plot.dashboard(large, "f", 28),
        plot.prediction(bt),
        plot.residuals(bt),
        plot.leaderboard(bt),
        plot.differences(bt),
        plot.by_horizon(bt),
        plot.calibration(bt),
        CHARTS["reliability"][0](),
        plot.pit(bt),
        plot.explain(bt),
        plot.convergence(curves, ["train", "test"]),
        plot.windowed_error(bt),
        plot.streak(bt),
        CHARTS["drift"][0](),
        CHARTS["tradeoff"][0](),
        plot.prediction(bt, columns=3),
        plot.prediction(tsm.Backtest(many_models()), LONG),
    ]
    # marimo would draw on a canvas, whose layout cannot be read.
    return [chart.properties(usermeta={"embedOptions": {"renderer": "svg"}}) for chart in made]
