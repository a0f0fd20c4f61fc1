"""The one pass over the rows, which gives the sufficient statistics of every metric and model."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from ..._expr.columns import is_all_finite
from ..._util.arrays import Flags, Groups, blocks, changes
from ..column_names import CUTOFF, ID, KNOWN, LAST, NEXT, SIZE
from ..data.availability import present
from ..data.forecasts import Forecasts
from ..data.public_frames import with_history_columns
from ..ingest.frame_checks import require
from ..measures.measures import Measure
from .families import MetricFamily
from .grouping import GROUP, Grouping, factorize
from .sufficient import N_ACTUALS, N_WEIGHTS, WEIGHT, SufficientStatistics

# What cells are kept apart by: `by` alone, also the series, also the fold, or everything.
Detail: TypeAlias = Literal["group", "series", "fold", "row"]
# Groups are scored a few at a time where their cells would hold more scores than this.
MOST_SCORES = 6_000_000


def by_groups(
    data: Forecasts,
    measures: Sequence[Measure],
    grouping: Grouping,
    detail: Detail,
    answer: Callable[[SufficientStatistics], pl.DataFrame],
) -> pl.DataFrame:
    """The answer for every group, in bounded memory. It must treat each group on its own."""
    codes = grouping.of_rows
    n_groups = len(grouping.keys)
    n_cells = min(len(data.rows), n_groups * len(data.folds))
    n_turns = min(n_groups, n_cells * len(data.models) * len(measures) // MOST_SCORES)
    if codes is None or n_turns < 2:
        return answer(tabulate(data, measures, grouping, detail))

    # The forecast from the cutoff before lies in another row, and so perhaps in another turn.
    read = {
        name for m in measures for model in data.models.values() for name in m.columns(model) or ()
    }
    if earlier := [model.before for model in data.models.values() if model.before in read]:
        data = data.with_columns(data.read(earlier).get_columns())

    answers = []
    for groups in blocks(n_groups, n_groups // n_turns):
        keep = (codes >= groups.start) & (codes < groups.stop)
        own = Grouping(grouping.keys[groups], of_rows=codes[keep] - groups.start)
        answers.append(answer(tabulate(data.filter(keep), measures, own, detail)))
    return pl.concat(answers)


def tabulate(
    data: Forecasts, measures: Sequence[Measure], grouping: Grouping, detail: Detail
) -> SufficientStatistics:
    components = {part.key: part for measure in measures for part in measure.components}.values()
    if any(part.needs_actuals for part in components):
        require(data.schema, data.roles.actual, "actual")
    data = with_history_columns(data, (name for part in components for name in part.reads()))

    # Metrics that read the same columns of each model are computed in one query.
    alike = defaultdict(list)
    for part in components:
        columns = tuple(tuple(part.columns(model) or ()) for model in data.models.values())
        alike[columns].append(part)
    families = [MetricFamily(data, members, columns) for columns, members in alike.items()]

    presence = [family.present for family in families if family.present is not None]
    cells = _find_cells(data, grouping, detail, presence)
    metrics = {key: own for family in families for key, own in family.statistics(cells).items()}
    described = _describe_cells(data, grouping, detail, cells)
    return SufficientStatistics(list(data.models), data.options, metrics, described, grouping.keys)


def _find_cells(data: Forecasts, grouping: Grouping, detail: Detail, has: list[Flags]) -> Groups:
    """The rows of each cell. `has` tells which models have each row."""
    starts_cell = np.arange(len(data.folds)) == 0
    if grouping.of_folds is not None:
        starts_cell |= changes(grouping.of_folds)
    if detail != "group":
        starts_cell |= changes(data.folds[ID].to_numpy()) | (detail == "fold")

    row_keys = []
    if detail == "row":
        row_keys.append(np.arange(len(data.rows)))
    if grouping.of_rows is not None:
        row_keys.append(grouping.of_rows)
    if has:
        patterns = np.packbits(np.concatenate(has), axis=0).T
        row_keys.append(factorize(pl.DataFrame(patterns))[1])
    if row_keys:
        return Groups.of(data.by_fold.broadcast(np.cumsum(starts_cell)), *row_keys)
    return Groups(np.append(data.by_fold.firsts[starts_cell], len(data.rows)))


def _describe_cells(
    data: Forecasts, grouping: Grouping, detail: Detail, cells: Groups
) -> pl.DataFrame:
    """As `SufficientStatistics.cells`."""
    fold = np.searchsorted(data.by_fold.bounds, cells.firsts, "right") - 1
    group = np.zeros(len(cells), np.uint32)
    if grouping.of_rows is not None:
        group = grouping.of_rows[cells.firsts]
    elif grouping.of_folds is not None:
        group = grouping.of_folds[fold]
    n_actuals = cells.sizes
    if data.roles.actual in data.rows and not is_all_finite(data.rows[data.roles.actual]):
        n_actuals = cells.sum(present(data.rows[data.roles.actual])).astype(np.int64)
    ids = data.folds[ID].to_numpy()[fold]
    columns = {GROUP: group, ID: ids, SIZE: cells.sizes, N_ACTUALS: n_actuals}
    if data.options.weight is not None:
        weights = data.numbers(data.options.weight)
        columns[WEIGHT] = cells.sum(np.nan_to_num(weights))
        columns[N_WEIGHTS] = cells.sum(~np.isnan(weights))
    table = pl.DataFrame(columns)
    if detail not in ("fold", "row"):
        return table
    dtype = data.calendar.dtype
    first_unknown = data.calendar.time_at(pl.col(KNOWN) + 1).cast(dtype).alias(NEXT)
    last_rows = cells.max(np.arange(len(data.rows)))
    last = data.rows[data.roles.time].gather(last_rows).cast(dtype).alias(LAST)
    return table.hstack([*data.folds.select(CUTOFF, first_unknown)[fold], last])
