"""Taking a caller's frame, and naming its columns safely."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Protocol, TypeAlias

import polars as pl

from .._expr.arguments import unknown
from .._expr.columns import PARSE_TIMES, is_number, is_time

Frame: TypeAlias = pl.DataFrame | pl.LazyFrame


class ArrowFrame(Protocol):
    """A frame of another library, such as pandas or PyArrow."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


def to_polars(frame: Any, what: str) -> Frame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame
    if hasattr(frame, "reset_index") and hasattr(frame, "columns"):
        named = [name for name in frame.index.names if name is not None and name not in frame]
        return pl.DataFrame(frame.reset_index(named) if named else frame)
    if hasattr(frame, "__arrow_c_stream__"):
        return pl.DataFrame(frame)
    raise TypeError(
        f"{what} must be a Polars, pandas or Arrow frame, got {type(frame).__name__}. "
        "Read a file with pl.read_csv or pl.scan_parquet, and wrap other data in pl.DataFrame."
    )


def like(source: Frame, rows: pl.LazyFrame) -> Frame:
    """The rows, lazy only if the source is."""
    return rows if isinstance(source, pl.LazyFrame) else rows.collect()


def without_blank_rows(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.remove(pl.all_horizontal(pl.all().is_null()))


def as_list(names: str | Iterable[str] | None) -> list[str]:
    """One name or several, each once."""
    if isinstance(names, pl.Expr):
        raise TypeError("expected column names, got an expression. Pass df.select(...).columns.")
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def column(name: str) -> pl.Expr:
    """The column of exactly this name, even if `pl.col` would read the name as a pattern."""
    return pl.col(f"^{pl.escape_regex(name)}$" if is_pattern(name) else name)


def over(expr: pl.Expr, keys: Sequence[str]) -> pl.Expr:
    return expr.over(keys) if keys else expr


def require(schema: Collection[str], name: str, role: str) -> str:
    if name not in schema:
        settable = role in ("actual", "time", "series", "cutoff", "issued", "model", "value")
        remedy = f" Name the right one with {role}=." if settable else ""
        remedy += " Or take the actuals from history=." if role == "actual" else ""
        remedy += " A pandas index needs a name: .rename_axis(...)." if role == "time" else ""
        raise ValueError(unknown(f"{role} column", name, schema) + remedy)
    return str(name)


def require_numbers(frame: pl.LazyFrame, name: str, role: str) -> str:
    remedy = 'Use .cast(pl.Float64), or pl.read_csv(..., null_values="NA") for a mark like NA.'
    return _require_type(frame, name, role, is_number, f"numbers. {remedy}")


def require_times(frame: pl.LazyFrame, name: str, role: str) -> str:
    if "pandas.period" in str(frame.collect_schema().get(name)):
        raise TypeError(
            f"{role} column {name!r} holds pandas periods. Convert it with .dt.to_timestamp(), "
            "or an index with .to_timestamp()."
        )
    expected = f"dates, datetimes or step numbers. {PARSE_TIMES}"
    return _require_type(frame, name, role, is_time, expected)


def _require_type(
    frame: pl.LazyFrame, name: str, role: str, fits: Callable[[pl.DataType], bool], expected: str
) -> str:
    schema = frame.collect_schema()
    if not fits(schema[require(schema, name, role)]):
        example = frame.select(column(name)).drop_nulls().head(1).collect().to_series().first()
        raise TypeError(
            f"{role} column {name!r} has type {schema[name]}, with values such as {example!r}, "
            f"but must hold {expected}"
        )
    return str(name)
