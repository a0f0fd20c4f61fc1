from datetime import date
from functools import partial

import polars as pl
import pytest
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

import polars_tsmetrics as tsm

from ...helpers.checks import close
from ...helpers.cosines import cosine_test
from ...helpers.frames import make, shuffled


def backtest(published, folder, **options):
    history = published(f"{folder}/history.parquet")
    return tsm.Backtest(published(f"{folder}/forecasts.parquet"), history=history, **options)


def test_one_leaderboard_is_the_m4_table(published):
    bt = backtest(published, "m4_hourly", season_length=24, baseline="Naive2")
    board = bt.leaderboard(["owa", "smape", "mase", "msis", "coverage"])
    board = board.with_columns(coverage_95_gap=(pl.col("coverage_95") - 0.95).abs())
    for model, name, right, tolerance in published("m4_hourly/published.csv").rows():
        assert board.filter(model=model)[name].item() == pytest.approx(right, abs=tolerance)


def test_m3_backtest(published):
    bt = backtest(published, "m3_backtest", season_length=12)
    board = bt.leaderboard(["mase", "direction_accuracy"]).select(
        "model", "mase", "direction_accuracy"
    )
    right = [
        ("Theta", 0.615615, 0.675972),
        ("Naive", 0.882755, 0),
        ("SeasonalNaive", 0.949039, 0.540556),
    ]
    assert board.rows() == close(right, abs=5e-7)
    cv, scales = (
        published("m3_backtest/forecasts.parquet"),
        bt.score(["mae", "mase"], ["unique_id", "cutoff"]),
    )
    scale = scales.filter(model="Theta").select(
        "unique_id", "cutoff", scale=pl.col("mae") / pl.col("mase")
    )
    misses = [
        (pl.col(m).cast(float) - pl.col("y")).abs() / pl.col("scale")
        for m in ("Naive", "SeasonalNaive")
    ]
    gaps = cv.join(scale, ["unique_id", "cutoff"]).with_columns(gap=misses[0] - misses[1])
    right = cosine_test(gaps, overlap=6)["p_value"]
    assert bt.compare("Naive", "SeasonalNaive")["p_value"].item() == close(right, rel=1e-6)


def test_m3_has_a_season_per_series(published):
    theta = backtest(published, "m3", models="THETA").leaderboard("mase")
    assert theta.select("n_series", "mase").row(0) == close((3003, 1.394629), abs=5e-7)


def test_a_horizon_column_gives_the_stocks_their_cutoffs(published):
    cv = published("stocks/forecasts.parquet").with_columns(horizon=1)
    history = cv.select("unique_id", pl.col("ds") - 1, y="y_prev")
    board = tsm.Backtest(cv, history=history, models=["Naive", "AR1"]).leaderboard(
        "direction_accuracy"
    )
    right = [("AR1", 0.518168), ("Naive", 0)]
    assert board.select("model", "direction_accuracy").rows() == close(right, abs=5e-7)


def assert_utilsforecast_agrees(cv, history, season_length):
    bt = tsm.Backtest(cv, history=history, season_length=season_length)
    factors = {"mae": 1, "rmse": 1, "smape": 200, "mape": 100, "wape": 100, "bias": 1}
    scaled = [partial(loss, seasonality=season_length) for loss in (losses.mase, losses.rmsse)]
    peers = [getattr(losses, name) for name in factors] + scaled
    theirs = evaluate(cv, peers, models=bt.models, train_df=history)
    theirs = theirs.unpivot(
        bt.models, index=["unique_id", "cutoff", "metric"], variable_name="model"
    )
    for name, factor in {**factors, "mase": 1, "rmsse": 1}.items():
        right = theirs.filter(metric=name).sort("unique_id", "cutoff", "model")["value"] * factor
        assert bt.score(name, ["unique_id", "cutoff"])[name].to_list() == close(right.to_list())


def test_utilsforecast_agrees_per_fold_on_m3(published):
    cv, history = (published(f"m3_backtest/{name}.parquet") for name in ("forecasts", "history"))
    assert_utilsforecast_agrees(cv, history, 12)


def test_utilsforecast_agrees_per_fold_on_random_walks():
    assert_utilsforecast_agrees(*make(), 3)


def test_the_hub_on_each_models_own_rows(published):
    bt = tsm.Backtest(published("covid_hub/quantiles.parquet"), rows="own")
    scores = bt.score(["wis", "coverage", "mae"], by="target_type")
    table = published("covid_hub/published.csv").filter(pl.col("metric") != "crps")
    for model, target, name, right, tolerance in table.rows():
        ours = scores.filter(model=model, target_type=target)[name].item()
        assert ours == pytest.approx(right, abs=tolerance)


def test_the_hubs_parts_of_wis_and_relative_skill(published):
    bt = tsm.Backtest(published("covid_hub/quantiles.parquet"), rows="own")
    parts = bt.score(["overprediction", "underprediction", "dispersion"], "target_type")
    ours = parts.filter(target_type="Cases", model="EuroCOVIDhub-ensemble").row(0)[3:]
    assert ours == close((10043.121943, 4237.177310, 3663.524579), abs=1e-6)
    bt = tsm.Backtest(published("covid_hub/quantiles.parquet"), rows="own", average="pooled")
    assert bt.leaderboard("wis").select("model", "relative_skill").rows() == close(
        [
            ("UMass-MechBayes", 0.747587),
            ("EuroCOVIDhub-ensemble", 0.807492),
            ("epiforecasts-EpiNow2", 1.033228),
            ("EuroCOVIDhub-baseline", 1.603260),
        ],
        abs=1e-6,
    )


def test_the_hubs_samples(published):
    scores = tsm.Backtest(published("covid_hub/samples.parquet"), rows="own").score(
        "crps", "target_type"
    )
    table = published("covid_hub/published.csv").filter(metric="crps").rows()
    assert table
    for model, target, _, right, tolerance in table:
        assert scores.filter(model=model, target_type=target)["crps"].item() == close(
            right, abs=tolerance
        )


@pytest.mark.parametrize("form", [shuffled, pl.DataFrame.lazy])
def test_the_flu_hub_in_its_own_layout(form, published):
    rows = published("flu_hub/forecasts.parquet").filter(
        pl.col("location").is_in(["25", "48"]),
        pl.col("reference_date").is_in([date(2022, 11, 19), date(2022, 12, 17)]),
        pl.col("output_type_id").is_in(["0.05", "0.1", "0.25", "0.5", "0.75", "0.9", "0.95"]),
        output_type="quantile",
    )
    hub = tsm.Backtest.from_long(
        form(rows),
        model="model_id",
        quantile="output_type_id",
        history=published("flu_hub/history.parquet"),
        actual="observation",
        time="target_end_date",
        series="location",
        issued="reference_date",
    )
    scores = hub.score(["wis", "coverage_80", "mae"], []).lazy().collect().drop("n")
    right = [
        ("Flusight-baseline", 329.4545, 0, 401.875),
        ("MOBS-GLEAM_FLUH", 315.2393, 0.5, 416.375),
        ("PSI-DICE", 227.9527, 0.5, 277),
    ]
    assert scores.rows() == close(right, abs=5e-5)


def test_theta_against_naive2_on_m3(published):
    bt = backtest(published, "m3", models="THETA", baseline="NAIVE2")
    assert bt.leaderboard("relative_mae")["relative_mae"][0] == close(0.820842, abs=5e-7)


@pytest.fixture(scope="module")
def m5(published):
    """The third week of sales, repeated as the forecast of the fourth."""
    sales = published("m5/sales.parquet").sort("ds")
    days, keys = sales["ds"].unique().sort(), ["item_id", "store_id"]
    cv = sales.with_columns(
        repeat=pl.col("y").shift(7).over(keys), zero=0, mean=pl.col("y").head(21).mean().over(keys)
    )
    cv = cv.filter(pl.col("ds") > days[20]).join(published("m5/products.parquet"), keys)
    return partial(tsm.Backtest, cv, history=sales, series=keys)


def test_forecasting_nothing_does_not_win_on_m5(m5):
    bt = m5(models=["repeat", "zero", "mean"])
    assert bt.leaderboard()["model"][0] != "zero"
    assert bt.leaderboard("wape").filter(model="zero").select("rank", "wape").row(0) == (3, 100)


def test_utilsforecast_agrees_on_pooled_wape():
    cv = make()[0].drop("cutoff")
    right = losses.wape(cv.with_columns(unique_id=0), ["a"])["a"].item()
    board = tsm.Backtest(make()[0]).leaderboard("wape")
    assert board.filter(model="a")["wape"].item() == close(100 * right)


M5_LEVELS = [
    *[[], "state_id", "store_id", "cat_id", "dept_id"],
    *([place, kind] for place in ("state_id", "store_id") for kind in ("cat_id", "dept_id")),
    *["item_id", ["item_id", "state_id"], ["item_id", "store_id"]],
]


def test_m5s_wrmsse_and_wape(m5):
    table = m5(models="repeat", weight="weight").hierarchy("rmsse", M5_LEVELS)
    scores = dict(table.select("level", "rmsse").rows())
    right = {"overall": 0.808091, "total": 0.644650, "item_id/store_id": 1.021893}
    assert {level: scores[level] for level in right} == close(right, abs=5e-7)
    bt = m5(models="repeat")
    wapes = [
        b.leaderboard("wape")["wape"].item() for b in (bt, bt.aggregate("store_id", every="1w"))
    ]
    assert wapes == close([90.012055, 8.237650], abs=5e-7)
