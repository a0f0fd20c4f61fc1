"""`Backtest`: which model is best, where, and whether the difference is real."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from datetime import date
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, cast

import polars as pl

from ._aggregate.aggregate import aggregate
from ._data.forecasts import Forecasts
from ._data.frames import folds_frame, history_frame, rows_frame
from ._data.models import Model
from ._expr.columns import IntoColumn, as_list
from ._findings.gate import Gate
from ._findings.summary import Summary
from ._forecasting.baselines import is_baseline, with_baselines
from ._forecasting.combining import Learning, with_best, with_blend, with_debiased
from ._forecasting.intervals import with_intervals
from ._forecasting.running import run
from ._forecasting.schedule import Schedule
from ._inference.comparisons import Standings, compare, pairwise, scores_to_test, within_groups
from ._inference.drift import drift
from ._ingest.changes import filtered, with_models, with_options
from ._ingest.column_roles import column_roles
from ._ingest.description import size_of, understood
from ._ingest.forecasts import read_forecasts, read_long
from ._ingest.frames import ArrowFrame, to_polars
from ._ingest.long import LongColumns
from ._ingest.models import with_chosen_models
from ._ingest.settings import USUAL_CUTOFF, USUAL_SERIES, USUAL_TIME, Settings
from ._scoring.breakdown import explain
from ._scoring.defaults import default_measures, one_measure
from ._scoring.grouping import ByArgument, Grouping
from ._scoring.hierarchy import hierarchy
from ._scoring.left_out import left_out
from ._scoring.names import MetricsArgument, measures
from ._scoring.ranking import leaderboard, pooled_scores, without_zero_missing
from .score_table import ScoreTable

Result = TypeVar("Result", pl.DataFrame, pl.LazyFrame)
AnyFrame = pl.DataFrame | pl.LazyFrame | ArrowFrame


# Stands for an argument that is left as it is, where None would unset it.
_KEEP: Any = ...


class Backtest(Generic[Result]):
    """Forecasts of several models beside their actuals, checked and ready to score.

    Args:
        forecasts: A Polars, pandas or Arrow frame with a column per model. Intervals, quantiles
            and samples are recognised as the usual tools name them. Row order never matters.
        history: Past actuals, with the same series, time and actual columns. Only rows up to each
            cutoff are used, so the whole data set is safe to pass. It also gives the actuals of
            forecasts that have none.
        season_length: The lag of the naive forecast that scales `mase` and its kin: a number of
            steps, a column with one per series, or a period such as "1d", "1w" or "1y". By default
            the `season_length` column, or 1.
        baseline: The model to beat. One such as "SeasonalNaive" that the frame lacks is made from
            the history, as by `with_baselines`.
        models: What to score: names, `Model`s or a selector. By default, the numeric columns that
            have no other role and are not in the history.
        weight: A column whose mean within a series weights that series among the others.
        actual: The column of actuals.
        time: The column of target times: dates, datetimes or step numbers. Without one, targets
            follow from `cutoff` or `issued`, and the horizon.
        series: The column or columns that name a series. One series needs none.
        cutoff: The column with the last time that the model saw. Without one, a `horizon` or
            `fold` column gives the cutoffs, or else each series has one.
        issued: In place of `cutoff`, the column with the time at which a forecast was made. The
            step that holds that time is horizon 0, and was not yet known.
        horizon: The column with the steps ahead or a Duration, or one number for all rows. By
            default "horizon".
        fold: In place of `cutoff`, the column of fold ids. By default "fold".
        first_horizon: The horizon of each fold's first target or, without folds, of each series'.
        every: The step, such as "15m", "1d", "1w", "1mo" or a number. By default the largest that
            fits all times.
        gaps: What a step without a row means: a "missing" value, a "zero", or nothing, so that lags
            and horizons "skip" it. Unset, it is missing, but calls that count steps raise an error
            if over a tenth of the steps have no row.
        trim_zeros: Whether scales start at a series' first non-zero actual.
        reference: What a direction is judged against. By default, the last actual at the cutoff.
            An expression is evaluated within each series and cutoff, in time order.
        rows: "common" scores all models on the rows that all of them forecast; "own" scores each
            on its own rows, and compares each pair on the rows that they share. Unset, it is
            "common", and raises if that would lose a third of the rows or a tenth of the series.
        average: How scores combine over series: "mean", "pooled", "geometric", "median" or "rank".
            By default each metric's own way.

    Examples:
        >>> cv = pl.DataFrame({"ds": [1, 2], "y": [4, 6], "Naive": [3, 3], "Theta": [4, 5]})
        >>> Backtest(cv, baseline="Naive").leaderboard(["mae"]).select("model", "skill").rows()
        [('Theta', 0.75), ('Naive', 0.0)]
    """

    def __init__(
        self,
        forecasts: Result | ArrowFrame,
        *,
        history: AnyFrame | None = None,
        season_length: int | str | None = None,
        baseline: str | None = None,
        models: str | Model | pl.Expr | Sequence[str | Model] | None = None,
        weight: str | None = None,
        actual: str = "y",
        time: str = USUAL_TIME,
        series: str | Sequence[str] | None = USUAL_SERIES,
        cutoff: str | None = USUAL_CUTOFF,
        issued: str | None = None,
        horizon: str | int | None = None,
        fold: str | None = None,
        first_horizon: int | None = None,
        every: str | int | None = None,
        gaps: Literal["missing", "zero", "skip"] | None = None,
        trim_zeros: bool = True,
        reference: IntoColumn | None = None,
        rows: Literal["common", "own"] | None = None,
        average: Literal["mean", "pooled", "geometric", "median", "rank"] | None = None,
    ) -> None:
        settings = Settings.of(
            season_length=season_length,
            baseline=baseline,
            models=models,
            weight=weight,
            actual=actual,
            time=time,
            series=series,
            cutoff=cutoff,
            issued=issued,
            horizon=horizon,
            fold=fold,
            first_horizon=first_horizon,
            every=every,
            gaps=gaps,
            trim_zeros=trim_zeros,
            reference=reference,
            rows=rows,
            average=average,
        )
        past = None if history is None else to_polars(history, "history", time, actual)
        read = partial(read_forecasts, to_polars(forecasts, "forecasts", time), past)
        is_lazy = isinstance(forecasts, pl.LazyFrame)
        self._data: Forecasts = replace(_with_any_baseline(read, settings), is_lazy=is_lazy)

    @classmethod
    def from_long(
        cls,
        forecasts: Result | ArrowFrame,
        *,
        model: str = "model",
        value: str = "value",
        quantile: str | None = None,
        sample: str | None = None,
        history: AnyFrame | None = None,
        **settings: Any,
    ) -> "Backtest[Result]":
        """Take a row per model, and per quantile or draw, as forecast hubs and planners keep them.

        Args:
            forecasts: The long frame. Its other columns stay if they hold one value per target.
            model: The column that names the model.
            value: The column of forecasts.
            quantile: The column of quantiles, as numbers or text. A null marks a point forecast.
            sample: The column of the draws' ids. A null marks a point forecast.
            history: As for `Backtest`.
            **settings: Any other argument of `Backtest`.

        Examples:
            >>> long = pl.DataFrame({"ds": 1, "y": 4, "model": ["a", "b"], "value": [3, 9]})
            >>> Backtest.from_long(long).score("mae").rows()
            [('a', 1, 1.0), ('b', 1, 5.0)]
        """
        given = Settings.of(**settings)
        long = LongColumns(model, value, quantile, sample)
        past = None if history is None else to_polars(history, "history", given.time, given.actual)
        read = partial(read_long, to_polars(forecasts, "forecasts", given.time), past, long)
        is_lazy = isinstance(forecasts, pl.LazyFrame)
        return cls._of(replace(_with_any_baseline(read, given), is_lazy=is_lazy))

    @classmethod
    def run(
        cls,
        history: AnyFrame,
        models: Mapping[str, Callable[[pl.DataFrame, pl.DataFrame], Any]] | None = None,
        *,
        horizon: int | str,
        folds: int | None = None,
        step: int | str | None = None,
        cutoffs: Iterable[date | float] | None = None,
        first_horizon: int = 1,
        window: int | str | None = None,
        known: str | Sequence[str] = (),
        baselines: str | Sequence[str] | None = None,
        align: Literal["time", "end"] | None = None,
        executor: Executor | None = None,
        **settings: Any,
    ) -> "Backtest[pl.DataFrame]":
        """Cut a history into folds, and let each model forecast each from what was known before it.

        Args:
            history: The actuals, and any other columns.
            models: A function `(train, future)` for each name. `train` is the history up to the
                cutoff. `future` has the keys, the target times and the `known` columns. It returns
                a value per row of `future`, or a frame with the keys.
            horizon: The steps that each fold forecasts.
            folds: By default 12, or those that fit in the later half. The last one ends
                with the history.
            step: The steps from one cutoff to the next. By default `horizon`.
            first_horizon: The steps from a cutoff to its first target.
            window: How many steps up to the cutoff all models see. By default all.
            known: Columns of the history that are known ahead, such as holidays.
            baselines: As in `with_baselines`; `[]` for none. The last one is the `baseline`.
            align: "time" gives all series the same cutoffs, and "end" cuts each from its own end.
                Unset, it is "time", and raises for step numbers whose series end apart.
            executor: Runs the functions side by side, as a thread pool or a Dask cluster does.
            **settings: Any other argument of `Backtest`, such as `season_length`.

        Raises:
            RunError: If a function fails. Its `forecasts` hold the finished folds.

        Examples:
            >>> sales = pl.DataFrame({"ds": range(20), "y": range(20)})
            >>> rising = lambda train, future: future["ds"] + 0.5
            >>> Backtest.run(sales, {"Rising": rising}, horizon=2).score("mae").rows()
            [('Naive', 10, 1.5), ('Rising', 10, 0.5)]
        """
        given = Settings.of(**settings)
        schedule = Schedule(horizon, folds, step, cutoffs, first_horizon, window, align)
        source = to_polars(history, "history", given.time, given.actual)
        data = run(
            source,
            models or {},
            schedule,
            known=as_list(known),
            baselines=baselines,
            executor=executor,
            given=given,
        )
        return Backtest._of(data)

    @classmethod
    def _of(cls, data: Forecasts) -> "Backtest[Result]":
        backtest = cls.__new__(cls)
        backtest._data = data
        return backtest

    @property
    def models(self) -> list[str]:
        """The names of the models that are scored."""
        return list(self._data.models)

    @property
    def history(self) -> pl.DataFrame | None:
        """The history as it is used: that of the series which are forecast, in order."""
        return history_frame(self._data)

    @property
    def folds(self) -> pl.DataFrame:
        """A row per series and `cutoff`, with the `scale` of `mase` and the `last_known` actual."""
        return folds_frame(self._data)

    @property
    def columns(self) -> pl.DataFrame:
        """Each input `column`, with the `role` that it was given and the `reason`."""
        return column_roles(self._data)

    @property
    def timings(self) -> pl.DataFrame:
        """Each `model` that was run here, with its `seconds` over all folds."""
        rows = [
            (name, self._data.timings[name]) for name in self.models if name in self._data.timings
        ]
        return pl.DataFrame(rows, {"model": pl.String, "seconds": pl.Float64}, orient="row")

    def to_frame(self) -> Result:
        """The rows, in order of series, cutoff and time. `Backtest` reads them back.

        Returns:
            The keys, `cutoff`, `horizon`, the actual, the models' columns and the others. There is
            no `horizon` while counting steps needs `gaps=`. Lazy if the forecasts are.
        """
        return self._like_input(rows_frame(self._data))

    def filter(self, *predicates: Any, **constraints: Any) -> "Backtest[Result]":
        """Keep the rows that Polars' `filter` would keep of `to_frame()`. Cutoffs and scales stay.

        Examples:
            >>> cv = pl.DataFrame({"ds": [1, 2], "y": 4, "f": [5, 9]})
            >>> Backtest(cv).filter(horizon=2).score("mae").rows()
            [('f', 1, 5.0)]
        """
        return self._of(filtered(self._data, predicates, constraints))

    def with_options(
        self,
        *,
        baseline: str | None = _KEEP,
        weight: str | None = _KEEP,
        rows: Literal["common", "own"] | None = _KEEP,
        average: Literal["mean", "pooled", "geometric", "median", "rank"] | None = _KEEP,
        models: str | Model | pl.Expr | Sequence[str | Model] | None = _KEEP,
    ) -> "Backtest[Result]":
        """Change these arguments of `Backtest`, without reading the data again. None unsets one."""
        given = {
            "baseline": baseline,
            "weight": weight,
            "rows": rows,
            "average": average,
            "models": models,
        }
        data = _with_baseline_made(self._data, baseline)
        return self._of(with_options(data, {k: v for k, v in given.items() if v is not _KEEP}))

    def with_models(self, frame: AnyFrame | None = None, /, **columns: Any) -> "Backtest[Result]":
        """Add models. The keys are not checked again, nor the scales computed.

        Args:
            frame: Forecasts with this backtest's keys, in any order and any layout that `Backtest`
                reads. A row that it lacks gets no forecast, and its other rows are ignored.
            **columns: For each name, an expression on `to_frame()` or a value for each of its rows.

        Examples:
            >>> bt = Backtest(pl.DataFrame({"ds": [1, 2], "y": 4, "f": [5, 7]}))
            >>> bt.with_models(lower=pl.col("f") - 2).score("mae").rows()
            [('f', 2, 2.0), ('lower', 2, 1.0)]
        """
        source = None if frame is None else to_polars(frame, "the frame", self._data.roles.time)
        return self._of(with_models(self._data, source, columns))

    def with_baselines(self, names: str | Sequence[str] | None = None) -> "Backtest[Result]":
        """Add simple forecasts from the history. The last becomes the `baseline`, if there is none.

        Args:
            names: Of "Naive", "SeasonalNaive", "Drift", "Mean", and "Mean28" for the last 28
                steps. By default "Naive" and, given a season, "SeasonalNaive".
        """
        return self._of(with_baselines(self._data, names))

    def with_blend(
        self,
        models: Sequence[str] | pl.Expr | None = None,
        *,
        how: Literal["mean", "median", "fitted"] = "mean",
        by: ByArgument = None,
        window: int | None = None,
        name: str = "Blend",
    ) -> "Backtest[Result]":
        """Add a blend of point forecasts. Like the next three, it learns only from known actuals.

        Args:
            models: By default all, but for those that were learnt from others.
            how: "fitted" finds weights of 0 or more that add up to 1, with the least squared error
                so far. Until there is evidence, that is the mean.
            by: What is learnt apart, as in `score`. By default each series; `[]` pools.
            window: Learn only from the last so many cutoffs.
            name: The new model's.

        Examples:
            >>> cv = pl.DataFrame({"ds": [1], "y": 4, "a": 1, "b": 9})
            >>> Backtest(cv).with_blend().to_frame()["Blend"].item()
            5.0
        """
        return self._of(with_blend(self._data, models, how, Learning(by, window, name)))

    def with_best(
        self,
        metric: MetricsArgument | None = None,
        *,
        models: Sequence[str] | pl.Expr | None = None,
        by: ByArgument = None,
        window: int | None = None,
        name: str = "Best",
    ) -> "Backtest[Result]":
        """Add the forecast of the model with the best score so far or, without one, the mean.

        The metric pools each group's known rows, and must be made of sums. Quantiles that all the
        models have come along. The other arguments are as in `with_blend`.
        """
        return self._of(with_best(self._data, metric, models, Learning(by, window, name)))

    def with_debiased(
        self,
        model: str,
        *,
        by: ByArgument = None,
        window: int | None = None,
        name: str | None = None,
    ) -> "Backtest[Result]":
        """Add "<model> debiased": the model minus its mean error so far. See `with_blend`."""
        return self._of(
            with_debiased(self._data, model, Learning(by, window, name or f"{model} debiased"))
        )

    def with_intervals(
        self,
        model: str,
        levels: float | Sequence[float] = (80, 95),
        *,
        by: ByArgument = None,
        window: int | None = None,
        name: str | None = None,
    ) -> "Backtest[Result]":
        """Give a model split-conformal intervals, in place of any that it has.

        They are null until enough errors are known, and not below 0 until an actual has been.

        Args:
            model: Its name.
            levels: In percent.
            by: What is learnt apart. By default each horizon, over all series. Errors are divided
                by their series' scale.
            window: Learn only from the last so many cutoffs.
            name: That of a new model, which leaves the old one as it is.
        """
        return self._of(
            with_intervals(self._data, model, levels, Learning(by, window, name or model))
        )

    def __repr__(self) -> str:
        lines = "".join(f"\n  {topic:<10}{fact}" for topic, fact in understood(self._data).items())
        return f"Backtest of {size_of(self._data)}{lines}"

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<tr><th>{topic}</th><td style="text-align: left">{html.escape(fact)}</td></tr>'
            for topic, fact in understood(self._data).items()
        )
        return f"<table><caption>Backtest of {size_of(self._data)}</caption>{rows}</table>"

    def score(self, metrics: MetricsArgument, by: ByArgument = None) -> Result:
        """Pool the rows of each group, and score every model on them.

        Args:
            metrics: Names, or a mapping such as `{"q90": lambda y, f: y.pinball(f, quantile=0.9)}`.
            by: Columns, expressions, "horizon", "cutoff", or the target's "hour", "weekday" or
                "month". By default the series; `[]` pools all.

        Returns:
            One row per group and model, sorted, with the columns `*by, model, n, *metrics`. `n`
            counts the rows behind the first metric. Lazy if the forecasts are.
        """
        data = self._data
        groups = Grouping.of(data, data.roles.series if by is None else by)
        return self._like_input(pooled_scores(data, measures(data, metrics), groups))

    def leaderboard(self, metrics: MetricsArgument | None = None, by: ByArgument = None) -> Result:
        """Combine each model's scores over series, and rank the models by the first metric.

        Args:
            metrics: As in `score`. By default a set that suits the data, led by "mase", or by
                "rmsse" if over a third of the actuals are 0; without a scale, "mae" or "rmse".
            by: Groups to rank within, as in `score`.

        Returns:
            The columns `*by, model, rank, n_series, *metrics`, best first. With `rows="own"`,
            models rank by a further column, `relative_skill`. A baseline adds `skill`, the share
            of its distance from a perfect score that the model removes, and `series_won`, the
            share of series on which the model beats it. If a model lacks rows that have an actual,
            `missing` is their share. Lazy if the forecasts are.
        """
        data = self._data
        chosen = default_measures(data, metrics)
        return self._like_input(leaderboard(data, chosen, Grouping.of(data, by)))

    def score_table(self, metrics: MetricsArgument | None = None) -> ScoreTable:
        """Read the rows once, for many questions or to join with other partitions' tables.

        Args:
            metrics: As in `leaderboard`.
        """
        return ScoreTable._of(self._data, default_measures(self._data, metrics))

    def left_out(self, metric: MetricsArgument | None = None) -> pl.DataFrame:
        """Count the rows that are not behind a metric on the leaderboard.

        Returns:
            `reason`, `rows` and the `series` that those rows are in, with each row under one
            reason; with `rows="own"`, per `model`. Empty if nothing was left out.
        """
        return left_out(self._data, one_measure(self._data, metric)).drop("whole")

    def compare(
        self,
        a: str,
        b: str,
        metric: MetricsArgument | None = None,
        *,
        by: ByArgument = None,
        across: Literal["series", "time"] | None = None,
    ) -> pl.DataFrame:
        """Test whether, on these series, one model will go on beating the other.

        Args:
            a: A model.
            b: The model to compare it with.
            metric: One metric. By default the one that leads `leaderboard()`.
            by: Groups to test within, as in `score`.
            across: What counts as separate evidence. By default "time". Choose "series" only
                where they share no shocks, as when their step numbers are no common calendar.

        Returns:
            A row per group: `difference` (a's distance from a perfect score minus b's, so below 0
            is in a's favour), its 95% interval `lower` and `upper`, `p_value`, the number `n` of
            periods or series, the `test` used or why there is none, and the shares `series_won`
            and `periods_won` by a. If either lacks rows that have an actual, `missing_a` and
            `missing_b` count them.
        """
        data = self._data
        answer = partial(compare, a=a, b=b)
        return without_zero_missing(
            within_groups(data, one_measure(data, metric), Grouping.of(data, by), across, answer)
        )

    def pairwise(
        self,
        metric: MetricsArgument | None = None,
        *,
        across: Literal["series", "time"] | None = None,
    ) -> pl.DataFrame:
        """`compare` every model with every other.

        Returns:
            `model`, `rival`, the `ratio` of their distances from a perfect score (below 1 is in the
            model's favour), `series_won`, `p_value`, and the number `n` of rows that they share.
        """
        return pairwise(*scores_to_test(self._data, [one_measure(self._data, metric)], across))

    def contenders(
        self,
        metric: MetricsArgument | None = None,
        *,
        across: Literal["series", "time"] | None = None,
    ) -> list[str]:
        """The models that cannot be told from the best, best first."""
        return Standings.of(
            *scores_to_test(self._data, [one_measure(self._data, metric)], across)
        ).contenders

    def summary(
        self,
        metric: MetricsArgument | None = None,
        *,
        by: ByArgument = None,
        across: Literal["series", "time"] | None = None,
    ) -> Summary:
        """The verdict in words, as the report's first screen has it.

        Args:
            metric: What to rank by. By default the metric that leads `leaderboard()`.
            by: Columns or expressions whose segments each get a winner.
            across: As in `compare`.

        Examples:
            >>> cv = pl.DataFrame({"unique_id": ["a", "b"], "ds": 1, "y": 4, "f": 5, "g": 9})
            >>> Backtest(cv).summary().headline
            'Use f.'
        """
        return Summary(self._data, metric, by, across)

    def gate(
        self,
        challenger: str,
        champion: str,
        metric: MetricsArgument | None = None,
        *,
        margin: float = 0.0,
        by: ByArgument = None,
        across: Literal["series", "time"] | None = None,
    ) -> Gate:
        """Decide whether one model may replace another. Tests are one-sided, at 5%.

        Args:
            challenger: The new model.
            champion: The model in use.
            metric: One metric. By default the one that leads `leaderboard()`.
            margin: How much worse the challenger may be, as a share of the champion's distance from
                a perfect score: 0.02 is 2%. With 0, it must be shown to be better.
            by: Segments, in any of which being worse fails it.
            across: As in `compare`.
        """
        data = self._data
        return Gate(
            data,
            challenger,
            champion,
            one_measure(data, metric),
            margin=margin,
            grouping=Grouping.of(data, by),
            across=across,
        )

    def drift(
        self,
        metric: MetricsArgument | None = None,
        *,
        by: ByArgument = None,
        models: str | Sequence[str] | pl.Expr | None = None,
    ) -> pl.DataFrame:
        """Tell whether each model is worse or more biased than it was, by the last whole period.

        If you look every night, an unchanged group raises a false alarm of one kind in 5% of years.

        Args:
            metric: The error to watch. By default the metric that leads `leaderboard()`.
            by: Groups to watch apart, as in `score`. By default all series are one.
            models: By default all, each on its own rows.

        Returns:
            `*by, model, kind, alarm, since, before, after`, the costliest alarms first. `kind` is
            "error" or "bias", and `before` and `after` are the pooled metric or the mean error.
            `alarm` is null with too short a past, and for a group that has ended.
        """
        return drift(self._data, metric, by, models)

    def explain(
        self,
        metric: MetricsArgument | None = None,
        *,
        model: str | None = None,
        by: ByArgument = None,
        since: date | float | None = None,
    ) -> pl.DataFrame:
        """Find where one model goes wrong, taking each factor on its own.

        Args:
            metric: An error. By default the metric that leads `leaderboard()`.
            model: By default the leader.
            by: The factors. By default the series' keys, the text and Boolean columns, the horizon,
                and "hour", "weekday" or "month", as fits the step.
            since: A time. The targets from it on are then set against those before.

        Returns:
            `factor, segment, n, score, error_share, volume_share, pct_bias`, with the largest total
            bias first. With `since`: `factor, segment, before, after, rate, mix, change`, with the
            largest change first. Within a factor, shares add up to 1, and `change` to that of the
            leaderboard's score: `rate` from the segment's own errors, and `mix` from its weight.
        """
        return explain(self._data, metric, model, by, since).table

    def aggregate(
        self,
        series: str | Sequence[str] | None = None,
        *,
        every: str | int | None = None,
        steps: int | None = None,
        season_length: int | None = None,
    ) -> "Backtest[Result]":
        """Sum the forecasts, the actuals and the history to the level where decisions are made.

        A null makes its sum null, and a period that a fold covers only in part is left out.
        Weights and samples add up; quantiles do not, and are dropped.

        Args:
            series: The columns that name the new series; `[]` is the total. By default as before.
            every: The calendar period to sum to, such as "1w" or "1mo". Weeks start on Monday.
            steps: In place of `every`, the size of blocks from each cutoff, such as a lead time.
            season_length: The season of the sums. By default the same length of time if that is a
                whole number of periods, else 1.

        Examples:
            >>> items = pl.DataFrame({"unique_id": ["a", "b"], "ds": 1, "y": 10, "f": [15, 5]})
            >>> Backtest(items).aggregate([]).score("mae").rows()
            [('f', 1, 0.0)]
        """
        keys = None if series is None else as_list(series)
        return self._of(aggregate(self._data, keys, every, steps, season_length))

    def hierarchy(self, metrics: MetricsArgument, levels: Sequence[str | Sequence[str]]) -> Result:
        """Rank the models on the sums at each level, and on the mean over the levels.

        Args:
            metrics: As in `score`. With "rmsse" and sales values as `weight`, the mean is WRMSSE.
            levels: A list of columns for each level, as in `[[], ["state"], ["state", "store"]]`.

        Returns:
            The columns `level, model, rank, *metrics`. Levels are named "total", "state/store" and
            so on, and their mean "overall". Lazy if the forecasts are.
        """
        return self._like_input(hierarchy(self._data, metrics, levels))

    def report(
        self,
        path: str | PathLike[str],
        metric: MetricsArgument | None = None,
        *,
        by: ByArgument = None,
        title: str = "Forecast report",
        across: Literal["series", "time"] | None = None,
    ) -> Path:
        """Write one HTML file, for reading with no network, and return its path.

        Args:
            path: Where to write. A failure leaves an existing file untouched.
            metric: What to rank by. By default the metric that leads `leaderboard()`.
            by: Columns or expressions whose segments each get a winner.
            title: The heading of the page.
            across: As in `compare`.
        """
        # Altair is slow to import, so it waits until a report is wanted.
        from ._report.page import write_report

        return write_report(partial(Summary, self._data, metric, by, across), Path(path), title)

    def _like_input(self, result: pl.DataFrame) -> Result:
        return cast(Result, result.lazy() if self._data.is_lazy else result)


def _with_any_baseline(read: Callable[[Settings], Forecasts], given: Settings) -> Forecasts:
    if not is_baseline(baseline := given.options.baseline):
        return read(given)
    data = read(replace(given, options=replace(given.options, baseline=None)))
    data = _with_baseline_made(data, baseline)
    return with_chosen_models(replace(data, options=given.options), list(data.models))


def _with_baseline_made(data: Forecasts, name: str | None) -> Forecasts:
    is_lacking = is_baseline(name) and name not in (*data.all_models, *data.schema)
    return with_baselines(data, name) if is_lacking and data.history is not None else data
