"""Numbering the series, and finding those numbers in another frame."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ..._expr.columns import columns_of, engine_for, frame_of, is_text
from ..column_names import ID


def list_series(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Each series once, in the order of its keys, with its `ID`."""
    if not keys:
        return pl.DataFrame({ID: [0]}, {ID: pl.UInt32})
    distinct = columns_of(rows, keys)
    if len(keys) > 1 or not (key := distinct.to_series()).is_sorted():
        distinct = distinct.lazy().unique().sort(keys).collect(engine=engine_for(rows))
    else:
        distinct = frame_of([key[:1].append(key[1:].filter(key[1:] != key[:-1])).rechunk()])
    return distinct.with_row_index(ID)


def series_ids(rows: pl.DataFrame, series: pl.DataFrame) -> pl.Series:
    """The `ID` of each row; null for a series that is not listed."""
    keys = series.columns[1:]
    if not keys:
        return pl.Series(ID, np.zeros(len(rows), np.uint32))
    rows = columns_of(rows, keys)
    listed = frame_of([series[ID], *(_as_type(series[key], rows[key].dtype) for key in keys)])
    if rows.equals(columns_of(listed, keys)):
        return series[ID]
    if rows.dtypes == [pl.String] and len(rows) > 4 * len(series):
        # Twice as fast as a join, once the Enum is built.
        place = pl.first().cast(pl.Enum(listed[keys[0]]), strict=False).to_physical()
        found = rows.lazy().select(place.cast(pl.UInt32).alias(ID))
    else:
        found = rows.lazy().join(listed.lazy(), keys, how="left", maintain_order="left").select(ID)
    return found.collect(engine=engine_for(rows)).to_series()


def _as_type(ours: pl.Series, theirs: pl.DataType) -> pl.Series:
    """A series column of the forecasts, in another frame's type; null for an id it cannot hold."""
    if ours.dtype == theirs:
        return ours
    if is_text(ours.dtype) and is_text(theirs):
        return ours.cast(pl.String).cast(theirs, strict=False)
    if ours.dtype.is_integer() and theirs.is_integer():
        return ours.cast(theirs, strict=False)
    raise TypeError(
        f"series column {ours.name!r} is {ours.dtype} in the forecasts but {theirs} in the other "
        "frame. Cast both to one type, as with .cast(pl.String)."
    )
