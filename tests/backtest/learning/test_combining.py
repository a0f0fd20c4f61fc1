"""Blends, selection and debiasing, which must learn only from what was known."""

import math
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from pytest import approx
from scipy.optimize import minimize

import polars_tsmetrics as tsm

from ...helpers.histories import ALL, DAYS, SALES, last_value
from ...helpers.learning import CV, Y, steady


def learnt(bt, **options):
    return (
        bt.with_blend(how="fitted", **options)
        .with_best(**options)
        .with_debiased("Mean", **options)
        .with_intervals("Naive", 60, **options)
        .with_intervals("Mean", 60, **options)
        .with_blend(["Naive", "Mean"], how="fitted", name="Both", **options)
        .with_intervals("Both", quantiles=0.7, **options)
        .to_frame()
    )


def made_by(history, kind, gaps, options):
    cutoffs = DAYS["ds"][60:105:4]
    horizon = "1mo" if kind == "periods" else 15
    settings = {"season_length": 7, "baselines": ALL, "gaps": gaps, "rows": "own"}
    if kind == "periods":
        settings["window"] = "1mo"
    bt = tsm.Backtest.run(
        history, {"mine": last_value}, horizon=horizon, cutoffs=cutoffs, **settings
    )
    if kind == "issued":
        cv = bt.to_frame().select("unique_id", "ds", "mine", made=pl.col("cutoff") + timedelta(1))
        bt = tsm.Backtest(
            cv, history=history, issued="made", season_length=7, gaps=gaps, rows="own"
        ).with_baselines(ALL)
    if kind == "staggered":
        cv = pl.concat(
            tsm.Backtest.run(
                history.filter(unique_id=name),
                {"mine": last_value},
                horizon=15,
                cutoffs=cutoffs - timedelta(i),
                gaps=gaps,
            ).to_frame()
            for i, name in enumerate("abc")
        )
        bt = tsm.Backtest(
            cv, history=history, season_length=7, gaps=gaps, rows="own"
        ).with_baselines(ALL)
    sums = {"weeks": {"every": "1w"}, "total": {"series": []}, "blocks": {"steps": 3}}
    return learnt(bt.aggregate(**sums[kind]) if kind in sums else bt, **options)


@given(
    st.sampled_from(["run", "periods", "issued", "staggered", "weeks", "total", "blocks"]),
    st.sampled_from(["missing", "zero"]),
    st.fixed_dictionaries(
        {
            "by": st.sampled_from([None, [], "horizon", pl.col("ds").dt.day() % 2]),
            "window": st.sampled_from([None, 5]),
        }
    ),
    st.integers(70, 100),
    st.sampled_from([0, -1e9, None, math.inf]),
)
def test_no_later_actual_changes_what_was_made_for_a_cutoff(kind, gaps, options, day, value):
    history, cutoff = SALES.filter(pl.row_index() % 41 != 7), DAYS["ds"][day]
    is_changed = pl.col("ds").is_between(cutoff, DAYS["ds"][-2], "none") & (
        (pl.col("unique_id") != "a") | (value == 0)
    )
    changed = history.with_columns(y=pl.when(is_changed).then(value).otherwise(Y))
    ours, right = (made_by(rows, kind, gaps, options) for rows in (changed, history))
    is_before = pl.col("cutoff") <= cutoff
    assert_frame_equal(
        ours.filter(is_before).drop("y"), right.filter(is_before).drop("y"), rel_tol=1e-6
    )
    assert not ours["y"].equals(right["y"])


def known_at(cv, row, by, window):
    own = cv.filter(True, **{key: row[key] for key in by})
    earlier = (
        own.filter(pl.col("cutoff") < row["cutoff"])["cutoff"].unique().sort()[-(window or 999) :]
    )
    return own.filter(
        pl.col("ds") <= row["cutoff"], pl.col("cutoff").is_in(earlier.implode())
    ).drop_nulls("y")


def least_squares(errors):
    gram = errors.T @ errors / (errors**2).sum()
    adds_up = {"type": "eq", "fun": lambda w: w.sum() - 1}
    return minimize(
        lambda w: w @ gram @ w, np.ones(3) / 3, bounds=[(0, 1)] * 3, constraints=adds_up, tol=1e-14
    ).x


@pytest.mark.parametrize("window", [None, 4])
@pytest.mark.parametrize("by", [["unique_id"], [], ["unique_id", "horizon"]])
def test_against_a_loop(by, window):
    cv = CV.with_columns(y=pl.when(pl.row_index() % 13 > 0, pl.col("ds") < CV["ds"].max()).then(Y))
    options = {"by": by, "window": window}
    bt = tsm.Backtest(cv).with_blend(how="fitted", **options).with_best("rmse", **options)
    rows = bt.with_debiased("A", **options).to_frame()
    assert rows.select("Blend", "Best", "A debiased").null_count().row(0) == (0, 0, 0)
    for row in rows.gather_every(11).rows(named=True):
        past, own = known_at(rows, row, by, window), np.array([row[name] for name in "ABC"])
        errors = past.select(pl.col("A", "B", "C") - Y).to_numpy()
        if len(past) == 0:
            assert (row["Blend"], row["Best"], row["A debiased"]) == approx(
                (own.mean(), own.mean(), own[0])
            )
            continue
        assert row["Best"] == own[(errors**2).sum(axis=0).argmin()]
        assert row["A debiased"] == approx(own[0] - errors[:, 0].mean())
        assert len(past) < 4 or row["Blend"] == approx(own @ least_squares(errors), rel=1e-5)


def test_the_figures_on_electricity_prices(published):
    bt = (
        tsm.Backtest(published("power/forecasts.parquet"))
        .with_blend()
        .with_blend(how="median", name="Median")
    )
    bt = bt.with_blend(how="fitted", name="Fitted").with_best("mae").with_debiased("LEAR 56")
    scores = dict(bt.leaderboard("mae")["model", "mae"].rows())
    right = {
        "Blend": 4.904063,
        "Median": 4.854912,
        "Best": 4.884051,
        "LEAR 56": 5.802464,
    }
    assert {name: scores[name] for name in right} == approx(right, abs=1e-6)
    # The published figure clips nothing, and we clip a few of its 35,000 forecasts.
    assert scores["LEAR 56 debiased"] == approx(5.859218, abs=1e-4)
    assert scores["Fitted"] == approx(4.84, abs=0.01)


def test_the_figures_on_overlapping_folds(published):
    frames = [published(f"m3_backtest/{name}.parquet") for name in ("forecasts", "history")]
    bt = tsm.Backtest(frames[0], history=frames[1], season_length=12)
    scores = dict(bt.with_best().leaderboard("mase")["model", "mase"].rows())
    assert 1.03 < scores["Best"] / scores["Theta"] < 1.1
    blends = bt.with_blend().with_blend(how="median", name="Median").score("wis", [])
    wis = dict(blends["model", "wis"].rows())
    assert (wis["Blend"], wis["Median"]) == approx((189.461732, 172.079510), abs=1e-6)


def test_adding_a_model_changes_no_other_score():
    cv = CV.with_columns(B=pl.when(pl.row_index() % 9 > 0).then("B"))
    bt = tsm.Backtest(cv)
    more = (
        bt.with_blend(how="median")
        .with_blend(how="fitted", name="F")
        .with_best()
        .with_debiased("B")
    )
    assert_frame_equal(
        more.score(["mae", "r2"]).filter(pl.col("model").is_in(bt.models)), bt.score(["mae", "r2"])
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda bt: bt.with_best(by=Y > 100), "not known when a forecast is made"),
        (lambda bt: bt.with_best("mdae"), "made of sums"),
        (lambda bt: bt.with_blend(how="best"), "choice of how"),
        (lambda bt: bt.with_blend().with_blend(), "'Blend' already"),
        (lambda bt: bt.with_debiased("D"), "unknown model 'D'"),
        (lambda bt: bt.with_debiased("A", window=0), "window must be"),
        (lambda bt: bt.with_intervals("A", 0.8), "percent"),
        (lambda bt: bt.with_intervals("A", quantiles=95), "between 0 and 1"),
        (lambda bt: bt.with_intervals("A", []), "at least one"),
        (lambda bt: bt.with_baselines(), "history="),
        (lambda _: tsm.Backtest(SALES).with_debiased("price"), "horizon=1"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(tsm.Backtest(CV))


@pytest.mark.parametrize(
    "has_c",
    [pl.col("unique_id") == "a", pl.col("ds") < 30, pl.col("ds") > 30, pl.col("ds") % 3 > 0],
)
def test_an_absent_model_does_not_throw_the_others(has_c):
    bt = tsm.Backtest(steady(A=101, B=120, C=pl.when(has_c).then(110)), rows="own")
    rows = bt.with_best("mae").with_blend(how="fitted").to_frame().filter(pl.col("ds") > 0)
    assert set(rows["Best"]) == {101} and rows["Blend"].to_numpy() == approx(101)


def test_a_late_model_is_judged_on_the_rows_that_it_shares():
    # Errors grow just as C begins, so over its own rows it would look worse than A.
    is_late = pl.col("ds") >= 60
    cv = steady(A=pl.when(is_late).then(120).otherwise(101), B=130, C=pl.when(is_late).then(110))
    best = tsm.Backtest(cv, rows="own").with_best("mae").to_frame().filter(unique_id="a")["Best"]
    assert best[59:63].to_list() == [101, 120, 110, 110]


@pytest.mark.parametrize("spike", [1e9, 1e200, math.inf])
def test_a_spike_is_forgotten_once_it_has_left_the_window(spike):
    noise = np.random.default_rng(0).normal(0, [[1], [2], [3]], (3, 160))
    cv = steady(A=100 + noise[0], B=100 + noise[1], C=100 + noise[2])
    spiked = cv.with_columns(A=pl.when(ds=5).then(spike).otherwise("A"))

    def later(rows):
        bt = tsm.Backtest(rows).with_blend(how="fitted", window=20).with_best("rmse", window=20)
        bt = bt.with_debiased("A", window=20)
        return bt.to_frame().filter(pl.col("ds") > 25)

    assert_frame_equal(later(spiked), later(cv), rel_tol=1e-9)


def test_debiasing_makes_no_negative_sales():
    sales = SALES.with_columns(y=np.random.default_rng(0).poisson(0.3, len(SALES)))
    least = [
        tsm.Backtest.run(rows, horizon=2).with_debiased("Naive").to_frame()["Naive debiased"].min()
        for rows in (
            sales,
            sales.with_columns(y=pl.when(pl.row_index() == 0).then(-1).otherwise(Y)),
        )
    ]
    assert least[0] == 0 > least[1]


def test_a_negative_actual_of_another_series_does_not_lower_the_floor():
    cv = pl.DataFrame({"unique_id": "a", "ds": [1, 2, 3], "y": 0, "f": [10, 10, 1]})
    other = cv.with_columns(unique_id=pl.lit("b"), y=-1)
    bt = tsm.Backtest(pl.concat([cv, other]), horizon=1).with_debiased("f", name="fixed")
    assert bt.to_frame().filter(unique_id="a")["fixed"][-1] == 0
