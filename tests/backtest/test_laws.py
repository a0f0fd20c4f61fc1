"""Four laws that hold on every calendar and under every reading of absent rows."""

import pickle
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

LENGTH, HORIZON, CUTOFFS = 60, 9, (23, 30, 37, 44, 50)
BASELINES = ["Naive", "SeasonalNaive", "Drift", "Mean"]
# Each has its times, its step, and a period of some steps.
CALENDARS = {
    "numbers": (pl.int_range(LENGTH, eager=True), 1, 3),
    "days": (pl.date_range(date(2024, 1, 1), date(2025, 1, 1), eager=True), "1d", "3d"),
    "hours over a clock change": (
        pl.datetime_range(
            datetime(2024, 10, 25, 12),
            date(2024, 11, 1),
            "1h",
            time_zone="Europe/Berlin",
            eager=True,
        ),
        "1h",
        "3h",
    ),
    "month ends": (
        pl.date_range(date(2019, 1, 1), date(2025, 1, 1), "1mo", eager=True).dt.month_end(),
        "1mo",
        "1q",
    ),
}
everywhere = pytest.mark.parametrize(
    ("calendar", "gaps"), [(c, g) for c in CALENDARS for g in ("missing", "zero", "skip")]
)
seeds = given(seed=st.integers(0, 10**6))
briefly = settings(max_examples=3, deadline=None, derandomize=True, phases=[Phase.generate])


def frames(calendar, seed):
    """Three series with absent rows. Half the time, the history stops at the first cutoff."""
    times, rng = CALENDARS[calendar][0], np.random.default_rng(seed)
    series, step = np.divmod(np.arange(3 * LENGTH), LENGTH)
    rows = pl.DataFrame({"unique_id": series, "ds": times[step], "y": rng.normal(50, 9, len(step))})
    rows = rows.filter((rng.random(len(rows)) > 0.06) | (step == 0) | (step == CUTOFFS[0]))
    ds = pl.col("ds")
    cv = pl.concat(
        rows.filter(ds > times[c : c + 1], ds <= times[c + HORIZON :].head(1)).with_columns(
            cutoff=times[c : c + 1].first()
        )
        for c in CUTOFFS
    )
    cv = cv.with_columns(
        pl.col("cutoff").cast(times.dtype),
        a=rng.normal(55, 5, len(cv)),
        b=rng.normal(50, 9, len(cv)),
    )
    return cv, rows.filter(ds <= times[CUTOFFS[0] :].head(1)) if seed % 2 else rows


def backtest(calendar, gaps, cv, history):
    step = {} if gaps == "skip" else {"every": CALENDARS[calendar][1]}
    return tsm.Backtest(cv, history=history, season_length=3, gaps=gaps, rows="common", **step)


@everywhere
@briefly
@seeds
def test_nothing_after_a_cutoff_changes_what_is_made_at_it(calendar, gaps, seed):
    times, _, period = CALENDARS[calendar]
    cutoff = times[CUTOFFS[2 + seed % 3] :].head(1)
    later = pl.when(pl.col("ds") > cutoff).then(1000).otherwise(0)

    def made(cv, history):
        bt = backtest(calendar, gaps, cv, history)
        season = 1 if gaps == "skip" else None
        for sums in (bt, bt.aggregate([]), bt.aggregate(every=period, season_length=season)):
            more = (
                sums.with_baselines(["Naive", "Drift"]).with_debiased("a", by=[]).with_best(by=[])
            )
            yield more.to_frame().filter(pl.col("cutoff") <= cutoff).drop("y")
            yield more.folds.filter(pl.col("cutoff") <= cutoff)

    before = frames(calendar, seed)
    after = (frame.with_columns(pl.col("y") + later) for frame in before)
    for ours, right in zip(made(*after), made(*before), strict=True):
        assert len(right) > 0
        assert_frame_equal(ours, right)


@everywhere
@briefly
@seeds
def test_filtering_and_adding_baselines_go_in_either_order(calendar, gaps, seed):
    bt = backtest(calendar, gaps, *frames(calendar, seed))
    last = pl.col("cutoff") == pl.max("cutoff")
    for keep in (last, pl.col("horizon") > 3, pl.col("unique_id") == 1, pl.col("a") > 55):
        first, second = (
            bt.filter(keep).with_baselines(BASELINES),
            bt.with_baselines(BASELINES).filter(keep),
        )
        assert_frame_equal(first.to_frame(), second.to_frame())


@everywhere
@briefly
@seeds
def test_a_series_scores_the_same_alone(calendar, gaps, seed):
    cv, history = frames(calendar, seed)

    def scores(cv, history):
        bt = backtest(calendar, gaps, cv, history).with_baselines(BASELINES)
        return bt.score(["mase", "rmsse", "direction_accuracy"], ["unique_id", "horizon"])

    # Under "zero", the table's last time tells how far the zeros reach, so each part needs it.
    parts = [
        scores(cv.filter(unique_id=i), history if gaps == "zero" else history.filter(unique_id=i))
        for i in range(3)
    ]
    assert_frame_equal(pl.concat(parts), scores(cv, history))


@everywhere
@briefly
@seeds
def test_a_backtest_is_a_value(calendar, gaps, seed, tmp_path_factory):
    cv, history = frames(calendar, seed)
    file = tmp_path_factory.mktemp("value") / "cv.parquet"
    cv.write_parquet(file)
    bt = backtest(calendar, gaps, pl.scan_parquet(file), history.lazy())
    file.unlink()
    for each in (bt, bt.filter(pl.col("horizon") > 2).with_baselines(), bt.aggregate([], steps=2)):
        right = each.leaderboard(["mase", "r2"]).collect()
        assert_frame_equal(
            pickle.loads(pickle.dumps(each)).leaderboard(["mase", "r2"]).collect(), right
        )


RISING = pl.DataFrame({"ds": range(100), "y": range(100)})
FOLDS_OF_FIVE = RISING[50:].with_columns(cutoff=pl.col("ds") // 5 * 5 - 1, f=0)


def test_a_filter_keeps_the_actuals_that_earlier_folds_showed():
    bt = tsm.Backtest(FOLDS_OF_FIVE, history=RISING[:50])
    for last in (bt.filter(cutoff=94), bt.filter(pl.col("cutoff") > 70).filter(cutoff=94)):
        assert last.with_baselines().leaderboard("mae")["model", "mae"].row(0) == ("Naive", 3)


def test_sums_of_such_a_filter_take_no_baselines():
    bt = tsm.Backtest(
        FOLDS_OF_FIVE.with_columns(unique_id=1), history=RISING[:50].with_columns(unique_id=1)
    )
    total = bt.filter(cutoff=94).aggregate([])
    assert total.folds["scale", "last_known"].rows() == [(1, None)]
    with pytest.raises(ValueError, match="aggregate first, and filter after it"):
        total.with_baselines()
    assert bt.aggregate([]).filter(cutoff=94).with_baselines().to_frame()["Naive"][0] == 94


DAYS = pl.date_range(date(2024, 1, 1), date(2024, 4, 28), eager=True).to_frame("ds")
IS_WEEKDAY = pl.col("ds").dt.weekday() < 6


def test_days_that_were_filtered_out_are_no_zeros():
    sales = DAYS.with_columns(y=10)
    cv = sales.tail(28).with_columns(cutoff=date(2024, 3, 31), f=9)
    with pytest.raises(ValueError, match="filter the forecasts and the history before"):
        tsm.Backtest(cv, history=sales, gaps="zero").filter(IS_WEEKDAY).aggregate(every="1w")
    bt = tsm.Backtest(
        cv.filter(IS_WEEKDAY).drop("y"), history=sales.filter(IS_WEEKDAY), gaps="zero"
    )
    assert bt.aggregate(every="1w").with_baselines().to_frame()["y", "Naive"].unique().rows() == [
        (50, 50)
    ]


@pytest.mark.parametrize("gaps", ["skip", "zero"])
def test_a_shop_that_closes_on_sundays_cannot_learn_from_anothers_sunday(gaps):
    sales = pl.concat(DAYS.with_columns(unique_id=pl.lit(shop), y=10) for shop in "ab")
    sales = sales.remove(pl.col("unique_id") == "b", pl.col("ds").dt.weekday() == 7)
    saturdays = [date(2024, 3, 2) + timedelta(weeks=n) for n in range(5)]

    def forecast_of_b(sales):
        cv = pl.concat(
            sales.filter(pl.col("ds").is_between(day, day + timedelta(15), "right")).with_columns(
                cutoff=day, f=9
            )
            for day in saturdays
        )
        weeks = tsm.Backtest(cv, history=sales, gaps=gaps).aggregate(every="1w")
        return weeks.with_debiased("f", by=[]).to_frame().filter(unique_id="b", cutoff=saturdays[3])

    is_later = (pl.col("unique_id") == "a") & (pl.col("ds") > saturdays[3])
    assert_frame_equal(
        forecast_of_b(sales.with_columns(pl.col("y") + 400 * is_later)), forecast_of_b(sales)
    )


@pytest.mark.parametrize("gaps", [{}, {"gaps": "skip"}, {"every": "1mo"}])
def test_month_starts_beside_month_ends(gaps):
    starts = pl.date_range(date(2020, 1, 1), date(2022, 12, 1), "1mo", eager=True)
    history = pl.concat(
        pl.DataFrame({"unique_id": name, "ds": times, "y": range(36)})
        for name, times in (("starts", starts), ("ends", starts.dt.month_end()))
    )
    cv = history.with_columns(pl.col("ds", "y").shift(2).over("unique_id").name.suffix("_before"))
    cv = cv.filter(pl.col("y") > 30).rename({"ds_before": "cutoff", "y_before": "by hand"})

    def errors(**settings):
        return tsm.Backtest(cv, history=history, **settings).with_baselines().score("mae")["mae"]

    assert errors(**gaps).to_list() == [2] * 4


def test_functions_that_differ_inside_a_long_list_are_not_joined():
    cv = pl.DataFrame({"unique_id": ["a", "b"], "ds": 1, "y": 5, "f": 6, "shop": 50})

    def table(series, shops):
        weighted = lambda y, f: y.weighted(pl.col("shop").is_in(shops) + 1).mae(f)  # noqa: E731
        return tsm.Backtest(cv.filter(unique_id=series), models="f").score_table({"mine": weighted})

    shops = list(range(100))
    assert (
        tsm.ScoreTable.concat([table("a", shops), table("b", shops)]).leaderboard()["mine"].item()
        == 1
    )
    with pytest.raises(ValueError, match="'mine' stands for"):
        tsm.ScoreTable.concat([table("a", shops), table("b", [*shops[:50], -1, *shops[51:]])])
