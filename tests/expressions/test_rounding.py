"""What is equal in decimals is equal, however the binary digits fall."""

import math

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_tsmetrics as tsm

from ..helpers.checks import close, value

Y = tsm.actual("y")
TYPES = st.sampled_from([pl.Float64, pl.Float32, pl.Decimal(12, 2)])


@given(st.lists(st.integers(-90_000, 90_000), min_size=50), st.integers(0, 900), TYPES, TYPES)
def test_whole_cents_decide(cents, miss, of_actual, of_forecast):
    def prices(offset, dtype):
        return pl.Series([f"{(c + offset) / 100:.2f}" for c in cents]).cast(dtype)

    frame = pl.DataFrame({"y": prices(0, of_actual), "base": prices(-miss, pl.Float64)})
    frame = frame.with_columns(edge=prices(miss, of_forecast), past=prices(miss + 1, of_forecast))
    assert frame.select(Y.accuracy(["edge", "past"], tolerance=miss / 100)).row(0) == (1, 0)
    assert frame.select(Y.win_rate(["edge", "past"], baseline="base")).row(0) == (0.5, 0)


def test_a_miss_of_three():
    assert value(Y.accuracy("f", tolerance=3), y=61.4, f=64.4) == 1
    assert value(Y.win_rate("f", baseline=58.4), y=61.4, f=64.4) == 0.5


@pytest.mark.parametrize(
    ("f", "base", "right"), [(math.inf, 2, 0), (2, math.inf, 1), (math.inf, -math.inf, 0.5)]
)
def test_an_infinite_miss_is_no_rounding(f, base, right):
    assert value(Y.win_rate("f", baseline="b"), y=1.0, f=f, b=base) == right
    assert value(Y.accuracy("f", tolerance=5), y=1.0, f=f) == math.isfinite(f)


def test_the_edges_of_a_rating_and_of_a_band():
    for k in range(1, 40):
        assert value(Y.smape_rating("f"), y=1.9 * k, f=2.1 * k) == "acceptable"
        assert value(Y.smape_rating("f"), y=0.9 * k, f=1.1 * k) == "acceptable"
        curve = [k + 1.0, k + 0.1, k + 0.0, k + 0.0]
        assert value(Y.steps_to_converge(0.1), y=curve) == 2


def test_percentage_errors_of_a_negative_actual():
    rows = {"y": [10, 200, 30, -40], "f": [12, 190, 36, -30]}
    assert value(Y.mpe("f"), **rows) == close(15)
    assert value(Y.rmspe("f"), **rows) == close(19.04, rel=1e-4)
