"""Where two readings fit the data: the questions, each with the arguments that settle it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from .._arrays import physical
from .._calendar.calendar import in_words
from .._calendar.columns import FIRST, ID, LAST
from .._data.availability import Availability, count_actuals, fraction_of_zeros
from .._data.columns import (
    CUTOFF,
    FIRST_STEP,
    KNOWN,
    LAST_KNOWN,
    ORIGIN,
    PHASE_NAME,
    SCALE,
    SQUARED_SCALE,
)
from .._data.forecasts import Forecasts
from .._data.history import History
from .._expr.words import describe, listed
from .gaps import (
    MOST_ABSENT,
    about_coarser_targets,
    about_gaps,
    about_holes,
    about_shifted_targets,
    shared_actuals,
)
from .rival_models import about_rival_models
from .rival_origins import ask_about_fitted_values, find_rival_origin
from .settings import Settings

_MOST_ROWS_LOST, _MOST_SERIES_LOST = 1 / 3, 1 / 10
_ANOTHER_UNIT = 3
_FROM_THE_HISTORY = [SCALE, SQUARED_SCALE, LAST_KNOWN]


def with_questions(
    data: Forecasts, targets: pl.Series, given: Settings, *, took_actuals: bool, found_models: bool
) -> Forecasts:
    """Ask at once if the actuals depend on the answer. The rest waits for a call that needs it."""
    asked: dict[str, str] = {}
    ask_about_fitted_values(data, took_actuals=took_actuals)
    if (history := data.history) is not None:
        if given.every is None and (shifted := about_shifted_targets(data)):
            if took_actuals:
                raise ValueError(shifted)
            asked[ORIGIN] = shifted
        gaps = _about_blocks(history) or asked.get(ORIGIN) or about_gaps(data)
        coarser = (
            None
            if gaps or given.every is not None
            else about_coarser_targets(data, took_actuals=took_actuals)
        )
        # Scored only where something was sold, forecasts that are too high would win.
        if took_actuals and (coarser or (gaps and count_actuals(data) < len(data.rows))):
            raise ValueError(coarser or gaps)
        _refuse_inner_join(data, history)
        if doubt := gaps or coarser or _about_the_history(data, history, took_actuals=took_actuals):
            asked |= dict.fromkeys(_FROM_THE_HISTORY, doubt)
        elif not data.roles.states_origins and len(data.rows) > len(data.folds.table):
            asked[LAST_KNOWN] = (
                "a direction is judged against the last actual known, and nothing says when the "
                "forecasts were made. Pass horizon=1 if each row was forecast one step ahead, or "
                "first_horizon=1 if all were made at once."
            )
    if (
        given.every is None
        and ORIGIN not in asked
        and (doubt := about_holes(replace(data, ambiguities=asked), targets))
    ):
        asked[ORIGIN] = doubt
    if rival := find_rival_origin(data):
        name, doubt = rival
        asked |= dict.fromkeys([*_FROM_THE_HISTORY, ORIGIN, KNOWN, CUTOFF], doubt)
        if given.models is None and name in data.models and len(data.models) > 1:
            models = {other: model for other, model in data.models.items() if other != name}
            data = replace(
                data, models=models, set_aside={**data.set_aside, name: "it may give the cutoffs"}
            )
    if given.models is None and found_models:
        asked |= about_rival_models(data)
    return replace(data, ambiguities=asked)


def _about_blocks(history: History) -> str | None:
    if PHASE_NAME not in history.other_columns:
        return None
    return (
        f"the history holds blocks that overlap, as its column {PHASE_NAME!r} shows, so a step "
        "means nothing there. Read the rows that they were summed from, and call "
        "aggregate(steps=...) again."
    )


def _refuse_inner_join(data: Forecasts, history: History) -> None:
    if (
        data.gaps == "zero"
        and history.fraction_absent > MOST_ABSENT
        and fraction_of_zeros(data) == 0
    ):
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
    n_models = len(data.models if columns is None else columns)
    if data.options.rows is not None or n_models == 0:
        return
    found = Availability.of(data, columns)
    if n_models == 1 and (n := count_actuals(data)) - found.n_shared > _MOST_ROWS_LOST * n:
        raise ValueError(
            f"{next(iter(found.n_lacking))!r} lacks {n - found.n_shared:,} of the {n:,} rows that "
            "have an actual, and a model can gain by skipping hard ones. Drop the rows that it "
            'was not meant to forecast, or pass rows="own" to score it on the others.'
        )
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


def _about_the_history(data: Forecasts, history: History, *, took_actuals: bool) -> str | None:
    """Why it cannot be used as it is."""
    if history.spans.is_empty():
        return (
            "the history has none of the forecasts' series, such as "
            f"{describe(data.series.drop(ID))}. Give both frames the same ids."
        )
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
    return (
        _contradiction(data, history) if overlaps[place >= 0].any() and not took_actuals else None
    )


def _contradiction(data: Forecasts, history: History) -> str | None:
    shared = shared_actuals(data, history)
    ours, theirs, apart = shared.ours, shared.theirs, np.flatnonzero(shared.apart(_ANOTHER_UNIT))
    if 2 * len(apart) <= len(ours):
        return None
    return (
        f"the history contradicts the forecasts' actuals: at {len(apart) / len(ours):.0%} of "
        f"the times that both have, they differ over threefold, such as {theirs[apart[0]]:g} "
        f"against {ours[apart[0]]:g}. Give both in the same units, with no logs or scaling."
    )
