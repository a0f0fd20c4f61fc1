"""What a saved page holds, and how a reader gets at it."""

import io
import shutil
import subprocess
import threading
from datetime import date, timedelta

import altair as alt
import numpy as np
import polars as pl
import psutil
import pytest
from pypdf import PdfReader

import polars_tsmetrics as tsm
from polars_tsmetrics import plot
from polars_tsmetrics.plot._drawing import sequences

from ..helpers.charts import BT, CV, HISTORY, LONG, PANEL, RISING, many_models, noise, values
from ..helpers.checks import close
from ..helpers.frames import make
from ..helpers.hosts import kill


def stores(n_series, length, models):
    named = pl.format("store {}", "unique_id")
    return noise(n_series, length, models).with_columns(named, pl.col("y", *models) * 10 + 100)


def test_five_million_values_are_all_in_a_page_of_under_30_mb(show, tmp_path):
    frame = stores(1000, 1000, "fghi")
    path = plot.save(plot.dashboard(frame, list("fghi"), 7), tmp_path / "large.html")
    page = show(path)
    assert path.stat().st_size < 30e6 and page.tab.locator("option").count() == 1000
    for name in ("store 0", "store 617", "store 999"):
        assert page.search(name) == ""
        rows = frame.filter(unique_id=name)
        for field, column in (("Actual", "y"), ("i", "i")):
            assert values(page.points(field)) == close(rows[column].to_list(), abs=0.051)
    assert "Values are rounded to" in page.words() and "Offered" not in page.words()


def test_past_the_limit_a_spike_stays_and_an_absent_name_is_said_to_be(show, monkeypatch):
    monkeypatch.setattr(sequences, "PAGE_VALUES", 60_000)
    frame = stores(500, 100, "f")
    is_quiet = pl.col("unique_id").is_in(["store 123", "store 12"])
    spike = 80 * (pl.col("ds") == 9) * (pl.col("unique_id") == "store 123")
    page = show(
        plot.prediction(
            frame.with_columns(f=pl.when(is_quiet).then(pl.col("y") + spike).otherwise("f")), "f"
        )
    )
    assert "of 500 series with the largest errors" in page.words()
    assert page.search("store 123") == "" and "forecast: store 123" in page.words()
    page.choose(0, first := page.tab.locator("option").nth(0).inner_text())
    said = page.search("store 12")
    assert "No series is named “store 12” in this page, which holds" in said and "store 123" in said
    assert f"forecast: {first} " in page.words() + " "


def test_each_series_keeps_its_digits_whatever_the_others_size(show):
    sizes = pl.Series([1.0, 1e-200, 1e-7, 1e13, 1e200])
    frame, is_high = noise(len(sizes), 40_000, "f"), pl.col("unique_id") == 0
    frame = frame.with_columns(pl.col("y", "f") * sizes.gather(frame["unique_id"]) + 1e6 * is_high)
    page = show(plot.prediction(frame, "f"))
    assert "Values are rounded" in page.words()
    for series, unit in enumerate(sizes):
        page.choose(0, str(series))
        right = frame.filter(unique_id=series)["y"]
        times, drawn = zip(*page.points("Actual"), strict=True)
        assert list(drawn) == close(right.gather(times).to_list(), rel=0, abs=1e-4 * unit)


def test_any_of_many_models_can_be_added_with_its_band_at_any_cutoff(show):
    cv = many_models()
    bt = tsm.Backtest(cv, history=HISTORY)
    worst, page = bt.leaderboard()["model"][-1], show(plot.dashboard(bt, window=2))
    entry = f"lightgbm … {worst[-2:]}"
    assert entry not in page.legend()
    page.choose(0, "s2")
    page.choose(1, "cutoff 11")
    page.choose(2, worst)
    fold = cv.filter(unique_id="s2", cutoff=11)
    assert page.points(worst) == fold.select("ds", worst).rows()
    misses = (fold[worst] - fold["y"]).abs().rolling_mean(2, min_samples=1)
    assert values(page.points(worst, panel=1)) == close(misses.to_list())
    colour = page.legend()[entry]
    page.click_legend(entry)
    assert [p["upper"] for p in page.marks("area")[0] if p["defined"]] == fold[
        f"{worst}-hi-80"
    ].to_list()
    assert list(page.legend().values()).count(colour) == 1
    assert any(row.startswith(worst) for row in page.hover(0.95))


def test_the_reports_table_follows_the_choice_by_keyboard(show):
    page = show(BT)
    series, view = page.tab.locator("select").all()
    series.focus()
    page.tab.keyboard.press("ArrowDown")
    view.focus()
    page.tab.keyboard.press("End")
    page.tab.locator(".follows summary").focus()
    page.tab.keyboard.press("Enter")
    page.settle()
    head, *rows = page.table()
    fold = CV.filter(unique_id=series.input_value(), cutoff=10)
    assert series.evaluate("select => select.selectedIndex") == 1
    assert [int(row[0]) for row in rows] == fold["ds"].to_list()
    assert [float(row[head.index("b")].replace(",", "")) for row in rows] == close(
        fold["b"].to_list(), rel=1e-5
    )


def test_a_tooltip_stays_on_a_phones_screen_is_short_and_is_not_printed(show):
    cv = many_models().with_columns(ds=date(2024, 1, 1) + pl.col("ds") * timedelta(1))
    page = show(
        plot.prediction(cv.filter(cutoff=12).drop("cutoff"), LONG),
        390,
        has_touch=True,
        is_mobile=True,
    )
    for share in (0.1, 0.5, 0.95):
        page.tab.touchscreen.tap(*page.point_at(share))
        title, *rows = page.tooltip()
        box = page.tab.locator("#vg-tooltip-element").bounding_box()
        assert 0 <= box["x"] <= 390 - box["width"] and 0 <= box["y"] <= 1000 - box["height"]
        assert "Jan 2024" in title and len(rows) == 14
        assert all(sum(map(str.isdigit, row.split()[-1])) <= 6 for row in rows)
    printed = PdfReader(io.BytesIO(page.tab.pdf())).pages[0].extract_text()
    assert "Actual" in printed and rows[1].split()[-1] not in printed


def test_a_hover_on_a_spike_gives_the_spike(show):
    y = np.random.default_rng(0).normal(10, 1, 2000)
    y[[400, 1301]] = 500, 60
    page = show(plot.prediction(pl.DataFrame({"ds": range(2000), "y": y, "f": 10}), "f"))
    line = page.tab.locator(".role-mark.mark-line path").first.bounding_box()
    for at, offsets in ((400, (-1, 0, 1)), (1301, (0,))):
        for offset in offsets:
            page.tab.mouse.move(line["x"] + line["width"] * at / 1999 + offset, line["y"] + 50)
            assert page.tooltip()[:2] == [str(at), f"Actual {y[at]:g}"]


def test_a_constant_error_is_on_its_axis(show):
    frame = pl.DataFrame({"y": np.arange(50.0) * 7}).with_columns(f=pl.col("y") + 0.4)
    assert "0.4" in show(plot.windowed_error(frame, "f", 5)).texts(".role-axis-label text")


def test_the_dropdown_and_the_chart_agree_after_going_back(show):
    page = show(plot.dashboard(PANEL, "a", 2))
    page.choose(0, "s2")
    page.tab.goto("about:blank")
    page.tab.go_back()
    page.tab.wait_for_selector("body[data-drawn]")
    assert page.tab.locator("select").input_value() == "s2"
    assert page.points("a") == PANEL.filter(unique_id="s2").select("ds", "a").rows()


def test_a_second_click_clears_the_highlight(show):
    page = show(plot.prediction(RISING, ["f", "g"]))
    for clicked, right in (("f", [1, 1 / 8]), ("g", [1 / 8, 1]), ("g", [1, 1]), ("g", [1 / 8, 1])):
        page.click_legend(clicked)
        assert [page.lines()[field][0]["opacity"] for field in ("f", "g")] == right


def test_a_pinch_zooms(show):
    page = show(plot.prediction(RISING, "f"), 390, has_touch=True, is_mobile=True)
    (x, y), fingers = page.point_at(0.5), page.tab.context.new_cdp_session(page.tab)
    for kind, reach in (("Start", 20), *(("Move", reach) for reach in (40, 60, 80)), ("End", 0)):
        points = [{"x": x + side * reach, "y": y, "id": side + 1} for side in (-1, 1) if reach]
        fingers.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    page.settle()
    assert len(page.points("Actual")) == close(1000 / 4, rel=0.15)


def test_a_browser_that_cannot_unpack_says_so(browser, tmp_path):
    with browser.new_context() as context:
        context.add_init_script("delete window.DecompressionStream")
        tab = context.new_page()
        tab.goto(plot.save(plot.prediction(PANEL, "a"), tmp_path / "old.html").as_uri())
        tab.wait_for_selector("body[data-drawn]")
        assert "This browser is too old" in tab.locator("main").inner_text()


def test_a_page_holds_only_the_other_columns_that_it_draws(show):
    frame = PANEL.with_columns(capacity=7, name=pl.lit("secret"))
    mine = alt.Chart().mark_tick().encode(x="ds:Q", y="capacity:Q")
    [[row, *_]] = show(plot.prediction(frame, "a") + mine).marks("rect")
    assert row["capacity"] == 7 and "secret" not in row.values() and "b" not in row


@pytest.mark.browser
def test_a_report_draws_in_firefox(tmp_path):
    if not (firefox := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("no Firefox on the PATH")
    cv, history = make(cutoffs=range(10, 24))
    path = tsm.Backtest(cv, history=history).report(tmp_path / "report.html")
    probe = """<script>drawing.then(async () => {
        const { explorer } = figures.at(-1);
        await explorer.show("s1");
        const lines = figures.map((figure) => figure.querySelectorAll(".role-mark > *").length > 0);
        dump(`DRAWN ${lines} ${figures.at(-1).querySelector("svg").textContent}\\n`);
    })</script>"""
    path.write_text(path.read_text("utf-8") + probe, "utf-8")
    settings = {"browser.dom.window.dump.enabled": "true"}
    (tmp_path / "user.js").write_text(
        "".join(f'user_pref("{k}", {v});\n' for k, v in settings.items())
    )
    command = [
        firefox,
        "--headless",
        "--offline",
        "--no-remote",
        "--profile",
        tmp_path,
        path.as_uri(),
    ]
    with psutil.Popen(
        command, stdout=subprocess.PIPE, text=True, env={"HOME": str(tmp_path)}
    ) as browser:
        (deadline := threading.Timer(90, kill, [browser])).start()
        said = next((line for line in browser.stdout if line.startswith("DRAWN")), "")
        deadline.cancel()
        kill(browser)
    assert "true,true,true" in said and "false" not in said and "Actual and forecasts: s1" in said
