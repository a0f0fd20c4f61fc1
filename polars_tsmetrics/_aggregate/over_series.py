"""Summing series: items to stores, stores to the total."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from .._calendar.calendar import Calendar
from .._calendar.columns import FIRST, ID, TIME
from .._calendar.units import Clock, RowCounts, StepNumbers
from .._data.columns import CUTOFF, HORIZON, KNOWN, NO_HISTORY, ORIGIN, REFERENCE
from .._data.forecasts import Forecasts, Summed
from .._data.series import list_series, series_ids
from .._expr.columns import as_list
from .._expr.words import describe
from .._ingest.frames import require
from .assembly import COUNT, Sums, add_up, constants, summable, with_history_flag
from .histories import sum_histories
from .members import DUE, STEP, rows_due, without_own_history


def sum_series(
    data: Forecasts, known: pl.DataFrame, keys: Sequence[str], season: int | None
) -> Forecasts:
    """`known` holds the `attributes` of each series."""
    _check_keys(data, known, keys)
    series = list_series(known, keys)
    members = known.with_columns(series_ids(known, series))
    # By `ID`: each series' sum; null for one without rows.
    group = (
        pl.repeat(None, len(data.series), dtype=pl.UInt32, eager=True)
        .alias(ID)
        .scatter(known[ID], members[ID])
    )
    weight = [pl.when(pl.col(w).count() > 0).then(pl.sum(w)) for w in as_list(data.options.weight)]
    others = [name for name in members.columns if name not in (ID, data.options.weight)]
    calendar, axis = _calendar(data, group), _axis(data)
    run, time = as_list(data.roles.fold_column), data.roles.time
    regroup = pl.lit(group).gather(pl.col(ID)).alias(ID)

    reference = data.reference if isinstance(data.reference, str) else None
    rows = summable(data, as_list(reference))
    rows = rows.with_columns(regroup, axis.position(pl.col(time)).alias(STEP))
    rows = rows.with_columns(pl.col(name).alias(REFERENCE) for name in as_list(reference))
    firsts = {name: pl.min(name) for name in (time, HORIZON) if name in data.schema}
    sums, names = add_up(data, rows, [ID, *run, STEP], firsts, [REFERENCE] * bool(reference))
    if data.gaps != "zero" and (due := rows_due(data, group, axis)) is not None:
        sums = sums.sort(STEP).join_asof(due.lazy(), on=STEP, by=[ID, *run], check_sortedness=False)
        is_whole = pl.col(COUNT) >= pl.col(DUE)
        sums = sums.with_columns(pl.when(is_whole).then(name) for name in names).drop(DUE)

    origins = (
        with_history_flag(data.folds.table)
        .with_columns(regroup)
        .group_by(ID, *run)
        .agg(pl.min(ORIGIN, KNOWN, CUTOFF, FIRST), pl.any(NO_HISTORY))
    )
    lacks = pl.struct(ID, *run).is_in(without_own_history(data, group).to_struct().implode())
    origins = origins.with_columns(pl.col(NO_HISTORY) | lacks)
    if isinstance(calendar.unit, RowCounts):
        # Rows are counted anew among all the times of a sum's series.
        known_step = pl.coalesce(
            calendar.position(pl.col(CUTOFF)), calendar.position(pl.col(FIRST)) - 1
        )
        origins = origins.with_columns(
            known_step.alias(KNOWN), pl.col(ORIGIN) - pl.col(KNOWN) + known_step
        )
    seasons, history = _seasons(data, group, season), data.history
    if history and (past := sum_histories(data, group.fill_null(0).to_numpy(), axis)) is not None:
        history = replace(history, rows=past, series=series, calendar=calendar, seasons=seasons)
    partial = data.summed.partial if data.summed else None
    return Sums(
        rows=sums.drop(STEP),
        series=constants(members.lazy(), others, weight),
        keys=keys,
        origins=origins,
        calendar=calendar,
        history=history,
        seasons=seasons,
        summed=Summed(None if partial is None else partial.with_columns(regroup).unique()),
    ).as_forecasts(data)


def _check_keys(data: Forecasts, known: pl.DataFrame, keys: Sequence[str]) -> None:
    for key in keys:
        require(data.columns, key, "level")
        if key not in known.columns or key == data.options.weight:
            raise ValueError(
                f"cannot sum to {key!r}, which is no fixed property of a series: it changes within "
                "one, or has another role. Give each series one value, or group with by= instead."
            )
        if known[key].has_nulls():
            at = describe(known.filter(pl.col(key).is_null()).select(data.roles.series or key))
            raise ValueError(
                f'cannot sum to {key!r}, which is null at {at}. Fill it in: .fill_null("other").'
            )


def _axis(data: Forecasts) -> Calendar:
    """A calendar that all series share: where each has its own, the times themselves."""
    calendar = data.calendar
    if not calendar.per_series:
        return calendar
    if calendar.dtype.is_temporal():
        return Calendar(calendar.dtype, Clock(calendar.dtype, wall=False))
    return (
        Calendar(pl.Int64(), StepNumbers()) if calendar.own is None else replace(calendar, own=None)
    )


def _calendar(data: Forecasts, group: pl.Series) -> Calendar:
    calendar = data.calendar
    if isinstance(calendar.unit, RowCounts):
        marks = calendar.unit.marks.with_columns(group.gather(calendar.unit.marks[ID]))
        return replace(calendar, unit=RowCounts(marks.drop_nulls().unique().sort(ID, TIME)))
    if calendar.own is None:
        return calendar
    grids = calendar.own.table.with_columns(group).drop_nulls().unique().sort(ID)
    if grids[ID].is_duplicated().any():
        raise ValueError(
            "cannot add up series that have different steps. Sum them to a common period too, "
            'as with every="1mo".'
        )
    return replace(calendar, own=replace(calendar.own, table=grids.drop(ID)))


def _seasons(data: Forecasts, group: pl.Series, season: int | None) -> pl.Series:
    seasons = data.seasons if season is None else pl.repeat(season, len(group), eager=True)
    table = pl.DataFrame([group, seasons.alias("season")]).drop_nulls().unique().sort(ID)
    if table[ID].is_duplicated().any():
        raise ValueError("the series of one sum differ in their season. Pass season_length=.")
    return table["season"].cast(pl.Int64)
