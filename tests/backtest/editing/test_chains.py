"""After any chain of operations, what a backtest says of itself is true of its rows."""

import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_tsmetrics as tsm

from ...helpers.histories import SALES, last_value

ID = pl.col("unique_id")
DAY = pl.col("ds").dt.ordinal_day()
# "c" ends before the first fold, and "d" begins during the folds.
HISTORY = pl.concat(
    [
        SALES.filter((ID != "c") | (DAY < 20)),
        SALES.filter(ID == "a", DAY > 95).with_columns(unique_id=pl.lit("d")),
    ]
).with_columns(store=pl.when(ID == "b").then(pl.lit("north")).otherwise(pl.lit("south")))
HISTORY = HISTORY.with_columns(y=pl.when((ID != "b") | (DAY != 100)).then("y"))
RUN = tsm.Backtest.run(HISTORY, {"mine": last_value}, horizon=14, folds=5, season_length=7)
STEPS = {
    "early horizons": lambda bt: bt.filter(pl.col("horizon") <= 7),
    "late cutoffs": lambda bt: bt.filter(pl.col("cutoff") > pl.col("cutoff").min()),
    "one store": lambda bt: bt.filter(store="south"),
    "the late series": lambda bt: bt.filter(unique_id="d"),
    "stores": lambda bt: bt.aggregate("store"),
    "total": lambda bt: bt.aggregate([]),
    "weeks": lambda bt: bt.aggregate(every="1w"),
    "blend": lambda bt: bt.with_blend(),
    "best": lambda bt: bt.with_best("mae"),
    "debiased": lambda bt: bt.with_debiased("mine"),
    "intervals": lambda bt: bt.with_intervals("mine", 80, by=[]),
    "a copy with intervals": lambda bt: bt.with_intervals("Naive", 80, by=[], name="copy"),
    "baselines": lambda bt: bt.with_baselines("Mean"),
    "another model": lambda bt: bt.with_models(half=pl.col("mine") / 2),
    "fewer models": lambda bt: bt.with_options(models=["mine", "Naive"]),
}


def number(pattern, text):
    found = re.search(pattern, text)
    return int(found[1].replace(",", "")) if found else 0


@settings(max_examples=80)
@given(st.lists(st.sampled_from(list(STEPS)), max_size=5, unique=True))
def test_the_printout_and_the_counts_agree_with_the_rows(chain):
    bt = RUN
    for step in chain:
        try:
            bt = STEPS[step](bt)
        except ValueError:
            # A refusal, as of a column that a sum has dropped, leaves the backtest as it was.
            continue
    rows = bt.to_frame().with_columns(one=1)
    history = bt.history.with_columns(one=1)
    keys = [*bt.columns.filter(role="series")["column"], "one"]
    n_series = rows.n_unique(keys)
    n_without_folds = len(history.unique(keys).join(rows, keys, how="anti"))

    printout = repr(bt)
    assert f"of {n_series} series, {len(rows):,} row" in printout
    assert number(r"No fold +(\d+) series", printout) == n_without_folds
    assert f"from {history['ds'].min()} to {history['ds'].max()}" in printout
    for model in bt.models:
        lower = f"{model}-lo-80"
        n_lacking = rows[model].count() - rows[lower].count() if lower in rows else 0
        assert (
            number(rf"{model} has no 80% interval in its first folds \((\d+)", printout)
            == n_lacking
        )
    assert set(bt.timings["model"]) == set(bt.models) - made_from_half(chain, bt.models)

    scored = rows.drop_nulls(["y", *bt.models])
    left_out = bt.left_out("mae")
    # Sums that were dropped are counted too, but are no rows.
    of_rows = left_out.filter(~pl.col("reason").str.starts_with("only"))
    assert of_rows["rows"].sum() == len(rows) - len(scored)
    assert left_out.filter(reason="no fold for the series")["series"].sum() == n_without_folds

    text = repr(bt.summary("mae"))
    assert number(r"beats .* on \d+ of (\d+) series", text) in (0, scored.n_unique(keys))
    for n_lost, n_all in re.findall(r"Left out: (\d+) of (\d+) series", text):
        assert int(n_all) == n_series + n_without_folds
        assert int(n_lost) <= int(n_all) - scored.n_unique(keys)


def made_from_half(chain, models):
    """The models without a time: "half", and the blends that it went into."""
    untimed = set()
    for step in chain:
        if step == "another model":
            untimed = {"half"}
        elif step == "fewer models":
            untimed = set()
        elif step in ("blend", "best") and untimed:
            untimed.add(step.capitalize())
    return untimed & set(models)


def test_a_copy_with_intervals_does_not_count_twice_in_a_blend():
    cv = pl.DataFrame({"ds": range(20), "y": 5, "a": 0, "b": 9})
    bt = tsm.Backtest(cv, horizon=1).with_intervals("a", name="a80")
    assert bt.with_blend().to_frame()["Blend"].unique().to_list() == [4.5]
    without_a = bt.with_options(models=["a80", "b"])
    assert without_a.with_blend().to_frame()["Blend"].unique().to_list() == [4.5]


def test_a_selection_of_learnt_intervals_is_scored_as_its_members_are():
    y = np.random.default_rng(0).normal(10, 1, 20)
    bt = tsm.Backtest(pl.DataFrame({"ds": range(20), "y": y, "a": 10, "b": 20}), horizon=1)
    bt = bt.with_intervals("a").with_intervals("b").with_best("mae")
    scores = {model: (n, value) for model, n, value in bt.score("coverage_80").rows()}
    assert scores["Best"] == pytest.approx(scores["a"]) and scores["Best"][0] == 11


def test_a_sum_does_not_count_its_members_as_series_left_out():
    run = tsm.Backtest.run(HISTORY.filter(ID != "d"), horizon=7, folds=5, season_length=7)
    assert "Left out: 1 of 3 series" in repr(run.summary())
    assert "series" not in "".join(f for f in run.aggregate([]).summary().findings if "Left" in f)


def test_a_column_that_was_set_aside_is_so_again_once_it_is_no_longer_scored():
    cv = pl.DataFrame({"ds": [1], "y": 1, "f": 2, "weight": 3})
    bt = tsm.Backtest(cv).with_options(models=["f", "weight"])
    assert "Set aside" not in repr(bt)
    assert bt.with_options(models=None).models == ["f"]
