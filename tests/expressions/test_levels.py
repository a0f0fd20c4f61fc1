"""Streaks and `model_bias` compare signs, and refuse data on which that says nothing."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import polars_tsmetrics as tsm

from ..helpers.checks import close, value

Y = tsm.actual("y")
BY_SIGN = [
    "winning_streak", "losing_streak", "mean_streak", "longest_streak", "mean_run_length",
    "model_bias",
]  # fmt: skip
RETURNS = np.random.default_rng(0).normal(size=600)


def frame(y, group_size=600):
    return pl.LazyFrame({"y": y, "f": np.roll(y, 1), "g": np.arange(len(y)) // group_size})


CONTEXTS = {
    "select": lambda rows, expr: rows.select(expr),
    "over": lambda rows, expr: rows.select(expr.over("g")),
    "group_by": lambda rows, expr: rows.group_by("g").agg(expr).sort("g"),
}


@pytest.mark.parametrize("context", CONTEXTS)
@pytest.mark.parametrize("name", BY_SIGN)
def test_levels_are_refused_and_returns_are_not(name, context, engine):
    def run(rows, forecast="f", **options):
        return CONTEXTS[context](rows, getattr(Y, name)(forecast, **options)).collect(engine=engine)

    for levels in (100 + RETURNS, RETURNS - 100, (RETURNS > 0).astype(int)):
        for forecast in ("f", pl.col("y").shift(), ["f", "y"]):
            with pytest.raises(ValueError, match=r"shift\(\).*reference=0\.5.*reference=0\."):
                run(frame(levels, 200), forecast)
        run(frame(levels, 200), reference=0)
    for size in (1, 5, 30, 600):
        assert run(frame(RETURNS, size)).equals(run(frame(RETURNS, size), reference=0))


@pytest.mark.parametrize(
    ("ups", "downs", "is_refused"), [(29, 0, False), (30, 0, True), (27, 3, False), (28, 3, True)]
)
def test_the_limits_count_only_non_zero_values(ups, downs, is_refused):
    rows = pl.DataFrame({"y": [1.0] * ups + [-1.0] * downs + [0.0, np.nan, None] * 50})
    if is_refused:
        with pytest.raises(ValueError, match="reference="):
            rows.select(Y.longest_streak("y"))
    else:
        assert rows.select(Y.longest_streak("y")).item() == ups + downs


def test_one_group_of_levels_is_enough_and_a_window_is_no_way_around():
    rows = frame(np.r_[RETURNS, 100 + RETURNS[:50]])
    rows.select(Y.rolling(9).model_bias("f")).collect()
    with pytest.raises(ValueError, match="reference="):
        rows.select(Y.rolling(9).model_bias("f").over("g")).collect()


def test_the_bias_of_a_forecast_alone_is_never_checked():
    assert value(Y.model_bias(), y=[1] * 99 + [-1]) == 99


def test_stock_prices_are_refused(published):
    dax = published("stocks/forecasts.parquet").filter(unique_id="DAX")
    for metric in (Y.longest_streak, Y.model_bias):
        with pytest.raises(ValueError, match="prices"):
            dax.select(metric("AR1"))
        assert dax.select(metric("AR1", reference="y_prev")).item() < 100


def test_perfect_labels_never_lose_against_a_half():
    labels = [0, 1] * 50
    assert value(Y.losing_streak("f", reference=0.5).max(), y=labels, f=labels) == 0


def test_a_reference_that_is_a_column_keeps_the_first_row_of_each_week():
    days = [date(2024, 1, 7) + timedelta(n) for n in range(8)]
    rows = pl.DataFrame({"ds": days, "y": range(8), "f": [0, -5, *range(2, 8)]})
    weeks = rows.with_columns(before=pl.col("y").shift()).group_by_dynamic("ds", every="1w")
    assert weeks.agg(Y.direction_accuracy("f", reference="before"))[-1, -1] == close(6 / 7)
