from itertools import groupby
from math import nan

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

import polars_tsmetrics as tsm

from ..helpers.checks import close, value, values
from ..helpers.oracle import counter, missing

Y = tsm.actual("y")


def test_a_flat_row_is_not_a_hit():
    assert values(Y.winning_streak("f"), y=[1, 0, 1], f=[1, 0, 1]) == [1, 0, 1]


def test_a_missing_row_neither_breaks_nor_extends():
    assert values(Y.winning_streak("f"), y=[1, 1, nan, 1], f=[1] * 4) == [1, 2, None, 3]


def test_summaries():
    hits = [True, True, True, False, True]
    summaries = Y.mean_streak(), Y.longest_streak(), Y.mean_run_length()
    assert [value(summary, y=hits) for summary in summaries] == [1.4, 3, 2]
    assert [value(summary, y=[None]) for summary in summaries] == [None] * 3
    assert [value(summary, y=[False]) for summary in summaries] == [0, 0, None]


def test_a_summary_alone_in_a_streaming_group_by():
    frame = pl.LazyFrame({"g": 1, "y": [1, 1, -1], "f": 1})
    assert frame.group_by("g").agg(Y.mean_streak("f")).collect().row(0) == (1, 1)


def test_streaks_can_be_subtracted():
    assert values(Y.winning_streak("f") - Y.losing_streak("f"), y=[1, 1], f=[1, -1]) == [1, -1]


cell = st.sampled_from([None, nan, -1.0, 0.0, 1.0, 2.0, 2.0])


@given(st.lists(st.tuples(st.booleans(), cell, cell, cell), min_size=1, max_size=40))
def test_agrees_with_a_loop_per_group(rows):
    schema = {"g": pl.Boolean, "y": pl.Float64, "f": pl.Float64, "r": pl.Float64}
    frame = pl.LazyFrame(rows, schema, orient="row")
    names = ["winning_streak", "losing_streak", "mean_streak", "longest_streak", "mean_run_length"]
    metrics = [getattr(Y, name)("f", reference="r") for name in names]
    for engine in ("in-memory", "streaming"):
        spread = frame.with_columns(m.over("g") for m in metrics).collect(engine=engine)
        for group, *ours in frame.group_by("g").agg(metrics).collect(engine=engine).rows():
            hits = [
                None if any(map(missing, (y, f, r))) else (y - r) * (f - r) > 0
                for g, y, f, r in rows
                if g == group
            ]
            wins = [count for count in counter(hits) if count is not None]
            runs = [len(list(run)) for hit, run in groupby(h for h in hits if h is not None) if hit]
            right = [
                counter(hits),
                counter([None if hit is None else not hit for hit in hits]),
                sum(wins) / len(wins) if wins else None,
                max(wins, default=None),
                sum(runs) / len(runs) if runs else None,
            ]
            assert ours == close(right)
            assert spread.filter(g=group)["winning_streak"].to_list() == right[0]
