"""What was known at each cutoff: the scales and the last actual. Nothing later is ever used."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from .._expr.columns import number
from .calendar import in_words
from .columns import (
    FIRST,
    FOLD,
    ID,
    KNOWN,
    LAST,
    LAST_KNOWN,
    NO_HISTORY,
    SCALE,
    SIZE,
    SQUARED_SCALE,
    TIME,
    Y,
)
from .folds import LONGEST_HORIZON, Folds
from .history import History
from .keys import describe
from .scales import LAST_STEP, TRIMMED, ScaleRules, Scales
from .track import Placed

Gaps: TypeAlias = Literal["missing", "zero", "skip"]
FROM_HISTORY = (SCALE, SQUARED_SCALE, LAST_KNOWN)

MOST_ABSENT, _ANOTHER_UNIT, _SAMPLE = 1 / 5, 3, 50_000
_COARSE_FLOATS: dict[pl.DataType, float] = {pl.Float16(): 2e-3, pl.Float32(): 2.4e-7}
# Sums of Float64 carry some hundred times its precision in rounding.
_NOISE = 1e-13


@dataclass(frozen=True, eq=False)
class Known:
    history: History
    folds: Folds
    rules: ScaleRules
    gaps: Gaps | None
    absent: float
    """The share of the history's steps, within each series, that have no row."""
    sample: pl.DataFrame | None
    """Some of the frame's actuals, to hold the history against."""
    unsummed: "Known | None" = None

    @classmethod
    def of(
        cls, history: History, folds: Folds, seasons: pl.Series, gaps: Gaps | None, trim: bool
    ) -> "Known":
        zeros_until = history.times.tail(1) if gaps == "zero" else None
        noise = _COARSE_FLOATS.get(history.actual_type, _NOISE)
        position = folds.calendar.position
        steps = position(pl.col(LAST)) - position(pl.col(FIRST)) + 1
        total, present = history.spans.select(steps.cast(pl.Float64).sum(), pl.sum(SIZE)).row(0)
        rules = ScaleRules(seasons.to_numpy(), trim, zeros_until, noise)
        absent = 1 - present / total if total else 0.0
        return cls(history, folds, rules, gaps, absent, _shared_actuals(history, folds))

    def of_sums(self, history: History, folds: Folds, seasons: pl.Series) -> "Known":
        """Any doubt about the history that was summed holds for its sums."""
        zeros_until = history.times.tail(1) if self.gaps == "zero" and len(history.times) else None
        rules = replace(self.rules, seasons=seasons.to_numpy(), zeros_until=zeros_until)
        return Known(history, folds, rules, self.gaps, self.absent, None, self.unsummed or self)

    def in_blocks(self, steps: int) -> "Known":
        return replace(self, rules=replace(self.rules, zeros_until=None, stride=steps))

    @property
    def asks_about_gaps(self) -> bool:
        return self.gaps is None and self.absent > MOST_ABSENT

    @property
    def n_trimmed(self) -> int:
        return self.folds.table[ID].filter(self._table[TRIMMED]).n_unique()

    def scaled_share(self) -> float:
        """The share of the folds that have a scale."""
        has_series = not self.history.spans.is_empty()
        return self.column(SCALE).count() / len(self.folds.table) if has_series else 0.0

    def column(self, name: str) -> pl.Series:
        """One of `FROM_HISTORY`, with a value per fold."""
        if self.doubt:
            raise ValueError(self.doubt)
        if name == LAST_KNOWN and self._is_one_long_run:
            raise ValueError(
                "the forecasts have no cutoff, so a direction would be judged against an actual "
                f"up to {self.folds.longest_sequence:,} steps old. If each row was forecast one "
                "step ahead, add a column horizon=1; if all were made at once, add a cutoff column."
            )
        values = self._last_known if name == LAST_KNOWN else self._table[name]
        return values.set(self.folds.table[NO_HISTORY], None)

    @property
    def _is_one_long_run(self) -> bool:
        return self.folds.roles.run is None and self.folds.longest_sequence > LONGEST_HORIZON

    @cached_property
    def _table(self) -> pl.DataFrame:
        folds = self.folds

        def digest(piece: Placed) -> pl.DataFrame:
            scales = Scales(piece, folds.table, self.rules)
            return scales.table(cutoffs_are_exact=folds.roles.run_is == "cutoff")

        types = {FOLD: pl.Int64, LAST_STEP: pl.Int64, TRIMMED: pl.Boolean}
        tables = [pl.DataFrame(schema={**dict.fromkeys(FROM_HISTORY, pl.Float64), **types})]
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            for track in self.history.tracks():
                tables += pool.map(digest, Placed.of(track, folds.calendar).pieces())
        numbers = pl.select(pl.int_range(len(folds.table)).alias(FOLD))
        found = pl.concat(tables, rechunk=True).fill_nan(None)
        return numbers.join(found, FOLD, how="left", maintain_order="left")

    @cached_property
    def _last_known(self) -> pl.Series:
        """Where the history stops early, the actuals of earlier folds were known all the same."""
        folds = self.folds
        table = self._table.hstack(folds.table.select(ID, KNOWN))
        last, step = pl.col(LAST_KNOWN), pl.when(pl.col(LAST_KNOWN).is_not_null()).then(LAST_STEP)
        is_stale = (step < pl.col(KNOWN)).fill_null(True) & ~pl.col(ID).is_first_distinct()
        if table.select(is_stale.any()).item():
            table = table.hstack(folds.earlier_actuals.cast({Y: pl.Float64}))
            last = pl.when((pl.col(TIME) > step).fill_null(True)).then(pl.coalesce(Y, last))
            last = last.otherwise(LAST_KNOWN)
        # Direction is judged at the precision that the actuals were stored in.
        stored = [self.history.actual_type, folds.source.collect_schema()[folds.roles.actual]]
        # Sums in another order differ in their last digits.
        stored += [pl.Float32()] * (self.unsummed is not None)
        dtype = next((coarse for coarse in _COARSE_FLOATS if coarse in stored), pl.Float64())
        return table.select(last.cast(dtype).alias(LAST_KNOWN)).to_series()

    @cached_property
    def doubt(self) -> str | None:
        """Why the history cannot be used as it is."""
        if self.unsummed is not None:
            return self.unsummed.doubt
        folds = self.folds
        if self.history.spans.is_empty():
            return (
                "the history has none of the forecasts' series, such as "
                f"{describe(folds.series.drop(ID))}. Give both frames the same ids."
            )
        if self.asks_about_gaps:
            step = in_words(folds.calendar.ruler, folds.calendar.step)
            return (
                f"{self.absent:.0%} of the history's steps have no row, at a step of {step}. Say "
                'what that means: gaps="zero" (nothing was sold), gaps="skip" (count rows, as for '
                'ticks) or gaps="missing". If the step is wrong, give every=.'
            )
        if folds.roles.run_is == "horizon":
            starts = self.history.spans.select(
                ID, folds.calendar.position(pl.col(FIRST)).alias(FIRST)
            )
            early = (
                folds.table.select(ID, KNOWN)
                .join(starts, ID)
                .select(pl.col(KNOWN) + 1 < pl.col(FIRST))
            )
            if early.sum().item() > MOST_ABSENT * len(early):
                return (
                    f"read as steps of {in_words(folds.calendar.ruler, folds.calendar.step)}, the "
                    "column 'horizon' puts many cutoffs before the history begins. Give the "
                    "horizon in steps, or add a cutoff column."
                )
        return self._contradiction()

    def _contradiction(self) -> str | None:
        if self.sample is None:
            return None
        ids, steps, ours = (column.to_numpy() for column in self.sample)
        theirs = np.full(len(ours), np.nan)
        for track in self.history.tracks():
            placed = Placed.of(track, self.folds.calendar)
            at, series = placed.match(ids)
            row = placed.rows_through(series, steps[at]) - 1
            found = (row >= track.starts[series]) & (placed.position_of(series, row) == steps[at])
            theirs[at[found]] = track.rows[Y].gather(row[found]).cast(pl.Float64).to_numpy()
        shared = np.abs(theirs) > 0
        ours, theirs = ours[shared], theirs[shared]
        factor = np.abs(theirs / ours)
        apart = np.flatnonzero((factor > _ANOTHER_UNIT) | (factor < 1 / _ANOTHER_UNIT))
        if 2 * len(apart) <= len(ours):
            return None
        return (
            f"the history contradicts the forecasts' actuals: at {len(apart) / len(ours):.0%} of "
            f"the times that both have, they differ over threefold, such as {theirs[apart[0]]:g} "
            f"against {ours[apart[0]]:g}. Give both in the same units, with no logs or scaling."
        )


def _shared_actuals(history: History, folds: Folds) -> pl.DataFrame | None:
    """A sample of the frame's non-zero actuals, the same in any row order."""
    ends = folds.table.select(ID, FIRST).join(history.spans.select(ID, LAST), ID)
    if not (ends[FIRST] <= ends[LAST]).any():
        return None
    time, y = pl.col(folds.roles.time), number(folds.roles.actual)
    mixed = (time.to_physical().hash() ^ pl.col(ID).hash(1)).hash()
    return (
        folds.rows(folds.table.select(ID))
        .filter(mixed % (folds.n_rows // _SAMPLE + 1) == 0, y.abs() > 0, y.is_finite())
        .select(ID, folds.calendar.position(time).alias(TIME), y.alias(Y))
        .sort(ID)
        .collect()
    )
