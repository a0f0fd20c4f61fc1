"""How often drift alarms are false and how soon they come, and what they cost."""

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

from ..helpers import streams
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
    wild = changed["ten times the error"].copy()
    wild[:, 100] = 100_000
    for name, errors in {**changed, "the same, after one error of 100,000": wild}.items():
        kind = "bias" if "bias" in name else "error"
        alarms = nightly(log_of(50, 50 + errors), nights=range(CHANGE, CHANGE + 30))[kind]
        row(name, kind, f"{streams.delay(alarms):.0f}")
    errors = streams.errors("normal", STREAMS)
    errors[:, 30:] += 10
    alarms = nightly(log_of(50, 50 + errors), nights=[44, 89, 199])["error"]
    header("30 good days, then a bias of 10 s.d.", "In alarm after 15 days", "60", "170")
    row("error", *(f"{share:.0%}" for share in alarms.mean(axis=0)))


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
    costs()
