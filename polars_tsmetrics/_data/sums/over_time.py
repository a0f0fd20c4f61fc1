"""Summing over time: to calendar periods, or to blocks of steps from each cutoff."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from ..._expr.columns import nan_to
from ..._expr.words import counted, time_text
from ..calendar import Calendar
from ..columns import CUTOFF, FIRST, HORIZON, ID, KNOWN, LAST, ORIGIN, SIZE, TIME, Y
from ..forecasts import Forecasts
from ..frames import as_list
from ..history import History
from ..rulers import RowCounts
from ..steps import without_closed_days
from ..track import Track
from .assembly import COUNT, Sums, add_up
from .members import lives
from .periods import period_calendar, seasons_in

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
    old, table = data.calendar, data.folds.table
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
    if not data.fills_zeros:
        times = rows.select(pl.col(data.roles.time).unique()).collect().to_series()
        times = pl.concat([times, *([history.times] if history else [])]).unique().sort()
        calendar = without_closed_days(periods, times, 6) if len(times) else periods
    # The period that holds the first step which was not known is not known either.
    unknown = calendar.position(pl.coalesce(old.time_at(pl.col(KNOWN) + 1), FIRST))
    origin = pl.coalesce(calendar.position(old.time_at(pl.col(ORIGIN))), unknown - 1)
    origins = table.with_columns(origin.alias(ORIGIN), (unknown - 1).alias(KNOWN))
    sums = Sums(rows, known, data.roles.series, origins, calendar, history, seasons, partial)
    return sums.as_forecasts(data)


def sum_blocks(data: Forecasts, known: pl.DataFrame, steps: int, season: int | None) -> Forecasts:
    """Blocks stay on the data's calendar, each at its last step, since cutoffs shift them."""
    calendar, table, end = data.calendar, data.folds.table, pl.col(_BIN)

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
    history = _sum_history(data, bins, phases, fill=steps if data.fills_zeros else None)
    sums = Sums(
        rows, known, data.roles.series, table, calendar, history, seasons.to_series(), partial
    )
    summed = sums.as_forecasts(data)
    in_blocks = summed.known.in_blocks(steps) if summed.known else None
    return replace(summed, known=in_blocks, blocks=(data, steps))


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
) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """The sums of the bins that their fold covers whole, and the keys of the others."""
    calendar, time, keys = data.calendar, data.roles.time, [ID, *as_list(data.roles.run)]
    # Series that share a cutoff share a fold, even if one starts late or ends early.
    together = [*keys[1:], CUTOFF]
    folds = data.folds.table.select(
        *keys,
        pl.col(KNOWN).alias(_ANCHOR),
        *_covering(calendar, pl.min(FIRST).over(together), pl.max(LAST).over(together)),
    )
    rows = data.rows([ID, KNOWN]).with_columns(pl.col(KNOWN).alias(_ANCHOR))
    rows = rows.with_columns(bins.of_step(calendar.position(pl.col(time))).alias(_BIN))
    sums, names = add_up(data, rows, [*keys, _BIN], {})
    sums = sums.join(folds.join(_alive(data), ID).lazy(), keys).with_columns(bins.time.alias(time))
    values = (pl.when(data.fills_zeros | bins.is_full()).then(name) for name in names)
    whole = sums.filter(bins.is_covered()).select(*keys, time, *extra, *values)
    if whole.head(1).collect().is_empty():
        raise ValueError(_nothing_whole(data))
    return whole, sums.remove(bins.is_covered()).select(*keys, time)


def _nothing_whole(data: Forecasts) -> str:
    first, last, size = data.folds.table.top_k(1, by=SIZE).select(FIRST, LAST, SIZE).row(0)
    across = " To sum across folds that follow one another, drop their column." * bool(
        data.roles.run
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
    if data.known is None:
        return None
    history, calendar = data.known.history, data.calendar
    ends = (pl.lit(end).first() for end in (history.times.head(1), history.times.tail(1)))
    series = anchors.join(_alive(data), ID).with_columns(_covering(calendar, *ends))
    keys, parts = anchors.columns, []
    for track in history.tracks():
        rows = track.with_ids().lazy()
        rows = rows.join(anchors.lazy(), ID) if len(keys) > 1 else rows
        total = pl.col(Y).cast(pl.Float64).fill_null(math.nan).sum()
        where = bins.of_step(calendar.position(pl.col(TIME))).alias(_BIN)
        parts.append(rows.group_by(*keys, where).agg(total, pl.len().alias(COUNT)).collect())
    sums = pl.concat(parts)
    if fill:
        starts = sums.group_by(keys).agg(pl.min(_BIN)).join(series, keys)
        grid = starts.select(*keys, pl.int_ranges(_BIN, pl.col(_TO) + 1, fill)).explode(
            _BIN, empty_as_null=False
        )
        sums = grid.join(sums, [*keys, _BIN], how="left").fill_null(0)
    value = nan_to(pl.when(data.fills_zeros | bins.is_full()).then(Y), None)
    sums = (
        sums.join(series, keys).filter(bins.is_covered()).select(ID, bins.time.alias(TIME), value)
    )
    times = sums[TIME].unique().sort()
    if data.fills_zeros and not fill and not isinstance(calendar.ruler, RowCounts):
        # Zeros run to the last whole period, even if no row falls in it.
        last = series.head(1).select(ID, (bins.of_step(pl.col(_TO) + 1) - 1).alias(_BIN))
        times = pl.concat([times, last.select(bins.time.alias(TIME)).to_series()]).unique().sort()
    return History(Track.of(sums.sort(ID, TIME)), times, history.actual_type)
