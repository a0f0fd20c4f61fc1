"""Which column of a forecast frame plays which role."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import polars as pl

from .._arguments import unknown
from .._columns import PARSE_TIMES, is_number, is_time

HORIZON = "horizon"
_INTERVAL_END = re.compile(r"(?P<model>.+)-(?P<side>lo|hi)-(?P<level>\d+(\.\d+)?)", re.DOTALL)
_QUANTILE = re.compile(r".+-(q-|ql)[\d.]+", re.DOTALL)
# Integer columns that backtesting loops and CSV exports leave behind.
_BOOKKEEPING = {"", "fold", "h", "index", "season_length", "step", "window"}


class _Usual(str):
    """A default column name. Unlike a name that the caller gave, it need not exist."""


TIME: str = _Usual("ds")
SERIES: str = _Usual("unique_id")
CUTOFF: str = _Usual("cutoff")


def to_lazy(frame: object, what: str) -> pl.LazyFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy()
    kind = f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}"
    raise TypeError(
        f"{what} must be a Polars DataFrame or LazyFrame, got {kind}. "
        "Convert a pandas frame with pl.from_pandas(frame)."
    )


def as_list(names: str | Iterable[str] | None) -> list[str]:
    """One name or several, each once."""
    if isinstance(names, pl.Expr):
        raise TypeError("expected column names, got an expression. Pass df.select(...).columns.")
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def column(name: str) -> pl.Expr:
    """The column of exactly this name, even if `pl.col` would read the name as a pattern."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.col(f"^{pl.escape_regex(name)}$" if is_pattern else name)


def over(expr: pl.Expr, keys: Sequence[str]) -> pl.Expr:
    return expr.over(keys) if keys else expr


def require(schema: pl.Schema, name: str, role: str) -> str:
    if name not in schema:
        settable = role in ("actual", "time", "series", "cutoff")
        remedy = f" Name the right one with {role}=." if settable else ""
        raise ValueError(unknown(f"{role} column", name, schema) + remedy)
    return str(name)


def require_numbers(frame: pl.LazyFrame, name: str, role: str) -> str:
    remedy = 'Use .cast(pl.Float64), or pl.read_csv(..., null_values="NA") for a mark like NA.'
    return _require_type(frame, name, role, is_number, f"numbers. {remedy}")


def require_times(frame: pl.LazyFrame, name: str, role: str) -> str:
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


@dataclass(frozen=True)
class Layout:
    schema: pl.Schema
    actual: str
    time: str | None
    series: tuple[str, ...]
    cutoff: str | None

    @classmethod
    def of(
        cls,
        frame: pl.LazyFrame,
        actual: str,
        time: str | None,
        series: str | Sequence[str] | None,
        cutoff: str | None,
    ) -> "Layout":
        schema = frame.collect_schema()

        def find(name: str | None, role: str) -> str | None:
            absent = name is None or (isinstance(name, _Usual) and name not in schema)
            return None if absent else require(schema, str(name), role)

        time, cutoff = find(time, "time"), find(cutoff, "cutoff")
        return cls(
            schema,
            require_numbers(frame, actual, "actual"),
            None if time is None else require_times(frame, time, "time"),
            tuple(str(name) for name in as_list(series) if find(name, "series") is not None),
            None if cutoff is None else require_times(frame, cutoff, "cutoff"),
        )

    @property
    def fold(self) -> list[str]:
        """The columns that tell one run of forecasts from another."""
        return [*self.series, *as_list(self.cutoff)]

    def spare(self, taken: Iterable[str | None] = ()) -> list[str]:
        """The columns that have no role yet."""
        roles = {self.actual, self.time, *self.fold, HORIZON, *taken}
        return [
            name
            for name, dtype in self.schema.items()
            if name not in roles
            and not (name in _BOOKKEEPING and dtype.is_integer())
            and not (_INTERVAL_END.fullmatch(name) or _QUANTILE.fullmatch(name))
        ]

    def models(self) -> list[str]:
        return [name for name in self.spare() if is_number(self.schema[name])]

    def check_model(self, frame: pl.LazyFrame, name: str) -> str:
        if name not in self.schema:
            raise ValueError(unknown("model", name, self.models()))
        for end in chain.from_iterable(self.intervals(name).values()):
            require_numbers(frame, end, "interval")
        return require_numbers(frame, name, "model")

    def intervals(self, model: str) -> dict[float, tuple[str, str]]:
        """The model's lower and upper columns for each level that has both, narrowest first."""
        # NeuralForecast writes "NHITS-median" beside "NHITS-lo-80".
        owners = (model, model.removesuffix("-median"))
        ends = {end: name for owner, end, name in self._interval_ends if owner in owners}
        levels = sorted(level for level, side in ends if side == "lo" and (level, "hi") in ends)
        return {level: (ends[level, "lo"], ends[level, "hi"]) for level in levels}

    def levels(self, models: Iterable[str]) -> list[float]:
        """The interval levels that any of the models has."""
        return sorted({level for model in models for level in self.intervals(model)})

    @cached_property
    def _interval_ends(self) -> list[tuple[str, tuple[float, str], str]]:
        """Per interval column: its model, its level and side, and its name."""
        matches = filter(None, map(_INTERVAL_END.fullmatch, self.schema))
        return [(m["model"], (float(m["level"]), m["side"]), m.string) for m in matches]
