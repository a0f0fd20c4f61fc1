"""Specs, files and errors: nothing here needs a browser."""

import json
import pickle
from datetime import date

import altair as alt
import polars as pl
import pytest

import polars_tsmetrics as tsm
from polars_tsmetrics import plot

from ..helpers.charts import noise
from ..helpers.checks import close
from ..helpers.frames import make

CV, HISTORY = make()
ONE = CV.filter(unique_id="s0", cutoff=20)
STORES = pl.DataFrame({"date": date(2024, 1, 1), "store": ["a", "b"], "y": 1, "f": 2})


def held(chart, column):
    return [row[column] for row in chart.data.values if column in row]


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<svg"), ("PDF", b"%PDF")]
)
def test_pictures(suffix, start, tmp_path):
    path = plot.save(plot.dashboard(CV, ["a", "b"], 2), tmp_path / f"chart.{suffix}")
    assert path.read_bytes().startswith(start)


def test_a_large_chart_shows_in_a_notebook_and_global_settings_stay(tmp_path):
    before = alt.data_transformers.active, dict(alt.data_transformers.options), alt.theme.active
    chart = plot.prediction(noise(1, 6000), "f")
    assert len(held(chart, "f")) == 6000
    assert "text/html" in chart._repr_mimebundle_()
    plot.save(chart + alt.Chart(noise(1, 6000)).mark_tick().encode(x="ds"), tmp_path / "mine.html")
    assert (alt.data_transformers.active, alt.data_transformers.options, alt.theme.active) == before


@pytest.mark.parametrize(("n_series", "length"), [(1, 500_000), (200, 1000), (50_000, 4)])
def test_a_chart_holds_plain_rows_of_a_bounded_size(n_series, length):
    chart = plot.dashboard(noise(n_series, length, "fgh"), list("fgh"), 3)
    assert 1e6 < len(chart.to_json(validate=False)) < 4e6
    assert {type(v) for row in chart.data.values for v in row.values()} <= {str, int, float}
    assert "An HTML page from tsm.plot.save has more" in " ".join(chart.title.subtitle)


def test_a_chart_with_many_cutoffs_holds_some_of_them_for_several_series():
    cv, history = make(n_series=30, cutoffs=range(10, 600), length=620)
    chart = plot.prediction(tsm.Backtest(cv, history=history))
    assert len(chart.to_json(validate=False)) < 4e6 and len(set(held(chart, "tsm_series"))) >= 3
    assert "of 594 horizons and cutoffs" in " ".join(chart.title.subtitle)


def test_a_chart_follows_the_schema_and_pickles():
    for chart in (plot.dashboard(ONE, "a", 2, lambda y, f: y.mae(f)), plot.pit(tsm.Backtest(CV))):
        alt.Root.validate(json.loads(chart.to_json()))
        assert pickle.loads(pickle.dumps(chart)).to_json() == chart.to_json()


def test_of_too_many_series_each_kind_of_fault_is_offered():
    frame = noise(2000, 100, "f").with_columns(pl.col("y", "f") + 100)
    series, day = pl.col("unique_id"), pl.col("ds") == 50
    # Many large series, a small one that is always wrong, and a small one with a spike.
    frame = frame.with_columns(pl.col("y", "f") * pl.when(series >= 1000).then(1e4).otherwise(1))
    frame = frame.with_columns(pl.col("f") * (1 + (series == 77)) + 50 * (day & (series == 5)))
    assert {"5", "77"} < set(held(plot.prediction(frame, "f"), "tsm_series"))


def test_a_chart_says_what_it_leaves_out():
    models = [f"m{i}" for i in range(14)]
    assert plot.prediction(noise(1, 5, models), models).title.subtitle == [
        "12 of 14 models are shown."
    ]


def test_a_saved_page_carries_the_notices_of_what_it_embeds(tmp_path):
    page = plot.save(plot.streak(ONE, "a"), tmp_path / "chart.html").read_text("utf-8")
    notices = page.split("<!--")[1].split("-->")[0]
    holders = {
        "Vega-Lite": "University of Washington",
        "d3-": "Mike Bostock",
        "fast-json-patch": "Joachim Wester",
        "json-stringify-pretty-compact": "Simon Lydell",
        "semver": "Isaac Z. Schlueter",
        "delaunator": "Mapbox",
        "topojson-client": "Michael Bostock",
    }
    for package, holder in holders.items():
        assert any(package in line and holder in line for line in notices.splitlines())
    for terms in ("Redistribution and use", "Permission to use, copy", "hereby granted, free"):
        assert terms in notices


@pytest.mark.parametrize(
    ("metric", "options", "expr"),
    [
        ("pinball", {"quantile": 0.9}, lambda y: y.pinball("a", quantile=0.9)),
        ("winkler", {"level": 95}, lambda y: y.winkler("a-lo-95", "a-hi-95", level=95)),
        ("coverage", {}, lambda y: y.coverage("a-lo-80", "a-hi-80")),
        (lambda y, f: y.weighted("c").mape(f), {}, lambda y: y.weighted("c").mape("a")),
    ],
)
def test_any_metric_on_a_window(metric, options, expr):
    right = ONE.select(expr(tsm.actual("y").rolling(2))).to_series().to_list()
    chart = plot.windowed_error(ONE, "a", 2, metric, min_samples=2, **options)
    [column] = [name for name in chart.data.values[-1] if name.startswith("a ")]
    assert held(chart, column) == close(right[1:])


def test_a_horizon_column_tells_repeated_times_apart():
    frame = CV.with_columns(horizon=pl.col("ds") - pl.col("cutoff")).drop("cutoff")
    assert held(plot.prediction(frame, "a"), "a") == held(plot.prediction(CV, "a"), "a")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: plot.prediction(CV.drop("cutoff"), "a"), ValueError, "more than one row.*cutoff="),
        (lambda: plot.prediction(ONE, "A"), ValueError, "Did you mean 'a'"),
        (lambda: plot.prediction(STORES, "f"), ValueError, "time='date' and series='store'"),
        (lambda: plot.prediction(STORES.drop("date"), "f"), ValueError, "series='store'"),
        (
            lambda: plot.prediction(STORES, "f", time="date"),
            ValueError,
            "more than one row.*series=",
        ),
        (lambda: plot.prediction(tsm.Backtest(ONE), time="day"), ValueError, "knows its columns"),
        (lambda: plot.prediction(tsm.Backtest(ONE), "A"), ValueError, "Did you mean 'a'"),
        (lambda: plot.differences(tsm.Backtest(ONE, models="a")), ValueError, "two models"),
        (lambda: plot.pit(tsm.Backtest(ONE, models="c")), ValueError, "needs quantiles"),
        (lambda: plot.prediction(ONE, "a", models="b"), TypeError, "only one"),
        (lambda: plot.leaderboard(tsm.Backtest(ONE), models="A"), ValueError, "Did you mean 'a'"),
        (lambda: plot.calibration(tsm.Backtest(ONE), models="c"), ValueError, "no intervals"),
        (lambda: plot.prediction(ONE, []), ValueError, "name the forecast"),
        (lambda: plot.prediction(ONE, "a", time="day"), ValueError, "unknown time column"),
        (lambda: plot.prediction(ONE.clear().drop("ds"), "a"), ValueError, "no rows"),
        (lambda: plot.prediction(ONE.cast({"ds": str}), "a"), TypeError, "try_parse_dates"),
        (lambda: plot.windowed_error(ONE, "a", 2, "mea"), ValueError, "Did you mean 'm"),
        (lambda: plot.windowed_error(ONE, "a", 2, "mase"), ValueError, "scale="),
        (lambda: plot.windowed_error(ONE, "c", 2, "coverage"), ValueError, "c-lo-80"),
        (lambda: plot.windowed_error(ONE, "a", 2, "crps_normal"), ValueError, "Pass a function"),
        (lambda: plot.windowed_error(ONE.drop("ds"), "a", "7d"), TypeError, "must hold dates"),
        (lambda: plot.dashboard(ONE, "a", 2, serie="x"), TypeError, "argument 'serie'"),
        (lambda: plot.streak(ONE, "a", "last"), ValueError, "unknown input column 'last'"),
        (lambda: plot.prediction(ONE, pl.col("a") + 1), TypeError, "names or a selector"),
        (lambda: plot.leaderboard(ONE), TypeError, "takes a Backtest"),
        (lambda: plot.save(ONE, "chart.html"), TypeError, "takes a chart"),
        (lambda: plot.convergence(CV, "a", step="ds"), ValueError, "run="),
        (lambda: plot.calibration(tsm.Backtest(ONE, models="c")), ValueError, "needs intervals"),
        (lambda: plot.save(plot.streak(ONE, "a"), "chart.gif"), ValueError, r"\.html, \.png"),
        (lambda: plot.save(plot.streak(ONE, "a"), "no/such.html"), FileNotFoundError, "Create it"),
        (lambda: tsm.Backtest(ONE).report("report.pdf"), ValueError, r"end in \.html"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_failed_export_leaves_the_old_file(tmp_path):
    old = tmp_path / "old.html"
    old.write_text("last week")
    with pytest.raises(ValueError, match="untyped"):
        plot.save(alt.Chart(ONE).mark_line().encode(x="untyped"), old)
    with pytest.raises(ValueError, match="needs more input"):
        tsm.Backtest(ONE).report(old, "mase")
    # This one fails while the file is being written.
    with pytest.raises(UnicodeEncodeError):
        tsm.Backtest(ONE).report(old, title="\ud800")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("old.html", "last week")
    ]
