"""Charts that take the width of the column that shows them, in any host."""

import json
import textwrap
from collections.abc import Iterator
from typing import Any

import altair as alt

WIDTH, PIXELS_PER_CHARACTER = 720, 6.4
_CHARACTERS_PER_LINE, _MARGIN, _ROOM = 120, 70, "tsm_room"
Spec = dict[str, Any]


class _Fits:
    """Altair refuses to combine charts that size themselves, so that is added last."""

    def to_dict(self, *args: Any, **options: Any) -> Spec:
        spec: Spec = super().to_dict(*args, **options)  # type: ignore[misc]
        return fitted(spec) if "$schema" in spec else spec


class LayerChart(_Fits, alt.LayerChart):
    pass


class VConcatChart(_Fits, alt.VConcatChart):
    pass


def views_of(spec: Spec) -> Iterator[Spec]:
    yield spec
    for kind in ("layer", "vconcat", "hconcat", "concat"):
        for view in spec.get(kind, ()):
            yield from views_of(view)


def fitted(spec: Spec) -> Spec:
    """A column of our charts fills its container. A width that a caller has set stays."""
    panels = list(_panels(spec))
    if "autosize" in spec or any(panel.get("width") != WIDTH for panel in panels):
        return spec
    for panel in panels:
        panel["width"] = "container"
    for view in views_of(spec):
        _fit_text(view)
    # A picture has no container. Reading `width` brings the room up to date after a resize.
    room = {"name": _ROOM, "expr": f"0 * width + (containerSize()[0] || {WIDTH}) - {_MARGIN}"}
    config = spec.setdefault("config", {})
    config["view"] = config.get("view", {}) | {"continuousWidth": WIDTH}
    if "vconcat" in spec:
        # The same layout, but Streamlit gives a "vconcat" of layers no width to fill.
        spec["concat"], spec["columns"] = spec.pop("vconcat"), 1
    return spec | {
        "autosize": {"type": "fit-x", "contains": "padding"},
        "params": [*spec.get("params", ()), room],
    }


def _panels(spec: Spec) -> Iterator[Spec]:
    if "vconcat" not in spec:
        yield spec
    for view in spec.get("vconcat", ()):
        yield from _panels(view)


def _fit_text(view: Spec) -> None:
    """Vega wraps no text, and would narrow the plot by as much as a title sticks out."""
    if isinstance(view.get("title"), str):
        view["title"] = {"text": view["title"]}
    title, limit = view.get("title"), {"expr": _ROOM}
    if isinstance(title, dict) and isinstance(title.get("subtitle", []), list):
        text = title["text"]
        if not isinstance(text, list):
            title["text"] = _wrapped(text["expr"] if isinstance(text, dict) else _text(text), 8.2)
        if "subtitle" in title:
            title["subtitle"] = _wrapped(_text(" ".join(title["subtitle"])), 5.9)
        title["limit"] = {"expr": f"{_ROOM} + 10"}
    if isinstance(mark := view.get("mark"), dict) and mark["type"] == "text":
        mark.setdefault("limit", limit)
    for channel in view.get("encoding", {}).values():
        legend = channel.get("legend") if isinstance(channel, dict) else None
        if legend and isinstance(columns := legend.get("columns"), int):
            legend["columns"] = {"expr": f"max(1, floor({columns} * {_ROOM} / {WIDTH - 30}))"}
            legend["labelLimit"] = {"expr": f"{_ROOM} - 10"}
            legend["labelFontSize"] = {"expr": f"{_ROOM} < 320 ? 10 : 12"}


def _text(words: str) -> str:
    """The space keeps Vega from taking a lone "if" for a word of its own."""
    return json.dumps(words + " ")


def _wrapped(text: str, pixels_per_character: float) -> dict[str, str]:
    line = f"regexp('(.{{1,' + floor({_ROOM} / {pixels_per_character}) + '}})( +|$)', 'g')"
    return {"expr": f"split(trim(replace(trim({text}), {line}, '$1\\n')), '\\n')"}


def without(subtitle: list[str] | dict[str, str], note: str) -> list[str] | dict[str, str]:
    """A subtitle, fitted or not, less one of its notes."""
    if isinstance(subtitle, dict):
        return {"expr": subtitle["expr"].replace(note, "")}
    return lines_of(" ".join(subtitle).replace(note, "")) if subtitle else subtitle


def lines_of(text: str) -> list[str]:
    """Wrapped for a chart of the usual width."""
    return textwrap.wrap(text, _CHARACTERS_PER_LINE, break_on_hyphens=False, break_long_words=False)
