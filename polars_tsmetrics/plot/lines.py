"""Lines over time or steps: thinning them, placing them on an axis, and drawing them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl
from tqdm import tqdm

from . import style

MOST_POINTS = 4000
TIME = "__tsm_time"
_DOTS_UP_TO = 40


@dataclass(frozen=True)
class TimeAxis:
    """Times as UTC milliseconds of their own wall clock, so no reader's time zone moves them."""

    name: str
    dtype: pl.DataType

    def position(self, time: pl.Expr) -> pl.Expr:
        if not self.dtype.is_temporal():
            return time.cast(pl.Float64 if self.dtype.is_float() else pl.Int64)
        wall_clock = time.dt.replace_time_zone(None) if self._zone else time
        return wall_clock.dt.epoch("us") / 1000

    def text(self, time: pl.Expr) -> pl.Expr:
        if not self.dtype.is_temporal():
            return (time.round_sig_figs(9) if self.dtype.is_float() else time).cast(pl.String)
        if self.dtype == pl.Date:
            return time.dt.to_string("%-d %b %Y")
        text = time.dt.to_string("%-d %b %Y %H:%M:%S%.f" + (" %Z" if self._zone else ""))
        return text.str.replace(r"(:\d\d):00( |$)", "$1$2")

    def x(self) -> alt.X:
        title = self.name
        if title == "ds":
            # The usual name says nothing to a reader.
            title = "Date" if self.dtype.is_temporal() else "Time"
        if not self.dtype.is_temporal():
            guide = style.numbers if self.dtype.is_float() else style.whole_numbers
            return alt.X("x:Q", axis=guide(title, grid=False), scale=style.snug(zero=False))
        day, year, clock = (f"utcFormat(datum.value, '{f}')" for f in ("%-d %b", "%Y", "%H:%M:%S"))
        clock = f"replace({clock}, /:00$/, '')"
        within_day = "''" if self.dtype == pl.Date else f"[{clock}, {day} + ' ' + {year}]"
        guide_options = {"grid": False, "labelSeparation": 12, "tickCount": 7}
        label = f"datum.value % 86400000 ? {within_day} : [{day}, {year}]"
        title += f" ({self._zone})" if self._zone else ""
        axis = style.axis(title, labelExpr=label, **guide_options)
        return alt.X("x:T", axis=axis, scale=style.snug(type="utc"))

    @property
    def _zone(self) -> str | None:
        return getattr(self.dtype, "time_zone", None)


@dataclass(frozen=True)
class Lines:
    """What is drawn: one record per point, with `x`, `time`, `model`, `value` and the keys."""

    points: pl.DataFrame
    time: TimeAxis
    notes: list[str]

    @classmethod
    def of(
        cls,
        rows: pl.LazyFrame,
        keys: Sequence[str],
        time: TimeAxis,
        lines: Mapping[str, Mapping[str, pl.Expr]],
        most_points: int = MOST_POINTS,
    ) -> "Lines":
        """Compute each line's fields on all rows (sorted by keys and `TIME`), then thin them."""
        parts, total, infinite = [], 0, 0
        for name, fields in tqdm(lines.items(), "Drawing", leave=False, delay=1, disable=None):
            computed = {field: expr.cast(pl.Float64) for field, expr in fields.items()}
            line = rows.select(*keys, TIME, **computed).collect()
            total, infinite = total + len(line), infinite + int(line["value"].is_infinite().sum())
            line = line.with_columns(pl.when(pl.col(f).is_finite()).then(f) for f in fields)
            parts.append(
                _thin(line, keys, list(fields), most_points).with_columns(model=pl.lit(name))
            )
        value, line_keys = pl.col("value"), [*keys, "model"]
        is_lone = value.is_not_null() & value.shift(1).is_null() & value.shift(-1).is_null()
        # The first line matters most, so it is drawn last, on top.
        points = pl.concat(reversed(parts), how="diagonal").with_columns(
            # In the hour that daylight saving repeats, the line must not run backwards.
            x=time.position(pl.col(TIME)).cum_max().over(line_keys),
            time=time.text(pl.col(TIME)),
            dot=(is_lone | (pl.len() <= _DOTS_UP_TO)).over(line_keys).cast(pl.Int8),
        )
        notes = []
        if len(points) < total:
            notes.append(f"Thinned to {len(points):,} of {total:,} points, keeping highs and lows.")
        if infinite:
            notes.append(f"Not drawn: {style.counted(infinite, 'infinite value')}.")
        return cls(points.drop(TIME), time, notes)

    @property
    def is_blank(self) -> bool:
        return self.points["value"].count() == 0

    def layers(
        self,
        legend: style.Legend,
        y: alt.Y,
        tips: Sequence[alt.Tooltip],
        *,
        base: alt.Chart | None = None,
        **look: Any,
    ) -> list[alt.Chart]:
        """The line, and on it points that carry tooltips and show where the line cannot."""
        marks = (alt.Chart() if base is None else base).encode(
            x=self.time.x(), y=y, color=legend.colour, opacity=legend.opacity()
        )
        line = marks.mark_line(**{"size": 1.6, "strokeJoin": "round", "clip": True, **look})
        dots = marks.mark_circle(size=36, clip=True).encode(
            fillOpacity=alt.when(alt.datum.dot == 1).then(alt.value(1)).otherwise(alt.value(0)),
            tooltip=list(tips),
        )
        return [line, dots]


def tips(value_title: str, time_title: str | None = None) -> list[alt.Tooltip]:
    """The tooltip of a point on a model's line."""
    time = style.text_tip("time", time_title)
    return [style.text_tip("model"), time, style.number_tip("value", value_title)]


def zoom() -> alt.Parameter:
    """Wheel and drag on the x axis; a double click or a change of dropdown resets it."""
    return alt.selection_interval(
        style.unique_name("zoom"), encodings=["x"], bind="scales", clear="dblclick, window:change"
    )


def _thin(line: pl.DataFrame, keys: Sequence[str], fields: list[str], most: int) -> pl.DataFrame:
    """Of each long sequence keep the ends, and each field's lowest and highest row per stretch."""
    sizes = (
        line.group_by(keys, maintain_order=True).len()["len"] if keys else pl.Series([len(line)])
    )
    if not (sizes > most).any():
        return line
    stretches, row = max((most - 2) // (2 * len(fields)), 1), pl.col("row")
    # A stretch without values keeps its first row, so that the gap stays a gap.
    extremes = [
        pl.coalesce(at, row.min()).alias(f"{field} {end}")
        for field in fields
        for end, at in enumerate((row.min_by(field), row.max_by(field)))
    ]

    def thin(sequence: pl.DataFrame) -> pl.DataFrame:
        if (size := len(sequence)) <= most:
            return sequence
        stretch = row.cast(pl.Int64) * stretches // size
        kept = sequence.lazy().with_row_index("row").group_by(stretch).agg(extremes).drop("row")
        return sequence[sorted({0, size - 1, *kept.collect().to_numpy().ravel().tolist()})]

    starts = sizes.cum_sum() - sizes
    return pl.concat(
        thin(line.slice(start, size)) for start, size in zip(starts, sizes, strict=True)
    )
