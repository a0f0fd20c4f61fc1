"""What the user states is read, and what they leave open raises an error whose remedy works."""

import re
from datetime import date, datetime, timedelta
from itertools import accumulate, cycle, groupby, islice

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from pytest import approx

import polars_tsmetrics as tsm

from ...helpers.frames import make, shuffled

MONDAY = date(2024, 1, 1)


def days(n, start=MONDAY, step=1):
    return [start + timedelta(step * i) for i in range(n)]


def weekdays(n, open_days=5):
    return [day for day in days(2 * n) if day.weekday() < open_days][:n]


def rising(times, **columns):
    return pl.DataFrame({**columns, "ds": times, "y": range(1, len(times) + 1)})


def score(bt, metric):
    return bt.score(metric, [])[metric].item()


def horizons(bt):
    return bt.score("mae", "horizon")["horizon"].unique().sort().to_list()


def advice(error, pattern):
    """The code that an error offers."""
    return re.search(pattern, str(error.value))[0]


# Each has the times of its series, and the period to sum them to.
UNEVEN = {
    "trading days": ({"a": [d for d in weekdays(131) if d != date(2024, 3, 29)]}, "1w"),
    "closed on Sundays": ({"a": weekdays(120, 6), "b": weekdays(120, 6)[12:]}, "1w"),
    "4-4-5 months": (
        {
            "a": [
                date(2019, 12, 28) + timedelta(weeks=w)
                for w in accumulate(islice(cycle([4, 4, 5]), 48))
            ]
        },
        "1y",
    ),
    "mixed frequencies": (
        {
            "daily": days(364),
            "weekly": days(52, step=7),
            "monthly": [date(2022 + m // 12, m % 12 + 1, 1) for m in range(36)],
        },
        "1q",
    ),
}
SEASON, HORIZON = 3, 4


def uneven(name):
    """Each series' times and actuals, and a frame of them."""
    rng = np.random.default_rng(0)
    series = {
        key: (times, rng.normal(50, 9, len(times)).tolist())
        for key, times in UNEVEN[name][0].items()
    }
    frames = [pl.DataFrame({"unique_id": key, "ds": t, "y": y}) for key, (t, y) in series.items()]
    return series, shuffled(pl.concat(frames))


def by_rows(series):
    """A loop over two folds at the end of each series, counting rows."""
    for key, (times, y) in sorted(series.items()):
        for last in (len(y) - 2 * HORIZON - 1, len(y) - HORIZON - 1):
            scale = np.mean([abs(y[i] - y[i - SEASON]) for i in range(SEASON, last + 1)])
            for h in range(1, HORIZON + 1):
                seasonal = y[last + h - SEASON * -(-h // SEASON)]
                slope = (y[last] - y[0]) / last
                yield {
                    "unique_id": key,
                    "ds": times[last + h],
                    "cutoff": times[last],
                    "horizon": h,
                    "y": y[last + h],
                    "Naive": y[last],
                    "SeasonalNaive": seasonal,
                    "Drift": y[last] + h * slope,
                    "mase": abs(y[last] - y[last + h]) / scale,
                }


@pytest.mark.parametrize("name", UNEVEN)
@pytest.mark.parametrize("source", ["run", "targets", "horizons", "both"])
def test_uneven_calendars_take_one_argument(name, source):
    series, history = uneven(name)
    right = pl.DataFrame(by_rows(series))
    names = ["Naive", "SeasonalNaive", "Drift"]

    def backtest(**gaps):
        settings = {"season_length": SEASON, **gaps}
        if source == "run":
            return tsm.Backtest.run(
                history, horizon=HORIZON, folds=2, align="end", baselines=names, **settings
            )
        keys = {
            "targets": ["ds", "cutoff"],
            "horizons": ["ds", "horizon"],
            "both": ["cutoff", "horizon"],
        }
        cv = shuffled(right.select("unique_id", *keys[source], f=50))
        return tsm.Backtest(cv, history=history, **settings).with_baselines(names)

    with pytest.raises(ValueError, match='gaps="skip" counts 1 step'):
        backtest()
    bt = backtest(gaps="skip")
    rows = bt.to_frame()
    assert rows["ds", "cutoff", "horizon"].rows() == right["ds", "cutoff", "horizon"].rows()
    for column in ("y", *names):
        assert rows[column].to_list() == approx(right[column].to_list())
    scores = bt.score("mase", ["unique_id", "ds"]).filter(model="Naive")
    assert scores["mase"].to_list() == approx(right["mase"].to_list())


@pytest.mark.parametrize("name", UNEVEN)
def test_and_so_do_their_sums(name):
    series, history = uneven(name)
    every = UNEVEN[name][1]
    period = {
        "1w": lambda t: t.isocalendar()[:2],
        "1q": lambda t: (t.year, (t.month - 1) // 3),
        "1y": lambda t: t.year,
    }[every]
    rows, right = [], []
    for key, (times, y) in sorted(series.items()):
        periods = [
            list(own) for _, own in groupby(zip(times, y, strict=True), lambda row: period(row[0]))
        ]
        totals = [sum(value for _, value in own) for own in periods]
        scale = np.abs(np.diff(totals[:-2])).mean()
        rows += [
            (key, periods[-3][-1][0], t, value + 1) for own in periods[-2:] for t, value in own
        ]
        right += [(h, totals[h - 3], totals[-3], len(periods[h - 3]) / scale) for h in (1, 2)]
    cv = pl.DataFrame(rows, ["unique_id", "cutoff", "ds", "f"], orient="row")
    with pytest.raises(ValueError, match="Say what an absent row means"):
        tsm.Backtest(cv, history=history).aggregate(every=every)
    sums = tsm.Backtest(cv, history=history, gaps="skip").aggregate(every=every).with_baselines()
    mase = sums.score("mase", ["unique_id", "ds"]).filter(model="f")["mase"]
    found = sums.to_frame().select("horizon", "y", "Naive", mase).rows()
    assert found == [approx(row) for row in right]


def test_calls_that_count_no_steps_need_no_argument(tmp_path):
    history = rising(weekdays(100))
    cv = history[50:].with_columns(cutoff=history["ds"][49:99:5].gather(np.arange(50) // 5))
    cv = cv.with_columns(a=pl.col("y") + pl.row_index() % 3, b=pl.col("y") + 4)
    for bt in (tsm.Backtest(cv), tsm.Backtest(cv, history=history)):
        assert bt.leaderboard("mae")["mae"].to_list() == approx([0.98, 4])
        assert bt.to_frame().equals(cv["ds", "cutoff", "y", "a", "b"])
        assert bt.compare("a", "b", "mae")["n"].item() == 10
        assert bt.aggregate([]).with_blend(how="fitted").models == ["a", "b", "Blend"]
        assert tsm.plot.dashboard(bt).to_dict() and bt.report(tmp_path / "r.html", "mae").exists()
        assert "has no rows on Saturdays and Sundays" in repr(bt)
        for call in (horizons, tsm.plot.by_horizon, lambda bt: bt.filter(horizon=1)):
            with pytest.raises(ValueError, match="no rows on Saturdays and Sundays"):
                call(bt)


def test_the_error_says_what_each_choice_makes_of_the_data_and_each_does_that():
    history = rising(weekdays(21))
    cv = history[20:].with_columns(cutoff=history["ds"][19], f=0)
    with pytest.raises(ValueError) as caught:
        tsm.Backtest(cv, history=history).score("mase")
    assert 'From 2024-01-05 to 2024-01-08, gaps="skip" counts 1 step' in str(caught.value)
    assert 'gaps="missing" counts 3 steps' in str(caught.value)
    filled = [history.filter(ds=day)["y"].sum() for day in days(26)]
    right = {"skip": (1, 1), "missing": (3, 1), "zero": (3, np.abs(np.diff(filled)).mean())}
    for gaps, (horizon, scale) in right.items():
        bt = tsm.Backtest(cv, history=history, gaps=gaps)
        assert (horizons(bt), bt.folds["scale"].item()) == ([horizon], approx(scale))


def test_an_integer_horizon_counts_steps():
    history = rising(days(200))
    cv = pl.DataFrame({"ds": history["ds"][-1], "horizon": [24, 48], "f": 0})
    with pytest.raises(ValueError, match=r"counts steps of 1 day.*every='1d'"):
        tsm.Backtest(cv, history=history)
    bt = tsm.Backtest(cv, history=history, every="1d").with_baselines()
    assert bt.to_frame()["horizon", "Naive"].rows() == [(48, 152), (24, 176)]


def test_a_lead_time_in_other_units_is_divided_or_a_duration():
    history = rising(days(20, step=7))
    cv = pl.DataFrame({"ds": history["ds"][-1], "horizon": [7, 14], "f": 0})
    with pytest.raises(ValueError, match="Duration") as caught:
        tsm.Backtest(cv, history=history)
    for horizon in (eval(advice(caught, r"pl\.col\S+ // \d+")), pl.duration(days="horizon")):
        bt = tsm.Backtest(cv.with_columns(horizon=horizon), history=history)
        assert bt.with_baselines().to_frame()["Naive"].to_list() == [18, 19]


@pytest.mark.parametrize("season", [252, 21])
def test_a_season_counts_rows_of_trading_days(season):
    history = rising(weekdays(600))
    cv = history.tail(1).with_columns(f=0)
    with pytest.raises(ValueError, match="Saturdays and Sundays"):
        tsm.Backtest(cv, history=history, season_length=season).score("mase")
    bt = tsm.Backtest(cv, history=history, season_length=season, gaps="skip")
    assert bt.folds["scale"].item() == season


def test_an_outage_is_no_holiday():
    times = [day for day in weekdays(30) if not date(2024, 1, 16) <= day <= date(2024, 1, 19)]
    cv = pl.DataFrame({"ds": times, "y": 100, "f": 100})
    with pytest.raises(ValueError, match="Say what an absent row means"):
        tsm.Backtest(cv).aggregate(every="1w")


@pytest.mark.parametrize("gaps", ["skip", "missing", "zero"])
def test_a_series_scores_the_same_alone_and_beside_another(gaps):
    whole = rising(weekdays(80), unique_id="whole")
    holed = rising(weekdays(80), unique_id="holed").filter(~pl.col("y").is_in([20, 41, 74, 75]))

    def scores(history):
        cv = history.filter(pl.col("y") > 70).select("unique_id", "ds", cutoff=whole["ds"][69], f=0)
        bt = tsm.Backtest(cv, history=history, season_length=5, gaps=gaps)
        return bt.score("mase", ["unique_id", "horizon"]).filter(unique_id="holed")

    assert scores(holed).equals(scores(pl.concat([holed, whole])))


@pytest.mark.parametrize(
    "times",
    [
        UNEVEN["4-4-5 months"][0]["a"][:13],
        [date(2024, 1 + n // 2, 1 + 14 * (n % 2)) for n in range(13)],
    ],
)
def test_horizons_on_fiscal_and_half_months(times):
    cutoffs = [times[n // 3 * 3] for n in range(12)]
    cv = pl.DataFrame({"ds": times[1:], "cutoff": cutoffs, "y": 1, "f": 2})
    with pytest.raises(ValueError, match='gaps="skip"'):
        horizons(tsm.Backtest(cv))
    assert horizons(tsm.Backtest(cv, gaps="skip")) == [1, 2, 3]


def test_integers_that_spell_dates_take_no_steps():
    cv = pl.DataFrame({"made": [20120131, 20120201], "horizon": 3, "y": 1, "f": 2})
    with pytest.raises(ValueError, match="spell dates") as caught:
        tsm.Backtest(cv, issued="made")
    parsed = cv.with_columns(eval(advice(caught, r'pl\.col\(.*"\)')))
    bt = tsm.Backtest(parsed, issued="made", every="1h")
    assert bt.to_frame()["ds"].to_list() == [datetime(2012, 1, 31, 3), datetime(2012, 2, 1, 3)]
    steps = tsm.Backtest(cv, issued="made", every=1)
    assert steps.to_frame()["ds"].to_list() == [20120134, 20120204]


@pytest.mark.parametrize("times", [[202311, 202312, 202401], [2024010122, 2024010123, 2024010200]])
def test_nor_are_their_steps_counted(times):
    cv = pl.DataFrame({"ds": times, "y": 1, "f": 2})
    assert score(tsm.Backtest(cv), "mae") == 1
    with pytest.raises(ValueError, match="spell dates") as caught:
        horizons(tsm.Backtest(cv))
    parsed = cv.with_columns(eval(advice(caught, r'pl\.col\(.*"\)\.')[:-1]))
    assert horizons(tsm.Backtest(parsed)) == horizons(tsm.Backtest(cv, gaps="skip")) == [1, 2, 3]


SOLD = pl.DataFrame({"ds": [1, 2, 3, 5, 7], "y": 4})
STORED = pl.DataFrame({"ds": [4, 5, 6, 7], "cutoff": 3, "f": 2})


@pytest.mark.parametrize("null", [None, pl.lit(None, pl.Float64), float("nan")])
def test_an_actual_that_is_null_throughout_is_absent(null):
    bt = tsm.Backtest(STORED.with_columns(y=null), history=SOLD, gaps="zero")
    assert bt.to_frame()["y"].to_list() == [0, 4, 0, 4] and score(bt, "bias") == 0


@pytest.mark.parametrize(
    ("y", "right"), [([0, None, 0, 4], [0, 2 - 4 / 3]), ([None, 4, None, 4], [0])]
)
def test_a_null_actual_that_the_history_has_raises(y, right):
    forecasts = STORED.with_columns(y=pl.Series(y))
    with pytest.raises(ValueError, match="for which the history has a value") as caught:
        tsm.Backtest(forecasts, history=SOLD, gaps="zero")
    remedies = re.findall(r"forecasts\.\S+\)", str(caught.value))
    mended = [eval(remedy, {"forecasts": forecasts, "pl": pl}) for remedy in remedies]
    biases = [score(tsm.Backtest(cv, history=SOLD, gaps="zero"), "bias") for cv in mended]
    assert biases == approx(right)


def test_times_that_jitter_are_to_be_rounded():
    jitter = np.random.default_rng(0).integers(-3, 4, 200).tolist()
    history = rising(
        [datetime(2024, 1, 1) + timedelta(0, 600 * n + s) for n, s in enumerate(jitter)]
    )

    def mase(history):
        return score(
            tsm.Backtest(history.tail(3).with_columns(f=pl.col("y") + 2), history=history), "mase"
        )

    with pytest.raises(ValueError, match=r"\.dt\.round\('10m'\)"):
        mase(history)
    assert mase(history.with_columns(pl.col("ds").dt.round("10m"))) == 2


def test_a_wrong_step_is_mended_with_every():
    fridays = days(30, date(2024, 1, 5), 7)
    history = rising([day - timedelta(n == 12) for n, day in enumerate(fridays)])
    cv = history.tail(2).with_columns(f=pl.col("y") + 2)
    with pytest.raises(ValueError, match=r"at a step of 1 day.*If the step is wrong, pass every="):
        tsm.Backtest(cv, history=history).score("mase")
    assert score(tsm.Backtest(cv, history=history, every="1w"), "mase") == 2


def test_a_series_column_without_a_name(tmp_path):
    cv, history = make()
    unnamed = [frame.rename({"unique_id": ""}) for frame in (cv, history)]
    bt = tsm.Backtest(unnamed[0], history=unnamed[1], series="")
    assert bt.score("mase").equals(
        tsm.Backtest(cv, history=history).score("mase").rename({"unique_id": ""})
    )
    assert bt.hierarchy("mae", [[], [""]])["level"].n_unique() == 3
    assert bt.report(tmp_path / "report.html", by="").exists()
    flat = {"flat": lambda train, future: future.with_columns(flat=1)}
    assert "" in tsm.Backtest.run(unnamed[1], flat, horizon=2, series="").to_frame()


def test_a_long_table_with_bare_quantiles_beside_its_mean():
    long = pl.DataFrame(
        {"ds": 1, "y": 10, "model": ["a", "b"], "mean": [11, 12], "0.25": [9, 11], "0.75": 13}
    )
    scores = tsm.Backtest.from_long(long, value="mean").score(["mae", "coverage_50"])
    assert scores.drop("n").rows() == [("a", 1, 1), ("b", 2, 0)]


HISTORY = rising(days(6))


def test_a_forecast_that_is_named_as_the_actual_is_to_be_renamed():
    forecast = pl.DataFrame({"ds": days(6)[4:], "y": [6.0, 7.0]})
    with pytest.raises(ValueError, match=r"darts or sktime, use .rename\({'y': 'forecast'}"):
        tsm.Backtest(forecast, history=HISTORY)
    assert score(tsm.Backtest(forecast.rename({"y": "darts"}), history=HISTORY), "mae") == 1


def test_rows_of_draws_are_to_be_gathered():
    forecasts = pl.DataFrame({"ds": days(6)[4:]}).join(
        pl.DataFrame({"sample_id": [0, 1, 2], "ETS": [4.0, 5.0, 9.0]}), how="cross"
    )
    with pytest.raises(ValueError, match="numbers the draws") as caught:
        tsm.Backtest(forecasts, history=HISTORY)
    gathered = eval(advice(caught, r"forecasts\.sort.*\)"))
    assert tsm.Backtest(gathered, history=HISTORY).score("mae").rows() == [("ETS", 2, 0.5)]


@pytest.mark.parametrize("models", [["ets"], ["ets", "arima"]])
def test_a_distribution_as_text_is_to_be_dropped(models):
    fable = pl.DataFrame({".model": models, "ds": days(6)[5], ".mean": range(7, 7 + len(models))})
    fable = fable.with_columns(y=pl.format("N({}, 2)", ".mean"))

    def backtest(forecasts):
        return tsm.Backtest.from_long(forecasts, model=".model", value=".mean", history=HISTORY)

    with pytest.raises((TypeError, ValueError), match=r"is a forecast.*drop"):
        backtest(fable)
    assert backtest(fable.drop("y")).leaderboard("mae")["mae"].to_list() == [1, 2][: len(models)]


def test_integer_years_beside_dated_issues_are_to_be_made_dates():
    cv = pl.DataFrame({"ds": [2024, 2025, 2026], "made": date(2024, 4, 15), "y": 1, "f": 2})
    with pytest.raises(TypeError, match=r"pl\.date\(pl\.col\(\.\.\.\), 1, 1\)"):
        tsm.Backtest(cv, issued="made")
    dated = cv.with_columns(ds=pl.date(pl.col("ds"), 1, 1))
    assert horizons(tsm.Backtest(dated, issued="made")) == [0, 1, 2]


def test_the_hour_and_the_weekday_are_groups_everywhere():
    times = pl.datetime_range(MONDAY, date(2025, 1, 1), "1h", eager=True)
    cv = times.to_frame("ds").with_columns(
        y=0, f=pl.col("ds").dt.hour() + 100 * pl.col("ds").dt.weekday().cast(int)
    )
    bt = tsm.Backtest(cv.head(24 * 7 * 30), horizon=1)
    assert bt.leaderboard("mae", by="hour")["hour", "mae"].rows() == [
        (h, 400 + h) for h in range(24)
    ]
    assert bt.score("mae", by="weekday")["weekday", "mae"].rows()[-2:] == [
        ("Saturday", 611.5),
        ("Sunday", 711.5),
    ]
    assert bt.drift(by="weekday")["weekday"].n_unique() == 7


def test_a_selector_names_models():
    cv, history = make()
    cv = cv.rename(lambda name: re.sub("^([ab])", r"ml_\1", name))
    chosen, names = cs.starts_with("ml_"), ["ml_a", "ml_b"]
    bt = tsm.Backtest(cv, history=history)
    assert tsm.Backtest(cv, models=chosen).models == bt.with_options(models=chosen).models == names
    assert bt.with_blend(chosen).to_frame().equals(bt.with_blend(names).to_frame())
    assert bt.with_best(models=chosen).to_frame().equals(bt.with_best(models=names).to_frame())
    assert set(bt.drift(models=chosen)["model"]) == set(names)
    for chart in (
        tsm.plot.prediction,
        tsm.plot.leaderboard,
        tsm.plot.differences,
        tsm.plot.explain,
    ):
        assert chart(bt, models=chosen).to_json() == chart(bt, models=names).to_json()
    assert tsm.plot.streak(cv, chosen).to_json() == tsm.plot.streak(cv, names).to_json()
    with pytest.raises(ValueError, match="picks no model"):
        bt.with_blend(cs.starts_with("none"))
