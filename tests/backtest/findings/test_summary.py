"""What the summary says, and how it is written out."""

import json
import pickle
from datetime import date

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

from ...helpers.verdicts import CV, FIFTH, MISS, PROMOTIONS, Y, codes, said


def test_one_wild_fold_is_named():
    bt = tsm.Backtest(CV.with_columns(B=pl.col("A") * pl.when(cutoff=FIFTH).then(100).otherwise(1)))
    summary, gate = bt.summary("wape"), bt.gate("B", "A", "wape", margin=0.05)
    assert "comes from one period" in said(summary, "sureness")
    assert said(summary, "one_period_decides").facts == {"which": "the forecasts from 2024-01-29"}
    assert "in 1 of 13 test periods (12 ties)" in said(summary, "wins")
    assert not gate.passed and "2024-01-29" in str(gate)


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
    best = bt.leaderboard("scaled_wis")["model"][0]
    assert said(bt.summary("mase"), "other_winner").facts["model"] == best
    assert bt.summary().leader == best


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


def power_until(published, day):
    rows = published("power/forecasts.parquet").filter(pl.col("ds").dt.date() <= day)
    return tsm.Backtest(rows)


def test_a_change_is_judged_by_the_summarys_metric_and_groups(published):
    change = said(power_until(published, date(2016, 11, 14)).summary(), "drift")
    assert "Its MAE is" in change and change.facts["after"] > 3 * change.facts["before"]
    by_market = power_until(published, date(2015, 5, 10)).summary(by="unique_id")
    assert "In BE, DNN Ensemble has become worse" in str(by_market)


def stores(published, n):
    return published("m5/sales.parquet").filter(pl.col("store_id") <= f"CA_{n}")


def test_two_sundays_are_no_weakness(published):
    options = {"series": ["item_id", "store_id"], "baselines": ["Mean14", "Naive"]}
    bt = tsm.Backtest.run(stores(published, 3), horizon=7, step=1, folds=8, **options)
    assert "Sunday" not in str(bt.summary())


def test_rows_and_cutoffs_that_are_left_out_are_both_counted(published):
    options = {"series": ["item_id", "store_id"], "season_length": 7}
    bt = tsm.Backtest.run(stores(published, 2), horizon=7, folds=3, **options)
    left_out = said(bt.summary(), "left_out")
    assert "40% of the rows" in left_out and "1 cutoff with no score" in left_out


def test_a_bias_that_one_date_makes_is_no_weakness(published):
    bt = tsm.Backtest(published("covid_hub/quantiles.parquet"), rows="own")
    weakness = said(bt.summary("mae"), "weakness")
    assert not weakness.facts["is_found"] and "Without 2021-05-22" in weakness


def test_errors_that_grow_with_the_horizon_are_no_weakness():
    ahead = (pl.col("ds") - pl.col("cutoff")).dt.total_days()
    summary = tsm.Backtest(CV.drop("B").with_columns(A=Y + MISS * ahead)).summary()
    assert said(summary, "weakness") == (
        "No steady bias of A was found in total, or by weekday or horizon."
    )
