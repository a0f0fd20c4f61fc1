"""Actuals that the forecasts lack, taken from the history."""

import numpy as np
import polars as pl

from ..._util.words import counted, describe
from ..column_names import FIRST_STEP, ID, NOT_BEGUN, TIME
from ..data.availability import count_actuals, present
from ..data.forecasts import Forecasts
from ..data.history import History


def with_actuals(data: Forecasts, history: History) -> Forecasts:
    """All actuals come from the forecasts or, if those have none, from the history."""
    actual = data.roles.actual
    n_actuals = count_actuals(data)
    if n_actuals == len(data.rows):
        return data
    step = data.calendar.position(pl.col(data.roles.time)).alias(TIME)
    ids, steps = (v.to_numpy() for v in data.read([ID, data.roles.time]).select(ID, step))
    found, has_row = history.look_up(ids, steps)
    first = np.full(len(data.series), np.iinfo(np.int64).max)
    first[history.spans[ID].to_numpy()] = history.spans[FIRST_STEP].to_numpy()
    has_begun = first[ids] <= steps
    is_absent = ~has_row & (steps <= data.series.select(history.end).to_series().to_numpy()[ids])
    if data.gaps == "zero":
        found[is_absent & has_begun] = 0

    is_null = np.ones(len(ids), bool)
    if n_actuals > 0:
        is_null = ~present(data.read([actual]).to_series())
        if (is_known := is_null & ~np.isnan(found)).any():
            at = describe(data.read([*data.roles.series, data.roles.time]).filter(is_known))
            remedy = f"To take all actuals from the history, use forecasts.drop({actual!r})."
            # Leaving out only the steps without sales would favour high forecasts.
            if (is_known & has_row).any():
                rest = f"forecasts.filter(pl.col({actual!r}).is_not_nan())"
                remedy += f" To leave those rows out, use {rest}."
            raise ValueError(
                f"the column {actual!r} is null in {counted(int(is_known.sum()), 'row')} for which "
                f"the history has a value, as at {at}. {remedy}"
            )
    else:
        data = data.with_columns(
            [pl.Series(actual, found, nan_to_null=True).cast(history.actual_type)]
        )
    if (is_null & is_absent & has_begun).any():
        # Whether these rows are scored depends on what an absent row means.
        data.require_steps()
    if data.gaps == "zero":
        data = data.with_columns([pl.Series(NOT_BEGUN, is_null & is_absent & ~has_begun)])
    return data
