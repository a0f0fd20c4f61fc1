"""A metric along the horizon or over time, in a form that agrees with the leaderboard."""

import math
from dataclasses import dataclass, replace

import polars as pl

from ..._util.words import counted
from ..column_names import AHEAD, CUTOFF, HORIZON, TIME
from ..data.availability import Availability, present
from ..data.forecasts import Forecasts
from ..measures.measures import Measure
from ..scoring.ranking import leaderboard
from ..statistics.grouping import MODEL, Grouping
from .attribution import apportioned

_MOST_PERIODS = 60
_SAME_MIX = 0.9
_RARE = 0.02


@dataclass(frozen=True)
class Slices:
    table: pl.DataFrame
    """`TIME` (the step or period), `model`, `rank`, `n_series` and `value`."""
    measure: Measure
    is_relative: bool
    """Whether the values are relative skills, as the models have different rows."""
    by_cutoff: bool = False
    per_point: int = 1
    """How many periods each point holds."""
    n_short: int = 0
    """The cutoffs that lack actuals for some horizons."""
    n_rare: int = 0
    """The horizons left out because they have next to no rows."""

    @property
    def series_counts(self) -> pl.Series:
        counts = self.table.group_by(TIME).agg(pl.max("n_series"))["n_series"]
        return counts.filter(counts > 0)

    @property
    def mix_changes(self) -> bool:
        return min(self.series_counts, default=0) < _SAME_MIX * max(self.series_counts, default=0)

    @property
    def remarks(self) -> list[str]:
        """What a reader must know to compare one point of a line with another."""
        notes = []
        unit = "cutoff" if self.by_cutoff else "time"
        if self.mix_changes:
            counts = self.series_counts
            notes.append(
                f"The mix of series changes along the axis, between {min(counts):,} and "
                f"{max(counts):,} of them, so a jump may be no change in accuracy."
            )
        if self.per_point > 1:
            notes.append(f"Each point holds {counted(self.per_point, unit)}.")
        if self.n_short:
            notes.append(
                f"Some horizons have no actual for {counted(self.n_short, unit)}, which may "
                "therefore look better or worse."
            )
        if self.n_rare:
            notes.append(f"Not drawn: {counted(self.n_rare, 'step')} with very few rows.")
        return notes


def on_different_rows(data: Forecasts) -> bool:
    return not data.options.common_rows and bool(Availability.of(data).to_blame())


def is_shown_relative(data: Forecasts, measure: Measure) -> bool:
    """Errors on different rows do not compare. A coverage or a bias speaks for itself."""
    return on_different_rows(data) and measure.metric.better == "lower"


def along_horizon(data: Forecasts, measure: Measure) -> Slices:
    own = data.schema.get(HORIZON)
    step = HORIZON if own and own.is_numeric() else AHEAD
    if step == AHEAD:
        data.require_steps()
    sizes = data.read([step]).group_by(step).len()
    # Such as the 25th hour, on the two days a year that have one.
    rare = sizes.filter(pl.col("len") < _RARE * pl.max("len"))[step]
    key = pl.when(~pl.col(step).is_in(rare.implode())).then(step) if len(rare) else pl.col(step)
    return replace(_slices(data, measure, key), n_rare=len(rare))


def over_time(data: Forecasts, measure: Measure) -> Slices:
    """By cutoff or, if each series has only one, by target."""
    axis = data.roles.time if data.has_one_fold_per_series else CUTOFF
    rows = data.read([axis, AHEAD, data.roles.actual])
    rows = rows.filter(present(rows[data.roles.actual])).drop_nulls(axis)
    spans = rows.group_by(axis).agg(span=pl.max(AHEAD) - pl.min(AHEAD)).sort(axis)
    periods = spans[axis]
    size = max(math.ceil(len(periods) / _MOST_PERIODS), 1)
    # A short last block would be the noisiest point, so it joins the one before.
    block = (pl.int_range(len(periods), eager=True) // size).clip(0, len(periods) // size - 1)
    start = pl.col(axis).replace_strict(periods, periods.gather(block * size), default=None)
    # Monthly cutoffs of daily data differ by a few steps, which is no matter.
    n_short = len(spans.filter(pl.col("span") < 0.9 * pl.median("span")))
    found = _slices(data, measure, start)
    return replace(found, by_cutoff=axis == CUTOFF, per_point=size, n_short=n_short)


def _slices(data: Forecasts, measure: Measure, key: pl.Expr) -> Slices:
    grouping = Grouping.of(data, key.alias(TIME))
    is_relative = is_shown_relative(data, measure)
    measure = replace(measure, name="value", average_is_explicit=False)
    parts, of_parts = apportioned(data, measure, grouping)
    board = leaderboard(parts, [of_parts], grouping, skill=False)
    if parts is data:
        measure = of_parts
    value = pl.col("relative_skill" if is_relative else "value").cast(pl.Float64)
    table = (
        board.sort(TIME, MODEL)
        .select(TIME, MODEL, "rank", "n_series", value=value)
        .drop_nulls(TIME)
    )
    return Slices(table, measure, is_relative)
