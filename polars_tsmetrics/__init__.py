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
    from ._data.models import Model
    from ._findings.gate import Gate
    from ._findings.summary import Summary
    from ._forecasting.collecting import RunError
    from ._scoring.functions import higher, lower
    from .backtest import Backtest
    from .benchmark import Benchmark
    from .score_table import ScoreTable
else:
    _HOMES = {
        "Backtest": ".backtest",
        "Benchmark": ".benchmark",
        "RunError": "._forecasting.collecting",
        "Gate": "._findings.gate",
        "Summary": "._findings.summary",
        "ScoreTable": ".score_table",
        "Model": "._data.models",
        **dict.fromkeys(["lower", "higher"], "._scoring.functions"),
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
