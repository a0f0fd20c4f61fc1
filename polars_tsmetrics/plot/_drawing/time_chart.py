"""Putting panels together: one table of lines, its dropdowns, and one zoomable time axis."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from ..._util.arguments import whole_number
from .._chart_data import ID
from .chart_types import ConcatChart, VConcatChart, naming_the_choice
from .encodings import Legend, digest, grid_width, heading, lines_of
from .lines import Lines
from .panels import SEQUENCE, Panel
from .records import as_data
from .sequences import CHART_BYTES, LINES, VIEW, Sequences
from .short_names import literal, short_names
from .shown import Shown
from .thinning import infinite_note
from .time_axis import TimeAxis

SERIES = "tsm_series"


class TimeChart:
    """A chart over time, which a saved page can ask for the rows that it had no room for.

    Args:
        shown: The backtest and its models.
        panels: From top to bottom.
        pinned: The series to offer first.
        most_bytes: The size of the rows that the chart itself holds.
        columns: For a grid of series in place of their dropdown: the panels in a row.
    """

    def __init__(
        self,
        shown: Shown,
        panels: Sequence[Panel],
        *,
        pinned: Sequence[int] = (),
        most_bytes: int = CHART_BYTES,
        columns: int | None = None,
    ) -> None:
        data = shown.data
        self.shown = shown
        self.panels = panels
        self._columns = None if columns is None else whole_number("columns", columns)
        self.sequences = Sequences(shown, panels, pinned, is_grid=columns is not None)
        self.held = held = self.sequences.for_chart(most_bytes)
        self.index = held.index.with_columns(
            data.labels.gather(held.index[ID]).alias(SERIES),
            pl.Series(held.views).gather(held.index[VIEW]).alias(VIEW),
        )
        self.first = self._first_sequence()
        self.dropdowns: dict[str, alt.Parameter] = {}
        if data.keys and columns is None:
            self._add_dropdown(SERIES, "Series ", data.labels.gather(held.ids).to_list())
        if held.views != ["all forecasts"]:
            self._add_dropdown(VIEW, "Show ", held.views)
        times = held.tables[LINES][data.time]
        # The usual name of the column says nothing to a reader.
        title = data.time if data.time != "ds" else "Date" if times.dtype.is_temporal() else "Time"
        opening = held.tables[LINES].filter(pl.col(SEQUENCE) == self.first[SEQUENCE])[data.time]
        contents = held.tables[LINES].hash_rows().sum()
        key = digest(contents, [panel.columns for panel in panels], held.views, data.time, columns)
        self._key = key
        legend = Legend(shown.models, key, others=shown.others)
        n_ticks = 7
        if columns is not None:
            title = ""
            n_ticks = max(7 // columns, 2)
        self.time = TimeAxis(times, title, key, data.time_span, opening, n_ticks)
        self.lines = Lines(self.time, legend, key, shown.others, is_grid=columns is not None)
        self.own_notes = lines_of(infinite_note(held.n_infinite))
        """The lines of the subtitle that speak of the chart's rows. A page says its own."""
        if held.note and columns is not None:
            self.own_notes += lines_of(held.note)
        elif held.note:
            self.own_notes += lines_of(f"{held.note} An HTML page from tsm.plot.save has more.")

    def alone(self) -> alt.LayerChart | alt.ConcatChart:
        """The chart of a single panel, or a grid of that panel."""
        if self._columns is not None:
            return self._grid(self._columns)
        [chart], title = self._draw()
        chart.height = self.lines.legend.height
        self._complete(chart, title)
        return chart

    def stacked(self) -> alt.VConcatChart:
        charts, title = self._draw()
        x = "shared" if len(charts) == len(self.panels) else "independent"
        chart = VConcatChart(vconcat=charts, resolve={"scale": {"x": x}})
        self._complete(chart, title)
        return chart

    def _grid(self, n_columns: int) -> alt.ConcatChart:
        labels = self.shown.data.labels.gather(self.held.ids).to_list()
        n_columns = min(n_columns, len(labels))
        summaries = self._summaries()
        width = grid_width(n_columns)
        cells = []
        for label, name in zip(labels, short_names(labels, width // 6), strict=True):
            is_its = {"filter": f"datum.{SERIES} === {literal(label)}"}
            own = {
                name: table | {"transform": [*table["transform"], is_its]}
                for name, table in summaries.items()
            }
            [cell] = self.panels[0].draw(self.lines, own)
            cell.transform = [is_its]
            cell.width = width
            cell.height = 140
            cell.title = alt.Title(name, fontSize=12, frame="group", anchor="start", offset=4)
            cells.append(cell)
        chart = ConcatChart(concat=cells, columns=n_columns)
        self._complete(chart, self._heading(), line=[SERIES])
        return chart

    def _first_sequence(self) -> dict[str, Any]:
        """Forecasts alone open on the latest whole path, and anything else on the first view."""
        own = self.index.filter(pl.col(ID) == self.held.ids[0])
        paths = own.filter(pl.col(VIEW).str.starts_with("cutoff"))
        # The last cutoffs often run out of targets, and show next to nothing.
        paths = paths.filter(pl.col("n") >= pl.median("n"))
        if len(paths) and all(panel.shows_actual for panel in self.panels):
            return paths.row(0, named=True)
        return own.row(0, named=True)

    def _add_dropdown(self, name: str, title: str, options: list[str]) -> None:
        """Charts with the same options get the same parameter, so that they share a dropdown."""
        bind = (
            alt.binding_select(options=options, name=title) if len(options) > 1 else alt.Undefined
        )
        value = self.first[name]
        self.dropdowns[name] = alt.param(f"{name}_{digest(options, value)}", value=value, bind=bind)

    def _chosen_rows(self, table: str) -> dict[str, Any]:
        """The `data` and `transform` of a chart that draws one table of the chosen sequence."""
        names = list(self.dropdowns) if self._columns is None else [SERIES, VIEW]
        labels = self.index.select(SEQUENCE, *names)
        rows = self.held.tables[table].join(labels, SEQUENCE, maintain_order="left").drop(SEQUENCE)
        if table == LINES:
            rows = self.time.prepare(rows)
        # Altair merges equal datasets, but each chart needs its own link to its full data.
        rows = rows.with_columns(tsm_chart=pl.when(pl.row_index() == 0).then(pl.lit(self._key)))
        tests = [f"datum.{name} === {param.name}" for name, param in self.dropdowns.items()]
        return {
            "data": as_data(rows, **self._link(table)),
            "transform": [{"filter": " && ".join(tests)}] if tests else [],
        }

    def _link(self, table: str) -> dict[str, Any]:
        """The attributes of `Records`. A grid holds all that it draws, so a page adds no rows."""
        if self._columns is None:
            return {"source": self, "table": table}
        lines = self.sequences.columns_of(self.shown.models)
        return {"spare": set(self.shown.data.other_columns) - {self.shown.data.actual, *lines}}

    def _summaries(self) -> dict[str, dict[str, Any]]:
        return {name: self._chosen_rows(name) for name in self.held.tables if name != LINES}

    def _draw(self) -> tuple[list[alt.LayerChart], alt.Title]:
        summaries = self._summaries()
        charts = []
        for panel in self.panels:
            charts += panel.draw(self.lines, summaries)
            if panel is not self.panels[0]:
                charts[-1].title = heading(panel.title, panel.notes)
        return charts, self._heading()

    def _heading(self) -> alt.Title:
        """The first panel's title heads them all."""
        top = self.panels[0]
        text = naming_the_choice(top.title, self.dropdowns.values())
        notes = [*top.notes, self.shown.note]
        if self.lines.is_grid:
            notes.append(f"Each panel has its own y axis, for {top.unit}.")
        return heading(text, notes, self.own_notes)

    def _complete(self, chart: Any, title: alt.Title, line: Sequence[str] = ()) -> None:
        rows = self._chosen_rows(LINES)
        self.lines.complete(chart, rows["data"], title, rows["transform"], line)
        chart.params = [*chart["params"], *(param.param for param in self.dropdowns.values())]
