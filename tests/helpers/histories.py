"""Small histories on real calendars, and models to run on them."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

MONDAY = date(2024, 1, 1)
WEEKDAY = pl.col("ds").dt.weekday()


def days(n, start=MONDAY, step=1):
    return [start + timedelta(step * i) for i in range(n)]


def shop(n_days=500, name="shop", open_days=6):
    """Each week sells 1 more than the last, and the weekdays differ widely."""
    sales = pl.DataFrame({"unique_id": name, "ds": days(n_days)})
    return sales.with_columns(y=100 * WEEKDAY.cast(int) + pl.row_index() // 7).filter(
        open_days >= WEEKDAY
    )


def hours(n, zone=None, start=datetime(2024, 3, 25)):
    """Each day is 1 above the day before, on the local clock."""
    times = pl.datetime_range(
        start, start + timedelta(hours=n - 1), "1h", time_zone=zone, eager=True
    )
    time = pl.col("ds").dt
    return times.to_frame("ds").with_columns(y=50 * time.hour().cast(int) + time.ordinal_day())


DAYS = pl.date_range(MONDAY, MONDAY + timedelta(119), eager=True).to_frame("ds")
SALES = pl.DataFrame({"unique_id": ["a", "b", "c"]}).join(DAYS, how="cross")
SALES = SALES.with_columns(
    price=pl.row_index() % 5, y=np.random.default_rng(0).normal(50, 5, len(SALES))
)
ALL = ["Naive", "SeasonalNaive", "Drift", "Mean", "Mean10"]


def last_value(train, future):
    return future.join(
        train.group_by("unique_id").agg(f=pl.last("y")), "unique_id", how="left"
    ).reverse()


RUN = tsm.Backtest.run(SALES, horizon=7, step=3, season_length=7, baselines=ALL)


DS = pl.col("ds")
Y = pl.col("y")


YEAR = pl.date_range(date(2024, 1, 1), date(2024, 12, 31), eager=True).to_frame("ds")
YEAR = YEAR.with_row_index("y")
