"""Combining the scores of series. A null score or weight leaves its series out."""

import polars as pl

from .._expr.columns import nan_to

# Sums in another order differ in their last digits, which must not break a tie.
_SAME = 1e-11


def weighted_mean(scores: pl.Expr, weight: pl.Expr | None) -> pl.Expr:
    if weight is None:
        return nan_to(scores.mean(), None)
    # A weight of 0 must silence an infinite score too.
    total = pl.when(weight > 0).then(weight * scores).sum()
    return nan_to(total / pl.when(scores.is_not_null()).then(weight).sum(), None)


def geometric_mean(scores: pl.Expr, weight: pl.Expr | None) -> pl.Expr:
    return weighted_mean(scores.log(), weight).exp()


def weighted_median(scores: pl.Expr, weight: pl.Expr | None) -> pl.Expr:
    counts = scores.is_not_null() if weight is None else scores.is_not_null() & (weight > 0)
    weights = pl.when(counts).then(1.0 if weight is None else weight).sort_by(scores)
    so_far, ascending = weights.cum_sum() / weights.sum(), scores.sort()
    low, high = (pl.when(so_far > 0.5 + edge).then(ascending).min() for edge in (-_SAME, _SAME))
    return nan_to((low + high) / 2, None)


def won(distance: pl.Expr, rival: pl.Expr) -> pl.Expr:
    """1 where a distance from perfect is less than the rival's, a half for a tie, else 0."""
    is_tie = distance.is_close(rival, rel_tol=_SAME)
    return pl.when(is_tie).then(0.5).otherwise((distance < rival).cast(pl.Float64))


def log_ratio(distance: pl.Expr, rival: pl.Expr) -> pl.Expr:
    """Below 0 where the distance is less than the rival's, whatever their signs."""
    size = (distance / rival).abs().log()
    return (
        pl.when(distance == rival)
        .then(0.0)
        .when((distance >= 0) & (rival >= 0))
        .then(size)
        .when((distance <= 0) & (rival <= 0))
        .then(-size)
        .otherwise((distance - rival).sign() * float("inf"))
    )
