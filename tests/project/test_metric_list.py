"""The list of metrics says where each works, and the errors show the call that does."""

import inspect
import re

import polars as pl
import pytest

import polars_tsmetrics as tsm

from ..helpers.frames import make
from ..helpers.manual import PAGES

ROWS = re.findall(r"^\| \[`(\w+)`\].* \| ([^|]+) \|$", PAGES["metrics.md"], re.MULTILINE)
CV, HISTORY = make()
CV = CV.with_columns(pl.concat_list("a", "b").alias("a-samples"), hit=pl.col("y") > pl.col("a"))
BT = tsm.Backtest(CV, history=HISTORY, baseline="c")
ARGUMENTS = {
    **dict.fromkeys(["forecast", "mean", "a", "lower"], "a"),
    **dict.fromkeys(["baseline", "reference", "b", "upper"], "c"),
    **dict.fromkeys(["scale", "sd", "capacity", "over", "under", "target"], 2),
    "level": 80,
    "quantile": 0.9,
    "quantiles": {0.5: "a"},
    "samples": "a-samples",
    "probability": 0.5,
    "probabilities": {0: 0.5, 1: 0.5},
}


def works(call):
    try:
        call()
    except ValueError:
        return False
    return True


def on(view, name):
    parameters = inspect.signature(getattr(view, name)).parameters.values()
    needed = [
        p.name for p in parameters if p.default is p.empty or p.name in ("reference", "forecast")
    ]
    return CV.select(getattr(view, name)(**{n: ARGUMENTS[n] for n in needed}))


@pytest.mark.parametrize(("name", "listed"), ROWS)
def test_a_metric_works_where_the_list_says_and_nowhere_else(name, listed):
    y = tsm.actual("hit" if name == "streak" else "y")
    on(y, name)
    found = {
        "windows": works(lambda: (on(y.rolling(5), name), on(y.expanding(), name))),
        "weights": works(lambda: on(y.weighted(2), name)),
        "by name": works(lambda: BT.score(name)),
    }
    assert (listed.split("<br>") if listed != "–" else []) == [use for use in found if found[use]]


def test_the_list_is_whole():
    assert {name for name, _ in ROWS} >= {"mae", "cost", "oscillation"} and len(ROWS) > 80


@pytest.mark.parametrize("name", ["cost", "nmae", "crps_normal", "rps", "naive_mae"])
def test_the_function_in_the_error_works_once_it_is_filled_in(name):
    with pytest.raises(ValueError, match="Pass a function") as error:
        BT.score(name)
    shown = re.search(r"\{.*\}", str(error.value))[0]
    filled = re.sub(r"(\w+)=\.\.\.", lambda m: f"{m[1]}={ARGUMENTS[m[1]]!r}", shown)
    assert BT.score(eval(filled)).columns[-1] == name


def test_a_lacking_argument_is_shown_in_its_call():
    with pytest.raises(TypeError, match=re.escape('.tsm.mase("yhat", scale=...)')):
        tsm.actual("y").mase("f")
    with pytest.raises(ValueError, match=re.escape("longest_streak(model, reference=...)")):
        BT.score("longest_streak")
    with pytest.raises(ValueError, match=re.escape('reference=pl.col("y").shift()')):
        tsm.actual("y").theil_u("f")
