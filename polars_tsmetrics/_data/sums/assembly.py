"""What all sums share: adding up the models' columns, and making `Forecasts` of the result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from ..._expr.columns import nan_to, number
from ..calendar import Calendar
from ..columns import CUTOFF, HORIZON, ID, KNOWN, NO_HISTORY, NOT_BEGUN, ORIGIN, REFERENCE
from ..folds import REPEATED_TIMES, Folds
from ..forecasts import Forecasts
from ..frames import as_list, like
from ..history import History
from ..keys import check_keys
from ..models import Model
from ..roles import USUAL_CUTOFF, USUAL_SEASON
from ..series import numbered

COUNT = "__tsm_count"
_DRAW, _VALUE = "__tsm_draw", "__tsm_value"
_NO_SUM = (
    "the quantiles of a sum are not the sums of quantiles, so aggregate dropped those of {!r}. "
    "Give the model samples, which do add up, or score its quantiles before you aggregate."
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
        models[name] = Model(point, name=name, samples=samples)
        if not samples and (model.quantiles or model.why_no_quantiles):
            models[name].why_no_quantiles = _NO_SUM.format(name)
    return models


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
    sources = {name: name for name in (data.roles.actual, *also)}
    sources |= {m.point: _point_of(data.models[name]) for name, m in models.items() if m.point}
    sums = {name: _total(number(source)) for name, source in sources.items()}
    table = rows.group_by(keys).agg(pl.len().alias(COUNT), **firsts, **sums)
    for name, model in models.items():
        for column in model.samples:
            paths = _add_paths(rows, keys, data.models[name]).rename({_VALUE: column})
            table = table.join(paths, list(keys), how="left")
    return table, [*sums, *(column for model in models.values() for column in model.samples)]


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
    roles, series = data.roles, data.folds.series
    used = {roles.actual, roles.time, roles.run, HORIZON, USUAL_CUTOFF, USUAL_SEASON, data.weight}
    used |= {*roles.series, *(name for model in data.models.values() for name in model.columns)}
    offered = [name for name in data.columns if name not in used and name != data.given_reference]
    names = [name for name in offered if wanted is None or name in wanted]
    weight = [nan_to(number(name), None).mean() for name in as_list(data.weight)]
    return series.join(
        constants(data.rows([ID]), names, weight), ID, how="left", maintain_order="left"
    )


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
    """The parts of a summed backtest. Rows name their series by `ID`."""

    rows: pl.LazyFrame
    series: pl.DataFrame
    """`ID`, then the keys and the other columns of each series."""
    keys: Sequence[str]
    origins: pl.DataFrame
    """`ID`, the run, `ORIGIN`, `KNOWN`, `CUTOFF` and `NO_HISTORY` of each fold."""
    calendar: Calendar
    history: History | None
    seasons: pl.Series
    partial: pl.LazyFrame | None
    """`ID`, the run and the time of each period that was dropped."""

    def as_forecasts(self, data: Forecasts) -> Forecasts:
        roles = replace(data.roles, series=tuple(self.keys))
        run, series = as_list(roles.run), self.series.select(ID, *self.keys).sort(ID)
        rows = self.rows.sort(ID, *run, roles.time).join(
            self.series.lazy(), ID, maintain_order="left"
        )
        source = like(data.folds.source, rows.drop(ID, COUNT, strict=False))
        groups = check_keys(source, roles.fold, roles.time, "the sums", REPEATED_TIMES)
        table = numbered(groups.table, series)
        table = table.join(
            self.origins.select(ID, *run, ORIGIN, KNOWN, CUTOFF, NO_HISTORY),
            [ID, *run],
            maintain_order="left",
        )
        folds = Folds.in_order(source, roles, self.calendar, series, table, groups)
        reference = data.given_reference
        if not (isinstance(reference, int | float) and reference == 0):
            reference = REFERENCE if REFERENCE in source.collect_schema() else None
        summed = replace(
            data,
            folds=folds,
            lineup=replace(data.lineup, models=summed_models(data)),
            known=data.known.of_sums(self.history, folds, self.seasons)
            if data.known and self.history
            else None,
            seasons=self.seasons,
            given_reference=reference,
            partial=self.partial,
            is_summed=True,
            blocks=None,
        )
        try:
            summed.check_sharing(summed.points)
        except ValueError as error:
            raise ValueError(
                "a sum is null for a model that lacks any of its rows or draws, so "
                f"{error} Those are arguments of Backtest; or drop the series that a model skips."
            ) from None
        return summed
