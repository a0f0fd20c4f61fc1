"""The leaderboard: each model's average over series, and its place."""

from collections.abc import Sequence

import polars as pl

from .._data.forecasts import Forecasts
from .._data.frames import over
from .._expr.columns import nan_to
from .._expr.view import ratio
from .averages import log_ratio
from .groups import MODEL, By, unstack
from .measures import Measure
from .scores import NO_SCORE, Scores, field
from .totals import Totals

_ORDER, _DISTANCES = "__tsm_order", "__tsm_distances"
# In logs, beyond any finite ratio: one infinite ratio must not hide all the others.
_FARTHEST = 1500


def leaderboard(
    data: Forecasts, measures: Sequence[Measure], by: By, *, against_baseline: bool = True
) -> pl.LazyFrame:
    return Leaderboard(Totals(data, by), measures, against_baseline=against_baseline).table()


def ranked(
    table: pl.LazyFrame, first: Measure, order: pl.Expr, keys: Sequence[str]
) -> pl.LazyFrame:
    """Add `rank` and sort by it. Where all models score inf, none has one."""
    # Sums in another order differ in their last digits, which must not break a tie.
    rank = order.round_sig_figs(11).rank("min").cast(pl.Int64)
    any_finite = (first.averaged_distance(pl.col(first.name)) < float("inf")).any()
    table = table.with_columns(rank=over(pl.when(any_finite).then(rank), keys))
    return table.sort(*keys, "rank", MODEL, nulls_last=True)


def require_actuals(data: Forecasts, measure: Measure) -> None:
    if data.census.n_actuals == 0 and "revision" not in measure.metric.needs:
        remedy = (
            f"Name the column with actual=, or check the join that made {data.roles.actual!r}: "
            "month ends do not match month starts."
        )
        if data.is_summed:
            remedy = 'Each sum lacks a row or an actual. If absent rows are 0, pass gaps="zero".'
        raise ValueError(f"no row has an actual, so no model can be judged. {remedy}")


class Leaderboard:
    """Asks `totals` for its cells when it is made, and reads them when `table` is called."""

    def __init__(
        self, totals: Totals, measures: Sequence[Measure], *, against_baseline: bool = True
    ) -> None:
        data, first = self._data, self._first = totals.data, measures[0]
        require_actuals(data, first)
        first.require_direction()
        self._scores = scores = Scores(totals)
        models, baseline = list(data.models), data.baseline if against_baseline else None
        self._cells = cells = {MODEL: [pl.lit(model) for model in models]}
        cells["n_series"] = [scores.n_series(first, m, field(data, first, m)) for m in models]
        names = [measure.name for measure in measures]
        extras = ["relative_skill"] * (not data.common_rows)
        extras += ["skill", "series_won"] * (baseline is not None)
        self._outputs = totals.by.named([MODEL, "rank", "n_series", *names, *extras])
        for measure in measures:
            cells[measure.name] = [
                scores.average(measure, m, field(data, measure, m)) for m in models
            ]
        if data.common_rows:
            cells[_ORDER] = [self._distance(model, model) for model in models]
        else:
            cells[_DISTANCES] = [pl.concat_list(self._distances(model)) for model in models]
        if baseline is not None:
            cells["skill"] = [
                _gain(self._distance(m, baseline), self._distance(baseline, m)) for m in models
            ]
            if first.metric.better == "higher" and first.ideal is None:
                # Without a perfect score there is no distance to remove a share of.
                cells["skill"] = [NO_SCORE] * len(models)
            cells["series_won"] = [
                scores.series_won(first, m, baseline, field(data, first, m, baseline))
                for m in models
            ]

    def table(self) -> pl.LazyFrame:
        keys = self._scores.keys
        table = unstack(self._scores.of_groups(), keys, self._cells)
        if not self._data.common_rows:
            n_scored = sum(bool(self._first.columns(m)) for m in self._data.models.values())
            table = table.with_columns(
                _against_the_field(
                    pl.col(_DISTANCES), len(self._data.models), has_rivals=n_scored > 1
                )
            )
        return ranked(table, self._first, pl.col(_ORDER), keys).select(self._outputs)

    def _distance(self, model: str, rival: str) -> pl.Expr:
        """The model's distance from perfect, on the rows that it shares with the rival."""
        among = field(self._data, self._first, model, rival)
        average = self._scores.average(self._first, model, among)
        return self._first.averaged_distance(average).cast(pl.Float64)

    def _distances(self, model: str) -> list[pl.Expr]:
        """Its own against each model, and then theirs against it."""
        models = self._data.models
        return [
            *(self._distance(model, r) for r in models),
            *(self._distance(r, model) for r in models),
        ]


def _against_the_field(distances: pl.Expr, n_models: int, *, has_rivals: bool) -> list[pl.Expr]:
    """`relative_skill` and the order; null for a model that shares no row with any rival."""
    half = pl.int_range(pl.len()) < n_models
    logs = distances.list.eval(
        log_ratio(pl.element().filter(half), pl.element().filter(~half)).drop_nulls()
    )
    compared = pl.when(logs.list.len() > int(has_rivals))
    # Plus 1, so that rounding sees noise about 0 as the tie that it is.
    order = logs.list.eval(pl.element().clip(-_FARTHEST, _FARTHEST)).list.mean() + 1
    skill = nan_to(logs.list.mean().exp(), None)
    return [compared.then(order).alias(_ORDER), compared.then(skill).alias("relative_skill")]


def _gain(distance: pl.Expr, baseline: pl.Expr) -> pl.Expr:
    """`1 - distance / baseline`, written so that the baseline's own is exactly 0."""
    beats_infinity = baseline.is_infinite() & distance.is_finite()
    gain = ratio(baseline - distance, baseline.abs())
    return nan_to(pl.when(beats_infinity).then(1.0).otherwise(gain), None)
