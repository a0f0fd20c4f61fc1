"""What was understood of a caller's data, in words."""

import calendar as weekdays
from collections import Counter
from collections.abc import Iterable

import polars as pl

from .._expr.words import counted, listed, time_text
from .calendar import Calendar, in_words
from .columns import CUTOFF, FIRST, HORIZON, LAST, ORIGIN
from .folds import LONGEST_HORIZON
from .forecasts import Forecasts
from .models import MEDIAN, Model
from .rulers import OpenDays

_GAPS = {
    "missing": "read as missing",
    "zero": "read as 0",
    "skip": "skipped",
    None: "read as missing",
}
_ORIGINS = {
    "cutoff": "",
    "issued": ", each the step before its forecast was issued",
    "horizon": ", worked out from the horizon",
    "fold": ", each the step before its fold",
    None: ", taken as the step before the first forecast",
}


def size_of(data: Forecasts) -> str:
    return f"{counted(data.n_series, 'series')}, {counted(data.folds.n_rows, 'row')}"


def understood(data: Forecasts) -> dict[str, str]:
    """A line per topic."""
    kinds: dict[str, list[str]] = {}
    for name, model in data.models.items():
        kinds.setdefault(_kind(model), []).append(name)
    facts = {"Models": "; ".join(f"{listed(names)} ({kind})" for kind, names in kinds.items())}
    if aside := data.lineup.set_aside:
        facts["Set aside"] = f"{listed(aside)}: not scored"
    if data.baseline is not None:
        facts["Baseline"] = data.baseline
    facts |= {"Step": _step(data.calendar), "Cutoffs": _cutoffs(data), "Horizons": _horizons(data)}
    block = data.blocks[1] if data.blocks else 1
    if data.blocks:
        facts["Blocks"] = f"sums of {counted(block, 'step')} from each cutoff, dated by their last"
    if data.partial is not None and (n := data.partial.select(pl.len()).collect().item()):
        facts["Dropped"] = f"{counted(n, 'period')} that a fold covers only in part"
    if (known := data.known) is None:
        return facts | {"History": "none"}
    with_history = len(known.history.spans)
    facts["History"] = _range(known.history.times) or "no whole period"
    if with_history < data.n_series:
        facts["History"] += f"; none for {counted(data.n_series - with_history, 'series')}"
    facts["Gaps"] = "none" if known.gaps != "skip" else "skipped: lags and horizons count rows"
    if known.absent and known.gaps != "skip":
        treated = "say what they mean with gaps=" if known.asks_about_gaps else _GAPS[known.gaps]
        facts["Gaps"] = f"{100 * known.absent:.3g}% of the history's steps have no row: {treated}"
    seasons = data.seasons.unique().sort() // block
    facts["Season"] = _tally(counted(n, "block" if data.blocks else "step") for n in seasons)
    if known.n_trimmed:
        facts["Trimmed"] = f"the leading zeros of {counted(known.n_trimmed, 'series')}, for scales"
    return facts


def _kind(model: Model) -> str:
    kinds = ["point"] if model.point is not None else []
    levels = [f"{level:g}%" for level in model.levels]
    if levels and len(levels) <= 3 and len(model.quantiles) <= 2 * len(levels) + 1:
        kinds += ["median"] * (MEDIAN in model.quantiles)
        kinds.append(f"{listed(levels)} interval" + "s" * (len(levels) > 1))
    elif model.quantiles:
        kinds.append(counted(len(model.quantiles), "quantile"))
    return ", ".join([*kinds, *["samples"] * bool(model.samples)])


def _tally(words: Iterable[str]) -> str:
    options = list(words)
    return options[0] if len(options) == 1 else f"{listed(options, 'or')}, by series"


def _step(calendar: Calendar) -> str:
    step = in_words(calendar.ruler, calendar.step)
    if isinstance(ruler := calendar.ruler, OpenDays):
        closed = [weekdays.day_name[day] + "s" for day in range(7) if not ruler.week[day]]
        holidays = [counted(len(ruler.holidays), "holiday")] if ruler.holidays else []
        step = f"1 day, closed on {listed([*closed, *holidays])}"
    if own := calendar.own:
        grids = own.table.filter("is_own").select("ruler", "step").rows()
        steps = Counter(in_words(own.rulers[ruler], step) for ruler, step in grids)
        step += "; " + listed([f"{s} for {counted(n, 'series')}" for s, n in steps.most_common()])
    return step


def _cutoffs(data: Forecasts) -> str:
    cutoffs = data.folds.table[CUTOFF].drop_nulls().unique().sort()
    if cutoffs.is_empty():
        return "one per series"
    count = "one per series" if data.folds.one_per_series else f"{len(cutoffs):,}"
    shown = _range(cutoffs) if len(cutoffs) == 1 else f"{count}, {_range(cutoffs)}"
    is_long = data.roles.run is None and data.folds.longest_sequence > LONGEST_HORIZON
    hint = "; for one-step forecasts, add a column horizon=1" * is_long
    return shown + _ORIGINS[data.roles.run_is] + hint


def _horizons(data: Forecasts) -> str:
    if HORIZON in data.schema:
        horizons = data.frame.select(pl.col(HORIZON).drop_nulls().unique()).collect()
    else:
        ends = [data.calendar.position(pl.col(end)) - pl.col(ORIGIN) for end in (FIRST, LAST)]
        horizons = data.folds.table.select(ends[0].min().append(ends[1].max()).unique())
    return _range(horizons.to_series().sort()).removeprefix("from ")


def _range(ordered: pl.Series) -> str:
    ends = [time_text(end) for end in ordered.head(1).append(ordered[1:].tail(1))]
    return ("from " if len(ends) > 1 else "") + " to ".join(ends)
