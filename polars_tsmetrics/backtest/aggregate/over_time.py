"""Summing over time: to calendar periods, or to blocks of steps from each cutoff."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from ..._expr.columns import as_list, nan_to
from ..._util.words import counted, time_text
from ..calendar.calendar import Calendar
from ..calendar.periods import period_calendar, refuse_shorter
from ..calendar.seasons import Seasons
from ..column_names import (
    COMPLETE,
    CUTOFF,
    FIRST,
    FOLD,
    HORIZON,
    ID,
    KNOWN,
    LAST,
    ORIGIN,
    SIZE,
    TIME,
    Y,
)
from ..data.forecasts import Forecasts, Summed
from ..data.history import Gaps, History
from .assembly import COUNT, Sums, add_up, dropped_rows, refuse_many_incomplete, summable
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

    def is_covered(self, gaps: Gaps | None) -> pl.Expr:
        """Whether the whole bin lies in its fold or history, and before the series has stopped."""
        is_inside = (self.first >= pl.col(_FROM)) & (self.last <= pl.col(_TO))
        if gaps == "zero":
            return is_inside
        return is_inside & (self.last <= pl.col(_ENDS))

    def is_full(self, gaps: Gaps | None) -> pl.Expr:
        """Whether the bin has a value for each of its steps since the series began."""
        due = self.last - pl.max_horizontal(self.first, _BORN) + 1
        return (pl.col(COUNT) >= due) | (gaps == "zero")


def sum_periods(data: Forecasts, known: pl.DataFrame, every: str | int) -> Forecasts:
    old = data.calendar
    table = data.folds
    periods = period_calendar(every, old.dtype, table[FIRST].head(1))
    refuse_shorter(periods, old)

    def past(source: Forecasts) -> History | None:
        return _sum_history(
            source, _periods(source.calendar, periods), source.folds.select(ID).unique()
        )

    rows, dropped = _sum_forecasts(data, _periods(old, periods))
    history = past(data)
    calendar = periods
    if old.counts_rows:
        marks = [rows.select(ID, pl.col(data.roles.time).alias(TIME)).collect()]
        if history is not None:
            marks.append(history.read([TIME]))
        calendar = Calendar.of_rows(pl.concat(marks))
    seasons = data.seasons.summed(old, calendar)
    # The last known period is the one before the period of the first unknown step.
    last_known = periods.position(pl.coalesce(old.time_at(pl.col(KNOWN) + 1), FIRST)) - 1
    origin = pl.coalesce(periods.position(old.time_at(pl.col(ORIGIN))), last_known)
    origins = table.with_columns(
        calendar.position(periods.time_at(origin)).alias(ORIGIN),
        calendar.position(periods.time_at(last_known)).alias(KNOWN),
    )
    history = history and replace(history, calendar=calendar, seasons=seasons)
    summed = Summed(dropped, epochs=_of_epochs(data, history, past))
    return Sums(
        rows, known, data.roles.series, origins, calendar, history, seasons, summed
    ).as_forecasts(data)


def sum_blocks(data: Forecasts, known: pl.DataFrame, steps: int, season: int | None) -> Forecasts:
    """Blocks stay on the data's calendar, each at its last step, since cutoffs shift them."""

    def past(source: Forecasts) -> History | None:
        phases = source.folds.select(ID, (pl.col(KNOWN) % steps).alias(_ANCHOR)).unique()
        return _sum_history(
            source,
            _blocks(source.calendar, steps),
            phases,
            fill=steps if data.gaps == "zero" else None,
        )

    horizon = ((pl.col(_BIN) - pl.col(_ANCHOR)) // steps).alias(HORIZON)
    rows, dropped = _sum_forecasts(data, _blocks(data.calendar, steps), horizon)
    own = data.seasons.steps
    seasons = Seasons(own.set(own % steps != 0, steps))
    if season is not None:
        seasons = Seasons.of_steps(season * steps, len(own))
    history = past(data)
    history = history and replace(history, seasons=seasons, stride=steps)
    summed = Summed(dropped, steps, data, _of_epochs(data, history, past))
    return Sums(
        rows, known, data.roles.series, data.folds, data.calendar, history, seasons, summed
    ).as_forecasts(data)


def _periods(calendar: Calendar, periods: Calendar) -> _Bins:
    def of_step(step: pl.Expr) -> pl.Expr:
        return periods.position(calendar.time_at(step))

    def step_before(period: pl.Expr) -> pl.Expr:
        start = periods.time_at(period)
        step = calendar.position(start)
        return step - (calendar.time_at(step) >= start).fill_null(False)

    period = pl.col(_BIN)
    return _Bins(of_step, step_before(period) + 1, step_before(period + 1), periods.time_at(period))


def _blocks(calendar: Calendar, steps: int) -> _Bins:
    def of_step(step: pl.Expr) -> pl.Expr:
        return step + (pl.col(_ANCHOR) - step) % steps

    end = pl.col(_BIN)
    return _Bins(of_step, end - steps + 1, end, calendar.time_at(end))


def _of_epochs(
    data: Forecasts, history: History | None, past: Callable[[Forecasts], History | None]
) -> History | None:
    """The epochs' summed rows, with the calendar and the seasons of the sums' `history`."""
    if history is None or data.by_epoch is None or (epochs := past(data.by_epoch)) is None:
        return None
    return history.with_rows(epochs.rows, epochs.runs).renumbered(epochs.series[ID])


def _alive(data: Forecasts) -> pl.DataFrame:
    step = data.calendar.position
    return lives(data).select(ID, step(pl.col(FIRST)).alias(_BORN), step(pl.col(LAST)).alias(_ENDS))


def _covering(calendar: Calendar, first: pl.Expr, last: pl.Expr) -> list[pl.Expr]:
    """The first and last step within a stretch of time."""
    step = calendar.position(first)
    is_before = (calendar.time_at(step) < first).fill_null(True) & calendar.counts_rows
    return [(step + is_before).alias(_FROM), calendar.position(last).alias(_TO)]


def _sum_forecasts(
    data: Forecasts, bins: _Bins, *extra: pl.Expr
) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """The sums of the bins that their fold covers whole, and the others as `Summed.dropped`."""
    calendar = data.calendar
    time = data.roles.time
    keys = [ID, FOLD]
    # Series that share a cutoff share a fold, even if one starts late or ends early.
    together = [*as_list(data.roles.fold_column), CUTOFF]
    folds = data.folds.with_row_index(FOLD).select(
        *keys,
        pl.col(KNOWN).alias(_ANCHOR),
        *_covering(calendar, pl.min(FIRST).over(together), pl.max(LAST).over(together)),
    )
    rows = summable(data, [KNOWN]).with_columns(pl.col(KNOWN).alias(_ANCHOR))
    rows = rows.with_columns(bins.of_step(calendar.position(pl.col(time))).alias(_BIN))
    ends = {}
    if calendar.counts_rows:
        ends[COMPLETE] = pl.max(COMPLETE if COMPLETE in data.schema else time)
    totals, names = add_up(data, rows, [*keys, _BIN], ends)
    sums = (
        totals.join(folds.join(_alive(data), ID).lazy(), keys)
        .with_columns(bins.time.alias(time))
        .collect()
    )
    covered = sums.filter(bins.is_covered(data.gaps))
    if covered.is_empty():
        raise ValueError(_nothing_whole(data))
    is_full = covered.select(bins.is_full(data.gaps)).to_series()
    refuse_many_incomplete(data, is_full)
    values = (pl.when(is_full).then(name) for name in names)
    whole = covered.select(*keys, time, *ends, *extra, *values)
    dropped = dropped_rows(sums.remove(bins.is_covered(data.gaps)), time, "only part of the period")
    if data.summed and data.summed.dropped is not None:
        dropped = pl.concat([data.summed.dropped, dropped], how="vertical_relaxed")
    return whole.lazy(), dropped


def _nothing_whole(data: Forecasts) -> str:
    first, last, size = data.folds.top_k(1, by=SIZE).select(FIRST, LAST, SIZE).row(0)
    across = ""
    if data.roles.fold_column:
        across = " To sum across folds that follow one another, drop the cutoffs and horizons."
    return (
        f"no fold covers a whole period or block: the longest has {counted(size, 'row')}, from "
        f"{time_text(first)} to {time_text(last)}. Choose a shorter one; periods follow the times' "
        f"own zone, and blocks start at the cutoff.{across}"
    )


def _sum_history(
    data: Forecasts, bins: _Bins, anchors: pl.DataFrame, fill: int | None = None
) -> History | None:
    """With `fill`, the number of steps between bins, a bin without a row is written out as 0."""
    if data.history is None:
        return None
    history = data.history
    calendar = data.calendar
    ends = (pl.lit(end).first() for end in (history.times.head(1), history.ends_at))
    series = anchors.join(_alive(data), ID).with_columns(_covering(calendar, *ends))
    keys = anchors.columns

    if history.spans.is_empty():
        return history
    rows = history.read([TIME, Y]).lazy()
    if len(keys) > 1:
        rows = rows.join(anchors.lazy(), ID)
    total = pl.col(Y).cast(pl.Float64).fill_null(math.nan).sum()
    where = bins.of_step(calendar.position(pl.col(TIME))).alias(_BIN)
    sums = rows.group_by(*keys, where).agg(total, pl.len().alias(COUNT)).collect()
    if fill:
        starts = sums.group_by(keys).agg(pl.min(_BIN)).join(series, keys)
        grid = starts.select(*keys, pl.int_ranges(_BIN, pl.col(_TO) + 1, fill)).explode(
            _BIN, empty_as_null=False
        )
        sums = grid.join(sums, [*keys, _BIN], how="left").fill_null(0)
    value = nan_to(pl.when(bins.is_full(data.gaps)).then(Y), None)
    sums = sums.join(series, keys).filter(bins.is_covered(data.gaps))
    sums = sums.select(ID, bins.time.alias(TIME), value)
    times = sums[TIME].unique().sort()
    ends_at = times[-1:]
    if data.gaps == "zero" and not fill and not calendar.counts_rows:
        # Zeros run to the last whole period, even if no row falls in it.
        last = series.head(1).select(ID, (bins.of_step(pl.col(_TO) + 1) - 1).alias(_BIN))
        ends_at = last.select(bins.time.alias(TIME)).to_series()
    return replace(history.with_rows(sums.sort(ID, TIME)), times=times, ends_at=ends_at)
