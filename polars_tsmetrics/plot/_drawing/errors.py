"""The panels of the errors: over time, as a histogram, and their autocorrelation."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import polars as pl

from ..._expr.columns import column, number
from ...namespace import actual
from .encodings import IN_GREY, WIDTH, heading, numbers, outlines, rule_at, tip, value_axis
from .lines import Lines
from .panels import SEQUENCE, Panel
from .shown import Shown

# Past this many times the spread of the middle 80%, errors would squeeze all others into one bin.
_FENCE = 0.75


class Errors(Panel):
    def __init__(self, shown: Shown) -> None:
        super().__init__(shown, "Errors", ["Forecast minus actual: above 0 is too high."])
        data = shown.data
        self.unit = f"Error (units of {data.actual})"
        for model in self.models:
            self.exprs[model] = {
                f"{model} error": number(self.forecast(model)) - number(data.actual)
            }
        self._n_bins = min(max(round(data.longest_sequence**0.5), 5), 30)
        self._n_lags = min(max(data.longest_sequence // 2, 1), 24)
        self.summary_rows = self._n_bins + self._n_lags

    def summaries(self, rows: pl.DataFrame, models: Sequence[str]) -> dict[str, pl.DataFrame]:
        names = [self.columns[model] for model in models]
        return {"bins": self._counts(rows, names), "lags": self._correlations(rows, names)}

    def draw(self, lines: Lines, summaries: Mapping[str, Any]) -> list[alt.LayerChart]:
        layers = [rule_at(0), lines.of_models(self.columns, value_axis(self.unit, zero=True))]
        return [
            lines.panel(layers, self.columns, 200),
            self._histogram(lines, summaries["bins"]),
            self._autocorrelation(lines, summaries["lags"]),
        ]

    def _counts(self, rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
        """Each bin's `start` and `end`, and its count for each model. The models share the bins."""
        errors = rows.lazy().unpivot(names, index=SEQUENCE).drop_nulls()
        value = pl.col("value")
        low = value.quantile(0.1)
        high = value.quantile(0.9)
        reach = pl.when(high > low).then(_FENCE * (high - low))
        spans = errors.group_by(SEQUENCE).agg(
            low=pl.max_horizontal(value.min(), low - reach),
            high=pl.min_horizontal(value.max(), high + reach),
        )
        spread = (pl.col("high") - pl.col("low")).replace(0, 1)
        spans = spans.with_columns(width=spread / self._n_bins)
        place = ((value - pl.col("low")) / pl.col("width")).floor().clip(0, self._n_bins - 1)
        groups = errors.join(spans, SEQUENCE).group_by(SEQUENCE, place=place.cast(pl.Int64))
        counts = groups.agg((pl.col("variable") == name).sum().alias(name) for name in names)
        bins = spans.with_columns(place=pl.int_ranges(self._n_bins)).explode("place")
        bins = bins.join(counts, [SEQUENCE, "place"], how="left").sort(SEQUENCE, "place")
        start = pl.col("low") + pl.col("place") * pl.col("width")
        return bins.select(
            SEQUENCE,
            pl.col(names).fill_null(0),
            start=start.round_sig_figs(6),
            end=(start + pl.col("width")).round_sig_figs(6),
        ).collect()

    def _correlations(self, rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
        # The model with the fewest rows sets the band.
        counts = [
            column(self.columns[model]).count().replace(0, None) for model in self.shown.models
        ]
        limit = 1.96 / pl.min_horizontal(counts).sqrt()
        by_lag = []
        for lag in range(1, self._n_lags + 1):
            correlations = {n: actual(pl.lit(0.0)).residual_acf(n, lag=lag).round(4) for n in names}
            table = rows.lazy().group_by(SEQUENCE).agg(**correlations, limit=limit.round(4))
            by_lag.append(table.with_columns(lag=lag))
        return pl.concat(by_lag).sort(SEQUENCE, "lag").collect()

    def _histogram(self, lines: Lines, bins: Mapping[str, Any]) -> alt.LayerChart:
        tips = ["model:N", tip("start", "From"), tip("end", "To"), tip("value", "Rows")]
        y = value_axis("Rows", zero=True, whole=True)
        return alt.LayerChart(
            layer=outlines(lines.legend, numbers(self.unit), y, tips),
            data=bins["data"],
            transform=[*bins["transform"], *lines.folded(self.columns)],
            title=heading("Histogram", ["The outer bins also hold any errors beyond them."]),
            width=WIDTH,
            height=150,
        )

    def _autocorrelation(self, lines: Lines, lags: Mapping[str, Any]) -> alt.LayerChart:
        band = (
            alt.Chart().transform_filter("datum.lag == 1").transform_calculate(low="-datum.limit")
        )
        band = band.mark_rect(opacity=0.25, clip=True)
        x_scale = alt.Scale(domain=[0.5, self._n_lags + 0.5], nice=False, zero=False)
        line = alt.Chart(transform=lines.folded(self.columns))
        line = line.encode(
            x=alt.X("lag:Q", axis=numbers("Lag (rows)", whole=True), scale=x_scale),
            y=alt.Y("value:Q", axis=numbers("Correlation"), scale=alt.Scale(domain=[-1, 1])),
            opacity=lines.legend.opacity,
            tooltip=["model:N", "lag:Q", tip("value", "Correlation")],
        )
        note = "Errors without a pattern stay inside the grey band 19 times in 20."
        return alt.LayerChart(
            layer=[
                band.encode(y="limit:Q", y2="low:Q", color=IN_GREY),
                line.mark_line().encode(lines.legend.stroke),
                line.mark_circle().encode(lines.legend.fill),
            ],
            title=heading("Autocorrelation", [note]),
            width=WIDTH,
            height=150,
            **lags,
        )
