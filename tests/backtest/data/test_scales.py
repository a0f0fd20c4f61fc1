"""What the history gives each fold: its scales and its last known actual."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest

import polars_tsmetrics as tsm

from ...helpers.checks import close
from ...helpers.memory import with_peak_bytes


def one_miss(history, at, miss=2, metric="mase", **options):
    """The score of one forecast; `history` maps times to actuals, or lists them from time 0."""
    history = history if isinstance(history, dict) else dict(enumerate(history))
    past = pl.DataFrame({"ds": list(history), "y": list(history.values())}, strict=False)
    cv = pl.DataFrame({"ds": [at], "y": 20.0, "f": 20.0 + miss})
    return tsm.Backtest(cv, history=past, **options).score(metric)[metric].item()


def test_lags_go_by_time():
    history = {t: [10, 10, 10, 10, 10, 50, 90][t % 7] + t // 7 for t in range(28) if t != 10}
    assert one_miss(history, 28, season_length=7) == 2


def test_many_absent_rows_ask_what_they_mean():
    sales = {0: 5, 3: 6, 6: 5, 9: 6}
    for metric in ("mase", "direction_accuracy"):
        with pytest.raises(ValueError, match=r'60% of .*gaps="skip".*gaps="missing".*gaps="zero"'):
            one_miss(sales, 10, metric=metric)
    assert one_miss(sales, 10, metric="mae") == 2
    assert one_miss(sales, 10, gaps="zero") == close(2 / (33 / 9))
    assert one_miss(sales, 10, gaps="skip") == 2
    assert one_miss(sales, 10, gaps="missing") is None


def test_scales_start_at_the_first_sale():
    history = [0] * 96 + [10, 12, 10, 12]
    assert one_miss(history, 100) == one_miss(history, 100, metric="rmsse") == 1
    assert one_miss(history, 100, trim_zeros=False) == close(12.375)


@pytest.mark.parametrize("by_horizon", [False, True])
def test_the_step_of_issue_was_not_yet_known(by_horizon):
    months = [date(2024, month, 1) for month in (1, 2, 3, 4)]
    history = pl.DataFrame({"ds": months[:3], "y": [10, 12, 112]})
    cv = pl.DataFrame({"ds": months[2:], "y": [112, 20], "f": [12, 12]})
    if by_horizon:
        bt = tsm.Backtest(cv.with_columns(horizon=pl.Series([0, 1])), history=history)
    else:
        bt = tsm.Backtest(cv.with_columns(made=date(2024, 3, 15)), history=history, issued="made")
    assert bt.score("mase", "horizon").select("horizon", "mase").rows() == [(0, 50), (1, 4)]


def test_nor_was_any_target_of_the_fold():
    history = pl.DataFrame({"ds": range(5), "y": [1, 3, 5, 90, 90]})
    cv = pl.DataFrame({"ds": [3, 6], "made": 5, "y": 90, "f": 92})
    assert tsm.Backtest(cv, history=history, issued="made").score("mase")["mase"].item() == 1


def test_a_row_later_in_the_cutoffs_step_was_not_known():
    ends = [date(2024, 1, 31), date(2024, 2, 29), date(2024, 3, 31)]
    history = pl.DataFrame({"ds": ends, "y": [1, 3, 90]})
    cv = pl.DataFrame({"ds": [date(2024, 4, 30)], "cutoff": date(2024, 3, 29), "y": 4, "f": 6})
    assert tsm.Backtest(cv, history=history).score("mase")["mase"].item() == 1


def test_a_new_series_has_no_scale_and_all_else():
    history = pl.DataFrame({"unique_id": "old", "ds": [1, 2], "y": [1, 3]})
    cv = pl.DataFrame({"unique_id": ["old", "new"], "ds": 3, "y": 5, "f": [6, 8]})
    scores = tsm.Backtest(cv, history=history).score(["mae", "mase"])
    assert scores.select("unique_id", "mae", "mase").rows() == [("new", 3, None), ("old", 1, 0.5)]
    with pytest.raises(ValueError, match="none of the forecasts' series, such as unique_id='new'"):
        tsm.Backtest(cv[1:], history=history).score("mase")


def test_other_units_raise_and_revisions_do_not():
    history = pl.DataFrame({"ds": range(6), "y": [100, 200] * 3})

    def backtest(change):
        cv = history.tail(2).with_columns(change).with_columns(f=pl.col("y") + 1)
        return tsm.Backtest(cv, history=history)

    with pytest.raises(ValueError, match=r"contradicts .* 100% .*same units"):
        backtest(pl.col("y").log())
    assert backtest(pl.col("y") * 1.4).score("mase")["mase"].item() == close(0.01)


def test_rounding_noise_is_no_scale():
    assert one_miss([0.3, 0.1 + 0.2, 0.3], 3, 0.01) is None
    assert one_miss([1e-20, 2e-20], 2, 1) == close(1e20)
    assert one_miss([1e9, 1e9 + 1], 2, 1) == 1


def test_a_float32_history_sets_the_precision_of_direction():
    history = pl.DataFrame({"ds": [1, 2], "y": [0.5, 0.1]}).cast({"y": pl.Float32})
    cv = pl.DataFrame({"ds": [3], "y": 0.0, "f": 0.1})
    assert tsm.Backtest(cv, history=history).score("direction_accuracy").row(0)[-1] == 0


def test_of_folds_that_disagree_on_an_actual_the_earliest_counts():
    history = pl.DataFrame({"ds": [0, 1], "y": [1, 2]})
    rows = [(1, 3, 10, 5), (2, 3, 30, 5), (3, 4, 20, 15)]
    for order in (rows, rows[::-1]):
        cv = pl.DataFrame(order, ["cutoff", "ds", "y", "f"], orient="row")
        scores = tsm.Backtest(cv, history=history).score("direction_accuracy", "cutoff")
        assert scores["direction_accuracy"].to_list() == [1, 1, 1]


@pytest.mark.parametrize("where", ["default", "named", "history"])
def test_a_season_per_series(where):
    history = pl.DataFrame(
        {"unique_id": [1] * 4 + [2] * 4, "ds": [1, 2, 3, 4] * 2, "y": [1, 5, 2, 6] * 2}
    )
    cv = pl.DataFrame({"unique_id": [1, 2], "ds": 5, "y": 3, "f": 14})
    name = "season_length" if where == "default" else "m"
    season = pl.col("unique_id").alias(name)
    frames = (
        (cv, history.with_columns(season))
        if where == "history"
        else (cv.with_columns(season), history)
    )
    bt = tsm.Backtest(
        frames[0], history=frames[1], season_length=None if where == "default" else name
    )
    assert bt.score("mase").rows() == close([(1, "f", 1, 3), (2, "f", 1, 11)])


@pytest.mark.parametrize("seasons", [[1, 2], [0, 0], [1.5, 1.5], [None, None]])
def test_a_bad_season_column(seasons):
    cv = pl.DataFrame({"ds": [1, 2], "y": 1, "f": 1, "season_length": seasons})
    with pytest.raises(ValueError, match="each series needs one season"):
        tsm.Backtest(cv)


@pytest.mark.parametrize(("gaps", "scale"), [("missing", 1), ("zero", None)])
def test_a_stray_date_costs_no_memory(gaps, scale):
    seconds = [datetime(2024, 1, 1) + timedelta(seconds=s) for s in range(101)]
    history = {datetime(1900, 1, 1): 1, **{t: 1 + i % 2 for i, t in enumerate(seconds[:-1])}}
    scale = scale or 101 / ((seconds[-2] - datetime(1900, 1, 1)).total_seconds())
    backwards = dict(reversed(history.items()))
    mase, peak = with_peak_bytes(lambda: one_miss(backwards, seconds[-1], gaps=gaps))
    assert mase == close(2 / scale) and peak < 5e7


SALES = pl.DataFrame({"ds": range(28), "y": [2, 0, 0, 2, 2, 0, 1] * 4})
SOLD, PLANNED = SALES.filter(pl.col("y") > 0), SALES.tail(14).select("ds", cutoff=13, f=1.0)


def test_days_without_sales_are_scored_as_0():
    assert tsm.Backtest(PLANNED, history=SOLD, gaps="zero").score("bias").rows() == [("f", 14, 0)]


def test_they_are_never_dropped_unasked():
    for cv in (PLANNED, PLANNED.join(SOLD, "ds", how="left")):
        with pytest.raises(ValueError, match='gaps="zero"'):
            tsm.Backtest(cv, history=SOLD)
    with pytest.raises(ValueError, match=r"inner join.*drop the column 'y'"):
        tsm.Backtest(PLANNED.join(SOLD, "ds"), history=SOLD, gaps="zero")


def test_skipping_gaps_counts_the_historys_own_rows():
    history = pl.DataFrame({"ds": [0, 1, 3], "y": [1, 2, 9]})
    cv = pl.DataFrame({"cutoff": [1, 3], "ds": [2, 4], "y": 5, "f": 9})
    assert tsm.Backtest(cv, history=history, gaps="skip").score("mase", "cutoff")["mase"][1] == 1


def test_a_history_at_month_ends_serves_forecasts_at_month_starts():
    months = pl.date_range(date(2024, 1, 1), date(2024, 4, 1), "1mo", eager=True)
    history = pl.DataFrame({"ds": months.dt.month_end(), "y": [1, 2, 9, 5]})
    cv = pl.DataFrame({"cutoff": months[2], "ds": months[3:], "y": 5, "f": 9})
    assert tsm.Backtest(cv, history=history).score("mase")["mase"].item() == 1


def test_a_long_run_without_cutoffs_asks_what_its_directions_start_from():
    prices = pl.DataFrame({"ds": range(500), "y": range(500)})
    bt = tsm.Backtest(prices.tail(400).with_columns(naive=pl.col("y") - 1), history=prices)
    with pytest.raises(ValueError, match=r"nothing says when.*horizon=1"):
        bt.score("direction_accuracy")


def test_a_stated_horizon_on_a_complete_frame_needs_no_gaps():
    days = pl.date_range(date(2024, 1, 1), date(2024, 1, 15), eager=True)
    bt = tsm.Backtest(pl.DataFrame({"ds": days, "y": range(15), "f": 1}), horizon=7)
    assert bt.with_debiased("f").to_frame()["f debiased"].to_list()[6:8] == [1, 0]
