"""Frames as people have them: they work, or the error names the cause and the remedy."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

from ...helpers.frames import make, shuffled

CV, HISTORY = make()
METRICS = ["mase", "direction_accuracy", "coverage"]
TIMES = pl.col("^(ds|cutoff)$")
DAYS = TIMES.cast(pl.Int32).cast(pl.Date)
ID = pl.col("unique_id")
NUMBERED = ID.str.tail(1).cast(pl.Int64)


def board(cv, history, **options):
    return tsm.Backtest(cv, history=history, **options).leaderboard(METRICS, by="horizon")


def moments(unit, zone=None):
    naive = DAYS.cast(pl.Datetime(unit))
    return naive.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else naive


@pytest.mark.parametrize("cv", [CV, CV.filter(cutoff=22)])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ID.cast(pl.Categorical), ID),
        (ID, ID.cast(pl.Categorical)),
        (
            ID.cast(pl.Enum(["s3", "s2", "s1", "s0"])),
            ID.cast(pl.Enum(["x", "s0", "s1", "s2", "s3"])),
        ),
        (NUMBERED.cast(pl.Int32), NUMBERED.cast(pl.UInt64)),
        (TIMES.cast(pl.UInt8), TIMES.cast(pl.Int32)),
        (DAYS, DAYS),
        (DAYS, moments("ns")),
        (moments("us"), moments("ns")),
        (moments("ms", "Asia/Tokyo"), moments("ns", "America/Lima")),
    ],
)
def test_types_that_differ_harmlessly(cv, ours, theirs):
    cast = board(cv.with_columns(ours), HISTORY.with_columns(theirs))
    assert_frame_equal(cast, board(cv, HISTORY))


def test_other_names_and_several_series_columns():
    names = {"y": "sales $", "ds": "week", "cutoff": "made on"}

    def theirs(frame):
        split = frame.with_columns(store=NUMBERED // 2, item=NUMBERED % 2).drop("unique_id")
        return split.rename(names, strict=False)

    roles = {"actual": "sales $", "time": "week", "cutoff": "made on", "series": ["store", "item"]}
    assert_frame_equal(board(theirs(CV), theirs(HISTORY), **roles), board(CV, HISTORY))


def test_any_model_name():
    names = ["*", "^a.*$", "lgb.v2", "ARIMA[1]", "model", "n", "mae"]
    cv = pl.DataFrame({"ds": [1], "y": 0, **{name: i for i, name in enumerate(names)}})
    table = tsm.Backtest(cv, baseline="^a.*$").leaderboard(["mae", "relative_mae"])
    assert table.select("model", "relative_mae").rows() == [
        (name, i) for i, name in enumerate(names)
    ]


def test_only_forecasts_are_taken_for_models():
    extra = {
        "horizon": 1.0,
        "step": 1,
        "fold": 1,
        "region": pl.lit("north"),
        "a-q-10": 0.0,
        "a-scale": 1.0,
        "p": 1,
    }
    assert tsm.Backtest(CV.with_columns(**extra), reference="p").models == ["c", "a", "b"]
    assert tsm.Backtest(CV, models="a", baseline="c").models == ["a", "c"]


def test_neuralforecast_names():
    renamed = CV.rename({"a": "a-median", "a-lo-80": "a-lo-80.0", "a-hi-80": "a-hi-80.0"})
    ours, right = (tsm.Backtest(cv).score("coverage").drop("model") for cv in (renamed, CV))
    assert_frame_equal(ours, right)


def by_time(frame):
    return frame.sort("ds") if "ds" in frame.columns else frame


def with_null(frame, name):
    return frame.with_columns(pl.when(pl.int_range(pl.len()) != 5).then(name))


@pytest.mark.parametrize("form", [lambda f: f, shuffled, by_time, pl.DataFrame.lazy])
@pytest.mark.parametrize(
    ("cv", "history", "error", "message"),
    [
        (
            CV.drop("cutoff"),
            HISTORY,
            ValueError,
            r"unique_id='s\d', ds=2\d. Keep the cutoff column",
        ),
        (pl.concat([CV, CV[3]]), HISTORY, ValueError, "unique_id='s0', cutoff=20, ds=24"),
        (CV, pl.concat([HISTORY, HISTORY[3]]), ValueError, "history has unique_id='s0', ds=3"),
        (
            with_null(CV, "unique_id"),
            HISTORY,
            ValueError,
            "'unique_id' .* null, at .*ds=24.*drop_nulls",
        ),
        (with_null(CV, "cutoff"), HISTORY, ValueError, "'cutoff' of the forecasts has a null"),
        (CV, with_null(HISTORY, "ds"), ValueError, "'ds' of the history has a null"),
        (
            CV.cast({"ds": pl.String}),
            HISTORY,
            TypeError,
            "'ds' has type String.*'2\\d'.*try_parse_dates",
        ),
        (CV, HISTORY.cast({"ds": pl.String}), TypeError, "try_parse_dates"),
        (
            CV.with_columns(pl.col("ds") - 1),
            HISTORY,
            ValueError,
            "at or before its cutoff, at .*ds=2.*issued='cutoff'",
        ),
        (CV, HISTORY.with_columns(NUMBERED), TypeError, "'unique_id' is String .* but Int64"),
        (
            CV.with_columns(DAYS),
            HISTORY,
            TypeError,
            "is Date, 'ds' in the history is Int64. Make dates",
        ),
        (
            CV.with_columns(cutoff=date(2020, 1, 1)),
            HISTORY,
            TypeError,
            "'cutoff' in the forecasts is Date",
        ),
        (
            CV.with_columns(moments("us", "UTC")),
            HISTORY.with_columns(DAYS),
            TypeError,
            "replace_time_zone",
        ),
        (CV.with_columns(b=None), HISTORY, ValueError, "model 'b' has no forecasts.*Drop"),
        (CV.with_columns(b=float("nan")), HISTORY, ValueError, "model 'b' has no forecasts"),
        (CV.cast({"b": pl.String}), HISTORY, TypeError, "'b' has type String"),
        (CV.cast({"y": pl.String}), HISTORY, TypeError, "'y' has type String"),
        (CV.select("ds", "y", "unique_id", "cutoff"), HISTORY, ValueError, "no model column"),
        (CV.drop("ds"), HISTORY, ValueError, "time column 'ds'.*time="),
        (CV, HISTORY.drop("y"), ValueError, "history column 'y'"),
        (CV.clear(), HISTORY, ValueError, "no rows"),
    ],
)
def test_bad_frames(cv, history, error, message, form):
    with pytest.raises(error, match=message):
        tsm.Backtest(form(cv), history=form(history))


def test_a_model_may_start_late():
    cv = pl.DataFrame({"ds": range(3000), "y": 0, "f": [None] * 2999 + [1]})
    assert tsm.Backtest(cv, rows="own").score("mae").row(0) == ("f", 1, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tsm.Backtest(CV, series="unique"), "Did you mean 'unique_id'"),
        (lambda: tsm.Backtest(CV.drop("cutoff"), cutoff="cutoff"), "unknown cutoff column"),
        (lambda: tsm.Backtest(CV, baseline="A"), "unknown model 'A'. Did you mean 'a'"),
        (lambda: tsm.Backtest(CV, rows="all"), "common, own"),
        (lambda: tsm.Backtest(CV, season_length=0), "season_length"),
        (lambda: tsm.Backtest(CV, reference="last"), "unknown reference column"),
        (lambda: tsm.Backtest(CV.with_columns(w=-2), weight="w"), "w=-2"),
        (lambda: tsm.Backtest(CV).score("smpae"), "Did you mean 'smape'"),
        (lambda: tsm.Backtest(CV).score("coverage_90"), "Did you mean 'coverage_"),
        (lambda: tsm.Backtest(CV).score([]), "no metric"),
        (lambda: tsm.Backtest(CV).score("mase"), "history="),
        (lambda: tsm.Backtest(CV).score("direction_accuracy"), "history=.*reference="),
        (lambda: tsm.Backtest(CV).score("win_rate"), "baseline="),
        (lambda: tsm.Backtest(CV, models="c").score("pinball"), "Pass a function"),
        (lambda: tsm.Backtest(CV).score("crps_normal"), "Pass a function"),
        (lambda: tsm.Backtest(CV).score("crps"), "needs samples"),
        (lambda: tsm.Backtest(CV).score("pinball_0.3"), "unknown metric"),
        (lambda: tsm.Backtest(CV).score("mae_80"), "unknown metric"),
        (lambda: tsm.Backtest(CV, average="avg"), "mean, pooled"),
        (lambda: tsm.Backtest(CV, average="pooled", weight="c"), "y.weighted"),
        (lambda: tsm.Backtest(CV).compare("a", "b", across="rows"), "series, time"),
        (lambda: tsm.Backtest(CV, models="a").pairwise(), "two models"),
        (lambda: tsm.Backtest(CV).score("mae", ["ds", pl.col("ds") % 2]), "alias"),
        (lambda: tsm.Backtest(CV).score("mean_streak"), "as an expression"),
        (lambda: tsm.Backtest(CV).score({"r": lambda y, f: y.rolling(2).mae(f)}, []), "per row"),
        (
            lambda: tsm.Backtest(CV.filter(ID == "s0"), history=HISTORY, series=None),
            "'unique_id' tells them apart",
        ),
        (lambda: tsm.Backtest(CV).score("mae", by="horizn"), "Did you mean 'horizon'"),
        (lambda: tsm.Backtest(CV).score("mae", by="a"), "models="),
        (lambda: tsm.Backtest(CV).score({"n": "mae"}), "two columns named 'n'"),
        (lambda: tsm.Backtest(CV, models="c").score("coverage"), '"c-lo-80"'),
        (lambda: tsm.Backtest(CV).leaderboard("owa"), "baseline= and history="),
        (lambda: tsm.Backtest(CV).leaderboard("count"), "cannot rank"),
        (lambda: tsm.Backtest(CV).leaderboard(["mae", "smape_rating"]), "not a number"),
        (lambda: tsm.Backtest(CV).compare("a", "B"), "Did you mean 'b'"),
        (lambda: tsm.Backtest(CV).compare("a", "a"), "two different"),
        (lambda: tsm.Backtest(CV).compare("a", "b", "coverage"), "coverage_80"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "metrics", [len, [len], lambda y, f: (f - y).mean(), {"three": lambda y, f: 3}]
)
def test_functions_need_a_name_and_must_give_expressions(metrics):
    with pytest.raises(TypeError, match="lambda y, f"):
        tsm.Backtest(CV).score(metrics)


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "NA"] * 100,
        [""] * 150 + ["7"] * 50,
        ['"1,250"'] * 200,
        [""] * 200,
        ["1.5"] * 9 + ["#DIV/0!"],
    ],
)
def test_a_model_that_a_csv_turned_into_text_is_not_passed_over(cells):
    rows = [f"{t},1,2,{cell},north" for t, cell in enumerate(cells)]
    cv = pl.read_csv("\n".join(["ds,y,good,late,region", *rows]).encode())
    with pytest.raises(TypeError, match=r"'late' has type String.*null_values=.*models="):
        tsm.Backtest(cv)
    assert tsm.Backtest(cv, models="good").models == ["good"]
    assert tsm.Backtest(cv.with_columns(late=pl.lit("0815"))).models == ["good"]
