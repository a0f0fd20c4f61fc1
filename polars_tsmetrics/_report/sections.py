"""The report's sections on who wins. One that has nothing to say is None."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from .._calendar.columns import TIME
from .._chart_data import ChartData
from .._data.availability import Availability
from .._findings import figures
from .._findings.summary import Evidence
from .._scoring import slices
from .._scoring.grouping import MODEL
from .._scoring.slices import on_different_rows
from ..plot import standings, trends
from ..plot._drawing.models import Shown
from ..plot.export import figure_of
from . import remarks, tables, terms
from .diagnosis import is_one_long_run, moves_through_time

_MOST_SEGMENTS = 30


@dataclass(frozen=True)
class Section:
    heading: str
    text: str = ""
    table: tables.Table | None = None
    figure: dict[str, Any] | None = None
    anchor: str = ""
    folded: str = "The numbers"
    """With a figure, the table is folded away under these words, if there are any."""
    more: Sequence[str] = ()
    """Paragraphs after the table."""


class Sections:
    """The first half: who wins, and whether that holds."""

    def __init__(self, found: Evidence, background: Executor) -> None:
        self._found, self._data = found, found.data
        self._leader = found.verdict.leader or ""
        self.content = Shown.of(
            ChartData(found.data), ranked=found.standings.board[MODEL].to_list()
        )
        self._steps, self._periods = (
            background.submit(make, found) for make in (_along_horizon, _over_time)
        )

    def in_order(self) -> list[Callable[[], Section | None]]:
        rest = [self._gaps, self._segments, self._by_horizon, self._over_time]
        return [self._leaderboard, *rest * bool(self._leader)]

    def _leaderboard(self) -> Section:
        found, board = self._found, self._found.standings.board
        order = (
            figures.which_way(found.measure)
            if not on_different_rows(self._data)
            else "Lower is better."
        )
        by = "relative skill on " * on_different_rows(self._data) + figures.score_label(
            found.measure
        )
        lean = ""
        for bias in (m for m in found.columns if m.metric.is_percent_bias and self._leader):
            pooled = bias.average == "pooled" or self._data.n_series == 1
            lean = remarks.lean(
                self._leader,
                board[bias.name][0],
                Availability.of(self._data).n_scorable,
                is_pooled=pooled,
            )
        return Section(
            "Leaderboard",
            f"Ranked by {by}. {order} {lean}",
            tables.leaderboard(found, self.content),
        )

    def _gaps(self) -> Section | None:
        found = self._found
        if found.standings.gaps.is_empty() or not found.standings.gaps["p_value"].count():
            return None
        text = (
            f"A model whose ticks reach 0 may be as good as {self._leader}. "
            f"The p-value is {terms.P_VALUE}."
        )
        data = self.content.data
        chart = standings.gaps_chart(data.gaps_of(found.standings, found.measure), data.baseline)
        return Section("How sure is the lead?", text, tables.gaps(found), figure_of(chart))

    def _segments(self) -> Section | None:
        if (found := self._found.segments) is None or found.table.is_empty():
            return None
        text = found.finding(self._leader) + f" The {_MOST_SEGMENTS} largest are shown." * (
            len(found.table) > _MOST_SEGMENTS
        )
        largest = replace(found, table=found.table.head(_MOST_SEGMENTS))
        shown = tables.segments(self._found.measure, largest, self.content.models)
        return Section("Who wins where?", text, shown)

    def _by_horizon(self) -> Section | None:
        if (found := self._steps.result()) is None:
            return None
        return self._trend(
            "Does it hold further ahead?", found, "by horizon step", "Steps ahead", "step"
        )

    def _over_time(self) -> Section | None:
        data = self._data
        if (found := self._periods.result()) is None:
            return None
        axis = (
            "Cutoff" if found.by_cutoff else "Date" if data.calendar.dtype.is_temporal() else "Time"
        )
        return self._trend("Does it hold over time?", found, "over time", axis, "point")

    def _trend(
        self, heading: str, found: slices.Slices, what: str, axis: str, noun: str
    ) -> Section | None:
        if found.table.filter(pl.col("value").is_finite())[TIME].n_unique() < 2:
            return None
        text = remarks.along(
            self._leader, self._found.measure, found, noun, with_ends=noun == "step"
        )
        chart = trends.trend_chart(
            self.content, self.content.data.trend_of(found, what), "at", axis
        )
        return Section(heading, text, tables.slices(found, self.content, axis), figure_of(chart))


def _along_horizon(found: Evidence) -> slices.Slices | None:
    data = found.data
    has_horizons = not is_one_long_run(data) and data.has_horizons
    return (
        slices.along_horizon(data, found.measure) if found.verdict.leader and has_horizons else None
    )


def _over_time(found: Evidence) -> slices.Slices | None:
    has_periods = found.verdict.leader and moves_through_time(found.data)
    return slices.over_time(found.data, found.measure) if has_periods else None
