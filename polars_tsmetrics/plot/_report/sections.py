"""The report's sections. Each is a list of parts, and one without any is dropped."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from ..._expr.columns import as_list
from ..._util.words import counted, time_text
from ...backtest.diagnosis.alarms import WEEK
from ...backtest.findings import figures
from ...backtest.findings.caveats import reason_in_words
from ...backtest.findings.changes import is_one_long_run, moves_through_time
from ...backtest.findings.figures import figure, percent, score_text
from ...backtest.findings.summary import Summary
from ...backtest.findings.weaknesses import Diagnosis
from ...backtest.statistics.grouping import Grouping
from .. import distributions, monitoring, standings, trends
from .._chart_data import ID, ChartData, Table
from .._drawing.colours import GREY, PALETTE
from .._drawing.panels import ORIGIN, SEQUENCE, Panel, Prediction, WindowedError
from .._drawing.sequences import LINES
from .._drawing.shown import Shown
from .._drawing.time_chart import TimeChart
from ..export import figure_of

_MOST_SEGMENTS = 30
_MOST_TABLE_ROWS = 100
_ENOUGH_FOR_WINDOWS = 30
_TERMS = {
    "Relative skill": "a model's error over the others', on the rows that each pair shares. The "
    "other scores are on each model's own rows, so they do not compare",
    "Skill": "the share of the baseline's error that a model removes",
    "Beats baseline on": "the share of the series on which a model beats the baseline",
    "Missing": "the share of the rows that a model did not forecast",
    "Gap": "how much worse a model scores than the one to use. From and To are its 95% interval",
    "p": "how often equally good models would show so large a gap. Below 0.05 is rare",
    "Clear": "whether the winner's lead is more than luck would give",
    "Verdict": "on the interval nearest to 80%. One that is perhaps too narrow or too wide may "
    "only have had good or bad luck",
    "Bias": "how much too high (+) or too low (−) the forecasts are in total",
    "Share of volume": "its part of the sum of all actual values",
}


@dataclass(frozen=True)
class Part:
    text: str = ""
    table: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Cells by their column's title. With a figure, the table is folded away."""
    figure: dict[str, Any] | None = None
    heading: str = ""
    meanings: Mapping[str, str] = field(default_factory=dict)
    ranks: Sequence[tuple[int | None, str]] = ()
    """For a table of models: each one's rank and colour."""
    folded: str = "The numbers"

    @property
    def terms(self) -> dict[str, str]:
        return {term: _TERMS[term] for term in self.table if term in _TERMS} | {**self.meanings}


class Sections:
    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._found = summary._evidence
        self._data = ChartData(self._found.data)
        self._ranked: list[str] = self._found.board["model"].to_list()
        data = self._data
        order = as_list([*as_list(summary.headline.facts["model"]), *self._ranked])
        self._shown = Shown.of(data, ranked=order)
        self._with_points = Shown.of(data, None, order, lambda m: data.models[m].forecast)
        self._with_intervals = Shown.of(data, None, order, data.intervals)
        drawn = [*self._shown.models, *self._with_points.models, *self._with_intervals.models]
        self._colours = dict(zip(as_list(drawn), PALETTE, strict=False))
        """A model keeps its colour in all the charts of a page."""

    def _figure(self, chart: Any, models: Sequence[str]) -> dict[str, Any]:
        palette = [self._colours.get(name, GREY) for name in sorted(models)]
        unused = [colour for colour in PALETTE if colour not in self._colours.values()]
        return figure_of(chart, [*palette, *unused])

    def in_order(self) -> Iterator[tuple[str, list[Part]]]:
        yield "Leaderboard", [self._leaderboard()]
        if (diagnosis := self._summary._diagnosis) is None:
            return
        yield "How sure is the lead?", list(self._gaps(diagnosis.model))
        yield "Who wins where?", list(self._segments(diagnosis.model))
        yield "Does the lead hold?", list(self._trends(diagnosis.model))
        yield f"Where does {diagnosis.model} go wrong?", list(self._faults(diagnosis))
        yield "Has it changed?", list(self._drift())
        yield "Do the intervals hold?", list(self._intervals(diagnosis))
        yield "A closer look", list(self._explorer())

    def left_out(self) -> Part:
        table = self._found.left_out
        cells = {"Model": table["model"].to_list()} if "model" in table else {}
        cells["Reason"] = [reason_in_words(reason, self._found) for reason in table["reason"]]
        counts = {"Rows": "rows", "In series": "series", "Series lost whole": "whole"}
        return Part(
            table=cells | {title: [f"{n:,}" for n in table[c]] for title, c in counts.items()}
        )

    def _leaderboard(self) -> Part:
        found = self._found
        names = [f"{m} (baseline)" if m == self._data.baseline else m for m in self._ranked]
        cells = {
            "Model": names,
            **figures.board_cells(found.board, found.columns, self._data.baseline),
        }
        meanings = {m.label: figures.gloss(m) for m in found.columns[1:] if m.label in cells}
        text = f"Ranked by {figures.score_label(found.measure)}. {figures.which_way(found.measure)}"
        if "Relative skill" in cells:
            text = f"Ranked by relative skill on {found.measure.label}. Lower is better."
        ranks = [
            (rank, self._colours.get(m, "none")) for m, rank in found.board["model", "rank"].rows()
        ]
        for name, meaning in figures.models_explained(found.data).items():
            if name not in self._summary._explained:
                meanings[name] = meaning
        return Part(text, cells, meanings=meanings, ranks=ranks)

    def _gaps(self, model: str) -> Iterator[Part]:
        found = self._found
        of_model = found.standings_of(model)
        gaps = of_model.gaps
        if gaps.is_empty() or not gaps["p_value"].count():
            return
        cells = {"Model": gaps["model"].to_list()}
        for title, name in {"Gap": "difference", "From": "lower", "To": "upper"}.items():
            cells[title] = list(map(figure, gaps[name]))
        cells["p"] = ["–" if p is None else figures.p_text(p)[2:] for p in gaps["p_value"]]
        # The gaps of the worst of many models would squeeze those that matter into dots.
        shown = [name for name in self._shown.models if name in gaps["model"]]
        chart = standings.gaps_chart(self._data.gaps_of(of_model, found.measure), None, shown)
        text = f"{self._summary.findings[0]} Each dot is a model's gap to {model}."
        yield Part(text, cells, figure_of(chart))

    def _segments(self, model: str) -> Iterator[Part]:
        if (segments := self._summary._segments) is None or segments.table.is_empty():
            return
        text = str(segments.finding(model))
        if len(segments.table) > _MOST_SEGMENTS:
            text += f" The {_MOST_SEGMENTS} largest segments are shown."
        table = segments.table.head(_MOST_SEGMENTS)
        cells = {"Segment": table["label"].to_list()}
        if not segments.grouping.selects_by_actual:
            cells["Winner"] = table["winner"].fill_null("a tie").to_list()
            cells["Clear"] = [{True: "yes", False: "no", None: "–"}[c] for c in table["is_clear"]]
        for name in self._shown.models:
            own = segments.board.filter(model=name)
            scores = table.join(own, table.columns[0], how="left", maintain_order="left")["score"]
            title = f"{self._found.measure.label} of {name}"
            cells[title] = [score_text(self._found.measure, score) for score in scores]
        yield Part(text, cells)

    def _trends(self, model: str) -> Iterator[Part]:
        data = self._found.data
        if data.has_horizons and not is_one_long_run(data):
            table = self._data.along_horizon(self._found.measure)
            meaning = "A step ahead is how far a forecast looked into the future."
            yield from self._trend(model, table, "Further ahead", "Steps ahead", meaning)
        if moves_through_time(data):
            table = self._data.over_time(self._found.measure)
            axis = "Time" if data.has_one_fold_per_series else "Forecasts from"
            yield from self._trend(model, table, "Over time", axis)

    def _trend(
        self, model: str, table: Table, heading: str, axis: str, more: str = ""
    ) -> Iterator[Part]:
        rows = table.rows.filter(
            pl.col("value").is_finite(), pl.col("model").is_in(self._shown.models)
        )
        if (n := rows["at"].n_unique()) < 2:
            return
        text = more
        if rows["model"].n_unique() > 1:
            firsts = rows.filter(pl.col("rank") == pl.min("rank").over("at"))
            firsts = firsts.with_columns(is_tie=pl.len().over("at") > 1)
            is_tie = firsts.filter(model=model)["is_tie"]
            text += f" {model} is first at {(~is_tie).sum():,} of the {n:,} points in this chart"
            text += f", and ties for first at {is_tie.sum():,}." if is_tie.any() else "."
        points = table.rows["at"].unique(maintain_order=True)
        texts = {(name, at): text for name, at, text in table.rows["model", "at", "text"].rows()}
        cells = {axis: list(map(time_text, points))}
        for name in self._shown.models:
            cells[name] = [texts.get((name, at), "–") for at in points]
        chart = trends.trend_chart(self._shown, table, "at", axis)
        yield Part(text.strip(), cells, self._figure(chart, self._shown.models), heading)

    def _faults(self, diagnosis: Diagnosis) -> Iterator[Part]:
        text = f"{diagnosis.total_bias} {diagnosis.weakness}"
        if diagnosis.weakness.facts["gives_total"]:
            text = diagnosis.weakness
        yield Part(text)
        if len(segments := diagnosis.segments):
            text = "The segments that stand out by their bias, or by their share of the error."
            yield Part(text, _shares("Segment", segments["label"], segments))
        if self._data.n_series > 1 and len(worst := self._worst_series):
            text = "The series with the largest errors. Click one to see it in the last chart."
            yield Part(text, _shares("Series", self._data.labels.gather(worst[ID]), worst))

    @cached_property
    def _worst_series(self) -> pl.DataFrame:
        assert self._summary._diagnosis is not None
        return self._summary._diagnosis.worst_series

    def _drift(self) -> Iterator[Part]:
        if (changes := self._summary._changes) is None:
            return
        text = " ".join([*changes.findings(), changes.overall()]).strip()
        alarms = changes.whole
        grouping = Grouping()
        if changes.of_groups["alarm"].any() and not alarms["alarm"].any():
            alarms = changes.of_groups
            grouping = changes.grouping
        # A group whose forecasts have stopped has no errors to draw.
        has_errors = pl.col("alarm").is_not_null() & (pl.col("kind") == "error")
        judged = alarms.filter(has_errors.any().over("model", *grouping.keys.columns))
        if len(judged):
            table = self._data.drift_of(changes.measure, grouping, judged)
            chart = monitoring.drift_chart(self._data, table)
            lines = table.rows.pivot("kind", index="at", values="value").sort("at")
            times, *values = lines.tail(_MOST_TABLE_ROWS)
            cells = {f"{WEEK} periods up to": list(map(time_text, times))}
            titles = {"error": changes.measure.label, "bias": "Mean error"}
            cells |= {titles[own.name]: list(map(figure, own)) for own in values}
            folded = f"The last {counted(len(times), 'point')}"
            yield Part(text, cells, self._figure(chart, [changes.model]), folded=folded)
        elif text:
            yield Part(text)

    def _intervals(self, diagnosis: Diagnosis) -> Iterator[Part]:
        data = self._data
        having = [name for name in (diagnosis.model, *self._ranked) if data.intervals(name)]
        if not having or (rows := data.coverages()).is_empty():
            return
        wide = rows.pivot("level", index="model", values="value")
        cells = {"Model": wide["model"].to_list()}
        for level in wide.columns[1:]:
            cells[f"{float(level):g}% interval"] = list(map(percent, wide[level]))
        chart = distributions.calibration_chart(self._with_intervals, rows)
        verdicts = {name: diagnosis.intervals(name) for name in cells["Model"]}
        cells["Verdict"] = [verdict.facts["verdict"] for verdict in verdicts.values()]
        text = verdicts.get(having[0], "")
        yield Part(text, figure=self._figure(chart, self._with_intervals.models))
        yield Part(table=cells)

    def _explorer(self) -> Iterator[Part]:
        data = self._data
        if not any(model.forecast for model in data.models.values()):
            return
        shown = self._with_points
        panels: list[Panel] = [Prediction(shown)]
        if data.longest_sequence >= _ENOUGH_FOR_WINDOWS:
            panels.append(WindowedError(shown))
        # The report draws from its archive, so the chart itself needs few rows.
        chart = TimeChart(shown, panels, pinned=self._worst_series[ID].to_list(), most_bytes=50_000)

        # Scripts replace this table with that of the reader's choice.
        rows = chart.held.tables[LINES].filter(pl.col(SEQUENCE) == chart.first[SEQUENCE])
        columns = {
            title: name
            for title, name, model in panels[0].table_columns()
            if model not in shown.others
        }
        if ORIGIN in rows:
            rows = rows.filter(pl.col(ORIGIN).is_null())
        rows = rows.filter(pl.any_horizontal(pl.col(*columns.values()).is_not_null()))
        rows = rows.tail(_MOST_TABLE_ROWS)
        cells = {"Time": list(map(time_text, rows[data.time]))}
        cells |= {title: list(map(figure, rows[name])) for title, name in columns.items()}
        which = [chart.first[name] for name in chart.dropdowns]
        folded = ", ".join([f"The last {counted(len(rows), 'row')}", *which])
        yield Part("", cells, self._figure(chart.stacked(), shown.models), folded=folded)


def _shares(title: str, labels: pl.Series, table: pl.DataFrame) -> dict[str, list[str]]:
    return {
        title: labels.to_list(),
        "Bias": [("+" if (bias or 0) > 0 else "") + percent(bias) for bias in table["lean"]],
        "Share of error": list(map(figures.share_text, table["error_share"])),
        "Share of volume": list(map(figures.share_text, table["volume_share"])),
    }
