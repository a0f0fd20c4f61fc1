"""All of a chart's series, for a saved page. `templates/explorer.js` reads them.

The series are grouped in chunks, so that the page unpacks only what it shows. A chunk is a list of
levels: an outline of its long lines, and then the rows that each finer outline adds. A level is
gzipped JSON, with the columns of each table as lists.
"""

import base64
import json
import math
import zlib
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import polars as pl

from ..._expr.columns import as_list
from ..._util.arrays import Groups, changes, quietly
from .._chart_data import ID
from .panels import SEQUENCE
from .records import for_json
from .sequences import LINE_ROWS, LINES, VIEW, Held, thinned
from .short_names import shown_as
from .thinning import infinite_note
from .time_chart import SERIES, TimeChart

_Result = TypeVar("_Result")
MOST_BYTES = 28_500_000
_CHUNK = "tsm_chunk"
_LEVEL = "tsm_level"
_DEPTH = "tsm_depth"
_CHUNK_ROWS = 8000
# A browser draws this many points at each change of series without a wait.
_MOST_POINTS = 20_000
# Each level has this many times the rows of the one before.
_FINER = 4
# The digits that are tried in turn, each with the share of the page that it is worth.
_DIGITS = {None: 0.1, 6: 0.2, 5: 0.35, 4: 1, 3: 1, 2: math.inf}


def archive(chart: TimeChart, other_columns: Collection[str], most_bytes: int) -> dict[str, Any]:
    """What the page's script needs to offer every sequence of the chart."""
    shown = chart.shown
    held = chart.sequences.for_page(other_columns)
    drawn = as_list([shown.data.actual, *chart.sequences.columns_of(shown.models)])
    most_rows = max(_MOST_POINTS // len(drawn), LINE_ROWS)
    numbers = as_list([*drawn, *chart.sequences.columns_of(shown.others)])

    # Each series goes by its place in the dropdown.
    sizes = held.index.group_by(ID, maintain_order=True).agg(pl.sum("n"))
    starts = pl.col("n").cum_sum() - pl.col("n")
    sizes = sizes.select(ID, ((starts // _CHUNK_ROWS).rle_id()).alias(_CHUNK))
    series = held.ids.to_frame().with_row_index(SERIES).join(sizes, ID, maintain_order="left")
    index = held.index.join(series, ID).select(SEQUENCE, SERIES, VIEW, _CHUNK)
    tables = dict(held.tables)
    tables[LINES] = _with_levels(tables[LINES], shown.data.time, numbers, most_rows)
    for name, table in tables.items():
        table = table.rename({shown.data.time: chart.time.column}, strict=False)
        tables[name] = table.join(index, SEQUENCE, maintain_order="left").drop(SEQUENCE)

    chunks, digits = _within(most_bytes, tables, numbers)
    names = {
        "series": shown.data.labels.gather(held.ids).to_list(),
        "chunk": series[_CHUNK].to_list(),
    }
    return {
        "chunks": chunks,
        "index": _packed(json.dumps(names)),
        "nSeries": shown.data.n_series,
        "views": held.views,
        "first": {name: chart.first[name] for name in (SERIES, VIEW)},
        "dropdowns": {name: param.name for name, param in chart.dropdowns.items()},
        "zoom": chart.lines.zoom["name"],
        "time": chart.time.column,
        "columns": chart.panels[0].table_columns(),
        "others": [
            {
                "model": m,
                "entry": shown_as(m),
                "columns": list(chart.sequences.columns_of([m])),
            }
            for m in shown.others
        ],
        "mostRows": most_rows,
        "note": _note(held, digits),
    }


def _note(held: Held, digits: int | None) -> str:
    notes = [held.note, infinite_note(held.n_infinite)]
    if digits is not None:
        notes.append("Values are rounded to keep this page small.")
    return " ".join(filter(None, notes))


def _with_levels(rows: pl.DataFrame, time: str, drawn: Sequence[str], fewest: int) -> pl.DataFrame:
    """Give each row the coarsest outline that needs it, and the finest level of its sequence."""
    longest = rows[SEQUENCE].rle().struct.field("len").top_k(1).item()
    n_levels = 0
    while fewest * _FINER**n_levels < longest:
        n_levels += 1
    levels = pl.repeat(n_levels, len(rows), dtype=pl.Int8, eager=True).alias(_LEVEL)
    outline = rows.with_row_index("tsm_row")
    for level in reversed(range(n_levels)):
        outline = thinned(outline, time, drawn, fewest * _FINER**level)
        levels.scatter(outline["tsm_row"], level)
    return rows.with_columns(levels).with_columns(pl.max(_LEVEL).over(SEQUENCE).alias(_DEPTH))


def _within(
    most_bytes: int, tables: dict[str, pl.DataFrame], numbers: Sequence[str]
) -> tuple[list[list[str]], int | None]:
    """The chunks with as many digits as fit, and that number of digits if a value has lost some."""
    lines = tables[LINES]
    sample = lines.slice(len(lines) // 2, _CHUNK_ROWS)
    for digits, share in _DIGITS.items():
        estimate = (
            _size(_chunks({LINES: _rounded(sample, numbers, digits)})) * len(lines) / len(sample)
        )
        if estimate <= share * most_bytes:
            rounded = _rounded(lines, numbers, digits)
            chunks = _chunks(tables | {LINES: rounded})
            if _size(chunks) <= max(share, 1) * most_bytes:
                break
    return chunks, None if rounded.equals(lines) else digits


def _size(chunks: list[list[str]]) -> int:
    return sum(len(level) for chunk in chunks for level in chunk)


def _rounded(rows: pl.DataFrame, numbers: Sequence[str], digits: int | None) -> pl.DataFrame:
    """Keep some digits of each series' usual move, so that small moves on a high level show."""
    if digits is None:
        return rows
    floats = [name for name in numbers if rows.schema[name].is_float()]
    by_series = Groups.of(rows[SERIES].to_numpy())
    is_first = changes(rows[SERIES].to_numpy())

    @quietly
    def rounded(name: str) -> pl.Series:
        values = rows[name].cast(pl.Float64).to_numpy()
        # As a mean of logs, the usual move ignores a spike.
        powers = np.log10(np.abs(np.diff(values, prepend=np.nan)))
        is_move = np.isfinite(powers) & ~is_first
        usual = by_series.sum(np.where(is_move, powers, 0)) / by_series.sum(is_move)
        factor = by_series.broadcast(10.0 ** (digits - 1 - np.floor(usual)))
        values = np.where(np.isnan(factor), values, np.round(values * factor) / factor)
        return pl.Series(name, values, nan_to_null=True)

    return rows.with_columns(_side_by_side(rounded, floats))


def _chunks(tables: dict[str, pl.DataFrame]) -> list[list[str]]:
    levels: dict[tuple[int, int], dict[str, pl.DataFrame]] = {}
    for name, table in tables.items():
        if _LEVEL not in table:
            table = table.with_columns(pl.lit(0).alias(_LEVEL))
        parts = for_json(table).partition_by(_CHUNK, _LEVEL, as_dict=True, include_key=False)
        for key, rows in parts.items():
            levels.setdefault(key, {})[name] = rows
    keys = sorted(levels)
    packed = _side_by_side(_packed_tables, [levels[key] for key in keys])
    chunks: dict[int, list[str]] = {}
    for (chunk, _), text in zip(keys, packed, strict=True):
        chunks.setdefault(chunk, []).append(text)
    return list(chunks.values())


def _side_by_side(work: Callable[[Any], _Result], items: Sequence[Any]) -> list[_Result]:
    """Map in threads. That is faster, because Polars, NumPy and zlib release the GIL."""
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, items))


def _packed_tables(tables: dict[str, pl.DataFrame]) -> str:
    members = [
        f"{json.dumps(name)}:{rows.select(pl.all().implode()).write_ndjson()}"
        for name, rows in tables.items()
    ]
    return _packed("{" + ",".join(members) + "}")


def _packed(text: str) -> str:
    return base64.b64encode(zlib.compress(text.encode(), 3, wbits=31)).decode()
