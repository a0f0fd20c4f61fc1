"""`Finding`, and writing findings as Markdown and as JSON."""

import html
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from ..._version import __version__
from ..data.forecasts import Forecasts
from ..inference.axes import Across
from ..ingest.printout import size_of, understood
from ..measures.measures import Measure
from ..statistics.partitions import backtest_settings
from .evidence import Evidence
from .figures import AVERAGES

_MOST_ROWS = 12
_MARKUP = re.compile(r"[\\`*_\[\]|~#$@!]")


class Finding(str):
    """A sentence, with a `code` and the `facts` behind it, so that no program need parse it."""

    code: str
    facts: dict[str, Any]

    def __new__(cls, text: str, code: str = "", **facts: Any) -> "Finding":
        finding = super().__new__(cls, text)
        finding.code = code
        finding.facts = facts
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


def method_of(found: Evidence) -> dict[str, str]:
    """What was understood of the data and how the verdict was reached, by topic."""
    data = found.data
    facts = {"Size": size_of(data), **understood(data)}
    facts["Cutoffs"] += ". A cutoff is the last time that a model saw before it forecast."
    facts["Rows"] = "Each model is scored on its own rows, and compared on those that it shares."
    if data.options.common_rows:
        facts["Rows"] = "Every model is scored on the rows that all of them forecast."
    if data.n_series > 1:
        facts["Average"] = AVERAGES[found.measure.average] or "Each model's mean rank over series."
        if data.options.weight:
            facts["Average"] += f" Series are weighted by {data.options.weight}."
    if found.rivals and found.rivals[0]["p_value"] is not None:
        test = found.rivals[0]["test"]
        facts["Test"] = f"A {test}. Its 5% level is divided among the leader's rivals."
    return facts


def markdown(headline: str, findings: Iterable[str], table: Mapping[str, Sequence[str]]) -> str:
    """Short enough for a comment: the table shows its first rows."""
    rows = list(zip(*table.values(), strict=True))
    lines = [f"| {' | '.join(map(_plain, row))} |" for row in (table, *rows[:_MOST_ROWS])]
    lines.insert(1, "|" + " --- |" * len(table))
    blocks = [f"**{_plain(headline)}**", "\n".join(f"- {_plain(text)}" for text in findings)]
    blocks.append("\n".join(lines))
    if len(rows) > _MOST_ROWS:
        blocks.append(f"{_MOST_ROWS} of {len(rows):,} rows are shown.")
    return "\n\n".join(blocks) + "\n"


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", html.escape(re.sub(r"[\r\n]+", " ", text), quote=False))
