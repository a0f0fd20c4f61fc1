"""Joining the sufficient statistics of partitions that hold whole series."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ..._util.words import describe, time_text
from ..._version import __version__
from ..column_names import ID, LAST, REFERENCE
from ..data.forecasts import Forecasts
from ..data.series import list_series, series_ids
from ..measures.measures import Measure
from .sufficient import MetricStatistics, SufficientStatistics


def backtest_settings(data: Forecasts) -> dict[str, object]:
    history = data.history
    seasons = data.seasons.steps
    return {
        "models": sorted(data.models),
        **vars(data.options),
        "rows": data.options.rows or "common",
        "actual": data.roles.actual,
        "series": list(data.roles.series),
        "the type of the times": data.calendar.dtype,
        "season_length": data.roles.season
        or data.seasons.period
        or (seasons[0] if seasons.n_unique() == 1 else None),
        "gaps": data.gaps or "missing",
        "trim_zeros": history.trim_zeros if history else None,
        "reference": None
        if data.reference is None
        else str(data.reference).removeprefix(f"{REFERENCE} "),
        "the steps in a block": data.summed and data.summed.block,
    }


def settings_of(
    data: Forecasts, measures: Sequence[Measure], table: SufficientStatistics
) -> dict[str, object]:
    """All that must agree between partitions, under the names that a caller knows."""
    settings = {
        "their version": __version__,
        "metrics": [measure.name for measure in measures],
        **backtest_settings(data),
    }
    for measure in measures:
        formula = table.of(measure.components[-1]).formula
        digest = None
        if not measure.is_builtin and not formula.needs_rows:
            # As text, an expression would show only the ends of a long list.
            written = (expr.meta.serialize() for expr in (formula.score, *formula.terms("")))
            digest = zlib.crc32(b"".join(written))
        facts = (measure.metric.name, measure.metric.better, measure.level, measure.quantiles)
        settings[f"what {measure.name!r} stands for"] = (*facts, digest)
    return settings


def zeros_reach(data: Forecasts) -> tuple[Any, Any] | None:
    """With `gaps="zero"`: the time up to which absent rows are 0, and the last target."""
    if data.gaps != "zero" or data.history is None:
        return None
    return data.history.ends_at.last(), data.folds[LAST].max()


def refuse_short_histories(reaches: Sequence[tuple[Any, Any] | None]) -> None:
    """A partition cannot know that the table of sales goes on without its series."""
    known = [reach for reach in reaches if reach is not None]
    for end, last_target in known:
        if end < (latest := min(last_target, max(other for other, _ in known))):
            raise ValueError(
                f'with gaps="zero", one partition\'s history ends at {time_text(end)}, so its '
                f"actuals up to {time_text(latest)} were read as pending and not as 0. Give each "
                "partition the whole history, or a row of 0 at its last time."
            )


def concat_statistics(
    parts: Sequence[tuple[SufficientStatistics, pl.DataFrame]],
) -> tuple[SufficientStatistics, pl.DataFrame]:
    """Each table comes with the keys of its series, and so does the result."""
    tables = [table for table, _ in parts]
    own = [series[table.cells[ID].unique().sort()] for table, series in parts]
    keys = own[0].columns[1:]
    rows = pl.concat(own, how="vertical_relaxed")
    series = list_series(rows, keys)
    if len(series) < len(rows):
        twice = (
            describe(rows.select(keys).filter(pl.struct(keys).is_duplicated()))
            if keys
            else "the only series"
        )
        raise ValueError(
            f"{twice} is in more than one table. Partition by series, so that each is whole in one."
        )
    cells = pl.concat(
        table.cells.with_columns(table.cells[ID].replace_strict(ids[ID], series_ids(ids, series)))
        for table, ids in zip(tables, own, strict=True)
    )
    names = [name for name in tables[0].metrics if all(name in table.metrics for table in tables)]
    metrics = {
        name: _concat_metric(name[0], [(t.metrics[name], t) for t in tables]) for name in names
    }
    return replace(tables[0], metrics=metrics, cells=cells.rechunk()), series


def _concat_metric(
    name: str, parts: Sequence[tuple[MetricStatistics, SufficientStatistics]]
) -> MetricStatistics:
    first = parts[0][0]
    models = parts[0][1].models
    if first.formula.needs_rows:
        raise ValueError(
            f"{name} is not made of sums, so it cannot be combined across tables. "
            "Leave it out of the tables, and stack each partition's score(...) for it."
        )
    values = []
    present = []
    for statistics, table in parts:
        order = [table.models.index(model) for model in models]
        shape = (len(models), len(table.cells))
        if (statistics.has_columns[order] != first.has_columns).any():
            raise ValueError(
                f"the tables differ in which models have the columns for {name}. Give all "
                "partitions the same columns."
            )
        values.append([v[order] for v in statistics.values])
        present.append(
            np.ones(shape, bool) if statistics.present is None else statistics.present[order]
        )
    flags = np.hstack(present)
    joined = [np.hstack(arrays) for arrays in zip(*values, strict=True)]
    return replace(first, values=joined, present=None if flags.all() else flags)
