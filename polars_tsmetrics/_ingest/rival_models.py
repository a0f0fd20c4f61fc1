"""Columns that were taken for models, but whose values look like something else."""

import numpy as np
import polars as pl

from .._arrays import Floats
from .._calendar.evidence import BITS
from .._data.forecasts import Forecasts
from .._expr.columns import number
from .vocabulary import words_of

_SAMPLE = 200
# Models that keep their order over so many different values are hardly models.
_MANY_VALUES = 32
_TRUTH_WORDS = {"true", "truth", "actual", "actuals", "obs", "observed", "observation", "target"}


def about_rival_models(data: Forecasts) -> dict[str, str]:
    """For `Forecasts.ambiguities`."""
    names, actual = [m.point for m in data.models.values() if m.point == m.name], data.roles.actual
    if len(data.models) < 2 or not names or actual not in data.schema:
        return {}
    part = data.rows.parts[0]
    columns = (
        v if v.dtype == pl.Float64 else v.cast(pl.Float64) for v in part.read([actual, *names])
    )
    table = np.array([values.to_numpy()[:: part.n_rows // _SAMPLE | 1] for values in columns])
    y, forecasts = table[0], table[1:]
    for place in np.flatnonzero(((forecasts == y) | np.isnan(y)).all(axis=1)):
        name, words = names[place], set(words_of(names[place]))
        is_evident = len(np.unique(y)) > BITS and not words & {"perfect", "oracle"}
        if (words & _TRUTH_WORDS or is_evident) and _is_copy(data, name):
            others = [other for other in data.models if other != name]
            return {
                name: f"the column {name!r} is a copy of the actual. Drop it, or name the "
                f"models: models={others}. If it is a model, name it too."
            }
    if len(names) > 2 and len(y) >= _MANY_VALUES and (ordered := _scenarios(y, forecasts)):
        low, middle, high = (names[place] for place in ordered)
        question = (
            f"{low!r}, {middle!r} and {high!r} keep this order on every row, with the actual "
            "mostly between, as an interval does. If they are one forecast, give its level, as in "
            f"models=[tsm.Model({middle!r}, intervals={{80: {(low, high)}}})]. If they are "
            f"rivals, name them: models={list(data.models)}."
        )
        return dict.fromkeys([low, middle, high], question)
    return {}


def _is_copy(data: Forecasts, name: str) -> bool:
    same = (number(name) == number(data.roles.actual)).all()
    return all(
        data.rows.map(lambda batch: batch.rows.select(same).item(), [name, data.roles.actual])
    )


def _scenarios(y: Floats, forecasts: Floats) -> tuple[int, int, int] | None:
    is_below = np.array([(own < forecasts).all(axis=1) for own in forecasts])
    for middle in np.flatnonzero(is_below.any(axis=0) & is_below.any(axis=1)):
        low = min(np.flatnonzero(is_below[:, middle]), key=lambda i: forecasts[i].sum())
        high = max(np.flatnonzero(is_below[middle]), key=lambda i: forecasts[i].sum())
        vary = all(len(np.unique(forecasts[i])) >= _MANY_VALUES for i in (low, middle, high))
        is_between = (forecasts[low] <= y) & (y <= forecasts[high])
        # An actual that keeps its place among them is what they were made from.
        is_free = (y < forecasts[middle]).any() and (y > forecasts[middle]).any()
        if vary and is_free and is_between.mean() > 1 / 2:
            return int(low), int(middle), int(high)
    return None
