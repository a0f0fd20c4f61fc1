"""The report's second half, on faults that were planted."""

import re
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import polars_tsmetrics as tsm

from ..checks import close
from .reading import prose, table_of


def number(text):
    return float(re.match(r"[-+\d.]+", text.replace("−", "-").replace(",", ""))[0])


def sales(n_weeks=8, n_items=20):
    rng, start = np.random.default_rng(0), date(2024, 1, 1)
    days = pl.date_range(start, start + timedelta(7 * n_weeks - 1), eager=True).alias("ds")
    keys = pl.DataFrame({"store": list("ABC")}).join(
        pl.DataFrame({"item": range(n_items)}), how="cross"
    )
    rows = keys.join(days.to_frame(), how="cross")
    noise = rng.normal(0, 5, (3, len(rows)))
    cutoff = pl.col("ds").dt.truncate("1w") - timedelta(1)
    return rows.with_columns(
        cutoff=cutoff, y=100 + noise[0], f=100 + noise[1], g=100 + 4 * noise[2]
    )


def backtest(frame, **options):
    return tsm.Backtest(frame, series=["store", "item"], **options)


def test_biases_that_cancel_are_named_and_lead_to_their_series(written, show):
    store, is_saturday = pl.col("store"), pl.col("ds").dt.weekday() == 6
    lean = 6 * (store == "A") + 20 * (store == "A") * (pl.col("item") == 7) - 16 * is_saturday
    cv = sales().with_columns(pl.col("f") + lean)
    path = written(backtest(cv.sample(fraction=0.95, shuffle=True, seed=0)))
    rows = {row["Segment"]: row for row in table_of(path, "Where is it biased?")}
    assert list(rows)[:2] == ["Saturday", "store A"] and number(rows["Saturday"]["Bias"]) == close(
        -13.7, abs=0.6
    )
    assert rows["store A"]["Series that add most"].startswith("A / 7")
    assert "too low for Saturday (−1" in prose(path).split("Leaderboard")[0]
    [worst, *_] = table_of(path, "Where does it fail?")
    assert worst["Series"] == "A / 7" and worst["Net miss"].endswith(" over")
    page = show(path)
    page.tab.locator("select").first.select_option("B / 3")
    page.tab.get_by_role("link", name="A / 7").first.click()
    page.settle()
    assert "Actual and forecasts: A / 7" in page.words()


def test_noise_is_not_called_a_bias(written):
    text = prose(
        written(backtest(sales(n_weeks=2, n_items=40).with_columns(pl.col("y", "f", "g") - 80)))
    )
    assert "Where is it biased?" not in text and "too high for" not in text


def test_an_hour_has_its_name(written):
    times = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 30, 23), "1h", eager=True)
    cv = pl.DataFrame({"ds": times, "y": np.random.default_rng(0).normal(50, 1, len(times))})
    cv = cv.with_columns(f=50 + 9 * (pl.col("ds").dt.hour() == 18))
    assert (
        table_of(written(tsm.Backtest(cv, horizon=1)), "Where is it biased?")[0]["Segment"]
        == "18:00"
    )


def test_a_small_series_that_scores_worst_is_listed_too(written):
    is_small = (pl.col("store") == "C") & (pl.col("item") == 3)
    cv = sales().with_columns(
        pl.when(is_small).then(pl.col("y", "f", "g") - 99).otherwise(pl.col("y", "f", "g"))
    )
    cv = cv.with_columns(pl.col("y", "f", "g") * pl.when(is_small).then(0.01).otherwise(1))
    path = written(backtest(cv), "wape")
    assert table_of(path, "Which series score worst by WAPE?")[0]["Series"] == "C / 3"
    assert "C / 3" not in [row["Series"] for row in table_of(path, "Where does it fail?")]


@pytest.mark.parametrize("metric", ["rmse", "mae", "mape", "rmsle"])
@pytest.mark.parametrize("unit", [1, 1e-12])
def test_slices_average_to_the_leaderboard_and_agree_between_sections(metric, unit):
    cv = sales(n_weeks=1).with_columns(pl.col("y", "f", "g") * (1 + pl.col("item")) * unit)
    bt = backtest(cv)
    steps = [row["f score"] for row in tsm.plot.by_horizon(bt, metric, models="f").data.values]
    assert np.mean(steps) == close(bt.leaderboard(metric).filter(model="f")[metric].item(), abs=0)
    segments = bt.summary(metric, by=pl.col("ds").dt.weekday()).to_dict()["segments"]
    assert [each["scores"]["f"] for each in segments] == close(steps, abs=0)


def test_a_leader_is_first_at_some_step(written):
    # The short series decides the mean over series, but is only half of the first step.
    cv = pl.DataFrame({"unique_id": [0, 1, 1, 1], "ds": [1, 1, 2, 3], "y": 0, "cutoff": 0})
    cv = cv.with_columns(a=pl.Series([1.0, 3.5, 2.1, 2.1]), b=2)
    assert "a is first at 1 of 3 steps" in prose(written(tsm.Backtest(cv)))


def test_shares_and_counts_are_of_the_same_rows(published, written):
    hub = published("covid_hub/quantiles.parquet")
    text = prose(written(tsm.Backtest(hub, rows="own")))
    assert "These 10 of the 12 series that count for UMass-MechBayes make" in text


def test_the_next_steps_are_what_the_methods_give(written):
    bt = backtest(sales(n_weeks=20).with_columns(pl.col("f") + pl.col("item") / 2))
    path = written(bt)
    rows = table_of(path, "What to try next")
    assert len(rows) == 4 and "f without its past bias would have had a" in prose(path)
    for row in rows:
        board = eval(f"bt.{row['In Python']}").leaderboard("mae")
        scores = dict(board["model", "mae"].rows())
        [new] = set(scores) - {"f", "g"}
        change = 100 * (scores[new] / scores["f"] - 1)
        assert number(row["MAE"]) == close(abs(change), abs=0.51)
        assert row["MAE"].endswith("lower" if change < 0 else "higher")
    assert rows[0]["Clear gain"] == "yes"


def test_another_winner_on_sums_is_named(written):
    bt = backtest(sales().with_columns(pl.col("f") + 6))
    on_total = dict(bt.aggregate([]).leaderboard("wape")["model", "wape"].rows())
    right = f"look at g: its WAPE there is {on_total['g']:.1f}%, against {on_total['f']:.1f}% for f"
    assert f"the total of all series, {right}" in prose(written(bt))


def test_intervals_that_are_off_get_a_measured_remedy(written):
    ends = {f"{m}-{side}-80": pl.col(m) + by for m in "fg" for side, by in (("lo", -2), ("hi", 2))}
    text = prose(written(backtest(sales().with_columns(**ends))))
    assert re.search(r"Too narrow: f \(80% held 2\d\.\d%\) and g", text)
    assert re.search(r"from f's past errors would have held (7[6-9]|8[0-3])\.\d%", text)


def test_a_change_is_dated_and_placed(written):
    cv = sales(n_weeks=20, n_items=4).with_columns(cutoff=pl.col("ds") - timedelta(1))
    assert "is no worse and no more biased than it was" in prose(written(backtest(cv)))
    is_broken = (pl.col("store") == "B") & (pl.col("ds") >= date(2024, 5, 1))
    path = written(backtest(cv.with_columns(pl.col("f") + 30 * is_broken)))
    assert "since 2024-05-01" in prose(path).split("Leaderboard")[0]
    assert "Most of that comes from store B" in prose(path)
    assert {row["Series"][0] for row in table_of(path, "Has it changed?")} == {"B"}


def test_one_series_that_breaks_reaches_the_first_screen(written):
    cv = sales(n_weeks=20).with_columns(cutoff=pl.col("ds") - timedelta(1))
    is_broken = (pl.col("store") == "B") & (pl.col("item") == 2) & (pl.col("ds") > date(2024, 5, 1))
    top = prose(written(backtest(cv.with_columns(pl.col("f") - 30 * is_broken)))).split(
        "Leaderboard"
    )[0]
    assert "The costliest drift alarm is for B / 2" in top


def test_a_mean_leaves_out_a_poor_baseline(written):
    copies = {f"m{i}": pl.col("f").shuffle(i) for i in range(9)}
    bt = backtest(sales().with_columns(**copies, g=130), baseline="g")
    assert not any("'g'" in row["In Python"] for row in table_of(written(bt), "What to try next"))


def test_a_segment_that_the_leader_skips_is_not_lost_by_it():
    cv = sales().with_columns(pl.when(pl.col("store") != "C").then("f"), third=pl.col("g") + 50)
    found = str(backtest(cv, rows="own").summary(by="store"))
    assert (
        "first in 2 of 2 segments. It has no score in 1 more. Another model is clearly ahead in "
        "none" in found
    )


def test_a_rival_that_is_clearly_ahead_on_shared_rows_is_not_called_lucky():
    is_hard = (pl.col("store") == "A") & (pl.col("item") < 5)
    cv = sales(n_weeks=20).with_columns(
        pl.col("f") + 900 * is_hard, third=pl.when(~is_hard).then(150)
    )
    found = str(backtest(cv).summary())
    assert "g is ahead by more than luck would give" in found and "may be luck" not in found


def test_a_time_column_named_hour_still_has_hours():
    times = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 9, 23), "1h", eager=True)
    bt = tsm.Backtest(pl.DataFrame({"hour": times, "y": 1, "f": 2}), time="hour", horizon=1)
    assert len(bt.explain().filter(factor="hour")) == 24
    assert len(bt.score("mae", by="hour")) == len(times)
