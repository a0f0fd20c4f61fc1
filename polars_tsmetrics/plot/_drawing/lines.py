"""Lines along a zoomable x axis, with one tooltip for all of them.

The data has a row per time and a column per line. Each layer folds its columns into the fields
`model` and `value`. Fields that only serve the drawing start with `tsm_`.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

from .encodings import IN_GREY, WIDTH, Legend
from .names import field, literal, literals, short_names, shown_as, value_of
from .time_axis import TimeAxis

_BY_TIME = [{"field": "tsm_x"}]
_MOST_DOTS = 40
_MOST_HOVERED = 200


class Lines:
    """What the panels of one chart share: the x axis, the zoom, the legend and the pointer."""

    def __init__(self, time: TimeAxis, names: Sequence[str], key: str) -> None:
        self.time = time
        self.legend = Legend(names, key)
        self.zoom = f"zoom_{key}"
        self._hover = f"hover_{key}"
        self._first_name = shown_as(names[0])
        self._key = key
        self._n_panels = 0

    def complete(
        self, chart: Any, data: alt.InlineData, title: alt.Title, first: Sequence[Any] = ()
    ) -> None:
        """Give a panel, or a stack of them, its rows and what reacts to the reader.

        This works in place, since Altair's own methods would copy and check every layer again.
        """
        panels = chart.vconcat if isinstance(chart, alt.VConcatChart) else [chart]
        views = [
            panel.layer[0].name for panel in panels if panel.layer[0].name is not alt.Undefined
        ]
        hover = {
            "type": "point",
            "encodings": ["x"],
            "nearest": True,
            "on": "pointerover",
            "clear": "pointerout",
        }
        selections = [self.legend.pick, zoom(self.zoom), {"name": self._hover, "select": hover}]
        chart.params = [alt.TopLevelSelectionParameter(**own, views=views) for own in selections]
        chart.data = data
        chart.title = title
        chart.transform = [*first, *self.in_view()]

    def in_view(self, line: Sequence[str] = ()) -> list[Any]:
        """Transforms for the chart that holds the rows: keep those in view, so that y fits them.

        In long data, `line` has the fields that tell the lines apart.
        """
        zoomed = f"{self.zoom}[{literal(self.time.field)}]"
        # The rows just outside the view stay, so that lines run on to its edges.
        is_after_start = f"(datum.tsm_next || datum.tsm_x) >= {zoomed}[0]"
        is_before_end = f"(datum.tsm_last || datum.tsm_x) <= {zoomed}[1]"
        return [
            {"calculate": f"toDate({value_of(self.time.column)})", "as": "tsm_x"},
            _neighbours("tsm_x", line),
            {"filter": f"!{zoomed} || {is_after_start} && {is_before_end}"},
            {"joinaggregate": [{"op": "count", "as": "tsm_n"}], "groupby": list(line)},
            {"window": [{"op": "rank", "as": "tsm_at"}], "sort": _BY_TIME},
            {
                "calculate": f"datum.tsm_at / ceil(datum.tsm_n / {_MOST_HOVERED})",
                "as": "tsm_at",
            },
        ]

    def of_models(self, columns: Mapping[str, str], **mark: Any) -> alt.LayerChart:
        """A line for each model and its column."""
        channels = {"color": self.legend.plain_colour, "opacity": self.legend.opacity}
        return self.line_and_dots(folded(columns), channels, **mark)

    def line_and_dots(
        self,
        transforms: list[Any],
        channels: Mapping[str, Any],
        **mark: Any,
    ) -> alt.LayerChart:
        """Dots show where there are few points, and where a point has no neighbour to join."""
        line = alt.Chart(mark={"type": "line", "clip": True, **mark})
        dots = alt.Chart(mark={"type": "circle", "clip": True})
        dots.transform = self.lone_rows("value", "model", f"datum.tsm_n <= {_MOST_DOTS}")
        both = alt.LayerChart(layer=[line, dots], transform=transforms)
        return both.encode(self.time.plain_x, alt.Y("value:Q"), **channels)

    @staticmethod
    def lone_rows(value: str, line: str, also: str = "false") -> list[Any]:
        """Transforms that keep the rows whose neighbours in a line have no `value`."""
        is_alone = "!isValid(datum.tsm_last) && !isValid(datum.tsm_next)"
        return [_neighbours(value, [line]), {"filter": f"{is_alone} || {also}"}]

    def panel(
        self,
        layers: Sequence[Any],
        y: alt.Y,
        columns: Mapping[str, str],
        height: int,
        more_tips: Mapping[str, str] | None = None,
    ) -> alt.LayerChart:
        """Put the layers on their axes, under a tooltip.

        Args:
            layers: What to draw.
            y: The encoding of `value`, with its axis.
            columns: The column for each name in the tooltip.
            height: In pixels.
            more_tips: Further lines of the tooltip, each with a Vega expression for its text.
        """
        tips = dict(zip(short_names(list(columns)), map(_as_text, columns.values()), strict=True))
        # The space keeps Vega from reading a model named "title" or "image" as such.
        entries = [f"{json.dumps(k + ' ')}: {v}" for k, v in {**tips, **(more_tips or {})}.items()]
        tip = f"{{title: {self.time.text}, {', '.join(entries)}}}"
        # An unseen layer listens to the pointer. To hear the legend too, it must be the
        # first layer with a model.
        self._n_panels += 1
        listener = alt.Chart(
            name=f"panel{self._n_panels}{self._key}",
            mark={
                "type": "circle",
                "size": 0,
                "opacity": 1,
                "aria": False,
                "tooltip": {"expr": "(datum.datum || datum).tip"},
            },
            transform=[
                *_standing_out(list(columns.values())),
                {"calculate": tip, "as": "tip"},
                {"calculate": literal(self._first_name), "as": "model"},
            ],
        )
        listener = listener.encode(self.time.x, y, self.legend.colour)
        pointer = alt.Chart(
            mark={"type": "rule", "clip": True},
            transform=[{"filter": {"param": self._hover, "empty": False}}],
        ).encode(self.time.plain_x, IN_GREY)
        return alt.LayerChart(layer=[listener, *layers, pointer], width=WIDTH, height=height)


def _neighbours(value: str, line: Sequence[str]) -> dict[str, Any]:
    before = {"op": "lag", "field": value, "as": "tsm_last"}
    after = {"op": "lead", "field": value, "as": "tsm_next"}
    return {"window": [before, after], "sort": _BY_TIME, "groupby": list(line)}


def _standing_out(columns: Sequence[str]) -> list[Any]:
    """Transforms that keep one row of each crowd, so that the pointer finds a spike among many."""
    mean = {"op": "mean", "field": "value", "as": "usual"}
    first = [
        {
            "window": [{"op": "row_number", "as": "place"}],
            "sort": [{"field": "rise"}],
            "groupby": ["crowd"],
        },
        {"filter": "datum.place == 1"},
    ]
    return [
        {"fold": [field(name) for name in columns]},
        {"filter": "isValid(datum.value)"},
        {"calculate": "floor(datum.tsm_at)", "as": "crowd"},
        {"joinaggregate": [mean], "groupby": ["crowd", "key"]},
        {"calculate": "-abs(datum.value - datum.usual)", "as": "rise"},
        *first,
        # A spike at the edge of its crowd also beats the rows just across that edge.
        {"calculate": "round(datum.tsm_at)", "as": "crowd"},
        *first,
    ]


def zoom(name: str) -> dict[str, Any]:
    """With no key held, the wheel scrolls the page. A pinch counts as holding Ctrl."""
    select = {
        "type": "interval",
        "encodings": ["x"],
        "zoom": "wheel![event.ctrlKey || event.metaKey || event.shiftKey]",
        "clear": "dblclick, window:change",
    }
    return {"name": name, "select": select, "bind": "scales"}


def folded(columns: Mapping[str, str]) -> list[Any]:
    """Transforms that give a row for each model whose column the data has."""
    transforms: list[Any] = [
        {"fold": [field(name) for name in columns.values()], "as": ["model", "value"]},
        {"filter": "isDefined(datum.value)"},
    ]
    models = [shown_as(model) for model in columns]
    if models != list(columns.values()):
        place = f"indexof({literals(columns.values())}, datum.model)"
        transforms.append({"calculate": f"{literals(models)}[{place}]", "as": "model"})
    return transforms


def digits_of(column: str) -> str:
    """A Vega expression that writes a number. Whole units are never rounded away."""
    value = value_of(column)
    return f"format({value}, abs({value}) < 1e4 ? ',.6~g' : ',.2~f')"


def _as_text(column: str) -> str:
    """A value in a tooltip. Vega leaves out one that is undefined, as for a model not drawn."""
    value = value_of(column)
    return f"{value} === null ? '–' : {value} && {digits_of(column)}"
