"""One HTML page with a backtest's verdict and the evidence for it."""

from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

from ..._util.words import counted
from ...backtest.findings.finding import method_of
from ...backtest.findings.summary import Summary
from ..export import render, replacing
from .sections import Sections

_QUIET_SECONDS = 0.5


def write_report(summarise: Callable[[], Summary], path: Path, title: str) -> Path:
    """The summary is made only once the path has been checked."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"a report is a web page, but {path.name!r} does not end in .html.")
    with replacing(path) as draft:
        summary = summarise()
        found = summary._evidence
        sections = Sections(summary)
        progress = tqdm(
            sections.in_order(), "Report", 8, leave=False, delay=_QUIET_SECONDS, disable=None
        )
        page = render(
            "report.html",
            title=title,
            facts=[
                counted(len(found.data.models), "model"),
                counted(found.data.n_series, "series"),
            ],
            summary=summary,
            sections=[(heading, parts) for heading, parts in progress if parts],
            left_out=sections.left_out(),
            understood=method_of(found),
        )
        draft.write_text(page, "utf-8")
    return path
