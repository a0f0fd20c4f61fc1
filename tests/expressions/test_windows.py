"""A window's value depends only on the rows in it."""

import math
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_tsmetrics as tsm

from ..helpers.checks import close, values

Y = tsm.actual("y")
SIZES = [28, 200]


def by_rows(size):
    return Y.rolling(size)


def by_time(size):
    return Y.rolling(f"{size}i", by="t", min_samples=size)


def scores(metric, errors):
    return values(metric, y=np.zeros(len(errors)), f=errors, t=range(len(errors)))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("view", [by_rows, by_time])
def test_exact_forecasts_after_large_errors_score_zero(view, size):
    errors = np.r_[np.random.default_rng(0).standard_cauchy(1001) * 1e9, np.zeros(size)]
    assert scores(view(size).mae("f"), errors)[-1] == 0
    assert scores(view(size).rmse("f"), errors)[-1] == 0


@pytest.mark.parametrize("spike", [1e9, 1e15, 1e150])
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("view", [by_rows, by_time])
def test_spikes_leave_no_residue(view, size, spike):
    errors = np.random.default_rng(1).uniform(0.5, 1.5, 2700)
    errors[500:700] *= spike
    fresh = [math.sqrt(math.fsum(errors[i - size : i] ** 2) / size) for i in range(size, 2701)]
    assert scores(view(size).rmse("f"), errors) == close([None] * (size - 1) + fresh, rel=1e-13)


@pytest.mark.parametrize("view", [Y.rolling(1000), by_time(1000)])
def test_no_seam_between_the_chunks_of_a_long_column(view):
    errors = np.random.default_rng(2).integers(0, 1000, 600_500)
    totals = np.cumsum(np.r_[0, errors])
    frame = pl.LazyFrame({"y": 0, "f": errors, "t": np.arange(len(errors))})
    ours = frame.select(view.cfe("f")).collect(engine="streaming").to_series().to_numpy()
    np.testing.assert_array_equal(ours[999:], totals[1000:] - totals[:-1000])


@pytest.mark.parametrize("view", [by_rows, by_time])
def test_an_infinite_error_stays_in_its_windows(view):
    assert scores(view(2).mae("f"), [1, math.inf, 1, 1]) == [None, math.inf, math.inf, 1]


@pytest.mark.parametrize("size", SIZES)
def test_a_missing_row_empties_only_the_full_windows_that_hold_it(size):
    errors = [1.0] * 300 + [None] + [1.0] * 300
    right = [None] * (size - 1) + [1] * (301 - size) + [None] * size + [1] * (301 - size)
    assert scores(Y.rolling_mae("f", size), errors) == right


@pytest.mark.parametrize("view", [Y, Y.rolling(3), by_time(3), Y.expanding()])
def test_r2_at_a_high_level(view):
    columns = {"y": 1e9 + np.r_[1, 2, 3], "f": 1e9 + np.r_[1, 2, 4], "t": range(3), "w": [0.3] * 3}
    assert values(view.r2("f"), **columns)[-1] == close(0.5)
    assert values(view.weighted("w").r2("f"), **columns)[-1] == close(0.5)


def exact_r2(y, f, w):
    y, f, w = ([Fraction(x) for x in column] for column in (y, f, w))
    centre = sum(a * b for a, b in zip(w, y, strict=True)) / sum(w)
    missed = sum(c * (b - a) ** 2 for a, b, c in zip(y, f, w, strict=True))
    return float(1 - missed / sum(c * (a - centre) ** 2 for a, c in zip(y, w, strict=True)))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("view", [by_rows, by_time])
def test_r2_after_a_level_jump(view, weighted, engine):
    rng = np.random.default_rng(3)
    y = rng.normal(size=90) + np.repeat([0, 1e9, 0], 30)
    f, w = y + rng.normal(size=90), rng.uniform(1, 2, 90) if weighted else np.ones(90)
    metric = (view(7).weighted("w") if weighted else view(7)).r2("f")
    right = [exact_r2(y[i - 7 : i], f[i - 7 : i], w[i - 7 : i]) for i in range(7, 91)]
    frame = pl.LazyFrame({"y": y, "f": f, "w": w, "t": range(90)})
    ours = frame.select(metric).collect(engine=engine).to_series().to_list()
    # At a level of 1e9, Float64 holds only seven digits of a spread of 1.
    assert ours[6:] == close(right, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("name", ["mae", "mdae", "max_error", "r2"])
def test_a_window_far_longer_than_the_column_is_expanding(name):
    columns = {"y": [1, 5, 2], "f": [2, 2, 9]}
    huge = values(getattr(Y.rolling(10**9, min_samples=1), name)("f"), **columns)
    assert huge == close(values(getattr(Y.expanding(), name)("f"), **columns))


@given(
    start=st.sampled_from([datetime(2024, 3, 28), datetime(2024, 10, 24), datetime(1969, 12, 27)]),
    stride=st.sampled_from([1, 40]),
    half_hours=st.lists(st.integers(0, 300), min_size=20, max_size=80),
    zone=st.sampled_from([None, "Europe/Berlin", "Asia/Kolkata"]),
    unit=st.sampled_from(["ms", "ns"]),
)
def test_periods_hold_the_rows_that_polars_puts_in_them(start, stride, half_hours, zone, unit):
    times = [start.replace(tzinfo=UTC) + timedelta(minutes=30 * stride * n) for n in half_hours]
    time = pl.Series(times).dt.cast_time_unit(unit)
    time = time.dt.convert_time_zone(zone) if zone else time.dt.replace_time_zone(None)
    # Whole numbers add up exactly, so here Polars' own sliding sum is an oracle.
    frame = pl.DataFrame({"t": time, "y": 0, "f": [3**i % 1009 for i in range(len(time))]})
    for period in ["1h30m", "24h", "36h", "1d", "3d", "1w", "1mo", "2mo", "1q", timedelta(days=2)]:
        both = frame.select(
            Y.rolling(period, by="t").cfe("f"), pl.col("f").rolling_sum_by("t", period)
        )
        if period in ("1mo", "2mo", "1q"):
            # On a month's last day our window holds whole months, and that of Polars may not.
            both = both.filter(time.dt.day() < time.dt.days_in_month())
        assert both["rolling_cfe"].to_list() == both["f"].to_list(), period


@pytest.mark.parametrize("period", ["2d", "36h", timedelta(hours=36)])
def test_dates_unsorted_tied_and_missing(period):
    days = [date(2024, 1, d) if d else None for d in (3, 1, None, 2, 2, 9)]
    columns = {"t": days, "y": [0] * 6, "f": [1, 2, 4, 8, 16, 32]}
    view = Y.rolling(period, by="t")
    assert values(view.mae("f"), **columns) == close([25 / 3, 2, None, 26 / 3, 26 / 3, 32])
    assert values(view.max_error("f"), **columns) == [16, 2, None, 16, 16, 32]
    assert values(view.count("f"), **columns) == [3, 1, 0, 3, 3, 1]


@pytest.mark.parametrize("dtype", [pl.Int8, pl.UInt16, pl.UInt64])
def test_step_numbers_of_any_integer_type(dtype):
    steps = pl.Series([0, 1, 3], dtype=dtype)
    assert values(Y.rolling_bias("f", "2i", by="t"), t=steps, y=[0] * 3, f=[1, 3, 7]) == [1, 2, 7]


@pytest.mark.parametrize("view", [Y.rolling(2), Y.rolling(130, min_samples=1), Y.expanding()])
def test_over_with_order_by_sorts_each_group(view, engine):
    frame = pl.DataFrame({"g": [1, 2] * 150, "t": range(300), "y": 0, "f": np.arange(300) % 17})
    metric = view.mae("f").over("g", order_by="t").alias("m")
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0).lazy().with_columns(metric)
    in_order = pl.concat(g.with_columns(m=view.mae("f")) for g in frame.partition_by("g"))
    assert shuffled.sort("t").collect(engine=engine).equals(in_order.sort("t"))


@pytest.mark.parametrize("view", [by_rows, by_time])
@pytest.mark.parametrize("kind", ["zeros", "decay", "spikes", "after a spike"])
def test_every_group_is_right_whichever_sum_it_takes(view, kind, engine):
    rng, size = np.random.default_rng(4), 120
    plain = rng.normal(size=900)
    odd = {
        "zeros": plain * (np.arange(900) % 300 < 100),
        "decay": plain * np.logspace(0, -30, 900),
        "spikes": plain * 10.0 ** (rng.uniform(0, 20, 900) * (np.arange(900) < 300)),
        "after a spike": np.r_[plain[:200], 3e17, 0.1, np.zeros(698)],
    }[kind]
    frame = pl.LazyFrame(
        {"g": np.repeat([0, 1], 900), "t": [*range(900)] * 2, "y": 0, "f": np.r_[plain, odd]}
    )
    for name, terms in (("mae", np.abs), ("bias", np.positive)):
        ours = (
            frame.select(getattr(view(size), name)("f").over("g"))
            .collect(engine=engine)
            .to_series()
        )
        for found, errors in zip((ours[:900], ours[900:]), (plain, odd), strict=True):
            windows = np.lib.stride_tricks.sliding_window_view(terms(errors), size)
            misses = np.abs(found[size - 1 :].to_numpy() - [math.fsum(w) / size for w in windows])
            assert (misses <= 1e-12 * np.abs(windows).mean(axis=1)).all()


@pytest.mark.parametrize("length", [128, 129, 2049])
def test_an_expanding_median_holds_every_row_however_many(length):
    errors = np.random.default_rng(5).uniform(size=length)
    assert scores(Y.expanding().mdae("f"), errors)[-1] == close(np.median(errors))


@pytest.mark.parametrize("spike", [1e15, 9.97e36])
@pytest.mark.parametrize("view", [by_rows, by_time])
def test_a_correlation_sees_no_spike_outside_its_window(view, spike):
    y, f = np.random.default_rng(6).normal(size=(2, 40))
    y[[0, -1]] = spike
    right = [np.corrcoef(y[i - 5 : i], f[i - 5 : i])[0, 1] for i in range(6, 40)]
    assert values(view(5).correlation("f"), y=y, f=f, t=range(40))[5:-1] == close(right)
    so_far = values(Y.expanding().correlation("f"), y=y[1:], f=f[1:])
    assert so_far[-2] == close(np.corrcoef(y[1:-1], f[1:-1])[0, 1])


def test_a_shorthand_that_does_not_exist_names_the_view():
    with pytest.raises(AttributeError, match=r"Write \.rolling\(window_size\)\.r2"):
        Y.rolling_r2("f", 3)
