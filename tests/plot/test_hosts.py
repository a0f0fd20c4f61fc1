"""The charts in Streamlit, marimo and JupyterLab."""

from importlib.util import find_spec

import pytest

from polars_tsmetrics.plot.export import _libraries

from ..helpers import hosts
from ..helpers.drawn import Drawn
from ..helpers.gallery import TITLES

# How far any text sticks out of its chart, and the least contrast of a text with the host's paper.
_TEXTS = """(svg) => {
    const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((c) => (c / 255) ** 2.2)
        .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
    let behind = svg;
    const paperOf = (element) => getComputedStyle(element).backgroundColor;
    while (paperOf(behind).endsWith(", 0)")) {
        behind = behind.parentElement ?? behind.getRootNode().host;
    }
    const paper = light(paperOf(behind)), frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll("text")]
        .filter((text) => text.textContent && text.getAttribute("opacity") !== "0");
    const boxes = texts.map((text) => text.getBoundingClientRect());
    const inks = texts.map((text) => light(getComputedStyle(text).fill));
    return [
        Math.max(...boxes.flatMap((box) => [box.right - frame.right, box.bottom - frame.bottom])),
        Math.min(...inks.map((ink) => Math.max(ink / paper, paper / ink))),
    ];
}"""


def answer(route):
    """Altair's notebook output loads Vega from the internet. It gets our own copy."""
    url = route.request.url
    if "/npm/vega" not in url:
        return route.abort()
    script = f"(() => {{ {_libraries()} }})()" if "vega-embed" in url else ""
    return route.fulfill(body=script, content_type="text/javascript")


@pytest.mark.parametrize(
    ("host", "column"),
    [
        (hosts.streamlit, "[data-testid=stMainBlockContainer] [data-testid=stVerticalBlock]"),
        (hosts.marimo, ".output"),
        (hosts.jupyterlab, ".jp-OutputArea-output"),
    ],
    ids=["streamlit", "marimo", "jupyterlab"],
)
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_chart_draws_and_fits_the_column(host, column, theme, browser, tmp_path):
    if find_spec(host.__name__) is None:
        pytest.skip(f"{host.__name__} is not installed")
    context = browser.new_context(viewport={"width": 1000, "height": 11000}, color_scheme=theme)
    context.set_default_timeout(60_000)
    with hosts.serving(host, tmp_path, len(TITLES)) as url, context:
        tab, errors = context.new_page(), []
        tab.route(lambda address: not address.startswith("http://127.0.0.1:"), answer)
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.goto(url)
        if host is hosts.jupyterlab:
            session = "window.jupyterapp?.shell.currentWidget?.sessionContext"
            tab.wait_for_function(f"{session}?.isReady && {session}.kernelDisplayStatus == 'idle'")
            if theme == "dark":
                change = "'apputils:change-theme', {theme: 'JupyterLab Dark'}"
                tab.evaluate(f"jupyterapp.commands.execute({change})")
                tab.wait_for_selector("body[data-jp-theme-light=false]", state="attached")
            tab.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        charts = tab.locator(".marks")
        charts.nth(len(TITLES) - 1).wait_for()
        tab.wait_for_timeout(1000)
        room = tab.locator(column).last.bounding_box()
        in_order = sorted(charts.all(), key=lambda chart: chart.bounding_box()["y"])
        for chart, title in zip(in_order, TITLES, strict=True):
            assert 0.7 * room["width"] < chart.bounding_box()["width"] <= room["width"] + 1, title
            drawn = Drawn(chart.evaluate("svg => new XMLSerializer().serializeToString(svg)"))
            assert title in chart.text_content() and list(drawn.faults()) == []
            sticks_out, contrast = chart.evaluate(_TEXTS)
            assert sticks_out < 3 and contrast > 3, title
        before = charts.first.screenshot()
        tab.locator(".vega-bind select").first.select_option(index=1)
        tab.wait_for_timeout(500)
        assert charts.first.screenshot() != before and not errors
        if host is hosts.streamlit:
            a_rerun_keeps_the_series_and_the_zoom(tab, charts.first)


def a_rerun_keeps_the_series_and_the_zoom(tab, chart):
    whole = chart.text_content()
    chart.hover(position={"x": 300, "y": 250})
    tab.keyboard.down("Control")
    tab.mouse.wheel(0, -1500)
    tab.keyboard.up("Control")
    tab.wait_for_timeout(500)
    zoomed = chart.text_content()
    last_run = tab.get_by_text("Run at").inner_text()
    tab.get_by_text("Unrelated").click()
    tab.get_by_text(last_run).wait_for(state="detached")
    tab.wait_for_timeout(500)
    assert whole != zoomed == chart.text_content()
