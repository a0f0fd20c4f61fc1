"""Sums against plain loops, on random hierarchies with late launches, gaps and pending actuals."""

import random
from datetime import date, timedelta
from itertools import pairwise

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

from ...helpers.calendars import month_start
from ...helpers.checks import close
from ...helpers.frames import shuffled

LENGTH, HORIZON = 60, 16
# Per calendar: the time of each step, the period to sum to, and the period of each step.
CALENDARS = {
    "days": (lambda t: date(2024, 1, 3) + timedelta(t), "1w", lambda t: (t + 2) // 7),
    "months": (lambda t: month_start(t + 2) - timedelta(1), "1q", lambda t: (t + 1) // 3),
    "integers": (lambda t: t + 3, 4, lambda t: (t + 3) // 4),
}


class Shop:
    """Items in two stores. The first of each store has every row, from start to end."""

    def __init__(self, seed, gaps):
        rng, self.gaps = random.Random(seed), gaps
        self.cutoffs = rng.sample(range(28, LENGTH - HORIZON), rng.randint(1, 3))
        self.store = {item: item % 2 for item in range(rng.randint(2, 6))}
        self.history, self.forecasts = {}, {}
        pending = LENGTH - rng.randrange(5)
        for item in self.store:
            start, absent = (0, 0) if item < 2 else (rng.randrange(27), 0.03)
            sales = {t: rng.randint(1, 30) if t < pending else None for t in range(start, LENGTH)}
            self.history[item] = {
                t: y for t, y in sales.items() if y is None or rng.random() >= absent
            }
            for cutoff in self.cutoffs:
                for t in range(cutoff + 1, cutoff + HORIZON + 1):
                    # A row can only be read as 0 if the history lacks it too.
                    is_there = t in self.history[item] if gaps == "zero" else rng.random() >= absent
                    if t == cutoff + 1 or is_there:
                        self.forecasts[item, cutoff, t] = (sales[t], rng.randint(1, 30))

    def backtest(self, time_of, lazy):
        rows = [
            (i, self.store[i], time_of(c), time_of(t), *v)
            for (i, c, t), v in self.forecasts.items()
        ]
        cv = pl.DataFrame(rows, ["unique_id", "store", "cutoff", "ds", "y", "f"], orient="row")
        past = [(i, time_of(t), y) for i, sales in self.history.items() for t, y in sales.items()]
        frames = [
            shuffled(cv),
            shuffled(pl.DataFrame(past, ["unique_id", "ds", "y"], orient="row")),
        ]
        cv, history = (frame.lazy() if lazy else frame for frame in frames)
        return tsm.Backtest(cv, history=history, models="f", gaps=self.gaps)

    def total(self, store, steps, value_of):
        """`value_of` raises KeyError where there is no row."""
        values = []
        for item in (item for item in self.store if self.store[item] == store):
            times = [*self.history[item], *(t for i, _, t in self.forecasts if i == item)]
            for t in (t for t in steps if min(times) <= t <= max(times)):
                try:
                    values.append(value_of(item, t))
                except KeyError:
                    values.append(0 if self.gaps == "zero" else None)
        return None if None in values else sum(values)

    def expected(self, period_of):
        """The bias and the MASE of each store, cutoff and whole period."""
        for store in (0, 1):
            for cutoff in sorted(self.cutoffs):
                periods = {}
                for t in range(-9, LENGTH + 9):
                    periods.setdefault(period_of(t, cutoff), []).append(t)
                known = [
                    steps for steps in periods.values() if steps[0] >= 0 and steps[-1] <= cutoff
                ]
                past = [
                    self.total(store, steps, lambda i, t: self.history[i][t]) for steps in known
                ]
                misses = [abs(a - b) for a, b in pairwise(past) if None not in (a, b)]
                for steps in periods.values():
                    if cutoff < steps[0] and steps[-1] <= cutoff + HORIZON:
                        y, f = (
                            self.total(
                                store, steps, lambda i, t, c=cutoff, n=n: self.forecasts[i, c, t][n]
                            )
                            for n in (0, 1)
                        )
                        bias = None if None in (y, f) else f - y
                        scaled = bias is not None and any(misses)
                        yield bias, abs(bias) * len(misses) / sum(misses) if scaled else None


def scores(bt):
    return bt.score(["bias", "mase"], ["store", "cutoff", "ds"]).lazy().collect()


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    name=st.sampled_from(sorted(CALENDARS)),
    kind=st.sampled_from(["series", "every", "steps"]),
    gaps=st.sampled_from(["missing", "zero"]),
    lazy=st.booleans(),
)
def test_sums_are_a_loops_in_one_step_or_two(seed, name, kind, gaps, lazy):
    shop, (time_of, every, period_of) = Shop(seed, gaps), CALENDARS[name]
    bt = shop.backtest(time_of, lazy)
    in_time, period = {
        "series": ({}, lambda t, _: t),
        "every": ({"every": every}, lambda t, _: period_of(t)),
        "steps": ({"steps": 4}, lambda t, cutoff: (t - cutoff - 1) // 4),
    }[kind]
    at_once = bt.aggregate("store", **in_time)
    assert isinstance(at_once.score("mae"), pl.LazyFrame) == lazy
    assert scores(at_once).select("bias", "mase").rows() == close(list(shop.expected(period)))
    if in_time:
        assert_frame_equal(scores(bt.aggregate(**in_time).aggregate("store")), scores(at_once))
    if kind == "steps":
        assert_frame_equal(
            scores(bt.aggregate("store", steps=2).aggregate(steps=2)), scores(at_once)
        )
    totals = (
        b.score(["bias", "mase"], ["cutoff", "ds"]).lazy().collect()
        for b in (at_once.aggregate([]), bt.aggregate([], **in_time))
    )
    assert_frame_equal(*totals)
