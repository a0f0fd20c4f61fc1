"""Whether a model has become worse or more biased than it was, or has stopped forecasting."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from ..._expr.columns import Names, selected
from ..._expr.view import CATALOGUE
from ..._util.arguments import margin_share
from ..._util.arrays import Floats, Groups, Integers, quietly
from ..data.availability import present
from ..data.forecasts import Forecasts
from ..ingest.frame_checks import require
from ..measures.defaults import one_measure
from ..measures.measures import Measure
from ..measures.metric_names import MetricsArgument
from ..scoring.ranking import as_column
from ..statistics.grouping import GROUP, MODEL, ByArgument, Grouping, with_keys
from ..statistics.row_terms import RowTerms
from .alarms import FEWEST_PERIODS, LONGEST_WINDOW, WEEK, Kind, find_rises
from .due import Due
from .streams import Cells, Streams, sum_sides

_BIAS = Measure("bias", CATALOGUE["bias"])
_MAE = Measure("mae", CATALOGUE["mae"])
# A group that has been silent for more of its periods than this has ended.
_LONGEST_SILENCE = 7
USUAL_MARGIN = 0.2


def drift(
    data: Forecasts, metric: MetricsArgument | None, by: ByArgument, models: Names, margin: float
) -> pl.DataFrame:
    measure = one_measure(data, metric)
    usual = [name for name, model in data.models.items() if measure.columns(model)]
    names = usual if models is None else selected(models, data.models)
    watch = Watch(data, Grouping.of(data, by), margin_share(margin))
    return watch.alarms(measure, names)


def _kinds(data: Forecasts, measure: Measure, model: str) -> dict[Kind, Measure]:
    if data.model(model).forecast is None:
        return {"error": measure}
    return {"error": measure, "bias": _BIAS}


class Watch:
    """The groups of one backtest. Without `beyond_targets`, no forecast is due after the last."""

    @quietly
    def __init__(
        self, data: Forecasts, grouping: Grouping, margin: float, *, beyond_targets: bool = True
    ) -> None:
        require(data.schema, data.roles.actual, "actual")
        self._keys = grouping.keys
        self._data = data
        self._margin = margin
        self._cells = Cells.of_backtest(data, grouping)
        has_actual = self._cells.rows.max(present(data.rows[data.roles.actual]))
        self._latest = self._cells.period[has_actual].max(initial=0)
        self._due = Due(data, grouping, beyond_targets=beyond_targets)

    @property
    def periods(self) -> pl.Series:
        """The first time of each."""
        return self._cells.starts

    @quietly
    def alarms(self, measure: Measure, models: Sequence[str]) -> pl.DataFrame:
        """The result of `Backtest.drift`."""
        measure.require_direction()
        tables = []
        for model in models:
            for kind, own in _kinds(self._data, measure, model).items():
                tables.append(self._errors(model, kind, own))
            tables += self._missing(model, measure)
        table = pl.concat(tables).sort(
            "alarm",
            "cost",
            GROUP,
            descending=[True, True, False],
            nulls_last=True,
            maintain_order=True,
        )
        return with_keys(
            self._keys, table[GROUP].to_numpy(), table.drop(GROUP, "cost").get_columns()
        )

    def _errors(self, model: str, kind: Kind, measure: Measure) -> pl.DataFrame:
        streams = self._streams(self._data, model, measure)
        values = streams.scores()
        if kind == "error":
            values = measure.distance(values)

        def volumes() -> Floats:
            if kind == "error":
                return self._volumes(streams, model, measure)
            # The mean error of fewer rows swings more, as does that of larger actuals.
            return np.asarray(self._volumes(streams, model, _MAE) / np.sqrt(streams.totals[0]))

        alarm, since = self._judge(values, volumes, streams.group, streams.period, kind)
        totals = streams.sides(since)
        scores = np.where(totals[0] > 0, streams.formula.scores(totals), np.nan)
        sizes = np.abs(scores)
        if kind == "error" and alarm.any() and self._data.models[model].forecast:
            # In the actual's units, as a bias is, so that the two kinds can be ranked together.
            n_rows, total = self._streams(self._data, model, _MAE).sides(since)
            sizes = total / n_rows
        cost = (sizes[1] - sizes[0]) * totals[0][1]
        return _lines(model, kind, alarm, self._cells.starts.gather(since), scores, cost)

    def _volumes(self, streams: Streams, model: str, measure: Measure) -> Floats:
        """The error of forecasting 0. It grows with the actuals just as far as the metric does."""
        data = self._data
        if measure.metric.better != "lower" or not measure.needs_actuals:
            return np.ones(len(streams.group))
        columns = data.read(measure.columns(data.models[model]) or ())
        nothing = data.with_columns([values * 0 for values in columns])
        zeros = self._streams(nothing, model, measure)
        volumes = np.full(len(self._cells.group), np.nan)
        volumes[zeros.cells] = zeros.scores()
        return np.asarray(volumes[streams.cells])

    def _missing(self, model: str, measure: Measure) -> list[pl.DataFrame]:
        """The groups in which a rising share of the actuals has no forecast."""
        if (found := self._due.lacking(measure.columns(self._data.models[model]) or [])) is None:
            return []
        cells, lacking = found
        counts = [cells.rows.sum(lacking), cells.rows.sizes]
        shares = counts[0] / counts[1]
        alarm, since = self._judge(
            shares, lambda: np.ones(len(shares)), cells.group, cells.period, "missing"
        )
        n_lacking, n_due = sum_sides(counts, cells.group, cells.period, since)
        starts = cells.starts.gather(since).cast(self._cells.starts.dtype)
        return [_lines(model, "missing", alarm, starts, n_lacking / n_due, np.inf).filter("alarm")]

    def _streams(self, data: Forecasts, model: str, measure: Measure) -> Streams:
        terms = RowTerms.of(data, measure, model)
        if not terms.formula.is_additive:
            raise ValueError(
                f'{measure.name} has no value for a single period. Watch an error, such as "mae".'
            )
        return Streams.of(terms, self._cells)

    def _judge(
        self,
        values: Floats,
        volumes: Callable[[], Floats],
        group: Integers,
        period: Integers,
        kind: Kind,
    ) -> tuple[pl.Series, Integers]:
        """For each group: its alarm, and the first period of the rise or else of the last week."""
        alarm = pl.repeat(None, len(self._keys), dtype=pl.Boolean, eager=True)
        since = np.zeros(len(self._keys), int)
        cells = np.flatnonzero(~np.isnan(values))
        groups = Groups.of(group[cells])
        first = period[cells[groups.firsts]]
        last = period[cells[groups.bounds[1:] - 1]]
        latest = period.max() if kind == "missing" else self._latest
        has_ended = latest - last > _LONGEST_SILENCE * (last - first + 1) / groups.sizes
        can_judge = (groups.sizes >= FEWEST_PERIODS) & ~has_ended
        if not can_judge.any():
            return alarm, since
        ends = groups.bounds[1:][can_judge] - 1
        sizes = groups.sizes[can_judge]
        age = np.arange(min(sizes.max(), 2 * LONGEST_WINDOW))
        recent = cells.take(ends[:, None] - age, mode="clip")
        streams = np.where(age < sizes[:, None], values[recent], np.nan)
        # Growing actuals can only excuse a rise, so their volumes are needed only if there is one.
        lengths = find_rises(streams, np.ones(streams.shape), kind, self._margin)
        if (has_risen := lengths > 0).any():
            own = volumes()[recent[has_risen]]
            lengths[has_risen] = find_rises(streams[has_risen], own, kind, self._margin)
        judged = group[cells[ends]]
        since[judged] = period[cells[ends + 1 - np.where(lengths > 0, lengths, WEEK)]]
        return alarm.scatter(judged, pl.Series(lengths > 0)), since


def _lines(
    model: str, kind: Kind, alarm: pl.Series, since: pl.Series, scores: Floats, cost: Floats | float
) -> pl.DataFrame:
    """A line per group. `scores` has those before and after the time `since`."""
    before, after = np.where(alarm.is_null(), np.nan, scores)
    return pl.select(
        pl.int_range(len(alarm)).alias(GROUP),
        pl.lit(model).alias(MODEL),
        kind=pl.lit(kind),
        alarm=alarm,
        since=pl.when(alarm).then(since),
        before=as_column("", before),
        after=as_column("", after),
        cost=pl.Series(np.where(alarm.fill_null(False), cost, 0)),
    )


@quietly
def windowed(
    data: Forecasts, measure: Measure, model: str, grouping: Grouping, group: int
) -> pl.DataFrame:
    """One group's `TIME`, and the `value` of each `kind` over the last 7 periods up to it."""
    cells = Cells.of_backtest(data, grouping)
    lines = []
    for kind, own in _kinds(data, measure, model).items():
        streams = Streams.of(RowTerms.of(data, own, model), cells)
        is_ours = streams.group == group
        if is_ours.sum() < WEEK:
            raise ValueError(
                f"the drift chart needs {WEEK} periods, and this group has only {is_ours.sum()}. "
                "Use a longer backtest."
            )
        totals = [sliding_window_view(v[is_ours], WEEK).sum(axis=1) for v in streams.totals]
        times = cells.starts.gather(streams.period[is_ours][WEEK - 1 :])
        values = as_column("value", streams.formula.scores(totals))
        lines.append(pl.select(times, values, kind=pl.lit(kind)))
    return pl.concat(lines)
