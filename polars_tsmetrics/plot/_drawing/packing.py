"""Lines as compact records for a page: one per sequence, with an array for each line."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..._expr.columns import over
from ..._expr.words import counted
from .thinning import rows_to_keep

SEQUENCE, X, STEP, IS_PAST = "__tsm_sequence", "__tsm_x", "__tsm_step", "__tsm_is_past"
_DETAIL = "__tsm_detail"
# A browser draws so many values without a wait: once, and at each change of series. Of a longer
# sequence it draws an outline, until the reader has zoomed in.
_MOST_DRAWN_ONCE, _MOST_DRAWN, _FEWEST_IN_OUTLINE = 210_000, 30_000, 2200
MOST_HOVERED = 900
# Tried in turn until the page is small enough. 0 keeps them all.
_DIGITS = (0, 9, 7, 6, 5)


@dataclass(frozen=True)
class Room:
    most_bytes: int
    most_rows: int | None = None
    """Per sequence; a longer one is thinned."""


@dataclass(frozen=True)
class Packed:
    records: pl.DataFrame
    """`SEQUENCE` and the struct `held`."""
    most_drawn: int
    """The most rows that are drawn without an outline."""
    notes: list[str]


def pack(
    rows: pl.DataFrame,
    values: Sequence[str],
    scores: Collection[str],
    streaks: Collection[str],
    room: Room,
) -> Packed:
    """`rows` holds `SEQUENCE`, `X`, `STEP`, `IS_PAST` and the lines, in order."""
    fields, notes = [*values, *scores, *streaks], []
    infinite = rows.select(pl.sum_horizontal(pl.col(fields).is_infinite().sum())).item()
    if infinite:
        notes.append(f"Not drawn: {counted(infinite, 'infinite value')}.")
    rows = _with_breaks(rows.with_columns(pl.when(pl.col(f).is_finite()).then(f) for f in fields))
    smooth, total = [*values, *scores], len(rows)
    if room.most_rows is not None:
        rows = rows.filter(_outline(rows, smooth, streaks, room.most_rows, room.most_rows) > 0)
    if len(rows) < total:
        share = f"{100 * len(rows) / total:.2g}%" if len(rows) < 0.99 * total else "99%"
        notes.append(f"Thinned to {share} of the points, keeping highs, lows and gaps.")
    most_drawn = (_MOST_DRAWN if rows[SEQUENCE].n_unique() > 1 else _MOST_DRAWN_ONCE) // len(fields)
    most_drawn = max(most_drawn, _FEWEST_IN_OUTLINE)
    outline = _outline(rows, smooth, streaks, most_drawn, max(most_drawn // 3, _FEWEST_IN_OUTLINE))
    if (outline == 0).any() and len(rows) == total:
        notes.append("Zoom in for every point.")
    rows = rows.with_columns(outline.alias(_DETAIL))
    for digits in _DIGITS:
        kept = {name: digits and digits - 2 * (name not in values) for name in fields}
        records = _records(rows, kept)
        if len(records.write_json()) <= room.most_bytes:
            break
    if digits and digits < 7:
        notes.append(f"Values are rounded to about {digits} digits.")
    return Packed(records, most_drawn, notes)


def _with_breaks(rows: pl.DataFrame) -> pl.DataFrame:
    """Add an empty row wherever rows are absent, so that no line is drawn across."""
    within = [SEQUENCE] if rows[SEQUENCE].n_unique() > 1 else []
    continues = (pl.col(SEQUENCE) == pl.col(SEQUENCE).shift(-1)) & ~(
        pl.col(IS_PAST) & ~pl.col(IS_PAST).shift(-1)
    )
    gaps = rows.select(
        SEQUENCE,
        X,
        IS_PAST,
        steps=pl.when(continues).then(-pl.col(STEP).diff(-1)),
        length=pl.when(continues).then(-pl.col(X).diff(-1)),
    )
    steps, within = pl.col("steps"), [*within, *[IS_PAST] * rows[IS_PAST].any()]
    # Where times are irregular, as for ticks, only a long pause is a gap.
    is_regular = (steps == steps.min()).mean() >= 0.5
    longest = over(pl.when(is_regular).then(steps.min()).otherwise(5 * steps.median()), within)
    breaks = gaps.with_columns(pl.col(X) + over(pl.min("length"), within)).filter(steps > longest)
    if breaks.is_empty():
        return rows
    return pl.concat([rows, breaks.select(SEQUENCE, X, IS_PAST)], how="diagonal").sort(SEQUENCE, X)


def _outline(
    rows: pl.DataFrame, lines: Sequence[str], streaks: Collection[str], longer_than: int, most: int
) -> pl.Series:
    """Per row: 0 if a long sequence can do without it, else 1, and 2 for some to hover on."""
    sizes = rows[SEQUENCE].rle().struct.field("len").to_numpy().astype(int)
    detail = np.full(len(rows), 2, np.int8)
    for start, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
        if size > longer_than:
            part = rows.slice(start, size)
            smooth, stepped = ([part[n].to_numpy() for n in names] for names in (lines, streaks))
            kept = start + rows_to_keep(smooth, stepped, most)
            detail[start : start + size], detail[kept] = 0, 1
            detail[kept[:: math.ceil(len(kept) / MOST_HOVERED)]] = 2
    return pl.Series(detail)


def _multiplier(name: str, digits: int) -> pl.Expr:
    """The power of ten that gives a sequence's usual value so many digits before the point.

    Whole units are never rounded away, nor small moves on a high level.
    """
    value = pl.col(name)
    size = value.abs().replace(0, None)
    usual = digits - 1 - size.median().log10().floor()
    moves = (3 - (value.max() - value.min()).replace(0, None).log10().floor()).clip(
        upper_bound=usual + 9
    )
    decimals = pl.max_horizontal(usual, moves).clip(0, 300).fill_null(0)
    return pl.when((value % 1 == 0).all()).then(1.0).otherwise(10.0**decimals)


def _records(rows: pl.DataFrame, digits: Mapping[str, int]) -> pl.DataFrame:
    """A row's x is `start + unit × at[row]`, or `× row` without `at`.

    A line drops its leading nulls, and holds its values `times` a power of ten.
    """
    x, is_whole, unit = pl.col(X), rows[X].dtype.is_integer(), 1
    if is_whole:
        steps = rows.select(x.diff().filter(pl.col(SEQUENCE).diff() == 0)).to_series()
        unit = int(np.gcd.reduce(steps.to_numpy())) or 1
    times = {name: _multiplier(name, n) if n else pl.lit(1.0) for name, n in digits.items()}
    scaled = rows.with_columns(
        (pl.col(name) * times[name].over(SEQUENCE)).round() for name, n in digits.items() if n
    )
    is_small = scaled.select(((pl.col(*digits) % 1 == 0) & (pl.col(*digits).abs() < 2**53)).all())
    scaled = scaled.cast({flag.name: pl.Int64 for flag in is_small if flag.item()})
    table = scaled.group_by(SEQUENCE, maintain_order=True).agg(
        *(pl.col(name).filter(pl.col(name).cum_count() > 0) for name in digits),
        start=x.first() if is_whole else 0,
        n=pl.len(),
        past=pl.col(IS_PAST).sum(),
        at=(x - x.first()) // unit if is_whole else x,
        detail=_DETAIL,
        gap=x.diff().max(),
        is_even=(x.diff().min() == x.diff().max()).fill_null(False) & is_whole,
    )
    multipliers = rows.group_by(SEQUENCE, maintain_order=True).agg(**times).drop(SEQUENCE)
    table = table.with_columns(
        unit=pl.when("is_even").then("gap").otherwise(unit),
        at=pl.when(~pl.col("is_even")).then("at"),
        detail=pl.when(pl.col("detail").list.min() < 2).then("detail"),
        times=multipliers.to_struct() if any(digits.values()) else None,
    )
    return table.select(SEQUENCE, held=pl.struct(pl.exclude(SEQUENCE, "gap", "is_even")))
