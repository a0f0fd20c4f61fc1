"""Plans stay lazy: pushdown reaches the scan, and they run in another process."""

import subprocess
import sys

import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

from ..helpers.frames import Source, make

CV, HISTORY = make()
Y = tsm.actual("y")


@pytest.fixture
def scans(tmp_path):
    for name, frame in {"cv": CV, "history": HISTORY}.items():
        frame.write_parquet(tmp_path / f"{name}.parquet")
    return [pl.scan_parquet(tmp_path / f"{name}.parquet") for name in ("cv", "history")]


def test_an_expression_reads_only_the_columns_and_rows_that_it_needs():
    source = Source(CV)
    scores = source.scan().group_by("unique_id").agg(Y.mae("a"), Y.r2("a"))
    assert len(scores.filter(pl.col("unique_id") == "s1").collect()) == 1
    assert source.reads == [({"unique_id", "y", "a"}, len(CV.filter(unique_id="s1")))]


def test_a_backtest_scans_each_source_once_for_all_its_questions(tmp_path):
    sources = Source(CV), Source(HISTORY)
    bt = tsm.Backtest(sources[0].scan(), history=sources[1].scan())
    results = bt.score("mase", by="horizon"), bt.leaderboard("smape"), bt.to_frame()
    assert all(isinstance(result, pl.LazyFrame) and len(result.collect()) for result in results)
    bt.aggregate([]).contenders()
    bt.report(tmp_path / "report.html")
    assert [len(source.reads) for source in sources] == [1, 1]


def test_plans_give_the_same_answer_in_another_process(scans, tmp_path):
    cv, history = scans
    bt = tsm.Backtest(cv, history=history, baseline="c")
    windows = [
        Y.rolling(130, min_samples=1).mae("a"),
        Y.rolling("3i", by="ds").weighted("c").r2("a"),
    ]
    queries = [
        cv.group_by("unique_id")
        .agg(Y.smape(cs.by_name("a", "b")), Y.ljung_box("a", lags=2))
        .sort("unique_id"),
        cv.select(
            metric.over("unique_id", "cutoff") for metric in [*windows, Y.winning_streak("a")]
        ),
        bt.score(["mase", "coverage"], by="horizon"),
        bt.leaderboard(["owa", "direction_accuracy"]),
    ]
    for number, query in enumerate(queries):
        query.serialize(tmp_path / f"{number}.plan")
    worker = """
import pathlib, polars as pl
for plan in pathlib.Path().glob("*.plan"):
    pl.LazyFrame.deserialize(plan).sink_ipc(plan.with_suffix(".arrow"))
"""
    subprocess.run([sys.executable, "-c", worker], cwd=tmp_path, check=True)
    for number, query in enumerate(queries):
        assert_frame_equal(
            pl.read_ipc(tmp_path / f"{number}.arrow"), query.collect(), rel_tol=1e-12
        )
