"""The look of saved charts: a config underneath the user's own, and a layout that fits the page."""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from .encodings import GREY, INK, SLATE, WIDTH
from .short_names import short_names
from .shown import PALETTE

Spec = dict[str, Any]
_MUTED = {"expr": "luminance(background) < 0.2 ? '#aab2bf' : '#5b6472'"}
_FAINT = {"expr": "luminance(background) < 0.2 ? '#353b46' : '#eceef1'"}
_STYLE: Spec = {
    "view": {"stroke": None},
    "concat": {"spacing": 22},
    "line": {"strokeWidth": 1.5, "strokeJoin": "round"},
    "bar": {"color": SLATE},
    "text": {"color": INK, "fontSize": 12},
    "title": {
        "anchor": "start", "frame": "bounds", "offset": 10, "fontSize": 15, "color": INK,
        "subtitleFontSize": 12, "subtitleColor": _MUTED, "subtitlePadding": 5,
    },
    "axis": {
        "titleFontSize": 12, "titleFontWeight": "normal", "titleColor": _MUTED,
        "labelFontSize": 11, "labelColor": _MUTED, "labelSeparation": 16, "labelLimit": 320,
        "gridColor": _FAINT, "domainColor": GREY, "tickColor": GREY,
    },
    "axisY": {"minExtent": 40},
    "legend": {
        "orient": "top", "symbolSize": 200, "labelFontSize": 12, "labelColor": INK,
        "titleColor": _MUTED, "labelLimit": 320, "symbolBaseStrokeColor": GREY,
        "symbolBaseFillColor": GREY,
    },
}  # fmt: skip
_PAGE_WIDTH = 868
# The width that text may take. Reading `width` brings it up to date after a resize.
_ROOM = f"(0 * width + (containerSize()[0] || {_PAGE_WIDTH}) - 16)"
_AXIS_WIDTH = 85


def styled(spec: Spec, colours: Mapping[str, str]) -> Spec:
    """Put our config underneath the spec's own. `colours` has that of each name in the legend."""
    # Vega hands out colours in the order of the sorted names.
    ours = [colours[name] for name in sorted(colours)]
    scheme = list(dict.fromkeys([*ours, *PALETTE]))
    widths = [7 * len(name) + 30 for name in short_names(list(colours))] or [100]
    if any("field" in view.get("encoding", {}).get("opacity", {}) for view in _views(spec)):
        widths += [max(widths) + 70] * 2
    # The legends of the models, the intervals and the actual share a line if there is room.
    direction = f"{_ROOM} > {sum(widths) + 100} ? 'horizontal' : 'vertical'"
    legend = {
        "columns": {"expr": f"max(floor({_ROOM} / {max(widths) + 20}), 1)"},
        "layout": {"top": {"direction": {"signal": direction}, "margin": 10, "offset": 10}},
    }
    config = _STYLE | {"range": {"category": scheme}, "legend": _STYLE["legend"] | legend}
    for key, own in spec.get("config", {}).items():
        config[key] = config.get(key, {}) | own if isinstance(own, dict) else own
    return spec | {"config": config}


def widen(spec: Spec, width: int | str = _PAGE_WIDTH - _AXIS_WIDTH) -> None:
    """Give our panels the width of a page. A width that the user has set stays."""
    if (n_columns := _n_columns(spec)) > 1:
        width = max(_PAGE_WIDTH // n_columns - _AXIS_WIDTH, 200)
    for view in _views(spec):
        if view.get("width") == WIDTH:
            view["width"] = width


def fit_to_page(spec: Spec, dropped_notes: Collection[str]) -> None:
    """Let a column of our panels follow the width of the screen, and wrap all titles."""
    n_columns = _n_columns(spec)
    if "autosize" not in spec and _is_ours(spec):
        widen(spec, "container")
        spec["autosize"] = {"type": "fit-x", "contains": "padding"}
    else:
        widen(spec)
    room = _ROOM if n_columns == 1 else _PAGE_WIDTH // n_columns - 20
    for view in _views(spec):
        if isinstance(view.get("title"), str):
            view["title"] = {"text": view["title"]}
        title = view.get("title", {})
        if isinstance(text := title.get("text"), str | dict):
            expr = text["expr"] if isinstance(text, dict) else json.dumps(text + " ")
            title["text"] = _wrapped(expr, f"{room} / 8.4")
        if isinstance(title.get("subtitle"), list):
            notes = " ".join(line for line in title.pop("subtitle") if line not in dropped_notes)
            if notes:
                title["subtitle"] = _wrapped(json.dumps(notes + " "), f"{room} / 5.9")


def _views(spec: Spec) -> Iterator[Spec]:
    yield spec
    for kind in ("layer", "vconcat", "hconcat", "concat"):
        for view in spec.get(kind, ()):
            yield from _views(view)


def _is_ours(spec: Spec) -> bool:
    """Whether it is one of our panels, or a column of them."""
    if "vconcat" in spec:
        return all(map(_is_ours, spec["vconcat"]))
    return bool(spec.get("width") == WIDTH)


def _n_columns(spec: Spec) -> int:
    if "vconcat" in spec:
        return max(map(_n_columns, spec["vconcat"]))
    return sum(map(_n_columns, spec.get("hconcat", ()))) or 1


def _wrapped(text: str, n_characters: str) -> dict[str, str]:
    """Vega wraps no text, and would narrow the plot by as much as a title sticks out."""
    line = f"regexp('(.{{1,' + max(floor({n_characters}), 10) + '}})( +|$)', 'g')"
    return {"expr": f"split(trim(replace(trim({text}), {line}, '$1\\n')), '\\n')"}
