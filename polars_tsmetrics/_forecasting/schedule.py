"""Cutting a history into folds."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from .._arrays import Groups, Integers, physical
from .._calendar.calendar import Calendar
from .._calendar.columns import FIRST, ID, LAST, TIME
from .._data.columns import CUTOFF, CUTOFF_NAME, RUN
from .._data.runs import runs_of
from .._expr.arguments import one_of, whole_number
from .._expr.words import counted
from .._inference.axes import end_together
from .._ingest.sorting import SortedRows

Align: TypeAlias = Literal["time", "end"]
_USUAL_FOLDS = 12


@dataclass(frozen=True)
class Schedule:
    """The arguments of `Backtest.run` that place the folds. All count steps."""

    horizon: int
    folds: int | None
    step: int | None
    first_horizon: int
    window: int | None
    align: Align | None

    def __post_init__(self) -> None:
        one_of("align", self.align, Align)
        for name, value in vars(self).items():
            if name != "align" and (value is not None or "horizon" in name):
                whole_number(name, value)

    def cutoffs(self, past: SortedRows, calendar: Calendar, least: int) -> pl.DataFrame:
        """Each series' `ID`, `LAST` time and `CUTOFF` in each `RUN`, if it has begun by then.

        `least` is how many steps the first fold must know.
        """
        spans = past.runs
        times = past.times
        if (
            self.align is None
            and not times.dtype.is_temporal()
            and not end_together(physical(spans[LAST]))
        ):
            raise ValueError(
                'the series end at different step numbers. Pass align="time" if the numbers are '
                "one calendar, "
                'or align="end" if each series counts its own, to cut its folds from its own end.'
            )
        axis = calendar
        ends = spans
        if self.align != "end":
            ends = pl.DataFrame({ID: 0, FIRST: times[:1], LAST: times[-1:]})
            if calendar.counts_rows:
                axis = Calendar.of_rows(times.to_frame(TIME).with_columns(pl.lit(0).alias(ID)))
        ends = ends.select(ID, *(axis.position(pl.col(end)).alias(end) for end in (FIRST, LAST)))
        n = self._count((ends[LAST] - ends[FIRST] + 1).to_numpy(), least)
        back = (
            self.first_horizon
            + self.horizon
            - 1
            + (n - 1 - pl.col(RUN)) * (self.step or self.horizon)
        )
        runs = ends.join(
            pl.DataFrame({RUN: np.arange(n)}), how="cross", maintain_order="left_right"
        )
        runs = runs.select(ID, RUN, axis.time_among(times, pl.col(LAST) - back).alias(CUTOFF))
        if self.align == "end":
            both = spans.join(runs, ID, maintain_order="left_right")
        else:
            both = spans.join(runs.drop(ID), how="cross", maintain_order="left_right")
        return both.filter(pl.col(FIRST) <= pl.col(CUTOFF)).select(ID, LAST, RUN, CUTOFF)

    def targets(
        self, cutoffs: pl.DataFrame, past: SortedRows, calendar: Calendar, time: str
    ) -> tuple[SortedRows, Integers]:
        """Every step of each fold, and each fold's `RUN`. Which have a row is not known ahead."""
        ahead = np.arange(self.first_horizon, self.first_horizon + self.horizon)
        known = cutoffs.select(calendar.position(pl.col(CUTOFF))).to_series().to_numpy()
        steps = (known[:, None] + ahead).ravel()
        sizes = np.full(len(known), self.horizon)
        if calendar.counts_rows or np.ptp(steps) > len(steps):
            rows = pl.DataFrame({ID: np.repeat(cutoffs[ID].to_numpy(), self.horizon), TIME: steps})
            times = rows.select(calendar.time_among(past.times, pl.col(TIME))).to_series()
            sizes = times.is_not_null().to_numpy().reshape(-1, self.horizon).sum(axis=1)
            times, distinct = times.drop_nulls(), times.drop_nulls().unique().sort()
        else:
            low = int(steps.min())
            table = pl.select(
                calendar.time_among(past.times, pl.int_range(low, int(steps.max()) + 1))
            ).to_series()
            times = table.gather(steps - low)
            distinct = table.gather(np.unique(np.unique(known)[:, None] + ahead) - low)
        cutoffs = cutoffs.filter(sizes > 0)
        folds = Groups.of_sizes(sizes[sizes > 0])
        runs = runs_of(cutoffs[ID].to_numpy(), times, folds.bounds).with_columns(
            cutoffs[CUTOFF].alias(CUTOFF_NAME)
        )
        rows = pl.DataFrame([times.alias(time), runs[CUTOFF_NAME].gather(folds.codes)])
        return replace(past, rows=rows, runs=runs, times=distinct), cutoffs[RUN].to_numpy()

    def _count(self, lengths: Integers, least: int) -> int:
        reach = self.first_horizon + self.horizon - 1
        step = self.step or self.horizon

        def fitting(length: int, before: int) -> int:
            return max((length - before - reach) // step + 1, 0)

        longest = int(lengths.max())
        usual = int(np.median(lengths))
        most = fitting(longest, least)
        if most < (self.folds or 1):
            raise ValueError(
                f"the history has {counted(longest, 'step')}, of which the first fold must know "
                f"{least:,}. So {counted(most, 'fold')} with horizon={self.horizon} and "
                f"step={step} would fit. Pass fewer folds, or a shorter horizon or step."
            )
        return self.folds or min(_USUAL_FOLDS, max(fitting(usual, max(least, usual // 2)), 1))
