"""Reading the arguments of a chart over time: a user's frame or a Backtest, and its models."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from ..._expr.columns import Names, as_list, column, is_text, number, over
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

    frame = to_polars(source, "the frame")
    try:
        return _read_frame(frame, named, actual, time, series, cutoff)
    except ValueError as error:
        if not is_text(frame.schema.get("model", pl.Null())) or "model" in as_list(series):
            raise
        raise ValueError(
            f"{error} If the frame has a row per model, draw "
            'tsm.Backtest.from_long(df, model="model", value=...) in its place.'
        ) from None


def _read_frame(
    frame: pl.DataFrame,
    named: Names,
    actual: str,
    time: str | None,
    series: str | Sequence[str] | None,
    cutoff: str | None,
) -> Shown:
    if not isinstance(named, pl.Expr):
        named = at_least_one(named, ())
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
    if series is USUAL_SERIES and not keys:
        _refuse_mixed_series(data)
    return replace(Shown.of(data, named), is_backtest=False)


def _refuse_mixed_series(data: ChartData) -> None:
    """Raise if the actual moves far less within the groups of a text column than across them."""
    if not (texts := data.text_columns):
        return
    rows = data.rows(texts).filter(number(data.actual).is_finite())
    move = number(data.actual).diff().abs()
    usual = rows.select(move.mean()).item()
    for name in texts:
        moves = rows.select(move.over(column(name))).to_series().drop_nulls()
        # Groups of a row or two say nothing.
        if len(moves) >= max(len(rows) / 2, 4) and 3 * moves.to_numpy().mean() < usual:
            raise ValueError(
                f"the column {name!r} seems to tell series apart, as the actual moves far less "
                f"within its groups. Pass series={name!r}, or series=[] if there is one series."
            )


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
