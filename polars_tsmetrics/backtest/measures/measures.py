"""`Measure`: the one place where a metric is bound to a model's columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from ..._expr.columns import as_list, columns_read
from ..._expr.view import CATALOGUE, Average, Metric, traced
from ..._expr.windows.base import Moving, Whole
from ..._util.arrays import Floats
from ..._util.words import describe
from ...namespace import Metrics
from ..column_names import SCALE, SQUARED_SCALE
from ..data.forecasts import Forecasts
from ..data.models import Model, ends_of

CustomMetric: TypeAlias = Callable[[Metrics, pl.Expr], pl.Expr]


@dataclass(frozen=True)
class Measure:
    """A metric with its arguments and its average: one column of results."""

    name: str
    metric: Metric
    level: float | None = None
    quantiles: tuple[float, ...] = ()
    """The probabilities of the quantiles that it reads."""
    options: tuple[tuple[str, Any], ...] = ()
    """The metric's keyword arguments, which are the same for every model."""
    function: CustomMetric | None = None
    ratios: tuple["Measure", ...] = ()
    """For a derived measure: those whose ratios to the baseline's it averages."""
    average: Average = "mean"
    average_is_explicit: bool = False
    """Whether the caller asked for this average, so that no other may stand in."""

    @property
    def label(self) -> str:
        if self.level is not None:
            return f"{self.metric.label} at {self.level:g}%"
        at_quantile = "quantile" in self.metric.needs and self.quantiles
        return self.metric.label + (f" at {self.quantiles[0]:g}" if at_quantile else "")

    @property
    def components(self) -> tuple["Measure", ...]:
        """What is scored on rows. The last needs the most of them."""
        return self.ratios or (self,)

    @property
    def key(self) -> tuple[str, str]:
        """Tells it from the other measures of one table, their parts and their losses."""
        return self.name, self.metric.name

    @cached_property
    def loss(self) -> "Measure":
        """What tells the better of two forecasts of one series, even where a ratio is undefined."""
        if self.metric.loss is None:
            return self
        metric = replace(CATALOGUE[self.metric.loss], better=self.metric.better)
        options = tuple(option for option in self.options if option[0] in metric.needs)
        return replace(self, metric=metric, options=options)

    @property
    def ideal(self) -> float | None:
        is_promise = self.metric.ideal is None and self.level is not None
        return self.level / 100 if is_promise and self.level else self.metric.ideal

    @property
    def is_two_sided(self) -> bool:
        """Whether its average can miss the ideal on either side."""
        return self.metric.better == "nearer" and self.average != "rank"

    @property
    def is_in_logs(self) -> bool:
        """Whether its distance from perfect is a geometric mean."""
        return self.average == "geometric" and self.metric.better == "lower"

    def require_direction(self) -> None:
        better = self.metric.better
        if better is None or (better == "nearer" and self.ideal is None):
            remedy = 'Put a metric such as "mae" first.'
            if self.function:
                remedy = "Say which way is better: tsm.lower(function) or tsm.higher(function)."
            raise ValueError(f"{self.name!r} cannot rank models, as it has no best value. {remedy}")

    def distance(self, scores: Floats) -> Floats:
        """How far scores are from perfect, so that lower is always better."""
        deviations = self.deviation(scores)
        return np.abs(deviations) if self.metric.better == "nearer" else deviations

    def deviation(self, scores: Floats) -> Floats:
        """The distance, with a sign where a score can miss its ideal on either side."""
        self.require_direction()
        metric = self.metric
        ideal = self.ideal or 0
        if metric.better == "nearer":
            return np.log(scores / ideal) if metric.in_logs else scores - ideal
        return scores if metric.better == "lower" else ideal - scores

    def columns(self, model: Model) -> list[str] | None:
        """The model's columns that it scores; None if the model has none such."""
        names = [model.forecast]
        if self.level is not None:
            names = [model.at(p) for p in ends_of(self.level)]
        elif self.quantiles:
            names = [model.at(p) for p in self.quantiles]
        elif self.is_builtin and "samples" in self.metric.needs:
            names = [model.draws]
        elif "revision" in self.metric.needs:
            names.append(model.before)
        return None if None in names else [name for name in names if name is not None]

    @property
    def is_builtin(self) -> bool:
        return self.function is None

    @property
    def needs_actuals(self) -> bool:
        return "revision" not in self.metric.needs

    def reads(self) -> list[str]:
        """The columns that it takes, beside the actual and the model's own."""
        given = [value for _, value in self.options if isinstance(value, str | pl.Expr)]
        if self.function:
            given.append(self.function(Metrics(pl.lit(0.0)), pl.lit(0.0)))
        return as_list(name for value in given for name in columns_read(value))

    def expression(
        self, actual: pl.Expr, columns: Sequence[pl.Expr], window: Whole | Moving
    ) -> pl.Expr:
        """The score of a model with these `columns`, in a window."""
        # A revision holds the forecast against the one before it, in place of the actual.
        y = Metrics(actual if self.needs_actuals else columns[1], window)
        if self.function:
            score, call, _ = traced(partial(self.function, y, columns[0]))
            if call is None:
                return score
            if call.metric.loss == self.metric.name:
                # This measure is the function's `loss`, as MAE is for a function that gives WAPE.
                return call.again(window, self.metric.name)
            # A function may ignore `y` and start from `pl.col("y").tsm`, which has no window.
            ignores_window = call.view._window is not window and not call.view._window.prefix
            return call.again(window) if ignores_window else score
        method: Callable[..., pl.Expr] = getattr(y, self.metric.name)
        if "quantiles" in self.metric.needs:
            return method(dict(zip(self.quantiles, columns, strict=True)), **dict(self.options))
        return method(*columns[: 1 if self.level is None else 2], **dict(self.options))

    def without_function(self) -> "Measure":
        """Fit to be pickled, once its formula has been taken."""
        return self if self.is_builtin else replace(self, function=_taken)

    def with_inputs(self, data: Forecasts) -> "Measure":
        """Fill in the arguments that the backtest knows, unless they are given."""
        baseline = data.options.baseline
        known = {
            "scale": (data.history and SCALE, "history=, the actuals before the forecasts"),
            "squared_scale": (
                data.history and SQUARED_SCALE,
                "history=, the actuals before the forecasts",
            ),
            "reference": (
                data.direction_reference,
                "history= to find the last known actual, or reference= (0 for returns)",
            ),
            "baseline": (
                baseline and data.models[baseline].forecast,
                "baseline=, the model to beat",
            ),
            "level": (self.level, ""),
            "quantile": (next(iter(self.quantiles), None), ""),
        }
        if data.history is not None and data.history.spans.is_empty():
            _refuse_other_series(data, self.metric.needs)
        options = dict(self.options)
        for need in (need for need in self.metric.needs if need in known and self.is_builtin):
            option = need.removeprefix("squared_")
            (value, wanted) = known[need]
            if options.setdefault(option, value) is None:
                raise ValueError(
                    f"{self.name} needs more input: give Backtest {wanted}. "
                    f"A chart of a frame takes a column as {option}=."
                )
        parts = tuple(part.with_inputs(data) for part in self.ratios)
        return replace(self, options=tuple(options.items()), ratios=parts)


def _refuse_other_series(data: Forecasts, needs: Sequence[str]) -> None:
    if {"scale", "squared_scale"} & set(needs):
        raise ValueError(
            "the history has none of the forecasts' series, such as "
            f"{describe(data.series.select(data.roles.series))}. Give both frames the same ids."
        )


def allow_fallback(measure: Measure) -> Measure:
    """For a few of the rows, on which the average that the caller asked for may not exist."""
    return replace(
        measure, average_is_explicit=False, ratios=tuple(map(allow_fallback, measure.ratios))
    )


def _taken(y: Metrics, f: pl.Expr) -> pl.Expr:
    raise AssertionError("a table's measure is scored by its formula")
