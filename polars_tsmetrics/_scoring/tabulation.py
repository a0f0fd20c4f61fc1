"""The one pass over the rows, which gives the sufficient statistics of every metric and model."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from .._arrays import Flags, Groups, blocks, changes, in_threads
from .._calendar.columns import ID, LAST, SIZE
from .._data.availability import present
from .._data.columns import CUTOFF, KNOWN, NEXT
from .._data.forecasts import Forecasts
from .._data.frames import with_history_columns
from .._data.panel import Batch
from .._expr.columns import as_list
from .._ingest.frames import require
from .families import MetricFamily, Stacks
from .grouping import GROUP, Grouping, factorize
from .measures import Measure
from .statistics import N_ACTUALS, N_WEIGHTS, WEIGHT, MetricStatistics, SufficientStatistics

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
    codes, n_groups = grouping.of_rows, len(grouping.keys)
    n_cells = min(len(data.rows), n_groups * len(data.folds.table))
    n_turns = min(n_groups, n_cells * len(data.models) * len(measures) // MOST_SCORES)
    if codes is None or n_turns < 2:
        return answer(tabulate(data, measures, grouping, detail))

    # The forecast from the cutoff before lies in another row, and so perhaps in another turn.
    read = {
        name for m in measures for model in data.models.values() for name in m.columns(model) or ()
    }
    if earlier := [model.before for model in data.models.values() if model.before in read]:
        data = data.with_columns(data.read(earlier).get_columns())

    def turn(groups: slice) -> pl.DataFrame:
        rows = np.flatnonzero((codes >= groups.start) & (codes < groups.stop))
        sizes = np.diff(np.searchsorted(rows, data.rows.by_run.bounds))
        # Folds without a row in these groups stay, empty: that saves rebuilding their table.
        some = data.rows.take(rows, data.rows.runs.with_columns(pl.Series(SIZE, sizes)))
        own = Grouping(grouping.keys[groups], of_rows=codes[rows] - groups.start)
        return answer(tabulate(replace(data, rows=some), measures, own, detail))

    return pl.concat(in_threads(turn, blocks(n_groups, n_groups // n_turns)))


def tabulate(
    data: Forecasts, measures: Sequence[Measure], grouping: Grouping, detail: Detail
) -> SufficientStatistics:
    components = {
        component.key: component for measure in measures for component in measure.components
    }
    if any(component.needs_actuals for component in components.values()):
        require(data.schema, data.roles.actual, "actual")
    data = with_history_columns(
        data, (name for component in components.values() for name in component.reads())
    )
    # Metrics that read the same columns of each model are computed in one query.
    alike: defaultdict[tuple[tuple[str, ...], ...], list[Measure]] = defaultdict(list)
    for component in components.values():
        alike[
            tuple(tuple(component.columns(model) or ()) for model in data.models.values())
        ].append(component)
    families = [MetricFamily(data, members, columns) for columns, members in alike.items()]

    def of_batch(batch: Batch) -> tuple[pl.DataFrame, Groups, list[tuple[Stacks, Flags | None]]]:
        flags = [family.present(batch.rows) for family in families]
        cells = _find_cells(batch, grouping, detail, [has for has in flags if has is not None])
        rows = batch.rows if cells.order is None else batch.rows[cells.order]
        found = [
            (
                family.reduce(rows, Groups(cells.bounds)),
                None if has is None else has[:, cells.firsts],
            )
            for family, has in zip(families, flags, strict=True)
        ]
        return _describe_cells(data, batch, grouping, detail, cells), cells, found

    reads = [name for family in families for name in family.reads]
    reads += [*as_list(data.options.weight), *[data.roles.time] * (detail in ("fold", "row"))]
    size = min(family.rows_per_query for family in families)
    tables, cells, found = zip(*data.map(of_batch, reads, size), strict=True)
    metrics: dict[tuple[str, str], MetricStatistics] = {}
    for family, parts in zip(families, zip(*found, strict=True), strict=True):
        metrics |= family.assemble(parts, cells)
    return SufficientStatistics(
        list(data.models), data.options, metrics, pl.concat(tables, rechunk=True), grouping.keys
    )


def _find_cells(batch: Batch, grouping: Grouping, detail: Detail, has: list[Flags]) -> Groups:
    """The rows of each cell. `has` tells which models have each row."""
    starts_cell = np.arange(len(batch.runs)) == 0
    if grouping.of_folds is not None:
        starts_cell |= changes(grouping.of_folds[batch.run_range])
    if detail != "group":
        starts_cell |= changes(batch.runs[ID].to_numpy()) | (detail == "fold")

    row_keys = []
    if detail == "row":
        row_keys.append(np.arange(len(batch.rows)))
    if grouping.of_rows is not None:
        row_keys.append(grouping.of_rows[batch.row_range])
    if has:
        patterns = np.packbits(np.concatenate(has), axis=0).T
        row_keys.append(factorize(pl.DataFrame(patterns))[1])
    if row_keys:
        return Groups.of(batch.by_run.broadcast(np.cumsum(starts_cell)), *row_keys)
    return Groups(np.append(batch.by_run.bounds[:-1][starts_cell], len(batch.rows)))


def _describe_cells(
    data: Forecasts, batch: Batch, grouping: Grouping, detail: Detail, cells: Groups
) -> pl.DataFrame:
    ids = batch.runs[ID].to_numpy()
    fold = np.searchsorted(batch.by_run.bounds, cells.firsts, "right") - 1
    group = np.zeros(len(cells), np.uint32)
    if grouping.of_rows is not None:
        group = grouping.of_rows[batch.row_range][cells.firsts]
    elif grouping.of_folds is not None:
        group = grouping.of_folds[batch.run_range][fold]
    columns = [pl.Series(GROUP, group), pl.Series(ID, ids[fold]), pl.Series(SIZE, cells.sizes)]
    is_whole = data.roles.actual in data.finite or data.roles.actual not in batch.rows
    n_actuals = (
        columns[-1]
        if is_whole
        else pl.Series(cells.sum(present(batch.rows[data.roles.actual]))).cast(pl.Int64)
    )
    columns.append(n_actuals.alias(N_ACTUALS))
    if data.options.weight is not None:
        weights = batch.rows[data.options.weight].cast(pl.Float64).to_numpy()
        has = ~np.isnan(weights)
        columns += [
            pl.Series(WEIGHT, cells.sum(np.where(has, weights, 0))),
            pl.Series(N_WEIGHTS, cells.sum(has)),
        ]
    if detail in ("fold", "row"):
        last = cells.bounds[1:] - 1 if cells.order is None else cells.order[cells.bounds[1:] - 1]
        times = batch.rows[data.roles.time].gather(last).cast(data.calendar.dtype)
        after = batch.runs.select(
            data.calendar.time_at(pl.col(KNOWN) + 1).cast(data.calendar.dtype).alias(NEXT)
        ).to_series()
        columns += [batch.runs[CUTOFF].gather(fold), after.gather(fold), times.alias(LAST)]
    return pl.DataFrame(columns)
