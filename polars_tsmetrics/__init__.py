"""Forecast metrics as native Polars expressions. Importing registers the `.tsm` namespace."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from .backtest import Backtest
from .namespace import Metrics, actual

__all__ = ["Backtest", "Metrics", "actual", "plot"]

if TYPE_CHECKING:
    from . import plot
else:

    def __getattr__(name: str) -> ModuleType:
        # Altair takes longer to import than Polars, so it waits until a chart is wanted.
        if name == "plot":
            return importlib.import_module(".plot", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
