"""Reading the arguments of a chart over time: a user's frame or a Backtest, and its models."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from ..._expr.columns import Names, as_list, is_text, over
from .._chart_data import (
    USUAL_CUTOFF,
    USUAL_SERIES,
    USUAL_TIME,
    ArrowFrame,
    ChartData,
    is_backtest,
    is_given,
    require,
    to_polars,
)
from .shown import Shown, at_least_one

if TYPE_CHECKING:
    from ...backtest.backtest import Backtest

Source: TypeAlias = "pl.DataFrame | pl.LazyFrame | ArrowFrame | Backtest[Any]"


def read(
    source: Source,
    forecast: Names,
    models: Names,
    actual: str,
    time: str | None,
    series: str | Sequence[str] | None,
    cutoff: str | None,
) -> Shown:
    if forecast is not None and models is not None:
        raise TypeError("forecast= and models= both name the models to draw. Give only one.")
    named = models if forecast is None else forecast
    if is_backtest(source):
        if (actual, time, series, cutoff) != ("y", USUAL_TIME, USUAL_SERIES, USUAL_CUTOFF):
            raise ValueError(
                "a Backtest knows its columns, so drop actual=, time=, series= and cutoff=."
            )
        data = ChartData.of(source)
        return Shown.of(data, named, can_draw=lambda model: data.model(model).forecast)

    if not isinstance(named, pl.Expr):
        named = at_least_one(named, ())
    frame = to_polars(source, "the frame")
    require(frame.columns, actual, "actual")
    keys = [
        require(frame.columns, n, "series") for n in as_list(series) if is_given(frame.columns, n)
    ]
    if time is None or not is_given(frame.columns, time):
        _refuse_unnamed_keys(
            frame, time=time is not None, series=series is USUAL_SERIES and not keys
        )
        time = "row" if "row" not in frame else "row number"
        cutoff = None
        frame = frame.with_columns((over(pl.int_range(pl.len()), keys) + 1).alias(time))
        frame = frame.drop("horizon", "fold", strict=False)
    elif is_text(frame.schema.get("horizon", pl.Null())) and not is_given(frame.columns, cutoff):
        keys.append("horizon")
    data = ChartData.of_frame(
        frame, models=named, actual=actual, time=time, series=keys, cutoff=cutoff
    )
    return replace(Shown.of(data, named), is_backtest=False)


def _refuse_unnamed_keys(frame: pl.DataFrame, *, time: bool, series: bool) -> None:
    """Row numbers would run windows and streaks across dates and stores, unseen."""
    dates = [values.name for values in frame if isinstance(values.dtype, pl.Date | pl.Datetime)]
    texts = [values.name for values in frame if is_text(values.dtype) and values.n_unique() > 1]
    if (time and dates) or (series and texts):
        a_time = repr(dates[0]) if dates else "..."
        a_series = repr(texts[0]) if texts else "..."
        raise ValueError(
            f"the frame has no column 'ds' for its order. Name its columns, as with "
            f"time={a_time} and series={a_series}, or pass time=None and series=None to draw the "
            "rows as they come."
        )
