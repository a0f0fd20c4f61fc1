"""Which actuals were due a forecast, and which of those a model has not forecast."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ..._util.arrays import Floats, search_sorted
from ..column_names import FIRST, ID, LAST, TIME, Y
from ..data.availability import all_of, present
from ..data.forecasts import Forecasts
from ..statistics.grouping import GROUP, Grouping, factorize
from .streams import Cells


class Due:
    """The actuals of the rows, each once, and those of the history that have no row.

    Only actuals from a series' first target on are due. So are those after the last target, unless
    a filter took their rows, or `beyond_targets` is false.
    """

    def __init__(self, data: Forecasts, grouping: Grouping, *, beyond_targets: bool) -> None:
        self._data = data
        self._grouping = grouping
        actuals = data.numbers(data.roles.actual)
        self._is_due = ~np.isnan(actuals)
        if data.gaps == "zero":
            # The history has no row for a 0, so it could not show that a forecast is lacking.
            self._is_due &= actuals != 0
        self._held = np.ones(len(actuals))
        """How much of the history's actual each row has. A sum has less once a member has left."""
        self._rowless = pl.DataFrame(schema={ID: pl.UInt32, TIME: data.calendar.dtype})
        self._times = data.rows[data.roles.time].cast(data.calendar.dtype).alias(TIME)
        if data.history is not None:
            self._compare_with_history(actuals, beyond_targets)

    def _compare_with_history(self, actuals: Floats, beyond_targets: bool) -> None:
        data = self._data
        history = data.history
        assert history is not None
        step = data.calendar.position(pl.col(TIME))
        time = pl.col(TIME)
        day = time.dt.date() if data.calendar.dtype.is_temporal() else time
        is_due = day <= data.folds.select(pl.max(LAST).alias(TIME)).select(day).item()
        if beyond_targets:
            is_due |= time > history.runs[LAST].max()
        if data.gaps == "zero":
            is_due &= pl.col(Y) != 0
        past = (
            history.all_rows().select(ID, TIME, Y).filter(is_due, time >= data.folds[FIRST].min())
        )
        past = past.filter(present(past[Y]))
        if past.is_empty():
            return
        theirs = [past[ID].to_numpy(), past.select(step).to_series().to_numpy()]
        steps = pl.DataFrame({ID: data.ids(), TIME: self._times}).select(step).to_series()
        ours = [data.ids(), steps.to_numpy()]
        if all(map(np.array_equal, theirs, ours)):
            # Folds that tile the time have the history's rows, so no search is needed.
            place = np.arange(len(past))
        else:
            place = search_sorted(theirs, ours, "left").clip(max=len(past) - 1)
        is_found = (theirs[0][place] == ours[0]) & (theirs[1][place] == ours[1])
        share = np.abs(actuals / past[Y].cast(pl.Float64).to_numpy()[place])
        self._held = np.where(is_found & (share < 1 - 1e-3), share, 1)

        has_row = np.zeros(len(past), bool)
        has_row[place[is_found]] = True
        starts = data.folds.group_by(ID).agg(pl.min(FIRST))
        rowless = past.filter(~has_row).join(starts, ID).filter(time > pl.col(FIRST))
        self._rowless = rowless.select(ID, time.cast(data.calendar.dtype))

    def lacking(self, columns: Sequence[str]) -> tuple[Cells, Floats] | None:
        """The due actuals, and how much of each has no forecast in these columns. None if none."""
        data = self._data
        lacking = 1 - self._held * all_of(data.read([data.roles.time, *columns]), columns)
        if self._rowless.is_empty() and not lacking[self._is_due].any():
            return None
        group = self._grouping.per_row(data).astype(np.uint32)
        rows = pl.DataFrame({GROUP: group, ID: data.ids(), TIME: self._times, "lacking": lacking})
        # An actual that has no row counts in each group that its series is in.
        groups = rows.select(GROUP, ID).join(self._rowless, ID, how="semi").unique()
        rowless = groups.join(self._rowless, ID).with_columns(lacking=1.0)
        rows = rows.filter(self._is_due)
        if data.folds_overlap:
            rows = rows.group_by(GROUP, ID, TIME).agg(pl.min("lacking"))
        due = pl.concat([rows, rowless])
        due = due.with_columns(_period_starts(due[TIME], rows[TIME])).drop_nulls(TIME)
        return Cells.of(due[GROUP].to_numpy(), due[TIME]), due["lacking"].to_numpy()


def _period_starts(times: pl.Series, targets: pl.Series) -> pl.Series:
    """For each time. Where the early targets lay several days apart, a period has so many days."""
    if times.dtype.is_temporal():
        times = times.dt.date()
        targets = targets.dt.date()
    days, day = factorize(times.to_frame(TIME))
    places = days[TIME].search_sorted(targets.unique().sort())
    size = int(places.head(len(places) // 2 + 1).diff().quantile(0.95) or 1)
    # Periods are counted from the end, so the last is whole. Any days left over get null.
    firsts = pl.Series(len(days) + (np.arange(len(days)) - len(days)) // size * size)
    return days[TIME].gather(firsts.set(firsts < 0, None)).gather(day)
