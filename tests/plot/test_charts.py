"""What the charts draw, read back from a real browser."""

from itertools import combinations, product

import altair as alt
import numpy as np
import polars as pl
import pytest

import polars_tsmetrics as tsm
from polars_tsmetrics import plot
from polars_tsmetrics.plot._drawing.colours import PALETTE

from ..helpers.charts import BT, CHARTS, CV, HISTORY, LONG, PANEL, many_models
from ..helpers.checks import close

Y = tsm.actual("y")


def values_of(dots):
    return [dot["value"] for dot in dots]


@pytest.mark.parametrize("name", CHARTS)
def test_every_chart_has_marks_titles_tooltips_and_a_legend_that_highlights(name, show):
    build, kinds = CHARTS[name]
    page = show(build())
    assert all(page.marks(kind) for kind in kinds)
    assert page.texts(".role-title-text") and all(page.texts(".role-axis-title"))
    if page.tab.locator("g.mark-path[class*=voronoi]").count():
        assert page.hover(0.5)
    else:
        target = {"pit": "rule", "leaderboard": "rect", "explain": "rect"}.get(name, "symbol")
        page.tab.locator(f"g.role-mark.mark-{target} > *").nth(2).hover(force=True)
        assert page.tooltip()
    # These have one line, or name their rows and dots.
    if name not in ("leaderboard", "differences", "explain", "tradeoff", "drift"):
        assert opacities(page, kinds[0]) == {1}
        page.click_legend(next(iter(page.legend())))
        assert opacities(page, kinds[0]) == {1, 1 / 8}


def opacities(page, kind):
    return {item["opacity"] for mark in page.marks(kind) for item in mark} - {None}


@pytest.mark.parametrize("name", CHARTS)
def test_every_chart_can_be_restyled_and_combined(name, show):
    chart = CHARTS[name][0]()
    if isinstance(chart, alt.LayerChart):
        chart += (
            alt.Chart(pl.DataFrame({"mine": [1.0]})).mark_tick(color="red").encode(y=alt.value(9))
        )
    both = (
        (chart & plot.by_horizon(BT, "mae"))
        .resolve_scale(color="independent")
        .configure_title(fontStyle="italic")
    )
    page = show(both.properties(title="Mine"))
    assert "Mine" in page.texts() and page.marks("line")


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
    histogram = [rule for mark in page.marks("rule") for rule in mark if "end" in rule]
    [[band]] = page.marks("rect")
    edges = [-np.inf, *(bar["end"] for bar in histogram[:-1]), np.inf]
    assert values_of(histogram) == list(np.histogram(errors, edges)[0])
    assert band["limit"] == close(1.96 / 14**0.5, abs=1e-4)
    assert values_of(page.dots(2)) == close(
        [rows.select(Y.residual_acf("a", lag=k)).item() for k in range(1, 8)], abs=1e-4
    )


def test_training_charts_mark_the_best(show):
    best = show(CHARTS["convergence"][0]()).marks("symbol")[0]
    right = {("slow", "train", 4), ("slow", "test", 4), ("fast", "train", 3), ("fast", "test", 2)}
    assert {(dot["run"], dot["curve"], dot["step"]) for dot in best} == right
    assert {dot["model"] for dot in show(CHARTS["tradeoff"][0]()).dots(best=True)} == set("abd")


def test_charts_of_the_same_models_agree_on_their_colours(show):
    charts = [
        plot.prediction(PANEL, ["b", "a"]),
        plot.streak(PANEL, ["a", "b"]),
        plot.calibration(BT),
    ]
    colours = [{dot["name"]: dot["colour"] for dot in show(chart).dots()} for chart in charts]
    assert len({(drawn["a"], drawn["b"]) for drawn in colours}) == 1


ODD = [
    "lgb.v2",
    "ARIMA[1]",
    "Holt's",
    "a:b",
    'say "hi"',
    "back\\slash",
    "title",
    "image",
    "constructor",
    "Actual",
]
HOSTILE = "</script><b>x<script>window.ran=1</script><!--"


def test_names_are_shown_as_typed(show):
    actual, time = "sales\\n.[€]", 'week "a.b"\\'
    columns = {actual: [1, 2] * 2, time: [1, 2] * 2, "unique_id": [HOSTILE] * 2 + ["z"] * 2}
    frame = pl.DataFrame({**columns, **{name: [2, 1] * 2 for name in ODD}})
    page = show(plot.dashboard(frame, ODD, 1, actual=actual, time=time))
    assert all({dot["name"] for dot in page.dots(panel)} >= set(ODD) for panel in range(3))
    assert all(name in " ".join(page.hover(0.2)) for name in ODD)
    assert page.texts(".role-legend-label").count("Actual") == 1
    assert {*ODD, time, actual, f"Actual and forecasts: {HOSTILE}"} <= set(page.texts())
    assert page.tab.locator("option").all_text_contents() == [HOSTILE, "z"]

    bt = tsm.Backtest(frame.rename({"a:b": HOSTILE}), actual=actual, time=time, baseline=HOSTILE)
    report = show(bt)
    assert HOSTILE in report.tab.locator("h1").inner_text()
    assert f"{HOSTILE} (baseline)" in report.tab.locator("tbody").first.inner_text()
    for each in (page, report):
        assert each.tab.locator("b").count() == 0 and each.tab.evaluate("window.ran") is None


def test_an_infinite_score_comes_last(show):
    frame = pl.DataFrame({"ds": [1], "y": [0], "off": [1], "exact": [0]})
    labels = show(plot.leaderboard(tsm.Backtest(frame), "mape")).marks("text")[1]
    assert [label["text"] for label in sorted(labels, key=lambda each: each["py"])] == [
        "0.0%",
        "∞%",
    ]


def test_differences_draws_each_gap_and_its_interval(show):
    leader = BT.leaderboard("mae")["model"][0]
    dots = show(plot.differences(BT, "mae")).dots()
    assert [dot["model"] for dot in dots if dot["shown"]] == BT.contenders("mae")
    for dot in dots[1:]:
        right = BT.compare(dot["model"], leader, "mae").row(0)[:3]
        assert (dot["difference"], dot["lower"], dot["upper"]) == close(right)
    one_period = show(plot.differences(tsm.Backtest(CV.filter(cutoff=12))))
    assert "No intervals: one period" in one_period.words()


@pytest.mark.parametrize(
    ("y", "forecast", "right"),
    [
        ([0, 5, 5, 9], {"m-q-25": 2, "m-q-50": 6, "m-q-75": 8}, [25, 50, 0, 25]),
        ([0, 5], {"m-lo-95": 2, "m-hi-95": 8}, [50, 50, 0]),
        # A zero among zeros may have fallen anywhere below the first quantile above it.
        ([0], {"m-q-25": 0, "m-q-50": 0, "m-q-75": 8}, [100 / 3] * 3 + [0]),
        ([2.5], {"m": pl.lit([1, 2, 3, 4])}, [0] * 4 + [50, 50] + [0] * 4),
    ],
)
def test_pit_draws_where_the_actuals_fell(y, forecast, right, show):
    cv = pl.DataFrame({"ds": range(len(y)), "y": y}).with_columns(**forecast)
    assert [bar["share"] for bar in show(plot.pit(tsm.Backtest(cv))).marks("rule")[0]] == close(
        right
    )


def entry(name):
    return f"lightgbm … {name[-2:]}"


def test_the_charts_of_one_backtest_show_the_best_models_in_the_same_colours(show):
    bt = tsm.Backtest(many_models())
    charts = (plot.prediction, plot.by_horizon, plot.calibration, plot.pit, plot.streak)
    drawn = [show(chart(bt)).legend() for chart in charts]
    assert set(drawn[0]) == set(map(entry, bt.leaderboard()["model"][:6]))
    assert all(colours == drawn[0] for colours in drawn) and len(set(drawn[0].values())) == 6


@pytest.mark.parametrize(("width", "least"), [(1100, 700), (380, 220)])
def test_long_names_leave_the_plot_its_width_and_can_be_told_apart(width, least, show):
    cv = many_models()
    charts = [plot.prediction(cv, LONG), plot.leaderboard(tsm.Backtest(cv))]
    for chart, names in zip(charts, [map(entry, LONG), LONG], strict=True):
        page = show(chart, width)
        assert page.plot_width() >= least and set(names) <= set(page.texts())


def test_every_dot_of_a_grid_search_is_named_by_the_parts_that_differ(show):
    grid = list(
        product((0.01, 0.1), (4, 8, 16), ("", ", min_child_samples=20, objective='tweedie'"))
    )
    names = [
        f"LGBMRegressor(learning_rate={rate}, max_depth={depth}, n_estimators=500{more})"
        for rate, depth, more in grid
    ]
    costs = pl.DataFrame({"name": names, "cost": [1.0, 1.1, 9.0] * 4, "error": [5.0, 5.1] * 6})
    page = show(plot.tradeoff(costs, "cost", "error", "name"))
    labels = {label["model"]: label["text"] for label in page.marks("text")[0]}
    assert len(set(labels.values())) == 12
    for name, (rate, depth, more) in zip(names, grid, strict=True):
        assert labels[name].startswith(f"learning_rate={rate} max_depth={depth}")
        assert ("tweedie" in labels[name]) == bool(more)
    boxes = [text.bounding_box() for text in page.tab.locator(".role-mark.mark-text text").all()]
    for a, b in combinations(boxes, 2):
        is_apart = a["x"] + a["width"] <= b["x"] or b["x"] + b["width"] <= a["x"]
        assert is_apart or abs(a["y"] - b["y"]) >= 11


def test_a_dark_theme_hides_nothing(show, tmp_path):
    chart = plot.prediction(PANEL, "a")
    plain = plot.save(chart, tmp_path / "plain.png").read_bytes()
    with alt.theme.enable("dark"):
        assert plot.save(chart, tmp_path / "themed.png").read_bytes() == plain
    page = show(chart.properties(background="#333"))
    assert page.contrast(".chart svg text") > 4 and page.contrast(".mark-line path >> nth=0") > 4


def test_a_report_hands_its_first_colours_to_the_models_that_it_draws(show):
    models = {f"m{i}": pl.col("y") * (1 + (7 * i % 24 + 1) / 100) for i in range(24)}
    cv = CV.select("unique_id", "cutoff", "ds", "y", **models)
    page = show(tsm.Backtest(cv))
    figures = [page.lines(figure=figure) for figure in range(page.n_charts)]
    seen = {(name, line[0]["colour"]) for lines in figures for name, line in lines.items()}
    assert sorted(colour for name, colour in seen if name != "Actual") == sorted(PALETTE[:6])


def test_the_labels_of_a_tradeoff_stay_inside_the_plot_on_a_phone(show):
    costs = pl.DataFrame({"name": LONG[:4], "cost": [1, 4, 6, 9], "mae": [4, 3, 2, 1]})
    costs = costs.with_columns(pl.format("{}{}", pl.Series(list("abcd")), "name").alias("name"))
    page = show(plot.tradeoff(costs, "cost", "mae", "name"), 380)
    plot_box = page.tab.locator(".role-axis-domain line").first.bounding_box()
    boxes = [text.bounding_box() for text in page.tab.locator(".role-mark.mark-text text").all()]
    assert len(boxes) == 4 and page.plot_width() > 250
    for box in boxes:
        assert (
            plot_box["x"]
            <= box["x"]
            <= box["x"] + box["width"]
            <= plot_box["x"] + plot_box["width"]
        )


@pytest.mark.parametrize("chart", [plot.calibration, plot.pit])
def test_the_models_that_have_intervals_are_drawn_however_they_rank(chart, show):
    cv = many_models().drop(f"{name}-{side}-80" for name in LONG[5:] for side in ("lo", "hi"))
    assert set(show(chart(tsm.Backtest(cv))).legend()) == set(map(entry, LONG[:5]))


@pytest.mark.parametrize(
    "name",
    [
        *["prediction", "windowed_error", "streak", "dashboard", "residuals"],
        *["leaderboard", "by_horizon", "calibration", "pit"],
    ],
)
def test_a_chart_draws_the_models_that_it_is_given(name):
    spec = getattr(plot, name)(tsm.Backtest(many_models()), models=LONG[:2]).to_json(validate=False)
    assert [model for model in LONG if model in spec] == LONG[:2]


def test_the_other_charts_take_models_too():
    bt = tsm.Backtest(many_models())
    leader = bt.leaderboard()["model"][0]
    assert [row["model"] for row in plot.differences(bt, models=LONG[0]).data.values] == [
        leader,
        LONG[0],
    ]
    panels = plot.explain(bt, models=LONG[:2]).vconcat
    assert [panel.title.text for panel in panels] == [f"Where {name} leans" for name in LONG[:2]]
    run = tsm.Backtest.run(HISTORY, horizon=2, baselines=["Naive", "Mean", "Drift"])
    assert [row["model"] for row in plot.tradeoff(run, models="Mean").data.values] == ["Mean"]


def test_the_errors_of_six_models_with_a_wild_one_can_each_be_read(show):
    errors = np.random.default_rng(0).normal(np.arange(6), 1, (900, 6))
    errors[5] = 1e4
    frame = pl.DataFrame(errors, list("abcdef")).with_columns(y=0)
    page = show(plot.residuals(frame, list("abcdef")))
    outlines = [line for line in page.marks("line") if "edge" in line[0]]
    assert len({line[0]["colour"] for line in outlines}) == 6
    assert {line[0]["opacity"] for line in outlines} == {1}
    for line in outlines:
        counts = [point["value"] for point in line if point["edge"] == "start"]
        assert sum(counts) == 900 and max(counts) < 250


def test_a_dot_is_filled_just_where_its_ticks_reach_zero():
    rng, is_clear_of_zero = np.random.default_rng(0), []
    for n_models in (2, 3, 12, 12, 12):
        errors = {f"m{i}": rng.normal(5 + i / 25, 1, 200) for i in range(n_models)}
        bt = tsm.Backtest(pl.DataFrame({"unique_id": range(200), "ds": 1, "y": 0, **errors}))
        for dot in plot.differences(bt, across="series").data.values[1:]:
            assert dot["is_contender"] == (dot["deciding_lower"] <= 0)
            is_clear_of_zero.append(dot["is_contender"] and dot["lower"] > 0)
    assert any(is_clear_of_zero)


def test_the_title_tells_the_leader_from_names_that_differ_only_at_their_end():
    cv = many_models().rename({name: f"{'a_long_prefix_' * 3}{name}" for name in LONG})
    bt = tsm.Backtest(cv.drop("^.*-80$"))
    assert plot.differences(bt).title.text[-2:] == bt.leaderboard()["model"][0][-2:]


def test_a_coverage_on_own_rows_is_drawn_as_a_coverage():
    cv = CV.with_columns(pl.when(pl.col("unique_id") != "s1").then(pl.col("^a.*$")))
    bt = tsm.Backtest(cv, rows="own", models=["a", "b"])
    bars = plot.leaderboard(bt, "coverage_80").data.values
    inside = {m: cv["y"].is_between(cv[f"{m}-lo-80"], cv[f"{m}-hi-80"]).mean() for m in "ab"}
    assert {bar["model"]: bar["value"] for bar in bars} == close(inside)


def test_a_zoom_fits_the_losses_in_view_and_sparse_ones_are_joined(show):
    step = np.arange(1000)
    curves = pl.DataFrame({"train": 1 + 20 * np.exp(-step / 20) - step / 1e4})
    page = show(
        plot.convergence(
            curves.with_columns(test=pl.when(pl.Series(step % 50 == 0)).then("train")),
            ["train", "test"],
        )
    )
    assert [sum(point["defined"] for point in line) for line in page.marks("line")] in (
        [1000, 20],
        [20, 1000],
    )
    box = page.tab.locator(".chart svg").bounding_box()
    page.tab.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 200)
    page.tab.keyboard.down("Control")
    page.tab.mouse.wheel(0, -1500)
    page.tab.keyboard.up("Control")
    page.settle()
    heights = [point["py"] for line in page.marks("line") for point in line]
    assert len(heights) < 400 and max(heights) - min(heights) > 290
