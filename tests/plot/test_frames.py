"""What a chart over time makes of a frame, a metric and a window."""

import numpy as np
import polars as pl
import pytest

import polars_tsmetrics as tsm
from polars_tsmetrics import plot
from polars_tsmetrics._expr.view import CATALOGUE

from ..helpers.charts import CV, HISTORY, PANEL, noise
from ..helpers.frames import shuffled

SHORT = pl.DataFrame({"ds": range(4), "y": 10, "f": [4, 10, 10, 10]})


def line(chart, column):
    return [row.get(column) for row in chart.data.values]


@pytest.mark.parametrize(
    "function",
    [
        tsm.lower(lambda y, f: (pl.col("y") - f).clip(0).mean()),
        lambda y, f: y.mae(f) / pl.col("y").mean(),
        lambda y, f: y.cfe(f) / pl.len(),
        lambda y, f: y.mae(f) + pl.col("y").tsm.bias(f),
    ],
)
def test_a_function_that_reads_whole_columns_is_refused(function):
    with pytest.raises(ValueError, match=r"each window.*y\.cost"):
        plot.windowed_error(SHORT, "f", 2, function)


@pytest.mark.parametrize(
    "function",
    [
        lambda y, f: y.cost(f, over=0, under=1) / y.count(f),
        lambda y, f: (y.mae(f) - y.weighted("y").bias(f)) / 2,
        lambda y, f: pl.col("y").tsm.mae(f),
    ],
)
def test_a_function_of_metrics_is_computed_on_each_window(function):
    chart = plot.windowed_error(SHORT, "f", 2, function, min_samples=2)
    [name] = [name for name in chart.data.values[1] if name.startswith("f ")]
    assert line(chart, name) == [None, 3, 0, 0]


@pytest.mark.parametrize("draw", [plot.windowed_error, plot.dashboard])
def test_direction_accuracy_by_name(draw):
    signs = pl.DataFrame({"ds": range(4), "y": [1, -1, 1, 1], "f": [1, 1, 1, 1]})
    chart = draw(signs, "f", 2, "direction_accuracy", reference=0)
    assert line(chart, "f Direction accuracy") == [1, 0.5, 0.5, 1]


NEEDS = {"cost": {"over": 1, "under": 2}, "nmae": {"capacity": 9}}
NEEDS |= {name: {"quantile": 0.9} for name in ("pinball", "scaled_pinball")}
# A rating is no number, and the others take no single forecast, so they need a function.
NO_LINE = {"smape_rating", "crps_normal", "rps", "log_score", "naive_mae", "naive_mse"}
WITH_SAMPLES = CV.with_columns(pl.concat_list("a", "b").alias("a-samples"))
EVENTS = noise(1, 30).with_columns(y=(pl.col("y") > 0).cast(int), a=0.4).drop("f")


@pytest.mark.parametrize("name", sorted({n for n, m in CATALOGUE.items() if m.windows} - NO_LINE))
def test_every_metric_that_has_a_window_is_drawn(name):
    source = tsm.Backtest(WITH_SAMPLES, history=HISTORY, baseline="c")
    if name == "brier":
        source = EVENTS
    chart = plot.windowed_error(source, "a", 8, name, **NEEDS.get(name, {}))
    [column] = {n for row in chart.data.values for n in row if n.startswith("a ")}
    assert len(set(line(chart, column)) - {None}) > 0


def test_scattered_nulls_do_not_blank_the_line():
    is_null = np.random.default_rng(0).random(1000) < 0.03
    frame = noise(1, 1000).with_columns(f=pl.when(~pl.Series(is_null)).then("f"))
    assert None not in line(plot.windowed_error(frame, "f", 50), "f MAE")[30:]


RETURNS = np.random.default_rng(0).normal(0, 0.01, 200)
ASSETS = pl.DataFrame({"t": range(200), "asset": ["gold", "euro"] * 100})
ASSETS = shuffled(
    ASSETS.with_columns(y=np.tile([100, 1], 100) * (1 + RETURNS), f=np.tile([100, 1], 100))
)


@pytest.mark.parametrize("draw", [plot.prediction, plot.streak, plot.dashboard, plot.residuals])
def test_an_unnamed_column_that_separates_series_is_named(draw):
    with pytest.raises(ValueError, match=r"series='asset', or series=\[\]"):
        draw(ASSETS, "f", time="t")
    assert set(line(draw(ASSETS, "f", time="t", series="asset"), "tsm_series")) == {"gold", "euro"}
    assert len(draw(ASSETS, "f", time="t", series=[]).data.values) == 200


def test_labels_that_separate_nothing_are_no_series():
    frame = ASSETS.with_columns(y=RETURNS, note=pl.format("row {}", "t"))
    assert len(plot.prediction(frame, "f", time="t").data.values) == 200


@pytest.mark.parametrize("forecast", ["value", ["a", "b"], None])
def test_a_long_frame_is_shown_the_call(forecast):
    long = PANEL.unpivot(["a", "b"], index=["unique_id", "ds", "y"], variable_name="model")
    with pytest.raises(ValueError, match=r"Backtest\.from_long\(df, model="):
        plot.prediction(long, forecast)
