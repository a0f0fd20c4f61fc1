"""The panels that the charts over time, and the report's explorer, are put together from."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection
from datetime import timedelta
from typing import Any, ClassVar

import altair as alt
import polars as pl

from ..._data.forecasts import Forecasts
from ..._data.models import ends_of, levels_of
from ..._expr.columns import number
from ..._expr.view import error
from ..._expr.words import counted, listed
from ..._findings import figures
from ..._ingest.frames import require
from ..._ingest.settings import USUAL_TIME
from ..._scoring.defaults import nearest
from ..._scoring.measures import Measure
from ...namespace import WindowSize, actual
from . import style
from .content import ROW, ChartContent
from .lines import Lines, is_alone
from .packing import SEQUENCE
from .references import Reference
from .sequences import Sequences

ACTUAL_FIELD = "y"
_BAND_LEVELS, _LONGEST_WINDOW = (80, 95), 100


class Part(ABC):
    """One panel. Its `fields` are computed within each sequence, and then packed."""

    height: ClassVar[int]
    title: str

    def __init__(self, content: ChartContent, stem: str) -> None:
        self.content, self.data = content, content.data
        self.lines = {model: f"{stem}{i}" for i, model in enumerate(content.models)}
        self.values: dict[str, str] = {}
        """The fields that are the frame's own columns."""
        self.scores: dict[str, pl.Expr] = {}
        self.streaks: dict[str, pl.Expr] = {}
        self.reads: list[str] = [self.forecast(model) for model in content.models]

    def forecast(self, model: str) -> str:
        found = self.data.models[model]
        if found.forecast is None:
            raise ValueError(f"model {model!r} has no point forecast or median to draw. Add one.")
        return found.forecast

    @abstractmethod
    def draw(
        self, lines: Lines, legend: style.Legend, sequences: Sequences, table: pl.DataFrame
    ) -> tuple[list[alt.Chart], list[str]]:
        """The layers and the notes, given the `table` of computed fields."""

    def _hover(self, lines: Lines) -> list[alt.Chart]:
        return lines.hover([(model, [field]) for model, field in self.lines.items()])


def actual_label(content: ChartContent) -> str:
    return f"Actual ({content.data.roles.actual})" if "Actual" in content.models else "Actual"


class Prediction(Part):
    height = 280

    def __init__(self, content: ChartContent) -> None:
        super().__init__(content, "f")
        self.title = "Actual and forecast" + "s" * (len(content.models) > 1)
        self.values = {ACTUAL_FIELD: self.data.roles.actual}
        self.values |= {field: self.forecast(model) for model, field in self.lines.items()}
        self._bands: dict[str, dict[float, list[str]]] = {}
        for name, field in self.lines.items():
            model = self.data.models[name]
            for i, level in enumerate(sorted(main_levels(levels_of([model])))):
                ends = self._bands.setdefault(name, {})[level] = [f"{field}lo{i}", f"{field}hi{i}"]
                self.values |= zip(ends, (model.at(q) or "" for q in ends_of(level)), strict=True)

    def draw(
        self, lines: Lines, legend: style.Legend, sequences: Sequences, table: pl.DataFrame
    ) -> tuple[list[alt.Chart], list[str]]:
        label, scale = (
            actual_label(self.content),
            style.snug(zero=False, padding=14 if self._bands else 6),
        )
        unit = f"Value ({self.data.roles.actual})"
        line, dots = lines.layers(
            {**self.lines, label: ACTUAL_FIELD}, legend, style.value_y(unit, scale)
        )
        # The actual lies underneath, and is wider so that it shows around an exact forecast.
        is_actual = alt.FieldEqualPredicate(field="model", equal=label)
        line = line.encode(size=alt.when(is_actual).then(alt.value(2.6)).otherwise(alt.value(1.5)))
        entries: list[tuple[str, list[str]]] = [(label, [ACTUAL_FIELD])]
        for model, field in self.lines.items():
            entries.append((model, [field]))
            entries += [
                (f"{model} {at:g}%", ends) for at, ends in self._bands.get(model, {}).items()
            ]
        layers, notes = [*self._shading(lines, legend, unit, scale), line, dots], []
        if len(self._bands) > 1:
            notes.append("Click a model in the legend for its intervals.")
        if len(sequences.past):
            start = alt.Chart().transform_filter("datum.row == datum.held.past - 1")
            layers.append(
                start.mark_rule(color=style.MUTED, strokeDash=[2, 3], clip=True).encode(x=lines.x)
            )
            if sequences.choices.first in sequences.past[SEQUENCE]:
                notes.append("The forecasts start after the dotted line.")
        return [*layers, *lines.hover(entries)], notes

    def _shading(
        self, lines: Lines, legend: style.Legend, unit: str, scale: alt.Scale
    ) -> list[alt.Chart]:
        """Overlapping bands turn to mud, so only the highlighted model's show, or the first's."""
        if not self._bands:
            return []
        picked, names = f"{legend.pick.name}.model", style.texts(self._bands)
        which = f"({picked} ? indexof({names}, {picked}[{picked}.length - 1]) : 0)"
        layers = []
        for i in range(max(map(len, self._bands.values()))):
            # A model with one interval has no second band.
            ends = json.dumps([[*own.values(), None][i] for own in self._bands.values()])
            low, high = (f"({ends}[{which}] || ['y', 'y'])[{end}]" for end in (0, 1))
            band = (
                alt.Chart()
                .transform_filter(f"{ends}[{which}]")
                .transform_calculate(
                    model=f"{names}[{which}]", lower=lines.value(low), upper=lines.value(high)
                )
                .encode(
                    x=lines.x,
                    y=style.value_y(unit, scale, field="lower"),
                    y2="upper:Q",
                    color=legend.colour,
                )
            )
            look: dict[str, Any] = {"opacity": 0.16, "clip": True, "aria": False}
            layers.append(band.mark_area(invalid="break-paths-show-domains", **look))
            # An area over a single time has no width.
            layers.append(band.transform_filter(is_alone(low)).mark_rule(strokeWidth=12, **look))
        short = figures.short_names(list(self._bands), 28)
        captions = [
            f"Shaded: {listed([f'{at:g}%' for at in own])} interval{'s' * (len(own) > 1)} of {name}"
            for name, own in zip(short, self._bands.values(), strict=True)
        ]
        text = alt.ExprRef(f"{json.dumps(captions)}[{which}] || ''")
        caption = alt.Chart({"values": [{"caption": 1}]}).mark_text(
            text=text, x=4, y=-2, align="left", baseline="bottom", clip=False, color=style.MUTED
        )
        return [*layers, caption]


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
            by = require(
                data.columns, USUAL_TIME if data.roles.time == ROW else data.roles.time, "time"
            )
        view = actual(data.roles.actual).rolling(window, by=by, min_samples=min_samples)
        self._measure, self._min_samples = measure, min_samples
        for name, field in self.lines.items():
            columns = measure.columns(data.models[name]) or []
            self.scores[field] = pl.lit(None, pl.Float64)
            if columns:
                y, inputs = pl.col(data.roles.actual), [pl.col(name) for name in columns]
                self.scores[field] = measure.expression(y, inputs, view._window)
            self.reads += columns
        self.reads += measure.reads()
        span = str(window).removesuffix(", 0:00:00")
        span = counted(window, "row") if isinstance(window, int) else span
        self.title = f"{measure.label} over the last {span}"

    def draw(
        self, lines: Lines, legend: style.Legend, sequences: Sequences, table: pl.DataFrame
    ) -> tuple[list[alt.Chart], list[str]]:
        least = self._min_samples
        notes = [figures.which_way(self._measure)]
        notes += [f"A window needs at least {counted(least, 'row')}."] if least else []
        y = style.value_y(
            figures.with_unit(self._measure, self.data.roles.actual), style.snug(zero=False)
        )
        layers = [*lines.layers(self.lines, legend, y), *self._hover(lines)]
        if not any(table[field].is_finite().any() for field in self.scores):
            notes = ["No window has enough rows for a score. Use a shorter window or min_samples."]
            layers.append(style.level_rule(opacity=0))
        return layers, notes


class Streak(Part):
    height = 130
    title = "Winning streak"

    def __init__(self, content: ChartContent, reference: Reference) -> None:
        super().__init__(content, "s")
        self._reference, y = reference, actual(self.data.roles.actual)
        for model, field in self.lines.items():
            self.streaks[field] = y.winning_streak(self.forecast(model), reference=reference.column)
        self.reads += reference.column.meta.root_names()

    def draw(
        self, lines: Lines, legend: style.Legend, sequences: Sequences, table: pl.DataFrame
    ) -> tuple[list[alt.Chart], list[str]]:
        words = self._reference.words
        notes = [f"A win: forecast and actual on the same side of {words}. Dashed: the mean."]
        notes.append("Dotted: luck, which a coin's longest streak passes under 5% of the time.")
        y = style.value_y("Wins in a row", labelExpr=style.WHOLE_ONLY, tickMinStep=1)
        # Of n tosses, some n / 2 start a streak, and one in 2^k of those passes k wins.
        tosses = pl.max_horizontal(pl.col(f).count() for f in self.streaks).clip(1)
        luck = (tosses / 2 / 0.05).log(2).ceil().cast(pl.Int8)
        means = table.group_by(SEQUENCE).agg(pl.col(list(self.streaks)).mean().round(4), luck=luck)
        means = means.unpivot(index=[SEQUENCE, "luck"], variable_name="model").sort(
            SEQUENCE, "model"
        )
        models = pl.col("model").replace({field: model for model, field in self.lines.items()})
        rules = sequences.choices.chart(means.with_columns(models))
        mean = rules.encode(y=y, color=legend.colour, opacity=legend.opacity())
        layers = [
            *lines.layers(self.lines, legend, y, interpolate="step-after"),
            mean.mark_rule(strokeDash=[5, 4]),
        ]
        layers.append(
            rules.transform_calculate(value="datum.luck")
            .mark_rule(color=style.MUTED, strokeDash=[1, 3])
            .encode(y=y)
        )
        if len(self.lines) == 1:
            text = mean.transform_calculate(text="'mean ' + format(datum.value, ',.2~f')")
            label = text.mark_text(align="left", x=4, dy=-8)
            layers.append(label.encode(text="text:N", color=alt.value(style.INK)))
        return [*layers, *self._hover(lines)], notes


class Errors(Part):
    height = 200
    title = "Errors"

    def __init__(self, content: ChartContent) -> None:
        super().__init__(content, "r")
        self.unit, y = f"Error (units of {self.data.roles.actual})", number(self.data.roles.actual)
        self.scores = {field: error(y, number(self.forecast(m))) for m, field in self.lines.items()}

    def draw(
        self, lines: Lines, legend: style.Legend, sequences: Sequences, table: pl.DataFrame
    ) -> tuple[list[alt.Chart], list[str]]:
        layers = lines.layers(self.lines, legend, style.value_y(self.unit))
        notes = ["Forecast minus actual: above 0 is too high."]
        return [style.level_rule(), *layers, *self._hover(lines)], notes


def _usual_window(data: Forecasts) -> int:
    """A season if the lines are long enough for it, else a quarter of their rows."""
    longest, season = data.folds.longest_sequence, data.seasons.steps.top_k(1).item()
    return int(season if 1 < season <= longest / 3 else min(max(longest // 4, 1), _LONGEST_WINDOW))


def main_levels(levels: Collection[float]) -> set[float]:
    """The one or two interval levels that there is room for."""
    return {nearest(levels, wanted) for wanted in _BAND_LEVELS} if len(levels) > 2 else set(levels)
