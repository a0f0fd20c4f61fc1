"""The panels of the errors: over time, as a histogram, and their autocorrelation."""

import altair as alt
import polars as pl

from ..._expr.columns import number
from ..._expr.view import error
from ...namespace import actual
from . import style
from .content import ChartContent
from .parts import Canvas, Part
from .sequences import SEQUENCE
from .tables import Line

_MOST_LAGS, _FEWEST_BINS, _MOST_BINS = 24, 5, 30
_NORMAL_95 = 1.96
# Past so many times the spread of the middle 80%, errors would squeeze all others into one bin.
_FENCE = 0.75


class Errors(Part):
    height = 200
    title = "Errors"

    def __init__(self, content: ChartContent) -> None:
        super().__init__(content, "r")
        self._unit, y = f"Error (units of {self.data.roles.actual})", number(self.data.roles.actual)
        for model, field in self.fields.items():
            forecast = self.forecast(model)
            self.lines.append(Line(field, "error", error(y, number(forecast)), [forecast], model))
        longest = self.data.folds.longest_sequence
        self._bins = min(max(round(longest**0.5), _FEWEST_BINS), _MOST_BINS)
        self._lags = min(max(longest // 2, 1), _MOST_LAGS)

    @property
    def summary_rows(self) -> int:
        return 2 * self._bins + self._lags

    def summaries(self, rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
        return {"histogram": self._counts(rows), "autocorrelation": self._correlations(rows)}

    def draw(self, canvas: Canvas) -> tuple[list[alt.Chart], list[str]]:
        layers = canvas.lines.layers(self.names(canvas), style.value_y(self._unit))
        notes = ["Forecast minus actual: above 0 is too high."]
        return [style.level_rule(), *layers, *self.hover(canvas)], notes

    def below(self, canvas: Canvas) -> list[alt.LayerChart]:
        return [self._histogram(canvas), self._autocorrelation(canvas)]

    def _counts(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Each bin's `start` and `end`, and its count per field. All models share the bins."""
        fields, value = self.held(rows), pl.col("value")
        long = rows.lazy().unpivot(fields, index=SEQUENCE).drop_nulls()
        low, high = value.quantile(0.1), value.quantile(0.9)
        reach = pl.when(high > low).then(_FENCE * (high - low))
        spans = (
            long.filter(pl.col("variable").is_in(list(self.shown.values())))
            .group_by(SEQUENCE)
            .agg(
                low=pl.max_horizontal(value.min(), low - reach),
                high=pl.min_horizontal(value.max(), high + reach),
            )
        )
        spread = pl.col("high") - pl.col("low")
        spans = spans.with_columns(width=pl.when(spread > 0).then(spread).otherwise(1) / self._bins)
        place = ((value - pl.col("low")) / pl.col("width")).floor().clip(0, self._bins - 1)
        counts = (
            long.join(spans, SEQUENCE)
            .group_by(SEQUENCE, place=place.cast(pl.Int64))
            .agg((pl.col("variable") == field).sum().alias(field) for field in fields)
        )
        start = pl.col("low") + pl.col("place") * pl.col("width")
        return (
            spans.with_columns(place=pl.int_ranges(self._bins))
            .explode("place")
            .join(counts, [SEQUENCE, "place"], how="left")
            .sort(SEQUENCE, "place")
            .select(
                SEQUENCE,
                pl.col(fields).fill_null(0),
                start=start.round_sig_figs(6),
                end=(start + pl.col("width")).round_sig_figs(6),
            )
            .collect()
        )

    def _correlations(self, rows: pl.DataFrame) -> pl.DataFrame:
        zero, groups = actual(pl.lit(0.0)), rows.lazy().group_by(SEQUENCE)
        # The model with the fewest rows sets the band.
        fewest = pl.min_horizontal(pl.col(list(self.shown.values())).count().replace(0, None))
        by_lag = pl.concat(
            groups.agg(
                *(zero.residual_acf(f, lag=lag).round(4).alias(f) for f in self.held(rows)),
                limit=(_NORMAL_95 / fewest.sqrt()).round(4),
            ).with_columns(lag=lag)
            for lag in range(1, self._lags + 1)
        )
        return by_lag.sort(SEQUENCE, "lag").collect()

    def _histogram(self, canvas: Canvas) -> alt.LayerChart:
        """Outlines, since filled bars of several models would hide one another."""
        legend, is_lone = canvas.lines.legend, len(self.fields) == 1
        x = alt.X(
            "start:Q", axis=style.numbers(self._unit, grid=False), scale=alt.Scale(zero=False)
        )
        y = style.value_y("Rows", labelExpr=style.WHOLE_ONLY, tickMinStep=1)
        base = self.per_model(canvas, "histogram").encode(y=y, color=legend.colour)
        tips = [
            style.text_tip("model"),
            style.number_tip("start", "From"),
            style.number_tip("end", "To"),
            style.number_tip("value", "Rows"),
        ]
        layers = [
            base.mark_rect().encode(
                x=x,
                x2="end:Q",
                y2=alt.datum(0),
                opacity=legend.opacity(0.5 * is_lone),
                tooltip=tips,
            ),
            base.transform_fold(["start", "end"], ["edge", "at"])
            .mark_line(size=1.8, order=False)
            .encode(x=alt.X("at:Q", axis=x["axis"], scale=x["scale"]), opacity=legend.opacity()),
        ]
        title = style.heading("Histogram", ["The outer bins hold any errors beyond them too."])
        return style.layered(layers, None, title, [legend.pick], 150)

    def _autocorrelation(self, canvas: Canvas) -> alt.LayerChart:
        legend, y = canvas.lines.legend, style.value_y("Correlation", alt.Scale(domain=[-1, 1]))
        band = (
            canvas.summary("autocorrelation")
            .transform_filter("datum.lag == 1")
            .transform_calculate(value="datum.limit", low="-datum.limit")
            .mark_rect(color=style.GREY, opacity=0.3, clip=True)
            .encode(y=y, y2="low:Q")
        )
        scale = alt.Scale(domain=[0.5, self._lags + 0.5], nice=False, zero=False)
        base = self.per_model(canvas, "autocorrelation").encode(
            x=alt.X("lag:Q", axis=style.whole_numbers("Lag (rows)", grid=False), scale=scale),
            y=y,
            color=legend.colour,
            opacity=legend.opacity(),
        )
        tips = [
            style.text_tip("model"),
            style.text_tip("lag"),
            style.number_tip("value", "Correlation"),
        ]
        layers = [band, base.mark_line(size=1.2), base.mark_circle(size=36).encode(tooltip=tips)]
        note = "Errors without a pattern stay inside the grey band 19 times in 20."
        title = style.heading("Autocorrelation", [note])
        return style.layered(layers, None, title, [legend.pick], 150)
