"""The panels of the charts over time: what each computes, and how it draws that."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import altair as alt
import polars as pl

from ..._expr.columns import IntoColumn, column, columns_read
from ..._util.arguments import whole_number
from ..._util.words import counted
from ...namespace import WindowSize, actual
from .._chart_data import CustomMetric
from .colours import GREY, INK
from .encodings import IN_GREY, IN_INK, in_one, key_channel, layer, value_axis
from .lines import Lines, digits_of, is_alone
from .short_names import LONGEST_ENTRY, field, literal, literals, short_names, shown_as, value_of
from .shown import Shown

SEQUENCE = "tsm_sequence"
ORIGIN = "tsm_origin"


class Panel(ABC):
    """A line for each model, over time."""

    shows_actual = False
    unit: str
    """What the y axis shows."""
    summary_rows = 0
    """How many rows each sequence has in the `summaries`."""

    def __init__(self, shown: Shown, title: str, notes: Sequence[str] = ()) -> None:
        self.shown = shown
        self.title = title
        self.notes = list(notes)
        self.models = [*shown.models, *shown.others]
        self.exprs: dict[str, dict[str, pl.Expr]] = {}
        """Each model's columns by name, computed within a sequence. The first is its line."""
        self.reads: list[str] = []
        """The columns that those expressions take."""

    @property
    def columns(self) -> dict[str, str]:
        return {model: next(iter(own)) for model, own in self.exprs.items()}

    def table_columns(self) -> list[tuple[str, str, str]]:
        """The title, the name and the model of each column of the table under the chart."""
        return [(model, name, model) for model, name in self.columns.items()]

    def forecast(self, model: str) -> str:
        name = self.shown.data.model(model).forecast
        if name is None:
            raise ValueError(f"model {model!r} has no point forecast or median to draw. Add one.")
        self.reads.append(name)
        return name

    def summaries(self, rows: pl.DataFrame, models: Sequence[str]) -> dict[str, pl.DataFrame]:
        """Further tables with a `SEQUENCE`, from all rows before they are thinned."""
        return {}

    def y_axis(self, lines: Lines) -> alt.Y:
        if not lines.is_grid:
            return value_axis(shown_as(self.unit))
        y = value_axis(None)
        y["axis"].labelExpr = "abs(datum.value) < 1e4 ? datum.label : format(datum.value, '.6~s')"
        return y

    @abstractmethod
    def draw(self, lines: Lines, summaries: Mapping[str, Any]) -> list[alt.LayerChart]:
        """The panel and any below it. Each summary is the `data` and `transform` for a chart."""


class Prediction(Panel):
    shows_actual = True

    def __init__(self, shown: Shown) -> None:
        title = "Actual and forecasts" if len(shown.models) > 1 else "Actual and forecast"
        self._bands: dict[str, dict[float, list[str]]] = {}
        has_bands = [model for model in shown.models if shown.data.intervals(model)]
        notes = []
        if len(has_bands) > 1:
            first = short_names(has_bands, LONGEST_ENTRY)[0]
            notes.append(f"The intervals are those of {first}. Click another model for its own.")
        super().__init__(shown, title, notes)
        self.unit = shown.data.actual
        for model in self.models:
            self.exprs[model] = {}
            self._add(model, self.forecast(model), "median")
            for level, (lower, upper) in shown.data.intervals(model).items():
                self._bands.setdefault(model, {})[level] = [
                    self._add(model, lower, f"lo-{level:g}"),
                    self._add(model, upper, f"hi-{level:g}"),
                ]

    def table_columns(self) -> list[tuple[str, str, str]]:
        columns = [("Actual", self.shown.data.actual, ""), *super().table_columns()]
        for model, bands in self._bands.items():
            for level, (lower, upper) in bands.items():
                columns.append((f"{model} {level:g}% from", lower, model))
                columns.append((f"{model} {level:g}% to", upper, model))
        return columns

    def _add(self, model: str, source: str, suffix: str) -> str:
        """A column keeps the user's name. One that is made from samples gets a name here."""
        name = f"{model}-{suffix}" if source.startswith("__tsm") else source
        self.exprs[model][name] = column(source)
        self.reads.append(source)
        return name

    def draw(self, lines: Lines, summaries: Mapping[str, Any]) -> list[alt.LayerChart]:
        data = self.shown.data
        label = f"Actual ({data.actual})" if "Actual" in data.models else "Actual"
        # The actual lies underneath, and is wider so that it shows around an exact forecast.
        symbol = {"symbolType": "stroke", "symbolStrokeColor": INK}
        width = alt.StrokeWidth(**key_channel("tsm_key", [label], [2.6, 2.6], **symbol))
        fold = [{"fold": [field(data.actual)]}, {"calculate": literal(label), "as": "tsm_key"}]
        y = alt.Y("value:Q")
        actuals = lines.line_and_dots(fold, [y, IN_INK], width, IN_INK, strokeWidth=2.6)
        layers = [
            actuals,
            lines.of_models(self.columns, self.y_axis(lines)),
        ]
        if self.shown.is_backtest:
            is_start = [{"filter": f"datum.{ORIGIN}"}]
            rule = layer("rule", is_start, strokeDash=[2, 3])
            words = layer("text", is_start, text="Forecasts start", align="right", dx=-5, y=8)
            layers.append(rule.encode(lines.time.plain_x, IN_GREY))
            if not lines.is_grid:
                layers.append(words.encode(lines.time.plain_x, IN_INK))
        tips = {}
        if self._bands:
            # Overlapping bands turn to mud, so only the highlighted model's show, or the first's.
            picked = f"{lines.legend.pick['name']}.model"
            first = next((model for model in self.shown.models if model in self._bands), "")
            shaded = f"({picked} ? peek({picked}) : {literal(shown_as(first))})"
            layers.insert(0, self._shading(lines, shaded))
            tips = self._ranges(shaded)
        return [lines.panel(layers, {label: data.actual, **self.columns}, 280, tips)]

    def _shading(self, lines: Lines, shaded: str) -> alt.LayerChart:
        options = []
        for own in self._bands.values():
            bands = [literals([f"{level:g}% interval", *ends]) for level, ends in own.items()]
            options.append(f"[{','.join(bands)}]")
        chosen = (
            f"[{','.join(options)}][indexof({literals(map(shown_as, self._bands))}, datum.model)]"
        )
        transforms: list[Any] = [
            {"calculate": shaded, "as": "model"},
            {"calculate": f"{chosen} || []", "as": "band"},
            {"flatten": ["band"]},
            {"calculate": "datum.band[0]", "as": "interval"},
            {"calculate": "datum[datum.band[1]]", "as": "lower"},
            {"calculate": "datum[datum.band[2]]", "as": "upper"},
        ]
        # An area over a single time has no width, so that gets a bar.
        bar = layer("rule", [{"filter": is_alone("datum.band[1]")}], strokeWidth=12)
        marks = [layer("area").encode(lines.legend.fill), bar.encode(lines.legend.stroke)]
        levels = sorted({level for own in self._bands.values() for level in own})
        entries = [f"{level:g}% interval" for level in levels]
        symbol = {"symbolType": "square", "symbolFillColor": GREY, "symbolStrokeWidth": 0}
        strength = alt.Opacity(**key_channel("interval", entries, [0.3, 0.16], **symbol))
        return in_one(marks, transform=transforms).encode(
            lines.time.plain_x,
            alt.Y("lower:Q"),
            alt.Y2("upper"),
            strength,
        )

    def _ranges(self, shaded: str) -> dict[str, str]:
        """The tooltip's lines for the bands. All but those that are drawn are undefined."""
        tips = {}
        for model, short in zip(self._bands, short_names(list(self._bands)), strict=True):
            for level, (lower, upper) in self._bands[model].items():
                is_drawn = f"{shaded} === {literal(shown_as(model))} && isValid({value_of(lower)})"
                ends = f"{digits_of(lower)} + ' to ' + {digits_of(upper)}"
                tips[f"{short} {level:g}%"] = f"{is_drawn} ? {ends} : datum.tsm_undefined"
        return tips


class WindowedError(Panel):
    def __init__(
        self,
        shown: Shown,
        window: WindowSize | None = None,
        metric: str | CustomMetric = "mae",
        min_samples: int | None = None,
        reference: IntoColumn | None = None,
        **options: Any,
    ) -> None:
        data = shown.data
        if window is None:
            # A season if the lines are long enough for it, else a quarter of their rows.
            window = min(max(data.longest_sequence // 4, 1), 100)
            if 1 < data.season_length <= data.longest_sequence / 3:
                window = data.season_length
        if isinstance(window, str | timedelta):
            view = actual(data.actual).rolling(window, by=data.time, min_samples=min_samples)
            span = str(window).removesuffix(", 0:00:00")
        else:
            if min_samples is None:
                # With all rows required, a few scattered nulls would blank most of the line.
                min_samples = (whole_number("window", window) + 1) // 2
            view = actual(data.actual).rolling(window, min_samples=min_samples)
            span = counted(window, "row")
        models = [*shown.models, *shown.others]
        scores, reads, words = data.window_scores(metric, options, reference, view, models)
        note = " ".join(words.notes)
        if min_samples and min_samples > 1:
            note += f" A window with fewer than {min_samples} values is blank."
        super().__init__(shown, f"{words.title} over the last {span}", [note])
        self.unit = words.unit
        self.reads = reads
        for model, score in scores.items():
            # Further digits are noise, which the axis would magnify.
            self.exprs[model] = {
                f"{model} {words.title}": score.cast(pl.Float64).round_sig_figs(11)
            }

    def draw(self, lines: Lines, summaries: Mapping[str, Any]) -> list[alt.LayerChart]:
        layers = [lines.of_models(self.columns, self.y_axis(lines))]
        return [lines.panel(layers, self.columns, 160)]


class Streak(Panel):
    unit = "wins in a row"
    summary_rows = 1

    def __init__(self, shown: Shown, reference: IntoColumn | None = None) -> None:
        self.reference, self._against = shown.data.direction_reference(reference)
        notes = [
            f"A win: forecast and actual are on the same side of {self._against}.",
            "Dotted lines are the mean streaks.",
            "A coin's longest streak passes the line of luck less than 5% of the time.",
        ]
        super().__init__(shown, "Winning streak", notes)
        self.reads = columns_read(self.reference)
        for model in self.models:
            streak = actual(shown.data.actual).winning_streak(
                self.forecast(model), reference=self.reference
            )
            self.exprs[model] = {f"{model} streak": streak}

    def summaries(self, rows: pl.DataFrame, models: Sequence[str]) -> dict[str, pl.DataFrame]:
        # Of n tosses, some n / 2 start a streak, and one in 2^k of those passes k wins.
        counts = [column(self.columns[model]).count() for model in self.shown.models]
        luck = (pl.max_horizontal(1, *counts) / 2 / 0.05).log(2).ceil()
        means = [column(self.columns[model]).mean() for model in models]
        return {"streaks": rows.group_by(SEQUENCE, maintain_order=True).agg(*means, luck=luck)}

    def draw(self, lines: Lines, summaries: Mapping[str, Any]) -> list[alt.LayerChart]:
        legend = lines.legend
        mean = layer("rule", lines.folded(self.columns), strokeDash=[2, 4], strokeWidth=2)
        mean = mean.encode(alt.Y("value:Q"), legend.stroke, legend.opacity)
        luck = layer("rule", strokeDash=[6, 4], strokeWidth=2).encode(alt.Y("luck:Q"), IN_GREY)
        word = layer("text", text="Luck", align="left", baseline="top", x=4, dy=4)
        title = None if lines.is_grid else ["Wins in a row", f"against {self._against}"]
        y = value_axis(title, zero=True, whole=True)
        layers = [
            lines.of_models(self.columns, y, interpolate="step-after"),
            alt.LayerChart(
                layer=[mean, luck, word.encode(alt.Y("luck:Q"), IN_INK)], **summaries["streaks"]
            ),
        ]
        return [lines.panel(layers, self.columns, 160)]
