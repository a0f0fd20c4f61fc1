"""Turn what a caller passes as a column into an expression of a checked type."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from typing import Literal, TypeAlias

import polars as pl

from .._util.arguments import finite, unknown

IntoColumn: TypeAlias = str | Sequence[str] | pl.Expr | int | float
Names: TypeAlias = str | Sequence[str] | pl.Expr | None
Typed: TypeAlias = tuple[pl.Expr, pl.DataType]
_SCHEMA: ContextVar[Mapping[str, pl.DataType] | None] = ContextVar("schema", default=None)


def to_expr(column: IntoColumn) -> pl.Expr:
    if isinstance(column, pl.Expr):
        return column
    if isinstance(column, str):
        return pl.col(column)
    if isinstance(column, list | tuple) and column and all(isinstance(c, str) for c in column):
        return pl.col(*column)
    if isinstance(column, Real):
        return pl.lit(float(column))
    raise TypeError(
        f"a column must be a name, an expression or a number, got {type(column).__name__}. "
        "Put the values in the frame and pass their name; for several, a list of names."
    )


@contextmanager
def known_types(schema: Mapping[str, pl.DataType]) -> Iterator[None]:
    """Expressions built in here know these columns' types, and need no call back into Python."""
    token = _SCHEMA.set(schema)
    try:
        yield
    finally:
        _SCHEMA.reset(token)


def once_typed(columns: Sequence[IntoColumn], build: Callable[..., pl.Expr]) -> pl.Expr:
    """Call `build` with an (expression, type) pair per column when Polars plans the query.

    Only its result stays in the plan. This is the one use of the unstable `pipe_with_dtype`.
    """
    exprs = [to_expr(column) for column in columns]
    schema = _SCHEMA.get()
    if schema and all(_reads_only(expr, schema) for expr in exprs):
        empty = pl.LazyFrame(schema=schema)
        return build(*((expr, empty.select(expr).collect_schema().dtypes()[0]) for expr in exprs))
    return pl.pipe_with_dtype(exprs, lambda pairs: build(*pairs))


def _reads_only(expr: pl.Expr, names: Collection[str]) -> bool:
    reads = expr.meta.root_names()
    if not reads:
        return expr.meta.is_literal()
    return not expr.meta.has_multiple_outputs() and all(name in names for name in reads)


def nan_to(values: pl.Expr, fill: float | None) -> pl.Expr:
    """As `fill_nan`, which computes its input three times."""
    return values.replace(math.nan, fill)


def is_number(dtype: pl.DataType) -> bool:
    # A column of only nulls has no type of its own; it is a column of missing numbers.
    return dtype.is_numeric() or dtype == pl.Null


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def wrong_type(column: Typed, expected: str, remedy: str) -> TypeError:
    expr, dtype = column
    return TypeError(
        f"column {expr.meta.output_name()!r} has type {dtype}, but must hold {expected}. {remedy}"
    )


def as_float(column: Typed) -> pl.Expr:
    expr, dtype = column
    # A bare cast would take "1.5", True and dates without complaint.
    if not is_number(dtype):
        remedy = "If its values are quantities, convert them with .cast(pl.Float64)."
        raise wrong_type(column, "numbers", remedy)
    return expr if dtype == pl.Float64 else expr.cast(pl.Float64)


def number(column: IntoColumn) -> pl.Expr:
    """The column as Float64; a type that is not numeric raises when the query is planned."""
    return once_typed([column], as_float)


def all_present(*columns: pl.Expr) -> pl.Expr:
    """True where no column is null or NaN. Elsewhere false or null, which `when` reads alike."""
    present = columns[0].is_not_nan()
    for column in columns[1:]:
        present &= column.is_not_nan()
    return present


def is_time(dtype: pl.DataType) -> bool:
    return dtype.is_integer() or dtype.is_float() or isinstance(dtype, pl.Date | pl.Datetime)


PARSE_TIMES = (
    "Read it with pl.read_csv(..., try_parse_dates=True) or use .str.to_datetime(), for months "
    'with the format "%Y-%m". For a column t of quarters such as "1982Q3", use '
    "pl.date(t.str.head(4).cast(int), 3 * t.str.tail(1).cast(int) - 2, 1). In pandas, use "
    "pd.to_datetime."
)


def as_list(names: str | Iterable[str] | None) -> list[str]:
    """One name or several, each once."""
    if isinstance(names, pl.Expr):
        raise TypeError("expected column names, got an expression. Pass df.select(...).columns.")
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def selected(names: Names, among: Iterable[str]) -> list[str]:
    """As `as_list`. A selector, such as `cs.starts_with("lgb")`, picks from `among`."""
    if not isinstance(names, pl.Expr):
        return as_list(names)
    among = list(among)
    if not names.meta.is_column_selection():
        raise TypeError(
            "expected names or a selector, got an expression that computes something. "
            "Pass a list of names."
        )
    for name in names.meta.root_names():
        if name not in among:
            raise ValueError(unknown("model", name, among))
    found = pl.DataFrame(schema=dict.fromkeys(among, pl.Float64)).select(names).columns
    if not found:
        raise ValueError(f"the selector picks no model. Choose from: {', '.join(among)}.")
    return found


def is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def column(name: str) -> pl.Expr:
    """The column of exactly this name, even if `pl.col` would read the name as a pattern."""
    return pl.col(f"^{pl.escape_regex(name)}$" if is_pattern(name) else name)


def frame_of(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """As `pl.DataFrame`, which would rename a column whose name is empty."""
    distinct = list({values.name: values for values in columns}.values())
    return pl.DataFrame(height=len(distinct[0]) if distinct else 0).hstack(distinct)


def columns_of(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """As `select`, which would read some names as patterns."""
    return frame_of(frame.get_column(name) for name in names)


def engine_for(rows: pl.DataFrame) -> Literal["in-memory", "streaming"]:
    """The streaming engine is the faster one, but takes longer to start."""
    return "streaming" if len(rows) > 50_000 else "in-memory"


def over(expr: pl.Expr, keys: Sequence[str]) -> pl.Expr:
    return expr.over(keys) if keys else expr


def is_all_finite(values: pl.Series) -> bool:
    """Whether there is surely no null, NaN or inf. A sum is the quickest way to find those."""
    if values.has_nulls() or values.dtype.is_nested():
        return False
    return not values.dtype.is_float() or math.isfinite(values.sum())


def columns_read(expr: IntoColumn) -> list[str]:
    # Polars lists `pl.element()` as a column without a name.
    return as_list(
        name for name in to_expr(expr).meta.root_names() if name or not isinstance(expr, pl.Expr)
    )


def not_negative(name: str, value: IntoColumn) -> pl.Expr:
    """As `number`. A plain number below 0 raises; the metric must check a column's values."""
    if isinstance(value, int | float):
        finite(name, value, at_least=0)
    return number(value)
