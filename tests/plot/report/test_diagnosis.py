"""The report's second half, on faults that were planted."""

import re
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import polars_tsmetrics as tsm

from ...helpers.checks import close
from ...helpers.report_text import first_screen, prose, table_with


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
    rows = {row["Segment"]: row for row in table_with(path, "Segment")}
    assert list(rows)[:2] == ["Saturday", "store A"] and number(rows["Saturday"]["Bias"]) == close(
        -13.7, abs=0.6
    )
    assert "too little on Saturdays" in first_screen(path)
    [worst, *_] = table_with(path, "Series")
    assert worst["Series"] == "A / 7" and worst["Bias"].startswith("+")
    page = show(path)
    page.tab.locator("select").first.select_option("B / 3")
    page.tab.get_by_role("link", name="A / 7").first.click()
    page.settle()
    assert "Actual and forecasts: A / 7" in page.words()


def test_noise_is_not_called_a_bias(written):
    text = prose(
        written(backtest(sales(n_weeks=2, n_items=40).with_columns(pl.col("y", "f", "g") - 80)))
    )
    assert "No steady bias" in text and "Segment" not in text


def test_an_hour_has_its_name(written):
    times = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 30, 23), "1h", eager=True)
    cv = pl.DataFrame({"ds": times, "y": np.random.default_rng(0).normal(50, 1, len(times))})
    cv = cv.with_columns(f=50 + 9 * (pl.col("ds").dt.hour() == 18))
    assert table_with(written(tsm.Backtest(cv, horizon=1)), "Segment")[0]["Segment"] == "18:00"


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
    assert "a is first at 1 of the 3 points" in prose(written(tsm.Backtest(cv)))


def test_a_change_is_dated_and_placed(written):
    cv = sales(n_weeks=20, n_items=4).with_columns(cutoff=pl.col("ds") - timedelta(1))
    assert "in the last 7 periods, and 5." in prose(written(backtest(cv)))
    is_broken = (pl.col("store") == "B") & (pl.col("ds") >= date(2024, 5, 1))
    path = written(backtest(cv.with_columns(pl.col("f") + 30 * is_broken)))
    assert re.search("f has become worse. Its MAE is .* since 2024-05-01", first_screen(path))
    assert table_with(path, "Segment")[0]["Segment"] == "store B"


def test_a_segment_that_the_leader_skips_is_not_lost_by_it():
    cv = sales().with_columns(pl.when(pl.col("store") != "C").then("f"), third=pl.col("g") + 50)
    found = str(backtest(cv, rows="own").summary(by="store"))
    assert "first in 2 of 2 segments. It has no score in 1 more." in found


def test_a_rival_that_is_clearly_ahead_on_shared_rows_is_not_called_lucky():
    is_hard = (pl.col("store") == "A") & (pl.col("item") < 5)
    cv = sales(n_weeks=20).with_columns(
        pl.col("f") + 900 * is_hard, third=pl.when(~is_hard).then(150)
    )
    found = str(backtest(cv).summary())
    assert (
        found.startswith("Use g.\nThis choice is clear") and "f ranks first, but is behind" in found
    )


def test_a_time_column_named_hour_still_has_hours():
    times = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 9, 23), "1h", eager=True)
    bt = tsm.Backtest(pl.DataFrame({"hour": times, "y": 1, "f": 2}), time="hour", horizon=1)
    assert len(bt.explain().filter(factor="hour")) == 24
    assert len(bt.score("mae", by="hour")) == len(times)


def test_a_weekday_is_named_only_if_it_comes_four_times():
    y = pl.col("y") + 4 * (pl.col("ds").dt.weekday() - 4)
    assert "too much on Mondays" in str(backtest(sales(4).with_columns(y)).summary())
    assert "No steady bias" in str(backtest(sales(3).with_columns(y)).summary())


def test_a_copy_of_the_leader_ties_everywhere(written):
    text = prose(written(backtest(sales().with_columns(twin="f"))))
    assert (
        "Use f or twin." in text
        and "first at 0 of the 8 points in this chart, and ties for first at 8" in text
    )


def test_the_scale_says_what_its_naive_forecast_repeats():
    months = pl.date_range(date(2020, 1, 1), date(2023, 12, 1), "1mo", eager=True)
    history = months.to_frame("ds").with_row_index("y")
    texts = [
        str(tsm.Backtest.run(history, horizon=3, season_length=m).summary()) for m in (None, 12)
    ]
    assert "the previous value, and ignores any season" in texts[0]
    assert "the value from 12 months before" in texts[1]


def test_a_part_of_a_name_finds_its_series(show):
    page = show(
        backtest(sales(n_weeks=1).with_columns(item=pl.format("FOODS_{}", pl.col("item") + 10)))
    )
    assert "3 names have these words" in page.search("FOODS_13")
    assert page.search("b foods_13") == "" and "B / FOODS_13" in page.words()


def test_intervals_can_be_read_without_a_mouse(written, show):
    ends = {f"{m}-{side}-80": pl.col(m) + by for m in "fg" for side, by in (("lo", -2), ("hi", 2))}
    path = written(backtest(sales(n_weeks=1).with_columns(**ends)))
    row = table_with(path, "Time")[0]
    assert number(row["g 80% to"]) == close(number(row["g"]) + 2, abs=0.11)
    page = show(path)
    page.tab.locator(".follows summary").press("Enter")
    page.settle()
    assert page.table()[0] == list(row)


def test_every_section_follows_the_recommended_model(published, written):
    path = written(tsm.Backtest(published("covid_hub/quantiles.parquet"), rows="own"), "mae")
    text = prose(path)
    assert "Use EuroCOVIDhub-ensemble." in text and "gap to EuroCOVIDhub-ensemble" in text
    assert "prefer EuroCOVIDhub-ensemble" not in text
    verdicts = {row["Model"]: row["Verdict"] for row in table_with(path, "Verdict")}
    assert len(verdicts) == 4 and "too narrow" in verdicts["epiforecasts-EpiNow2"]


def test_the_sentence_over_a_chart_counts_the_models_that_it_draws(written):
    # The last model is far behind, so it is not drawn. It wins the first step all the same.
    cv = pl.DataFrame({"ds": [1, 2, 3], "cutoff": 0, "y": 0})
    cv = cv.with_columns(**{f"m{i}": i + 1 for i in range(9)}, last=pl.Series([0, 99, 99]))
    assert "m0 is first at 3 of the 3 points" in prose(written(tsm.Backtest(cv)))


def test_a_wide_table_is_printed_whole(written, show):
    models = {f"model {i}": pl.col("f") + i for i in range(6)}
    ends = {
        f"{m}-{side}-80": f + by for m, f in models.items() for side, by in (("lo", -2), ("hi", 2))
    }
    page = show(written(backtest(sales(n_weeks=1).with_columns(**models, **ends))))
    page.tab.locator(".follows summary").press("Enter")
    page.tab.set_viewport_size({"width": 690, "height": 1000})
    page.tab.emulate_media(media="print")
    page.settle()
    overflows = page.tab.locator(".follows :is(th, td)").evaluate_all(
        "cells => cells.map(c => c.getBoundingClientRect().right > 690"
        " || c.scrollWidth > c.clientWidth)"
    )
    assert len(overflows) > 100 and not any(overflows)
