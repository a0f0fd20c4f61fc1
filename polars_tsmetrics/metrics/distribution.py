"""Forecasts of a whole distribution."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from .._expr.columns import (
    IntoColumn,
    Typed,
    as_float,
    is_number,
    nan_to,
    not_negative,
    number,
    once_typed,
    wrong_type,
)
from .._expr.rows import Rows
from .._expr.view import View, error, metric, null_unless

# How far rounding to two decimals can move one probability.
_ROUNDING = 0.005


class Distribution(View):
    @metric(
        "CRPS",
        better="lower",
        unit="units of {y}",
        needs=("samples",),
        gloss="the miss of the whole forecast distribution",
    )
    def crps(self, samples: str | pl.Expr, *, fair: bool = False) -> pl.Expr:
        """Continuous ranked probability score of samples in a List or Array column.

        Formula: `mean(E abs(X - y) - E abs(X - X') / 2)`. Range: 0 to inf.

        Choose it for simulated paths or ensembles. `fair=True` removes the handicap of a small
        ensemble, and is null if a row has one sample. Missing samples are dropped from their row.

        Source: Gneiting and Raftery (2007).

        Args:
            samples: The column with a list of draws for each row.
            fair: Whether to correct for a small number of draws.

        Examples:
            >>> df = pl.DataFrame({"y": [1], "draws": [[0, 2]]})
            >>> df.select(pl.col("y").tsm.crps("draws")).item()
            0.5
        """
        y, draws = number(self._actual), sample_lists(samples)
        draws = draws.list.filter(pl.element().is_not_nan())
        count = draws.list.len()
        size = count.cast(pl.Float64)
        misses = (draws - y).list.eval(pl.element().fill_nan(0.0))
        # Over all pairs, the i-th smallest sample is added i times and subtracted size - 1 - i.
        by_place = (misses.list.sort() * pl.int_ranges(count)).list.sum()
        spread = 2 * by_place - (size - 1) * misses.list.sum()
        spread /= size * (size - 1 if fair else size)
        distance = misses.list.eval(pl.element().abs()).list.mean()
        score = nan_to(distance - spread, math.inf).clip(0)
        rows = self._rows(y, pl.when(size > 0).then(size))
        return rows.mean(null_unless(size > 1, score) if fair else score)

    @metric("CRPS", better="lower", unit="units of {y}", needs=("options",))
    def crps_normal(self, mean: IntoColumn, sd: IntoColumn) -> pl.Expr:
        """Continuous ranked probability score of a normal distribution.

        Formula: `mean(sd (z (2 Φ(z) - 1) + 2 φ(z) - 1 / sqrt(π)))`, `z = (y - mean) / sd`.
        Range: 0 to inf.

        Choose it when a model gives a mean and a standard deviation. With `sd` 0 it is the `mae`;
        a negative `sd` gives null.

        Source: Gneiting et al. (2005).

        Args:
            mean: The column of forecast means.
            sd: The column of forecast standard deviations.

        Examples:
            >>> df = pl.DataFrame({"y": [0], "mean": [0], "sd": [1]})
            >>> df.select(pl.col("y").tsm.crps_normal("mean", "sd")).item()
            0.2336...
        """
        y, centre, spread = self._numbers(mean, sd)
        miss = error(y, centre).abs()
        z = miss / spread
        density = (-(z**2) / 2).exp() / math.sqrt(2 * math.pi)
        smooth = miss * (z / math.sqrt(2)).erf() + spread * (2 * density - 1 / math.sqrt(math.pi))
        score = pl.when(spread == 0).then(miss).otherwise(nan_to(smooth, math.inf))
        return self._rows(y, centre, spread).mean(null_unless(spread >= 0, score))

    @metric("Brier score", better="lower")
    def brier(self, forecast: IntoColumn) -> pl.Expr:
        """Brier score of a probability, against a Boolean or 0/1 actual.

        Formula: `mean((f - y)²)`. Range: 0 to 1.

        Choose it for the chance of an event. Null if an actual is neither 0 nor 1, or a
        probability lies outside them.

        Source: Brier (1950).

        Args:
            forecast: The column of forecasts.

        Examples:
            >>> df = pl.DataFrame({"rain": [True, False], "chance": [0.5, 0.0]})
            >>> df.select(pl.col("rain").tsm.brier("chance")).item()
            0.125
        """
        y, f = once_typed([self._actual], _as_outcome), number(forecast)
        valid = ((y == 0) | (y == 1)) & f.is_between(0, 1)
        return self._rows(y, f).mean(null_unless(valid, (f - y) ** 2))

    @metric("RPS", better="lower", needs=("options",))
    def rps(self, probabilities: Mapping[Any, IntoColumn]) -> pl.Expr:
        """Ranked probability score of categories in order, given as `{"down": "p_down", ...}`.

        Formula: `mean(sum((P(up to k) - [y is up to k])²))` over the thresholds k.
        Range: 0 to their number.

        Choose it where a near miss is better than a far one. Null if a row's probabilities do not
        add up to 1, but for rounding to two decimals, or if its actual is no category.

        Source: Epstein (1969).

        Args:
            probabilities: For each category, the column with its probability.

        Examples:
            >>> df = pl.DataFrame({"y": ["up"], "a": 0.5, "b": 0.0, "c": 0.5})
            >>> df.select(pl.col("y").tsm.rps({"down": "a", "flat": "b", "up": "c"})).item()
            0.5
        """
        chances, outcomes, valid, rows = self._categories(probabilities)
        gaps = itertools.accumulate(
            p - hit.cast(pl.Float64) for p, hit in zip(chances[:-1], outcomes, strict=False)
        )
        return rows.mean(null_unless(valid, pl.sum_horizontal(gap**2 for gap in gaps)))

    @metric("Log score", better="lower", needs=("options",))
    def log_score(self, probabilities: Mapping[Any, IntoColumn]) -> pl.Expr:
        """Minus the natural log of the probability that the actual category had.

        Formula: `mean(-ln P(y))`. Range: 0 to inf.

        Choose it for categories without an order. It takes its probabilities as `rps` does.

        Source: Gneiting and Raftery (2007).

        Args:
            probabilities: For each category, the column with its probability.

        Examples:
            >>> df = pl.DataFrame({"y": ["up"], "a": 0.5, "b": 0.5})
            >>> df.select(pl.col("y").tsm.log_score({"down": "a", "up": "b"})).item()
            0.693...
        """
        chances, outcomes, valid, rows = self._categories(probabilities)
        given = pl.coalesce(pl.when(hit).then(p) for p, hit in zip(chances, outcomes, strict=True))
        return rows.mean(null_unless(valid, 0 - given.log()))

    def _categories(
        self, probabilities: Mapping[Any, IntoColumn]
    ) -> tuple[list[pl.Expr], list[pl.Expr], pl.Expr, Rows]:
        """Each one's probability and whether it came true; whether a row is valid; and the rows."""
        if not isinstance(probabilities, Mapping) or len(probabilities) < 2:
            raise TypeError(
                'probabilities maps two categories or more to their columns, as {"down": '
                '"p_down", "up": "p_up"} does.'
            )
        given = list(probabilities.values())
        slack = _ROUNDING * len(given) + 1e-9
        numbers = [p for p in given if isinstance(p, int | float)]
        if len(numbers) == len(given) and abs(sum(numbers) - 1) > slack:
            raise ValueError(
                f"probabilities must add up to 1, got {given}. Divide them by their sum."
            )
        chances = [not_negative("a probability", p) for p in given]
        is_text = any(isinstance(key, str) for key in probabilities)
        y = self._actual.cast(pl.String) if is_text else once_typed([self._actual], _as_outcome)
        outcomes = [y == (str(key) if is_text else float(key)) for key in probabilities]
        valid = (
            pl.any_horizontal(outcomes)
            & (pl.min_horizontal(chances) >= 0)
            & ((pl.sum_horizontal(chances) - 1).abs() <= slack)
        )
        return (
            chances,
            outcomes,
            valid,
            self._rows(pl.when(y.is_not_null()).then(0.0) if is_text else y, *chances),
        )


def sample_lists(samples: str | pl.Expr) -> pl.Expr:
    return once_typed([samples], _as_lists)


def _as_outcome(column: Typed) -> pl.Expr:
    return column[0].cast(pl.Float64) if column[1] == pl.Boolean else as_float(column)


def _as_lists(column: Typed) -> pl.Expr:
    samples, dtype = column
    nested = isinstance(dtype, pl.List | pl.Array) and is_number(dtype.inner)  # type: ignore[arg-type]
    if not nested and dtype != pl.Null:
        remedy = "Gather sample columns into one with pl.concat_list(...)."
        raise wrong_type(column, "a list of numbers per row", remedy)
    return samples.cast(pl.List(pl.Float64))
