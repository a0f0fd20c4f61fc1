"""What must hold of any reading of the data, on random calendars with ragged ends."""

from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

N, HORIZON = 150, 4
CUTOFFS = range(90, 130, HORIZON)
DAYS = pl.date_range(date(2023, 1, 2), date(2024, 1, 1), eager=True)


def every(period, start=datetime(2023, 3, 22), zone=None):
    steps = pl.int_range(N).cast(pl.String) + period
    return pl.select(pl.lit(start).dt.replace_time_zone(zone).dt.offset_by(steps)).to_series()


# Each with its season, and how far a stray row lies from the 12th time.
CALENDARS = {
    "days": (DAYS[:N].cast(pl.Datetime), 7, timedelta(hours=5)),
    "weekdays": (DAYS.filter(DAYS.dt.weekday() < 6)[:N], 5, timedelta(4)),
    "closed on Sundays": (DAYS.filter(DAYS.dt.weekday() < 7)[:N], 6, timedelta(1)),
    "hours": (every("h", zone="Europe/Berlin"), 24, timedelta(minutes=30)),
    "weeks": (every("w").cast(pl.Date), 4, timedelta(2)),
    "months": (every("mo", datetime(2001, 1, 1)).cast(pl.Date), 12, timedelta(9)),
    "month ends": (every("mo", datetime(2001, 1, 31)).cast(pl.Date), 12, timedelta(9)),
    "years": (every("y", datetime(1850, 1, 1)).cast(pl.Date), 1, timedelta(100)),
    "tens": (10 * pl.int_range(N, eager=True), 3, 3),
}


@dataclass
class Case:
    kind: str
    cv: pl.DataFrame
    history: pl.DataFrame

    def backtest(self, **settings):
        if self.kind in ("weekdays", "closed on Sundays"):
            settings["gaps"] = "skip"
        return tsm.Backtest(
            self.cv, history=self.history, season_length=CALENDARS[self.kind][1], **settings
        )

    def change(self, function):
        return replace(self, cv=function(self.cv), history=function(self.history))


def draw(kind, seed, times=None, n_series=5):
    """Series start and end at different times, and the rows come in any order."""
    rng, times = np.random.default_rng(seed), CALENDARS[kind][0] if times is None else times
    rows = [
        (f"s{i}", t) for i in range(n_series) for t in range(rng.integers(10), N - rng.integers(15))
    ]
    history = pl.DataFrame(rows, ["unique_id", "t"], orient="row").with_columns(
        y=rng.normal(50, 5, len(rows))
    )
    cv = history.filter(pl.col("t").is_between(CUTOFFS[0] + 1, CUTOFFS[-1] + HORIZON))
    cv = cv.with_columns(
        cutoff=times.gather((cv["t"] - 3) // HORIZON * HORIZON + 2),
        a=cv["y"] + rng.normal(0, 2, len(cv)),
        b=cv["y"] + rng.normal(1, 2, len(cv)),
    )
    dated = (frame.with_columns(ds=times.gather(frame["t"])).drop("t") for frame in (cv, history))
    return Case(kind, *(frame.sample(fraction=1, shuffle=True, seed=seed) for frame in dated))


KINDS, SEEDS = st.sampled_from(list(CALENDARS)), st.integers(0, 999)
CASES = st.builds(draw, KINDS, SEEDS)


def answers(bt):
    total = bt.aggregate([])
    return [
        bt.leaderboard(["mase", "direction_accuracy"]),
        bt.compare("a", "b"),
        total.leaderboard("mase"),
        total.compare("a", "b"),
    ]


def assert_same(ours, right):
    for one, other in zip(answers(ours), answers(right), strict=True):
        assert_frame_equal(one, other)


def with_row(case, name, place, is_stray):
    times, _, offset = CALENDARS[case.kind]
    time = times.gather([place]) + offset * is_stray
    row = pl.DataFrame({"unique_id": name, "y": 1e6, "ds": time.cast(times.dtype)})
    return replace(case, history=pl.concat([case.history, row]))


@given(
    CASES, st.sampled_from([("s0", 149), ("s0", 141), ("other", 11), ("other", 100)]), st.booleans()
)
def test_later_rows_and_other_series_change_nothing(case, where, is_stray):
    case = replace(case, history=case.history.filter(pl.col("ds") < CALENDARS[case.kind][0][135]))
    assert_same(with_row(case, *where, is_stray).backtest(), case.backtest())


@given(CASES, st.sampled_from(["days", "weekdays", "closed on Sundays", "weeks", "months"]))
def test_a_series_on_another_calendar_changes_no_other(case, kind):
    if case.kind in ("tens", "hours"):
        case = draw("days", 0)
    case, other = (
        one.change(lambda rows: rows.cast({pl.Date: pl.Datetime("us")}))
        for one in (
            case,
            draw(kind, 1, n_series=1).change(lambda rows: rows.with_columns(unique_id=pl.lit("z"))),
        )
    )
    both = replace(
        case, cv=pl.concat([case.cv, other.cv]), history=pl.concat([case.history, other.history])
    )
    ours, right = both.backtest(gaps="skip").filter(pl.col("unique_id") != "z"), case.backtest()
    assert_same(ours, right)
    assert_frame_equal(ours.score("mae", "horizon"), right.score("mae", "horizon"))


@given(KINDS, SEEDS, st.integers(1, 3))
def test_a_few_series_that_end_early_leave_the_test_and_the_sum(kind, seed, early):
    case, times = draw(kind, seed, n_series=40), CALENDARS[kind][0]
    is_early = pl.col("unique_id") == "s0"
    back = (pl.col(name).replace(times[early:], times[:-early]) for name in ("ds", "cutoff"))
    moved = (
        case.cv.filter(is_early)
        .with_columns(back)
        .drop("y")
        .join(case.history, ["unique_id", "ds"])
    )
    bt = replace(case, cv=pl.concat([case.cv.remove(is_early), moved], how="diagonal")).backtest()
    ours, right = bt.compare("a", "b"), case.backtest().compare("a", "b")
    assert ours["test"].equals(right["test"]) and ours["p_value"].item() is not None
    total, sums = bt.aggregate([]).to_frame(), case.history.group_by("ds").agg(pl.sum("y"))
    assert total["ds"].n_unique() == len(CUTOFFS) * HORIZON - early
    assert_frame_equal(total["ds", "y"], total[["ds"]].join(sums, "ds", maintain_order="left"))


@given(CASES, st.sampled_from(["", "when", "date x", "index"]), st.sampled_from([1e-6, 3, 1e9]))
def test_names_and_units_change_no_rank_and_no_p_value(case, name, unit):
    names = {"ds": name, "unique_id": "shop", "cutoff": "end", "y": "sold"}
    other = case.change(
        lambda rows: rows.with_columns(pl.col(pl.Float64) * unit).rename(names, strict=False)
    )
    assert_same(
        other.backtest(time=name, series="shop", cutoff="end", actual="sold"), case.backtest()
    )


@given(SEEDS)
def test_years_may_be_integers_or_dates(seed):
    def ragged(case):
        last = pl.col("cutoff").rank("dense", descending=True)
        return replace(case, cv=case.cv.remove(pl.col("unique_id") < "s2", last == 1))

    numbers = draw("years", seed, CALENDARS["years"][0].dt.year())
    assert_same(ragged(numbers).backtest(), ragged(draw("years", seed)).backtest())


EXTRAS = {
    "lower": 1.0,
    "upper": 2.0,
    "a_se": 1.0,
    "weight": 2,
    "note": "x",
    "price": "$1.50",
    "index": 1,
    "is_promo": True,
    "b-lo-100": 0.0,
}


@given(CASES, st.sets(st.sampled_from(list(EXTRAS))))
def test_every_column_has_a_role_and_those_set_aside_are_shown(case, names):
    cv = case.cv.with_columns(pl.lit(EXTRAS[name]).alias(name) for name in sorted(names))
    bt = replace(case, cv=cv).backtest()
    assert sorted(bt.columns["column"]) == sorted(cv.columns)
    shown = {*bt.models, *bt.columns.filter(role="set aside")["column"]}
    assert all(name in repr(bt) for name in shown)
    assert names - {"note", "index", "is_promo"} <= shown
