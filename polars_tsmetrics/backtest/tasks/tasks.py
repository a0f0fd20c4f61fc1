"""The tasks of a benchmark, each with every model's score as a multiple of the baseline's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ..._expr.columns import is_number
from ..._expr.view import CATALOGUE
from ..._util.arguments import unknown
from ..._util.arrays import Floats, Integers, quietly
from ..._util.words import describe, listed
from ..data.forecasts import Forecasts
from ..ingest.frame_checks import require, require_numbers, without_null_keys
from ..measures.defaults import default_metric, one_measure
from ..measures.measures import Measure
from ..measures.metric_names import MetricsArgument
from ..scoring.ranking import require_ranking
from ..scoring.scores import Scores
from ..statistics.grouping import Grouping, factorize
from ..statistics.sufficient import N_ACTUALS
from ..statistics.tabulation import tabulate


@dataclass(frozen=True, eq=False)
class ScoredTasks:
    names: list[Any]
    models: list[str]
    scores: pl.DataFrame
    places: tuple[Integers, Integers]
    """Of each row of `scores`: its model and its task."""
    baseline: str

    @classmethod
    def of(cls, frame: pl.DataFrame, task: str, model: str, baseline: str) -> "ScoredTasks":
        keys = [require(frame.columns, model, "model"), require(frame.columns, task, "task")]
        frame = without_null_keys(frame, keys, "the scores").cast({model: pl.String})
        if len(twice := frame[keys].filter(frame[keys].is_duplicated())):
            raise ValueError(
                f"more than one row of the scores has {describe(twice)}. Give each task its own "
                "name, or average its rows first."
            )
        (models, of_model), (tasks, of_task) = (factorize(frame[[key]]) for key in keys)
        if baseline not in models[model]:
            raise ValueError(unknown("baseline", baseline, models[model]))
        return cls(
            tasks[task].to_list(),
            models[model].to_list(),
            frame.drop(keys),
            (of_model, of_task),
            baseline,
        )

    @quietly
    def ratios(self, metric: MetricsArgument | None) -> tuple[str, Floats]:
        """The metric's name, and an array of models by tasks with NaN where a score is missing."""
        offered = [name for name, dtype in self.scores.schema.items() if is_number(dtype)]
        metric = offered[0] if metric is None and len(offered) == 1 else metric
        if not isinstance(metric, str):
            raise ValueError(
                f"name the column of scores to rank by. Choose from: {', '.join(offered)}."
            )
        table = np.full((len(self.models), len(self.names)), np.nan)
        table[self.places] = self.scores[require_numbers(self.scores, metric, "metric")].cast(
            pl.Float64
        )
        return metric, _ratios(self, metric, _distances(metric, table))


@dataclass(frozen=True, eq=False)
class BacktestTasks:
    names: list[str]
    models: list[str]
    backtests: list[Forecasts]
    baseline: str

    @classmethod
    def of(cls, backtests: Mapping[str, Forecasts], baseline: str) -> "BacktestTasks":
        names = sorted(backtests)
        for name in names:
            if baseline not in backtests[name].models:
                problem = unknown("baseline", baseline, backtests[name].models)
                raise ValueError(
                    f"in the task {name!r}: {problem} It must have one name in all tasks."
                )
        each = [
            replace(backtests[n], options=replace(backtests[n].options, baseline=baseline))
            for n in names
        ]
        return cls(names, sorted({model for data in each for model in data.models}), each, baseline)

    @quietly
    def ratios(self, metric: MetricsArgument | None) -> tuple[str, Floats]:
        if (
            metric is None
            and len(usual := sorted({default_metric(data) for data in self.backtests})) > 1
        ):
            raise ValueError(f"name the metric to rank by: the tasks would choose {listed(usual)}.")
        distances = np.full((len(self.models), len(self.names)), np.nan)
        for task, data in enumerate(self.backtests):
            measure = one_measure(data, metric)
            require_ranking(data, measure)
            table = tabulate(data, [measure, measure.loss], Grouping(), "series")
            # A score on fewer rows than the baseline's does not compare, so it counts as missing.
            present = table.of(measure.components[-1]).present
            places = np.arange(len(table.models))
            if present is not None and data.options.rows != "common":
                is_due = present[table.models.index(self.baseline)] & (table.column(N_ACTUALS) > 0)
                places = places[present[:, is_due].all(axis=1)]
            own = [self.models.index(table.models[place]) for place in places]
            distances[own, task] = Scores(table, measure, places[None]).distance.ravel()
        return measure.label, _ratios(self, measure.label, distances)


def _distances(name: str, scores: Floats) -> Floats:
    """A column named as one of our metrics keeps its direction. In any other, lower is better."""
    stem, _, level = name.lower().rpartition("_")
    if "interval" in getattr(CATALOGUE.get(stem), "needs", ()) and level.replace(".", "").isdigit():
        return Measure(name, CATALOGUE[stem], level=float(level)).distance(scores)
    metric = CATALOGUE.get(name.lower())
    return scores if metric is None else Measure(name, metric).distance(scores)


def _ratios(tasks: ScoredTasks | BacktestTasks, metric: str, scores: Floats) -> Floats:
    for model, task in np.argwhere(scores <= 0)[:1]:
        raise ValueError(
            f"{tasks.models[model]!r} has a {metric} of {scores[model, task]:g} on the task "
            f"{tasks.names[task]!r}, but ratios need scores above 0. Choose an error that cannot "
            "be 0 or less, or drop the task."
        )
    for task in np.flatnonzero(~np.isfinite(scores[tasks.models.index(tasks.baseline)]))[:1]:
        raise ValueError(
            f"the baseline {tasks.baseline!r} has no finite {metric} on the task "
            f"{tasks.names[task]!r}. Add it, drop the task, or choose another baseline."
        )
    return np.asarray(scores / scores[tasks.models.index(tasks.baseline)])
