"""All of a chart's series, compressed, for a saved page. `templates/archive.js` reads them.

A table is cut into chunks of rows, so that the page unpacks only what it shows. A column holds
whole numbers: its values times a power of ten, which each series has for itself. A chunk stores
their steps byte by byte, the low bytes first, which deflate compresses well.
"""

import base64
import json
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ..._arrays import Floats, Groups, Integers, blocks, in_threads, quietly
from ..._calendar.columns import ID
from . import style
from .panels import LINES, Held, Panels
from .selection import FEWEST_ROWS
from .sequences import ROW, SEQUENCE, VIEW, series_labels
from .tables import ACTUAL_FIELD, PAST_SIZE, PAST_START, X

MOST_BYTES = 18_400_000
_CHUNK_ROWS, _SAMPLED_CHUNKS, _LARGEST_WHOLE, _MOST_DECIMALS = 16_384, 4, 2.0**51, 6
# Whole numbers below this are never rounded.
_LARGEST_COUNT = 100_000
_RAW, _SAMPLED_BYTES = -zlib.MAX_WBITS, 1500
# The digits of values and of scores, tried in turn, and the share of the bytes that they are worth.
_DIGITS = {
    (None, None): 0.1,
    (7, 5): 0.15,
    (6, 4): 0.2,
    (5, 3): 0.35,
    (4, 3): 1,
    (3, 3): 1,
    (3, 2): math.inf,
}
Decimals = dict[tuple[str, str], Integers | None]
# A browser draws so many points at each change of series without a wait.
_MOST_DRAWN = 20_000


def archive(panels: Panels, most_bytes: int = MOST_BYTES) -> dict[str, Any]:
    """What the page's script needs to offer every sequence of the panels."""
    held, content = panels.for_page(), panels.content
    n_drawn = sum(line.model not in content.others for line in held.lines)
    most_drawn = max(_MOST_DRAWN // n_drawn, FEWEST_ROWS)
    names = _packed(json.dumps(series_labels(content.data, held.ids).to_list()).encode())
    tables, digits = _Encoder(_tables(held, most_drawn), held).within(most_bytes - len(names))
    rounded = f" Values are rounded to {digits} digits or more." if digits else ""
    return {
        "tables": tables,
        "chunkRows": _CHUNK_ROWS,
        "names": names,
        "total": content.data.n_series,
        "views": held.tables.sequences.views,
        "columns": list(panels.columns.items()),
        "others": [(model, panels.parts[0].fields[model]) for model in content.others],
        "params": {
            kind: panels.params[kind]
            for kind in (*panels.dropdowns, *["also"] * bool(content.others))
        },
        "first": {name: panels.first[name] for name in panels.dropdowns},
        "zoom": panels.lines.zoom.name,
        "mostDrawn": most_drawn,
        "note": (panels.shortfall(held) + rounded).strip(),
        "timeText": panels.time.text("datum.x"),
        "numberText": style.number_text("datum.value", "6"),
    }


@dataclass(frozen=True)
class _Column:
    values: Floats
    by_series: Groups
    series: Integers
    """The place of each group's series in the page."""

    @cached_property
    def exact_decimals(self) -> int | None:
        """The fewest that lose nothing."""

        def holds(values: Floats, decimals: int) -> bool:
            return np.array_equal(np.rint(values * 10**decimals) / 10**decimals, values, True)

        sample = self.values[:: len(self.values) // 500 + 1]
        fitting = (d for d in range(_MOST_DECIMALS + 1) if holds(sample, d))
        return next((d for d in fitting if holds(self.values, d)), None)

    @cached_property
    def level(self) -> Floats:
        return self._usual_power(self.values)

    @cached_property
    def move(self) -> Floats:
        moves = np.diff(self.values, prepend=np.nan)
        moves[self.by_series.firsts] = np.nan
        return self._usual_power(moves)

    def decimals(self, digits: int | None, *, follows_moves: bool) -> Integers | None:
        """Per group: enough for so many digits. Small moves on a high level keep theirs too."""
        exact = self.exact_decimals
        is_count = exact == 0 and np.fmax.reduce(np.abs(self.values), initial=0) < _LARGEST_COUNT
        if digits is None or is_count:
            return None if exact is None else np.full(len(self.series), exact)
        usual = np.fmin(self.level, self.move) if follows_moves else self.level
        decimals = np.nan_to_num(digits - 1 - np.floor(np.fmax(usual, self.level - 9)))
        return np.asarray(decimals.clip(-290, 290 if exact is None else exact).astype(int))

    def _usual_power(self, values: Floats) -> Floats:
        """Of ten, per group. As a mean of logs, it ignores a spike."""
        powers = np.log10(np.abs(values))
        counts = np.isfinite(powers)
        return self.by_series.sum(np.where(counts, powers, 0)) / self.by_series.sum(counts)


def _tables(held: Held, most_drawn: int) -> dict[str, pl.DataFrame]:
    """Each has the `ID` of its rows. Sequences and series have their ranges in the others."""
    found, index = held.tables, held.tables.index
    ranged = {LINES: found.lines.rename({ROW: "row"}).with_columns(found.levels(most_drawn))}
    ranged |= held.summaries
    sequences = index.select(ID, PAST_START, PAST_SIZE, view=VIEW)
    tables = {"values": found.values, "past": found.past}
    for name, table in ranged.items():
        owners = table[SEQUENCE].to_numpy()
        start, stop = (np.searchsorted(owners, index[SEQUENCE], side) for side in ("left", "right"))
        sequences = sequences.with_columns(**{f"{name}_start": start, f"{name}_size": stop - start})
        tables[name] = table.drop(SEQUENCE).with_columns(
            index[ID].gather(Groups.of_sizes(stop - start).codes)
        )
    if len(found.past) and len(index) > len(held.ids):
        tables["past"] = _without_repeats(found.past, tables[LINES], found.values[ACTUAL_FIELD])
    return tables | {"sequences": sequences}


def _without_repeats(past: pl.DataFrame, lines: pl.DataFrame, actuals: pl.Series) -> pl.DataFrame:
    """One fold's past is mostly the actuals of others, so it names their `row` instead."""
    rows = lines.select(ID, X, "row").drop_nulls().unique([ID, X], keep="first")
    past = past.join(rows, [ID, X], how="left", maintain_order="left")
    is_same = pl.col(ACTUAL_FIELD) == actuals.gather(past["row"])
    return past.with_columns(
        pl.when(is_same).then("row"),
        pl.when(is_same).then(None).otherwise(ACTUAL_FIELD).alias(ACTUAL_FIELD),
    )


class _Encoder:
    def __init__(self, tables: Mapping[str, pl.DataFrame], held: Held) -> None:
        self._n_series = len(held.ids)
        self._kinds = {line.field: line.kind for line in held.lines if line.kind != "streak"}
        place = np.zeros(held.ids.to_numpy().max() + 1, int)
        place[held.ids.to_numpy()] = np.arange(len(held.ids))
        self._names, self._columns = list(tables), dict[tuple[str, str], _Column]()
        for name, table in tables.items():
            groups = Groups.of(ids := table[ID].to_numpy())
            for values in table.drop(ID):
                numbers = values.cast(pl.Float64).to_numpy()
                self._columns[name, values.name] = _Column(
                    numbers, groups, place[ids[groups.firsts]]
                )

    @quietly
    def within(self, most_bytes: int) -> tuple[dict[str, Any], int | None]:
        """The tables with as many digits as fit, and the number of those if a value lost some."""
        for digits, share in _DIGITS.items():
            decimals = self._decimals(*digits)
            if self._encode(decimals, sampled=True)[1] <= share * most_bytes:
                tables, size = self._encode(decimals, sampled=False)
                if size <= max(share, 1) * most_bytes:
                    break
        is_exact = all(
            own is None or (own == self._columns[table, field].exact_decimals).all()
            for (table, field), own in decimals.items()
            if self._kinds.get(field) != "score"
        )
        return tables, None if is_exact else digits[0]

    def _decimals(self, of_values: int | None, of_scores: int | None) -> Decimals:
        def of_column(key: tuple[str, str]) -> Integers | None:
            kind = self._kinds.get(key[1]) if key[0] in ("values", "past", LINES) else None
            digits = None if kind is None else of_scores if kind == "score" else of_values
            return self._columns[key].decimals(digits, follows_moves=kind != "score")

        return dict(zip(self._columns, in_threads(of_column, list(self._columns)), strict=True))

    def _encode(self, decimals: Decimals, *, sampled: bool) -> tuple[dict[str, Any], float]:
        """With the table `series`: each one's range of sequences, and its decimals."""
        tables: dict[str, dict[str, tuple[_Column, Integers | None]]] = {n: {} for n in self._names}
        views = self._columns["sequences", "view"]
        series = {"start": (views.by_series.firsts, views), "size": (views.by_series.sizes, views)}
        for (table, field), column in self._columns.items():
            tables[table][field] = column, (own := decimals[table, field])
            if own is not None and own.any():
                series[f"{table}.{field}"] = own, column
        whole = Groups(np.array([0, self._n_series]))
        tables["series"] = {
            name: (_Column(_scattered(v, column.series, self._n_series), whole, whole.firsts), None)
            for name, (v, column) in series.items()
        }
        found = {name: _table(table, sampled=sampled) for name, table in tables.items()}
        return found, sum(table.pop("size") for table in found.values())


def _scattered(values: Integers, places: Integers, n: int) -> Floats:
    found = np.zeros(n)
    found[places] = values
    return found


def _table(
    columns: Mapping[str, tuple[_Column, Integers | None]], *, sampled: bool
) -> dict[str, Any]:
    """Its `fields`, its `chunks`, and the `size` that all of those have."""
    n_rows = max((len(column.values) for column, _ in columns.values()), default=0)
    spans = blocks(n_rows, _CHUNK_ROWS)
    spans = spans[:: len(spans) // _SAMPLED_CHUNKS + 1] if sampled else spans

    @quietly
    def chunk(span: slice) -> tuple[list[list[float]], str]:
        layouts, planes = [], []
        for column, decimals in columns.values():
            values = column.values[span]
            if decimals is not None and decimals.any():
                codes = column.by_series.codes[span]
                factors = 10.0 ** decimals[codes[0] : codes[-1] + 1]
                values = np.rint(values * factors[codes - codes[0]])
            elif decimals is not None:
                values = np.rint(values)
            layout, stored = _bytes_of(values)
            layouts.append(layout)
            planes.append(stored)
        return layouts, _packed(*(plane for own in planes for plane in own))

    chunks = in_threads(chunk, spans)
    share = sum(len(range(n_rows)[span]) for span in spans) / max(n_rows, 1)
    size = sum(len(text) + 20 * len(layouts) for layouts, text in chunks) / (share or 1)
    return {"fields": list(columns), "rows": n_rows, "chunks": chunks, "size": size}


def _bytes_of(values: Floats) -> tuple[list[float], list[bytes]]:
    """The layout (bytes per value, first value, unit), and each byte of all values in turn.

    A word is 0 for a missing value, or else 1 more than its step in units, with the sign in the
    lowest bit. Under a unit of 0 the words are the bits of the floats.
    """
    has = ~np.isnan(values)
    present = values[has]
    first, unit, words = 0, 0, values.view(np.uint64)
    if (np.abs(present) < _LARGEST_WHOLE).all() and (present == np.rint(present)).all():
        whole = present.astype(np.int64)
        first, steps = int(whole[:1].sum()), np.diff(whole, prepend=whole[:1])
        unit = int(np.gcd.reduce(steps[:64])) or 1
        if unit > 1:
            unit = int(np.gcd.reduce(steps))
            steps //= unit
        words = np.zeros(len(values), np.uint64)
        words[has] = ((steps << 1) ^ (steps >> 63)) + 1
    width = 8 if unit == 0 else (int(words.max()).bit_length() + 7) // 8
    planes = words.astype("<u8").view(np.uint8).reshape(-1, 8).T[:width]
    return [width, first, unit], [plane.tobytes() for plane in planes]


def _packed(*parts: bytes) -> str:
    """One raw deflate stream, in which each part has codes of its own."""
    streams = [_deflated(part, _strategy(part)) for part in parts]
    return base64.b64encode(b"".join(streams) + zlib.compress(b"", wbits=_RAW)).decode()


def _strategy(part: bytes) -> int:
    """A search for repeats finds patterns, but is slow on noise and makes it larger."""
    sample = part[:_SAMPLED_BYTES]
    return min(
        (zlib.Z_HUFFMAN_ONLY, zlib.Z_DEFAULT_STRATEGY), key=lambda s: len(_deflated(sample, s))
    )


def _deflated(part: bytes, strategy: int) -> bytes:
    deflate = zlib.compressobj(3, wbits=_RAW, strategy=strategy)
    return deflate.compress(part) + deflate.flush(zlib.Z_SYNC_FLUSH)
