"""A leaderboard's score, divided among the rows. Any slices of them then add up to the whole."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from ..._expr.view import CATALOGUE
from ..._util.arrays import Flags, Floats, Groups, changes, quietly, sum_by
from ..data.availability import all_of
from ..data.forecasts import Forecasts
from ..data.models import Model
from ..measures.functions import lower
from ..measures.measures import Measure
from ..measures.metric_names import measures
from ..scoring.averages import counted_weights
from ..scoring.ranking import leaderboard, ranked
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
        importance = totals_of(np.nan_to_num(given)) / totals_of(1.0 * ~np.isnan(given))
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


@dataclass(frozen=True, eq=False)
class Apportioned:
    """A measure, fit to be taken of groups so that their scores average to the leaderboard's.

    A mean over series of each one's slice would not: one row's RMSE is an MAE, and a short series
    counts for nothing at the steps that it lacks. So each row gets its part of the whole.
    """

    data: Forecasts
    measure: Measure
    parts: dict[str, tuple[Floats, Floats]]
    """Per model: each row's part, NaN if it is not scored, and its weight. Empty if not needed."""

    @classmethod
    @quietly
    def of(cls, data: Forecasts, measure: Measure, grouping: Grouping) -> "Apportioned":
        ids = data.ids()
        codes = grouping.per_row(data)
        splits_series = (changes(codes) & ~changes(ids)).any()
        if not splits_series or measure.ratios or measure.average == "pooled" or data.n_series == 1:
            return cls(data, measure, {})
        one_row = data.filter(np.arange(len(data.rows)) == 0)
        formula = tabulate(one_row, [measure], Grouping(), "group").of(measure).formula
        is_error = measure.metric.better == "lower" and not formula.needs_rows
        is_mean = [own.kind for own in formula.statistics] == ["count", "sum"]
        can_stay = is_mean and not measure.metric.root
        undivided = cls(data, measure if can_stay else replace(measure, average="pooled"), {})
        if measure.average != "mean" or not (is_error and is_divisible(measure, formula)):
            return undivided
        cells = Groups.of(ids, codes) if measure.metric.root else None

        def of_model(name: str) -> tuple[Floats, Floats] | None:
            terms = on_scored_rows(data, measure, name)
            part, weight = row_parts(data, measure, terms, cells=cells)
            if not np.isfinite(part.sum()):
                return None
            is_counted = (terms.values[0] > 0) & ((weight > 0) | (part > 0))
            return part if is_counted.all() else np.where(is_counted, part, np.nan), weight

        names = [name for name, model in data.models.items() if measure.columns(model)]
        parts = {name: own for name in names if (own := of_model(name)) is not None}
        # An infinite score has no parts.
        return cls(data, measure, parts) if len(parts) == len(names) else undivided

    @quietly
    def leaderboard(self, grouping: Grouping) -> pl.DataFrame:
        """The groups' keys, `model`, `rank`, `n_series`, the score and any `relative_skill`."""
        is_scored = [~np.isnan(part) for part, _ in self.parts.values()]
        are_alike = all(np.array_equal(own, is_scored[0]) for own in is_scored)
        if not (is_scored and are_alike and self.data.options.common_rows):
            data, measure = self.as_forecasts
            return leaderboard(data, [measure], grouping, skill=False)
        # All models have the same rows, so each group is one sum, with no score per series.
        codes = grouping.per_row(self.data).astype(np.intp)
        n = len(grouping.keys)
        parts, weights = zip(*self.parts.values(), strict=True)
        totals = [sum_by(codes, np.fmax(part, 0), n) for part in parts]
        scores = np.array(totals) / sum_by(codes, weights[0], n)
        ids = self.data.ids()[is_scored[0]]
        codes = codes[is_scored[0]]
        n_series = np.bincount(codes[Groups.of(ids, codes).firsts], minlength=n) + 0.0 * scores
        columns = [("n_series", np.nan_to_num(n_series)), (self.measure.name, scores)]
        return ranked(grouping.keys, list(self.parts), scores, scores, columns)

    @cached_property
    @quietly
    def as_forecasts(self) -> tuple[Forecasts, Measure]:
        """Forecasts whose pooled WAPE, on any rows, is their parts over their weights."""
        if not self.parts:
            return self.data, self.measure
        shared: Floats = np.maximum.reduce([weight for _, weight in self.parts.values()])
        # Near the parts' own size, so that adding the two rounds neither away.
        totals = (np.nansum(part) for part, _ in self.parts.values())
        unit = float(min((total for total in totals if 0 < total < np.inf), default=1))
        models = {name: Model(f"__tsm_part_{i}", name=name) for i, name in enumerate(self.parts)}
        columns = [pl.Series(_WEIGHT, shared * unit)]
        for name, (part, weight) in self.parts.items():
            forecast = shared * unit + part * np.where(weight > 0, shared / weight, 1)
            columns.append(pl.Series(models[name].forecast, forecast, nan_to_null=True))
        data = replace(
            self.data.with_columns(columns),
            roles=replace(self.data.roles, actual=_WEIGHT),
            models=models,
            all_models=models,
            options=replace(self.data.options, baseline=None, weight=None, average="pooled"),
        )
        ratio = lower(lambda y, f: y.wape(f) * (unit / 100))
        return data, measures(data, {self.measure.name: ratio})[0]
