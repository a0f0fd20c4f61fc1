"""The tests behind a decision, the summary, and the gate."""

import json
import pickle
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx
from scipy import stats

import polars_tsmetrics as tsm

from .nulls import COST, NULLS, false_alarms, gate_rates, null_of
from .simulated import World

CV = World(10, 13).draw(0)
Y, MISS = pl.col("y"), pl.col("A") - pl.col("y")
IS_PROMOTION = pl.col("ds").dt.weekday() == 6
FIFTH = date(2024, 1, 29)


def codes(findings):
    return [finding.code for finding in findings]


def said(summary, code):
    return next(finding for finding in summary.findings if finding.code == code)


@pytest.mark.parametrize("name", NULLS)
def test_equal_models_are_seldom_called_different(name):
    p_values = false_alarms(name, 150)
    assert p_values.count() > 140 and (p_values < 0.05).sum() <= 0.12 * 150


def test_leans_to_either_side_are_equally_bad_and_a_larger_one_is_found():
    cv = CV.with_columns(y=pl.Series(np.random.default_rng(0).normal(100, 15, len(CV))))
    level = cv["y"].mean()
    bt = tsm.Backtest(cv.with_columns(A=level + 1.2, B=level - 0.8, C=level + 6, D=level + 9))
    close, far = (bt.compare(*pair, "bias").row(0, named=True) for pair in ("AB", "CD"))
    assert close["lower"] < 0 < close["upper"] and close["p_value"] > 0.2
    assert (far["lower"], far["upper"]) == approx((-3, -3)) and far["p_value"] < 0.01


def test_the_interval_of_a_total_cost_holds_the_truth():
    bt, _ = null_of("a function that sums", 200)
    bt = bt.with_models(C=Y + 1.2 * (pl.col("B") - Y))
    tests = bt.compare("C", "A", COST, by="run")
    truth = 0.2 * np.hypot(9, 4) * np.sqrt(2 / np.pi) * 8 * 13 * 7
    assert 0.9 <= ((tests["lower"] < truth) & (tests["upper"] > truth)).mean() < 1


def test_a_geometric_mean_is_tested_on_the_log_ratio():
    cv = World(30, 1).draw(0, edge=0.3)
    maes = cv.group_by("unique_id").agg((pl.col("A", "B") - Y).abs().mean().log())
    scaled = cv.with_columns(pl.col("y", "A", "B") * 3.0 ** pl.col("unique_id"))
    test = tsm.Backtest(scaled, average="geometric").compare("A", "B", "mae", across="series")
    assert test["p_value"].item() == approx(stats.ttest_rel(maes["A"], maes["B"]).pvalue)


def test_a_few_series_that_end_early_do_not_take_the_p_value():
    cv = World(106, 8).draw(0, edge=0.3)
    early = pl.duration(days=(pl.col("unique_id") - 99).clip(0))
    ours, right = (
        tsm.Backtest(rows).compare("A", "B")
        for rows in (cv.with_columns(pl.col("ds", "cutoff") - early), cv)
    )
    assert 1 / 3 < ours["p_value"].item() / right["p_value"].item() < 3


def test_groups_may_have_different_numbers_of_periods():
    cv = CV.remove(pl.col("cutoff") < FIFTH, unique_id=3)
    ours = tsm.Backtest(cv).compare("A", "B", by="unique_id").filter(unique_id=3).drop("unique_id")
    assert_frame_equal(ours, tsm.Backtest(cv.filter(unique_id=3)).compare("A", "B"))


def test_a_function_pools_if_all_its_metrics_do():
    bt = tsm.Backtest(
        pl.DataFrame({"unique_id": [1, 2], "ds": 1, "y": [100, 1], "A": [110, 1], "B": [100, 0]})
    )
    both = tsm.lower(lambda y, f: y.wape(f) + y.pct_bias(f).abs())
    assert bt.leaderboard({"x": both})["model", "x"].rows() == [
        ("B", approx(200 / 101)),
        ("A", approx(2000 / 101)),
    ]
    mixed = tsm.lower(lambda y, f: y.wape(f) + 0 * y.mae(f))
    assert bt.leaderboard({"x": mixed})["x"].to_list() == approx([5, 50])
    aliased = {"wape": lambda y, f: y.wape(f).alias("other")}
    assert_frame_equal(bt.compare("A", "B", aliased), bt.compare("A", "B", "wape"))


@pytest.mark.parametrize(("name", "ours"), [("SQL", "'scaled_wis'"), ("mqloss", "half of 'wis'")])
def test_other_tools_names_lead_to_what_they_mean(name, ours):
    with pytest.raises(ValueError, match=ours):
        tsm.Backtest(CV).leaderboard(name)


PROMOTIONS = CV.with_columns(new=Y + MISS * pl.when(IS_PROMOTION).then(6).otherwise(0.8)).drop("B")


def test_a_third_model_changes_no_comparison():
    cv = PROMOTIONS.with_columns(third=pl.when(~IS_PROMOTION).then(Y + 9))
    three, two = tsm.Backtest(cv), tsm.Backtest(PROMOTIONS)
    assert_frame_equal(three.compare("new", "A"), two.compare("new", "A"))
    assert three.compare("new", "third")["missing_a", "missing_b"].row(0) == (0, 130)
    assert three.leaderboard()["model", "missing"].rows() == [
        ("new", 0),
        ("A", 0),
        ("third", approx(1 / 7)),
    ]
    assert three.summary().headline == "Use A." and three.summary().headline.code == "trails"
    assert three.contenders() == ["A"] and three.gate("new", "A").outcome == "fail"
    assert tsm.Backtest(cv, rows="common").compare("new", "A")["difference"].item() < 0


def test_a_challenger_cannot_win_by_skipping():
    bt = tsm.Backtest(
        PROMOTIONS.with_columns(new=pl.when(IS_PROMOTION).then(np.nan).otherwise("new"))
    )
    summary, gate = bt.summary(), bt.gate("new", "A")
    assert summary.headline == "Use new, where it has a forecast."
    assert said(summary, "missing_rows").facts == {"shares": {"new": approx(1 / 7)}}
    assert (gate.outcome, gate.reasons[0].facts) == ("fail", {"rows": 130}) and not gate
    assert bt.gate("A", "new").reasons[1].startswith("new lacks 130 rows that A forecast")


def test_one_model_that_lacks_over_a_third_asks():
    cv = CV.drop("B").with_columns(A=pl.when(pl.row_index() % 2 == 0).then("A"))
    with pytest.raises(ValueError, match=r"'A' lacks 455 of the 910 rows.*rows=\"own\""):
        tsm.Backtest(cv)
    assert tsm.Backtest(cv, rows="own").leaderboard("mae")["missing"].item() == 0.5


def test_one_wild_fold_is_named():
    bt = tsm.Backtest(CV.with_columns(B=pl.col("A") * pl.when(cutoff=FIFTH).then(100).otherwise(1)))
    summary, gate = bt.summary("wape"), bt.gate("B", "A", "wape", margin=0.05)
    assert "comes from one period" in said(summary, "sureness")
    assert said(summary, "one_period_decides").facts == {"which": "the forecasts from 2024-01-29"}
    assert "in 1 of 13 test periods (12 ties)" in said(summary, "wins")
    assert not gate.passed and "2024-01-29" in gate.reasons[-1]


def test_ties_are_no_wins():
    bt = tsm.Backtest(
        CV.with_columns(B=Y + MISS * pl.when(pl.col("unique_id") < 2).then(2).otherwise(1))
    )
    summary = bt.summary(by="unique_id")
    assert said(summary, "wins").facts["series"] == {"wins": 2, "losses": 0, "ties": 8, "n": 10}
    assert said(summary, "segments").startswith("A is first in 2 of 10 segments (8 ties).")


def test_a_leader_that_loses_most_series_is_said_to():
    cv = CV.with_columns(B=Y + MISS * pl.when(pl.col("unique_id") < 4).then(2).otherwise(0.9))
    assert "on most series, 6 of 10. It leads because its wins are larger" in said(
        tsm.Backtest(cv).summary(), "loses_most_series"
    )


def test_one_series_that_decides_is_named():
    history = pl.DataFrame(
        {
            "unique_id": np.repeat(range(101), 2),
            "ds": [1, 2] * 101,
            "y": [0.5, 100] * 100 + [1000, 1001],
        }
    )
    cv = pl.DataFrame(
        {"unique_id": range(101), "ds": 3, "y": 0, "A": [60] * 100 + [0], "B": [50] * 100 + [30]}
    )
    summary = tsm.Backtest(cv.with_columns(pl.col("y", "A", "B") + 1), history=history).summary()
    assert summary.headline.code == "one_series_decides"
    assert said(summary, "one_series_decides").facts == {"which": "unique_id 100"}
    assert "100 of 101" in said(summary, "loses_most_series")


def test_segments_that_read_the_actual_have_no_winner(tmp_path):
    bt, by = tsm.Backtest(CV.with_columns(B=pl.col("A") + 2)), Y > 101
    summary = bt.summary(by=by)
    assert "scores but no winner" in said(summary, "segments_by_actual")
    assert [(s["winner"], len(s["scores"])) for s in summary.to_dict()["segments"]] == [
        (None, 2)
    ] * 2
    assert bt.compare("A", "B", by=by)["p_value"].count() == 0
    assert bt.gate("A", "B", by=by).passed
    assert ">Winner<" not in bt.report(tmp_path / "r.html", by=by).read_text("utf-8")
    assert "segments" in codes(bt.summary(by=Y.mean().over("unique_id") > 100).findings)


def test_another_winner_by_wis_is_mentioned(published):
    bt = tsm.Backtest.from_long(
        published("flu_hub/forecasts.parquet").filter(output_type="quantile"),
        history=published("flu_hub/history.parquet"),
        model="model_id",
        quantile="output_type_id",
        time="target_end_date",
        series="location",
        actual="observation",
    )
    assert said(bt.summary(), "other_winner").facts["model"] == bt.leaderboard("wis")["model"][0]


def test_the_report_opens_with_the_summary(tmp_path):
    bt = tsm.Backtest(PROMOTIONS)
    page = (
        bt.report(tmp_path / "r.html", by="horizon")
        .read_text("utf-8")
        .replace("&#39;", "'")
        .replace("&lt;", "<")
    )
    assert all(
        line in page.split("</header>")[0] for line in str(bt.summary(by="horizon")).splitlines()
    )


def answers_about(name):
    bt = tsm.Backtest(
        CV.rename({"A": name}).with_columns(C=np.inf, **{f"m{i}": Y + 9 + i for i in range(40)})
    )
    return bt.summary(by="cutoff"), bt.gate(name, "C", by="cutoff")


def test_markdown_is_short_and_keeps_names_as_text():
    for answer in answers_about("a|<b>*\n"):
        text = answer.to_markdown()
        rows = [line for line in text.splitlines() if line.startswith("|")]
        assert r"a\|&lt;b&gt;\* " in text and "<b>" not in text and len(text) < 3000
        assert len({row.replace(r"\|", "").count("|") for row in rows}) == 1


def test_dicts_are_strict_json_with_their_settings():
    for answer in answers_about("A"):
        found = json.loads(json.dumps(answer.to_dict(), allow_nan=False))
        assert found == answer.to_dict() and found["version"] == tsm.__version__
        assert found["settings"]["metric"] == "mae" and "2024-01-29" in json.dumps(found)
    assert pickle.loads(pickle.dumps(answer.reasons[0])).code == "no_worse"


@pytest.mark.parametrize(
    ("new", "margin", "outcome", "code"),
    [
        (pl.col("A"), 0, "pass", "identical"),
        (Y + 0.9 * MISS, 0, "pass", "no_worse"),
        (Y + 1.03 * MISS, 0.05, "pass", "no_worse"),
        (Y + 1.03 * MISS, 0.02, "fail", "worse"),
        (pl.col("B"), 0, "undecided", "unsure"),
        (Y + MISS * pl.when(unique_id=3).then(1.5).otherwise(0.5), 0, "fail", "worse_in_segment"),
        (pl.lit(np.inf), 0, "fail", "worse"),
    ],
)
def test_the_gate(new, margin, outcome, code):
    gate = tsm.Backtest(CV.with_columns(new=new)).gate("new", "A", margin=margin, by="unique_id")
    assert (gate.outcome, gate.reasons[0].code, gate.passed) == (outcome, code, outcome == "pass")
    assert gate.table["unique_id"].to_list() == [None, *range(10)]


def test_the_gates_p_value_is_one_side_of_compare():
    bt = tsm.Backtest(CV)
    test, row = bt.compare("A", "B").row(0, named=True), bt.gate("A", "B").table.row(0, named=True)
    assert row["p_worse" if test["difference"] > 0 else "p_no_worse"] == approx(test["p_value"] / 2)


def test_one_period_passes_only_what_is_identical():
    bt = tsm.Backtest(CV.filter(cutoff=FIFTH).with_columns(B=Y + MISS / 2, C="A"))
    assert (codes(bt.gate("B", "A").reasons)[0], bt.gate("C", "A").outcome) == ("no_test", "pass")
    with pytest.raises(ValueError, match="margin"):
        bt.gate("B", "A", margin=-0.1)


def test_the_gates_rates():
    fails, passes, catches = gate_rates(60)
    assert fails <= 0.12 and passes <= 0.12 and catches >= 0.5


def test_a_margin_in_percent_is_refused():
    with pytest.raises(ValueError, match=r"For 5% write margin=0\.05"):
        tsm.Backtest(CV).gate("A", "B", margin=5)
