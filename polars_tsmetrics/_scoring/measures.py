"""`Measure`: the one place where a metric is bound to a model's columns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import polars as pl

from .._data.columns import SCALE, SQUARED_SCALE
from .._data.forecasts import Forecasts
from .._data.models import Model, ends_of
from .._expr.columns import to_expr
from .._expr.view import CATALOGUE, Average, Call, Metric, ratio
from .._expr.windows.base import Moving, Whole
from ..namespace import Metrics

CustomMetric: TypeAlias = Callable[[Metrics, pl.Expr], pl.Expr]


@dataclass(frozen=True, eq=False)
class Measure:
    """One column of results."""

    name: str
    metric: Metric
    level: float | None = None
    shares: tuple[float, ...] = ()
    """The quantiles that it reads."""
    options: Mapping[str, Any] = field(default_factory=dict)
    function: CustomMetric | None = None
    parts: tuple["Measure", ...] = ()
    """For a derived measure: those whose ratios to the baseline's it averages."""
    average: Average = "mean"
    insists: bool = False
    """Whether the caller asked for this average, so that no other may stand in."""

    @property
    def label(self) -> str:
        if self.level is not None:
            return f"{self.metric.label} at {self.level:g}%"
        at_share = "quantile" in self.metric.needs and self.shares
        return self.metric.label + (f" at {self.shares[0]:g}" if at_share else "")

    @property
    def leaves(self) -> tuple["Measure", ...]:
        """What is scored on rows. The last needs the most of them."""
        return self.parts or (self,)

    @cached_property
    def loss(self) -> "Measure":
        """What tells the better of two forecasts of one series, even where a ratio is undefined."""
        if self.metric.loss is None:
            return self
        return replace(self, metric=replace(CATALOGUE[self.metric.loss], better=self.metric.better))

    @property
    def ideal(self) -> float | None:
        is_promise = self.metric.ideal is None and self.level is not None
        return self.level / 100 if is_promise and self.level else self.metric.ideal

    def require_direction(self) -> None:
        better = self.metric.better
        if better is None or (better == "nearer" and self.ideal is None):
            remedy = 'Put a metric such as "mae" first.'
            if self.function:
                remedy = "Say which way is better: tsm.lower(function) or tsm.higher(function)."
            raise ValueError(f"{self.name!r} cannot rank models, as it has no best value. {remedy}")

    def distance(self, score: pl.Expr) -> pl.Expr:
        """How far a score is from perfect, so that lower is always better."""
        self.require_direction()
        metric, ideal = self.metric, self.ideal
        if metric.better == "nearer":
            return ((score / ideal).log() if metric.in_logs else score - ideal).abs()
        return score if metric.better == "lower" else (ideal or 0) - score

    def averaged_distance(self, average: pl.Expr) -> pl.Expr:
        return average if self.average == "rank" else self.distance(average)

    def combine(
        self, data: Forecasts, model: str, of: Callable[["Measure", str], pl.Expr]
    ) -> pl.Expr:
        """A model's score, from the scores `of` its leaves."""
        if not self.parts or data.baseline is None:
            return of(self, model)
        ratios = [ratio(of(part, model), of(part, data.baseline)) for part in self.parts]
        return (pl.sum_horizontal(ratios, ignore_nulls=False) / len(ratios)).fill_nan(None)

    def columns(self, model: Model) -> list[str] | None:
        """The model's columns that it scores; None if the model has none such."""
        names = [model.forecast]
        if self.level is not None:
            names = [model.at(share) for share in ends_of(self.level)]
        elif self.shares:
            names = [model.at(share) for share in self.shares]
        elif self.by_name and "samples" in self.metric.needs:
            names = [model.draws]
        elif "revision" in self.metric.needs:
            names.append(model.before)
        return None if None in names else [name for name in names if name is not None]

    def actual(self, data: Forecasts, model: Model) -> str:
        """What the forecast is held against."""
        return model.before if "revision" in self.metric.needs else data.roles.actual

    @property
    def by_name(self) -> bool:
        return self.function is None

    def filled_in(self, data: Forecasts) -> dict[str, Any]:
        """The keyword arguments that are the same for every model."""
        options = dict(self.options)
        for need in self.metric.needs if self.by_name else ():
            if need in ("scale", "squared_scale") and "scale" not in options:
                self._demand(data.known, "history=, the actuals before the forecasts", "scale")
                options["scale"] = SCALE if need == "scale" else SQUARED_SCALE
            elif need in options:
                continue
            elif need == "reference":
                wanted = "history= to find the last known actual, or reference= (0 for returns)"
                options[need] = self._demand(data.reference, wanted, need)
            elif need == "baseline":
                baseline = data.models[data.baseline].forecast if data.baseline else None
                options[need] = self._demand(baseline, "baseline=, the model to beat", need)
            elif need == "level":
                options[need] = self.level
            elif need == "quantile":
                options[need] = self.shares[0]
        return options

    def reads(self, data: Forecasts) -> list[str]:
        """The columns that it takes, beside the actual and the model's own."""
        given = [to_expr(v) for v in self.filled_in(data).values() if isinstance(v, str | pl.Expr)]
        if self.function:
            given.append(self.function(Metrics(pl.lit(0.0)), pl.lit(0.0)))
        return [name for expr in given for name in expr.meta.root_names()]

    def of(
        self,
        data: Forecasts,
        model: Model,
        window: Whole | Moving | None = None,
        read: Callable[[str], pl.Expr] = pl.col,
    ) -> pl.Expr:
        """The model's score in a window; null if it lacks the columns for one."""
        names = self.columns(model)
        if names is None:
            return pl.lit(None, pl.Float64)
        y, columns = Metrics(read(self.actual(data, model)), window or Whole()), [*map(read, names)]
        if self.function:
            score = self.function(y, columns[0])
            call = Call.behind(score)
            is_another = call is not None and call.metric.loss == self.metric.name
            return call.again(y._window, self.metric.name) if call and is_another else score
        method: Callable[..., pl.Expr] = getattr(y, self.metric.name)
        if "quantiles" in self.metric.needs:
            return method(dict(zip(self.shares, columns, strict=True)), **self.filled_in(data))
        return method(*columns[: 1 if self.level is None else 2], **self.filled_in(data))

    def _demand(self, setting: Any, wanted: str, option: str) -> Any:
        if setting is None:
            raise ValueError(
                f"{self.name} needs more input: give Backtest {wanted}. "
                f"A chart of a frame takes a column as {option}=."
            )
        return setting
