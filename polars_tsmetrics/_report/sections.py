"""The report's sections. One that has nothing to say is None."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from .._calendar.columns import ID, TIME
from .._data.availability import Availability
from .._data.columns import ORIGIN
from .._expr.words import counted
from .._findings import figures
from .._findings.summary import Evidence
from .._findings.verdict import knows_direction
from .._inference.axes import shares_calendar
from .._scoring import slices
from .._scoring.defaults import nearest, one_measure
from .._scoring.grouping import MODEL
from .._scoring.slices import on_different_rows
from ..plot import distributions, standings, trends
from ..plot._drawing.content import ChartContent, leading
from ..plot._drawing.packing import SEQUENCE
from ..plot._drawing.panels import Panels
from ..plot._drawing.parts import (
    ACTUAL_FIELD,
    Part,
    Prediction,
    Streak,
    WindowedError,
    actual_label,
)
from ..plot._drawing.references import Reference
from ..plot.export import to_spec
from . import remarks, tables, terms
from .details import errors_by_series, revision_board

_WORST, _MOST_SEGMENTS, _EXPLORED_MODELS, _MOST_TABLE_ROWS = 10, 30, 3, 100
_ENOUGH_FOR_WINDOWS = 30


@dataclass(frozen=True)
class Section:
    heading: str
    text: str = ""
    table: tables.Table | None = None
    chart: dict[str, Any] | None = None
    anchor: str = ""
    folded: str = "The numbers"
    """With a chart, the table is folded away under these words."""


class Sections:
    def __init__(self, found: Evidence) -> None:
        self._found, self._data = found, found.data
        self._ranked: list[str] = found.standings.board[MODEL].to_list()
        self._content, self._leader = (
            ChartContent.of_best(found.data, self._ranked),
            found.verdict.leader or "",
        )

    def in_order(self) -> list[Callable[[], Section | None]]:
        if not self._leader:
            return [self._leaderboard]
        verdict = [self._leaderboard, self._gaps, self._segments, self._by_horizon, self._over_time]
        return [*verdict, self._calibration, self._stability, self._failures, self._explorer]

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
            tables.leaderboard(found, self._content),
        )

    def _gaps(self) -> Section | None:
        found = self._found
        if found.standings.gaps.is_empty() or not found.standings.gaps["p_value"].count():
            return None
        text = (
            f"Each line spans the likely gap to {self._leader}; one that reaches 0 may be luck. "
            f"The p-value is {terms.P_VALUE}."
        )
        chart = standings.gaps(self._content, found.measure, found.standings)
        return Section("How sure is the lead?", text, tables.gaps(found), to_spec(chart))

    def _segments(self) -> Section | None:
        if (found := self._found.segments) is None or found.table.is_empty():
            return None
        text = found.finding(self._leader) + f" The {_MOST_SEGMENTS} largest are shown." * (
            len(found.table) > _MOST_SEGMENTS
        )
        largest = replace(found, table=found.table.head(_MOST_SEGMENTS))
        shown = tables.segments(self._found.measure, largest, self._content.models)
        return Section("Who wins where?", text, shown)

    @cached_property
    def _is_one_long_run(self) -> bool:
        folds = self._data.folds
        return folds.one_per_series and folds.are_long and shares_calendar(folds.table)

    def _by_horizon(self) -> Section | None:
        if self._is_one_long_run or ORIGIN in self._data.ambiguities:
            return None
        found = slices.along_horizon(self._data, self._found.measure)
        return self._trend(
            "Does it hold further ahead?", found, "by horizon step", "Steps ahead", "step"
        )

    def _over_time(self) -> Section | None:
        data = self._data
        if not shares_calendar(data.folds.table) or (
            data.folds.one_per_series and not self._is_one_long_run
        ):
            return None
        found = slices.over_time(data, self._found.measure)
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
        chart = trends.trend(self._content, found, what, axis)
        return Section(heading, text, tables.slices(found, self._content, axis), to_spec(chart))

    def _calibration(self) -> Section | None:
        if not self._data.levels():
            return None
        content = distributions.with_intervals(self._content)
        if (rows := distributions.coverages(content)).is_empty():
            return None
        best = rows.filter(pl.col(MODEL) == next(m for m in content.models if m in rows[MODEL]))
        model, level, inside = best.filter(level=nearest(best["level"].to_list())).row(0)
        chart = distributions.coverage_chart(content, rows)
        return Section(
            "Can the intervals be trusted?",
            remarks.calibration(model, level, inside, Availability.of(self._data).n_scorable),
            tables.coverages(rows),
            to_spec(chart),
        )

    def _stability(self) -> Section | None:
        if not self._data.folds.overlap:
            return None
        measure, board = revision_board(self._found)
        if not board["rank"].count():
            return None
        text = (
            f"{measure.label} is {figures.gloss(measure)}. "
            f"{remarks.stability(self._leader, measure, board)}"
        )
        shown = board.filter(pl.col(MODEL).is_in(self._content.models))
        return Section("Do the forecasts keep changing?", text, tables.revisions(measure, shown))

    @cached_property
    def _worst_first(self) -> pl.DataFrame:
        return errors_by_series(self._found)

    def _failures(self) -> Section | None:
        worst = self._worst_first.filter(pl.col("error") > 0).head(_WORST)
        if self._data.n_series == 1 or worst.is_empty():
            return None
        offered = (
            self._panels[0].sequences.choices.labels["series"].to_list() if self._panels else []
        )
        text = remarks.failures(self._leader, worst, self._data.n_series)
        return Section("Where does it fail?", text, tables.failures(self._found, worst, offered))

    @cached_property
    def _panels(self) -> tuple[Panels, Prediction] | None:
        data = self._data
        drawable = [name for name in self._ranked if data.models[name].forecast]
        if not drawable:
            return None
        content = self._content.only(leading(data.options.baseline, drawable, _EXPLORED_MODELS))
        prediction = Prediction(content)
        parts: list[Part] = [prediction]
        if data.folds.longest_sequence >= _ENOUGH_FOR_WINDOWS:
            parts.append(WindowedError(content, None, one_measure(data, "mae", requested=False)))
        if knows_direction(data) and (
            data.direction_reference is not None or not data.folds.one_per_series
        ):
            parts.append(Streak(content, Reference.of(data, None, judges_signs=False)))
        return Panels(content, parts, self._worst_first[ID]), prediction

    def _explorer(self) -> Section | None:
        if self._panels is None:
            return None
        panels, prediction = self._panels
        choices = panels.sequences.choices
        rows = panels.table.filter(pl.col(SEQUENCE) == choices.first).tail(_MOST_TABLE_ROWS)
        fields = {actual_label(prediction.content): ACTUAL_FIELD, **prediction.lines}
        which = ", ".join(choices.at_first.values())
        folded = f"The last {counted(len(rows), 'row')}" + f" of {which}" * bool(which)
        text = "Series with the largest errors come first." * (self._data.n_series > 1)
        return Section(
            "A closer look",
            text,
            tables.sequence(rows, fields),
            to_spec(panels.stacked()),
            "explorer",
            folded,
        )
