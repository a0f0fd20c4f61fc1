"""How a chart holds a frame, and its one link to the data that it had no room for."""

import json
from collections.abc import Callable, Collection
from typing import Any, Self

import altair as alt
import polars as pl

from .short_names import shown_as


class Records(tuple[dict[str, Any], ...]):
    """Plain rows, which every host of Altair takes.

    Altair passes a tuple on by reference, through every copy of a chart and into the spec's
    `datasets`. So `save` finds these attributes there, whatever the user has done to the chart.
    """

    source: Any = None
    """The `TimeChart` that can give all rows, if the chart is one over time."""
    table = ""
    """Which of the source's tables these rows are from."""
    spare: Collection[str] = ()
    """The user's other columns, which a saved page leaves out unless a layer names them."""

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        # A source may hold a user's function, which does not pickle.
        return tuple, (list(self),)


def as_data(frame: pl.DataFrame, **attributes: Any) -> alt.InlineData:
    """A chart's `data`. Unlike a frame, it may pass Altair's limit of 5,000 rows."""
    names = pl.selectors.by_name("model", "run", "curve", require_all=False) & pl.selectors.string()
    for column in frame.select(names):
        frame = frame.with_columns(
            column.replace({name: shown_as(name) for name in column.unique().drop_nulls()})
        )
    # In a user's calculation, JavaScript would take null for 0. An absent field gives no number.
    kept = [name for name in frame.columns if shown_as(name) != name]
    rows = json.loads(for_json(frame).write_json())
    records = Records({k: v for k, v in row.items() if v is not None or k in kept} for row in rows)
    vars(records).update(attributes)
    # Given to the constructor, every value would be checked against the schema.
    data = alt.InlineData(values=[])
    data.values = records
    return data


def for_json(frame: pl.DataFrame) -> pl.DataFrame:
    """Write times as Altair does, so that a browser puts them where it puts a user's own."""
    columns = []
    for values in frame:
        if isinstance(values.dtype, pl.Date | pl.Datetime):
            distinct = values.unique().drop_nulls()
            times = distinct.cast(pl.Datetime) if values.dtype == pl.Date else distinct
            offset = "%:z" if getattr(values.dtype, "time_zone", None) else ""
            texts = times.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{offset}")
            columns.append(values.replace_strict(distinct, texts, return_dtype=pl.String))
        elif values.dtype.is_decimal():
            columns.append(values.cast(pl.Float64))
    return frame.with_columns(columns)
