"""Names, selectors, types and arguments."""

import pickle
import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm
from polars_tsmetrics._expr.view import CATALOGUE

from ..helpers import oracle
from ..helpers.checks import value, values

Y = tsm.actual("y")
FRAME = pl.DataFrame({"g": [1, 1], "y": [1, 2], "m_a": [2, 4], "m_b": [1.0, None], "w": [1, 3]})


def test_outputs_are_named_after_the_metric():
    metrics = [Y.mae("m_a"), Y.rolling_rmse("m_a", 2), Y.expanding().weighted("w").r2("m_a")]
    assert FRAME.with_columns(metrics).columns[5:] == ["mae", "rolling_rmse", "expanding_r2"]


@pytest.mark.parametrize("models", [cs.starts_with("m_"), pl.col("m_a", "m_b"), "^m_.*$"])
def test_a_selector_gives_one_column_each(models):
    right = {"m_a_mae": 1.5, "m_b_mae": 0.0, "m_a_wape": 100.0, "m_b_wape": 0.0}
    metrics = [Y.mae(models), Y.weighted("w").wape(forecast=models)]
    assert FRAME.select(metrics).row(0, named=True) == right
    assert FRAME.group_by("g").agg(metrics).drop("g").row(0, named=True) == right
    rolled = FRAME.select(Y.rolling_bias(models, 1).over("g"))
    assert rolled.columns == ["m_a_rolling_bias", "m_b_rolling_bias"]


def test_selectors_work_in_any_position():
    models = cs.starts_with("m_")
    assert FRAME.select(models.tsm.best_step()).columns == ["m_a_best_step", "m_b_best_step"]
    assert FRAME.select(Y.wis({0.5: models})).row(0) == (1.5, 0)
    assert FRAME.select(Y.coverage(models, models + 1)).row(0) == (0, 1)
    assert FRAME.select(Y.ljung_box(models)).columns == ["m_a_ljung_box", "m_b_ljung_box"]
    assert FRAME.select(Y.weighted(models).mae(0)).columns == ["m_a_mae", "m_b_mae"]


@pytest.mark.parametrize("name", ["mae", "rmse", "smape", "bias"])
def test_shorthands(name):
    columns = {"y": [1, 2, 4], "f": [2, 2, 1], "t": [1, 3, 4]}
    short = getattr(pl.col("y").tsm, f"rolling_{name}")("f", "2i", by="t", min_samples=2)
    assert values(short, **columns) == [
        None,
        None,
        value(getattr(Y, name)("f"), y=[2, 4], f=[2, 1]),
    ]


def test_numbers_and_expressions_as_forecasts():
    assert value(Y.mae(0), y=[1, 3]) == 2
    assert value(Y.mae(np.float32(1)), y=[1, 3]) == 1
    assert value(Y.r2(pl.col("y").mean()), y=[1, 3]) == 0
    assert values(Y.weighted(2).rolling(2).cfe(0), y=[1, 3]) == [None, -8]
    assert values(tsm.actual(pl.lit(0)).expanding().r2("y"), y=[1, 3]) == [None, None]


@pytest.mark.parametrize(
    "dtype", [pl.Int8, pl.UInt8, pl.UInt64, pl.Int128, pl.Float16, pl.Float32, pl.Decimal(9, 2)]
)
def test_every_numeric_type_is_computed_in_float64(dtype):
    frame = pl.DataFrame({"y": [Decimal(120)], "f": [Decimal(0)]}).cast(dtype)
    scores = frame.select(Y.mse("f"), Y.bias("f"))
    assert scores.row(0) == (14400, -120)
    assert scores.dtypes == [pl.Float64] * 2


@pytest.mark.parametrize("bad", [["1.5"], [date(2024, 1, 1)], [True], [timedelta(1)]])
@pytest.mark.parametrize("name", sorted(set(oracle.CASES) - {"accuracy"}))
def test_any_other_type_is_refused_by_name(name, bad):
    case = oracle.CASES[name]
    good = pl.DataFrame(
        {column: [1.0] for column in ["y", "f", "base", "lo", "hi", "scale", "sd", "chance"]}
    )
    args = [{0: "f", 1: "chance"} if arg is oracle.EVENT else arg for arg in case.args]
    metric = getattr(Y, name)(*args, **case.options)
    takes_booleans = {"y"} if name in ("brier", "rps", "log_score") and bad == [True] else set()
    for column in set(case.columns) - {"y_2_before"} - takes_booleans:
        frame = good.with_columns(draws=pl.lit([1.0])).with_columns(pl.Series(column, bad))
        with pytest.raises(TypeError, match=f"column '{column}' has type .*(cast|concat_list)"):
            frame.select(metric)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (Y.accuracy("text"), "'text' has type String, but must hold numbers, as the actual"),
        (tsm.actual("text").accuracy("text", tolerance=1), "leave it out"),
        (Y.accuracy("day"), "numbers, labels or booleans"),
        (Y.streak(), "must hold booleans"),
        (Y.weighted("text").mae("y"), "'text' has type String"),
        (Y.rolling("7d", by="text").mae("y"), "try_parse_dates"),
        (Y.rolling("7d", by="y").mae("y"), '"7i"'),
        (Y.rolling("7i", by="day").mae("y"), '"7d"'),
        (Y.best_step(at="text"), "numbers or times"),
    ],
)
def test_type_errors_name_the_remedy(metric, message):
    with pytest.raises(TypeError, match=message):
        pl.DataFrame({"y": [1], "text": ["a"], "day": [date(2024, 1, 1)]}).select(metric)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Y.winkler("a", "b", level=0.8), "level=80"),
        (lambda: Y.msis("a", "b", level=100, scale=1), "below 100"),
        (lambda: Y.pinball("f", quantile=90), "write 0.9"),
        (lambda: Y.pinball(cs.all(), quantile=-1), "between 0 and 1"),
        (lambda: Y.wis({1.5: "f"}), "between 0 and 1"),
        (lambda: Y.wql({}), "map each quantile"),
        (lambda: Y.tweedie_deviance("f", power=0.5), "Use 0, or 1 and above"),
        (lambda: Y.linex("f", a=0), "Use a > 0"),
        (lambda: Y.accuracy("f", tolerance=-1), "0 or more"),
        (lambda: Y.naive_mae(0), "season_length"),
        (lambda: Y.rolling(0), "window_size"),
        (lambda: Y.rolling(2.5), "window_size"),
        (lambda: Y.rolling(3, min_samples=4), "cannot exceed"),
        (lambda: Y.rolling(3, by="t"), '"3d"'),
        (lambda: Y.rolling("7d"), 'by="ds"'),
        (lambda: Y.rolling("7 days", by="t"), '"7d"'),
        (lambda: Y.rolling("0h", by="t"), "positive period"),
        (lambda: Y.rolling(timedelta(days=-1), by="t"), "positive period"),
        (lambda: Y.expanding(min_samples=0), "min_samples"),
        (lambda: Y.rolling(3).expanding(), "window already"),
        (lambda: Y.weighted("w").weighted("v"), "weights already"),
        (lambda: Y.weighted(-1), "0 or more"),
        (lambda: Y.weighted("w").mdae("f"), "no weighted form"),
        (lambda: Y.weighted("w").rolling(2).max_error("f"), "no weighted form"),
        (lambda: Y.rolling(3).winning_streak("f"), "no rolling or expanding form"),
        (lambda: Y.diebold_mariano("a", "b", loss="abs"), "absolute"),
        (lambda: Y.diebold_mariano("a", "b", horizon=0), "horizon"),
        (lambda: Y.ljung_box("f", lags=0), "lags"),
        (lambda: Y.ljung_box("f", lags=10**6), "2,000 at most"),
        (lambda: Y.rolling(10**12), "at most"),
        (lambda: Y.expanding(min_samples=2**63), "at most"),
        (lambda: Y.naive_mae(2**63), "at most"),
        (lambda: Y.residual_acf("f", lag=2**63), "at most"),
        (lambda: Y.diebold_mariano("a", "b", horizon=2**63), "at most"),
        (lambda: Y.rolling(f"{2**63}i", by="t"), "too long"),
        (lambda: Y.rolling("999999y", by="t"), "too long"),
        (lambda: Y.steps_to_converge(-1), "tolerance"),
    ],
)
def test_a_bad_argument_raises_when_the_expression_is_built(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("metric", ["direction_accuracy", "runs_test"])
def test_a_direction_needs_its_reference_and_the_error_shows_both_choices(metric):
    with pytest.raises(ValueError, match=r'reference=0.*reference=pl.col\("y"\).shift\(\)'):
        getattr(Y, metric)("f")


def test_a_list_of_forecasts_is_a_selector():
    frame = pl.DataFrame({"y": [0, 0], "a": [1, 3], "b": [5, 5]})
    assert frame.select(Y.mae(["a", "b"])).to_dicts() == [{"a_mae": 2, "b_mae": 5}]
    rolled = frame.select(Y.rolling_mae(["a", "b"], 2), Y.bias(forecast=("a", "b")))
    assert rolled.row(1) == (2, 5, 2, 5)


def test_an_array_is_not_a_column():
    with pytest.raises(TypeError, match="Put the values in the frame"):
        Y.mae([1.0, 2.0])


@pytest.mark.parametrize("name", oracle.CASES)
def test_plans_hold_no_python(name):
    case = oracle.CASES[name]
    schema = dict.fromkeys(["y", "f", "base", "lo", "hi", "scale", "sd", "chance"], pl.Int64)
    frame = pl.LazyFrame(schema={**schema, "draws": pl.List(pl.Int64)})
    plan = frame.select(getattr(Y, name)(*case.args, **case.options)).explain().lower()
    assert not [
        word
        for word in ("python", "udf", "map", "pipe")
        if f"{word}(" in plan or f".{word}" in plan
    ]


def test_expressions_pickle():
    assert value(pickle.loads(pickle.dumps(Y.mae("f"))), y=[1], f=[3]) == 2


def test_every_public_method_is_in_the_catalogue_or_a_view():
    public = {name for name in dir(tsm.Metrics) if not name.startswith(("_", "rolling"))}
    assert public - {"expanding", "weighted"} == set(CATALOGUE)


def test_heavy_libraries_load_on_first_use():
    script = """
import sys, polars_tsmetrics as tsm
assert not {"altair", "scipy", "jinja2", "vl_convert", "numpy"} & set(sys.modules)
tsm.plot.dashboard
assert "altair" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "build",
    [
        lambda y, f: y.mae(f),
        lambda y, f: y.rolling(120).mae(f),
        lambda y, f: y.rolling(120).weighted(f).r2(f),
        lambda y, f: y.expanding().mdae(f),
        lambda y, f: y.expanding().r2(f),
        lambda y, f: y.mean_streak(f, reference=5),
        lambda y, f: y.diebold_mariano(f, 0),
        lambda y, f: y.best_step(),
        lambda y, f: y.convergence_rate(),
    ],
)
def test_filtered_columns_score_as_a_filtered_frame(build, engine):
    rng = np.random.default_rng(0)
    frame = pl.LazyFrame(
        {"g": np.arange(1600) % 2, "y": rng.uniform(1, 9, 1600), "f": rng.uniform(1, 9, 1600)}
    )
    keep = pl.col("y") > 4
    filtered = build(pl.col("y").filter(keep).tsm, pl.col("f").filter(keep))
    plain = build(Y, pl.col("f"))
    for ours, right in [
        (frame.select(filtered), frame.filter(keep).select(plain)),
        (
            frame.group_by("g").agg(filtered).sort("g"),
            frame.filter(keep).group_by("g").agg(plain).sort("g"),
        ),
    ]:
        assert_frame_equal(ours.collect(engine=engine), right.collect(engine=engine))
