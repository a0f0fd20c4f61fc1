"""A leaderboard's score, divided among the rows. Any slices of them then add up to the whole."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from ..._expr.view import CATALOGUE, View, ratio
from ..._util.arrays import Flags, Floats, Groups, changes, quietly, sum_by
from ..data.availability import all_of
from ..data.forecasts import Forecasts
from ..data.models import Model
from ..measures.functions import lower
from ..measures.measures import Measure
from ..measures.metric_names import measures
from ..scoring.averages import counted_weights
from ..statistics.formulas import Formula
from ..statistics.grouping import Grouping
from ..statistics.row_terms import RowTerms
from ..statistics.tabulation import tabulate

_WEIGHT = "__tsm_row_weight"


def is_divisible(measure: Measure, formula: Formula) -> bool:
    """Whether it is a sum of one error per row, over a count or over one other sum."""
    n_sums = sum(statistic.kind == "sum" for statistic in formula.statistics)
    return formula.is_additive and (n_sums == 1 or measure.metric.name in CATALOGUE)


def shared_rows(data: Forecasts, measure: Measure) -> Flags | None:
    """The rows that all models must have for the leaderboard to score them; None for all."""
    if not data.options.common_rows:
        return None
    read = [name for model in data.models.values() for name in measure.columns(model) or ()]
    is_shared = all_of(data.read([data.roles.time, *read]), read)
    return None if is_shared.all() else is_shared


def on_scored_rows(data: Forecasts, measure: Measure, model: str) -> RowTerms:
    """Those that are behind the leaderboard's score."""
    terms = RowTerms.of(data, measure, model)
    if not is_divisible(measure, terms.formula):
        raise ValueError(
            f"{measure.name} is not a sum of one error per row, so it cannot be split into parts. "
            'Choose a metric such as "mae".'
        )
    if (is_shared := shared_rows(data, measure)) is None:
        return terms
    return replace(terms, values=[np.where(is_shared, values, 0) for values in terms.values])


def row_parts(
    data: Forecasts,
    measure: Measure,
    terms: RowTerms,
    is_after: Flags | None = None,
    cells: Groups | None = None,
) -> tuple[Floats, Floats]:
    """Per row: its part of the score and of the weight, each within its side of `is_after`.

    With `cells`, a series' root is divided among them by their own roots, and not by its squares.
    """
    ids = data.ids().astype(np.intp)
    n = len(data.series)
    if measure.average == "pooled":
        ids = np.zeros_like(ids)
        n = 1
    wholes = ids if is_after is None else ids + n * is_after
    in_order = Groups.of(ids)

    def totals_of(values: Floats) -> Floats:
        if is_after is None and n == len(in_order):
            return np.stack([in_order.sum(values), np.zeros(n)])
        return sum_by(wholes, values, 2 * n).reshape(2, n)

    totals = [totals_of(values) for values in terms.values]
    scores = np.where(totals[0] > 0, terms.formula.scores(totals), np.nan)
    importance = np.ones((2, n))
    if data.options.weight is not None:
        given = data.numbers(data.options.weight)
        importance = totals_of(np.nan_to_num(given)) / totals_of(
            np.where(np.isnan(given), 0.0, 1.0)
        )
    importance = counted_weights(scores, importance)
    importance /= importance.sum(axis=1, keepdims=True)
    # The first sum is the error. A second is what a ratio divides by, and else rows count alike.
    error, *divisor = (i for i, own in enumerate(terms.formula.statistics) if own.kind == "sum")
    size = divisor[-1] if divisor else 0
    errors = terms.values[error]
    if cells is not None:
        roots = np.sqrt(cells.sum(errors) / cells.sum(terms.values[size]))
        errors = errors * cells.broadcast(np.where(roots > 0, 1 / roots, 0))
        totals[error] = totals_of(errors)
    per_error, per_size = (
        np.where((importance > 0) & (totals[i] != 0), importance * own / totals[i], 0).ravel()
        for i, own in ((error, scores), (size, 1))
    )
    return errors * per_error[wholes], terms.values[size] * per_size[wholes]


@quietly
def apportioned(data: Forecasts, measure: Measure, grouping: Grouping) -> tuple[Forecasts, Measure]:
    """What to score, so that the scores of these groups average to the leaderboard's.

    A mean over series of each one's slice would not: one row's RMSE is an MAE, and a short series
    counts for nothing at the steps that it lacks. So each row gets its part of the whole.
    """
    ids = data.ids()
    codes = grouping.per_row(data)
    splits_series = (changes(codes) & ~changes(ids)).any()
    if not splits_series or measure.ratios or measure.average == "pooled" or data.n_series == 1:
        return data, measure
    one_row = data.filter(np.arange(len(data.rows)) == 0)
    formula = tabulate(one_row, [measure], Grouping(), "group").of(measure).formula
    is_error = measure.metric.better == "lower" and not formula.needs_rows
    is_mean = [own.kind for own in formula.statistics] == ["count", "sum"]
    can_stay = is_mean and not measure.metric.root
    undivided = data, measure if can_stay else replace(measure, average="pooled")
    if measure.average != "mean" or not (is_error and is_divisible(measure, formula)):
        return undivided

    cells = Groups.of(ids, codes) if measure.metric.root else None
    parts = {}
    for name in (name for name, model in data.models.items() if measure.columns(model)):
        terms = on_scored_rows(data, measure, name)
        part, weight = row_parts(data, measure, terms, cells=cells)
        if not np.isfinite(part.sum()):
            # An infinite score has no parts.
            return undivided
        is_counted = (terms.values[0] > 0) & ((weight > 0) | (part > 0))
        parts[name] = np.where(is_counted, part, np.nan), weight
    return _as_forecasts(data, parts, measure.name)


def _as_forecasts(
    data: Forecasts, parts: Mapping[str, tuple[Floats, Floats]], name: str
) -> tuple[Forecasts, Measure]:
    """The rows' parts in place of the forecasts, and their weights in place of the actual."""
    shared: Floats = np.maximum.reduce([weight for _, weight in parts.values()])
    columns = [pl.Series(_WEIGHT, shared)]
    models = {}
    for place, (model, (part, weight)) in enumerate(parts.items()):
        scaled = part * np.where(weight > 0, shared / weight, 1)
        columns.append(pl.Series(f"__tsm_part_{place}", scaled, nan_to_null=True))
        models[model] = Model(columns[-1].name, name=model)
    data = replace(
        data.with_columns(columns),
        roles=replace(data.roles, actual=_WEIGHT),
        models=models,
        all_models=models,
        options=replace(data.options, baseline=None, weight=None, average="pooled"),
    )
    return data, measures(data, {name: lower(_parts_over_weights)})[0]


def _parts_over_weights(weights: View, parts: pl.Expr) -> pl.Expr:
    weight, part, rows = weights._pair(parts)
    return ratio(rows.sum(part), rows.sum(weight))
