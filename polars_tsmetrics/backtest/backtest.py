"""`Backtest`: which model is best, where, and whether the difference is real."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from datetime import date
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, Unpack, cast

import polars as pl

from .._expr.columns import IntoColumn, as_list
from .aggregate.aggregate import aggregate
from .data.forecasts import Forecasts
from .data.models import Model
from .data.public_frames import folds_frame, history_frame, rows_frame
from .diagnosis.breakdown import explain
from .diagnosis.drift import drift
from .editing.filtering import filtered
from .editing.more_models import with_models
from .editing.options import with_options
from .findings.gate import Gate
from .findings.summary import Summary
from .inference.comparisons import Standings, compare, pairwise, scores_to_test, within_groups
from .ingest.column_roles import column_roles
from .ingest.frame_checks import ArrowFrame, to_polars
from .ingest.long import LongColumns
from .ingest.printout import size_of, understood
from .ingest.read_forecasts import read_forecasts, read_long
from .ingest.read_models import with_chosen_models
from .ingest.settings import (
    USUAL_CUTOFF,
    USUAL_SERIES,
    USUAL_TIME,
    LongSettings,
    RunSettings,
    Settings,
)
from .learning.baselines import is_baseline, with_baselines
from .learning.combining import Learning, with_best, with_blend, with_debiased
from .learning.intervals import with_intervals
from .measures.defaults import default_measures, one_measure
from .measures.metric_names import MetricsArgument, measures
from .running.run import run
from .running.schedule import Schedule
from .score_table import ScoreTable
from .scoring.hierarchy import hierarchy
from .scoring.left_out import left_out
from .scoring.ranking import leaderboard, pooled_scores, without_zero_missing
from .statistics.grouping import ByArgument, Grouping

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
        baseline: The model to beat. If the frame lacks "SeasonalNaive", say, it is made from
            the history, as `with_baselines` would.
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
        gaps: What a step without a row means. It is a "missing" value or a "zero", or it is no step
            at all, so that lags and horizons "skip" it. By default it is missing, but calls that
            count steps raise an error if over a tenth of the steps have no row.
        trim_zeros: Whether scales start at a series' first non-zero actual.
        reference: What a direction is judged against. By default, the last actual at the cutoff.
            An expression is evaluated within each series and cutoff, in time order.
        rows: "common" scores all models on the rows that all of them forecast; "own" scores each
            on its own rows, and compares each pair on the rows that they share. By default it
            is "common", but an error is raised if that loses a third of the rows or a tenth of the
            series.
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
        self._data: Forecasts = _with_any_baseline(read, settings)
        self._is_lazy: bool = isinstance(forecasts, pl.LazyFrame)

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
        **settings: Unpack[LongSettings],
    ) -> "Backtest[Result]":
        """Take a row per model, and per quantile or draw, as forecast hubs and planners keep them.

        Args:
            forecasts: The long frame. Its other columns stay if they hold one value per target.
            model: The column that names the model.
            value: The column of forecasts.
            quantile: The column of quantiles, as numbers or text. A null marks a point forecast.
            sample: The column of the draws' ids. A null marks a point forecast.
            history: Past actuals, with the same series, time and actual columns.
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
        return cls._of(_with_any_baseline(read, given), isinstance(forecasts, pl.LazyFrame))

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
        **settings: Unpack[RunSettings],
    ) -> "Backtest[pl.DataFrame]":
        """Cut a history into folds, and let each model forecast each fold from what was known.

        A cutoff is the last time that a model sees, and a fold is the forecast made at one cutoff.

        Args:
            history: The actuals, and any other columns.
            models: A function `(train, future)` for each name. `train` is the history up to the
                cutoff, with its zeros under `gaps="zero"`. `future` has the keys, the target times
                and the `known` columns. The function returns a value for each row of `future`, in
                its order, or a frame with the keys.
            horizon: How far each fold forecasts: a number of steps, or a period such as "1d".
            folds: The number of folds. The last one ends with the last actual. By default 12, or as
                many as fit in the later half of the history.
            step: The steps or the period from one cutoff to the next. By default `horizon`.
            cutoffs: The cutoffs themselves, in place of `folds` and `step`. The time of the last
                actual gives a forecast of the future.
            first_horizon: The steps from a cutoff to its first target.
            window: The steps or the period up to the cutoff that the models see. By default all.
            known: Columns of the history that are known in advance, such as holidays.
            baselines: Any of "Naive", "SeasonalNaive", "Drift" and "Mean", or `[]` for none. The
                last one is the model to beat. By default "Naive" and, given a season,
                "SeasonalNaive".
            align: "time" gives all series the same cutoffs, and "end" counts back from each series'
                own end. It is required if the times are integers and the series end at different
                ones.
            executor: Runs the functions side by side, as a thread pool or a Dask cluster does.
            **settings: Other arguments of `Backtest`, such as `season_length`, `series` and `gaps`.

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
        return Backtest._of(data, is_lazy=False)

    @classmethod
    def _of(cls, data: Forecasts, is_lazy: bool) -> "Backtest[Result]":
        backtest = cls.__new__(cls)
        backtest._data = data
        backtest._is_lazy = is_lazy
        return backtest

    def _with(self, data: Forecasts) -> "Backtest[Result]":
        return self._of(data, self._is_lazy)

    @property
    def models(self) -> list[str]:
        """The names of the models that are scored.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.models
            ['Drift', 'Naive']
        """
        return list(self._data.models)

    @property
    def history(self) -> pl.DataFrame | None:
        """The history of the series that are forecast, in order. None if there is no history.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.history.shape
            (60, 2)
        """
        return history_frame(self._data)

    @property
    def folds(self) -> pl.DataFrame:
        """A row per series and `cutoff`, with the `scale` of `mase` and the `last_known` actual.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.folds["cutoff", "last_known"].row(-1)
            (55, 56.0)
        """
        return folds_frame(self._data)

    @property
    def columns(self) -> pl.DataFrame:
        """Each input `column`, with the `role` that it was given and the `reason`.

        Examples:
            >>> Backtest(pl.DataFrame({"ds": [1], "y": 4, "f": 5})).columns["role"].to_list()
            ['time', 'actual', 'model']
        """
        return column_roles(self._data)

    @property
    def timings(self) -> pl.DataFrame:
        """Each `model` that `run` has called, with its `seconds` over all folds.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.timings.columns
            ['model', 'seconds']
        """
        rows = [(name, model.lineage.seconds) for name, model in self._data.models.items()]
        schema = {"model": pl.String, "seconds": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row").drop_nulls()

    def to_frame(self) -> Result:
        """The rows, in order of series, cutoff and time. `Backtest` can read them back.

        Returns:
            The keys, `cutoff`, `horizon`, the actual, the models' columns and your other columns.
            `horizon` is left out if steps cannot be counted without `gaps=`. The frame is lazy if
            the forecasts were.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.to_frame().columns
            ['ds', 'cutoff', 'horizon', 'y', 'Drift', 'Naive']
        """
        return self._like_input(rows_frame(self._data))

    def filter(self, *predicates: Any, **constraints: Any) -> "Backtest[Result]":
        """Keep some of the rows. Their cutoffs and scales do not change.

        Args:
            *predicates: Expressions on the columns of `to_frame()`, as for Polars' `filter`.
            **constraints: The value that a column must have, as in `horizon=1`.

        Examples:
            >>> cv = pl.DataFrame({"ds": [1, 2], "y": 4, "f": [5, 9]})
            >>> Backtest(cv).filter(horizon=2).score("mae").rows()
            [('f', 1, 5.0)]
        """
        return self._with(filtered(self._data, predicates, constraints))

    def with_options(
        self,
        *,
        baseline: str | None = _KEEP,
        weight: str | None = _KEEP,
        rows: Literal["common", "own"] | None = _KEEP,
        average: Literal["mean", "pooled", "geometric", "median", "rank"] | None = _KEEP,
        models: str | Model | pl.Expr | Sequence[str | Model] | None = _KEEP,
    ) -> "Backtest[Result]":
        """Change how the models are scored, without reading the data again.

        An argument that you leave out stays as it is, and None unsets it.

        Args:
            baseline: The model to beat.
            weight: The column whose mean within a series is that series' importance.
            rows: "common" scores all models on the same rows, and "own" each on the rows that it
                has.
            average: How scores combine over series.
            models: The models to score.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.with_options(baseline="Drift").leaderboard("mae")["skill"].round(2).to_list()
            [0.0, -2.57]
        """
        given = {
            "baseline": baseline,
            "weight": weight,
            "rows": rows,
            "average": average,
            "models": models,
        }
        data = _with_baseline_made(self._data, baseline)
        return self._with(with_options(data, {k: v for k, v in given.items() if v is not _KEEP}))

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
        return self._with(with_models(self._data, source, columns))

    def with_baselines(self, names: str | Sequence[str] | None = None) -> "Backtest[Result]":
        """Add simple forecasts, which are made from the history up to each cutoff.

        The last one becomes the model to beat, unless there is a `baseline` already.

        Args:
            names: Any of "Naive", "SeasonalNaive", "Drift" and "Mean". "Mean28" is the mean of the
                last 28 steps. By default "Naive" and, given a season, "SeasonalNaive".

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.with_baselines("Mean4").models
            ['Drift', 'Naive', 'Mean4']
        """
        return self._with(with_baselines(self._data, names))

    def with_blend(
        self,
        models: Sequence[str] | pl.Expr | None = None,
        *,
        how: Literal["mean", "median", "fitted"] = "mean",
        by: ByArgument = None,
        window: int | None = None,
        name: str = "Blend",
    ) -> "Backtest[Result]":
        """Add a model that combines the forecasts of others.

        Each quantile that all of them have is blended in the same way, and samples have every
        quantile. A row that some of the models lack gets the blend of those that it has.

        Args:
            models: The models to combine. By default all, except those that were made from one
                of the others.
            how: "fitted" finds weights of 0 or more that add up to 1, and have the least squared
                error on the actuals known at each cutoff. Until some are known, it takes the mean.
            by: Columns or expressions whose groups are fitted separately. By default each series
                is, and `[]` pools all series.
            window: Learn only from the forecasts of so many cutoffs before. By default from all.
            name: The name of the new model.

        Examples:
            >>> cv = pl.DataFrame({"ds": [1], "y": 4, "a": 1, "b": 9})
            >>> Backtest(cv).with_blend().to_frame()["Blend"].item()
            5.0
        """
        return self._with(with_blend(self._data, models, how, Learning(by, window, name)))

    def with_best(
        self,
        metric: MetricsArgument | None = None,
        *,
        models: Sequence[str] | pl.Expr | None = None,
        by: ByArgument = None,
        window: int | None = None,
        name: str = "Best",
    ) -> "Backtest[Result]":
        """Add a model that follows, at each cutoff, the model with the best score so far.

        Only the actuals that were known at the cutoff count. Until some are, it takes the mean of
        the models. If all the models have a quantile, so does the new one.

        Args:
            metric: A metric that is made of sums, such as "mae", "rmse" or "wape". By default the
                first of `leaderboard()`.
            models: The models to choose from. By default all, except those that were made from one
                of the others.
            by: Columns or expressions whose groups are fitted separately. By default each series
                is, and `[]` pools all series.
            window: Learn only from the forecasts of so many cutoffs before. By default from all.
            name: The name of the new model.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> rows = bt.with_best("mae").to_frame()
            >>> rows["Best"][-1] == rows["Drift"][-1]
            True
        """
        return self._with(with_best(self._data, metric, models, Learning(by, window, name)))

    def with_debiased(
        self,
        model: str,
        *,
        by: ByArgument = None,
        window: int | None = None,
        name: str | None = None,
    ) -> "Backtest[Result]":
        """Add a copy of a model, minus its mean error on the actuals known at each cutoff.

        Its quantiles move along. The correction stops at 0, unless a past actual was negative.

        Args:
            model: The model to correct.
            by: Columns or expressions whose groups are fitted separately. By default each series
                is, and `[]` pools all series.
            window: Learn only from the forecasts of so many cutoffs before. By default from all.
            name: The name of the new model. By default "<model> debiased".

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.with_debiased("Naive").score("bias")["bias"].round(1).to_list()
            [0.6, -2.0, -0.3]
        """
        return self._with(
            with_debiased(self._data, model, Learning(by, window, name or f"{model} debiased"))
        )

    def with_intervals(
        self,
        model: str,
        levels: float | Sequence[float] | None = None,
        *,
        quantiles: float | Sequence[float] | None = None,
        by: ByArgument = None,
        window: int | None = None,
        name: str | None = None,
    ) -> "Backtest[Result]":
        """Give a model intervals or quantiles from its past errors, in place of any that it has.

        They are conformal. They start from the model's own spread if it has one, and follow the
        recent size of each series' errors. An interval is null until enough errors are known: 9 for
        80%, and 39 for 95%. Bounds are clipped at 0, unless a past actual was negative.

        Args:
            model: The model.
            levels: The levels of the intervals, in percent. Without `quantiles`, the default is
                the model's own quantiles or, if it has none, 80 and 95.
            quantiles: Single quantiles, such as `[0.95]` for safety stock.
            by: Columns or expressions whose groups are fitted separately. By default each horizon
                is, on the errors of all series.
            window: Take the quantiles only from the errors of so many cutoffs before. By default
                from all.
            name: The name of a new model with the intervals. The old one then stays as it is.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.with_intervals("Naive", 80, by=[]).to_frame().columns[-2:]
            ['Naive-lo-80', 'Naive-hi-80']
        """
        learning = Learning(by, window, name or model)
        return self._with(with_intervals(self._data, model, levels, quantiles, learning))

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
        """Score every model on the rows of each group, taken together.

        Args:
            metrics: Names such as "mae", or a mapping from names to functions, such as `{"q90":
                lambda y, f: y.pinball(f, quantile=0.9)}`.
            by: Columns, expressions, "horizon", "cutoff", or the target's "hour", "weekday" or
                "month". By default each series is a group, and `[]` makes one group of all rows.

        Returns:
            A row per group and model, with the columns `*by, model, n, *metrics`. `n` counts the
            rows behind the first metric. The frame is lazy if the forecasts were.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.score("mae", by="horizon").filter(model="Naive")["mae"].to_list()
            [0.0, 2.0, 2.0, 4.0]
        """
        data = self._data
        groups = Grouping.of(data, data.roles.series if by is None else by)
        return self._like_input(pooled_scores(data, measures(data, metrics), groups))

    def leaderboard(self, metrics: MetricsArgument | None = None, by: ByArgument = None) -> Result:
        """Average each model's scores over the series, and rank the models by the first metric.

        Args:
            metrics: Names such as "mae", or a mapping from names to functions, such as `{"q90":
                lambda y, f: y.pinball(f, quantile=0.9)}`. By default the first is "mase", or
                "rmsse" if over a third of the actuals are 0. Without a history it is "mae" or
                "rmse". If no model has a point forecast, it is "scaled_wis" or "wis".
            by: Groups to rank within. Columns, expressions, "horizon", "cutoff", or the target's
                "hour", "weekday" or "month".

        Returns:
            The columns `*by, model, rank, n_series, *metrics`, best first. A baseline adds `skill`,
            the share of its error that a model removes, and `series_won`, the share of the series
            on which a model beats it. If a model lacks rows that have an actual, `missing` is their
            share. With `rows="own"`, models rank by a further column, `relative_skill`. The frame
            is lazy if the forecasts were.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.leaderboard("mae")["model", "rank"].rows()
            [('Drift', 1), ('Naive', 2)]
        """
        data = self._data
        chosen = default_measures(data, metrics)
        return self._like_input(leaderboard(data, chosen, Grouping.of(data, by)))

    def score_table(self, metrics: MetricsArgument | None = None) -> ScoreTable:
        """Reduce the rows to a small table of sums, which can rank and test the models.

        Use it to ask many questions quickly, or to score data in parts and join those.

        Args:
            metrics: Names such as "mae", or a mapping from names to functions, such as `{"q90":
                lambda y, f: y.pinball(f, quantile=0.9)}`. By default those of `leaderboard()`.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.score_table(["mae", "rmse"])
            ScoreTable of mae and rmse for 2 models on 1 series
        """
        return ScoreTable._of(self._data, default_measures(self._data, metrics))

    def left_out(self, metric: MetricsArgument | None = None) -> pl.DataFrame:
        """Count the rows that the leaderboard does not score, by their reason.

        Args:
            metric: One metric, as a name or a function. By default the first of `leaderboard()`.

        Returns:
            The `reason`, the number of `rows`, and the number of `series` that those are in. With
            `rows="own"` there is also the `model`. It is empty if nothing was left out.

        Examples:
            >>> cv = pl.DataFrame({"ds": [1, 2], "y": [4, None], "f": 5})
            >>> Backtest(cv).left_out().rows()
            [('no actual', 1, 1)]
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
        """Test whether one model will go on beating another on these series.

        Args:
            a: A model.
            b: The model to compare it with.
            metric: One metric, as a name or a function. By default the first of `leaderboard()`.
            by: Groups to test within. Columns, expressions, "horizon", "cutoff", or the target's
                "hour", "weekday" or "month".
            across: What counts as separate evidence. By default "time". Choose "series" only if the
                series share no shocks, as when their step numbers are no common calendar.

        Returns:
            A row per group. `difference` is the distance of `a` from a perfect score minus that of
            `b`, so below 0 favours `a`. `lower` and `upper` are its 95% interval. `n` counts the
            periods or series behind the `p_value`, and `test` names the test or says why there is
            none. `series_won` and `periods_won` are the shares that `a` wins. If a model lacks rows
            that have an actual, `missing_a` and `missing_b` count them.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.compare("Drift", "Naive", "mae")["n", "periods_won"].row(0)
            (7, 1.0)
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
        """Test every model against every other, on the rows that the two share.

        Args:
            metric: One metric, as a name or a function. By default the first of `leaderboard()`.
            across: What counts as separate evidence. By default "time". Choose "series" only if the
                series share no shocks, as when their step numbers are no common calendar.

        Returns:
            `model`, `rival`, and the `ratio` of their distances from a perfect score, where below 1
            favours the model. Then `series_won`, `p_value`, and the number `n` of shared rows.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.pairwise("mae")["model", "rival", "series_won"].rows()
            [('Drift', 'Naive', 1.0), ('Naive', 'Drift', 0.0)]
        """
        return pairwise(*scores_to_test(self._data, [one_measure(self._data, metric)], across))

    def contenders(
        self,
        metric: MetricsArgument | None = None,
        *,
        across: Literal["series", "time"] | None = None,
    ) -> list[str]:
        """The models that may be the best, as no test shows them to be worse. Best first.

        Args:
            metric: One metric, as a name or a function. By default the first of `leaderboard()`.
            across: What counts as separate evidence. By default "time". Choose "series" only if the
                series share no shocks, as when their step numbers are no common calendar.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.contenders("mae")
            ['Drift']
        """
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
        """Say which model to use, how sure that is, and what its main weakness is.

        Args:
            metric: One metric, as a name or a function. By default the first of `leaderboard()`.
            by: Columns or expressions whose groups each get a winner.
            across: What counts as separate evidence. By default "time". Choose "series" only if the
                series share no shocks, as when their step numbers are no common calendar.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.summary().headline
            'Use Drift.'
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
        """Decide whether a new model may replace the one in use. Tests are one-sided, at 5%.

        A pass needs five periods or more. It must hold without the challenger's best series, and
        without its best period. In the actual's units, the challenger's total error may be 1.25
        times the champion's at most, and its worst period twice as bad as the champion's worst.

        Args:
            challenger: The new model.
            champion: The model in use.
            metric: One metric, as a name or a function. By default the first of `leaderboard()`.
            margin: How much worse the challenger may be, as a share of the champion's error: 0.02
                is 2%. With 0, the challenger must be shown to be better.
            by: Columns or expressions. The challenger fails if it is worse in any of their groups.
            across: What counts as separate evidence. By default "time". Choose "series" only if the
                series share no shocks, as when their step numbers are no common calendar.

        Examples:
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> bt.gate("Drift", "Naive").outcome
            'pass'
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
        margin: float = 0.2,
    ) -> pl.DataFrame:
        """Tell whether each model has become worse or more biased, or has stopped forecasting.

        A change is an alarm only if it is larger than the margin, and beyond luck. An error that
        merely grows with the actuals is none.

        Args:
            metric: One metric, as a name or a function. By default the first of `leaderboard()`.
            by: Groups to watch separately. By default all rows are one group. Columns, expressions,
                "horizon", "cutoff", or the target's "hour", "weekday" or "month".
            models: The models to watch. By default all, each on its own rows.
            margin: The change that is too small to matter. 0.2 allows an error that is 20% larger,
                a bias that is larger by 20% of its usual size, and 20% fewer forecasts.

        Returns:
            The columns `*by, model, kind, alarm, since, before, after`, with the costliest alarms
            first. Each group and model has a row of the `kind` "error" and one of the kind "bias".
            There, `before` and `after` are the metric or the mean error. Without an alarm, `after`
            is that of the last 7 periods. A row of the kind "missing" appears only as an alarm,
            with the share of the actuals that have no forecast.
            `alarm` is null if the past is too short to judge, or if the group has ended.

        Examples:
            >>> log = pl.DataFrame({"ds": range(90), "y": 10, "f": [9, 11] * 40 + [0] * 10})
            >>> alarms = Backtest(log, horizon=1).drift("mae").filter("alarm")
            >>> alarms["kind", "since"].rows()
            [('bias', 80), ('error', 80)]
        """
        return drift(self._data, metric, by, models, margin)

    def explain(
        self,
        metric: MetricsArgument | None = None,
        *,
        model: str | None = None,
        by: ByArgument = None,
        since: date | float | None = None,
    ) -> pl.DataFrame:
        """Find where one model goes wrong, on all the rows that it has forecast.

        Each factor, such as the store, is taken on its own.

        Args:
            metric: One metric, as a name or a function. By default the first of `leaderboard()`.
            model: The model to explain. By default the leader.
            by: The factors, as columns or expressions. By default the series' keys, the text and
                Boolean columns, the horizon, and "hour", "weekday" or "month".
            since: A time. The targets from then on are compared with those before.

        Returns:
            `factor, segment, n, score, error_share, volume_share, pct_bias`. The segment with the
            most bias beyond its share of the whole comes first. With `since`, the columns are
            `factor, segment, before, after, rate, mix, change`, and the most change beyond its
            share comes first. `change` is `rate`, from the segment's own errors, plus `mix`, from
            its weight. Within a factor, it adds up to the change in the leaderboard's score.
            A last column names the `model`.

        Examples:
            >>> cv = pl.DataFrame({"unique_id": ["a", "b"], "ds": 1, "y": 10, "f": [10, 15]})
            >>> Backtest(cv).explain()["segment", "pct_bias"].row(0)
            ('b', 50.0)
        """
        found = explain(self._data, metric, model, by, since)
        return found.table.with_columns(model=pl.lit(found.model))

    def aggregate(
        self,
        series: str | Sequence[str] | None = None,
        *,
        every: str | int | None = None,
        steps: int | None = None,
        season_length: int | None = None,
    ) -> "Backtest[Result]":
        """Sum the forecasts, the actuals and the history to the level where decisions are made.

        A sum is null if any of its values is. A period that a fold covers only in part is left out.
        Weights and samples are added up. Quantiles do not add up, so they are dropped.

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
        return self._with(aggregate(self._data, keys, every, steps, season_length))

    def hierarchy(self, metrics: MetricsArgument, levels: Sequence[str | Sequence[str]]) -> Result:
        """Rank the models on the sums at each level of a hierarchy, and on the mean of the levels.

        With "rmsse" as the metric and sales values as `weight`, that mean is M5's WRMSSE.

        Args:
            metrics: Names such as "mae", or a mapping from names to functions, such as `{"q90":
                lambda y, f: y.pinball(f, quantile=0.9)}`.
            levels: The columns of each level, as in `[[], ["state"], ["state", "store"]]`.

        Returns:
            The columns `level, model, rank, *metrics`. Levels are named "total", "state/store" and
            so on, and their mean is "overall". The frame is lazy if the forecasts were.

        Examples:
            >>> items = pl.DataFrame({"unique_id": ["a", "b"], "ds": 1, "y": 10, "f": [15, 5]})
            >>> Backtest(items).hierarchy("mae", [[], ["unique_id"]])["level", "mae"].rows()
            [('total', 0.0), ('unique_id', 5.0), ('overall', 2.5)]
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
        """Write the summary and the evidence for it to one HTML file, and return its path.

        The file opens without a network, and holds your actuals and forecasts.

        Args:
            path: Where to write. If writing fails, an existing file is left as it was.
            metric: One metric, as a name or a function. By default the first of `leaderboard()`.
            by: Columns or expressions whose groups each get a winner.
            title: The name of the page.
            across: What counts as separate evidence. By default "time". Choose "series" only if the
                series share no shocks, as when their step numbers are no common calendar.

        Examples:
            >>> import tempfile
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     bt.report(f"{folder}/report.html").name
            'report.html'
        """
        # Altair is slow to import, so it waits until a report is wanted.
        from ..plot._report.page import write_report

        return write_report(partial(Summary, self._data, metric, by, across), Path(path), title)

    def _like_input(self, result: pl.DataFrame) -> Result:
        return cast(Result, result.lazy() if self._is_lazy else result)


def _with_any_baseline(read: Callable[[Settings], Forecasts], given: Settings) -> Forecasts:
    if not is_baseline(baseline := given.options.baseline):
        return read(given)
    data = read(replace(given, options=replace(given.options, baseline=None)))
    data = _with_baseline_made(data, baseline)
    return with_chosen_models(replace(data, options=given.options), list(data.models))


def _with_baseline_made(data: Forecasts, name: str | None) -> Forecasts:
    is_lacking = is_baseline(name) and name not in (*data.all_models, *data.schema)
    return with_baselines(data, name) if is_lacking and data.history is not None else data
