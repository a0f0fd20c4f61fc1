"""The report as a page: on a screen, on a phone, on paper, and against the API."""

import io
import re
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from pypdf import PdfReader

import polars_tsmetrics as tsm
from polars_tsmetrics.backtest.findings.figures import figure
from polars_tsmetrics.plot._report import page as report
from polars_tsmetrics.plot._report import sections
from polars_tsmetrics.plot.export import figure_of

from ...helpers.checks import close
from ...helpers.frames import make
from ...helpers.report_text import prose, table_of, table_with

CV, HISTORY = make(n_series=6, cutoffs=range(10, 24))
BT = tsm.Backtest(CV, history=HISTORY, season_length=2, baseline="c")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """The report of `BT`."""
    return BT.report(tmp_path_factory.mktemp("shared") / "report.html")


def panel(**errors):
    size = len(next(iter(errors.values())))
    return pl.DataFrame({"unique_id": range(size), "ds": 1, "y": 0, **errors})


def test_its_charts_follow_the_vega_lite_schema(written, monkeypatch):
    checked = []

    monkeypatch.setattr(
        sections,
        "figure_of",
        lambda chart, *palette: checked.append(chart) or figure_of(chart, *palette, validate=True),
    )
    written(BT)
    assert len(checked) == 6


def test_it_shows_the_backtests_numbers(path, show):
    board = BT.leaderboard()
    leader, runner_up = board["model"][:2]
    shown = [
        (row["Model"].split()[1], row["MASE"], row["WIS"]) for row in table_of(path, "Leaderboard")
    ]
    assert [row[:2] for row in shown] == [(m, f"{s:.3f}") for m, s in board["model", "mase"].rows()]
    assert shown[0][2] == f"{board['wis'][0]:,.0f}"
    test = BT.compare(leader, runner_up).row(0, named=True)
    assert (
        f"on {6 * test['series_won']:.0f} of 6 series and in "
        f"{14 * test['periods_won']:.0f} of 14 test periods" in prose(path)
    )
    page = show(path)
    for chart, by in ((1, "horizon"), (2, "cutoff")):
        right = BT.leaderboard("mase", by).filter(model=leader).select(by, "mase").rows()
        assert page.points(leader, figure=chart) == close(right)


@pytest.mark.parametrize("by_target", [False, True])
def test_every_cutoff_is_drawn_and_incomplete_ones_are_noted(by_target, written):
    grid = [(t - h, t, h) if by_target else (t, t + h, h) for t in range(30) for h in range(1, 8)]
    cv = pl.DataFrame(grid, ["cutoff", "ds", "f"], orient="row")
    cv = cv.with_columns(y=pl.when(pl.col("ds") < 30).then(10), f=pl.col("f") + 10)
    path = written(tsm.Backtest(cv))
    scores = [row["f"] for row in table_of(path, "Over time")]
    assert len(scores) == cv.drop_nulls()["cutoff"].n_unique() and scores.count("4.000") > 20
    assert "Some horizons have no actual for" in path.read_text("utf-8")


@pytest.mark.parametrize("metric", ["wape", None])
def test_on_intermittent_sales_the_table_and_the_charts_agree(metric, written):
    rng = np.random.default_rng(0)
    ids, ds = np.divmod(np.arange(300 * 60), 60)
    rate = np.where(ids < 30, 20, 0.4)
    sales = pl.DataFrame({"unique_id": ids, "ds": ds, "y": rng.poisson(rate)})
    cv = sales.with_columns(cutoff=(ds - 1) // 7 * 7, rate=rate, zero=0).filter(
        pl.col("ds").is_between(29, 56)
    )
    path = written(tsm.Backtest(cv, history=sales), metric)
    assert table_of(path, "Leaderboard")[0]["Model"] == "1 rate"
    for heading in ("Further ahead", "Over time"):
        assert all(
            float(row["rate"].strip("%")) < float(row["zero"].strip("%"))
            for row in table_of(path, heading)
        )
    assert all(int(row["Series"]) < 30 for row in table_with(path, "Series"))


def test_the_hub_is_compared_on_shared_rows(published, written):
    bt = tsm.Backtest(
        published("covid_hub/quantiles.parquet"), rows="own", baseline="EuroCOVIDhub-baseline"
    )
    text = prose(written(bt, "wis"))
    assert "(41.65 against 52.83)" in text and "on the rows that" in text


def test_rows_without_intervals_are_counted(written):
    cv = make(n_series=6, cutoffs=range(10, 25))[0]
    cv = cv.with_columns(pl.when(pl.row_index() % 12 == 0).then(pl.col("^.*-(lo|hi)-.*$")))
    assert "Left out: 92% of the rows (330 of 360). The reason: no quantiles." in prose(
        written(tsm.Backtest(cv), "wis")
    )


def test_m3_blames_the_models_that_skipped_and_notes_its_changing_mix(published, written):
    frames = [published(f"m3/{name}.parquet") for name in ("forecasts", "history")]
    path = written(tsm.Backtest(frames[0], history=frames[1], rows="common"))
    assert "819 of 3,003 series. The reason: no forecast from AAM1 or AAM2." in prose(path)
    assert "The mix of series changes" in path.read_text("utf-8")
    assert "a test across the series" in prose(path)


def test_samples_put_crps_in_the_table(written):
    bt = tsm.Backtest(pl.DataFrame({"ds": [1], "y": 1, "m": [[0, 2]]}))
    assert table_of(written(bt), "Leaderboard")[0]["CRPS"] == "0.500"


def test_the_series_that_add_most_error_open_with_a_click(path, show):
    leader = BT.leaderboard()["model"][0]
    errors = CV.group_by("unique_id").agg(error=(pl.col(leader) - pl.col("y")).abs().sum())
    errors = (
        errors.with_columns(100 * pl.col("error") / pl.sum("error"))
        .sort("error", descending=True)
        .head(5)
    )
    rows = table_with(path, "Series")
    assert [row["Series"] for row in rows] == errors["unique_id"].to_list()
    shares = [float(row["Share of error"].strip("under %")) for row in rows]
    assert shares == close(errors["literal"].to_list(), abs=0.51)
    page = show(path)
    page.tab.get_by_role("link", name="s1").first.click()
    page.choose(1, "cutoff 12")
    fold = CV.filter(unique_id="s1", cutoff=12)
    assert page.points(leader, figure=page.n_charts - 1) == fold.select("ds", leader).rows()


@pytest.mark.parametrize("by", ["region", ["region", pl.col("ds") % 2]])
def test_each_segment_has_its_winner(by, written):
    north = pl.col("unique_id") < "s3"
    cv = CV.with_columns(
        region=pl.when(north).then(pl.lit("north")).otherwise(pl.lit("south")),
        a=pl.col("y") + (pl.col("a") - pl.col("y")) * pl.when(north).then(0.1).otherwise(9),
    )
    bt = tsm.Backtest(cv, history=HISTORY, models=["a", "b"])
    rows, board = table_of(written(bt, by=by), "Who wins where?"), bt.leaderboard("mase", by)
    first = board.filter(rank=1)
    assert [row["Winner"] for row in rows] == first["model"].to_list()
    assert [row["MASE of a"] for row in rows] == list(map(figure, board.filter(model="a")["mase"]))
    assert {row["Clear"] for row in rows} == {"yes"}


def test_every_term_in_the_table_is_explained(path):
    for term in list(table_of(path, "Leaderboard")[0])[1:]:
        assert re.search(f"{term}( is | : )", prose(path)), term


@pytest.fixture(scope="module")
def wide_report(tmp_path_factory):
    days = (pl.duration(days=name) + date(2024, 1, 1) for name in ("ds", "cutoff"))
    cv = CV.with_columns(ds=next(days), cutoff=next(days))
    names = {
        f"a_rather_long_name_for_model_number_{i}": pl.col("a") * (1 + i / 500) for i in range(22)
    }
    history = HISTORY.with_columns(ds=pl.duration(days="ds") + date(2024, 1, 1))
    bt = tsm.Backtest(cv.with_columns(**names).drop("b"), history=history, baseline="c")
    return bt.report(tmp_path_factory.mktemp("wide") / "report.html")


@pytest.mark.parametrize("width", [1100, 360])
def test_a_full_report_fits_the_screen(width, wide_report, show):
    page = show(wide_report, width)
    assert page.n_charts == 6 and all(page.plot_width(i) > 0.45 * min(width, 900) for i in range(6))
    overflow = "all => all.map(e => e.scrollWidth - e.clientWidth)"
    assert set(page.tab.locator("html, .chart").evaluate_all(overflow)) == {0}
    ids = page.tab.locator("[id]").evaluate_all("all => all.map(e => e.id)")
    assert len(ids) == len(set(ids))


def test_on_a_phone_names_stay_in_view_and_a_tap_shows_values(path, show):
    page = show(path, 360, has_touch=True, is_mobile=True)
    table = page.tab.locator(".scrolls").first
    table.evaluate("box => box.scrollTo(999, 0)")
    assert table.evaluate("box => box.scrollLeft") > 100
    assert 0 <= table.locator("tbody th").first.bounding_box()["x"] < 20
    page.tab.touchscreen.tap(*page.point_at(0.95, figure=1))
    assert page.tooltip()[0] == "4" and len(page.tooltip()) == 4


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_everything_fits_on_paper(paper, wide_report, show):
    page = show(wide_report, 1400, color_scheme="dark")
    pages = PdfReader(io.BytesIO(page.tab.pdf(format=paper))).pages
    text = " ".join(" ".join(sheet.extract_text() for sheet in pages).split())
    assert len(pages) <= 10
    # Chromium leaves out what falls off the page: these stand furthest right.
    last_column = page.tab.locator("tbody").first.locator("td:last-child").all_inner_texts()
    assert all(cell in text for cell in last_column) and "Beats" in text
    page.tab.emulate_media(media="print")
    page.tab.set_viewport_size({"width": 680, "height": 1000})
    rights = "all => all.map(e => e.getBoundingClientRect().right)"
    assert max(page.tab.locator("table:visible, .chart svg").evaluate_all(rights)) <= 680


def test_without_scripts_the_keyboard_reaches_each_charts_numbers(path, browser):
    tab = browser.new_context(java_script_enabled=False).new_page()
    tab.goto(path.as_uri())
    for _ in range(30):
        tab.keyboard.press("Tab")
        if tab.locator("details:not([open]) > summary:focus").count():
            tab.keyboard.press("Enter")
    # The table of the intervals is not folded away.
    assert tab.locator("details table:visible").count() + 1 == tab.locator(".chart").count() == 6


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_readable_in_either_theme(scheme, path, show):
    page = show(path, color_scheme=scheme)
    assert page.contrast("h1, p, td, th, dd, summary, a, .chart svg text") > 4.5
    assert page.contrast(".chart .mark-line path") > 2.5
    paper = page.tab.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
    assert (paper == "rgb(255, 255, 255)") == (scheme == "light")


ONE = CV.filter(unique_id="s0", cutoff=10)
LEAD = pl.col("ds") - pl.col("cutoff")
SWAPPED = CV.rename({"a-lo-80": "a-hi-80", "a-hi-80": "a-lo-80"})


@pytest.mark.parametrize(
    ("build", "line"),
    [
        (lambda: tsm.Backtest(CV.lazy()), "MAE is the average"),
        (lambda: tsm.Backtest(ONE.select("ds", "y", "a")), "no other model to compare"),
        (lambda: tsm.Backtest(ONE.head(1)), "too few separate periods"),
        (lambda: tsm.Backtest(CV.filter(unique_id="s1"), history=HISTORY), "cosine test"),
        (lambda: tsm.Backtest(CV, history=HISTORY.with_columns(y=0.0)), "Ranked by MAE"),
        (lambda: tsm.Backtest(panel(a=[1, None], b=[None, 1]), rows="common"), "Use none of these"),
        (lambda: tsm.Backtest(panel(a=[0, 0], b=[0, 0])), "Use a or b."),
        (lambda: tsm.Backtest(panel(a=[1, 2], b=[1.0, np.inf])), "(1.500 against ∞)"),
        (lambda: tsm.Backtest(SWAPPED, models="a"), "Use a."),
        (
            lambda: tsm.Backtest(CV.with_columns(price=1), history=HISTORY.with_columns(price=1)),
            "price: not scored",
        ),
        (lambda: BT.aggregate([], steps=2), "sums of 2 steps"),
        (lambda: BT.aggregate(every=3), "only part of the period"),
        (lambda: tsm.Backtest(CV, average="rank", weight="c"), "weighted by c"),
        (lambda: tsm.Backtest(CV.drop("a", "b", "c")), "Ranked by WIS"),
        (lambda: tsm.Backtest(CV.with_columns(horizon=pl.format("h{}", LEAD))), "h1 to h4"),
        (lambda: tsm.Backtest(CV.with_columns(horizon=LEAD * timedelta(1))), "first at"),
        (lambda: tsm.Backtest(CV.with_columns(horizon=4)), "A closer look"),
        (
            lambda: tsm.Backtest(CV.with_columns(horizon=pl.when(pl.col("ds") != 15).then(LEAD))),
            "1 to 4",
        ),
    ],
)
def test_odd_backtests_get_a_page_that_says_what_it_can(build, line, show):
    page = show(build())
    assert line in page.tab.locator("main").inner_text()
    assert all(page.marks("line", i) or page.marks("symbol", i) for i in range(page.n_charts))


@pytest.mark.parametrize(
    "metric",
    [
        "r2",
        "owa",
        "bias",
        "coverage_80",
        "pinball_0.9",
        "revision",
        "relative_mae",
        {"mine": tsm.higher(lambda y, f: -y.mdae(f))},
    ],
)
def test_any_metric_can_rank(metric, written):
    assert (
        table_of(written(BT, metric), "Leaderboard")[0]["Model"].split()[1]
        == BT.leaderboard(metric)["model"][0]
    )


def test_progress_shows_on_a_terminal_only(written, monkeypatch):
    monkeypatch.setattr(report, "_QUIET_SECONDS", 0)
    for is_terminal in (True, False):
        stream = io.StringIO()
        stream.isatty = lambda answer=is_terminal: answer
        monkeypatch.setattr(sys, "stderr", stream)
        written(BT)
        assert ("Report" in stream.getvalue()) == is_terminal


@pytest.mark.parametrize("order", [["unique_id", "cutoff", "ds"], ["ds"], ["y"]])
def test_a_lazy_source_is_scanned_a_few_times(path, written, order):
    scans = {"forecasts": 0, "history": 0}

    def counted(name, frame):
        def source(with_columns, predicate, n_rows, batch_size):
            scans[name] += n_rows is None or n_rows > 1_000_000
            rows = frame.select(with_columns or frame.columns).head(n_rows or len(frame))
            yield rows if predicate is None else rows.filter(predicate)

        return pl.io.plugins.register_io_source(source, schema=frame.schema)

    lazy = tsm.Backtest(
        counted("forecasts", CV.sort(order)),
        history=counted("history", HISTORY),
        season_length=2,
        baseline="c",
    )
    assert prose(written(lazy)) == prose(path)
    assert 0 < max(scans.values()) <= 6


def test_100000_series_stay_small(written):
    ids, ds = np.divmod(np.arange(400_000), 4)
    y, a, b = np.random.default_rng(0).normal(size=(3, len(ids)))
    bt = tsm.Backtest(pl.DataFrame({"unique_id": ids, "ds": ds, "y": y, "a": a, "b": b}))
    assert written(bt).stat().st_size < 20e6


def test_a_horizon_with_next_to_no_rows_is_not_drawn(written):
    rows = [(c, c + h, 0, h) for c in range(0, 400, 4) for h in range(1, 4 if c == 0 else 3)]
    path = written(tsm.Backtest(pl.DataFrame(rows, ["cutoff", "ds", "y", "f"], orient="row")))
    assert [row["Steps ahead"] for row in table_of(path, "Further ahead")] == [
        "1",
        "2",
    ]


def test_a_weighted_mean_is_not_called_a_total(written):
    cv = CV.with_columns(a=pl.col("y") * 1.1, w=2)
    text = prose(written(tsm.Backtest(cv, models="a", weight="w")))
    assert "10.0% too much in total" in text and "per series and then averaged" in text
