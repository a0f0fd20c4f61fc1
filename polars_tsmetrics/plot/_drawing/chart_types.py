"""Altair's chart classes, with the few methods mended that would draw our charts wrongly."""

from collections.abc import Iterator
from typing import Any, NoReturn, Self

import altair as alt

from .colours import MUTED
from .short_names import literal

# The parameters of the dropdowns have names that start so.
DROPDOWNS = ("tsm_series", "tsm_view")


def naming_the_choice(title: str, params: Any) -> Any:
    """A title that names the chosen series and view, since a picture has no dropdown."""
    chosen = [param.name for param in params if param.name.startswith(DROPDOWNS)]
    if not chosen:
        return title
    return alt.ExprRef(f"{literal(title + ': ')} + " + " + ', ' + ".join(chosen))


class _Mended:
    _kwds: dict[str, Any]

    def properties(self, **given: Any) -> Any:
        """A new title keeps the name of the series, and the notes that explain the marks."""
        title = given.get("title")
        if isinstance(title, str) and title:
            notes = getattr(self._kwds["title"], "_kwds", {}).get("subtitle", alt.Undefined)
            title = alt.Title(title, subtitle=notes, subtitleColor=MUTED)
        if isinstance(title, alt.Title) and isinstance(title["text"], str):
            params = self._kwds["params"]
            given["title"] = title.copy()
            if params is not alt.Undefined:
                given["title"].text = naming_the_choice(title["text"], params)
        return super().properties(**given)  # type: ignore[misc]

    def facet(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            "this chart cannot be faceted. For a grid of series, pass columns=3 to prediction, "
            "windowed_error or streak. For other groups, draw each one and join them with | or &."
        )

    def __reduce_ex__(self, _: object) -> tuple[Any, ...]:
        # Pickle would look the class up in the module that it claims.
        return _rebuilt, (type(self).__name__, self._kwds)


class LayerChart(_Mended, alt.LayerChart):
    """One panel. Its first two layers are ours."""

    # Streamlit's `st.write` knows a chart only by the name of its class and module.
    __module__ = alt.LayerChart.__module__

    def encode(self, *args: Any, **kwargs: Any) -> Self:
        """A colour goes to our layers alone. Altair would pass it on to the user's too."""
        chart = super().encode(*args, **kwargs).copy(deep=True, ignore=["data"])
        colour = chart["encoding"]["color"]
        if colour is alt.Undefined:
            return chart
        chart["encoding"].color = alt.Undefined
        ours = chart["layer"][:2]
        channels = [channel for part in ours for channel in _colour_channels(part)]
        for channel in channels:
            _recolour(channel, colour.to_dict())
        if not channels:
            chart["layer"][1] = ours[1].encode(color=colour)
        return chart


class _Panels(_Mended):
    """Several panels, which share their data."""

    def properties(self, **given: Any) -> Any:
        """A width or a height is that of each panel."""
        sizes = {name: given.pop(name) for name in ("width", "height") if name in given}
        chart = super().properties(**given)
        kind = "vconcat" if isinstance(self, alt.VConcatChart) else "concat"
        chart[kind] = [panel.properties(**sizes) for panel in chart[kind]]
        return chart

    def encode(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            "a chart of several panels has no encoding. To change its colours, use "
            '.configure_range(category=["teal", "orange"]).'
        )

    def __add__(self, other: object) -> NoReturn:
        kind = "vconcat" if isinstance(self, alt.VConcatChart) else "concat"
        raise TypeError(
            "Altair cannot put a layer on several panels. Add it to one of them, as in "
            f"chart.{kind}[0] += layer."
        )

    # Altair would append the other chart to our panels, where it would share their axis and zoom.
    def __and__(self, other: Any) -> Any:
        return alt.vconcat(self, other)  # type: ignore[arg-type]

    def __or__(self, other: Any) -> Any:
        return alt.hconcat(self, other)  # type: ignore[arg-type]

    __iand__ = __and__
    __ior__ = __or__


class VConcatChart(_Panels, alt.VConcatChart):
    __module__ = alt.VConcatChart.__module__


class ConcatChart(_Panels, alt.ConcatChart):
    __module__ = alt.ConcatChart.__module__


def _rebuilt(name: str, properties: dict[str, Any]) -> Any:
    return globals()[name](**properties)


def _colour_channels(part: Any) -> Iterator[Any]:
    for channel in part._get("encoding", alt.FacetedEncoding())._kwds.values():
        if isinstance(channel, alt.Stroke | alt.Fill):
            yield channel
    for inner in part._get("layer", ()):
        yield from _colour_channels(inner)


def _recolour(channel: Any, theirs: dict[str, Any]) -> None:
    """Give one of our channels the settings of a user's colour."""
    ours = channel.to_dict()
    if theirs.get("field") != ours["field"]:
        raise ValueError(
            f"the lines are coloured by the field {ours['field']!r}. To choose their colours, "
            f"""write alt.Color("{ours["field"]}:N", scale=alt.Scale(range=["teal", "orange"]))."""
        )
    if scale := theirs.get("scale"):
        channel.scale = {"domain": ours["scale"]["domain"], **scale}
    for name in theirs.keys() & {"legend", "title"}:
        channel[name] = theirs[name]
