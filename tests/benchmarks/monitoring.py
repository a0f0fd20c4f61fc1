"""How often drift alarms are false and how soon they come, beside two other rules; their cost."""

from importlib.util import find_spec

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

from ..backtest.streams import CHANGE, CHANGES, KINDS, PAST, YEAR, changed, delay, errors, nightly
from .harness import best_time, header, row, with_peak

STREAMS = 1000


def three_sigma(streams):
    """Each week's MAE against the mean and three standard deviations of the first weeks'."""
    weeks = (
        np.abs(streams[:, : streams.shape[1] // 7 * 7]).reshape(len(streams), -1, 7).mean(axis=2)
    )
    past, alarms = weeks[:, : PAST // 7], np.zeros(streams.shape, bool)
    alarms[:, 6::7] = weeks > (past.mean(axis=1) + 3 * past.std(axis=1))[:, None]
    return alarms[:, PAST:]


def adwin(streams):
    from river.drift import ADWIN

    def alarms(stream):
        detector = ADWIN()
        return [
            detector.update(size) or detector.drift_detected for size in np.abs(stream).tolist()
        ]

    return np.array([alarms(stream) for stream in streams], bool)[:, PAST:]


RULES = {
    "`drift`, error": lambda streams: nightly(streams, "error"),
    "`drift`, bias": lambda streams: nightly(streams, "bias"),
    "3 s.d. on weekly MAE": three_sigma,
    **({"river's ADWIN": adwin} if find_spec("river") else {}),
}


def rates():
    header("Years with a false alarm, on errors that are", *RULES)
    for kind in KINDS:
        row(
            kind,
            *(f"{rule(errors(kind, STREAMS)).any(axis=1).mean():.1%}" for rule in RULES.values()),
        )
    for name in CHANGES:
        days = (delay(rule(changed(name, STREAMS))[:, CHANGE - PAST :]) for rule in RULES.values())
        row(f"**Days to find:** {name}", *(f"{n:.0f}" if np.isfinite(n) else "–" for n in days))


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
    rates()
    costs()
