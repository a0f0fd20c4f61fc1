"""Numbers and names as people read them."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl
import polars.selectors as cs

from ..._util.words import counted, time_text
from ...namespace import Metrics
from ..data.forecasts import Forecasts
from ..measures.measures import Measure
from ..scoring.ranking import MISSING

AVERAGES = {
    "mean": "The mean over series.",
    "pooled": "All series pooled.",
    "geometric": "The geometric mean over series, or pooled if a ratio is 0 or undefined.",
    "median": "The median over series.",
    "rank": "",
}


_SHARES = {"Skill": "skill", "Beats baseline on": "series_won", "Missing": MISSING}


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
        decimals = sum(size < limit for limit in (10, 100, 1000))
        text = f"{size:,.{decimals}f}"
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
    if is_mean_of_shares:
        return f"{_meaning(measure)}, taken per series and then averaged"
    return _meaning(measure)


def _meaning(measure: Measure) -> str:
    method = getattr(Metrics, measure.metric.name, None)
    if measure.metric.gloss or method is None:
        return measure.metric.gloss or "a metric that was made for this report"
    summary = (inspect.getdoc(method) or "").partition("\n")[0].removesuffix(".").replace("`", "")
    return f"the {summary[0].lower()}{summary[1:]}"


def alarm_text(line: Mapping[str, Any], measure: Measure) -> str:
    """One line of `drift`, as a sentence."""
    names = {"error": measure.label, "bias": "Bias", "missing": "Actuals without a forecast"}
    name = names[line["kind"]]
    if not line["alarm"]:
        return f"{name}: {'too short a past to judge' if line['alarm'] is None else 'no alarm'}."
    texts: dict[str, Callable[[float], str]] = {
        "error": partial(score_text, measure),
        "bias": figure,
        "missing": share_text,
    }
    before, after = (texts[line["kind"]](line[side]) for side in ("before", "after"))
    return f"{name}: {after} since {time_text(line['since'])}, and {before} before."


def share_text(share: float | None) -> str:
    """In percent, and never rounded to none or all."""
    if share is None:
        return "–"
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def p_text(p_value: float) -> str:
    text = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def lead_text(distance: float, rival: float) -> str | None:
    """How far one distance from a perfect score is from another, as a share of that."""
    if distance < 0 or not 0 < rival < math.inf or math.isinf(distance):
        return None
    return share_text(abs(1 - distance / rival))


def labels_of(keys: pl.DataFrame) -> list[str]:
    # A number or a Boolean says nothing without its column's name.
    bare = keys.select(cs.numeric() | cs.boolean()).columns
    keys = keys.with_columns(
        pl.concat_str(pl.lit(f"{name} "), cs.by_name(name)).alias(name) for name in bare
    )
    return [
        " / ".join("none" if key is None else time_text(key) for key in row) for row in keys.rows()
    ]


def board_cells(
    board: pl.DataFrame, measures: Sequence[Measure], baseline: str | None
) -> dict[str, list[str]]:
    """A leaderboard's numbers as text, by the titles of their columns."""
    cells = {}
    if "series_won" in board:
        # The baseline ties with itself, which is no result.
        board = board.with_columns(pl.when(pl.col("model") != baseline).then("series_won"))
    if "relative_skill" in board:
        cells["Relative skill"] = list(map(figure, board["relative_skill"]))
    for measure in measures:
        if board[measure.name].count():
            cells[score_label(measure)] = [score_text(measure, v) for v in board[measure.name]]
    for title, name in _SHARES.items():
        if name in board:
            cells[title] = list(map(percent, 100 * board[name]))
    return cells


def models_explained(data: Forecasts) -> dict[str, str]:
    """What each model is, if it was made here."""
    return {name: m.lineage.meaning for name, m in data.models.items() if m.lineage.meaning}


def naive_forecast(data: Forecasts) -> str:
    """What the forecast behind a scale repeats."""
    steps = data.seasons.steps.unique() // ((data.summed and data.summed.block) or 1)
    if data.seasons.period or len(steps) > 1:
        return "the value from one season before"
    if steps[0] == 1:
        return "the previous value, and ignores any season"
    count, unit = data.calendar.unit.span(data.calendar.step)
    is_plain = unit and count == 1 and not data.summed
    return f"the value from {counted(steps[0], unit if is_plain else 'step')} before"
