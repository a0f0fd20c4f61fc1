"""What it costs to run a backtest, and to learn from one."""

from importlib.util import find_spec

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

from .harness import best_time, header, row

BASELINES = ["Naive", "SeasonalNaive", "Drift", "Mean"]
METHODS = {
    "`with_blend()`": lambda bt: bt.with_blend(),
    '`with_blend(how="median")`': lambda bt: bt.with_blend(how="median"),
    '`with_blend(how="fitted")`': lambda bt: bt.with_blend(how="fitted"),
    "`with_best()`": lambda bt: bt.with_best(),
    "`with_debiased`": lambda bt: bt.with_debiased("Mean"),
    "`with_intervals`": lambda bt: bt.with_intervals("Mean"),
}


def history(n_series, length):
    series, ds = np.divmod(np.arange(n_series * length), length)
    y = np.random.default_rng(0).normal(100, 10, len(ds))
    rows = pl.DataFrame({"unique_id": series, "ds": ds, "y": y})
    return rows.with_columns(
        pl.format("series_{}", "unique_id").alias("unique_id"), pl.col("ds").cast(pl.Date)
    )


def run(past, folds=12, horizon=28):
    return tsm.Backtest.run(
        past, horizon=horizon, folds=folds, season_length=7, baselines=BASELINES
    )


def against_statsforecast(past):
    from statsforecast import StatsForecast, models

    theirs = [
        models.Naive(),
        models.SeasonalNaive(7),
        models.RandomWalkWithDrift(alias="Drift"),
        models.HistoricAverage(alias="Mean"),
    ]

    def peer():
        return StatsForecast(theirs, freq="1d").cross_validation(
            28, past, n_windows=12, step_size=28
        )

    answers = (rows.sort("unique_id", "ds")[BASELINES] for rows in (run(past).to_frame(), peer()))
    np.testing.assert_allclose(*answers, rtol=1e-6)
    ours, other = best_time(lambda: run(past), 5), best_time(peer, 2)
    header("Work", "Ours, ms", "StatsForecast, ms", "Speed-up")
    row("Four baselines", f"{1000 * ours:,.0f}", f"{1000 * other:,.0f}", f"{other / ours:.1f}×")


def main():
    past = history(10_000, 400)
    if find_spec("statsforecast"):
        against_statsforecast(past)
    bt = run(past)
    few, many = (run(history(100, 30 + 7 * n), n, 7) for n in (300, 3000))
    board = best_time(bt.leaderboard, 5)
    header("Method", "ms", "Leaderboards", "From 300 to 3,000 cutoffs")
    for name, method in METHODS.items():
        own, small, large = (
            best_time(lambda on=on, method=method: method(on)) for on in (bt, few, many)
        )
        row(name, f"{1000 * own:,.0f}", f"{own / board:.1f}", f"{large / small:.1f}×")
