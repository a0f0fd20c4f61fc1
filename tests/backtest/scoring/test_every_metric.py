"""Over the whole catalogue, every way of asking gives one verdict, and every row is counted."""

import itertools

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm
from polars_tsmetrics._expr.view import CATALOGUE

from ...helpers.checks import close

RNG = np.random.default_rng(3)
N_SERIES, N_TIMES, HORIZON = 5, 46, 3
SIZES = RNG.uniform(0.5, 2, N_SERIES)[:, None]
WALKS = SIZES * (9 + 0.4 * RNG.normal(size=(N_SERIES, N_TIMES)).cumsum(axis=1))
SERIES, TIMES = (axis.ravel() for axis in np.indices(WALKS.shape))
HISTORY = pl.DataFrame({"unique_id": SERIES, "ds": TIMES, "y": WALKS.ravel()})


def forecasts():
    cv = HISTORY.filter(pl.col("ds") >= 10).with_columns(
        cutoff=(pl.col("ds") - 1) // HORIZON * HORIZON, w=pl.col("unique_id") + 1.0
    )
    for name, lean, noise in (("a", 0.1, 0.3), ("b", -0.3, 0.6), ("base", 0.2, 0.9)):
        point = cv["y"] + lean + noise * RNG.normal(size=len(cv))
        point = point.scatter(RNG.choice(len(cv), 12, replace=False), None)
        draws = pl.concat_list(point + noise * z for z in (-1, 0.1, 1))
        ends = {f"{name}-lo-80": point - 0.5, f"{name}-hi-80": point + 0.5}
        cv = cv.with_columns(**{name: point, f"{name}-samples": draws}, **ends)
    return cv


PENDING = (pl.col("ds") >= 10) & ((36 * pl.col("unique_id") + pl.col("ds") - 10) % 17 == 0)
CV, HISTORY = (rows.with_columns(y=pl.when(~PENDING).then("y")) for rows in (forecasts(), HISTORY))
SUFFIXES = {"interval": "_80", "quantile": "_0.9"}
BY_NAME = {
    name + "".join(SUFFIXES.get(need, "") for need in metric.needs): metric
    for name, metric in CATALOGUE.items()
    if metric.reads in ("window", "group", "fold") and "options" not in metric.needs
}
# These have no best value, or none on a continuous actual.
RANKING = [n for n, m in BY_NAME.items() if m.better and n not in ("calibration", "brier")] + [
    "owa"
]
SETTINGS = [
    {"average": average, "rows": rows, "weight": weight}
    for average in (None, "mean", "pooled", "geometric", "median", "rank")
    for rows in ("common", "own")
    for weight in (None, "w")
    if (average, weight) != ("pooled", "w")
]


def backtest(models=("a", "b"), baseline="b", cv=CV, **settings):
    return tsm.Backtest(cv, history=HISTORY, models=models, baseline=baseline, **settings)


UNTESTED = {
    # In some block of cutoffs, a model calls no fall.
    ("model_bias", "none: a score is infinite or missing"),
    # No forecast is exact, and each model's intervals have one width.
    *(
        (name, "none: the gap does not vary")
        for name in ("accuracy", "interval_width_80", "dispersion")
    ),
}


def assert_one_verdict(bt, metric):
    ranks = dict(bt.leaderboard(metric).select("model", "rank").rows())
    for a, b, ratio, won, p_value, _ in (
        bt.pairwise(metric).filter(pl.col("model") < pl.col("rival")).rows()
    ):
        test = bt.compare(a, b, metric).row(0, named=True)
        sign = np.sign(ranks[a] - ranks[b])
        assert (np.sign(round(test["difference"], 10)), np.sign(round(ratio - 1, 10))) == (
            sign,
            sign,
        )
        assert (test["p_value"], test["series_won"]) == close((p_value, won), rel=1e-6)
        # Twelve cutoffs that do not overlap allow a test of any gap that is finite and varies.
        if (metric, test["test"]) in UNTESTED:
            assert p_value is None
        else:
            assert test["lower"] <= test["difference"] <= test["upper"]
            assert (p_value < 0.05) == (test["lower"] * test["upper"] > 0)
    contenders = [ranks[model] for model in bt.contenders(metric)]
    assert contenders[0] == 1 and contenders == sorted(contenders)


# Each metric meets the defaults and three settings, so that each setting meets several metrics.
ROUND = itertools.cycle(SETTINGS)
CASES = [(name, s) for name in RANKING for s in [{}, *itertools.islice(ROUND, 3)]]
CASES += [(name, settings) for name in ("rmse", "wape") for settings in SETTINGS]


@pytest.mark.parametrize(("metric", "settings"), CASES, ids=str)
def test_all_answers_agree_on_every_sign(metric, settings):
    bt = backtest(**settings)
    if settings.get("average") == "geometric" and not (bt.score(metric)[metric] > 0).all():
        with pytest.raises(ValueError, match="no geometric mean"):
            bt.leaderboard(metric)
    else:
        assert_one_verdict(bt, metric)


@pytest.mark.parametrize("average", [None, "median", "rank"])
@pytest.mark.parametrize("metric", ["mase", "pct_bias", "relative_mae", "owa"])
def test_so_do_those_on_three_models(metric, average):
    assert_one_verdict(backtest(baseline="base", average=average), metric)


ARGUMENTS = {"baseline": {"baseline": "b"}, "reference": {"reference": 9}}
PLAIN = [name for name in RANKING[:-1] if set(BY_NAME[name].needs) <= set(ARGUMENTS)]


@pytest.mark.parametrize(("name", "settings"), [*zip(PLAIN, itertools.cycle(SETTINGS))], ids=str)
def test_a_function_that_returns_a_metric_is_that_metric(name, settings):
    options = {key: value for need in BY_NAME[name].needs for key, value in ARGUMENTS[need].items()}
    function = {name: lambda y, f: getattr(y, name)(f, **options)}
    bt = backtest(
        reference=9,
        **{
            **settings,
            "average": None if settings["average"] == "geometric" else settings["average"],
        },
    )
    for ask in (bt.score, bt.leaderboard, lambda metric: bt.compare("a", "b", metric)):
        assert_frame_equal(ask(function), ask(name))


@pytest.mark.parametrize("rows", ["common", "own"])
@pytest.mark.parametrize("metric", sorted(BY_NAME.keys() - {"smape_rating"}))
def test_the_rows_scored_and_left_out_add_up_to_the_frame(metric, rows):
    new = CV.filter(unique_id=0).with_columns(unique_id=pl.lit(9, pl.Int64))
    cv = pl.concat([CV, new]).with_columns(
        y=(pl.col("y") > 9).cast(float) if metric == "brier" else "y"
    )
    bt = (
        backtest(baseline="base", cv=cv, rows=rows)
        if metric != "brier"
        else tsm.Backtest(cv.with_columns(pl.col("a", "b") / 99), models=["a", "b"], rows=rows)
    )
    scored, left = bt.score(metric), bt.left_out(metric)
    assert left["rows"].min() > 0
    for model in bt.models:
        is_behind = pl.col(metric).is_not_null()
        n = scored.filter(
            is_behind.all().over("unique_id") if rows == "common" else is_behind, model=model
        )["n"].sum()
        assert n + (left.filter(model=model) if rows == "own" else left)["rows"].sum() == len(cv)
