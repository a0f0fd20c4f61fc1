"""What a chart is of: a caller's frame or Backtest, and the models to show in their colours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import polars as pl

from ..._data.availability import count_actuals
from ..._data.columns import HORIZON, SCALE
from ..._data.forecasts import Forecasts
from ..._data.models import Model
from ..._expr.columns import as_list, is_text, over
from ..._expr.windows.base import row_index
from ..._ingest.forecasts import read_forecasts
from ..._ingest.frames import ArrowFrame, Frame, require, require_rows, to_polars
from ..._ingest.settings import USUAL_CUTOFF, USUAL_SERIES, USUAL_TIME, Settings, is_given
from ..._scoring.defaults import one_measure
from ..._scoring.grouping import MODEL
from ..._scoring.ranking import leaderboard
from ...backtest import Backtest
from .colours import colours

Source: TypeAlias = pl.DataFrame | pl.LazyFrame | ArrowFrame | Backtest[Any]
Names: TypeAlias = str | Sequence[str] | None
ROW_NUMBER = "__tsm_row_number"
_ALL_UP_TO, _BEST, _MOST_NAMED = 8, 6, 12


@dataclass(frozen=True)
class ChartContent:
    data: Forecasts
    models: list[str]
    """Those that are drawn."""
    others: Sequence[str] = ()
    """Those that only a saved page offers."""
    is_backtest: bool = True
    remark: str = ""

    @classmethod
    def of(
        cls,
        data: Forecasts,
        named: Names = None,
        *,
        ranked: Sequence[str] | None = None,
        has: Callable[[Model], object] = bool,
    ) -> "ChartContent":
        """The models named. Else of those that have what the chart needs: all, or the best."""
        if named is not None:
            names = [data.model(name).name for name in _at_least_one(as_list(named))]
            return cls(data, names[:_MOST_NAMED], names[_MOST_NAMED:])
        ranked = ranked or ranking_of(data)
        fit = [name for name in ranked if has(data.models[name])] or list(ranked)
        baseline = data.options.baseline if data.options.baseline in fit else None
        best = fit if len(fit) <= _ALL_UP_TO else leading(baseline, fit, _BEST)
        return cls(data, best, [name for name in fit if name not in best])

    @cached_property
    def palette(self) -> dict[str, str]:
        return colours(as_list([*self.data.all_models, *self.data.models]))

    @property
    def colours(self) -> dict[str, str]:
        return {name: self.palette[name] for name in self.models}

    @property
    def note(self) -> str:
        shown = f"{len(self.models)} of {len(self.models) + len(self.others)} models are shown. "
        return (shown * bool(self.others) + self.remark).strip()


def leading(baseline: str | None, ranked: Sequence[str], most: int) -> list[str]:
    """The best models, and the baseline in the last place if it is not among them."""
    best = list(ranked[:most])
    return best if baseline is None or baseline in best else [*best[:-1], baseline]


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
    models: Names,
    actual: str,
    time: str | None,
    series: Names,
    cutoff: str | None,
) -> ChartContent:
    if forecast is not None and models is not None:
        raise TypeError("forecast= and models= both name the models to draw. Give only one.")
    forecast = models if forecast is None else forecast
    if not isinstance(source, Backtest):
        return _of_frame(to_polars(source, "the frame"), forecast, actual, time, series, cutoff)
    if (actual, time, series, cutoff) != ("y", USUAL_TIME, USUAL_SERIES, USUAL_CUTOFF):
        raise ValueError(
            "a Backtest knows its columns, so drop actual=, time=, series= and cutoff=."
        )
    return ChartContent.of(data_of(source), forecast, has=has_point_forecast)


def has_point_forecast(model: Model) -> bool:
    return model.forecast is not None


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
        frame = frame.with_columns((over(row_index(), keys) + 1).alias(ROW_NUMBER)).drop(
            HORIZON, "fold", strict=False
        )
        time, cutoff = ROW_NUMBER, None
    elif is_text(schema.get(HORIZON, pl.Null())) and not is_given(schema, cutoff):
        keys.append(HORIZON)
    given = Settings.of(
        models=forecast, actual=actual, time=time, series=keys, cutoff=cutoff, rows="own"
    )
    data = read_forecasts(frame, None, given)
    return replace(ChartContent.of(data, names), is_backtest=False)


def _at_least_one(names: list[str]) -> list[str]:
    if not names:
        raise ValueError('name the forecast to draw, as in "yhat" or ["model_a", "model_b"].')
    return names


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
