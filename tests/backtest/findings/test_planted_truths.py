"""The alarms, the gate and the summary find what was planted, and nothing else."""

import pytest

from ...helpers.planted import PLANTS, cells, wrong_verdicts


@pytest.mark.parametrize(("shape", "plant", "door", "by", "metric"), list(cells()), ids=str)
def test_the_verdicts_are_right(shape, plant, door, by, metric):
    assert wrong_verdicts(shape, PLANTS[plant], door, by, metric) == []
