"""Forecast metrics as native Polars expressions. Importing registers the `.tsm` namespace."""

import importlib
from typing import TYPE_CHECKING

from ._version import __version__ as __version__
from .namespace import Metrics, actual

__all__ = [
    "Backtest",
    "Benchmark",
    "Gate",
    "Metrics",
    "Model",
    "RunError",
    "ScoreTable",
    "Summary",
    "actual",
    "higher",
    "lower",
    "plot",
]

if TYPE_CHECKING:
    from . import plot
    from .backtest.backtest import Backtest
    from .backtest.benchmark import Benchmark
    from .backtest.data.models import Model
    from .backtest.findings.gate import Gate
    from .backtest.findings.summary import Summary
    from .backtest.measures.functions import higher, lower
    from .backtest.running.collecting import RunError
    from .backtest.score_table import ScoreTable
else:
    _HOMES = {
        "Backtest": ".backtest.backtest",
        "Benchmark": ".backtest.benchmark",
        "RunError": ".backtest.running.collecting",
        "Gate": ".backtest.findings.gate",
        "Summary": ".backtest.findings.summary",
        "ScoreTable": ".backtest.score_table",
        "Model": ".backtest.data.models",
        **dict.fromkeys(["lower", "higher"], ".backtest.measures.functions"),
    }

    def __getattr__(name: str) -> object:
        # NumPy and Altair are slow to import, so they wait until a backtest or a chart is wanted.
        if name in _HOMES:
            return getattr(importlib.import_module(_HOMES[name], __name__), name)
        if name == "plot":
            return importlib.import_module(".plot", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
