"""Weighted variances and covariances of a window that is made of an older and a newer part.

Each part is measured from a value in that same part, so no large terms cancel. Chan's formula joins
the two. Variables are fields named by one letter, and "w" is the weight.
"""

from collections.abc import Callable
from itertools import combinations_with_replacement

import polars as pl

from .base import Step

SIDES = ("older", "newer")
# The sum of some terms over one side of each row's window, and a value of that side's first row.
OfSide = Callable[[pl.Expr, str], pl.Expr]


def steps(names: str, block: pl.Expr, total: OfSide, at_start: OfSide) -> list[Step]:
    """The fields that `covariance` reads, for `let`."""
    w, counted = pl.field("w"), pl.field("counted")
    flags, origins, offsets, sums, means = (Step() for _ in range(5))
    for side in SIDES:
        if side == "older":
            # The older part is summed backwards from its block's end.
            way = -1
            behind = pl.Expr.backward_fill
            ahead = pl.Expr.forward_fill
        else:
            way = 1
            behind = pl.Expr.forward_fill
            ahead = pl.Expr.backward_fill
        flags[f"opens {side}"] = counted.ne_missing(behind(counted).shift(way))
        flags[f"is open {side}"] = behind(counted) == block
        sums[f"w {side}"] = total(w, side)
        for a in names:
            opening = pl.when(_of("opens", side)).then(pl.field(a))
            origin = pl.when(_of("is open", side)).then(behind(opening)).otherwise(ahead(opening))
            origins[f"origin {a} {side}"] = origin
            offsets[f"{a} {side}"] = pl.field(a) - _of(f"origin {a}", side)
            sums[f"origin {a} {side}"] = at_start(_of(f"origin {a}", side), side)
            sums[f"{a} {side}"] = total(w * _of(a, side), side)
            mean = _of(a, side) / _of("w", side)
            means[f"mean {a} {side}"] = pl.when(_of("w", side) == 0).then(0.0).otherwise(mean)
        for a, b in combinations_with_replacement(names, 2):
            sums[f"{a}{b} {side}"] = total(w * _of(a, side) * _of(b, side), side)
    first: Step = {"counted": pl.when(pl.field(names[0]).is_not_null()).then(block)}
    return [first, flags, origins, offsets, sums, means]


def covariance(a: str, b: str) -> pl.Expr:
    older, newer = (_of("w", side) for side in SIDES)

    def gap(name: str) -> pl.Expr:
        """Between the two parts' means."""
        origin, mean = (
            _of(f"{kind} {name}", "older") - _of(f"{kind} {name}", "newer")
            for kind in ("origin", "mean")
        )
        return pl.when((older == 0) | (newer == 0)).then(0.0).otherwise(origin + mean)

    first, second = (_of(a + b, side) - _of(a, side) * _of(f"mean {b}", side) for side in SIDES)
    weight = older + newer
    return (first + second + gap(a) * older * newer / weight * gap(b)) / weight


def _of(name: str, side: str) -> pl.Expr:
    return pl.field(f"{name} {side}")
