"""Every public call, on data of another shape than the other sections have.

The series are hourly, in a time zone, with two keys. They come sorted by time, with rows absent.
"""

import re
import tempfile
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import polars as pl

import polars_tsmetrics as tsm
from polars_tsmetrics import plot

from .harness import best_time, header, row

SIZES, KEYS, MODELS = (3, 300, 3000), ["site", "meter"], ["a", "b", "c"]
SETTINGS = {"series": KEYS, "season_length": 24}


def meters(n_series, n_days=40, n_folds=30):
    rng, start = np.random.default_rng(0), datetime(2024, 5, 1)
    hours = pl.datetime_range(
        start, start + timedelta(n_days), "1h", closed="left", time_zone="Europe/Paris", eager=True
    )
    number = pl.int_range(n_series, eager=True)
    keys = pl.select(site=pl.format("site {}", number % 20), meter=number // 20)
    past = hours.to_frame("ds").join(keys, how="cross", maintain_order="left_right")
    past = past.with_columns(y=rng.gamma(9, 3, len(past))).filter(rng.random(len(past)) > 0.02)
    cv = past.filter(pl.col("ds") >= hours[-24 * n_folds])
    cv = cv.with_columns(
        cutoff=pl.col("ds").dt.truncate("1d") - timedelta(hours=1),
        **{m: cv["y"] + rng.normal(0, 3 + i / 9, len(cv)) for i, m in enumerate(MODELS)},
    )
    ends = {f"{m}-{end}-80": pl.col(m) + by for m in MODELS for end, by in (("lo", -4), ("hi", 4))}
    return cv.with_columns(**ends), past


class Given:
    def __init__(self, n_series, is_lazy=False):
        self.cv, self.past = meters(n_series)
        self.sources = [frame.lazy() if is_lazy else frame for frame in (self.cv, self.past)]
        self.bt = self.read()
        long = self.cv.unpivot(MODELS, index=[*KEYS, "ds", "cutoff", "y"], variable_name="model")
        self.long = long.lazy() if is_lazy else long
        self.pandas = self.cv.to_pandas().assign(error=lambda t: t["a"] - t["y"])
        one_key = pl.format("{} {}", *KEYS).alias("unique_id")
        self.nixtla = [t.with_columns(one_key).drop(KEYS) for t in (self.cv, self.past)]
        tasks = pl.DataFrame({"task": range(10 + n_series // 3)}).join(
            pl.DataFrame({"model": list("abcdefghijklmnopqrst")}), how="cross"
        )
        self.tasks = tasks.with_columns(mase=np.random.default_rng(0).lognormal(size=len(tasks)))

    def read(self):
        return tsm.Backtest(self.sources[0], history=self.sources[1], **SETTINGS)


def written(write):
    with tempfile.TemporaryDirectory() as folder:
        write(f"{folder}/page.html")


def evaluate(given):
    from utilsforecast import losses
    from utilsforecast.evaluation import evaluate

    cv, past = given.nixtla
    metrics = [partial(losses.mase, seasonality=24), losses.wape, losses.bias]
    return evaluate(cv, metrics, MODELS, past)


def mean_error_so_far(given):
    folds = given.pandas.groupby([*KEYS, "cutoff"])["error"].mean()
    so_far = folds.groupby(KEYS).transform(lambda errors: errors.expanding().mean().shift())
    return given.pandas.join(so_far.rename("bias"), on=[*KEYS, "cutoff"])


def t_test(given):
    from scipy import stats

    misses = given.pandas[["a", "b"]].sub(given.pandas["y"], axis=0).abs()
    return stats.ttest_rel(*misses.groupby(given.pandas["cutoff"]).mean().to_numpy().T)


def by_each_factor(given):
    rows, time = given.pandas, given.pandas["ds"].dt
    terms = rows[["error", "y"]].assign(size=rows["error"].abs())
    return [
        terms.groupby(by).sum() for by in (rows["site"], rows["meter"], time.hour, time.weekday)
    ]


def site_sums(given):
    return given.pandas.groupby(["site", "cutoff", "ds"])[["y", *MODELS]].sum()


def weekly_mae(given):
    daily = given.pandas.assign(size=given.pandas["error"].abs()).groupby(["site", "cutoff"])
    return daily[["size", "error"]].mean().groupby("site").rolling(7).mean()


def benchmark(given):
    return tsm.Benchmark(given.tasks, baseline="a")


def method(name, *args, **options):
    return lambda given: getattr(given.bt, name)(*args, **options)


def chart(name):
    return lambda given: getattr(plot, name)(given.bt).to_dict()


CHARTS = "prediction windowed_error streak dashboard residuals leaderboard differences by_horizon"
CALLS = {
    "Backtest": Given.read,
    "Backtest, leaderboard": lambda given: given.read().leaderboard(["mase", "wape", "bias"]),
    "from_long": lambda given: tsm.Backtest.from_long(given.long, series=KEYS),
    "run": lambda given: tsm.Backtest.run(given.sources[1], horizon=24, **SETTINGS),
    "score": method("score", ["mase", "wape", "bias"]),
    **{name: method(name) for name in ("leaderboard", "left_out", "to_frame")},
    'leaderboard(by="horizon")': method("leaderboard", by="horizon"),
    "history, folds, columns": lambda given: (given.bt.history, given.bt.folds, given.bt.columns),
    "filter": method("filter", pl.col("horizon") <= 6),
    "with_options": method("with_options", baseline="b"),
    "with_models": method("with_models", d=pl.col("a") + 1),
    "score_table": method("score_table", "mase"),
    "compare": method("compare", "a", "b"),
    **{name: method(name) for name in ("pairwise", "contenders", "summary")},
    "gate": method("gate", "a", "b", by="site"),
    "aggregate": method("aggregate", "site"),
    'aggregate(every="1d")': method("aggregate", every="1d"),
    "hierarchy": method("hierarchy", "mase", [[], ["site"], KEYS]),
    **{name: method(name) for name in ("with_baselines", "with_blend", "with_best")},
    **{name: method(name, "a") for name in ("with_debiased", "with_intervals")},
    "drift": method("drift", by="site", models="a"),
    "explain": method("explain", model="a"),
    "Benchmark.leaderboard": lambda given: benchmark(given).leaderboard(),
    "Benchmark.pairwise": lambda given: benchmark(given).pairwise(),
    **{f"plot.{name}": chart(name) for name in f"{CHARTS} calibration pit drift explain".split()},
    "plot.save": lambda given: written(partial(plot.save, plot.dashboard(given.bt))),
    "report": lambda given: written(given.bt.report),
}
PEERS = {
    "Backtest, leaderboard": ("utilsforecast", evaluate),
    "from_long": (
        "Polars' `pivot`",
        lambda given: given.long.lazy().collect().pivot("model", values="value"),
    ),
    "compare": ("pandas, SciPy", t_test),
    "aggregate": ("pandas", site_sums),
    "with_blend": ("pandas", lambda given: given.pandas[MODELS].mean(axis=1)),
    "with_debiased": ("pandas", mean_error_so_far),
    "drift": ("pandas", weekly_mae),
    "explain": ("pandas", by_each_factor),
    "report": ("utilsforecast", evaluate),
}


def seconds(call, given):
    def work():
        result = call(given)
        return result.collect() if isinstance(result, pl.LazyFrame) else result

    first = best_time(work, 1)
    return first if first > 4 else min(first, best_time(work, min(int(0.5 / first), 10) + 1))


def milliseconds(time):
    return f"{1000 * time:,.{int(time < 0.01)}f}"


def main(only=""):
    eager, lazy = [Given(n) for n in SIZES], Given(SIZES[1], is_lazy=True)
    sizes = (f"{n:,} series, ms" for n in SIZES)
    header("Call", *sizes, "Growth", f"Lazy, {SIZES[1]}", "Peer", "Speed-up at each size")
    for name, call in CALLS.items():
        if not re.search(only, name):
            continue
        times, (peer, theirs) = (
            [seconds(call, given) for given in eager],
            PEERS.get(name, ("", None)),
        )
        ratios = (seconds(theirs, g) / ours for g, ours in zip(eager, times, strict=True) if theirs)
        row(
            f"`{name}`",
            *map(milliseconds, times),
            f"{times[2] / times[1]:.1f}",
            milliseconds(seconds(call, lazy)),
            peer,
            ", ".join(f"{ratio:.{1 + (ratio < 1)}f}×" for ratio in ratios),
        )
