"""Writing charts to files that open with no network."""

import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import altair as alt
import jinja2
import vl_convert

from ._drawing.archive import MOST_BYTES, archive
from ._drawing.fitting import fitted, rewrap_subtitles
from ._drawing.panels import Panels
from ._drawing.records import Records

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


def save(chart: alt.TopLevelMixin, path: str | PathLike[str]) -> Path:
    """Write any Altair chart as `.html`, `.png`, `.svg` or `.pdf`, and return the path.

    The HTML holds its own scripts, so it opens with no network. If the export fails, an existing
    file is left untouched. Altair's global theme does not apply: style with `.configure_*`.
    """
    if not isinstance(chart, alt.TopLevelMixin):
        raise TypeError(f"save takes a chart, got {type(chart).__name__}. Make one with tsm.plot.")
    path = Path(path)
    kind = path.suffix.lower()
    if kind not in _FORMATS:
        raise ValueError(
            f"cannot tell the format of {path.name!r}. End it in {', '.join(_FORMATS)}."
        )
    with replacing(path) as draft, alt.theme.enable("default"):
        if kind == ".html":
            figure = figure_of(chart, validate=True)
            draft.write_text(render("chart.html", title=path.stem, figure=figure), "utf-8")
        else:
            chart.save(draft, format=kind[1:], scale_factor=2 if kind == ".png" else 1)  # type: ignore[arg-type]
    return path


def figure_of(chart: alt.TopLevelMixin, *, validate: bool = False) -> dict[str, Any]:
    """What a page needs to draw a chart: its `spec`, and the `archives` of all its series.

    Validating takes as long as building, so it is kept for charts that a caller has handled.
    """
    held: dict[str, Any] = {}
    # For layers of the caller's own; both settings are restored on leaving, as in Altair's `save`.
    with alt.data_transformers.enable("default", max_rows=None), alt.theme.enable("default"):
        spec = fitted(chart.to_dict(validate=validate, context={"datasets": held}))
    datasets: defaultdict[Panels, dict[str, str]] = defaultdict(dict)
    for name, rows in held.items():
        if isinstance(rows, Records) and rows.source is not None:
            datasets[rows.source][name], spec["datasets"][name] = rows.table, []
    # The page has its own dropdowns, and its own words for what it lacks.
    own = {name for panels in datasets for name in panels.params.values()}
    for param in (param for param in spec.get("params", ()) if param["name"] in own):
        param.pop("bind", None)
    rewrap_subtitles(spec, [panels.note for panels in datasets])
    return {
        "spec": spec,
        "archives": [
            archive(panels, MOST_BYTES // len(datasets)) | {"datasets": names}
            for panels, names in datasets.items()
        ],
        "zooms": any(param["name"].startswith("zoom") for param in spec.get("params", ())),
    }


def render(template: str, **content: object) -> str:
    return _PAGES.get_template(template).render(libraries=_libraries(), **content)


@cache
def _libraries() -> str:
    version = ".".join(alt.SCHEMA_VERSION.lstrip("v").split(".")[:2])
    return vl_convert.javascript_bundle(vl_version=version)  # type: ignore[call-arg]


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
