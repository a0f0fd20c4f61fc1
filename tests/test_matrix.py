"""Every windowed metric × view × weighted or not × grouped or not × engine, against a loop."""

import math
import random
from datetime import date, timedelta

import polars as pl
import pytest

import polars_tsmetrics as tsm
from polars_tsmetrics._expr.view import CATALOGUE

from . import oracle
from .checks import close

WINDOWED = [name for name, entry in CATALOGUE.items() if entry.windows]
WEEK = timedelta(days=7)
# name: (the view, the rows that it sees from row i, how many must be present)
VIEWS = {
    "whole": (lambda y: y, None, 1),
    "rows": (lambda y: y.rolling(3), lambda rows, i: rows[max(i - 2, 0) : i + 1], 3),
    "partial rows": (
        lambda y: y.rolling(6, min_samples=2),
        lambda rows, i: rows[max(i - 5, 0) : i + 1],
        2,
    ),
    "long rows": (
        lambda y: y.rolling(130, min_samples=20),
        lambda rows, i: rows[max(i - 129, 0) : i + 1],
        20,
    ),
    "time": (
        lambda y: y.rolling("7d", by="ds"),
        lambda rows, i: [r for r in rows if rows[i]["ds"] - WEEK < r["ds"] <= rows[i]["ds"]],
        1,
    ),
    "expanding": (lambda y: y.expanding(min_samples=2), lambda rows, i: rows[: i + 1], 2),
}


def make_rows(group, size, *, signed=False, events=False, gaps=0.0, bad=0.0):
    rng = random.Random(group)

    def value():
        return rng.choice([0.0, 1.0, -2.0, rng.gauss(0, 3)]) if signed else rng.uniform(5, 9)

    rows = []
    for _ in range(size):
        y, centre = rng.choice([0.0, 1.0]) if events else value(), value()
        row = {
            "chance": 1.5 if rng.random() < bad else rng.random(),
            "y": y,
            "f": math.inf if rng.random() < bad else y if rng.random() < 0.2 else value(),
            "base": value(),
            "lo": centre + (2 if rng.random() < bad else -1),
            "hi": centre + rng.random(),
            "scale": rng.choice([0.0, -1.0]) if rng.random() < gaps else rng.uniform(0.5, 2),
            "sd": -1.0 if rng.random() < bad else rng.choice([0.0, 0.5, 2.0]),
            "w": -1.0 if rng.random() < bad else rng.choice([0.0, 1.0, rng.uniform(0, 4)]),
        }
        row = {
            k: rng.choice([None, math.nan]) if rng.random() < gaps else v for k, v in row.items()
        }
        draws = [math.nan if rng.random() < gaps else value() for _ in range(rng.randint(1, 5))]
        day = date(2024, 2, 1) + timedelta(days=rng.randrange(2 * size))
        rows.append({**row, "draws": None if rng.random() < gaps else draws, "ds": day, "g": group})
    return rows


GROUPS = [
    make_rows("positive", 140, gaps=0.03),
    make_rows("signed", 30, signed=True, gaps=0.06),
    make_rows("bad", 30, bad=0.08),
    make_rows("events", 26, events=True),
    make_rows("empty", 3, gaps=1),
    make_rows("single", 1),
]
# Groups take turns, so that no kernel can lean on their rows being side by side.
ROWS = [rows[i] for i in range(140) for rows in GROUPS if i < len(rows)]
FRAME = pl.DataFrame(ROWS)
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
