"""Each part of the package imports only those above it."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

import polars_tsmetrics

PACKAGE = Path(polars_tsmetrics.__file__).parent
LAYERS = [
    "_version", "_expr", "metrics", "namespace", "_arrays", "_calendar", "_data", "_ingest",
    "_aggregate", "_scoring", "_inference", "_forecasting", "_findings", "_chart_data", "plot",
    "_report", "score_table", "backtest", "benchmark",
]  # fmt: skip


def layer(module):
    part = [*module.split("."), ""][1]
    return LAYERS.index(part) if part in LAYERS else -1


def imports(source, module):
    """What a module imports of the package: anywhere in it, by a relative or an absolute name."""
    found = []
    tree = ast.parse(source)
    tree.body = [n for n in tree.body if not ast.unparse(n).startswith("if TYPE_CHECKING:")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            found += [f"{base}.{alias.name}" for alias in node.names]
    return [name for name in found if name.startswith(f"{PACKAGE.name}.")]


def upward_imports(source, module):
    return [LAYERS[layer(name)] for name in imports(source, module) if layer(name) > layer(module)]


@pytest.mark.parametrize(
    "source",
    [
        "from ..plot import style",
        "from .. import plot",
        "def f():\n    from ..plot.style import INK",
        "import polars_tsmetrics.plot.style",
        "if True:\n    from polars_tsmetrics import plot",
    ],
)
def test_every_spelling_of_an_import_is_seen(source):
    assert upward_imports(source, "polars_tsmetrics._data.runs") == ["plot"]


def test_there_is_no_import_cycle():
    found = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        found += [(module, later) for later in upward_imports(path.read_text("utf-8"), module)]
    assert found == []


def test_every_part_has_its_layer_and_the_docs_list_them_in_order():
    parts = {path.stem for path in PACKAGE.iterdir() if path.is_dir() or path.suffix == ".py"}
    assert parts - {"__init__", "__pycache__"} == set(LAYERS)
    page = (Path(__file__).parents[1] / "docs" / "contributing.md").read_text("utf-8")
    rows = [line.split("|")[1] for line in page.splitlines() if line.startswith("| `")][4:]
    assert re.findall(r"`(\w+)(?:/|\.py)`", "".join(rows)) == LAYERS


def test_the_charts_know_the_core_through_one_private_module():
    parts = set()
    for path in PACKAGE.glob("plot/**/*.py"):
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        parts |= {LAYERS[layer(name)] for name in imports(path.read_text("utf-8"), module)}
    assert parts == {"_expr", "namespace", "_chart_data", "plot"}
