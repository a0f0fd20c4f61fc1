"""The rule behind drift alarms: do a stream's last values stand out from all those before them?"""

import itertools
from dataclasses import dataclass

import numpy as np

from .._arrays import Flags, Floats, Integers, blocks, quietly

# The long ones lie closer, since a change that is between two of them is harder to see.
WINDOWS = np.array([7, 14, 28, 42, 56, 84, 112])
SHORTEST_PAST = 20
_A_YEARS_FALSE_ALARMS = 0.05
# In standard deviations. One wild day must neither raise an alarm nor hide later ones.
_CLIP = 2.0
_WEEK = 7
# Sizes that last come in spells, which skew their mean upwards by so much per unit of memory.
_SPELLS = 3.0
_BLOCK_VALUES = 200_000


@dataclass(frozen=True, eq=False)
class Shifts:
    """For each stream, in the window that speaks most for a change."""

    strength: Floats
    """Its size over the limit for an alarm, with its sign. NaN with too short a past."""
    window: Integers


@quietly
def find_shifts(streams: Floats, per_year: float, *, rises_only: bool) -> Shifts:
    """A row per stream, ending with its latest value and starting with NaN if it is shorter."""
    from scipy import special

    # A window moves on by its own length before it is a new look, but nobody looks twice a night.
    level = _A_YEARS_FALSE_ALARMS / (2 * (per_year / WINDOWS).sum()) / (1 if rises_only else 2)
    limits = -special.stdtrit(np.maximum(np.arange(streams.shape[1] + 1), 1) / 3, level)

    def of_block(rows: slice) -> Floats:
        statistic, n_past = _statistics(streams[rows], _SPELLS * rises_only)
        return np.asarray(statistic / limits[n_past])

    found = np.concatenate(
        [of_block(rows) for rows in blocks(len(streams), _BLOCK_VALUES // streams.shape[1])]
    )
    best = np.nan_to_num(found if rises_only else np.abs(found), nan=-np.inf).argmax(axis=1)
    return Shifts(found[np.arange(len(found)), best], WINDOWS[best])


@quietly
def onsets(streams: Floats, signs: Floats) -> Integers:
    """For each stream: how many of its last values fit best as shifted that way."""
    z, has = _clipped(streams)
    n = has.sum(axis=1, keepdims=True)
    lengths = np.arange(1, min(2 * WINDOWS[-1], z.shape[1]) + 1)
    excess = (
        z[:, ::-1][:, : len(lengths)].cumsum(axis=1) - lengths * z.sum(axis=1, keepdims=True) / n
    )
    fit = signs[:, None] * excess / np.sqrt(lengths * (n - lengths))
    return np.asarray(np.where(n - lengths >= SHORTEST_PAST, fit, -np.inf).argmax(axis=1) + 1)


def _clipped(streams: Floats) -> tuple[Floats, Flags]:
    """In standard deviations from the mean, both without the last days; 0 for no value."""
    has = ~np.isnan(streams)
    values = np.where(has, streams, 0)
    past = slice(0, -WINDOWS[0])
    n = has[:, past].sum(axis=1, keepdims=True)
    mean = values[:, past].sum(axis=1, keepdims=True) / n
    z = (values - mean) * has
    spread = np.sqrt(np.einsum("ij,ij->i", z[:, past], z[:, past])[:, None] / n)
    # A stream that is constant but for rounding has not changed.
    z /= np.maximum(spread, 1e-6 * np.abs(mean) + 1e-300)
    return z.clip(-_CLIP, _CLIP, out=z), has


def _statistics(streams: Floats, spells: float) -> tuple[Floats, Integers]:
    """Streams by windows: a t statistic of the window against its past, and how long that is."""
    z, has = _clipped(streams)
    m = np.maximum(has.sum(axis=1, keepdims=True) - WINDOWS, 0)
    edges = np.maximum(z.shape[1] - WINDOWS[::-1], 0)

    def past_sums(*factors: Floats) -> Floats:
        pattern = ",".join(["ij"] * len(factors)) + "->i"
        parts = [
            np.einsum(pattern, *(f[:, a:b] for f in factors))
            for a, b in itertools.pairwise([0, *edges])
        ]
        return np.asarray(np.cumsum(parts, axis=0)[::-1].T)

    total = past_sums(z)
    mean = total / m
    square = past_sums(z, z) / m
    variance = np.maximum(square - mean**2, 1e-4)
    skew = (past_sums(z, z, z) / m - 3 * mean * square + 2 * mean**3) / variance**1.5

    def correlation(lag: int) -> Floats:
        before = np.hstack([np.zeros((len(z), lag)), z])[:, : z.shape[1]]
        return np.asarray((past_sums(z, before) / m - mean**2) / variance + 1 / m)

    memory = correlation(1).clip(0, 0.95)
    weekly = np.maximum(correlation(_WEEK) - memory**_WEEK, 0)

    def of_mean(n: Floats) -> Floats:
        """The variance of a mean of n values over that of one: AR(1), and an echo a week later."""
        lasting = (1 + memory) / (1 - memory) - 2 * memory * (1 - memory**n) / n / (1 - memory) ** 2
        return np.asarray((lasting + 2 * weekly * (1 - _WEEK / n)) / n)

    gap = (z.sum(axis=1, keepdims=True) - total) / WINDOWS - mean
    statistic = gap / np.sqrt(variance * (of_mean(WINDOWS) + of_mean(m)))
    # Wilson and Hilferty's cube root: a mean of few skewed values has a long tail on that side.
    lean = (np.maximum(skew * np.sign(gap), 0) + spells * memory + 1e-6) * np.sqrt(of_mean(WINDOWS))
    statistic = np.sign(gap) * (
        6 / lean * (np.cbrt(1 + lean * np.abs(statistic) / 2) - 1) + lean / 6
    )
    return np.where(m >= np.maximum(SHORTEST_PAST, WINDOWS / 2), statistic, np.nan), m
