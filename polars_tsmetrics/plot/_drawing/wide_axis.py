"""Axes for costs and losses, which may span orders of magnitude."""

from typing import Any

import altair as alt
import polars as pl

from .._chart_data import ArrowFrame, to_polars
from .encodings import numbers


def read_frame(
    df: pl.DataFrame | pl.LazyFrame | ArrowFrame, elapsed: str | None
) -> tuple[pl.DataFrame, str]:
    """The frame, with a Duration column `elapsed` in seconds, and that column's title."""
    frame = to_polars(df, "the frame")
    if frame.is_empty():
        raise ValueError("there are no rows in the frame. Check the filters that made it.")
    if elapsed is None or frame.schema.get(elapsed) != pl.Duration:
        return frame, elapsed or "step"
    return frame.with_columns(
        frame[elapsed].dt.total_seconds(fractional=True)
    ), f"{elapsed} (seconds)"


def is_log(values: pl.Series) -> bool:
    """Whether the values are positive, and span orders of magnitude."""
    return bool(
        values.to_frame("v").select(pl.min("v").gt(0) & pl.max("v").gt(50 * pl.min("v"))).item()
    )


def wide_axis(values: pl.Series, title: str, padding: int) -> dict[str, Any]:
    """The `axis` and `scale` of a channel."""
    if is_log(values):
        scale = alt.Scale(type="log", nice=False, padding=padding)
        return {"axis": numbers(f"{title} (log scale)"), "scale": scale}
    return {"axis": numbers(title), "scale": alt.Scale(zero=False, nice=False, padding=padding)}
