"""Charts that take the width of the column that shows them, in any host."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import altair as alt

WIDTH, PIXELS_PER_CHARACTER = 720, 6.4
_CHARACTERS_PER_LINE, _MARGIN, _ROOM = 104, 70, "tsm_room"
_NOTE_CHARACTER, _TITLE_CHARACTER = 5.7, 8.2
# A title starts above the y axis, and a legend above the plot.
_TITLE_ROOM = f"({_ROOM} + {_MARGIN - 16})"
Spec = dict[str, Any]


class _Fits:
    """Altair refuses to combine charts that size themselves, so that is added last."""

    def to_dict(self, *args: Any, **options: Any) -> Spec:
        spec: Spec = super().to_dict(*args, **options)  # type: ignore[misc]
        if "$schema" not in spec:
            return spec
        for name, rows in spec.get("datasets", {}).items():
            spec["datasets"][name] = list(rows) if isinstance(rows, tuple) else rows
        return fitted(spec)


class LayerChart(_Fits, alt.LayerChart):
    pass


class VConcatChart(_Fits, alt.VConcatChart):
    pass


def lines_of(text: str) -> list[str]:
    return textwrap.wrap(text, _CHARACTERS_PER_LINE, break_on_hyphens=False, break_long_words=False)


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


def rewrap_subtitles(spec: Spec, without: Sequence[str]) -> None:
    """For our own pages. Vega takes an expression for a subtitle, though the schema has none."""
    is_fitted = any(param["name"] == _ROOM for param in spec.get("params", ()))
    for title in (view.get("title") for view in views_of(spec)):
        if isinstance(title, dict) and isinstance(title.get("subtitle"), list):
            text = " ".join(title.pop("subtitle"))
            for note in without:
                text = text.replace(note, "")
            if text.strip():
                title["subtitle"] = (
                    _wrapped(_text(text), _NOTE_CHARACTER) if is_fitted else lines_of(text)
                )
                title["subtitleFontSize"] = 12


def _panels(spec: Spec) -> Iterator[Spec]:
    if "vconcat" not in spec:
        yield spec
    for view in spec.get("vconcat", ()):
        yield from _panels(view)


def _fit_text(view: Spec) -> None:
    """Vega wraps no text, and would narrow the plot by as much as a title sticks out."""
    if isinstance(view.get("title"), str):
        view["title"] = {"text": view["title"]}
    if isinstance(title := view.get("title"), dict):
        if not isinstance(text := title["text"], list):
            text = text["expr"] if isinstance(text, dict) else _text(text)
            title["text"] = _wrapped(text, _TITLE_CHARACTER)
        if title.get("subtitleFontSize") == 12:
            size = f"12 * {_TITLE_ROOM} / {_CHARACTERS_PER_LINE * _NOTE_CHARACTER:.0f}"
            title["subtitleFontSize"] = {"expr": f"clamp(floor({size}), 9, 12)"}
        title["limit"] = {"expr": _TITLE_ROOM}
    if isinstance(mark := view.get("mark"), dict) and mark["type"] == "text":
        mark.setdefault("limit", {"expr": _ROOM})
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
    most = f"max(floor({_TITLE_ROOM} / {pixels_per_character}), 10)"
    line = f"regexp('(.{{1,' + {most} + '}})( +|$)', 'g')"
    return {"expr": f"split(trim(replace(trim({text}), {line}, '$1\\n')), '\\n')"}
