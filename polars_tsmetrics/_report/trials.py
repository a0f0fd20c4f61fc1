"""What to try next. Each step is tried on the backtest itself, learning from past folds only."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from .._aggregate.aggregate import aggregate
from .._calendar.columns import SIZE
from .._data.forecasts import Forecasts
from .._data.models import Model
from .._findings.summary import Evidence
from .._forecasting.combining import Learning, with_best, with_blend, with_debiased
from .._forecasting.intervals import with_intervals
from .._inference.axes import shares_calendar
from .._inference.comparisons import Standings, is_significant, pair_gaps, scores_to_test
from .._scoring.averages import win_threshold
from .._scoring.defaults import one_measure
from .._scoring.grouping import MODEL
from .._scoring.ranking import leaderboard

_NAME, _MOST_IN_A_MEAN, _MOST_MEMBERS = "__tsm_trial", 3, 8


@dataclass(frozen=True)
class Trial:
    what: str
    call: str
    """How a caller makes it."""
    distance: float
    leader_distance: float
    is_clear: bool | None
    """Whether a gain is more than the best of these trials would show by luck."""

    @property
    def gains(self) -> bool:
        return bool(self.distance < self.leader_distance * (1 - 1e-9))


@dataclass(frozen=True)
class OnSums:
    what: str
    call: str
    scores: dict[str, float]
    """WAPE by model, the best first."""
    is_clear: bool


def trials(found: Evidence) -> list[Trial]:
    """The best first. They change point forecasts, so only a metric of those can judge them."""
    data, measure, leader = found.data, found.measure, found.verdict.leader or ""
    point = data.models[leader].forecast
    if point is None or measure.columns(data.models[leader]) != [point]:
        return []
    if measure.metric.better != "lower" or measure.average == "rank":
        return []
    ranked = found.standings.board.drop_nulls("rank")[MODEL]
    members = [name for name in ranked if data.models[name].forecast][:_MOST_MEMBERS]
    ways = list(_ways(data, leader, members))
    tried = []
    for what, call, make in ways:
        more = make(learning=Learning(None, None, _NAME))
        # Only these two, so that no third model's absent rows or series count.
        kept = [
            _NAME,
            leader,
            *(name for name in [data.options.baseline] if name and measure.ratios),
        ]
        baseline = data.options.baseline if measure.ratios else None
        more = replace(
            more,
            models={name: more.models[name] for name in kept},
            options=replace(more.options, baseline=baseline),
        )
        scores, axis = scores_to_test(more, [measure], found.across)
        gap = pair_gaps(scores, axis, np.array([[0, 1]]), series=False, periods=False)
        is_clear = is_significant(pl.col("p_value"), len(ways))
        ours, theirs, clear = gap.select("distance", "rival_distance", is_clear).row(0)
        if ours is not None and theirs:
            tried.append(Trial(what, call, ours, theirs, clear))
    return sorted(tried, key=lambda trial: trial.distance / trial.leader_distance)


def _ways(
    data: Forecasts, leader: str, members: list[str]
) -> Iterator[tuple[str, str, Callable[..., Forecasts]]]:
    usual = [
        name for name, model in data.models.items() if model.forecast and name not in data.learnt
    ]

    def told(some: list[str]) -> tuple[str, str]:
        """In words, and as an argument."""
        words = "the models" if set(some) >= set(usual) else f"the best {len(some)} models"
        return words, "" if set(some) == set(usual) else repr(some)

    # A mean cannot learn to ignore a poor model.
    if len(few := members[:_MOST_IN_A_MEAN]) > 1:
        of, named = told(few)
        yield f"The mean of {of}", f"with_blend({named})", partial(with_blend, data, few, "mean")
    of, named = told(members)
    if not _can_learn(data):
        return
    yield (
        f"{leader} without its past bias",
        f"with_debiased({leader!r})",
        partial(with_debiased, data, leader),
    )
    if len(members) > 1:
        yield (
            f"A fitted blend of {of}",
            f"with_blend({named}{', ' * bool(named)}how='fitted')",
            partial(with_blend, data, members, "fitted"),
        )
        yield (
            "The best model so far" + " for each series" * (data.n_series > 1),
            f"with_best({named and f'models={named}'})",
            partial(with_best, data, None, members),
        )


def _can_learn(data: Forecasts) -> bool:
    return not data.steps_are_unclear and not data.has_one_fold_per_series


def conformal_coverage(data: Forecasts, model: str, level: float) -> float | None:
    """In percent: how often intervals from the model's past errors would have held the actual."""
    if data.models[model].forecast is None or not _can_learn(data):
        return None
    more = with_intervals(data, model, [level], Learning(None, None, model))
    more = replace(
        more, models={model: more.models[model]}, options=replace(more.options, baseline=None)
    )
    measure = one_measure(more, f"coverage_{level:g}", requested=False)
    share = leaderboard(more, [measure], skill=False)[measure.name].item()
    return None if share is None else float(100 * share)


def winners_on_sums(found: Evidence) -> list[OnSums]:
    """Where another model is ahead once errors may cancel."""
    data, leader = found.data, found.verdict.leader or ""
    points = {name: model for name, model in data.models.items() if model.forecast}
    if leader not in points or len(points) < 2 or data.summed or found.measure.quantiles:
        return []
    bare = replace(
        data,
        history=None,
        models={n: Model(m.forecast, name=n) for n, m in points.items()},
        options=replace(data.options, baseline=None, weight=None, average=None, rows="common"),
    )
    sums: dict[tuple[str, str], tuple[list[str] | None, int | None]] = {}
    if data.n_series > 1 and shares_calendar(data.folds):
        sums["the total of all series", "aggregate([])"] = [], None
    if (data.roles.states_origins or not data.has_long_folds) and (
        steps := data.folds[SIZE].mode().top_k(1).item()
    ) > 1:
        sums[f"sums over {steps} steps", f"aggregate(steps={steps})"] = None, steps
    others = []
    for (what, call), (series, block) in sums.items():
        try:
            summed = aggregate(bare, series, None, block, None)
            standings = Standings.of(*scores_to_test(summed, [one_measure(summed, "wape")]))
        except ValueError:
            # These forecasts cannot be summed so, which the reader did not ask for.
            continue
        scores = dict(standings.board.drop_nulls("rank")[MODEL, "wape"].rows())
        # One sum is won by whichever model's errors happen to cancel.
        if (
            len(summed.rows) > 1
            and leader in scores
            and min(scores.values()) < win_threshold(scores[leader])
        ):
            others.append(OnSums(what, call, scores, leader not in standings.contenders))
    return others
