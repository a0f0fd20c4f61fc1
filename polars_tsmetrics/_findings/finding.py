"""`Finding`, and writing findings as Markdown and as JSON."""

import html
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from .._data.forecasts import Forecasts
from .._inference.axes import Across
from .._ingest.description import understood
from .._scoring.measures import Measure
from .._scoring.partitions import backtest_settings
from .._version import __version__

_MOST_ROWS = 12
_MARKUP = re.compile(r"[\\`*_\[\]|~#$@!]")


class Finding(str):
    """A sentence, with a `code` and the `facts` behind it, so that no program need parse it."""

    code: str
    facts: dict[str, Any]

    def __new__(cls, text: str, code: str = "", **facts: Any) -> "Finding":
        finding = super().__new__(cls, text)
        finding.code, finding.facts = code, facts
        return finding


def as_json(value: Any) -> Any:
    """Only what strict JSON holds: a number that is not finite is null, and a time is text."""
    match value:
        case Finding():
            return {"code": value.code, "text": str(value), **as_json(value.facts)}
        case pl.DataFrame():
            return as_json(value.to_dicts())
        case Mapping():
            return {str(key): as_json(item) for key, item in value.items()}
        case list() | tuple():
            return [as_json(item) for item in value]
        case float():
            return float(value) if math.isfinite(value) else None
        case None | bool() | int():
            return value
    return str(value)


def provenance(data: Forecasts, measure: Measure, across: Across | None) -> dict[str, Any]:
    """The version, and the settings that the numbers depend on."""
    settings = backtest_settings(data) | {
        "metric": measure.name,
        "average": measure.average,
        "across": across or "time",
        "rows": data.options.rows,
    }
    return {"version": __version__, "settings": settings, "understood": understood(data)}


def markdown(headline: str, findings: Iterable[str], *tables: Mapping[str, Sequence[str]]) -> str:
    """Short enough for a comment: each table shows its first rows."""
    blocks = [f"**{_plain(headline)}**", "\n".join(f"- {_plain(text)}" for text in findings)]
    for table in tables:
        rows = [list(table), *zip(*table.values(), strict=True)]
        lines = ["| " + " | ".join(map(_plain, row)) + " |" for row in rows[: _MOST_ROWS + 1]]
        blocks.append("\n".join([lines[0], "|" + " --- |" * len(table), *lines[1:]]))
        blocks += [f"{_MOST_ROWS} of {len(rows) - 1:,} rows are shown."] * (len(rows) > len(lines))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", html.escape(re.sub(r"[\r\n]+", " ", text), quote=False))
