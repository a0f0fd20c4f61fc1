"""A metric along the horizon, or over time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import altair as alt
import polars as pl

from .._expr.columns import Names
from ._chart_data import ChartData, MetricsArgument, Table
from ._drawing.encodings import Legend, digest, heading, value_axis
from ._drawing.lines import Lines
from ._drawing.records import as_data
from ._drawing.shown import Shown
from ._drawing.thinning import finite_only, infinite_note, rows_to_keep, with_breaks
from ._drawing.time_axis import TimeAxis

if TYPE_CHECKING:
    from ..backtest.backtest import Backtest

_MOST_POINTS = 3000


def by_horizon(
    bt: Backtest[Any], metric: MetricsArgument | None = None, *, models: Names = None
) -> alt.LayerChart:
    """Draw a metric at each step ahead. The steps average to the leaderboard's score.

    Args:
        bt: The backtest.
        metric: One metric, as a name or a function. By default the first of `leaderboard()`.
        models: The models to draw. By default all or, of more than eight, the best six.

    Examples:
        >>> import polars as pl
        >>> import polars_tsmetrics as tsm
        >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
        >>> bt = tsm.Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
        >>> tsm.plot.by_horizon(bt, "mae").title.text
        'MAE by horizon step'
    """
    data = ChartData.of(bt)
    shown = Shown.of(data, models, data.ranked(metric))
    return trend_chart(shown, data.by_horizon(metric), "horizon", "Steps ahead")


def by_model(table: Table, models: list[str], time: str) -> pl.DataFrame:
    """The column `time`, and a column of values for each model, as in "Naive score"."""
    rows = table.rows.select(pl.col("at").unique(maintain_order=True))
    for model in models:
        own = table.rows.filter(model=model).select("at", pl.col("value").alias(f"{model} score"))
        rows = rows.join(own, "at", how="left", maintain_order="left")
    return rows.rename({"at": time})


def trend_chart(shown: Shown, table: Table, time: str, time_title: str) -> alt.LayerChart:
    rows = by_model(table, shown.models, time)
    if rows[time].dtype == pl.Duration:
        rows = rows.with_columns(rows[time].dt.total_hours(fractional=True))
        time_title = "Hours ahead"
    columns = dict(zip(shown.models, rows.columns[1:], strict=True))
    rows, n_infinite = finite_only(rows, rows.columns[1:])
    rows = with_breaks(rows, time)
    kept = rows[rows_to_keep(rows.drop(time), rows[time], _MOST_POINTS)]
    notes = [*table.notes, shown.note, infinite_note(n_infinite)]
    if len(kept) < len(rows):
        notes.append("The lines are thinned, keeping highs and lows.")
    key = digest(kept.rows(), columns)
    lines = Lines(TimeAxis(kept[time], time_title, key), Legend(shown.models, key), key)
    y = value_axis(table.unit, zero=not table.unit.startswith("Relative"))
    chart = lines.panel([lines.of_models(columns, y)], columns, lines.legend.height)
    title = heading(table.title, notes)
    lines.complete(chart, as_data(lines.time.prepare(kept)), title)
    return chart
