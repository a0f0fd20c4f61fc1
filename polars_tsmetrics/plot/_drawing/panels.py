"""Putting parts together: one table of lines, on one zoomable time axis.

The chart holds as many sequences as a notebook has room for. A saved page asks for the rest.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import altair as alt
import polars as pl

from ..._calendar.columns import FIRST, ID, SIZE
from ..._expr.columns import as_list
from ..._expr.words import counted
from ..._ingest.frames import require
from . import records, style
from .content import ROW_NUMBER, ChartContent
from .fitting import VConcatChart
from .lines import Lines, Switch
from .parts import Canvas, Part, actual_label
from .selection import FEWEST_ROWS, KIND, Room, worst_first
from .sequences import ALL, ONE_CUTOFF, ONE_HORIZON, SEQUENCE, VIEW, cut, series_labels
from .tables import ACTUAL_FIELD, Line, Tables
from .time_axis import TimeAxis

# A chart's fields times its rows, which make some 3 MB; and a page's actuals and forecasts.
CHART_CELLS, PAGE_VALUES = 100_000, 5_000_000
_CHART_SERIES, _PAGE_SERIES, _LEAST_FILLED = 4, 20, 0.2
_SHORTEST_PAST, _LONGEST_PAST, _PAST_VALUES, _CHARACTERS_PER_CELL = 4, 500, 500_000, 30
LINES = "lines"


@dataclass(frozen=True)
class Held:
    """Some of the series, with all that is drawn of them."""

    tables: Tables
    summaries: dict[str, pl.DataFrame]
    ids: pl.Series
    """In the order in which they are offered."""
    lines: list[Line]


@dataclass(frozen=True)
class Priority:
    """The order of a report's series."""

    offered: pl.Series
    """The `ID` of every series, the most pressing first."""
    pinned: pl.Series
    """Those that must stay, since the page links to them."""


class Panels:
    def __init__(
        self,
        content: ChartContent,
        parts: Sequence[Part],
        priority: Priority | None = None,
        *,
        latest_first: bool = False,
    ) -> None:
        """With a `priority` the chart is only ever saved, so it holds few rows itself."""
        self.content, self.parts, self._priority = content, parts, priority
        self._data, self._latest_first = content.data, latest_first
        self._all_lines = [line for part in parts for line in part.lines]
        self._shows_values = any(line.kind == "value" for line in self._all_lines)
        for name in (name for line in self._all_lines for name in line.reads):
            if not name.startswith("__tsm"):
                require(self._data.columns, name, "input")

        self.name, self.time = style.unique_name("chart"), self._time_axis()
        self.chart_holds = self._for_chart()
        label = actual_label(content) if self._shows_values else None
        colours = {**({label: style.INK} if label else {}), **content.colours}
        self.lines = Lines(self.time, colours, label)
        self.params = {kind: style.unique_name(kind) for kind in ("series", "view", "also")}
        self._also = None
        if content.others:
            place = f"indexof({style.texts(content.others)}, {self.params['also']})"
            self._also = Switch(place, content.others)
            self.lines.legend.add(place, {name: content.palette[name] for name in content.others})

    def alone(self) -> alt.LayerChart:
        (chart,), title = self._charts(240)
        chart.title, chart.data, chart.transform = title, *self._rows()
        return chart

    def stacked(self) -> alt.VConcatChart:
        charts, title = self._charts(0)
        x = "shared" if len(charts) == len(self.parts) else "independent"
        shared = alt.Resolve(scale={"x": x, "color": "shared"})
        stack = VConcatChart(vconcat=charts, title=title, spacing=22, resolve=shared)
        # Set in place, since `properties` would copy every layer.
        stack.data, stack.transform = self._rows()
        return stack

    def for_page(self) -> Held:
        """Every series, view and model, up to `PAGE_VALUES`."""
        rows, room = PAGE_VALUES / self._n_columns, None
        if len(self._data.rows) > rows:
            # The smaller the share that fits, the less it helps to fill the page with mild cases.
            rows *= max((rows / len(self._data.rows)) ** 2, _LEAST_FILLED)
            room = Room(rows * len(self._kinds), _PAGE_SERIES)
        n_series = self._data.n_series * min(rows / len(self._data.rows), 1)
        # The actuals before the forecasts give way to these, down to a few steps.
        lead = max(int(min(_PAST_VALUES, 2 * rows) / max(n_series, 1)), _SHORTEST_PAST)
        return self._held(self._all_lines, room, min(self._lead, lead))

    def shortfall(self, held: Held) -> str:
        """In words: what there was no room for."""
        sequences, total = held.tables.sequences, self._data.n_series
        lacks = []
        if len(held.ids) < total:
            lacks.append(f"the {len(held.ids):,} of {total:,} series with the largest errors")
        if len(sequences.views) < sequences.n_views:
            lacks.append(f"{len(sequences.views):,} of {sequences.n_views:,} horizons and cutoffs")
        notes = [f"Offered: {', and '.join(lacks)}."] if lacks else []
        if held.tables.is_thinned:
            notes.append("Long lines are thinned, keeping highs, lows and gaps.")
        if held.tables.n_infinite:
            notes.append(f"Not drawn: {counted(held.tables.n_infinite, 'infinite value')}.")
        return " ".join(notes)

    @cached_property
    def note(self) -> str:
        """What the chart says of its rows. A saved page says its own."""
        note = self.shortfall(self.chart_holds)
        tables = self.chart_holds.tables
        is_whole = len(self.chart_holds.ids) == self._data.n_series and not tables.is_thinned
        is_whole &= len(tables.sequences.views) == tables.sequences.n_views
        return note if is_whole else f"{note} tsm.plot.save writes a page with more."

    @cached_property
    def first(self) -> dict[str, Any]:
        """The `SEQUENCE` that is shown at first, with its labels."""
        own = self._labels.filter(pl.col(ID) == self.chart_holds.ids[0])
        paths = own.filter(pl.col(KIND) == ONE_CUTOFF, self._latest_first)
        # The last cutoffs often run out of targets, and show next to nothing.
        paths = paths.filter(pl.col(SIZE) >= pl.median(SIZE))
        return pl.concat([paths, own]).row(0, named=True)

    @property
    def columns(self) -> dict[str, str]:
        """For a table of the first panel: each title and its field."""
        actual = {actual_label(self.content): ACTUAL_FIELD} if self._shows_values else {}
        return actual | self.parts[0].shown

    @cached_property
    def _kinds(self) -> list[int]:
        folds, data = self._data.folds, self._data
        has_paths = not folds.one_per_series and len(data.rows) > len(folds.table)
        cutoffs = [ONE_CUTOFF] * (self.content.is_backtest and has_paths)
        if folds.overlap:
            return [ONE_HORIZON, *cutoffs]
        # Horizons only cut the same rows in a third way, so they are the first to give up room.
        has_room = len(data.rows) * self._n_columns <= PAGE_VALUES / 2
        return [ALL, *[ONE_HORIZON] * (has_room and bool(cutoffs)), *cutoffs]

    @cached_property
    def _n_columns(self) -> int:
        """The actual, the forecasts and the ends of their intervals."""
        n_values = sum(line.kind == "value" for line in self._all_lines)
        return n_values or 1 + len(self.parts[0].fields)

    @cached_property
    def _lead(self) -> int:
        """How many steps lead up to each sequence."""
        data = self._data
        longest, season = data.folds.table[SIZE].top_k(1).item(), data.seasons.steps.top_k(1).item()
        shows_past = self.content.is_backtest and self._shows_values
        has_past = data.history is not None or not data.folds.one_per_series
        return int(min(max(3 * longest, 2 * season, 12), _LONGEST_PAST)) * shows_past * has_past

    @cached_property
    def _worst_first(self) -> pl.Series:
        forecasts = [self._data.models[name].forecast for name in self.content.models]
        worst = worst_first(self._data, [name for name in forecasts if name])
        if (own := self._priority) is None:
            return worst
        turns = pl.select(pl.concat_arr(own.offered, worst).explode()).to_series()
        return pl.concat([own.offered.head(1), own.pinned, turns]).unique(maintain_order=True)

    def _for_chart(self) -> Held:
        lines = [line for line in self._all_lines if line.model not in self.content.others]
        labels = series_labels(self._data, self._data.folds.table[ID].head(1000))
        keys = 3 + labels.str.len_chars().top_k(1).item() / _CHARACTERS_PER_CELL
        cells, summaries = len(lines) + keys, sum(part.summary_rows for part in self.parts)
        rows = FEWEST_ROWS if self._priority else CHART_CELLS / cells
        room = Room(rows, _CHART_SERIES, (keys + 1) / cells, summaries)
        return self._held(lines, room, self._lead)

    def _held(self, lines: list[Line], room: Room | None, lead: int) -> Held:
        data, priority = self._data, self._priority
        offered = priority.offered if priority else data.folds.table[ID].unique().sort()
        ids = self._worst_first if room and data.n_series > 1 else offered
        reads = as_list(name for line in lines for name in line.reads)
        sequences = cut(data, ids, reads, self._kinds, room, lead)
        tables = Tables.of(data, sequences, lines, self.time, lead)
        summaries = {
            n: t for part in self.parts for n, t in part.summaries(tables.unthinned).items()
        }
        kept = tables.index[ID].unique()
        ids = offered if priority or len(kept) == len(offered) else ids
        return Held(tables, summaries, ids.filter(ids.is_in(kept.implode())), lines)

    def _time_axis(self) -> TimeAxis:
        data, name = self._data, self._data.roles.time
        times = pl.concat(data.map(lambda batch: batch.rows[name].unique(), [name]))
        earliest = data.history.spans[FIRST].min() if data.history and self._lead else None
        title = "row" if name == ROW_NUMBER else name
        return TimeAxis.of(title, times.cast(data.calendar.dtype), earliest)

    @cached_property
    def _labels(self) -> pl.DataFrame:
        """The chart's sequences, with a column of labels for each dropdown."""
        tables = self.chart_holds.tables
        return tables.index.with_columns(
            series=series_labels(self._data, tables.index[ID]),
            view=pl.Series(tables.sequences.views).gather(tables.index[VIEW]),
        )

    @cached_property
    def dropdowns(self) -> list[str]:
        has_views = self.chart_holds.tables.sequences.n_views > 1 or len(self._kinds) > 1
        return ["series"] * bool(self._data.roles.series) + ["view"] * has_views

    def _data_of(self, table: pl.DataFrame, name: str) -> dict[str, Any]:
        labels = self._labels.select(SEQUENCE, *self.dropdowns)
        rows = labels.join(table, SEQUENCE, maintain_order="right").drop(SEQUENCE)
        return records.data(rows, self, name)

    @property
    def _is_chosen(self) -> str:
        return " && ".join(f"datum.{n} === {self.params[n]}" for n in self.dropdowns) or "true"

    @cached_property
    def _plain(self) -> pl.DataFrame:
        return self.chart_holds.tables.plain()

    def _rows(self) -> tuple[Any, Any]:
        """The data, and its transforms."""
        transforms = [{"filter": self._is_chosen}, *self.lines.transforms]
        return self._data_of(self._plain, LINES), transforms

    def _choices(self) -> list[alt.Parameter]:
        held, titles = self.chart_holds, {"series": "Series ", "view": "Show "}
        options = {
            "series": series_labels(self._data, held.ids).to_list(),
            "view": held.tables.sequences.views,
        }
        return [
            alt.param(
                self.params[name],
                value=self.first[name],
                bind=alt.binding_select(options=options[name], name=titles[name])
                if len(options[name]) > 1
                else alt.Undefined,
            )
            for name in self.dropdowns
        ] + [alt.param(self.params["also"], value="")] * bool(self._also)

    def _charts(self, least_height: int) -> tuple[list[alt.LayerChart], alt.Title]:
        """The first part's title heads them all, above the legend that they share."""
        summaries = {n: self._data_of(table, n) for n, table in self.chart_holds.summaries.items()}
        canvas = Canvas(
            self.lines,
            self._also,
            self._plain.filter(pl.col(SEQUENCE) == self.first[SEQUENCE]),
            lambda name: alt.Chart(summaries[name]).transform_filter(self._is_chosen),
        )
        params, titles = [*self.lines.params, *self._choices()], []
        charts: list[alt.LayerChart] = []
        for part in self.parts:
            self.lines.switched |= part.switched(canvas)
            layers, notes = part.draw(canvas)
            if not charts:
                titles.append(self._heading(part.title, [*notes, self.content.note, self.note]))
            title = style.heading(part.title, notes) if charts else None
            charts.append(
                style.layered(layers, None, title, params, max(part.height, least_height))
            )
        return charts + [chart for part in self.parts for chart in part.below(canvas)], titles[0]

    def _heading(self, text: str, notes: Sequence[str]) -> alt.Title:
        """It names the chosen sequence, since a picture has no dropdown."""
        chosen = " + ', ' + ".join(self.params[name] for name in self.dropdowns)
        return style.heading(
            alt.ExprRef(f"{json.dumps(text + ': ')} + {chosen}") if chosen else text, notes
        )
