"""The table behind a test: a row per period, series or block, and columns for each pair."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from .._data.columns import CUTOFF, ID, LAST
from .._data.frames import as_list, over
from .._expr.view import CATALOGUE
from .evidence import Evidence
from .groups import look_up, summarise
from .influence import Influence, Line, is_smooth
from .measures import Measure
from .scores import Among, Scores
from .totals import Totals

GROUP = "__tsm_group"
ERRORS = Measure("bias", CATALOGUE["bias"])
_BLOCK, _MOST_BLOCKS = "__tsm_block", 24


@dataclass(frozen=True)
class Match:
    model: str
    rival: str
    among: Among

    @property
    def lines(self) -> list[Line]:
        return [(self.model, self.among), (self.rival, self.among)]

    def distances(self, scores: Scores, measure: Measure) -> list[pl.Expr]:
        averages = (scores.average(measure, *line) for line in self.lines)
        return [measure.averaged_distance(average).cast(pl.Float64) for average in averages]


class Units:
    """Made before the tables of `scores` are taken, since it asks them for columns."""

    def __init__(
        self, scores: Scores, measure: Measure, matches: Sequence[Match], period: str | None
    ) -> None:
        self._scores, self._measure, self._matches, self._period = scores, measure, matches, period
        self._lines = list(dict.fromkeys(line for match in matches for line in match.lines))
        self._is_smooth = is_smooth(scores, measure, self._lines, in_time=period is not None)
        self._influence = Influence(scores, measure, period)
        # One period allows no test, so there is nothing to work out.
        self._is_one = period == CUTOFF and scores.data.folds.table[CUTOFF].n_unique() == 1
        is_needed = self._is_smooth and not self._is_one
        self._pulls = {line: self._influence.of(*line) for line in self._lines if is_needed}

    def by_group(self, series: pl.LazyFrame, groups: pl.LazyFrame) -> dict[int, pl.DataFrame]:
        keys = self._scores.keys
        if self._is_one:
            units = groups.select(GROUP)
        elif self._is_smooth:
            units = self._linearised(self._influence.table(series, groups))
        else:
            units = look_up(self._blocks(), groups.select(GROUP, *keys), keys)
        return {part[GROUP][0]: part for part in units.collect().partition_by(GROUP)}

    def evidence(self, units: pl.DataFrame, i: int) -> Evidence:
        """Of one group's units, for the match at this place."""
        if self._is_one:
            return Evidence("time", np.ones(1), np.zeros(1))
        share, pull = (
            units[f"{name} {i}"].cast(pl.Float64).to_numpy() for name in ("share", "pull")
        )
        kept = (share > 0) & (self._is_smooth | ~np.isnan(pull))
        share, pull, centre, overlap = share[kept] / (share[kept].sum() or 1), pull[kept], None, 1
        if not self._is_smooth:
            with np.errstate(invalid="ignore"):
                centre = float(share @ pull)
                pull = share * (pull - centre)
        if self._period == CUTOFF:
            cutoffs, ends = (units[name].filter(kept) for name in (CUTOFF, LAST))
            reach = cutoffs.search_sorted(ends, "left").to_numpy() - np.arange(len(ends))
            overlap = int(reach.max(initial=1))
        names = (self._errors_of(line) for line in self._matches[i].lines)
        errors = [units[name].to_numpy() for name in names if name in units.columns]
        return Evidence("time" if self._period else "series", share, pull, centre, overlap, errors)

    def _linearised(self, units: pl.LazyFrame) -> pl.LazyFrame:
        totals, period = self._scores.totals, self._period
        columns: dict[str, pl.Expr] = {}
        for i, match in enumerate(self._matches):
            (share, ours), (_, theirs) = (self._pulls[line] for line in match.lines)
            columns |= {f"share {i}": share, f"pull {i}": ours - theirs}
        if period is None:
            return units.select(GROUP, **columns)
        keys = as_list([*self._scores.keys, period])
        cells, extra = totals.table(as_list([*keys, *totals.series_keys])), {LAST: pl.max(LAST)}
        if period != CUTOFF:
            found = {self._errors_of(line): totals.cell(ERRORS, *line) for line in self._lines}
            errors = {name: cell.score() for name, cell in found.items() if cell}
            cells, extra = cells.with_columns(**errors), {name: pl.mean(name) for name in errors}
        units = look_up(units, summarise(cells, keys, extra), keys)
        return units.select(GROUP, pl.col(period).alias(CUTOFF), *extra, **columns).sort(CUTOFF)

    def _blocks(self) -> pl.LazyFrame:
        """For a median or the like: each pair's own gap in a few blocks of periods or series."""
        data, by, period = self._scores.data, self._scores.totals.by, self._period
        unit, is_one_forecast = pl.col(period or ID), period == data.roles.time
        place = (unit.rank("dense").cast(pl.Int64) - 1) * _MOST_BLOCKS // unit.n_unique()
        block = over(place, data.roles.series if is_one_forecast else ()).alias(_BLOCK)
        totals = Totals(data, replace(by, made=(*by.made, block)))
        scores = Scores(totals, [*by.keys, _BLOCK])
        columns: dict[str, pl.Expr] = {}
        for i, match in enumerate(self._matches):
            ours, theirs = match.distances(scores, self._measure)
            columns[f"pull {i}"] = ours - theirs
            columns[f"share {i}"] = scores.n_rows(self._measure, match.model, match.among)
        for line in self._lines if is_one_forecast else ():
            if cell := totals.cell(ERRORS, *line):
                columns[self._errors_of(line)] = cell.score(scores.pooled(cell))
        table = scores.of_groups().select(*scores.keys, **columns)
        if period == CUTOFF:
            ends = {CUTOFF: unit.min(), LAST: pl.max(data.roles.time).cast(data.calendar.dtype)}
            table = look_up(table, summarise(totals.rows([CUTOFF]), scores.keys, ends), scores.keys)
        return table.sort(_BLOCK)

    def _errors_of(self, line: Line) -> str:
        return f"__tsm_errors {self._lines.index(line)}"
