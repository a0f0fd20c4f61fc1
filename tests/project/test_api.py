"""What `help` and a type checker show of the public names."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

import polars_tsmetrics as tsm
from polars_tsmetrics._expr.view import CATALOGUE
from polars_tsmetrics.backtest.ingest.settings import LongSettings
from polars_tsmetrics.plot.time_charts import MetricOptions

CLASSES = [tsm.Metrics, tsm.Backtest, tsm.ScoreTable, tsm.Benchmark, tsm.Summary, tsm.Gate]
PUBLIC = [
    *(m for own in CLASSES for n, m in inspect.getmembers(own, inspect.isroutine) if n[0] != "_"),
    *(getattr(tsm.plot, name) for name in tsm.plot.__all__),
    *[tsm.actual, tsm.lower, tsm.higher, tsm.Backtest, tsm.Benchmark, tsm.Model],
]


@pytest.mark.parametrize("function", PUBLIC, ids=lambda function: function.__qualname__)
def test_a_docstring_has_every_argument_and_an_example(function):
    text = inspect.getdoc(function)
    names = set(inspect.signature(function).parameters) - {"self"}
    assert ">>> " in text and [name for name in names if f"{name}: " not in text] == []


def test_the_typed_keywords_are_those_that_are_passed_on():
    arguments = set(inspect.signature(tsm.Backtest).parameters) - {"forecasts", "history"}
    assert set(LongSettings.__annotations__) == arguments
    methods = (getattr(tsm.Metrics, name) for name, metric in CATALOGUE.items() if metric.windows)
    parameters = (p for method in methods for p in inspect.signature(method).parameters.values())
    keywords = {p.name for p in parameters if p.kind is p.KEYWORD_ONLY}
    assert {*MetricOptions.__annotations__, "reference"} == keywords


def test_a_misspelt_keyword_fails_the_type_checker():
    pytest.importorskip("mypy")
    program = """
import polars as pl
import polars_tsmetrics as tsm
df = pl.DataFrame()
tsm.Backtest.run(df, horizon=1, season_length=7, seasn=7)
tsm.Backtest.from_long(df, issued="made", isued="made")
tsm.plot.windowed_error(df, "f", 7, "pinball", quantile=0.9, quantil=0.9)
tsm.plot.dashboard(df, "f", 7, "mase", scale="s", scal="s")
"""
    # Without the libraries that the package imports, the check takes a tenth of the time.
    options = [
        "--config-file=",
        "--no-site-packages",
        "--ignore-missing-imports",
        "--follow-imports=silent",
    ]
    command = [sys.executable, "-m", "mypy", *options, f"--cache-dir={os.devnull}", "-c", program]
    found = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert found.stdout.count("error:") == found.stdout.count("Unexpected keyword argument") == 4
