"""Putting panels together: one table of lines, its dropdowns, and one zoomable time axis."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from .._chart_data import ID
from .encodings import Legend, digest, heading, lines_of
from .lines import Lines
from .panels import SEQUENCE, Panel
from .records import as_data
from .sequences import CHART_BYTES, LINES, VIEW, Sequences
from .short_names import literal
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
    """

    def __init__(
        self,
        shown: Shown,
        panels: Sequence[Panel],
        *,
        pinned: Sequence[int] = (),
        most_bytes: int = CHART_BYTES,
    ) -> None:
        data = shown.data
        self.shown = shown
        self.panels = panels
        self.sequences = Sequences(shown, panels, pinned)
        self.held = held = self.sequences.for_chart(most_bytes)
        self.index = held.index.with_columns(
            data.labels.gather(held.index[ID]).alias(SERIES),
            pl.Series(held.views).gather(held.index[VIEW]).alias(VIEW),
        )
        self.first = self._first_sequence()
        self.dropdowns: dict[str, alt.Parameter] = {}
        if data.keys:
            self._add_dropdown(SERIES, "Series ", data.labels.gather(held.ids).to_list())
        if held.views != ["all forecasts"]:
            self._add_dropdown(VIEW, "Show ", held.views)
        times = held.tables[LINES][data.time]
        # The usual name of the column says nothing to a reader.
        title = data.time if data.time != "ds" else "Date" if times.dtype.is_temporal() else "Time"
        self.time = TimeAxis(times, title, data.time_span)
        contents = held.tables[LINES].hash_rows().sum()
        key = digest(contents, [panel.columns for panel in panels], held.views, data.time)
        self._key = key
        self.lines = Lines(self.time, Legend(panels[0].models, key), key, shown.others)
        self.own_notes = lines_of(infinite_note(held.n_infinite))
        """The lines of the subtitle that speak of the chart's rows. A page says its own."""
        if held.note:
            self.own_notes += lines_of(f"{held.note} An HTML page from tsm.plot.save has more.")

    def alone(self) -> alt.LayerChart:
        """The chart of a single panel."""
        [chart], title = self._draw()
        chart.height = 280
        self._complete(chart, title)
        return chart

    def stacked(self) -> alt.VConcatChart:
        charts, title = self._draw()
        x = "shared" if len(charts) == len(self.panels) else "independent"
        chart = alt.VConcatChart(vconcat=charts, resolve={"scale": {"x": x}})
        self._complete(chart, title)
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
        labels = self.index.select(SEQUENCE, *self.dropdowns)
        rows = self.held.tables[table].join(labels, SEQUENCE, maintain_order="left").drop(SEQUENCE)
        if table == LINES:
            rows = self.time.prepare(rows)
        # Altair merges equal datasets, but each chart needs its own link to its full data.
        rows = rows.with_columns(tsm_chart=pl.when(pl.row_index() == 0).then(pl.lit(self._key)))
        tests = [f"datum.{name} === {param.name}" for name, param in self.dropdowns.items()]
        return {
            "data": as_data(rows, source=self, table=table, colours=self.shown.colours),
            "transform": [{"filter": " && ".join(tests)}] if tests else [],
        }

    def _draw(self) -> tuple[list[alt.LayerChart], alt.Title]:
        summaries = {name: self._chosen_rows(name) for name in self.held.tables if name != LINES}
        charts = []
        for panel in self.panels:
            charts += panel.draw(self.lines, summaries)
            if panel is not self.panels[0]:
                charts[-1].title = heading(panel.title, panel.notes)
        # The first panel's title heads them all. It names the sequence: a picture has no dropdown.
        top = self.panels[0]
        text: Any = top.title
        if self.dropdowns:
            chosen = " + ', ' + ".join(param.name for param in self.dropdowns.values())
            text = alt.ExprRef(f"{literal(top.title + ': ')} + {chosen}")
        return charts, heading(text, [*top.notes, self.shown.note], self.own_notes)

    def _complete(self, chart: alt.LayerChart | alt.VConcatChart, title: alt.Title) -> None:
        rows = self._chosen_rows(LINES)
        self.lines.complete(chart, rows["data"], title, rows["transform"])
        chart.params = [*chart["params"], *(param.param for param in self.dropdowns.values())]
