"""The panels that the charts over time, and the report's explorer, are put together from."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar

import altair as alt
import polars as pl

from ..._data.forecasts import Forecasts
from ..._data.models import ends_of, levels_of
from ..._expr.columns import column
from ..._expr.words import counted, listed
from ..._findings import figures
from ..._ingest.frames import require
from ..._ingest.settings import USUAL_TIME
from ..._scoring.defaults import nearest
from ..._scoring.measures import Measure
from ...namespace import WindowSize, actual
from . import style
from .content import ROW_NUMBER, ChartContent
from .lines import Lines, Switch, entries_of, entry, is_alone, names_of, unfolded
from .references import Reference
from .sequences import SEQUENCE
from .tables import ACTUAL_FIELD, Line

_BAND_LEVELS, _LONGEST_WINDOW = (80, 95), 100


@dataclass(frozen=True)
class Canvas:
    """What the parts of one chart draw on."""

    lines: Lines
    also: Switch | None
    """The model that the reader of a saved page adds."""
    first: pl.DataFrame
    """The rows of the sequence that is shown at first."""
    summary: Callable[[str], alt.Chart]
    """A chart of the chosen sequence's rows in one of the parts' summaries."""


class Part(ABC):
    """One panel, with a line for each model."""

    height: ClassVar[int]
    title: str

    def __init__(self, content: ChartContent, stem: str) -> None:
        self.content, self.data, self._stem = content, content.data, stem
        self.fields = {m: f"{stem}{i}" for i, m in enumerate([*content.models, *content.others])}
        self.shown = {model: self.fields[model] for model in content.models}
        self.lines: list[Line] = []

    def forecast(self, model: str) -> str:
        found = self.data.models[model]
        if found.forecast is None:
            raise ValueError(f"model {model!r} has no point forecast or median to draw. Add one.")
        return found.forecast

    @abstractmethod
    def draw(self, canvas: Canvas) -> tuple[list[alt.Chart], list[str]]:
        """The layers and the notes."""

    def below(self, canvas: Canvas) -> list[alt.LayerChart]:
        """Further panels, with an x axis of their own."""
        return []

    def summaries(self, rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """Further tables with a `SEQUENCE`, from rows that have the fields of some models."""
        return {}

    @property
    def summary_rows(self) -> int:
        """About how many they have for each sequence."""
        return 0

    def held(self, rows: pl.DataFrame) -> list[str]:
        return [field for field in self.fields.values() if field in rows]

    def names(self, canvas: Canvas) -> dict[str, str]:
        """Each drawn field, with a Vega expression for its model."""
        also = {f"{self._stem}_also": canvas.also.name} if canvas.also else {}
        return names_of(self.shown) | also

    def switched(self, canvas: Canvas) -> dict[str, str]:
        """What fills the added model's field."""
        others = [self.fields[model] for model in self.content.others]
        return {f"{self._stem}_also": canvas.also.value(others)} if canvas.also else {}

    def per_model(self, canvas: Canvas, summary: str) -> alt.Chart:
        """The chosen sequence's rows of a summary, once for each model."""
        chart = canvas.summary(summary)
        for field, value in self.switched(canvas).items():
            chart = chart.transform_calculate(field, value)
        return unfolded(chart, self.names(canvas))

    def entries(self, canvas: Canvas) -> list[str]:
        found = entries_of(self.shown)
        if also := canvas.also:
            labels = figures.short_names(also.models, style.LONGEST_LABEL)
            options = (entry(label, f"{self._stem}_also") for label in labels)
            found.append(f"{also.of('[' + ', '.join(options) + ']')} || {{}}")
        return found

    def hover(self, canvas: Canvas) -> list[alt.Chart]:
        return canvas.lines.hover(list(self.names(canvas)), self.entries(canvas))


def actual_label(content: ChartContent) -> str:
    return f"Actual ({content.data.roles.actual})" if "Actual" in content.data.models else "Actual"


class Prediction(Part):
    height = 280

    def __init__(self, content: ChartContent) -> None:
        super().__init__(content, "f")
        self.title = "Actual and forecast" + "s" * (len(content.models) > 1)
        self._bands: dict[str, dict[float, list[str]]] = {}
        self._add(ACTUAL_FIELD, self.data.roles.actual, None)
        for name, field in self.fields.items():
            model = self.data.models[name]
            self._add(field, self.forecast(name), name)
            for i, level in enumerate(sorted(main_levels(levels_of([model])))):
                ends = self._bands.setdefault(name, {})[level] = [f"{field}lo{i}", f"{field}hi{i}"]
                for end, quantile in zip(ends, ends_of(level), strict=True):
                    self._add(end, model.at(quantile) or "", name)

    def _add(self, field: str, name: str, model: str | None) -> None:
        self.lines.append(Line(field, "value", column(name), [name], model))

    def draw(self, canvas: Canvas) -> tuple[list[alt.Chart], list[str]]:
        lines, label = canvas.lines, actual_label(self.content)
        scale = style.snug(zero=False, padding=14 if self._bands else 6)
        unit, names = f"Value ({self.data.roles.actual})", self.names(canvas)
        names |= names_of({label: ACTUAL_FIELD})
        layers, notes = lines.layers(names, style.value_y(unit, scale)), []
        entries = [entry(label, ACTUAL_FIELD), *self.entries(canvas)]
        if self._bands:
            shaded = self._shaded(canvas)
            layers = [*self._shading(lines, shaded, unit, scale), *layers]
            entries.append(self._ranges(shaded))
        if len(self._bands) > 1:
            notes.append("Click a model in the legend for its intervals.")
        if self.content.is_backtest:
            start = alt.Chart().transform_filter("datum.origin")
            rule = start.mark_rule(color=style.MUTED, strokeDash=[2, 3], clip=True, aria=False)
            layers.append(rule.encode(x=lines.x))
            if canvas.first["origin"].count():
                notes.append("The forecasts start after the dotted line.")
        return [*layers, *lines.hover(list(names), entries)], notes

    def _shaded(self, canvas: Canvas) -> Switch:
        """Overlapping bands turn to mud, so only the highlighted model's show, or the first's."""
        picked, names = f"{canvas.lines.legend.pick.name}.model", style.texts(self._bands)
        usual = "0" if self._bands.keys() & self.shown else "-1"
        if canvas.also:
            usual = f"({canvas.also.place} < 0 ? {usual} : indexof({names}, {canvas.also.name}))"
        place = f"({picked} ? indexof({names}, peek({picked})) : {usual})"
        return Switch(place, list(self._bands))

    def _shading(
        self, lines: Lines, shaded: Switch, unit: str, scale: alt.Scale
    ) -> list[alt.Chart]:
        layers = []
        for i in range(max(map(len, self._bands.values()))):
            # A model with one interval has no second band.
            ends = [[*own.values(), ["", ""]][i] for own in self._bands.values()]
            for end, name in enumerate(("lower", "upper")):
                lines.switched[f"{name}{i}"] = shaded.value([own[end] for own in ends])
            band = (
                alt.Chart()
                .transform_filter(shaded.of(json.dumps([own[0] for own in ends])))
                .transform_calculate(model=shaded.name, lower=f"datum.lower{i}")
                .transform_calculate(upper=f"datum.upper{i}")
                .encode(
                    x=lines.x,
                    y=style.value_y(unit, scale, field="lower"),
                    y2="upper:Q",
                    color=lines.legend.colour,
                )
            )
            look: dict[str, Any] = {"opacity": 0.16, "clip": True, "aria": False}
            layers.append(band.mark_area(invalid="break-paths-show-domains", **look))
            # An area over a single time has no width.
            lone = band.transform_filter(is_alone(f"'lower{i}'"))
            layers.append(lone.mark_rule(strokeWidth=12, **look))
        captions = [
            f"Shaded: {listed([f'{at:g}%' for at in own])} interval{'s' * (len(own) > 1)} of {name}"
            for name, own in self._short_bands(28).items()
        ]
        caption = (
            alt.Chart()
            .transform_filter(" || ".join(f"isValid(datum.lower{i})" for i in (0, 1)))
            .transform_aggregate(n="count()", groupby=["seen"])
            .mark_text(
                text=alt.ExprRef(f"{shaded.of(json.dumps(captions))} || ''"),
                x=4,
                y=-2,
                align="left",
                baseline="bottom",
                clip=False,
                color=style.MUTED,
            )
        )
        return [*layers, caption]

    def _ranges(self, shaded: Switch) -> str:
        """The tooltip's lines for the bands that are drawn."""
        options = (
            ", ".join(
                entry(f"{name} {at:g}%", f"lower{i}", f"upper{i}") for i, at in enumerate(own)
            )
            for name, own in self._short_bands(style.LONGEST_LABEL).items()
        )
        chosen = shaded.of(f"[{', '.join(f'merge({option})' for option in options)}]")
        return f"isValid(datum.lower0) ? {chosen} : {{}}"

    def _short_bands(self, most: int) -> Mapping[str, Collection[float]]:
        short = figures.short_names(list(self._bands), most)
        return dict(zip(short, self._bands.values(), strict=True))


class WindowedError(Part):
    height = 150

    def __init__(
        self,
        content: ChartContent,
        window: WindowSize | None,
        measure: Measure,
        min_samples: int | None = None,
    ) -> None:
        super().__init__(content, "e")
        data, by = self.data, None
        if window is None:
            window = _usual_window(data)
            min_samples = min_samples or (window + 1) // 2
        if isinstance(window, str | timedelta):
            time = USUAL_TIME if data.roles.time == ROW_NUMBER else data.roles.time
            by = require(data.columns, time, "time")
        view = actual(data.roles.actual).rolling(window, by=by, min_samples=min_samples)
        self._measure, self._min_samples = measure, min_samples
        self._needs_every_row = by is None and min_samples is None
        for name, field in self.fields.items():
            columns, score = measure.columns(data.models[name]) or [], pl.lit(None, pl.Float64)
            if columns:
                y, inputs = pl.col(data.roles.actual), [pl.col(name) for name in columns]
                score = measure.expression(y, inputs, view._window)
            self.lines.append(Line(field, "score", score, [*columns, *measure.reads()], name))
        span = str(window).removesuffix(", 0:00:00")
        span = counted(window, "row") if isinstance(window, int) else span
        self.title = f"{measure.label} over the last {span}"

    def draw(self, canvas: Canvas) -> tuple[list[alt.Chart], list[str]]:
        least = self._min_samples
        notes = [figures.which_way(self._measure)]
        notes += [f"A window needs at least {counted(least, 'row')}."] if least else []
        y = style.value_y(
            figures.with_unit(self._measure, self.data.roles.actual), style.snug(zero=False)
        )
        names = self.names(canvas)
        is_empty = (
            alt.Chart()
            .transform_calculate(has=" + ".join(f"isValid(datum.{field})" for field in names))
            .transform_aggregate(n="sum(has)")
            .transform_filter("!datum.n")
            .mark_text(text="No window here has enough rows for a score.", color=style.MUTED)
        )
        if not any(canvas.first[field].count() for field in self.shown.values()):
            notes.append("Use a shorter window or min_samples.")
        elif self._needs_every_row and any(
            canvas.first[field].forward_fill().count() > canvas.first[field].count()
            for field in self.shown.values()
        ):
            notes.append("A window with a missing value is blank. Pass min_samples to fill it.")
        return [*canvas.lines.layers(names, y), is_empty, *self.hover(canvas)], notes


class Streak(Part):
    height = 130
    title = "Winning streak"

    def __init__(self, content: ChartContent, reference: Reference) -> None:
        super().__init__(content, "s")
        self._reference, y = reference, actual(self.data.roles.actual)
        for model, field in self.fields.items():
            forecast = self.forecast(model)
            streak = y.winning_streak(forecast, reference=reference.column)
            reads = [forecast, *reference.column.meta.root_names()]
            self.lines.append(Line(field, "streak", streak, reads, model))

    @property
    def summary_rows(self) -> int:
        return 1

    def summaries(self, rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
        # Of n tosses, some n / 2 start a streak, and one in 2^k of those passes k wins.
        tosses = pl.max_horizontal(pl.col(list(self.shown.values())).count()).clip(1)
        luck = (tosses / 2 / 0.05).log(2).ceil()
        groups = rows.group_by(SEQUENCE, maintain_order=True)
        return {"streaks": groups.agg(pl.col(self.held(rows)).mean(), luck=luck)}

    def draw(self, canvas: Canvas) -> tuple[list[alt.Chart], list[str]]:
        words, legend = self._reference.words, canvas.lines.legend
        notes = [f"A win: forecast and actual on the same side of {words}. Dashed: the mean."]
        notes.append("Dotted: luck, which a coin's longest streak passes under 5% of the time.")
        y = style.value_y("Wins in a row", labelExpr=style.WHOLE_ONLY, tickMinStep=1)
        mean = self.per_model(canvas, "streaks").encode(
            y=y, color=legend.colour, opacity=legend.opacity()
        )
        luck = canvas.summary("streaks").transform_calculate(value="datum.luck")
        layers = [
            *canvas.lines.layers(self.names(canvas), y, interpolate="step-after"),
            mean.mark_rule(strokeDash=[5, 4]),
            luck.mark_rule(color=style.MUTED, strokeDash=[1, 3]).encode(y=y),
        ]
        if len(self.fields) == 1:
            text = mean.transform_calculate(text="'mean ' + format(datum.value, ',.2~f')")
            label = text.mark_text(align="left", x=4, dy=-8)
            layers.append(label.encode(text="text:N", color=alt.value(style.INK)))
        return [*layers, *self.hover(canvas)], notes


def _usual_window(data: Forecasts) -> int:
    """A season if the lines are long enough for it, else a quarter of their rows."""
    longest, season = data.folds.longest_sequence, data.seasons.steps.top_k(1).item()
    return int(season if 1 < season <= longest / 3 else min(max(longest // 4, 1), _LONGEST_WINDOW))


def main_levels(levels: Collection[float]) -> set[float]:
    """The one or two interval levels that there is room for."""
    return {nearest(levels, wanted) for wanted in _BAND_LEVELS} if len(levels) > 2 else set(levels)
