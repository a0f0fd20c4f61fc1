"""Bounds, parts and copies among the columns, as many tools name them."""

from datetime import timedelta, timezone

import pandas as pd
import polars as pl
import pytest
from pytest import approx

import polars_tsmetrics as tsm


def frame(**columns):
    return pl.DataFrame({"ds": [1, 2], "y": [13, 14], **columns})


def scores(bt, *metrics):
    return bt.score(list(metrics), []).drop("n").rows()


@pytest.mark.parametrize(
    ("point", "lower", "upper"),
    [
        ("Point Forecast", "Lo 80", "Hi 80"),
        ("ets", "ets_lower_80", "ets_upper_80"),
        ("ETS", "ETS.LO80", "ETS.HI80"),
        ("yhat", "lower80", "upper80"),
        (".mean", "80%_lower", "80%_upper"),
        ("Forecast", "LowerCI80", "UpperCI80"),
        ("q50", "q10", "q90"),
        ("p50", "P10", "P90"),
        ("yhat1", "yhat1 10.0%", "yhat1 90.0%"),
        ("target", "target_0.1", "target_0.9"),
        ("prediction", "prediction_10", "prediction_90"),
        ("q500", "q100", "q900"),
        ("q050", "q010", "q090"),
        ("ets", "L80", "U80"),
        ("m", "m_quantile_0.1", "m_quantile_0.9"),
    ],
)
def test_bounds_with_a_level_are_one_model(point, lower, upper):
    bt = tsm.Backtest(frame(**{upper: [13, 14], point: 10, lower: [7, 6]}))
    assert [row[1:] for row in scores(bt, "mae", "coverage_80")] == [(3.5, 1)]


@pytest.mark.parametrize(
    "names",
    [
        ["FORECAST", "LOWER_BOUND", "UPPER_BOUND"],
        [".value", ".conf_lo", ".conf_hi"],
        [
            "forecast_value",
            "prediction_interval_lower_bound",
            "prediction_interval_upper_bound",
            "standard_error",
            "confidence_level",
        ],
        ["mean", "mean_ci_lower", "mean_ci_upper", "mean_se"],
        ["fit", "lwr", "upr"],
        ["forecast", "forecast_min", "forecast_max"],
        ["ets", "ets_low", "ets_high", "ets_sd"],
    ],
)
def test_bounds_without_a_level_are_set_aside_and_ask_for_it(names):
    bt = tsm.Backtest(frame(**dict.fromkeys(names[1:], 13) | {names[0]: 10}))
    assert scores(bt, "mae") == [(names[0], 3.5)]
    assert bt.columns.filter(role="set aside")["column"].to_list() == names[1:]
    with pytest.raises(ValueError, match="Give its level"):
        bt.score("coverage_80")


def test_bounds_that_fit_no_one_model_are_never_ranked():
    assert tsm.Backtest(frame(ets=1, arima=2, lower=0, upper=13)).models == ["ets", "arima"]


@pytest.mark.parametrize(
    "names",
    [
        ["low", "high"],
        ["ar_p1", "ar_p2"],
        ["q1", "q2", "q3"],
        ["VAR", "SES"],
        ["ses", "ses_0.1", "ses_0.9"],
        ["min", "max"],
        ["lower", "f"],
    ],
)
def test_models_may_have_such_names(names):
    assert tsm.Backtest(frame(**dict.fromkeys(names, 1))).models == names


@pytest.mark.parametrize(("name", "n"), [("y_true", 2), ("sales", 30)])
def test_a_copy_of_the_actual_raises(name, n):
    cv = pl.DataFrame({"ds": range(n), "y": range(n), name: range(n), "a": 1, "b": 2})
    with pytest.raises(ValueError, match=r"copy of the actual.*models=\['a', 'b'\]"):
        tsm.Backtest(cv)
    assert len(tsm.Backtest(cv, models=["a", "b"]).leaderboard()) == 2


@pytest.mark.parametrize(
    "names",
    [
        ["yhat1", "trend", "season_weekly", "ar1", "event_christmas"],
        [
            "trend",
            "Christmas Day",
            "additive_terms",
            "extra_regressors_additive",
            "holidays",
            "price",
            "weekly",
            "multiplicative_terms",
            "yhat",
        ],
    ],
)
def test_the_parts_of_a_forecast_are_no_models(names):
    bt = tsm.Backtest(frame(**dict.fromkeys(names, 12), rival=11))
    assert bt.models == [next(name for name in names if name.startswith("yhat")), "rival"]


def quantiles(*names):
    return pl.DataFrame(
        {"ds": [1], "y": 10} | {name: (8, 11, 14)[i % 3] for i, name in enumerate(names)}
    )


def test_quantiles_that_are_written_twice_count_once():
    cv = quantiles(*(f"M-q-{p}" for p in (0.1, 0.5, 0.9, 10, 50, 90)))
    assert scores(tsm.Backtest(cv), "wis") == [("M", approx(11 / 15))]


def test_three_digits_may_be_thousandths():
    cv = pl.DataFrame({"ds": [1], "y": 10, "q025": 2, "q25": 8, "q50": 11, "q75": 14, "q975": 20})
    assert scores(tsm.Backtest(cv), "wis") == [("forecast", approx(0.98))]


def test_percentages_that_were_cut_short():
    assert scores(tsm.Backtest(quantiles("M-q-2", "M-q-50", "M-q-97")), "coverage_95") == [("M", 1)]


def test_another_target_is_no_rival():
    cv = quantiles(*(f"{target}_q0.{p}00" for target in "ab" for p in (1, 5, 9))).drop("y")
    bt = tsm.Backtest(cv, history=pl.DataFrame({"ds": [0, 1], "a": 10, "b": 11}), actual="a")
    assert scores(bt, "wis") == [("a", approx(11 / 15))]


@pytest.mark.parametrize("text", [["12", "#DIV/0!"], ["$11.50", "$12.00"], ["1,200", "7 %"]])
def test_numbers_as_text_are_named(text):
    assert "Set aside g" in repr(tsm.Backtest(frame(f=1, g=text)))


LONG = pl.DataFrame({"ds": 1, "y": 10, "model": ["a", "b"], "value": [11, 12]})


def test_a_long_table_with_bounds_beside_its_values():
    bt = tsm.Backtest.from_long(
        LONG.with_columns(lo90=pl.Series([8, 12]), hi90=pl.Series([14, 16]), note="model")
    )
    assert scores(bt, "mae", "coverage_90") == [("a", 1, 1), ("b", 2, 0)]
    assert {*LONG.columns, "lo90", "hi90", "note"} <= set(bt.columns["column"])
    assert "Set aside note" in repr(bt)


def test_a_long_table_with_rows_of_actuals():
    long = pl.DataFrame(
        {"ds": [1, 2, 1, 2], "model": ["ACTUAL"] * 2 + ["ETS"] * 2, "value": [4, 5, 5, 6]}
    )
    assert scores(tsm.Backtest.from_long(long, actual="ACTUAL"), "mae") == [("ETS", 1)]


def test_teams_may_count_horizons_differently():
    long = LONG.with_columns(cutoff=0, horizon=pl.Series([1, 0]))
    assert scores(tsm.Backtest.from_long(long), "mae") == [("a", 1), ("b", 2)]


@pytest.mark.parametrize("series", [{}, {"series": "target_name"}])
def test_a_history_with_a_column_per_target_is_to_be_unpivoted(series):
    cv = pl.DataFrame({"target_name": ["a", "b"], "ds": 2, "f": [5, 9]})
    history = pl.DataFrame({"ds": [1, 2], "a": 4, "b": 6})
    with pytest.raises(ValueError, match=r"Unpivot it: .*series=\['target_name'\]") as caught:
        tsm.Backtest(cv, history=history, **series)
    history = eval(str(caught.value).split("Unpivot it: ")[1].split(", and pass")[0])
    assert scores(tsm.Backtest(cv, history=history, series=["target_name"]), "mae") == [("f", 2)]


def test_pandas_quantiles_under_two_levels_of_names():
    months = pd.period_range("2024-01", periods=3, freq="M")
    cv = pd.DataFrame(
        [[8, 11, 14]], months[2:], pd.MultiIndex.from_product([["y"], [0.1, 0.5, 0.9]])
    )
    bt = tsm.Backtest(cv, history=pd.Series([7, 9, 10], months))
    assert scores(bt, "wis", "mase") == [("y", approx(11 / 15), 0.5)]


@pytest.mark.parametrize(
    "zone", [timezone(timedelta(hours=1)), "dateutil/Europe/Paris", "Asia/Kolkata"]
)
def test_pandas_times_in_any_kind_of_zone(zone):
    times = pd.date_range("2024-01-01", periods=2, tz=zone, unit="s")
    cv = pd.DataFrame({"ds": times, "y": pd.array([1, None], "Int64"), "f": 3.0})
    bt = tsm.Backtest(cv.assign(kind=pd.Categorical(["x", None])))
    assert bt.score("mae", "kind").drop_nulls().rows() == [("x", "f", 1, 2.0)]
    assert bt.to_frame()["ds"].equals(pl.from_pandas(cv)["ds"])


@pytest.mark.parametrize("odd", [["a", 3], pd.to_datetime(["2024-01-01T00:00+05:30"] * 2)])
def test_a_pandas_column_that_polars_cannot_read_is_named(odd):
    with pytest.raises(TypeError, match=r"'odd'.*Drop it"):
        tsm.Backtest(pd.DataFrame({"ds": [1, 2], "y": 1, "f": 3, "odd": odd}))
