"""A colour for each model, which its place in the frame alone decides."""

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np

# Okabe and Ito's colours without the faint yellow, then six that also show on black and on white.
PALETTE = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9",
    "#8a5cd0", "#9c6b3f", "#8fa31e", "#e0315b", "#12b5b0", "#7f8fd9",
)  # fmt: skip
_LUMINANCE, _DARKEST, _LIGHTEST = (0.2126, 0.7152, 0.0722), 0.12, 0.36
# The eye tells greens apart best.
_SENSITIVITY = (2, 4, 3)


def colours(names: Sequence[str]) -> dict[str, str]:
    return dict(zip(names, _palette(len(names)), strict=True))


@cache
def _palette(n: int) -> list[str]:
    """Past `PALETTE`, each is the colour furthest from all before it that shows in both themes."""
    chosen = list(PALETTE[:n])
    if n <= len(PALETTE):
        return chosen
    grid = np.array(list(product(range(17, 240, 17), repeat=3)))
    light = (grid / 255) ** 2.2 @ _LUMINANCE
    grid = grid[(light > _DARKEST) & (light < _LIGHTEST) & (np.ptp(grid, axis=1) > 60)]
    nearest = np.full(len(grid), np.inf)
    for place in range(n):
        if place == len(chosen):
            chosen.append("#" + bytes(grid[nearest.argmax()].tolist()).hex())
        distance = (grid - list(bytes.fromhex(chosen[place][1:]))) ** 2 @ _SENSITIVITY
        nearest = np.minimum(nearest, distance)
    return chosen
