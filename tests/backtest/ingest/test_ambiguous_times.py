"""Times that could be read in two ways raise an error that says how to choose."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest

import polars_tsmetrics as tsm

from ...helpers.histories import days


@pytest.mark.parametrize("gaps", ["zero", "missing"])
def test_a_time_between_two_steps_is_named(gaps):
    times = days(180, datetime(2024, 1, 1))
    clean = pl.DataFrame({"unique_id": "a", "ds": times, "y": range(180)})
    times[90] += timedelta(hours=12)
    history = clean.with_columns(ds=pl.Series(times))
    with pytest.raises(ValueError, match=r"unique_id='a', ds=2024-03-31 12:00.*every='1d'"):
        tsm.Backtest.run(history, horizon=7, gaps=gaps)
    stated = tsm.Backtest.run(history, horizon=7, gaps=gaps, every="1d")
    assert stated.score("wape").equals(tsm.Backtest.run(clean, horizon=7).score("wape"))


@pytest.mark.parametrize("name", ["forecast_date", "created_at", "as_of", "RunDate"])
def test_a_column_that_tells_forecasts_apart_is_named(name):
    made = [date(2023, 12, 31) + timedelta(7 * (day // 7)) for day in range(70)]
    forecasts = pl.DataFrame({"ds": days(70), name: made, "y": 1, "f": 2})
    with pytest.raises(ValueError, match=f"issued='{name}'"):
        tsm.Backtest(forecasts).score("mae", by="horizon")
    assert tsm.Backtest(forecasts).score("mae")["mae"].to_list() == [1]
    named = tsm.Backtest(forecasts, cutoff=name).score("mae", by="horizon")
    assert named["horizon"].to_list() == list(range(1, 8))


@pytest.mark.parametrize(
    "column", [{"delivered": days(70)[::-1]}, {"created_at": date(2023, 12, 31)}]
)
def test_other_date_columns_raise_nothing(column):
    forecasts = pl.DataFrame({"ds": days(70), "y": 1, "f": 2, **column})
    assert len(tsm.Backtest(forecasts).score("mae", by="horizon")) == 70


def test_the_advice_for_quarters_parses_them():
    forecasts = pl.DataFrame({"ds": ["1982Q3", "1982Q4", "1983Q1"], "y": 1, "f": 2})
    with pytest.raises(TypeError) as raised:
        tsm.Backtest(forecasts)
    advice = "pl.date(" + str(raised.value).split("pl.date(")[1].split(". ")[0]
    parsed = forecasts.select(eval(advice, {"pl": pl, "t": pl.col("ds")})).to_series()
    assert parsed.to_list() == [date(1982, 7, 1), date(1982, 10, 1), date(1983, 1, 1)]
