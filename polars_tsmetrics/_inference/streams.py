"""From a model's rows to one stream of errors per group, with a value for each period."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from .._arrays import Floats, Groups, Integers, changes, physical
from .._calendar.columns import FIRST, TIME
from .._data.columns import KNOWN
from .._data.forecasts import Forecasts
from .._scoring.formulas import Formula
from .._scoring.grouping import GROUP, Grouping, factorize
from .._scoring.row_terms import RowTerms

_DAYS_A_YEAR = 365


@dataclass(frozen=True, eq=False)
class Periods:
    """Cutoffs or, where each series has one, target times. Those within a day are one period."""

    starts: pl.Series
    """The first time that each did not know."""
    of_rows: Integers
    per_year: float

    @classmethod
    def of(cls, data: Forecasts) -> "Periods":
        by_target = data.has_one_fold_per_series
        dtype = data.calendar.dtype
        if by_target:
            times = data.read([data.roles.time])
        else:
            times = data.folds.select(pl.coalesce(data.calendar.time_at(pl.col(KNOWN) + 1), FIRST))
        keys, codes = factorize(
            times.select(pl.first().dt.date()) if dtype.is_temporal() else times
        )
        starts = keys.to_series()
        per_year = float(_DAYS_A_YEAR)
        if dtype.is_temporal() and len(starts) > 1:
            per_year /= float(np.median(np.diff(physical(starts))))
        return cls(starts, codes if by_target else data.by_fold.broadcast(codes), per_year)


@dataclass(frozen=True, eq=False)
class SeriesPeriods:
    """The rows of each series, group and period, in that order."""

    rows: Groups
    series: Integers
    """A number for each series within a group."""
    group: Integers
    period: Integers

    @classmethod
    def of(cls, data: Forecasts, grouping: Grouping, periods: Periods) -> "SeriesPeriods":
        ids = data.ids()
        group = grouping.per_row(data)
        opens = changes(ids)
        if (changes(group) & ~opens).any() or (
            (periods.of_rows[1:] < periods.of_rows[:-1]) & ~opens[1:]
        ).any():
            rows = Groups.of(ids, group, periods.of_rows)
        else:
            rows = Groups(np.append(np.flatnonzero(opens | changes(periods.of_rows)), len(ids)))
        ids, group, period = (
            own if len(rows) == len(own) and rows.order is None else own[rows.firsts]
            for own in (ids, group, periods.of_rows)
        )
        return cls(rows, np.cumsum(changes(ids) | changes(group), dtype=np.uint32), group, period)


@dataclass(frozen=True, eq=False)
class PeriodStatistics:
    """One model's statistics on the cells that are complete."""

    formula: Formula
    values: list[Floats]
    series: Groups
    group: Integers
    period: Integers

    @classmethod
    def of(cls, terms: RowTerms, cells: SeriesPeriods) -> "PeriodStatistics":
        values = terms.formula.merge(terms.values, cells.rows)
        series = cells.series
        group = cells.group
        period = cells.period
        if (n := values[0]).min() < n.max() or n.max() == 0:
            by_series = Groups.of(series)
            usual = np.round(by_series.sum(n) / by_series.sum(n > 0))
            # The last periods are unfinished while they have fewer rows than is usual.
            last = by_series.max(
                np.where((n > 0) & (n >= by_series.broadcast(usual)), period.astype(np.int32), -1)
            )
            keep = (n > 0) & (period <= by_series.broadcast(last))
            values = [v[keep] for v in values]
            series = series[keep]
            group = group[keep]
            period = period[keep]
        return cls(terms.formula, values, Groups.of(series), group, period)

    def stream(self, of_cells: Floats) -> tuple[Floats, Groups, Integers, Integers]:
        """A value per group and period; which are each group's; its number; each one's period."""
        group = self.group[self.series.firsts]
        if (group[1:] > group[:-1]).all():
            return of_cells, self.series, group, self.period
        # Each series counts by its own usual errors, so one that starts or ends moves nothing.
        series = self.series
        has = np.isfinite(of_cells)
        n = series.sum(has)
        z = np.where(
            has, of_cells - series.broadcast(series.sum(np.where(has, of_cells, 0)) / n), 0
        )
        spread = np.sqrt(series.sum(z * z) / n)
        size = np.abs(of_cells[series.firsts])
        z = np.where(
            np.isinf(of_cells),
            np.sign(of_cells) * np.sqrt(series.broadcast(n)),
            z / series.broadcast(np.where(spread > 1e-9 * size, spread, np.inf)),
        )
        keys, codes = factorize(pl.DataFrame({GROUP: self.group, TIME: self.period}))
        total, squares, count = (
            np.bincount(codes, own) for own in (np.nan_to_num(z), np.nan_to_num(z * z), None)
        )
        groups = Groups.of(keys[GROUP].to_numpy())
        # A sum of more series varies more, the more so as they share their shocks.
        shared = np.nan_to_num(
            groups.sum(total**2 - squares) / groups.sum(count * (count - 1.0))
        ).clip(0, 1)
        values = total / np.sqrt(count * (1 + groups.broadcast(shared) * (count - 1)))
        return values, groups, keys[GROUP].to_numpy()[groups.firsts], keys[TIME].to_numpy()

    def sides(self, since: Integers) -> list[Floats]:
        """Each statistic, before and from each group's period `since`."""
        codes = 2 * self.group.astype(np.intp) + (self.period >= since[self.group])
        parts = Groups.of(codes)
        tables = np.zeros((len(self.values), 2 * len(since)))
        tables[:, codes[parts.firsts]] = self.formula.merge(self.values, parts)
        return list(tables.reshape(len(tables), -1, 2).transpose(0, 2, 1))
