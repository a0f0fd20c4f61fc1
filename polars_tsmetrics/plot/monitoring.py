"""Charts for keeping watch: drift, and where the error comes from."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import polars as pl

from .._calendar.columns import TIME
from .._data.forecasts import Forecasts
from .._expr.columns import as_list
from .._expr.words import counted, time_text
from .._findings import figures
from .._findings.segments import labels_of
from .._inference import drift as watching
from .._scoring import breakdown
from .._scoring.defaults import one_measure
from .._scoring.grouping import GROUP, MODEL, ByArgument, Grouping
from .._scoring.measures import Measure
from .._scoring.names import MetricsArgument
from ..backtest import Backtest
from ._drawing import style
from ._drawing.colours import PALETTE
from ._drawing.content import ChartContent, Names, data_of
from ._drawing.fitting import VConcatChart
from ._drawing.records import data as as_data
from ._drawing.time_axis import TimeAxis

_WINDOW, _MOST_POINTS, _MOST_SEGMENTS, _LONGEST_LABEL = 14, 1500, 12, 28
_LABEL_ROOM = 44
_USUAL, _ALARM = "Usual range", "Since the alarm's onset"


def drift(
    bt: Backtest[Any],
    metric: MetricsArgument | None = None,
    *,
    by: ByArgument = None,
    models: Names = None,
) -> alt.VConcatChart:
    """The windowed error and bias of `Backtest.drift`'s first group and model, with any alarm."""
    data = data_of(bt)
    measure, grouping = one_measure(data, metric), Grouping.of(data, by)
    return drift_chart(data, measure, grouping, watching.drift(data, metric, by, models))


def drift_chart(
    data: Forecasts, measure: Measure, grouping: Grouping, table: pl.DataFrame
) -> alt.VConcatChart:
    keys = grouping.keys.columns
    first = table.head(1).select(*keys, MODEL)
    model, own = first[MODEL][0], table.join(first, first.columns, nulls_equal=True)
    group = (
        grouping.keys.with_row_index(GROUP).join(first, keys, nulls_equal=True)[GROUP][0]
        if keys
        else 0
    )
    lines = watching.windowed(data, measure, model, grouping, group, _WINDOW)
    if lines.is_empty():
        raise ValueError(
            f"drift draws windows of {_WINDOW} periods, and there are fewer. Wait for more."
        )
    time = TimeAxis.of(data.roles.time, lines[TIME])
    alarm = {_ALARM: style.INK} if own["alarm"].any() else {}
    legend = style.Legend(
        {model: ChartContent(data, [model]).palette[model], _USUAL: "#c9ced6", **alarm}, "line"
    )
    titles = {
        "error": figures.with_unit(measure, data.roles.actual),
        "bias": f"Bias (units of {data.roles.actual})",
    }
    rows = [own.filter(kind=kind).row(0, named=True) for kind in titles if kind in own["kind"]]
    panels = [
        _panel(lines.filter(kind=row["kind"]), row, titles[row["kind"]], time, legend)
        for row in rows
    ]
    where = f", {labels_of(first[keys])[0]}" if keys else ""
    notes = [_says(row, measure) for row in rows] + [
        f"Each point covers {_WINDOW} periods. The band holds 95% of the earlier ones."
    ]
    n_others = len(table.filter("alarm")) - len(own.filter("alarm"))
    notes += [f"Not drawn: {counted(n_others, 'other alarm')}."] * bool(n_others)
    title = style.heading(f"Drift of {model}{where}", notes)
    return VConcatChart(
        vconcat=panels,
        title=title,
        spacing=22,
        resolve=alt.Resolve(scale={"x": "shared", "color": "shared"}),
    )


def explain(
    bt: Backtest[Any],
    metric: MetricsArgument | None = None,
    *,
    model: str | None = None,
    by: ByArgument = None,
    since: Any = None,
    models: Names = None,
) -> alt.LayerChart | alt.VConcatChart:
    """The leading segments of `Backtest.explain`: their bias or, with `since`, their change.

    Several `models`, in place of `model`, get a panel each.
    """
    if model is not None and models is not None:
        raise TypeError("model= and models= both name the models to draw. Give only one.")
    data = data_of(bt)
    names: Sequence[str | None] = [model] if models is None else as_list(models)
    each = (breakdown.explain(data, metric, name, by, since) for name in names)
    panels = [segment_bars(data, found, found.distinct, since) for found in each]
    if len(panels) == 1:
        return panels[0]
    return VConcatChart(vconcat=panels, spacing=22, resolve=alt.Resolve(scale={"x": "shared"}))


def segment_bars(
    data: Forecasts, found: breakdown.Breakdown, table: pl.DataFrame, since: Any = None
) -> alt.LayerChart:
    if since is None:
        value, sides, unit = (
            "pct_bias",
            ("Too high", "Too low"),
            "Bias (% of the segment's actuals)",
        )
        heading, note = (
            f"Where {found.model} leans",
            "First are the segments whose bias adds up to most.",
        )
    else:
        value, sides = "change", ("Worse", "Better")
        unit = f"Part of the change in {figures.with_unit(found.measure, data.roles.actual)}"
        heading, note = (
            f"What changed for {found.model} since {time_text(since)}",
            "Each factor adds up to the whole change on its own.",
        )
    table = table.drop_nulls(value).head(_MOST_SEGMENTS)
    texts = [figures.percent(v) if since is None else figures.figure(v) for v in table[value]]
    labels = figures.short_names(table["label"].to_list(), _LONGEST_LABEL)
    rows = table.select(
        pl.col("^(error_share|before|after)$"),
        segment="label",
        label=pl.Series(labels, dtype=pl.String),
        value=value,
        text=pl.Series(texts, dtype=pl.String),
        text_at=pl.col(value).clip(0),
        side=pl.when(pl.col(value) >= 0).then(pl.lit(sides[0])).otherwise(pl.lit(sides[1])),
    )
    tips = [style.text_tip("segment"), style.number_tip("value", "Value")]
    if since is None:
        tips.append(alt.Tooltip("error_share:Q", title="Share of the error", format=".1%"))
    else:
        tips += [style.number_tip(side, side.capitalize()) for side in ("before", "after")]
    legend, axis = (
        style.Legend(dict(zip(sides, PALETTE[1::-1], strict=True)), "side"),
        style.numbers(unit),
    )
    names = style.axis(
        None,
        labelFontSize=12,
        labelColor=style.INK,
        ticks=False,
        domain=False,
        labelLimit=320,
        labelPadding=8,
    )
    base = alt.Chart().encode(
        y=alt.Y("label:N", sort=None, axis=names), opacity=legend.opacity(), tooltip=tips
    )
    layers = [
        base.mark_bar(height=15).encode(
            x=alt.X("value:Q", axis=axis, scale=style.snug(padding=_LABEL_ROOM)),
            color=legend.colour,
        ),
        base.mark_text(align="left", dx=5, color=style.INK).encode(
            x=alt.X("text_at:Q", axis=axis), text="text:N"
        ),
    ]
    return style.layered(
        layers, rows, style.heading(heading, [note]), [legend.pick], 24 * len(rows) + 10
    )


def _says(row: Mapping[str, Any], measure: Measure) -> str:
    name = measure.label if row["kind"] == "error" else "Bias"
    if not row["alarm"]:
        return f"{name}: {'too short a past to judge' if row['alarm'] is None else 'no alarm'}."
    before, after = (
        figures.score_text(measure, row[side])
        if row["kind"] == "error"
        else figures.figure(row[side])
        for side in ("before", "after")
    )
    return f"{name}: {after} since {time_text(row['since'])}, and {before} before."


def _panel(
    lines: pl.DataFrame, row: Mapping[str, Any], title: str, time: TimeAxis, legend: style.Legend
) -> alt.LayerChart:
    is_after = pl.col(TIME) >= row["since"] if row["alarm"] else pl.lit(False)
    value = pl.when(pl.col("value").is_finite()).then("value")
    usual = lines.remove(is_after).select(
        low=value.quantile(0.025), high=value.quantile(0.975), line=pl.lit(_USUAL)
    )
    points = lines.select(value, x=time.at(pl.col(TIME)), line=pl.lit(row[MODEL]), after=is_after)
    points = points.reverse().gather_every(len(points) // _MOST_POINTS + 1).reverse()
    y, colour = style.value_y(title, style.snug(zero=row["kind"] == "bias")), legend.colour
    tips = [alt.Tooltip("when:N", title=time.title), style.number_tip("value", "Value")]
    line = (
        alt.Chart(as_data(points))
        .transform_calculate(when=time.text("datum.x"))
        .encode(x=time.x(), y=y, color=colour)
    )
    layers = [
        alt.Chart(as_data(usual))
        .mark_rect(opacity=0.4)
        .encode(y="low:Q", y2="high:Q", color=colour),
        *[style.level_rule()] * (row["kind"] == "bias"),
        line.mark_line(size=1.6),
        line.mark_circle(size=60, opacity=0).encode(tooltip=tips),
    ]
    if row["alarm"]:
        late = points.filter("after").with_columns(line=pl.lit(_ALARM))
        layers.append(
            alt.Chart(as_data(late)).mark_line(size=2).encode(x=time.x(), y=y, color=colour)
        )
        layers.append(
            alt.Chart(as_data(late.head(1)))
            .mark_rule(strokeDash=[5, 4])
            .encode(x=time.x(), color=colour)
        )
    return style.layered(layers, None, None, [], 150)
