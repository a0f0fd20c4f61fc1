"""The leaderboard: score each series, then average over series."""

from collections.abc import Sequence

import polars as pl

from .._view import CATALOGUE, ratio
from ..metrics.relative import win
from ..namespace import actual
from .forecasts import Forecasts
from .layout import as_list, over
from .measures import OWA, Measure
from .scoring import MODEL, WEIGHT, refuse_repeated_names, scores

_OWA_PARTS = [Measure(f"__tsm_{name}", CATALOGUE[name]) for name in ("smape", "mase")]
_WON = "series_won"


def average(score: pl.Expr) -> pl.Expr:
    """The weighted mean over the series that have a score."""
    return actual(pl.lit(0.0)).weighted(WEIGHT).bias(score)


def leaderboard(data: Forecasts, measures: Sequence[Measure], by: Sequence[str]) -> pl.LazyFrame:
    first, names = measures[0], [measure.name for measure in measures]
    against_baseline = ["skill", _WON] if data.baseline is not None else []
    outputs = [*by, MODEL, "rank", "n_series", *names, *against_baseline]
    refuse_repeated_names(outputs)
    distance = first.distance(pl.col(first.name))
    scored = _to_score(data, measures)
    series_keys = as_list([*by, *data.layout.series])

    def of_baseline(score: pl.Expr, keys: Sequence[str]) -> pl.Expr:
        return over(pl.when(pl.col(MODEL) == pl.lit(data.baseline)).then(score).max(), keys)

    def with_owa(table: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        smape, mase = (_gain(pl.col(p.name), of_baseline(pl.col(p.name), keys)) for p in _OWA_PARTS)
        owa = (1 - (smape + mase) / 2).fill_nan(None)
        return table.with_columns(owa.alias(m.name) for m in measures if m.metric is OWA)

    per_series = with_owa(_per_series(data, scored, by, series_keys), series_keys)
    counted = pl.col(_OWA_PARTS[1].name if first.metric is OWA else first.name)
    summary = [average(pl.col(measure.name)).alias(measure.name) for measure in scored]
    summary.append(actual(WEIGHT).count(counted).alias("n_series"))
    if against_baseline:
        won = win(distance, of_baseline(distance, series_keys))
        per_series = per_series.with_columns(won.alias(_WON))
        summary.append(pl.col(_WON).mean())

    table = with_owa(per_series.group_by(*by, MODEL).agg(summary), by)
    # Sums in another order differ in their last digits, which must not break a tie.
    rank = over(distance.round_sig_figs(12).rank("min"), by).cast(pl.Int64)
    skill = _gain(distance, of_baseline(distance, by)).fill_nan(None)
    table = table.with_columns(rank=rank, **({"skill": skill} if against_baseline else {}))
    return table.select(outputs).sort(*by, "rank", MODEL, nulls_last=True)


def _gain(score: pl.Expr, baseline: pl.Expr) -> pl.Expr:
    """`1 - score / baseline`, written so that the baseline's own is exactly 0."""
    beats_infinity = baseline.is_infinite() & score.is_finite()
    return pl.when(beats_infinity).then(1.0).otherwise(ratio(baseline - score, baseline))


def _to_score(data: Forecasts, measures: Sequence[Measure]) -> list[Measure]:
    plain = [measure for measure in measures if measure.metric is not OWA]
    if len(plain) == len(measures):
        return plain
    if data.baseline is None or data.history is None:
        raise ValueError("owa needs more input: give Backtest both baseline= and history=.")
    return [*plain, *_OWA_PARTS]


def _per_series(
    data: Forecasts, measures: Sequence[Measure], by: Sequence[str], series_keys: Sequence[str]
) -> pl.LazyFrame:
    table = scores(data, measures, series_keys)
    schema = table.collect_schema()
    for measure in measures:
        if not schema[measure.name].is_numeric():
            raise ValueError(f"{measure.name!r} is not a number to average. Use score() for it.")
    if not data.common_rows:
        return table

    # No model may gain by making its score undefined on the series that it finds hardest.
    score = {f"__tsm_gap_{i}": pl.col(measure.name) for i, measure in enumerate(measures)}
    gaps = {name: s.is_null() & s.is_not_null().any().over(*by, MODEL) for name, s in score.items()}
    return table.with_columns(**gaps).with_columns(
        pl.when(~over(pl.col(gap).any(), series_keys)).then(s) for gap, s in score.items()
    )
