import numpy as np
import polars as pl
import pytest
import scipy.special
from statsmodels.stats.diagnostic import acorr_ljungbox, pesaran_timmermann
from statsmodels.tsa.stattools import acf, diebold_mariano_test

import polars_tsmetrics as tsm

from ..helpers.checks import close, value

Y = tsm.actual("y")
NO_RESULT = {"statistic": None, "p_value": None}
RNG = np.random.default_rng(0)
FRAME = pl.DataFrame({"g": np.arange(240) % 4, "y": RNG.normal(size=240)}).with_columns(
    a=pl.col("y") + RNG.normal(size=240).cumsum() / 9, b=pl.col("y") + RNG.normal(size=240)
)


def result(statistic, p_value):
    return {"statistic": statistic, "p_value": p_value}


def statsmodels_dm(y, a, b, horizon, criterion):
    options = {"lags": horizon - 1, "harvey_adj": True, "horizon": horizon}
    test = diebold_mariano_test(y, a, b, criterion=criterion, **options)
    return result(test.statistic, test.pvalue)


def statsmodels_pt(y, a, b):
    test = pesaran_timmermann(y - 0.1, b - 0.1, alternative="larger")
    return result(test.statistic, test.pvalue)


@pytest.mark.parametrize(
    ("metric", "peer"),
    [
        (Y.residual_acf("a", lag=3), lambda y, a, b: acf(a - y, nlags=3)[3]),
        (Y.ljung_box("b", lags=7), lambda y, a, b: result(*acorr_ljungbox(b - y, [7]).iloc[0])),
        (Y.diebold_mariano("a", "b"), lambda *columns: statsmodels_dm(*columns, 1, "mse")),
        (
            Y.diebold_mariano("a", "b", horizon=4, loss="absolute"),
            lambda *columns: statsmodels_dm(*columns, 4, "mad"),
        ),
        (Y.pesaran_timmermann("b", reference=0.1), statsmodels_pt),
    ],
)
def test_statsmodels_agrees_in_every_context(metric, peer, engine):
    gathered = dict(FRAME.lazy().group_by("g").agg(metric).collect(engine=engine).rows())
    spread = dict(FRAME.lazy().select("g", metric.over("g")).collect(engine=engine).rows())
    for (group,), rows in FRAME.group_by("g"):
        right = close(peer(*rows.select("y", "a", "b").to_numpy().T))
        assert gathered[group] == right
        assert spread[group] == right
        assert rows.lazy().with_columns(m=metric).collect(engine=engine)["m"][-1] == right


def test_diebold_mariano_on_four_rows():
    test = value(Y.diebold_mariano("a", 0, loss="absolute"), y=[0] * 4, a=[1, 2, 3, 6])
    assert test == pytest.approx(result(2.7775, 0.0691), abs=5e-5)


def test_a_missing_row_keeps_its_place_in_the_lags():
    errors = RNG.normal(size=50)
    errors[[3, 20]] = np.nan
    right = acf(errors, nlags=2, missing="conservative")[2]
    assert value(Y.residual_acf("f", lag=2), y=[0] * 50, f=errors) == close(right)


def test_flat_and_missing_rows_are_left_out_of_the_direction_test():
    y, f = [1, -1, 1, -1, 1], [1, -1, 1, -1, -1]
    padded = value(Y.pesaran_timmermann("f"), y=[*y, 0, 1, np.nan], f=[*f, 1, 0, 1])
    assert padded == value(Y.pesaran_timmermann("f"), y=y, f=f)


@pytest.mark.parametrize("errors", [[], [None] * 20, [1.0], [0.1] * 20, [np.inf] + [1.0] * 19])
def test_too_few_rows_or_no_variance_is_null(errors):
    columns = {"y": pl.Series([0.0] * len(errors)), "f": pl.Series(errors, dtype=pl.Float64)}
    assert value(Y.residual_acf("f"), **columns) is None
    assert value(Y.ljung_box("f"), **columns) == NO_RESULT
    assert value(Y.diebold_mariano("f", 0), **columns) == NO_RESULT
    assert value(Y.pesaran_timmermann("f", reference=-1), **columns) == NO_RESULT


def test_a_lag_as_long_as_the_series_is_null():
    columns = {"y": [0, 0, 0], "f": [1, 5, 2]}
    assert value(Y.residual_acf("f", lag=3), **columns) is None
    assert value(Y.ljung_box("f", lags=3), **columns) == NO_RESULT
    assert value(Y.diebold_mariano("f", 0, horizon=3), **columns) == NO_RESULT


def test_scipy_is_called_per_batch_not_per_group(monkeypatch, engine):
    calls, chdtrc = [], scipy.special.chdtrc
    monkeypatch.setattr(scipy.special, "chdtrc", lambda *args: calls.append(1) or chdtrc(*args))
    frame = pl.LazyFrame({"g": np.arange(50_000) // 5, "y": 0, "f": RNG.normal(size=50_000)})
    tests = frame.group_by("g").agg(Y.ljung_box("f", lags=2)).collect(engine=engine)
    assert tests["ljung_box"].struct.field("p_value").count() == 10_000
    assert 0 < len(calls) < 200
