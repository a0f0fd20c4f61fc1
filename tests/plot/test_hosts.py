"""The charts in Streamlit, marimo and JupyterLab."""

from importlib.util import find_spec

import pytest

from polars_tsmetrics.plot.export import _libraries

from ..helpers import hosts
from ..helpers.gallery import TITLES

# marimo draws on a canvas, so there the pixels must tell.
_INK = """(canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let coloured = 0;
    for (let i = 0; i < data.length; i += 4) coloured += Math.abs(data[i] - data[i + 2]) > 30;
    return coloured > 500;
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
def test_every_chart_draws_and_fits_the_column(host, column, browser, tmp_path):
    if find_spec(host.__name__) is None:
        pytest.skip(f"{host.__name__} is not installed")
    context = browser.new_context(viewport={"width": 1000, "height": 6500})
    context.set_default_timeout(60_000)
    with hosts.serving(host, tmp_path, len(TITLES)) as url, context:
        tab, errors = context.new_page(), []
        tab.route(lambda address: not address.startswith("http://127.0.0.1:"), answer)
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.goto(url)
        if host is hosts.jupyterlab:
            session = "window.jupyterapp?.shell.currentWidget?.sessionContext"
            tab.wait_for_function(f"{session}?.isReady && {session}.kernelDisplayStatus == 'idle'")
            tab.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        charts = tab.locator(".marks")
        charts.nth(len(TITLES) - 1).wait_for()
        tab.wait_for_timeout(1000)
        room = tab.locator(column).last.bounding_box()
        for chart, title in zip(charts.all(), TITLES, strict=True):
            assert 0.7 * room["width"] < chart.bounding_box()["width"] <= room["width"] + 1, title
            if host is hosts.marimo:
                tab.wait_for_function(_INK, arg=chart.element_handle(), timeout=10_000)
            else:
                assert title in chart.text_content() and chart.locator(".role-mark > *").count() > 3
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
