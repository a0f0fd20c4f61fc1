"""From the metric names that a caller asks for to one public expression per model."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import polars as pl

from .._arguments import unknown
from .._columns import IntoColumn
from .._view import CATALOGUE, Metric
from ..namespace import Metrics, actual
from .forecasts import Forecasts
from .history import SCALE, SQUARED_SCALE
from .layout import HORIZON, as_list, column

CustomMetric: TypeAlias = Callable[[Metrics, pl.Expr], pl.Expr]
MetricsArgument: TypeAlias = str | Sequence[str] | Mapping[str, str | CustomMetric]

_EXAMPLE = "lambda y, f: y.pinball(f, quantile=0.9)"
OWA = Metric("owa", "OWA", "lower", unit="× baseline")


@dataclass(frozen=True, eq=False)
class Measure:
    """One column of results."""

    name: str
    metric: Metric
    levels: tuple[float, ...] = ()
    custom: CustomMetric | None = None

    def distance(self, score: pl.Expr) -> pl.Expr:
        """How far a score is from perfect, so that lower is always better."""
        ideal = self.metric.ideal
        if self.metric.name == "coverage" and self.levels:
            ideal = self.levels[0] / 100
        if self.metric.better is None or (self.metric.better == "nearer" and ideal is None):
            raise ValueError(
                f"{self.name!r} cannot rank models, as it has no best value. "
                'Put a metric such as "mae" first.'
            )
        if self.metric.name == "model_bias":
            # Twice as many ups is as lopsided as twice as many downs.
            return score.log(math.e).abs()
        if self.metric.better == "nearer":
            return (score - ideal).abs()
        return score if self.metric.better == "lower" else (ideal or 0) - score

    def options(self, data: Forecasts) -> dict[str, IntoColumn]:
        """The keyword arguments that are the same for every model."""
        options: dict[str, IntoColumn] = {}
        for need in () if self.custom else self.metric.needs:
            if need in ("scale", "squared_scale"):
                self._demand(data.history, "history=, the actuals before the forecasts")
                options["scale"] = SCALE if need == "scale" else SQUARED_SCALE
            elif need == "reference":
                wanted = "history= to find the last known actual, or reference= (0 for returns)"
                options[need] = self._demand(data.reference, wanted)
            elif need == "baseline":
                options[need] = self._demand(data.baseline, "baseline=, the model to beat")
            elif need == "level":
                options[need] = self.levels[0]
        return options

    def _demand(self, setting: Any, wanted: str) -> Any:
        if setting is None:
            raise ValueError(f"{self.metric.name} needs more input: give Backtest {wanted}.")
        return setting


def measures(data: Forecasts, metrics: MetricsArgument) -> list[Measure]:
    if callable(metrics) or any(map(callable, metrics)):
        raise TypeError(f'a function needs a name: pass {{"q90": {_EXAMPLE}}} as the metrics.')
    asked = metrics if isinstance(metrics, Mapping) else {name: name for name in as_list(metrics)}
    if not asked:
        raise ValueError('no metric was asked for. Pass names, such as ["mae", "smape"].')
    found: list[Measure] = []
    for name, metric in asked.items():
        found += (
            _named(data, name, metric) if isinstance(metric, str) else [_custom(data, name, metric)]
        )
    return list({measure.name: measure for measure in found}.values())


def custom_metric(function: CustomMetric) -> Metric:
    """The catalogue's entry for what a function returns; if there is none, lower is better."""
    made = function(actual("y"), pl.col("f"))
    if not isinstance(made, pl.Expr):
        raise TypeError(f"a metric's function must return an expression, as {_EXAMPLE} does.")
    name = made.meta.output_name(raise_if_undetermined=False)
    return CATALOGUE.get(name or "", Metric("score", "Score", "lower"))


def _custom(data: Forecasts, name: str, function: CustomMetric) -> Measure:
    metric = replace(custom_metric(function), name="custom", label=name, unit="")
    score = function(actual(data.layout.actual), column(data.models[0]))
    trial = data.rows([HORIZON]).group_by(group=pl.lit(0)).agg(score=score).collect_schema()
    if isinstance(trial["score"], pl.List):
        raise ValueError(f"metric {name!r} gives a value per row. Reduce it, as with .mean().")
    return Measure(name, metric, custom=function)


def _named(data: Forecasts, name: str, asked: str) -> list[Measure]:
    if asked == OWA.name:
        return [Measure(name, OWA)]
    at_level = re.fullmatch(r"(.+)_(\d+(\.\d+)?)", asked)
    metric = CATALOGUE.get(at_level[1] if at_level else asked)
    if metric is None or (at_level and "interval" not in metric.needs):
        offered = [m.name for m in CATALOGUE.values() if m.windows and "options" not in m.needs]
        raise ValueError(unknown("metric", asked, [*offered, OWA.name]))
    if not metric.windows:
        raise ValueError(
            f"{asked} reads one sequence in time order, which pooled folds are not. Use it as an "
            f'expression: pl.col("y").tsm.{asked}(...).over(series, order_by=time).'
        )
    if "options" in metric.needs:
        raise ValueError(
            f"{asked} takes arguments that Backtest cannot fill in. "
            f'Pass a function: {{"{asked}": lambda y, f: y.{asked}(f, ...)}}.'
        )
    if not {"interval", "quantiles"} & set(metric.needs):
        return [Measure(name, metric)]
    levels = data.levels()
    if not levels:
        raise ValueError(
            f"{asked} needs intervals, and no model has any. "
            f'Add columns such as "{data.models[0]}-lo-80" and "{data.models[0]}-hi-80".'
        )
    if "quantiles" in metric.needs:
        return [Measure(name, metric, _quantile_levels(data, asked))]
    if not at_level:
        return [Measure(f"{name}_{level:g}", metric, (level,)) for level in levels]
    if float(at_level[2]) not in levels:
        raise ValueError(unknown("metric", asked, [f"{metric.name}_{level:g}" for level in levels]))
    return [Measure(name, metric, (float(at_level[2]),))]


def _quantile_levels(data: Forecasts, asked: str) -> tuple[float, ...]:
    """Scores over different quantiles cannot be compared, so a fair test uses the shared ones."""
    if not data.common_rows:
        return tuple(data.levels())
    offered = [set(data.layout.intervals(model)) for model in data.models]
    shared = set.intersection(*filter(None, offered))
    if not shared:
        raise ValueError(
            f"{asked} cannot compare models that share no interval level. "
            'Forecast the same levels, or pass rows="own" to score each on its own.'
        )
    return tuple(sorted(shared))


def one_measure(data: Forecasts, metric: MetricsArgument | None) -> Measure:
    found = measures(data, metric or ("mae" if data.history is None else "mase"))
    if len(found) > 1:
        raise ValueError(f"give one metric, not several. Choose from {[m.name for m in found]}.")
    return found[0]
