"""Forecasts over time: prediction, windowed error, streak, their dashboard, and residuals."""

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import altair as alt

from .._expr.columns import IntoColumn, Names
from ..namespace import WindowSize
from ._chart_data import USUAL_CUTOFF, USUAL_SERIES, USUAL_TIME, CustomMetric
from ._drawing.errors import Errors
from ._drawing.panels import Panel, Prediction, Streak, WindowedError
from ._drawing.reading import Source, read
from ._drawing.time_chart import TimeChart


class MetricOptions(TypedDict, total=False):
    """The keyword arguments of the metrics that work in a window."""

    a: float
    baseline: IntoColumn
    capacity: IntoColumn
    fair: bool
    level: float
    over: IntoColumn
    power: float
    quantile: float
    scale: IntoColumn
    skip_zeros: bool
    tolerance: float
    under: IntoColumn


def prediction(
    df: Source,
    forecast: Names = None,
    *,
    models: Names = None,
    actual: str = "y",
    time: str | None = USUAL_TIME,
    series: str | Sequence[str] | None = USUAL_SERIES,
    cutoff: str | None = USUAL_CUTOFF,
    columns: int | None = None,
) -> Any:
    """Draw the actuals and the forecasts over time, with bands for any intervals.

    The chart of a `Backtest` also shows the history, and offers each cutoff and each horizon.

    Args:
        df: A frame in any row order, or a `Backtest`.
        forecast: The models to draw, by name or selector. Of a `Backtest`, by default the best.
        models: Another name for `forecast`, which all charts of a backtest take.
        actual: The column of actuals.
        time: The time column. If there is none, rows are drawn in their order.
        series: The column or columns that name a series. Several series get a dropdown.
            `[]` says that there is one series.
        cutoff: The column of cutoffs. Forecasts that overlap get a dropdown of horizons.
        columns: Draw a grid with this many series in a row, in place of their dropdown. It holds
            up to 12 series.

    Examples:
        >>> import polars as pl
        >>> import polars_tsmetrics as tsm
        >>> df = pl.DataFrame({"ds": range(4), "y": [1, -2, 3, 1], "yhat": [2, -1, 1, -1]})
        >>> type(tsm.plot.prediction(df, "yhat")).__name__
        'LayerChart'
    """
    shown = read(df, forecast, models, actual, time, series, cutoff)
    return TimeChart(shown, [Prediction(shown)], columns=columns).alone()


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
    columns: int | None = None,
    min_samples: int | None = None,
    reference: IntoColumn | None = None,
    **options: Unpack[MetricOptions],
) -> Any:
    """Draw a metric over a trailing window, to show when the forecasts were poor.

    Args:
        df: A frame in any row order, or a `Backtest`.
        forecast: The models to draw, by name or selector. Of a `Backtest`, by default the best.
        window: A number of rows, or a period such as "7d". By default a season, or else a quarter
            of the rows up to 100.
        metric: A name, or a function such as `lambda y, f: y.pinball(f, quantile=0.9)`.
        models: Another name for `forecast`, which all charts of a backtest take.
        actual: The column of actuals.
        time: The time column. If there is none, rows are drawn in their order.
        series: The column or columns that name a series. Several series get a dropdown.
            `[]` says that there is one series.
        cutoff: The column of cutoffs. Forecasts that overlap get a dropdown of horizons.
        columns: Draw a grid with this many series in a row, in place of their dropdown. It holds
            up to 12 series.
        min_samples: How many rows a window needs for a score. By default half of a window of rows.
        reference: For a metric of direction: what up and down are judged against.
        **options: Arguments of a named metric, such as `scale="scale"`. Interval metrics use the
            interval at `level=`, or else the one nearest to 80%.

    Examples:
        >>> import polars as pl
        >>> import polars_tsmetrics as tsm
        >>> df = pl.DataFrame({"ds": range(4), "y": [1, -2, 3, 1], "yhat": [2, -1, 1, -1]})
        >>> tsm.plot.windowed_error(df, "yhat", 2, "rmse").title.text
        'RMSE over the last 2 rows'
    """
    shown = read(df, forecast, models, actual, time, series, cutoff)
    panel = WindowedError(shown, window, metric, min_samples, reference, **options)
    return TimeChart(shown, [panel], columns=columns).alone()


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
    columns: int | None = None,
) -> Any:
    """Draw how many times in a row each model called up or down rightly.

    Args:
        df: A frame in any row order, or a `Backtest`.
        forecast: The models to draw, by name or selector. Of a `Backtest`, by default the best.
        reference: What up and down are judged against. By default 0 if the actuals take both signs,
            as returns do, and otherwise the last known actual.
        models: Another name for `forecast`, which all charts of a backtest take.
        actual: The column of actuals.
        time: The time column. If there is none, rows are drawn in their order.
        series: The column or columns that name a series. Several series get a dropdown.
            `[]` says that there is one series.
        cutoff: The column of cutoffs. Forecasts that overlap get a dropdown of horizons.
        columns: Draw a grid with this many series in a row, in place of their dropdown. It holds
            up to 12 series.

    Examples:
        >>> import polars as pl
        >>> import polars_tsmetrics as tsm
        >>> df = pl.DataFrame({"ds": range(4), "y": [1, -2, 3, 1], "yhat": [2, -1, 1, -1]})
        >>> tsm.plot.streak(df, "yhat", reference=0).title.text
        'Winning streak'
    """
    shown = read(df, forecast, models, actual, time, series, cutoff)
    return TimeChart(shown, [Streak(shown, reference)], columns=columns).alone()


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
    **options: Unpack[MetricOptions],
) -> alt.VConcatChart:
    """Draw the forecasts, their windowed error and their streaks on one time axis.

    Args:
        df: A frame in any row order, or a `Backtest`.
        forecast: The models to draw, by name or selector. Of a `Backtest`, by default the best.
        window: A number of rows, or a period such as "7d". By default a season, or else a quarter
            of the rows up to 100.
        metric: A name, or a function such as `lambda y, f: y.pinball(f, quantile=0.9)`.
        reference: What up and down are judged against. By default 0 if the actuals take both signs,
            as returns do, and otherwise the last known actual.
        models: Another name for `forecast`, which all charts of a backtest take.
        actual: The column of actuals.
        time: The time column. If there is none, rows are drawn in their order.
        series: The column or columns that name a series. Several series get a dropdown.
            `[]` says that there is one series.
        cutoff: The column of cutoffs. Forecasts that overlap get a dropdown of horizons.
        min_samples: How many rows a window needs for a score. By default half of a window of rows.
        **options: Arguments of a named metric, such as `scale="scale"`. Interval metrics use the
            interval at `level=`, or else the one nearest to 80%.

    Examples:
        >>> import polars as pl
        >>> import polars_tsmetrics as tsm
        >>> df = pl.DataFrame({"ds": range(4), "y": [1, -2, 3, 1], "yhat": [2, -1, 1, -1]})
        >>> len(tsm.plot.dashboard(df, "yhat", 2).vconcat)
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
    """Draw the errors over time, their histogram and their autocorrelation.

    Args:
        df: A frame in any row order, or a `Backtest`.
        forecast: The models to draw, by name or selector. Of a `Backtest`, by default the best.
        models: Another name for `forecast`, which all charts of a backtest take.
        actual: The column of actuals.
        time: The time column. If there is none, rows are drawn in their order.
        series: The column or columns that name a series. Several series get a dropdown.
            `[]` says that there is one series.
        cutoff: The column of cutoffs. Forecasts that overlap get a dropdown of horizons.

    Examples:
        >>> import polars as pl
        >>> import polars_tsmetrics as tsm
        >>> df = pl.DataFrame({"ds": range(4), "y": [1, -2, 3, 1], "yhat": [2, -1, 1, -1]})
        >>> len(tsm.plot.residuals(df, "yhat").vconcat)
        3
    """
    shown = read(df, forecast, models, actual, time, series, cutoff)
    return TimeChart(shown, [Errors(shown)]).stacked()
