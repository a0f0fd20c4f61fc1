"""The README and the docs say what the code does."""

import inspect
import re
import runpy
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sklearn_metrics
from sktime.performance_metrics import forecasting as sktime_metrics
from utilsforecast import losses

import polars_tsmetrics as tsm
from polars_tsmetrics._expr.view import CATALOGUE

from ..helpers.checks import close
from ..helpers.manual import PAGES, ROOT


def test_the_metrics_page_is_in_step_with_the_catalogue():
    page = runpy.run_path(str(ROOT / "docs" / "regenerate.py"))["metrics_page"]()
    assert PAGES["metrics.md"] == page, "run python docs/regenerate.py"
    assert set(re.findall(r"^\| \[`(\w+)`\]", page, re.MULTILINE)) == set(CATALOGUE)


def test_every_source_is_listed():
    only_in_backtests = PAGES["metrics.md"].split("\n## ")[-1]
    cells = re.findall(r"^\| [`[].* \| ([^|]+) \|$", only_in_backtests, re.MULTILINE)
    for name in CATALOGUE:
        source = re.search(r"Source: (.*?)\.\n\n", inspect.getdoc(getattr(tsm.Metrics, name)), re.S)
        cells.append(" ".join(source[1].split()))
    cited = {source for cell in cells for source in cell.split("; ")} - {"defined by this package"}
    assert cited == set(re.findall(r"\*\*(.*)\*\*", PAGES["sources.md"])) - {
        "Lazarus et al. (2018)"
    }


def test_the_version_is_the_changelogs_latest():
    assert re.search(r"^## (\d.*)", PAGES["changelog.md"], re.MULTILINE)[1] == tsm.__version__


def test_the_readmes_links_lead_somewhere():
    targets = re.findall(r"\]\(([^)#]+)", PAGES["README.md"])
    assert targets and all((ROOT / target).exists() for target in targets)


past, y, f, b = np.random.default_rng(0).uniform(1, 5, (4, 40))
HISTORY = pl.DataFrame({"unique_id": 0, "ds": range(40), "y": past})
FRAME = pl.DataFrame(
    {
        "unique_id": 0,
        "ds": range(40, 80),
        "y": y,
        "f": f,
        "b": b,
        "f-lo-80": f - 1,
        "f-hi-80": f + 1,
    }
)
NAMES = {
    **{"f": "f", "b": "b", "lower": "f-lo-80", "upper": "f-hi-80", "m": 3},
    **{"history": HISTORY, "past": past, "benchmark": b},
    **HISTORY.select(tsm.actual("y").naive_mae(3), tsm.actual("y").naive_mse(3)).row(0, named=True),
}


def on_arrays(module, name):
    return partial(getattr(module, name), y, f)


def on_the_frame(name):
    models = {"f": "f"} if name == "quantile_loss" else ["f"]
    return lambda **options: getattr(losses, name)(FRAME, models, **options).row(0)[-1]


PEERS = {
    "utilsforecast": on_the_frame,
    "scikit-learn": partial(on_arrays, sklearn_metrics),
    "sktime": partial(on_arrays, sktime_metrics),
}


@pytest.mark.parametrize("peer", PEERS)
def test_the_migration_tables(peer):
    section = PAGES["migrating.md"].split(f"## {peer}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)(\(.*\))` \| `(.*)` \| (\d+) \|$", section, re.MULTILINE)
    assert len(rows) == section.count("\n| `") > 0
    for name, arguments, ours, factor in rows:
        theirs = eval(f"peer{arguments}", {**NAMES, "peer": PEERS[peer](name)})
        metric = eval(f"view.{ours}", {**NAMES, "view": tsm.actual("y")})
        assert FRAME.select(metric).item() == close(int(factor) * theirs), name
