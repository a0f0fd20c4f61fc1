"""Expressions reproduce scores that others published for real forecasts."""

import polars as pl
import pytest

import polars_tsmetrics as tsm

from ..helpers.checks import close

Y = tsm.actual("y")
LEVELS = [10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 98]


@pytest.fixture(scope="module")
def m4(published):
    history = published("m4_hourly/history.parquet")
    scales = history.group_by("unique_id").agg(scale=Y.naive_mae(24))
    return published("m4_hourly/forecasts.parquet").join(scales, "unique_id", maintain_order="left")


def per_series(frame, metric, order):
    scores = frame.group_by("unique_id").agg(metric)
    return (
        order.select("unique_id").join(scores, "unique_id", maintain_order="left").drop("unique_id")
    )


def test_m4_smape_mase_and_msis(m4, published):
    metrics = {
        "smape": Y.smape,
        "mase": lambda model: Y.mase(model, scale="scale"),
        "msis_95": lambda m: Y.msis(f"{m}-lo-95", f"{m}-hi-95", level=95, scale="scale"),
    }
    table = published("m4_hourly/published.csv").filter(pl.col("metric").is_in(list(metrics)))
    assert len(table) == 15
    for model, name, right, tolerance in table.rows():
        ours = m4.group_by("unique_id").agg(score=metrics[name](model))["score"].mean()
        assert ours == pytest.approx(right, abs=tolerance), (model, name)


def test_r_accuracy(m4, published):
    for (model,), r in published("m4_hourly/r_accuracy.parquet").group_by("model"):
        metrics = {
            "ME": -Y.bias(model),
            "RMSE": Y.rmse(model),
            "MAE": Y.mae(model),
            "MAPE": Y.mape(model),
            "MPE": -Y.mpe(model),
            "TheilU": Y.theil_u(model, reference=pl.col("y").shift()),
            "MASE": Y.mase(model, scale="scale"),
            "ACF1": Y.residual_acf(model),
        }
        for name, metric in metrics.items():
            assert per_series(m4, metric, r).to_series().to_list() == close(r[name].to_list()), name


def test_r_accuracy_by_name(m4, published):
    r = published("m4_hourly/r_accuracy.parquet").sort("unique_id", "model")
    bt = tsm.Backtest(m4, models=r["model"].unique().to_list(), reference=pl.col("y").shift())
    ours = bt.score(["mpe", "theil_u"])
    assert ours["mpe"].to_list() == close((-r["MPE"]).to_list())
    assert ours["theil_u"].to_list() == close(r["TheilU"].to_list())


def assert_same_tests(m4, metric, r):
    ours = per_series(m4, metric, r).to_series().struct.unnest()
    assert ours.rows() == close(r.select("statistic", "p_value").rows())


def test_r_diebold_mariano(m4, published):
    table = published("m4_hourly/r_diebold_mariano.parquet")
    for (a, b, horizon, loss), r in table.group_by("model_a", "model_b", "horizon", "loss"):
        assert_same_tests(m4, Y.diebold_mariano(a, b, horizon=horizon, loss=loss), r)


def test_r_ljung_box(m4, published):
    for (model, lags), r in published("m4_hourly/r_ljung_box.parquet").group_by("model", "lags"):
        assert_same_tests(m4, Y.ljung_box(model, lags=lags), r)


def test_r_rolling_mae_and_streak(published):
    beats = (pl.col("AR1") - pl.col("y")).abs() < (pl.col("Naive") - pl.col("y")).abs()
    metrics = [Y.rolling_mae("AR1", 20), beats.tsm.streak()]
    stocks = published("stocks/forecasts.parquet").sample(fraction=1, shuffle=True, seed=0)
    ours = stocks.select("unique_id", "ds", *(m.over("unique_id", order_by="ds") for m in metrics))
    r = published("stocks/r_rolling.parquet")
    assert ours.sort("unique_id", "ds").rows() == close(r.sort("unique_id", "ds").rows())


def test_hub_wis_coverage_and_crps(published):
    quantiles, samples = (published(f"covid_hub/{f}.parquet") for f in ("quantiles", "samples"))
    for model, target, name, right, tolerance in published("covid_hub/published.csv").rows():
        columns = {0.5: model}
        for level in LEVELS:
            columns[0.5 - level / 200] = f"{model}-lo-{level}"
            columns[0.5 + level / 200] = f"{model}-hi-{level}"
        metric = {
            "wis": Y.wis(columns),
            "coverage_50": Y.coverage(f"{model}-lo-50", f"{model}-hi-50"),
            "coverage_90": Y.coverage(f"{model}-lo-90", f"{model}-hi-90"),
            "mae": Y.mae(model),
            "crps": Y.crps(model),
        }[name]
        frame = (samples if name == "crps" else quantiles).filter(target_type=target)
        assert frame.select(metric).item() == pytest.approx(right, abs=tolerance), (model, name)
