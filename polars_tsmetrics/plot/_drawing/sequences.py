"""Cutting forecasts into the sequences that a chart offers: per series, a horizon or a cutoff."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from ..._calendar.columns import ID, SIZE, TIME
from ..._data.at_cutoff import with_earlier_actuals
from ..._data.columns import AHEAD, CUTOFF, HORIZON, LAST_KNOWN
from ..._data.forecasts import Forecasts
from ..._expr.columns import as_list
from ..._expr.words import counted, time_text
from .selection import EXTRA, KIND, PLACE, Room

SEQUENCE, STEP, ROW, VIEW = "__tsm_sequence", "__tsm_step", "__tsm_row", "__tsm_view"
ALL, ONE_HORIZON, ONE_CUTOFF = range(3)
_ORDER = "__tsm_order"


@dataclass(frozen=True)
class Sequences:
    rows: pl.DataFrame
    """The forecasts' rows with `ID`, `TIME` and `STEP`. One may lie in several sequences."""
    members: pl.DataFrame
    """Each `SEQUENCE`, and the number of each `ROW` in it, in the order of time."""
    index: pl.DataFrame
    """Each `SEQUENCE` with its `ID`, `KIND`, `VIEW`, `SIZE` and first `STEP`, by series."""
    views: list[str]
    """The name of each `VIEW`."""
    n_views: int
    """How many there would be with room for all."""
    most_rows: int | None
    """A longer sequence must be thinned."""


def cut(
    data: Forecasts,
    ids: pl.Series,
    reads: Collection[str],
    kinds: Collection[int],
    room: Room | None,
    lead: int,
) -> Sequences:
    """Of the series `ids`, as many as there is room for. `lead` actuals come before each."""
    ids = ids if room is None else room.candidates(data, ids)
    rows = _rows_of(data, ids, reads)
    keys = rows.select(pl.col(ID, TIME, STEP), pl.col(f"^({CUTOFF}|{AHEAD}|{HORIZON})$"))
    keys = keys.with_row_index(ROW)
    members = pl.concat(
        _CUTS[kind](keys).select(
            ID, pl.lit(kind, pl.Int8).alias(KIND), pl.col(_ORDER).cast(pl.Int64), STEP, ROW
        )
        for kind in sorted(kinds)
    )
    is_new = pl.any_horizontal(pl.col(ID, KIND, _ORDER).diff().ne_missing(0))
    members = members.sort(ID, maintain_order=True) if len(kinds) > 1 else members
    members = members.with_columns((is_new.cum_sum() - 1).alias(SEQUENCE))
    index = members.group_by(SEQUENCE, maintain_order=True).agg(
        pl.first(ID, KIND, _ORDER, STEP), pl.len().cast(pl.Int64).alias(SIZE)
    )
    n_views, most_rows = index.n_unique([KIND, _ORDER]), None
    if room is not None:
        extra = pl.lit(lead * room.past_weight + room.summary_rows).alias(EXTRA)
        place = (pl.col(_ORDER).rank("dense").over(ID, KIND) - 1).alias(PLACE)
        index, most_rows = room.fit(index.with_columns(extra, place), ids)
        members = members.filter(pl.col(SEQUENCE).is_in(index[SEQUENCE].implode()))
    views = index.select(KIND, _ORDER).unique().sort(KIND, _ORDER).with_row_index(VIEW)
    return Sequences(
        rows,
        members.select(SEQUENCE, ROW),
        index.join(views, [KIND, _ORDER], maintain_order="left"),
        _names(views, rows.schema.get(CUTOFF, pl.Int64())),
        n_views,
        most_rows,
    )


def series_labels(data: Forecasts, ids: pl.Series) -> pl.Series:
    """Ids as text: as numbers, JavaScript would merge those above 2^53."""
    if not data.roles.series:
        return pl.repeat("", len(ids), eager=True)
    label = pl.concat_str(pl.col(data.roles.series).cast(pl.String), separator=" / ")
    # "a / b" with "c", and "a" with "b / c", must stay two series.
    numbered = pl.format("{} ({})", label, pl.col(ID) + 1)
    labels = data.series.select(pl.when(label.is_duplicated()).then(numbered).otherwise(label))
    return labels.to_series().gather(ids)


def _rows_of(data: Forecasts, ids: pl.Series, reads: Collection[str]) -> pl.DataFrame:
    time = pl.col(data.roles.time)
    names = as_list([ID, data.roles.actual, data.roles.time, *reads])
    names = as_list(names + [CUTOFF, AHEAD, HORIZON] * (not data.folds.one_per_series))
    if len(ids) < data.n_series:
        data = data.only(ids)
    if LAST_KNOWN in names and data.history is None:
        data = with_earlier_actuals(data)
    step = data.calendar.position(time).alias(STEP)
    return data.read(names).with_columns(time.cast(data.calendar.dtype).alias(TIME), step)


def _whole(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.lit(0).alias(_ORDER))


def _by_horizon(rows: pl.DataFrame) -> pl.DataFrame:
    """By the frame's own horizon, if that tells repeated times apart."""
    own = rows[HORIZON]
    if own.dtype.is_integer() and not own.has_nulls():
        found = _in_order(rows.with_columns(own.alias(_ORDER)))
        if len(found) == len(rows):
            return found
    return _in_order(rows.with_columns(pl.col(AHEAD).alias(_ORDER)))


def _by_cutoff(rows: pl.DataFrame) -> pl.DataFrame:
    """The latest first."""
    order = -pl.col(CUTOFF).to_physical().cast(pl.Int64)
    return _in_order(rows.drop_nulls(CUTOFF).with_columns(order.alias(_ORDER)))


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Of two forecasts for one time in one sequence, the later stands."""
    keys = [ID, _ORDER, TIME]
    differs = (pl.col(key).ne_missing(pl.col(key).shift(-1)) for key in keys)
    return rows.sort(keys, maintain_order=True).filter(pl.any_horizontal(differs))


_CUTS = {ALL: _whole, ONE_HORIZON: _by_horizon, ONE_CUTOFF: _by_cutoff}


def _names(views: pl.DataFrame, cutoff_type: pl.DataType) -> list[str]:
    horizons, cutoffs = (views.filter(pl.col(KIND) == k)[_ORDER] for k in (ONE_HORIZON, ONE_CUTOFF))
    return [
        *["all forecasts"] * (ALL in views[KIND]),
        *(f"{counted(h, 'step')} ahead" if h > 0 else f"horizon {h}" for h in horizons),
        *(f"cutoff {time_text(at)}" for at in (-cutoffs).cast(cutoff_type)),
    ]
