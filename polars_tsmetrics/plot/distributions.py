"""Can a model's intervals, quantiles or samples be trusted?"""

from collections.abc import Callable, Sequence
from typing import Any

import altair as alt
import polars as pl

from .._data.forecasts import Forecasts
from .._data.models import Model, levels_of
from .._scoring import pit as pit_scores
from .._scoring.grouping import MODEL
from .._scoring.names import measures
from .._scoring.ranking import leaderboard
from ..backtest import Backtest
from ._drawing import style
from ._drawing.content import ChartContent, Names, data_of
from ._drawing.records import data as as_data


def calibration(bt: Backtest[Any], *, models: Names = None) -> alt.LayerChart:
    """How often each interval held the actual, against how often it promised to."""
    measures(data_of(bt), "coverage")
    content = _having(bt, models, has_intervals, "intervals")
    return coverage_chart(content, coverages(content.data, content.models))


def pit(bt: Backtest[Any], *, models: Names = None) -> alt.LayerChart:
    """Where the actuals fell among each model's quantiles or samples: flat is calibrated."""
    measures(data_of(bt), "pinball")
    content = _having(bt, models, lambda model: model.quantiles or model.samples, "quantiles")
    table = pit_scores.pit(content.data, content.models)
    width = pl.col("end") - pl.col("start")
    rows = table.with_columns(
        pl.col("start", "end", "share") * 100, value=pl.col("share") / width, expected=100 * width
    )
    legend = style.Legend(content.colours)
    x = alt.X(
        "start:Q",
        scale=alt.Scale(domain=[0, 100]),
        axis=style.axis("Where in the forecast the actual fell (percentile)", grid=False),
    )
    base = alt.Chart().encode(
        x=x, y=style.value_y("Actuals, as a multiple of those expected"), color=legend.colour
    )
    tips = [
        style.text_tip("model"),
        style.number_tip("start", "From percentile"),
        style.number_tip("end", "To"),
        alt.Tooltip("share:Q", title="Actuals (%)", format=".1f"),
        alt.Tooltip("expected:Q", title="Expected (%)", format=".1f"),
    ]
    outline = base.transform_fold(["start", "end"], ["edge", "at"]).mark_line(size=1.8, order=False)
    layers = [
        outline.encode(x=alt.X("at:Q", scale=x["scale"], axis=x["axis"]), opacity=legend.opacity()),
        base.mark_rect().encode(
            x2="end:Q", y2=alt.datum(0), opacity=legend.opacity(0.3 / len(content.models))
        ),
        base.mark_rule(size=12, opacity=0).encode(x2="end:Q", tooltip=tips),
        style.level_rule(1, strokeDash=[5, 4]),
    ]
    notes = [
        "On the dashed line a forecast is calibrated. High at both ends: too narrow. High on the "
        "right: too low; on the left: too high.",
        content.note,
    ]
    return style.layered(
        layers, rows, style.heading("Where the actuals fell", notes), [legend.pick]
    )


def has_intervals(model: Model) -> bool:
    return bool(levels_of([model]))


def _having(
    bt: Backtest[Any], models: Names, has: Callable[[Model], object], what: str
) -> ChartContent:
    content = ChartContent.of(data_of(bt), models, has=has)
    for name in (name for name in content.models if not has(content.data.models[name])):
        raise ValueError(f"model {name!r} has no {what} to draw. Leave it out of models=.")
    return content


def coverages(data: Forecasts, models: Sequence[str]) -> pl.DataFrame:
    """`model`, `level`, and the `value` in percent of the actuals inside."""
    chosen = measures(data, "coverage", requested=False)
    scores = leaderboard(data, chosen, skill=False)
    order = pl.DataFrame({MODEL: models})
    scores = order.join(scores, MODEL, maintain_order="left")
    rows = (scores.select(MODEL, level=pl.lit(m.level), value=100 * pl.col(m.name)) for m in chosen)
    return pl.concat(rows).drop_nulls("value")


def coverage_chart(content: ChartContent, rows: pl.DataFrame) -> alt.LayerChart:
    levels, legend = content.data.levels(), style.Legend(content.colours)
    start, lowest = max(levels[0] - 10, 0), min([levels[0], *rows["value"]])
    x = alt.X(
        "level:Q",
        scale=alt.Scale(domain=[start, 100], nice=False),
        axis=style.axis("Promised coverage (%)", values=levels, labelOverlap=True),
    )
    y_scale = alt.Scale(domain=[min(start, max(lowest - 5, 0)), 100], nice=False)
    y = style.value_y("Actuals inside the interval (%)", y_scale)
    ideal = pl.DataFrame({"level": [start, 100], "value": [start, 100]}, strict=False)
    diagonal = alt.Chart(as_data(ideal)).mark_line(
        color=style.MUTED, strokeDash=[5, 4], strokeWidth=1
    )
    base = alt.Chart().encode(x=x, y=y, color=legend.colour, opacity=legend.opacity())
    tips = [
        style.text_tip("model"),
        style.number_tip("level", "Promised (%)"),
        alt.Tooltip("value:Q", title="Inside (%)", format=".1f"),
    ]
    layers = [
        diagonal.encode(x=x, y=y),
        base.mark_line(strokeWidth=1.6),
        base.mark_circle(size=80).encode(tooltip=tips),
    ]
    notes = [
        "On the dashed line an interval keeps its promise. Below it, the interval is too narrow."
    ]
    return style.layered(
        layers, rows, style.heading("Interval calibration", [*notes, content.note]), [legend.pick]
    )
