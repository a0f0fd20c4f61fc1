"""Rebuild docs/metrics.md from the docstrings, and the pictures from the code in the guides.

Run `python docs/regenerate.py` with the `test` extra installed and Chromium on the PATH.
"""

import contextlib
import inspect
import re
import shutil
import sys
import tempfile
from pathlib import Path

import polars_tsmetrics as tsm
from polars_tsmetrics._expr.view import CATALOGUE, Metric

DOCS = Path(__file__).resolve().parent
FAMILIES = [
    "Point", "Fit", "Percentage", "Demand", "Scaled", "Relative", "Direction", "Quantile",
    "Interval", "Distribution", "Streaks", "Significance", "Convergence",
]  # fmt: skip
INTRODUCTION = """\
# Metrics

<!-- Written by docs/regenerate.py from the docstrings. Edit those, not this page. -->

Each metric is a method of `pl.col("y").tsm`. In the formulas `y` is the actual and `f` the
forecast. Follow a metric's link for its arguments, its range, its source and an example.

Every metric works on a whole frame and in groups. The column "Also" says where else it works: in
rolling and expanding **windows**, with **weights**, and **by name** in a backtest, as in
`bt.score("mae")`. Where a backtest cannot fill in an argument, pass a function, such as
`lambda y, f: y.cost(f, over=1, under=3)`.

| If you need | Start with |
|---|---|
| The error on one series, in its own units | `mae`, or `rmse` if large misses cost more |
| An average over series of different sizes | `mase`, or `rmsse` for intermittent demand |
| A percentage for demand with zeros | `wape` |
| To know whether it leans high or low | `pct_bias` |
| To judge intervals or quantiles | `coverage` with `winkler`, or `wis` |
| To know whether a difference is luck | `diebold_mariano`, or [`Backtest.compare`](decide.md) |
"""


ONLY_IN_A_BACKTEST = """\
## Only in a backtest

| Name | Formula; lower is better | Source |
|---|---|---|
| `"owa"` | The mean of `smape` and `mase`, each over the baseline's | Makridakis et al. (2020) |
| `"revision"` | `mean(abs(f - f at the cutoff before))` | Genov et al. (2026) |
| `"scaled_revision"` | `revision` over the scale of `mase` | Godahewa et al. (2025) |
| [WRMSSE](sums.md#which-model-is-best-at-every-level) | Weighted `rmsse`, averaged over levels \
| Makridakis et al. (2022a) |
"""


def which_way(metric: Metric) -> str:
    if metric.better == "nearer":
        return "near its nominal level" if metric.ideal is None else f"near {metric.ideal:g}"
    return str(metric.better)


def uses(metric: Metric) -> list[str]:
    works = {"windows": metric.windows, "weights": metric.weights, "by name": metric.by_name}
    return [use for use in works if works[use]] or ["–"]


def api_link(metric: Metric) -> str:
    method = getattr(tsm.Metrics, metric.name)
    family = f"{method.__module__}.{method.__qualname__.split('.')[0]}"
    [page] = [p for p in (DOCS / "api").glob("*.md") if f"::: {family}\n" in p.read_text("utf-8")]
    return f"api/{page.name}#{family}.{metric.name}"


def table_row(metric: Metric) -> str:
    method = getattr(tsm.Metrics, metric.name)
    paragraphs = [" ".join(p.split()) for p in inspect.getdoc(method).split("\n\n")]
    summary, facts, advice = paragraphs[:3]
    formula = re.fullmatch(r"Formula: (.*)\. Range: .*", facts)[1]
    cells = [
        f"[`{metric.name}`]({api_link(metric)})",
        f"{summary} {advice}<br>{formula}",
        which_way(metric) if metric.better else "–",
        "<br>".join(uses(metric)),
    ]
    return f"| {' | '.join(cells)} |"


def metrics_page() -> str:
    by_family = {family: [] for family in FAMILIES}
    for metric in CATALOGUE.values():
        by_family[getattr(tsm.Metrics, metric.name).__qualname__.split(".")[0]].append(metric)
    page = [INTRODUCTION]
    for family, metrics in by_family.items():
        about = sys.modules[getattr(tsm.Metrics, metrics[0].name).__module__].__doc__.strip()
        page += [
            f"## {family}\n\n{about}\n",
            "| Metric | Use and formula | Better | Also |",
        ]
        page += ["|---|---|---|---|", *map(table_row, metrics), ""]
    return "\n".join([*page, ONLY_IN_A_BACKTEST])


def draw_pictures() -> None:
    """Each images/name.png is drawn from the variable of that name in its page's code.

    A page that has no such variable writes name.html itself.
    """
    from playwright.sync_api import sync_playwright

    browser = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), sync_playwright() as p:
        tab = p.chromium.launch(executable_path=browser).new_page()
        tab.set_viewport_size({"width": 932, "height": 760})
        for path in DOCS.glob("*.md"):
            page = path.read_text("utf-8")
            names = re.findall(r"images/(\w+)\.png", page)
            made = {}
            if names:
                exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), made)
            for name in names:
                if name in made:
                    tsm.plot.save(made[name], f"{name}.html")
                tab.goto(Path(f"{name}.html").resolve().as_uri())
                tab.wait_for_selector("body[data-drawn]")
                subject = tab.locator(".chart svg") if name in made else tab
                subject.screenshot(path=DOCS / "images" / f"{name}.png")


if __name__ == "__main__":
    (DOCS / "metrics.md").write_text(metrics_page(), "utf-8")
    draw_pictures()
