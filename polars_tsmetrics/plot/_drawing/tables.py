"""The tables behind a chart over time. The chart and its saved page are both made from them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from ..._arrays import Floats, Groups, Integers, ranges, search_sorted
from ..._calendar.columns import ID, TIME
from ..._data.columns import Y
from ..._data.forecasts import Forecasts
from ..._expr.columns import number, over
from .past import PHASE, leading_up, stride_of
from .sequences import ROW, SEQUENCE, STEP, Sequences
from .thinning import levels_of_detail, rows_to_keep
from .time_axis import TimeAxis

X, ACTUAL_FIELD, DETAIL, PAST_START, PAST_SIZE = "x", "y", "detail", "past_start", "past_size"
# Digits past these are noise, which an axis would magnify.
_SCORE_DIGITS = 11


@dataclass(frozen=True)
class Line:
    field: str
    kind: Literal["value", "error", "score", "streak"]
    """A value is a column of the frame. The others are computed within each sequence."""
    source: pl.Expr
    reads: Sequence[str]
    model: str | None = None


@dataclass(frozen=True)
class Tables:
    """Each value is held once, however many sequences show it."""

    sequences: Sequences
    index: pl.DataFrame
    """That of the sequences, with the range of each in `past`."""
    values: pl.DataFrame
    """`ID` and the values' fields."""
    lines: pl.DataFrame
    """`SEQUENCE`, `X`, the `ROW` in `values`, and the computed fields. A break has no row."""
    past: pl.DataFrame
    """`ID`, `X` and the actual."""
    unthinned: pl.DataFrame
    """`SEQUENCE`, `TIME` and all fields, for summaries."""
    streaks: list[str]
    n_infinite: int
    is_thinned: bool

    @classmethod
    def of(
        cls, data: Forecasts, sequences: Sequences, lines: Sequence[Line], time: TimeAxis, lead: int
    ) -> "Tables":
        given = [line for line in lines if line.kind == "value"]
        values = sequences.rows.select(ID, *(_as_written(line, sequences.rows) for line in given))
        rows = sequences.members.hstack(sequences.rows[sequences.members[ROW]])
        within = [SEQUENCE] * (len(sequences.index) > 1)
        computed = {line.field: _computed(line, within) for line in lines if line.kind != "value"}
        table = rows.lazy().select(SEQUENCE, ROW, TIME, STEP, **computed).collect()
        (values, n_values), (table, n_computed) = _finite(values), _finite(table, list(computed))
        unthinned = table.hstack(values.drop(ID)[table[ROW]].get_columns() if given else [])

        fields = [line.field for line in lines]
        streaks = [line.field for line in lines if line.kind == "streak"]
        whole = with_breaks(unthinned.with_columns(time.at(pl.col(TIME)).alias(X)), [SEQUENCE])
        kept = _thinned(whole, fields, streaks, sequences.most_rows)
        is_used = np.zeros(len(values), bool)
        is_used[kept[ROW].drop_nulls().to_numpy()] = True
        row = pl.Series(is_used.cumsum() - 1).gather(kept[ROW]).alias(ROW)
        index, past = _with_past(data, sequences, time, lead)
        return cls(
            sequences,
            index,
            values.filter(is_used),
            kept.select(SEQUENCE, X, row, *computed),
            past,
            unthinned,
            streaks,
            n_values + n_computed,
            len(kept) < len(whole),
        )

    def plain(self) -> pl.DataFrame:
        """A row per sequence and time, with all fields. The last of the `past` is marked."""
        starts, sizes = (self.index[name].to_numpy() for name in (PAST_START, PAST_SIZE))
        owners = self.index[SEQUENCE].gather(Groups.of_sizes(sizes).codes)
        past = self.past.drop(ID)[ranges(starts, sizes)].with_columns(
            owners, origin=pl.when(owners.is_last_distinct()).then(1)
        )
        return pl.concat([past, self._joined()], how="diagonal").sort(SEQUENCE, X)

    def levels(self, fewest: int) -> pl.Series:
        """Each row's level of `DETAIL`."""
        levels = np.zeros(len(self.lines), np.int8)
        if self.lines[SEQUENCE].rle().struct.field("len").top_k(1).item() > fewest:
            rows = self._joined()
            fields = rows.drop(SEQUENCE, X).columns
            for span, smooth, stepped in _longer_than(fewest, rows, fields, self.streaks):
                levels[span] = levels_of_detail(smooth, stepped, fewest)
        return pl.Series(DETAIL, levels)

    def _joined(self) -> pl.DataFrame:
        values = (column.gather(self.lines[ROW]) for column in self.values.drop(ID))
        return self.lines.drop(ROW).with_columns(values)


def with_breaks(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Add an empty row wherever rows are absent, so that no line is drawn across.

    The rows are in the order of the `keys` and of `STEP` and `X`.
    """
    continues = pl.all_horizontal(True, *(pl.col(key).diff(-1) == 0 for key in keys))
    gaps = rows.select(
        *keys,
        X,
        STEP,
        steps=pl.when(continues).then(-pl.col(STEP).diff(-1)),
        length=pl.when(continues).then(-pl.col(X).diff(-1)),
    )
    steps = pl.col("steps")
    if gaps["steps"].min() == gaps["steps"].max():
        return rows
    # Where times are irregular, as for ticks, only a long pause is a gap.
    is_regular = (steps == steps.min()).mean() >= 0.5
    longest = over(pl.when(is_regular).then(steps.min()).otherwise(5 * steps.median()), keys)
    breaks = gaps.with_columns(pl.col(X) + over(pl.min("length"), keys)).filter(steps > longest)
    if breaks.is_empty():
        return rows
    return pl.concat([rows, breaks.select(*keys, X, STEP)], how="diagonal").sort(*keys, X)


def _as_written(line: Line, rows: pl.DataFrame) -> pl.Expr:
    """A Float32 0.1 stays 0.1, and gains no false digits."""
    [name] = line.reads
    value = line.source.cast(pl.String) if rows.schema[name] == pl.Float32 else number(name)
    return value.cast(pl.Float64).alias(line.field)


def _computed(line: Line, within: Sequence[str]) -> pl.Expr:
    """No window or streak crosses from one sequence into another."""
    if line.kind == "error":
        return line.source.cast(pl.Float64)
    found = over(line.source, within).cast(pl.Float64)
    return found.round_sig_figs(_SCORE_DIGITS) if line.kind == "score" else found


def _finite(rows: pl.DataFrame, fields: Sequence[str] | None = None) -> tuple[pl.DataFrame, int]:
    """With null for what cannot be drawn, and the count of infinite values."""
    fields = rows.drop(ID).columns if fields is None else fields
    fields = [field for field in fields if not rows[field].is_finite().all()]
    n_infinite = sum(int(rows[field].is_infinite().sum()) for field in fields)
    return rows.with_columns(pl.when(pl.col(f).is_finite()).then(f) for f in fields), n_infinite


def _longer_than(
    most: int, rows: pl.DataFrame, fields: Sequence[str], streaks: Sequence[str]
) -> Iterator[tuple[slice, list[Floats], list[Floats]]]:
    """For each long sequence: its rows, its smooth lines and its streaks."""
    groups = Groups.of(rows[SEQUENCE].to_numpy())
    for long in np.flatnonzero(groups.sizes > most):
        span = slice(*groups.bounds[long : long + 2].tolist())
        lines: Mapping[str, Floats] = {field: rows[field][span].to_numpy() for field in fields}
        yield span, [v for f, v in lines.items() if f not in streaks], [lines[f] for f in streaks]


def _thinned(
    rows: pl.DataFrame, fields: Sequence[str], streaks: Sequence[str], most: int | None
) -> pl.DataFrame:
    keep = np.ones(len(rows), bool)
    for span, smooth, stepped in _longer_than(most or len(rows), rows, fields, streaks):
        keep[span] = False
        keep[span.start + rows_to_keep(smooth, stepped, most or len(rows))] = True
    return rows.filter(keep)


def _with_past(
    data: Forecasts, sequences: Sequences, time: TimeAxis, lead: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    index, stride = sequences.index, stride_of(data)
    past = pl.DataFrame(schema={ID: index[ID].dtype, X: pl.Float64, ACTUAL_FIELD: pl.Float64})
    start = stop = np.zeros(len(index), np.int64)
    if lead and len(found := leading_up(data, sequences, lead)):
        found = with_breaks(found.with_columns(time.at(pl.col(TIME)).alias(X)), [ID, PHASE])
        past = _finite(found.select(ID, X, pl.col(Y).alias(ACTUAL_FIELD)))[0]
        keys: list[Integers] = [found[name].to_numpy() for name in (ID, PHASE, STEP)]
        ids, steps = index[ID].to_numpy(), index[STEP].to_numpy()
        start, stop = (
            search_sorted(keys, [ids, steps % stride, steps - back], "left")
            for back in (lead * stride, 0)
        )
    return index.with_columns(
        pl.Series(PAST_START, start), pl.Series(PAST_SIZE, stop - start)
    ), past
