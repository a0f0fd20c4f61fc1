"""The calendar: steps, cutoffs and horizons."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_tsmetrics as tsm

from ...helpers.frames import make, shuffled


def horizons(folds, run="cutoff", **options):
    """The horizon of each target, given the targets of each cutoff."""
    rows = [(cutoff, ds) for cutoff, targets in folds.items() for ds in targets]
    cv = pl.DataFrame(rows, [run, "ds"], orient="row").with_columns(y=0, f=1)
    return of_rows(cv, [run, "ds"], **options)


def of_rows(cv, keys, **options):
    scores = tsm.Backtest(shuffled(cv), **{"gaps": "missing", **options}).score(
        "mae", by=[*keys, "horizon"]
    )
    return scores["horizon"].to_list()


def day(month, number, year=2024):
    return date(year, month, number)


def weekdays(count, closed=(5, 6)):
    days = (day(1, 1) + timedelta(n) for n in range(2 * count))
    return [d for d in days if d.weekday() not in closed][:count]


@pytest.mark.parametrize(
    ("folds", "right"),
    [
        ({0: [7, 14], 1: [8, 15]}, [7, 14, 7, 14]),
        ({0: [1, 3, 4], 1: [3, 4, 5]}, [1, 3, 4, 2, 3, 4]),
        ({day(1, 1): [day(2, 1), day(4, 1)]}, [1, 3]),
        ({day(1, 5): [day(2, 1)], day(3, 25): [day(4, 1), day(5, 1)]}, [1, 1, 2]),
        ({day(1, 31): [day(2, 29), day(4, 30)], day(3, 25): [day(4, 30)]}, [1, 3, 2]),
        # Business month ends, one of them before Good Friday.
        (
            {day(2, 29): [day(3, 28), day(5, 31), day(6, 28)], day(3, 28): [day(4, 30)]},
            [1, 3, 4, 1],
        ),
        ({day(3, 31): [day(6, 30), day(12, 31)]}, [1, 3]),
        ({day(1, 15): [day(2, 15), day(4, 15)], day(3, 14): [day(4, 15)]}, [1, 3, 2]),
        ({day(1, 30): [day(1, 31), day(2, 1)]}, [1, 2]),
        ({day(2, 1): [day(2, 2), day(3, 5)]}, [1, 33]),
        ({day(1, 1): [day(1, 6), day(1, 13), day(1, 27)]}, [1, 2, 4]),
        (
            {datetime(2024, 1, 1, 9, 17, 5): [datetime(2024, 1, 1, h) for h in (10, 11, 13)]},
            [1, 2, 4],
        ),
        ({datetime(2024, 1, 1, 23): [datetime(2024, 1, d) for d in (2, 3, 5)]}, [1, 2, 4]),
        ({2001.0: [2001 + m / 12 for m in (1, 2, 4)]}, [1, 2, 4]),
        (
            {
                (c := day(1, 7) + timedelta(7 * w)): [c + timedelta(3), c + timedelta(4)]
                for w in range(5)
            },
            [3, 4] * 5,
        ),
    ],
)
def test_the_horizon_counts_steps_from_the_cutoff(folds, right):
    assert horizons(folds) == right


@pytest.mark.parametrize(
    ("zone", "shown_in"), [(None, None), *[("Europe/Berlin", z) for z in ("Europe/Berlin", "UTC")]]
)
@pytest.mark.parametrize("every", ["1d", "1w", "1mo", "1q", "1h"])
def test_a_missing_row_and_a_clock_change_shift_nothing(every, zone, shown_in):
    start = datetime(2024, 3, {"1d": 28, "1w": 11, "1h": 31}.get(every, 1))
    grid = pl.datetime_range(start, datetime(2027, 1, 1), every, time_zone=zone, eager=True)
    grid = grid.dt.convert_time_zone(shown_in) if zone else grid
    cutoffs, steps = zip(*((c, h) for c in range(4) for h in (1, 2, 4)), strict=True)
    targets = [c + h for c, h in zip(cutoffs, steps, strict=True)]
    cv = pl.DataFrame({"cutoff": grid.gather(cutoffs), "ds": grid.gather(targets), "y": 0, "f": 1})
    assert of_rows(cv, ["cutoff", "ds"]) == list(steps)


def test_six_hours_on_the_local_clock():
    grid = pl.datetime_range(day(3, 30), day(4, 1), "6h", eager=True)
    grid = grid.dt.replace_time_zone("Europe/Berlin")
    cv = pl.DataFrame({"ds": grid, "y": 0, "f": 1})
    assert of_rows(cv, ["ds"]) == list(range(1, 10))


def test_a_given_step():
    assert horizons({0: [2, 4]}) == [1, 2]
    assert horizons({0: [2, 4]}, every=1) == [2, 4]
    assert horizons({day(1, 1): [day(1, 8), day(1, 15)]}, every="1d") == [7, 14]
    # The last trading day of each week.
    assert horizons({day(3, 15): [day(3, 22), day(3, 28), day(4, 12)]}, every="1w") == [1, 2, 4]


@pytest.mark.parametrize(
    ("folds", "options", "message"),
    [
        ({0: [1]}, {"every": "1d"}, "times are numbers"),
        ({day(1, 1): [day(1, 2)]}, {"every": 1}, 'such as "15m"'),
        ({day(1, 1): [day(1, 2)]}, {"every": "D"}, 'such as "15m"'),
        ({day(1, 1): [day(1, 2)]}, {"every": "1h"}, "type Date can hold"),
        ({day(1, 1): [day(1, 2), day(1, 3)]}, {"every": "1w"}, "fall in one step.*aggregate"),
        ({0: [1]}, {"every": 1, "gaps": "skip"}, "takes no every"),
        ({0: [1]}, {"gaps": "zeros"}, "Did you mean 'zero'"),
        ({0: [1]}, {"cutoff": "cutoff", "issued": "cutoff"}, "Give one"),
    ],
)
def test_bad_steps(folds, options, message):
    with pytest.raises(ValueError, match=message):
        horizons(folds, **options)


def test_skipping_gaps_counts_each_series_own_ticks():
    cv = pl.DataFrame(
        {"unique_id": [1, 1, 2, 2], "ds": [3, 90, 7, 11], "cutoff": 1, "y": 0, "f": 1}
    )
    assert of_rows(cv, ["unique_id", "ds"], gaps="skip") == [1, 2, 1, 2]


@pytest.mark.parametrize(
    ("folds", "right"),
    [
        ({day(3, 15): [day(2, 1), day(3, 1), day(4, 1)]}, [-1, 0, 1]),
        ({day(3, 15): [day(3, 31), day(4, 30)]}, [0, 1]),
        ({day(2, 15): [day(3, 31), day(6, 30), day(9, 30)]}, [0, 1, 2]),
        ({5: [5, 6]}, [0, 1]),
    ],
)
def test_the_step_in_which_a_forecast_was_issued_is_horizon_0(folds, right):
    assert horizons(folds, "made", issued="made") == right


def test_a_hubs_reference_date_was_not_yet_known():
    weeks = [day(1, 6) + timedelta(weeks=i) for i in range(5)]
    history = pl.DataFrame({"ds": weeks, "y": [1, 2, 3, 100, 10]})
    hub = pl.DataFrame({"ds": weeks[4], "reference_date": weeks[3], "horizon": 1, "f": 14})
    assert tsm.Backtest(hub, history=history).score("mase")["mase"].item() == 4


def test_without_a_cutoff_each_series_has_one_origin():
    cv = pl.DataFrame({"unique_id": [1, 1, 2, 2], "ds": [5, 6, 8, 9], "y": 0, "f": 1})
    assert of_rows(cv, ["unique_id", "ds"]) == [1, 2, 1, 2]


def test_a_series_that_lacks_its_first_row_has_its_own_cutoff():
    cv = pl.DataFrame({"unique_id": [1, 1, 2, 2, 3], "ds": [5, 6, 5, 6, 6], "y": 0, "f": 1})
    assert of_rows(cv, ["unique_id", "ds"]) == [1, 2, 1, 2, 1]


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("dates", [False, True])
@pytest.mark.parametrize(
    "stand_in",
    [
        {"horizon": pl.col("ds") - pl.col("cutoff")},
        {"fold": pl.col("cutoff").rank("dense")},
        {"fold": pl.format("up to {}", "cutoff")},
    ],
)
def test_a_horizon_or_a_fold_column_gives_the_cutoffs(stand_in, dates, lazy):
    cv, history = make()
    times = pl.col("^(ds|cutoff)$").cast(pl.Int32).cast(pl.Date if dates else pl.Int64)
    other = cv.with_columns(**stand_in).drop("cutoff").with_columns(times)
    ours, right = (
        tsm.Backtest(frame, history=history.with_columns(times))
        .score(["mase", "direction_accuracy"], ["cutoff", "ds"])
        .lazy()
        .collect()
        for frame in (other.lazy() if lazy else shuffled(other), cv.with_columns(times))
    )
    assert_frame_equal(ours, right)


@pytest.mark.parametrize("horizon", [[timedelta(7), timedelta(14)], [1, 2], [1.0, 2.0]])
def test_the_frames_own_horizon_stands(horizon):
    cv = pl.DataFrame({"ds": [day(1, 8), day(1, 15)], "horizon": horizon, "y": 0, "f": 1})
    scores = tsm.Backtest(cv).score("mae", ["horizon", "cutoff"])
    assert scores.select("horizon", "cutoff").rows() == [(h, day(1, 1)) for h in horizon]


def test_a_backtest_shows_what_it_understood():
    days = [d for d in weekdays(30) if d != day(1, 17)]
    sales = [("<a>", d, float(i > 1) * i) for i, d in enumerate(days)]
    sales += [("b", d, 1.0) for d in days if d != day(1, 9)]
    history = pl.DataFrame(sales, ["unique_id", "ds", "y"], orient="row")
    cv = pl.concat([history, history.filter(unique_id="b").with_columns(unique_id=pl.lit("new"))])
    cv = cv.filter(pl.col("ds") > days[-4]).with_columns(cutoff=days[-4], **{"<f>": 1})
    bt = tsm.Backtest(cv, history=history, season_length=5, gaps="missing")
    assert repr(bt).splitlines() == [
        "Backtest of 3 series, 9 rows",
        "  Models    <f> (point)",
        "  Step      1 day",
        "  Cutoffs   2024-02-06",
        "  Horizons  1 to 3",
        "  History   from 2024-01-01 to 2024-02-09; none for 1 series",
        "  Gaps      28.7% of the history's steps have no row: read as missing",
        "  Season    5 steps",
        "  Trimmed   the leading zeros of 1 series, for scales",
    ]
    assert "&lt;f&gt; (point)</td>" in bt._repr_html_()
