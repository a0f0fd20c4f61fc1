"""The encodings and titles that charts share.

They hold all that a chart needs to be read in any host. `theme.py` only adds the look of a saved
chart. Each legend has a fixed list of entries, since Vega gives a legend that waits for data an
infinite size once charts are joined. So that a user's own `color` is not held to that list, the
models have the channels `stroke` and `fill`.
"""

import hashlib
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import altair as alt

from .chart_types import LayerChart
from .colours import GREY, INK, MUTED, PALETTE
from .short_names import LONGEST_ENTRY, literals, short_names, shown_as

# With its axis and its legend, a plot of this width fits the column of a notebook or an app.
WIDTH = 490
HEIGHT = 320
_AXIS = 55
IN_GREY = alt.ColorValue(GREY)
IN_INK = alt.ColorValue(INK)
# Vega's own palette, and those of the hosts, have this many colours.
_HOST_COLOURS = 10


def grid_width(n_columns: int) -> int:
    """The width of each panel in a grid that is as wide as one chart, axes included."""
    return max((WIDTH + _AXIS + 30) // n_columns - _AXIS, 101)


def heading(text: Any, notes: Iterable[str] = (), last_lines: Iterable[str] = ()) -> alt.Title:
    lines = [*lines_of(" ".join(filter(None, notes))), *last_lines]
    return alt.Title(text, subtitle=lines or alt.Undefined, subtitleColor=MUTED)


def lines_of(text: str) -> list[str]:
    """Vega wraps no text."""
    return textwrap.wrap(text, 100, break_on_hyphens=False, break_long_words=False)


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


def in_one(layers: Sequence[Any], **properties: Any) -> alt.LayerChart:
    """The layers as one. Altair's constructor would copy each of them again."""
    chart = alt.LayerChart(**properties)
    chart.layer = list(layers)
    return chart


def rule_at(value: float, channel: str = "y", **mark: Any) -> Any:
    rule = alt.Chart({"values": [{}]}).mark_rule(tooltip=None, **mark)
    return rule.encode(IN_GREY, **{channel: alt.datum(value)})


def key_channel(field: str, entries: Sequence[str], looks: Any, **symbol: Any) -> dict[str, Any]:
    """The settings of a channel with a legend of its own, beside that of the models."""
    scale = {"domain": list(entries), "range": looks}
    legend = {"title": None, "symbolSize": 200, **symbol}
    return {"field": field, "type": "ordinal", "scale": scale, "legend": legend}


class Legend:
    """Colours marks by a field, and fades all others when one entry is clicked."""

    def __init__(
        self, names: Sequence[str], key: str, by: str = "model", others: Sequence[str] = ()
    ) -> None:
        """The `others` are not drawn, but a saved page can add one."""
        self.names = names
        name = f"pick_{key}"
        # A click on the highlighted entry clears the highlight.
        again = f"indexof({name}.{by} || [], {name}_{by}_legend) >= 0"
        select = {"type": "point", "fields": [by], "toggle": again}
        self.pick: dict[str, Any] = {"name": name, "select": select, "bind": "legend"}
        self.opacity = alt.OpacityValue(1 / 8, condition={"param": name, "value": 1})
        # A limit of 0 is none: the names are shortened here, so that they still differ.
        options: dict[str, Any] = {"title": None, "labelLimit": 0, "rowPadding": 2}
        every = [*names, *others]
        if (short := short_names(every, LONGEST_ENTRY)) != every:
            place = f"indexof({literals(every)}, datum.value)"
            options["labelExpr"] = f"{literals(short)}[{place}] || datum.value"
        scale: dict[str, Any] = {"domain": tuple(sorted(map(shown_as, names)))}
        if len(names) > _HOST_COLOURS:
            scale["range"] = list(PALETTE)
        self.height = HEIGHT + 20 * max(len(names) - 3, 0)
        """That of a chart with this legend. Streamlit cuts off a legend that is any longer."""
        # Vega-Lite merges the legends of one field, so one of them may hold the options.
        self.stroke = alt.Stroke(f"{by}:N", scale=scale, title=None)
        self.fill = alt.Fill(f"{by}:N", scale=scale, title=None)
        self.listed_stroke = alt.Stroke(f"{by}:N", scale=scale, legend=options)
        self.listed_fill = alt.Fill(f"{by}:N", scale=scale, legend=options)


def layered(
    layers: list[Any], data: alt.InlineData, title: alt.Title, height: Any, *selections: Any
) -> alt.LayerChart:
    """The layers on shared rows. The first listens for the selections, and must have a legend."""
    first, *others = layers
    if selections:
        first.params = [alt.SelectionParameter(**selection) for selection in selections]
    both = [first, in_one(others)]
    return LayerChart(data=data, layer=both, title=title, width=WIDTH, height=height)


def outlines(legend: Legend, axis: alt.Axis, y: alt.Y, tips: list[Any]) -> list[alt.Chart]:
    """Histograms of bins from `start` to `end`. As filled bars they would hide one another."""
    base = alt.Chart().encode(y, legend.stroke)
    line = base.transform_fold(["start", "end"], ["edge", "at"]).mark_line(order=False)
    line = line.encode(
        alt.X("at:Q", axis=axis, scale=alt.Scale(zero=False)), legend.listed_stroke, legend.opacity
    )
    # A wide, unseen stroke along the top of each bin takes the pointer.
    top = base.mark_rule(strokeWidth=12, strokeOpacity=0).encode(
        x="start:Q", x2="end:Q", tooltip=tips
    )
    return [line, top]
