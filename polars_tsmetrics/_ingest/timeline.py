"""Finding the one calendar on which the forecasts and their history stand."""

import polars as pl

from .._calendar.calendar import Calendar
from .._calendar.coarser import sparse_series, with_own_steps
from .._calendar.columns import FIRST, ID, LAST, SIZE, TIME
from .._calendar.dtypes import common_time_type
from .._calendar.inference import find_calendar, given_calendar, without_closed_days
from .._calendar.units import RowCounts
from .._data.history import Gaps
from .._data.panel import Batch
from .._data.roles import Roles
from .._expr.columns import as_list
from .._expr.words import describe
from .frames import Frame, require, require_numbers, require_times
from .sorting import SortedRows


def time_type(source: Frame, past: Frame | None, roles: Roles) -> pl.DataType:
    """Check the history's columns, and find the type in which all times can be compared."""
    names = [
        roles.time,
        *as_list(roles.fold_column if roles.fold_kind in ("cutoff", "issued") else None),
    ]
    schema = source.collect_schema()
    types = {f"{name!r} in the forecasts": schema[name] for name in names}
    if past is not None:
        schema = past.collect_schema()
        for name in roles.series:
            require(schema, name, "history")
        types[f"{roles.time!r} in the history"] = schema[require_times(past, roles.time, "history")]
        require_numbers(past, roles.actual, "history")
    return common_time_type(types)


class Timeline:
    """All that the frames say about their times."""

    def __init__(self, forecasts: SortedRows, past: SortedRows | None, roles: Roles) -> None:
        self._frames = [forecasts] if past is None else [forecasts, past]
        self._roles, self._series, self._has_history = roles, forecasts.series, past is not None
        self._times = pl.concat(rows.times for rows in self._frames).unique().sort()
        self._spans = pl.concat(rows.panel.runs[ID, FIRST, LAST, SIZE] for rows in self._frames)
        self._cutoffs = self._times.clear()
        if roles.fold_column and roles.fold_kind == "cutoff":
            self._cutoffs = (
                forecasts.panel.runs[roles.fold_column].unique().cast(self._times.dtype).sort()
            )

    def calendar(self, every: str | int | None, gaps: Gaps | None) -> Calendar:
        times, spans = self._times, self._spans
        if gaps == "skip":
            if every is not None:
                raise ValueError('gaps="skip" counts rows, so it takes no every=. Drop one.')
            return Calendar(times.dtype, RowCounts(self._times_of(self._series[ID])))
        if every is None:
            calendar = find_calendar(times, self._cutoffs, spans)
        else:
            calendar = given_calendar(every, times, spans)
            self._refuse_shared_steps(calendar, every)
        if gaps == "zero":
            return calendar
        calendar = without_closed_days(calendar, times, self._most_closed())
        if every is None and len(sparse := sparse_series(calendar, spans)):
            return with_own_steps(calendar, self._times_of(sparse), len(self._series))
        return calendar

    def _most_closed(self) -> int:
        """Weekly runs of a few days' forecasts leave weekdays out too, which are not closed."""
        if not self._has_history and self._cutoffs.dtype.is_temporal() and len(self._cutoffs):
            is_target = self._cutoffs.dt.weekday().is_in(self._times.dt.weekday().implode())
            return 6 if is_target.all() else 2
        return 6

    def _times_of(self, ids: pl.Series) -> pl.DataFrame:
        """The distinct `ID` and `TIME` of these series, in order."""

        def of_batch(batch: Batch) -> pl.DataFrame:
            own = batch.ids()
            times = batch.rows.to_series().cast(self._times.dtype).alias(TIME)
            return pl.DataFrame([own, times]).filter(own.is_in(ids.implode()))

        found = (t for rows in self._frames for t in rows.panel.map(of_batch, [self._roles.time]))
        return pl.concat(found).unique().sort(ID, TIME)

    def _refuse_shared_steps(self, calendar: Calendar, every: str | int) -> None:
        step = calendar.position(pl.col(TIME))
        if self._times.to_frame(TIME).select(step.n_unique()).item() == len(self._times):
            return
        times = self._times_of(self._series[ID])
        crowded = times.filter(pl.struct(ID, step).is_duplicated()).head(2)
        if not crowded.is_empty():
            at = crowded.join(self._series, ID).drop(ID).rename({TIME: self._roles.time})
            raise ValueError(
                f"two times of one series fall in one step of every={every!r}: {describe(at)} and "
                f"{crowded[TIME][1]}. Give the data's own step, then sum with .aggregate(...)."
            )
