"""Lines along a zoomable x axis, with one tooltip for all of them.

The data has a row per time and a column per line. Each layer folds its columns into the fields
`model` and `value`. Fields that only serve the drawing start with `tsm_`.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import altair as alt

from .chart_types import LayerChart
from .encodings import IN_GREY, WIDTH, Legend, in_one, layer
from .short_names import field, literal, literals, short_names, shown_as, value_of
from .time_axis import TimeAxis

MOST_DOTS = 40
_MOST_HOVERED = 300
_BY_TIME = [{"field": "tsm_x"}]
_HOVER = {
    "type": "point",
    "encodings": ["x"],
    "nearest": True,
    "on": "pointerover",
    "clear": "pointerout",
}
# With no key held, the wheel scrolls the page. A pinch counts as holding Ctrl. The zoom ends with
# a change of cutoff or horizon, and stays with a change of series.
_ZOOM = {
    "type": "interval",
    "encodings": ["x"],
    "zoom": "wheel![event.ctrlKey || event.metaKey || event.shiftKey]",
    "clear": "dblclick, window:change[indexof('' + event.target.name, 'tsm_view') == 0]",
}


class Lines:
    """What the panels of one chart share: the x axis, the zoom, the legend and the pointer."""

    def __init__(
        self,
        time: TimeAxis,
        legend: Legend,
        key: str,
        others: Sequence[str] = (),
        *,
        is_grid: bool = False,
    ) -> None:
        """The `others` are models that are drawn only if a page adds their columns to the rows."""
        self._others = others
        self.is_grid = is_grid
        """The panels of a grid are too small for words."""
        self.time = time
        self.legend = legend
        self.zoom: dict[str, Any] = {"name": time.zoom, "select": _ZOOM, "bind": "scales"}
        self._hover: dict[str, Any] = {"name": f"hover_{key}", "select": _HOVER}
        self._key = key
        self._panel_columns: list[list[str]] = []

    def of_models(self, columns: dict[str, str], y: alt.Y, **mark: Any) -> alt.LayerChart:
        """A line for each model and its column. The first is drawn last, on top."""
        fold = self.folded(dict(reversed(columns.items())))
        legend = self.legend
        return self.line_and_dots(fold, [y, legend.opacity], legend.stroke, legend.fill, **mark)

    def folded(self, columns: Mapping[str, str]) -> list[Any]:
        """Transforms that give a row with a `model` and its `value` for each column."""
        model = (
            f"{literals(map(shown_as, columns))}[indexof({literals(columns.values())}, datum.key)]"
        )
        transforms: list[Any] = [
            {"fold": list(map(field, columns.values()))},
            {"calculate": model, "as": "model"},
        ]
        if self._others:
            is_drawn = f"indexof({literals(map(shown_as, self._others))}, datum.model) < 0"
            transforms.append({"filter": f"{is_drawn} || isDefined(datum.value)"})
        return transforms

    def line_and_dots(
        self, fold: list[Any], channels: list[Any], of_line: Any, of_dots: Any, **mark: Any
    ) -> alt.LayerChart:
        """Dots show where there are few points, and where a point has no neighbour to join."""
        has_dot = f"datum.tsm_n <= {MOST_DOTS} || {is_alone('datum.key')}"
        layers = [
            layer("line", **mark).encode(of_line),
            layer("circle", [{"filter": has_dot}]).encode(of_dots),
        ]
        return in_one(layers, transform=fold).encode(self.time.plain_x, *channels)

    def panel(
        self,
        layers: Sequence[Any],
        columns: Mapping[str, str],
        height: int,
        more_tips: Mapping[str, str] | None = None,
    ) -> alt.LayerChart:
        """Put the layers on the x axis, under a tooltip.

        Args:
            layers: What to draw.
            columns: The column for each name in the tooltip.
            height: In pixels.
            more_tips: Further lines of the tooltip, each with a Vega expression for its text.
        """
        self._panel_columns.append(list(columns.values()))
        tips = dict(zip(short_names(list(columns)), map(_as_text, columns.values()), strict=True))
        # The space keeps Vega from reading a model named "title" or "image" as such.
        entries = [f"{json.dumps(k + ' ')}: {v}" for k, v in {**tips, **(more_tips or {})}.items()]
        has_value = " || ".join(f"isValid({value_of(name)})" for name in columns.values())
        transforms = [
            {"filter": f"datum.tsm_stands_out && ({has_value})"},
            {"calculate": f"{{title: {self.time.text}, {', '.join(entries)}}}", "as": "tip"},
            {"calculate": literal(shown_as(self.legend.names[0])), "as": "model"},
        ]
        # An unseen layer listens to the pointer. To hear the legend too, it comes first.
        tooltip = {"expr": "(datum.datum || datum).tip"}
        listener = layer("circle", transforms, size=0, opacity=1, tooltip=tooltip)
        listener = listener.encode(self.time.x, self.legend.listed_fill)
        listener.name = f"panel{len(self._panel_columns)}{self._key}"
        pointer = layer("rule", [{"filter": {"param": self._hover["name"], "empty": False}}])
        # As one layer, ours keep one y axis if the user gives a layer of their own another.
        ours = in_one([*layers, pointer.encode(self.time.plain_x, IN_GREY)])
        panel = LayerChart(width=WIDTH, height=height)
        # Altair's constructor would copy them all again.
        panel.layer = [listener, ours]
        return panel

    def complete(
        self,
        chart: Any,
        data: alt.InlineData,
        title: alt.Title,
        first: Sequence[Any] = (),
        line: Sequence[str] = (),
    ) -> None:
        """Give a panel, or several, their rows and all that reacts to the reader.

        `first` are transforms that come before ours. In a grid, `line` tells the panels apart.
        This works in place, since Altair's own methods would copy and check every layer again.
        """
        panels = chart._get("vconcat", chart._get("concat", [chart]))
        views = [panel.layer[0].name for panel in panels[: len(self._panel_columns)]]
        selections = [self.legend.pick, self.zoom, self._hover]
        chart.params = [alt.TopLevelSelectionParameter(**own, views=views) for own in selections]
        chart.data = data
        chart.title = title
        standing_out = _standing_out(self._panel_columns[0], line)
        chart.transform = [*first, *self.in_view(line), *standing_out]

    def in_view(self, line: Sequence[str] = ()) -> list[Any]:
        """Transforms that keep the rows in view, so that the y axis fits them.

        Each row gets the rows `tsm_last` and `tsm_next` beside it, and the count `tsm_n`. In long
        data, `line` has the fields that tell the lines apart.
        """
        zoomed = f"{self.zoom['name']}[{literal(self.time.field)}]"
        # The rows just outside the view stay, so that lines run on to its edges.
        is_after_start = f"(datum.tsm_next || datum).tsm_x >= {zoomed}[0]"
        is_before_end = f"(datum.tsm_last || datum).tsm_x <= {zoomed}[1]"
        neighbours = [
            {"op": "lag", "field": "tsm_row", "as": "tsm_last"},
            {"op": "lead", "field": "tsm_row", "as": "tsm_next"},
        ]
        return [
            {"calculate": f"toDate({value_of(self.time.column)})", "as": "tsm_x"},
            {"calculate": "merge(datum)", "as": "tsm_row"},
            {"window": neighbours, "sort": _BY_TIME, "groupby": list(line)},
            {"filter": f"!{zoomed} || {is_after_start} && {is_before_end}"},
            {"joinaggregate": [{"op": "count", "as": "tsm_n"}], "groupby": list(line)},
        ]


def is_alone(column: str) -> str:
    """A Vega expression: whether the rows on both sides lack the column that `column` names."""
    sides = [f"!isValid((datum.{side} || {{}})[{column}])" for side in ("tsm_last", "tsm_next")]
    return " && ".join(sides)


def digits_of(column: str) -> str:
    """A Vega expression that writes a number. Whole units are never rounded away."""
    value = value_of(column)
    return f"format({value}, abs({value}) < 1e4 ? ',.6~g' : ',.2~f')"


def _as_text(column: str) -> str:
    """A value in a tooltip. Vega leaves out the line of one that is undefined."""
    value = value_of(column)
    return f"isValid({value}) ? {digits_of(column)} : datum.tsm_undefined"


def _standing_out(columns: Iterable[str], line: Sequence[str]) -> list[Any]:
    """Transforms that mark one row of each crowd, so that the pointer finds a spike among many."""
    total = " + ".join(f"({value_of(name)} || 0)" for name in columns)
    window = [{"op": "rank", "as": "tsm_at"}, {"op": "median", "field": "tsm_sum", "as": "tsm_mid"}]
    place = f"datum.tsm_at / ceil(datum.tsm_n / {_MOST_HOVERED})"
    transforms: list[Any] = [
        {"calculate": total, "as": "tsm_sum"},
        {"window": window, "sort": _BY_TIME, "frame": [-2, 2], "groupby": list(line)},
        {"calculate": "datum.tsm_sum && -abs(datum.tsm_sum - datum.tsm_mid)", "as": "tsm_rise"},
    ]
    # The rows are cut into crowds twice, so that a spike also beats those just across an edge.
    for cut in ("floor", "round"):
        first = [{"op": "row_number", "as": f"tsm_{cut}"}]
        transforms += [
            {"calculate": f"{cut}({place})", "as": "tsm_crowd"},
            {"window": first, "sort": [{"field": "tsm_rise"}], "groupby": ["tsm_crowd", *line]},
        ]
    stands_out = "datum.tsm_floor == 1 && datum.tsm_round == 1"
    return [*transforms, {"calculate": stands_out, "as": "tsm_stands_out"}]
