"""Forecast metrics as native Polars expressions. Importing registers the `.tsm` namespace."""

from .namespace import Metrics, actual

__all__ = ["Metrics", "actual"]
