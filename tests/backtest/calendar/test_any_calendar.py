"""On any calendar, with rows absent and in any order, horizons and scales are a plain loop's."""

import random

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_tsmetrics as tsm

from ...helpers.calendars import CALENDARS, LENGTH
from ...helpers.checks import close
from ...helpers.frames import shuffled

KEYS, METRICS = ["unique_id", "cutoff", "ds"], ["mase", "msse", "direction_accuracy"]


def random_history(rng, always):
    """Per series, the actual at each step that has a row. No step is absent from all series."""
    history = []
    for series in range(3):
        start, launch = rng.randrange(10) * bool(series), rng.randrange(20)
        kept = [t for t in range(start, LENGTH) if always[t] == series or rng.random() > 0.15]
        values = [None, 0.0, *(rng.uniform(1, 9) for _ in range(20))]
        history.append({t: rng.choice(values) if t > launch else 0.0 for t in kept})
    return history


def loop(past, cutoff, season, gaps):
    """The two scales and the last actual."""
    past = {t: y for t, y in past.items() if t <= cutoff}
    if gaps == "zero":
        past = {t: past.get(t, 0.0) for t in range(min(past), cutoff + 1)}
    start = min(t for t, y in past.items() if y)
    pairs = [(past[t], past.get(b)) for t in past if (b := t - season) >= start]
    misses = [abs(y - before) for y, before in pairs if None not in (y, before)]
    last = past[max(t for t, y in past.items() if y is not None)]
    return sum(misses) / len(misses), sum(m**2 for m in misses) / len(misses), last


@settings(max_examples=120)
@given(
    name=st.sampled_from(sorted(set(CALENDARS) - {"weekdays"})),
    seed=st.integers(0, 10**6),
    season=st.sampled_from([1, 2, 5, 7]),
    zeros=st.booleans(),
    lazy=st.booleans(),
)
def test_horizons_and_scales_follow_the_calendar(name, seed, season, zeros, lazy):
    rng, grid = random.Random(seed), CALENDARS[name]
    gaps = "zero" if zeros else "missing"
    history = random_history(rng, [rng.randrange(3) if t > 9 else 0 for t in range(LENGTH)])

    rows = []
    for cutoff in rng.sample(range(45, LENGTH - 6), rng.randint(1, 3)):
        for series, past in enumerate(history):
            scale, squared, last = loop(past, cutoff, season, gaps)
            for h in (h for h in range(1, 7) if rng.random() > 0.3):
                y = past.get(cutoff + h, 0.0 if gaps == "zero" else None)
                # A forecast that is right by a hair pins the last known actual down.
                f = last + (1e-6 if (y or 0) > last else -1e-6)
                right = (
                    (None,) * 3
                    if y is None
                    else (abs(f - y) / scale, (f - y) ** 2 / squared, int(y != last))
                )
                rows.append((series, cutoff, cutoff + h, y, f, (h, *right)))
    rows.sort()
    cv = pl.DataFrame([row[:-1] for row in rows], [*KEYS, "y", "f"], orient="row")
    past = [(series, t, y) for series in range(3) for t, y in history[series].items()]
    past = pl.DataFrame(past, ["unique_id", "ds", "y"], orient="row")
    cv, past = (
        shuffled(frame.with_columns(grid[frame[c]].alias(c) for c in times), seed)
        for frame, times in ((cv, ["cutoff", "ds"]), (past, ["ds"]))
    )

    cv, past = (cv.lazy(), past.lazy()) if lazy else (cv, past)
    bt = tsm.Backtest(cv, history=past, season_length=season, gaps=gaps)
    scores = bt.score(METRICS, [*KEYS, "horizon"]).lazy().collect()
    assert scores.select("horizon", *METRICS).rows() == close([row[-1] for row in rows])
