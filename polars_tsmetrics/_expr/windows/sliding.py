"""Polars' own sliding sums where they can be trusted, and exact ones where they cannot.

A sliding sum subtracts the rows that leave, and keeps a rounding error of some 1e-15 of the
largest result so far. That is harmless in a window of like size, and ruins a far smaller one.
"""

from collections.abc import Callable

import polars as pl

from .base import Step, let_scalars, only_if

# Shares of the largest result. Above `_SAFE`, a result keeps at least seven digits. Below
# `_ROUNDING`, it may be only rounding error.
_SAFE, _ROUNDING = 1e-7, 1e-14
# A mean divides a lone term by its window's row count. Allow for windows of up to this many rows.
_MOST_DILUTION = 100_000
_EACH = pl.element()
Compute = Callable[..., pl.Expr]


def checked(fast: Compute, exact: Compute, columns: Step) -> pl.Expr:
    """`fast` or `exact` of the columns, decided for each group. The first holds the terms."""
    if len(columns) > 1:
        given = pl.struct(values.alias(name) for name, values in columns.items())
        own = [_EACH.struct.field(name) for name in columns]
    else:
        [given], own = columns.values(), [_EACH]
    rows, found, low, high, largest = map(pl.field, ("rows", "found", "low", "high", "largest"))
    is_even = (low > _SAFE * largest) | (high < -_SAFE * largest)

    # Only results near 0 are left to judge. A sum that cancels is as good as the terms in it.
    shares, terms, has_zeros = map(pl.field, ("shares", "terms", "has_zeros"))
    near_zero = shares.list.eval((_is_within(_SAFE) & ~_is_within(_ROUNDING)).arg_true())
    least_term = terms.list.gather(near_zero).list.agg(_EACH.abs().fill_null(0).min())
    # What is only rounding must be a window of zeros, unless a term could hide in it.
    is_tiny = _is_within(_ROUNDING * _MOST_DILUTION) & (_EACH != 0)
    hides_a_term = (only_if(has_zeros, terms) / largest).list.agg(is_tiny.any())
    is_kept = only_if(has_zeros, shares).list.eval((~_is_within(_ROUNDING)).cast(pl.UInt8))

    is_in_doubt = pl.field("is_in_doubt")
    result = (
        pl.when(is_in_doubt)
        .then(only_if(is_in_doubt, rows).list.eval(exact(*own)))
        .when(has_zeros)
        # Adding 0 turns -0.0 into 0.0.
        .then(only_if(has_zeros, found) * is_kept + 0)
        .otherwise(found)
    )
    return let_scalars(
        result,
        {"rows": given.implode()},
        {"found": rows.list.eval(fast(*own))},
        {"low": found.list.min(), "high": found.list.max()},
        {"largest": pl.max_horizontal(high, -low)},
        {
            "shares": only_if(~is_even, found) / largest,
            "terms": only_if(~is_even, rows).list.eval(own[0]),
        },
        {"has_zeros": shares.list.agg(_is_within(_ROUNDING).any())},
        {"is_in_doubt": ~largest.is_finite() | (least_term < _SAFE * largest) | hides_a_term},
    ).explode()


def _is_within(share: float) -> pl.Expr:
    return _EACH.le(share) & _EACH.ge(-share)
