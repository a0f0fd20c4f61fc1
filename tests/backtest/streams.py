"""Made-up daily errors of mean 0 and a spread near 1, and a look at them every night."""

import numpy as np

from polars_tsmetrics._inference.alarms import find_shifts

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


def nightly(streams, kind, nights=range(PAST, PAST + YEAR)):
    """Streams by nights: the alarms of one kind, as `drift` raises them on `mae`."""
    values = streams if kind == "bias" else np.sqrt(np.abs(streams))
    found = (
        find_shifts(values[:, : night + 1], YEAR, rises_only=kind == "error") for night in nights
    )
    return np.column_stack(
        [(np.abs(s.strength) if kind == "bias" else s.strength) > 1 for s in found]
    )


def delay(alarms):
    """The median number of days from a change to the first alarm, for nights that start with it."""
    return np.median(np.where(alarms.any(axis=1), alarms.argmax(axis=1) + 1, np.inf))
