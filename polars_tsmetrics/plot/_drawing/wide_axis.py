"""Axes for costs and losses, which may span orders of magnitude."""

import math
from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl

from ..._expr.columns import column
from . import style


def in_seconds(frame: pl.LazyFrame, name: str) -> tuple[pl.LazyFrame, str]:
    """The frame with a Duration column as seconds, and that column's axis title."""
    if not isinstance(frame.collect_schema().get(name), pl.Duration):
        return frame, name
    return frame.with_columns(column(name).dt.total_seconds(fractional=True)), f"{name} (seconds)"


@dataclass(frozen=True)
class WideAxis:
    """An axis that turns logarithmic for positive values that span orders of magnitude."""

    name: str
    low: float
    high: float

    @classmethod
    def of(cls, values: pl.Series, name: str) -> "WideAxis":
        low, high = (
            values.to_frame("v").select(low=pl.min("v"), high=pl.max("v")).fill_null(0).row(0)
        )
        return cls(name, low, high)

    @property
    def is_log(self) -> bool:
        return self.high > 50 * self.low > 0

    @property
    def title(self) -> str:
        return f"{self.name} (log scale)" if self.is_log else self.name

    @property
    def ticks(self) -> dict[str, Any]:
        if not self.is_log:
            return {}
        powers = range(math.floor(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
        multiples = (1, 2, 5) if len(powers) < 5 else (1,)
        values = [m * 10.0**power for power in powers[:: len(powers) // 10 + 1] for m in multiples]
        return {"values": values, "format": ",.9~r", "tickCount": 100, "labelOverlap": True}

    def scale(self, padding: int) -> alt.Scale:
        return style.snug(padding=padding, **({"type": "log"} if self.is_log else {"zero": False}))

    def y(self, padding: int = 8) -> alt.Y:
        return style.value_y(self.title, self.scale(padding), **self.ticks)

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        low, high, at = (math.log(v) if self.is_log else v for v in (self.low, self.high, value))
        return (at - low) / (high - low) if high > low else 0.5
