"""The charts over time, point for point, and as a reader handles them."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import groupby
from math import inf
from operator import itemgetter

import numpy as np
import polars as pl
import pytest

import polars_tsmetrics as tsm
from polars_tsmetrics import plot

from ..helpers.charts import RISING, values
from ..helpers.checks import close
from ..helpers.frames import make, shuffled
from ..helpers.oracle import counter

Y = tsm.actual("y")
CV, HISTORY = make(cutoffs=range(10, 24))
PANEL = CV.filter(pl.col("ds") == pl.col("cutoff") + 1).drop("cutoff")
FIRST = PANEL.filter(unique_id="s0")


def wins(rows, model, reference):
    hits = (
        (y - r) * (f - r) > 0
        for y, f, r in rows.select("y", model, r=reference).drop_nulls().rows()
    )
    return counter(hits)


def test_every_point_of_every_stock_index(published, show):
    stocks, models = published("stocks/forecasts.parquet"), ["Naive", "Drift", "MA5", "AR1"]
    page = show(plot.dashboard(shuffled(stocks), models, 20, reference="y_prev"))
    indices = stocks.partition_by("unique_id")
    assert len(indices) == 4
    for rows in indices:
        page.choose(0, rows["unique_id"][0])
        points = page.all_points()
        assert points["Actual", 0] == rows.select("ds", "y").rows()
        for model in models:
            assert points[model, 0] == rows.select("ds", model).rows()
            assert values(points[model, 2]) == wins(rows, model, "y_prev")
        misses = (rows["AR1"] - rows["y"]).abs().to_numpy()
        assert values(points["AR1", 1])[10:] == close(
            list(np.convolve(misses, np.ones(20) / 20, "valid"))
        )


def test_the_dashboard_draws_one_series_at_a_time(show):
    page = show(plot.dashboard(shuffled(PANEL), ["a", "b"], 5, reference=pl.col("y").shift()))
    for series in ("s0", "s2"):
        page.choose(0, series)
        rows = PANEL.filter(unique_id=series)
        streak = Y.winning_streak("b", reference=pl.col("y").shift())
        assert page.points("Actual") == rows.select("ds", "y").rows()
        for panel, expr in enumerate(["b", Y.rolling_mae("b", 5, min_samples=3), streak]):
            assert page.points("b", panel) == close(rows.select("ds", expr).drop_nulls().rows())
        [mean] = [rule for rule in page.marks("rule")[0] if rule["model"] == "b"]
        assert mean["value"] == close(rows.select(streak.mean()).item(), abs=1e-4)
        assert f"Actual and forecasts: {series}" in page.texts()


def test_any_of_500_series_is_found_by_typing(show):
    ids, ds = np.divmod(np.arange(100_000), 200)
    frame = pl.DataFrame({"unique_id": ids, "ds": ds, "y": ids + ds, "f": ds})
    page = show(plot.dashboard(frame.with_columns(pl.format("store {}", "unique_id")), "f", 7))
    assert page.tab.locator("option").count() == 500
    page.tab.get_by_label("Find a series").press_sequentially("Re 499")
    page.tab.get_by_role("button", name="store 499").click()
    page.settle()
    assert page.points("Actual") == [(t, 499 + t) for t in range(200)]


def test_overlapping_cutoffs_are_drawn_one_horizon_at_a_time(show):
    page = show(plot.dashboard(CV, "a", 2))
    page.choose(1, "3 steps ahead")
    rows = CV.filter(pl.col("ds") - pl.col("cutoff") == 3, unique_id="s0")
    assert page.points("a") == rows.select("ds", "a").rows()
    # The first cutoff's actual is not in the frame.
    assert values(page.points("a", panel=2)) == wins(rows[1:], "a", "c")


def test_a_backtest_opens_on_a_whole_path_and_a_lone_forecast_keeps_its_interval(show):
    cv = CV.filter(pl.col("ds") <= 24)
    page = show(plot.prediction(tsm.Backtest(cv, history=HISTORY), "a"))
    assert [x for x, _ in page.points("a")] == [21, 22, 23, 24]
    page.choose(1, "cutoff 23")
    bars = [
        (bar["lower"], bar["upper"])
        for mark in page.marks("rule")
        for bar in mark
        if "upper" in bar
    ]
    fold = cv.filter(unique_id="s0", cutoff=23)
    assert bars == [fold.select(f"a-lo-{at}", f"a-hi-{at}").row(0) for at in (80, 95)]


def test_a_backtest_shows_its_history_and_one_cutoffs_path_and_fan(show):
    page = show(plot.prediction(tsm.Backtest(CV, history=HISTORY), "a"))
    for view, cutoff in ((None, 23), ("cutoff 15", 15)):
        if view:
            page.choose(1, view)
        fold = CV.filter(unique_id="s0", cutoff=cutoff)
        past = HISTORY.filter(pl.col("ds").is_between(cutoff - 11, cutoff + 4), unique_id="s0")
        assert page.points("Actual") == past.select("ds", "y").rows()
        assert page.points("a") == fold.select("ds", "a").rows()
        assert [p["upper"] for p in page.marks("area")[1] if p["defined"]] == fold[
            "a-hi-95"
        ].to_list()
    page.choose(1, "2 steps ahead")
    assert [x for x, _ in page.points("a")] == list(range(12, 26))


@pytest.mark.parametrize(
    ("frame", "words", "reference"),
    [
        (FIRST, "the previous actual", pl.col("y").shift()),
        (FIRST.with_columns(pl.col("y", "a") - pl.mean("y")), "side of 0", pl.lit(0)),
        (tsm.Backtest(FIRST, history=HISTORY, first_horizon=1), "last known actual", pl.first("c")),
        (tsm.Backtest(FIRST, reference="b"), "side of b", pl.col("b")),
    ],
)
def test_the_default_reference_suits_the_data_and_is_named(frame, words, reference, show):
    page = show(plot.streak(frame, "a"))
    rows = frame if isinstance(frame, pl.DataFrame) else FIRST
    assert values(page.points("a")) == wins(rows, "a", reference) and words in page.words()


def test_one_tooltip_tells_all_of_a_time_in_full_digits(show):
    ends = {"a-lo-80": 0.1, "a-hi-80": 20_000_000}
    frame = pl.DataFrame(
        {
            "ds": [date(2024, 3, d) for d in (1, 2, 3)],
            "y": 12_353_456,
            "a": [1.5, 2.25, 3],
            "b": None,
            **ends,
        }
    )
    page = show(
        plot.prediction(
            frame.with_columns(b=pl.Series([7, None, 9])).cast({"a-lo-80": pl.Float32}), ["a", "b"]
        )
    )
    assert page.hover(0.5) == [
        "2 Mar 2024",
        "Actual 12,353,456",
        "a 2.25",
        "a 80% 0.1 to 20,000,000",
    ]


def test_a_click_on_a_model_keeps_the_actual_and_moves_the_band(show):
    page = show(plot.prediction(PANEL, ["a", "b", "c"]))
    for model in "ab":
        narrow, wide = page.marks("area")
        assert [point["lower"] for point in narrow] == FIRST[f"{model}-lo-80"].to_list()
        assert [point["upper"] for point in wide] == FIRST[f"{model}-hi-95"].to_list()
        assert {"80% interval", "95% interval"} <= set(page.texts())
        assert narrow[0]["colour"] == page.legend()[model]
        if model == "a":
            page.click_legend("b")
    opacities = {field: line[0]["opacity"] for field, line in page.lines().items()}
    assert opacities == {"Actual": None, "a": 1 / 8, "b": 1, "c": 1 / 8}
    page.click_legend("c")
    assert not any(p["defined"] for area in page.marks("area") for p in area)


def test_zoom_moves_all_panels_fits_the_y_axis_and_stays_for_another_series(show):
    page = show(plot.dashboard(RISING, "f", 2))
    page.zoom_in(turns=3000)
    actuals = page.lines()["Actual"]
    assert 3 < len(actuals) < 100
    for panel in range(3):
        assert [p["px"] for p in page.lines(panel)["f"]] == [p["px"] for p in actuals]
    assert actuals[0]["py"] - actuals[-1]["py"] > 240
    page.choose(0, "b")
    assert len(page.points("Actual")) == len(actuals)


def test_a_zoom_ends_where_it_would_show_nothing(show):
    apart = RISING.with_columns(pl.col("ds") + 5000 * (pl.col("unique_id") == "b"))
    page = show(plot.prediction(apart, "f"))
    page.zoom_in(turns=3000)
    page.choose(0, "b")
    assert len(page.points("Actual")) == 1000


@pytest.mark.parametrize(("every", "first_days"), [("1mo", True), ("1d", False), ("1h", False)])
def test_ticks_lie_on_the_datas_midnight_in_any_zone(every, first_days, show):
    end = datetime(2024, 12, 1) if first_days else datetime(2024, 4, 9)
    start = datetime(2024, 1, 1) if first_days else datetime(2024, 3, 25)
    times = pl.datetime_range(start, end, every, time_zone="Europe/Berlin", eager=True)
    frame = times.to_frame("ds").with_columns(y=pl.row_index(), f=1)
    page = show(plot.prediction(frame, "f"), timezone_id="Asia/Kolkata")
    ticks = [text for text in page.texts(".role-axis-label text") if "2024" in text]
    assert len(ticks) >= 4 and not any(":" in tick for tick in ticks)
    assert all(tick.startswith("1 ") for tick in ticks) == first_days


def test_the_wheel_scrolls_the_page_and_a_resize_keeps_the_choices(show):
    page = show(plot.dashboard(RISING, ["f", "g"], 2))
    page.tab.set_viewport_size({"width": 1100, "height": 400})
    page.tab.mouse.move(*page.point_at(0.5))
    before = page.tab.evaluate("scrollY")
    page.tab.mouse.wheel(0, 200)
    page.tab.wait_for_function(f"scrollY > {before}")
    assert len(page.points("Actual")) == 1000

    page.choose(0, "b")
    page.click_legend("g")
    page.zoom_in()
    seen = page.points("Actual")
    page.resize(500)
    assert page.plot_width() < 450 and len(seen) < 1000 and page.points("Actual") == seen
    assert page.tab.locator("select").input_value() == "b" and " b" in page.words()
    assert page.lines()["f"][0]["opacity"] == 1 / 8


def pieces(page, name="Actual"):
    """The first and last time of each unbroken stretch of a line."""
    runs = groupby(page.lines()[name], itemgetter("defined"))
    runs = [[point["tsm_time"] for point in run] for is_drawn, run in runs if is_drawn]
    return [(run[0], run[-1]) for run in runs]


def test_absent_rows_break_a_line_but_weekends_do_not(show):
    days = pl.date_range(date(2024, 1, 1), date(2024, 12, 31), eager=True).to_frame("ds")
    frame = days.filter(pl.col("ds").dt.weekday() < 6).with_columns(y=1, f=2)
    page = show(
        plot.prediction(
            frame.remove(pl.col("ds").is_between(date(2024, 3, 2), date(2024, 3, 21))), "f"
        )
    )
    ends = [time[5:10] for piece in pieces(page) for time in piece]
    assert ends == ["01-01", "03-01", "03-22", "12-31"]


def test_nulls_break_a_line_and_lone_points_show(show):
    f = [1.0] * 30 + [None, 2.0, inf] + [1.0] * 30
    page = show(plot.prediction(pl.DataFrame({"y": 0, "f": f}), "f"))
    assert [dot["row"] for dot in page.dots()] == [32]
    assert pieces(page, "f") == [(1, 30), (32, 32), (34, 63)]
    assert "Not drawn: 1 infinite value." in page.words()


def test_a_spike_and_a_short_gap_show_in_a_million_rows(show):
    y, f = np.random.default_rng(0).normal(size=(2, 1_000_000))
    y[[1234, 750_001]] = 99, -77
    y[50_000:50_002] = np.nan
    frame = pl.DataFrame({"y": y, "f": f})
    chart = plot.dashboard(frame, "f", 28)
    assert {99, -77} <= {row.get("y") for row in chart.data.values}
    page = show(chart)
    assert "an outline" in page.words() and pieces(page) == [(1, 50_000), (50_003, 1_000_000)]
    assert {(1235, 99), (750_002, -77)} <= set(page.points("Actual"))
    streak = frame.select(Y.winning_streak("f")).to_series()
    times, drawn = zip(*page.points("f", panel=2), strict=True)
    assert list(drawn) == streak.gather(np.array(times) - 1).to_list()
    assert max(drawn) == streak.max()


def test_a_long_series_among_several_shows_every_point_once_zoomed(show):
    ids, ds = np.divmod(np.arange(80_000), 40_000)
    page = show(
        plot.prediction(pl.DataFrame({"unique_id": ids, "ds": ds, "y": ds % 97, "f": 0}), "f")
    )
    assert len(page.points("Actual")) < 10_000 and "Zoom in for every point" in page.words()
    page.zoom_in(turns=3000)
    (first, _), *_, (last, _) = points = page.points("Actual")
    assert points == [(t, t % 97) for t in range(first, last + 1)]


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Tokyo"])
def test_dates_read_the_same_everywhere(zone, show):
    frame = pl.DataFrame({"ds": [date(2024, 3, d) for d in (1, 2, 3)], "y": [1, 2, 3], "f": 0})
    page = show(plot.prediction(frame, "f"), timezone_id=zone)
    assert page.hover(0.1)[0] == "1 Mar 2024"
    assert "1 Mar 2024 | " in page.words() and "Feb" not in page.words()


def test_the_hour_that_the_clocks_repeat_has_its_own_place(show):
    start = datetime(2024, 10, 26, 23, tzinfo=UTC)
    times = pl.Series([start + timedelta(minutes=15 * i) for i in range(16)])
    frame = pl.DataFrame(
        {"ds": times.dt.convert_time_zone("Europe/Berlin"), "y": range(16), "f": 0}
    )
    page = show(plot.prediction(frame, "f"), timezone_id="Asia/Tokyo")
    gaps = np.diff([point["px"] for point in page.lines()["Actual"]])
    assert list(gaps) == close([gaps[0]] * 15) and gaps[0] > 30
    assert page.hover(7 / 15)[0] == "27 Oct 2024 02:45 UTC+02:00"
    assert page.hover(8 / 15)[0] == "27 Oct 2024 02:00 UTC+01:00"
    assert page.words().count("02:00 27 Oct") == 2


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_the_hour_that_the_readers_clock_skips_reads_as_written(zone, show):
    times = pl.datetime_range(
        datetime(2024, 3, 10), datetime(2024, 3, 10, 5), "30m", time_zone=zone, eager=True
    )
    frame = times.to_frame("ds").with_columns(y=pl.row_index(), f=2)
    page = show(plot.prediction(frame, "f"), timezone_id="America/Los_Angeles")
    tips = [page.hover(share) for share in np.linspace(0.01, 0.99, 11)]
    clocks = {int(actual.split()[1]): title[12:17] for title, actual, _ in tips}
    assert len(clocks) >= 8
    assert list(clocks.values()) == times.gather(list(clocks)).dt.to_string("%H:%M").to_list()


def test_three_months_get_monthly_ticks(show):
    frame = pl.DataFrame({"ds": [date(2024, month, 1) for month in (1, 2, 3)], "y": 1, "f": 2})
    labels = show(plot.prediction(frame, "f"), timezone_id="Asia/Tokyo").texts(
        ".role-axis-label text"
    )
    assert [label for label in labels if "2024" in label] == ["1 Jan2024", "1 Feb2024", "1 Mar2024"]


def test_integer_times_huge_ids_and_types_that_json_lacks(show):
    ids = [2**53, 2**53 + 1]
    frame = pl.DataFrame({"unique_id": ids * 2, "ds": [2020, 2020, 2021, 2021], "y": [1, 2, 3, 4]})
    page = show(plot.prediction(frame.with_columns(f=Decimal("1.5"), unused=timedelta(1)), "f"))
    page.choose(0, str(ids[1]))
    assert page.points("Actual") + page.points("f") == [
        (2020, 2),
        (2021, 4),
        (2020, 1.5),
        (2021, 1.5),
    ]
    assert {"2020", "2021"} <= set(page.texts())


def test_samples_are_drawn_as_a_median_and_bands(show):
    frame = pl.DataFrame({"ds": [1, 2], "y": 3, "m": [list(range(11)), list(range(10, 21))]})
    page = show(plot.prediction(frame, "m"))
    assert page.points("m") == [(1, 5), (2, 15)]
    assert [(point["lower"], point["upper"]) for point in page.marks("area")[0]] == [
        (1, 9),
        (11, 19),
    ]


def test_a_blank_window_is_explained():
    def subtitle(**options):
        return " ".join(plot.windowed_error(FIRST, "a", 3, **options).title.subtitle)

    assert "A window with fewer than 2 values is blank" in subtitle()
    assert "blank" not in subtitle(min_samples=1)
