"""What was understood of a caller's data, in words."""

import math
from collections.abc import Iterable

import polars as pl

from ..._util.words import counted, listed, time_text
from ..column_names import CUTOFF, FIRST, HORIZON, ID, LAST, ORIGIN, SCALE, TIME, TRIMMED, WHY, Y
from ..data.forecasts import Forecasts, Summed
from ..data.models import MEDIAN, Model, exact

_ORIGINS = {
    "cutoff": "",
    "issued": ", each the step before its forecast was issued",
    "horizon": ", worked out from the horizon",
    "fold": ", each the step before its fold",
    None: ", taken as the step before the first forecast",
}


def size_of(data: Forecasts) -> str:
    return f"{counted(data.n_series, 'series')}, {counted(len(data.rows), 'row')}"


def understood(data: Forecasts) -> dict[str, str]:
    """A line per topic."""
    kinds: dict[str, list[str]] = {}
    for name, model in data.models.items():
        kinds.setdefault(_kind(model), []).append(name)
    facts = {"Models": "; ".join(f"{listed(names)} ({kind})" for kind, names in kinds.items())}
    if aside := [
        *data.set_aside,
        *(n for n, (role, _) in data.reshaped.items() if role == "set aside"),
    ]:
        facts["Set aside"] = f"{listed(aside)}: not scored"
    if data.options.baseline is not None:
        facts["Baseline"] = data.options.baseline
    facts |= {"Step": str(data.calendar), "Cutoffs": _cutoffs(data)}
    if data.has_horizons:
        facts["Horizons"] = _horizons(data)
    if n := data.n_series_without_folds:
        facts["No fold"] = f"{counted(n, 'series')} of the history"
    if pending := _intervals_to_come(data):
        facts["Intervals"] = "; ".join(pending)
    summed = data.summed or Summed()
    if summed.block:
        block = counted(summed.block, "step")
        facts["Blocks"] = f"sums of {block} from each cutoff, dated by their last"
    if summed.dropped is not None and len(summed.dropped):
        counts = summed.dropped.group_by(WHY).len().sort(WHY).rows()
        facts["Dropped"] = "; ".join(f"{counted(n, 'sum')} with {why}" for why, n in counts)
    if data.steps_are_unclear is not None:
        facts["Unclear"] = data.steps_are_unclear
    if (history := data.history) is None:
        return facts | {"History": "none"}
    times = history.spans[FIRST].append(history.spans[LAST])
    if history.uncut_rows is not None:
        times = history.uncut_rows[TIME]
    facts["History"] = _range(times.bottom_k(1).append(times.top_k(1)).unique().sort()) or "empty"
    if without := data.n_series + data.n_series_without_folds - len(history.spans):
        facts["History"] += f"; none for {counted(without, 'series')}"
    facts["Gaps"] = "none" if data.gaps != "skip" else "skipped: lags and horizons count rows"
    if history.n_absent.any() and data.gaps != "skip" and not summed.block:
        facts["Gaps"] = f"{100 * history.fraction_absent:.3g}% of the history's steps have no row"
        if data.steps_are_unclear is None:
            facts["Gaps"] += ": read as 0" if data.gaps == "zero" else ": read as missing"
    if data.summed and (n_null := history.rows[Y].null_count()):
        facts["History"] += f"; {counted(n_null, 'sum')} null for lack of a part"
    seasons = data.seasons.steps.gather(data.folds[ID]).unique().sort() // (summed.block or 1)
    facts["Season"] = _by_series(counted(n, "block" if summed.block else "step") for n in seasons)
    facts["Season"] = data.seasons.period or facts["Season"]
    if not data.knows_origins and data.reference is None:
        facts["Direction"] = "left out, as no origin is given: pass horizon=1 or first_horizon=1"
    if n := data.folds.filter(TRIMMED)[ID].n_unique():
        facts["Trimmed"] = f"the leading zeros of {counted(n, 'series')}, for scales"
    return facts


def _intervals_to_come(data: Forecasts) -> list[str]:
    """The learnt quantiles that lack rows, as too few errors were known at their cutoffs."""
    pending = []
    for name, model in data.models.items():
        if not model.lineage.has_learnt_quantiles or not model.quantiles:
            continue
        # The outermost quantile needs the most errors.
        p = max(model.quantiles, key=lambda p: abs(p - MEDIAN))
        point, outer = data.read([model.forecast or "", model.quantiles[p]])
        if n := point.count() - outer.count():
            tail = min(p, 1 - p)
            what = f"{p:g} quantile"
            if exact(1 - p) in model.quantiles:
                what = f"{100 - 200 * tail:g}% interval"
            pending.append(
                f"{name} has no {what} in its first folds ({n:,} of "
                f"{counted(point.count(), 'row')}), because that needs "
                f"{math.ceil(exact(1 / tail - 1))} past errors"
            )
    if pending and data.history is not None and data.per_fold(SCALE).has_nulls():
        pending.append("a series without a scale needs that many errors of its own")
    return pending


def _kind(model: Model) -> str:
    kinds = ["point"] if model.point is not None else []
    levels = [f"{level:g}%" for level in model.levels]
    if levels and len(levels) <= 3 and len(model.quantiles) <= 2 * len(levels) + 1:
        if MEDIAN in model.quantiles:
            kinds.append("median")
        kinds.append(f"{listed(levels)} {'intervals' if len(levels) > 1 else 'interval'}")
    elif model.quantiles:
        kinds.append(counted(len(model.quantiles), "quantile"))
    if model.samples:
        kinds.append("samples")
    return ", ".join(kinds)


def _by_series(words: Iterable[str]) -> str:
    options = list(words)
    return options[0] if len(options) == 1 else f"{listed(options, 'or')}, by series"


def _cutoffs(data: Forecasts) -> str:
    cutoffs = data.folds[CUTOFF].drop_nulls().unique().sort()
    if cutoffs.is_empty():
        return "one per series"
    count = "one per series" if data.has_one_fold_per_series else f"{len(cutoffs):,}"
    shown = _range(cutoffs) if len(cutoffs) == 1 else f"{count}, {_range(cutoffs)}"
    if (lead := data.roles.first_horizon) is not None:
        return f"{shown}, with the first target at horizon {lead}"
    return shown + _ORIGINS[data.roles.fold_kind]


def _horizons(data: Forecasts) -> str:
    if HORIZON in data.schema:
        horizons = data.read([HORIZON]).drop_nulls().unique()
    else:
        ends = [data.calendar.position(pl.col(end)) - pl.col(ORIGIN) for end in (FIRST, LAST)]
        horizons = data.folds.select(ends[0].min().append(ends[1].max()).unique())
    return _range(horizons.to_series().sort()).removeprefix("from ")


def _range(ordered: pl.Series) -> str:
    ends = [time_text(end) for end in ordered.head(1).append(ordered[1:].tail(1))]
    return ("from " if len(ends) > 1 else "") + " to ".join(ends)
