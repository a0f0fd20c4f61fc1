"""The panels that the forecast charts and the report's explorer are put together from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import altair as alt
import polars as pl

from .._arguments import unknown
from .._columns import IntoColumn, number, to_expr
from .._view import CATALOGUE, Metric
from ..backtest.layout import TIME, column, require
from ..backtest.measures import CustomMetric, custom_metric
from ..namespace import WindowSize
from . import lines, style
from .panel import Panel

_BAND_LEVELS = (80, 95)


@dataclass(frozen=True)
class Part:
    """One panel, before it stands alone or in a stack."""

    title: str
    notes: list[str]
    points: pl.DataFrame
    layers: list[alt.Chart]
    height: int


def alone(panel: Panel, legend: style.Legend, part: Part) -> alt.LayerChart:
    title = panel.heading(part.title, part.notes)
    params = panel.params(legend)
    return style.layered(part.layers, part.points, title, params, max(part.height, 240))


def stack(panel: Panel, legend: style.Legend, parts: Sequence[Part]) -> alt.VConcatChart:
    params = panel.params(legend)
    # The first part's title heads the whole stack, above the legend that they share.
    titles = [None, *(style.heading(part.title, part.notes) for part in parts[1:])]
    charts = [
        style.layered(part.layers, part.points, title, params, part.height)
        for part, title in zip(parts, titles, strict=True)
    ]
    title = panel.heading(parts[0].title, parts[0].notes)
    shared = alt.Resolve(scale={"x": "shared", "color": "shared"})
    return alt.VConcatChart(vconcat=charts, title=title, spacing=22, resolve=shared)


def legend_with_actual(panel: Panel) -> style.Legend:
    return style.Legend({_actual_label(panel): style.INK, **panel.colours})


def _actual_label(panel: Panel) -> str:
    return f"Actual ({panel.layout.actual})" if "Actual" in panel.models else "Actual"


def prediction_part(panel: Panel, legend: style.Legend) -> Part:
    fields = {model: {"value": number(column(model))} for model in panel.models}
    offered = {model: panel.layout.intervals(model) for model in panel.models}
    banded = [model for model in panel.models if offered[model]]
    available = panel.layout.levels(banded)
    levels = sorted({level for model in banded for level in main_levels(offered[model])})
    # Vega-Lite reads a dot in a field name as nesting.
    ends = {level: (f"lower{i}", f"upper{i}") for i, level in enumerate(levels)}
    for model in banded:
        for level in set(levels) & set(offered[model]):
            for field, name in zip(ends[level], offered[model][level], strict=True):
                fields[model][field] = number(column(name))
    drawn = panel.lines({**fields, _actual_label(panel): {"value": number(panel.layout.actual)}})

    notes, bands = [], []
    scale, unit = style.snug(zero=False), f"Value ({panel.layout.actual})"
    y = style.value_y(unit, scale)
    if banded:
        shaded = " and ".join(f"{level:g}%" for level in levels)
        of_all = f" (of {len(available)} levels)" if len(levels) < len(available) else ""
        notes.append(f"Shaded: {shaded} intervals{of_all} of {banded[0]}.")
        if len(banded) > 1:
            notes.append("Click another model in the legend for its own.")
        # Overlapping bands turn to mud, so one model's are shown at a time.
        picked = alt.ParameterPredicate(param=legend.pick.name, empty=False)
        picked_or_none = alt.ParameterPredicate(param=legend.pick.name)
        shown = picked | (picked_or_none & alt.FieldEqualPredicate(field="model", equal=banded[0]))
        band = panel.chosen().transform_filter(shown).mark_area(opacity=0.14, clip=True)
        bands = [
            band.encode(
                x=drawn.time.x(),
                y=style.value_y(unit, scale, field=lower),
                y2=f"{upper}:Q",
                color=legend.colour,
            )
            for lower, upper in ends.values()
        ]
    tips = lines.tips("Value")
    line, dots = drawn.layers(legend, y, tips, base=panel.chosen())
    # The actual lies underneath, and is wider so that it shows around an exact forecast.
    is_actual = alt.FieldEqualPredicate(field="model", equal=_actual_label(panel))
    line = line.encode(size=alt.when(is_actual).then(alt.value(3)).otherwise(alt.value(1.5)))
    title = "Actual and forecast" + ("s" if len(fields) > 1 else "")
    return Part(title, [*notes, *drawn.notes], drawn.points, [*bands, line, dots], 280)


def error_part(
    panel: Panel,
    legend: style.Legend,
    window: WindowSize,
    metric: str | CustomMetric = "mae",
    min_samples: int | None = None,
    **options: Any,
) -> Part:
    by = None
    if isinstance(window, str | timedelta):
        by = require(panel.layout.schema, panel.layout.time or TIME, "time")
    view = panel.y.rolling(window, by=by, min_samples=min_samples)
    entry = custom_metric(metric) if callable(metric) else windowed_metric(metric, options)

    def score(model: str) -> pl.Expr:
        if callable(metric):
            return metric(view, column(model))
        given, inputs = dict(options), [column(model)]
        if "interval" in entry.needs:
            offered = panel.layout.intervals(model)
            if level not in offered:
                return pl.lit(None)
            inputs = [column(end) for end in offered[level]]
            given.pop("level", None)
            given |= {"level": level} if "level" in entry.needs else {}
        result: pl.Expr = getattr(view, metric)(*inputs, **given)
        return result

    label, level = entry.label, None
    if "interval" in entry.needs and not callable(metric):
        level = _interval_level(panel, entry, options.get("level"))
        label += f" at {level:g}%"
    drawn = panel.lines({model: {"value": panel.each(score(model))} for model in panel.models})
    span = str(window).removesuffix(", 0:00:00")
    if by is None:
        span += " row" if window == 1 else " rows"
    enough = f"A window needs at least {style.counted(min_samples, 'row')}." if min_samples else ""
    notes = [style.which_way(entry), enough, *drawn.notes]
    if drawn.is_blank:
        notes = ["No window has enough rows for a score. Use a shorter window or min_samples."]
    y = style.value_y(style.with_unit(entry, panel.layout.actual, label))
    tips = lines.tips(label)
    layers = drawn.layers(legend, y, tips, base=panel.chosen())
    return Part(f"{label} over the last {span}", notes, drawn.points, layers, 150)


def streak_part(
    panel: Panel, legend: style.Legend, reference: IntoColumn, against: str | None = None
) -> Part:
    y, models = panel.y, panel.models
    drawn = panel.lines(
        {m: {"value": panel.each(y.winning_streak(column(m), reference=reference))} for m in models}
    )
    means = panel.summarise({m: y.mean_streak(column(m), reference=reference) for m in models})
    above = number(panel.layout.actual) > to_expr(reference)
    against = against or ("the reference" if isinstance(reference, pl.Expr) else str(reference))
    notes = [f"A win: forecast and actual on the same side of {against}. Dashed: the mean."]
    if isinstance(reference, int | float) and panel.rows.select(above.all()).collect().item():
        notes.append(f"Every actual is above {reference}; pass the last known one as reference=.")

    axis = style.value_y("Wins in a row", format=",d", tickMinStep=1)
    tips = lines.tips("Wins in a row")
    layers = drawn.layers(legend, axis, tips, base=panel.chosen(), interpolate="step-after")
    mean = panel.chosen(means).encode(y=axis, color=legend.colour, opacity=legend.opacity())
    tips = [style.text_tip("model"), style.number_tip("value", "Mean streak")]
    layers.append(mean.mark_rule(strokeDash=[5, 4]).encode(tooltip=tips))
    # Unseen, this keeps the axis from collapsing when nothing was won.
    layers.append(style.level_rule(1, opacity=0))
    if len(models) == 1:
        text = mean.transform_calculate(text="'mean ' + format(datum.value, ',.2~f')")
        layers.append(text.mark_text(align="left", x=4, dy=-8).encode(text="text:N"))
    return Part("Winning streak", [*notes, *drawn.notes], drawn.points, layers, 130)


def main_levels(levels: Collection[float]) -> set[float]:
    """The one or two interval levels that there is room for."""
    return {_nearest(levels, wanted) for wanted in _BAND_LEVELS} if len(levels) > 2 else set(levels)


def _nearest(levels: Collection[float], wanted: float) -> float:
    return min(levels, key=lambda level: abs(level - wanted))


def windowed_metric(name: str, options: Collection[str]) -> Metric:
    offered = [m.name for m in CATALOGUE.values() if m.windows and m.name != "smape_rating"]
    if name not in offered:
        raise ValueError(unknown("metric for a window", name, offered))
    if "quantiles" in CATALOGUE[name].needs or name.startswith(("naive", "crps")):
        raise ValueError(
            f"{name} takes no single forecast. Pass a function: lambda y, f: y.{name}(...)."
        )
    needs = CATALOGUE[name].needs
    for option in ("scale", "baseline"):
        if option not in options and any(need.endswith(option) for need in needs):
            raise ValueError(f"{name} needs a column: pass its name as {option}=.")
    return CATALOGUE[name]


def _interval_level(panel: Panel, metric: Metric, wanted: float | None) -> float:
    levels = panel.layout.levels(panel.models)
    if not levels or (wanted is not None and wanted not in levels):
        ends = " and ".join(f'"{panel.models[0]}-{end}-{wanted or 80:g}"' for end in ("lo", "hi"))
        raise ValueError(
            f"{metric.name} needs interval columns such as {ends}. Levels are in percent."
        )
    return _nearest(levels, wanted or _BAND_LEVELS[0])
