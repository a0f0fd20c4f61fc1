"""What counts as separate evidence in a test: periods, series, or the rows of one forecast."""

from typing import Literal, get_args

import polars as pl

from .._data.columns import CUTOFF, ID, LAST
from .._data.forecasts import Forecasts
from .._expr.arguments import unknown
from .groups import By

Across = Literal["series", "time"]
_MOST_SERIES = 0.9


def choose_period(data: Forecasts, by: By, across: Across | None) -> str | None:
    """The column that holds the periods; None to test across series."""
    if across not in (None, *get_args(Across)):
        raise ValueError(unknown("choice of across", across, get_args(Across)))
    one_series = data.n_series == 1 or set(data.roles.series) <= set(by.keys)
    if across == "series" or (across is None and not one_series and not shares_calendar(data)):
        return None
    return data.roles.time if one_series and data.folds.one_per_series else CUTOFF


def shares_calendar(data: Forecasts) -> bool:
    """Step numbers are one calendar only if the series end together, unlike those of M3 and M4."""
    if data.calendar.dtype.is_temporal() or data.n_series == 1:
        return True
    ends = data.folds.table.group_by(ID).agg(pl.max(LAST, CUTOFF))
    together = (ends[end].drop_nulls().unique_counts().max() for end in (LAST, CUTOFF))
    return any(isinstance(n, int) and n >= _MOST_SERIES * data.n_series for n in together)
