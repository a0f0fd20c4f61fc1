import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm
from polars_tsmetrics._expr.view import CATALOGUE

from ...helpers import oracle
from ...helpers.checks import close
from ...helpers.frames import MODELS, make, shuffled

CV, HISTORY = make()
ELSEWHERE = {"options", "quantile", "quantiles", "samples"}
NAMES = [name for name, m in CATALOGUE.items() if m.windows and not ELSEWHERE & set(m.needs)]
LOOPED = sorted(set(NAMES) - {"linex", "accuracy", "brier"})


def loop_rows(cv, model, name):
    """The rows as the oracle reads them, with scale and reference from a loop over the history."""
    for row in cv.rows(named=True):
        past = HISTORY.filter(pl.col("ds") <= row["cutoff"], unique_id=row["unique_id"])["y"]
        power = 2 if name in ("msse", "rmsse") else 1
        misses = [abs(past[i] - past[i - 3]) ** power for i in range(3, len(past))]
        is_direction = name in ("direction_accuracy", "model_bias")
        yield {
            "y": row["y"],
            "f": row[model],
            "base": past[-1] if is_direction else row["c"],
            "scale": sum(misses) / len(misses),
            "lo": row.get(f"{model}-lo-80"),
            "hi": row.get(f"{model}-hi-80"),
            "weight": 1,
        }


@pytest.mark.parametrize("cv", [CV, CV.filter(cutoff=22)], ids=["three cutoffs", "one cutoff"])
@pytest.mark.parametrize("by", [[], ["unique_id"], ["unique_id", "cutoff"], ["ds"]])
def test_every_named_metric_agrees_with_the_loop(cv, by):
    scores = tsm.Backtest(cv, history=HISTORY, season_length=3, baseline="c").score(LOOPED, by)
    assert scores.columns[: len(by) + 2] == [*by, "model", "n"]
    assert scores.equals(scores.sort(*by, "model"))
    assert scores["n"].sum() == len(MODELS) * len(cv)
    assert len(scores) == len(MODELS) * (cv.n_unique(by) if by else 1)
    for row in scores.rows(named=True):
        group = cv.filter(True, **{key: row[key] for key in by})
        for name in LOOPED:
            right = oracle.score(name, list(loop_rows(group, row["model"], name)))
            assert row.get(name, row.get(f"{name}_80")) == close(right), name


def test_quantile_metrics_take_interval_ends_and_the_point():
    quantiles = {0.025: "a-lo-95", 0.1: "a-lo-80", 0.5: "a", 0.9: "a-hi-80", 0.975: "a-hi-95"}
    right = CV.select(pl.col("y").tsm.wis(quantiles), pl.col("y").tsm.wql(quantiles)).row(0)
    scores = tsm.Backtest(CV).score(["wis", "wql"], by=[]).drop("model", "n")
    assert scores.row(0) == close(right)
    assert scores.row(2) == (None, None)


def test_interval_metrics_give_a_column_per_level():
    scores = tsm.Backtest(CV).score(["coverage", "winkler_95"])
    assert scores.columns[3:] == ["coverage_80", "coverage_95", "winkler_95"]


@pytest.mark.parametrize("cutoff", [{}, {"cutoff": 3}])
@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4], [4, 0, 2, 1, 3]])
def test_the_scale_stops_at_the_cutoff(cutoff, lazy, order):
    history = pl.DataFrame({"ds": [1, 2, 3, 4, 5], "y": [1, 2, 3, 4, 14]})[order]
    cv = pl.DataFrame({"ds": 4, "y": 4, "f": 3, **cutoff})
    bt = tsm.Backtest(cv, history=history.lazy() if lazy else history)
    assert bt.score("mase").row(0) == ("f", 1, 1)


@pytest.mark.parametrize("cutoffs", [(22,), (20, 22, 24)])
def test_a_lazy_history_may_come_in_another_order_after_the_check(cutoffs):
    cv, history = make(cutoffs=cutoffs)
    sources = [history]
    moody = pl.defer(lambda: sources[-1], schema=history.schema)
    bt = tsm.Backtest(cv, history=moody)
    right = tsm.Backtest(cv, history=history).score(["mase", "direction_accuracy"])
    for other in (shuffled(history), history.sort("ds"), pl.concat([history[10:], history[:10]])):
        sources.append(other)
        assert_frame_equal(bt.score(["mase", "direction_accuracy"]), right)


def test_a_model_cannot_win_by_skipping_hard_rows():
    cv = pl.DataFrame({"ds": [1, 2], "y": 0, "A": [1, None], "B": [0.5, 9]})
    bt = tsm.Backtest(cv, rows="common")
    assert bt.score("mae").rows() == [("A", 1, 1), ("B", 1, 0.5)]
    assert bt.leaderboard("mae")["model"].to_list() == ["B", "A"]
    assert tsm.Backtest(cv, rows="own").score("mae").rows() == [("A", 1, 1), ("B", 2, 4.75)]
    custom = {"f": lambda y, f: f.mean()}
    assert bt.score(custom)["f"].to_list() == [1, 0.5]


def test_nor_by_skipping_hard_intervals():
    ends = {"A-lo-80": [-1, None], "A-hi-80": [1, None], "B-lo-80": -1, "B-hi-80": 1}
    cv = pl.DataFrame({"ds": [1, 2], "y": [0, 9], "A": 0, "B": 0, **ends})
    scores = tsm.Backtest(cv, rows="common").score(["coverage", "mae"])
    assert scores.rows() == [("A", 1, 1, 4.5), ("B", 1, 1, 4.5)]
    with pytest.raises(ValueError, match=r"1 of 2 rows.*'A' lacks 1"):
        tsm.Backtest(cv).score("coverage")


@pytest.mark.parametrize("history", [HISTORY, HISTORY.filter(pl.col("ds") <= 20)])
def test_a_flat_forecast_gets_no_direction_right(history):
    scores = tsm.Backtest(CV, history=history).score("direction_accuracy", by=[])
    assert scores.filter(model="c")["direction_accuracy"].item() == 0
    assert_frame_equal(scores, tsm.Backtest(CV, history=HISTORY).score("direction_accuracy", by=[]))


@pytest.mark.parametrize(
    ("reference", "right"), [(0, 1), ("before", 2 / 3), (pl.col("y").shift(), 0.5)]
)
def test_a_given_reference(reference, right):
    cv = pl.DataFrame({"ds": [3, 1, 2], "y": [4, 2, 5], "f": [6, 3, 3], "before": [5, 1, 2]})
    scores = tsm.Backtest(cv, reference=reference, models="f").score("direction_accuracy")
    assert scores["direction_accuracy"].item() == close(right)


def test_functions_as_metrics():
    metrics = {"q90": lambda y, f: y.pinball(f, quantile=0.9), "miss": "mae"}
    right = CV.select(q90=pl.col("y").tsm.pinball("a", quantile=0.9), miss=pl.col("y").tsm.mae("a"))
    assert tsm.Backtest(CV).score(metrics, by=[]).row(0)[2:] == close(right.row(0))


ALL = ["mase", "rmsse", "smape", "direction_accuracy", "msis", "wis", "relative_mae"]
IN_ORDER = {"acf": lambda y, f: y.residual_acf(f), "test": lambda y, f: y.ljung_box(f, lags=1)}
folds = st.sampled_from([(20,), (20, 22, 24)])


def results(cv, history, engine=None):
    bt = tsm.Backtest(cv, history=history, season_length=2, baseline="c")
    tables = [bt.score(ALL), bt.score(ALL, "horizon"), bt.score(IN_ORDER), bt.leaderboard(ALL)]
    return [table.collect(engine=engine) if engine else table for table in tables]


@settings(max_examples=15)
@given(seed=st.integers(0, 99), cutoffs=folds)
def test_row_order_and_laziness_change_nothing(seed, cutoffs):
    cv, history = make(seed, cutoffs=cutoffs)
    engine = ("in-memory", "streaming")[seed % 2]
    mixed = results(shuffled(cv, seed), shuffled(history, seed))
    lazy = results(cv.lazy(), history.lazy(), engine)
    for right, *others in zip(results(cv, history), mixed, lazy, strict=True):
        for other in others:
            assert_frame_equal(other, right, rel_tol=1e-9)


@given(
    seed=st.integers(0, 99),
    cutoffs=folds,
    factor=st.sampled_from([None, 0.0, 2.5]),
    issued=st.booleans(),
    gaps=st.sampled_from(["missing", "zero", "skip"]),
)
def test_history_after_a_cutoff_changes_nothing_at_that_cutoff(seed, cutoffs, factor, issued, gaps):
    cv, history = make(seed, cutoffs=cutoffs)
    history = history.sample(fraction=0.9, seed=seed)
    later = pl.col("y") * pl.lit(factor, pl.Float64)
    changed = history.with_columns(y=pl.when(pl.col("ds") > 20).then(later).otherwise("y"))
    cv, options = cv.with_columns(run="cutoff"), {"models": MODELS, "baseline": "c", "gaps": gaps}
    if issued:
        cv, options["issued"] = cv.with_columns(made=pl.col("cutoff") + 1).drop("cutoff"), "made"
    first, second = (
        tsm.Backtest(cv, history=h, **options).score(ALL, "run").filter(run=20)
        for h in (history, changed)
    )
    assert first["mase"].is_finite().all()
    assert_frame_equal(first, second, rel_tol=1e-12)


@pytest.mark.parametrize("cutoffs", [(22,), (20, 22, 24)])
def test_float32_forecasts_beside_a_float64_history(cutoffs):
    cv, history = make(cutoffs=cutoffs)
    bt = tsm.Backtest(cv.cast({pl.Float64: pl.Float32}), history=history, baseline="c")
    naive = bt.leaderboard(["owa", "direction_accuracy", "model_bias"]).filter(model="c")
    assert naive.select("owa", "skill", "direction_accuracy", "model_bias").row(0) == (
        1,
        0,
        0,
        None,
    )
