"""Can a model's intervals, quantiles or samples be trusted?"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import altair as alt
import polars as pl

from .._expr.columns import Names
from ._chart_data import ChartData
from ._drawing.encodings import (
    IN_GREY,
    Legend,
    digest,
    heading,
    layered,
    numbers,
    outlines,
    rule_at,
    tip,
    value_axis,
)
from ._drawing.records import as_data
from ._drawing.shown import Shown

if TYPE_CHECKING:
    from ..backtest.backtest import Backtest


def calibration(bt: Backtest[Any], *, models: Names = None) -> alt.LayerChart:
    """Draw how often each interval held the actual, against how often it should have.

    If the actuals are 0 and 1, and the models give probabilities and no intervals, it draws a
    reliability diagram: how often the event happened, against its probability.

    Args:
        bt: The backtest.
        models: The models to draw. By default all or, of more than eight, the best six.

    Examples:
        >>> import polars as pl
        >>> import polars_tsmetrics as tsm
        >>> cv = pl.DataFrame({"ds": [1, 2], "y": [4, 9], "f": 5, "f-lo-80": 3, "f-hi-80": 7})
        >>> tsm.plot.calibration(tsm.Backtest(cv)).title.text
        'Interval calibration'
    """
    data = ChartData.of(bt)
    if not any(map(data.intervals, data.models)) and data.has_events:
        shown = _having(data, models, data.gives_probabilities, "probabilities from 0 to 1")
        return _reliability_chart(shown, data.reliability(shown.models))
    return calibration_chart(_having(data, models, data.intervals, "intervals"), data.coverages())


def pit(bt: Backtest[Any], *, models: Names = None) -> alt.LayerChart:
    """Draw where the actuals fell among each model's quantiles or samples.

    The line of a calibrated model is flat.

    Args:
        bt: The backtest.
        models: The models to draw. By default all or, of more than eight, the best six.

    Examples:
        >>> import polars as pl
        >>> import polars_tsmetrics as tsm
        >>> cv = pl.DataFrame({"ds": [1, 2], "y": [4, 9], "f": 5, "f-lo-80": 3, "f-hi-80": 7})
        >>> tsm.plot.pit(tsm.Backtest(cv)).title.text
        'Where the actuals fell'
    """
    data = ChartData.of(bt)
    shown = _having(
        data, models, lambda m: data.model(m).quantiles or data.model(m).samples, "quantiles"
    )
    width = pl.col("end") - pl.col("start")
    rows = data.pit(shown.models).with_columns(
        pl.col("start", "end", "share") * 100, value=pl.col("share") / width, expected=100 * width
    )
    legend = Legend(shown.models, digest(rows.rows()))
    tips = [
        "model:N",
        tip("start", "From percentile"),
        tip("end", "To"),
        alt.Tooltip("share:Q", title="Actuals (%)", format=".1f"),
        alt.Tooltip("expected:Q", title="Expected (%)", format=".1f"),
    ]
    axis = numbers("Where in the forecast the actual fell (percentile)")
    y = value_axis("Actuals, as a multiple of those expected", zero=True)
    line, top = outlines(legend, axis, y, tips)
    note = (
        "On the dashed line a forecast is calibrated. High at both ends: too narrow. High on the "
        "right: too low; on the left: too high."
    )
    title = heading("Where the actuals fell", [note, shown.note])
    layers = [line, top, rule_at(1, strokeDash=[5, 4], strokeWidth=2)]
    return layered(layers, as_data(rows), title, legend.height, legend.pick)


def calibration_chart(shown: Shown, coverages: pl.DataFrame) -> alt.LayerChart:
    rows = coverages.filter(pl.col("model").is_in(shown.models))
    legend = Legend(shown.models, digest(rows.rows()))
    levels = coverages["level"].unique().sort().to_list()
    start = max(min(levels, default=0) - 10, 0)
    ideal = alt.Chart({"values": [{"level": start}, {"level": 100}]})
    ideal = ideal.mark_line(strokeDash=[5, 4], tooltip=None)
    x_axis = numbers("Promised coverage (%)", values=levels, labelOverlap=True)
    line = (
        alt.Chart()
        .mark_line()
        .encode(
            x=alt.X("level:Q", axis=x_axis, scale=alt.Scale(domain=[start, 100], nice=False)),
            y=value_axis("Actuals inside the interval (%)"),
            opacity=legend.opacity,
        )
    )
    tips = [
        "model:N",
        tip("level", "Promised (%)"),
        alt.Tooltip("value:Q", title="Inside (%)", format=".1f"),
    ]
    layers = [
        line.encode(legend.listed_stroke),
        ideal.encode(x="level:Q", y="level:Q", color=IN_GREY),
        line.mark_circle(size=80).encode(legend.fill, tooltip=tips),
    ]
    note = "On the dashed line an interval keeps its promise. Below it, the interval is too narrow."
    title = heading("Interval calibration", [note, shown.note])
    return layered(layers, as_data(rows), title, legend.height, legend.pick)


def _reliability_chart(shown: Shown, bins: pl.DataFrame) -> alt.LayerChart:
    rows = bins.with_columns(pl.col("start", "end", "forecast") * 100, value=100 * pl.col("share"))
    legend = Legend(shown.models, digest(rows.rows()))
    scale = alt.Scale(domain=[0, 100], nice=False, padding=8)
    x = alt.X("forecast:Q", axis=numbers("Forecast probability (%)"), scale=scale)
    y = alt.Y("value:Q", axis=numbers("How often it happened (%)"), scale=scale)
    line = alt.Chart().mark_line().encode(x, y, legend.opacity)
    ideal = alt.Chart({"values": [{"forecast": end, "value": end} for end in (0, 100)]})
    ideal = ideal.mark_line(strokeDash=[5, 4], tooltip=None).encode(x, y, IN_GREY)
    size = alt.Size("n:Q", scale=alt.Scale(range=[12, 220]), legend=None)
    tips = [
        "model:N",
        alt.Tooltip("start:Q", title="Forecasts from (%)", format=".1f"),
        alt.Tooltip("end:Q", title="To (%)", format=".1f"),
        alt.Tooltip("value:Q", title="Happened (%)", format=".1f"),
        tip("n", "Rows"),
    ]
    dots = line.mark_circle().encode(legend.fill, size, tooltip=tips)
    note = (
        "On the dashed line a probability keeps its promise. Below it, the probability is too "
        "high. A larger dot holds more forecasts."
    )
    title = heading("Reliability of the probabilities", [note, shown.note])
    layers = [line.encode(legend.listed_stroke), ideal, dots]
    return layered(layers, as_data(rows), title, legend.height, legend.pick)


def _having(data: ChartData, models: Names, has: Callable[[str], object], what: str) -> Shown:
    if not any(map(has, data.models)):
        raise ValueError(
            f"this chart needs {what}, and no model has any. with_intervals adds intervals."
        )
    shown = Shown.of(data, models, can_draw=has)
    for name in shown.models:
        if not has(name):
            raise ValueError(f"model {name!r} has no {what} to draw. Leave it out of models=.")
    return shown
