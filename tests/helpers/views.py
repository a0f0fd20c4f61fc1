"""One frame, and each view that a metric can take of it."""

import math
import random
from datetime import date, timedelta

import polars as pl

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
    "earlier times": (
        lambda y: y.rolling("7d", by="ds", closed="left"),
        lambda rows, i: [r for r in rows if rows[i]["ds"] - WEEK <= r["ds"] < rows[i]["ds"]],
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
