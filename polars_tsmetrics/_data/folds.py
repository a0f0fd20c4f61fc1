"""`Folds`: each run of forecasts of one series, and where it stands on the calendar."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from .._expr.columns import number
from .calendar import Calendar
from .columns import (
    CUTOFF,
    FIRST,
    FOLD,
    HORIZON,
    ID,
    KNOWN,
    LAST,
    NO_HISTORY,
    ORIGIN,
    RUN,
    SIZE,
    TIME,
    Y,
)
from .frames import Frame, as_list, like, over
from .keys import Groups, check_keys, describe
from .roles import Roles
from .series import numbered, with_ids

# One forecast of more steps than this is more likely many short ones in a row.
LONGEST_HORIZON = 200
REPEATED_TIMES = (
    "Keep the cutoff column of a backtest, name the columns that tell the rows apart with "
    "series= or cutoff=, or drop repeated rows with .unique()."
)


@dataclass(frozen=True, eq=False)
class Folds:
    source: Frame
    roles: Roles
    calendar: Calendar
    series: pl.DataFrame
    """`ID` and the keys of each series."""
    table: pl.DataFrame
    """The keys, `ID`, `FIRST`, `LAST`, `SIZE`, `ORIGIN`, `KNOWN`, `CUTOFF`, `NO_HISTORY`."""
    order: pl.Series | None
    """If each fold's rows lie side by side in the source: the folds in that order."""
    stretches: Sequence[pl.Expr]
    """If they take turns in a long scan: the stretches of time in which to group it."""

    @classmethod
    def of(
        cls, source: Frame, roles: Roles, groups: Groups, series: pl.DataFrame, calendar: Calendar
    ) -> "Folds":
        unknown_at_origin = roles.run_is == "issued"
        if roles.run_is == "horizon":
            lead = groups.table[HORIZON].to_physical().cast(pl.Float64)
            unknown_at_origin = bool((lead <= 0).any())
            source = _with_origins(source, roles, groups.table[HORIZON], series, calendar)
            roles = replace(roles, run=RUN)
            groups = check_keys(source, roles.fold, roles.time, "the forecasts", REPEATED_TIMES)
        origin, first = pl.col(ORIGIN), calendar.position(pl.col(FIRST))
        known = pl.min_horizontal(origin, first) - 1 if unknown_at_origin else origin
        cutoff = calendar.time_at(pl.col(KNOWN))
        if roles.run and roles.run_is == "cutoff":
            cutoff = pl.col(roles.run).cast(calendar.dtype)
        table = (
            numbered(groups.table, series)
            .with_columns(_origin(roles, calendar).alias(ORIGIN))
            .with_columns(known.alias(KNOWN), pl.lit(False).alias(NO_HISTORY))
            .with_columns(cutoff.alias(CUTOFF))
        )
        return cls.in_order(source, roles, calendar, series, table, groups)

    @classmethod
    def in_order(
        cls,
        source: Frame,
        roles: Roles,
        calendar: Calendar,
        series: pl.DataFrame,
        table: pl.DataFrame,
        groups: Groups,
    ) -> "Folds":
        """`table` has a row for each of the `groups`, in their order."""
        table = table.with_columns(pl.col(FIRST, LAST).cast(calendar.dtype)).with_row_index(FOLD)
        table = table.sort(ID, KNOWN, CUTOFF, *as_list(roles.run))
        order = table.drop_in_place(FOLD).arg_sort()
        return cls(
            source,
            roles,
            calendar,
            series,
            table,
            order if groups.in_runs else None,
            groups.stretches,
        )

    @cached_property
    def n_rows(self) -> int:
        return int(self.table[SIZE].sum())

    @cached_property
    def n_series(self) -> int:
        return self.table[ID].n_unique()

    @property
    def one_per_series(self) -> bool:
        return len(self.table) == self.n_series

    @cached_property
    def overlap(self) -> bool:
        """Whether a fold starts before the one before it has ended."""
        follows = (pl.col(ID) == pl.col(ID).shift()) & (pl.col(FIRST) <= pl.col(LAST).shift())
        return bool(self.table.select(follows.any()).item())

    @property
    def longest_sequence(self) -> int:
        """The most rows of one series or, where folds overlap, of one horizon of it."""
        rows = self.table.group_by(ID).agg(rows=pl.len() if self.overlap else pl.sum(SIZE))
        return int(rows["rows"].top_k(1).item())

    @cached_property
    def earlier_actuals(self) -> pl.DataFrame:
        """Per fold: the last actual `Y` of earlier folds that it knew, and that actual's step."""
        step, y = self.calendar.position(pl.col(self.roles.time)), pl.col(self.roles.actual)
        actuals = (
            self.rows(self.table.select(ID).with_row_index(FOLD))
            .filter(number(y).is_not_nan())
            # Of folds that disagree, the earliest cannot have seen a later revision.
            .group_by(ID, step.alias(TIME))
            .agg(y.min_by(FOLD).alias(Y))
            .sort(ID, TIME)
            .collect()
        )
        folds = self.table.select(ID, KNOWN)
        found = folds.join_asof(
            actuals, left_on=KNOWN, right_on=TIME, by=ID, check_sortedness=False
        )
        return found.select(TIME, Y)

    def rows(self, values: pl.DataFrame) -> pl.LazyFrame:
        """The source, with columns that hold a value per fold."""
        if not values.columns:
            return self.source.lazy()
        if isinstance(self.source, pl.DataFrame):
            return self.source.with_columns(values[self._of_rows]).lazy()
        return self._look_up(values)

    @cached_property
    def _of_rows(self) -> pl.Series:
        if self.order is not None:
            return pl.Series(np.repeat(self.order, self.table[SIZE].gather(self.order)))
        numbers = self.table.with_row_index(FOLD).select(FOLD)
        return self._look_up(numbers).select(FOLD).collect().to_series()

    def _look_up(self, values: pl.DataFrame) -> pl.LazyFrame:
        rows, keys = self.source.lazy(), self.roles.fold[: len(self.roles.series)]
        if not self.one_per_series:
            keys = self.roles.fold
        table = values.with_columns(self.table.select(keys)).lazy()
        if not keys:
            return rows.join(table, how="cross", maintain_order="left")
        return rows.join(table, keys, how="left", maintain_order="left")


def refuse_early_targets(groups: pl.DataFrame, roles: Roles, dtype: pl.DataType) -> None:
    if roles.run is None or roles.run_is != "cutoff":
        return
    early = groups.filter(pl.col(FIRST).cast(dtype) <= pl.col(roles.run).cast(dtype))
    if not early.is_empty():
        at = describe(early.select(*roles.fold, pl.col(FIRST).alias(roles.time)))
        raise ValueError(
            f"a forecast is at or before its cutoff, at {at}. The cutoff is the last time that "
            f"the model saw: keep only the rows with a later {roles.time!r}. If the column tells "
            f"when the forecast was made, pass issued={roles.run!r}."
        )


def _origin(roles: Roles, calendar: Calendar) -> pl.Expr:
    first, last = (calendar.position(pl.col(end)) for end in (FIRST, LAST))
    if roles.run_is == "horizon":
        return pl.col(RUN)
    if roles.run and roles.run_is == "issued":
        return calendar.holding(pl.col(roles.run))
    if roles.run and roles.run_is == "cutoff":
        return pl.min_horizontal(calendar.position(pl.col(roles.run)), first - 1)
    # A series that only lacks the first rows of what most series forecast shares their origin.
    runs = roles.fold[len(roles.series) :]
    usual = over(first.median(), runs).cast(pl.Int64)
    is_usual = first == usual
    is_shared = over(is_usual.mean() >= 0.5, runs)
    is_within = last <= over(last.filter(is_usual).median(), runs)
    return pl.when(is_shared, is_within, first > usual).then(usual).otherwise(first) - 1


def _with_origins(
    source: Frame, roles: Roles, horizons: pl.Series, series: pl.DataFrame, calendar: Calendar
) -> Frame:
    """Add `RUN`: the step of horizon 0, as the frame's own horizon gives it."""
    time, horizon = pl.col(roles.time).cast(calendar.dtype), pl.col(HORIZON)
    if horizons.dtype == pl.Duration:
        origin = calendar.position(time - horizon)
    else:
        leads = horizons.unique().cast(pl.Float64)
        if len(broken := leads.filter(leads % 1 != 0)):
            raise ValueError(
                f"the column 'horizon' must count whole steps, but holds {broken[0]:g}. "
                "Add a cutoff column, or rename this one."
            )
        # Weekly horizons of 7 and 14 are in days.
        in_units = len(leads) > 1 and math.gcd(*leads.cast(pl.Int64)) == calendar.step
        origin = calendar.position(time) - horizon.cast(pl.Int64) // (
            calendar.step if in_units else 1
        )
    rows = with_ids(source.lazy(), series) if calendar.per_series else source.lazy()
    rows = rows.with_columns(origin.alias(RUN)).drop(ID, strict=False)
    return like(source, rows)
