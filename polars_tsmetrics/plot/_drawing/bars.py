"""Charts with a named row for each model or segment."""

from typing import Any

import altair as alt
import polars as pl

from .encodings import IN_INK, layered, numbers
from .records import as_data
from .short_names import short_names, shown_as

_LONGEST_NAME_BESIDE = 20


def bars(
    rows: pl.DataFrame, name: str, title: alt.Title, unit: str, tips: list[Any]
) -> alt.LayerChart:
    """A bar for each `value` with its `text`, and any interval from `lower` to `upper`."""
    # A label stands right of its bar, or right of 0 if the bar points left or is missing.
    end = pl.max_horizontal(0, "value", "^upper$")
    rows = rows.with_columns(text_at=pl.when(pl.col("value").is_finite()).then(end).otherwise(0))
    base = alt.Chart().encode(y=f"{name}:N", tooltip=[f"{name}:N", *tips])
    ink = IN_INK
    layers = [
        base.mark_bar(height=15).encode(x=alt.X("value:Q", axis=numbers(unit))),
        base.mark_text(align="left", dx=5).encode(x="text_at:Q", text="text:N", color=ink),
    ]
    if "lower" in rows:
        layers.append(base.mark_rule().encode(x="lower:Q", x2="upper:Q", color=ink))
    return named_rows(layers, rows, name, title)


def named_rows(
    layers: list[Any], rows: pl.DataFrame, name: str, title: alt.Title
) -> alt.LayerChart:
    """Name the rows of the layers. Long names stand above their rows, to leave the width free."""
    names = rows[name].to_list()
    rows = rows.with_columns(label=pl.Series(short_names(names), dtype=pl.String))
    labels = alt.Chart().encode(
        y=alt.Y(
            f"{name}:N",
            scale=alt.Scale(type="point", domain=list(map(shown_as, names)), padding=0.7),
            axis=None,
        ),
        text="label:N",
        color=IN_INK,
    )
    if max(map(len, names), default=0) <= _LONGEST_NAME_BESIDE:
        labels = labels.mark_text(align="right", x=-8)
        step = 26 if len(rows) < 12 else 20
    else:
        labels = labels.mark_text(align="left", x=4, dy=-16)
        step = 38
    # Streamlit would take a height in pixels for that of the whole chart, title and axis included.
    return layered([labels, *layers], as_data(rows), title, alt.Step(step))
