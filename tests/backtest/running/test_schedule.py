"""Where the folds lie: chosen cutoffs, periods, and series that have ended."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

from ...helpers.histories import DAYS, DS, SALES, YEAR, Y, last_value


def test_chosen_cutoffs_give_the_same_as_counted_folds():
    counted = tsm.Backtest.run(SALES, {"mine": last_value}, horizon=7, folds=4, window=20)
    cutoffs = counted.folds["cutoff"].reverse()
    chosen = tsm.Backtest.run(
        SALES, {"mine": last_value}, horizon="1w", cutoffs=cutoffs, window="20d"
    )
    assert_frame_equal(chosen.to_frame(), counted.to_frame())


def berlin(end):
    hours = pl.datetime_range(end - timedelta(20), end, "1h", time_zone="Europe/Berlin", eager=True)
    return hours.to_frame("ds").with_row_index("y")


@pytest.mark.parametrize(
    ("end", "odd"), [(datetime(2024, 4, 3, 23), 23), (datetime(2024, 10, 30, 23), 25)]
)
@pytest.mark.parametrize("first_horizon", [1, 13])
def test_a_day_ahead_fold_is_one_local_day(end, odd, first_horizon):
    seen = []

    def spy(train, future):
        seen.append(len(train))
        return np.zeros(len(future))

    options = {"horizon": "1d", "folds": 8, "window": "1d", "first_horizon": first_horizon}
    cv = tsm.Backtest.run(berlin(end), {"spy": spy}, **options).to_frame()
    folds = cv.group_by("cutoff").agg(pl.len(), days=DS.dt.date().n_unique())
    assert set(folds["cutoff"].dt.hour()) == {24 - first_horizon} and set(folds["days"]) == {1}
    assert sorted(folds["len"]) == sorted(seen) == sorted([odd] + [24] * 7)


@pytest.mark.parametrize("gaps", [None, "skip"])
def test_a_monthly_fold_is_one_calendar_month(gaps):
    days = pl.date_range(date(2023, 10, 1), date(2024, 4, 30), eager=True).to_frame("ds")
    history = days.with_row_index("y").filter((DS.dt.weekday() < 6) | (gaps is None))
    cv = tsm.Backtest.run(history, horizon="1mo", folds=4, gaps=gaps).to_frame()
    assert cv["ds"].equals(history["ds"].filter(history["ds"].dt.year() == 2024))
    assert cv["cutoff"].equals(cv["ds"].dt.month_start() - timedelta(1))


@pytest.mark.parametrize(
    ("history", "options", "message"),
    [
        (SALES, {"cutoffs": [date(2023, 1, 1)]}, "2023-01-01: the history starts later"),
        (SALES, {"cutoffs": [date(2024, 3, 1), date(2024, 5, 9)]}, "2024-05-09: .*last actual"),
        (SALES, {"cutoffs": ["2024-03-01"]}, "'2024-03-01': give a time like"),
        (SALES, {"cutoffs": [50]}, "50: give a time like"),
        (SALES, {"cutoffs": [None]}, "None: give a time like"),
        (SALES, {"cutoffs": []}, "empty"),
        (SALES, {"cutoffs": DAYS["ds"][-1:], "folds": 3}, "Drop one"),
        (SALES, {"cutoffs": DAYS["ds"][-1:], "known": "price"}, "2024-04-29: .*no 'price'"),
        (SALES, {"cutoffs": DAYS["ds"][-3:-2], "gaps": "skip"}, "2024-04-27: .*null actual"),
        (SALES.filter(DS.dt.weekday() == 1), {"cutoffs": [date(2024, 3, 6)]}, "06: .*2024-03-04"),
        (berlin(datetime(2024, 4, 3)), {"cutoffs": [date(2024, 4, 1)]}, "2024-04-01: give"),
        (berlin(datetime(2024, 4, 3)), {"cutoffs": [datetime(2024, 4, 1, 5)]}, "05:00: give"),
        (SALES, {"horizon": "36h"}, "no whole number of steps of 1 day"),
        (SALES, {"window": "a week"}, "cannot use window='a week'"),
    ],
)
def test_a_cutoff_or_a_period_that_cannot_be_used_is_named(history, options, message):
    with pytest.raises(ValueError, match=message):
        tsm.Backtest.run(history, {"mine": last_value}, **{"horizon": 7} | options)


def test_a_cutoff_may_be_given_in_another_zone():
    cutoffs = [datetime(2024, 4, 1, 21, tzinfo=UTC)]
    bt = tsm.Backtest.run(berlin(datetime(2024, 4, 3)), horizon="1d", cutoffs=cutoffs)
    assert bt.to_frame()["ds"].dt.hour().to_list() == list(range(24))


def test_the_folds_end_with_the_last_actual():
    history = YEAR.with_columns(pl.when(date(2024, 10, 1) >= DS).then(Y))
    assert tsm.Backtest.run(history, horizon=7).folds["cutoff"].max() == date(2024, 9, 24)


def test_series_that_are_in_no_fold_are_counted():
    longer = pl.date_range(date(2024, 1, 1), date(2025, 4, 30), eager=True).to_frame("ds")
    parts = [YEAR] * 9 + [longer.with_row_index("y")]
    history = pl.concat(part.with_columns(unique_id=i) for i, part in enumerate(parts))
    bt = tsm.Backtest.run(history, horizon=7, season_length=7)
    assert bt.left_out().rows() == [("no fold for the series", 0, 9)]
    assert "9 series of the history" in repr(bt) and "9 of 10 series" in repr(bt.summary())
