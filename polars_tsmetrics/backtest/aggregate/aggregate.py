"""Which sums to take, and in which order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from ..._util.arguments import whole_number
from ..._util.words import describe
from ..calendar.seasons import Seasons
from ..column_names import CUTOFF, FIRST, FOLD, ID, LAST, SIZE, TIME, Y
from ..data.at_cutoff import known_actuals
from ..data.forecasts import Forecasts
from ..data.public_frames import with_history_columns
from .assembly import attributes, with_sum_scales
from .members import STEP
from .over_series import sum_series
from .over_time import sum_blocks, sum_periods


def aggregate(
    data: Forecasts,
    series: Sequence[str] | None,
    every: str | int | None,
    steps: int | None,
    season: int | None,
) -> Forecasts:
    history = data.history
    if history is None or history.uncut_rows is None or history.runs.is_empty():
        return _aggregate(data, series, every, steps, season)
    # The actuals after the last target are summed too, since they show that forecasts have stopped.
    whole = replace(data, history=history.with_rows(history.uncut_rows))
    sums = _aggregate(whole, series, every, steps, season)
    assert sums.history is not None
    return replace(sums, history=sums.history.cut_at(history.runs[LAST].top_k(1)))


def _aggregate(
    data: Forecasts,
    series: Sequence[str] | None,
    every: str | int | None,
    steps: int | None,
    season: int | None,
) -> Forecasts:
    season = None if season is None else whole_number("season_length", season)
    steps = None if steps is None else whole_number("steps", steps)
    if series is None and every is None and steps is None:
        raise ValueError('say what to sum to, as with series="store", every="1w" or steps=7.')
    if data.summed and (block := data.summed.block):
        if data.summed.source is None:
            raise ValueError(
                "sums over blocks cannot be summed again once rows or models have changed. "
                "Call aggregate first, and filter or with_models after it."
            )
        if season is None and steps is None and data.seasons.steps.n_unique() == 1:
            season = data.seasons.steps[0] // block
        return aggregate(data.summed.source, series, every, block * (steps or 1), season)
    over_time = every is not None or steps is not None
    if over_time:
        data.require_steps()
    _refuse_false_zeros(data, over_time=over_time)
    data = with_history_columns(data, series or ())
    if every is not None and steps is not None:
        raise ValueError(
            "every= sums to calendar periods, and steps= to blocks from each cutoff. Give one or, "
            "for blocks of periods, call aggregate(every=...) first."
        )
    if every is not None and season is None and _has_season_of_rows(data):
        raise ValueError(
            'with gaps="skip" the season counts rows, so its length in periods is not known. Pass '
            "season_length= to aggregate, as a number of periods, or 1 for no season."
        )
    # Summing series first leaves less to sum over time. But under gaps="skip", series may have no
    # times in common until they are summed to periods.
    series_first = series is not None and (every is None or not data.calendar.counts_rows)
    if series is not None and series_first:
        data = sum_series(data, attributes(data), series, season)
    if every is not None:
        data = sum_periods(data, attributes(data), every)
    if series is not None and not series_first:
        data = sum_series(data, attributes(data), series, season)
    if steps is not None:
        return sum_blocks(data, attributes(data), steps, season)
    if season is None:
        return data
    seasons = Seasons.of_steps(season, len(data.series))
    history = data.history and replace(data.history, seasons=seasons)
    summed = data.summed
    if summed and (epochs := summed.epochs):
        summed = replace(
            summed, epochs=replace(epochs, seasons=seasons.of_series(epochs.series[ID]))
        )
    return with_sum_scales(replace(data, seasons=seasons, history=history, summed=summed))


def at_levels(data: Forecasts, levels: Sequence[Sequence[str]]) -> Iterator[Forecasts]:
    """The sums at each level, one at a time, with no columns beyond the levels' own."""
    keys = [key for level in levels for key in level]
    _refuse_false_zeros(data, over_time=False)
    data = with_history_columns(data, keys)
    known = None if data.summed and data.summed.block else attributes(data, keys)
    for level in levels:
        if set(level) == set(data.roles.series):
            yield data
        elif known is None:
            yield aggregate(data, level, None, None, None)
        else:
            yield sum_series(data, known, level, None)


def _has_season_of_rows(data: Forecasts) -> bool:
    seasons = data.seasons
    return data.calendar.counts_rows and seasons.period is None and (seasons.steps > 1).any()


def _refuse_false_zeros(data: Forecasts, *, over_time: bool) -> None:
    """Under gaps="zero", a row that a fold lacks adds 0 to a sum. The history must agree."""
    if data.gaps != "zero" or data.history is None or data.summed:
        return
    step = data.calendar.position
    start = step(pl.min(FIRST).over(CUTOFF))
    end = step(pl.max(LAST).over(CUTOFF)) + 1
    folds = data.folds.select(ID, CUTOFF, SIZE, start=start, end=end).with_row_index(FOLD)
    folds = folds.filter(pl.col(SIZE) < pl.col("end") - pl.col("start"))
    if folds.is_empty():
        return
    time = data.roles.time
    rows = data.read([FOLD, CUTOFF, time]).with_columns(step(pl.col(time)).alias(STEP))
    absent = folds.with_columns(pl.int_ranges("start", "end").alias(STEP)).explode(STEP)
    absent = absent.join(rows, [FOLD, STEP], how="anti")
    if not over_time:
        # A target that no series has is in no sum over series.
        absent = absent.join(rows, [CUTOFF, STEP], how="semi")
    actuals = known_actuals(data).all_rows().filter(pl.col(Y).fill_nan(0) != 0)
    found = actuals.select(ID, TIME, step(pl.col(TIME)).alias(STEP)).join(absent, [ID, STEP])
    if len(found):
        at = data.series[found[ID][:1]].drop(ID).with_columns(found[TIME][:1].alias(time))
        raise ValueError(
            f'the forecasts lack a row at {describe(at)}. With gaps="zero" its actual would count '
            "as 0 in a sum, but the history has another value. Add such rows, with a forecast of 0 "
            'or null, or pass gaps="missing". To sum only some rows, filter the forecasts and the '
            "history before you make the Backtest."
        )
