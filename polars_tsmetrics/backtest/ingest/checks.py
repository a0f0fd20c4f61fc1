"""Checks for frames that would score without complaint, but not as their user means them."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from ..._expr.columns import is_all_finite, number
from ..._util.arrays import Floats
from ..._util.words import describe, listed
from ..calendar.periods import duration, every_of
from ..calendar.units import NANOSECONDS
from ..column_names import FIRST, ID, LAST, SIZE, TIME
from ..data.availability import (
    Availability,
    count_actuals,
    fraction_of_zeros,
    point_columns,
    present,
)
from ..data.forecasts import Forecasts
from ..data.history import History
from ..data.runs import ids_of_rows, take_runs
from .frame_checks import require, require_numbers
from .vocabulary import words_of

_MOST_ROWS_LOST = 1 / 3
_MOST_SERIES_LOST = 1 / 10
_SAMPLE_FOLDS = 200
_TRUTH_WORDS = {"true", "truth", "actual", "actuals", "obs", "observed", "observation", "target"}


def refuse_fitted_values(data: Forecasts, history: History) -> None:
    """A model that was fitted to a history cannot have forecast it from before its first row."""
    is_prophets = "trend" in data.set_aside
    if data.roles.states_origins or (data.roles.actual in data.schema and not is_prophets):
        return
    both = data.folds.join(history.spans, ID, suffix=" past")
    starts_with_it = (pl.col(FIRST) <= pl.col(f"{FIRST} past")) & (pl.col(f"{SIZE} past") > 1)
    # Otherwise, the history may be no more than the table of actuals.
    goes_on = (pl.col(LAST) > pl.col(f"{LAST} past")) | is_prophets
    if 2 * len(both.filter(starts_with_it, goes_on)) > len(both):
        raise ValueError(
            "the forecasts have no cutoff and start with the history, so they may be fitted "
            f"values, as Prophet's predict gives. Keep only the rows whose {data.roles.time!r} is "
            "after the training data. If all are true forecasts, pass first_horizon=1 (made at "
            "once) or horizon=1 (each one step ahead)."
        )


def refuse_coarser_targets(data: Forecasts, history: History) -> None:
    """Weekly forecasts beside a daily history: each may be a sum, a mean or one day's value."""
    calendar = data.calendar
    folds = data.folds
    span = calendar.position(pl.col(LAST)) - calendar.position(pl.col(FIRST))
    sizes = data.by_fold.sizes
    if sizes.max() == 1 or (folds.select(span).to_series().to_numpy() < 2 * (sizes - 1)).any():
        return
    longest, _ = take_runs(data.rows, folds, np.array([sizes.argmax()]))
    distances = np.diff(longest.select(calendar.position(pl.col(data.roles.time))).to_series())
    days = int(distances.min()) * duration(calendar) / NANOSECONDS["day"]
    is_period = calendar.dtype.is_temporal() and (days in (1, 7) or 28 <= days <= 31)
    # Allow for months' uneven lengths. Two targets alone may be chosen horizons, not a step.
    if distances.max() > 1.12 * distances.min() or not (len(distances) > 1 or is_period):
        return
    ratios = _ratios_to_the_history(data, history)
    if 2 * np.isclose(ratios, 1, rtol=1e-3).sum() <= len(ratios):
        raise ValueError(
            f"the targets lie {distances.min():,} steps apart, and the history's step is "
            f"{calendar}. If each forecast is a sum or a mean over its period, pass the history "
            f"as such: history.group_by_dynamic({data.roles.time!r}, every=...)"
            f".agg(pl.sum({data.roles.actual!r})), or pl.mean. If each is the value of one step, "
            f"pass every={every_of(calendar)!r}."
        )


def refuse_other_units(data: Forecasts, history: History) -> None:
    ratios = _ratios_to_the_history(data, history)
    apart = ratios[(ratios > 3) | (ratios < 1 / 3)]
    if 2 * len(apart) > len(ratios):
        raise ValueError(
            f"the history contradicts the forecasts' actuals: at {len(apart) / len(ratios):.0%} of "
            f"the times that both have, they differ over threefold, such as by {apart[0]:.3g} "
            "times. Give both in the same units, with no logs or scaling."
        )


def refuse_inner_join(data: Forecasts) -> None:
    """Scored only where something was sold, forecasts that are too high would win."""
    if data.gaps != "zero" or fraction_of_zeros(data) > 0:
        return
    history = data.history
    if history is not None and history.fraction_absent <= 0.2:
        return
    if history is not None and len(data.folds) < len(data.rows):
        share = _share_of_steps_in_folds(data)
    else:
        share = _share_of_targets_in_series(data)
    if share < 0.8:
        raise ValueError(
            "the forecasts lack many rows and have no actual of 0, as after an inner join to a "
            f"sales table. Keep every forecast, drop the column {data.roles.actual!r}, and pass "
            "the sales table as history=. That gives the actuals, with their zeros."
        )


def _share_of_steps_in_folds(data: Forecasts) -> float:
    """Of the steps from each fold's first target to its last: the share that have a row."""
    span = data.calendar.position(pl.col(LAST)) - data.calendar.position(pl.col(FIRST))
    return float(len(data.rows) / data.folds.select((span + 1).sum()).item())


def _share_of_targets_in_series(data: Forecasts) -> float:
    """Of the targets that any series has within a series' span: the share that it has too."""
    place = pl.col(data.roles.time).rank("dense").cast(pl.Int64).alias(TIME)
    targets = data.read([ID, data.roles.time]).select(ID, place).unique()
    spans = targets.group_by(ID).agg(pl.max(TIME) - pl.min(TIME) + 1)
    return len(targets) / int(spans[TIME].sum())


def refuse_a_copy_of_the_actual(data: Forecasts) -> None:
    actual = data.roles.actual
    names = [name for name, model in data.models.items() if model.point == name]
    if len(data.models) < 2 or actual not in data.schema:
        return
    y, *forecasts = data.read([actual, *names])
    for values in forecasts:
        # The first rows nearly always settle it.
        if not (values.head(20) == y.head(20)).all() or not (values == y).all():
            continue
        words = set(words_of(values.name))
        if words & _TRUTH_WORDS or (y.n_unique() > 20 and not words & {"perfect", "oracle"}):
            others = [name for name in data.models if name != values.name]
            raise ValueError(
                f"the column {values.name!r} is a copy of the actual. Drop it, or name the "
                f"models: models={others}. If it is a model, name it too."
            )


def refuse_few_shared_rows(data: Forecasts, columns: Mapping[str, Sequence[str]]) -> None:
    """Raise if nobody chose which rows to score, and the models have too few in common.

    `columns` are what each model must have for a row. A baseline skips no row by choice.
    """
    columns = {
        name: own for name, own in columns.items() if not data.models[name].lineage.is_baseline
    }
    if data.options.rows is not None or not columns:
        return
    forecasts = data.read(itertools.chain(*columns.values()))
    if all(map(is_all_finite, forecasts)):
        # No model lacks a row, so there is nothing to count.
        return
    found = Availability.of(data, columns)
    if (
        len(found.n_lacking) == 1
        and (n := count_actuals(data)) - found.n_shared > _MOST_ROWS_LOST * n
    ):
        raise ValueError(
            f"{next(iter(found.n_lacking))!r} lacks {n - found.n_shared:,} of the {n:,} rows that "
            "have an actual, and a model can gain by skipping hard ones. Drop the rows that it "
            'was not meant to forecast, or pass rows="own" to score it on the others.'
        )
    lost = found.n_scorable - found.n_shared
    offered = found.n_scorable
    what = "rows"
    if lost <= _MOST_ROWS_LOST * offered:
        offered = found.n_series_scorable
        what = "series"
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


def _ratios_to_the_history(data: Forecasts, history: History) -> Floats:
    """For some of the folds: each non-zero actual over the history's, where both have one."""
    folds = data.folds
    if data.roles.actual not in data.schema or history.times[-1:].lt(folds[FIRST]).all():
        return np.zeros(0)
    rows, some = take_runs(
        data.rows, folds, np.arange(0, len(folds), len(folds) // _SAMPLE_FOLDS + 1)
    )
    rows = rows.with_columns(ids_of_rows(some))
    step = data.calendar.position(pl.col(data.roles.time)).alias(TIME)
    ids, steps, ours = (v.to_numpy() for v in rows.select(ID, step, number(data.roles.actual)))
    theirs, _ = history.only(some[ID]).look_up(ids, steps)
    is_shared = (np.abs(theirs) > 0) & (np.abs(ours) > 0) & np.isfinite(ours)
    return np.asarray(np.abs(ours[is_shared] / theirs[is_shared]))


def check_options(data: Forecasts, *, named: bool = True) -> None:
    """Raise unless the models and the weights can be scored. `named`: the caller chose them."""
    if (weight := data.options.weight) is not None:
        _check_weights(data, require(data.schema, weight, "weight"))
    # A partition of the series may hold none that a model forecast.
    if named and data.options.rows:
        return
    for name, model in data.models.items():
        if not present(data.rows.get_column(model.columns[0])).any():
            raise ValueError(
                f"model {name!r} has no forecasts: every value is null or NaN. "
                "Drop the column, or name the models to score with models=[...]."
            )
    refuse_few_shared_rows(data, point_columns(data))


def _check_weights(data: Forecasts, weight: str) -> None:
    rows = data.read([weight])
    value = pl.col(require_numbers(rows, weight, "weight")).cast(pl.Float64)
    found = rows.filter((value < 0) | value.is_infinite())
    if not found.is_empty():
        raise ValueError(
            f"weights must be finite and 0 or more, but a row has {describe(found)}. "
            "Correct it, or use .clip(0) to leave such series out."
        )
