"""The rule behind drift alarms: do a stream's last values stand out from those just before them?

A stream has a value per period. Each window of its last values is tested against its reference,
which is the stretch before that window.
"""

from dataclasses import dataclass

import numpy as np

from ..._util.arrays import Floats, Integers, blocks, quietly

LONGEST_WINDOW = 182
_WEEK = 7
_SHORTEST_REFERENCE = 20
# 5% a year, divided among the looks that a year has room for. Windows of similar length count once.
_LEVEL = 0.05 / (2 * sum(365 / window for window in (7, 14, 28, 56, 112, 182)))
# In standard deviations. One wild period must neither raise an alarm nor hide later ones.
_CLIP = 2.0
# Large errors come in spells, which skews their mean. This is the skew added per unit of memory.
_SPELLS = 4.5
# A rise is over once the latest values sum to this many standard deviations of evidence against it.
_RECOVERY = 7.0
# However noisy the errors, a mean above `_GROSS_GROWTH` times their usual size over the last
# `_GROSS_WINDOW` periods is an alarm.
_GROSS_GROWTH = 3.0
_GROSS_WINDOW = 21
_LEAD_IN = 56
_STREAMS_AT_ONCE = 250


@dataclass(frozen=True, eq=False)
class Shifts:
    """For each stream, in the window that speaks most for a change."""

    strength: Floats
    """Above 1 is an alarm. NaN if the stream is too short."""
    length: Integers
    """How many of the last values the change covers."""


@quietly
def find_shifts(streams: Floats, *, is_bias: bool) -> Shifts:
    """`streams` has a row per stream, which ends with its latest value and may start with NaN.

    An error counts if it rises. A bias counts if it moves away from 0, to either side.
    """
    from scipy import special

    signs = (1, -1) if is_bias else (1,)
    # Neighbouring values are not independent, so it takes several for a degree of freedom.
    limits = -special.stdtrit(np.arange(LONGEST_WINDOW + 1) / 2.5, _LEVEL)
    # An infinite value counts as a very large one. The root of an error's size is nearly normal.
    values = streams.clip(-1e100, 1e100)
    streams = values if is_bias else np.sign(values) * np.sqrt(np.abs(values))
    strength = np.full(len(streams), np.nan)
    length = np.full(len(streams), _WEEK)
    longest = min(LONGEST_WINDOW, streams.shape[1] - _SHORTEST_REFERENCE)
    for rows in blocks(len(streams), _STREAMS_AT_ONCE):
        for window in range(_WEEK, longest + 1, _WEEK):
            reference = _Reference(streams[rows, -window - LONGEST_WINDOW : -window])
            for sign in signs:
                # The change may have begun some weeks before the window that shows it best.
                z = reference.standardised(
                    streams[rows, -window - _LEAD_IN :], sign, is_bias=is_bias
                )
                statistic = reference.test(z[:, -window:], sign, is_bias=is_bias)
                found = statistic / limits[reference.n]
                if window == _GROSS_WINDOW:
                    found = np.maximum(found, _growth(sign * values[rows]) / _GROSS_GROWTH)
                is_stronger = (found > 1) & ~(found <= strength[rows])
                length[rows][is_stronger] = _onsets(z[is_stronger])
                strength[rows] = np.fmax(strength[rows], found)
    return Shifts(strength, length)


def _onsets(z: Floats) -> Integers:
    """How many of the last values fit best as one shift. Large values say most about its start."""
    sums = np.nancumsum(z[:, ::-1].clip(-2 * _CLIP, 2 * _CLIP), axis=1)
    return np.asarray((sums / np.sqrt(np.arange(1, z.shape[1] + 1))).argmax(axis=1) + 1)


def _growth(values: Floats) -> Floats:
    """The last window's mean as a multiple of its reference's size. No one value decides either."""
    reference = _tamed(values[:, -_GROSS_WINDOW - LONGEST_WINDOW : -_GROSS_WINDOW])
    usual = np.nansum(np.abs(reference), axis=1) / (~np.isnan(reference)).sum(axis=1)
    most = 3 * _GROSS_GROWTH
    multiples = (values[:, -_GROSS_WINDOW:] / usual[:, None]).clip(-most, most)
    return np.where(usual > 0, multiples.mean(axis=1), 0)


def _tamed(values: Floats) -> Floats:
    """Each row clipped to its 2.5% and 97.5% quantiles, which leave out its extremes at least."""
    n = (~np.isnan(values)).sum(axis=1, keepdims=True)
    tail = np.maximum(np.round(0.025 * (n - 1)).astype(int), 1)
    ordered = np.sort(values)
    low, high = (np.take_along_axis(ordered, at, 1) for at in (tail, n - 1 - tail))
    return values.clip(low, high)


class _Reference:
    """What is usual for each of some streams."""

    def __init__(self, values: Floats) -> None:
        has_value = ~np.isnan(values)
        self.n = n = has_value.sum(axis=1)
        tamed = np.where(has_value, _tamed(values), 0)
        self._mean = tamed.sum(axis=1) / n
        deviations = (tamed - self._mean[:, None]) * has_value
        # A stream that is constant but for rounding has not changed.
        least = 1e-6 * np.abs(self._mean) + 1e-150
        self._spread = np.maximum(np.sqrt(_sums(deviations, deviations) / n), least)

        z = np.where(has_value, self.standardised(values, 1, is_bias=False).clip(-_CLIP, _CLIP), 0)
        self._centre = z.sum(axis=1) / n
        z = (z - self._centre[:, None]) * has_value
        # Without the floor, one odd value after a constant stretch would be certain proof.
        self._variance = np.maximum(_sums(z, z) / n, 0.5)
        self._skew = _sums(z * z, z) / n / self._variance**1.5
        next_period, next_week = (
            _sums(z[:, lag:], z[:, :-lag]) / n / self._variance + 1 / n for lag in (1, _WEEK)
        )
        self._memory = next_period.clip(0, 0.95)
        self._echo = np.maximum(next_week - self._memory**_WEEK, 0)

    def standardised(self, values: Floats, sign: int, *, is_bias: bool) -> Floats:
        """In standard deviations from the usual value, to the side of the sign."""
        usual = self._mean
        if is_bias:
            # A bias that only shrinks towards 0 is no fault.
            usual = sign * np.maximum(sign * usual, 0)
        return np.asarray((values - usual[:, None]) / (sign * self._spread[:, None]))

    def test(self, z: Floats, sign: int, *, is_bias: bool) -> Floats:
        """The t statistic of a shift, for a window that was standardised with this sign."""
        z = z.clip(-_CLIP, _CLIP) - sign * self._centre[:, None]
        gap = z.mean(axis=1)
        # Errors that only grow in size, as with sales, would otherwise pass for a bias.
        variance = np.maximum(self._variance, z.var(axis=1)) if is_bias else self._variance
        of_window = self._variance_of_mean(z.shape[1])
        t = gap / np.sqrt(variance * of_window + self._variance * self._variance_of_mean(self.n))

        # Wilson and Hilferty's cube root: a mean of few skewed values has a long tail on that side.
        skew = np.maximum(sign * self._skew, 0) + (0 if is_bias else _SPELLS * self._memory)
        skew = (skew + 1e-6) * np.sqrt(of_window)
        t = 6 / skew * (np.cbrt(1 + skew * t.clip(0) / 2) - 1) + skew / 6

        # Going back from the latest value, this sum rises as long as the values fit the shift.
        evidence = np.cumsum(z[:, ::-1] - gap[:, None] / 2, axis=1)
        t = np.where(evidence.min(axis=1) < -_RECOVERY, 0, t)
        return np.where(self.n >= _SHORTEST_REFERENCE, t, np.nan)

    def _variance_of_mean(self, n: int | Integers) -> Floats:
        """As a share of one value's variance: for AR(1), with an echo a week later."""
        memory = self._memory
        lasting = (1 + memory) / (1 - memory) - 2 * memory * (1 - memory**n) / n / (1 - memory) ** 2
        return np.asarray((lasting + 2 * self._echo * (1 - _WEEK / n)) / n)


def _sums(a: Floats, b: Floats) -> Floats:
    """Of the products in each row."""
    return np.asarray(np.einsum("ij,ij->i", a, b))
