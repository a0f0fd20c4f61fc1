"""Blends, selection, debiasing and intervals, which must learn only from what was known."""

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

from .simulated import World
from .test_running import ALL, DAYS, SALES, last_value

CV = World(4, 30, spacing=2, horizon=5, size_spread=1).draw(0).with_columns(C=pl.col("A") * 1.004)
Y = pl.col("y")


def learnt(bt, **options):
    return (
        bt.with_blend(how="fitted", **options)
        .with_best(**options)
        .with_debiased("Mean", **options)
        .with_intervals("Naive", 60, **options)
        .to_frame()
    )


def made_by(history, kind, gaps, options):
    bt = tsm.Backtest.run(
        history,
        {"mine": last_value},
        horizon=15,
        step=4,
        season_length=7,
        baselines=ALL,
        gaps=gaps,
        rows="own",
    )
    if kind == "issued":
        cv = bt.to_frame().select("unique_id", "ds", "mine", made=pl.col("cutoff") + timedelta(1))
        bt = tsm.Backtest(
            cv, history=history, issued="made", season_length=7, gaps=gaps, rows="own"
        ).with_baselines(ALL)
    if kind == "staggered":
        cv = pl.concat(
            tsm.Backtest.run(
                history.filter(pl.col("ds") <= DAYS["ds"][-1 - i], unique_id=name),
                {"mine": last_value},
                horizon=15,
                step=4,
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
    st.sampled_from(["run", "issued", "staggered", "weeks", "total", "blocks"]),
    st.sampled_from(["missing", "zero"]),
    st.fixed_dictionaries(
        {"by": st.sampled_from([None, [], "horizon"]), "window": st.sampled_from([None, 5])}
    ),
    st.integers(70, 100),
    st.sampled_from([0, -1e9, None, math.inf]),
)
def test_no_later_actual_changes_what_was_made_for_a_cutoff(kind, gaps, options, day, value):
    history, cutoff = SALES.filter(pl.row_index() % 41 != 7), DAYS["ds"][day]
    is_changed = (pl.col("ds") > cutoff) & ((pl.col("unique_id") != "a") | (value == 0))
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
    rows = (
        bt.with_debiased("A", **options)
        .with_intervals("B", 50, by=as_series(by), window=window)
        .to_frame()
    )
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
        misses = (
            known_at(rows, row, as_series(by), window).select(Y - pl.col("B")).to_series().sort()
        )
        rank = math.ceil((len(misses) + 1) * 0.75)
        ends = (
            [own[1] + misses[-rank], own[1] + misses[rank - 1]]
            if rank <= len(misses)
            else [None] * 2
        )
        assert [row["B-lo-50"], row["B-hi-50"]] == approx(ends)


def as_series(by):
    """Within one series, errors are not scaled."""
    return by or ["unique_id"]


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
        "LEAR 56 debiased": 5.859218,
    }
    assert {name: scores[name] for name in right} == approx(right, abs=1e-6)
    assert scores["Fitted"] == approx(4.84, abs=0.01)
    held = bt.with_intervals("DNN Ensemble").score("coverage", []).drop_nulls()
    assert held["coverage_80", "coverage_95"].row(0) == approx((0.805, 0.95), abs=0.01)


def test_the_figures_on_overlapping_folds(published):
    frames = [published(f"m3_backtest/{name}.parquet") for name in ("forecasts", "history")]
    bt = tsm.Backtest(frames[0], history=frames[1], season_length=12)
    scores = dict(bt.with_best().leaderboard("mase")["model", "mase"].rows())
    assert 1.03 < scores["Best"] / scores["Theta"] < 1.1
    held = bt.with_intervals("Theta").score("coverage", []).filter(model="Theta")
    assert held["coverage_80", "coverage_95"].row(0) == approx((0.78, 0.93), abs=0.01)


@pytest.mark.parametrize("has_history", [True, False])
def test_on_exchangeable_errors_intervals_cover_their_level_at_any_size(has_history):
    ids, ds = np.divmod(np.arange(40 * 300), 300)
    size = np.where(ids < 20, 1, 1000)
    history = pl.DataFrame(
        {"unique_id": ids, "ds": ds, "y": size * np.random.default_rng(0).standard_t(4, len(ids))}
    )
    cv = history.with_columns(f=0, cutoff=(ds - 1) // 2 * 2, is_large=size > 1).filter(
        pl.col("ds") > 100
    )
    bt = tsm.Backtest(cv, history=history if has_history else None).with_intervals("f")
    for row in bt.score("coverage", "is_large")["coverage_80", "coverage_95"].rows():
        assert row == approx((0.8, 0.95), abs=0.02)


def test_on_data_that_is_never_negative_no_bound_is():
    counts = SALES.with_columns(y=np.random.default_rng(0).poisson(0.5, len(SALES)))
    bounds = [
        tsm.Backtest.run(rows, horizon=2).with_intervals("Naive").to_frame()["Naive-lo-80"].min()
        for rows in (counts, counts.with_columns(Y - 1))
    ]
    assert bounds[0] == 0 and bounds[1] < -1


def test_intervals_take_the_place_of_a_models_own():
    cv = CV.with_columns(**{"A-lo-99": pl.col("A") - 9, "A-hi-99": pl.col("A") + 9})
    bt = tsm.Backtest(cv).with_intervals("A").with_intervals("A", 80)
    assert bt.models == ["A", "B", "C"] and [c for c in bt.to_frame().columns if "-" in c] == [
        "A-lo-80",
        "A-hi-80",
    ]
    assert_frame_equal(tsm.Backtest(bt.to_frame()).leaderboard(), bt.leaderboard())
    assert tsm.Backtest(cv).with_intervals("A", name="mine").models == ["A", "B", "C", "mine"]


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
        (lambda bt: bt.with_baselines(), "history="),
        (lambda _: tsm.Backtest(SALES).with_debiased("price"), "horizon=1"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(tsm.Backtest(CV))
