"""Questions about steps that have no row: what they mean, and whether the step is right."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from .._arrays import Flags, Floats, Integers, physical
from .._calendar.calendar import in_words
from .._calendar.columns import FIRST, ID, LAST, SIZE, TIME
from .._calendar.evidence import BITS
from .._calendar.periods import duration, every_of
from .._calendar.units import NANOSECONDS, TimeUnit
from .._data.columns import SCALE
from .._data.forecasts import Forecasts
from .._data.history import Actuals, History
from .._data.panel import Batch
from .._expr.words import describe, time_text

MOST_ABSENT = 1 / 5
# The least count of a sales table comes again and again.
_REPEATS = 5
_SAMPLE = 50_000


def about_gaps(data: Forecasts) -> str | None:
    """Series of one step are judged together, and never by those of another."""
    history = data.history
    if history is None or history.gaps is not None or not history.n_absent.any():
        return None
    ids, sizes = history.spans[ID].to_numpy(), history.spans[SIZE].to_numpy()
    for unit, step, series in history.calendar.kinds(len(history.series)):
        absent, n_rows = history.n_absent * series[ids], sizes[series[ids]].sum()
        if absent.sum() <= MOST_ABSENT * (absent.sum() + n_rows):
            continue
        worst = history.only(history.spans[ID].gather([absent.argmax()]))
        [(steps, times)] = worst.map(lambda actuals: (actuals.steps, actuals.batch.rows[TIME]))
        # One long hole, as before a row with a mistyped year, says nothing of the others.
        others = absent.sum() - (np.diff(steps).max() - 1)
        if others <= MOST_ABSENT * (others + n_rows):
            continue
        if change := _change_of_step(np.diff(steps), times, unit, step):
            keys = data.series[worst.spans[ID]].drop(ID)
            return (
                "the history's step changes "
                f"{change}{f', for {describe(keys)}' if keys.width else ''}. "
                "Bring all rows to one step, as with .group_by_dynamic(...), or keep those of one."
            )
        return _what_absent_means(
            f"{absent.sum() / (absent.sum() + n_rows):.0%} of the history's steps have no row, at "
            f"a step of {in_words(unit, step)}"
        )
    if _is_sales_table(history):
        return _what_absent_means(
            "the history holds counts with next to no 0, and lacks rows, as a sales table does"
        )
    return None


def about_shifted_targets(data: Forecasts) -> str | None:
    """Both frames keep to one step, but date it differently, as by Mondays and by Sundays."""
    history = data.history
    if history is None or not history.n_absent.any():
        return None
    if data.gaps != "skip" and history.fraction_absent <= MOST_ABSENT:
        return None
    ids = history.spans[ID].gather([int(history.n_absent.argmax())])
    past = history.only(ids).read([TIME])[TIME]
    targets = data.only(ids).read([data.roles.time]).to_series().cast(past.dtype).unique().sort()
    if len(past) < 3 or len(targets) < 2 or past.dtype.is_float():
        return None
    theirs, ours = (np.gcd.reduce(np.diff(physical(times))) for times in (past, targets))
    if ours != theirs or (physical(targets)[0] - physical(past)[0]) % theirs == 0:
        return None
    return (
        "the forecasts and the history have one step but date it differently, as "
        f"{time_text(targets[0])} and {time_text(past[-1])}. Give both the same times, as with "
        ".dt.truncate(...) or .dt.offset_by(...)."
    )


def about_coarser_targets(data: Forecasts, *, took_actuals: bool) -> str | None:
    """Weekly forecasts beside a daily history: each may be a sum, a mean or one day's value."""
    history, folds, calendar = data.history, data.folds.table, data.calendar
    if history is None or data.gaps == "skip":
        return None
    longest = int(folds[SIZE].to_numpy().argmax())
    span = calendar.position(pl.col(LAST)) - calendar.position(pl.col(FIRST))
    size = folds[SIZE][longest]
    if size < 2 or folds[longest].select(span).item() < 2 * (size - 1):
        return None
    if not folds.select((span >= 2 * (pl.col(SIZE) - 1)).all()).item():
        return None
    rows = replace(data, rows=data.rows.take_runs(np.array([longest]))).read([ID, data.roles.time])
    own = calendar.of_series(rows[ID][:1])
    gaps = np.diff(rows.select(calendar.position(pl.nth(1))).to_series())
    length = int(gaps.min()) * duration(own.unit, own.step) / NANOSECONDS["day"]
    is_period = calendar.dtype.is_temporal() and (length in (1, 7) or 28 <= length <= 31)
    # Months differ by up to a tenth.
    if gaps.max() > 1.12 * gaps.min() or not (size > 2 or is_period):
        return None
    if not took_actuals and shared_actuals(data, history).agree:
        return None
    every = every_of(own.unit, own.step)
    return (
        f"the targets lie {gaps.min():,} steps apart, and the history's step is "
        f"{in_words(own.unit, own.step)}. If each forecast is a sum or a mean over its period, "
        f"pass the history as such: history.group_by_dynamic({data.roles.time!r}, "
        f"every=...).agg(pl.sum({data.roles.actual!r})), or pl.mean. If each is the value of one "
        f"step, pass every={every!r}."
    )


def about_holes(data: Forecasts, times: pl.Series) -> str | None:
    """Steps between the targets' `times` that no series has: horizons may count them or not."""
    calendar, folds = data.calendar, data.folds.table
    if (
        data.gaps is not None
        or calendar.per_series
        or data.roles.fold_kind == "horizon"
        or len(times) < 3
    ):
        return None
    if times.dtype.is_numeric() and times[-1] - times[0] == (len(times) - 1) * calendar.step:
        return None
    steps = np.unique(pl.select(calendar.position(pl.lit(times))).to_series())
    if steps[-1] - steps[0] < len(steps):
        return None
    ends = folds.select(calendar.position(pl.col(end)).alias(end) for end in (FIRST, LAST)).unique()
    first, last = (np.searchsorted(steps, ends[end]) for end in (FIRST, LAST))
    absent = steps[last] - steps[first] - (last - first)
    if not absent.any():
        return None
    # Numbers such as 202312 and 202401 are neighbours.
    after = steps[1:][np.diff(steps) > 1]
    is_coded = (
        times.dtype.is_integer()
        and calendar.step == 1
        and ((after > 10_000) & (after % 10 == 1)).all()
    )
    is_shown = data.roles.fold_kind in ("cutoff", "issued") or (
        data.history is not None and SCALE not in data.ambiguities
    )
    if not is_coded and (is_shown or absent.sum() <= (last - first + 1).sum()):
        return None
    return (
        f"at a step of {in_words(calendar.unit, calendar.step)}, no series has a row for many "
        'steps between the targets. Say whether horizons count those: gaps="skip" (no: count '
        'rows, as for times such as 202311, or trading hours) or gaps="missing" (yes).'
    )


@dataclass(frozen=True)
class SharedActuals:
    """A sample of the actuals that both frames have, but for zeros."""

    ours: Floats
    theirs: Floats

    def apart(self, factor: float) -> Flags:
        return np.asarray(np.abs(np.log(np.abs(self.theirs / self.ours))) > np.log(factor))

    @property
    def agree(self) -> bool:
        return bool(2 * self.apart(1.001).sum() < len(self.ours))


def shared_actuals(data: Forecasts, history: History) -> SharedActuals:
    time, actual = data.roles.time, data.roles.actual
    # Odd, so that the sample does not keep to one horizon.
    stride = len(data.rows) // _SAMPLE | 1

    def sample(batch: Batch) -> pl.DataFrame:
        rows = np.arange(-batch.row_range.start % stride, len(batch.rows), stride)
        ids = batch.runs[ID].gather(np.searchsorted(batch.by_run.bounds, rows, "right") - 1)
        step = data.calendar.position(pl.col(time))
        return (
            batch.rows[rows]
            .with_columns(ids)
            .select(ID, step.alias(TIME), pl.col(actual).cast(pl.Float64))
        )

    ids, steps, ours = (v.to_numpy() for v in pl.concat(data.rows.map(sample, [time, actual])))
    theirs, _ = history.look_up(ids, steps)
    shared = (np.abs(theirs) > 0) & (np.abs(ours) > 0) & np.isfinite(ours)
    return SharedActuals(ours[shared], theirs[shared])


def _what_absent_means(fact: str) -> str:
    return (
        f'{fact}. Say what an absent row means: gaps="zero" (nothing was sold), gaps="skip" '
        '(count rows, as for ticks) or gaps="missing". If the step is wrong, give every=.'
    )


def _change_of_step(gaps: Integers, times: pl.Series, unit: TimeUnit, step: int) -> str | None:
    """If the gaps keep to a longer step up to some row, or from some row on: that, in words."""
    for way in (1, -1):
        common = np.gcd.accumulate(gaps[::way])
        n = int((common > 1).sum())
        longer, rest = int(common[max(n - 1, 0)]), gaps[::way][n:]
        if n * math.log2(longer) >= BITS and len(rest) and np.median(rest) < longer:
            before, after = (
                in_words(unit, step * k) for k in (longer, int(np.gcd.reduce(rest)))[::way]
            )
            return f"from {before} to {after} after {time_text(times[n if way == 1 else -n - 1])}"
    return None


def _is_sales_table(history: History) -> bool:
    """Counts, in whatever unit, that often reach their least and then stop short of 0."""

    def counts(actuals: Actuals) -> tuple[float, float]:
        y, by_series = actuals.y, actuals.by_series
        least = -by_series.broadcast(by_series.max(np.where(y > 0, -y, -np.inf)))
        multiples = y / least
        is_count = ~by_series.max(np.abs(multiples - multiples.round()) > 1e-6) & by_series.max(
            multiples > 1.5
        )
        is_count &= by_series.sum(y == least) >= _REPEATS
        absent = actuals.last - actuals.first + 1 - by_series.sizes
        return float(absent[is_count].sum()), float((y == 0).sum())

    absent, zeros = np.sum(history.map(counts), axis=0)
    return bool(absent > 10 * zeros and 2 * absent > history.n_absent.sum())
