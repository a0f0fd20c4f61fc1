"""The weights of a blend that have had the least squared error so far."""

from collections.abc import Sequence

import numpy as np

from ..._util.arrays import Floats
from .known import KnownActuals

# Makes the weights unique where models are alike, and is too small to matter otherwise.
_RIDGE = 1e-9
_FULL_SWAPS = 4


def fitted_weights(known: KnownActuals, forecasts: Sequence[Floats], y: Floats) -> Floats:
    """For each model and row: a weight of 0 or more."""
    # The others' mean stands in for an absent model. It adds no blend that they could not make.
    mean = np.nansum(forecasts, axis=0) / np.sum(~np.isnan(forecasts), axis=0)
    forecasts = [np.where(np.isnan(values), mean, values) for values in forecasts]
    is_evidence = np.isfinite(mean - y)
    errors = [np.where(is_evidence, values - y, 0) for values in forecasts]
    n = len(errors)
    rows, columns = np.triu_indices(n)
    products = known.sums(errors[i] * errors[j] for i, j in zip(rows, columns, strict=True))
    gram = np.zeros((products.shape[1], n, n))
    gram[:, rows, columns] = gram[:, columns, rows] = products.T
    size = np.trace(gram, axis1=1, axis2=2)
    learns = (size > 0) & np.isfinite(size)
    weights = np.ones((len(gram), n))
    scaled = gram[learns] / size[learns, None, None]
    weights[learns] = _nonnegative_solutions(scaled + _RIDGE * np.eye(n))
    return weights.T.take(known.moment, axis=1)


def _nonnegative_solutions(gram: Floats) -> Floats:
    """For each matrix G, the v of 0 or more with the least `v'Gv / 2 - sum(v)`.

    Scaled to add up to 1, that v has the least `v'Gv`. The method is block principal pivoting:
    guess which entries are above 0, solve for those, and swap the guesses that were wrong.
    """
    n = gram.shape[-1]
    solutions = np.zeros(gram.shape[:2])
    is_free = np.ones(gram.shape[:2], bool)
    left = np.arange(len(gram))
    for turn in range(_FULL_SWAPS + 10 * n):
        free = is_free[left]
        own = gram[left]
        system = np.where(free[:, :, None] & free[:, None, :], own, np.eye(n))
        solutions[left] = found = np.linalg.solve(system, free[..., None].astype(float))[..., 0]
        is_wrong = np.where(free, found < 0, np.einsum("kij,kj->ki", own, found) < 1 - 1e-6)
        if turn >= _FULL_SWAPS:
            # Swap only the first wrong weight per turn, so that the search cannot cycle.
            is_wrong &= is_wrong.cumsum(axis=1) == 1
        is_free[left] ^= is_wrong
        if len(left := left[is_wrong.any(axis=1)]) == 0:
            break
    return solutions.clip(0)
