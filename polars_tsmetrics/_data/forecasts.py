"""`Forecasts`: a checked frame on its calendar, with the settings for scoring it."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import polars as pl

from .._expr.arguments import unknown
from .._expr.columns import IntoColumn, to_expr
from .._expr.view import Average
from .calendar import Calendar
from .census import Census, ask_before_sharing
from .columns import (
    AHEAD,
    CUTOFF,
    FOLD,
    HORIZON,
    ID,
    LAST_KNOWN,
    ORIGIN,
    REFERENCE,
    SCALE,
    SQUARED_SCALE,
    Y,
)
from .folds import Folds
from .frames import like
from .known import FROM_HISTORY, Gaps, Known
from .models import Model, levels_of
from .readers import Lineup
from .roles import USUAL_CUTOFF, Roles

# In values: about 2 GB.
_MOST_HELD = 250_000_000


@dataclass(frozen=True, eq=False)
class Forecasts:
    folds: Folds
    lineup: Lineup
    known: Known | None
    seasons: pl.Series
    """The season of each series, by `ID`."""
    baseline: str | None
    weight: str | None
    given_reference: IntoColumn | None
    row_choice: Literal["common", "own"] | None
    average: Average | None
    gaps: Gaps | None
    has_actual_column: bool
    is_summed: bool = False
    partial: pl.LazyFrame | None = None
    """Of sums over time: the `ID` of each period that a fold covered only in part."""
    blocks: "tuple[Forecasts, int] | None" = None
    """Of sums over blocks of steps: what was summed, and the steps in a block."""

    @property
    def models(self) -> dict[str, Model]:
        return self.lineup.models

    @property
    def common_rows(self) -> bool:
        return self.row_choice != "own"

    @property
    def fills_zeros(self) -> bool:
        return self.gaps == "zero"

    @property
    def roles(self) -> Roles:
        return self.folds.roles

    @property
    def calendar(self) -> Calendar:
        return self.folds.calendar

    @property
    def frame(self) -> pl.LazyFrame:
        return self.folds.source.lazy()

    @cached_property
    def schema(self) -> pl.Schema:
        return self.frame.collect_schema()

    @property
    def columns(self) -> list[str]:
        """What a caller can group by or read: the frame's columns, and those that time adds."""
        given = [name for name in self.schema if not name.startswith("__tsm")]
        return list(dict.fromkeys([*given, HORIZON, USUAL_CUTOFF]))

    @property
    def n_series(self) -> int:
        return self.folds.n_series

    @property
    def reference(self) -> str | float | None:
        """What a direction is judged against, if anything."""
        if self.given_reference is None and self.known is not None:
            return LAST_KNOWN
        return REFERENCE if isinstance(self.given_reference, pl.Expr) else self.given_reference

    def model(self, name: str) -> Model:
        if name not in self.models:
            raise ValueError(unknown("model", name, self.models))
        return self.models[name]

    def levels(self) -> list[float]:
        return levels_of(self.models.values())

    @cached_property
    def census(self) -> Census:
        """Of the actuals and the point forecasts."""
        return Census.of(self._rows_with(self.points), self.roles.actual, self.points)

    def is_complete(self, column: str) -> bool:
        """Whether the column is known to miss no value."""
        if column in (SCALE, SQUARED_SCALE):
            return self._all_have_scales
        return column in self._complete

    @cached_property
    def _complete(self) -> set[str]:
        counts = {self.points[model][0]: n for model, n in self.census.n_forecasts.items()}
        counts[self.roles.actual] = self.census.n_actuals
        return {column for column, n in counts.items() if n == self.folds.n_rows}

    @cached_property
    def _all_have_scales(self) -> bool:
        if self.known is None:
            return False
        scales = (self.known.column(name) for name in (SCALE, SQUARED_SCALE))
        return all(s.is_between(0, math.inf, "none").all(ignore_nulls=False) for s in scales)

    def check_models(self) -> None:
        for name in (name for name, n in self.census.n_forecasts.items() if n == 0):
            raise ValueError(
                f"model {name!r} has no forecasts: every value is null or NaN. "
                "Drop the column, or name the models to score with models=[...]."
            )
        self.check_sharing(self.points)

    def check_sharing(self, columns: Mapping[str, Sequence[str]]) -> None:
        """Raise if nobody chose which rows to score, and these columns leave few in common."""
        if self.row_choice is None and len(columns) > 1:
            ask_before_sharing(
                self._rows_with(columns), self.roles, columns, self.census_of(columns)
            )

    def census_of(self, columns: Mapping[str, Sequence[str]]) -> Census:
        """Of the actuals, and these columns of each model."""
        if columns == self.points:
            return self.census
        return Census.of(self._rows_with(columns), self.roles.actual, columns)

    def held(self, extra: Collection[str]) -> "Forecasts":
        """For many questions in a row: what they read of a lazy frame, in memory if it fits."""
        roles, reference = self.roles, self.given_reference
        names = {roles.actual, roles.time, *roles.fold, HORIZON, self.weight, *extra}
        names |= {name for model in self.models.values() for name in model.columns}
        names |= set() if reference is None else set(to_expr(reference).meta.root_names())
        kept = [name for name in self.schema if name in names]
        if (
            isinstance(self.folds.source, pl.DataFrame)
            or self.folds.n_rows * len(kept) > _MOST_HELD
        ):
            return self
        # A lazy frame need not come in the order in which it was checked.
        folds = replace(
            self.folds, source=self.frame.select(kept).collect(), order=None, stretches=()
        )
        known = self.known and replace(self.known, folds=folds)
        partial = None if self.partial is None else self.partial.collect().lazy()
        return replace(self, folds=folds, known=known, partial=partial)

    def only(self, ids: pl.Series) -> "Forecasts":
        """The rows of some series. What is known of all of them stays."""
        source = self.rows([ID]).filter(pl.col(ID).is_in(ids.implode())).drop(ID)
        return replace(
            self, folds=replace(self.folds, source=like(self.folds.source, source), order=None)
        )

    @cached_property
    def points(self) -> dict[str, list[str]]:
        """Per model, the column that tells whether it forecast a row."""
        return {name: [m.forecast or m.columns[0]] for name, m in self.models.items()}

    def _rows_with(self, columns: Mapping[str, Sequence[str]]) -> pl.LazyFrame:
        return self.rows([name for names in columns.values() for name in names])

    def rows(self, extra: Collection[str] = ()) -> pl.LazyFrame:
        """The frame, with those of its folds', history's and models' own columns that are named."""
        wanted, table = set(extra) - set(self.schema), self.folds.table
        revised = [model for model in self.models.values() if model.before in wanted]
        if revised:
            wanted |= {ID, FOLD, *(model.forecast or "" for model in revised)} - set(self.schema)
        table = table.with_row_index(FOLD)
        horizons = wanted & {HORIZON, AHEAD}
        if horizons:
            wanted |= {ORIGIN, *[ID] * self.calendar.per_series} - set(self.schema)
        values = [table[name] for name in table.columns if name in wanted]
        if USUAL_CUTOFF in wanted:
            values.append(table[CUTOFF].alias(USUAL_CUTOFF))
        if self.known is not None:
            values += [self.known.column(name) for name in FROM_HISTORY if name in wanted]
        elif LAST_KNOWN in wanted:
            values.append(self.folds.earlier_actuals[Y].alias(LAST_KNOWN))
        rows = self.folds.rows(pl.DataFrame(values))
        steps = [model.from_samples(wanted) for model in self.models.values()]
        for step in zip(*filter(None, steps), strict=True):
            rows = rows.with_columns(column for of_model in step for column in of_model)
        if revised:
            target = [pl.col(ID), pl.col(self.roles.time)]
            follows = pl.all_horizontal(key == key.shift() for key in target)
            rows = rows.sort(*target, FOLD).with_columns(
                pl.when(follows).then(pl.col(model.forecast).shift()).alias(model.before)
                for model in revised
                if model.forecast
            )
        if horizons:
            ahead = self.calendar.position(pl.col(self.roles.time)) - pl.col(ORIGIN)
            rows = rows.with_columns(ahead.alias(name) for name in horizons)
        if REFERENCE in wanted and isinstance(reference := self.given_reference, pl.Expr):
            if not reference.meta.is_row_separable():
                # A shift must not depend on the order of the frame, nor reach into another fold.
                within = self.roles.fold
                if self.roles.run_is == "horizon":
                    within = [*self.roles.series, HORIZON]
                reference = reference.over(within or None, order_by=self.roles.time)
            rows = rows.with_columns(reference.alias(REFERENCE))
        return rows
