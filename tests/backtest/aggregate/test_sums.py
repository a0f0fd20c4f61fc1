"""Sums over series and time, hierarchies, and revisions."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

from ...helpers.checks import close
from ...helpers.frames import make, shuffled

MONDAY = date(2024, 1, 1)
ITEMS = pl.DataFrame({"unique_id": ["a", "b"], "store": "s", "ds": 1, "y": 10, "f": [15, 5]})


def daily(first, count, **columns):
    return pl.DataFrame({"ds": [MONDAY + timedelta(first + n) for n in range(count)], **columns})


def test_errors_cancel_in_a_store():
    bt = tsm.Backtest(ITEMS)
    assert bt.leaderboard("mae")["mae"].item() == 5
    assert bt.aggregate("store").score("mae").rows() == [("s", "f", 1, 0)]


def test_a_fold_from_wednesday_has_three_whole_weeks():
    weeks = tsm.Backtest(daily(2, 28, y=1, f=2)).aggregate(every="1w")
    right = [(MONDAY + timedelta(7 * h), h, "f", 1, 7) for h in (1, 2, 3)]
    assert weeks.score("mae", ["ds", "horizon"]).rows() == right
    assert weeks.left_out().rows() == [("only part of the period", 2, 1)]
    assert "2 sums with only part of the period" in repr(weeks)


def test_pending_actuals_are_not_summed_as_0():
    weeks = tsm.Backtest(daily(0, 14, y=[1] * 12 + [None] * 2, f=1)).aggregate(every="1w")
    assert weeks.score("bias").rows() == [("f", 1, 0)]
    assert weeks.left_out().rows() == [("no actual", 1, 1)]


def test_the_week_of_the_cutoff_is_not_known():
    history = daily(0, 35, y=[1] * 7 + [2] * 7 + [50] * 21)
    cv = history.tail(18).with_columns(cutoff=MONDAY + timedelta(16), f=51)
    assert tsm.Backtest(cv, history=history).aggregate(every="1w").score("mase").rows() == [
        ("f", 2, 1)
    ]


@pytest.mark.parametrize(
    ("step", "season", "sums", "right"),
    [
        ("1d", 7, {"series": []}, "7 steps"),
        ("1d", 7, {"every": "1w"}, "1 step"),
        ("1d", 364, {"every": "1w"}, "52 steps"),
        ("1d", 365, {"every": "1mo"}, "1 step"),
        ("1h", 168, {"every": "1d"}, "7 steps"),
        ("1mo", 12, {"every": "1q"}, "4 steps"),
        ("1d", 28, {"steps": 7}, "4 blocks"),
        ("1d", 7, {"steps": 3}, "1 block"),
        ("1d", 7, {"every": "1mo", "season_length": 12}, "12 steps"),
        ("1d", 7, {"steps": 3, "season_length": 2}, "2 blocks"),
    ],
)
def test_the_season_of_a_sum(step, season, sums, right):
    times = pl.datetime_range(MONDAY, date(2045, 1, 1), step, eager=True).head(200)
    history = pl.DataFrame({"ds": times, "y": range(200)})
    bt = tsm.Backtest(history.tail(100).with_columns(f=1), history=history, season_length=season)
    assert f"Season    {right}\n" in repr(bt.aggregate(**sums)) + "\n"


def test_a_local_day_has_as_many_hours_as_it_has():
    hours = pl.datetime_range(
        datetime(2024, 10, 26),
        datetime(2024, 10, 28, 23),
        "1h",
        time_zone="Europe/Berlin",
        eager=True,
    )
    days = tsm.Backtest(pl.DataFrame({"ds": hours, "y": 0, "f": 1})).aggregate(every="1d")
    assert days.score("mae", "ds")["mae"].to_list() == [24, 25, 24]


def test_a_working_week_is_whole_without_its_weekend_or_holiday():
    cv = daily(0, 26, y=0, f=1).filter(
        pl.col("ds").dt.weekday() < 6, pl.col("ds") != date(2024, 1, 17)
    )
    assert tsm.Backtest(cv, gaps="skip").aggregate(every="1w").score("mae", "ds")[
        "mae"
    ].to_list() == [
        5,
        5,
        4,
        5,
    ]


def test_series_with_different_steps_add_up_in_a_common_period():
    days, weeks = daily(0, 70, unique_id="d", y=0, f=1), daily(0, 70, unique_id="w", y=0, f=9)[::7]
    bt = tsm.Backtest(pl.concat([days, weeks]), gaps="skip")
    assert bt.aggregate([], every="1w").score("mae").rows() == [("f", 10, 16)]


def test_rows_that_are_counted_add_up_too():
    history = pl.DataFrame(
        {
            "unique_id": [1] * 6 + [2] * 6,
            "ds": [0, 1, 10, 11, 20, 21] * 2,
            "y": [1, 1, 3, 3, 6, 6] * 2,
        }
    )
    cv = history.filter(pl.col("ds") >= 20).with_columns(f=10)
    bt = tsm.Backtest(cv, history=history, gaps="skip")
    for sums in (bt.aggregate([], every=10), bt.aggregate([], steps=2)):
        assert sums.score("mase", "horizon").rows() == [(1, "f", 1, 2)]


def test_weights_add_up_and_constant_columns_stay():
    cv = pl.DataFrame(
        {
            "unique_id": [1, 2, 3],
            "store": ["a", "a", "b"],
            "state": ["x", "x", "y"],
            "size": ["S", "L", "L"],
            "value": [1, 2, 1],
            "ds": 1,
            "y": 0,
            "f": [1, 1, 6],
        }
    )
    stores = tsm.Backtest(cv, weight="value").aggregate("store")
    assert stores.leaderboard("mae")["mae"].item() == (3 * 2 + 6) / 4
    assert stores.score("mae", "state")["mae"].to_list() == [2, 6]
    with pytest.raises(ValueError, match="unknown by column 'size'"):
        stores.score("mae", "size")


def test_samples_add_up_in_the_order_of_their_ids():
    draws = {"a": {"9": 1, "10": 5}, "b": {"11": 4, "12": 0}}
    rows = [(item, draw, value) for item in draws for draw, value in draws[item].items()]
    long = pl.DataFrame(rows, ["unique_id", "draw", "value"], orient="row").with_columns(
        ds=1, y=2, model=pl.lit("m")
    )
    total = tsm.Backtest.from_long(shuffled(long), sample="draw").aggregate([])
    assert total.score(["crps", "interval_width_80"]).rows() == [("m", 1, 1, 0)]


def test_draws_of_unequal_number_have_no_sum():
    cv = pl.DataFrame(
        {"unique_id": [1, 1, 2, 2], "ds": [1, 2, 1, 2], "y": 0, "m": [[1, 2], [1, 2], [1, 2], [1]]}
    )
    total = tsm.Backtest(cv, rows="own").aggregate([])
    assert total.score("mae", "ds")["mae"].to_list() == [3, None]


def test_a_flat_forecast_of_a_sum_is_still_flat():
    cv, history = make(n_series=12)
    total = tsm.Backtest(shuffled(cv), history=history).aggregate([])
    assert total.score("direction_accuracy").filter(model="c").row(0)[-1] == 0


def test_a_doubt_about_the_history_holds_for_its_sums():
    cv, history = make()
    with pytest.raises(ValueError, match="contradicts"):
        tsm.Backtest(cv, history=history.with_columns(pl.col("y") * 1000)).aggregate([]).score(
            "mase"
        )


CV, HISTORY = make(n_series=6)
CV = CV.with_columns(group=pl.col("unique_id") < "s2", value=pl.col("unique_id").rank("dense"))
BT = tsm.Backtest(CV, history=HISTORY, weight="value")


@pytest.mark.parametrize("lazy", [False, True])
def test_a_hierarchy_is_each_level_and_their_mean(lazy):
    bt = tsm.Backtest(CV.lazy(), history=HISTORY.lazy(), weight="value") if lazy else BT
    table = bt.hierarchy(["rmsse", "wape"], [[], "group", ["group", "unique_id"]])
    assert isinstance(table, pl.LazyFrame) == lazy
    table, scores = table.lazy().collect(), []
    assert table.columns == ["level", "model", "rank", "rmsse", "wape"]
    for level, sums in {
        "total": BT.aggregate([]),
        "group": BT.aggregate("group"),
        "group/unique_id": BT,
    }.items():
        right = sums.leaderboard(["rmsse", "wape"]).drop("n_series")
        assert_frame_equal(table.filter(level=level).drop("level"), right)
        scores.append(right.sort("model")["rmsse"])
    overall = table.filter(level="overall")
    assert overall.sort("model")["rmsse"].to_list() == close(list(np.mean(scores, axis=0)))
    assert overall["rank"].to_list() == [1, 2, 3] and overall["rmsse"].is_sorted()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: tsm.Backtest(CV.with_columns(odd=pl.col("ds") % 2 == 1)).aggregate("odd"),
            "changes within",
        ),
        (lambda: BT.aggregate("grup"), "Did you mean 'group'"),
        (
            lambda: tsm.Backtest(ITEMS.with_columns(store=pl.Series(["s", None]))).aggregate(
                "store"
            ),
            "null at unique_id='b'",
        ),
        (
            lambda: tsm.Backtest(daily(0, 70, y=0, f=1)[::7]).aggregate(every="1d"),
            "shorter than the data's step of 1 week",
        ),
        (lambda: tsm.Backtest(daily(0, 9, y=0, f=1)).aggregate(every="1h"), "shorter than"),
        (
            lambda: tsm.Backtest(daily(3, 28, y=0, f=1)).aggregate(every="1mo"),
            "no fold covers a whole.*28 rows, from 2024-01-04",
        ),
        (lambda: BT.aggregate([]).score("coverage"), "not the sums of quantiles.*samples"),
        (lambda: BT.aggregate(every=2, steps=2), "Give one"),
        (lambda: BT.aggregate(steps=2).aggregate(every=4), "Give one"),
        (lambda: BT.aggregate(), "say what to sum"),
        (lambda: BT.aggregate(every="1w"), "times are numbers"),
        (lambda: BT.hierarchy("mae", ["group", "group"]), "each level once"),
        (
            lambda: (
                tsm.Backtest(ITEMS.with_columns(y=pl.Series([1, None]))).aggregate([]).leaderboard()
            ),
            "Each sum lacks",
        ),
        (
            lambda: tsm.Backtest(ITEMS.with_columns(season_length=pl.Series([1, 2]))).aggregate([]),
            "season_length=",
        ),
        (lambda: tsm.Backtest(ITEMS).score("revision"), "several cutoffs"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("actual", [{}, {"y": None}])
def test_revisions_need_no_actual(actual):
    cv = pl.DataFrame({"cutoff": [3, 1, 2], "ds": 4, "f": [12, 10, 13], **actual})
    bt = tsm.Backtest(cv)
    assert bt.score("revision").rows() == [("f", 2, 2)]
    assert bt.leaderboard("revision")["revision"].item() == 2
    assert bt.left_out("revision").rows() == [("no earlier forecast", 1, 1)]
    with pytest.raises(ValueError, match="actual"):
        bt.leaderboard("mae")


def test_a_scaled_revision_takes_the_later_cutoffs_scale():
    history = pl.DataFrame({"ds": [0, 1, 2, 3], "y": [1, 3, 9, 10]})
    cv = pl.DataFrame({"cutoff": [1, 2, 3], "ds": 4, "f": [10, 13, 12]})
    scores = tsm.Backtest(cv, history=history).score("scaled_revision")
    assert scores["scaled_revision"].item() == close((3 / 4 + 1 / 3) / 2)


def two_items(sales_of):
    rows = [(item, t, y) for item in "ab" for t in range(28) if (y := sales_of(item, t))]
    return pl.DataFrame(rows, ["unique_id", "ds", "y"], orient="row")


def test_an_item_that_has_not_yet_sold_adds_its_forecast_and_no_sales():
    sales = two_items(lambda item, t: 5 * (item == "a" or t >= 24))
    cv = two_items(lambda item, t: 5 * (t > 20)).rename({"y": "f"})
    week = tsm.Backtest(cv, history=sales, gaps="zero").aggregate([], steps=7)
    assert week.score("bias").rows() == [("f", 1, 15)]


def test_a_fold_is_scaled_by_the_history_of_its_own_members():
    sales = two_items(lambda item, t: (10 if item == "a" else 100) + t % 2)
    cv = sales.filter(pl.col("ds") > 13).with_columns(
        cutoff=pl.col("ds") // 7 * 7 - 1, f=pl.col("y") + 1
    )
    cv = cv.remove(unique_id="b", cutoff=13)
    for sums, right in (({}, 1), ({"steps": 7}, 7)):
        scores = (
            tsm.Backtest(cv, history=sales).aggregate([], **sums).score(["mae", "mase"], "cutoff")
        )
        assert scores.select("mae", "mase").rows() == [(right, right), (2 * right, right)]


def test_a_model_that_skips_a_series_asks_before_it_voids_the_total():
    items = pl.DataFrame({"unique_id": range(20), "ds": 1, "y": 1, "f": 1, "g": [None] + [1] * 19})
    with pytest.raises(ValueError, match=r"a sum is null for a model that lacks.*'g' lacks 1"):
        tsm.Backtest(items).aggregate([])


def three_weeks_of(name, n_days=21):
    times = pl.date_range(date(2024, 1, 1), date(2024, 1, n_days), eager=True)
    return times.to_frame("ds").with_columns(unique_id=pl.lit(name), y=1, f=2)


def test_a_week_in_which_a_series_stops_is_dropped():
    cv = pl.concat([three_weeks_of("a"), three_weeks_of("b", 17)])
    weeks = tsm.Backtest(cv).aggregate(every="1w")
    assert weeks.to_frame()["y"].to_list() == [7] * 5
    assert weeks.left_out("mae").rows() == [("only part of the period", 1, 1)]


@pytest.mark.parametrize("to", [{"series": []}, {"every": "1w"}])
def test_sums_that_a_filter_left_incomplete_are_refused(to):
    cv = pl.concat(three_weeks_of(name) for name in "abcde")
    cv = cv.with_columns(in_stock=(pl.row_index() % 4 != 1) | (pl.col("ds").dt.day() < 8))
    with pytest.raises(ValueError, match=r"sums lack a row.*set their actual and forecasts to 0"):
        tsm.Backtest(cv).filter("in_stock").aggregate(**to)
    zeroed = cv.with_columns(pl.col("y", "f") * pl.col("in_stock"))
    assert tsm.Backtest(zeroed).aggregate(**to).to_frame()["y"].sum() == cv["in_stock"].sum()
    accepted = tsm.Backtest(cv, rows="common").filter("in_stock").aggregate(**to)
    assert accepted.to_frame()["y"].has_nulls()


@pytest.mark.parametrize("how", [{"series": []}, {"steps": 2}, {"every": 2}])
def test_sums_that_got_new_quantiles_are_scored_beside_those_that_lost_theirs(how):
    sums = BT.aggregate(**how).with_intervals("a", quantiles=0.6, by=[])
    rows = sums.to_frame()
    scores = dict(sums.score("calibration_0.6", by=[])["model", "calibration_0.6"].rows())
    assert scores.pop("a") == close((rows["y"] <= rows["a-q-0.6"]).mean())
    assert set(scores.values()) == {None}
