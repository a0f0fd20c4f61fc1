"""The encodings and titles that charts share. Their style is in `theme.py`, and not here.

A user's `chart.encode(color=...)` reaches every layer, but a layer's own settings win. So layers
that colour by model set no scale, and all other layers give their colour as a value.
"""

import hashlib
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import altair as alt

from .short_names import LONGEST_LABEL, literal, literals, short_names

# With its axis and its legend, a plot of this width fits the column of a notebook or an app.
WIDTH = 490
GREY = "#8a919c"
# For marks that stand for no one model.
SLATE = "#66788f"
INK = {"expr": "luminance(background) < 0.2 ? '#eef0f3' : '#1f2430'"}
IN_GREY = alt.ColorValue(GREY)
IN_INK = alt.ColorValue(INK)
DASHES = [[6, 4], [1, 3]]
_LONGEST_UNCUT_LABEL = 24


def heading(text: Any, notes: Iterable[str] = (), last_lines: Iterable[str] = ()) -> alt.Title:
    lines = [*lines_of(" ".join(filter(None, notes))), *last_lines]
    return alt.Title(text, subtitle=lines or alt.Undefined)


def lines_of(text: str) -> list[str]:
    """Vega wraps no text."""
    return textwrap.wrap(text, 110, break_on_hyphens=False, break_long_words=False)


def digest(*parts: object) -> str:
    """For the names of parameters: the same for the same chart, and another for any other."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:6]


def numbers(title: Any, *, whole: bool = False, **options: Any) -> alt.Axis:
    """Vega's own format takes its digits from the ticks' distance, so a lone 0.4 would read 0."""
    options = {"tickCount": 6, **options}
    if whole:
        options["labelExpr"] = "datum.value % 1 ? '' : format(datum.value, 'd')"
        return alt.Axis(title=title, tickMinStep=1, **options)
    return alt.Axis(title=title, format=",.10~g", **options)


def value_axis(title: Any, *, zero: bool = False, whole: bool = False) -> alt.Y:
    scale = alt.Scale(zero=zero, nice=False, padding=8)
    return alt.Y("value:Q", axis=numbers(title, whole=whole), scale=scale)


def tip(name: str, title: str) -> alt.Tooltip:
    return alt.Tooltip(f"{name}:Q", title=title, format=",.6~r")


def layer(kind: str, transforms: Any = alt.Undefined, **look: Any) -> Any:
    """A layer of a chart that zooms. Describing each of its many marks would slow it down."""
    mark: Any = {"type": kind, "clip": True, "aria": False, **look}
    return alt.Chart(mark=mark, transform=transforms)


def rule_at(value: float, channel: str = "y", **mark: Any) -> Any:
    rule = alt.Chart({"values": [{}]}).mark_rule(tooltip=None, **mark)
    return rule.encode(IN_GREY, **{channel: alt.datum(value)})


def keyed(name: str) -> dict[str, str]:
    """A transform that gives a layer a name, for a legend other than that of the models."""
    return {"calculate": literal(name), "as": "tsm_key"}


def key_channel(looks: list[Any], symbol: str, **legend: Any) -> dict[str, Any]:
    """The settings of a channel that gives each `keyed` layer one of the looks, and lists it.

    Such a layer must always have rows, since Vega cannot lay out an empty legend.
    """
    legend |= {"title": None, "symbolType": symbol, "symbolSize": 200}
    return {"field": "tsm_key", "type": "ordinal", "scale": {"range": looks}, "legend": legend}


class Legend:
    """Colours marks by a field, and fades all others when one entry is clicked."""

    def __init__(self, names: Sequence[str], key: str, by: str = "model") -> None:
        self.names = names
        name = f"pick_{key}"
        # A click on the highlighted entry clears the highlight.
        again = f"indexof({name}.{by} || [], {name}_{by}_legend) >= 0"
        select = {"type": "point", "fields": [by], "toggle": again}
        self.pick: dict[str, Any] = {"name": name, "select": select, "bind": "legend"}
        self.opacity = alt.OpacityValue(1 / 8, condition={"param": name, "value": 1})
        options: dict[str, Any] = {"title": None}
        if max(map(len, names)) > _LONGEST_UNCUT_LABEL:
            options["labelLimit"] = 7 * LONGEST_LABEL
        if (short := short_names(names)) != list(names):
            place = f"indexof({literals(names)}, datum.value)"
            options["labelExpr"] = f"{literals(short)}[{place}] || datum.value"
        self.plain_colour = alt.Color(f"{by}:N")
        self.colour = alt.Color(f"{by}:N", legend=alt.Legend(**options))


def layered(
    layers: list[Any], data: alt.InlineData, title: alt.Title, height: int, *selections: Any
) -> alt.LayerChart:
    """The layers on shared rows. The first listens for the selections, and must have a legend."""
    if selections:
        layers[0].params = [alt.SelectionParameter(**selection) for selection in selections]
    return alt.LayerChart(data=data, layer=layers, title=title, width=WIDTH, height=height)


def outlines(legend: Legend, axis: alt.Axis, y: alt.Y, tips: list[Any]) -> list[alt.Chart]:
    """Histograms of bins from `start` to `end`. As filled bars they would hide one another."""
    base = alt.Chart().encode(y, legend.colour)
    line = base.transform_fold(["start", "end"], ["edge", "at"]).mark_line(order=False)
    line = line.encode(alt.X("at:Q", axis=axis, scale=alt.Scale(zero=False)), legend.opacity)
    # A wide, unseen stroke along the top of each bin takes the pointer.
    top = base.mark_rule(strokeWidth=12, strokeOpacity=0).encode(
        x="start:Q", x2="end:Q", tooltip=tips
    )
    return [line, top]
