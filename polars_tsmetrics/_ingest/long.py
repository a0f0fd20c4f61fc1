"""From a row per model, and per quantile or draw, to a row per target."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
import polars as pl

from .._data.models import Model, exact, with_public_names
from .._data.roles import Roles
from .._expr.columns import as_list, is_number, number
from .._expr.words import describe
from .frames import no_rows, require, require_numbers, without_null_keys
from .layouts import recognise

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
    if source.is_empty():
        raise no_rows("the forecasts")
    long.check(source)
    rows = source.lazy()
    keys = [*roles.fold_keys, roles.time]
    reshaped = {
        name: (role, f"it gives each row's {role}") for role, name in vars(long).items() if name
    }
    rows = _with_actual_rows_beside(rows, roles, long)
    rows, long, ends = _with_bounds_as_rows(rows, long, [*keys, *needed])
    reshaped |= dict.fromkeys(ends, ("value", "it gives a quantile of each row's model"))
    schema, own = rows.collect_schema(), [name for name in vars(long).values() if name]
    others = [n for n in schema if n not in (*keys, *own) and not schema[n].is_nested()]
    targets = _targets(rows, keys, others)
    kinds = as_list([long.model, *as_list(long.quantile)])
    is_draw = pl.lit(False) if long.sample is None else pl.col(long.sample).is_not_null()
    slots = rows.select(*kinds, is_draw.alias(_IS_DRAW)).unique().collect()
    if slots[long.model].has_nulls() or any(targets[key].has_nulls() for key in keys):
        with_nulls = rows.filter(pl.any_horizontal(pl.col(*keys, long.model).is_null())).collect()
        without_null_keys(with_nulls, [*keys, long.model], "the forecasts")
        targets, slots = targets.drop_nulls(keys), slots.drop_nulls(long.model)
    for name in (name for name in others if targets[f"varies {name}"].any()):
        if name in needed:
            at = describe(targets.filter(f"varies {name}").select(keys))
            remedy = "if it tells series apart, add it to series="
            if name == roles.actual:
                remedy = "if it is a forecast, drop it and pass the actuals as history="
            raise ValueError(
                f"column {name!r} differs among the rows of one target, at {at}. Make it the same "
                f"for all models or, {remedy}."
            )
        others = [other for other in others if other != name]
        reshaped[name] = ("set aside", "it differs among the rows of one target")
    targets = targets.select(*keys, *others).sort(keys).with_row_index(_ROW)
    slots = _name_slots(slots, long)

    draw = pl.lit(None) if long.sample is None else pl.col(long.sample)
    cells = (
        rows.with_columns(is_draw.alias(_IS_DRAW))
        .join(targets.lazy().select(_ROW, *keys), keys)
        .join(slots.lazy().select(_SLOT, *kinds, _IS_DRAW), [*kinds, _IS_DRAW], nulls_equal=True)
        .select(_ROW, _SLOT, _IS_DRAW, pl.col(long.value).alias(_VALUE), draw.alias(_DRAW))
        .collect()
    )
    single, draws = cells.remove(_IS_DRAW), cells.filter(_IS_DRAW)
    cell = pl.col(_SLOT).cast(pl.Int64) * len(targets) + pl.col(_ROW)
    for part, key in ((single, cell), (draws, pl.struct(cell, _DRAW))):
        if part.select(key.n_unique()).item() < len(part):
            twice = part.filter(key.is_duplicated()).head(1)
            twice = (
                twice.join(targets, _ROW).join(slots, _SLOT).rename({_DRAW: long.sample or _DRAW})
            )
            _refuse_repeats(rows, twice.select(*keys, *kinds, *as_list(long.sample)), long)

    columns = _spread(single, slots, len(targets)) + _gather(draws, targets)
    return *with_public_names(targets.drop(_ROW), columns, _models(slots, long)), reshaped


def _with_actual_rows_beside(rows: pl.LazyFrame, roles: Roles, long: LongColumns) -> pl.LazyFrame:
    """The actuals may be rows under a name in the model column."""
    is_actual = pl.col(long.model).cast(pl.String).eq_missing(roles.actual)
    if roles.actual in rows.collect_schema() or rows.filter(is_actual).head(1).collect().is_empty():
        return rows
    keys = [*roles.series, roles.time]
    actuals = rows.filter(is_actual).select(*keys, pl.col(long.value).alias(roles.actual)).unique()
    return rows.remove(is_actual).join(actuals, keys, how="left")


def _with_bounds_as_rows(
    rows: pl.LazyFrame, long: LongColumns, taken: Collection[str | None]
) -> tuple[pl.LazyFrame, LongColumns, list[str]]:
    """Intervals and quantiles may be columns beside the value. Those come last."""
    schema = rows.collect_schema()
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


def _targets(rows: pl.LazyFrame, keys: Sequence[str], others: Sequence[str]) -> pl.DataFrame:
    def varies(name: str) -> pl.Expr:
        digest = pl.when(pl.col(name).is_not_null()).then(pl.col(name).hash())
        return (digest.min() != digest.max()).alias(f"varies {name}")

    firsts = (pl.col(name).first(ignore_nulls=True) for name in others)
    return rows.group_by(keys).agg(*firsts, *map(varies, others)).collect()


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


def _gather(draws: pl.DataFrame, targets: pl.DataFrame) -> list[pl.Series]:
    """Each model's draws as a list per target, in the order of their ids."""
    if draws[_DRAW].dtype == pl.String:
        as_numbers = draws[_DRAW].cast(pl.Float64, strict=False)
        draws = draws if as_numbers.has_nulls() else draws.with_columns(as_numbers)
    if draws[_DRAW].dtype.is_float() and len(draws) and draws[_DRAW].is_between(0, 1, "none").all():
        raise ValueError(
            "the ids of the draws all lie between 0 and 1, as quantiles do. Use quantile=."
        )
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


def _refuse_repeats(rows: pl.LazyFrame, at: pl.DataFrame, long: LongColumns) -> NoReturn:
    alike = rows.join(at.lazy(), at.columns, how="semi", nulls_equal=True).drop(long.value)
    telling = [values.name for values in alike.collect() if values.n_unique() > 1]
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
