from datetime import timedelta
from itertools import pairwise
from math import inf, nan

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_tsmetrics as tsm

from ..helpers.checks import close, value
from ..helpers.oracle import missing

LOSS = tsm.actual("loss")
BUMPY = [1, 0.4, 0.6, 0.3, 0.2]


@pytest.mark.parametrize(
    ("metric", "loss", "right"),
    [
        (LOSS.steps_to_reach(0.5), BUMPY, 2),
        (LOSS.steps_to_reach(0.1), BUMPY, None),
        (LOSS.steps_to_reach(2, higher_is_better=True), [1, nan, 2], 3),
        (LOSS.best_step(), BUMPY, 5),
        (LOSS.best_step(higher_is_better=True), [1, nan, 3, 3], 3),
        (LOSS.oscillation(), BUMPY, 2 / 3),
        (LOSS.oscillation(), [1, 2], None),
        (LOSS.steps_to_converge(), BUMPY, None),
        (LOSS.steps_to_converge(), [2, 2, 2], 1),
        (LOSS.steps_to_converge(), [1, inf, inf], None),
        (LOSS.convergence_rate(), [8, 4, 2, 1], 0.5),
        (LOSS.convergence_rate(floor=1), [9, None, 3, 2], 0.5),
        (LOSS.convergence_rate(), [8, 4, 0], None),
        (LOSS.convergence_rate(), [8], None),
    ],
)
def test_small_curves(metric, loss, right):
    assert value(metric, loss=loss) == close(right)


def test_steps_in_time_need_no_sorted_rows():
    curve = {"loss": [1, 9, 1, 3], "t": [timedelta(seconds=s) for s in (8, 1, 4, 2)]}
    assert value(LOSS.steps_to_reach(3, at="t"), **curve) == timedelta(seconds=2)
    assert value(LOSS.steps_to_converge(at="t"), **curve) == timedelta(seconds=4)
    assert value(LOSS.best_step(at="t"), **curve) == timedelta(seconds=4)


def by_loop(losses):
    curve = [(step, loss) for step, loss in enumerate(losses, 1) if not missing(loss)]
    if not curve:
        return [None] * 5
    steps, heights = zip(*curve, strict=True)
    band = 0.3 * abs(heights[0] - heights[-1])
    settled = [
        i for i in range(len(curve) - 1) if all(abs(h - heights[-1]) <= band for h in heights[i:])
    ]
    turns = [a * b < 0 for a, b in pairwise(np.diff(heights))]
    return [
        next((step for step, loss in curve if loss <= 2), None),
        steps[settled[0]] if settled else None,
        steps[heights.index(min(heights))],
        np.exp(np.polyfit(steps, np.log(heights), 1)[0]) if len(curve) > 1 else None,
        np.mean(turns) if turns else None,
    ]


curve = st.lists(st.sampled_from([None, nan, 1.0, 1.5, 2.0, 5.0, 9.0]), min_size=1, max_size=12)


@given(st.lists(curve, min_size=1, max_size=3))
def test_agrees_with_a_loop_per_run(curves):
    rows = [(run, loss) for run, losses in enumerate(curves) for loss in losses]
    frame = pl.LazyFrame(rows, {"run": pl.Int64, "loss": pl.Float64}, orient="row")
    metrics = [
        LOSS.steps_to_reach(2),
        LOSS.steps_to_converge(0.3),
        LOSS.best_step(),
        LOSS.convergence_rate(),
        LOSS.oscillation(),
    ]
    spread = frame.select("run", *(metric.over("run") for metric in metrics))
    for query in (frame.group_by("run").agg(metrics), spread):
        for engine in ("in-memory", "streaming"):
            for run, *ours in query.collect(engine=engine).rows():
                assert ours == close(by_loop(curves[run]))
