"""The report's sections on what goes wrong, and what to do. One with nothing to say is None."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import cached_property

import polars as pl

from .._calendar.columns import ID
from .._chart_data import biases
from .._data.availability import Availability
from .._data.columns import LAST_KNOWN
from .._expr.words import counted
from .._findings import figures
from .._findings.finding import Finding
from .._findings.summary import Evidence
from .._findings.verdict import knows_direction
from .._scoring.grouping import MODEL
from ..plot import distributions, monitoring
from ..plot._drawing.models import Shown
from ..plot._drawing.panels import ORIGIN, SEQUENCE, Panel, Prediction, Streak, WindowedError
from ..plot._drawing.sequences import LINES
from ..plot._drawing.time_chart import TimeChart
from ..plot.export import figure_of
from . import remarks, tables, terms, trials
from .diagnosis import Diagnosis, Watch, revision_board
from .sections import Section

_MOST_ALARMS, _MOST_TABLE_ROWS, _ENOUGH_FOR_WINDOWS = 10, 100, 30


class Faults:
    def __init__(self, found: Evidence, content: Shown, background: Executor) -> None:
        self._found, self._data, self._content = found, found.data, content
        self._diagnosis = Diagnosis(found)
        self._leader = self._diagnosis.leader
        self._ranked: list[str] = found.standings.board[MODEL].to_list()
        self._tried = background.submit(trials.trials, found)
        self._on_sums = background.submit(trials.winners_on_sums, found)

    def in_order(self) -> list[Callable[[], Section | None]]:
        where = [self._bias, self._error, self._worst_in_units, self._worst_by_metric, self._drift]
        return [*where, self._calibration, self._stability, self._next_steps, self._explorer]

    @property
    def findings(self) -> list[Finding]:
        """For the first screen: what a small bias overall, or a good mean, would hide."""
        found = [Finding(remarks.leans(self._leader, self._diagnosis.biased), "biased_segments")]
        if watch := self._watch:
            alarms = watch.whole.filter("alarm").head(1).rows(named=True)
            texts = (
                f"{self._leader}'s {remarks.alarm_text(row, watch.measure)}." for row in alarms
            )
            found += [Finding(text, "drift") for text in texts]
            if len(alarms_of := self._series_in_alarm.head(1)):
                row = alarms_of.row(0, named=True)
                name = self._content.data.labels[row[ID]]
                change = remarks.alarm_text(row, watch.measure)
                text = f"The costliest drift alarm is for {name}, whose {change}."
                found.append(Finding(text, "series_drift"))
        return [finding for finding in found if finding]

    def _bias(self) -> Section | None:
        found = self._diagnosis
        if found.biased.is_empty():
            return None
        text = (
            "The segments whose bias costs most come first. A bias is in percent of the "
            f"segment's actuals, and the error is {self._leader}'s "
            f"{remarks.total_error(found.unit)}."
        )
        chart = monitoring.segment_bars(biases(found.biased, self._leader))
        table = tables.worst_segments(self._data, found.biased)
        return Section("Where is it biased?", text, table, figure_of(chart), folded="")

    def _error(self) -> Section | None:
        found = self._diagnosis
        if found.costly.is_empty():
            return None
        text = (
            f"These segments have more of {self._leader}'s {remarks.total_error(found.unit)} than "
            "of the volume. The largest excess comes first."
        )
        table = tables.worst_segments(self._data, found.costly)
        return Section("Where does its error lie?", text, table)

    def _worst_in_units(self) -> Section | None:
        found, n_series = self._diagnosis, self._data.n_series
        if n_series == 1 or (worst := found.worst_in_units).is_empty():
            return None
        n_scored = int((found.by_series["n"] > 0).sum())
        text = remarks.failures(self._leader, found.unit, worst, n_scored, n_series)
        more = [terms.NET_MISS] * bool(worst["miss"].count())
        return Section(
            "Where does it fail?", text, tables.worst_series(self._found, worst), more=more
        )

    def _worst_by_metric(self) -> Section | None:
        if self._data.n_series == 1 or (worst := self._diagnosis.worst_by_metric).is_empty():
            return None
        heading = f"Which series score worst by {self._found.measure.label}?"
        return Section(heading, "", tables.worst_series(self._found, worst))

    @cached_property
    def _watch(self) -> Watch | None:
        return Watch.of(self._found)

    @cached_property
    def _series_in_alarm(self) -> pl.DataFrame:
        if self._watch is None or self._watch.series.is_empty():
            return pl.DataFrame({ID: []})
        return self._watch.series.filter("alarm").head(_MOST_ALARMS)

    def _drift(self) -> Section | None:
        if (watch := self._watch) is None:
            return None
        alarms, figure = self._series_in_alarm, None
        if watch.whole["alarm"].any():
            data = self._content.data
            lines = data.drift(watch.measure.name, None, watch.whole)
            figure = figure_of(monitoring.drift_chart(data, lines))
        table = tables.alarms(self._data, watch, alarms) if len(alarms) else None
        return Section(
            "Has it changed?", remarks.changes(self._leader, watch), table, figure, folded=""
        )

    @cached_property
    def _coverages(self) -> pl.DataFrame:
        """Of all models."""
        if not self._data.levels():
            return pl.DataFrame(schema={MODEL: pl.String, "level": pl.Float64, "value": pl.Float64})
        order = pl.DataFrame({MODEL: self._ranked})
        rows = order.join(self._content.data.coverages(), MODEL, maintain_order="left")
        return rows.sort("level", maintain_order=True)

    def _calibration(self) -> Section | None:
        if (rows := self._coverages).is_empty():
            return None
        data = self._content.data
        shown = Shown.of(data, None, self._ranked, data.intervals)
        chart = distributions.calibration_chart(shown, rows)
        text = remarks.calibration(rows, Availability.of(self._data).n_scorable)
        return Section(
            "Can the intervals be trusted?", text, tables.coverages(rows), figure_of(chart)
        )

    def _stability(self) -> Section | None:
        if not self._data.folds_overlap:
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

    def _next_steps(self) -> Section | None:
        found, leader = self._found, self._leader
        tried = self._tried.result()
        more = [remarks.on_sums(leader, sums) for sums in self._on_sums.result()]
        n_rows = Availability.of(self._data).n_scorable
        for _, level, held in (
            remarks.interval_faults(self._coverages, n_rows).filter(model=leader).rows()
        ):
            inside = trials.conformal_coverage(self._data, leader, level)
            if inside is not None and abs(inside - level) < abs(held - level):
                more.append(remarks.conformal(leader, level, inside))
        if not (tried or more):
            return None
        text, table = (
            remarks.best_trial(leader, found.measure, tried),
            tables.tried(found.measure, tried),
        )
        return Section("What to try next", text, table if tried else None, more=more)

    def _explorer(self) -> Section | None:
        data, found = self._data, self._diagnosis
        if not any(model.forecast for model in data.models.values()):
            return None
        shown = Shown.of(self._content.data, None, self._ranked, lambda m: data.models[m].forecast)
        panels: list[Panel] = [Prediction(shown)]
        if data.longest_sequence >= _ENOUGH_FOR_WINDOWS:
            panels.append(WindowedError(shown))
        has_reference = data.direction_reference is not None or not data.has_one_fold_per_series
        if knows_direction(data) and has_reference:
            panels.append(Streak(shown, LAST_KNOWN if data.reference is None else None))
        linked = [found.by_series[ID][0], *found.named, *self._series_in_alarm[ID]]
        # The report draws from its archive, so the chart itself needs few rows.
        chart = TimeChart(shown, panels, pinned=linked, most_bytes=500_000)

        rows = chart.held.tables[LINES].filter(pl.col(SEQUENCE) == chart.first[SEQUENCE])
        columns = {"Actual": data.roles.actual, **{m: panels[0].columns[m] for m in shown.models}}
        has_values = pl.any_horizontal(pl.col(list(columns.values())).is_not_null())
        if ORIGIN in rows:
            rows = rows.filter(pl.col(ORIGIN).is_null())
        rows = rows.filter(has_values).tail(_MOST_TABLE_ROWS)
        summary = f"The last {counted(len(rows), 'row')}"
        if chart.dropdowns:
            summary += f" of {', '.join(chart.first[name] for name in chart.dropdowns)}"
        return Section(
            "A closer look",
            "Series with the largest errors come first." * (data.n_series > 1),
            tables.sequence(rows, data.roles.time, columns),
            figure_of(chart.stacked()),
            "explorer",
            summary,
        )
