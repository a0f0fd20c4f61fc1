"""What `Backtest.run` gives a caller's models, and what it takes from them."""

import multiprocessing
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import polars_tsmetrics as tsm

from ...helpers.histories import DAYS, DS, RUN, SALES, last_value


def test_a_function_sees_only_what_was_known():
    seen = []

    def spy(train, future):
        seen.append((train, future))
        return np.zeros(len(future))

    messy = SALES.sample(fraction=1, shuffle=True, seed=0).remove(
        pl.col("ds") < date(2024, 4, 1), unique_id="c"
    )
    bt = tsm.Backtest.run(messy, {"spy": spy}, horizon=7, first_horizon=2, window=30, known="price")
    cutoffs = bt.folds["cutoff"].unique().sort()
    assert len(cutoffs) == 8 and cutoffs[-1] == DAYS["ds"][-9] and bt.models == ["Naive", "spy"]
    for cutoff, (train, future) in zip(cutoffs, seen, strict=True):
        ordered, age = messy.sort("unique_id", "ds"), (cutoff - pl.col("ds")).dt.total_days()
        assert_frame_equal(train, ordered.filter(age.is_between(0, 29)), check_column_order=False)
        assert_frame_equal(
            future,
            ordered.filter(age.is_between(-8, -2))
            .join(train, "unique_id", how="semi", maintain_order="left")
            .drop("y"),
        )


@pytest.mark.parametrize(
    "function",
    [
        last_value,
        lambda train, future: last_value(train, future).to_pandas(),
        lambda train, future: last_value(train, future).rename({"f": "y"}).lazy(),
        lambda train, future: last_value(train, future)["f"].reverse(),
        lambda train, future: last_value(train, future)["f"].to_pandas()[::-1],
        lambda train, future: last_value(train, future)["f"].reverse().to_list(),
        lambda train, future: last_value(train, future)[["f"]].reverse().to_numpy(),
    ],
)
def test_a_function_may_return_values_or_a_frame(function):
    cv = tsm.Backtest.run(SALES, {"mine": function}, horizon=7, known=["price"]).to_frame()
    assert cv["mine"].equals(cv["Naive"])


def test_a_frame_may_bring_intervals_and_several_models():
    def with_bounds(train, future):
        return last_value(train, future).with_columns(lo80=pl.col("f") - 99, hi80=pl.col("f") + 99)

    def two(train, future):
        return future.with_columns(low=40, high=60)

    bt = tsm.Backtest.run(SALES, {"mine": with_bounds, "pair": two}, horizon=7, baselines=[])
    assert bt.score("coverage_80", [])["model", "coverage_80"].rows() == [
        ("high", None),
        ("low", None),
        ("mine", 1),
    ]
    assert (
        bt.timings["model"].to_list() == ["mine", "low", "high"]
        and (bt.timings["seconds"] > 0).all()
    )


def test_scikit_learn_on_lags():
    from sklearn.linear_model import LinearRegression

    def regression(train, future):
        rows = pl.concat([train, future], how="diagonal").with_columns(
            lag=pl.col("y").shift(7).over("unique_id", order_by="ds")
        )
        past, ahead = rows[: len(train)].drop_nulls(), rows[len(train) :]
        return (
            LinearRegression().fit(past["lag", "price"], past["y"]).predict(ahead["lag", "price"])
        )

    history = SALES.with_columns(y=3 * pl.col("price") + 10)
    bt = tsm.Backtest.run(history, {"linear": regression}, horizon=7, known="price")
    assert bt.score("mae", []).filter(model="linear")["mae"].item() == approx(0, abs=1e-9)


def test_statsforecast_in_three_lines():
    statsforecast = pytest.importorskip("statsforecast")
    from statsforecast.models import SimpleExponentialSmoothing

    def smoothed(train, future):
        forecaster = statsforecast.StatsForecast([SimpleExponentialSmoothing(0.3)], freq="1d")
        return forecaster.forecast(df=train.drop("price"), h=7)

    ours = tsm.Backtest.run(SALES, {"SES": smoothed}, horizon=7, folds=3).to_frame()
    right = statsforecast.StatsForecast(
        [SimpleExponentialSmoothing(0.3)], freq="1d"
    ).cross_validation(df=SALES.drop("price"), h=7, n_windows=3, step_size=7)
    assert_frame_equal(ours[right.columns], right, check_dtypes=False)


def test_an_executor_gives_the_same():
    from distributed import Client

    right = tsm.Backtest.run(SALES, {"mine": last_value}, horizon=1, folds=70).to_frame()
    with ThreadPoolExecutor(2) as threads, Client(processes=False, dashboard_address=None) as dask:
        for executor in (threads, dask.get_executor()):
            ours = tsm.Backtest.run(
                SALES, {"mine": last_value}, horizon=1, folds=70, executor=executor
            )
            assert_frame_equal(ours.to_frame(), right)


@pytest.mark.parametrize("executor", [None, ThreadPoolExecutor(1)])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows["f"][1:], "20 values for the 21 rows"),
        (lambda rows: rows[1:], "no row for 1 of the 21 rows"),
        (
            lambda rows: rows.with_columns(pl.col("unique_id") + "!"),
            "no row for 21.*unique_id='c!'",
        ),
        (lambda rows: rows.drop("ds"), "without the column 'ds'"),
        (lambda rows: pl.concat([rows, rows]), "more than one row"),
        (lambda rows: ["x"] * len(rows), "holds text"),
        (lambda rows: rows.cast({"f": pl.String}), "'f' holds text"),
        (lambda rows: None, "NoneType"),
        (lambda rows: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_failure_is_named_and_loses_no_fold(spoil, cause, executor):
    def flaky(train, future):
        rows = last_value(train, future)
        return spoil(rows) if train["ds"].max() == date(2024, 4, 22) else rows

    with pytest.raises(
        tsm.RunError, match=f"'mine' failed at the cutoff 2024-04-22.*{cause}"
    ) as caught:
        tsm.Backtest.run(SALES, {"mine": flaky}, horizon=7, folds=3, executor=executor)
    kept = tsm.Backtest(caught.value.forecasts).to_frame()
    assert len(kept) == 42 and kept["mine"].equals(kept["Naive"])


def test_forecasts_that_cannot_be_scored_are_kept_too():
    with pytest.raises(
        tsm.RunError, match="all folds were run, but model 'empty' has no forecasts"
    ) as caught:
        tsm.Backtest.run(
            SALES, {"mine": last_value, "empty": lambda _, f: [np.nan] * len(f)}, horizon=7
        )
    assert caught.value.forecasts["mine"].count() == 168


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 20}, "120 steps.*17 folds with horizon=7"),
        ({"horizon": 200}, "0 folds"),
        ({"horizon": 0}, "horizon must be"),
        ({"known": "y"}, "the actual 'y' is not"),
        ({"known": "prize"}, "Did you mean 'price'"),
        ({"baselines": "SeasonalNaive"}, "needs a season"),
        ({"baselines": "Niave"}, "Did you mean 'Naive'"),
        ({"cutoff": "when"}, "places the cutoffs itself"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        tsm.Backtest.run(SALES, {"mine": last_value}, **{"horizon": 7} | options)


def test_a_sales_table_does_not_show_its_zeros_ahead():
    sold = SALES.filter(pl.col("y") > 47)
    cv = tsm.Backtest.run(sold, {"mine": last_value}, horizon=7, gaps="zero").to_frame()
    assert len(cv) == 168 and (cv["y"] == 0).sum() > 20
    with pytest.raises(ValueError, match="would give the actual away"):
        tsm.Backtest.run(sold, {"mine": last_value}, horizon=7, gaps="zero", known="price")


def test_an_item_that_sells_only_on_saturdays_is_daily():
    sold = SALES.filter((pl.col("unique_id") != "c") | (pl.col("ds").dt.weekday() == 6))
    rows = tsm.Backtest.run(sold, horizon=7, folds=2, gaps="zero").filter(unique_id="c").to_frame()
    assert (len(rows), (rows["y"] == 0).sum()) == (14, 12)


def test_zeros_among_series_of_different_steps():
    sold = SALES.filter((pl.col("unique_id") != "c") | (pl.col("ds").dt.weekday() == 6))
    cv = sold.filter(pl.col("ds") > date(2024, 4, 1)).select("unique_id", "ds", f="y")
    scores = tsm.Backtest(cv, history=sold.remove(ds=date(2024, 4, 13)), gaps="zero").score("mae")
    assert scores["n"].to_list() == [28, 28, 4] and (scores["mae"] > 0).all()


def test_step_numbers_that_end_apart_ask():
    history = pl.DataFrame(
        {"unique_id": ["a"] * 20 + ["b"] * 17, "ds": [*range(20), *range(17)], "y": 1}
    )
    with pytest.raises(ValueError, match=r'align="time".*align="end"'):
        tsm.Backtest.run(history, horizon=2)
    for align, right in (("time", [15, 17, 15]), ("end", [15, 17, 12, 14])):
        bt = tsm.Backtest.run(history, {"mine": last_value}, horizon=2, folds=2, align=align)
        assert bt.folds["cutoff"].to_list() == right


def test_the_tradeoff_of_a_run(show):
    assert all(name in show(tsm.plot.tradeoff(RUN)).words() for name in ("MASE", "SeasonalNaive"))


def test_a_weight_may_come_from_the_history_after_the_run():
    past = pl.DataFrame({"unique_id": [0] * 8 + [1] * 8, "ds": [*range(8)] * 2})
    past = past.with_columns(
        y=pl.col("ds") * (1 + pl.col("unique_id")), size=1 + 2 * pl.col("unique_id")
    )
    board = tsm.Backtest.run(past, horizon=1).with_options(weight="size").leaderboard("mae")
    assert board["mae"].item() == (1 * 1 + 3 * 2) / 4


@pytest.mark.parametrize("column", ["y", "forecast", "mine"])
def test_a_helper_column_is_not_taken_for_the_forecast(column):
    def with_helper(train, future):
        return future.with_columns(pl.lit(50).alias(column), dow=DS.dt.weekday())

    bt = tsm.Backtest.run(SALES, {"mine": with_helper}, horizon=7)
    assert bt.models == ["Naive", "mine"] and set(bt.to_frame()["mine"]) == {50}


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


@pytest.mark.parametrize("name", ["yhat", "pred", "prediction"])
def test_a_leftover_actual_is_not_the_forecast(name):
    def model(train, future):
        return last_value(train, future).rename({"f": name}).with_columns(y=0.0)

    cv = tsm.Backtest.run(SALES, {"mine": model}, horizon=7).to_frame()
    assert cv["mine"].equals(cv["Naive"])
