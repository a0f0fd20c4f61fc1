"""Numbering the series, and finding those numbers in another frame."""

from collections.abc import Sequence

import polars as pl

from .._expr.columns import is_text
from .columns import ID


def list_series(groups: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Each series once, in order, with its `ID`."""
    if not keys:
        return pl.DataFrame({ID: [0]}, {ID: pl.UInt32})
    return groups.select(keys).unique(maintain_order=True).sort(keys).with_row_index(ID)


def numbered(table: pl.DataFrame, series: pl.DataFrame) -> pl.DataFrame:
    """`with_ids` for a table of series or folds, which often lists just the series."""
    keys = series.drop(ID).columns
    if keys and table.select(keys).equals(series.select(keys)):
        return table.with_columns(series[ID])
    return with_ids(table.lazy(), series).collect()


def with_ids(frame: pl.LazyFrame, series: pl.DataFrame) -> pl.LazyFrame:
    """Add `ID`, which is null for a series that is not listed. `series` counts up without a gap."""
    keys, schema = series.drop(ID).columns, frame.collect_schema()
    if not keys:
        return frame.with_columns(pl.lit(0, pl.UInt32).alias(ID))
    listed = series.with_columns(_as_type(key, series.schema[key], schema[key]) for key in keys)
    if len(keys) == 1 and schema[keys[0]] == pl.String:
        # Twice as fast as a join.
        place = pl.col(keys[0]).cast(pl.Enum(listed[keys[0]]), strict=False).to_physical()
        return frame.with_columns((place.cast(pl.UInt32) + listed[ID][0]).alias(ID))
    return frame.join(listed.lazy(), keys, how="left", maintain_order="left")


def _as_type(name: str, ours: pl.DataType, theirs: pl.DataType) -> pl.Expr:
    """A series column of the forecasts, in the history's type; null for an id it cannot hold."""
    if ours == theirs:
        return pl.col(name)
    if is_text(ours) and is_text(theirs):
        return pl.col(name).cast(pl.String).cast(theirs, strict=False)
    if ours.is_integer() and theirs.is_integer():
        return pl.col(name).cast(theirs, strict=False)
    raise TypeError(
        f"series column {name!r} is {ours} in the forecasts but {theirs} in the history. "
        "Cast both to one type, as with .cast(pl.String)."
    )
