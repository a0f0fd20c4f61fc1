"""Peak memory on Parquet files larger than anyone would load, and the size of large charts."""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

from .harness import header, in_new_process, row, with_peak

SERIES, FILES = 100_000, 40
POINT = ["mae", "rmse", "smape", "bias", "wape"]


def write(folder, name, times, by_time=False):
    """A panel in 40 files, sorted by series or by time."""
    rng = np.random.default_rng(0)
    ids = pl.Series([f"series_{i:05}" for i in range(SERIES)])
    for part, rows in enumerate(np.array_split(np.arange(SERIES * len(times)), FILES)):
        step, series = np.divmod(rows, SERIES) if by_time else np.divmod(rows, len(times))[::-1]
        y = rng.uniform(50, 150, len(rows)).round(1)
        columns = {
            "unique_id": ids[series],
            "ds": times[0] + step,
            "y": y,
            "f": y + rng.integers(-9, 9, len(y)),
        }
        pl.DataFrame(columns).write_parquet(folder / f"{name}-{part:02}.parquet")


def scan(folder, name):
    return pl.scan_parquet(folder / f"{name}-*.parquet")


def expressions(folder):
    metrics = [getattr(tsm.actual("y"), name)("f") for name in POINT]
    return scan(folder, "series").group_by("unique_id").agg(metrics)


def by_series(folder):
    return tsm.Backtest(scan(folder, "series")).score(POINT)


def by_time(folder):
    return tsm.Backtest(scan(folder, "time")).score(POINT)


def mase(folder):
    history = scan(folder, "history")
    return tsm.Backtest(scan(folder, "forecasts"), history=history, season_length=7).score("mase")


def mase_unsorted(folder):
    history = scan(folder, "time").filter(pl.col("ds") < 1000)
    return tsm.Backtest(scan(folder, "forecasts"), history=history, season_length=7).score("mase")


def measure(query, folder):
    start = time.perf_counter()
    scores, _, peak = with_peak(lambda: query(folder).collect())
    assert len(scores) == SERIES and not any(scores.null_count().row(0))
    return time.perf_counter() - start, peak


def main():
    cases = {
        "Five point metrics on 200M rows, expressions": expressions,
        "The same through `Backtest.score`": by_series,
        "The same, on files sorted by time": by_time,
        "`mase` with a 100M-row history": mase,
        "The same, history sorted by time": mase_unsorted,
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_new_process(write, folder, "series", range(2000))
        in_new_process(write, folder, "time", range(2000), True)
        in_new_process(write, folder, "history", range(1000))
        in_new_process(write, folder, "forecasts", range(1000, 1028))
        header("Work", "Seconds", "Peak of the process, GB")
        for work, query in cases.items():
            seconds, peak = in_new_process(measure, query, folder)
            row(work, f"{seconds:.1f}", f"{peak / 1e9:.2f}")
