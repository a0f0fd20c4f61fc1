"""`Calendar`: the one place where a time becomes a step, for horizons, lags, sums and charts."""

from dataclasses import dataclass, replace

import polars as pl

from ..column_names import ID, TIME
from .units import Months, RowCounts, TimeUnit

_STEP = "step"


@dataclass(frozen=True, eq=False)
class Calendar:
    """Steps lie `step` units apart, and one of them at the reading `phase`."""

    dtype: pl.DataType
    unit: TimeUnit
    step: int = 1
    phase: int = 0

    @classmethod
    def of_rows(cls, rows: pl.DataFrame) -> "Calendar":
        """For `gaps="skip"`: each distinct `ID` and `TIME` is a step."""
        marks = rows.select(ID, TIME).unique().sort(ID, TIME)
        return cls(marks[TIME].dtype, RowCounts(marks))

    @property
    def counts_rows(self) -> bool:
        """If it does, its expressions read the column `ID`."""
        return isinstance(self.unit, RowCounts)

    def __str__(self) -> str:
        """The step in words, such as "15 minutes"."""
        count, name = self.unit.span(self.step)
        return f"{count:,g} {name}{'s' if name and count != 1 else ''}".strip()

    def of_series(self, ids: pl.Series) -> "Calendar":
        """For series that are numbered anew, each with the steps of the one in `ids`."""
        if not isinstance(self.unit, RowCounts):
            return self
        places = ids.cast(pl.UInt32).to_frame(ID).with_row_index("place")
        marks = places.join(self.unit.marks, ID).select(pl.col("place").alias(ID), TIME)
        return replace(self, unit=RowCounts(marks.sort(ID, TIME)))

    def position(self, time: pl.Expr) -> pl.Expr:
        """The number of the last step at or before the time."""
        return self._to_step(self.unit.read(time.cast(self.dtype)))

    def holding(self, time: pl.Expr) -> pl.Expr:
        """The number of the step that was under way at the time."""
        return self._to_step(self.unit.holding(time.cast(self.dtype), self.step))

    def time_at(self, position: pl.Expr) -> pl.Expr:
        return self.unit.time_at(position.cast(pl.Int64) * self.step + self.phase)

    def time_among(self, known: pl.Series, position: pl.Expr) -> pl.Expr:
        """As `time_at`, but a step's `known` time stands: business month ends keep to no day."""
        if self.counts_rows:
            return self.time_at(position)
        marks = known.to_frame(TIME).with_columns(self.position(pl.col(TIME)).alias(_STEP))
        marks = marks.unique(_STEP, keep="first")
        return position.replace_strict(marks[_STEP], marks[TIME], default=self.time_at(position))

    def last_time_known(self, position: pl.Expr, cutoff: pl.Expr) -> pl.Expr:
        """Within the cutoff's own step, which is at this position. Null if all of it is known."""
        if isinstance(self.unit, Months):
            # A cutoff that names a month knows it, however the history dates that month.
            return pl.when(self.time_at(position) != cutoff).then(cutoff)
        return cutoff

    def _to_step(self, reading: pl.Expr) -> pl.Expr:
        return reading if self.step == 1 else (reading - self.phase) // self.step
