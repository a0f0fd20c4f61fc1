"""`Forecasts`: rows in folds, their models, and the options for scoring them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from ..._expr.columns import as_list, columns_of, columns_read, frame_of
from ..._expr.view import Average
from ..._util.arguments import one_of, unknown
from ..._util.arrays import Flags, Floats, Groups, Integers, physical
from ..calendar.calendar import Calendar
from ..calendar.seasons import Seasons
from ..column_names import (
    AHEAD,
    CUTOFF,
    CUTOFF_NAME,
    EPOCH,
    FIRST,
    FOLD,
    HORIZON,
    ID,
    KNOWN,
    LAST,
    LAST_KNOWN,
    ORIGIN,
    PRIVATE,
    SCALE,
    SIZE,
    SQUARED_SCALE,
)
from .history import Gaps, History
from .models import Model, levels_of
from .roles import Roles
from .runs import by_run, filter_rows, ids_of_rows, take_runs

RowChoice: TypeAlias = Literal["common", "own"]
# One forecast of more steps than this is more likely many short ones in a row.
_LONGEST_HORIZON = 200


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
    lacks_actuals: bool = False
    """Whether a filter took actuals that the folds knew, and that are in no history."""


@dataclass(frozen=True, eq=False)
class Forecasts:
    rows: pl.DataFrame
    """A row per fold and target, with the caller's columns but for the series' keys."""
    folds: pl.DataFrame
    """A row per series and cutoff, as `runs.py` and `column_names.py` explain."""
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
    passed_over: Mapping[str, str] = field(default_factory=dict)
    """The columns of numbers that were read as no model, each with the reason."""
    steps_are_unclear: str | None = None
    """Why steps cannot be counted until the user says more, if they cannot."""
    actuals_before_filter: History | None = None
    """Where the history stops early: the `known_actuals`, which a filter must not change."""
    summed: Summed | None = None
    reshaped: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The role and the reason of each column of a long table that the rows no longer have."""

    @cached_property
    def by_fold(self) -> Groups:
        """The rows of each fold."""
        return by_run(self.folds)

    @cached_property
    def folds_by_series(self) -> Groups:
        return Groups.of(self.folds[ID].to_numpy())

    def ids(self) -> Integers:
        """The `ID` of each row."""
        return ids_of_rows(self.folds).to_numpy()

    @property
    def has_one_fold_per_series(self) -> bool:
        return len(self.folds) == self.n_series

    @cached_property
    def folds_overlap(self) -> bool:
        """Whether a fold starts before the one before it has ended."""
        ids, first, last = (physical(self.folds[name]) for name in (ID, FIRST, LAST))
        return bool(((ids[1:] == ids[:-1]) & (first[1:] <= last[:-1])).any())

    @property
    def longest_sequence(self) -> int:
        """The most rows of one series or, where folds overlap, of one horizon of it."""
        if self.folds_overlap:
            return int(self.folds_by_series.sizes.max())
        return int(self.folds_by_series.sum(self.folds[SIZE].to_numpy()).max())

    @property
    def has_long_folds(self) -> bool:
        return self.longest_sequence > _LONGEST_HORIZON

    @cached_property
    def by_epoch(self) -> "Forecasts | None":
        """The same rows with each epoch of a sum as a series, if some sum has several."""
        if self.summed is None or (history := self.summed.epochs) is None:
            return None
        # Where steps count rows, each series has its own step numbers, so `KNOWN` is renumbered.
        folds = self.folds.with_columns(
            pl.col(KNOWN) - self.calendar.position(pl.col(FIRST)), pl.col(EPOCH).alias(ID)
        )
        return replace(
            self,
            folds=folds.with_columns(pl.col(KNOWN) + history.calendar.position(pl.col(FIRST))),
            series=history.series,
            calendar=history.calendar,
            history=history,
            seasons=history.seasons,
            summed=None,
        )

    @property
    def n_series(self) -> int:
        return len(self.folds_by_series)

    @property
    def n_series_without_folds(self) -> int:
        """Among those of the history."""
        if self.history is None:
            return 0
        return int((~self.history.runs[ID].is_in(self.folds[ID].implode())).sum())

    @property
    def set_aside(self) -> dict[str, str]:
        """Those of the columns `passed_over` that the rows still have, and that nothing uses."""
        used = {*self.models, self.options.weight}
        return {n: why for n, why in self.passed_over.items() if n in self.rows and n not in used}

    @cached_property
    def schema(self) -> dict[str, pl.DataType]:
        """Of the series' keys and the rows."""
        return {key: self.series[key].dtype for key in self.roles.series} | dict(self.rows.schema)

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

    def cuts(self, history: History) -> pl.DataFrame:
        """Where each fold's knowledge of a history ends, for scales, directions and baselines.

        A row has the fold's `ID`, the last step `KNOWN`, and any `CUTOFF` within that step.
        """
        known = pl.col(KNOWN)
        limit = pl.lit(None, self.calendar.dtype)
        if self.roles.fold_kind == "cutoff":
            limit = self.calendar.last_time_known(known, pl.col(CUTOFF))
        if history.fills_zeros and len(history.ends_at):
            known = pl.min_horizontal(known, history.end)
        return self.folds.select(ID, known, limit.alias(CUTOFF))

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
        """Whether the frame says when each forecast was made, or each series has only one step."""
        if self.roles.states_origins:
            return True
        ahead = self.calendar.position(pl.col(LAST)) - pl.col(ORIGIN)
        return bool(self.folds.select((ahead == 1).all()).item())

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
        return is_added or name in (*self.roles.series, *self.folds.columns)

    def per_fold(self, name: str) -> pl.Series:
        """A column with one value for each fold."""
        self._check_readable(name)
        if name in self.roles.series:
            return self.series[name].gather(self.folds[ID])
        return self.folds[name] if name in self.folds else self.folds[CUTOFF].alias(name)

    def read(self, names: Iterable[str]) -> pl.DataFrame:
        """Columns along the rows: the caller's, the folds', or those that follow from them."""
        wanted = as_list(names)
        for name in wanted:
            self._check_readable(name)
        derived = self._derived(wanted)
        if not derived:
            return frame_of(map(self._column, wanted))
        needs = [name for expr in derived.values() for name in columns_read(expr)]
        rows = self.read([*(name for name in wanted if name not in derived), *needs])
        return columns_of(rows.with_columns(**derived), wanted)

    def numbers(self, name: str) -> Floats:
        """A column along the rows, with NaN where it is missing."""
        return self.read([name]).to_series().cast(pl.Float64).to_numpy()

    def _column(self, name: str) -> pl.Series:
        if name in self.rows:
            return self.rows.get_column(name)
        if name == FOLD:
            return self._fold_numbers
        if not self.is_per_fold(name):
            raise ValueError(unknown("column", name, self.columns))
        values = self.per_fold(name)
        if values.dtype in (pl.Float64, pl.UInt32) and not values.has_nulls():
            # Repeating is faster than gathering, and these types pass through NumPy unchanged.
            return pl.Series(name, self.by_fold.broadcast(values.to_numpy()))
        return values[self._fold_numbers]

    @cached_property
    def _fold_numbers(self) -> pl.Series:
        return pl.Series(FOLD, self.by_fold.broadcast(np.arange(len(self.folds), dtype=np.uint32)))

    def _derived(self, names: Sequence[str]) -> dict[str, pl.Expr]:
        """The expressions for those of the columns that follow from others."""
        if not (names := [name for name in names if name not in self.schema]):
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
        return replace(self, rows=frame_of([*self.rows, *columns]))

    def detached(self) -> "Forecasts":
        """For sums whose rows or models change, so that their source no longer gives them."""
        return replace(self, summed=self.summed and replace(self.summed, source=None))

    def only(self, ids: pl.Series) -> "Forecasts":
        """The rows of some series."""
        numbers = self.folds[ID].is_in(ids.implode()).arg_true().to_numpy()
        rows, folds = take_runs(self.rows, self.folds, numbers)
        return replace(self, rows=rows, folds=folds)

    def filter(self, keep: Flags) -> "Forecasts":
        """Some of the rows. Their folds keep their cutoffs, and what was known at them."""
        rows, folds = filter_rows(self.rows, self.folds, keep, self.roles.time)
        return replace(self, rows=rows, folds=folds)
