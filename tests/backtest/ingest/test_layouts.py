"""The forecasts of any tool, as it writes them."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scoringrules
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

from ...helpers.checks import close
from ...helpers.frames import make, shuffled

CV, HISTORY = make()
KEYS = ["unique_id", "cutoff", "ds"]
METRICS = ["mase", "wis", "scaled_wis", "coverage", "pinball", "dispersion", "direction_accuracy"]
# The columns of the point forecast and the quantiles 0.1, 0.5 and 0.9.
SPELLINGS = [
    ("M", "M-lo-80", "M-median", "M-hi-80.0"),
    ("M", "M-q-10", "M-q-50", "M-q-90"),
    ("M", "M-q-0.1", "M-q-0.5", "M-q-0.9"),
    ("M", "M-ql0.1", "M-ql0.5", "M-ql0.9"),
    ("M", "M_ql0.1", "M_ql0.5", "M_ql0.9"),
    ("M", "M_q0.100", "M_q0.500", "M_q0.900"),
    ("M", "M_q0.1_d1.0", "M_q0.5_d1.0", "M_q0.9_d1.0"),
    ("mean", "0.1", "0.5", "0.9"),
    ("predictions", "0.1", "0.5", "0.9"),
    ("pred", "q_0.1", "q_0.5", "q_0.9"),
]
ONE = CV.select(*KEYS, "y", point="a", low="a-lo-80", median=pl.col("a") * 1.001, high="a-hi-80")
OUTRIGHT = tsm.Model("point", quantiles={0.5: "median"}, intervals={80: ("low", "high")})
RIGHT = tsm.Backtest(ONE, history=HISTORY, models=OUTRIGHT).score(METRICS).drop("model")


def row(**columns):
    return pl.DataFrame({"ds": [1], "y": 10, **columns})


@pytest.mark.parametrize("names", SPELLINGS, ids=str)
def test_each_spelling_of_quantiles(names):
    bt = tsm.Backtest(row(**dict(zip(names, [12, 8, 11, 14], strict=True))))
    assert bt.score(["mae", "wis"]).rows() == close([(names[0], 1, 2, 2.2 / 3)])
    renamed = ONE.rename(dict(zip(ONE.columns[4:], names, strict=True)))
    assert_frame_equal(tsm.Backtest(renamed, history=HISTORY).score(METRICS).drop("model"), RIGHT)


@pytest.mark.parametrize("form", [shuffled, pl.DataFrame.lazy, pl.DataFrame.to_pandas])
@pytest.mark.parametrize("dtype", [pl.String, pl.Float32, pl.Float64, pl.Categorical])
@pytest.mark.parametrize("has_actuals", [True, False])
def test_the_long_layout_gives_the_same(form, dtype, has_actuals):
    shares = {"point": None, "low": "0.1", "median": "0.50", "high": "0.9"}
    long = ONE.unpivot(list(shares), index=[*KEYS, "y"]).with_columns(
        q=pl.col("variable").replace_strict(shares).cast(dtype), model=pl.lit("M")
    )
    long = long if has_actuals else long.drop("y")
    bt = tsm.Backtest.from_long(form(long), quantile="q", history=HISTORY)
    scores = bt.score(METRICS)
    assert isinstance(scores, pl.LazyFrame) == (form is pl.DataFrame.lazy)
    assert_frame_equal(scores.lazy().collect().drop("model"), RIGHT)


DRAWS = CV["y"].to_numpy()[:, None] * np.random.default_rng(0).normal(1, 0.1, (len(CV), 12))
TARGETS = CV.select(*KEYS, "y")


def long_draws(id_type):
    rows = TARGETS.with_columns(value=DRAWS, draw=pl.int_ranges(12)).cast({"value": pl.List(float)})
    return shuffled(
        rows.explode("value", "draw").with_columns(pl.col("draw").cast(id_type), model=pl.lit("M"))
    )


@pytest.mark.parametrize(
    "build",
    [
        lambda: tsm.Backtest(TARGETS.with_columns(M=DRAWS)),
        lambda: tsm.Backtest(TARGETS.with_columns(M=DRAWS).cast({"M": pl.List(float)}).lazy()),
        lambda: tsm.Backtest(
            TARGETS.with_columns(**{f"M-sample-{i}": DRAWS[:, i] for i in range(12)})
        ),
        lambda: tsm.Backtest(TARGETS.with_columns(**{f"M_s{i}": DRAWS[:, i] for i in range(12)})),
        lambda: tsm.Backtest(
            TARGETS.with_columns(d=DRAWS), models=tsm.Model(name="M", samples="d")
        ),
        lambda: tsm.Backtest.from_long(long_draws(pl.Int32), sample="draw"),
        lambda: tsm.Backtest.from_long(long_draws(pl.String), sample="draw"),
    ],
)
def test_each_layout_of_samples(build):
    y = CV["y"].to_numpy()
    low, median, high = np.quantile(DRAWS, [0.1, 0.5, 0.9], axis=1)
    deciles = np.arange(1, 10)[:, None] / 10
    right = [
        scoringrules.crps_ensemble(y, DRAWS, estimator="nrg").mean(),
        np.abs(median - y).mean(),
        (high - low).mean(),
        2
        * scoringrules.quantile_score(
            y, np.quantile(DRAWS, deciles.ravel(), axis=1), deciles
        ).mean(),
    ]
    scores = build().score(["crps", "mae", "interval_width_80", "wis"], []).lazy().collect()
    assert scores.rows() == close([("M", len(CV), *right)])


def test_a_median_is_no_second_model():
    columns = {"N-median": 11, "N-lo-80.0": 8, "N-hi-80.0": 14}
    assert tsm.Backtest(row(N=13, **columns)).score(["mae", "wis"]).rows() == close(
        [("N", 1, 3, 2.2 / 3)]
    )
    assert tsm.Backtest(row(**columns)).score(["mae", "wis"]).rows() == close(
        [("N", 1, 1, 2.2 / 3)]
    )
    by_column = tsm.Backtest(row(**columns), baseline="N-median")
    assert by_column.score("wis").rows() == close([("N-median", 1, 2.2 / 3)])


def test_float_noise_in_a_level():
    bt = tsm.Backtest(row(**{"M": 9, "M-lo-10": 8, "M-hi-10.000000000000014": 11}))
    assert bt.score("interval_width").row(0, named=True) == {
        "model": "M",
        "n": 1,
        "interval_width_10": 3,
    }


PROPHET = ["trend", "weekly", "additive_terms", "multiplicative_terms", "Easter", "yhat"]


@pytest.mark.parametrize(
    ("columns", "models"),
    [
        (["yhat", "yhat_lower", "yhat_upper"], ["yhat"]),
        ([name + end for name in PROPHET for end in ("", "_lower", "_upper")], ["yhat"]),
        (["trend", "weekly", "additive_terms", "yhat", "mine"], ["yhat", "mine"]),
        (["fold", "pred", "lower_bound", "upper_bound"], ["pred"]),
        (["N", "N-loc", "N-scale", "N-df", "N-mu-1", "N-spline_knot_2"], ["N"]),
        (["Unnamed: 0", "weight", "f"], ["f"]),
        (["y_q0.100", "y_q0.500"], ["y"]),
        (["ets_s7", "ets_s12", "trend", "sales_q1", "arima-scale"], None),
    ],
)
def test_what_is_taken_for_a_model(columns, models):
    assert tsm.Backtest(row(**dict.fromkeys(columns, 1))).models == (models or columns)


@pytest.mark.parametrize(
    "names", [("yhat", "yhat_lower", "yhat_upper"), ("pred", "lower_bound", "upper_bound")]
)
def test_bounds_without_a_level_ask_for_one(names):
    cv = row(**dict(zip(names, [9, 8, 11], strict=True)))
    with pytest.raises(ValueError, match=rf"tsm.Model\('{names[0]}', intervals=.*{names[1]}"):
        tsm.Backtest(cv).score("coverage")
    model = tsm.Model(names[0], intervals={80: names[1:]})
    assert tsm.Backtest(cv, models=[model]).score("coverage")["coverage_80"].item() == 1


def test_a_column_that_the_history_has_too_is_a_feature():
    cv, history = CV.with_columns(price=2.5), HISTORY.with_columns(price=2.5)
    bt = tsm.Backtest(cv, history=history)
    assert bt.models == ["c", "a", "b"] and "Set aside price" in repr(bt)
    assert tsm.Backtest(cv, history=history, baseline="price").models == ["c", "a", "b", "price"]
    both = CV.filter(cutoff=20).drop("cutoff")
    assert tsm.Backtest(both, history=both).models == ["c", "a", "b"]


def test_actuals_come_from_the_history():
    history = pl.DataFrame({"ds": [1, 2, 4, 5], "y": [1, 2, None, 5]})
    cv = pl.DataFrame({"ds": [3, 4, 5, 6], "f": 7})
    assert tsm.Backtest(cv, history=history, gaps="missing").score("mae", "ds")[
        "mae"
    ].to_list() == [
        None,
        None,
        2,
        None,
    ]
    zeros = tsm.Backtest(cv.lazy(), history=history, gaps="zero")
    assert zeros.score("mae", "ds").collect()["mae"].to_list() == [7, None, 2, None]
    with pytest.raises(ValueError, match=r"unknown actual column 'y'.*history="):
        tsm.Backtest(cv)


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.to_arrow,
        pl.DataFrame.to_pandas,
        lambda frame: frame.to_pandas().set_index(["unique_id", "ds"]),
        lambda frame: frame.to_pandas().set_index("ds", drop=False).iloc[::-1],
    ],
)
def test_pandas_and_arrow_frames(convert):
    ours = tsm.Backtest(convert(CV), history=convert(HISTORY)).leaderboard()
    assert_frame_equal(ours, tsm.Backtest(CV, history=HISTORY).leaderboard())


def test_other_frames_get_advice():
    with pytest.raises(TypeError, match=r"got str.*pl\.read_csv"):
        tsm.Backtest("forecasts.csv")


def test_text_codes_with_gaps_are_no_model():
    cv = pl.DataFrame({"ds": range(3), "y": 1, "f": 2, "supplier": [None, "1001", "1002"]})
    assert tsm.Backtest(cv).models == ["f"]


@pytest.mark.parametrize("read", [pl.read_csv, pl.scan_csv])
def test_blank_lines_are_dropped(read):
    cv, history = (read((frame.write_csv() + "\n\n").encode()) for frame in (CV, HISTORY))
    ours = tsm.Backtest(cv, history=history).leaderboard().lazy().collect()
    assert_frame_equal(ours, tsm.Backtest(CV, history=HISTORY).leaderboard())
    long = read(b"ds,y,model,value\n1,2,a,5\n\n")
    assert tsm.Backtest.from_long(long).score("mae").lazy().collect().rows() == [("a", 1, 3)]


@pytest.mark.parametrize("twin", ["North ", "NORTH", "\N{FULLWIDTH LATIN SMALL LETTER N}orth"])
def test_one_id_typed_in_two_ways_asks(twin):
    cv = pl.DataFrame({"unique_id": ["north", twin], "ds": [1, 2], "y": 1, "f": 2})
    for options in ({"forecasts": cv}, {"forecasts": cv[1:], "history": cv[:1].drop("f")}):
        with pytest.raises(ValueError, match="differ only in case") as error:
            tsm.Backtest(**options)
        assert "'north'" in str(error.value) and repr(twin) in str(error.value)
    assert len(tsm.Backtest(cv.with_columns(ds=1)).score("mae")) == 2


STAGES = pl.DataFrame(
    {"ds": [1, 1, 2, 2], "y": 5, "stage": ["naive", "final"] * 2, "qty": [1, 4, 2, 5]}
)


def test_a_row_per_model_points_to_from_long():
    with pytest.raises(ValueError, match=r"from_long\(forecasts, model='stage', value='qty'\)"):
        tsm.Backtest(STAGES)
    bt = tsm.Backtest.from_long(
        STAGES.with_columns(note="qty", day="ds"), model="stage", value="qty", baseline="naive"
    )
    assert bt.score("mae", "day").rows() == [
        (1, "final", 1, 1),
        (1, "naive", 1, 4),
        (2, "final", 1, 0),
        (2, "naive", 1, 3),
    ]


@pytest.mark.parametrize(
    ("long", "options", "message"),
    [
        (pl.concat([STAGES, STAGES[0]]), {}, r"ds=1, stage='naive'.*\.unique\(\)"),
        (pl.concat(STAGES.with_columns(target=t) for t in (1, 2)), {}, "differ in 'target'"),
        (STAGES.with_columns(y="qty"), {}, "'y' differs among the rows of one target"),
        (STAGES.with_columns(q=90), {"quantile": "q"}, "q=90.*divide percentages"),
        (STAGES.with_columns(q=pl.lit("large")), {"quantile": "q"}, "q='large'"),
        (STAGES.with_columns(q=0.5), {"quantile": "q", "sample": "q"}, "both quantiles and draws"),
        (pl.concat([STAGES.with_columns(d=1)] * 2), {"sample": "d"}, "more than one row.*d=1"),
        (STAGES.with_columns(d=0.5), {"sample": "d"}, "Use quantile="),
        (STAGES.with_columns(stage=None), {}, "'stage' of the forecasts has a null"),
        (STAGES, {"models": ["finale"]}, "Did you mean 'final'"),
        (STAGES.drop("stage"), {}, "unknown model column.*model="),
    ],
)
def test_bad_long_frames(long, options, message):
    with pytest.raises(ValueError, match=message):
        tsm.Backtest.from_long(long, model="stage", value="qty", **options)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (tsm.Model, "needs a point forecast"),
        (lambda: tsm.Model(intervals={0.8: ("a", "b")}), "level=80"),
        (lambda: tsm.Model(intervals={80: "ab"}), "two columns"),
        (lambda: tsm.Model(quantiles={90: "a"}), "write 0.9"),
        (lambda: tsm.Model(quantiles={0.1: "c"}, intervals={80: ("a", "b")}), "one quantile"),
        (lambda: tsm.Backtest(CV, models=[tsm.Model("aa")]), "Did you mean 'a'"),
        (lambda: tsm.Backtest(CV, models=[tsm.Model("b", name="a"), "a"]), "two models are named"),
        (lambda: tsm.Backtest(row(**{"mean": 1, "pred": 1, "0.9": 1})), "could belong to"),
    ],
)
def test_bad_models(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_events_ranks_and_stock_by_name():
    rain = pl.DataFrame({"ds": [1, 2], "y": [True, False], "chance": [0.5, 0.0]})
    assert tsm.Backtest(rain).score("brier")["brier"].item() == 0.125
    rows = [(0, 1, 0, 1), (0, 2, 3, 2), (1, 2, 3, 9), (1, 3, 1, math.nan)]
    cv = pl.DataFrame(rows, ["cutoff", "ds", "y", "f"], orient="row")[::-1]
    scores = tsm.Backtest(cv).score(["periods_in_stock", "rank_correlation"])
    assert scores.row(0) == close(("f", 3, ((1 + 0) + 6) / 2, math.sqrt(3) / 2))


def test_the_parameters_of_skforecast_are_no_models():
    cv = pl.DataFrame({"ds": [1, 2], "y": 1, "pred": 2, "df": 5.0, "loc": 2.0, "scale": 0.5})
    assert tsm.Backtest(cv).models == ["pred"]


@pytest.mark.parametrize("name", ["predicted_mean", "y", None])
def test_a_pandas_series_of_forecasts_goes_in(name):
    times = pd.date_range("2024-01-01", periods=6)
    history = pd.Series([1, 2, 3, 4, 5, 6], times)
    bt = tsm.Backtest(pd.Series([7, 7], times[-2:], name=name), history=history)
    assert bt.score("mae").rows() == [("forecast", 2, 1.5)]
