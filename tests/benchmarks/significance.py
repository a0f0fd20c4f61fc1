"""How often `compare` calls equal models different, and how often it finds a worse one."""

import polars as pl

import polars_tsmetrics as tsm

from ..helpers.nulls import NULLS, false_alarms, gate_rates
from ..helpers.simulated import WORLDS, runs
from .harness import header, row

RUNS, BATCH = 2000, 250
METRICS = ["mae", "rmse", "wape"]


def tests_of(world, edge=0.0, count=RUNS):
    tables = []
    for first in range(0, count, BATCH):
        cv, options = runs(world, range(first, first + BATCH), edge)
        bt = tsm.Backtest(cv, **options)
        tables += [
            bt.compare(
                "A", "B", m, by="run", across=None if world.dated else "series"
            ).with_columns(metric=pl.lit(m))
            for m in METRICS
        ]
    return pl.concat(tables), bt.score("mae", [])["mae"].mean()


def shares(tests, found):
    rates = (tests.filter(metric=m).select(found.fill_null(False).mean()).item() for m in METRICS)
    return " / ".join(f"{100 * rate:.1f}" for rate in rates)


def main():
    significant = pl.col("p_value") < 0.05
    header("Scenario", "Equal models called different, %", "B worse by", "Found, %")
    for name, world in WORLDS.items():
        tests, mae = tests_of(world)
        alarms = shares(tests, significant) if tests["p_value"].count() else "no p-value"
        is_panel, apart = world.n_series > 2, world.spacing >= world.horizon
        errors = 4 if world.n_cutoffs == 52 else 8 if world.n_cutoffs >= 3 and apart else 0
        if not (is_panel and errors):
            row(name, alarms, "", "")
            continue
        error = tests.filter(metric="mae")["difference"].std()
        worse, _ = tests_of(world, errors * error / mae)
        row(name, alarms, f"{errors} s.e.", shares(worse, significant & (pl.col("difference") < 0)))
    every_metric()


def every_metric():
    header("Metric", "Called different at 13 cutoffs, %", "At 52, %")
    for name in NULLS:
        rates = []
        for n_cutoffs in (13, 52):
            batches = (false_alarms(name, BATCH, n_cutoffs, seed) for seed in range(RUNS // BATCH))
            rates.append(f"{100 * (pl.concat(batches) < 0.05).fill_null(False).mean():.1f}")
        row(name if " " in name else f"`{name}`", *rates)
    header(
        "An equal challenger fails, %", "One at the margin passes, %", "One bad region fails it, %"
    )
    row(*(f"{100 * rate:.1f}" for rate in gate_rates(RUNS)))
