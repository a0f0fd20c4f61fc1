"""What a chart is of: a caller's frame or Backtest, and the models to show in their colours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import polars as pl

from ..._data.availability import count_actuals
from ..._data.columns import HORIZON, SCALE
from ..._data.forecasts import Forecasts
from ..._expr.columns import as_list, is_text, over
from ..._expr.windows.base import row_index
from ..._ingest.forecasts import read_forecasts
from ..._ingest.frames import ArrowFrame, Frame, require, require_rows, to_polars
from ..._ingest.settings import USUAL_CUTOFF, USUAL_SERIES, USUAL_TIME, Settings, is_given
from ..._scoring.defaults import one_measure
from ..._scoring.grouping import MODEL
from ..._scoring.ranking import leaderboard
from ...backtest import Backtest
from . import style

Source: TypeAlias = pl.DataFrame | pl.LazyFrame | ArrowFrame | Backtest[Any]
Names: TypeAlias = str | Sequence[str] | None
ROW = "__tsm_row_number"
_ALL_UP_TO, _BEST = 8, 6


@dataclass(frozen=True)
class ChartContent:
    data: Forecasts
    colours: dict[str, str]
    is_backtest: bool = True
    remark: str = ""

    @classmethod
    def of_best(cls, data: Forecasts, ranked: Sequence[str] | None = None) -> "ChartContent":
        """All models if they are few; else the best, and the baseline."""
        ranked = ranked or ranking_of(data)
        models = (
            ranked if len(ranked) <= _ALL_UP_TO else leading(data.options.baseline, ranked, _BEST)
        )
        return cls(data, colours_of(data, models))

    @property
    def models(self) -> list[str]:
        return list(self.colours)

    @property
    def note(self) -> str:
        shown, total = len(self.colours), len(self.data.models)
        return (f"{shown} of {total} models are shown. " * (shown < total) + self.remark).strip()

    def only(self, models: Sequence[str]) -> "ChartContent":
        return replace(self, colours=colours_of(self.data, models))


def leading(baseline: str | None, ranked: Sequence[str], most: int) -> list[str]:
    """The best models, and the baseline in the last place if it is not among them."""
    best = list(ranked[:most])
    return best if baseline is None or baseline in best else [*best[:-1], baseline]


def colours_of(data: Forecasts, models: Sequence[str]) -> dict[str, str]:
    """By a model's place in the frame or, if there are more models than colours, by its rank."""
    for order in (list(data.all_models), list(data.models)):
        if len(order) <= len(style.PALETTE):
            return style.colours(models, order)
    return style.colours(
        models, leading(data.options.baseline, ranking_of(data), len(style.PALETTE))
    )


def ranking_of(data: Forecasts) -> list[str]:
    """By the default metric or, where that cannot be had, as the frame has them."""
    if count_actuals(data) == 0 or SCALE in data.ambiguities:
        return list(data.models)
    return leaderboard(data, [one_measure(data, None)])[MODEL].to_list()


def data_of(bt: Backtest[Any]) -> Forecasts:
    if not isinstance(bt, Backtest):
        raise TypeError(
            f"this chart takes a Backtest, got {type(bt).__name__}. Use tsm.Backtest(df)."
        )
    return bt._data


def read(
    source: Source,
    forecast: Names,
    actual: str,
    time: str | None,
    series: Names,
    cutoff: str | None,
) -> ChartContent:
    if not isinstance(source, Backtest):
        return _of_frame(to_polars(source, "the frame"), forecast, actual, time, series, cutoff)
    if (actual, time, series, cutoff) != ("y", USUAL_TIME, USUAL_SERIES, USUAL_CUTOFF):
        raise ValueError(
            "a Backtest knows its columns, so drop actual=, time=, series= and cutoff=."
        )
    data = data_of(source)
    if forecast is None:
        return ChartContent.of_best(data)
    names = [data.model(name).name for name in as_list(forecast)]
    return ChartContent(data, colours_of(data, _at_least_one(names)))


def _of_frame(
    frame: Frame, forecast: Names, actual: str, time: str | None, series: Names, cutoff: str | None
) -> ChartContent:
    names, schema = _at_least_one(as_list(forecast)), frame.collect_schema()
    require(schema, actual, "actual")
    keys = [require(schema, name, "series") for name in as_list(series) if is_given(schema, name)]
    if time is None or not is_given(schema, time):
        require_rows(frame.lazy(), "the frame")
        _ask_for_keys(
            frame.lazy(),
            asks_time=time is not None,
            asks_series=series is USUAL_SERIES and not keys,
        )
        frame = frame.with_columns((over(row_index(), keys) + 1).alias(ROW)).drop(
            HORIZON, "fold", strict=False
        )
        time, cutoff = ROW, None
    elif is_text(schema.get(HORIZON, pl.Null())) and not is_given(schema, cutoff):
        keys.append(HORIZON)
    given = Settings.of(
        models=forecast, actual=actual, time=time, series=keys, cutoff=cutoff, rows="own"
    )
    data = read_forecasts(frame, None, given)
    offered = list(data.all_models)
    return ChartContent(data, style.colours(names, offered), is_backtest=False)


def _at_least_one(names: list[str]) -> list[str]:
    if not names:
        raise ValueError('name the forecast to draw, as in "yhat" or ["model_a", "model_b"].')
    return names[: len(style.PALETTE)]


def _ask_for_keys(frame: pl.LazyFrame, *, asks_time: bool, asks_series: bool) -> None:
    """Row numbers would run windows and streaks across dates and stores unseen."""
    schema = frame.collect_schema()
    dates = [name for name, dtype in schema.items() if isinstance(dtype, pl.Date | pl.Datetime)]
    counts = frame.select(
        pl.selectors.by_name([n for n in schema if is_text(schema[n])]).n_unique()
    ).collect()
    texts = [column.name for column in counts if column.item() > 1]
    if (asks_time and dates) or (asks_series and texts):
        time, series = (repr(names[0]) if names else "..." for names in (dates, texts))
        raise ValueError(
            f"the frame has no column 'ds' for its order. Name its columns, as with time={time} "
            f"and series={series}, or pass time=None and series=None to draw the rows as they come."
        )
