"""Rank and test models on a Dask cluster, and check the verdict against a single machine's.

Each partition holds whole series. A worker turns its own into a small `ScoreTable`, and the joined
table gives the leaderboard, the p-values and the contenders.
Needs pip install ".[dask]". The cluster here is local; for a real one, give `Client` the
scheduler's address and keep the files where every worker can read them.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from dask.distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

PARTITIONS, SERIES_EACH, LENGTH, HORIZON, FOLDS = 4, 250, 200, 7, 12
METRICS = ["mase", "wape", "pct_bias"]


def write_partition(folder: Path, number: int) -> None:
    rng = np.random.default_rng(number)
    ids, ds = np.divmod(np.arange(SERIES_EACH * LENGTH), LENGTH)
    level = 100 + 0.25 * rng.normal(size=(SERIES_EACH, LENGTH)).cumsum(axis=1).ravel()
    y = level + rng.normal(size=len(level))
    history = pl.DataFrame({"unique_id": number * SERIES_EACH + ids, "ds": ds, "y": y})
    means = {f"Mean{n}": pl.col("y").rolling_mean(n).over("unique_id") for n in (6, 7, 28)}
    made = history.select("unique_id", cutoff="ds", Naive="y", **means)
    first_target = LENGTH - FOLDS * HORIZON
    targets = history.filter(pl.col("ds") >= first_target).with_columns(
        cutoff=pl.col("ds") - (pl.col("ds") - first_target) % HORIZON - 1
    )
    history.write_parquet(folder / f"history-{number}.parquet")
    targets.join(made, ["unique_id", "cutoff"]).write_parquet(folder / f"cv-{number}.parquet")


def backtest(folder: Path, partition: int | str) -> tsm.Backtest:
    return tsm.Backtest(
        pl.scan_parquet(folder / f"cv-{partition}.parquet"),
        history=pl.scan_parquet(folder / f"history-{partition}.parquet"),
        baseline="Naive",
    )


def score_table(folder: Path, partition: int) -> tsm.ScoreTable:
    return backtest(folder, partition).score_table(METRICS)


def main() -> None:
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with tempfile.TemporaryDirectory() as name, cluster, Client(cluster) as client:
        folder = Path(name)
        for number in range(PARTITIONS):
            write_partition(folder, number)
        jobs = [client.submit(score_table, folder, number) for number in range(PARTITIONS)]
        table, whole = tsm.ScoreTable.concat(client.gather(jobs)), backtest(folder, "*")

    assert_frame_equal(table.leaderboard(), whole.leaderboard(METRICS).collect(), rel_tol=1e-9)
    assert_frame_equal(table.pairwise(), whole.pairwise("mase"), rel_tol=1e-6, abs_tol=0)
    assert table.contenders() == whole.contenders("mase")
    print(table.leaderboard())
    print(table.pairwise().filter(model=table.contenders()[0]))
    print(f"Contenders: {', '.join(table.contenders())}.")
    print("The cluster's ranks, p-values and contenders match those of a single machine.")


if __name__ == "__main__":
    main()
