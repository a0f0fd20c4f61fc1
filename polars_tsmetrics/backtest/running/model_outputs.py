"""Calling a caller's model on one fold, and checking what it returns."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from ..._expr.columns import as_list, columns_of, frame_of, is_text
from ..._util.words import counted, describe
from ..column_names import HORIZON
from ..data.models import Model
from ..data.roles import Roles
from ..ingest.frame_checks import to_polars
from ..ingest.layouts import recognise
from ..ingest.read_models import is_bookkeeping

Forecaster: TypeAlias = Callable[[pl.DataFrame, pl.DataFrame], Any]
_ROW = "__tsm_row"


@dataclass(frozen=True, eq=False)
class Output:
    columns: pl.DataFrame
    """Along the rows of `future`."""
    models: dict[str, Model]
    seconds: float


def call(
    function: Forecaster, name: str, train: pl.DataFrame, future: pl.DataFrame, roles: Roles
) -> Output:
    """May run in another process."""
    start = time.perf_counter()
    # Copies cost nothing, and keep what one function changes in place from the next.
    result = function(train.clone(), future.clone())
    seconds = time.perf_counter() - start
    if isinstance(result, pl.LazyFrame) or hasattr(result, "columns"):
        frame = to_polars(result, "its result", roles.time)
        columns = _aligned(frame, future, [*roles.series, roles.time])
    else:
        columns = _as_column(result, "forecast", len(future)).to_frame()
    spare = {
        n: t
        for n, t in columns.schema.items()
        if n not in (*train.columns, HORIZON) and not is_bookkeeping(n, t)
    }
    named = [n for n in (name, "forecast") if n in columns]
    if roles.actual in columns:
        # Beside a column that says it is a forecast, the actual's name is a leftover.
        named += [n for n in ("yhat", "pred", "prediction", roles.actual) if n in columns]
    if len(columns.columns) > 1:
        named = [n for n in named if n not in future]
    named = [n for n in named if columns[n].count() or not spare]
    if named:
        spare[named[0]] = columns[named[0]].dtype
    if not (models := recognise(spare)):
        texts = [
            f"{n!r} holds text, such as {columns[n][0]!r}"
            for n, dtype in spare.items()
            if is_text(dtype)
        ]
        problem = ", and ".join(["it returned no column of numbers", *texts])
        raise ValueError(f"{problem}. Return a number for each row of future.")
    if named and named[0] in models:
        # This column is the forecast. Ignore any other numeric columns that the function returned.
        models = {name: models[named[0]]}
    if len(models) == 1:
        [model] = models.values()
        models = {name: model.renamed({}, name)}
    used = as_list(column for model in models.values() for column in model.columns)
    return Output(columns_of(columns, used), models, seconds)


def _as_column(result: Any, name: str, n_rows: int) -> pl.Series:
    values = result if isinstance(result, pl.Series) else np.asarray(result)
    if isinstance(values, np.ndarray):
        if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
            what = (
                type(result).__name__ if values.ndim == 0 else f"an array of shape {values.shape}"
            )
            raise ValueError(
                f"it returned {what}. Return a number for each row of future, or a frame with its "
                "keys."
            )
        values = (
            pl.Series(values.ravel().tolist(), strict=False)
            if values.dtype == object
            else pl.Series(values.ravel())
        )
    if len(values) != n_rows:
        raise ValueError(
            f"it returned {counted(len(values), 'value')} for the {counted(n_rows, 'row')} of "
            "future. Return one for each."
        )
    return values.alias(name)


def _aligned(frame: pl.DataFrame, future: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """The frame's other columns. It may have more rows, as for series that have ended."""
    if not set(keys) & set(frame.columns) and len(frame) == len(future):
        return frame
    for key in keys:
        if key not in frame.columns:
            raise ValueError(
                f"it returned a frame without the column {key!r}. Keep the keys of `future`."
            )
    theirs = frame_of(
        [frame[key].cast(future[key].dtype, strict=False) for key in keys]
    ).with_row_index(_ROW)
    places = future[list(keys)].join(theirs, list(keys), how="left", maintain_order="left")
    if len(places) > len(future):
        raise ValueError(
            "it returned more than one row for "
            f"{describe(places[list(keys)].filter(places[list(keys)].is_duplicated()))}. Return "
            "one."
        )
    if n := places[_ROW].null_count():
        instead = f" Its first row has {describe(frame[list(keys)])}." if len(frame) else ""
        raise ValueError(
            f"it returned no row for {n:,} of the {counted(len(future), 'row')} of future, such as "
            f"{describe(places.filter(pl.col(_ROW).is_null()).drop(_ROW))}.{instead} Return the "
            'keys and times of future, as a join with how="left" keeps them. A forecast may be '
            "null."
        )
    return frame.drop(keys)[places[_ROW]]
