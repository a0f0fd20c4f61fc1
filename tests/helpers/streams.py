"""Made-up daily errors of mean 0 and a spread near 1, and a look at them every night."""

from datetime import date, timedelta

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

START = date(2024, 1, 1)
PAST, YEAR, CHANGE = 120, 365, 180


def recurring(shocks, memory):
    values = shocks.copy()
    for day in range(1, shocks.shape[1]):
        values[:, day] = memory * values[:, day - 1] + np.sqrt(1 - memory**2) * shocks[:, day]
    return values


def clustered(shocks):
    """GARCH(1, 1)."""
    values, variance = shocks.copy(), 1.0
    for day in range(shocks.shape[1]):
        values[:, day] *= np.sqrt(variance)
        variance = 0.1 + 0.1 * values[:, day] ** 2 + 0.8 * variance
    return values


SPREADS = [0.55, 0.55, 0.65, 0.75, 0.9, 1.65, 1.4]
KINDS = {
    "normal": lambda z, _: z,
    "larger at weekends": lambda z, _: z * np.resize(SPREADS, z.shape[1]),
    "of a seasonal naive forecast": lambda z, _: (z - np.roll(z, 7, axis=1)) / np.sqrt(2),
    "seven steps ahead on a random walk": lambda z, _: (
        sum(np.roll(z, k, axis=1) for k in range(7)) / np.sqrt(7)
    ),
    "heavy tails": lambda z, rng: rng.standard_t(3, z.shape) / 1.3,
    "AR(1) of 0.5": lambda z, _: recurring(z, 0.5),
    "counts of mean 0.3": lambda z, rng: (0.3 - rng.poisson(0.3, z.shape)) / np.sqrt(0.3),
    "AR(1) of 0.8": lambda z, _: recurring(z, 0.8),
    "GARCH": lambda z, _: clustered(z),
}
CHANGES = {
    "errors double": lambda e: 2 * e,
    "a bias of one s.d.": lambda e: e + 1,
    "ten times the error": lambda e: 10 * e,
}


def errors(kind, n_streams, seed=0):
    rng = np.random.default_rng(seed)
    return KINDS[kind](rng.normal(size=(n_streams, 50 + PAST + YEAR)), rng)[:, 50:]


def changed(name, n_streams):
    streams = errors("normal", n_streams, seed=1)
    streams[:, CHANGE:] = CHANGES[name](streams[:, CHANGE:])
    return streams


def log_of(y, f, fold=1):
    """A series for each row of the arrays, in folds of so many days."""
    y, f = np.broadcast_arrays(y, f)
    ids, day = np.indices(y.shape).reshape(2, -1)
    rows = {"unique_id": ids, "ds": day, "cutoff": day // fold * fold - 1}
    rows = pl.DataFrame(rows | {"y": y.ravel(), "f": f.ravel()})
    return rows.with_columns(
        pl.duration(days=name).add(START).alias(name) for name in ("ds", "cutoff")
    )


def nightly(log, metric="mae", nights=range(PAST, PAST + YEAR)):
    """For each kind of alarm: series by nights, as `drift` raises them."""
    bt = tsm.Backtest(log)
    found = {"error": [], "bias": []}
    for night in nights:
        so_far = bt.filter(pl.col("ds") <= START + timedelta(night))
        table = so_far.drift(metric, by="unique_id").sort("unique_id")
        for kind, alarms in found.items():
            alarms.append(table.filter(kind=kind)["alarm"].fill_null(False))
    return {kind: np.column_stack(alarms) for kind, alarms in found.items()}


def sales(kind, n_streams):
    """A log whose WAPE does not change, and the nights of a year to look at it."""
    rng = np.random.default_rng(0)
    nights = range(PAST, PAST + YEAR)
    if kind == "counts of mean 0.3":
        return log_of(rng.poisson(0.3, (n_streams, PAST + YEAR)), 0.3), nights
    if kind == "sales that grow 30% a year":
        level = 100 * 1.3 ** (np.arange(PAST + YEAR) / YEAR)
        return log_of(level * rng.normal(1, 0.1, (n_streams, len(level))), level), nights
    walks = rng.normal(size=(n_streams, 54, 28)).cumsum(axis=2).reshape(n_streams, -1)
    return log_of(100 + walks, 100, fold=28), range(40 * 28, 40 * 28 + YEAR)


SALES = ["counts of mean 0.3", "sales that grow 30% a year", "28-day folds that do not overlap"]


def delay(alarms):
    """The median number of days from a change to the first alarm, for nights that start with it."""
    return np.median(np.where(alarms.any(axis=1), alarms.argmax(axis=1) + 1, np.inf))
