"""Scores of categories, costs, and the runs and CUSUM charts, against other libraries and loops."""

import numpy as np
import polars as pl
import pytest
import scoringrules
from pytest import approx
from sklearn.metrics import log_loss
from statsmodels.sandbox.stats.runs import runstest_1samp

import polars_tsmetrics as tsm

Y, RNG = tsm.actual("y"), np.random.default_rng(0)
CHANCES, OUTCOMES = RNG.dirichlet(np.ones(3), 50), RNG.integers(0, 3, 50)


@pytest.mark.parametrize("labels", [["down", "flat", "up"], [-1, 0, 1]])
def test_rps_and_log_score(labels):
    frame = pl.DataFrame(CHANCES, list("abc")).with_columns(y=pl.Series(labels).gather(OUTCOMES))
    given = dict(zip(labels, "abc", strict=True))
    right = scoringrules.rps_score(OUTCOMES + 1, CHANCES).mean(), log_loss(OUTCOMES, CHANCES)
    assert frame.select(Y.rps(given), Y.log_score(given)).row(0) == approx(right)
    assert frame.with_columns(pl.col("a") / 2).select(Y.rps(given), Y.log_score(given)).row(0) == (
        None,
        None,
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Y.rps({"a": 0.5, "b": 0.4}), "add up to 1"),
        (lambda: Y.log_score({"a": -0.5, "b": 1.5}), "0 or more"),
        (lambda: Y.cost("f", over=-1, under=1), "over must be 0 or more"),
        (lambda: Y.nmae("f", capacity=-5), "capacity must be 0 or more"),
    ],
)
def test_bad_numbers_raise(call, message):
    with pytest.raises(ValueError, match=message):
        call()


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


def test_probabilities_may_be_rounded_to_two_decimals():
    rows = pl.DataFrame({"y": ["a"], "p": 0.33, "q": 0.3})
    scores = [rows.select(tsm.actual("y").rps(dict.fromkeys("abc", p))).item() for p in "pq"]
    assert scores == [pytest.approx(0.67**2 + 0.34**2), None]
