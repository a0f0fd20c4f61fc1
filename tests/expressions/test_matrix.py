"""Every windowed metric × view × weighted or not × grouped or not × engine, against a loop."""

import polars as pl
import pytest

import polars_tsmetrics as tsm
from polars_tsmetrics._expr.view import CATALOGUE

from ..helpers import oracle
from ..helpers.checks import close
from ..helpers.views import FRAME, GROUPS, VIEWS

WINDOWED = [name for name, entry in CATALOGUE.items() if entry.windows]
ALONE = {group: rows.lazy() for (group,), rows in FRAME.group_by("g")}


def expected(name, view, rows, weighted):
    _, window, min_samples = VIEWS[view]
    rows = [
        {
            **row,
            "weight": row["w"] if weighted else 1,
            "y_2_before": rows[i - 2]["y"] if i > 1 else None,
        }
        for i, row in enumerate(rows)
    ]
    if window is None:
        return [oracle.score(name, rows)] * len(rows)
    return [oracle.score(name, window(rows, i), min_samples) for i in range(len(rows))]


def test_every_windowed_metric_has_a_loop():
    assert set(oracle.CASES) == set(WINDOWED)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    ("name", "weighted"),
    [(n, w) for n in WINDOWED for w in (False, True) if CATALOGUE[n].weights or not w],
)
def test_agrees_with_the_loop(name, weighted, view):
    case, y = oracle.CASES[name], VIEWS[view][0](tsm.actual("y"))
    metric = getattr(y.weighted("w") if weighted else y, name)(*case.args, **case.options).alias(
        "m"
    )
    right = {rows[0]["g"]: expected(name, view, rows, weighted) for rows in GROUPS}
    assert any(value is not None for values in right.values() for value in values)
    right = close(right)

    over, grouped = (
        FRAME.lazy().with_columns(metric.over("g")),
        FRAME.lazy().group_by("g").agg(metric),
    )
    each = {group: rows.with_columns(metric) for group, rows in ALONE.items()}
    for engine in ("in-memory", "streaming"):
        spread = over.collect(engine=engine)
        spread = spread.select("g", "m").rows_by_key("g")
        gathered = dict(grouped.collect(engine=engine).rows())
        for group, values in right.items():
            # The streaming engine takes long to start, so it gets only the largest group alone.
            if engine == "in-memory" or group == "positive":
                assert each[group].collect(engine=engine)["m"].to_list() == values, (engine, group)
            assert [value for (value,) in spread[group]] == values, (engine, group)
            per_row = [gathered[group]] * len(values) if view == "whole" else gathered[group]
            assert per_row == values, (engine, group)


@pytest.mark.parametrize("name", WINDOWED)
def test_agrees_with_the_loop_in_overlapping_dynamic_groups(name, engine):
    case, rows = oracle.CASES[name], GROUPS[1]
    metric = getattr(tsm.actual("y"), name)(*case.args, **case.options)
    scores = (
        pl.LazyFrame(rows)
        .with_row_index("i")
        .cast({"i": pl.Int64})
        .group_by_dynamic("i", every="4i", period="8i")
        .agg(metric)
        .collect(engine=engine)
    )
    right = [expected(name, "whole", rows[start : start + 8], False)[0] for start in scores["i"]]
    assert scores[name].to_list() == close(right)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", WINDOWED)
def test_no_rows(name, view, engine):
    case = oracle.CASES[name]
    metric = getattr(VIEWS[view][0](tsm.actual("y")), name)(*case.args, **case.options)
    scores = FRAME.clear().lazy().select(metric).collect(engine=engine).to_series().to_list()
    assert scores == ([] if view != "whole" else [0] if name == "count" else [None])


@pytest.mark.parametrize("view", sorted(set(VIEWS) - {"whole"}))
@pytest.mark.parametrize(("name", "weighted"), [("mae", False), ("r2", False), ("r2", True)])
def test_a_window_can_be_reduced_again(name, weighted, view, engine):
    y = VIEWS[view][0](tsm.actual("y"))
    largest = getattr(y.weighted("w") if weighted else y, name)("f").max().alias("m")
    right = max(value for value in expected(name, view, GROUPS[0], weighted) if value is not None)
    for query in (
        FRAME.lazy().group_by("g").agg(largest),
        FRAME.lazy().select("g", largest.over("g")),
    ):
        assert query.collect(engine=engine).filter(g="positive")["m"][0] == close(right)
