"""Each part of the package imports only those above it."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

import polars_tsmetrics

PACKAGE = Path(polars_tsmetrics.__file__).parent
LAYERS = [
    "_version", "_util", "_expr", "metrics", "namespace", "backtest.column_names",
    "backtest.calendar", "backtest.data", "backtest.ingest", "backtest.editing",
    "backtest.aggregate", "backtest.measures", "backtest.statistics", "backtest.scoring",
    "backtest.inference", "backtest.diagnosis", "backtest.learning", "backtest.running",
    "backtest.tasks", "backtest.findings", "plot", "backtest.score_table", "backtest.backtest",
    "backtest.benchmark",
]  # fmt: skip


def part_of(module):
    _, wing, room, *_ = [*module.split("."), "", ""]
    return f"{wing}.{room}" if wing == "backtest" else wing


def layer(module):
    return LAYERS.index(part_of(module)) if part_of(module) in LAYERS else -1


def module_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)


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
    assert upward_imports(source, "polars_tsmetrics.metrics.point") == ["plot"]


def test_there_is_no_import_cycle():
    found = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        module = module_of(path)
        found += [(module, later) for later in upward_imports(path.read_text("utf-8"), module)]
    assert found == []


def test_every_part_has_its_layer_and_the_docs_list_them_in_order():
    parts = {part_of(module_of(path)) for path in PACKAGE.rglob("*.py")}
    assert parts - {"__init__", "backtest.__init__"} == set(LAYERS)
    page = (Path(__file__).parents[2] / "docs" / "contributing.md").read_text("utf-8")
    table = page.split("| In `polars_tsmetrics/`")[1].split("\n\n")[0]
    rows = [line.split("|")[1] for line in table.splitlines()[1:]]
    listed = re.findall(r"`([\w/]+?)(?:/|\.py)`", "".join(rows))
    assert [name.replace("/", ".") for name in listed] == LAYERS


def test_no_two_files_have_one_name():
    names = [path.name for path in PACKAGE.rglob("*.py") if path.name != "__init__.py"]
    assert len(set(names)) == len(names)


def test_the_charts_know_the_backtest_through_one_module():
    readers = set()
    for path in PACKAGE.glob("plot/**/*.py"):
        found = imports(path.read_text("utf-8"), module_of(path))
        if any(".backtest." in name for name in found):
            readers.add(path.relative_to(PACKAGE / "plot").parts[0])
    assert readers == {"_chart_data.py", "_report"}


def test_no_test_module_imports_another():
    sources = [path.read_text("utf-8") for path in Path(__file__).parents[1].rglob("*.py")]
    assert [s for s in sources if re.search(r"^from \S*\btest_\w+ import", s, re.MULTILINE)] == []
