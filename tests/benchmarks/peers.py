"""Us and a peer on the same work. Each side returns its work, and how to read its answer."""

import re
import tempfile
import time
from functools import partial
from operator import methodcaller

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

from .harness import backtest, best_time, header, in_new_process, pairs, retail, row, with_peak

Y = tsm.actual("y")
# What utilsforecast's value must be multiplied by to give ours.
FACTORS = {
    "mae": 1,
    "rmse": 1,
    "smape": 200,
    "mape": 100,
    "bias": 1,
    "wape": 100,
    "mase": 1,
    "rmsse": 1,
}


ORDERS = {
    "sorted by series": lambda frame: frame,
    "sorted by time": lambda frame: frame.sort("ds", maintain_order=True),
    "shuffled": lambda frame: frame.sample(fraction=1, shuffle=True, seed=0),
}


def folds(shape, order="sorted by series"):
    cv, history = map(ORDERS[order], backtest(*shape))
    return cv, history, [key for key in ("unique_id", "cutoff") if key in cv.columns]


def our_backtest(*data):
    cv, history, by = folds(*data)

    def work():
        return tsm.Backtest(cv, history=history, season_length=7).score(list(FACTORS), by)

    return work, lambda scores: scores.select(*FACTORS).to_numpy().T


def our_report():
    cv, history, _ = folds(ONE)

    def work():
        with tempfile.TemporaryDirectory() as folder:
            tsm.Backtest(cv, history=history, season_length=7, baseline="m0").report(
                f"{folder}/r.html"
            )

    return work, None


def our_question(ask, n_models=4, n_cutoffs=1, horizon=28):
    """One more question to a Backtest that has been asked before."""
    cv, history = backtest(100_000, 100, n_cutoffs, n_models, horizon)
    return partial(ask, tsm.Backtest(cv, history=history, season_length=7)), None


def our_building(ask, shape, lacking=0.0, **options):
    """A question with the building. Each model may lack some of the rows, at random."""
    cv, history = backtest(*shape)
    rng, models = np.random.default_rng(0), cv.select(r"^m\d+$").columns
    if lacking:
        cv = cv.with_columns(
            pl.when(pl.Series(rng.random(len(cv)) > lacking)).then(m) for m in models
        )
    return lambda: ask(tsm.Backtest(cv, history=history, season_length=7, **options)), None


def our_tuning():
    """One turn of a loop: a candidate beside a baseline, on a Backtest that stands."""
    cv, history = backtest(1000, 200, n_models=2)
    bt = tsm.Backtest(cv.drop("m1"), history=history, season_length=7)
    return lambda: bt.with_models(m1=cv["m1"]).score("mase"), lambda scores: scores["mase"]


def their_tuning():
    from utilsforecast.losses import mase

    cv, history = backtest(1000, 200, n_models=2)
    work = partial(mase, cv, ["m0", "m1"], 7, history)
    return work, lambda table: table.sort("unique_id")["m0", "m1"].to_numpy().ravel()


def utilsforecast(shape, order="sorted by series"):
    from utilsforecast import losses
    from utilsforecast.evaluation import evaluate

    cv, history, by = folds(shape, order)
    metrics = [getattr(losses, name) for name in FACTORS]
    metrics[-2:] = [partial(loss, seasonality=7) for loss in metrics[-2:]]

    def work():
        # Its scales are only right if each series' rows are in time order.
        past = history.sort("unique_id", "ds") if order == "shuffled" else history
        return evaluate(cv, metrics, train_df=past)

    def read(table):
        long = table.unpivot(index=[*by, "metric"]).sort(*by, "variable")
        return [long.filter(metric=name)["value"].to_numpy() * k for name, k in FACTORS.items()]

    return work, read


def expression(expr, lazy=True):
    frame = pairs()
    work = frame.lazy().select(expr).collect if lazy else partial(frame.select, expr)
    return work, lambda result: result.to_series().to_numpy()


def grouped():
    frame = pairs()
    return lambda: frame.group_by("unique_id").agg(Y.mae("f")), lambda t: t.sort("unique_id")["mae"]


def on_arrays(function):
    frame = pairs()
    return partial(function, frame["y"].to_numpy(), frame["f"].to_numpy()), np.atleast_1d


def scikit_learn(name):
    from sklearn import metrics

    return on_arrays(getattr(metrics, name))


def numpy_smape(y, f):
    return 200 * np.mean(np.abs(f - y) / (np.abs(y) + np.abs(f)))


def numpy_streak(y, f):
    hits = ((y > 100) & (f > 100)) | ((y < 100) & (f < 100))
    total = np.cumsum(hits)
    return total - np.maximum.accumulate(total * ~hits)


def pandas(window=None, by_series=False):
    frame = pairs().to_pandas()

    def work():
        errors = (frame["f"] - frame["y"]).abs()
        errors = errors.groupby(frame["unique_id"]) if by_series else errors
        return (errors.rolling(window) if window else errors).mean()

    return work, np.asarray


def timed(by_series, zeros=False):
    """One row a minute or, per series, one a day."""
    ticks = pl.col("ds") * 86_400_000 if by_series else pl.row_index().cast(pl.Int64) * 60_000
    # With `zeros`, the forecast is exact in every other stretch of 5,000 rows.
    f = pl.when(zeros & (pl.row_index() // 5000 % 2 == 0)).then("y").otherwise("f")
    return pairs().with_columns(f=f, ds=ticks.cast(pl.Datetime("ms")))


def our_period(period, by_series, zeros=False):
    score = Y.rolling_mae("f", period, by="ds")
    query = timed(by_series, zeros).lazy().select(score.over("unique_id") if by_series else score)
    return query.collect, lambda result: result.to_series().to_numpy()


def pandas_period(period, by_series, zeros=False):
    frame = timed(by_series, zeros).to_pandas().set_index("ds")

    def work():
        errors = (frame["f"] - frame["y"]).abs()
        return (
            (errors.groupby(frame["unique_id"]) if by_series else errors)
            .rolling(period.upper())
            .mean()
        )

    return work, np.asarray


def polars_ds(name):
    import polars_ds

    return expression(getattr(polars_ds, name)("y", "f"))


def floor():
    return expression(pl.col("y").sum() + pl.col("f").sum())[0], None


M5_LEVELS = [
    *[[], ["state"], ["store"], ["category"], ["department"]],
    *([place, kind] for place in ("state", "store") for kind in ("category", "department")),
    *[["item"], ["item", "state"], ["item", "store"]],
]


def our_wrmsse():
    cv, history = retail()

    def work():
        bt = tsm.Backtest(cv, history=history, series=["item", "store"], weight="value")
        return bt.hierarchy("rmsse", M5_LEVELS)

    return work, lambda table: table["rmsse"]


def pandas_wrmsse():
    cv, history = (frame.to_pandas() for frame in retail())

    def work():
        products, scores = cv.drop_duplicates(["item", "store"]).assign(total=0), []
        past = history.merge(products.drop(columns=["ds", "y", "f", "value"]), on=["item", "store"])
        for level in M5_LEVELS:
            keys = level or ["total"]
            sums = past.groupby([*keys, "ds"])["y"].sum()
            sums = sums[sums.groupby(keys).cumsum() > 0]
            scale = (sums.groupby(keys).diff() ** 2).groupby(keys).mean()
            ahead = cv.assign(total=0).groupby([*keys, "ds"])[["y", "f"]].sum()
            mse = ((ahead["f"] - ahead["y"]) ** 2).groupby(keys).mean()
            weights = products.groupby(keys)["value"].sum()
            scores.append(((mse / scale) ** 0.5 * weights).sum() / weights.sum())
        return [*scores, np.mean(scores)]

    return work, np.asarray


ONE, MANY = (100_000, 200, 1), (10_000, 400, 12)
MAE, R2, SMAPE = Y.mae("f"), Y.r2("f"), Y.smape("f")
SK_MAE, SK_R2 = partial(scikit_learn, "mean_absolute_error"), partial(scikit_learn, "r2_score")
NP_SMAPE = partial(on_arrays, numpy_smape)
CASES = [
    *[
        (work, "utilsforecast", partial(our_backtest, *args), partial(utilsforecast, *args))
        for work, args in {
            **{f"`Backtest.score`, {n:,} series": ((n, 200, 1),) for n in (1, 100, 1000, 10_000)},
            **{f"`Backtest.score`, 100,000 series, {order}": (ONE, order) for order in ORDERS},
            "`Backtest.score`, 10,000 series × 12 cutoffs": (MANY,),
        }.items()
    ],
    (
        "`with_models`, then `mase`, 1,000 series",
        "utilsforecast's `mase`",
        our_tuning,
        their_tuning,
    ),
    (
        "The whole report, 100,000 series",
        "utilsforecast's `evaluate`",
        our_report,
        partial(utilsforecast, ONE),
    ),
    (
        '`leaderboard(by="horizon")`',
        "our `leaderboard`",
        partial(our_question, lambda bt: bt.leaderboard(list(FACTORS), "horizon")),
        partial(our_question, lambda bt: bt.leaderboard(list(FACTORS))),
    ),
    *[
        (
            f"`contenders`, 24 models, {label}",
            "our `leaderboard`",
            partial(our_question, lambda bt: bt.contenders("mase"), 24, *shape),
            partial(our_question, lambda bt: bt.leaderboard("mase"), 24, *shape),
        )
        for label, shape in {"1 cutoff of 28 steps": (1, 28), "4 cutoffs of 7": (4, 7)}.items()
    ],
    *[
        (
            f"{work}, building included",
            "our `leaderboard`",
            partial(our_building, methodcaller(method, "mase"), shape, **options),
            partial(our_building, methodcaller("leaderboard", "mase"), shape),
        )
        for work, method, shape, options in [
            ("`contenders`, 24 models, 4 cutoffs of 7", "contenders", (100_000, 100, 4, 24, 7), {}),
            *(
                (f"{work}, 120 models, {n:,} series", method, (n, 200, 12, 120, 7), options)
                for work, method, options in [
                    ("`pairwise`", "pairwise", {}),
                    ('`rows="own"`', "leaderboard", {"rows": "own", "lacking": 0.1}),
                ]
                for n in (10, 1000)
            ),
        ]
    ],
    ("`hierarchy`, WRMSSE at M5's size", "pandas", our_wrmsse, pandas_wrmsse),
    ("`mae`, lazy", "scikit-learn", partial(expression, MAE), SK_MAE),
    ("`r2`, lazy", "scikit-learn", partial(expression, R2), SK_R2),
    ("`smape`, lazy", "NumPy", partial(expression, SMAPE), NP_SMAPE),
    ("`mae`, eager", "scikit-learn", partial(expression, MAE, False), SK_MAE),
    ("`r2`, eager", "scikit-learn", partial(expression, R2, False), SK_R2),
    ("`smape`, eager", "NumPy", partial(expression, SMAPE, False), NP_SMAPE),
    ("`mae`, eager `group_by`, 100,000 series", "pandas", grouped, partial(pandas, None, True)),
    (
        "`rolling_mae` of 10 over 100,000 series, lazy",
        "pandas",
        partial(expression, Y.rolling_mae("f", 10).over("unique_id")),
        partial(pandas, 10, True),
    ),
    *[
        (
            f"`rolling_mae` of {size:,}, {'lazy' if lazy else 'eager'}",
            "pandas",
            partial(expression, Y.rolling_mae("f", size), lazy),
            partial(pandas, size),
        )
        for lazy in (True, False)
        for size in (28, 1000)
    ],
    *[
        (work, "pandas", partial(our_period, *window), partial(pandas_period, *window))
        for work, window in {
            '`rolling_mae` over `"1d"`, lazy': ("1d", False),
            '`rolling_mae` over `"1d"`, half of them 0, lazy': ("1d", False, True),
            '`rolling_mae` over `"28d"` per series, lazy': ("28d", True),
        }.items()
    ],
    (
        "`winning_streak`, lazy",
        "NumPy",
        partial(expression, Y.winning_streak("f", reference=100)),
        partial(on_arrays, numpy_streak),
    ),
    ("`mae`, lazy", "polars-ds", partial(expression, MAE), partial(polars_ds, "query_l1")),
    ("`r2`, lazy", "polars-ds", partial(expression, R2), partial(polars_ds, "query_r2")),
    ("`mae`, lazy", "summing both columns", partial(expression, MAE), floor),
]


def measure(case, side):
    work, read = CASES[case][side]()
    start = time.perf_counter()
    result, before, peak = with_peak(work)
    answer = None if read is None else np.asarray(read(result), float)
    del result
    first = time.perf_counter() - start
    best = first if first > 30 else best_time(work, min(max(int(5 / first), 2), 50))
    return best, (peak - before) / 1e6, answer


def main(only=""):
    header("Work", "Peer", "Ours, ms", "Peer, ms", "Speed-up", "Ours, MB", "Peer, MB")
    for case, (work, peer, *_) in enumerate(CASES):
        if not re.search(only, work):
            continue
        (ours, our_mb, answer), (theirs, their_mb, right) = (
            in_new_process(measure, case, side) for side in (2, 3)
        )
        if answer is not None and right is not None:
            np.testing.assert_allclose(answer, right, rtol=1e-8, atol=1e-10, err_msg=work)
        times = (
            *(f"{1000 * seconds:,.{int(seconds < 0.01)}f}" for seconds in (ours, theirs)),
            f"{theirs / ours:.{2 if theirs < ours else 1}f}×",
        )
        row(work, peer, *times, f"{our_mb:,.0f}", f"{their_mb:,.0f}")
