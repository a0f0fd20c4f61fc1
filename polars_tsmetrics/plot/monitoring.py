"""Charts for keeping watch: drift, and where the error comes from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import altair as alt
import polars as pl

from .._expr.columns import Names, selected
from ._chart_data import ByArgument, ChartData, MetricsArgument, Table
from ._drawing.bars import bars
from ._drawing.chart_types import VConcatChart
from ._drawing.colours import RED
from ._drawing.encodings import (
    IN_GREY,
    IN_INK,
    Legend,
    digest,
    heading,
    layer,
    rule_at,
    tip,
    value_axis,
)
from ._drawing.lines import Lines
from ._drawing.records import as_data
from ._drawing.short_names import value_of
from ._drawing.thinning import finite_only, rows_to_keep
from ._drawing.time_axis import TimeAxis

if TYPE_CHECKING:
    from ..backtest.backtest import Backtest

_MOST_POINTS = 3000
_MOST_SEGMENTS = 12
_REFERENCE = 182
_USUAL = f"The grey band holds 95% of the last {_REFERENCE} periods before any alarm."


def drift(
    bt: Backtest[Any],
    metric: MetricsArgument | None = None,
    *,
    by: ByArgument = None,
    models: Names = None,
    margin: float = 0.2,
) -> alt.VConcatChart:
    """Draw the error and the bias over time, with their usual range and any alarm.

    The chart is of the group and the model in the first row of `Backtest.drift`.

    Args:
        bt: The backtest.
        metric: One metric, as a name or a function. By default the first of `leaderboard()`.
        by: Groups to watch separately. By default all rows are one group.
        models: The models to watch. By default all.
        margin: The change that is too small to be an alarm, as a share.

    Examples:
        >>> import polars as pl
        >>> import polars_tsmetrics as tsm
        >>> log = pl.DataFrame({"ds": range(90), "y": 10, "f": [9, 11] * 40 + [0] * 10})
        >>> tsm.plot.drift(tsm.Backtest(log, horizon=1)).title.text
        'Drift of f'
    """
    data = ChartData.of(bt)
    alarms = bt.drift(metric, by=by, models=models, margin=margin)
    return drift_chart(data, data.drift(metric, by, alarms))


def drift_chart(data: ChartData, table: Table) -> alt.VConcatChart:
    model = table.rows["model"][0]
    points = finite_only(table.rows, ["value"])[0]
    rows = points.select(pl.col("at").unique().sort())
    key = digest(points.rows())
    title = "Date" if rows["at"].dtype.is_temporal() else "Time"
    time = TimeAxis(rows["at"].alias(data.time), title, key)
    lines = Lines(time, Legend([model], key), key)
    before_alarms = points.remove(pl.col("at") >= pl.min("since"))
    panels = []
    for (kind, unit), own in points.group_by("kind", "unit", maintain_order=True):
        is_in_alarm = (pl.col("at") >= pl.col("since")).fill_null(False)
        values = own.select("at", pl.col("value").alias(kind), is_in_alarm.alias(f"{kind} alarm"))
        rows = rows.join(values, "at", how="left", maintain_order="left")
        usual = (
            before_alarms.filter(kind=kind)
            .tail(_REFERENCE)
            .select(low=pl.quantile("value", 0.025), high=pl.quantile("value", 0.975))
        )
        band = alt.Chart(as_data(usual)).mark_rect(opacity=0.25)
        layers = [
            band.encode(y="low:Q", y2="high:Q", color=IN_GREY),
            *_alarm_marks(time, f"{kind} alarm"),
            lines.of_models({model: str(kind)}, value_axis(unit)),
        ]
        if kind == "bias":
            layers.insert(1, rule_at(0))
        panels.append(lines.panel(layers, {model: str(kind)}, 150))
    rows = rows[rows_to_keep(rows.drop("at"), rows["at"], _MOST_POINTS)]
    chart = VConcatChart(vconcat=panels, resolve={"scale": {"x": "shared"}})
    records = as_data(time.prepare(rows.rename({"at": data.time})))
    lines.complete(chart, records, heading(table.title, [*table.notes, _USUAL]))
    return chart


def _alarm_marks(time: TimeAxis, flag: str) -> list[Any]:
    """Red shading from the first time with this flag to the last, and a word for it."""
    ends = [{"op": op, "field": "tsm_x", "as": op} for op in ("min", "max")]
    times = [{"calculate": f"toDate(datum.{op})", "as": f"tsm_{op}"} for op in ("min", "max")]
    span = [
        {"filter": value_of(flag)},
        {"aggregate": ends},
        {"filter": "isValid(datum.min)"},
        *times,
    ]
    start = alt.X(field="tsm_min", type=time.plain_x["type"])
    red = alt.ColorValue(RED)
    shading = layer("rect", span, opacity=0.15).encode(start, alt.X2("tsm_max"), red)
    word = layer("text", span, text="In alarm", align="right", y=-7, clip=False)
    return [shading, word.encode(alt.X(field="tsm_max", type=time.plain_x["type"]), IN_INK)]


def explain(
    bt: Backtest[Any],
    metric: MetricsArgument | None = None,
    *,
    model: str | None = None,
    by: ByArgument = None,
    since: Any = None,
    models: Names = None,
) -> alt.LayerChart | alt.VConcatChart:
    """Draw the bias of the first segments of `Backtest.explain`, or their change.

    Args:
        bt: The backtest.
        metric: One metric, as a name or a function. By default the first of `leaderboard()`.
        model: The model to explain. By default the leader.
        by: The factors, as columns or expressions. By default those of `Backtest.explain`.
        since: A time. The chart then shows what has changed since.
        models: Several models, in place of `model`. Each gets a panel.

    Examples:
        >>> import polars as pl
        >>> import polars_tsmetrics as tsm
        >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
        >>> bt = tsm.Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
        >>> tsm.plot.explain(bt, model="Naive").title.text
        'Where Naive leans'
    """
    if model is not None and models is not None:
        raise TypeError("model= and models= both name the models to draw. Give only one.")
    data = ChartData.of(bt)
    names: Sequence[str | None] = [model] if models is None else selected(models, data.models)
    panels = [segment_bars(data.segments(metric, name, by, since)) for name in names]
    if len(panels) == 1:
        return panels[0]
    return VConcatChart(vconcat=panels, resolve={"scale": {"x": "shared"}})


def segment_bars(table: Table) -> alt.LayerChart:
    tips = [tip("value", "Value")]
    if "error_share" in table.rows:
        tips.append(alt.Tooltip("error_share:Q", title="Share of the error", format=".1%"))
    else:
        tips += [tip("before", "Before"), tip("after", "After")]
    rows = table.rows.head(_MOST_SEGMENTS)
    return bars(rows, "segment", heading(table.title, table.notes), table.unit, tips)
