"""Scores of categories and costs, against other libraries."""

import numpy as np
import polars as pl
import pytest
import scoringrules
from pytest import approx
from sklearn.metrics import log_loss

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


def test_probabilities_may_be_rounded_to_two_decimals():
    rows = pl.DataFrame({"y": ["a"], "p": 0.33, "q": 0.3})
    scores = [rows.select(tsm.actual("y").rps(dict.fromkeys("abc", p))).item() for p in "pq"]
    assert scores == [pytest.approx(0.67**2 + 0.34**2), None]
