"""The look that all charts share.

Names from the data only ever appear as values or as axis and legend titles. As field names or
encoding titles, Vega-Lite would read them as code. Nothing uses `configure_*`, which would stop
callers from layering on a chart. Channels that many layers have are given as objects, since Altair
takes 3 ms to read one from a string or a dict.
"""

import itertools
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import altair as alt
import polars as pl

from ..._findings.figures import short_names
from .fitting import PIXELS_PER_CHARACTER, WIDTH, LayerChart, lines_of
from .records import data


def _ink(on_light: str, on_dark: str) -> alt.ExprRef:
    """A colour that stays readable under a dark theme."""
    return alt.ExprRef(f"luminance(background) < 0.2 ? '{on_dark}' : '{on_light}'")


INK, MUTED, FAINT = (
    _ink("#1f2430", "#eef0f3"),
    _ink("#5b6472", "#aab2bf"),
    _ink("#eceef1", "#424853"),
)
GREY = "#a3aab6"
LONGEST_LABEL, FADED = 48, 1 / 8
WHOLE_ONLY = "datum.value % 1 ? '' : format(datum.value, 'd')"
_RESERVED = re.compile(r"if|constructor|to\w*String|valueOf|\w*[pP]ro[pt]\w+|__\w+__")
_PARAMETER_NUMBERS = itertools.count()


class Legend:
    """Colours marks by a field, and fades the others when one is clicked, but for a `constant`."""

    def __init__(
        self, colour_of: Mapping[str, Any], field: str = "model", constant: str | None = None
    ) -> None:
        self._field, self._constant, name = field, constant, unique_name("pick")
        # A click on the highlighted entry takes it off again.
        again = f"indexof({name}.{field} || [], {name}_{field}_legend) >= 0"
        self.pick = alt.selection_point(name, fields=[field], bind="legend", toggle=again)
        self._names, self._colours = list(colour_of), list(colour_of.values())
        self.colour = self._channel(self._names, self._names, self._colours)
        self._own = {texts([name])[1:-1]: colour for name, colour in colour_of.items()}
        self._added: Any = None

    def add(self, place: str, colour_of: Mapping[str, str]) -> None:
        """One more entry, if the Vega expression `place` is that of one of these."""
        shown, name = texts(self._names), f"{texts(colour_of)}[{place}]"
        domain = alt.ExprRef(f"{place} < 0 ? {shown} : {shown[:-1]}, {name}]")
        self._added = colour = alt.ExprRef(
            f"{json.dumps(list(colour_of.values()))}[max({place}, 0)]"
        )
        self.colour = self._channel([*self._names, *colour_of], domain, [*self._colours, colour])

    def opacity(self, full: float = 1) -> alt.OpacityValue:
        strong: Any = alt.ParameterPredicate(param=self.pick.name)
        if self._constant is not None:
            strong |= alt.FieldEqualPredicate(field=self._field, equal=self._constant)
        return alt.OpacityValue(
            **alt.when(strong).then(alt.value(full)).otherwise(alt.value(full * FADED))
        )

    def is_constant(self, name: str) -> bool:
        return self._constant is not None and name == texts([self._constant])[1:-1]

    def look(self, name: str) -> dict[str, Any]:
        """For a mark of one entry, given a Vega expression for its name."""
        picked = f"{self.pick.name}.{self._field}"
        opacity = f"!{picked} || indexof({picked}, {name}) >= 0 ? 1 : {FADED}"
        return {
            "color": self._own.get(name, self._added),
            "opacity": 1 if self.is_constant(name) else {"expr": opacity},
        }

    def _channel(self, names: Sequence[str], domain: Any, colours: Sequence[Any]) -> alt.Color:
        longest = min(max(map(len, names), default=0), LONGEST_LABEL)
        guide = legend(
            symbolType="square",
            symbolOpacity=1,
            symbolStrokeWidth=0,
            columns=int(WIDTH / PIXELS_PER_CHARACTER / (longest + 5)),
            labelExpr=label_expr(names),
        )
        scale = alt.Scale(domain=domain, range=list(colours))
        return alt.Color(f"{self._field}:N", scale=scale, legend=guide)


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
    lines = lines_of(" ".join(filter(None, notes)))
    return alt.Title(
        text,
        subtitle=lines or alt.Undefined,
        anchor="start",
        frame="bounds",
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
    # Vega's own labels take their digits from the ticks' distance, so a lone 0.4 would read "0".
    plain = "format(datum.value, ',.12~r')"
    extreme = f"{size} < 1e-4 || {size} >= 1e10"
    label = f"!{size} ? '0' : {extreme} ? format(datum.value, '.11~e') : {plain}"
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


def number_text(value: str, digits: str = "4") -> str:
    """A Vega expression for a number as it was written, or else to so many digits.

    Whole units are never rounded away.
    """
    size = f"abs({value})"
    is_short = f"round(100 * {value}) / 100 == {value}"
    pattern = (
        f"{size} >= 1e15 || ({size} && {size} < 1e-6) ? '.' + ({digits} - 1) + '~e' : "
        f"{is_short} ? ',.2~f' : {size} >= pow(10, {digits}) ? ',.0f' : ',.' + {digits} + '~r'"
    )
    return f"(isValid({value}) ? format({value}, {pattern}) : '\\u2013')"


def number_tip(field: str, title: str) -> alt.Tooltip:
    return alt.Tooltip(f"{field}:Q", title=title, format=",.6~r")


def text_tip(field: str, title: str | None = None) -> alt.Tooltip:
    return alt.Tooltip(f"{field}:N", title=title or field.capitalize())


def level_rule(value: float = 0, **look: Any) -> alt.Chart:
    rule = alt.Chart({"values": [{"value": value}]}).mark_rule(color=MUTED, **look)
    return cast(alt.Chart, rule.encode(y="value:Q"))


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
    return LayerChart(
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
