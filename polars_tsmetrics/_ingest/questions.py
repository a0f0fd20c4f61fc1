"""Where two readings fit the data: the questions, each with the arguments that settle it."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from .._calendar.calendar import in_words
from .._calendar.columns import FIRST, ID, LAST, TIME
from .._data.arrays import physical
from .._data.availability import Availability, count_actuals, fraction_of_zeros
from .._data.columns import FIRST_STEP, KNOWN, LAST_KNOWN, SCALE, SQUARED_SCALE
from .._data.forecasts import Forecasts
from .._data.history import History
from .._data.panel import Batch
from .._expr.words import describe, listed

MOST_ABSENT = 1 / 5
_MOST_ROWS_LOST, _MOST_SERIES_LOST = 1 / 3, 1 / 10
_ANOTHER_UNIT, _SAMPLE = 3, 50_000


def open_questions(data: Forecasts) -> dict[str, str]:
    """For `Forecasts.ambiguities`: these are asked only by the calls that read such a column."""
    if data.history is None:
        return {}
    if doubt := _about_the_history(data, data.history):
        return dict.fromkeys([SCALE, SQUARED_SCALE, LAST_KNOWN], doubt)
    if data.is_one_long_run:
        return {
            LAST_KNOWN: "the forecasts have no cutoff, so a direction would be judged against an "
            f"actual up to {data.folds.longest_sequence:,} steps old. If each row was forecast one "
            "step ahead, add a column horizon=1; if all were made at once, add a cutoff column."
        }
    return {}


def about_gaps(history: History) -> str | None:
    if history.gaps is not None or history.absent <= MOST_ABSENT:
        return None
    step = in_words(history.calendar.unit, history.calendar.step)
    return (
        f"{history.absent:.0%} of the history's steps have no row, at a step of {step}. Say "
        'what that means: gaps="zero" (nothing was sold), gaps="skip" (count rows, as for '
        'ticks) or gaps="missing". If the step is wrong, give every=.'
    )


def ask_about_sales_table(data: Forecasts, *, took_actuals: bool) -> None:
    """Scored only where something was sold, forecasts that are too high would win."""
    if (history := data.history) is None:
        return
    if took_actuals and (question := about_gaps(history)) and count_actuals(data) < len(data.rows):
        raise ValueError(question)
    if data.gaps == "zero" and history.absent > MOST_ABSENT and fraction_of_zeros(data) == 0:
        first, last = (data.calendar.position(pl.col(end)) for end in (FIRST, LAST))
        steps = data.folds.table.select((last - first + 1).sum()).item()
        if len(data.rows) < (1 - MOST_ABSENT) * steps:
            raise ValueError(
                "the forecasts lack many rows and have no actual of 0, as after an inner join to a "
                f"sales table. Keep every forecast and drop the column {data.roles.actual!r}: the "
                "history then gives the actuals, with their zeros."
            )


def ask_before_sharing(data: Forecasts, columns: Mapping[str, Sequence[str]] | None = None) -> None:
    """Raise if nobody chose which rows to score, and the models have too few in common."""
    if data.options.rows is not None or len(data.models if columns is None else columns) < 2:
        return
    found = Availability.of(data, columns)
    lost, offered, what = found.n_scorable - found.n_shared, found.n_scorable, "rows"
    if lost <= _MOST_ROWS_LOST * offered:
        offered, what = found.n_series_scorable, "series"
        lost = offered - found.n_series_shared
        if lost <= _MOST_SERIES_LOST * offered:
            return
    blamed = [f"{name!r} lacks {found.n_lacking[name]:,}" for name in found.to_blame()]
    raise ValueError(
        f"scoring all models on the same rows would lose {lost:,} of {offered:,} {what}. Of "
        f"{found.n_scorable:,} rows, {listed(blamed, most=5)}. Name the models to score with "
        'models=[...], or pass rows="common" to accept the loss, or rows="own" to compare each '
        "pair of models on the rows that they share."
    )


def _about_the_history(data: Forecasts, history: History) -> str | None:
    """Why it cannot be used as it is."""
    if history.spans.is_empty():
        return (
            "the history has none of the forecasts' series, such as "
            f"{describe(data.series.drop(ID))}. Give both frames the same ids."
        )
    if question := about_gaps(history):
        return question
    folds = data.folds.table
    place = np.full(len(data.series), -1)
    place[history.spans[ID].to_numpy()] = np.arange(len(history.spans))
    place = place[folds[ID].to_numpy()]
    if data.roles.fold_kind == "horizon":
        early = folds[KNOWN].to_numpy() + 1 < history.spans[FIRST_STEP].to_numpy()[place]
        if early[place >= 0].mean() > MOST_ABSENT:
            return (
                f"read as steps of {in_words(data.calendar.unit, data.calendar.step)}, the "
                "column 'horizon' puts many cutoffs before the history begins. Give the "
                "horizon in steps, or add a cutoff column."
            )
    overlaps = physical(folds[FIRST]) <= physical(history.spans[LAST])[place]
    return _contradiction(data, history) if overlaps[place >= 0].any() else None


def _contradiction(data: Forecasts, history: History) -> str | None:
    time, actual = data.roles.time, data.roles.actual
    # Odd, so that the sample does not keep to one horizon.
    stride = len(data.rows) // _SAMPLE | 1

    def sample(batch: Batch) -> pl.DataFrame:
        rows = np.arange(-batch.row_range.start % stride, len(batch.rows), stride)
        ids = batch.runs[ID].gather(np.searchsorted(batch.by_run.bounds, rows, "right") - 1)
        step = data.calendar.position(pl.col(time))
        return (
            batch.rows[rows]
            .with_columns(ids)
            .select(ID, step.alias(TIME), pl.col(actual).cast(pl.Float64))
        )

    ids, steps, ours = (v.to_numpy() for v in pl.concat(data.rows.map(sample, [time, actual])))
    theirs, _ = history.look_up(ids, steps)
    shared = (np.abs(theirs) > 0) & (np.abs(ours) > 0) & np.isfinite(ours)
    ours, theirs = ours[shared], theirs[shared]
    factor = np.abs(theirs / ours)
    apart = np.flatnonzero((factor > _ANOTHER_UNIT) | (factor < 1 / _ANOTHER_UNIT))
    if 2 * len(apart) <= len(ours):
        return None
    return (
        f"the history contradicts the forecasts' actuals: at {len(apart) / len(ours):.0%} of "
        f"the times that both have, they differ over threefold, such as {theirs[apart[0]]:g} "
        f"against {ours[apart[0]]:g}. Give both in the same units, with no logs or scaling."
    )
