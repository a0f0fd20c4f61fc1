"""What the charts draw, read back from a real browser."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from math import inf

import altair as alt
import numpy as np
import polars as pl
import pytest

import polars_tsmetrics as tsm
from polars_tsmetrics import plot

from ..backtest.frames import make, shuffled
from ..checks import close

Y = tsm.actual("y")
CV, HISTORY = make(cutoffs=range(10, 24))
PANEL = CV.filter(pl.col("ds") == pl.col("cutoff") + 1).drop("cutoff")
BT = tsm.Backtest(CV, history=HISTORY, baseline="c")
CURVES = pl.DataFrame(
    {
        "run": ["slow"] * 4 + ["fast"] * 4,
        "train": [9, 7, 5, 4, 9, 2, 1, 1],
        "test": [9, 8, 7, 6, 9, 3, 4, 5],
    }
)
COSTS = pl.DataFrame({"name": list("abcde"), "cost": [1, 2, 3, 2, 1], "mae": [5, 3, 4, 3, 6]})
CHARTS = {
    "prediction": (lambda: plot.prediction(PANEL, ["a", "b"]), ["line", "area"]),
    "windowed_error": (lambda: plot.windowed_error(PANEL, ["a", "b"], 3, "smape"), ["line"]),
    "streak": (lambda: plot.streak(PANEL, ["a", "b"], "c"), ["line", "rule"]),
    "dashboard": (lambda: plot.dashboard(CV.lazy(), ["a", "b"], "3i"), ["line", "area", "rule"]),
    "residuals": (lambda: plot.residuals(PANEL, ["a", "b"]), ["line", "rect"]),
    "leaderboard": (lambda: plot.leaderboard(BT, "mase"), ["rect", "text"]),
    "by_horizon": (lambda: plot.by_horizon(BT, "mase"), ["line"]),
    "calibration": (lambda: plot.calibration(BT), ["line", "symbol"]),
    "convergence": (lambda: plot.convergence(CURVES, ["train", "test"], run="run"), ["line"]),
    "tradeoff": (lambda: plot.tradeoff(COSTS, "cost", "mae", "name"), ["symbol", "text"]),
}


def values_of(dots):
    return [dot["value"] for dot in dots]


@pytest.mark.parametrize("name", CHARTS)
def test_every_chart_has_marks_titles_tooltips_and_a_legend_that_highlights(name, show):
    build, kinds = CHARTS[name]
    page = show(build())
    assert all(page.marks(kind) for kind in kinds)
    assert page.texts(".role-title-text") and all(page.texts(".role-axis-title"))
    main = "rect" if name == "leaderboard" else "symbol"
    page.tab.locator(f"g.role-mark.mark-{main} path").nth(1).hover(force=True)
    assert page.tab.locator("#vg-tooltip-element").inner_text()

    assert {mark["opacity"] for mark in page.marks(main)[0]} == {1}
    page.click_legend(page.texts(".role-legend-label")[1])
    assert {mark["opacity"] for mark in page.marks(main)[0]} == {1, 1 / 8}


@pytest.mark.parametrize("name", CHARTS)
def test_every_chart_can_be_restyled_and_combined(name, show):
    chart = CHARTS[name][0]()
    if isinstance(chart, alt.LayerChart):
        chart += (
            alt.Chart(pl.DataFrame({"mine": [1.0]})).mark_tick(color="red").encode(y=alt.value(9))
        )
    both = (
        (chart & CHARTS["by_horizon"][0]())
        .resolve_scale(color="independent")
        .configure_title(fontStyle="italic")
    )
    page = show(both.properties(title="Mine"))
    assert "Mine" in page.texts() and page.marks("line")


def test_the_dashboard_draws_the_expressions_numbers_one_series_at_a_time(show):
    page = show(plot.dashboard(shuffled(PANEL), ["a", "b"], 5, reference=pl.col("y").shift()))
    for series in ("s0", "s2"):
        page.choose(0, series)
        rows = PANEL.filter(unique_id=series)
        streak = Y.winning_streak("b", reference=pl.col("y").shift())
        for panel, expr in enumerate([pl.col("b"), Y.rolling_mae("b", 5), streak]):
            right = rows.select("ds", expr).drop_nulls().rows()
            assert [(dot["x"], dot["value"]) for dot in page.dots(panel, model="b")] == close(right)
        assert values_of(page.dots(model="Actual")) == rows["y"].to_list()
        [mean] = [rule for rule in page.marks("rule")[0] if rule["model"] == "b"]
        assert mean["value"] == close(rows.select(streak.mean()).item())
        assert f"Actual and forecasts: {series}" in page.texts()


def test_overlapping_cutoffs_are_drawn_one_step_at_a_time(show):
    page = show(plot.dashboard(CV, "a", 2))
    page.choose(1, "3")
    rows = CV.filter(pl.col("ds") - pl.col("cutoff") == 3, unique_id="s0")
    assert values_of(page.dots(model="a")) == rows["a"].to_list()
    assert values_of(page.dots(2)) == list(range(1, 15))


def test_bands_follow_the_legend(show):
    page = show(plot.prediction(PANEL, ["a", "b"]))
    rows = PANEL.filter(unique_id="s0")
    for model in "ab":
        narrow, wide = page.marks("area")
        assert [point["lower0"] for point in narrow] == rows[f"{model}-lo-80"].to_list()
        assert [point["upper1"] for point in wide] == rows[f"{model}-hi-95"].to_list()
        page.click_legend("b")


def test_zoom_moves_all_panels_and_a_new_series_resets_it(show):
    page = show(plot.dashboard(PANEL, "a", 2))

    def last_positions():
        return {round(page.dots(panel, model="a")[-1]["px"]) for panel in range(3)}

    [before] = last_positions()
    page.zoom_in()
    [zoomed] = last_positions()
    assert zoomed > before + 50
    page.choose(0, "s1")
    assert last_positions() == {before}


def test_backtest_charts_draw_the_backtests_numbers(show):
    board = BT.leaderboard(["mase", "coverage"])
    bars = show(plot.leaderboard(BT, "mase")).marks("rect")[0]
    top_down = sorted(bars, key=lambda bar: bar["py"])
    assert [(bar["model"], bar["value"]) for bar in top_down] == close(
        board.select("model", "mase").rows()
    )
    steps = show(plot.by_horizon(BT, "mase")).dots(model="b")
    assert values_of(steps) == close(
        BT.score("mase", "horizon").filter(model="b")["mase"].to_list()
    )
    levels = show(plot.calibration(BT)).dots(model="a")
    right = board.filter(model="a").select(pl.col("coverage_80", "coverage_95") * 100).row(0)
    assert tuple(values_of(levels)) == close(right)


def test_residuals_draw_the_expressions_numbers(show):
    rows = PANEL.filter(unique_id="s1")
    page, errors = show(plot.residuals(rows, "a")), (rows["a"] - rows["y"]).to_numpy()
    assert values_of(page.dots()) == close(list(errors))
    histogram, band, bars = page.marks("rect")
    assert values_of(histogram) == [n for n in np.histogram(errors, 5)[0] if n]
    assert values_of(band) == close([1.96 / 14**0.5])
    assert values_of(bars) == close(
        [rows.select(Y.residual_acf("a", lag=k)).item() for k in range(1, 8)]
    )


def test_training_charts_mark_the_best(show):
    best = show(CHARTS["convergence"][0]()).dots(1)
    right = {("slow", "train", 4), ("slow", "test", 4), ("fast", "train", 3), ("fast", "test", 2)}
    assert {(dot["run"], dot["curve"], dot["x"]) for dot in best} == right
    assert {dot["model"] for dot in show(CHARTS["tradeoff"][0]()).dots(best=True)} == set("abd")


def test_a_model_keeps_its_colour(show):
    charts = [
        plot.prediction(PANEL, "b"),
        plot.streak(PANEL, ["a", "b"]),
        plot.by_horizon(BT),
        plot.calibration(BT),
    ]
    colours = [{dot["model"]: dot["colour"] for dot in show(chart).dots()} for chart in charts]
    assert len({drawn["b"] for drawn in colours}) == 1
    assert len(set(colours[2].values())) == 3


ODD = ["lgb.v2", "ARIMA[1]", "Holt's", "a:b", 'say "hi"', "back\\slash", "title", "Actual"]
HOSTILE = "</script><b>x<script>window.ran=1</script><!--"


def test_names_are_shown_as_typed(show):
    actual, time = "sales\\n.[€]", 'week "a.b"\\'
    columns = {actual: [1, 2] * 2, time: [1, 2] * 2, "unique_id": [HOSTILE] * 2 + ["z"] * 2}
    frame = pl.DataFrame({**columns, **{name: [2, 1] * 2 for name in ODD}})
    page = show(plot.dashboard(frame, ODD, 1, actual=actual, time=time))
    assert all({dot["model"] for dot in page.dots(panel)} >= set(ODD) for panel in range(3))
    assert page.texts(".role-legend-label").count("Actual") == 1
    assert {*ODD, time, f"Value ({actual})", f"Actual and forecasts: {HOSTILE}"} <= set(
        page.texts()
    )
    assert page.tab.locator("option").all_text_contents() == [HOSTILE, "z"]

    bt = tsm.Backtest(frame.rename({"a:b": HOSTILE}), actual=actual, time=time, baseline=HOSTILE)
    report = show(bt)
    assert HOSTILE in report.tab.locator("h1").inner_text()
    assert f"{HOSTILE} (baseline)" in report.tab.locator("td").all_inner_texts()
    for each in (page, report):
        assert each.tab.locator("b").count() == 0 and each.tab.evaluate("window.ran") is None


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Tokyo"])
def test_dates_read_the_same_everywhere(zone, show):
    frame = pl.DataFrame({"ds": [date(2024, 3, d) for d in (1, 2, 3)], "y": [1, 2, 3], "f": 0})
    page = show(plot.prediction(frame, "f"), timezone_id=zone)
    assert "1 Mar 2024" in page.hover()
    assert "1 Mar 2024 | " in page.words() and "Feb" not in page.words()


def test_zoned_times_keep_their_own_clock_through_daylight_saving(show):
    start = datetime(2024, 10, 26, 23, tzinfo=UTC)
    times = pl.Series([start + timedelta(minutes=30 * i) for i in range(8)])
    frame = pl.DataFrame({"ds": times.dt.convert_time_zone("Europe/Berlin"), "y": range(8), "f": 0})
    dots = show(plot.prediction(frame, "f"), timezone_id="Asia/Tokyo").dots(model="f")
    assert [dot["time"][12:] for dot in dots[2:5]] == ["02:00 CEST", "02:30 CEST", "02:00 CET"]
    assert [dot["px"] for dot in dots] == sorted(dot["px"] for dot in dots)


def test_integer_times_huge_ids_and_types_that_json_lacks(show):
    ids = [2**53, 2**53 + 1]
    frame = pl.DataFrame({"unique_id": ids * 2, "ds": [2020, 2020, 2021, 2021], "y": [1, 2, 3, 4]})
    page = show(plot.prediction(frame.with_columns(f=Decimal("1.5"), unused=timedelta(1)), "f"))
    page.choose(0, str(ids[1]))
    assert values_of(page.dots()) == [2, 4, 1.5, 1.5]
    assert {"2020", "2021"} <= set(page.texts())


def test_gaps_stay_gaps_and_lone_points_show(show):
    f = [1.0] * 30 + [None, 2.0, inf] + [1.0] * 30
    page = show(plot.prediction(pl.DataFrame({"y": 0, "f": f}), "f"))
    assert [dot["x"] for dot in page.dots(model="f", shown=1)] == [32]
    paths = page.tab.locator("g.role-mark.mark-line path").evaluate_all(
        "ps => ps.map(p => p.getAttribute('d'))"
    )
    assert sorted(path.count("M") for path in paths) == [1, 3]
    assert "Not drawn: 1 infinite value." in page.words()


def test_an_infinite_score_comes_last(show):
    frame = pl.DataFrame({"ds": [1], "y": [0], "off": [1], "exact": [0]})
    labels = show(plot.leaderboard(tsm.Backtest(frame), "mape")).marks("text")[0]
    assert [label["text"] for label in sorted(labels, key=lambda each: each["py"])] == [
        "0.0%",
        "∞%",
    ]


def test_thinning_keeps_spikes_and_gaps_and_says_so(show):
    y = np.random.default_rng(0).normal(size=200_000)
    y[[1234, 150_001]], y[50_000:60_000] = [99, -77], np.nan
    page = show(plot.windowed_error(pl.DataFrame({"y": y, "f": 0}), "f", 1, "bias"))
    dots = page.dots()
    assert len(dots) <= 4000 and "Thinned to" in page.words()
    assert {(1235, -99), (150_002, 77)} <= {(dot["x"], dot["value"]) for dot in dots}
    assert (dots[0]["x"], dots[-1]["x"]) == (1, 200_000)
    assert page.tab.locator("g.role-mark.mark-line path").get_attribute("d").count("M") == 2
