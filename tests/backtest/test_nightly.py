"""Chosen cutoffs, periods, and a job that runs every night."""

import multiprocessing
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

from .test_running import DAYS, SALES, last_value

DS = pl.col("ds")
Y = pl.col("y")


def recent_mean(keys, known):
    def forecast(train, future):
        level = train.drop_nulls("y").group_by(keys).agg(f=Y.tail(10).mean())
        rows = future.join(level, keys, how="left")
        return rows.with_columns(pl.col("f") + pl.col("price")) if known else rows

    return forecast


COUNTS = SALES.with_columns(y=np.random.default_rng(1).poisson(1.5, len(SALES)))
NIGHTLY = {
    "absent rows": (SALES.filter(pl.row_index() % 23 != 7), {}, ()),
    "known columns": (SALES, {}, "price"),
    "two keys": (SALES.with_columns(store=7), {"series": ["store", "unique_id"]}, ()),
    "sales table": (COUNTS.filter((Y > 0) | (pl.col("unique_id") == "a")), {"gaps": "zero"}, ()),
}


@pytest.mark.parametrize("case", NIGHTLY)
def test_thirty_nights_give_the_same_as_one_run(case, tmp_path):
    everything, settings, known = NIGHTLY[case]
    settings = {**settings, "season_length": 7}
    models = {"Recent": recent_mean(settings.get("series", "unique_id"), known)}
    nights = DAYS["ds"][80:110]
    path = tmp_path / "log.parquet"

    def learnt(bt):
        return bt.with_blend(how="fitted").with_intervals("Blend")

    issued = []
    for today in nights:
        sales = everything.filter(today >= DS)
        if known:
            sales = everything.with_columns(pl.when(today >= DS).then(Y))
        options = {"horizon": 7, "known": known, **settings}
        tonight = tsm.Backtest.run(sales, models, cutoffs=[today], **options).to_frame()
        assert tonight["y"].count() == 0 and len(tonight) == 21
        earlier = [pl.read_parquet(path)] if path.exists() else []
        pl.concat([*earlier, tonight.drop("y")]).write_parquet(path)
        bt = learnt(tsm.Backtest(pl.read_parquet(path), history=sales, **settings))
        issued.append(bt.filter(cutoff=today).to_frame())

    whole = learnt(tsm.Backtest.run(sales, models, cutoffs=nights, **options))
    assert issued[-1]["Blend-hi-95"].count() == 21
    assert_frame_equal(
        pl.concat(issued).drop("y"),
        whole.to_frame().drop("y"),
        check_row_order=False,
        check_column_order=False,
    )
    assert_frame_equal(bt.score(["mase", "coverage"]), whole.score(["mase", "coverage"]))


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


YEAR = pl.date_range(date(2024, 1, 1), date(2024, 12, 31), eager=True).to_frame("ds")
YEAR = YEAR.with_row_index("y")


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


@pytest.mark.parametrize("column", ["y", "forecast", "mine"])
def test_a_helper_column_is_not_taken_for_the_forecast(column):
    def with_helper(train, future):
        return future.with_columns(pl.lit(50).alias(column), dow=DS.dt.weekday())

    bt = tsm.Backtest.run(SALES, {"mine": with_helper}, horizon=7)
    assert bt.models == ["Naive", "mine"] and set(bt.to_frame()["mine"]) == {50}


def test_with_less_than_a_season_the_last_actual_stands_in():
    weeks = YEAR.gather_every(7).head(44)
    cv = tsm.Backtest.run(weeks, horizon=4, folds=1, season_length=52).to_frame()
    assert cv["SeasonalNaive"].to_list() == [39 * 7] * 4


def test_a_fold_without_history_has_no_baseline():
    cv = SALES.head(14).select("unique_id", "ds", "y", f=50, fold=pl.row_index() // 7)
    bt = tsm.Backtest(cv, history=SALES, season_length=7, baseline="SeasonalNaive")
    assert bt.to_frame()["SeasonalNaive"].to_list() == [None] * 7 + cv["y"][:7].to_list()
    assert bt.left_out("mae").rows() == [("no forecast from some model", 7, 1)]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_forked_workers_are_refused():
    executor = ProcessPoolExecutor(mp_context=multiprocessing.get_context("fork"))
    with executor, pytest.raises(ValueError, match="spawn"):
        tsm.Backtest.run(SALES, {"mine": last_value}, horizon=7, executor=executor)


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (BrokenExecutor, tsm.RunError)]
)
def test_a_run_that_is_cut_short_cancels_the_rest_and_keeps_its_folds(fault, raised):
    calls = []
    is_over = threading.Event()

    def fails_third(train, future):
        calls.append(len(train))
        if len(calls) == 3:
            raise fault
        if len(calls) > 3:
            is_over.wait(10)
        return last_value(train, future)

    with ThreadPoolExecutor(1) as executor:
        with pytest.raises(raised) as caught:
            tsm.Backtest.run(SALES, {"mine": fails_third}, horizon=7, folds=10, executor=executor)
        is_over.set()
    assert len(calls) <= 4 and "mine" not in str(caught.value)
    assert caught.value.forecasts["mine"].count() == 42
