"""A metric along the horizon, or over time."""

from typing import Any

import altair as alt
import polars as pl

from .._calendar.columns import TIME
from .._expr.words import counted
from .._findings import figures
from .._scoring import ranking
from .._scoring.defaults import one_measure
from .._scoring.grouping import MODEL
from .._scoring.names import MetricsArgument
from .._scoring.slices import Slices, along_horizon
from ..backtest import Backtest
from ._drawing import style
from ._drawing.content import ChartContent, Names, data_of
from ._drawing.lines import Lines, entries_of, names_of
from ._drawing.sequences import STEP
from ._drawing.tables import X, with_breaks
from ._drawing.thinning import rows_to_keep
from ._drawing.time_axis import TimeAxis
from .standings import AVERAGES, RELATIVE

_MOST_POINTS = 3000


def by_horizon(
    bt: Backtest[Any], metric: MetricsArgument | None = None, *, models: Names = None
) -> alt.LayerChart:
    """A metric at each horizon step. The steps average to the leaderboard's score.

    For a mean of rows, such as "mase", they are `bt.leaderboard(metric, by="horizon")`.
    """
    data = data_of(bt)
    measure = one_measure(data, metric)
    ranked = ranking.leaderboard(data, [measure], skill=False)[MODEL].to_list()
    content = ChartContent.of(data, models, ranked=ranked)
    return trend(content, along_horizon(data, measure), "by horizon step", "Steps ahead")


def by_model(slices: Slices, content: ChartContent) -> pl.DataFrame:
    """`TIME`, and a column of values for each model shown, named by its place."""
    table = slices.table.select(pl.col(TIME).unique(maintain_order=True))
    for i, name in enumerate(content.models):
        own = slices.table.filter(pl.col(MODEL) == name).select(
            TIME, pl.col("value").alias(f"m{i}")
        )
        table = table.join(own, TIME, how="left", maintain_order="left")
    return table


def trend(content: ChartContent, slices: Slices, what: str, axis: str) -> alt.LayerChart:
    table, measure = by_model(slices, content), slices.measure
    time, fields = (
        TimeAxis.of(axis, table[TIME]),
        dict(zip(content.models, table.columns[1:], strict=True)),
    )
    x = time.at(pl.col(TIME))
    # Months differ in length, so a pause is measured in usual distances.
    steps = (x.diff() / x.diff().median()).round().fill_null(0).cum_sum()
    values = pl.col(list(fields.values()))
    infinite = table.select(pl.sum_horizontal(values.is_infinite().sum())).item()
    table = table.select(x.alias(X), steps.alias(STEP), pl.when(values.is_finite()).then(values))
    rows = thinned = with_breaks(table, []).drop(STEP)
    if len(rows) > _MOST_POINTS:
        thinned = rows[rows_to_keep([v.to_numpy() for v in rows.drop(X)], [], _MOST_POINTS)]
    lines, label = Lines(time, content.colours), figures.score_label(measure)
    unit = figures.with_unit(measure, content.data.roles.actual)
    notes = [
        AVERAGES[measure.average] * (content.data.n_series > 1),
        figures.which_way(measure),
    ]
    if slices.is_relative:
        label = unit = f"Relative {measure.label}"
        notes = [RELATIVE]
    notes += [*remarks(slices), content.note]
    notes += ["The lines are thinned, keeping highs and lows."] * (len(thinned) < len(rows))
    notes += [f"Not drawn: {counted(infinite, 'infinite value')}."] * bool(infinite)
    y = style.value_y(unit, style.snug(zero=not slices.is_relative))
    layers = [
        *lines.layers(names_of(fields), y),
        *lines.hover(list(fields.values()), entries_of(fields)),
    ]
    chart = style.layered(
        layers, thinned, style.heading(f"{label} {what}", notes), lines.params, 240
    )
    chart.transform = lines.transforms
    return chart


def remarks(slices: Slices) -> list[str]:
    """What a reader must know to compare one point of a line with another."""
    notes, unit = [], "cutoff" if slices.by_cutoff else "time"
    if slices.mix_changes:
        counts = slices.series_counts
        notes.append(
            f"The mix of series changes along the axis, between {min(counts):,} and "
            f"{max(counts):,} of them, so a jump may be no change in accuracy."
        )
    if slices.per_point > 1:
        notes.append(f"Each point holds {counted(slices.per_point, unit)}.")
    if slices.n_uneven:
        notes.append(f"Not drawn: {counted(slices.n_uneven, unit)} with only some of the horizons.")
    if slices.n_rare:
        notes.append(f"Not drawn: {counted(slices.n_rare, 'step')} with very few rows.")
    return notes
