"""Taking a caller's frame, and checking the types of its columns."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Protocol

import polars as pl

from ..._expr.columns import PARSE_TIMES, is_all_finite, is_number, is_time
from ..._util.arguments import unknown
from ..._util.words import describe
from .from_pandas import from_pandas

_ARGUMENTS = (
    "actual",
    "time",
    "series",
    "cutoff",
    "issued",
    "horizon",
    "fold",
    "task",
    "model",
    "value",
)


class ArrowFrame(Protocol):
    """A frame of another library, such as pandas or PyArrow."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


def to_polars(
    frame: Any, what: str, time: str = "ds", values_name: str = "forecast"
) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    if hasattr(frame, "reset_index") and hasattr(frame, "iloc"):
        return from_pandas(frame, time, values_name)
    if hasattr(frame, "__arrow_c_stream__"):
        return pl.DataFrame(frame)
    raise TypeError(
        f"{what} must be a Polars, pandas or Arrow frame, got {type(frame).__name__}. "
        "Read a file with pl.read_csv or pl.scan_parquet, and wrap other data in pl.DataFrame."
    )


def require(schema: Collection[str], name: str, role: str) -> str:
    if name not in schema:
        remedy = f" Name the right one with {role}=." if role in _ARGUMENTS else ""
        remedy += " Or take the actuals from history=." if role == "actual" else ""
        remedy += " A pandas index needs a name: .rename_axis(...)." if role == "time" else ""
        raise ValueError(unknown(f"{role} column", name, schema) + remedy)
    return str(name)


def require_numbers(frame: pl.DataFrame, name: str, role: str) -> str:
    remedy = 'Use .cast(pl.Float64), or pl.read_csv(..., null_values="NA") for a mark like NA.'
    return _require_type(frame, name, role, is_number, f"numbers. {remedy}")


def require_times(frame: pl.DataFrame, name: str, role: str) -> str:
    expected = f"dates, datetimes or step numbers. {PARSE_TIMES}"
    return _require_type(frame, name, role, is_time, expected)


def dtype_of(frame: pl.DataFrame, name: str) -> pl.DataType | None:
    # A wide frame's whole schema is slow to build.
    values = frame.get_column(name, default=None)
    return None if values is None else values.dtype


def _require_type(
    frame: pl.DataFrame, name: str, role: str, fits: Callable[[pl.DataType], bool], expected: str
) -> str:
    if (dtype := dtype_of(frame, name)) is None:
        require(frame.columns, name, role)
    elif not fits(dtype):
        example = frame.get_column(name).drop_nulls().first()
        raise TypeError(
            f"{role} column {name!r} has type {dtype}, with values such as {example!r}, "
            f"but must hold {expected}"
        )
    return str(name)


def no_rows(what: str) -> ValueError:
    return ValueError(f"there are no rows in {what}. Check the filters that made it.")


def without_null_keys(rows: pl.DataFrame, keys: Sequence[str], what: str) -> pl.DataFrame:
    """Drop the blank lines of a file, and raise on any other null or NaN in a key."""
    if all(is_all_finite(rows.get_column(key)) for key in keys):
        return rows
    rows = rows.remove(pl.all_horizontal(pl.all().is_null()))
    row = rows.select(keys).fill_nan(None).filter(pl.any_horizontal(pl.all().is_null())).head(1)
    for name in row.columns:
        if row[name].has_nulls():
            raise ValueError(
                f"key column {name!r} of {what} has a null, at {describe(row)}. "
                f"Fill it in, or drop such rows with .drop_nulls({name!r})."
            )
    return rows
