"""Charts with a row per model: its score, and its gap to the leader."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import altair as alt
import polars as pl

from .._expr.columns import Names, selected
from .._util.arguments import unknown
from ._chart_data import (
    DECIDING,
    Across,
    ChartData,
    MetricsArgument,
    Table,
    baseline_of,
    is_benchmark,
    win_rate_gaps,
    win_rates,
)
from ._drawing.bars import bars, named_rows
from ._drawing.colours import SLATE
from ._drawing.encodings import heading, numbers, rule_at, tip
from ._drawing.short_names import short_names
from ._drawing.shown import leading, share_shown

if TYPE_CHECKING:
    from ..backtest.backtest import Backtest
    from ..backtest.benchmark import Benchmark

_MOST_ROWS = 30


def leaderboard(
    bt: Backtest[Any] | Benchmark, metric: MetricsArgument | None = None, *, models: Names = None
) -> alt.LayerChart:
    """Draw each model's score as a bar, best first. Of a benchmark, draw its win rate.

    Args:
        bt: A backtest, or a benchmark.
        metric: One metric, as a name or a function. By default the first of `leaderboard()`.
        models: The models to draw. By default the best 30.

    Examples:
        >>> import polars as pl
        >>> import polars_tsmetrics as tsm
        >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
        >>> bt = tsm.Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
        >>> tsm.plot.leaderboard(bt, "mae").title.text
        'Models ranked by MAE'
    """
    if is_benchmark(bt):
        table = win_rates(bt, metric)
    else:
        table = ChartData.of(bt).scores(metric)
    rows = _some_models(table.rows, models, baseline_of(bt))
    title = heading(table.title, [*table.notes, share_shown(len(rows), len(table.rows))])
    return bars(rows, "model", title, table.unit, [tip("value", "Score")])


def differences(
    bt: Backtest[Any] | Benchmark,
    metric: MetricsArgument | None = None,
    *,
    across: Across | None = None,
    models: Names = None,
) -> alt.LayerChart:
    """Draw each model's gap to the leader, with its 95% interval.

    Args:
        bt: A backtest, or a benchmark.
        metric: One metric, as a name or a function. By default the first of `leaderboard()`.
        across: What counts as separate evidence. By default "time". Choose "series" only if the
            series share no shocks, as when their step numbers are no common calendar.
        models: The models to draw. By default the best 30.

    Examples:
        >>> import polars as pl
        >>> import polars_tsmetrics as tsm
        >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
        >>> bt = tsm.Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
        >>> tsm.plot.differences(bt, "mae").title.text
        'Gap to Drift'
    """
    if is_benchmark(bt):
        table = win_rate_gaps(bt, metric)
    else:
        table = ChartData.of(bt).gaps(metric, across)
    return gaps_chart(table, baseline_of(bt), models)


def gaps_chart(table: Table, baseline: str | None, models: Names = None) -> alt.LayerChart:
    ranked = table.rows["model"].to_list()
    if models is not None:
        models = [ranked[0], *selected(models, ranked)]
    rows = _some_models(table.rows, models, baseline)
    base = alt.Chart().encode(y="model:N")
    tips = [
        alt.Tooltip("model:N"),
        alt.Tooltip("is_contender:N", title="Contender"),
        tip("difference", "Gap"),
        tip("lower", "From"),
        tip("upper", "To"),
        alt.Tooltip("p_value:Q", title="p", format=".2~g"),
    ]
    low, high = DECIDING
    colour: dict[str, Any] = {"color": SLATE}
    is_filled = alt.when(alt.datum.is_contender).then(alt.value(1)).otherwise(alt.value(0))
    x = alt.X("difference:Q", axis=numbers(table.unit), scale=alt.Scale(padding=12, nice=False))
    layers = [
        rule_at(0, "x"),
        base.mark_rule(strokeWidth=3, **colour).encode(x="lower:Q", x2="upper:Q"),
        base.mark_rule(**colour).encode(x=f"{low}:Q", x2=f"{high}:Q"),
        base.transform_fold(list(DECIDING)).mark_tick(size=11, **colour).encode(x="value:Q"),
        base.mark_point(size=90, filled=True, stroke=SLATE, opacity=1, **colour).encode(
            x=x, fillOpacity=is_filled, tooltip=tips
        ),
    ]
    notes = [*table.notes, share_shown(len(rows), len(ranked))]
    return named_rows(layers, rows, "model", heading(f"Gap to {short_names(ranked)[0]}", notes))


def _some_models(rows: pl.DataFrame, named: Names, baseline: str | None) -> pl.DataFrame:
    """The rows of the models named or, by default, of the best and the baseline."""
    ranked = rows["model"].to_list()
    names = selected(named, ranked)
    for name in names:
        if name not in ranked:
            raise ValueError(unknown("model", name, ranked))
    return rows.filter(pl.col("model").is_in(names or leading(ranked, baseline, _MOST_ROWS)))
