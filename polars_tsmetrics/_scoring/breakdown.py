"""Where one model's error comes from, and what changed it.

Each row gets a part of the leaderboard's score and a part of its weight. Any factor's segments
then add up to the whole, for roots and for means over series too.
"""

import calendar as names
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime
from fractions import Fraction

import numpy as np
import polars as pl

from .._arrays import Flags, Floats, Groups, Integers, in_threads, quietly, sum_by
from .._calendar.columns import FIRST
from .._calendar.dtypes import zone_of
from .._calendar.periods import duration
from .._calendar.units import NANOSECONDS, RowCounts
from .._data.availability import all_of
from .._data.columns import HORIZON, ORIGIN, PRIVATE
from .._data.forecasts import Forecasts
from .._expr.columns import as_list, column, is_text
from .._expr.view import CATALOGUE
from .averages import counted_weights, ratio_of
from .defaults import one_measure
from .grouping import MODEL, ByArgument, Grouping, by_entries
from .measures import Measure
from .names import MetricsArgument
from .ranking import as_column, leaderboard, require_ranking
from .row_terms import RowTerms

FACTOR, SEGMENT = "factor", "segment"


@dataclass(frozen=True, eq=False)
class Breakdown:
    model: str
    measure: Measure
    table: pl.DataFrame


@quietly
def explain(
    data: Forecasts,
    metric: MetricsArgument | None,
    model: str | None,
    by: ByArgument,
    since: object,
) -> Breakdown:
    measure = one_measure(data, metric)
    require_ranking(data, measure)
    if measure.metric.better != "lower" or measure.average not in ("mean", "pooled"):
        raise ValueError(
            f"explain splits an error into parts, and {measure.name} with the average "
            f"{measure.average!r} has none. "
            'Choose a metric such as "mae", "rmse" or "wape", as a mean or pooled.'
        )
    if model is None:
        model = (
            next(iter(data.models))
            if len(data.models) == 1
            else leaderboard(data, [measure], skill=False)[MODEL][0]
        )
    terms = _on_scored_rows(data, measure, model)
    factors = [
        (name, labels, codes) for name, labels, codes in _factors(data, by) if len(labels) > 1
    ]
    if not factors:
        raise ValueError(
            "no factor has more than one segment. Give by= a column or expression that varies."
        )
    describe = (
        _Shares(data, measure, model, terms)
        if since is None
        else _Changes(data, measure, terms, since)
    )

    def of_factor(factor: tuple[str, pl.Series, Integers]) -> pl.DataFrame:
        name, labels, codes = factor
        columns = [pl.repeat(name, len(labels), eager=True).alias(FACTOR), labels.alias(SEGMENT)]
        table = pl.DataFrame(
            columns
            + [as_column(n, v) for n, v in describe(codes.astype(np.intp), len(labels)).items()]
        )
        table = table.filter(pl.col("n") > 0)
        return table if len(table) > 1 else table.clear()

    table = pl.concat(in_threads(of_factor, factors, len(data.rows)))
    table = table.sort("order", descending=True, nulls_last=True, maintain_order=True).drop("order")
    return Breakdown(
        model, measure, table.cast({"n": pl.Int64}) if since is None else table.drop("n")
    )


class _Shares:
    def __init__(self, data: Forecasts, measure: Measure, model: str, terms: RowTerms) -> None:
        self._terms = terms
        self._parts, _ = _parts(data, measure, terms, None)
        forecast = data.models[model].forecast
        y, f = (data.numbers(name) for name in (data.roles.actual, forecast or data.roles.actual))
        self._volumes, self._misses = np.abs(y), f - y
        if np.isnan(self._misses.sum()):
            # A bias counts on rows without a scale too.
            is_missing = np.isnan(self._misses)
            self._volumes[is_missing] = self._misses[is_missing] = 0
        if forecast is None:
            self._misses[:] = np.nan

    def __call__(self, codes: Integers, n: int) -> dict[str, Floats]:
        totals = [sum_by(codes, values, n) for values in self._terms.values]
        part, volume, miss = (
            sum_by(codes, values, n) for values in (self._parts, self._volumes, self._misses)
        )
        return {
            "n": totals[0],
            "score": self._terms.formula.scores(totals),
            "error_share": part / part.sum(),
            "volume_share": volume / volume.sum(),
            "pct_bias": 100 * ratio_of(miss, volume),
            # No mending of a bias can remove more absolute error than this.
            "order": np.where(np.isnan(miss), part, np.abs(miss)),
        }


class _Changes:
    def __init__(self, data: Forecasts, measure: Measure, terms: RowTerms, since: object) -> None:
        self._terms, self._is_after = terms, _is_from(data, since)
        if len(np.unique(self._is_after[terms.values[0] > 0])) < 2:
            raise ValueError(
                f"since={since!r} leaves no scored row on one side. Give a time among the targets."
            )
        self._parts, self._weights = _parts(data, measure, terms, self._is_after)

    def __call__(self, codes: Integers, n: int) -> dict[str, Floats]:
        codes = codes + n * self._is_after
        *totals, part, weight = (
            sum_by(codes, values, 2 * n).reshape(2, n)
            for values in (*self._terms.values, self._parts, self._weights)
        )
        before, after = np.where(totals[0] > 0, self._terms.formula.scores(totals), np.nan)
        # More weight on a segment matters as far as its error differs from the usual one.
        usual, gained, rates = (
            part.sum() / 2,
            weight[1] - weight[0],
            np.where(weight > 0, part / weight, 0),
        )
        mix = np.nan_to_num(gained * (rates.sum(axis=0) / (weight > 0).sum(axis=0) - usual))
        change = part[1] - part[0] - gained * usual
        return {
            "n": totals[0].sum(axis=0),
            "before": before,
            "after": after,
            "rate": change - mix,
            "mix": mix,
            "change": change,
            "order": np.abs(change),
        }


def _on_scored_rows(data: Forecasts, measure: Measure, model: str) -> RowTerms:
    """Those that are behind the leaderboard's score."""
    terms = RowTerms.of(data, measure, model)
    n_sums = sum(statistic.kind == "sum" for statistic in terms.formula.statistics)
    if not terms.formula.is_additive or (n_sums > 1 and measure.metric.name not in CATALOGUE):
        raise ValueError(
            f"{measure.name} is no sum of one error per row, so it has no parts. Choose a metric "
            'such as "mae".'
        )
    others = [
        name
        for m in data.models.values()
        for name in measure.columns(m) or ()
        if name not in data.finite
    ]
    if not others or not data.options.common_rows:
        return terms
    is_shared = all_of(data, data.read(others), others)
    return replace(terms, values=[np.where(is_shared, values, 0) for values in terms.values])


def _parts(
    data: Forecasts, measure: Measure, terms: RowTerms, is_after: Flags | None
) -> tuple[Floats, Floats]:
    """Per row: its part of the score and of the weight, each within its side of `since`."""
    ids, n = data.rows.ids().to_numpy().astype(np.intp), len(data.series)
    if measure.average == "pooled":
        ids, n = np.zeros_like(ids), 1
    wholes = ids if is_after is None else ids + n * is_after

    in_order = Groups.of(ids)

    def totals_of(values: Floats) -> Floats:
        if is_after is None and n == len(in_order):
            return np.stack([in_order.sum(values), np.zeros(n)])
        return sum_by(wholes, values, 2 * n).reshape(2, n)

    totals = [totals_of(values) for values in terms.values]
    scores, importance = (
        np.where(totals[0] > 0, terms.formula.scores(totals), np.nan),
        np.ones((2, n)),
    )
    if data.options.weight is not None:
        given = data.numbers(data.options.weight)
        importance = totals_of(np.nan_to_num(given)) / totals_of(1.0 * ~np.isnan(given))
    importance = counted_weights(scores, importance)
    importance /= importance.sum(axis=1, keepdims=True)
    # The first sum is the error. A second is what a ratio divides by, and else rows count alike.
    error, *divisor = (
        i for i, statistic in enumerate(terms.formula.statistics) if statistic.kind == "sum"
    )
    size = divisor[-1] if divisor else 0
    per_error, per_size = (
        np.where((importance > 0) & (totals[i] != 0), importance * own / totals[i], 0).ravel()
        for i, own in ((error, scores), (size, 1))
    )
    return terms.values[error] * per_error[wholes], terms.values[size] * per_size[wholes]


def _is_from(data: Forecasts, since: object) -> Flags:
    dtype = data.calendar.dtype
    if isinstance(since, date) != dtype.is_temporal() or isinstance(since, str):
        raise TypeError(
            f"since takes a time like those of {data.roles.time!r}, which are {dtype}. Got "
            f"{since!r}."
        )
    times, start = data.read([data.roles.time]).to_series(), pl.lit(since)
    if zone_of(times.dtype) and isinstance(since, datetime) and since.tzinfo:
        start = start.dt.convert_time_zone(zone_of(times.dtype) or "")
    elif zone_of(times.dtype):
        times = times.dt.replace_time_zone(None)
    return pl.select(pl.lit(times) >= start).to_series().to_numpy()


def _factors(data: Forecasts, by: ByArgument) -> Iterator[tuple[str, pl.Series, Integers]]:
    """Each one's name, the labels of its segments, and each row's segment."""
    time, known = (
        column(data.roles.time).dt,
        (*data.columns, *(data.history.other_columns if data.history else ())),
    )
    of_time = (
        {"hour": time.hour(), "weekday": time.weekday(), "month": time.month()}
        if data.calendar.dtype.is_temporal()
        else {}
    )
    words = {"weekday": ["", *names.day_name], "month": list(names.month_name)}
    for key in _usual_factors(data) if by is None else by_entries(by):
        is_of_time = isinstance(key, str) and key in of_time and key not in known
        grouping = Grouping.of(data, of_time[str(key)].alias(str(key)) if is_of_time else key)
        keys = grouping.keys.to_series()
        labels = (
            pl.Series(words[keys.name]).gather(keys)
            if is_of_time and keys.name in words
            else keys.dt.to_string()
            if keys.dtype == pl.Duration
            else keys.cast(pl.String)
        )
        yield keys.name, labels, grouping.per_row(data)


def _usual_factors(data: Forecasts) -> list[str]:
    schema = {**(data.history.rows.schema if data.history else {}), **data.schema}
    taken = (data.roles.fold_column, *data.set_aside)
    labels = [
        n
        for n, t in schema.items()
        if (is_text(t) or t == pl.Boolean) and n not in taken and not n.startswith(PRIVATE)
    ]
    has_horizons = ORIGIN not in data.ambiguities and (
        data.roles.states_origins or not data.folds.are_long
    )
    of_time = []
    if data.calendar.dtype.is_temporal():
        times = data.folds.table[FIRST]
        days = duration(data.calendar.unit, data.calendar.step) / NANOSECONDS["day"]
        if isinstance(data.calendar.unit, RowCounts):
            days = Fraction(times.dtype == pl.Date)
        of_time = (
            ["hour", "weekday"] if days < 1 else ["weekday", "month"] if days < 7 else ["month"]
        )
    return as_list([*data.roles.series, *labels, *of_time, *[HORIZON] * has_horizons])
