"""How time grows with the size of the work, and what it costs to start."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import polars as pl

import polars_tsmetrics as tsm
from polars_tsmetrics._expr.view import CATALOGUE

from ..helpers import oracle
from .harness import backtest, best_time, header, pairs, row
from .peers import FACTORS

Y = tsm.actual("y")
SEQUENCE_ARGUMENTS = {
    "streak": None,
    "diebold_mariano": ("f", "base"),
    "steps_to_reach": (70,),
    **dict.fromkeys(["steps_to_converge", "best_step", "convergence_rate", "oscillation"], ()),
    **dict.fromkeys(["adi", "cv2", "demand_class"], ()),
}


def score(*shape, **options):
    cv, history = backtest(*shape, **options)
    return lambda: tsm.Backtest(cv, history=history).score(list(FACTORS))


def query(frame, expr):
    return frame.lazy().select(expr).collect


def crps(n_samples):
    draws = np.random.default_rng(0).normal(size=(20_000, n_samples))
    return query(pl.DataFrame({"y": 0, "draws": draws}), Y.crps("draws"))


def dated(n_series, n_cutoffs=4):
    """Daily forecasts with an interval each, for series in 50 stores."""
    cv, history = backtest(n_series, 100, n_cutoffs)
    days = pl.col("^(ds|cutoff)$").cast(pl.Int32).cast(pl.Date)
    ends = {
        f"m{i}-{end}-80": pl.col(f"m{i}") + by
        for i in range(4)
        for end, by in (("lo", -1), ("hi", 1))
    }
    store = pl.format("store_{}", pl.col("unique_id").hash() % 50)
    return cv.with_columns(days, store=store, **ends), history.with_columns(days)


def asked(ask):
    def make(k):
        cv, history = dated(4000 * k)
        return lambda: ask(tsm.Backtest(cv, history=history, season_length=7, baseline="m0"))

    return make


def hub(n_rows, n_models=40, n_quantiles=23):
    target, cell = np.divmod(
        np.arange(n_rows - n_rows % (n_models * n_quantiles)), n_models * n_quantiles
    )
    rng = np.random.default_rng(0)
    long = pl.DataFrame(
        {"unique_id": target // 4, "ds": target % 4, "y": target % 17, "cell": cell}
    )
    long = long.with_columns(
        model=pl.format("model_{}", pl.col("cell") // n_quantiles),
        q=(pl.col("cell") % n_quantiles + 1) / (n_quantiles + 1),
        value=rng.uniform(size=len(long)) + cell % n_quantiles,
    ).drop("cell")
    return lambda: tsm.Backtest.from_long(long, quantile="q").leaderboard("wis")


def staggered(n_series, n_cutoffs):
    """Each series has four folds somewhere among the cutoffs, so the sum's members change."""
    series, day = np.divmod(np.arange(n_series * 48), 48)
    ds = day + 7 * (series % n_cutoffs)
    history = pl.DataFrame({"unique_id": series, "ds": ds, "y": day % 5 + 1})
    cv = history.with_columns(cutoff=(ds + 1) // 7 * 7 - 2, f=3).filter(day >= 20)
    bt = tsm.Backtest(cv, history=history)
    return lambda: bt.aggregate([])


def drifting(n_rows):
    a, b = np.random.default_rng(0).normal(size=(2, n_rows)).cumsum(axis=1)
    frame = pl.DataFrame({"ds": range(n_rows), "y": 0, "a": a, "b": b})
    return lambda: tsm.Backtest(frame).compare("a", "b")


def report(bt):
    with tempfile.TemporaryDirectory() as folder:
        bt.report(f"{folder}/report.html", by="store")


QUESTIONS = {
    "leaderboard": lambda bt: bt.leaderboard(),
    "left_out": lambda bt: bt.left_out(),
    "compare": lambda bt: bt.compare("m0", "m1"),
    "pairwise": lambda bt: bt.pairwise(),
    "contenders": lambda bt: bt.contenders(),
    "aggregate": lambda bt: bt.aggregate("store", every="1w").leaderboard(),
    "hierarchy": lambda bt: bt.hierarchy("rmsse", [[], ["store"], ["unique_id"]]),
    "revision": lambda bt: bt.score("revision"),
    "plot.prediction": lambda bt: tsm.plot.prediction(bt).to_dict(),
    "plot.dashboard": lambda bt: tsm.plot.dashboard(bt).to_dict(),
    "plot.differences": lambda bt: tsm.plot.differences(bt).to_dict(),
    "plot.pit": lambda bt: tsm.plot.pit(bt).to_dict(),
    "report": report,
}


def growth():
    steps = {
        "rows, `mae`": lambda k: query(pairs(5_000_000 * k), Y.mae("f")),
        "series, `Backtest`": lambda k: score(20_000 * k, 200),
        "models, `Backtest`": lambda k: score(20_000, 200, n_models=5 * k),
        "cutoffs, `Backtest`": lambda k: score(5000, 400, n_cutoffs=4 * k),
        "series and cutoffs of their own, `aggregate`": lambda k: staggered(10_000 * k, 100 * k),
        "window, `rolling_mae`": lambda k: query(pairs(), Y.rolling_mae("f", 1000 * k)),
        "quantiles, `wis`": lambda k: query(
            pairs(1_000_000), Y.wis({(i + 0.5) / (9 * k): pl.col("f") + i for i in range(9 * k)})
        ),
        "samples, `crps`": lambda k: crps(100 * k),
        "rows, `from_long` of 40 models × 23 quantiles": lambda k: hub(1_000_000 * k),
        "rows, `compare` of one drifting series": lambda k: drifting(100_000 * k),
        **{f"series, `{name}`": asked(ask) for name, ask in QUESTIONS.items()},
    }
    header("Ten times the", "Before, ms", "After, ms", "Factor")
    for name, make in steps.items():
        small, large = (best_time(make(k)) for k in (1, 10))
        row(name, f"{1000 * small:,.0f}", f"{1000 * large:,.0f}", f"{large / small:.1f}")


def call(name, view):
    if name in oracle.CASES:
        return getattr(view, name)(*oracle.CASES[name].args, **oracle.CASES[name].options)
    if name == "cusum":
        return view.cusum("f", scale=1)
    arguments = SEQUENCE_ARGUMENTS.get(name, ("f",))
    return (
        (pl.col("y") > 100).tsm.streak() if arguments is None else getattr(view, name)(*arguments)
    )


def sweep():
    """Every metric under every view, with rows, windows and groups all ten times as large.

    Linear work takes ten times as long, and quadratic work a hundred times.
    """
    views = {
        "whole": lambda k: Y,
        "rolling rows": lambda k: Y.rolling(200 * k),
        "rolling time": lambda k: Y.rolling(f"{200 * k}i", by="t"),
        "expanding": lambda k: Y.expanding(),
    }
    f = pl.col("f")
    extra = {
        "base": f + 1,
        "lo": f - 1,
        "hi": f + 1,
        "scale": f / 50,
        "sd": f / 99,
        "w": f / 9,
        "chance": f / 200,
    }
    frames = {
        k: pairs(100_000 * k, 1000 * k).with_columns(
            t=pl.row_index(), draws=pl.concat_list("y", "f"), **extra
        )
        for k in (1, 10)
    }
    header("View", "Runs", "Median factor", "Largest factor", "Slowest on 1M rows")
    for label, view in views.items():
        for grouped in (False, True):
            runs = {}
            for name, entry in CATALOGUE.items():
                for weighted in (
                    (False, True)[: 1 + entry.weights] if entry.windows or label == "whole" else ()
                ):
                    times = []
                    for k, frame in frames.items():
                        expr = call(name, view(k).weighted("w") if weighted else view(k))
                        times.append(
                            best_time(
                                query(frame, expr.over("unique_id") if grouped else expr),
                                2 if k == 1 else 1,
                            )
                        )
                    runs[f"{'weighted ' * weighted}`{name}`"] = (times[1] / times[0], times[1])
            steepest, slowest = (max(runs, key=lambda name, i=i: runs[name][i]) for i in (0, 1))
            row(
                label + ", per group" * grouped,
                len(runs),
                f"{np.median([factor for factor, _ in runs.values()]):.0f}",
                f"{runs[steepest][0]:.0f} ({steepest})",
                f"{1000 * runs[slowest][1]:,.0f} ms ({slowest})",
            )


def startup():
    cv, history = backtest(10, 50, n_models=50)

    def plan():
        bt = tsm.Backtest(cv.lazy(), history=history.lazy())
        return bt.score([*FACTORS, "r2", "mse"]).explain()

    script = (
        "import time, polars; start = time.perf_counter(); "
        "import polars_tsmetrics; print(time.perf_counter() - start)"
    )
    # An installed package is imported from bytecode, which the first run writes.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    run = partial(subprocess.check_output, [sys.executable, "-c", script], env=env)
    header("Work", "ms")
    row("Build and plan 50 models × 10 metrics", f"{1000 * best_time(plan):,.0f}")
    row("Import, after Polars", f"{1000 * min(float(run()) for _ in range(5)):,.0f}")
