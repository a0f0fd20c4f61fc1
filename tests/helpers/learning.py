"""Backtests for models to learn from."""

import polars as pl

from .simulated import World

CV = World(4, 30, spacing=2, horizon=5, size_spread=1).draw(0).with_columns(C=pl.col("A") * 1.004)
Y = pl.col("y")


def steady(**models):
    """Two series of 100, forecast one step ahead."""
    rows = pl.DataFrame({"unique_id": ["a", "b"]}).join(
        pl.DataFrame({"ds": range(80)}), how="cross"
    )
    return rows.with_columns(cutoff=pl.col("ds") - 1, y=100.0, **models)
