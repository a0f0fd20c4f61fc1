"""Whether a model has become worse or more biased than it was."""

from dataclasses import replace

import numpy as np
import polars as pl

from .._arrays import Floats, Groups, Integers, quietly
from .._calendar.columns import TIME
from .._data.availability import present
from .._data.forecasts import Forecasts
from .._expr.columns import Names, is_all_finite, selected
from .._expr.view import CATALOGUE
from .._scoring.defaults import one_measure
from .._scoring.formulas import Formula
from .._scoring.grouping import GROUP, MODEL, ByArgument, Grouping, with_keys
from .._scoring.measures import Measure
from .._scoring.names import MetricsArgument
from .._scoring.ranking import require_ranking
from .._scoring.row_terms import RowTerms
from .alarms import find_shifts, onsets
from .streams import Periods, PeriodStatistics, SeriesPeriods

_BIAS = Measure("bias", CATALOGUE["bias"])
_MAE = Measure("mae", CATALOGUE["mae"])
# A group that has been silent for more of its periods than this has ended.
_LONGEST_SILENCE = 7


@quietly
def drift(
    data: Forecasts,
    metric: MetricsArgument | None,
    by: ByArgument,
    models: Names,
) -> pl.DataFrame:
    measure = one_measure(data, metric)
    grouping = Grouping.of(data, by)
    require_ranking(data, measure)
    periods = Periods.of(data)
    cells = SeriesPeriods.of(data, grouping, periods)
    n_groups = len(grouping.keys)

    def of_model(model: str) -> pl.DataFrame:
        kinds = _kinds(data, measure, model).items()
        return pl.concat(_of_kind(data, model, *kind, cells, periods, n_groups) for kind in kinds)

    usual = [name for name, model in data.models.items() if measure.columns(model)]
    table = pl.concat(map(of_model, usual if models is None else selected(models, data.models)))
    table = table.sort(
        "alarm", "cost", GROUP, descending=[True, True, False], nulls_last=True, maintain_order=True
    )
    return with_keys(
        grouping.keys, table[GROUP].to_numpy(), table.drop(GROUP, "cost").get_columns()
    )


def _kinds(data: Forecasts, measure: Measure, model: str) -> dict[str, Measure]:
    return {"error": measure, **({"bias": _BIAS} if data.model(model).forecast else {})}


def _of_kind(
    data: Forecasts,
    model: str,
    kind: str,
    measure: Measure,
    cells: SeriesPeriods,
    periods: Periods,
    n_groups: int,
) -> pl.DataFrame:
    shown = PeriodStatistics.of(RowTerms.of(data, measure, model), cells)
    # A ratio may be undefined in one period of one series, where its loss is not.
    watched = (
        shown
        if measure.loss is measure
        else PeriodStatistics.of(RowTerms.of(data, measure.loss, model), cells)
    )
    strength = np.full(n_groups, np.nan)
    since = np.zeros(n_groups, np.int64)
    if not watched.formula.is_additive:
        raise ValueError(
            f'{measure.name} has no value for a single period. Watch an error, such as "mae".'
        )
    if len(watched.period):
        values = watched.formula.scores(watched.values)
        if kind == "error":
            # The root of an absolute error is nearly normal.
            distances = measure.loss.distance(values)
            values = np.sign(distances) * np.abs(distances) ** (
                0.25 if measure.loss.metric.name in ("mse", "msse") else 0.5
            )
        values, groups, numbers, period = watched.stream(values)
        strength[numbers], since[numbers] = _judge(
            values, groups, period, periods, rises_only=kind == "error"
        )
        first = period[groups.firsts].astype(int)
        last = period[groups.bounds[1:] - 1].astype(int)
        silence = max(last.max(), _latest_period(data, model, watched.formula, cells)) - last
        strength[numbers[silence > _LONGEST_SILENCE * (last - first + 1) / groups.sizes]] = np.nan
    totals = shown.sides(since)
    before, after = np.where(
        (totals[0] > 0) & ~np.isnan(strength), shown.formula.scores(totals), np.nan
    )
    is_alarm = (
        strength > 1
        if kind == "error"
        else (np.abs(strength) > 1) & (np.abs(after) > np.abs(before))
    )
    cost = np.abs(after) - np.abs(before)
    if (
        kind == "error"
        and measure.metric.name != "mae"
        and is_alarm.any()
        and data.models[model].forecast
    ):
        # In the actual's units, as a bias is, so that the two kinds can be ranked together.
        sums = PeriodStatistics.of(RowTerms.of(data, _MAE, model), cells).sides(since)
        cost = np.diff(sums[1] / sums[0], axis=0)[0]
    alarms = pl.Series(is_alarm).set(pl.Series(np.isnan(strength)), None)
    columns = {
        GROUP: np.arange(n_groups),
        MODEL: model,
        "kind": kind,
        "alarm": alarms,
        "since": periods.starts.gather(since),
    }
    table = pl.DataFrame(
        {
            **columns,
            "before": before,
            "after": after,
            "cost": np.where(is_alarm, cost * totals[0][1], 0),
        },
        nan_to_null=True,
    )
    return table.with_columns(pl.when("alarm").then("since").alias("since"))


def _latest_period(data: Forecasts, model: str, formula: Formula, cells: SeriesPeriods) -> int:
    """The last that has its actuals, if the model may have stopped before it; else 0."""
    if all(map(is_all_finite, data.read(data.models[model].columns))):
        return 0
    has_actual = present(data.read([data.roles.actual]).to_series()).astype(np.float64)
    counts = RowTerms(replace(formula, statistics=formula.statistics[:1]), [has_actual])
    return int(PeriodStatistics.of(counts, cells).period.max())


def _judge(
    values: Floats, groups: Groups, period: Integers, periods: Periods, *, rises_only: bool
) -> tuple[Floats, Integers]:
    """Per group: the strength of a shift, and the period from which it is measured."""
    width = int(groups.sizes.max())
    ends = groups.bounds[1:]
    if len(values) == width * len(groups):
        streams = values.reshape(len(groups), width)
    else:
        streams = np.full((len(groups), width), np.nan)
        streams[np.arange(width) >= width - groups.sizes[:, None]] = values
    if not np.isfinite(streams.sum()):
        # An infinite error counts as the largest of its stream, many times over.
        largest = 1e3 * np.where(np.isfinite(streams), np.abs(streams), 0).max(
            axis=1, keepdims=True
        )
        streams = streams.clip(-largest, largest)
    shifts = find_shifts(streams, periods.per_year, rises_only=rises_only)
    lengths = np.minimum(shifts.window, groups.sizes)
    is_shifted = np.abs(shifts.strength) > 1
    if is_shifted.any():
        lengths[is_shifted] = onsets(streams[is_shifted], np.sign(shifts.strength[is_shifted]))
    return shifts.strength, period[ends - lengths]


@quietly
def windowed(
    data: Forecasts, measure: Measure, model: str, grouping: Grouping, group: int, size: int
) -> pl.DataFrame:
    """One group's `TIME`, and its `error` and `bias` over the last `size` periods up to each."""
    periods = Periods.of(data)
    cells = SeriesPeriods.of(data, grouping, periods)
    columns = []
    for kind, own in _kinds(data, measure, model).items():
        watch = PeriodStatistics.of(RowTerms.of(data, own, model), cells)
        keep = watch.group == group
        by_period = Groups.of(watch.period[keep])
        totals = watch.formula.merge([values[keep] for values in watch.values], by_period)
        n = max(len(by_period) - size + 1, 0)
        places = (np.arange(n)[:, None] + np.arange(size)).ravel()
        scores = (
            watch.formula.scores(
                watch.formula.merge(
                    [own[places] for own in totals], Groups.of_sizes(np.full(n, size))
                )
            )
            if n
            else np.zeros(0)
        )
        times = periods.starts.gather(watch.period[keep][by_period.firsts][size - 1 :])
        columns.append(
            pl.DataFrame({TIME: times, "value": scores}, nan_to_null=True).with_columns(
                kind=pl.lit(kind)
            )
        )
    return pl.concat(columns)
