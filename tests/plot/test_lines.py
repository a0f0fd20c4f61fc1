"""The charts over time, point for point, and as a reader handles them."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from math import inf
from operator import itemgetter

import numpy as np
import polars as pl
import pytest

import polars_tsmetrics as tsm
from polars_tsmetrics import plot
from polars_tsmetrics.plot._drawing.thinning import rows_to_keep

from ..backtest.frames import make, shuffled
from ..checks import close
from ..test_streaks import counter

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


def values(points):
    return [value for _, value in points]


def test_every_point_of_every_stock_index(published, show):
    stocks, models = published("stocks/forecasts.parquet"), ["Naive", "Drift", "MA5", "AR1"]
    page = show(plot.dashboard(shuffled(stocks), models, 20, reference="y_prev"))
    indices = stocks.partition_by("unique_id")
    assert len(indices) == 4
    for rows in indices:
        page.choose(0, rows["unique_id"][0])
        drawn = {
            field: [(p["x"], p["value"]) for p in line] for field, line in page.lines().items()
        }
        assert drawn["y"] == rows.select("ds", "y").rows()
        for i, model in enumerate(models):
            assert drawn[f"f{i}"] == rows.select("ds", model).rows()
            assert values(drawn[f"s{i}"]) == wins(rows, model, "y_prev")
        misses = (rows["AR1"] - rows["y"]).abs().to_numpy()
        assert values(drawn["e3"])[19:] == close(
            list(np.convolve(misses, np.ones(20) / 20, "valid"))
        )


def test_the_dashboard_draws_one_series_at_a_time(show):
    page = show(plot.dashboard(shuffled(PANEL), ["a", "b"], 5, reference=pl.col("y").shift()))
    for series in ("s0", "s2"):
        page.choose(0, series)
        rows = PANEL.filter(unique_id=series)
        streak = Y.winning_streak("b", reference=pl.col("y").shift())
        for field, expr in {"y": "y", "f1": "b", "e1": Y.rolling_mae("b", 5), "s1": streak}.items():
            assert page.points(field) == close(rows.select("ds", expr).drop_nulls().rows())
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
    assert page.points("y") == [(t, 499 + t) for t in range(200)]


def test_overlapping_cutoffs_are_drawn_one_horizon_at_a_time(show):
    page = show(plot.dashboard(CV, "a", 2))
    page.choose(1, "3 steps ahead")
    rows = CV.filter(pl.col("ds") - pl.col("cutoff") == 3, unique_id="s0")
    assert page.points("f0") == rows.select("ds", "a").rows()
    # The first cutoff's actual is not in the frame.
    assert values(page.points("s0")) == wins(rows[1:], "a", "c")


def test_a_backtest_opens_on_a_whole_path_and_a_lone_forecast_keeps_its_interval(show):
    cv = CV.filter(pl.col("ds") <= 24)
    page = show(plot.prediction(tsm.Backtest(cv, history=HISTORY), "a"))
    assert [x for x, _ in page.points("f0")] == [21, 22, 23, 24]
    page.choose(1, "cutoff 23")
    bars = [(bar["lower"], bar["upper"]) for [bar] in page.marks("rule") if "upper" in bar]
    fold = cv.filter(unique_id="s0", cutoff=23)
    assert bars == [fold.select(f"a-lo-{at}", f"a-hi-{at}").row(0) for at in (80, 95)]


def test_a_backtest_shows_its_history_and_one_cutoffs_path_and_fan(show):
    page = show(plot.prediction(tsm.Backtest(CV, history=HISTORY), "a"))
    for view, cutoff in ((None, 23), ("cutoff 15", 15)):
        if view:
            page.choose(1, view)
        fold = CV.filter(unique_id="s0", cutoff=cutoff)
        past = HISTORY.filter(pl.col("ds").is_between(cutoff - 11, cutoff + 4), unique_id="s0")
        assert page.points("y") == past.select("ds", "y").rows()
        assert page.points("f0") == fold.select("ds", "a").rows()
        assert [p["upper"] for p in page.marks("area")[1] if p["defined"]] == fold[
            "a-hi-95"
        ].to_list()
    page.choose(1, "2 steps ahead")
    assert [x for x, _ in page.points("f0")] == list(range(12, 26))


@pytest.mark.parametrize(
    ("frame", "words", "reference"),
    [
        (FIRST, "the previous actual", pl.col("y").shift()),
        (FIRST.with_columns(pl.col("y", "a") - pl.mean("y")), "side of 0", pl.lit(0)),
        (tsm.Backtest(FIRST, history=HISTORY, first_horizon=1), "last actual known", pl.first("c")),
        (tsm.Backtest(FIRST, reference="b"), "side of b", pl.col("b")),
    ],
)
def test_the_default_reference_suits_the_data_and_is_named(frame, words, reference, show):
    page = show(plot.streak(frame, "a"))
    rows = frame if isinstance(frame, pl.DataFrame) else FIRST
    assert values(page.points("s0")) == wins(rows, "a", reference) and words in page.words()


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
        "b –",
        "a 80% 0.1 to 20,000,000",
    ]


def test_a_click_on_a_model_keeps_the_actual_and_moves_the_band_and_its_caption(show):
    page = show(plot.prediction(PANEL, ["a", "b", "c"]))
    for model in "ab":
        narrow, wide = page.marks("area")
        assert [point["lower"] for point in narrow] == FIRST[f"{model}-lo-80"].to_list()
        assert [point["upper"] for point in wide] == FIRST[f"{model}-hi-95"].to_list()
        assert page.tab.get_by_text(f"Shaded: 80% and 95% intervals of {model}").is_visible()
        if model == "a":
            page.click_legend("b")
    opacities = {field: line[0]["opacity"] for field, line in page.lines().items()}
    assert opacities == {"y": 1, "f0": 1 / 8, "f1": 1, "f2": 1 / 8}
    page.click_legend("c")
    assert not page.marks("area") and "Shaded" not in page.words()


RISING = pl.DataFrame({"unique_id": ["a"] * 1000 + ["b"] * 1000, "ds": [*range(1000)] * 2})
RISING = RISING.with_columns(y="ds", f=pl.col("ds") + 1, g=pl.col("ds") - 1)


def test_zoom_moves_all_panels_fits_the_y_axis_and_a_new_series_resets_it(show):
    page = show(plot.dashboard(RISING, "f", 2))
    page.zoom_in(turns=3000)
    lines = page.lines()
    assert 3 < len(lines["y"]) < 100
    assert (
        [p["px"] for p in lines["y"]]
        == [p["px"] for p in lines["s0"]]
        == [p["px"] for p in lines["e0"]]
    )
    assert lines["y"][0]["py"] - lines["y"][-1]["py"] > 240
    page.choose(0, "b")
    assert len(page.points("y")) == 1000


def test_the_wheel_scrolls_the_page_and_a_resize_keeps_the_choices(show):
    page = show(plot.dashboard(RISING, ["f", "g"], 2))
    page.tab.set_viewport_size({"width": 1100, "height": 400})
    page.tab.mouse.move(*page.point_at(0.5))
    before = page.tab.evaluate("scrollY")
    page.tab.mouse.wheel(0, 200)
    page.tab.wait_for_function(f"scrollY > {before}")
    assert len(page.points("y")) == 1000

    page.choose(0, "b")
    page.click_legend("g")
    page.zoom_in()
    seen = page.points("y")
    page.resize(500)
    assert page.plot_width() < 450 and len(seen) < 1000 and page.points("y") == seen
    assert page.tab.locator("select").input_value() == "b" and " b" in page.words()
    assert page.lines()["f0"][0]["opacity"] == 1 / 8


def pieces(page, field="y"):
    """The first and last x of each unbroken stretch of a line."""
    line, found = page.lines()[field], []
    for before, point in pairwise([{"defined": False}, *line]):
        if point["defined"]:
            found = (
                [*found[:-1], (found[-1][0], point["x"])]
                if before["defined"]
                else [*found, (point["x"],) * 2]
            )
    return found


def test_absent_rows_break_a_line_but_weekends_do_not(show):
    days = pl.date_range(date(2024, 1, 1), date(2024, 12, 31), eager=True).to_frame("ds")
    frame = days.filter(pl.col("ds").dt.weekday() < 6).with_columns(y=1, f=2)
    page = show(
        plot.prediction(
            frame.remove(pl.col("ds").is_between(date(2024, 3, 2), date(2024, 3, 21))), "f"
        )
    )
    ends = [
        datetime.fromtimestamp(x / 1000, UTC).strftime("%m-%d")
        for piece in pieces(page)
        for x in piece
    ]
    assert ends == ["01-01", "03-01", "03-22", "12-31"]


def test_nulls_break_a_line_and_lone_points_show(show):
    f = [1.0] * 30 + [None, 2.0, inf] + [1.0] * 30
    page = show(plot.prediction(pl.DataFrame({"y": 0, "f": f}), "f"))
    assert [dot["x"] for dot in page.dots()] == [32]
    assert pieces(page, "f0") == [(1, 30), (32, 32), (34, 63)]
    assert "Not drawn: 1 infinite value." in page.words()


def test_thinning_keeps_spikes_short_gaps_and_true_streaks(show):
    rng = np.random.default_rng(0)
    y, f, g = rng.normal(size=(3, 210_000))
    y[[1234, 150_001]], y[50_000:50_002] = [99, -77], np.nan
    frame = pl.DataFrame({"y": y, "f": f, "g": g})
    page = show(plot.dashboard(frame, ["f", "g"], 28))
    lines = page.lines()
    assert "an outline" in page.words() and pieces(page) == [(1, 50_000), (50_003, 210_000)]
    assert len({tuple(point["x"] for point in line) for line in lines.values()}) == 1
    assert {(1235, 99), (150_002, -77)} <= set(page.points("y"))
    streak = frame.select(Y.winning_streak("g")).to_series()
    for (a, before), (b, after) in pairwise(page.points("s1")):
        assert after == streak[b - 1] and not (before and after and 0 in streak[a:b])


def test_opposed_streaks_are_both_true_when_thinned():
    hits = np.random.default_rng(0).random(50_000) < 0.5
    streaks = [np.array(counter(each), float) for each in (hits, ~hits, np.roll(hits, 7))]
    kept = rows_to_keep([], streaks, 1000)
    assert len(kept) < 3000
    for streak in streaks:
        assert streak[kept].max() == streak.max()
        assert all(streak[a:b].all() for a, b in pairwise(kept) if streak[a] and streak[b])


def test_a_long_series_among_several_shows_every_point_once_zoomed(show):
    ids, ds = np.divmod(np.arange(80_000), 40_000)
    page = show(
        plot.prediction(pl.DataFrame({"unique_id": ids, "ds": ds, "y": ds % 97, "f": 0}), "f")
    )
    assert len(page.points("y")) < 10_000 and "Zoom in for every point" in page.words()
    page.zoom_in(turns=3000)
    (first, _), *_, (last, _) = points = page.points("y")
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
    gaps = np.diff([point["px"] for point in page.lines()["y"]])
    assert list(gaps) == close([gaps[0]] * 15) and gaps[0] > 30
    tips = [
        strip["tip"]["title"][12:] for strip in sorted(page.marks("rect")[0], key=itemgetter("x"))
    ]
    assert tips[7:9] == ["02:45 CEST", "02:00 CET"]
    assert page.words().count("02:00 27 Oct") == 2


def test_integer_times_huge_ids_and_types_that_json_lacks(show):
    ids = [2**53, 2**53 + 1]
    frame = pl.DataFrame({"unique_id": ids * 2, "ds": [2020, 2020, 2021, 2021], "y": [1, 2, 3, 4]})
    page = show(plot.prediction(frame.with_columns(f=Decimal("1.5"), unused=timedelta(1)), "f"))
    page.choose(0, str(ids[1]))
    assert page.points("y") + page.points("f0") == [(2020, 2), (2021, 4), (2020, 1.5), (2021, 1.5)]
    assert {"2020", "2021"} <= set(page.texts())


def test_samples_are_drawn_as_a_median_and_bands(show):
    frame = pl.DataFrame({"ds": [1, 2], "y": 3, "m": [list(range(11)), list(range(10, 21))]})
    page = show(plot.prediction(frame, "m"))
    assert page.points("f0") == [(1, 5), (2, 15)]
    assert [(point["lower"], point["upper"]) for point in page.marks("area")[0]] == [
        (1, 9),
        (11, 19),
    ]


def test_a_window_that_a_missing_value_blanks_is_explained():
    holed = FIRST.with_columns(a=pl.when(pl.row_index() != 6).then("a"))

    def is_explained(frame, **options):
        title = plot.windowed_error(frame, "a", 3, **options).title.to_dict()
        return "Pass min_samples to fill it" in " ".join(title.get("subtitle", ()))

    assert is_explained(holed)
    assert not is_explained(holed, min_samples=1)
    assert not is_explained(FIRST)
