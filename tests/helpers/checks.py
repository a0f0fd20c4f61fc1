"""Small helpers that many tests share."""

from numbers import Real

import polars as pl
import pytest


def close(expected, rel=1e-9, abs=1e-11):
    """Like `pytest.approx`, for lists and dicts that also hold None or text."""
    if isinstance(expected, list | tuple):
        return type(expected)(close(value, rel, abs) for value in expected)
    if isinstance(expected, dict):
        return {key: close(value, rel, abs) for key, value in expected.items()}
    return pytest.approx(expected, rel=rel, abs=abs) if isinstance(expected, Real) else expected


def values(expr, **columns):
    """An expression's result on the given columns, once both engines have agreed on it."""
    frame = pl.DataFrame(columns, strict=False)
    eager = frame.select(expr).to_series().to_list()
    streamed = frame.lazy().select(expr).collect(engine="streaming").to_series().to_list()
    assert streamed == close(eager, abs=0)
    return eager


def value(expr, **columns):
    [only] = values(expr, **columns)
    return only
