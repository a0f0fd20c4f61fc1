"""Drift alarms."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import polars_tsmetrics as tsm

from ...helpers import streams
from ...helpers.logs import DAY, NOISE, START, STEADY, Y, log_of
from ...helpers.simulated import World, messy_log


@pytest.mark.parametrize("kind", list(streams.KINDS)[:7])
def test_false_alarms_are_rare(kind):
    nights = range(streams.PAST, streams.PAST + streams.YEAR, 21)
    for alarms in streams.nightly(log_of(streams.errors(kind, 100)), nights=nights).values():
        assert alarms.any(axis=1).mean() <= 0.08


@pytest.mark.parametrize("kind", streams.SALES)
def test_a_steady_wape_seldom_raises_an_alarm(kind):
    log, nights = streams.sales(kind, 100)
    for alarms in streams.nightly(log, "wape", nights[::23]).values():
        assert alarms.any(axis=1).mean() <= 0.08


@pytest.mark.parametrize(
    ("change", "kind", "days"),
    list(zip(streams.CHANGES, ["error", "bias", "error"], [24, 27, 4], strict=True)),
)
def test_a_change_is_found_soon(change, kind, days):
    log = log_of(streams.changed(change, 200))
    alarms = streams.nightly(log, nights=range(streams.CHANGE, streams.CHANGE + days))
    assert streams.delay(alarms[kind]) <= days


def in_alarm(log, metric=None, **options):
    return set(tsm.Backtest(log, **options).drift(metric).filter("alarm")["kind"])


IS_RECENT = DAY >= 270


def test_an_absent_row_hides_no_failure():
    hours = pl.datetime_range(START, START + timedelta(200), "1h", closed="left", eager=True)
    log = pl.DataFrame({"ds": hours, "y": 100 * (1 + NOISE.ravel()[: len(hours)])})
    log = log.with_columns(f=pl.when(DAY >= 170).then(0).otherwise(100))
    assert in_alarm(log.remove(DAY >= 170, pl.col("ds").dt.hour() == 3), horizon=1) == {
        "error",
        "bias",
    }


def test_the_named_metric_is_watched():
    lower = STEADY.with_columns(pl.col("y", "f") - 80 * IS_RECENT)
    assert in_alarm(lower, "wape") == {"error"} and not in_alarm(lower, "mae")
    is_giant = pl.col("unique_id") == 0
    giant = STEADY.with_columns(pl.col("y", "f") * pl.when(is_giant).then(1000).otherwise(1))
    assert "error" in in_alarm(giant.with_columns(pl.col("f") * ~(is_giant & IS_RECENT)), "wape")


def test_an_old_wild_actual_hides_nothing():
    log = STEADY.filter(unique_id=0).with_columns(f=Y + (100 - Y) * (1 + 9 * IS_RECENT))
    assert "error" in in_alarm(log.with_columns(y=pl.when(DAY == 150).then(99999).otherwise(Y)))


@pytest.mark.parametrize("n_running", [0, 2])
@pytest.mark.parametrize("has_rows", [True, False])
def test_a_model_that_stops_forecasting_raises_an_alarm(has_rows, n_running):
    has_stopped = IS_RECENT & (pl.col("unique_id") >= n_running)
    log = STEADY.with_columns(pl.when(~has_stopped).then("f"))
    bt = tsm.Backtest(log if has_rows else log.drop_nulls(), history=STEADY.drop("f", "cutoff"))
    right = ("f", "missing", True, START + timedelta(270), 0, 1 - n_running / 20)
    assert bt.drift().filter("alarm").rows() == [right]
    for door in (bt.filter(horizon=1), bt.filter(unique_id=5), bt.aggregate([])):
        assert "missing" in door.drift().filter("alarm")["kind"]


def test_a_filter_by_date_or_horizon_is_no_outage():
    history = STEADY.drop("f", "cutoff")
    bt = tsm.Backtest.run(history, horizon=28, step=1, folds=100)
    for door in (bt.filter(DAY < 250), bt.filter(horizon=1), bt.filter(DAY < 250).aggregate([])):
        assert "missing" not in door.drift()["kind"]
    assert "missing" not in bt.drift(by="horizon")["kind"]


def test_a_total_failure_in_a_young_log_is_an_alarm():
    log = STEADY.filter(DAY < 36).with_columns(pl.col("f") * (DAY < 26))
    assert in_alarm(log, "wape") == {"error", "bias"}
    assert tsm.Backtest(log.filter(DAY < 16)).drift()["alarm"].to_list() == [None, None]


def test_the_margin_sets_what_is_too_small_to_matter():
    bt = tsm.Backtest(STEADY.with_columns(f=Y + (100 - Y) * (1 + 0.5 * (DAY >= 200))))
    alarms = [bt.drift(margin=margin).filter(kind="error")["alarm"].item() for margin in (0.2, 0.6)]
    assert alarms == [True, False]
    with pytest.raises(ValueError, match="For 20% write"):
        bt.drift(margin=20)


@pytest.mark.parametrize("metric", ["mae", "mse", "rmse", "wape"])
def test_errors_that_grow_with_the_actuals_are_no_alarm(metric):
    assert not in_alarm(STEADY.with_columns(pl.col("y", "f") * 3 ** (DAY / 300)), metric)


def test_overlapping_folds_show_a_fault_before_their_end():
    targets = STEADY.filter(unique_id=0).select("ds", "y", "f")
    log = pl.concat(targets.with_columns(cutoff=pl.col("ds") - timedelta(h)) for h in range(1, 29))
    assert "error" in in_alarm(
        log.with_columns(pl.col("f") * (pl.col("cutoff") < START + timedelta(289)))
    )


@pytest.mark.parametrize(("later", "right"), [(-50, {"bias"}), (0, set())])
def test_a_bias_that_changes_sides_is_a_fault_and_one_that_ends_is_not(later, right):
    log = STEADY.filter(unique_id=0).with_columns(
        f=100 + pl.when(IS_RECENT).then(later).otherwise(50)
    )
    assert in_alarm(log) == right


def test_an_alarm_ends_after_its_fault():
    log = STEADY.filter(unique_id=0).with_columns(pl.col("f") * ~DAY.is_between(200, 240))
    assert in_alarm(log.filter(DAY <= 240)) and not in_alarm(log)


def test_the_first_night_has_no_verdict_and_no_error():
    assert tsm.Backtest(STEADY.with_columns(y=None)).drift()["alarm"].to_list() == [None, None]


def test_the_tripled_error_on_belgian_prices_is_in_alarm(published):
    bt = tsm.Backtest(published("power/forecasts.parquet"), models="DNN Ensemble").filter(
        unique_id="BE"
    )
    for day in range(1, 27, 4):
        assert (
            bt.filter(pl.col("ds") < date(2016, 11, day))
            .drift()
            .filter(kind="error")["alarm"]
            .item()
        )


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.sampled_from([None, "mae", "rmse", "wape", "smape"]),
    st.sampled_from([1, 3]),
)
def test_five_times_the_error_is_in_alarm_in_any_log(seed, metric, horizon):
    log, history = messy_log(seed, horizon)
    is_recent = pl.col("ds") > log["ds"].max() - timedelta(21)
    log = log.with_columns(old=Y + (pl.col("old") - Y) * (1 + 4 * is_recent))
    assert "error" in in_alarm(log, metric, history=history, models="old")


def test_alarms_are_dated_and_the_costliest_comes_first():
    errors = streams.errors("normal", 4)[:, :300] * [[1], [1], [100], [1]]
    errors[1, 250:] *= 5
    errors[2, 270:] += 300
    errors[3, :200] += 3
    errors[0, :285] = np.nan
    cv = log_of(errors).drop_nans()
    found = tsm.Backtest(cv).drift("mae", by="unique_id")
    assert found.filter("alarm")["unique_id", "kind"].rows() == [
        (2, "bias"),
        (2, "error"),
        (1, "error"),
    ]
    row = found.filter(unique_id=1, kind="error").row(0, named=True)
    day = (row["since"] - START).days
    assert abs(day - 250) <= 3
    assert (row["before"], row["after"]) == approx(
        (np.abs(errors[1, day - 182 : day]).mean(), np.abs(errors[1, day:]).mean())
    )
    assert found.filter(unique_id=0)["alarm"].to_list() == [None, None]


def real_log(seed):
    """Seven horizons, pending actuals, a giant that starts, one that ends, a missing night."""
    cv = World(6, 300, spacing=1).draw(seed).drop("B")
    day, series = (pl.col("cutoff") - START).dt.total_days(), pl.col("unique_id")
    cv = cv.with_columns(pl.col("y", "A") * pl.when(series < 2).then(1000).otherwise(1))
    cv = cv.remove((series == 0) & (day < 275) | (series == 1) & (day > 270) | (day == 290))
    return cv.with_columns(y=pl.when(pl.col("ds") < START + timedelta(297)).then(Y))


@pytest.mark.parametrize("by", [None, "unique_id", "horizon"])
def test_a_log_as_it_is_raises_none(by):
    found = pl.concat(tsm.Backtest(real_log(seed)).drift("wape", by=by) for seed in range(12))
    assert found["alarm"].count() >= 24 and found["alarm"].mean() < 0.03


def test_a_fault_in_such_a_log_is_found():
    cv = real_log(0).with_columns(
        A=pl.col("A") * pl.when(pl.col("cutoff") >= START + timedelta(260)).then(1.04).otherwise(1)
    )
    assert tsm.Backtest(cv).drift("wape").filter(kind="error")["alarm"].item()
    assert tsm.Backtest(cv).drift(by="unique_id").filter(unique_id=1)["alarm"].to_list() == [
        None,
        None,
    ]


def test_a_model_that_has_stopped_is_not_called_well():
    cv = log_of(streams.errors("normal", 1)).with_columns(g=pl.when(pl.row_index() < 460).then("f"))
    bt = tsm.Backtest(cv, horizon=1)
    assert (
        bt.drift()["model", "alarm"].rows()
        == [("g", True)] + [("f", False)] * 2 + [("g", None)] * 2
    )
    with pytest.raises(ValueError, match="no value for a single period"):
        bt.drift("r2")


def test_a_planted_fault_is_dated_on_real_prices(published):
    is_hit = (pl.col("unique_id") == "FR") & (pl.col("ds") >= date(2016, 5, 1))
    cv = published("power/forecasts.parquet").filter(pl.col("ds") < date(2016, 5, 22))
    cv = cv.select("unique_id", "ds", "cutoff", "y", f=pl.col("DNN Ensemble") + 8 * is_hit)
    first = tsm.Backtest(cv).drift(by="unique_id").row(0, named=True)
    assert (first["unique_id"], first["kind"], first["alarm"]) == ("FR", "bias", True)
    assert abs((first["since"] - date(2016, 5, 1)).days) <= 1


@pytest.mark.parametrize("sign", [1, -1])
def test_a_gross_bias_is_an_alarm_though_errors_stay_on_one_side_for_weeks(sign):
    misses = np.sin(np.arange(77) / 5)[None]
    misses[:, -14:] += 8 * sign
    alarms = tsm.Backtest(streams.log_of(50, 50 + misses)).drift("mae")
    assert alarms.filter(kind="bias")["alarm"].item()


@pytest.mark.parametrize("n_silent", [21, 40, 100])
def test_a_long_silence_is_an_alarm_even_after_an_uneven_start(n_silent):
    series, ds = np.divmod(np.arange(4 * (16 + n_silent)), 16 + n_silent)
    has_forecast = (ds < 16) & ((ds >= 4) | (series < 2))
    log = pl.DataFrame(
        {"unique_id": series, "ds": ds, "y": 1, "f": np.where(has_forecast, 2, np.nan)}
    )
    alarms = tsm.Backtest(log, horizon=1, rows="own").drift().filter("alarm")
    assert alarms["kind", "since", "after"].rows() == [("missing", 16, 1)]
