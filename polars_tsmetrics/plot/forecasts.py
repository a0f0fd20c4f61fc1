"""Forecasts over time: prediction, windowed error, streak, their dashboard, and residuals."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from .._chart_data import USUAL_CUTOFF, USUAL_SERIES, USUAL_TIME, CustomMetric
from .._expr.columns import IntoColumn, Names
from ..namespace import WindowSize
from ._drawing.errors import Errors
from ._drawing.panels import Panel, Prediction, Streak, WindowedError
from ._drawing.reading import Source, read
from ._drawing.time_chart import TimeChart


def prediction(
    df: Source,
    forecast: Names = None,
    *,
    models: Names = None,
    actual: str = "y",
    time: str | None = USUAL_TIME,
    series: str | Sequence[str] | None = USUAL_SERIES,
    cutoff: str | None = USUAL_CUTOFF,
) -> alt.LayerChart:
    """The actual against forecasts, with bands for their intervals, quantiles or samples.

    Args:
        df: A frame, in any row order, or a `Backtest`. Of that it also shows the history, and with
            several cutoffs either one cutoff's path or one horizon over time.
        forecast: One model or several. Of a `Backtest`, by default the best.
        models: The same as `forecast`, under the name that all charts of a backtest share.
        actual: The column of actuals.
        time: The time column. Without one, x is the row number.
        series: The column or columns that name a series. Several series get a dropdown.
        cutoff: The cutoff column. Overlapping cutoffs get a dropdown of horizons.
    """
    shown = read(df, forecast, models, actual, time, series, cutoff)
    return TimeChart(shown, [Prediction(shown)]).alone()


def windowed_error(
    df: Source,
    forecast: Names = None,
    window: WindowSize | None = None,
    metric: str | CustomMetric = "mae",
    *,
    models: Names = None,
    actual: str = "y",
    time: str | None = USUAL_TIME,
    series: str | Sequence[str] | None = USUAL_SERIES,
    cutoff: str | None = USUAL_CUTOFF,
    min_samples: int | None = None,
    **options: Any,
) -> alt.LayerChart:
    """A metric over a trailing window. The frame and its columns are as in `prediction`.

    Args:
        df: A frame or a `Backtest`.
        forecast: One model or several.
        window: A number of rows, or a period such as "7d". By default a season, or a quarter of
            the rows but 100 at most.
        metric: A name, or a function such as `lambda y, f: y.pinball(f, quantile=0.9)`.
        models: The same as `forecast`, under the name that all charts of a backtest share.
        actual: The column of actuals.
        time: The time column.
        series: The column or columns that name a series.
        cutoff: The cutoff column.
        min_samples: How many rows a window needs, as in `rolling`.
        **options: Passed to a named metric, such as `scale="scale"`. Interval metrics find their
            own columns, at `level=` or else the level nearest to 80.
    """
    shown = read(df, forecast, models, actual, time, series, cutoff)
    panel = WindowedError(shown, window, metric, min_samples, **options)
    return TimeChart(shown, [panel]).alone()


def streak(
    df: Source,
    forecast: Names = None,
    reference: IntoColumn | None = None,
    *,
    models: Names = None,
    actual: str = "y",
    time: str | None = USUAL_TIME,
    series: str | Sequence[str] | None = USUAL_SERIES,
    cutoff: str | None = USUAL_CUTOFF,
) -> alt.LayerChart:
    """The winning streak as steps, with its mean. The frame and its columns are as in `prediction`.

    By default, `reference` is 0 if the actuals take both signs, as returns do, and otherwise the
    last known actual. An expression is evaluated within each series, in time order.
    """
    shown = read(df, forecast, models, actual, time, series, cutoff)
    return TimeChart(shown, [Streak(shown, reference)]).alone()


def dashboard(
    df: Source,
    forecast: Names = None,
    window: WindowSize | None = None,
    metric: str | CustomMetric = "mae",
    *,
    reference: IntoColumn | None = None,
    models: Names = None,
    actual: str = "y",
    time: str | None = USUAL_TIME,
    series: str | Sequence[str] | None = USUAL_SERIES,
    cutoff: str | None = USUAL_CUTOFF,
    min_samples: int | None = None,
    **options: Any,
) -> alt.VConcatChart:
    """`prediction`, `windowed_error` and `streak`, with their arguments, on one zoomable axis.

    Examples:
        >>> import polars as pl
        >>> df = pl.DataFrame({"y": [1, -2, 3, 1], "yhat": [2, -1, 1, -1]})
        >>> len(dashboard(df, "yhat", 2).vconcat)
        3
    """
    shown = read(df, forecast, models, actual, time, series, cutoff)
    panels: list[Panel] = [
        Prediction(shown),
        WindowedError(shown, window, metric, min_samples, reference, **options),
    ]
    streaks = Streak(shown, reference)
    if shown.data.is_settled(streaks.reference):
        panels.append(streaks)
    else:
        panels[0].notes.append(
            "No streak is shown, as the last known actual is unclear. The backtest prints why."
        )
    return TimeChart(shown, panels).stacked()


def residuals(
    df: Source,
    forecast: Names = None,
    *,
    models: Names = None,
    actual: str = "y",
    time: str | None = USUAL_TIME,
    series: str | Sequence[str] | None = USUAL_SERIES,
    cutoff: str | None = USUAL_CUTOFF,
) -> alt.VConcatChart:
    """Errors over time, their histogram and their autocorrelation.

    The frame and its columns are as in `prediction`.
    """
    shown = read(df, forecast, models, actual, time, series, cutoff)
    return TimeChart(shown, [Errors(shown)]).stacked()
