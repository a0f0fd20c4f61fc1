"""Whether steps may be counted, or the user must first say what an absent row means."""

import calendar as names
import re
from dataclasses import replace

import numpy as np
import polars as pl

from ..._util.arrays import Integers, quietly
from ..._util.words import counted, describe, listed, time_text
from ..calendar.periods import MOST_YEARS, duration, every_of, most_steps
from ..calendar.units import NANOSECONDS, Clock, Days
from ..column_names import ID, LAST, ORIGIN, PHASE_NAME, TIME, Y
from ..data.forecasts import Forecasts
from ..data.history import History
from .settings import Settings
from .vocabulary import words_of

MOST_ABSENT = 1 / 10
_MOST_STRAY = 1 / 20
_ORIGIN_NAME = re.compile(r"\b(forecast|created|as ?of|issued?|made|origin|run|snapshot|vintage)\b")
# A year, a month and perhaps a day and an hour.
_DATE_DIGITS = r"^(19|20)\d\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])([01]\d|2[0-4])?)?$"


def why_steps_are_unclear(data: Forecasts, targets: pl.Series, given: Settings) -> str | None:
    """The error of any call that counts steps; None if steps may be counted.

    `targets` are the distinct times that are forecast, in order.
    """
    history = data.history
    if history is not None and PHASE_NAME in history.other_columns:
        return (
            f"the history holds blocks that overlap, as its column {PHASE_NAME!r} shows, so a "
            "step means nothing there. Read the rows that they were summed from, and call "
            "aggregate(steps=...) again."
        )
    if problem := _about_unnamed_origin(data):
        return problem
    if given.gaps == "skip":
        return None
    times = targets if history is None else pl.concat([history.times, targets]).unique().sort()
    steps = pl.select(data.calendar.position(pl.lit(times))).to_series().to_numpy()
    problem = None
    if given.gaps is None:
        problem = _about_absent_rows(data, targets, given)
    elif given.every is None:
        problem = _about_stray_time(data, times, steps)
    is_reached = (times <= targets[-1:]).to_numpy()
    return _about_long_pause(data, times.filter(is_reached), steps[is_reached]) or problem


def _about_unnamed_origin(data: Forecasts) -> str | None:
    """Without its cutoffs, a series' many forecasts would be read as one long one."""
    if data.roles.states_origins:
        return None
    time = data.rows[data.roles.time]
    for values in data.rows:
        is_date = values.dtype in (pl.Date, pl.Datetime)
        if not is_date or not _ORIGIN_NAME.search(" ".join(words_of(values.name))):
            continue
        changes = (values[1:] != values[:-1]).fill_null(False).to_numpy()
        is_within_series = np.diff(data.ids()) == 0
        if (changes & is_within_series).any() and not values.equals(time):
            name = repr(values.name)
            return (
                f"the column {name} seems to say when each forecast was made. Pass issued={name} "
                f"if it does, or cutoff={name} if it is the last time that the models saw. If it "
                "is neither, drop it."
            )
    return None


def _about_stray_time(data: Forecasts, times: pl.Series, steps: Integers) -> str | None:
    """One time between two steps halves the step, so that every other step seems absent."""
    if len(steps) < 1 / _MOST_STRAY:
        return None
    usual = max(int(np.quantile(np.diff(steps), 0.5, method="lower")), 1)
    phases, counts = np.unique(steps % usual, return_counts=True)
    is_stray = steps % usual != phases[counts.argmax()]
    if not 0 < is_stray.mean() <= _MOST_STRAY:
        return None
    calendar = data.calendar
    wider = replace(calendar, step=calendar.step * usual)
    return (
        f"nearly all times lie {wider} apart, but {_row_at(data, times.filter(is_stray)[:1])} lies "
        f"between them, which makes the step {calendar}. Correct that time, or state the step: "
        f"every={every_of(wider)!r} or every={every_of(calendar)!r}."
    )


def _about_long_pause(data: Forecasts, times: pl.Series, steps: Integers) -> str | None:
    """A placeholder, such as 9999-12-31, would put millions of steps between the rows."""
    is_too_long = np.diff(steps) > most_steps(data.calendar)
    if not is_too_long.any():
        return None
    at = int(is_too_long.argmax())
    return (
        f"no row lies between {_row_at(data, times[at : at + 1])} and "
        f"{_row_at(data, times[at + 1 : at + 2])}. A pause can be {MOST_YEARS} years at "
        "most. Drop or correct the row whose time is wrong."
    )


def _row_at(data: Forecasts, time: pl.Series) -> str:
    """A row of the history or the forecasts that has this time."""
    frames = [data.read([ID, data.roles.time]).rename({data.roles.time: TIME})]
    if data.history is not None:
        frames.insert(0, data.history.all_rows().select(ID, TIME))
    rows = pl.concat(frames, how="vertical_relaxed")
    ids = rows[ID].filter(rows[TIME] == time)[:1]
    return describe(data.series[ids].drop(ID).with_columns(time.alias(data.roles.time)))


def _about_absent_rows(data: Forecasts, targets: pl.Series, given: Settings) -> str | None:
    history = data.history
    if given.every is None and (problem := about_spelt_dates(targets, data.roles.time)):
        return f'{problem} To count rows instead, pass gaps="skip".'
    if history is None:
        share = _share_not_targeted(data, targets)
        if share <= MOST_ABSENT:
            return None
        fact = f"{share:.0%} of the steps between the cutoffs and their targets are never forecast"
        steps = pl.select(data.calendar.position(pl.lit(targets))).to_series()
        if steps[-1] - steps[0] < len(steps):
            # The only steps without a row lie before the first target.
            start = data.folds.select(data.calendar.time_at(pl.min(ORIGIN))).to_series()
            targets = pl.concat([start, targets])
        return _choose_gaps(data, fact, targets, "the frame")
    if history.fraction_absent > MOST_ABSENT:
        fact = f"{history.fraction_absent:.0%} of the history's steps have no row"
    elif history.n_absent.any() and _is_sales_table(history):
        fact = "the history lacks rows, and holds small counts without zeros, as a sales table does"
    else:
        return None
    sparsest = history.spans[ID].gather([int(history.n_absent.argmax())])
    keys = data.series[sparsest].drop(ID)
    name = describe(keys) if keys.width else "the history"
    return _choose_gaps(data, fact, history.only(sparsest).read([TIME])[TIME], name)


def about_spelt_dates(times: pl.Series, name: str) -> str | None:
    """As numbers, 202312 and 202401 lie 89 steps apart."""
    if not times.dtype.is_integer() or not re.match(_DATE_DIGITS, str(times[0])):
        return None
    if not times.cast(pl.String).str.contains(_DATE_DIGITS).all():
        return None
    pattern = {6: "%Y%m", 8: "%Y%m%d"}.get(len(str(times[0])))
    parsing = (
        f'.str.to_datetime("{pattern}")' if pattern else '.add("00").str.to_datetime("%Y%m%d%H%M")'
    )
    return (
        f"the integers in {name!r} spell dates, such as {times[0]}. Parse each such column, as "
        f"with pl.col({name!r}).cast(pl.String){parsing}. If they are step numbers, pass every=1."
    )


def _share_not_targeted(data: Forecasts, targets: pl.Series) -> float:
    """Among the steps from each cutoff to its last target."""
    position = data.calendar.position
    steps = np.unique(pl.select(position(pl.lit(targets))).to_series())
    stated_gap = max((data.roles.first_horizon or 1) - 1, 0)
    folds = data.folds.select(pl.col(ORIGIN) + stated_gap, position(pl.col(LAST))).unique()
    origins, lasts = (ends.to_numpy() for ends in folds)
    if data.roles.fold_kind == "horizon":
        # A stated horizon already counts the steps before the first target.
        origins = origins.clip(steps[0] - 1)
    n_targeted = np.searchsorted(steps, lasts, "right") - np.searchsorted(steps, origins, "right")
    n_steps = (lasts - origins).clip(0).sum()
    return float((n_steps - n_targeted.clip(0).sum()) / max(n_steps, 1))


@quietly
def _is_sales_table(history: History) -> bool:
    """Counts, in whatever unit, that often reach their least and then stop short of 0."""
    y = history.rows[Y].cast(pl.Float64).to_numpy()
    is_above_0 = y > 0
    if not is_above_0.any():
        return False
    counts = y / y.min(where=is_above_0, initial=np.inf)
    if (counts == 1).sum() < 5 or 10 * (y == 0).sum() >= history.n_absent.sum():
        return False
    is_whole = np.isnan(y) | np.isclose(counts, counts.round(), rtol=0, atol=1e-6)
    return bool(is_whole.all() and (counts > 1).any())


def _choose_gaps(data: Forecasts, fact: str, times: pl.Series, name: str) -> str:
    """Say what the `times` of one series show, and what each choice would make of them."""
    calendar = data.calendar
    distances = pl.select(calendar.position(pl.lit(times)).diff().drop_nulls()).to_series()
    seen = f"{fact}, at a step of {calendar}."
    if isinstance(calendar.unit, Days | Clock) and duration(calendar) <= NANOSECONDS["day"]:
        weekdays = times.dt.weekday().unique()
        closed = [names.day_name[day] + "s" for day in range(7) if day + 1 not in weekdays]
        if 0 < len(closed) < 4 and int(distances.sum()) * duration(calendar) >= NANOSECONDS["week"]:
            seen += f" For example, {name} has no rows on {listed(closed)}."
    at = (distances > 1).arg_max() or 0
    steps = counted(distances[at], "step")
    usual = int(distances.quantile(0.5) or 1)
    advice = "If the step is wrong, pass every=."
    if usual > 1 and isinstance(calendar.unit, Clock):
        every = every_of(calendar, usual)
        advice = f"If the times should lie {every} apart, round them first: .dt.round({every!r})."
    return (
        f"{seen} Say what an absent row means. From {time_text(times[at])} to "
        f'{time_text(times[at + 1])}, gaps="skip" counts 1 step, as for trading days or mixed '
        f'frequencies. gaps="missing" counts {steps}, and reads the absent values as '
        f'unknown. gaps="zero" counts {steps}, and reads the absent values as 0. {advice}'
    )
