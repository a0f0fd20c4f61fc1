"""Where one model's error comes from, and what changed it.

Each row has a part of the leaderboard's score and a part of its weight. Any factor's segments
then add up to the whole, for roots and for means over series too.
"""

from dataclasses import dataclass, replace
from datetime import date, datetime
from fractions import Fraction
from functools import cached_property

import numpy as np
import polars as pl

from ..._expr.columns import as_list, is_text
from ..._util.arrays import Flags, Floats, Integers, quietly, sum_by
from ..calendar.periods import duration
from ..calendar.time_types import zone_of
from ..calendar.units import NANOSECONDS
from ..column_names import FIRST, HORIZON, LAST, PRIVATE
from ..data.availability import present
from ..data.forecasts import Forecasts
from ..data.public_frames import look_up_in_history
from ..measures.defaults import one_measure
from ..measures.measures import Measure
from ..measures.metric_names import MetricsArgument
from ..scoring.averages import ratio_of
from ..scoring.ranking import as_column, leaderboard, require_ranking
from ..statistics.grouping import (
    MODEL,
    ByArgument,
    Grouping,
    by_entries,
    part_of_time,
    parts_of_time,
)
from ..statistics.row_terms import RowTerms
from .attribution import on_scored_rows, row_parts

FACTOR, SEGMENT = "factor", "segment"


@dataclass(frozen=True, eq=False)
class Factor:
    name: str
    segments: pl.Series
    labels: pl.Series
    """Each segment in words that need no factor beside them."""
    codes: Integers
    """Each row's segment."""
    is_of_time: bool
    is_last: bool
    """Whether its segments come after all others."""


@dataclass(frozen=True, eq=False)
class Breakdown:
    model: str
    measure: Measure
    segments: pl.DataFrame
    """`table`, with each segment's `label`."""

    @property
    def table(self) -> pl.DataFrame:
        return self.segments.drop("label")

    @cached_property
    def distinct(self) -> pl.DataFrame:
        """Two factors may cut the rows alike, as horizon and weekday do with weekly cutoffs."""
        numbers = pl.struct(pl.selectors.float().round_sig_figs(9), pl.selectors.integer())
        twins = pl.col(FACTOR).first().over(numbers)
        return self.segments.filter(pl.col(FACTOR) == twins)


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
    data = replace(data, options=replace(data.options, rows="own"))
    if since is None:
        describe: _Shares | _Changes = _Shares(data, measure, model)
    else:
        describe = _Changes(data, measure, on_scored_rows(data, measure, model), since)
    if not (factors := factors_of(data, by)):
        raise ValueError(
            "no factor has more than one segment. Give by= a column or expression that varies."
        )

    def of_factor(factor: Factor) -> pl.DataFrame:
        n = len(factor.segments)
        columns = [
            pl.repeat(factor.name, n, eager=True).alias(FACTOR),
            factor.segments.alias(SEGMENT),
        ]
        found = describe(factor.codes.astype(np.intp), n)
        columns += [
            *(as_column(name, v) for name, v in found.items()),
            factor.labels.alias("label"),
        ]
        table = pl.DataFrame(columns).filter(pl.col("n") > 0)
        return table if len(table) > 1 else table.clear()

    table = pl.concat(map(of_factor, factors))
    can_lead = ~pl.col(FACTOR).is_in([own.name for own in factors if own.is_last])
    table = table.sort(can_lead, "order", descending=True, nulls_last=True, maintain_order=True)
    table = table.drop("order").cast({"n": pl.Int64})
    return Breakdown(model, measure, table if since is None else table.drop("n"))


class _Shares:
    """Each segment's share of one model's error and of the volume, and its bias."""

    @quietly
    def __init__(self, data: Forecasts, measure: Measure, model: str) -> None:
        self._terms = on_scored_rows(data, measure, model)
        self._parts, _ = row_parts(data, measure, self._terms)
        forecast = data.models[model].forecast
        y, f = (data.numbers(name) for name in (data.roles.actual, forecast or data.roles.actual))
        self._volumes = np.abs(y)
        self._misses = f - y
        # A bias counts on rows without a scale too, as the leaderboard's does.
        is_missing = np.isnan(self._misses)
        for name in measure.columns(data.models[model]) or ():
            is_missing |= ~present(data.read([name]).to_series())
        self._volumes[is_missing] = self._misses[is_missing] = 0
        if forecast is None:
            self._misses[:] = np.nan

    @quietly
    def __call__(self, codes: Integers, n: int) -> dict[str, Floats]:
        totals = [sum_by(codes, values, n) for values in self._terms.values]
        part, volume, miss = (
            sum_by(codes, v, n) for v in (self._parts, self._volumes, self._misses)
        )
        ordered_by = part if np.isnan(miss).all() else miss
        return {
            "n": totals[0],
            "score": self._terms.formula.scores(totals),
            "error_share": part / part.sum(),
            "volume_share": volume / volume.sum(),
            "pct_bias": 100 * ratio_of(miss, volume),
            "order": excess(ordered_by, volume / volume.sum(), ordered_by.sum()),
        }


class _Changes:
    def __init__(self, data: Forecasts, measure: Measure, terms: RowTerms, since: object) -> None:
        self._terms = terms
        self._is_after = _is_from(data, since)
        if len(np.unique(self._is_after[terms.values[0] > 0])) < 2:
            raise ValueError(
                f"all scored rows lie on one side of since={since!r}. Pick a time among them."
            )
        self._parts, self._weights = row_parts(data, measure, terms, self._is_after)

    def __call__(self, codes: Integers, n: int) -> dict[str, Floats]:
        codes = codes + n * self._is_after
        *totals, part, weight = (
            sum_by(codes, values, 2 * n).reshape(2, n)
            for values in (*self._terms.values, self._parts, self._weights)
        )
        before, after = np.where(totals[0] > 0, self._terms.formula.scores(totals), np.nan)
        # More weight on a segment matters as far as its error differs from the usual one.
        usual = part.sum() / 2
        gained = weight[1] - weight[0]
        rates = np.where(weight > 0, part / weight, 0)
        mix = np.nan_to_num(gained * (rates.sum(axis=0) / (weight > 0).sum(axis=0) - usual))
        change = part[1] - part[0] - gained * usual
        return {
            "n": totals[0].sum(axis=0),
            "before": before,
            "after": after,
            "rate": change - mix,
            "mix": mix,
            "change": change,
            "order": excess(change, weight.mean(axis=0), change.sum()),
        }


def excess(parts: Floats, shares: Floats, total: float) -> Floats:
    """How far each part of a total goes beyond its share of that total, away from 0."""
    beyond = (parts - np.nan_to_num(shares) * total) * np.sign(parts)
    return np.asarray(np.minimum(beyond, np.abs(parts)))


def _is_from(data: Forecasts, since: object) -> Flags:
    dtype = data.calendar.dtype
    if isinstance(since, date) != dtype.is_temporal() or isinstance(since, str):
        raise TypeError(
            f"since takes a time like those of {data.roles.time!r}, which are {dtype}. Got "
            f"{since!r}."
        )
    times = data.read([data.roles.time]).to_series()
    start = pl.lit(since)
    if zone_of(times.dtype) and isinstance(since, datetime) and since.tzinfo:
        start = start.dt.convert_time_zone(zone_of(times.dtype) or "")
    elif zone_of(times.dtype):
        times = times.dt.replace_time_zone(None)
    return pl.select(pl.lit(times) >= start).to_series().to_numpy()


def factors_of(data: Forecasts, by: ByArgument) -> list[Factor]:
    """Those with more than one segment."""
    factors = []
    for key in usual_factors(data) if by is None else by_entries(by):
        part = part_of_time(data, key)
        if isinstance(key, str) and key == data.roles.time:
            # Single times make no segments, so a time column named "hour" stands for its hours.
            part = parts_of_time(data).get(key, key)
        is_of_time = part is not key
        grouping = Grouping.of(data, part)
        keys = grouping.keys.to_series()
        labels = keys.dt.to_string() if keys.dtype == pl.Duration else keys.cast(pl.String)
        spoken = labels.fill_null("none")
        if not is_of_time:
            spoken = ("series" if keys.name == "unique_id" else keys.name) + " " + spoken
        elif keys.name == "hour":
            spoken += ":00"
        # A month that comes only once says when something went wrong, and not where.
        is_last = is_of_time and keys.name == "month" and not _spans_two_years(data)
        if len(labels) > 1:
            factors.append(
                Factor(keys.name, labels, spoken, grouping.per_row(data), is_of_time, is_last)
            )
    return factors


def _spans_two_years(data: Forecasts) -> bool:
    return bool(data.folds.select((pl.max(LAST) - pl.min(FIRST)).dt.total_days() >= 700).item())


def usual_factors(data: Forecasts) -> list[str]:
    schema = {**(data.history.rows.schema if data.history else {}), **data.schema}
    taken = (data.roles.fold_column, *data.set_aside)
    labels = [
        n
        for n, t in schema.items()
        if (is_text(t) or t == pl.Boolean) and n not in taken and not n.startswith(PRIVATE)
    ]
    if data.gaps == "zero":
        _, unknown = look_up_in_history(data, labels)
        labels = [name for name in labels if name not in unknown]
    has_horizons = data.has_horizons and (data.roles.states_origins or not data.has_long_folds)
    of_time = []
    if data.calendar.dtype.is_temporal():
        times = data.folds[FIRST]
        days = duration(data.calendar) / NANOSECONDS["day"]
        if data.calendar.counts_rows:
            days = Fraction(times.dtype == pl.Date)
        of_time = (
            ["hour", "weekday"] if days < 1 else ["weekday", "month"] if days < 7 else ["month"]
        )
    return as_list([*data.roles.series, *labels, *of_time, *([HORIZON] if has_horizons else [])])
