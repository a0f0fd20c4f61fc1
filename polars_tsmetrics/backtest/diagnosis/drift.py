"""Whether a model has become worse or more biased than it was, or has stopped forecasting."""

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from ..._expr.columns import Names, selected
from ..._expr.view import CATALOGUE
from ..._util.arrays import Floats, Groups, Integers, quietly
from ..column_names import TIME
from ..data.availability import present
from ..data.forecasts import Forecasts
from ..ingest.frame_checks import require
from ..measures.defaults import one_measure
from ..measures.measures import Measure
from ..measures.metric_names import MetricsArgument
from ..scoring.ranking import as_column
from ..statistics.grouping import GROUP, MODEL, ByArgument, Grouping, with_keys
from ..statistics.row_terms import RowTerms
from .alarms import LONGEST_WINDOW, find_shifts
from .streams import LACKING, Cells, Streams, lapses, rows_due, sum_sides

_BIAS = Measure("bias", CATALOGUE["bias"])
_MAE = Measure("mae", CATALOGUE["mae"])
# A group that has been silent for more of its periods than this has ended.
_LONGEST_SILENCE = 7


@quietly
def drift(
    data: Forecasts, metric: MetricsArgument | None, by: ByArgument, models: Names
) -> pl.DataFrame:
    require(data.schema, data.roles.actual, "actual")
    measure = one_measure(data, metric)
    measure.require_direction()
    watch = _Watch(data, Grouping.of(data, by))
    usual = [name for name, model in data.models.items() if measure.columns(model)]
    tables = []
    for model in usual if models is None else selected(models, data.models):
        for kind, own in _kinds(data, measure, model).items():
            tables.append(watch.errors(model, kind, own))
        tables += watch.missing(model, measure)
    table = pl.concat(tables).sort(
        "alarm", "cost", GROUP, descending=[True, True, False], nulls_last=True, maintain_order=True
    )
    return with_keys(watch.keys, table[GROUP].to_numpy(), table.drop(GROUP, "cost").get_columns())


def _kinds(data: Forecasts, measure: Measure, model: str) -> dict[str, Measure]:
    if data.model(model).forecast is None:
        return {"error": measure}
    return {"error": measure, "bias": _BIAS}


class _Watch:
    """The groups of one backtest. Each method gives a model's lines of the result."""

    def __init__(self, data: Forecasts, grouping: Grouping) -> None:
        self.keys = grouping.keys
        self._data = data
        self._grouping = grouping
        self._cells = Cells.of_backtest(data, grouping)
        has_actual = self._cells.rows.max(present(data.rows[data.roles.actual]))
        self._latest = self._cells.period[has_actual].max(initial=0)
        self._lapses = lapses(data, grouping).with_columns(pl.lit(True).alias(LACKING))

    def errors(self, model: str, kind: str, measure: Measure) -> pl.DataFrame:
        streams = self._streams(model, measure)
        values = streams.scores()
        if kind == "error":
            values = measure.distance(values)
        strength, since = self._judge(values, streams.group, streams.period, kind)
        totals = streams.sides(since)
        scores = np.where(totals[0] > 0, streams.formula.scores(totals), np.nan)
        sizes = np.abs(scores)
        if kind == "error" and (strength > 1).any() and self._data.models[model].forecast:
            # In the actual's units, as a bias is, so that the two kinds can be ranked together.
            n_rows, total = self._streams(model, _MAE).sides(since)
            sizes = total / n_rows
        cost = (sizes[1] - sizes[0]) * totals[0][1]
        return _lines(model, kind, strength, self._cells.starts.gather(since), scores, cost)

    def missing(self, model: str, measure: Measure) -> list[pl.DataFrame]:
        """The groups in which a rising share of the actuals has no forecast."""
        columns = measure.columns(self._data.models[model]) or []
        due = pl.concat([rows_due(self._data, self._grouping, columns), self._lapses])
        if not due[LACKING].any():
            return []
        cells = Cells.of(due[GROUP].to_numpy(), due[TIME])
        n_lacking = cells.rows.sum(due[LACKING].to_numpy())
        shares = n_lacking / cells.rows.sizes
        strength, since = self._judge(shares, cells.group, cells.period, "missing")
        lacking, n_due = sum_sides([n_lacking, cells.rows.sizes], cells.group, cells.period, since)
        starts = cells.starts.gather(since).cast(self._cells.starts.dtype)
        return [_lines(model, "missing", strength, starts, lacking / n_due, np.inf).filter("alarm")]

    def _streams(self, model: str, measure: Measure) -> Streams:
        terms = RowTerms.of(self._data, measure, model)
        if not terms.formula.is_additive:
            raise ValueError(
                f'{measure.name} has no value for a single period. Watch an error, such as "mae".'
            )
        return Streams.of(terms, self._cells)

    def _judge(
        self, values: Floats, group: Integers, period: Integers, kind: str
    ) -> tuple[Floats, Integers]:
        """For each group: the strength of a shift, and the period in which that began."""
        strength = np.full(len(self.keys), np.nan)
        since = np.zeros(len(self.keys), int)
        has_value = ~np.isnan(values)
        values = values[has_value]
        group = group[has_value]
        period = period[has_value]
        if len(values) == 0:
            return strength, since
        groups = Groups.of(group)
        ends = groups.bounds[1:]
        # A row per group, with its latest values at the right.
        back = np.arange(min(groups.sizes.max(), 2 * LONGEST_WINDOW), 0, -1)
        recent = values.take(ends[:, None] - back, mode="clip")
        shifts = find_shifts(
            np.where(back <= groups.sizes[:, None], recent, np.nan), is_bias=kind == "bias"
        )
        last = period[ends - 1]
        spacing = (last - period[groups.firsts] + 1) / groups.sizes
        latest = period.max() if kind == "missing" else self._latest
        has_ended = latest - last > _LONGEST_SILENCE * spacing
        strength[group[groups.firsts]] = np.where(has_ended, np.nan, shifts.strength)
        since[group[groups.firsts]] = period[ends - np.minimum(shifts.length, groups.sizes)]
        return strength, since


def _lines(
    model: str, kind: str, strength: Floats, since: pl.Series, scores: Floats, cost: Floats | float
) -> pl.DataFrame:
    """A line per group. `scores` has those before and after the time `since`."""
    before, after = np.where(np.isnan(strength), np.nan, scores)
    alarm = as_column("alarm", strength) > 1
    return pl.select(
        pl.int_range(len(strength)).alias(GROUP),
        pl.lit(model).alias(MODEL),
        kind=pl.lit(kind),
        alarm=alarm,
        since=pl.when(alarm).then(since),
        before=as_column("", before),
        after=as_column("", after),
        cost=pl.Series(np.where(strength > 1, cost, 0)),
    )


@quietly
def windowed(
    data: Forecasts, measure: Measure, model: str, grouping: Grouping, group: int, size: int
) -> pl.DataFrame:
    """One group's `TIME`, and the `value` of each `kind` over the last `size` periods up to it."""
    cells = Cells.of_backtest(data, grouping)
    lines = []
    for kind, own in _kinds(data, measure, model).items():
        streams = Streams.of(RowTerms.of(data, own, model), cells)
        is_ours = streams.group == group
        if is_ours.sum() < size:
            raise ValueError(
                f"the drift chart needs {size} periods, and this group has only {is_ours.sum()}. "
                "Use a longer backtest."
            )
        totals = [sliding_window_view(v[is_ours], size).sum(axis=1) for v in streams.totals]
        times = cells.starts.gather(streams.period[is_ours][size - 1 :])
        values = as_column("value", streams.formula.scores(totals))
        lines.append(pl.select(times, values, kind=pl.lit(kind)))
    return pl.concat(lines)
