"""The metrics that suit a backtest, where the caller names none."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from ..column_names import SCALE
from ..data.availability import fraction_of_zeros
from ..data.forecasts import Forecasts
from ..data.models import MEDIAN, Model
from .measures import Measure
from .metric_names import MetricsArgument, measures, shared_quantiles, with_average

MANY_ZEROS = 1 / 3
_USUAL_LEVEL = 80


def is_intermittent(data: Forecasts) -> bool:
    """With many zeros, absolute errors reward forecasting nothing."""
    return fraction_of_zeros(data) > MANY_ZEROS


def has_scales(data: Forecasts) -> bool:
    if data.history is None or data.history.spans.is_empty():
        return False
    return 2 * data.per_fold(SCALE).count() >= len(data.folds)


def usual_metrics(data: Forecasts, models: Iterable[Model]) -> tuple[str, str]:
    """The metric to rank these models by, and the one for data with many zeros."""
    if not any(model.point for model in models):
        metric = "scaled_wis" if has_scales(data) else "wis"
        return metric, metric
    return ("mase", "rmsse") if has_scales(data) else ("mae", "rmse")


def default_metric(data: Forecasts) -> str:
    usual, for_zeros = usual_metrics(data, data.models.values())
    return for_zeros if is_intermittent(data) else usual


def one_measure(
    data: Forecasts, metric: MetricsArgument | None, *, requested: bool = True
) -> Measure:
    if metric is not None:
        return only_one(measures(data, metric, requested=requested))
    # The default makes do with the quantiles that the models share.
    [usual] = measures(data, default_metric(data), requested=False)
    return with_average(data, usual, requested)


def default_measures(data: Forecasts, metrics: MetricsArgument | None) -> list[Measure]:
    return (
        with_companions(data, one_measure(data, None))
        if metrics is None
        else measures(data, metrics)
    )


def in_units(data: Forecasts, models: Sequence[str]) -> Measure:
    """The error in the actual's units that all these models have: MAE, or else WIS. Pooled."""
    has_points = all(data.models[name].forecast for name in models)
    measure = one_measure(data, "mae" if has_points else "wis", requested=False)
    return replace(measure, average="pooled")


def only_one(found: Sequence[Measure]) -> Measure:
    if len(found) > 1:
        raise ValueError(f"give one metric, not several. Choose from {[m.name for m in found]}.")
    return found[0]


def with_companions(data: Forecasts, first: Measure) -> list[Measure]:
    """A metric, then those that round out the picture: size, lean and the whole distribution."""
    names = ["wape", "pct_bias"]
    if set(shared_quantiles(data)) - {MEDIAN}:
        names.append("wis")
    if any(model.samples for model in data.models.values()):
        names.append("crps")
    if data.levels():
        names.append(f"coverage_{nearest(data.levels()):g}")
    return [first, *(m for m in measures(data, names, requested=False) if m.name != first.name)]


def nearest(levels: Collection[float], wanted: float = _USUAL_LEVEL) -> float:
    return min(levels, key=lambda level: abs(level - wanted))
