"""Choosing the rows of long lines that give the same picture as all of them."""

import math
from collections.abc import Sequence

import numpy as np

from ..._arrays import Floats, Integers

# Each level of detail has so many times the rows of the one before.
_FINER = 4


def levels_of_detail(lines: Sequence[Floats], streaks: Sequence[Floats], fewest: int) -> Integers:
    """Per row: the coarsest outline that needs it. Outline 0 has about `fewest` rows."""
    rows = np.arange(len(lines[0] if lines else streaks[0]))
    finest = math.ceil(math.log(len(rows) / fewest, _FINER))
    levels = np.full(len(rows), finest, np.int8)
    for level in reversed(range(finest)):
        smooth, stepped = ([line[rows] for line in each] for each in (lines, streaks))
        rows = rows[rows_to_keep(smooth, stepped, fewest * _FINER**level)]
        levels[rows] = level
    return levels


def rows_to_keep(lines: Sequence[Floats], streaks: Sequence[Floats], most: int) -> Integers:
    """About `most` rows: the highs and lows of each stretch, the gaps, and the ends of runs.

    All lines keep the same rows. NaN is a gap.
    """
    size = len(lines[0] if lines else streaks[0])
    stretch = -(-size // max(most // (2 * len(lines) + 4 * len(streaks) + 1), 1))
    kept = [np.array([0, size - 1])]
    for line in lines:
        kept += [_highest(line, stretch), _highest(-line, stretch)]
    for streak in streaks:
        peaks = _highest(streak, stretch)
        kept += [peaks, peaks + 1]
    patterns = {missing.tobytes(): missing for missing in map(np.isnan, [*lines, *streaks])}
    kept += [_gaps(missing, stretch) for missing in patterns.values()]
    rows = np.unique(np.clip(np.concatenate(kept), 0, size - 1))
    return _with_resets(rows, streaks) if streaks else rows


def _highest(line: Floats, stretch: int) -> Integers:
    padded = np.full(-(-len(line) // stretch) * stretch, -np.inf)
    np.fmax(line, -np.inf, out=padded[: len(line)])
    return np.asarray(padded.reshape(-1, stretch).argmax(axis=1) + np.arange(0, len(line), stretch))


def _gaps(missing: Integers, stretch: int) -> Integers:
    """The rows that make gaps show: all gaps or, if there are many, each stretch's longest."""
    starts, stops = np.flatnonzero(np.diff(missing, prepend=False, append=False)).reshape(-1, 2).T
    if len(starts) > len(missing) // stretch:
        order = np.lexsort((starts - stops, starts // stretch))
        longest = order[np.unique(starts[order] // stretch, return_index=True)[1]]
        starts, stops = starts[longest], stops[longest]
    return np.concatenate([starts - 1, starts, stops])


def _with_resets(rows: Integers, streaks: Sequence[Floats]) -> Integers:
    """Add rows until no two neighbours on a streak's line hide a loss between them."""
    losses = [np.flatnonzero(streak == 0) for streak in streaks]
    # A row on which many models lost mends many lines at once.
    many = np.asarray(np.sum([streak == 0 for streak in streaks], axis=0, dtype=np.int8))
    while True:
        added = []
        for streak, lost in zip(streaks, losses, strict=True):
            a, b = rows[:-1], rows[1:]
            first, stop = np.searchsorted(lost, a), np.searchsorted(lost, b)
            hides = (streak[a] > 0) & (streak[b] > 0) & (first < stop)
            tried = lost[np.minimum(first[hides, None] + np.arange(64), stop[hides, None] - 1)]
            added.append(tried[np.arange(len(tried)), many[tried].argmax(axis=1)])
            rows = np.union1d(rows, added[-1])
        if not any(map(len, added)):
            return rows
