import gc
import shutil
from collections import defaultdict

import polars as pl
import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

import polars_tsmetrics as tsm

from .helpers.browser import Page
from .helpers.published import DATA

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    """Spares the garbage collector from walking every imported library, again and again."""
    gc.freeze()


def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in getattr(item, "fixturenames", ()):
            item.add_marker("browser")


@pytest.fixture(scope="session")
def published():
    """Reads third-party forecasts and scores, which are not ours to put in the repository."""
    if not DATA.is_dir():
        pytest.skip("the published data sets are not in ../shared/data")
    return lambda name: (pl.read_csv if name.endswith(".csv") else pl.read_parquet)(DATA / name)


@pytest.fixture(params=["in-memory", "streaming"])
def engine(request):
    return request.param


@pytest.fixture(scope="session")
def browser():
    # The headless shell is the same engine with no window around it, and takes a fifth less time.
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip("no Chromium on the PATH to open the charts in")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    # A page is closed before the optimising compilers have paid for themselves.
    light = ["--disable-gpu", "--js-flags=--no-turbofan --no-maglev"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet + light)


@pytest.fixture(scope="session")
def idle_pages(browser):
    """By their options. A tab that has drawn before draws three times as fast as a new one."""
    return defaultdict(list)


@pytest.fixture
def show(browser, idle_pages, tmp_path):
    """Opens a chart, a Backtest's report or a file offline, and fails on any request or error."""
    pages = []

    def open_page(thing, width=1100, **options):
        path = tmp_path / f"page{len(pages)}.html"
        if isinstance(thing, tsm.Backtest):
            thing.report(path)
        elif hasattr(thing, "to_dict"):
            tsm.plot.save(thing, path)
        else:
            path = thing
        idle = idle_pages[repr(options)]
        if not idle:
            idle.append(Page(browser.new_context(offline=True, **options)))
            # A tab's first page has a mouse resting in its corner, which hides what a tap shows.
            if options.get("has_touch"):
                idle[0].open(path, width)
        page = idle.pop()
        pages.append((page, idle))
        return page.open(path, width)

    yield open_page
    for page, idle in pages:
        page.tab.emulate_media(media="null")
        if not page.tab.evaluate("navigator.maxTouchPoints"):
            page.tab.mouse.move(0, 0)
        idle.append(page)
    assert [problem for page, _ in pages for problem in page.problems] == []
