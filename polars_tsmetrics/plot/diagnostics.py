"""Residual diagnostics: what pattern is left in the errors?"""

import altair as alt
import polars as pl

from .._ingest.settings import USUAL_CUTOFF, USUAL_SERIES, USUAL_TIME
from ..namespace import actual as view_of
from ._drawing import style
from ._drawing.content import Names, Source, read
from ._drawing.packing import SEQUENCE
from ._drawing.panels import Panels
from ._drawing.parts import Errors

_MOST_LAGS, _MOST_BINS = 24, 30
_NORMAL_95 = 1.96


def residuals(
    df: Source,
    forecast: Names = None,
    *,
    actual: str = "y",
    time: str | None = USUAL_TIME,
    series: Names = USUAL_SERIES,
    cutoff: str | None = USUAL_CUTOFF,
) -> alt.VConcatChart:
    """Errors over time, their histogram and their autocorrelation.

    The frame and its columns are as in `prediction`.
    """
    errors = Errors(read(df, forecast, actual, time, series, cutoff))
    panels = Panels(errors.content, [errors])
    longest = max(panels.table[SEQUENCE].unique_counts())
    return panels.stacked(
        _histogram(panels, errors, longest), _autocorrelation(panels, errors, longest)
    )


def _per_model(panels: Panels, errors: Errors, table: pl.DataFrame) -> alt.Chart:
    """`table` names each model by its field, which takes less room than its name."""
    names, fields = style.texts(errors.lines), style.texts(errors.lines.values())
    chart = panels.sequences.choices.chart(table)
    return chart.transform_calculate(model=f"{names}[indexof({fields}, datum.field)]")


def _histogram(panels: Panels, errors: Errors, longest: int) -> alt.LayerChart:
    bins, error = min(max(round(longest**0.5), 5), _MOST_BINS), pl.col("error")
    long = panels.table.lazy().unpivot(
        list(errors.scores), index=SEQUENCE, variable_name="field", value_name="error"
    )
    # All models of a sequence share their bins.
    low, spread = error.min().over(SEQUENCE), (error.max() - error.min()).over(SEQUENCE)
    long = long.filter(error.is_finite()).with_columns(
        low=low, width=pl.when(spread > 0).then(spread).otherwise(1.0) / bins
    )
    place = ((error - pl.col("low")) / pl.col("width")).floor().clip(0, bins - 1)
    start = pl.col("low") + pl.col("place") * pl.col("width")
    counts = (
        long.group_by(SEQUENCE, "field", "low", "width", place=place)
        .len("value")
        .select(
            SEQUENCE,
            "field",
            "value",
            start=start.round_sig_figs(7),
            end=(start + pl.col("width")).round_sig_figs(7),
        )
        .sort(SEQUENCE, "field", "start")
        .collect()
    )
    legend = panels.legend
    bars = (
        _per_model(panels, errors, counts)
        .mark_rect()
        .encode(
            x=alt.X(
                "start:Q", axis=style.numbers(errors.unit, grid=False), scale=alt.Scale(zero=False)
            ),
            x2="end:Q",
            y=style.value_y("Rows", labelExpr=style.WHOLE_ONLY, tickMinStep=1),
            y2=alt.datum(0),
            color=legend.colour,
            opacity=legend.opacity(0.85 if len(errors.lines) == 1 else 0.45),
            tooltip=[
                style.text_tip("model"),
                style.number_tip("start", "From"),
                style.number_tip("end", "To"),
                style.number_tip("value", "Rows"),
            ],
        )
    )
    return style.layered([bars], None, style.heading("Histogram"), [legend.pick], 150)


def _autocorrelation(panels: Panels, errors: Errors, longest: int) -> alt.LayerChart:
    lags, legend = range(1, min(max(longest // 2, 1), _MOST_LAGS) + 1), panels.legend
    zero, groups = view_of(pl.lit(0.0)), panels.table.lazy().group_by(SEQUENCE)
    by_lag = pl.concat(
        groups.agg(value=zero.residual_acf(field, lag=lag).round(4)).with_columns(
            field=pl.lit(field), lag=lag
        )
        for field in errors.scores
        for lag in lags
    )
    # The model with the fewest rows sets the band.
    fewest = pl.min_horizontal(zero.count(field) for field in errors.scores)
    limits = groups.agg(value=_NORMAL_95 / fewest.sqrt()).with_columns(low=-pl.col("value"))

    axis = style.value_y("Correlation", alt.Scale(domain=[-1, 1]))
    band = panels.sequences.choices.chart(limits.collect()).mark_rect(
        color=style.GREY, opacity=0.3, clip=True
    )
    bars = (
        _per_model(panels, errors, by_lag.collect())
        .mark_bar()
        .encode(
            x=alt.X("lag:O", axis=style.axis("Lag (rows)", labelAngle=0, labelOverlap=True)),
            xOffset=alt.XOffset("model:N", scale=alt.Scale(domain=list(errors.lines))),
            y=axis,
            color=legend.colour,
            opacity=legend.opacity(),
            tooltip=[
                style.text_tip("model"),
                style.text_tip("lag"),
                style.number_tip("value", "Correlation"),
            ],
        )
    )
    note = "Errors without a pattern stay inside the grey band 19 times in 20."
    title = style.heading("Autocorrelation", [note])
    return style.layered([band.encode(y=axis, y2="low:Q"), bars], None, title, [legend.pick], 150)
