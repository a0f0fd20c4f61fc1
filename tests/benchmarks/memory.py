"""Peak memory on Parquet files larger than anyone would load."""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

from .harness import header, in_new_process, row, with_peak

SERIES, FILES = 100_000, 40
POINT = ["mae", "rmse", "smape", "bias", "wape"]


def write(folder, name, times):
    """A panel in 40 files, each with whole series."""
    rng = np.random.default_rng(0)
    ids = pl.Series([f"series_{i:05}" for i in range(SERIES)])
    for part, rows in enumerate(np.array_split(np.arange(SERIES * len(times)), FILES)):
        series, step = np.divmod(rows, len(times))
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
    return len(scan(folder, "series").group_by("unique_id").agg(metrics).collect())


def joined(backtests, metrics):
    table = tsm.ScoreTable.concat(bt.score_table(metrics) for bt in backtests)
    return table.leaderboard()["n_series"].item()


def by_file(folder):
    files = sorted(folder.glob("series-*.parquet"))
    return joined((tsm.Backtest(pl.scan_parquet(file)) for file in files), POINT)


def mase(folder):
    files = zip(
        *(sorted(folder.glob(f"{name}-*")) for name in ("forecasts", "history")), strict=True
    )
    backtests = (
        tsm.Backtest(pl.scan_parquet(cv), history=pl.scan_parquet(history), season_length=7)
        for cv, history in files
    )
    return joined(backtests, "mase")


def measure(query, folder):
    start = time.perf_counter()
    n_series, _, peak = with_peak(lambda: query(folder))
    assert n_series == SERIES
    return time.perf_counter() - start, peak


def main():
    cases = {
        "Five point metrics on 200M rows, expressions": expressions,
        "The same, with a `Backtest` for each of 40 files": by_file,
        "`mase` with a 100M-row history, likewise": mase,
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_new_process(write, folder, "series", range(2000))
        in_new_process(write, folder, "history", range(1000))
        in_new_process(write, folder, "forecasts", range(1000, 1028))
        header("Work", "Seconds", "Peak of the process, GB")
        for work, query in cases.items():
            seconds, peak = in_new_process(measure, query, folder)
            row(work, f"{seconds:.1f}", f"{peak / 1e9:.2f}")
