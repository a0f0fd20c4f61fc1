"""For each metric, made-up backtests of two models that are equally good by that metric."""

from statistics import NormalDist

import numpy as np
import polars as pl

import polars_tsmetrics as tsm
from polars_tsmetrics._expr.view import CATALOGUE

N_SERIES, HORIZON = 8, 7
Z = NormalDist().inv_cdf
COST = tsm.lower(lambda y, f: (f - pl.col("y")).abs().sum())
COMPARABLE = [
    name
    for name, metric in CATALOGUE.items()
    if metric.reads in ("window", "group", "fold")
    and metric.better
    and "options" not in metric.needs
    and (metric.better != "nearer" or metric.ideal is not None or "interval" in metric.needs)
]


def noise(rng, shape, shared=0.2):
    """Of variance 1. A part is shared by all series of a run, and lasts through a fold."""
    runs, _, cutoffs, _ = shape
    common = rng.normal(size=(runs, 1, cutoffs, 1))
    return np.sqrt(shared) * common + np.sqrt(1 - shared) * rng.normal(size=shape)


def frame(shape, **columns):
    run, series, fold, ahead = (index.ravel() for index in np.indices(shape))
    keys = {"run": run, "unique_id": series, "cutoff": 9 + HORIZON * fold}
    values = {name: v.reshape(len(run), *v.shape[4:]) for name, v in columns.items()}
    return pl.DataFrame({**keys, "ds": keys["cutoff"] + ahead + 1, **values})


def null_of(name, n_runs, n_cutoffs=13, seed=0):
    """A backtest with a `run` column, and the metric as `compare` takes it."""
    rng, shape = np.random.default_rng(seed), (n_runs, N_SERIES, n_cutoffs, HORIZON)
    signal = 100 + 12 * noise(rng, shape)
    y, needs = signal + 9 * noise(rng, shape), CATALOGUE[name].needs if name in CATALOGUE else ()
    columns = {"y": y, "base": signal + 9 * noise(rng, shape)}
    is_two_sided = name in CATALOGUE and CATALOGUE[name].better == "nearer"
    for model, side in (("A", 1), ("B", -1)):
        f = signal + 4 * noise(rng, shape)
        reach = Z(0.9) * np.hypot(9, 4) * np.exp(0.1 * noise(rng, shape))
        if name == "coverage":
            # One is as much too wide as the other is too narrow.
            reach = Z(0.9 + side * 0.02) * np.hypot(9, 4)
        elif name == "model_bias":
            f = f + np.hypot(12, 4) * Z(0.5 * 1.1**side)
        elif is_two_sided:
            f = f + side
        columns[model] = f
        if {"interval", "quantile", "quantiles"} & set(needs):
            columns |= {f"{model}-lo-80": f - reach, f"{model}-hi-80": f + reach}
        if "samples" in needs:
            columns[f"{model}-samples"] = f[..., None] + 10 * rng.normal(size=(*shape, 8))
    if name == "brier":
        columns = {n: 1 / (1 + np.exp((100 - v) / 8)) for n, v in columns.items()} | {
            "y": 1 * (y > 100)
        }
    if name == "accuracy":
        columns = {n: np.round(v / 15) for n, v in columns.items()}
    cv = frame(shape, **columns)
    history = cv["run", "unique_id"].unique().join(pl.DataFrame({"ds": range(10)}), how="cross")
    history = history.with_columns(y=100 + 15 * (pl.col("ds") % 2))
    bt = tsm.Backtest(
        cv,
        history=history,
        series=["run", "unique_id"],
        models=["A", "B"],
        baseline="base" if "baseline" in needs or name == "owa" else None,
        reference=100,
        average="pooled" if name == "a function that sums" else None,
    )
    suffix = "_80" if "interval" in needs else "_0.9" if "quantile" in needs else ""
    return bt, COST if name == "a function that sums" else name + suffix


NULLS = [*COMPARABLE, "owa", "a function that sums"]


def false_alarms(name, n_runs, n_cutoffs=13, seed=0):
    """Each run's p-value."""
    bt, metric = null_of(name, n_runs, n_cutoffs, seed)
    return bt.compare("A", "B", metric, by="run")["p_value"]


def regions(seed, worse=0.0, in_one=0.0, n_cutoffs=52):
    """Eight regions. The new errors are `worse` by a share, and in one region `in_one` more."""
    rng, shape = np.random.default_rng(seed), (1, 8, n_cutoffs, HORIZON)
    y, surprise = np.full(shape, 100.0), noise(rng, shape)
    factor = 1 + worse + in_one * (np.arange(8) == 0)[:, None, None]
    old, new = (surprise + 0.5 * noise(rng, shape) for _ in range(2))
    return tsm.Backtest(frame(shape, y=y, new=y + factor * new, old=y + old).drop("run"))


def gate_rates(n_runs, margin=0.02):
    """How often an equal challenger fails, one at the margin passes, and a bad region fails."""

    def gates(margin, **world):
        each = (regions(seed, **world) for seed in range(n_runs))
        return [bt.gate("new", "old", "mae", margin=margin, by="unique_id") for bt in each]

    equal, at_margin = gates(0), gates(margin, worse=margin)
    error = np.std([gate.table["excess"][1] / gate.table["champion"][1] for gate in at_margin])
    bad_region = gates(margin, in_one=margin + 4 * error)
    cases = ((equal, "fail"), (at_margin, "pass"), (bad_region, "fail"))
    return [np.mean([gate.outcome == outcome for gate in found]) for found, outcome in cases]
