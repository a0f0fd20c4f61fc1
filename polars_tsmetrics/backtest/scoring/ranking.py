"""The two tables of scores: the leaderboard over series, and each group's rows pooled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..._util.arrays import Floats, Integers, quietly
from ..data.availability import count_actuals
from ..data.forecasts import Forecasts
from ..measures.measures import Measure
from ..statistics.grouping import MODEL, Grouping, refuse_repeated_names, with_keys
from ..statistics.sufficient import N_ACTUALS, SufficientStatistics
from ..statistics.tabulation import by_groups
from .averages import log_ratio, ranks, ratio_of
from .pairs import Pairs, all_pairs, for_pairs, fraction_won
from .scores import Scores

# In logs, beyond any finite ratio: one infinite ratio must not hide all the others.
_FARTHEST = 1500
MISSING = "missing"
MISSING_BY_SIDE = ("missing_a", "missing_b")


def leaderboard(
    data: Forecasts,
    measures: Sequence[Measure],
    grouping: Grouping | None = None,
    *,
    skill: bool = True,
) -> pl.DataFrame:
    """Without `skill`, it leaves out the columns against the baseline."""
    first = measures[0]
    require_ranking(data, first)
    needs_loss = [m for m in measures if m.average == "rank"]
    if skill and data.options.baseline is not None:
        needs_loss.append(first)
    board = by_groups(
        data,
        [*measures, *(measure.loss for measure in needs_loss)],
        grouping or Grouping(),
        "series",
        lambda table: rank_models(Scores(table, first), measures[1:], skill=skill),
    )
    return without_zero_missing(board, measures)


def without_zero_missing(table: pl.DataFrame, measures: Sequence[Measure] = ()) -> pl.DataFrame:
    """The counts of missing rows are shown only if some are."""
    taken = [measure.name for measure in measures]
    names = [name for name in (MISSING, *MISSING_BY_SIDE) if name in table and name not in taken]
    return table if any((table[name] > 0).any() for name in names) else table.drop(names)


def require_ranking(data: Forecasts, measure: Measure) -> None:
    if measure.needs_actuals and count_actuals(data) == 0:
        remedy = (
            f"Name the column with actual=, or check the join that made {data.roles.actual!r}: "
            "month ends do not match month starts."
        )
        if data.summed:
            remedy = (
                "Each sum lacks a row or an actual of one of its parts. Add those, or sum fewer "
                'series. If absent rows are 0, pass gaps="zero".'
            )
        raise ValueError(f"no row has an actual, so no model can be judged. {remedy}")
    measure.require_direction()


@quietly
def rank_models(first: Scores, others: Sequence[Measure], *, skill: bool = True) -> pl.DataFrame:
    """The leaderboard. `first` holds all models in one contest, and decides their order."""
    table = first.table
    measure = first.measure
    measure.require_direction()
    is_common = table.options.common_rows
    shape = (len(table.models), len(table.keys))
    shown = first if is_common else Scores(table, measure, own_contests(table))
    columns = {"n_series": shown.n_series, measure.name: shown.average}
    refuse_repeated_names([MODEL, "rank", "n_series", *(m.name for m in (measure, *others))])
    columns |= {other.name: Scores(table, other, shown.contests).average for other in others}
    order = distances = shown.distance.reshape(shape)
    extra = {}
    if not is_common:
        order, extra["relative_skill"] = _against_the_field(first, distances)
    if skill and table.options.baseline is not None:
        extra |= _against_the_baseline(first, table.models.index(table.options.baseline))
    if first.n_missing is not None:
        extra[MISSING] = first.n_missing / table.groups_of_cells.sum(table.column(N_ACTUALS))
    found = [(name, values.reshape(shape)) for name, values in (*columns.items(), *extra.items())]
    return ranked(table.keys, table.models, order, distances, found)


def ranked(
    keys: pl.DataFrame,
    models: Sequence[str],
    order: Floats,
    distances: Floats,
    columns: Sequence[tuple[str, Floats]],
) -> pl.DataFrame:
    """A row per group and model, best first, from arrays of models by groups.

    Where all `distances` from perfect are inf, no model has a rank.
    """
    rank = np.where((distances < np.inf).any(axis=0), ranks(order.T).T, np.nan)
    by_name = np.argsort(models)
    model = by_name[np.argsort(rank[by_name].T, axis=1, kind="stable")].ravel()
    group = np.repeat(np.arange(len(keys)), len(models))
    series = [as_column(name, values[model, group]) for name, values in (("rank", rank), *columns)]
    series[:2] = [v.cast(pl.Int64) if v.name in ("rank", "n_series") else v for v in series[:2]]
    return with_keys(
        keys,
        group,
        [
            pl.Series(MODEL, [models[m] for m in by_name]).gather(np.argsort(by_name)[model]),
            *series,
        ],
    )


def pooled_scores(data: Forecasts, measures: Sequence[Measure], grouping: Grouping) -> pl.DataFrame:
    return by_groups(data, measures, grouping, "group", lambda table: score_groups(table, measures))


@quietly
def score_groups(table: SufficientStatistics, measures: Sequence[Measure]) -> pl.DataFrame:
    """One row per group and model, sorted: the keys, `model`, `n` and the measures."""
    table = replace(table, options=replace(table.options, weight=None))
    contests = None if table.options.common_rows else own_contests(table)
    n_models = len(table.models)
    n_groups = len(table.keys)
    by_name = np.argsort(table.models)
    each = [Scores(table, measure, contests) for measure in measures]

    def in_order(values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(n_models, n_groups)[by_name].T.ravel()

    def column_of(scores: Scores) -> pl.Series:
        measure = scores.measure
        component = scores.components[0]
        if measure.is_builtin and measure.metric.floats:
            return as_column(
                measure.name, in_order(scores.combine([own.pooled for own in scores.components]))
            )
        # A count, a rating or a caller's function keeps its own type.
        values = component.statistics.evaluate(
            component.members, table.groups_of_cells, component.group_totals
        )
        return values.gather(in_order(np.arange(len(values)))).alias(measure.name)

    n = each[0].of_contestants(each[0].components[-1].group_totals[0])
    columns = [
        pl.Series(MODEL, table.models)[np.tile(by_name, n_groups)],
        pl.Series("n", in_order(n).astype(np.int64)),
        *map(column_of, each),
    ]
    return with_keys(table.keys, np.repeat(np.arange(n_groups), n_models), columns)


def own_contests(table: SufficientStatistics) -> Integers:
    """Each model alone, on its own rows."""
    return np.arange(len(table.models))[:, None]


def as_column(name: str, values: Floats) -> pl.Series:
    return pl.Series(name, values, nan_to_null=True)


def _against_the_field(scores: Scores, own: Floats) -> tuple[Floats, Floats]:
    """The order and the relative skill; NaN for a model that shares no row with any rival."""
    n_models = len(own)
    logs = np.zeros((n_models, *own.shape))
    logs[np.diag_indices(n_models)] = np.where(np.isnan(own), np.nan, 0)
    if len(pairs := all_pairs(n_models)):
        found = for_pairs(scores, pairs, lambda p: {"log": log_ratio(*p.sides(p.scores.distance))})
        logs[pairs[:, 0], pairs[:, 1]] = found["log"]
        logs[pairs[:, 1], pairs[:, 0]] = -found["log"]
    n = (~np.isnan(logs)).sum(axis=1)
    has_rivals = scores.components[-1].statistics.has_columns.sum() > 1
    n = np.where(n > int(has_rivals), n, np.nan)
    # Plus 1, so that noise about 0 counts as the tie that it is.
    order = np.nansum(logs.clip(-_FARTHEST, _FARTHEST), axis=1) / n + 1
    return order, np.exp(np.nansum(logs, axis=1) / n)


def _against_the_baseline(scores: Scores, baseline: int) -> dict[str, Floats]:
    # Without a perfect score there is no distance to remove a part of.
    has_ideal = scores.measure.metric.better != "higher" or scores.measure.ideal is not None

    def answer(pairs: Pairs) -> dict[str, Floats]:
        ours, theirs = pairs.sides(pairs.scores.distance)
        gain = np.where(
            np.isinf(theirs) & np.isfinite(ours), 1, ratio_of(theirs - ours, np.abs(theirs))
        )
        return {
            "skill": gain if has_ideal else gain * np.nan,
            "series_won": fraction_won(pairs.series_wins()),
        }

    models = np.arange(len(scores.table.models))
    return for_pairs(
        scores, np.column_stack([models, np.full_like(models, baseline)]), answer, as_ranked=True
    )
