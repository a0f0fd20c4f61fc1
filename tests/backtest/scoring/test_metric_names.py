"""Which metric a name or a function stands for."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import polars_tsmetrics as tsm

from ...helpers.verdicts import CV


def test_a_function_pools_if_all_its_metrics_do():
    bt = tsm.Backtest(
        pl.DataFrame({"unique_id": [1, 2], "ds": 1, "y": [100, 1], "A": [110, 1], "B": [100, 0]})
    )
    both = tsm.lower(lambda y, f: y.wape(f) + y.pct_bias(f).abs())
    assert bt.leaderboard({"x": both})["model", "x"].rows() == [
        ("B", approx(200 / 101)),
        ("A", approx(2000 / 101)),
    ]
    mixed = tsm.lower(lambda y, f: y.wape(f) + 0 * y.mae(f))
    assert bt.leaderboard({"x": mixed})["x"].to_list() == approx([5, 50])
    aliased = {"wape": lambda y, f: y.wape(f).alias("other")}
    assert_frame_equal(bt.compare("A", "B", aliased), bt.compare("A", "B", "wape"))


@pytest.mark.parametrize(("name", "ours"), [("SQL", "'scaled_wis'"), ("mqloss", "half of 'wis'")])
def test_other_tools_names_lead_to_what_they_mean(name, ours):
    with pytest.raises(ValueError, match=ours):
        tsm.Backtest(CV).leaderboard(name)
