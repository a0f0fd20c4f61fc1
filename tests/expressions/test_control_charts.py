"""The runs test and the CUSUM chart, against another library and a loop."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from statsmodels.sandbox.stats.runs import runstest_1samp

import polars_tsmetrics as tsm

Y, RNG = tsm.actual("y"), np.random.default_rng(0)


def test_the_runs_test_is_one_side_of_statsmodels(engine):
    y = np.convolve(RNG.normal(size=90), np.ones(3), "valid")
    statistic, p_value = runstest_1samp(y, cutoff=0, correction=False)
    frame = pl.LazyFrame({"y": np.insert(y, 9, np.nan), "f": 1})
    assert frame.select(Y.runs_test("f", reference=0)).collect(engine=engine).item() == approx(
        {"statistic": statistic, "p_value": p_value / 2}
    )


def test_cusum_against_a_loop(engine):
    errors, upper, lower, right = [*RNG.normal(0, 3, 40), None, *RNG.normal(1, 3, 40)], 0, 0, []
    for error in errors:
        if error is not None:
            upper, lower = max(0, upper + error / 2 - 0.25), max(0, lower - error / 2 - 0.25)
        right.append(None if error is None else upper if upper >= lower else -lower)
    frame = pl.LazyFrame({"y": 0, "f": errors * 2, "g": [0] * 81 + [1] * 81})
    assert frame.select(Y.cusum("f", scale=2, slack=0.25).over("g")).collect(engine=engine)[
        "cusum"
    ].to_list() == approx(right * 2)


@pytest.mark.parametrize(("bias", "length"), [(0, 465), (1, 10.4)])
def test_cusums_run_lengths_are_as_documented(bias, length):
    frame = pl.DataFrame(
        {
            "y": 0,
            "f": np.random.default_rng(1).normal(bias, 1, 400 * 4000),
            "g": np.arange(400 * 4000) // 4000,
        }
    )
    first = frame.group_by("g").agg(row=(Y.cusum("f", scale=1).abs() > 5).arg_max() + 1)
    assert first["row"].mean() == approx(length, rel=0.1)
