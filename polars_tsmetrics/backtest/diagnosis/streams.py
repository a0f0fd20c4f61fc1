"""From a model's rows to one stream per group, with a value for each period."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ..._util.arrays import Floats, Groups, Integers, sum_by
from ..column_names import FIRST, KNOWN, TIME
from ..data.forecasts import Forecasts
from ..statistics.formulas import Formula
from ..statistics.grouping import Grouping, factorize
from ..statistics.row_terms import RowTerms
from .alarms import LONGEST_WINDOW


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
    cells: Integers
    """The places of those among all cells."""
    group: Integers
    period: Integers

    @classmethod
    def of(cls, terms: RowTerms, cells: Cells) -> "Streams":
        totals = terms.formula.merge(terms.values, cells.rows)
        scored = np.flatnonzero(totals[0] > 0)
        totals = [values[scored] for values in totals]
        return cls(terms.formula, totals, scored, cells.group[scored], cells.period[scored])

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
