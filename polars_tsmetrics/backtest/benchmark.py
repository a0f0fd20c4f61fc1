"""`Benchmark`: which model is best over many data sets."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from .._util.arguments import one_of
from .._util.words import counted, listed
from .backtest import AnyFrame, Backtest
from .ingest.frame_checks import to_polars
from .measures.metric_names import MetricsArgument
from .tasks.ratios import Ratios
from .tasks.tasks import BacktestTasks, ScoredTasks

Missing: TypeAlias = Literal["baseline", "drop"]


class Benchmark:
    """Ranks models over many tasks, by their scores as multiples of a baseline's.

    Args:
        scores: A frame with a row per task and model, and a column per metric. Lower is better,
            unless the column is named as one of our metrics, such as `r2`. Or a `Backtest` for each
            task's name. There, a model that lacks rows which the baseline has counts as missing.
        baseline: The model that every task has.
        task: The column that names the task.
        model: The column that names the model.
        missing: Where a model has no score for a task: give it that of the "baseline", or "drop"
            the task for all models. By default a missing score raises an error.
        clip: Bounds on each score's ratio to the baseline's, such as `(0.01, 100)`.

    Examples:
        >>> scores = {"task": [1, 1, 2, 2], "model": ["a", "b"] * 2, "mase": [1, 2, 2, 4]}
        >>> board = Benchmark(pl.DataFrame(scores), baseline="b").leaderboard()
        >>> board["model", "win_rate", "skill"].rows()
        [('a', 1.0, 0.5), ('b', 0.0, 0.0)]
    """

    def __init__(
        self,
        scores: AnyFrame | Mapping[str, Backtest[Any]],
        *,
        baseline: str,
        task: str = "task",
        model: str = "model",
        missing: Literal["baseline", "drop"] | None = None,
        clip: tuple[float, float] | None = None,
    ) -> None:
        one_of("missing", missing, Missing)
        if clip is not None and not (len(clip) == 2 and 0 < clip[0] <= 1 <= clip[1]):
            raise ValueError(
                "clip must be (low, high) with 0 < low <= 1 <= high, as in (0.01, 100). "
                f"Got {clip!r}."
            )
        self._baseline = baseline
        self._missing = missing
        self._clip = clip
        self._tasks: ScoredTasks | BacktestTasks
        if not isinstance(scores, Mapping):
            self._tasks = ScoredTasks.of(to_polars(scores, "scores"), task, model, baseline)
        elif scores and all(isinstance(bt, Backtest) for bt in scores.values()):
            self._tasks = BacktestTasks.of(
                {str(name): bt._data for name, bt in scores.items()}, baseline
            )
        else:
            raise TypeError("scores is a frame, or a mapping of each task's name to its Backtest.")

    def __repr__(self) -> str:
        models = counted(len(self._tasks.models), "model")
        tasks = counted(len(self._tasks.names), "task")
        return f"Benchmark of {models} on {tasks}, against {self._baseline}"

    def leaderboard(self, metric: MetricsArgument | None = None) -> pl.DataFrame:
        """Rank the models by how often they beat the others.

        Args:
            metric: A column of the frame, or a metric of the backtests, if there is a choice.

        Returns:
            `model`, `rank`, `win_rate` (over all rivals and tasks; a tie counts half), `skill` (1
            minus the geometric mean of the ratios), `mean_rank` and `n_missing` tasks. Win rate and
            skill have a 95% interval from a seeded bootstrap over tasks: `_lower` and `_upper`.

        Examples:
            >>> scores = {"task": [1, 1, 2, 2], "model": ["a", "b"] * 2, "mase": [1, 2, 2, 4]}
            >>> benchmark = Benchmark(pl.DataFrame(scores), baseline="b")
            >>> benchmark.leaderboard()["model", "skill"].rows()
            [('a', 0.5), ('b', 0.0)]
        """
        return self._ratios(metric).leaderboard()

    def pairwise(self, metric: MetricsArgument | None = None) -> pl.DataFrame:
        """Compare each `model` with each `rival`.

        Args:
            metric: A column of the frame, or a metric of the backtests, if there is a choice.

        Returns:
            The `win_rate` and the `skill` between the two, each with a 95% interval. The `p_value`
            is that of a paired t-test over tasks, on their win rates against all models.

        Examples:
            >>> scores = {"task": [1, 1, 2, 2], "model": ["a", "b"] * 2, "mase": [1, 2, 2, 4]}
            >>> benchmark = Benchmark(pl.DataFrame(scores), baseline="b")
            >>> benchmark.pairwise()["model", "rival", "win_rate"].row(0)
            ('a', 'b', 1.0)
        """
        return self._ratios(metric).pairwise()

    def contenders(self, metric: MetricsArgument | None = None) -> list[str]:
        """The models whose win rate cannot be told from the best. Best first.

        Args:
            metric: A column of the frame, or a metric of the backtests, if there is a choice.

        Examples:
            >>> scores = {"task": [1, 1, 2, 2], "model": ["a", "b"] * 2, "mase": [1, 2, 2, 4]}
            >>> benchmark = Benchmark(pl.DataFrame(scores), baseline="b")
            >>> benchmark.contenders()
            ['a', 'b']
        """
        return self._ratios(metric).standings().contenders

    def _ratios(self, metric: MetricsArgument | None) -> Ratios:
        label, ratios = self._tasks.ratios(metric)
        models = self._tasks.models
        is_missing = np.isnan(ratios)
        clip = self._clip or (0, np.inf)
        for model, task in np.argwhere(np.isinf(ratios.clip(*clip)))[:1]:
            raise ValueError(
                f"{models[model]!r} has an infinite {label} on the task "
                f"{self._tasks.names[task]!r}. Bound the ratios: clip=(0.01, 100)."
            )
        if is_missing.any() and self._missing is None:
            lacking = [
                repr(name)
                for name, lacks in zip(models, is_missing.any(axis=1), strict=True)
                if lacks
            ]
            raise ValueError(
                f"{label} is missing {counted(int(is_missing.sum()), 'time')}, for "
                f'{listed(lacking, most=4)}. Pass missing="baseline" to score those as the '
                'baseline, or missing="drop" to keep only the tasks that all models have.'
            )
        ratios = (
            ratios[:, ~is_missing.any(axis=0)]
            if self._missing == "drop"
            else np.where(is_missing, 1, ratios)
        )
        if ratios.size == 0:
            raise ValueError(
                'no task has a score for every model. Pass missing="baseline", or fewer models.'
            )
        return Ratios(label, models, ratios, is_missing.sum(axis=1), clip)
