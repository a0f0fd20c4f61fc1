"""Two laws of `Backtest.run`: models see what baselines see, and the folds tile the time."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

from ...helpers.calendars import CALENDARS
from ...helpers.histories import DS, Y, days

PERIODS = {
    "hours": ["1d"],
    "days": ["1w", "1mo"],
    "local days": ["1w", "1mo"],
    "weekdays": ["1d", "2d", "1w", "1mo"],
    "weeks": ["2w"],
    "month starts": ["1q"],
    "month ends": ["1q"],
}
RULES = {"Naive": Y.drop_nulls().last(), "Mean": Y.mean()}


def by_hand(rule):
    def model(train, future):
        levels = train.group_by("unique_id").agg(forecast=rule)
        return future.join(levels, "unique_id", how="left")

    return model


COPIES = {f"my {name}": by_hand(rule) for name, rule in RULES.items()}


@st.composite
def runs(draw):
    """A history with late starts, absent rows and null actuals, and the arguments of a run."""
    name = draw(st.sampled_from(list(CALENDARS)))
    times = CALENDARS[name][: draw(st.integers(60, 70))]
    random = np.random.default_rng(draw(st.integers(0, 999)))
    parts = [times.to_frame("ds").with_columns(unique_id=0)]
    for series in (1, 2):
        is_kept = random.random(len(times)) < 0.7
        is_kept[: random.integers(45)] = False
        parts.append(times.filter(is_kept).to_frame("ds").with_columns(unique_id=series))
    history = pl.concat(parts)
    y = pl.Series(random.integers(1, 99, len(history)))
    is_null = pl.Series(random.random(len(history)) < 0.1) & (history["unique_id"] > 0)
    history = history.with_columns(y=y.set(is_null, None)).sample(fraction=1, shuffle=True, seed=0)
    lengths = st.sampled_from([1, 3, 7, *PERIODS.get(name, [])])
    options = {
        "gaps": draw(st.sampled_from(["missing", "zero", "skip"])),
        "horizon": draw(lengths),
        "first_horizon": draw(st.sampled_from([1, 1, 3])),
        "window": draw(st.none() | lengths),
    }
    if not times.dtype.is_temporal():
        options["align"] = "time"
    return history, times, options


@settings(max_examples=150)
@given(runs(), st.sampled_from([None, [20, 21, 33]]))
def test_a_copy_of_a_baseline_forecasts_the_same(run, places):
    history, times, options = run
    cutoffs = places and times.gather(places).to_list()
    bt = tsm.Backtest.run(
        history, COPIES, baselines=list(RULES), cutoffs=cutoffs, rows="own", **options
    )
    rows = bt.to_frame()
    for name in RULES:
        np.testing.assert_allclose(rows[f"my {name}"].cast(float), rows[name].cast(float))


@settings(max_examples=150)
@given(runs())
def test_the_folds_tile_the_time_up_to_the_last_actual(run):
    history, times, options = run
    rows = tsm.Backtest.run(history, rows="own", **options).to_frame()
    assume(rows["cutoff"].n_unique() > 1)
    assert not rows.select("unique_id", "ds").is_duplicated().any()
    assert (rows["ds"] > rows["cutoff"]).all() and rows["ds"].max() == times.max()
    whole = rows.filter(unique_id=0)["ds"]
    assert set(times.filter(times >= whole.min())) <= set(whole)


def test_a_model_sees_the_zeros_of_a_sales_table():
    sales = pl.DataFrame({"unique_id": "a", "ds": days(31, step=4), "y": 4})
    options = {"every": "1d", "gaps": "zero", "horizon": 4, "window": 40, "baselines": "Mean"}
    rows = tsm.Backtest.run(sales, {"mine": by_hand(Y.mean())}, **options).to_frame()
    assert set(rows["mine"]) == set(rows["Mean"]) == {1}


def test_rows_of_zeros_keep_only_the_columns_that_never_change():
    sales = pl.DataFrame(
        {
            "unique_id": ["a", "a", "a", "b"],
            "ds": [1, 3, 5, 2],
            "y": [7, None, 9, 8],
            "shop": ["x", "x", "x", "z"],
            "price": [1.0, 2.0, 3.0, 4.0],
        }
    )
    seen = []

    def spy(train, future):
        seen.append(train)
        return np.zeros(len(future))

    tsm.Backtest.run(sales, {"spy": spy}, horizon=1, cutoffs=[4], gaps="zero")
    expected = {
        "unique_id": [*"aaaabbb"],
        "ds": [1, 2, 3, 4, 2, 3, 4],
        "y": [7, 0, None, 0, 8, 0, 0],
        "shop": [*"xxxxzzz"],
        "price": [1.0, None, 2.0, None, 4.0, None, None],
    }
    assert_frame_equal(seen[0], pl.DataFrame(expected))


def test_month_starts_and_month_ends_are_seen_alike():
    parts = [CALENDARS[name].to_frame("ds") for name in ("month starts", "month ends")]
    history = pl.concat(
        p.with_row_index("y").with_columns(unique_id=i) for i, p in enumerate(parts)
    )
    bt = tsm.Backtest.run(history, {"mine": COPIES["my Naive"]}, horizon=2)
    assert bt.score("mae", [])["mae"].to_list() == [1.5, 1.5]


@pytest.mark.parametrize("month", [3, 5])
@pytest.mark.parametrize("day", [28, 29, 30, 31])
def test_monthly_folds_tile_days_that_end_late_in_a_month(month, day):
    times = pl.date_range(date(2022, 1, 1), date(2023, month, day), eager=True)
    history = times.to_frame("ds").with_row_index("y")
    targets = tsm.Backtest.run(history, horizon="1mo", folds=6).to_frame()["ds"]
    assert targets.to_list() == times.tail(len(targets)).to_list()
    rolling = tsm.Backtest.run(history, horizon="1mo", step=7, folds=6).to_frame()
    assert rolling["ds"].max() == times.max()


def test_a_weekend_adds_no_folds():
    history = CALENDARS["weekdays"].to_frame("ds").with_row_index("y")
    bt = tsm.Backtest.run(history, horizon=1, step="1d", folds=10, gaps="skip")
    assert bt.folds["cutoff"].to_list() == history["ds"][-11:-1].to_list()


def test_rows_for_the_coming_week_give_no_other_series_zeros():
    today = days(30)[-1]
    a = pl.DataFrame({"unique_id": "a", "ds": days(37), "y": 5})
    a = a.with_columns(pl.when(today >= DS).then(Y))
    history = pl.concat([a, pl.DataFrame({"unique_id": "b", "ds": days(30), "y": 5})])
    bt = tsm.Backtest.run(history, horizon=7, cutoffs=[today], gaps="zero")
    assert bt.to_frame()["y"].to_list() == [None] * 14
    forecasts = bt.to_frame().filter(unique_id="b").drop("y")
    assert tsm.Backtest(forecasts, history=history, gaps="zero").to_frame()["y"].count() == 0
    earlier = tsm.Backtest.run(history, horizon=7, cutoffs=[today - timedelta(3)], gaps="zero")
    assert earlier.to_frame()["y"].to_list() == [5, 5, 5, None, None, None, None] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 10**6}, "folds can be 100,000 at most"),
        ({"folds": 10**5, "step": "9y"}, "1 fold with"),
        ({"horizon": 10**9}, "horizon can be 73,048 at most"),
        ({"horizon": "999999999d"}, "horizon can be 200 years at most"),
        ({"first_horizon": 10**9}, "first_horizon can be"),
        ({"step": 10**9}, "step can be"),
        ({"window": "99999y"}, "window can be"),
    ],
)
def test_a_run_past_a_limit_is_refused(options, message):
    history = pl.DataFrame({"ds": days(50), "y": 1})
    with pytest.raises(ValueError, match=message):
        tsm.Backtest.run(history, **{"horizon": 7} | options)


def test_too_many_rows_are_refused():
    history = pl.DataFrame({"unique_id": range(1000), "ds": 1, "y": 1})
    with pytest.raises(ValueError, match="at least 1,000,000,000 rows"):
        tsm.Backtest.run(history, horizon=10**6, cutoffs=[1])


@pytest.mark.parametrize("gaps", ["missing", "zero"])
def test_a_placeholder_date_is_named(gaps):
    history = pl.DataFrame({"unique_id": "a", "ds": [*days(50), date(9999, 12, 31)], "y": 1})
    with pytest.raises(
        ValueError, match=r"unique_id='a', ds=9999-12-31\. A pause can be 200 years"
    ):
        tsm.Backtest.run(history, horizon=7, season_length=7, gaps=gaps)
