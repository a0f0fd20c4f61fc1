"""Windows of time against a plain loop, on every kind of calendar."""

import calendar
import statistics
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import polars_tsmetrics as tsm

from ..helpers.checks import close, values

Y = tsm.actual("y")
STARTS = pl.date_range(date(2022, 11, 1), date(2025, 4, 1), "1mo", eager=True)
ENDS = STARTS.dt.month_end()
CALENDARS = {
    "month starts": STARTS,
    "month ends": ENDS,
    "the 28th": STARTS.dt.offset_by("27d"),
    "the 30th or the last": pl.select(pl.min_horizontal(ENDS, STARTS + timedelta(29))).to_series(),
    "quarter ends": ENDS.filter(ENDS.dt.month() % 3 == 0),
    "days with a leap day": pl.date_range(date(2023, 12, 20), date(2024, 6, 2), eager=True),
    "Februaries": ENDS.filter(ENDS.dt.month() == 2),
    "month ends in Berlin": ENDS.cast(pl.Datetime("ns")).dt.replace_time_zone("Europe/Berlin"),
    "evenings over a clock change": pl.datetime_range(
        datetime(2024, 1, 25, 18), datetime(2024, 5, 2), "1d", time_zone="Europe/Berlin", eager=True
    ),
}
MONTHS = {"1mo": 1, "3mo": 3, "1q": 3, "1y": 12}
METRICS = {
    "mae": lambda y, f: statistics.fmean(abs(f - y)),
    "mdae": lambda y, f: statistics.median(abs(f - y)),
    "max_error": lambda y, f: max(abs(f - y)),
    "r2": lambda y, f: 1 - sum((f - y) ** 2) / sum((y - y.mean()) ** 2) if len(y) > 1 else None,
}


def start_of(time, period):
    if period == "2w":
        return time - timedelta(14)
    year, month = divmod(12 * time.year + time.month - 1 - MONTHS[period], 12)
    last = calendar.monthrange(year, month + 1)[1]
    is_last_day = time.day == calendar.monthrange(time.year, time.month)[1]
    return time.replace(year, month + 1, last if is_last_day else min(time.day, last))


def holds(time, start, end, closed):
    is_end = (time == start and closed in ("left", "both")) or (
        time == end and closed in ("right", "both")
    )
    return start < time < end or is_end


@pytest.mark.parametrize("closed", ["right", "left", "both", "none"])
@pytest.mark.parametrize("period", [*MONTHS, "2w"])
@pytest.mark.parametrize("name", CALENDARS)
def test_a_period_holds_the_rows_that_a_loop_finds(name, period, closed):
    times = CALENDARS[name].shuffle(seed=0)
    y, f = np.random.default_rng(0).normal(size=(2, len(times)))
    spiky = np.where(np.arange(len(f)) == 1, 1e18, f)
    frame = pl.DataFrame({"ds": times, "y": y, "f": f, "spiky": spiky, "w": 2.0})
    view = Y.rolling(period, by="ds", closed=closed)
    moments = times.to_list()
    windows = [
        np.array([holds(t, start_of(end, period), end, closed) for t in moments]) for end in moments
    ]
    # The spike and the weights each take another way to the sums.
    calls = [(view, metric, "f") for metric in METRICS]
    for own, metric, column in [*calls, (view, "mae", "spiky"), (view.weighted("w"), "r2", "f")]:
        forecast = frame[column].to_numpy()
        right = [
            METRICS[metric](y[rows], forecast[rows]) if rows.any() else None for rows in windows
        ]
        found = frame.select(getattr(own, metric)(column)).to_series().to_list()
        assert found == close(right, rel=1e-6), (metric, column)


@pytest.mark.parametrize("period", ["1d", "24h", "1mo"])
@pytest.mark.parametrize("day", [date(2021, 10, 31), date(2024, 3, 31)], ids=str)
def test_half_hours_on_a_last_day_when_the_clocks_change(day, period):
    start = datetime(day.year, day.month, 1) - timedelta(3)
    end = datetime(day.year, day.month, day.day, 23)
    times = pl.datetime_range(start, end, "30m", time_zone="Europe/Berlin", eager=True)
    frame = pl.DataFrame({"ds": times, "y": 0}).with_row_index("f")
    view = Y.rolling(period, by="ds")
    found = frame.select("f", view.max_error("f"), view.count("f"))
    assert found["rolling_max_error"].to_list() == found["f"].to_list(), "it saw a later row"
    last = times[-1]
    starts = {"1d": last - timedelta(1), "24h": last.astimezone(UTC) - timedelta(1)}
    first = starts[period] if period in starts else start_of(last, period)
    assert found["rolling_count"][-1] == sum(time > first for time in times)


def test_three_months_on_month_ends_hold_three_rows():
    ends = ENDS.filter(ENDS.dt.year() == 2023).head(4)
    assert values(Y.rolling("3mo", by="ds").mae("f"), ds=ends, y=0, f=[90, 0, 0, 0])[-1] == 0


def test_a_window_without_the_current_row():
    days = [date(2024, 1, day) for day in (1, 2, 3, 10, 11)]
    mae = Y.rolling_mae("f", "2d", by="ds", closed="left")
    assert values(mae, ds=days, y=0, f=[1, 2, 3, 4, 5]) == [None, 1, 1.5, None, 4]


def test_months_in_groups_with_a_computed_input(engine):
    frame = pl.DataFrame({"ds": ENDS}).join(pl.DataFrame({"g": [1, 2]}), how="cross")
    frame = frame.with_columns(y=pl.row_index() * pl.col("g")).lazy()
    count = Y.rolling("3mo", by="ds").count(pl.col("y").shift()).over("g", order_by="ds")
    found = frame.select(count).collect(engine=engine).to_series()
    assert found.to_list() == [0, 0, 1, 1, 2, 2] + [3] * (len(found) - 6)


@pytest.mark.parametrize(
    ("window", "closed", "message"), [(3, "left", r"\.shift\(\)"), ("3d", "lfet", "mean 'left'")]
)
def test_a_bad_closed(window, closed, message):
    with pytest.raises(ValueError, match=message):
        Y.rolling(window, by="ds" if window == "3d" else None, closed=closed)
