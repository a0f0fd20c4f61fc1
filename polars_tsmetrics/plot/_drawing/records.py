"""How a chart holds a frame: as plain records, which every host of Altair takes."""

import json
from collections.abc import Callable
from typing import Any, Self

import polars as pl


class Records(tuple[dict[str, Any], ...]):
    """Altair passes a tuple on by reference, through every copy and into the spec's `datasets`.

    So `save` can find the `source` of the rows that the chart had no room for.
    """

    source: Any = None
    table = ""
    """Which of the source's tables the records are from."""

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        # A source may hold a caller's function, which does not pickle.
        return tuple, (list(self),)


def data(frame: pl.DataFrame, source: Any = None, table: str = "") -> dict[str, Any]:
    """Unlike a frame, records may pass Altair's limit of 5,000 rows. Nulls are left out."""
    rows = [
        {name: value for name, value in row.items() if value is not None}
        for row in json.loads(frame.write_json())
    ]
    if source is not None and rows:
        # Altair merges equal datasets, but each chart's must follow its own dropdowns.
        rows[0]["chart"] = source.name
    records = Records(rows)
    records.source, records.table = source, table
    return {"values": records}
