"""How often drift alarms are false and how soon they come, and what they cost."""

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

from ..helpers import planted, streams
from ..helpers.streams import CHANGE, YEAR, log_of, nightly
from .harness import best_time, header, row, with_peak

STREAMS = 400


def rates():
    def shares(alarms):
        return (f"{own.any(axis=1).mean():.1%}" for own in alarms.values())

    header("Errors that do not change", "Metric", "Error alarm", "Bias alarm")
    for kind in streams.KINDS:
        row(kind, "`mae`", *shares(nightly(log_of(50, 50 + streams.errors(kind, STREAMS)))))
    for kind in streams.SALES:
        log, nights = streams.sales(kind, STREAMS)
        row(kind, "`wape`", *shares(nightly(log, "wape", nights)))


def delays():
    header("Change", "Alarm", "Median days")
    changed = {name: streams.changed(name, STREAMS) for name in streams.CHANGES}
    changed["three times the error"] = changed["errors double"].copy()
    changed["three times the error"][:, CHANGE:] *= 1.5
    wild = changed["ten times the error"].copy()
    wild[:, 100] = 100_000
    for name, errors in {**changed, "the same, after one error of 100,000": wild}.items():
        kind = "bias" if "bias" in name else "error"
        alarms = nightly(log_of(50, 50 + errors), nights=range(CHANGE, CHANGE + 40))[kind]
        row(name, kind, f"{streams.delay(alarms):.0f}")
    y = 50 + streams.errors("normal", STREAMS)
    day = np.arange(y.shape[1])
    header("Forecasts of 0", "In alarm")
    for later in (7, 60, 170):
        alarms = nightly(log_of(y, 50 * (day < 15)), nights=[14 + later])["error"]
        row(f"{later} periods after only 15 good ones", f"{alarms.mean():.0%}")
    alarms = nightly(log_of(y, 50 * ((day < 200) | (day % 7 > 0))), nights=[220])
    row("On one day in seven, for three weeks", f"{(alarms['error'] | alarms['bias']).mean():.0%}")


def planted_truths():
    header("Planted", "Backtests", "All verdicts right")
    cells = list(planted.cells(doors_per_cell=len(planted.DOORS)))
    for name, plant in planted.PLANTS.items():
        own = [(shape, plant, *door) for shape, which, *door in cells if which == name]
        is_right = [not planted.wrong_verdicts(*cell, seed) for cell in own for seed in (11, 12)]
        row(name, len(is_right), f"{np.mean(is_right):.1%}")


def daily_log(n_series):
    series, day = np.divmod(np.arange(n_series * YEAR), YEAR)
    y, miss = np.random.default_rng(0).normal(size=(2, len(day)))
    log = pl.DataFrame({"unique_id": series, "ds": day, "y": 50 + y, "f": 50 + y + miss})
    return tsm.Backtest(log.with_columns(pl.col("ds").cast(pl.Date)), horizon=1)


def costs():
    bt = daily_log(30_000)
    board = best_time(bt.leaderboard)
    header("Call", "ms", "Leaderboards", "Peak of the process, GB")
    for name, call in {
        "`drift` by series": lambda: bt.drift(by="unique_id"),
        "`explain`": bt.explain,
    }.items():
        seconds = best_time(call)
        row(
            name,
            f"{1000 * seconds:,.0f}",
            f"{seconds / board:.1f}",
            f"{with_peak(call)[2] / 1e9:.1f}",
        )


def main():
    delays()
    rates()
    planted_truths()
    costs()
