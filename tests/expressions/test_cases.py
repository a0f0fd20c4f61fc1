"""Small inputs on which forecasting libraries have gone wrong, with their right values."""

from math import inf, nan

import numpy as np
import polars as pl
import pytest

import polars_tsmetrics as tsm

from ..helpers import oracle
from ..helpers.checks import close, value, values

Y = tsm.actual("y")


@pytest.mark.parametrize(
    ("y", "f", "right"),
    [
        ([1, 10], [3, 10], {"smape": 50}),
        ([0, 10], [0, 5], {"smape": 100 / 3, "mape": 25}),
        ([0, 4], [1, 5], {"mape": inf, "wape": 50}),
        ([0, 0], [1, 1], {"wape": None, "pct_bias": None, "mdape": inf}),
        (pl.Series([3], dtype=pl.UInt32), pl.Series([5], dtype=pl.UInt32), {"mae": 2, "bias": 2}),
        (pl.Series([5], dtype=pl.UInt8), pl.Series([3], dtype=pl.UInt8), {"mae": 2, "bias": -2}),
        ([1, 2, 100], [1, 3, None], {"r2": -1, "wape": 100 / 3, "count": 2}),
        ([1, 2, 100], [1, 3, nan], {"r2": -1, "wape": 100 / 3, "count": 2}),
        ([1, 2], [1, inf], {"mae": inf, "smape": 100, "count": 2, "r2": -inf, "linex": inf}),
        ([1, 2], [-inf, inf], {"mae": inf, "bias": None, "cfe": None}),
        ([inf, 2], [inf, 4], {"mae": 1, "count": 2, "mape": 50, "r2": None}),
        ([0.1] * 3, [0.2] * 3, {"r2": None}),
        ([1, 2], [1, 2], {"tracking_signal": None, "cfe": 0}),
        (["a", "b", "c"], ["a", "b", "x"], {"accuracy": 2 / 3}),
        ([4], [4], {"tweedie_deviance": 0}),
        ([4], [1], {"tweedie_deviance": 4}),
        ([0, 4], [0, 1], {"tweedie_deviance": 2}),
        ([4, 4], [0, 4], {"tweedie_deviance": None}),
        ([1, -1], [1, 1], {"rmsle": None, "tweedie_deviance": None}),
        ([0], [1e-9], {"linex": 5e-19 + 1e-27 / 6}),
        ([19], [21], {"smape": 10, "smape_rating": "acceptable"}),
        ([9], [11], {"smape": 20, "smape_rating": "acceptable"}),
        ([100], [101], {"smape_rating": "very accurate"}),
        ([1], [2], {"smape_rating": "poor"}),
    ],
)
def test_whole_and_as_the_last_window(y, f, right):
    views = [Y, Y.expanding(), Y.rolling(5, min_samples=1), Y.rolling("9i", by="t")]
    for name, expected in right.items():
        for view in views:
            scores = values(getattr(view, name)("f"), y=y, f=f, t=range(len(y)))
            assert scores[-1] == close(expected, abs=0), name


@pytest.mark.parametrize("name", oracle.CASES)
@pytest.mark.parametrize("nothing", [None, nan])
def test_nothing_to_score_is_null(name, nothing):
    case = oracle.CASES[name]
    columns = dict.fromkeys(["f", "base", "lo", "hi", "scale", "sd", "chance"], (nothing, nothing))
    metric = getattr(Y, name)(*case.args, **case.options)
    assert value(metric, y=[1, 2], draws=[None, None], **columns) == (
        0 if name == "count" else None
    )


@pytest.mark.parametrize(("f", "right"), [([1, 2, -1, 0], 2), ([1, 2], inf), ([0], None)])
def test_model_bias(f, right):
    assert value(pl.col("f").tsm.model_bias(), f=f) == right


def test_weights():
    assert value(Y.weighted("w").mae("f"), y=[0, 0], f=[1, 3], w=[3, 1]) == 1.5


@pytest.mark.parametrize(("weight", "right"), [(0, 1), (None, 1), (-1, None), (inf, None)])
def test_odd_weight_on_an_infinite_error(weight, right):
    assert value(Y.weighted("w").mae("f"), y=[0, 0], f=[1, inf], w=[3, weight]) == right


@pytest.mark.parametrize(
    ("y", "f", "metric"),
    [
        (inf, inf, lambda y, f: y.wape(f)),
        (inf, inf, lambda y, f: y.pct_bias(f)),
        (inf, inf, lambda y, f: y.nrmse(f)),
        (inf, inf, lambda y, f: y.wql({0.5: f})),
        (1, 2, lambda y, f: y.nmae(f, capacity="other")),
        (1, 2, lambda y, f: y.relative_mae(f, baseline="other")),
        (1, 2, lambda y, f: y.relative_rmse(f, baseline="other")),
    ],
)
def test_an_infinite_yardstick_makes_no_miss_perfect(y, f, metric):
    df = pl.DataFrame({"ds": [1, 2], "y": [2.0, y], "f": [4.0, f], "other": [3.0, inf]})
    for view in (Y, Y.expanding(), Y.rolling(2), Y.rolling("2i", by="ds")):
        assert df.select(metric(view, "f")).to_series()[-1] is None
    assert tsm.Backtest(df, models=["f"]).score({"m": metric})["m"].to_list() == [None]


def test_a_gap_in_the_history_keeps_its_place():
    assert value(Y.naive_mae(), y=[1, 2, None, 10, 11]) == 1


def test_intervals():
    assert value(Y.winkler("lo", "hi", level=80), y=[3], lo=[0], hi=[2]) == 12
    assert value(Y.coverage("lo", "hi"), y=[2], lo=[0], hi=[2]) == 1
    assert value(Y.coverage("lo", "hi"), y=[1, 1], lo=[0, 2], hi=[2, 0]) is None
    assert value(Y.winkler("lo", "hi", level=80), y=[3], lo=[-inf], hi=[inf]) == inf


@pytest.mark.parametrize("dtype", [pl.List(pl.Int64), pl.Array(pl.UInt8, 2)])
def test_samples(dtype):
    draws = pl.Series([[2, 0]], dtype=dtype)
    assert value(Y.crps("s"), y=[1], s=draws) == 0.5
    assert value(Y.crps("s", fair=True), y=[1], s=draws) == 0


def test_odd_samples():
    assert value(Y.crps("s"), y=[1], s=[[0.0, inf]]) == inf
    assert value(Y.crps("s"), y=[inf], s=[[inf, inf]]) == 0
    assert value(Y.crps("s"), y=[1, 1], s=[[3.0], []]) == 2
    assert value(Y.crps("s", fair=True), y=[1], s=[[3.0]]) is None
    assert value(Y.crps("s"), y=[1e15 + 1], s=[[1e15, 1e15 + 2]]) == 0.5


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["x", "b", "a"])])
def test_labels_of_any_text_type_match(dtype):
    f = pl.Series(["a", "x", "a"], dtype=dtype)
    assert value(Y.accuracy("f"), y=["a", "b", None], f=f) == 0.5


def test_booleans_match():
    assert value(Y.accuracy("f"), y=[True, False, None], f=[True, True, True]) == 0.5


@pytest.mark.parametrize("coarse", ["f", "last"])
def test_rounding_to_float32_is_not_a_move(coarse):
    last = np.random.default_rng(0).uniform(1, 9, 50)
    columns = {"y": last + np.resize([1, -1], 50), "f": last, "last": last}
    columns[coarse] = last.astype(np.float32)
    assert value(Y.direction_accuracy("f", reference="last"), **columns) == 0
    assert value(Y.longest_streak("f", reference="last"), **columns) == 0
    assert value(Y.model_bias("f", reference="last"), **columns) is None
    assert value(Y.pesaran_timmermann("f", reference="last"), **columns)["p_value"] is None


@pytest.mark.parametrize("size", [10, 49, 103])
def test_shares_of_a_window_are_exact(size):
    hits = [1] * size + [0] * size
    shares = pl.DataFrame({"y": hits}).select(Y.rolling(size).accuracy(1)).to_series()
    assert shares.drop_nulls().to_list() == [n / size for n in range(size, -1, -1)]
