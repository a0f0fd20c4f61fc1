"""Imports run one way: expressions, then Backtest, then charts."""

import re
from pathlib import Path

import polars_tsmetrics

PACKAGE = Path(polars_tsmetrics.__file__).parent
LAYERS = {"backtest": 1, "plot": 2}


def test_no_module_imports_a_later_layer():
    modules = set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}
    imports = [
        (path.relative_to(PACKAGE), imported)
        for path in modules
        for imported in re.findall(r"^from \.+(backtest|plot)\b", path.read_text("utf-8"), re.M)
    ]
    assert imports
    assert [(path, to) for path, to in imports if LAYERS.get(path.parts[0], 0) < LAYERS[to]] == []
