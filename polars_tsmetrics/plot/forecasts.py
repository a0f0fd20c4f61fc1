"""Forecasts over time: prediction, windowed error, streak, and the three as a dashboard."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import polars as pl

from .._columns import IntoColumn, to_expr
from ..backtest.layout import CUTOFF, SERIES, TIME
from ..backtest.measures import CustomMetric
from ..namespace import Metrics, WindowSize
from . import style
from .panel import Frame, read_panel
from .parts import (
    alone,
    error_part,
    legend_with_actual,
    prediction_part,
    stack,
    streak_part,
    windowed_metric,
)


def prediction(
    df: Frame,
    forecast: str | Sequence[str],
    *,
    actual: str = "y",
    time: str | None = TIME,
    series: str | Sequence[str] | None = SERIES,
    cutoff: str | None = CUTOFF,
) -> alt.LayerChart:
    """The actual against forecasts, with bands for columns such as `<model>-lo-80`.

    Args:
        df: A DataFrame or LazyFrame, in any row order.
        forecast: One column name or several.
        actual: The column of actuals.
        time: The time column. Without one, x is the row number.
        series: The column or columns that name a series. Several series get a dropdown.
        cutoff: The cutoff column. Overlapping cutoffs get a dropdown of horizon steps.
    """
    panel = read_panel(df, forecast, (actual, time, series, cutoff), 1)
    legend = legend_with_actual(panel)
    return alone(panel, legend, prediction_part(panel, legend))


def windowed_error(
    df: Frame,
    forecast: str | Sequence[str],
    window: WindowSize,
    metric: str | CustomMetric = "mae",
    *,
    actual: str = "y",
    time: str | None = TIME,
    series: str | Sequence[str] | None = SERIES,
    cutoff: str | None = CUTOFF,
    min_samples: int | None = None,
    **options: Any,
) -> alt.LayerChart:
    """A metric over a trailing window. The frame and its columns are as in `prediction`.

    Args:
        df: A DataFrame or LazyFrame.
        forecast: One column name or several.
        window: A number of rows, or a period such as "7d".
        metric: A name, or a function such as `lambda y, f: y.pinball(f, quantile=0.9)`.
        actual: The column of actuals.
        time: The time column.
        series: The column or columns that name a series.
        cutoff: The cutoff column.
        min_samples: How many rows a window needs, as in `rolling`.
        **options: Passed to a named metric, such as `scale="scale"`. Interval metrics find their
            own columns, at `level=` or else the level nearest to 80.
    """
    panel = read_panel(df, forecast, (actual, time, series, cutoff), 1, _reads(metric, options))
    legend = style.Legend(panel.colours)
    return alone(panel, legend, error_part(panel, legend, window, metric, min_samples, **options))


def streak(
    df: Frame,
    forecast: str | Sequence[str],
    reference: IntoColumn = 0,
    *,
    actual: str = "y",
    time: str | None = TIME,
    series: str | Sequence[str] | None = SERIES,
    cutoff: str | None = CUTOFF,
) -> alt.LayerChart:
    """The winning streak as steps, with its mean. The frame and its columns are as in `prediction`.

    For prices or demand pass the last known actual as `reference`: a column, or for one-step
    forecasts `pl.col("y").shift()`, which is evaluated within each series in time order.
    """
    panel = read_panel(
        df, forecast, (actual, time, series, cutoff), 1, to_expr(reference).meta.root_names()
    )
    legend = style.Legend(panel.colours)
    return alone(panel, legend, streak_part(panel, legend, reference))


def dashboard(
    df: Frame,
    forecast: str | Sequence[str],
    window: WindowSize,
    metric: str | CustomMetric = "mae",
    *,
    reference: IntoColumn = 0,
    actual: str = "y",
    time: str | None = TIME,
    series: str | Sequence[str] | None = SERIES,
    cutoff: str | None = CUTOFF,
    min_samples: int | None = None,
    **options: Any,
) -> alt.VConcatChart:
    """`prediction`, `windowed_error` and `streak`, with their arguments, on one zoomable axis.

    Examples:
        >>> df = pl.DataFrame({"y": [1, -2, 3, 1], "yhat": [2, -1, 1, -1]})
        >>> len(dashboard(df, "yhat", 2).vconcat)
        3
    """
    reads = [*_reads(metric, options), *to_expr(reference).meta.root_names()]
    panel = read_panel(df, forecast, (actual, time, series, cutoff), 3, reads)
    if isinstance(metric, str) and "reference" in windowed_metric(metric, options).needs:
        options["reference"] = reference
    legend = legend_with_actual(panel)
    parts = [
        prediction_part(panel, legend),
        error_part(panel, legend, window, metric, min_samples, **options),
        streak_part(panel, legend, reference),
    ]
    return stack(panel, legend, parts)


def _reads(metric: str | CustomMetric, options: Mapping[str, Any]) -> list[str]:
    """The columns that a metric takes, beside actual and forecast."""
    taken = ["level"]
    if isinstance(metric, str):
        taken += inspect.signature(
            getattr(Metrics, windowed_metric(metric, options).name)
        ).parameters
    if unexpected := set(options) - set(taken):
        raise TypeError(f"neither the chart nor its metric takes the argument {min(unexpected)!r}.")
    inputs = [to_expr(value) for value in options.values() if isinstance(value, str | pl.Expr)]
    if callable(metric):
        inputs.append(metric(Metrics(pl.lit(0.0)), pl.lit(0.0)))
    return [name for expr in inputs for name in expr.meta.root_names()]
