"""Steps, seasons and origins, where the data is uneven or leaves them open."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx

import polars_tsmetrics as tsm

from ...helpers.histories import MONDAY, WEEKDAY, days, hours, shop


def score(metric, cv, **settings):
    return tsm.Backtest(cv, **settings).score(metric, [])[metric].item()


def horizons(cv, **settings):
    return tsm.Backtest(cv, **settings).score("mae", "horizon")["horizon"].unique().sort().to_list()


def missing_by_2(sales, first=420, last=433):
    cv = sales.filter(pl.col("ds").is_between(MONDAY + timedelta(first), MONDAY + timedelta(last)))
    return cv.with_columns(cutoff=MONDAY + timedelta(first - 1), f=pl.col("y") + 2)


@pytest.mark.parametrize(("season", "weeks"), [(6, 1), (12, 2), (312, 52), ("1w", 1), ("2w", 2)])
def test_a_season_of_weeks_meets_the_same_weekday(season, weeks):
    assert score(
        "mase", missing_by_2(shop()), history=shop(), season_length=season, gaps="skip"
    ) == approx(2 / weeks)


def last_day(history):
    cutoff = history["ds"].unique().sort()[-25]
    return history.filter(pl.col("ds") > cutoff).with_columns(cutoff=cutoff, f=pl.col("y") + 2)


@pytest.mark.parametrize("start", [datetime(2024, 3, 25), datetime(2024, 10, 22)])
def test_a_day_follows_the_local_clock(start):
    history = hours(240, "Europe/Berlin", start)
    assert score("mase", last_day(history), history=history, season_length="1d") == approx(2)


def test_a_year_is_the_same_date():
    history = pl.DataFrame({"ds": days(1200, date(2021, 1, 1))})
    time = pl.col("ds").dt
    history = history.with_columns(
        y=time.year() + 100 * time.month().cast(int) + 7 * time.day().cast(int)
    )
    cv = history.filter(pl.col("ds").is_between(date(2024, 2, 1), date(2024, 2, 9))).with_columns(
        f=pl.col("y") + 2
    )
    assert score("mase", cv, history=history, season_length="1y") == approx(2)


@pytest.mark.parametrize(
    "times",
    [
        [202311, 202312, 202401, 202402, 202403],
        [20233, 20234, 20241, 20242, 20243],
        [date(2024, month, day) for month in (1, 2, 3) for day in (1, 15)][:5],
        [datetime(2024, 1, day, hour) for day in (2, 3) for hour in (13, 14, 15)][:5],
    ],
)
def test_horizons_ask_about_holes_that_all_series_share(times):
    cv = pl.DataFrame({"ds": times, "y": 1, "f": 2})
    assert score("mae", cv) == 1
    with pytest.raises(ValueError, match='gaps="skip"'):
        horizons(cv)
    assert horizons(cv, gaps="skip") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("columns", [["unique_id", "ds"], ["unique_id", "ds", "horizon"]])
def test_weeks_that_are_dated_on_different_days_are_one_period(columns):
    rows = [
        (i, day, h + 1) for i in (0, 1) for h, day in enumerate(days(4, MONDAY - timedelta(i), 7))
    ]
    cv = pl.DataFrame(rows, ["unique_id", "ds", "horizon"], orient="row")[columns]
    cv = cv.with_columns(y=0, f=pl.row_index() % 3, g=2)
    assert horizons(cv, gaps="skip") == [1, 2, 3, 4]
    assert tsm.Backtest(cv, every="1w").compare("f", "g")["p_value"].item() is None


def test_weekly_forecasts_of_a_daily_history_ask_what_they_are():
    sales = pl.DataFrame({"ds": days(70)}).with_columns(y=WEEKDAY)
    cv = pl.DataFrame({"ds": days(3, MONDAY + timedelta(49), 7), "right": 28, "low": 14})
    with pytest.raises(ValueError, match=r"sum or a mean.*group_by_dynamic.*every='1d'"):
        tsm.Backtest(cv, history=sales)
    weeks = sales.group_by_dynamic("ds", every="1w").agg(pl.sum("y"))
    assert tsm.Backtest(cv, history=weeks).score("mae")["mae"].to_list() == [14, 0]
    assert tsm.Backtest(cv, history=sales, every="1d").score("mae")["mae"].to_list() == [13, 27]

    with pytest.raises(ValueError, match="sum or a mean"):
        tsm.Backtest(cv.with_columns(y=28), history=sales[:49])
    # Actuals that are the history's own show that they are single days.
    assert score("mase", cv.with_columns(y=1).drop("low"), history=sales) == approx(27 / (78 / 48))


@pytest.mark.parametrize("unit", [1, 0.25])
def test_counts_without_a_zero_are_a_sales_table(unit):
    sales = pl.DataFrame({"ds": days(400), "y": unit * np.random.default_rng(0).poisson(2.5, 400)})
    cv = sales.tail(100).select("ds", f=2.5 * unit)
    table = sales.filter(pl.col("y") > 0)
    with pytest.raises(ValueError, match=r'sales table.*gaps="zero"'):
        tsm.Backtest(cv, history=table)
    assert score("bias", cv, history=table, gaps="zero") == approx(
        2.5 * unit - sales["y"].tail(100).mean()
    )
    assert score("mase", cv, history=sales.filter(pl.row_index() % 13 != 5)) > 0


def test_null_rows_are_pending_where_absent_rows_are_zero():
    sales = pl.DataFrame({"unique_id": ["a", "b"]}).join(
        pl.DataFrame({"ds": days(20), "y": 5}), how="cross"
    )
    is_late = (pl.col("unique_id") == "b") & (pl.col("ds") > MONDAY + timedelta(17))
    cv = sales.filter(pl.col("ds") > MONDAY + timedelta(15)).rename({"y": "f"})
    assert (
        score("bias", cv, history=sales.with_columns(y=pl.when(~is_late).then("y")), gaps="zero")
        == 0
    )


@pytest.mark.parametrize("n", [3, 150])
def test_direction_asks_for_an_origin_however_short_the_run(n):
    prices = pl.DataFrame({"ds": range(200), "y": range(200)})
    cv = prices.tail(n).with_columns(naive=pl.col("y") - 1)
    with pytest.raises(ValueError, match=r"horizon=1.*first_horizon=1"):
        score("direction_accuracy", cv, history=prices)
    assert "left out, as no origin" in repr(tsm.Backtest(cv, history=prices))
    assert score("direction_accuracy", cv, history=prices, horizon=1) == 0
    assert score("direction_accuracy", cv, history=prices, first_horizon=1) == approx(1 - 1 / n)


NUMBER = pl.row_index().cast(int)


def test_fold_ids_are_advised_as_such():
    history = pl.DataFrame({"ds": range(8), "y": [1, 2, 4, 7, 11, 16, 22, 29]})
    cv = pl.DataFrame({".id": [1, 1, 2, 2], "ds": [4, 5, 5, 6], "f": [10, 14, 15, 20]})
    with pytest.raises(ValueError, match=r"fold='\.id'"):
        tsm.Backtest(cv, history=history)
    scores = tsm.Backtest(cv, history=history, fold=".id").score("mase", "horizon")
    assert scores["horizon", "mase"].rows() == [(1, approx(0.45)), (2, approx(0.9))]


def test_folds_after_a_gap():
    history = pl.DataFrame({"ds": range(12), "y": [1, 2, 3, 4, 5, 6, 16, 26, 27, 28, 29, 30]})
    cv = history[8:].with_columns(fold=pl.row_index() // 2, f=pl.col("y") + 2)
    assert score("mase", cv, history=history, first_horizon=3) == approx(1.28)
    assert horizons(cv, first_horizon=3) == [3, 4]
    with pytest.raises(ValueError, match="Drop one"):
        tsm.Backtest(cv.with_columns(cutoff=5), first_horizon=3)


WEEKLY = pl.DataFrame({"ds": days(10, date(2024, 1, 6), 7), "y": [n * n for n in range(10)]})
HUB = WEEKLY[6:8].with_columns(reference_date=WEEKLY["ds"][5], horizon=pl.row_index() + 1, f=40)


@pytest.mark.parametrize("name", ["reference_date", "origin_date", "OriginDate"])
@pytest.mark.parametrize("dropped", [["y"], ["y", "ds"]])
def test_a_hub_needs_no_target_date(name, dropped):
    bt = tsm.Backtest(HUB.drop(dropped).rename({"reference_date": name}), history=WEEKLY)
    assert bt.to_frame()["ds", "y"].equals(WEEKLY[6:8])
    assert bt.folds["cutoff", "scale"].rows() == [(WEEKLY["ds"][4], 5)]


def test_targets_without_a_history_need_the_step():
    cv = HUB.drop("ds").rename({"reference_date": "cutoff", "horizon": "ahead"})
    with pytest.raises(ValueError, match='every="1w"'):
        tsm.Backtest(cv, horizon="ahead")
    assert tsm.Backtest(cv, horizon="ahead", every="1w").to_frame()["ds"].equals(HUB["ds"])


def test_a_hubs_date_under_another_name_is_named_by_the_user():
    with pytest.raises(TypeError, match="'reference_date' has type String"):
        tsm.Backtest(HUB.cast({"reference_date": pl.String}), history=WEEKLY)
    cv = HUB.rename({"reference_date": "day"})
    assert score("mase", cv, history=WEEKLY, issued="day") == approx(6.5 / 5)
    assert score("mase", cv, history=WEEKLY, cutoff="day") == approx(6.5 / 6)


def test_fitted_values_are_not_scored_as_forecasts():
    sales = pl.DataFrame({"ds": days(30), "y": range(30)})
    predicted = sales.select(
        "ds", trend=1.0, additive_terms=0.0, yhat=pl.col("y") + (pl.col("y") >= 25)
    )
    with pytest.raises(ValueError, match="fitted values"):
        tsm.Backtest(predicted, history=sales)
    assert score("mae", predicted[25:], history=sales) == 1
    assert score("mae", predicted, history=sales, horizon=1) == approx(5 / 30)


def test_revised_actuals_get_a_line_for_each_release():
    history = pl.DataFrame({"ds": [1, 2, 3, 3], "vintage": [2, 3, 4, 5], "y": [98, 99, 100, 103]})
    cv = pl.DataFrame({"ds": [3], "f": [100]})
    with pytest.raises(ValueError, match="differ in 'vintage'") as caught:
        tsm.Backtest(cv, history=history)
    lines = [line.split(":", 1)[1].strip() for line in str(caught.value).splitlines()[1:]]
    chosen = [eval(line, {"history": history.reverse()}) for line in lines]
    assert [score("mae", cv, history=past) for past in chosen] == [0, 3]


def test_derived_targets_are_the_historys_own_times():
    history = hours(24 * 30, "Europe/Berlin", datetime(2024, 3, 5)).filter(
        pl.col("ds").dt.hour() == 0
    )
    history = history.with_columns(pl.col("ds").dt.convert_time_zone("UTC"))
    cv = history.tail(6).select(cutoff=history["ds"][-7], horizon=NUMBER + 1, f="y")
    assert tsm.Backtest(cv, history=history).score("mae").rows() == [("f", 6, 0)]
    assert tsm.Backtest(cv, history=history, gaps="skip").score("mae").rows() == [("f", 6, 0)]
    with pytest.raises(ValueError, match="Add the column 'ds'"):
        tsm.Backtest(cv, history=history[:-1], gaps="skip")
