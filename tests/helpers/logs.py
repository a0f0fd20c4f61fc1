"""Logs of daily forecasts, with and without a fault."""

from datetime import date

import numpy as np
import polars as pl

from . import streams

START, Y = date(2024, 1, 1), pl.col("y")
DAY = (pl.col("ds") - START).dt.total_days()


def log_of(errors):
    ids, day = np.indices(errors.shape).reshape(2, -1)
    rows = pl.DataFrame({"unique_id": ids, "ds": day, "y": 50.0, "f": 50 + errors.ravel()})
    return rows.with_columns(ds=pl.duration(days="ds") + START)


NOISE = np.random.default_rng(0).normal(0, 0.1, (20, 300))
STEADY = streams.log_of(100 * (1 + NOISE), 100.0)
