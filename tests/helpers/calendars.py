"""Calendars as plain lists of times, for the property tests."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

LENGTH = 70
BERLIN = ZoneInfo("Europe/Berlin")
HOLIDAYS = {date(2024, 3, 29), date(2024, 4, 1), date(2024, 5, 1)}


def month_start(n):
    return date(2019 + n // 12, n % 12 + 1, 1)


def days(step=1):
    return [date(2024, 2, 20) + timedelta(step * n) for n in range(2 * LENGTH)]


def column(times, zone=None):
    series = pl.Series(times[:LENGTH])
    return series.dt.convert_time_zone(zone) if zone else series


CALENDARS = {
    "hours": column(
        [datetime(2024, 10, 25, 12, tzinfo=UTC) + timedelta(hours=n) for n in range(LENGTH)],
        BERLIN.key,
    ),
    "days": column(days()),
    "local days": column([datetime(d.year, d.month, d.day, tzinfo=BERLIN) for d in days()]),
    "weekdays": column([d for d in days() if d.weekday() < 5 and d not in HOLIDAYS]),
    "weeks": column(days(7)),
    "month starts": column([month_start(n) for n in range(LENGTH)]),
    "month ends": column([month_start(n + 1) - timedelta(1) for n in range(LENGTH)]),
    "integers": column(list(range(-5, LENGTH))),
    "tens": column(list(range(3, 10 * LENGTH, 10))),
}
