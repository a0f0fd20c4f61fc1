"""Intervals from the errors that were known at each cutoff."""

import math
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import polars_tsmetrics as tsm
from polars_tsmetrics.backtest.learning import error_sizes

from ...helpers.histories import SALES
from ...helpers.learning import CV, Y, steady
from ...helpers.memory import with_peak_bytes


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


def test_clipping_leaves_a_negative_forecast_within_its_interval():
    cv = steady(f=pl.when(ds=79).then(-10).otherwise(99 + pl.col("ds") % 3))
    last = tsm.Backtest(cv).with_intervals("f", 80).to_frame().filter(ds=79)
    assert last["f-lo-80", "f-hi-80"].row(0) == (-10, 0)


def test_intervals_that_need_more_folds_are_scored_where_they_exist():
    bt = tsm.Backtest.run(SALES.filter(unique_id="a"), horizon=1, folds=12).with_intervals("Naive")
    assert bt.score("coverage")["n"].item() == 3
    assert bt.left_out("coverage_80").rows() == [("no interval", 9, 1)]
    assert "95% interval in its first folds (12 of 12 rows), because that needs 39" in repr(bt)
    single = repr(bt.with_intervals("Naive", quantiles=0.9))
    assert "0.9 quantile in its first folds (9 of 12 rows), because that needs 9 past" in single


def test_a_series_without_a_scale_gets_bounds_from_its_own_errors():
    sales = SALES.with_columns(y=pl.when(unique_id="a").then(0).otherwise(Y))
    models = {"two": lambda _, future: np.full(len(future), 2)}
    bt = tsm.Backtest.run(sales, models, horizon=1, folds=20).with_intervals("two", 80)
    assert bt.filter(unique_id="a").to_frame()["two-lo-80", "two-hi-80"].row(-1) == (0, 2)


def test_the_intervals_of_one_long_series_take_memory_in_proportion():
    def peak(n):
        y = np.random.default_rng(0).normal(size=n)
        bt = tsm.Backtest(pl.DataFrame({"ds": range(n), "y": y, "f": 0}), horizon=1)
        return with_peak_bytes(lambda: bt.with_intervals("f"))[1]

    assert peak(50_000) < 12 * peak(5_000)


def panel(y, **models):
    """`y` has a line for each series. Each step is forecast from the step before."""
    ids, ds = np.divmod(np.arange(y.size), y.shape[1])
    columns = {name: np.broadcast_to(values, y.shape).ravel() for name, values in models.items()}
    return pl.DataFrame({"unique_id": ids, "ds": ds, "cutoff": ds - 1, "y": y.ravel(), **columns})


def by_a_loop(rows, probabilities, window):
    """The rule as the manual states it. A row has its `spread`, and its `error` in those units."""
    cutoffs = sorted({row["cutoff"] for row in rows})
    first = [row for row in rows if row["cutoff"] == cutoffs[0]]

    def known(cutoff, among=rows):
        return [row for row in among if row["ds"] <= cutoff]

    def mean_at(cutoff):
        return np.mean([row["for_pool"] for row in known(cutoff)] or [np.nan])

    def recent(row):
        own = sorted({r["cutoff"] for r in rows if r["unique_id"] == row["unique_id"]})
        n_cutoffs = own.index(row["cutoff"]) + 1
        total, n = 3 / n_cutoffs * mean_at(row["cutoff"]), 3 / n_cutoffs
        for past in known(row["cutoff"]):
            if past["unique_id"] == row["unique_id"]:
                age = sum(past["ds"] <= cutoff < row["cutoff"] for cutoff in own)
                weight = 0.5 ** (age / 7) + 1 / n_cutoffs
                total += weight * past["counts_as"]
                n += weight
        return total / n

    rows = sorted(rows, key=lambda row: row["cutoff"])
    for row in rows:
        row["arrives"] = min((c for c in cutoffs if c >= row["ds"]), default=math.inf)
        firsts = sorted(abs(r["error"]) for r in known(row["arrives"], first))
        row["for_pool"] = min(abs(row["error"]), 10 * firsts[(len(firsts) - 1) // 2])
    for row in rows:
        mean, own = mean_at(row["cutoff"]), recent(row)
        row["counts_as"] = min(abs(row["error"]), 10 * own) if own > 0 else row["for_pool"]
        row["foretold"], row["came"] = own / mean, row["counts_as"] / mean
        past = [r for r in known(row["cutoff"]) if r["foretold"] > 0]
        rise, run = (
            sum(math.log(r["foretold"]) * (r[name] - 1) for r in past)
            for name in ("came", "foretold")
        )
        row["size"] = mean * (own / mean) ** (np.clip(rise / run, 0, 1) if run else 0)
        row["ratio"] = row["error"] / (row["size"] if past or own > 0 else mean_at(row["arrives"]))
        start = ([c for c in cutoffs if c < row["cutoff"]][-(window or 999) :] or [0])[0]
        ratios = sorted(
            r["ratio"]
            for r in known(row["cutoff"])
            if r["horizon"] == row["horizon"] and r["cutoff"] >= start
        )
        row["made"] = []
        for p in probabilities:
            rank = (math.floor if p < 0.5 else math.ceil)(round((len(ratios) + 1) * p, 9))
            if 1 <= rank <= len(ratios):
                ratio = (min if p < 0.5 else max)(ratios[rank - 1], 0)
                row["made"].append(row["f"] + row["spread"] * row["size"] * ratio)
            else:
                row["made"].append(None)
    return {(row["unique_id"], row["cutoff"], row["ds"]): row["made"] for row in rows}


@pytest.mark.parametrize("window", [None, 6])
@pytest.mark.parametrize("has_own_interval", [False, True])
def test_against_a_loop(has_own_interval, window, monkeypatch):
    # The loop limits each error by the size just before it, which takes many rounds to match.
    monkeypatch.setattr(error_sizes, "_ROUNDS", 30)
    random = np.random.default_rng(1)
    size = np.exp(np.sin(np.arange(70) / 6 + np.arange(3)[:, None]))
    y = 10_000 + size * random.normal(size=size.shape) * [[1], [5], [20]]
    y[1, 50] += 3000
    history = panel(y).drop("cutoff")
    # The last series begins late.
    cv = pl.concat(history.with_columns(cutoff=pl.col("ds") - h) for h in (1, 2, 3))
    cv = cv.filter(pl.col("cutoff") >= pl.when(unique_id=2).then(30).otherwise(20))
    cv = cv.filter(pl.col("cutoff") % 2 == 0).with_columns(f=10_000.0)
    half = pl.Series(random.choice([0, 4, 9.0], len(cv))) if has_own_interval else 0.0
    cv = cv.with_columns(half=half)
    if has_own_interval:
        cv = cv.with_columns(**{"f-lo-90": 10_000 - half, "f-hi-90": 10_000 + half})
    bt = tsm.Backtest(cv, history=history, models="f")
    rows = bt.with_intervals("f", 60, quantiles=0.9, window=window).to_frame()
    implied = pl.col("half") / NormalDist().inv_cdf(0.95) * math.sqrt(2 / math.pi)
    rows = rows.join(bt.folds, ["unique_id", "cutoff"]).with_columns(
        spread=pl.when(implied > 0).then(implied).otherwise("scale")
    )
    rows = rows.with_columns(error=(Y - pl.col("f")) / pl.col("spread")).rows(named=True)
    right = by_a_loop(rows, [0.2, 0.8, 0.9], window)
    assert sum(None not in made for made in right.values()) > 150
    for row in rows:
        ours = [row[name] for name in ("f-lo-60", "f-hi-60", "f-q-0.9")]
        assert ours == approx(right[row["unique_id"], row["cutoff"], row["ds"]], abs=1e-6)


def test_intervals_follow_a_change_in_the_size_of_the_errors():
    size = np.where(np.arange(600) // 100 % 2, 10, 1)
    y = 1000 + size * np.random.default_rng(0).normal(size=(20, 600))
    bt = tsm.Backtest(panel(y, f=1000)).with_intervals("f", 80)
    settled = bt.filter(pl.col("ds") % 100 >= 50).score("coverage", pl.col("ds") // 100)
    assert settled["coverage_80"].to_list() == approx([0.8] * 6, abs=0.16)
    widths = bt.filter(pl.col("ds") % 100 >= 50).score("interval_width", pl.col("ds") // 100 % 2)
    calm, wild = widths["interval_width_80"]
    assert wild > 5 * calm


def test_a_models_own_spread_is_kept_and_its_level_is_put_right():
    random = np.random.default_rng(0)
    size = random.choice([1, 10], (10, 400))
    y = 1000 + size * random.normal(size=size.shape)
    ends = {"f-lo-70": 1000 - size / 3, "f-hi-70": 1000 + size / 3}
    bt = tsm.Backtest(panel(y, f=1000, is_wild=size > 1, **ends)).with_intervals("f")
    held = bt.score("coverage", "is_wild")
    assert held.columns[-1] == "coverage_70"
    assert held["coverage_70"].to_list() == approx([0.7, 0.7], abs=0.03)


@pytest.mark.parametrize("wild", [1e6, 1e200, math.inf])
@pytest.mark.parametrize("at", [0, 5, 30])
def test_wild_forecasts_leave_later_intervals_about_as_they_were(at, wild):
    y = 1000 + np.random.default_rng(0).normal(size=(30, 120))
    f = np.full(y.shape, 1000.0)
    f[0, [20 + at, 21 + at, 27 + at]] = wild

    def widths(f):
        cv = panel(y, f=f)
        bt = tsm.Backtest(cv.filter(pl.col("ds") >= 20), history=cv["unique_id", "ds", "y"])
        later = bt.with_intervals("f", 80).filter(pl.col("ds") > 90)
        return later.score("interval_width")["interval_width_80"].to_numpy()

    assert widths(f) == approx(widths(1000.0), rel=0.25)


@pytest.mark.parametrize("kind", ["counts", "new", "zeros at first"])
def test_retail_series_get_intervals_as_good_as_a_fixed_scale_gives(kind):
    random = np.random.default_rng(0)
    y = random.poisson(random.lognormal(-0.5, 1, (300, 1)), (300, 200)).astype(float)
    is_early = (
        np.arange(200) < np.where(np.arange(300) % 2, random.integers(60, 190, 300), 0)[:, None]
    )
    y[is_early] = {"counts": y[is_early], "new": np.nan, "zeros at first": 0}[kind]
    history = panel(y).drop("cutoff").fill_nan(None).drop_nulls()
    bt = tsm.Backtest.run(history, horizon=7, folds=14, baselines=["Mean28"], rows="own")
    rows = bt.with_intervals("Mean28", 80).to_frame().join(bt.folds, ["unique_id", "cutoff"])
    rows = rows.drop_nulls("scale").with_columns(z=(Y - pl.col("Mean28")) / pl.col("scale"))
    fixed = []
    for (cutoff,), fold in list(rows.sort("cutoff").group_by("cutoff", maintain_order=True))[1:]:
        low, high = np.quantile(rows.filter(pl.col("ds") <= cutoff)["z"], [0.1, 0.9])
        f, scale = pl.col("Mean28"), pl.col("scale")
        fixed.append(fold.with_columns(lo=(f + low * scale).clip(0), hi=f + high * scale))
    rows = pl.concat(fixed)
    ends = ("Mean28-lo-80", "Mean28-hi-80")
    assert rows[ends].null_count().row(0) == (0, 0)
    assert rows.select(Y.tsm.coverage(*ends)).item() == approx(0.8, abs=0.03)
    ours, theirs = (rows.select(Y.tsm.winkler(*e, level=80)).item() for e in (ends, ("lo", "hi")))
    assert ours < 1.02 * theirs


def test_an_interval_holds_a_forecast_that_is_always_too_low():
    rising = pl.DataFrame({"ds": range(60), "y": range(0, 120, 2)})
    rows = tsm.Backtest.run(rising, horizon=1, folds=20).with_intervals("Naive", 80).to_frame()
    assert rows["Naive-lo-80", "Naive", "Naive-hi-80"].row(-1) == approx((116, 116, 118))


def test_a_single_quantile_keeps_its_service_level():
    y = np.random.default_rng(0).gamma(2, 10, (20, 300))
    bt = tsm.Backtest(panel(y, f=20)).with_intervals("f", quantiles=[0.95])
    rows = bt.to_frame()
    served = bt.score("calibration_0.95", [])["calibration_0.95"].item()
    assert served == approx((rows["y"] <= rows["f-q-0.95"]).mean()) == approx(0.95, abs=0.01)
    assert bt.score("calibration", [])["calibration"].item() == approx((y <= 20).mean())
    both = bt.with_intervals("f", quantiles=0.95, window=2, name="short")
    assert both.leaderboard("calibration_0.95")["rank"].to_list() == [1, 2]
    with pytest.raises(ValueError, match=r"calibration_0\.95"):
        bt.score("calibration_0.9")


def test_the_figures_on_published_forecasts(published):
    def scores(bt, model, n_first, metric):
        later = pl.col("cutoff") >= bt.folds["cutoff"].unique().sort()[n_first]
        return bt.with_intervals(model).filter(later).score(metric, []).row(0)[2:]

    power = tsm.Backtest(published("power/forecasts.parquet"), models="DNN Ensemble")
    assert scores(power, "DNN Ensemble", 91, "winkler") == approx((27.9, 53.7), rel=0.03)
    stocks = tsm.Backtest(
        published("stocks/forecasts.parquet"), horizon=1, gaps="skip", models="AR1"
    )
    assert scores(stocks, "AR1", 100, "winkler")[0] == approx(108, rel=0.03)
    cv, history = (published(f"m3_backtest/{name}.parquet") for name in ("forecasts", "history"))
    m3 = tsm.Backtest(cv, history=history, season_length=12, models="Theta")
    assert scores(m3, "Theta", 10, "msis") == approx((3.00, 4.47), rel=0.03)


def test_a_quantile_that_is_never_learnt_does_not_erase_the_other_scores():
    y = np.random.default_rng(0).normal(size=30)
    ends = {"f_q1": -2.3, "f_q10": -1.3, "f_q50": 0, "f_q90": 1.3, "f_q99": 2.3}
    cv = pl.DataFrame({"ds": range(30), "y": y, **ends})
    bt = tsm.Backtest(cv, horizon=1).with_intervals("f", name="New")
    assert bt.leaderboard()["wis"].to_list() == bt.leaderboard("wis_80")["wis_80"].to_list()
    assert bt.leaderboard()["wis"].null_count() == 0
    with pytest.raises(ValueError, match=r"because of 'New' only 3 of 5.*wis_80"):
        bt.leaderboard("wis")
