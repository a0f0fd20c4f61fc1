"""Score Parquet partitions on a Dask cluster, and check the result against a single machine.

Each partition holds whole series, so each worker scores its own and the results are stacked.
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

PARTITIONS, SERIES_EACH, LENGTH, HORIZON = 4, 500, 120, 14


def write_partition(folder: Path, number: int) -> None:
    rng = np.random.default_rng(number)
    ids, ds = np.divmod(np.arange(SERIES_EACH * LENGTH), LENGTH)
    y = 100 + rng.normal(size=(SERIES_EACH, LENGTH)).cumsum(axis=1).ravel()
    history = pl.DataFrame({"unique_id": number * SERIES_EACH + ids, "ds": ds, "y": y})
    is_past = pl.col("ds") < LENGTH - HORIZON
    past = pl.col("y").filter(is_past)
    forecasts = history.with_columns(
        Naive=past.last().over("unique_id"), Mean=past.mean().over("unique_id")
    )
    history.write_parquet(folder / f"history-{number}.parquet")
    forecasts.remove(is_past).write_parquet(folder / f"forecasts-{number}.parquet")


def score(folder: Path, partition: int | str) -> pl.DataFrame:
    bt = tsm.Backtest(
        pl.scan_parquet(folder / f"forecasts-{partition}.parquet"),
        history=pl.scan_parquet(folder / f"history-{partition}.parquet"),
    )
    return bt.score(["mae", "smape", "mase"]).collect()


def main() -> None:
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with tempfile.TemporaryDirectory() as name, cluster, Client(cluster) as client:
        folder = Path(name)
        for number in range(PARTITIONS):
            write_partition(folder, number)
        jobs = [client.submit(score, folder, number) for number in range(PARTITIONS)]
        scores = pl.concat(client.gather(jobs)).sort("unique_id", "model")
        assert_frame_equal(scores, score(folder, "*"), rel_tol=1e-12)
    print(scores.group_by("model").agg(pl.col("mae", "smape", "mase").mean()).sort("mase"))
    print(f"The cluster's {len(scores):,} scores match those of a single machine.")


if __name__ == "__main__":
    main()
