import re
import runpy
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from ..helpers import oracle
from ..helpers.checks import close
from ..helpers.oracle import counter
from ..helpers.report_text import prose, table_of

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pl.Config():
        yield lambda name: runpy.run_path(str(EXAMPLES / f"{name}.py"))


def test_every_example_has_a_test():
    assert {f"test_{path.stem}" for path in EXAMPLES.glob("*.py")} <= set(globals())


def test_m3_backtest(run, capsys):
    example = run("m3_backtest")
    assert example["cv"].n_unique("unique_id") == 1428
    one = example["cv"].filter(unique_id="N1402").sort("cutoff", "ds")
    known = dict(example["history"].filter(unique_id="N1402").select("ds", "y").rows())
    assert one["Naive"].to_list() == [known[cutoff] for cutoff in one["cutoff"]]
    assert one["SeasonalNaive"].to_list() == [known[d.replace(year=d.year - 1)] for d in one["ds"]]
    printed = capsys.readouterr().out
    assert "Blend_smape" in printed and "Blend may replace" in printed
    page = prose(Path("report.html"))
    assert "Use AutoSelect. This choice is clear" in page and "AutoSelect is a selection" in page
    assert Path("m3_dashboard.html").exists()


def test_retail(run):
    example = run("retail")
    money, _, stores, overall, churn, statistical, override = example["answers"].values()
    rows = (
        example["snapshots"].filter(stage="naive").join(example["sales"], ["item", "store", "ds"])
    )
    misses = (rows["price"] * (rows["qty"] - rows["y"]).abs()).sum()
    right = 100 * misses / (rows["price"] * rows["y"]).sum()
    assert money.filter(model="naive")["wape"].item() == close(right)
    assert {table["model"][0] for table in (stores, overall, churn)} == {"statistical"}
    assert statistical["upper"].item() < 0 < override["lower"].item()
    assert len(table_of(Path("stores.html"), "Over time")) == 12


def test_sine_wave(run, capsys):
    example = run("sine_wave")
    rows = [
        {"y": y, "f": f, "base": 0, "weight": 1}
        for y, f in example["test"].select("y", "yhat").rows()
    ]
    assert len(rows) == 428
    assert example["scores"] == close(
        {
            "smape": oracle.score("smape", rows),
            "smape_rating": "very accurate",
            "mean_streak": sum(counter(map(oracle.hit, rows))) / 428,
            "model_bias": oracle.score("model_bias", rows),
        }
    )
    assert sum("yhat MAE" in row for row in example["chart"].data.values) == 428 - 49
    assert "very accurate" in capsys.readouterr().out and Path("sine_dashboard.html").exists()


def test_gradient_descent(run):
    example = run("gradient_descent")
    small, good, large = example["quality"].join(example["speed"], "run").rows(named=True)
    assert good["variance_explained"] > small["variance_explained"] > large["variance_explained"]
    assert good["epochs_to_target"] < 50 and small["epochs_to_target"] is None
    assert large["oscillation"] > 0.9 > small["oscillation"]
    assert Path("convergence.html").exists() and Path("tradeoff.html").exists()


def test_dask_partitions():
    # The example compares the cluster's scores with a single machine's, and raises if they differ.
    output = subprocess.check_output([sys.executable, EXAMPLES / "dask_partitions.py"], timeout=300)
    assert b"Contenders: Mean7, Mean6." in output and b"p-values and contenders match" in output


def test_monitoring(run, capsys):
    example = run("monitoring")
    nights = re.findall(r"^(\S+): the error", capsys.readouterr().out, re.MULTILINE)
    assert len(nights) >= 3 and min(nights) > str(example["FAULT"])
    # The blend has learnt to do without the faulty model.
    forecast = example["forecast"]
    assert (forecast["Blend"] < 0.6 * forecast["TwoWeeks"]).all()
    assert len(pl.read_parquet("log.parquet")) == 50 * 7 and Path("drift.html").exists()
