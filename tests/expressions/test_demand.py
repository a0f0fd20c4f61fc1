import math

import polars as pl
import pytest

import polars_tsmetrics as tsm

from ..helpers.checks import close, value

Y = tsm.actual("y")


@pytest.mark.parametrize(
    ("y", "f", "right"),
    [
        ([0, 0, 3], [1, 1, 1], 1 + 2 + 0),
        ([3, 0, 0], [1, 1, 1], -2 - 1 + 0),
        ([0, None, 0], [1, 9, math.nan], 1),
        ([None], [1], None),
    ],
)
def test_periods_in_stock(y, f, right):
    assert value(Y.periods_in_stock("f"), y=y, f=f) == right


@pytest.mark.parametrize(
    ("y", "adi", "cv2", "kind"),
    [
        ([4, 6, None, math.nan], 1, 1 / 25, "smooth"),
        ([1, 9], 1, 16 / 25, "erratic"),
        ([0, 4, 6], 1.5, 1 / 25, "intermittent"),
        ([0, 1, 9, 0], 2, 16 / 25, "lumpy"),
        ([0, 7], 2, 0, "intermittent"),
        ([0, 0], None, None, None),
    ],
)
def test_demand_classes(y, adi, cv2, kind):
    assert [value(m, y=y) for m in (Y.adi(), Y.cv2(), Y.demand_class())] == close([adi, cv2, kind])
    grouped = pl.DataFrame({"g": 1, "y": y}, strict=False).group_by("g").agg(Y.demand_class())
    assert grouped["demand_class"].item() == kind
