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
from ._drawing.content import ChartContent, data_of
from ._drawing.lines import Choices, Lines
from ._drawing.packing import IS_PAST, SEQUENCE, STEP, Room, X, pack
from ._drawing.time_axis import TimeAxis
from .standings import AVERAGES, RELATIVE

_ROOM = Room(600_000, 3000)


def by_horizon(bt: Backtest[Any], metric: MetricsArgument | None = None) -> alt.LayerChart:
    """A metric at each horizon step, as `bt.leaderboard(metric, by="horizon")` gives it.

    One that is no plain mean of rows, such as "rmsse", is pooled over the series at each step.
    """
    data = data_of(bt)
    measure = one_measure(data, metric)
    ranked = ranking.leaderboard(data, [measure])[MODEL].to_list()
    return trend(
        ChartContent.of_best(data, ranked),
        along_horizon(data, measure),
        "by horizon step",
        "Steps ahead",
    )


def by_model(slices: Slices, content: ChartContent) -> pl.DataFrame:
    """`TIME`, and a column of values for each model shown, named by its place."""
    table = slices.table
    columns = {
        f"m{i}": table.filter(pl.col(MODEL) == name)["value"]
        for i, name in enumerate(content.models)
    }
    return table.select(pl.col(TIME).unique(maintain_order=True)).with_columns(**columns)


def trend(content: ChartContent, slices: Slices, what: str, axis: str) -> alt.LayerChart:
    table, measure = by_model(slices, content), slices.measure
    time, fields = (
        TimeAxis.of(axis, table[TIME]),
        dict(zip(content.models, table.columns[1:], strict=True)),
    )
    x = time.position(pl.col(TIME))
    # Months differ in length, so a pause is measured in usual distances.
    steps = (x.diff() / x.diff().median()).round().fill_null(0).cum_sum()
    table = table.with_columns(
        x.alias(X), steps.alias(STEP), pl.lit(0).alias(SEQUENCE), pl.lit(False).alias(IS_PAST)
    )
    lines = Lines(pack(table, list(fields.values()), (), (), _ROOM), time, Choices())
    legend, label = style.Legend(content.colours), figures.score_label(measure)
    unit = figures.with_unit(measure, content.data.roles.actual)
    notes = [
        AVERAGES[measure.average] * (content.data.n_series > 1),
        figures.which_way(measure),
    ]
    if slices.is_relative:
        label = unit = f"Relative {measure.label}"
        notes = [RELATIVE]
    notes += [*remarks(slices), content.note, *lines.packed.notes]
    layers = [
        *lines.layers(fields, legend, style.value_y(unit, style.snug(zero=not slices.is_relative))),
        *lines.hover([(model, [field]) for model, field in fields.items()]),
    ]
    title = style.heading(f"{label} {what}", notes)
    return lines.on_rows(style.layered(layers, None, title, lines.params(legend), 240))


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
