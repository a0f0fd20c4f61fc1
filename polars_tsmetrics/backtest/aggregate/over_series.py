"""Summing series: items to stores, stores to the total."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ..._expr.columns import as_list
from ..._util.arrays import Integers, changes, ranges
from ..._util.words import describe
from ..calendar.calendar import Calendar
from ..calendar.seasons import Seasons
from ..calendar.units import Clock, RowCounts, StepNumbers
from ..column_names import (
    COMPLETE,
    CUTOFF,
    EPOCH,
    FIRST,
    FOLD,
    HORIZON,
    ID,
    KNOWN,
    LAST,
    ORIGIN,
    REFERENCE,
)
from ..data.forecasts import Forecasts, Summed
from ..data.series import list_series, series_ids
from ..ingest.frame_checks import require
from .assembly import (
    COUNT,
    Sums,
    add_again,
    add_up,
    constants,
    dropped_rows,
    refuse_many_incomplete,
    summable,
)
from .histories import Epochs, sum_histories
from .members import DUE, MEMBER, STEP, Membership, lives

_UNTIL = "__tsm_until"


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
    calendar = _calendar(data, group)
    seasons = _seasons(data, group, season)
    folds = _in_steps_of(calendar, data, group)
    membership = Membership(folds, data.roles.states_origins)
    rows, incomplete = _sum_forecasts(data, calendar, membership, group)

    # A sum takes its members' latest origin if origins are stated, and else their earliest.
    run = as_list(data.roles.fold_column)
    when = pl.max if data.roles.states_origins else pl.min
    origins = (
        folds.group_by(pl.Series(FOLD, membership.since))
        .agg(pl.min(ID, KNOWN), when(ORIGIN, CUTOFF, *run))
        .sort(FOLD)
    )
    history = data.history
    by_epoch = None
    if history is not None:
        everyone = Epochs.one_per_sum(group.fill_null(0).to_numpy(), len(series))
        past = sum_histories(data, history.only(known[ID]), everyone, _axis(data))
        history = replace(past, series=series, calendar=calendar, seasons=seasons)
        source = data.by_epoch or data
        epochs, of_fold = _epochs(source, membership)
        if source.history and (len(epochs.owner) > len(series) or source is not data):
            past = sum_histories(source, source.history.only(source.folds[ID]), epochs, _axis(data))
            by_epoch = history.with_rows(past.rows, past.runs).renumbered(pl.Series(epochs.owner))
            origins = origins.with_columns(pl.Series(EPOCH, of_fold, pl.UInt32))
    earlier = data.summed or Summed()
    if (before := earlier.dropped) is not None:
        incomplete = pl.concat([before.with_columns(group.gather(before[ID])), incomplete])
    return Sums(
        rows=rows,
        series=constants(members.lazy(), others, weight),
        keys=keys,
        origins=origins,
        calendar=calendar,
        history=history,
        seasons=seasons,
        summed=Summed(incomplete.drop_nulls(ID).unique(), epochs=by_epoch),
    ).as_forecasts(data)


def _in_steps_of(calendar: Calendar, data: Forecasts, group: pl.Series) -> pl.DataFrame:
    """The members' folds, with the `ID` of their sum and on its calendar."""
    table = data.folds
    known = pl.col(KNOWN)
    if data.calendar.counts_rows:
        known = pl.coalesce(calendar.position(pl.col(CUTOFF)), calendar.position(pl.col(FIRST)) - 1)
    table = table.with_columns(table[ID].alias(MEMBER), group.gather(table[ID]))
    return table.with_columns(
        known.alias(KNOWN),
        pl.col(ORIGIN) - pl.col(KNOWN) + known,
        calendar.position(pl.col(LAST)).alias(LAST),
    )


def _sum_forecasts(
    data: Forecasts, calendar: Calendar, membership: Membership, group: pl.Series
) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """A row per `FOLD` of a sum and target; then the targets that no fold has all members for."""
    time = data.roles.time
    reference = as_list(data.reference if isinstance(data.reference, str) else None)

    def by_fold(values: Integers) -> pl.Expr:
        return pl.lit(pl.Series(values)).gather(pl.col(FOLD))

    rows = (
        summable(data, reference)
        .with_columns(
            by_fold(membership.folds[ID].to_numpy()).alias(ID),
            by_fold(membership.since).alias(FOLD),
            *(pl.col(name).alias(REFERENCE) for name in reference),
        )
        .with_columns(calendar.position(pl.col(time)).alias(STEP))
    )
    firsts = {name: pl.min(name) for name in (ID, time, HORIZON) if name in (ID, *data.schema)}
    if COMPLETE in data.schema:
        firsts[COMPLETE] = pl.max(COMPLETE)
    is_carried = (membership.until > membership.since + 1).any()
    keys = [FOLD, STEP]
    if is_carried:
        until = pl.Series(_UNTIL, data.by_fold.broadcast(membership.until))
        rows = rows.with_columns(until)
        keys = [*keys, _UNTIL]
    sums, names = add_up(data, rows, keys, firsts, [REFERENCE] if reference else [])
    if is_carried:
        # Forecasts that serve several cutoffs are summed first, and only then repeated.
        table = sums.collect()
        since = table[FOLD].to_numpy()
        passed = membership.first_knowing(table[ID].to_numpy(), table[STEP].to_numpy())
        sizes = np.minimum(table[_UNTIL].to_numpy(), passed) - since
        table = table[np.repeat(np.arange(len(table)), sizes)].with_columns(
            pl.Series(FOLD, ranges(since, sizes))
        )
        sums = add_again(table.lazy(), [FOLD, STEP], firsts, names)
    table = sums.collect()
    is_whole = pl.col(STEP) <= by_fold(membership.reach)
    if data.gaps != "zero":
        life = lives(data)
        life = life.select(group.gather(life[ID]), FIRST, LAST, life[ID].alias(MEMBER))
        life = life.select(
            MEMBER, *(calendar.position(pl.col(end)).alias(end) for end in (FIRST, LAST))
        )
        life = membership.folds.select(MEMBER).join(life, MEMBER, maintain_order="left")
        due = membership.rows_due(life[FIRST].to_numpy(), life[LAST].to_numpy())
        table = table.sort(STEP).join_asof(due, on=STEP, by=FOLD, check_sortedness=False)
        is_complete = pl.col(COUNT) >= pl.col(DUE)
        refuse_many_incomplete(data, table.select(is_complete.filter(is_whole)).to_series())
        table = table.with_columns(pl.when(is_complete).then(name) for name in names).drop(DUE)
    whole = table.filter(is_whole)
    others = table.remove(is_whole)
    lost = others.join(whole, [ID, STEP], how="anti") if len(others) else others
    return whole.drop(STEP).lazy(), dropped_rows(lost, time, "only some members of the sum")


def _epochs(source: Forecasts, membership: Membership) -> tuple[Epochs, Integers]:
    """For the histories of `source`, which has the members' folds. Then each sum's fold's epoch."""
    series = source.folds_by_series
    ids = source.folds[ID].to_numpy()[series.firsts]
    since = membership.since[series.firsts]
    until = series.max(membership.until)
    opens = np.append(changes(membership.owner), True)
    opens[since] = opens[until] = True
    epoch = np.cumsum(opens) - 1
    bounds = np.zeros((2, len(source.series)), int)
    bounds[:, ids] = epoch[since], epoch[until]
    return Epochs(membership.owner[opens[:-1]], *bounds), epoch[:-1]


def _check_keys(data: Forecasts, known: pl.DataFrame, keys: Sequence[str]) -> None:
    for key in keys:
        require(data.columns, key, "level")
        if key not in known.columns or key == data.options.weight:
            raise ValueError(
                f"cannot sum to {key!r}: it changes within a series, or has another role, such as "
                "the weight. Give each series one value, or group with by= instead."
            )
        if known[key].has_nulls():
            at = describe(known.filter(pl.col(key).is_null()).select(data.roles.series or key))
            raise ValueError(
                f'cannot sum to {key!r}, which is null at {at}. Fill it in: .fill_null("other").'
            )


def _axis(data: Forecasts) -> Calendar:
    """A calendar that all series share: where steps count rows, the times themselves."""
    calendar = data.calendar
    if not calendar.counts_rows:
        return calendar
    if calendar.dtype.is_temporal():
        return Calendar(calendar.dtype, Clock(calendar.dtype, wall=False))
    return Calendar(calendar.dtype, StepNumbers())


def _calendar(data: Forecasts, group: pl.Series) -> Calendar:
    calendar = data.calendar
    if not isinstance(calendar.unit, RowCounts):
        return calendar
    marks = calendar.unit.marks
    return Calendar.of_rows(marks.with_columns(group.gather(marks[ID])).drop_nulls())


def _seasons(data: Forecasts, group: pl.Series, season: int | None) -> Seasons:
    seasons = data.seasons if season is None else Seasons.of_steps(season, len(group))
    table = pl.DataFrame({ID: group, "steps": seasons.steps}).drop_nulls().unique().sort(ID)
    if table[ID].is_duplicated().any():
        raise ValueError(
            "the series of one sum have different season lengths. Pass season_length= to aggregate."
        )
    return replace(seasons, steps=table["steps"])
