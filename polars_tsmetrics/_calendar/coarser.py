"""Finding the series that have a coarser step than the frame, such as weekly among daily ones."""

from dataclasses import replace

import numpy as np
import polars as pl

from .calendar import Calendar, SeriesSteps
from .columns import FIRST, ID, LAST, SIZE, TIME
from .inference import ENOUGH_TIMES, FULL, SHORTEST_MONTH
from .units import Clock, Days, Months, OpenDays, TimeUnit


def sparse_series(calendar: Calendar, spans: pl.DataFrame) -> pl.Series:
    """The only series that can have a step of their own: none of their rows need be read."""
    steps = calendar.position(pl.col(LAST)) - calendar.position(pl.col(FIRST))
    size = pl.col(SIZE).cast(pl.Int64)
    if spans.select((steps < 2 * (size - 1)).all()).item():
        return spans[ID].clear()
    fits = (steps >= 2 * (size - 1)).all() & (size.sum() >= ENOUGH_TIMES)
    return spans.group_by(ID).agg(fits=fits).filter("fits")[ID]


def with_own_steps(calendar: Calendar, marks: pl.DataFrame, n_series: int) -> Calendar:
    """`marks` holds the distinct, sorted `ID` and `TIME` of the `sparse_series`."""
    units = [calendar.unit]
    if calendar.dtype.is_temporal() and not isinstance(calendar.unit, Months):
        units = [calendar.unit, Clock(calendar.dtype, wall=True), Months(Days(calendar.dtype))]
    # Counted in open days, weeks with a holiday would be shorter than the rest.
    tried = list(enumerate(units))[isinstance(calendar.unit, OpenDays) :]
    grids = pl.concat(_grids(time_unit, marks).with_columns(unit=i) for i, time_unit in tried)
    grids = grids.unique(ID, keep="first").remove(unit=0, step=calendar.step)
    if grids.is_empty():
        return calendar
    usual = {"unit": 0, "step": calendar.step, "phase": calendar.phase}
    table = (
        pl.select(pl.int_range(n_series, dtype=pl.UInt32).alias(ID))
        .join(grids, ID, how="left", maintain_order="left")
        .select(
            *(pl.col(name).fill_null(value) for name, value in usual.items()),
            is_own=pl.col("step").is_not_null(),
        )
    )
    return replace(calendar, own=SeriesSteps(units, table))


def _grids(time_unit: TimeUnit, marks: pl.DataFrame) -> pl.DataFrame:
    """The `step` and `phase` of each series whose times establish a grid on this time_unit."""
    reading, opens = time_unit.read(pl.col(TIME)), pl.col(ID).ne_missing(pl.col(ID).shift())
    apart = reading.diff() > 0
    if isinstance(time_unit, Months):
        apart &= time_unit.days.read(pl.col(TIME)).diff() >= SHORTEST_MONTH
    rows = marks.select(
        ID, reading=reading, gap=pl.when(opens).then(0).otherwise(reading.diff()), ok=opens | apart
    )
    starts = marks.select(opens.arg_true()).to_series().to_numpy()
    step, first, size = pl.col("step"), pl.col("first"), pl.col("len")
    return (
        rows.group_by(ID, maintain_order=True)
        .agg(pl.len(), pl.col("ok").all(), pl.col("gap").sum(), first=pl.col("reading").first())
        .with_columns(step=np.gcd.reduceat(rows["gap"].to_numpy(), starts))
        .filter("ok", size >= ENOUGH_TIMES, size >= FULL * (pl.col("gap") // step + 1))
        .select(ID, step, phase=first % step)
    )
