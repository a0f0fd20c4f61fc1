"""Summing over time: to calendar periods, or to blocks of steps from each cutoff."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from .._calendar.calendar import Calendar
from .._calendar.columns import FIRST, ID, LAST, SIZE, TIME
from .._calendar.inference import without_closed_days
from .._calendar.periods import period_calendar, seasons_in
from .._calendar.units import RowCounts
from .._data.arrays import Groups
from .._data.columns import CUTOFF, HORIZON, KNOWN, ORIGIN, Y
from .._data.forecasts import Forecasts, Summed
from .._data.history import Actuals, History
from .._data.panel import Panel, runs_of
from .._expr.columns import as_list, nan_to
from .._expr.words import counted, time_text
from .assembly import COUNT, Sums, add_up, summable, with_history_flag
from .members import lives

_BIN, _ANCHOR, _BORN, _ENDS = "__tsm_bin", "__tsm_anchor", "__tsm_born", "__tsm_ends"
_FROM, _TO = "__tsm_from", "__tsm_to"


@dataclass(frozen=True)
class _Bins:
    """Expressions in the steps of the data's own calendar. They may read `ID` and `_ANCHOR`."""

    of_step: Callable[[pl.Expr], pl.Expr]
    """The `_BIN` that holds a step."""
    first: pl.Expr
    last: pl.Expr
    time: pl.Expr

    def is_covered(self) -> pl.Expr:
        return (self.first >= pl.col(_FROM)) & (self.last <= pl.col(_TO))

    def is_full(self) -> pl.Expr:
        """Whether the bin has a row for each of its steps in which the series was alive."""
        due = pl.min_horizontal(self.last, _ENDS) - pl.max_horizontal(self.first, _BORN) + 1
        return pl.col(COUNT) >= due


def sum_periods(data: Forecasts, known: pl.DataFrame, every: str | int) -> Forecasts:
    old, table = data.calendar, with_history_flag(data.folds.table)
    periods = period_calendar(every, old.dtype, table[FIRST].head(1))
    seasons = seasons_in(periods, old, data.seasons)

    def of_step(step: pl.Expr) -> pl.Expr:
        return periods.position(old.time_at(step))

    def step_before(period: pl.Expr) -> pl.Expr:
        start = periods.time_at(period)
        step = old.position(start)
        return step - (old.time_at(step) >= start).fill_null(False)

    period = pl.col(_BIN)
    bins = _Bins(of_step, step_before(period) + 1, step_before(period + 1), periods.time_at(period))
    rows, partial = _sum_forecasts(data, bins)
    history = _sum_history(data, bins, table.select(ID).unique())
    calendar = periods
    if data.gaps != "zero":
        times = rows.select(pl.col(data.roles.time).unique()).collect().to_series()
        times = pl.concat([times, *([history.times] if history else [])]).unique().sort()
        calendar = without_closed_days(periods, times, 6) if len(times) else periods
    # The period that holds the first step which was not known is not known either.
    unknown = calendar.position(pl.coalesce(old.time_at(pl.col(KNOWN) + 1), FIRST))
    origin = pl.coalesce(calendar.position(old.time_at(pl.col(ORIGIN))), unknown - 1)
    origins = table.with_columns(origin.alias(ORIGIN), (unknown - 1).alias(KNOWN))
    history = history and replace(history, calendar=calendar, seasons=seasons)
    sums = Sums(
        rows, known, data.roles.series, origins, calendar, history, seasons, Summed(partial)
    )
    return sums.as_forecasts(data)


def sum_blocks(data: Forecasts, known: pl.DataFrame, steps: int, season: int | None) -> Forecasts:
    """Blocks stay on the data's calendar, each at its last step, since cutoffs shift them."""
    calendar, table, end = data.calendar, with_history_flag(data.folds.table), pl.col(_BIN)

    def of_step(step: pl.Expr) -> pl.Expr:
        return step + (pl.col(_ANCHOR) - step) % steps

    bins = _Bins(of_step, end - steps + 1, end, calendar.time_at(end))
    rows, partial = _sum_forecasts(data, bins, ((end - pl.col(_ANCHOR)) // steps).alias(HORIZON))
    phases = table.select(ID, (pl.col(KNOWN) % steps).alias(_ANCHOR)).unique()
    seasons = data.seasons.to_frame("season").select(
        pl.when(pl.col("season") % steps == 0).then("season").otherwise(steps)
        if season is None
        else pl.col("season") * 0 + season * steps
    )
    history = _sum_history(data, bins, phases, fill=steps if data.gaps == "zero" else None)
    history = history and replace(history, seasons=seasons.to_series(), stride=steps)
    summed = Summed(partial, steps, data)
    sums = Sums(
        rows, known, data.roles.series, table, calendar, history, seasons.to_series(), summed
    )
    return sums.as_forecasts(data)


def _alive(data: Forecasts) -> pl.DataFrame:
    step = data.calendar.position
    return lives(data).select(ID, step(pl.col(FIRST)).alias(_BORN), step(pl.col(LAST)).alias(_ENDS))


def _covering(calendar: Calendar, first: pl.Expr, last: pl.Expr) -> list[pl.Expr]:
    """The first and last step within a stretch of time."""
    step = calendar.position(first)
    is_before = (calendar.time_at(step) < first).fill_null(True) & calendar.per_series
    return [(step + is_before).alias(_FROM), calendar.position(last).alias(_TO)]


def _sum_forecasts(
    data: Forecasts, bins: _Bins, *extra: pl.Expr
) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """The sums of the bins that their fold covers whole, and the keys of the others."""
    calendar, time, keys = data.calendar, data.roles.time, [ID, *as_list(data.roles.fold_column)]
    # Series that share a cutoff share a fold, even if one starts late or ends early.
    together = [*keys[1:], CUTOFF]
    folds = data.folds.table.select(
        *keys,
        pl.col(KNOWN).alias(_ANCHOR),
        *_covering(calendar, pl.min(FIRST).over(together), pl.max(LAST).over(together)),
    )
    rows = summable(data, [KNOWN]).with_columns(pl.col(KNOWN).alias(_ANCHOR))
    rows = rows.with_columns(bins.of_step(calendar.position(pl.col(time))).alias(_BIN))
    sums, names = add_up(data, rows, [*keys, _BIN], {})
    sums = (
        sums.join(folds.join(_alive(data), ID).lazy(), keys)
        .with_columns(bins.time.alias(time))
        .collect()
        .lazy()
    )
    values = (pl.when((data.gaps == "zero") | bins.is_full()).then(name) for name in names)
    whole = sums.filter(bins.is_covered()).select(*keys, time, *extra, *values)
    if whole.head(1).collect().is_empty():
        raise ValueError(_nothing_whole(data))
    return whole, sums.remove(bins.is_covered()).select(*keys, time).collect()


def _nothing_whole(data: Forecasts) -> str:
    first, last, size = data.folds.table.top_k(1, by=SIZE).select(FIRST, LAST, SIZE).row(0)
    across = " To sum across folds that follow one another, drop their column." * bool(
        data.roles.fold_column
    )
    return (
        f"no fold covers a whole period or block: the longest has {counted(size, 'row')}, from "
        f"{time_text(first)} to {time_text(last)}. Choose a shorter one; periods follow the times' "
        f"own zone, and blocks start at the cutoff.{across}"
    )


def _sum_history(
    data: Forecasts, bins: _Bins, anchors: pl.DataFrame, fill: int | None = None
) -> History | None:
    """With `fill`, bins without a row, which lie so many steps apart, are written out as 0."""
    if data.history is None:
        return None
    history, calendar = data.history, data.calendar
    ends = (pl.lit(end).first() for end in (history.times.head(1), history.times.tail(1)))
    series = anchors.join(_alive(data), ID).with_columns(_covering(calendar, *ends))
    keys = anchors.columns

    def of_batch(actuals: Actuals) -> pl.DataFrame:
        rows = actuals.frame().lazy()
        rows = rows.join(anchors.lazy(), ID) if len(keys) > 1 else rows
        total = pl.col(Y).cast(pl.Float64).fill_null(math.nan).sum()
        where = bins.of_step(calendar.position(pl.col(TIME))).alias(_BIN)
        return rows.group_by(*keys, where).agg(total, pl.len().alias(COUNT)).collect()

    if history.spans.is_empty():
        return history
    sums = pl.concat(history.map(of_batch))
    if fill:
        starts = sums.group_by(keys).agg(pl.min(_BIN)).join(series, keys)
        grid = starts.select(*keys, pl.int_ranges(_BIN, pl.col(_TO) + 1, fill)).explode(
            _BIN, empty_as_null=False
        )
        sums = grid.join(sums, [*keys, _BIN], how="left").fill_null(0)
    value = nan_to(pl.when((data.gaps == "zero") | bins.is_full()).then(Y), None)
    sums = (
        sums.join(series, keys).filter(bins.is_covered()).select(ID, bins.time.alias(TIME), value)
    )
    times = sums[TIME].unique().sort()
    if data.gaps == "zero" and not fill and not isinstance(calendar.unit, RowCounts):
        # Zeros run to the last whole period, even if no row falls in it.
        last = series.head(1).select(ID, (bins.of_step(pl.col(_TO) + 1) - 1).alias(_BIN))
        times = pl.concat([times, last.select(bins.time.alias(TIME)).to_series()]).unique().sort()
    sums = sums.sort(ID, TIME)
    by_series = Groups.of(sums[ID].to_numpy())
    runs = runs_of(sums[ID].to_numpy()[by_series.firsts], sums[TIME], by_series.bounds)
    return replace(history, rows=Panel.of(sums.drop(ID), runs), times=times)
