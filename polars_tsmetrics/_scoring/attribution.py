"""A leaderboard's score, divided among the rows. Any slices of them then add up to the whole."""

from dataclasses import replace

import numpy as np
import polars as pl

from .._arrays import Flags, Floats, Groups, changes, quietly, sum_by
from .._data.availability import all_of
from .._data.forecasts import Forecasts
from .._data.models import Model
from .._expr.view import CATALOGUE
from .averages import counted_weights
from .formulas import Formula
from .functions import lower
from .grouping import Grouping
from .measures import Measure
from .names import measures
from .row_terms import RowTerms
from .tabulation import tabulate

_WEIGHT = "__tsm_row_weight"


def is_divisible(measure: Measure, formula: Formula) -> bool:
    """Whether it is a sum of one error per row, over a count or over one other sum."""
    n_sums = sum(statistic.kind == "sum" for statistic in formula.statistics)
    return formula.is_additive and (n_sums == 1 or measure.metric.name in CATALOGUE)


def shared_rows(data: Forecasts, measure: Measure) -> Flags | None:
    """The rows that all models must have for the leaderboard to score them; None for all."""
    read = (name for model in data.models.values() for name in measure.columns(model) or ())
    if not data.options.common_rows or not (unsure := [n for n in read if n not in data.finite]):
        return None
    return all_of(data, data.read(unsure), unsure)


def on_scored_rows(data: Forecasts, measure: Measure, model: str) -> RowTerms:
    """Those that are behind the leaderboard's score."""
    terms = RowTerms.of(data, measure, model)
    if not is_divisible(measure, terms.formula):
        raise ValueError(
            f"{measure.name} is no sum of one error per row, so it has no parts. Choose a metric "
            'such as "mae".'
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
    ids, n = data.rows.ids().to_numpy().astype(np.intp), len(data.series)
    if measure.average == "pooled":
        ids, n = np.zeros_like(ids), 1
    wholes, in_order = ids if is_after is None else ids + n * is_after, Groups.of(ids)

    def totals_of(values: Floats) -> Floats:
        if is_after is None and n == len(in_order):
            return np.stack([in_order.sum(values), np.zeros(n)])
        return sum_by(wholes, values, 2 * n).reshape(2, n)

    totals = [totals_of(values) for values in terms.values]
    scores = np.where(totals[0] > 0, terms.formula.scores(totals), np.nan)
    importance = np.ones((2, n))
    if data.options.weight is not None:
        given = data.numbers(data.options.weight)
        importance = totals_of(np.nan_to_num(given)) / totals_of(1.0 * ~np.isnan(given))
    importance = counted_weights(scores, importance)
    importance /= importance.sum(axis=1, keepdims=True)
    # The first sum is the error. A second is what a ratio divides by, and else rows count alike.
    error, *divisor = (i for i, own in enumerate(terms.formula.statistics) if own.kind == "sum")
    size, errors = divisor[-1] if divisor else 0, terms.values[error]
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
def for_slices(data: Forecasts, measure: Measure, grouping: Grouping) -> tuple[Forecasts, Measure]:
    """What to score by group, so that the groups' scores average to the leaderboard's.

    A mean over series of each one's slice would not: one row's RMSE is an MAE, and a short series
    counts for nothing at the steps that it lacks. So each row gets its part of the whole.
    """
    ids, codes = data.rows.ids().to_numpy(), grouping.per_row(data)
    splits_series = (changes(codes) & ~changes(ids)).any()
    if not splits_series or measure.ratios or measure.average == "pooled" or data.n_series == 1:
        return data, measure
    one_row = data.filter(np.arange(len(data.rows)) == 0)
    formula = tabulate(one_row, [measure], Grouping(), "group").of(measure).formula
    is_mean = [s.kind for s in formula.statistics] == ["count", "sum"] and not measure.metric.root
    is_error = measure.metric.better == "lower" and not formula.needs_rows
    if measure.average != "mean" or not (is_error and is_divisible(measure, formula)):
        return data, measure if is_mean else replace(measure, average="pooled")
    cells = Groups.of(ids, codes) if measure.metric.root else None
    return _as_ratio(data, measure, cells)


def _as_ratio(data: Forecasts, measure: Measure, cells: Groups | None) -> tuple[Forecasts, Measure]:
    """Forecasts whose pooled WAPE, on any rows, is those rows' parts over their weights."""
    found = {}
    for name in (name for name, model in data.models.items() if measure.columns(model)):
        terms = on_scored_rows(data, measure, name)
        part, weight = row_parts(data, measure, terms, cells=cells)
        is_counted = (terms.values[0] > 0) & ((weight > 0) | (part > 0))
        found[name] = (part if is_counted.all() else np.where(is_counted, part, np.nan), weight)
    shared: Floats = np.maximum.reduce([weight for _, weight in found.values()])
    # Near the parts' own size, so that adding the two rounds neither away.
    totals = [total for part, _ in found.values() if 0 < (total := np.nansum(part)) < np.inf]
    unit = float(min(totals, default=1))
    actual, columns = shared * unit, list[pl.Series]()
    models = {name: Model(f"__tsm_part_{i}", name=name) for i, name in enumerate(found)}
    for name, (part, weight) in found.items():
        if not np.array_equal(weight, shared):
            part = part * np.where(weight > 0, shared / weight, 1)
        columns.append(pl.Series(models[name].forecast, actual + part, nan_to_null=True))
    ratios = replace(
        data.with_columns([pl.Series(_WEIGHT, actual), *columns]),
        roles=replace(data.roles, actual=_WEIGHT),
        models=models,
        all_models=models,
        options=replace(data.options, baseline=None, weight=None, average="pooled"),
    )
    [ratio] = measures(ratios, {measure.name: lower(lambda y, f: y.wape(f) * (unit / 100))})
    return ratios, ratio
