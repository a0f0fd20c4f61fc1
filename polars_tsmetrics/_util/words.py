"""Counts, lists and times as a sentence has them."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + ("" if n == 1 or noun == "series" else "s")


def listed(names: Sequence[str], joint: str = "and", most: int = 8) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def time_text(time: object) -> str:
    """Without the seconds, or the whole clock, where they are 0."""
    if not isinstance(time, datetime):
        return str(time)
    seconds = time.second or time.microsecond
    is_midnight = not (time.hour or time.minute or seconds)
    return (
        str(time.date()) if is_midnight else time.isoformat(" ", "auto" if seconds else "minutes")
    )


def describe(row: pl.DataFrame) -> str:
    """The first row of a frame, for an error message."""
    cells = row.row(0, named=True).items()
    return ", ".join(f"{k}={v!r}" if isinstance(v, str) else f"{k}={v}" for k, v in cells)
