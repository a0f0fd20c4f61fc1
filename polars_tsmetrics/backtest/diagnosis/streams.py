"""From a model's rows to one stream per group, with a value for each period."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ..._util.arrays import Floats, Groups, Integers, sum_by
from ..column_names import FIRST, ID, KNOWN, LAST, TIME, Y
from ..data.availability import all_of, present
from ..data.forecasts import Forecasts
from ..statistics.formulas import Formula
from ..statistics.grouping import GROUP, Grouping, factorize
from ..statistics.row_terms import RowTerms
from .alarms import LONGEST_WINDOW

LACKING = "lacking"


@dataclass(frozen=True, eq=False)
class Cells:
    """Some rows, by group and period."""

    rows: Groups
    group: Integers
    period: Integers
    starts: pl.Series
    """The first time of each period."""

    @classmethod
    def of(cls, group: Integers, times: pl.Series) -> "Cells":
        """Times within one day are one period."""
        days = times.dt.date() if times.dtype.is_temporal() else times
        starts, period = factorize(days.to_frame(TIME))
        rows = Groups.of(group, period)
        return cls(rows, group[rows.firsts], period[rows.firsts].astype(int), starts[TIME])

    @classmethod
    def of_backtest(cls, data: Forecasts, grouping: Grouping) -> "Cells":
        """A period is a fold, unless folds overlap or are all there is. Then it is a target."""
        times = data.rows[data.roles.time]
        if not (data.has_one_fold_per_series or data.folds_overlap):
            first_unknown = pl.coalesce(data.calendar.time_at(pl.col(KNOWN) + 1), FIRST)
            times = data.folds.select(first_unknown).to_series().gather(data.by_fold.codes)
        return cls.of(grouping.per_row(data), times)


@dataclass(frozen=True, eq=False)
class Streams:
    """A metric's statistics on the cells that it can score."""

    formula: Formula
    totals: list[Floats]
    group: Integers
    period: Integers

    @classmethod
    def of(cls, terms: RowTerms, cells: Cells) -> "Streams":
        totals = terms.formula.merge(terms.values, cells.rows)
        is_scored = totals[0] > 0
        totals = [values[is_scored] for values in totals]
        return cls(terms.formula, totals, cells.group[is_scored], cells.period[is_scored])

    def scores(self) -> Floats:
        """Of each cell. A ratio such as WAPE divides by the group's mean volume if it has none."""
        totals = list(self.totals)
        sums = [i for i, own in enumerate(self.formula.statistics) if own.kind == "sum"]
        if len(sums) > 1 and not (volume := totals[sums[-1]]).all():
            groups = Groups.of(self.group)
            usual = groups.broadcast(groups.sum(volume) / groups.sizes)
            totals[sums[-1]] = np.where(volume == 0, usual, volume)
        return self.formula.scores(totals)

    def sides(self, since: Integers) -> list[Floats]:
        """Each statistic, before and from each group's period `since`."""
        return sum_sides(self.totals, self.group, self.period, since)


def sum_sides(
    arrays: list[Floats], group: Integers, period: Integers, since: Integers
) -> list[Floats]:
    """The sums of each group's cells in the reference before its period `since`, and from then."""
    is_after = period >= since[group]
    n_before = np.bincount(group[~is_after], minlength=len(since))
    place = np.arange(len(group)) - np.searchsorted(group, np.arange(len(since)))[group]
    counts = place >= n_before[group] - LONGEST_WINDOW
    side = (len(since) * is_after + group)[counts]
    return [sum_by(side, own[counts], 2 * len(since)).reshape(2, -1) for own in arrays]


def lapses(data: Forecasts, grouping: Grouping) -> pl.DataFrame:
    """`GROUP` and `TIME` of the history's actuals after a series' forecasts have stopped."""
    dtype = data.calendar.dtype
    if data.history is None or data.has_filtered_ends:
        return pl.DataFrame(schema={GROUP: pl.UInt32, TIME: dtype})
    ends = data.folds.group_by(ID).agg(pl.max(LAST))
    history = data.history.all_rows().select(ID, TIME, Y)
    last = ends[LAST].clear(len(data.series)).scatter(ends[ID], ends[LAST]).gather(history[ID])
    later = history.with_columns(last).filter(pl.col(TIME) > pl.col(LAST))
    # Where targets lie several steps apart, the next one is not due at once.
    step = data.calendar.position
    spacing = 1
    if len(later) and not data.calendar.counts_rows:
        targets = data.rows[data.roles.time].unique().sort()
        spacing = pl.select(step(pl.lit(targets)).diff().quantile(0.95)).item() or 1
    later = later.filter(present(later[Y]), step(pl.col(TIME)) - step(pl.col(LAST)) >= spacing)
    groups = pl.DataFrame({ID: data.ids(), GROUP: grouping.per_row(data).astype(np.uint32)})
    later = later.join(groups.join(later, ID, how="semi").unique(), ID)
    return later.select(GROUP, pl.col(TIME).cast(dtype))


def rows_due(data: Forecasts, grouping: Grouping, columns: list[str]) -> pl.DataFrame:
    """`GROUP` and `TIME` of the rows with an actual, and whether a model is `LACKING` them."""
    rows = data.read([data.roles.time, data.roles.actual, *columns])
    due = pl.DataFrame(
        {
            GROUP: grouping.per_row(data).astype(np.uint32),
            TIME: rows[data.roles.time].cast(data.calendar.dtype),
            LACKING: ~all_of(rows, columns),
        }
    )
    return due.filter(present(rows[data.roles.actual]))
