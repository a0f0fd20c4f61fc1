"""One HTML page with a Backtest's verdict and the evidence for it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

from .._data.columns import CUTOFF
from .._data.forecasts import Forecasts
from .._expr.words import counted
from .._findings.summary import Evidence, Summary
from .._inference.axes import Across
from .._ingest.description import size_of, understood
from .._scoring.grouping import ByArgument
from .._scoring.names import MetricsArgument
from ..plot.export import render, replacing
from . import tables, terms
from .faults import Faults
from .sections import Section, Sections

_QUIET_SECONDS = 0.5


def write_report(
    data: Forecasts,
    path: Path,
    metric: MetricsArgument | None,
    by: ByArgument,
    title: str,
    across: Across | None,
) -> Path:
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"a report is a web page, but {path.name!r} does not end in .html.")
    progress = tqdm(desc="Report", leave=False, delay=_QUIET_SECONDS, disable=None, unit="part")
    # Building charts holds the interpreter, so the slowest numbers are made beside it.
    with replacing(path) as draft, progress, ThreadPoolExecutor(1) as background:
        found = Evidence.of(data, metric, by, across)
        summary, first_half = Summary(found), Sections(found, background)
        parts, findings = first_half.in_order(), summary.findings
        if found.verdict.leader:
            second_half = Faults(found, first_half.content, background)
            parts += second_half.in_order()
            findings = [*findings[:-1], *second_half.findings, findings[-1]]
        progress.total, sections = len(parts), list[Section | None]()
        # The last section needs nothing from the background.
        for part in reversed(parts):
            sections.insert(0, part())
            progress.update()
        rivals = found.verdict.rivals
        page = render(
            "report.html",
            title=title,
            facts=_facts(data),
            headline=summary.headline,
            findings=findings,
            sections=filter(None, sections),
            left_out=tables.left_out(found.losses) if len(found.losses.table) else None,
            understood=understood(data)
            | terms.method_of(data, found.measure, rivals[0].test if rivals else ""),
        )
        draft.write_text(page, "utf-8")
    return path


def _facts(data: Forecasts) -> list[str]:
    cutoffs = counted(data.folds[CUTOFF].n_unique(), "cutoff")
    return [
        size_of(data),
        counted(len(data.models), "model"),
        *[cutoffs] * (data.roles.fold_column is not None),
    ]
