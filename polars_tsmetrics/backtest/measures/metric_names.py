"""From the metrics that a caller asks for to `Measure`s."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import polars as pl

from ..._expr.view import CATALOGUE, Metric, call_text
from ..._util.arguments import unknown
from ..._util.words import listed
from ...namespace import Metrics
from ..data.forecasts import Forecasts
from ..data.models import MEDIAN, Model, ends_of, exact, probabilities_of
from ..ingest.checks import refuse_few_shared_rows
from .functions import metric_of
from .measures import CustomMetric, Measure

MetricsArgument: TypeAlias = (
    str | CustomMetric | Sequence[str | CustomMetric] | Mapping[str, str | CustomMetric]
)

_OWA = Metric(
    "owa",
    "OWA",
    "lower",
    unit="× baseline",
    gloss="the mean of sMAPE and MASE, each as a multiple of the baseline's",
)
_DERIVED = {"owa": (_OWA, ("smape", "mase"))}
# Catalogue metrics, held against the forecast from the cutoff before in place of the actual.
REVISIONS = {
    "revision": replace(
        CATALOGUE["mae"],
        label="Revision",
        needs=("revision",),
        gloss="how far the forecast of one date moves from one cutoff to the next",
    ),
    "scaled_revision": replace(
        CATALOGUE["mase"],
        label="Scaled revision",
        needs=("revision", "scale"),
        gloss="how far the forecast of one date moves from one cutoff to the next, as a multiple "
        "of the naive error",
    ),
}


# What other tools' names stand for here. Some differ by a factor, so they are no aliases.
_ELSEWHERE = {
    "sql": "'scaled_wis'",
    "mql": "half of 'wis'",
    "mqloss": "half of 'wis'",
    "scaled_mqloss": "half of 'scaled_wis'",
    "scaled_crps": "'wql'",
    "mean_wquantileloss": "'wql'",
    "quantile_loss": "'pinball'",
    "scaled_quantile_loss": "'scaled_pinball'",
    "spl": "'scaled_pinball'",
    "nd": "'wape', over 100",
    "wmape": "'wape'",
    "rmae": "'relative_mae'",
    "me": "'bias', up to its sign",
    "medae": "'mdae'",
    "service_level": "'calibration', with its quantile: 'calibration_0.95'",
    "picp": "'coverage'",
    "interval_score": "'winkler'",
}


def measures(data: Forecasts, metrics: MetricsArgument, *, requested: bool = True) -> list[Measure]:
    """Metrics that nobody `requested` keep their own average, and make do with what is shared."""
    return [
        measure.with_inputs(data) for measure in parse_metrics(data, metrics, requested=requested)
    ]


def parse_metrics(data: Forecasts, metrics: MetricsArgument, *, requested: bool) -> list[Measure]:
    """As `measures`, before the backtest's scales, baseline and reference are filled in."""
    if isinstance(metrics, Mapping):
        named = list(metrics.items())
    else:
        each = [metrics] if isinstance(metrics, str | pl.Expr) or callable(metrics) else metrics
        named = [(m if isinstance(m, str) else metric_of(m).name, m) for m in each]
    if not named:
        raise ValueError('no metric was asked for. Pass names, such as ["mae", "smape"].')
    found: dict[str, Measure] = {}
    for name, metric in named:
        if isinstance(metric, str):
            made = _named(data, name, metric, requested)
        else:
            made = [_custom(name, metric)]
        for measure in made:
            if measure.name in found and (measure.function or found[measure.name].function):
                raise ValueError(
                    f"two metrics are named {name!r}. Pass a dict that gives each its own name."
                )
            found[measure.name] = with_average(data, measure, requested)
    for measure in found.values() if requested else ():
        if measure.level is not None or measure.quantiles or "samples" in measure.metric.needs:
            given = [m for m in data.models.values() if not m.lineage.has_learnt_quantiles]
            own = {model.name: names for model in given if (names := measure.columns(model))}
            refuse_few_shared_rows(data, own)
    return list(found.values())


def with_average(data: Forecasts, measure: Measure, requested: bool) -> Measure:
    given = data.options.average if requested else None
    average = given or measure.metric.average
    if average == "pooled" and data.options.weight is not None:
        average = "mean"
    parts = tuple(
        replace(part, average=average, average_is_explicit=bool(given)) for part in measure.ratios
    )
    return replace(measure, average=average, average_is_explicit=bool(given), ratios=parts)


def _custom(name: str, function: CustomMetric) -> Measure:
    metric = metric_of(function)
    return Measure(
        name, metric if name == metric.name else replace(metric, label=name), function=function
    )


def _named(data: Forecasts, name: str, written: str, requested: bool) -> list[Measure]:
    if written in _DERIVED:
        derived, parts = _DERIVED[written]
        if data.options.baseline is None or data.history is None:
            raise ValueError(
                f"{written} needs more input: give Backtest both baseline= and history=."
            )
        return [Measure(name, derived, ratios=tuple(Measure(name, CATALOGUE[p]) for p in parts))]
    metric, numbers = _look_up(written)
    if "revision" in metric.needs and data.has_one_fold_per_series:
        raise ValueError(
            f"{written} needs forecasts of one target from several cutoffs, but each series has "
            "one fold. Add folds that overlap, or choose another metric."
        )
    if "samples" in metric.needs and not any(model.samples for model in data.models.values()):
        raise ValueError(
            f'{written} needs samples, and no model has any. For quantiles use "wis"; for a List '
            "column or a column per draw, pass models=[tsm.Model(samples=...)]."
        )
    if numbers and metric.name == "calibration":
        # Without a quantile it scores the point forecast, and has no ideal.
        _require_quantiles(data, written, metric, requested)
        measure = Measure(name, replace(metric, ideal=numbers[0]), quantiles=(numbers[0],))
        return [_require_a_model(data, written, measure)]
    if not {"interval", "quantile", "quantiles"} & set(metric.needs):
        return [Measure(name, metric)]
    _require_quantiles(data, written, metric, requested)
    if "quantiles" in metric.needs:
        named = {MEDIAN, *(p for level in numbers for p in ends_of(level))}
        chosen = tuple(sorted(named)) if numbers else _quantiles_to_score(data, written, requested)
        return [_require_a_model(data, written, Measure(name, metric, quantiles=chosen))]

    def at(name: str, number: float) -> Measure:
        if "interval" in metric.needs:
            return Measure(name, metric, level=number)
        return Measure(name, metric, quantiles=(number,))

    if numbers:
        return [_require_a_model(data, written, at(name, numbers[0]))]
    return [at(f"{name}_{number:g}", number) for number in _offered(data, metric)]


def _offered(data: Forecasts, metric: Metric) -> list[float]:
    """The models' levels for a metric of intervals, and otherwise their quantiles."""
    if "interval" in metric.needs:
        return data.levels()
    return probabilities_of(data.models.values())


def _look_up(written: str) -> tuple[Metric, list[float]]:
    """The metric behind a name such as "mae" or "coverage_80", and the numbers that follow it."""
    known = CATALOGUE | REVISIONS
    split = re.fullmatch(r"(.*?)((?:_\d+(?:\.\d+)?)*)", written, re.DOTALL)
    stem, numbers = (split[1], split[2].split("_")[1:]) if split else (written, [])
    metric = known.get(stem)
    needs = metric.needs if metric else ()
    most = 99 if "quantiles" in needs else int("interval" in needs or "quantile" in needs)
    if stem == "calibration":
        most = 1
    if metric is None and (ours := _ELSEWHERE.get(stem.lower())):
        raise ValueError(f"unknown metric {written!r}. What other tools mean by it is {ours}.")
    if metric is None or len(numbers) > most:
        offered = [name for name, entry in known.items() if entry.by_name]
        raise ValueError(unknown("metric", written, [*offered, *_DERIVED]))
    if not metric.by_name:
        raise ValueError(_why_not_by_name(metric))
    return metric, [exact(float(number)) for number in numbers]


def _why_not_by_name(metric: Metric) -> str:
    method = getattr(Metrics, metric.name)
    if metric.pools:
        return (
            f"{metric.name} takes arguments that Backtest cannot fill in. Pass a function: "
            f'{{"{metric.name}": lambda y, f: y.{call_text(method, "f")}}}.'
        )
    call = call_text(method, "model")
    return (
        f"{metric.name} reads one sequence in time order, but a backtest scores the rows of many "
        f'folds together. Use it as an expression on to_frame(): pl.col("y").tsm.{call}'
        ".over(series, order_by=time)."
    )


def _require_quantiles(data: Forecasts, written: str, metric: Metric, requested: bool) -> None:
    offered = _offered(data, metric)
    # Once some summed model has quantiles, those that lost theirs count as point forecasts.
    if requested and not (offered and data.summed):
        for model in data.models.values():
            if why := model.lineage.why_no_quantiles:
                raise ValueError(f"{written} needs quantiles, but {why}")
    first = next(iter(data.models))
    if not offered:
        kind = "intervals" if "interval" in metric.needs else "quantiles"
        message = (
            f'{written} needs {kind}, and no model has any. Add columns such as "{first}-lo-80" '
            f'and "{first}-hi-80", or name yours with models=[tsm.Model(...)].'
        )
        if "quantile" in metric.needs:
            message += f" Pass a function for a point forecast: lambda y, f: y.{metric.name}(...)."
        raise ValueError(message)


def _require_a_model(data: Forecasts, written: str, measure: Measure) -> Measure:
    inside = all(0 < p < 1 for p in (*measure.quantiles, *ends_of(measure.level or 0)))
    if inside and any(map(measure.columns, data.models.values())):
        return measure
    is_quantile = measure.level is None and "quantiles" not in measure.metric.needs
    offered = probabilities_of(data.models.values()) if is_quantile else data.levels()
    raise ValueError(unknown("metric", written, [f"{measure.metric.name}_{n:g}" for n in offered]))


def shared_quantiles(data: Forecasts) -> list[float]:
    """The quantiles that all models with any have. Samples give every one."""
    fixed = [model for model in data.models.values() if model.quantiles and not model.samples]
    return [
        q
        for q in probabilities_of(data.models.values())
        if all(_has_quantile(data, model, q) for model in fixed)
    ]


def _has_quantile(data: Forecasts, model: Model, q: float) -> bool:
    """A learnt quantile that still waits for enough errors on every row does not count."""
    if model.lineage.has_learnt_quantiles and q in model.quantiles:
        return data.read([model.quantiles[q]]).to_series().count() > 0
    return q in model.probabilities


def _quantiles_to_score(data: Forecasts, written: str, requested: bool) -> tuple[float, ...]:
    """Scores over different quantiles cannot be compared."""
    having = [model for model in data.models.values() if model.quantiles or model.samples]
    shared = shared_quantiles(data)
    lost = [q for q in probabilities_of(having) if q not in shared]
    usual = [q for q in lost if 2 * sum(m.at(q) is not None for m in having) >= len(having)]
    if shared and not (requested and (usual or (lost and shared == [MEDIAN]))):
        return tuple(shared)
    fixed = [model for model in having if not model.samples]
    few = [repr(m.name) for m in fixed if not all(_has_quantile(data, m, q) for q in usual or lost)]
    levels = [f"_{exact(100 - 200 * q):g}" for q in shared if q < MEDIAN and exact(1 - q) in shared]
    on_shared = f', or score all on what they share with "{written}{"".join(levels[::-1])}"'
    raise ValueError(
        f"{written} compares models on the same quantiles, but because of {listed(few)} only "
        f"{len(shared)} of {len(shared) + len(lost)} are shared. Leave that out with models=[...]"
        f"{on_shared if levels else ''}."
    )
