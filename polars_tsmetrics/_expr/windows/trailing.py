"""Sums over a trailing window that keep no trace of the rows that have left it."""

from abc import abstractmethod
from collections.abc import Callable
from itertools import combinations_with_replacement

import polars as pl

from .base import Moving, Step

_SIDES = {"older": True, "newer": False}


class Trailing(Moving):
    """A window that rows enter and leave.

    A sliding sum subtracts the rows that leave, and keeps their rounding error for ever. So the
    column is cut into blocks as long as the window. Each window is then the end of one block plus
    the start of the next, and both are running sums over rows of that window alone.
    """

    prefix = "rolling_"

    @abstractmethod
    def _block(self) -> pl.Expr:
        """The block of each row, in window order."""

    @abstractmethod
    def _running_sum(self, values: pl.Expr, *, reverse: bool) -> pl.Expr:
        """The sum from the block's start to each row or, reversed, from each row to its end."""

    @abstractmethod
    def _at_first_row(self, values: pl.Expr, otherwise: float | None = None) -> pl.Expr:
        """The value at each window's first row, if that row is in the block before."""

    @abstractmethod
    def _unweighted_variance(self, values: pl.Expr) -> pl.Expr: ...

    @abstractmethod
    def _in_window_order(self, result: pl.Expr, *steps: Step) -> pl.Expr:
        """As `let`, with the rows in the order in which they enter windows.

        The three methods above read the fields that this adds.
        """

    def _total(self, values: pl.Expr) -> pl.Expr:
        own = pl.field("values")
        older = self._at_first_row(self._running_sum(own, reverse=True), otherwise=0.0)
        total = older + self._running_sum(own, reverse=False)
        return self._in_window_order(total, {"values": values})

    def variance(self, values: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        if weights is None:
            return self._unweighted_variance(values)
        return self._of_moments(lambda product: product("aa") / product("w"), weights, a=values)

    def correlation(self, a: pl.Expr, b: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        if weights is None:
            return super().correlation(a, b, weights)

        def result(product: Callable[[str], pl.Expr]) -> pl.Expr:
            return product("ab") / (product("aa").sqrt() * product("bb").sqrt())

        return self._if_enough(weights, self._of_moments(result, weights, a=a, b=b))

    def _of_moments(
        self, result: Callable[[Callable[[str], pl.Expr]], pl.Expr], weights: pl.Expr, **of: pl.Expr
    ) -> pl.Expr:
        """A function of the window's weight "w", and of its sums of products about the means.

        Each part of the window is measured from a value in that same part, so no large terms
        cancel. Chan's formula joins the two.
        """
        w, block = pl.field("w"), pl.field("counted")
        pairs = [a + b for a, b in combinations_with_replacement(of, 2)]
        flags, origins, offsets, sums, means = (Step() for _ in range(5))

        def part(name: str, side: str) -> pl.Expr:
            return pl.field(f"{name} {side}")

        for side, reverse in _SIDES.items():
            behind, ahead = (pl.Expr.forward_fill, pl.Expr.backward_fill)[:: -1 if reverse else 1]
            flags[f"opens {side}"] = block.ne_missing(behind(block).shift(-1 if reverse else 1))
            flags[f"is open {side}"] = behind(block) == self._block()
            for name in of:
                opening = pl.when(part("opens", side)).then(pl.field(name))
                origin = (
                    pl.when(part("is open", side)).then(behind(opening)).otherwise(ahead(opening))
                )
                origins[f"origin {name} {side}"] = origin
                offsets[f"{name} {side}"] = pl.field(name) - part(f"origin {name}", side)
            terms = {"w": w, **{name: w * part(name, side) for name in of}}
            terms |= {a + b: w * part(a, side) * part(b, side) for a, b in map(tuple, pairs)}
            own = {
                n: self._running_sum(t.fill_null(0.0), reverse=reverse) for n, t in terms.items()
            }
            own |= {f"origin {name}": part(f"origin {name}", side) for name in of}
            for name, values in own.items():
                sums[f"{name} {side}"] = (
                    self._at_first_row(values) if reverse else values
                ).fill_null(0.0)
            for name in of:
                mean = part(name, side) / part("w", side)
                means[f"mean {name} {side}"] = (
                    pl.when(part("w", side) == 0).then(0.0).otherwise(mean)
                )

        older, newer = (part("w", side) for side in _SIDES)

        def gap(name: str) -> pl.Expr:
            origin, mean = (
                part(f"{kind} {name}", "older") - part(f"{kind} {name}", "newer")
                for kind in ("origin", "mean")
            )
            return pl.when((older == 0) | (newer == 0)).then(0.0).otherwise(origin + mean)

        def product(names: str) -> pl.Expr:
            if names == "w":
                return older + newer
            a, b = names[0], names[1]
            first, second = (part(names, s) - part(a, s) * part(f"mean {b}", s) for s in _SIDES)
            return first + second + gap(a) * older * newer / (older + newer) * gap(b)

        counted = pl.when(pl.field("a").is_not_null()).then(self._block())
        steps: list[Step] = [
            {"w": weights, **of},
            {"counted": counted},
            flags,
            origins,
            offsets,
            sums,
            means,
        ]
        return self._in_window_order(result(product), *steps)
