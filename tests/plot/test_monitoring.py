"""The charts of `drift` and `explain`."""

import polars as pl

import polars_tsmetrics as tsm

from ..helpers import streams
from ..helpers.logs import STEADY, log_of


def test_two_drift_charts_stand_side_by_side(tmp_path):
    a, b = (tsm.plot.drift(tsm.Backtest(STEADY.filter(unique_id=i))) for i in (0, 1))
    assert "e+308" not in tsm.plot.save(a | b, tmp_path / "both.svg").read_text("utf-8")


def test_the_charts_say_what_the_tables_do(show):
    errors = streams.errors("normal", 2)[:, :300]
    errors[1, 250:] += 4
    bt = tsm.Backtest(log_of(errors))
    since = bt.drift(by="unique_id")["since"][0]
    words = show(tsm.plot.drift(bt, by="unique_id")).words()
    assert "Drift of f, unique_id 1" in words and f"since {since}" in words
    assert "series 1" in show(tsm.plot.explain(bt, since=since)).words()
    assert f"{bt.explain()['pct_bias'][0]:.1f}%" in show(tsm.plot.explain(bt)).words()


def test_the_drift_chart_draws_the_model_that_is_asked_for():
    log = log_of(streams.errors("normal", 1)[:, :300])
    bt = tsm.Backtest(log.with_columns(g=pl.col("f") + 4 * (pl.row_index() >= 250)))
    assert tsm.plot.drift(bt).title.text == "Drift of g"
    steady = tsm.plot.drift(bt, models="f").title
    assert steady.text == "Drift of f" and "Bias: no alarm." in " ".join(steady.subtitle)
