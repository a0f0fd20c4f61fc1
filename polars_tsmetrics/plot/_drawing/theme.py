"""The look of saved charts: a config underneath the user's own, and a layout that fits the page."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from .colours import GREY, INK, MUTED, PALETTE, SLATE, on_paper
from .encodings import WIDTH, grid_width
from .short_names import LONGEST_ENTRY, short_names

Spec = dict[str, Any]
_FAINT = on_paper("#eceef1", "#353b46")
_STYLE: Spec = {
    "view": {"stroke": None},
    "concat": {"spacing": 22},
    "line": {"strokeWidth": 1.5, "strokeJoin": "round"},
    "bar": {"color": SLATE},
    "text": {"color": INK, "fontSize": 12},
    "title": {
        "anchor": "start", "frame": "bounds", "offset": 10, "fontSize": 15, "color": INK,
        "subtitleFontSize": 12, "subtitleColor": MUTED, "subtitlePadding": 5,
    },
    "axis": {
        "titleFontSize": 12, "titleFontWeight": "normal", "titleColor": MUTED,
        "labelFontSize": 11, "labelColor": MUTED, "labelSeparation": 16, "labelLimit": 320,
        "gridColor": _FAINT, "domainColor": GREY, "tickColor": GREY,
    },
    "axisY": {"minExtent": 40},
    "legend": {
        "orient": "top", "symbolSize": 200, "labelFontSize": 12, "labelColor": INK,
        "titleColor": MUTED, "labelLimit": 320, "symbolBaseStrokeColor": GREY,
        "symbolBaseFillColor": GREY,
    },
}  # fmt: skip
_PAGE_WIDTH = 868
# The width that text may take. Reading `width` brings it up to date after a resize.
_ROOM = f"(0 * width + (containerSize()[0] || {_PAGE_WIDTH}) - 16)"
_AXIS_WIDTH = 85


def styled(spec: Spec, palette: Sequence[str] = ()) -> Spec:
    """Put our config underneath the spec's own. The `palette` comes before our usual colours."""
    scheme = list(dict.fromkeys([*palette, *PALETTE]))
    encodings = [view.get("encoding", {}) for view in _views(spec)]
    channels = [encoding.get(name) or {} for encoding in encodings for name in ("stroke", "fill")]
    scales = [
        channel["scale"]
        for channel in channels
        if channel.get("field") in ("model", "run", "curve") and channel.get("scale")
    ]
    ours = [
        scale
        for scale in scales
        if scale.get("range", list(PALETTE)) == list(PALETTE) and "domain" in scale
    ]
    names = sorted({name for scale in ours for name in scale["domain"]})
    for scale in ours:
        # Joined charts share one legend. Our range would overrule the user's config.
        scale["domain"] = names
        scale.pop("range", None)
    has_bands = any("field" in encoding.get("opacity", {}) for encoding in encodings)
    widths = [7 * len(name) + 30 for name in short_names(names, LONGEST_ENTRY)] or [100]
    if has_bands:
        widths += [120, 120]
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
        width = max(_PAGE_WIDTH // n_columns - _AXIS_WIDTH, 130)
    for view in _views(spec):
        if view.get("width") in (WIDTH, grid_width(n_columns)):
            view["width"] = width


def fit_to_page(spec: Spec, dropped_notes: Collection[str]) -> None:
    """Let a column of our panels follow the width of the screen, and wrap all titles."""
    n_columns = _n_columns(spec)
    is_fitted = "autosize" not in spec and _is_ours(spec)
    if is_fitted:
        widen(spec, "container")
        spec["autosize"] = {"type": "fit-x", "contains": "padding"}
    else:
        widen(spec)
    for view in _views(spec):
        is_whole = n_columns == 1 or view is spec
        room = _ROOM if is_whole else _PAGE_WIDTH // n_columns - 20
        if is_fitted and "layer" in view and isinstance(view.get("height"), dict):
            # Vega-Lite warns of a height in steps, even where only the width is fitted.
            names = view["layer"][0]["encoding"]["y"]["scale"]["domain"]
            view["height"] = view["height"]["step"] * (len(names) + 0.4)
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
    if "concat" in spec:
        return int(spec.get("columns", len(spec["concat"])))
    return sum(map(_n_columns, spec.get("hconcat", ()))) or 1


def _wrapped(text: str, n_characters: str) -> dict[str, str]:
    """Vega wraps no text, and would narrow the plot by as much as a title sticks out."""
    line = f"regexp('(.{{1,' + max(floor({n_characters}), 10) + '}})( +|$)', 'g')"
    return {"expr": f"split(trim(replace(trim({text}), {line}, '$1\\n')), '\\n')"}
