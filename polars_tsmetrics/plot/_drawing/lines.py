"""Drawing packed lines. The page unpacks only the stretch of the sequence that it shows."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import altair as alt
import polars as pl

from ..._findings.figures import short_names
from . import style
from .packing import MOST_HOVERED, SEQUENCE, Packed
from .time_axis import TimeAxis

Chart = TypeVar("Chart", bound=alt.TopLevelMixin)
_DOTS_UP_TO = 40


@dataclass(frozen=True)
class Choices:
    """The dropdowns that pick a sequence."""

    labels: pl.DataFrame = field(default_factory=lambda: pl.DataFrame({SEQUENCE: [0]}))
    """`SEQUENCE`, and a column of labels for each dropdown."""
    dropdowns: Mapping[str, alt.Parameter] = field(default_factory=dict)
    at_first: Mapping[str, str] = field(default_factory=dict)

    def data(self, table: pl.DataFrame) -> dict[str, Any]:
        labelled = table.join(
            self.labels.cast({SEQUENCE: table[SEQUENCE].dtype}), SEQUENCE, maintain_order="left"
        )
        return style.data(labelled.drop(SEQUENCE))

    @property
    def first(self) -> int:
        """The sequence that is shown at first."""
        chosen = (pl.col(name) == label for name, label in self.at_first.items())
        return int(self.labels.filter(True, *chosen)[SEQUENCE][0])

    @property
    def test(self) -> str:
        tests = [f"datum.{name} === {dropdown.name}" for name, dropdown in self.dropdowns.items()]
        return " && ".join(tests) or "true"

    def chart(self, table: pl.DataFrame) -> alt.Chart:
        """A chart of those rows of a further table that belong to the chosen sequence."""
        others = table.drop(SEQUENCE).columns
        arrays = table.group_by(SEQUENCE, maintain_order=True).agg(others)
        return alt.Chart(self.data(arrays)).transform_filter(self.test).transform_flatten([*others])

    def heading(self, text: str, notes: Sequence[str]) -> alt.Title:
        """A title that names the chosen sequence, since a picture has no dropdown."""
        chosen = " + ', ' + ".join(dropdown.name for dropdown in self.dropdowns.values())
        return style.heading(
            alt.ExprRef(f"{json.dumps(text + ': ')} + {chosen}") if chosen else text, notes
        )


def zoom() -> alt.Parameter:
    """Along x. With no key held the wheel scrolls the page; a pinch counts as holding Ctrl."""
    return alt.selection_interval(
        style.unique_name("zoom"),
        encodings=["x"],
        bind="scales",
        zoom="wheel![event.ctrlKey || event.metaKey || event.shiftKey]",
        clear="dblclick, window:change",
    )


class Lines:
    def __init__(self, packed: Packed, time: TimeAxis, choices: Choices) -> None:
        self.packed, self.time, self.choices = packed, time, choices
        self.zoom = zoom()
        self._near = alt.selection_point(
            style.unique_name("hover"),
            fields=["row"],
            on="rect:pointerover",
            clear="pointerout",
            empty=False,
        )
        self.x = time.x(self.zoom.name)

    def params(self, legend: style.Legend) -> list[alt.Parameter]:
        """All go on one layer: when it joins charts, Altair gives each to every layer with any."""
        return [legend.pick, self.zoom, self._near, *self.choices.dropdowns.values()]

    def on_rows(self, chart: Chart) -> Chart:
        """Give a chart a row for each time in view, with `x`, `row` and the `held` arrays."""
        view, last = f"{self.zoom.name}.x", self._x_of("datum.held.n - 1")
        share = f"min(({view}[1] - {view}[0]) / ({last} - {self._x_of('0')}) || 1, 1)"
        # The rows just outside the view stay, so that lines run on to its edges.
        is_after = f"datum.row == datum.held.n - 1 || {self._x_of('datum.row + 1')} > {view}[0]"
        is_before = f"datum.row == 0 || {self._x_of('datum.row - 1')} < {view}[1]"
        is_near = f"{view} && datum.held.n * {share} <= {self.packed.most_drawn}"
        steps: list[dict[str, Any]] = [
            {"filter": self.choices.test},
            {"calculate": "sequence(datum.held.n)", "as": "rows"},
            {"flatten": ["rows"], "as": ["row"]},
            {"filter": f"!{view} || (({is_after}) && ({is_before}))"},
            {"filter": f"!datum.held.detail || datum.held.detail[datum.row] || ({is_near})"},
            {"calculate": f"datum.held.n * ({view} ? {share} : 1)", "as": "seen"},
            {"calculate": self._x_of("datum.row"), "as": "x"},
        ]
        return chart.properties(data=self.choices.data(self.packed.records), transform=steps)

    def value(self, name: str) -> str:
        """A Vega expression for a line's value in this row, given one for the line's field."""
        held = _held(name)
        return (
            f"(isValid({held}) ? {held} / (datum.held.times ? datum.held.times[{name}] : 1) : null)"
        )

    def unfolded(self, fields: Mapping[str, str], base: alt.Chart | None = None) -> alt.Chart:
        """A row per time and line, with its `model` and `value`."""
        return (
            (base or alt.Chart())
            .transform_calculate(
                fields=json.dumps(list(fields.values())), models=style.texts(fields)
            )
            .transform_flatten(["fields", "models"], ["field", "model"])
            .transform_calculate(value=self.value("datum.field"))
        )

    def layers(
        self, fields: Mapping[str, str], legend: style.Legend, y: alt.Y, **look: Any
    ) -> tuple[alt.Chart, alt.Chart]:
        """The lines, the first on top, and dots where there are few points or a lone one."""
        fields = dict([*fields.items()][::-1])
        channels = {"x": self.x, "y": y, "color": legend.colour, "opacity": legend.opacity()}
        look = {"size": 1.6, "strokeJoin": "round", **look}
        line = self.unfolded(fields).mark_line(
            clip=True, aria=False, invalid="break-paths-show-domains", **look
        )

        def has_dot(name: str) -> str:
            return f"(isValid({_held(name)}) && datum.seen <= {_DOTS_UP_TO} || {is_alone(name)})"

        some = alt.Chart().transform_filter(" || ".join(has_dot(repr(f)) for f in fields.values()))
        dots = self.unfolded(fields, some).transform_filter(has_dot("datum.field"))
        return line.encode(**channels), dots.mark_circle(size=30, clip=True, aria=False).encode(
            **channels
        )

    def hover(self, entries: Sequence[tuple[str, Sequence[str]]]) -> list[alt.Chart]:
        """One tooltip per time. An entry is a label with a field, or with a range's two ends."""
        labels = short_names([label for label, _ in entries], style.LONGEST_LABEL)
        fields: dict[str, Any] = {
            name: self.value(repr(name)) for _, names in entries for name in names
        }
        values = [[f"datum.{name}" for name in names] for _, names in entries]
        # The space keeps a model named "title" or "image" from being read as such.
        cells = [
            f"{json.dumps(label + ' ')}: " + " + ' to ' + ".join(map(style.in_full, ends))
            for label, ends in zip(labels, values, strict=True)
        ]
        in_full = f"datum.row % ceil(datum.seen / {MOST_HOVERED}) == 0"
        is_outline = f"datum.held.detail && datum.seen > {self.packed.most_drawn}"
        strips = (
            alt.Chart()
            .transform_filter(f"{is_outline} ? datum.held.detail[datum.row] == 2 : {in_full}")
            .transform_calculate(**fields)
            .transform_filter(" || ".join(f"isValid({ends[0]})" for ends in values))
            .transform_window(before="lag(x)", after="lead(x)", sort=[alt.SortField("x")])
            .transform_calculate(
                left="isValid(datum.before) ? (datum.before + datum.x) / 2 : datum.x",
                right="isValid(datum.after) ? (datum.after + datum.x) / 2 : datum.x",
                tip=f"{{title: {self.time.text('datum.x')}, {', '.join(cells)}}}",
            )
            .mark_rect(
                color="transparent",
                stroke="transparent",
                strokeWidth=alt.ExprRef("datum.left == datum.right ? 40 : 0"),
                clip=True,
                aria=False,
                tooltip=alt.ExprRef("datum.tip"),
            )
            .encode(x=self.time.x(self.zoom.name, "left"), x2="right:Q")
        )
        rule = (
            alt.Chart()
            .transform_filter(self._near)
            .mark_rule(color=style.GREY, clip=True, aria=False)
        )
        return [rule.encode(x=self.x), strips]

    def _x_of(self, row: str) -> str:
        offset = f"(datum.held.at ? datum.held.at[{row}] : {row})"
        return f"((datum.held.start + datum.held.unit * {offset}) / {1 / self.time.tick:g})"


def is_alone(name: str) -> str:
    """A Vega expression: whether a line has a value in this row, and none in the rows beside it."""
    before, here, after = (_held(name, shift) for shift in (" - 1", "", " + 1"))
    return f"(isValid({here}) && !(isValid({before}) || isValid({after})))"


def _held(name: str, shift: str = "") -> str:
    """Lines end together, and start where their values do."""
    line = f"datum.held[{name}]"
    return f"{line}[datum.row - datum.held.n + {line}.length{shift}]"
