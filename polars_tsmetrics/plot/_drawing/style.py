"""The look that all charts share.

Names from the data only ever appear as values or as axis and legend titles. As field names or
encoding titles, Vega-Lite would read them as code. Nothing uses `configure_*`, which would stop
callers from layering on a chart.
"""

import itertools
import json
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import altair as alt
import polars as pl

from ..._findings.figures import short_names


def _ink(on_light: str, on_dark: str) -> alt.ExprRef:
    """A colour that stays readable under a dark theme."""
    return alt.ExprRef(f"luminance(background) < 0.2 ? '{on_dark}' : '{on_light}'")


WIDTH, PIXELS_PER_CHARACTER = 720, 6.4
INK, MUTED, FAINT = (
    _ink("#1f2430", "#eef0f3"),
    _ink("#5b6472", "#aab2bf"),
    _ink("#eceef1", "#424853"),
)
GREY = "#a3aab6"
# Okabe and Ito's colours without the faint yellow, then six that also show on black and on white.
PALETTE = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9",
    "#8a5cd0", "#9c6b3f", "#8fa31e", "#e0315b", "#12b5b0", "#7f8fd9",
)  # fmt: skip
LONGEST_LABEL, FADED = 48, 1 / 8
WHOLE_ONLY = "datum.value % 1 ? '' : format(datum.value, 'd')"
_CHARACTERS_PER_LINE = 120
_RESERVED = re.compile(r"if|constructor|to\w*String|valueOf|\w*[pP]ro[pt]\w+|__\w+__")
_PARAMETER_NUMBERS = itertools.count()


def colours(shown: Sequence[str], among: Sequence[str] = ()) -> dict[str, str]:
    """A colour each, set by the place in `among` so that it is the same on every chart."""
    order = list(dict.fromkeys([*among, *shown]))
    chosen: dict[str, str] = {}
    for name in sorted(shown, key=order.index):
        place = order.index(name) % len(PALETTE)
        preferred = PALETTE[place:] + PALETTE[:place]
        chosen[name] = next(colour for colour in preferred if colour not in chosen.values())
    return {name: chosen[name] for name in shown}


class Legend:
    """Colours marks by a field, and fades the others when one is clicked, but for a `constant`."""

    def __init__(
        self, colour_of: Mapping[str, Any], field: str = "model", constant: str | None = None
    ) -> None:
        self._field, self._constant = field, constant
        self.pick = alt.selection_point(unique_name("pick"), fields=[field], bind="legend")
        names = list(colour_of)
        longest = min(max(map(len, names), default=0), LONGEST_LABEL)
        guide = legend(
            symbolType="square",
            symbolOpacity=1,
            symbolStrokeWidth=0,
            columns=int(WIDTH / PIXELS_PER_CHARACTER / (longest + 5)),
            labelExpr=label_expr(names),
        )
        scale = alt.Scale(domain=names, range=list(colour_of.values()))
        self.colour = alt.Color(f"{field}:N", scale=scale, legend=guide)

    def opacity(self, full: float = 1) -> Any:
        strong: Any = alt.ParameterPredicate(param=self.pick.name)
        if self._constant is not None:
            strong |= alt.FieldEqualPredicate(field=self._field, equal=self._constant)
        return alt.when(strong).then(alt.value(full)).otherwise(alt.value(full * FADED))


def label_expr(names: Sequence[str]) -> str:
    short = short_names(names, LONGEST_LABEL)
    return f"{texts(short)}[indexof({texts(names)}, datum.value)]"


def texts(names: Iterable[str]) -> str:
    """A Vega expression for a list of names."""
    # Written whole, Vega would take "if" or "constructor" for a word of its own.
    parts = ([name[0], name[1:]] if _RESERVED.fullmatch(name) else [name] for name in names)
    return f"[{', '.join(' + '.join(map(json.dumps, each)) for each in parts)}]"


def legend(**options: Any) -> alt.Legend:
    look = {"symbolSize": 160, "labelFontSize": 12, "labelLimit": WIDTH, "labelColor": INK}
    return alt.Legend(title=None, orient="top", **{**look, **options})


def heading(text: str | alt.ExprRef, notes: Iterable[str] = ()) -> alt.Title:
    lines = textwrap.wrap(" ".join(filter(None, notes)), _CHARACTERS_PER_LINE)
    return alt.Title(
        text,
        subtitle=lines or alt.Undefined,
        anchor="start",
        frame="group",
        fontSize=15,
        color=INK,
        subtitleFontSize=12,
        subtitleColor=MUTED,
        subtitlePadding=5,
        offset=10,
    )


def axis(title: str | None, **options: Any) -> alt.Axis:
    look = {
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titleColor": MUTED,
        "labelFontSize": 11,
        "labelColor": MUTED,
        "gridColor": FAINT,
        "domainColor": GREY,
        "tickColor": GREY,
    }
    return alt.Axis(title=title, **{**look, **options})


def numbers(title: str, **options: Any) -> alt.Axis:
    """An axis that writes very small and very large numbers with an exponent."""
    size = "abs(datum.value)"
    extreme = f"{size} < 1e-4 || {size} >= 1e10"
    label = f"!{size} ? '0' : {extreme} ? format(datum.value, '.11~e') : datum.label"
    return axis(title, **{"labelExpr": label, "tickCount": 6, "labelSeparation": 8, **options})


def snug(**options: Any) -> alt.Scale:
    """A scale with just enough margin that marks at its ends are not cut off."""
    return alt.Scale(**{"nice": False, "padding": 6, **options})


def value_y(
    title: str, scale: alt.Scale | None = None, field: str = "value", **options: Any
) -> alt.Y:
    # A fixed margin lines up the panels of a stack.
    guide = numbers(title, **{"tickCount": 5, "minExtent": 44, **options})
    return alt.Y(f"{field}:Q", axis=guide, scale=scale or snug())


def whole_numbers(title: str, **options: Any) -> alt.Axis:
    return axis(title, labelExpr=WHOLE_ONLY, tickMinStep=1, labelSeparation=8, **options)


def in_full(value: str) -> str:
    """A Vega expression for a number with all the digits that a reader could want."""
    digits = f"abs({value}) >= 1e9 ? ',.0f' : {value} && abs({value}) < 1e-6 ? '.9~e' : ',.10~r'"
    return f"(isValid({value}) ? format({value}, {digits}) : '–')"


def number_tip(field: str, title: str) -> alt.Tooltip:
    return alt.Tooltip(f"{field}:Q", title=title, format=",.10~r")


def text_tip(field: str, title: str | None = None) -> alt.Tooltip:
    return alt.Tooltip(f"{field}:N", title=title or field.capitalize())


def level_rule(value: float = 0, **look: Any) -> alt.Chart:
    rule = alt.Chart({"values": [{"value": value}]}).mark_rule(color=MUTED, **look)
    return cast(alt.Chart, rule.encode(y="value:Q"))


def data(frame: pl.DataFrame) -> dict[str, Any]:
    """As one JSON text, which Altair neither walks through nor limits to 5,000 rows."""
    return {"values": frame.write_json(), "format": {"type": "json"}}


def layered(
    layers: Sequence[Any],
    rows: pl.DataFrame | None,
    title: alt.Title | None,
    params: Sequence[alt.Parameter],
    height: int = 260,
) -> alt.LayerChart:
    """The layers on shared rows. The first with a colour listens to the parameters."""
    first = next(
        layer
        for layer in layers
        if isinstance(layer, alt.Chart)
        and getattr(layer.encoding, "color", alt.Undefined) is not alt.Undefined
    )
    listening = [layer.add_params(*params) if layer is first else layer for layer in layers]
    return alt.LayerChart(
        layer=listening,
        data=alt.Undefined if rows is None else data(rows),
        title=title or alt.Undefined,
        width=WIDTH,
        height=height,
        view=alt.ViewBackground(stroke=None),
    )


def unique_name(kind: str) -> str:
    """Charts that a caller puts side by side must not share their parameters."""
    return f"{kind}{next(_PARAMETER_NUMBERS)}"
