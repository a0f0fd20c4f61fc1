"""`Forecasts`: rows in folds, their models, and the options for scoring them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias, TypeVar

import numpy as np
import polars as pl

from .._arrays import Flags, Floats
from .._calendar.calendar import Calendar
from .._calendar.columns import FIRST, ID, LAST
from .._calendar.seasons import Seasons
from .._expr.arguments import one_of, unknown
from .._expr.columns import as_list, columns_read, frame_of, is_all_finite
from .._expr.view import Average
from .columns import (
    AHEAD,
    CUTOFF,
    CUTOFF_NAME,
    EPOCH,
    FOLD,
    HORIZON,
    KNOWN,
    LAST_KNOWN,
    ORIGIN,
    PRIVATE,
    SCALE,
    SQUARED_SCALE,
)
from .folds import Folds
from .history import Gaps, History
from .models import Model, levels_of
from .panel import BATCH_ROWS, Batch, Panel
from .roles import Roles

RowChoice: TypeAlias = Literal["common", "own"]
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Options:
    """What can change without another reading of the data."""

    baseline: str | None = None
    weight: str | None = None
    rows: RowChoice | None = None
    average: Average | None = None

    def __post_init__(self) -> None:
        one_of("rows", self.rows, RowChoice)
        one_of("average", self.average, Average)
        if self.weight is not None and self.average == "pooled":
            raise ValueError(
                'weight= is the importance of a series in a mean, and average="pooled" takes no '
                "mean. To weight the rows, as for an error in money, pass a function as the "
                f"metric: lambda y, f: y.weighted({self.weight!r}).wape(f)."
            )

    @property
    def common_rows(self) -> bool:
        return self.rows != "own"


@dataclass(frozen=True, eq=False)
class Summed:
    """How a backtest of sums came about."""

    dropped: pl.DataFrame | None = None
    """The `ID` and `TIME` of each sum that was dropped as it was not whole, and `WHY`."""
    block: int | None = None
    """For sums over blocks from each cutoff: the steps in one."""
    source: "Forecasts | None" = None
    """What those blocks were summed from, as long as no row or model has changed since."""
    epochs: History | None = None
    """Where a sum's members change from fold to fold: the history of each fold's `EPOCH`."""


@dataclass(frozen=True, eq=False)
class Forecasts:
    rows: Panel
    """The caller's columns. Each run is a fold."""
    series: pl.DataFrame
    """`ID` and the keys, in the order of the keys. Some may have no rows left."""
    roles: Roles
    calendar: Calendar
    history: History | None
    seasons: Seasons
    gaps: Gaps | None
    reference: str | float | None
    """The caller's column or number to judge directions against."""
    models: dict[str, Model]
    """The models to score."""
    all_models: dict[str, Model]
    """Every model that the rows hold."""
    options: Options
    is_lazy: bool
    """Whether the caller gets results as lazy frames."""
    finite: frozenset[str] = frozenset()
    """The columns that are known to hold only finite numbers, or only usable scales."""
    set_aside: Mapping[str, str] = field(default_factory=dict)
    """The columns of numbers that are no model, each with the reason."""
    steps_are_unclear: str | None = None
    """Why steps cannot be counted until the user says more, if they cannot."""
    summed: Summed | None = None
    timings: Mapping[str, float] = field(default_factory=dict)
    """The seconds that each model took, if it was run here."""
    learnt: frozenset[str] = frozenset()
    """The models that were learnt from the others."""
    reshaped: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The role and the reason of each column of a long table that the rows no longer have."""

    @cached_property
    def folds(self) -> Folds:
        return Folds(self.rows.runs)

    @cached_property
    def by_epoch(self) -> "Forecasts | None":
        """The same rows with each epoch of a sum as a series, if some sum has several."""
        if self.summed is None or (history := self.summed.epochs) is None:
            return None
        # Where steps count rows, their numbers depend on the series'.
        folds = self.rows.runs.with_columns(
            pl.col(KNOWN) - self.calendar.position(pl.col(FIRST)), pl.col(EPOCH).alias(ID)
        )
        rows = Panel(
            self.rows.parts,
            folds.with_columns(pl.col(KNOWN) + history.calendar.position(pl.col(FIRST))),
        )
        return replace(
            self,
            rows=rows,
            series=history.series,
            calendar=history.calendar,
            history=history,
            seasons=history.seasons,
            summed=None,
        )

    @property
    def n_series(self) -> int:
        return len(self.folds.by_series)

    @cached_property
    def schema(self) -> dict[str, pl.DataType]:
        """Of the series' keys and the rows."""
        return {key: self.series[key].dtype for key in self.roles.series} | self.rows.schema

    @property
    def columns(self) -> list[str]:
        """What a caller can name: the frame's columns, and those that time adds."""
        return as_list(
            [*(n for n in self.schema if not n.startswith(PRIVATE)), HORIZON, CUTOFF_NAME]
        )

    @property
    def direction_reference(self) -> str | float | None:
        """What a direction is judged against, if anything."""
        return LAST_KNOWN if self.reference is None and self.history else self.reference

    def model(self, name: str) -> Model:
        if name not in self.models:
            raise ValueError(unknown("model", name, self.models))
        return self.models[name]

    def levels(self) -> list[float]:
        return levels_of(self.models.values())

    def require_steps(self) -> None:
        """Raise unless steps may be counted: for scales, baselines, sums over time and horizons."""
        if self.steps_are_unclear is not None:
            raise ValueError(self.steps_are_unclear)

    @property
    def has_horizons(self) -> bool:
        return HORIZON in self.schema or self.steps_are_unclear is None

    @cached_property
    def knows_origins(self) -> bool:
        """Whether it is known when each forecast was made. A series' first step has no choice."""
        if self.roles.states_origins:
            return True
        ahead = self.calendar.position(pl.col(LAST)) - pl.col(ORIGIN)
        return bool(self.rows.runs.select((ahead == 1).all()).item())

    def _check_readable(self, name: str) -> None:
        is_from_history = self.history is not None and name in (SCALE, SQUARED_SCALE, LAST_KNOWN)
        if is_from_history or (name == HORIZON and not self.has_horizons):
            self.require_steps()
        if is_from_history and name == LAST_KNOWN and not self.knows_origins:
            raise ValueError(
                "a direction is judged against the last actual known, and nothing says when the "
                "forecasts were made. Pass horizon=1 if each row was forecast one step ahead, or "
                "first_horizon=1 if all were made at once."
            )

    def is_per_fold(self, name: str) -> bool:
        """Whether `per_fold` gives the column."""
        is_added = name == CUTOFF_NAME and name not in self.schema
        return is_added or name in (*self.roles.series, *self.rows.runs.columns)

    def per_fold(self, name: str, folds: pl.DataFrame | None = None) -> pl.Series:
        """A column with one value for each of the `folds`, by default all."""
        folds = self.rows.runs if folds is None else folds
        self._check_readable(name)
        if name in self.roles.series:
            return self.series[name].gather(folds[ID])
        return folds[name] if name in folds else folds[CUTOFF].alias(name)

    def read(self, names: Iterable[str]) -> pl.DataFrame:
        """Whole columns: the caller's, the folds', or those that follow from them."""
        wanted = as_list(names)
        return pl.concat(self.map(lambda batch: batch.rows, wanted, len(self.rows))).select(wanted)

    def numbers(self, name: str) -> Floats:
        """A whole column, with NaN where it is missing."""
        return self.read([name]).to_series().cast(pl.Float64).to_numpy()

    def types_of(self, names: Iterable[str]) -> dict[str, pl.DataType]:
        """The types that `read` would give the columns."""
        wanted = as_list(names)
        types = {name: self.schema[name] for name in wanted if name in self.schema}
        types |= {name: self.per_fold(name).dtype for name in wanted if name in self.rows.runs}
        if others := [name for name in wanted if name not in types]:
            stored, add_derived = self.reader(others)
            empty = pl.DataFrame(schema={name: self.schema[name] for name in stored})
            types |= add_derived(
                Batch(empty, self.rows.runs.clear(), slice(0, 0), slice(0, 0))
            ).rows.schema
        return types

    def map(
        self, function: Callable[[Batch], _Result], names: Iterable[str], size: int = BATCH_ROWS
    ) -> list[_Result]:
        """The function's result for each batch of whole series, with at least these columns."""
        stored, add_derived = self.reader(names)
        return self.rows.map(lambda batch: function(add_derived(batch)), stored, size)

    def reader(self, names: Iterable[str]) -> tuple[list[str], Callable[[Batch], Batch]]:
        """The stored columns to read, and the function that adds the other names to a batch."""
        wanted, steps = as_list(names), []
        for name in wanted:
            self._check_readable(name)
        while derived := self._derived(wanted):
            steps.append(derived)
            needs = (name for expr in derived.values() for name in columns_read(expr))
            wanted = as_list([*(name for name in wanted if name not in derived), *needs])
        stored = [name for name in wanted if name in self.rows.schema]
        repeated = [name for name in wanted if name not in (*stored, FOLD)]
        for name in (name for name in repeated if not self.is_per_fold(name)):
            raise ValueError(unknown("column", name, self.columns))

        def add_derived(batch: Batch) -> Batch:
            rows = batch.rows
            if len(stored) < len(wanted):
                folds = pl.Series(
                    FOLD, batch.by_run.broadcast(np.arange(len(batch.runs), dtype="u4"))
                )
                values = frame_of([self.per_fold(name, batch.runs) for name in repeated])
                columns = values[folds].get_columns() if repeated else []
                if FOLD in wanted:
                    columns.append(folds + int(batch.run_range.start))
                rows = rows.hstack(columns)
            for step in reversed(steps):
                rows = rows.with_columns(**step)
            return replace(batch, rows=rows)

        return stored, add_derived

    def _derived(self, names: Sequence[str]) -> dict[str, pl.Expr]:
        """The expressions for those of the columns that follow from others."""
        if not (names := [name for name in names if name not in self.rows.schema]):
            return {}
        ahead = [name for name in (HORIZON, AHEAD) if name in names]
        time = pl.col(self.roles.time)
        derived = {name: self.calendar.position(time) - pl.col(ORIGIN) for name in ahead}
        for model in self.models.values():
            if model.samples:
                derived |= model.from_samples(names)
            if model.draws in names:
                derived[model.draws] = model.paths().list.filter(pl.element().is_not_nan())
            if model.before in names and model.forecast:
                derived[model.before] = pl.col(model.forecast).shift().over(ID, time)
        return derived

    def with_columns(self, columns: Sequence[pl.Series]) -> "Forecasts":
        names = {values.name for values in columns}
        whole = {v.name for v in columns if v.dtype.is_numeric() and is_all_finite(v)}
        rows = self.rows.with_columns(columns)
        return replace(self, rows=rows, finite=self.finite - names | whole)

    def detached(self) -> "Forecasts":
        """For sums whose rows or models change, so that their source no longer gives them."""
        return replace(self, summed=self.summed and replace(self.summed, source=None))

    def only(self, ids: pl.Series) -> "Forecasts":
        """The rows of some series."""
        folds = self.rows.runs[ID].is_in(ids.implode()).arg_true()
        return replace(self, rows=self.rows.take_runs(folds.to_numpy()))

    def filter(self, keep: Flags) -> "Forecasts":
        """Some of the rows. Their folds keep their cutoffs, and what was known at them."""
        return replace(self, rows=self.rows.filter(keep, self.roles.time))
