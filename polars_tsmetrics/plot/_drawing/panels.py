"""Putting parts together: one table of lines, on one zoomable time axis."""

from collections.abc import Sequence

import altair as alt
import polars as pl

from ..._calendar.columns import TIME
from ..._data.columns import Y
from ..._expr.columns import as_list, number
from ..._ingest.frames import require
from . import style
from .budget import Demand
from .content import ROW, ChartContent
from .lines import Lines
from .packing import IS_PAST, SEQUENCE, STEP, X, pack
from .parts import ACTUAL_FIELD, Part, actual_label
from .sequences import cut
from .time_axis import TimeAxis


class Panels:
    def __init__(
        self,
        content: ChartContent,
        parts: Sequence[Part],
        worst_first: pl.Series | None = None,
        *,
        latest_first: bool = False,
    ) -> None:
        data, self._content, self._parts = content.data, content, parts
        values = {field: name for part in parts for field, name in part.values.items()}
        scores = {field: expr for part in parts for field, expr in part.scores.items()}
        streaks = {field: expr for part in parts for field, expr in part.streaks.items()}
        reads = as_list(name for part in parts for name in part.reads)
        for name in (name for name in reads if not name.startswith("__tsm")):
            require(data.columns, name, "input")
        folds, n_columns = data.folds, len(values) or 1 + len(content.models)
        has_paths = not folds.one_per_series and len(data.rows) > len(folds.table)
        demand = Demand(
            n_columns,
            n_lines=len(values) + len(scores) + 0.4 * len(streaks),
            shows_past=content.is_backtest and bool(values),
            offers_cutoffs=content.is_backtest and has_paths,
            shares_page=worst_first is not None,
        )
        reads += values.values()
        self.sequences = sequences = cut(
            content, demand, reads, worst_first, latest_first=latest_first
        )

        rows = sequences.rows
        computed = {
            f: sequences.each(expr).cast(pl.Float64) for f, expr in (scores | streaks).items()
        }
        as_written = {field: _as_written(name, rows.schema[name]) for field, name in values.items()}
        self.table = rows.lazy().select(SEQUENCE, TIME, STEP, **as_written, **computed).collect()
        table = self.table.with_columns(pl.lit(False).alias(IS_PAST))
        if len(sequences.past):
            past = sequences.past.rename({Y: ACTUAL_FIELD}).with_columns(
                pl.lit(True).alias(IS_PAST)
            )
            table = pl.concat([past, table], how="diagonal").sort(SEQUENCE, TIME)
        time = TimeAxis.of("row" if data.roles.time == ROW else data.roles.time, table[TIME])
        table = table.with_columns(time.position(pl.col(TIME)).alias(X))
        self._lines = Lines(
            pack(table, list(values), scores, streaks, sequences.room), time, sequences.choices
        )
        label = actual_label(content) if values else None
        self.legend = style.Legend(
            {**({label: style.INK} if label else {}), **content.colours}, constant=label
        )

    def alone(self) -> alt.LayerChart:
        (chart,), title = self._charts(240)
        return self._lines.on_rows(chart.properties(title=title))

    def stacked(self, *below: alt.LayerChart) -> alt.VConcatChart:
        """Charts `below` have an x axis of their own."""
        charts, title = self._charts(0)
        shared = alt.Resolve(scale={"x": "independent" if below else "shared", "color": "shared"})
        stack = alt.VConcatChart(vconcat=[*charts, *below], title=title, spacing=22, resolve=shared)
        return self._lines.on_rows(stack)

    def _charts(self, least_height: int) -> tuple[list[alt.LayerChart], alt.Title]:
        """The first part's title heads them all, above the legend that they share."""
        lines, sequences, titles = self._lines, self.sequences, []
        charts: list[alt.LayerChart] = []
        for part in self._parts:
            layers, notes = part.draw(lines, self.legend, sequences, self.table)
            if not charts:
                notes += [*lines.packed.notes, *sequences.notes, self._content.note]
                titles.append(sequences.choices.heading(part.title, notes))
            title = style.heading(part.title, notes) if charts else None
            height = max(part.height, least_height)
            charts.append(style.layered(layers, None, title, lines.params(self.legend), height))
        return charts, titles[0]


def _as_written(name: str, dtype: pl.DataType) -> pl.Expr:
    """A Float32 0.1 stays 0.1, and gains no false digits."""
    return pl.col(name).cast(pl.String).cast(pl.Float64) if dtype == pl.Float32 else number(name)
