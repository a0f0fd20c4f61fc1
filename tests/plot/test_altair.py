"""The charts in the hands of someone who knows Altair."""

import json
import operator
from datetime import date, datetime

import altair as alt
import numpy as np
import polars as pl
import pytest

import polars_tsmetrics as tsm
from polars_tsmetrics import plot

from ..helpers.charts import CHARTS, HISTORY, PANEL
from ..helpers.checks import close

DAYS = pl.date_range(date(2024, 3, 1), date(2024, 3, 20), eager=True)
SALES = pl.DataFrame({"day": DAYS, "sales": range(20), "a": 3.0, "b": 7.0, "capacity": 25})
NAMES = {"actual": "sales", "time": "day"}
AUCKLAND = {"timezone_id": "Pacific/Auckland"}


@pytest.mark.parametrize("name", CHARTS)
def test_a_chart_is_an_altair_chart_and_the_same_call_gives_the_same_json(name):
    build = CHARTS[name][0]
    assert isinstance(build(), alt.LayerChart | alt.VConcatChart | alt.ConcatChart)
    assert build().to_json(validate=False) == build().to_json(validate=False)


def test_a_small_dashboards_spec_is_small():
    spec = plot.dashboard(PANEL.filter(unique_id="s0"), ["a", "b"], 3).to_dict()
    assert len(json.dumps(spec | {"datasets": None}, separators=(",", ":"))) < 15_000


@pytest.mark.parametrize("column", ["sales", "a", "capacity"])
@pytest.mark.parametrize("time", ["day", "the.day"])
def test_a_layer_on_the_frames_own_names_draws_a_point_per_row(column, time, show):
    frame = SALES.rename({"day": time})
    x = alt.X(time.replace(".", "\\."), type="temporal")
    mine = alt.Chart().mark_point(color="red").encode(x, y=f"{column}:Q")
    page = show(plot.prediction(frame, ["a", "b"], actual="sales", time=time) + mine, **AUCKLAND)
    points = page.dots(colour="red")
    assert [point[column] for point in points] == SALES[column].to_list()
    assert [p["px"] for p in points] == close([p["px"] for p in page.lines()["Actual"]])
    assert page.hover(0.01)[0] == "1 Mar 2024"


@pytest.mark.parametrize("reader", ["America/Los_Angeles", "Pacific/Auckland"])
@pytest.mark.parametrize("kind", ["zoned", "naive", "date"])
def test_a_rule_from_a_row_of_the_frame_stands_on_its_spike(kind, reader, show):
    zone = "America/New_York" if kind == "zoned" else None
    hours = pl.datetime_range(
        datetime(2024, 3, 9), datetime(2024, 3, 12), "1h", time_zone=zone, eager=True
    )
    times = DAYS if kind == "date" else hours
    spike = (
        times.dt.day() == 11 if kind == "date" else (times.dt.day() == 11) & (times.dt.hour() == 12)
    )
    frame = pl.DataFrame({"ds": times, "y": spike.cast(int), "f": 0})
    rule = alt.Chart(frame.filter(y=1)).mark_rule(color="red").encode(x="ds:T")
    page = show(plot.prediction(frame, "f") + rule, timezone_id=reader)
    [peak] = [point for point in page.lines()["Actual"] if point["value"] == 1]
    [[drawn]] = page.marks("rule")
    assert drawn["px"] == close(peak["px"])
    left, y = page.point_at(0)
    page.tab.mouse.move(left + peak["px"], y)
    clock = {"zoned": " 12:00 UTC-04:00", "naive": " 12:00", "date": ""}[kind]
    assert page.tooltip()[:2] == [f"11 Mar 2024{clock}", "Actual 1"]


@pytest.mark.parametrize("draw", [plot.prediction, plot.windowed_error, plot.streak])
def test_an_encoding_recolours_the_lines(draw, show):
    colour = alt.Color("model:N", scale=alt.Scale(scheme="dark2"))
    page = show(
        draw(tsm.Backtest(PANEL, history=HISTORY, horizon=1), ["a", "b"]).encode(color=colour)
    )
    assert page.legend() == {"a": "#1b9e77", "b": "#d95f02"}
    assert [page.lines()[model][0]["colour"] for model in "ab"] == ["#1b9e77", "#d95f02"]


def test_configure_applies_over_our_style(show):
    chart = (
        plot.dashboard(SALES, ["a", "b"], 3, **NAMES)
        .configure_range(category=["red", "green"])
        .configure_axis(labelColor="blue", grid=False)
        .configure_title(fontSize=23)
        .configure_legend(labelFontSize=17)
    )
    page = show(chart)

    def attributes(selector, name):
        return {e.get_attribute(name) for e in page.tab.locator(f".chart {selector}").all()}

    assert page.legend() == {"a": "red", "b": "green"}
    assert attributes(".role-axis-label text", "fill") == {"blue"}
    assert attributes(".role-title-text text", "font-size") == {"23px"}
    assert attributes(".role-legend-label text", "font-size") == {"17px"}
    assert page.tab.locator(".role-axis-grid").count() == 0


def test_charts_side_by_side_name_each_line_are_readable_and_share_a_dropdown(show):
    page = show(plot.windowed_error(PANEL, ["a", "b"], 7) | plot.prediction(PANEL, ["a", "b"]))
    assert set(page.legend()) == {"a", "b"} and "Actual" in page.texts()
    assert all(page.texts(".role-legend-label"))
    assert page.tab.locator(".role-axis-label text").first.bounding_box()["height"] >= 11
    assert page.tab.locator(".chart").evaluate("e => e.scrollWidth - e.clientWidth") == 0
    assert page.tab.locator("select").count() == 1
    page.choose(0, "s2")
    assert {line[0]["tsm_series"] for line in page.marks("line")} == {"s2"}


@pytest.mark.filterwarnings("ignore:Automatically deduplicated")
@pytest.mark.parametrize("models", ["ab", "aa"])
def test_two_predictions_have_an_entry_for_each_model(models, show):
    both = plot.prediction(PANEL, models[0]) & plot.prediction(PANEL, models[1])
    assert sum("bind" in param and "select" not in param for param in both.to_dict()["params"]) == 1
    colours = show(both).legend()
    assert set(colours) == set(models) and len(set(colours.values())) == len(colours)


def test_a_chart_of_the_users_keeps_its_own_colours_beside_ours(show):
    mine = alt.Chart(PANEL).mark_circle().encode(x="ds", y="y", color="unique_id")
    assert set(show(plot.prediction(PANEL, "a") & mine).legend()) == {"a", "s0", "s1", "s2", "s3"}


def test_a_title_of_the_users_is_readable_in_the_dark_and_the_key_stays(show):
    page = show(plot.streak(PANEL, "a").properties(title="Mine"), color_scheme="dark")
    assert {"Mine: s0", "Luck"} <= set(page.texts())
    assert page.contrast(".chart svg text") > 4.5


def test_a_width_of_the_users_stays(show):
    assert show(plot.prediction(PANEL, "a").properties(width=300)).plot_width() == close(300, abs=2)


@pytest.mark.parametrize("dtype", [pl.UInt32, pl.Int16, pl.Int32])
def test_any_integer_steps_draw(dtype, show):
    history = pl.DataFrame({"y": np.arange(40.0) % 7}).with_row_index("ds").cast({"ds": dtype})
    bt = tsm.Backtest.run(history, horizon=3, folds=2)
    assert [time for time, _ in show(plot.prediction(bt)).points("Naive")] == [37, 38, 39]
    assert show(bt).n_charts > 1


@pytest.mark.parametrize("name", ["constructor", "if"])
def test_a_name_that_javascript_knows_draws_in_every_chart(name, show):
    frame = PANEL.rename(lambda old: old.replace("a", name, 1) if old[0] == "a" else old)
    bt = tsm.Backtest(frame, history=HISTORY, horizon=1)
    charts = [plot.dashboard, plot.residuals, plot.leaderboard, plot.differences, plot.by_horizon]
    for draw in [*charts, plot.calibration, plot.pit]:
        assert name in show(draw(bt, models=name)).texts(), draw
    assert name in show(plot.drift(bt, models=name)).texts()
    assert show(plot.prediction(PANEL.rename({"ds": name}), "a", time=name)).points("a")


def test_the_drift_chart_zooms_marks_its_alarm_and_has_one_tooltip(show):
    y = np.random.default_rng(0).normal(0, np.where(np.arange(300) < 250, 1, 9))
    bt = tsm.Backtest(pl.DataFrame({"ds": range(300), "y": 100 + y, "f": 100}), horizon=1)
    page = show(plot.drift(bt, "mae"))
    assert page.hover(0.997) == ["299", f"f {np.abs(y[-7:]).mean():.6g}"]
    [[shading]] = [mark for mark in page.marks("rect") if "tsm_min" in mark[0]]
    assert abs(shading["tsm_min"] - 250) < 4 and shading["tsm_max"] == 299
    assert "In alarm" in page.texts()
    page.zoom_in(turns=2000)
    assert len(page.points("f")) == len(page.points("f", panel=1)) < 100


def test_a_bar_chart_of_the_users_below_ours_has_a_width(show):
    bars = alt.Chart(PANEL).mark_bar().encode(x="count()", y="unique_id:N")
    assert show(plot.prediction(PANEL, "a") & bars).plot_width() > 700


def test_a_second_y_axis_leaves_the_actual_and_the_forecast_on_one(show):
    mine = alt.Chart().mark_line(color="red").encode(x="day:T", y="capacity:Q")
    page = show((plot.prediction(SALES, "a", **NAMES) + mine).resolve_scale(y="independent"))
    assert page.lines()["Actual"][3]["py"] == page.lines()["a"][3]["py"]


def test_a_calculation_of_the_users_finds_no_row_in_a_gap(show):
    mine = alt.Chart().transform_calculate(half="datum.capacity / 2").mark_point(color="red")
    chart = plot.prediction(SALES.remove(pl.col("sales").is_between(8, 11)), "a", **NAMES)
    page = show(chart + mine.encode(x="day:T", y="half:Q"))
    assert [point["half"] for point in page.dots(colour="red")] == [12.5] * 16


@pytest.mark.parametrize("combine", [operator.add, operator.or_])
def test_combined_charts_give_each_model_a_colour_and_keep_the_series_column(combine, show):
    right = show(plot.prediction(PANEL, ["a", "c"])).legend()
    mine = alt.Chart().mark_point(color="red").encode(x="ds:Q", y="y:Q", tooltip="unique_id:N")
    page = show(combine(plot.prediction(PANEL, "a") + mine, plot.prediction(PANEL, "c")))
    assert page.legend() == {model: right[model] for model in "ac"}
    assert {point["unique_id"] for point in page.dots(colour="red")} == {"s0"}
