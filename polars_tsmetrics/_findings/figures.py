"""Numbers and names as people read them."""

import inspect
import math

from .._scoring.measures import Measure
from ..namespace import Metrics

AVERAGES = {
    "mean": "The mean over series.",
    "pooled": "All series pooled.",
    "geometric": "The geometric mean over series, or pooled if a ratio is 0 or undefined.",
    "median": "The median over series.",
    "rank": "",
}


def figure(value: float | None) -> str:
    """A score for people: three or four digits that matter."""
    if value is None or math.isnan(value):
        return "–"
    size = abs(value)
    if math.isinf(value):
        text = "∞"
    elif size >= 1e9 or 0 < size < 1e-3:
        text = f"{size:.2e}"
    else:
        text = f"{size:,.{0 if size >= 1000 else 1 if size >= 100 else 2 if size >= 10 else 3}f}"
    return f"−{text}" if value < 0 else text


def percent(value: float | None) -> str:
    if value is None or abs(value) >= 1e6:
        return figure(value) + ("" if value is None else "%")
    # Adding 0 turns a rounded -0.0 into 0.0.
    return f"{round(value, 1) + 0:,.1f}%".replace("-", "−")


def score_text(measure: Measure, value: float | None) -> str:
    unit = "" if measure.average == "rank" else measure.metric.unit
    if unit.startswith("share") and value is not None:
        return percent(100 * value)
    return percent(value) if unit.startswith("%") else figure(value)


def score_label(measure: Measure) -> str:
    return f"Mean rank by {measure.label}" if measure.average == "rank" else measure.label


def with_unit(measure: Measure, actual: str) -> str:
    unit = "" if measure.average == "rank" else measure.metric.unit.replace("{y}", actual)
    return score_label(measure) + (f" ({unit})" if unit else "")


def which_way(measure: Measure) -> str:
    better = "lower" if measure.average == "rank" else measure.metric.better
    if better != "nearer":
        return f"{better.capitalize()} is better." if better else ""
    if measure.level is not None:
        return f"Nearer to {measure.level:g}% is better."
    return "" if measure.ideal is None else f"Nearer to {measure.ideal:g} is better."


def gloss(measure: Measure) -> str:
    is_mean_of_shares = measure.metric.average == "pooled" and measure.average != "pooled"
    return _meaning(measure) + ", taken per series and then averaged" * is_mean_of_shares


def _meaning(measure: Measure) -> str:
    method = getattr(Metrics, measure.metric.name, None)
    if measure.metric.gloss or method is None:
        return measure.metric.gloss or "a metric that was made for this report"
    summary = (inspect.getdoc(method) or "").partition("\n")[0].removesuffix(".").replace("`", "")
    return f"the {summary[0].lower()}{summary[1:]}"
