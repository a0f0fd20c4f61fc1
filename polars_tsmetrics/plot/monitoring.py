"""Charts for keeping watch: drift, and where the error comes from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import altair as alt
import polars as pl

from .._expr.columns import Names, selected
from ._chart_data import ByArgument, ChartData, MetricsArgument, Table
from ._drawing.bars import bars
from ._drawing.encodings import (
    IN_GREY,
    Legend,
    digest,
    heading,
    key_channel,
    keyed,
    rule_at,
    tip,
    value_axis,
)
from ._drawing.lines import Lines
from ._drawing.records import as_data
from ._drawing.shown import Shown
from ._drawing.thinning import finite_only, rows_to_keep
from ._drawing.time_axis import TimeAxis

if TYPE_CHECKING:
    from ..backtest.backtest import Backtest

_MOST_POINTS = 3000
_MOST_SEGMENTS = 12
_REFERENCE = 182
_USUAL = f"Usual range (95% of the last {_REFERENCE} periods before any alarm)"
_IN_ALARM = "Since the alarm's onset"


def drift(
    bt: Backtest[Any],
    metric: MetricsArgument | None = None,
    *,
    by: ByArgument = None,
    models: Names = None,
) -> alt.VConcatChart:
    """Draw the error and the bias over time, with their usual range and any alarm.

    The chart is of the group and the model in the first row of `Backtest.drift`.

    Args:
        bt: The backtest.
        metric: One metric, as a name or a function. By default the first of `leaderboard()`.
        by: Groups to watch separately. By default all rows are one group.
        models: The models to watch. By default all.

    Examples:
        >>> import polars as pl
        >>> import polars_tsmetrics as tsm
        >>> log = pl.DataFrame({"ds": range(90), "y": 10, "f": [9, 11] * 40 + [0] * 10})
        >>> tsm.plot.drift(tsm.Backtest(log, horizon=1)).title.text
        'Drift of f'
    """
    data = ChartData.of(bt)
    return drift_chart(data, data.drift(metric, by, bt.drift(metric, by=by, models=models)))


def drift_chart(data: ChartData, table: Table) -> alt.VConcatChart:
    model = table.rows["model"][0]
    colours = Shown.of(data, model).colours
    if table.rows["since"].count():
        colours[_IN_ALARM] = "#c81e4b"
    points = finite_only(table.rows, ["value"])[0]
    rows = points.select(pl.col("at").unique().sort())
    title = "Date" if rows["at"].dtype.is_temporal() else "Time"
    time = TimeAxis(rows["at"].alias(data.time), title)
    key = digest(points.rows())
    lines = Lines(time, Legend(list(colours), key), key)
    before_alarms = points.remove(pl.col("at") >= pl.min("since"))
    panels = []
    for (kind, unit), own in points.group_by("kind", "unit", maintain_order=True):
        is_in_alarm = (pl.col("at") >= pl.col("since")).fill_null(False)
        columns = {model: str(kind), _IN_ALARM: f"{kind} in alarm"}
        values = own.select(
            "at",
            pl.col("value").alias(kind),
            pl.when(is_in_alarm).then("value").alias(f"{kind} in alarm"),
        )
        rows = rows.join(values, "at", how="left", maintain_order="left")
        usual = (
            before_alarms.filter(kind=kind)
            .tail(_REFERENCE)
            .select(low=pl.quantile("value", 0.025), high=pl.quantile("value", 0.975))
        )
        faint = alt.Opacity(**key_channel([0.25, 0.25], "square", orient="bottom"))
        band = alt.Chart(as_data(usual), transform=[keyed(_USUAL)]).mark_rect()
        layers = [
            band.encode(y="low:Q", y2="high:Q", color=IN_GREY, opacity=faint),
            lines.of_models({name: columns[name] for name in reversed(colours)}, value_axis(unit)),
        ]
        if kind == "bias":
            layers.insert(1, rule_at(0))
        panels.append(lines.panel(layers, {model: str(kind)}, 150))
    rows = rows[rows_to_keep(rows.drop("at"), rows["at"], _MOST_POINTS)]
    # Vega cannot lay out one legend for several of these charts, so each panel has its own.
    resolve = {"scale": {"x": "shared"}, "legend": {"color": "independent"}}
    chart = alt.VConcatChart(vconcat=panels, resolve=resolve)
    records = as_data(time.prepare(rows.rename({"at": data.time})), colours=colours)
    lines.complete(chart, records, heading(table.title, table.notes))
    return chart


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
    return alt.VConcatChart(vconcat=panels, resolve={"scale": {"x": "shared"}})


def segment_bars(table: Table) -> alt.LayerChart:
    tips = [tip("value", "Value")]
    if "error_share" in table.rows:
        tips.append(alt.Tooltip("error_share:Q", title="Share of the error", format=".1%"))
    else:
        tips += [tip("before", "Before"), tip("after", "After")]
    rows = table.rows.head(_MOST_SEGMENTS)
    return bars(rows, "segment", heading(table.title, table.notes), table.unit, tips)
