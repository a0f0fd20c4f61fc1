"""Metrics of a caller's own."""

import inspect
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import polars as pl

from ..._expr.view import Metric, traced
from ...namespace import Metrics, actual
from .measures import CustomMetric

EXAMPLE = "lambda y, f: y.pinball(f, quantile=0.9)"


@dataclass(frozen=True)
class _Directed:
    function: CustomMetric
    better: Literal["lower", "higher"]

    def __call__(self, y: Metrics, f: pl.Expr) -> pl.Expr:
        return self.function(y, f)


def lower(function: CustomMetric) -> CustomMetric:
    """Say that a lower score is better, so that a metric of your own can rank and compare models.

    A function that returns one of this package's metrics unchanged needs no such wrapper.

    Args:
        function: Takes `y`, which offers the metrics, and the forecast's column `f`.

    Examples:
        >>> from polars_tsmetrics import Backtest
        >>> cost = lower(lambda y, f: 3 * y.mae(f) + y.bias(f))
        >>> cv = pl.DataFrame({"ds": [1], "y": [5], "high": [6], "low": [4]})
        >>> Backtest(cv).leaderboard({"cost": cost})["model"].to_list()
        ['low', 'high']
    """
    return _Directed(function, "lower")


def higher(function: CustomMetric) -> CustomMetric:
    """Say that a higher score is better, so that a metric of your own can rank models.

    Args:
        function: Takes `y`, which offers the metrics, and the forecast's column `f`.

    Examples:
        >>> import polars_tsmetrics as tsm
        >>> accuracy = higher(lambda y, f: 100 - y.wape(f))
        >>> cv = pl.DataFrame({"ds": [1], "y": [10], "far": [5], "near": [9]})
        >>> tsm.Backtest(cv).leaderboard({"accuracy": accuracy})["model"].to_list()
        ['near', 'far']
    """
    return _Directed(function, "higher")


def metric_of(function: CustomMetric) -> Metric:
    """What is known of a function's result: all, if it is a catalogue metric unchanged."""
    try:
        inspect.signature(getattr(function, "function", function)).bind("y", "f")
    except TypeError:
        raise TypeError(f"a metric is a name, or a function such as {EXAMPLE}.") from None
    try:
        made, call, calls = traced(partial(function, actual("y"), pl.col("f")))
    except TypeError as error:
        if "Metrics" not in str(error):
            raise
        raise TypeError(
            f"in a metric's function, y offers the metrics, as in {EXAMPLE}. For arithmetic, name "
            'the actual\'s column: lambda y, f: (f - pl.col("y")).abs().mean().'
        ) from None
    if not isinstance(made, pl.Expr):
        raise TypeError(f"a metric's function must return an expression, as {EXAMPLE} does.")
    pools = bool(calls) and all(each.metric.average == "pooled" for each in calls)
    metric = (
        call.metric
        if call
        else Metric("score", "Score", None, reads="group", average="pooled" if pools else "mean")
    )
    if not isinstance(function, _Directed) or function.better == metric.better:
        return metric
    return replace(
        metric,
        better=function.better,
        ideal=0 if function.better == "lower" else None,
        in_logs=False,
        loss=None,
    )
