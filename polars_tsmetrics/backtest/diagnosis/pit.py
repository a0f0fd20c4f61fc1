"""Where the actuals fell among a model's quantiles or samples."""

from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from ..._expr.columns import number
from ..data.availability import all_of
from ..data.forecasts import Forecasts
from ..data.models import Model

_NARROWEST = 0.045
_DECILES = [tenths / 10 for tenths in range(11)]


def pit(data: Forecasts, names: Sequence[str]) -> pl.DataFrame:
    """Per `model` and bin from `start` to `end`: the `share` of the actuals that fell in it."""
    models = [data.models[name] for name in names]
    columns = {
        m.name: [m.draws] if m.draws else [m.at(q) or "" for q in m.probabilities] for m in models
    }
    everyones = [name for own in columns.values() for name in own]
    rows = data.read([data.roles.actual, *everyones])
    tables = []
    for model in models:
        needed = everyones if data.options.common_rows else columns[model.name]
        low, high = _probability_range(model, number(data.roles.actual), columns[model.name])
        kinds = (
            rows.filter(all_of(rows, [data.roles.actual, *needed]))
            .lazy()
            .group_by(low=low, high=high)
            .len()
        )
        bins = pl.LazyFrame(list(pairwise(_edges(model))), ["start", "end"], orient="row")
        overlap = (pl.min_horizontal("high", "end") - pl.max_horizontal("low", "start")).clip(0)
        share = (overlap / (pl.col("high") - pl.col("low")) * pl.col("len")).sum() / pl.sum("len")
        table = (
            bins.join(kinds, how="cross").group_by("start", "end").agg(share=share).sort("start")
        )
        tables.append(table.select(pl.lit(model.name).alias("model"), pl.all()))
    return pl.concat(tables).collect()


def _probability_range(model: Model, y: pl.Expr, columns: Sequence[str]) -> tuple[pl.Expr, pl.Expr]:
    """The probabilities between which the actual lies. A tie, as of zeros, spans its range."""
    if model.draws:
        gaps = pl.col(model.draws) - y
        places = pl.col(model.draws).list.len() + 1
        below, through = (
            gaps.list.eval(test).list.sum() for test in (pl.element() < 0, pl.element() <= 0)
        )
        return below / places, (through + 1) / places
    edges = dict(enumerate([0.0, *model.probabilities, 1.0]))
    below = pl.sum_horizontal(number(name) < y for name in columns)
    through = pl.sum_horizontal(number(name) <= y for name in columns)
    return below.replace_strict(edges), (through + 1).replace_strict(edges)


def _edges(model: Model) -> list[float]:
    """Among many quantiles, very narrow bins would be all noise."""
    if model.draws:
        return _DECILES
    if len(model.probabilities) < len(_DECILES):
        return [0.0, *model.probabilities, 1.0]
    edges = [0.0]
    for p in model.probabilities:
        if p - edges[-1] >= _NARROWEST and 1 - p >= _NARROWEST:
            edges.append(p)
    return [*edges, 1.0]
