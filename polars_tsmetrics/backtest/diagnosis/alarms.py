"""The rule behind drift alarms: have a stream's last values risen, by a margin and beyond luck?

A stream has a value per period. A window of its last values is compared with its reference, which
is the stretch before that window. Arrays have a row per stream, with the latest value first, and
with NaN beyond the stream's start.
"""

from typing import Literal, TypeAlias

import numpy as np

from ..._util.arrays import Flags, Floats, Integers, quietly

Kind: TypeAlias = Literal["error", "bias", "missing"]
WEEK = 7
LONGEST_WINDOW = 182
_SHORTEST_REFERENCE = 10
FEWEST_PERIODS = WEEK + _SHORTEST_REFERENCE
# The chance of a false alarm in one window on one night.
_LEVEL = 1e-4


@quietly
def find_rises(streams: Floats, volumes: Floats, kind: Kind, margin: float) -> Integers:
    """For each stream: how many of its last values have risen, or 0 for no alarm.

    `volumes` say how large each value could be expected to be, as the actuals grow and shrink.
    """
    # An infinite value counts as a very large one.
    streams = streams.clip(-1e100, 1e100)
    # The root of an error is nearly normal. A bias can rise to either side.
    sides = [streams, -streams] if kind == "bias" else [streams]
    if kind == "error":
        sides = [_root(streams)]
        volumes = _root(volumes)
    room = np.minimum((~np.isnan(streams)).sum(axis=1) - _SHORTEST_REFERENCE, LONGEST_WINDOW)
    lengths = np.zeros(len(streams), int)
    for values in sides:
        evidence = _evidence(values, room)
        likeliest = WEEK + evidence[:, WEEK - 1 :].argmax(axis=1)
        for window in (np.minimum(WEEK, room), np.minimum(3 * WEEK, room), likeliest):
            has_risen = _has_risen(values, volumes, window, kind, margin)
            lengths = np.where(has_risen, evidence.argmax(axis=1) + 1, lengths)
    return lengths


def _root(values: Floats) -> Floats:
    return np.asarray(np.sign(values) * np.sqrt(np.abs(values)))


def _evidence(values: Floats, room: Integers) -> Floats:
    """For each number of last values, from 1: how much they look like one rise."""
    n = (~np.isnan(values)).sum(axis=1, keepdims=True)
    ordered = np.sort(values, axis=1)
    tamed = values.clip(ordered[:, [2]], np.take_along_axis(ordered, n - 3, axis=1))
    latest = tamed[:, : room.max()]
    sums = np.cumsum(latest - np.nansum(tamed, axis=1, keepdims=True) / n, axis=1)
    lengths = np.arange(1, room.max() + 1)
    return np.where(lengths <= room[:, None], sums / np.sqrt(lengths * (n - lengths)), -np.inf)


def _has_risen(
    values: Floats, volumes: Floats, window: Integers, kind: Kind, margin: float
) -> Flags:
    from scipy import special

    age = np.arange(values.shape[1])
    in_window = age < window[:, None]
    in_reference = ~in_window & (age < window[:, None] + LONGEST_WINDOW) & ~np.isnan(values)
    n = in_reference.sum(axis=1)

    # One wild value in the reference must not hide a later rise.
    reference = np.where(in_reference, values, 0)
    place = -1 - np.maximum(np.round(0.025 * n).astype(int), 1)
    fence = 2 * np.take_along_axis(np.sort(np.abs(reference), axis=1), place[:, None], axis=1)
    reference = reference.clip(-fence, fence)
    usual = reference.sum(axis=1) / n
    deviations = (reference - usual[:, None]) * in_reference
    variance = (deviations**2).sum(axis=1) / n + 1e-300
    memory = (deviations[:, 1:] * deviations[:, :-1]).sum(axis=1) / n / variance
    memory = (memory + 1 / n).clip(0, 0.95)
    error = np.sqrt(variance * (_variance_of_mean(memory, window) + _variance_of_mean(memory, n)))
    # Errors with a memory come in spells, which a t distribution makes too rare.
    limits = -special.stdtrit(np.maximum(np.arange(LONGEST_WINDOW + 1) / 2.5, 4), _LEVEL)
    luck = error * limits[n] * (1 + memory / 2)

    # One wild value in the window must not raise an alarm.
    latest = np.where(in_window, values, -np.inf)[:, : window.max()]
    latest = np.minimum(latest, np.partition(latest, -2, axis=1)[:, [-2]])
    after = latest.mean(axis=1, where=in_window[:, : window.max()])
    has_recovered = latest[:, :WEEK].mean(axis=1) <= usual + (after - usual) / 4

    growth = volumes.mean(axis=1, where=in_window) / volumes.mean(axis=1, where=in_reference)
    pace = np.fmax(growth, 1)
    if kind == "error":
        allowed = usual * np.sqrt(1 + margin)
        limit = np.maximum(allowed + luck, allowed * pace)
    elif kind == "bias":
        # A bias that only shrinks towards 0 is no fault.
        allowed = np.maximum(usual, 0) + margin * np.abs(reference).sum(axis=1) / n
        limit = (allowed + luck) * pace
    else:
        # However much the share has swung, 21 periods without any forecast are no luck.
        most = np.where(window >= 3 * WEEK, 1 - 1e-9, np.inf)
        limit = np.minimum(usual + margin * (1 - usual) + luck, most)
    return np.asarray((after > limit) & ~has_recovered)


def _variance_of_mean(memory: Floats, n: Integers) -> Floats:
    """Of `n` values of an AR(1) process, as a share of the variance of one."""
    lasting = (1 + memory) / (1 - memory) - 2 * memory * (1 - memory**n) / n / (1 - memory) ** 2
    return np.asarray(lasting / n)
