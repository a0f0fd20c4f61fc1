"""Frames that release 0.3.0 wrote with `to_frame()` and `history` give the scores that it gave."""

from pathlib import Path

import polars as pl
import pytest

import polars_tsmetrics as tsm

STORED = Path(__file__).parent / "stored"
# Each has its season, and 0.3.0's `mase` and `direction_accuracy` of the models "Naive" and "f".
SCORES = {
    "days": (7, [1.0323436513425917, 0.4306693147832327], [0, 5 / 6]),
    "weeks": (1, [7.3221138211382115, 1.3803252032520326], [0.5, 1]),
}


@pytest.mark.parametrize("name", SCORES)
def test_a_stored_backtest_opens_whole(name):
    season, mase, direction = SCORES[name]
    rows = pl.read_csv(STORED / f"{name}.csv", try_parse_dates=True)
    history = pl.read_csv(STORED / f"{name}_history.csv", try_parse_dates=True)
    bt = tsm.Backtest(rows, history=history, season_length=season)
    scores = bt.score(["mase", "direction_accuracy"], [])
    assert scores["mase"].to_list() == pytest.approx(mase)
    assert scores["direction_accuracy"].to_list() == pytest.approx(direction)
    assert bt.to_frame().equals(rows) and bt.history.equals(history)
