"""How large a saved page is, and how long it takes to draw and to change series."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

from .harness import header, row

_SWITCH = """async () => {
    const { explorer } = figures.at(-1), times = [];
    for (const share of [1, 0.5, 0.9, 0.3, 0.7]) {
        const start = performance.now();
        await explorer.show(explorer.names[Math.floor(share * (explorer.names.length - 1))]);
        await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        times.push(performance.now() - start);
    }
    return [explorer.names.length, times];
}"""


def noise(n_series, length, n_models):
    """Noise is the hardest to compress and to draw."""
    rng, (series, ds) = np.random.default_rng(0), np.divmod(np.arange(n_series * length), length)
    columns = {name: rng.normal(100, 10, len(ds)) for name in ["y", *models(n_models)]}
    return pl.DataFrame({"unique_id": series, "ds": ds, **columns})


def models(n):
    return [f"m{i}" for i in range(n)]


def dashboard(n_series, length, n_models):
    chart = tsm.plot.dashboard(noise(n_series, length, n_models), models(n_models), 7)
    return lambda path: tsm.plot.save(chart, path)


def report(n_series, n_cutoffs, n_models):
    rows = noise(n_series, 28 * (n_cutoffs + 4), n_models)
    cv = rows.filter(pl.col("ds") >= 28 * 4).with_columns(cutoff=pl.col("ds") // 28 * 28 - 1)
    return tsm.Backtest(cv, history=rows["unique_id", "ds", "y"], season_length=7).report


CASES = {
    "Dashboard, 500 × 730 rows, 4 models": (dashboard, 500, 730, 4),
    "Dashboard, 1,000 × 1,000, 4 models": (dashboard, 1000, 1000, 4),
    "Dashboard, 50,000 × 20, 4 models": (dashboard, 50_000, 20, 4),
    "Dashboard, 10 × 100,000, 4 models": (dashboard, 10, 100_000, 4),
    "Dashboard, 1 × 1,000,000, 4 models": (dashboard, 1, 1_000_000, 4),
    "Dashboard, 190 × 2,000, 12 models": (dashboard, 190, 2000, 12),
    "Report, 1,000 × 35 cutoffs of 28, 4 models": (report, 1000, 35, 4),
    "Report, 100,000 × 28, 4 models": (report, 100_000, 1, 4),
}


def main():
    from playwright.sync_api import sync_playwright

    header("Page", "Series held", "MB", "Written in, s", "Drawn in, s", "Change of series, ms")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium-headless-shell") or shutil.which("chromium")
        )
        for name, (make, *shape) in CASES.items():
            write, path = make(*shape), Path(folder) / "page.html"
            tab, start = browser.new_page(offline=True), time.perf_counter()
            write(path)
            written = time.perf_counter()
            tab.goto(path.as_uri())
            tab.wait_for_selector("body[data-drawn]")
            drawn = time.perf_counter()
            n_series, times = tab.evaluate(_SWITCH)
            tab.close()
            sizes = (path.stat().st_size / 1e6, written - start, drawn - written)
            row(
                name,
                f"{n_series:,}",
                *(f"{v:.1f}" for v in sizes),
                f"{statistics.median(times):.0f}",
            )
