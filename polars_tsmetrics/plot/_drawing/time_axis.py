"""Times on an x axis, reading the same in every reader's time zone."""

import json
from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl

from ..._calendar.dtypes import zone_of
from . import style

_DAY = 86_400_000
_MOST_PROBES = 400_000


@dataclass(frozen=True)
class TimeAxis:
    """Dates are drawn as the milliseconds of their own clock, read as if that were UTC."""

    title: str
    dtype: pl.DataType
    pattern: str = ""
    shifts: tuple[tuple[int, int, str], ...] = ()
    """If the clocks change among hourly data: from which x on they are how far ahead, and why."""
    offset: int = 0
    span: float = 0

    @classmethod
    def of(cls, name: str, times: pl.Series, earliest: Any = None) -> "TimeAxis":
        """The axis may reach back to the `earliest` time."""
        dtype, zone = times.dtype, zone_of(times.dtype)
        # The usual name says nothing to a reader.
        title = name if name != "ds" else "Date" if dtype.is_temporal() else "Time"
        if not dtype.is_temporal():
            return cls(title, dtype)
        wall = (times.dt.replace_time_zone(None) if zone else times).dt.epoch("ms")
        parts = {" %H:%M": _DAY, ":%S": 60_000, ".%L": 1000}
        pattern = "%-d %b %Y" + "".join(
            part for part, unit in parts.items() if (wall % unit != 0).any()
        )
        if not zone or not (wall % _DAY != 0).any():
            return cls(title, dtype, pattern)
        first, last = times.dt.epoch("ms").sort()[[0, -1]]
        span = last - first
        if earliest is not None:
            first = min(first, pl.Series([earliest], dtype=dtype).dt.epoch("ms").item())
        step = 900_000 * ((last - first) // 900_000 // _MOST_PROBES + 1)
        probes = pl.int_range(first - first % step, last + 1, step, eager=True).alias("at")
        local = pl.col("at").cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone)
        offsets = (local.dt.base_utc_offset() + local.dt.dst_offset()).dt.total_milliseconds()
        changes = probes.to_frame().filter(offsets.ne_missing(offsets.shift()))
        found = changes.select("at", offset=offsets, name=local.dt.to_string("%Z")).rows()
        least = min(offset for _, offset, _ in found)
        shifts = tuple((at + least, offset - least, label) for at, offset, label in found)
        return cls(f"{title} ({zone})", dtype, pattern, shifts, least, span)

    def at(self, time: pl.Expr) -> pl.Expr:
        """Where on the axis a time lies."""
        if not self.dtype.is_temporal():
            return time.cast(pl.Float64)
        if zone_of(self.dtype) and not self.shifts:
            time = time.dt.replace_time_zone(None)
        # With `shifts` this is time as it passes, so that the hour which clocks repeat has room.
        return time.dt.epoch("us") / 1000 + self.offset

    def text(self, x: str) -> str:
        """A Vega expression that writes out a time."""
        if not self.dtype.is_temporal():
            return f"format({x}, '{'.9~r' if self.dtype.is_float() else 'd'}')"
        zone = f" + ' ' + {self._by_shift(x, 2)}" if self.shifts else ""
        return f"utcFormat({self._local(x)}, '{self.pattern}'){zone}"

    def x(self, zoom: str | None = None, field: str = "x") -> alt.X:
        if not self.dtype.is_temporal():
            guide = style.numbers if self.dtype.is_float() else style.whole_numbers
            return alt.X(
                f"{field}:Q", axis=guide(self.title, grid=False), scale=style.snug(zero=False)
            )
        at = self._local("datum.value")
        day, year, clock = (f"utcFormat({at}, '{f}')" for f in ("%-d %b", "%Y", "%H:%M:%S"))
        within_day = f"[replace({clock}, /:00$/, ''), {day} + ' ' + {year}]"
        is_midnight = f"!({at} % {_DAY})"
        if len(self.shifts) > 1:
            # From afar, a tick an hour after midnight is that day's.
            span = f"({zoom}.x ? {zoom}.x[1] - {zoom}.x[0] : {self.span})" if zoom else self.span
            is_midnight += f" || (!(datum.value % {_DAY}) && {span} > {5 * _DAY})"
        label = f"{is_midnight} ? [{day}, {year}] : " + (
            within_day if "%H" in self.pattern else "''"
        )
        guide_options = {"grid": False, "labelSeparation": 12, "tickCount": 7}
        axis = style.axis(self.title, labelExpr=label, **guide_options)
        return alt.X(f"{field}:T", axis=axis, scale=style.snug(type="utc"))

    def _local(self, x: str) -> str:
        return f"(+{x} + {self._by_shift(x, 1)})" if len(self.shifts) > 1 else x

    def _by_shift(self, x: str, part: int) -> str:
        later = "".join(f"{x} >= {s[0]} ? {json.dumps(s[part])} : " for s in self.shifts[:0:-1])
        return f"({later}{json.dumps(self.shifts[0][part])})"
