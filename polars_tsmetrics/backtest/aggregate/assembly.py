"""What all sums share: adding up the models' columns, and making `Forecasts` of the result."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from ..._expr.columns import as_list, nan_to, number
from ..._util.arrays import Groups
from ..calendar.calendar import Calendar
from ..calendar.seasons import Seasons
from ..column_names import (
    COMPLETE,
    CUTOFF,
    CUTOFF_NAME,
    EPOCH,
    FOLD,
    HORIZON,
    ID,
    KNOWN,
    KNOWN_NAME,
    NOT_BEGUN,
    ORIGIN,
    REFERENCE,
    SEASON_NAME,
    TIME,
    WHY,
)
from ..data.at_cutoff import filter_took_actuals, with_scales
from ..data.availability import point_columns
from ..data.forecasts import Forecasts, Summed
from ..data.history import History
from ..data.models import Lineage, Model, with_public_names
from ..data.runs import in_cutoff_order, runs_of
from ..ingest.checks import refuse_few_shared_rows

COUNT = "__tsm_count"
_DRAW, _VALUE = "__tsm_draw", "__tsm_value"
_NO_SUM = (
    "the quantiles of a sum are not the sums of quantiles, so aggregate dropped those of {!r}. "
    "Call with_intervals on the sums, or give the model samples, which do add up."
)


def summed_models(data: Forecasts) -> dict[str, Model]:
    """Each model as the sums hold it: its point forecast and its samples."""
    models = {}
    for name, model in data.models.items():
        point = f"__tsm_sum {name}" if _point_of(model) else None
        samples = [f"__tsm_paths {name}"] if model.samples else None
        if point is None and samples is None:
            raise ValueError(
                f"model {name!r} has only quantiles, which do not add up. Give it a point "
                "forecast, a median or samples, or leave it out with models=[...]."
            )
        lineage = replace(model.lineage, has_learnt_quantiles=False)
        if lineage.is_baseline:
            # A sum of naive forecasts is not always the naive forecast of the sum.
            lineage = Lineage(seconds=lineage.seconds)
        if not samples and (model.quantiles or model.lineage.why_no_quantiles):
            lineage = replace(lineage, why_no_quantiles=_NO_SUM.format(name))
        models[name] = Model(point, name=name, samples=samples).with_lineage(lineage)
    return models


def summable(data: Forecasts, extra: Iterable[str]) -> pl.LazyFrame:
    """The rows with their keys, all that adds up, and the `extra` columns."""
    roles = data.roles
    own = (c for m in data.models.values() for c in (_point_of(m), *m.samples) if c)
    given = [name for name in (roles.actual, HORIZON, NOT_BEGUN, COMPLETE) if name in data.schema]
    return data.read([ID, FOLD, roles.time, *given, *own, *extra]).lazy()


def add_up(
    data: Forecasts,
    rows: pl.LazyFrame,
    keys: Sequence[str],
    firsts: dict[str, pl.Expr],
    also: Sequence[str] = (),
) -> tuple[pl.LazyFrame, list[str]]:
    """A row per key, with its `COUNT` of rows and `firsts`; then the names of the sums.

    A missing value makes its sum null.
    """
    models = summed_models(data)
    if NOT_BEGUN in data.schema:
        y = data.roles.actual
        rows = rows.with_columns(pl.when(NOT_BEGUN).then(0).otherwise(y).alias(y))
    sources = {name: name for name in (data.roles.actual, *also) if name in rows.collect_schema()}
    sources |= {m.point: _point_of(data.models[name]) for name, m in models.items() if m.point}
    sums = {name: _total(number(source)) for name, source in sources.items()}
    table = rows.group_by(keys).agg(pl.len().alias(COUNT), **firsts, **sums)
    for name, model in models.items():
        for column in model.samples:
            paths = _add_paths(rows, keys, data.models[name]).rename({_VALUE: column})
            table = table.join(paths, list(keys), how="left")
    return table, [*sums, *(column for model in models.values() for column in model.samples)]


def add_again(
    sums: pl.LazyFrame, keys: Sequence[str], firsts: dict[str, pl.Expr], names: Sequence[str]
) -> pl.LazyFrame:
    """Add up some of what `add_up` gave."""
    lists = [name for name in names if sums.collect_schema()[name].is_nested()]
    totals = {name: _total(number(name)) for name in names if name not in lists}
    table = sums.group_by(keys).agg(pl.sum(COUNT), **firsts, **totals)
    for name in lists:
        table = table.join(
            _add_paths(sums, keys, Model(samples=name)).rename({_VALUE: name}),
            list(keys),
            how="left",
        )
    return table


def dropped_rows(rows: pl.DataFrame, time: str, why: str) -> pl.DataFrame:
    """For `Summed.dropped`."""
    return rows.select(ID, pl.col(time).alias(TIME), pl.lit(why).alias(WHY))


def refuse_many_incomplete(data: Forecasts, is_complete: pl.Series) -> None:
    """If many sums lack a row, as after a filter on stock-outs, the rest are no fair sample."""
    n_lost = int((~is_complete).sum())
    if data.options.rows is None and 3 * n_lost > len(is_complete):
        raise ValueError(
            f"{n_lost:,} of the {len(is_complete):,} sums lack a row, so they would be null. To "
            "score only some rows, such as the days in stock, keep the other rows and set their "
            "actual and forecasts to 0, in the history too. If an absent row means 0, pass "
            'gaps="zero" to Backtest. To score only the complete sums, pass rows="common" to it.'
        )


def _point_of(model: Model) -> str:
    """The median of samples is taken anew from their sums."""
    return (model.point if model.samples else model.forecast) or ""


def _total(values: pl.Expr) -> pl.Expr:
    return nan_to(values.fill_null(math.nan).sum(), None)


def _add_paths(rows: pl.LazyFrame, keys: Sequence[str], model: Model) -> pl.LazyFrame:
    """Draws add up by their place in the list. Lists of unequal length give null."""
    paths = rows.select(*keys, model.paths().alias(_VALUE))
    places = pl.int_ranges(pl.col(_VALUE).list.len()).alias(_DRAW)
    draws = paths.with_columns(places).explode(_VALUE, _DRAW, empty_as_null=True, keep_nulls=True)
    sums = draws.group_by(*keys, _DRAW).agg(_total(pl.col(_VALUE)), pl.len().alias(COUNT))
    is_whole = (pl.min(COUNT) == pl.max(COUNT)) & (pl.col(_VALUE).null_count() == 0)
    lists = sums.group_by(keys).agg(pl.col(_VALUE).sort_by(_DRAW), is_whole.alias(COUNT))
    return lists.select(*keys, pl.when(COUNT).then(_VALUE))


def attributes(data: Forecasts, wanted: Sequence[str] | None = None) -> pl.DataFrame:
    """Per series, by `ID`: its keys, its weight, and the other columns that never change in it."""
    roles = data.roles
    weight = as_list(data.options.weight)
    used = {
        roles.actual,
        roles.time,
        roles.fold_column,
        HORIZON,
        CUTOFF_NAME,
        SEASON_NAME,
        KNOWN_NAME,
        data.reference,
        roles.horizon,
    }
    used |= {*roles.series, *weight, *(c for model in data.models.values() for c in model.columns)}
    names = [
        name for name in data.columns if name not in used and (wanted is None or name in wanted)
    ]
    means = [nan_to(number(name), None).mean() for name in weight]
    found = constants(data.read([ID, *names, *weight]).lazy(), names, means)
    if data.history and wanted is None:
        # Skip float columns: they are rarely constant in a series, and slow to check.
        schema = data.history.rows.schema
        names = [
            n
            for n in data.history.other_columns
            if n not in (*data.columns, *used) and not schema[n].is_float()
        ]
        if names:
            found = found.join(
                constants(data.history.read(names).lazy(), names, []), ID, how="left"
            )
    return data.series.join(found, ID, maintain_order="left")


def constants(rows: pl.LazyFrame, names: Sequence[str], others: Sequence[pl.Expr]) -> pl.DataFrame:
    """A row per `ID`, with `others` and those of the named columns that hold one value in each."""
    schema = rows.collect_schema()
    names = [name for name in names if not schema[name].is_nested()]
    digests = {f"__tsm_varies {name}": pl.selectors.by_name(name).hash() for name in names}
    varies = {flag: digest.min() != digest.max() for flag, digest in digests.items()}
    table = rows.group_by(ID).agg(pl.selectors.by_name(names).first(), *others, **varies).collect()
    changing = [name for name, flag in zip(names, varies, strict=True) if table[flag].any()]
    return table.drop(pl.selectors.by_name(*changing, *varies))


@dataclass(frozen=True, eq=False)
class Sums:
    """The parts of a summed backtest. Rows have the `ID` of their series, and their `FOLD`."""

    rows: pl.LazyFrame
    series: pl.DataFrame
    """`ID`, then the keys and the other columns of each series."""
    keys: Sequence[str]
    origins: pl.DataFrame
    """By `FOLD`: the fold column, `ORIGIN`, `KNOWN`, `CUTOFF` and perhaps `EPOCH`."""
    calendar: Calendar
    history: History | None
    seasons: Seasons
    summed: Summed

    def as_forecasts(self, data: Forecasts) -> Forecasts:
        roles = replace(data.roles, series=tuple(self.keys), season=None, horizon=HORIZON)
        run = as_list(roles.fold_column)
        series = self.series.select(ID, *self.keys).sort(ID)
        others = self.series.drop(self.keys).lazy()
        rows = self.rows.sort(FOLD, roles.time).join(others, ID, maintain_order="left").collect()
        bounds = Groups.of(rows[FOLD].to_numpy()).bounds
        heads = rows[bounds[:-1]]
        times = rows[roles.time].cast(self.calendar.dtype)
        origins = self.origins.select(
            pl.selectors.by_name(*run, ORIGIN, KNOWN, CUTOFF, EPOCH, require_all=False)
        )
        folds = runs_of(heads[ID].to_numpy(), times, bounds).hstack(origins[heads[FOLD]])
        rows = rows.hstack([folds[name].gather(Groups(bounds).codes) for name in run])
        known = self.calendar.time_at(pl.col(KNOWN))
        cutoff = self.calendar.position(pl.col(CUTOFF))
        if folds.select((cutoff > pl.col(KNOWN)).any()).item():
            rows = rows.hstack(folds.select(known.alias(KNOWN_NAME))[Groups(bounds).codes])
        models = summed_models(data)
        own = [name for model in models.values() for name in model.columns]
        rows = rows.drop(ID, FOLD, COUNT, strict=False)
        taken = rows.drop(own).with_columns(pl.lit(None).alias(key) for key in self.keys)
        rows, models = with_public_names(taken, rows.select(own).get_columns(), models)
        rows, folds = in_cutoff_order(rows.drop(self.keys), folds)
        reference = data.reference if data.reference == 0 else None
        lacks_actuals = (data.summed or Summed()).lacks_actuals or filter_took_actuals(data)
        summed = replace(
            data,
            rows=rows,
            folds=folds,
            series=_every_id(series, len(self.seasons.steps)),
            roles=roles,
            calendar=self.calendar,
            history=self.history,
            seasons=self.seasons,
            reference=REFERENCE if REFERENCE in rows else reference,
            models=models,
            all_models=models,
            summed=replace(self.summed, lacks_actuals=lacks_actuals),
            actuals_before_filter=None,
        )
        try:
            refuse_few_shared_rows(summed, point_columns(summed))
        except ValueError as error:
            raise ValueError(
                f"a sum is null for a model that lacks any of its rows or draws, so {error} "
                "Pass these to Backtest, not to aggregate, or drop the series that a model skips."
            ) from None
        return with_sum_scales(summed)


def with_sum_scales(data: Forecasts) -> Forecasts:
    # Sums in another order differ in their last digits, which must not count as a direction.
    return with_scales(data, precision=pl.Float32())


def _every_id(series: pl.DataFrame, n: int) -> pl.DataFrame:
    ids = pl.int_range(n, dtype=pl.UInt32, eager=True).to_frame(ID)
    return ids.join(series, ID, how="left", maintain_order="left")
