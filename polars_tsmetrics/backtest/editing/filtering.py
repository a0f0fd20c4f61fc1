"""`Backtest.filter`: some of the rows, with their cutoffs and scales unchanged."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ..._expr.columns import as_list, column
from ..column_names import ID, LAST
from ..data.at_cutoff import known_actuals
from ..data.forecasts import Forecasts
from ..data.public_frames import columns_needed, public_rows, with_history_columns

_ROW = "__tsm_row"


def filtered(
    data: Forecasts, predicates: Sequence[Any], constraints: Mapping[str, Any]
) -> Forecasts:
    tests = [test for given in predicates for test in _each_test(given)]
    reads = [
        name
        for test in tests
        if isinstance(test, str | pl.Expr)
        for name in columns_needed(data, test)
    ]
    names = as_list([*reads, *constraints]) or [data.roles.time]
    rows = public_rows(with_history_columns(data, names), names)
    tests += [column(name) == value for name, value in constraints.items()]
    passes = pl.all_horizontal(pl.lit(True), *tests).fill_null(False)
    keep = rows.with_columns(passes.alias(_ROW))[_ROW].to_numpy()
    if not keep.any():
        raise ValueError("no row of the backtest passes the filter. See to_frame() for its rows.")
    source = data.by_epoch or data
    if source.history is not None and (known := known_actuals(source)) is not source.history:
        data = replace(data, actuals_before_filter=known)
    folds = data.folds
    data = data.filter(keep).detached()

    ids = data.folds[ID]
    summed = data.summed
    if summed and summed.dropped is not None:
        summed = replace(summed, dropped=summed.dropped.filter(pl.col(ID).is_in(ids.implode())))
    history = data.history
    if history is not None:
        last_target = folds.filter(pl.col(ID).is_in(ids.implode()))[LAST].top_k(1)
        history = history.only(ids).cut_at(last_target)
    return replace(data, history=history, summed=summed)


def _each_test(given: Any) -> list[Any]:
    """Polars takes predicates one by one or in a collection, and masks as a list or an array."""
    if isinstance(given, str | pl.Expr | pl.Series | bool):
        return [given]
    items = list(given)
    return [pl.Series(items)] if items and isinstance(items[0], bool | np.bool_) else items
