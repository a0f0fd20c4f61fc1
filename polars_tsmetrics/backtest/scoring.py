"""Scores every model and metric in one aggregation over the wide frame."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from .._columns import all_present, number
from .._view import CATALOGUE
from ..namespace import actual
from .forecasts import Forecasts
from .layout import HORIZON, column, require
from .measures import OWA, Measure

MODEL, WEIGHT = "model", "__tsm_weight"
_UNSCALED = {"mase": "mae", "msse": "rmse", "rmsse": "rmse"}


def scores(
    data: Forecasts,
    measures: Sequence[Measure],
    by: Sequence[str],
    models: Sequence[str] | None = None,
) -> pl.LazyFrame:
    """One row per group and model, sorted: `*by, model, n`, the measures and the mean weight."""
    _check(data, measures, by)
    models = sorted(models or data.models)
    late = [measure for measure in measures if _scales_late(data, measure, by)]
    options = {measure: measure.options(data) for measure in measures}

    def needed(measures: Iterable[Measure]) -> list[str]:
        return [v for measure in measures for v in options[measure].values() if isinstance(v, str)]

    rows = data.rows([*by, *needed(measure for measure in measures if measure not in late)])
    if any(measure.custom for measure in measures):
        # A caller's function may read rows in order.
        rows = rows.sort(*data.layout.fold, str(data.layout.time))

    inputs = _Inputs(data)
    cells = {"n": [inputs.count(model) for model in models]}
    for measure in measures:
        if measure in late:
            unscaled = replace(measure, metric=CATALOGUE[_UNSCALED[measure.metric.name]])
            cells[measure.name] = [inputs.score(unscaled, model, {}) for model in models]
        else:
            cells[measure.name] = [inputs.score(measure, m, options[measure]) for m in models]

    rows = rows.with_columns(**inputs.columns)
    table = _aggregate(rows, by, cells, inputs.weight())
    if late and data.history:
        table = data.history.attach(table, sorted(set(needed(late))))
    table = (table.sort(by, nulls_last=True) if by else table).with_columns(model=pl.lit(models))
    table = table.explode(MODEL, *cells).with_columns(
        _scaled(measure, options[measure]).alias(measure.name) for measure in late
    )
    return table.select(*by, MODEL, *cells, WEIGHT)


def _aggregate(
    rows: pl.LazyFrame, by: Sequence[str], cells: dict[str, list[pl.Expr]], weight: pl.Expr
) -> pl.LazyFrame:
    """One row per group, holding for each name an array of its cells."""
    aliases = {
        name: [f"__tsm_{i}_{j}" for j in range(len(cells[name]))] for i, name in enumerate(cells)
    }
    aggregates = {WEIGHT: weight}
    for name in cells:
        aggregates.update(zip(aliases[name], cells[name], strict=True))
    wide = rows.group_by(by).agg(**aggregates) if by else rows.select(**aggregates)
    return wide.select(*by, WEIGHT, **{name: pl.concat_arr(aliases[name]) for name in cells})


def _scales_late(data: Forecasts, measure: Measure, by: Sequence[str]) -> bool:
    """Whether each group has one scale, which can then divide its score in place of its rows."""
    one_scale = data.history is not None and set(data.history.keys) <= set(by)
    return one_scale and measure.custom is None and measure.metric.name in _UNSCALED


def _scaled(measure: Measure, options: Mapping[str, object]) -> pl.Expr:
    """The scaled metric of one row that misses by the group's unscaled score."""
    each_row = actual(pl.lit(0.0)).rolling(1)
    scaled: pl.Expr = getattr(each_row, measure.metric.name)(measure.name, **options)
    return scaled


def fair_actual(data: Forecasts, levels: Sequence[float] = ()) -> pl.Expr:
    """The actual, null on the rows that a fair comparison leaves out for every model."""
    # Columns keep their types: direction needs to know how precise they are.
    y = column(data.layout.actual)
    if not data.common_rows:
        return y
    intervals = [data.layout.intervals(model) for model in data.models]
    ends = [end for offered in intervals for level in levels for end in offered.get(level, ())]
    present = (all_present(number(column(name))) for name in (*data.models, *ends))
    return pl.when(pl.all_horizontal(present)).then(y)


class _Inputs:
    """Hands out input columns, and records them so that each is computed once."""

    def __init__(self, data: Forecasts) -> None:
        self._data = data
        self.columns: dict[str, pl.Expr] = {}

    def actual(self, levels: tuple[float, ...]) -> str:
        name = f"__tsm_actual_{levels}"
        if name not in self.columns:
            self.columns[name] = fair_actual(self._data, levels)
        return name

    def forecast(self, source: str) -> str:
        name = f"__tsm_column_{source}_"
        if name not in self.columns:
            self.columns[name] = column(source)
        return name

    def count(self, model: str) -> pl.Expr:
        y = self.actual(())
        # On common rows every model has the same count, which Polars then takes once.
        return actual(y).count(y if self._data.common_rows else self.forecast(model))

    def weight(self) -> pl.Expr:
        weight = self._data.weight
        return pl.lit(1.0) if weight is None else number(weight).fill_nan(None).mean()

    def score(self, measure: Measure, model: str, options: Mapping[str, object]) -> pl.Expr:
        y, f = self.actual(measure.levels), self.forecast(model)
        if measure.custom:
            return measure.custom(actual(y), pl.when(all_present(number(y))).then(pl.col(f)))
        method = getattr(actual(y), measure.metric.name)
        if "baseline" in options:
            options = {**options, "baseline": self.forecast(str(options["baseline"]))}
        offered = self._data.layout.intervals(model)
        ends = {
            level: [self.forecast(end) for end in offered[level]]
            for level in measure.levels
            if level in offered
        }
        score: pl.Expr
        if not measure.levels:
            score = method(f, **options)
        elif not ends:
            score = pl.lit(None, pl.Float64)
        elif "interval" in measure.metric.needs:
            score = method(*ends[measure.levels[0]], **options)
        else:
            quantiles = {0.5: f}
            for level, (lower, upper) in ends.items():
                quantiles |= {0.5 - level / 200: lower, 0.5 + level / 200: upper}
            score = method(quantiles)
        return score


def _check(data: Forecasts, measures: Sequence[Measure], by: Sequence[str]) -> None:
    if any(measure.metric is OWA for measure in measures):
        raise ValueError("owa compares averages over series, so only leaderboard() offers it.")
    outputs = [MODEL, "n", *(measure.name for measure in measures)]
    for name in by:
        require(pl.Schema({**data.layout.schema, HORIZON: pl.Int64()}), name, "by")
        if name in data.models:
            raise ValueError(
                f"cannot group by {name!r}, which is being scored as a model. "
                "Name the real models with Backtest(..., models=[...])."
            )
    refuse_repeated_names([*by, *outputs])


def refuse_repeated_names(names: Sequence[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise ValueError(
                f"the result would have two columns named {name!r}. "
                "Rename that column of the forecasts, or that metric."
            )
