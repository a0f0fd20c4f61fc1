"""Inputs that are costly, random or at their limit."""

from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm
from polars_tsmetrics._expr.view import CATALOGUE

from ..helpers import oracle
from ..helpers.checks import close, value, values
from ..helpers.views import FRAME, VIEWS

Y = tsm.actual("y")


def test_an_input_is_computed_once():
    assert value(Y.mae(pl.col("y").shuffle()) > 0.49, y=[0, 1] * 50_000)


def test_windows_inside_one_another():
    column, frame = pl.col("y"), pl.DataFrame({"y": range(100)})
    stepwise = frame
    for _ in range(5):
        column = column.tsm.rolling(101, min_samples=1).mae(0)
        stepwise = stepwise.select(y=Y.rolling(101, min_samples=1).mae(0))
    assert_frame_equal(frame.select(y=column), stepwise)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", ["mae", "r2", "mdae", "wis", "count", "crps"])
def test_an_input_computed_once_scores_as_its_column(name, view, engine):
    def scores(actual):
        y, case = VIEWS[view][0](tsm.actual(actual)), oracle.CASES[name]
        y = y.weighted("w") if CATALOGUE[name].weights else y
        score, rows = getattr(y, name)(*case.args, **case.options), FRAME.lazy()
        queries = [rows.select(score.over("g")), rows.group_by("g").agg(score).sort("g")]
        queries += [rows.select(score), rows.clear().select(score)]
        return [query.collect(engine=engine) for query in queries]

    for ours, right in zip(scores(pl.col("y").reverse().reverse()), scores("y"), strict=True):
        assert_frame_equal(ours, right)


def test_words_among_the_arguments_are_no_columns():
    columns = {"y": [0, 0, 0, 0, 0], "a": [1, 2, 3, 6, 0], "b": [0, 0, 0, 0, 0]}
    test = value(Y.diebold_mariano(pl.col("a").shift(), "b", loss="absolute"), **columns)
    assert test["statistic"] == close(2.7774603, rel=1e-7)


def test_a_wrong_type_keeps_its_name():
    with pytest.raises(TypeError, match="column 'f' has type String"):
        value(Y.mae(pl.col("f").shift()), y=[1], f=["a"])


def test_a_period_beyond_nanoseconds():
    times = pl.Series([datetime(2024, 1, day) for day in (1, 2, 3)])
    metric, columns = Y.rolling("400y", by="t").mae("f"), {"y": [0] * 3, "f": [1, 2, 3]}
    assert values(metric, t=times, **columns) == [1, 1.5, 2]
    with pytest.raises(ValueError, match="nanoseconds"):
        values(metric, t=times.dt.cast_time_unit("ns"), **columns)


def test_the_largest_counts_give_nulls():
    most, columns = 2**31 - 1, {"y": [0, 0, 0], "f": [1, 2, 4]}
    for name in ("mae", "mdae", "r2", "max_error"):
        assert values(getattr(Y.rolling(most), name)("f"), **columns) == [None] * 3
    assert value(Y.naive_mae(most), **columns) is None
    assert value(Y.diebold_mariano("f", "y", horizon=most), **columns)["p_value"] is None
