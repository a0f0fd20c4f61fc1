"""The measure for a chart of windows, whose caller may give the metric's own arguments."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self, cast

import polars as pl

from ..._expr.columns import columns_read
from ..._expr.view import CATALOGUE, traced
from ..._util.arguments import unknown
from ...namespace import Metrics, actual
from ..data.forecasts import Forecasts
from .defaults import nearest
from .functions import metric_of
from .measures import CustomMetric, Measure
from .metric_names import parse_metrics


def window_measure(
    data: Forecasts, metric: str | CustomMetric, options: Mapping[str, Any]
) -> Measure:
    options = dict(options)
    level = options.pop("level", None)
    if not isinstance(metric, str):
        found = Measure("score", metric_of(metric), function=metric)
        _refuse_whole_columns(metric)
    elif (entry := CATALOGUE.get(metric)) and "interval" in entry.needs:
        levels = data.levels() or [80]
        found = parse_metrics(data, f"{metric}_{level or nearest(levels):g}", requested=False)[0]
    elif entry and {"options", "quantile"} & set(entry.needs):
        # The caller's own arguments apply to the forecast that the chart was given.
        found = Measure(metric, entry)
    else:
        offered = [m.name for m in CATALOGUE.values() if m.windows and (m.floats or m.unit)]
        if not any(metric == name or metric.startswith(f"{name}_") for name in offered):
            raise ValueError(unknown("metric for a window", metric, offered))
        found = parse_metrics(data, metric, requested=False)[0]
    taken = _parameters(found)
    if unexpected := set(options) - set(taken):
        raise TypeError(f"neither the chart nor its metric takes the argument {min(unexpected)!r}.")
    if found.is_builtin and "options" in found.metric.needs and "forecast" not in taken:
        raise ValueError(
            f"{metric} takes no single forecast. Pass a function: lambda y, f: y.{metric}(...)."
        )
    if "quantile" in taken and not found.quantiles and "quantile" not in options:
        raise ValueError(f'{metric} needs quantile=0.9, or write "{metric}_0.9".')
    return replace(found, options=tuple(options.items())).with_inputs(data)


class _StandIn:
    """Offers every metric, and answers with a constant."""

    def weighted(self, _: object) -> Self:
        return self

    def __getattr__(self, name: str) -> Callable[..., pl.Expr]:
        return lambda *args, **kwargs: pl.lit(1.0)


def _refuse_whole_columns(function: CustomMetric) -> None:
    """Only the metrics of `y` see the window. What else a function reads is the whole column."""
    _, call, _ = traced(partial(function, actual("y"), pl.col("f")))
    if call is not None:
        return
    rest = function(cast(Metrics, _StandIn()), pl.col("f"))
    if columns_read(rest) or "len()" in str(rest):
        raise ValueError(
            "this function reads the rows itself, so it would score the whole line and not each "
            "window. Build it from the metrics of y, as in "
            "lambda y, f: y.cost(f, over=0, under=1) / y.count(f)."
        )


def _parameters(measure: Measure) -> list[str]:
    if measure.function:
        return []
    return list(inspect.signature(getattr(Metrics, measure.metric.name)).parameters)
