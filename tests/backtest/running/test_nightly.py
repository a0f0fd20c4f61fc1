"""A job that runs every night gives the same as one run."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

from ...helpers.histories import DAYS, DS, SALES, Y


def recent_mean(keys, known):
    def forecast(train, future):
        level = train.drop_nulls("y").group_by(keys).agg(f=Y.tail(10).mean())
        rows = future.join(level, keys, how="left")
        return rows.with_columns(pl.col("f") + pl.col("price")) if known else rows

    return forecast


COUNTS = SALES.with_columns(y=np.random.default_rng(1).poisson(1.5, len(SALES)))
NIGHTLY = {
    "absent rows": (SALES.filter(pl.row_index() % 23 != 7), {}, ()),
    "known columns": (SALES, {}, "price"),
    "two keys": (SALES.with_columns(store=7), {"series": ["store", "unique_id"]}, ()),
    "sales table": (COUNTS.filter((Y > 0) | (pl.col("unique_id") == "a")), {"gaps": "zero"}, ()),
}


@pytest.mark.parametrize("case", NIGHTLY)
def test_thirty_nights_give_the_same_as_one_run(case, tmp_path):
    everything, settings, known = NIGHTLY[case]
    settings = {**settings, "season_length": 7}
    models = {"Recent": recent_mean(settings.get("series", "unique_id"), known)}
    nights = DAYS["ds"][80:110]
    path = tmp_path / "log.parquet"

    def learnt(bt):
        return bt.with_blend(how="fitted").with_intervals("Blend")

    issued = []
    for today in nights:
        sales = everything.filter(today >= DS)
        if known:
            sales = everything.with_columns(pl.when(today >= DS).then(Y))
        options = {"horizon": 7, "known": known, **settings}
        tonight = tsm.Backtest.run(sales, models, cutoffs=[today], **options).to_frame()
        assert tonight["y"].count() == 0 and len(tonight) == 21
        earlier = [pl.read_parquet(path)] if path.exists() else []
        pl.concat([*earlier, tonight.drop("y")]).write_parquet(path)
        bt = learnt(tsm.Backtest(pl.read_parquet(path), history=sales, **settings))
        issued.append(bt.filter(cutoff=today).to_frame())

    whole = learnt(tsm.Backtest.run(sales, models, cutoffs=nights, **options))
    assert issued[-1]["Blend-hi-95"].count() == 21
    assert_frame_equal(
        pl.concat(issued).drop("y"),
        whole.to_frame().drop("y"),
        check_row_order=False,
        check_column_order=False,
    )
    assert_frame_equal(bt.score(["mase", "coverage"]), whole.score(["mase", "coverage"]))
