"""Writing charts to files that open with no network."""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import altair as alt
import jinja2
import vl_convert
from altair.utils.schemapi import debug_mode

from ._drawing.archive import MOST_BYTES, archive
from ._drawing.records import Records
from ._drawing.short_names import field
from ._drawing.theme import Spec, fit_to_page, styled, widen
from ._drawing.time_chart import TimeChart

_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
# Jinja's `tojson` writes "<" as \u003c, so no name in the data can end a script.
_PAGES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_FORMATS = (".html", ".png", ".svg", ".pdf")
_VEGA_LITE: Any = ".".join(alt.SCHEMA_VERSION.lstrip("v").split(".")[:2])


def save(chart: alt.TopLevelMixin, path: str | PathLike[str]) -> Path:
    """Write any Altair chart as `.html`, `.png`, `.svg` or `.pdf`, and return the path.

    The HTML holds its own scripts, so it opens with no network. If the export fails, an existing
    file is left untouched. The file has this package's style underneath the chart's own
    `.configure_*`. Altair's global theme does not apply.

    Args:
        chart: A chart of this package, or any other Altair chart.
        path: Where to write. Its ending sets the format.

    Examples:
        >>> import tempfile
        >>> import polars as pl
        >>> import polars_tsmetrics as tsm
        >>> df = pl.DataFrame({"ds": range(4), "y": [1, -2, 3, 1], "yhat": [2, -1, 1, -1]})
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     tsm.plot.save(tsm.plot.prediction(df, "yhat"), f"{folder}/chart.html").name
        'chart.html'
    """
    if not isinstance(chart, alt.TopLevelMixin):
        raise TypeError(f"save takes a chart, got {type(chart).__name__}. Make one with tsm.plot.")
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in _FORMATS:
        raise ValueError(
            f"cannot tell the format of {path.name!r}. End it in {', '.join(_FORMATS)}."
        )
    with replacing(path) as draft:
        if suffix == ".html":
            figure = figure_of(chart, validate=True)
            draft.write_text(render("chart.html", title=path.stem, figure=figure), "utf-8")
            return path
        spec = styled(_spec_of(chart, validate=True))
        widen(spec)
        if suffix == ".png":
            draft.write_bytes(vl_convert.vegalite_to_png(spec, _VEGA_LITE, scale=2))
        elif suffix == ".pdf":
            draft.write_bytes(vl_convert.vegalite_to_pdf(spec, _VEGA_LITE))
        else:
            draft.write_text(vl_convert.vegalite_to_svg(spec, _VEGA_LITE), "utf-8")
    return path


def figure_of(
    chart: alt.TopLevelMixin, palette: Sequence[str] = (), *, validate: bool = False
) -> dict[str, Any]:
    """What a page needs to draw a chart: its `spec`, and the `archives` of all its series.

    The `palette` has the colours of the legend's names, in their alphabetical order.
    Validating takes as long as building, so it is kept for charts that a user has handled.
    """
    spec = _spec_of(chart, validate=validate)
    # The table behind each dataset, for each chart over time.
    sources: dict[TimeChart, dict[str, str]] = {}
    for name, rows in spec.get("datasets", {}).items():
        if isinstance(rows, Records) and rows.source is not None:
            sources.setdefault(rows.source, {})[name] = rows.table
            spec["datasets"][name] = []
    # The page has its own dropdowns, and its own words for what it lacks.
    dropdowns = {param.name for source in sources for param in source.dropdowns.values()}
    for param in spec.get("params", ()):
        if param["name"] in dropdowns:
            param.pop("bind", None)
    text = json.dumps(spec | {"datasets": None})
    for name, rows in spec.get("datasets", {}).items():
        if unused := {own for own in getattr(rows, "spare", ()) if not _is_used(own, text)}:
            spec["datasets"][name] = [{k: row[k] for k in row if k not in unused} for row in rows]
    archives = []
    for source, datasets in sources.items():
        used = [name for name in source.shown.data.other_columns if _is_used(name, text)]
        archives.append(archive(source, used, MOST_BYTES // len(sources)) | {"datasets": datasets})
    fit_to_page(spec, [line for source in sources for line in source.own_notes])
    return {
        "spec": styled(spec, palette),
        "archives": archives,
        "zooms": '"bind": "scales"' in text,
    }


def render(template: str, **content: object) -> str:
    return _PAGES.get_template(template).render(libraries=_libraries(), **content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft file that takes the place of `path` only once it is complete."""
    target = path.expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"the folder {str(path.parent)!r} does not exist. Create it first.")
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        yield draft
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _spec_of(chart: alt.TopLevelMixin, *, validate: bool) -> Spec:
    # A user's layer may have many rows. All settings are restored on leaving.
    # In its debug mode, Altair also validates each part that it copies on the way.
    with (
        alt.data_transformers.enable("default", max_rows=None),
        alt.theme.enable("default"),
        debug_mode(False),
    ):
        return chart.to_dict(validate=validate)


def _is_used(column: str, spec: str) -> bool:
    """Whether a spec names a column, so that a page holds no other data than it draws."""
    spellings = {re.escape(json.dumps(name)[1:-1]) for name in (column, field(column))}
    return any(re.search(rf"""(["']|datum\.){name}(?!\w|":)""", spec) for name in spellings)


@cache
def _libraries() -> str:
    return vl_convert.javascript_bundle(vl_version=_VEGA_LITE)  # type: ignore[call-arg]
