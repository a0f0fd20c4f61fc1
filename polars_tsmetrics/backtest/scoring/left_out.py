"""Which rows are not behind a metric's average, and why."""

import itertools
from collections.abc import Sequence

import numpy as np
import polars as pl

from ..._expr.columns import as_list
from ..._util.arrays import Floats, Groups, quietly
from ...metrics.scaled import usable_scale
from ..column_names import ID, SIZE, WHY
from ..data.availability import all_of
from ..data.forecasts import Forecasts
from ..measures.measures import Measure
from ..statistics.grouping import MODEL, Grouping
from ..statistics.sufficient import SufficientStatistics
from ..statistics.tabulation import tabulate
from .ranking import own_contests
from .scores import Scores

NO_FOLD = "no fold for the series"
_SCHEMA = {
    MODEL: pl.String,
    "reason": pl.String,
    "rows": pl.Int64,
    "series": pl.Int64,
    "whole": pl.Int64,
}


@quietly
def left_out(
    data: Forecasts, measure: Measure, table: SufficientStatistics | None = None
) -> pl.DataFrame:
    """`reason`, `rows`, `series`, and how many of those series are lost `whole`."""
    table = table or tabulate(data, [measure, measure.loss], Grouping(), "series")
    component = measure.components[-1]
    is_common = data.options.common_rows
    names = list(data.models)
    scores = Scores(table, measure, None if is_common else own_contests(table))
    n_scored = scores.of_contestants(scores.components[-1].n_rows).max(axis=1)
    sizes = table.series.sum(table.column(SIZE))
    lines = []
    for contest, members in enumerate(scores.members):
        lost = {}
        if (n_scored[contest] < sizes).any():
            lost = _lacking(data, component, as_list(names[member] for member in members))
        lost["skipped by the metric"] = sizes - sum(lost.values()) - n_scored[contest]
        is_weighted = True if table.weights is None else ~np.isnan(table.weights)
        lost["no weight"] = n_scored[contest] * ~np.asarray(is_weighted)
        is_dropped = is_weighted & ~scores.counted[contest].any(axis=0)
        lost["no score for the series"] = n_scored[contest] * is_dropped
        # A series that is lost for several reasons counts under the one that cost it most rows.
        counts = np.array(list(lost.values()))
        main = np.where(counts.sum(axis=0) == sizes, counts.argmax(axis=0), -1)
        found = [
            (reason, int(rows.sum()), int((rows > 0).sum()), int((main == i).sum()))
            for i, (reason, rows) in enumerate(lost.items())
            if rows.any()
        ]
        found.sort(key=lambda line: (-line[1], line[0]))
        if data.summed and (dropped := data.summed.dropped) is not None:
            found += dropped.group_by(WHY).agg(pl.len(), pl.n_unique(ID), whole=0).sort(WHY).rows()
        if n := data.n_series_without_folds:
            found.append((NO_FOLD, 0, n, n))
        lines += [(names[members[0]], *line) for line in found]
    result = pl.DataFrame(lines, _SCHEMA, orient="row")
    return result.drop(MODEL) if is_common else result


def _lacking(data: Forecasts, component: Measure, among: Sequence[str]) -> dict[str, Floats]:
    """Per reason and series: the rows for which that is the first thing missing."""
    own = [columns for name in among if (columns := component.columns(data.models[name]))]
    actual = [data.roles.actual] if component.needs_actuals else []
    kind = _kind(component)
    inputs = {
        f"no {option}": value for option, value in component.options if isinstance(value, str)
    }

    rows = data.read([ID, *actual, *itertools.chain(*own), *inputs.values()])
    rows = rows.with_columns(
        usable_scale(name).alias(name) for name in as_list(inputs.get("no scale"))
    )
    has = np.array([all_of(rows, columns) for columns in own]).reshape(-1, len(rows))
    needs = {
        "no actual": all_of(rows, actual),
        f"no {kind}": has.any(axis=0),
        f"no {kind} from some model": has.all(axis=0),
        **{reason: all_of(rows, [name]) for reason, name in inputs.items()},
    }
    by_series = Groups.of(rows[ID].to_numpy())
    left = np.ones(len(rows), bool)
    lost = {}
    for reason, is_met in needs.items():
        lost[reason] = by_series.sum(left & ~is_met)
        left &= is_met
    return lost


def _kind(component: Measure) -> str:
    if component.level is not None:
        return "interval"
    if component.quantiles:
        return "quantiles"
    if not component.needs_actuals:
        return "earlier forecast"
    return "samples" if component.is_builtin and "samples" in component.metric.needs else "forecast"
