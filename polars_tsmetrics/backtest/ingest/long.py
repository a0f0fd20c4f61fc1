"""From a row per model, and per quantile or draw, to a row per target."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
import polars as pl

from ..._expr.columns import as_list, columns_of, is_number, number
from ..._util.arrays import Groups
from ..._util.words import describe
from ..data.models import Model, exact, with_public_names
from ..data.roles import Roles
from ..data.series import list_series, series_ids
from .frame_checks import no_rows, require, require_numbers, without_null_keys
from .layouts import recognise
from .sorting import places

_ROW, _SLOT, _VALUE, _DRAW = "__tsm_row", "__tsm_slot", "__tsm_value", "__tsm_draw"
_PROBABILITY, _IS_DRAW = "__tsm_probability", "__tsm_is_draw"
_QUANTILE = "__tsm_quantile"
_NO_ID = ["", "NA"]


@dataclass(frozen=True)
class LongColumns:
    model: str
    value: str
    quantile: str | None
    sample: str | None

    def check(self, frame: pl.DataFrame) -> None:
        for role, name in vars(self).items():
            if name is not None:
                require(frame.schema, name, role)
        require_numbers(frame, self.value, "value")
        if self.quantile is not None and self.quantile == self.sample:
            raise ValueError(
                f"{self.quantile!r} cannot hold both quantiles and draws. Filter the frame to one "
                "kind, or split the column in two."
            )


def widen(
    source: pl.DataFrame, roles: Roles, long: LongColumns, needed: Collection[str | None]
) -> tuple[pl.DataFrame, dict[str, Model], dict[str, tuple[str, str]]]:
    """The wide frame, its models and `Forecasts.reshaped`. Columns constant per target stay."""
    long.check(source)
    keys = [*roles.fold_keys, roles.time]
    reshaped = {
        name: (role, f"it gives each row's {role}") for role, name in vars(long).items() if name
    }
    rows = without_null_keys(source, [*keys, long.model], "the forecasts")
    rows = _with_actual_rows_beside(rows, roles, long)
    if rows.is_empty():
        raise no_rows("the forecasts")
    rows, long, ends = _with_bounds_as_rows(rows, long, [*keys, *needed])
    reshaped |= dict.fromkeys(ends, ("value", "it gives a quantile of each row's model"))

    # Each target becomes a row.
    ids = series_ids(rows, list_series(rows, roles.series)).to_numpy()
    by_target = Groups.of(ids, *(places(rows[key]) for key in keys[len(roles.series) :]))
    targets = columns_of(rows, keys)[by_target.firsts]
    for values in rows:
        if values.name in (*keys, *vars(long).values()) or values.dtype.is_nested():
            continue
        per_target = _one_per_group(values, by_target)
        differs = values != per_target.gather(by_target.codes)
        if not differs.any():
            targets = targets.hstack([per_target])
        elif values.name in needed:
            _refuse_differing(values.name, rows.filter(differs).select(keys), roles)
        else:
            reshaped[values.name] = ("set aside", "it differs among the rows of one target")

    # Each model's point forecast, each of its quantiles, and its draws become a column: a slot.
    kinds = as_list([long.model, *as_list(long.quantile)])
    draw = pl.lit(None) if long.sample is None else pl.col(long.sample)
    cells = rows.select(
        *kinds,
        pl.Series(_ROW, by_target.codes),
        pl.col(long.value).alias(_VALUE),
        draw.alias(_DRAW),
        draw.is_not_null().alias(_IS_DRAW),
    )
    slots = _name_slots(cells.lazy().select(*kinds, _IS_DRAW).unique().collect(), long)
    with_slots = cells.lazy().join(slots.lazy(), [*kinds, _IS_DRAW], nulls_equal=True)
    cells = with_slots.select(_ROW, _SLOT, _IS_DRAW, _VALUE, _DRAW).collect()
    single = cells.remove(_IS_DRAW)
    draws = cells.filter(_IS_DRAW)
    cell = pl.col(_SLOT).cast(pl.Int64) * len(targets) + pl.col(_ROW)
    for part, key in ((single, cell), (draws, pl.struct(cell, _DRAW))):
        if part.select(key.n_unique()).item() < len(part):
            twice = part.filter(key.is_duplicated()).head(1).join(slots, _SLOT)
            at = targets.select(keys)[twice[_ROW]].hstack(twice.select(kinds))
            _refuse_repeats(
                rows, at.hstack([twice[_DRAW].alias(n) for n in as_list(long.sample)]), long
            )

    columns = _spread(single, slots, len(targets)) + _gather(draws, len(targets))
    return *with_public_names(targets, columns, _models(slots, long)), reshaped


def _one_per_group(values: pl.Series, groups: Groups) -> pl.Series:
    """A value of each group that is not null, if it has one."""
    rows = groups.firsts.copy()
    if values.has_nulls():
        present = values.is_not_null().arg_true().to_numpy()
        rows[groups.codes[present]] = present
    return values.gather(rows)


def _refuse_differing(name: str, at: pl.DataFrame, roles: Roles) -> NoReturn:
    remedy = "if it tells series apart, add it to series="
    if name == roles.actual:
        remedy = "if it is a forecast, drop it and pass the actuals as history="
    raise ValueError(
        f"column {name!r} differs among the rows of one target, at {describe(at)}. Make it the "
        f"same for all models or, {remedy}."
    )


def _with_actual_rows_beside(rows: pl.DataFrame, roles: Roles, long: LongColumns) -> pl.DataFrame:
    """The actuals may be rows under a name in the model column."""
    is_actual = pl.col(long.model).cast(pl.String) == roles.actual
    if roles.actual in rows or not rows.select(is_actual.any()).item():
        return rows
    keys = [*roles.series, roles.time]
    actuals = rows.filter(is_actual).select(*keys, pl.col(long.value).alias(roles.actual)).unique()
    return rows.remove(is_actual).join(actuals, keys, how="left")


def _with_bounds_as_rows(
    rows: pl.DataFrame, long: LongColumns, taken: Collection[str | None]
) -> tuple[pl.DataFrame, LongColumns, list[str]]:
    """Intervals and quantiles may be columns beside the value. Those come last."""
    schema = rows.schema
    names = [
        n
        for n, dtype in schema.items()
        if is_number(dtype) and n not in (*taken, *vars(long).values())
    ]
    found = recognise({name: schema[name] for name in (long.value, *names)})
    # Quantiles that name no model belong to the value too.
    own = [model for model in found.values() if model.name in (long.value, "forecast")]
    ends = {name: p for model in own for p, name in model.quantiles.items() if name != long.value}
    if long.quantile is not None or long.sample is not None or not ends:
        return rows, long, []
    parts = [
        rows.with_columns(number(name).alias(long.value), pl.lit(p, pl.Float64).alias(_QUANTILE))
        for name, p in {long.value: None, **ends}.items()
    ]
    stacked = pl.concat(parts).filter(
        pl.col(_QUANTILE).is_null() | pl.col(long.value).is_not_null()
    )
    return stacked.drop(*ends), replace(long, quantile=_QUANTILE), list(ends)


def _name_slots(slots: pl.DataFrame, long: LongColumns) -> pl.DataFrame:
    """Add each kind of row's quantile, and the number of the column that it goes to."""
    p = pl.lit(None, pl.Float64)
    if long.quantile is not None:
        # Through text, a Float32 0.1 stays 0.1.
        text = pl.col(long.quantile).cast(pl.String)
        text = pl.when(~text.is_in([*_NO_ID, "NaN"]), ~pl.col(_IS_DRAW)).then(text)
        p = text.cast(pl.Float64, strict=False).round(9)
        bad = slots.filter(text.is_not_null(), ~p.is_between(0, 1, "none").fill_null(False))
        if not bad.is_empty():
            raise ValueError(
                "quantiles lie strictly between 0 and 1, but a row has "
                f"{describe(bad.select(pl.min(long.quantile)))}. Keep only the rows of quantiles "
                "and point forecasts, and divide percentages by 100."
            )
    slot = pl.struct(pl.col(long.model).cast(pl.String), _IS_DRAW, _PROBABILITY).rank("dense") - 1
    return slots.with_columns(p.alias(_PROBABILITY)).with_columns(slot.alias(_SLOT)).sort(_SLOT)


def _column(slot: int) -> str:
    return f"__tsm_slot {slot}"


def _spread(cells: pl.DataFrame, slots: pl.DataFrame, n_rows: int) -> list[pl.Series]:
    # Float32 stays as it is: direction is judged at the precision of the forecast.
    values = cells[_VALUE].cast(pl.Float32 if cells[_VALUE].dtype == pl.Float32 else pl.Float64)
    table = np.full((max(slots[_SLOT]) + 1, n_rows), np.nan, values.clear().to_numpy().dtype)
    table[cells[_SLOT].to_numpy(), cells[_ROW].to_numpy()] = values.to_numpy()
    filled = slots.remove(_IS_DRAW)[_SLOT].unique()
    return [pl.Series(_column(slot), table[slot], nan_to_null=True) for slot in filled]


def _gather(draws: pl.DataFrame, n_rows: int) -> list[pl.Series]:
    """Each model's draws as a list per target, in the order of their ids."""
    if draws[_DRAW].dtype == pl.String:
        as_numbers = draws[_DRAW].cast(pl.Float64, strict=False)
        draws = draws if as_numbers.has_nulls() else draws.with_columns(as_numbers)
    if draws[_DRAW].dtype.is_float() and len(draws) and draws[_DRAW].is_between(0, 1, "none").all():
        raise ValueError(
            "the ids of the draws all lie between 0 and 1, as quantiles do. Use quantile=."
        )
    targets = pl.DataFrame({_ROW: np.arange(n_rows)})
    lists = draws.group_by(_SLOT, _ROW).agg(pl.col(_VALUE).cast(pl.Float64).sort_by(_DRAW))
    return [
        targets.join(part, _ROW, how="left", maintain_order="left")[_VALUE].alias(_column(slot))
        for (slot,), part in lists.partition_by(_SLOT, as_dict=True).items()
    ]


def _models(slots: pl.DataFrame, long: LongColumns) -> dict[str, Model]:
    models = {}
    named = slots.with_columns(pl.col(long.model).cast(pl.String))
    for (name,), own in named.partition_by(long.model, as_dict=True).items():
        single = {p: _column(n) for p, n in own.remove(_IS_DRAW)[_PROBABILITY, _SLOT].rows()}
        models[name] = Model(
            single.pop(None, None),
            name=name,
            quantiles={exact(p): column for p, column in single.items()},
            samples=[_column(slot) for slot in own.filter(_IS_DRAW)[_SLOT]],
        )
    return models


def _refuse_repeats(rows: pl.DataFrame, at: pl.DataFrame, long: LongColumns) -> NoReturn:
    alike = rows.join(at, at.columns, how="semi", nulls_equal=True).drop(long.value)
    telling = [values.name for values in alike if values.n_unique() > 1]
    remedy = "Drop repeated rows with .unique()."
    if telling:
        remedy = (
            f"They differ in {' and '.join(map(repr, telling))}: filter on that, or name it with "
            "series=, cutoff=, issued=, fold=, quantile= or sample=."
        )
    raise ValueError(
        f"more than one row of the forecasts has {describe(at.drop(_QUANTILE, strict=False))}. "
        f"{remedy}"
    )
