"""Drawing lines from plain rows: a row per time, and a field per line."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt

from ..._findings.figures import short_names
from . import style
from .time_axis import TimeAxis

DOTS_UP_TO, _MOST_HOVERED = 40, 600
# The row that stands out most is hit from this share of the plot's width on either side.
_REACH = 1 / 130


@dataclass(frozen=True)
class Switch:
    """Fields that are filled from those of one model among several, as the reader chooses."""

    place: str
    """A Vega expression for the model's place; below 0 for none."""
    models: Sequence[str]

    @property
    def name(self) -> str:
        return self.of(style.texts(self.models))

    def of(self, options: str) -> str:
        """The chosen one of a Vega list."""
        return f"({options}[{self.place}])"

    def value(self, fields: Sequence[str | None]) -> str:
        return f"datum[{self.of(json.dumps(fields))}]"


def zoom() -> alt.Parameter:
    """Along x. With no key held the wheel scrolls the page; a pinch counts as holding Ctrl."""
    return alt.selection_interval(
        style.unique_name("zoom"),
        encodings=["x"],
        bind="scales",
        zoom="wheel![event.ctrlKey || event.metaKey || event.shiftKey]",
        clear="dblclick, window:change",
    )


def in_view(zoomed: alt.Parameter, lines: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Transforms that keep the rows in view, so that the y axis fits them.

    Each row gets those `before` and `after` it in its line, and the number that are `seen`.
    """
    view, by = f"{zoomed.name}.x", {"groupby": list(lines)}
    beside = [
        {"op": op, "field": "row", "as": name}
        for op, name in (("lag", "before"), ("lead", "after"))
    ]
    # The rows just outside the view stay, so that lines run on to its edges.
    is_inside = f"(datum.after || datum).x >= {view}[0] && (datum.before || datum).x <= {view}[1]"
    return [
        {"calculate": "merge(datum)", "as": "row"},
        {"window": beside, "sort": [{"field": "x"}], **by},
        {"filter": f"!{view} || ({is_inside})"},
        {"joinaggregate": [{"op": "count", "as": "seen"}], **by},
    ]


def is_alone(field: str) -> str:
    """A Vega expression: whether a line has a value in this row, and none in the rows beside it."""
    before, after = (f"isValid((datum.{side} || {{}})[{field}])" for side in ("before", "after"))
    return f"(isValid(datum[{field}]) && !{before} && !{after})"


class Lines:
    def __init__(
        self, time: TimeAxis, colour_of: Mapping[str, Any], constant: str | None = None
    ) -> None:
        self.time, self.zoom = time, zoom()
        self.legend = style.Legend(colour_of, constant=constant)
        self._near = alt.selection_point(
            style.unique_name("hover"),
            fields=["x"],
            on="rect:pointerover",
            clear="pointerout",
            empty=False,
        )
        self.x = time.x(self.zoom.name)
        self.switched: dict[str, str] = {}
        """The fields that follow a `Switch`, with their Vega expressions."""

    @property
    def params(self) -> list[alt.Parameter]:
        """All go on one layer: when it joins charts, Altair gives each to every layer with any."""
        return [self.legend.pick, self.zoom, self._near]

    @property
    def transforms(self) -> list[dict[str, Any]]:
        """For the chart that holds the rows, once its layers are made."""
        return [{"calculate": v, "as": f} for f, v in self.switched.items()] + in_view(self.zoom)

    def layers(self, fields: Mapping[str, str], y: alt.Y, **look: Any) -> list[alt.Chart]:
        """The lines, the first on top, and dots where there are few points or a lone one.

        `fields` has a Vega expression for the name of each. A line has a layer to itself, since
        folding the rows into one would take several times as long at each change of series.
        """
        fields, legend = dict([*fields.items()][::-1]), self.legend
        look = {"strokeJoin": "round", "clip": True, "aria": False, "order": False, **look}
        look["invalid"] = "break-paths-show-domains"
        lines = [
            alt.Chart()
            # The actual lies underneath, and is wider so that it shows around an exact forecast.
            .mark_line(size=2.6 if legend.is_constant(name) else 1.5, **legend.look(name), **look)
            .encode(alt.X(self.x["shorthand"]), alt.Y(f"{field}:Q"))
            for field, name in fields.items()
        ]

        def has_dot(field: str) -> str:
            return f"(isValid(datum[{field}]) && datum.seen <= {DOTS_UP_TO} || {is_alone(field)})"

        some = alt.Chart().transform_filter(" || ".join(has_dot(repr(f)) for f in fields))
        dots = (
            unfolded(some, fields)
            .transform_filter(has_dot("datum.field"))
            .mark_circle(size=30, clip=True, aria=False)
            .encode(x=self.x, y=y, color=legend.colour, opacity=legend.opacity())
        )
        return [*lines, dots]

    def hover(self, fields: Sequence[str], entries: Sequence[str]) -> list[alt.Chart]:
        """One tooltip per time, of the `entries`. Where rows crowd, one that stands out wins."""
        rises = [
            f"(isValid(datum.{f}) ? abs(datum.{f} - ({_beside('before', f)} + "
            f"{_beside('after', f)}) / 2) : -1)"
            for f in fields
        ]
        level = f"max({', '.join(f'abs(datum.{field} || 0)' for field in fields)})"
        powers = f"log({level} / datum.usual) / LN10"
        spread = [("max", "rise", "most"), ("mean", "rise", "usual")]
        spread += [("min", "x", "first"), ("max", "x", "last")]
        by_x: list[Any] = [alt.SortField("x")]
        strips = (
            alt.Chart()
            .transform_calculate(rise=f"max({', '.join(rises)})")
            .transform_filter("datum.rise >= 0")
            .transform_window(place="row_number()", sort=by_x)
            .transform_calculate(crowd=f"floor(datum.place / ceil(datum.seen / {_MOST_HOVERED}))")
            .transform_joinaggregate(**{name: f"{op}({field})" for op, field, name in spread})  # type: ignore[arg-type]
            .transform_window(
                standing="row_number()",
                groupby=["crowd"],
                sort=[alt.SortField("rise", "descending")],
            )
            .transform_filter("datum.standing == 1")
            .transform_window(left="lag(x)", right="lead(x)", sort=by_x)
            .transform_calculate(
                reach=f"{_REACH:.4f} * (datum.last - datum.first) * (datum.rise / datum.most || 0)",
                left="min((datum.x + (isValid(datum.left) ? datum.left : datum.x)) / 2, "
                "max(datum.x - datum.reach, datum.first))",
                right="max((datum.x + (isValid(datum.right) ? datum.right : datum.x)) / 2, "
                "min(datum.x + datum.reach, datum.last))",
                # Enough to show the usual move from one row to the next.
                digits=f"datum.usual ? clamp(3 + ceil({powers}), 4, 10) : 5",
                tip=f"merge({{title: {self.time.text('datum.x')}}}, {', '.join(entries)})",
            )
            .mark_rect(
                color="transparent",
                stroke="transparent",
                strokeWidth=alt.ExprRef("datum.left == datum.right ? 40 : 0"),
                clip=True,
                aria=False,
                tooltip=alt.ExprRef("datum.tip"),
            )
            .encode(self.time.x(self.zoom.name, "left"), alt.X2("right:Q"), alt.Order("rise:Q"))
        )
        rule = (
            alt.Chart()
            .transform_filter(self._near)
            .mark_rule(color=style.GREY, clip=True, aria=False)
        )
        return [rule.encode(x=self.x), strips]


def names_of(fields: Mapping[str, str]) -> dict[str, str]:
    """From each model's field: each field's Vega expression for its model."""
    return {field: style.texts([model])[1:-1] for model, field in fields.items()}


def unfolded(base: alt.Chart, fields: Mapping[str, str]) -> alt.Chart:
    """A row per time and line, with its `model` and `value`."""
    return (
        base.transform_calculate(
            fields=json.dumps(list(fields)), models=f"[{', '.join(fields.values())}]"
        )
        .transform_flatten(["fields", "models"], ["field", "model"])
        .transform_filter("isValid(datum.model)")
        .transform_calculate(value="datum[datum.field]")
    )


def entry(label: str, *fields: str) -> str:
    """A line of a tooltip, as a Vega object: a value, or a range's two ends."""
    ends = (style.number_text(f"datum.{field}", "datum.digits") for field in fields)
    # The space keeps a model named "title" or "image" from being read as such.
    return f"{{{json.dumps(label + ' ')}: " + " + ' to ' + ".join(ends) + "}"


def entries_of(fields: Mapping[str, str]) -> list[str]:
    """One for each model and its field."""
    labels = short_names(list(fields), style.LONGEST_LABEL)
    return [entry(label, field) for label, field in zip(labels, fields.values(), strict=True)]


def _beside(side: str, field: str) -> str:
    return f"(isValid((datum.{side} || {{}}).{field}) ? datum.{side}.{field} : datum.{field})"
