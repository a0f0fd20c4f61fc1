"""The tables that charts draw. `plot/` knows the core only through this module."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from .._expr.columns import IntoColumn, columns_read, is_text, nan_to, number, to_expr
from .._expr.view import CATALOGUE
from .._util.words import counted, time_text
from ..backtest.column_names import (
    AHEAD,
    CUTOFF,
    FIRST,
    HORIZON,
    ID,
    LAST,
    LAST_KNOWN,
    PRIVATE,
    SIZE,
    TIME,
    Y,
)
from ..backtest.data.at_cutoff import with_earlier_actuals
from ..backtest.data.availability import count_actuals
from ..backtest.data.forecasts import Forecasts
from ..backtest.data.models import Model, ends_of, levels_of
from ..backtest.diagnosis import breakdown, drift, pit, reliability, slices
from ..backtest.findings import figures
from ..backtest.inference.axes import Across
from ..backtest.inference.comparisons import Standings, scores_to_test
from ..backtest.inference.gap_tests import DECIDING
from ..backtest.ingest.frame_checks import (
    ArrowFrame,
    require,
    require_numbers,
    require_times,
    to_polars,
)
from ..backtest.ingest.read_forecasts import read_forecasts
from ..backtest.ingest.settings import USUAL_CUTOFF, USUAL_SERIES, USUAL_TIME, Settings, is_given
from ..backtest.measures.defaults import nearest, one_measure
from ..backtest.measures.measures import CustomMetric, Measure
from ..backtest.measures.metric_names import MetricsArgument, measures
from ..backtest.measures.windowed import window_measure
from ..backtest.scoring.ranking import leaderboard
from ..backtest.statistics.grouping import GROUP, ByArgument, Grouping
from ..metrics.direction import is_one_sided, signs
from ..namespace import Metrics

if TYPE_CHECKING:
    from typing_extensions import TypeIs

    from ..backtest.backtest import Backtest
    from ..backtest.benchmark import Benchmark

__all__ = [
    "CUTOFF", "DECIDING", "ID", "USUAL_CUTOFF", "USUAL_SERIES", "USUAL_TIME", "Across",
    "ArrowFrame", "ByArgument", "CustomMetric", "MetricsArgument", "is_given", "require",
    "require_numbers", "require_times", "to_polars",
]  # fmt: skip

STEPS_AHEAD = "__tsm_steps_ahead"
_STEP = "__tsm_step"
_RELATIVE = "Against the other models, on the rows that each pair shares. Lower is better."


@dataclass(frozen=True)
class Table:
    """Rows to draw, with the words that go around them."""

    rows: pl.DataFrame
    title: str
    unit: str
    """The title of the axis of values."""
    notes: Sequence[str] = ()


def is_backtest(source: object) -> TypeIs[Backtest[Any]]:
    """`Backtest.report` draws charts, so the charts cannot import that class."""
    return isinstance(getattr(source, "_data", None), Forecasts)


def is_benchmark(source: object) -> TypeIs[Benchmark]:
    return hasattr(source, "_ratios")


class ChartData:
    """One backtest, as charts need it."""

    def __init__(self, data: Forecasts) -> None:
        self._data = data
        self.actual = data.roles.actual
        self.time = data.roles.time
        self.keys = list(data.roles.series)
        self.baseline = data.options.baseline
        self.models = data.models
        self.n_rows = len(data.rows)
        self.n_series = data.n_series
        self.has_past = data.history is not None or not data.has_one_fold_per_series

    @classmethod
    def of(cls, bt: Backtest[Any]) -> ChartData:
        if not is_backtest(bt):
            raise TypeError(
                f"this chart takes a Backtest, got {type(bt).__name__}. Use tsm.Backtest(df)."
            )
        return cls(bt._data)

    @classmethod
    def of_frame(cls, frame: pl.DataFrame, **settings: Any) -> ChartData:
        return cls(read_forecasts(frame, None, Settings.of(**settings, rows="own")))

    def model(self, name: str) -> Model:
        return self._data.model(name)

    def ranked(self, metric: MetricsArgument | None = None) -> list[str]:
        """The models, best first. If they cannot be scored, in the order of the frame."""
        data = self._data
        if metric is None and (count_actuals(data) == 0 or data.steps_are_unclear):
            return list(data.models)
        return leaderboard(data, [one_measure(data, metric)], skill=False)["model"].to_list()

    # The rows, for charts over time.

    @property
    def folds_overlap(self) -> bool:
        return self._data.folds_overlap

    @cached_property
    def fold_sizes(self) -> pl.DataFrame:
        """The `ID` of each fold's series, and its number of rows `n`."""
        return self._data.folds.select(ID, n=SIZE)

    @property
    def longest_sequence(self) -> int:
        return self._data.longest_sequence

    @property
    def season_length(self) -> int:
        return int(self._data.seasons.steps.top_k(1).item())

    @property
    def time_span(self) -> pl.Series:
        """The first and the last time, the history's included."""
        data = self._data
        starts = data.folds[FIRST]
        if data.history is not None:
            starts = pl.concat([starts, data.history.spans[FIRST]])
        ends = pl.concat([starts.bottom_k(1), data.folds[LAST].top_k(1)])
        return ends.cast(data.calendar.dtype)

    @cached_property
    def labels(self) -> pl.Series:
        """The name of each `ID`. It is text, since JavaScript would merge numbers above 2^53."""
        series = self._data.series
        if not self.keys:
            return pl.repeat("", len(series), eager=True)
        label = pl.concat_str(pl.col(self.keys).cast(pl.String), separator=" / ")
        # "a / b" with "c", and "a" with "b / c", must stay two series.
        numbered = pl.format("{} ({})", label, pl.col(ID) + 1)
        unique = pl.when(label.is_duplicated()).then(numbered).otherwise(label)
        return series.select(unique).to_series()

    @property
    def other_columns(self) -> list[str]:
        """The user's columns that belong to no model."""
        taken = {name for model in self.models.values() for name in model.columns}
        return [n for n in self._data.schema if n not in taken and not n.startswith(PRIVATE)]

    @property
    def text_columns(self) -> list[str]:
        return [name for name in self.other_columns if is_text(self._data.schema[name])]

    def intervals(self, name: str) -> dict[float, list[str]]:
        """The columns at both ends of a model's intervals: the two nearest to 80% and 95%."""
        model = self.model(name)
        levels = levels_of([model])
        if len(levels) > 2:
            levels = sorted({nearest(levels, 80), nearest(levels, 95)})
        return {level: [model.at(end) or "" for end in ends_of(level)] for level in levels}

    def rows(self, columns: Collection[str], ids: pl.Series | None = None) -> pl.DataFrame:
        """`ID`, the time, the actual and the `columns`, in order of series, cutoff and time.

        If a series has several folds, the rows also have their `CUTOFF` and `STEPS_AHEAD`.
        """
        data = self._data if ids is None else self._data.only(ids)
        for name in columns:
            if not name.startswith(PRIVATE):
                require(data.columns, name, "input")
        if LAST_KNOWN in columns and data.history is None:
            data = with_earlier_actuals(data)
        names = [ID, self.time, self.actual, *columns]
        time = pl.col(self.time).cast(data.calendar.dtype)
        if self._data.has_one_fold_per_series:
            return data.read(names).with_columns(time)
        if HORIZON in data.schema and data.schema[HORIZON].is_integer():
            rows = data.read([*names, CUTOFF, HORIZON]).with_columns(time)
            # The frame's own horizon stands, if it tells the forecasts of one time apart.
            if not rows[HORIZON].has_nulls() and rows.select(ID, time, HORIZON).is_unique().all():
                return rows.with_columns(pl.col(HORIZON).alias(STEPS_AHEAD))
        return data.read([*names, CUTOFF, AHEAD]).with_columns(time).rename({AHEAD: STEPS_AHEAD})

    def actuals_before(self, starts: pl.DataFrame, n_steps: int) -> pl.DataFrame:
        """For each row of `starts`, with its `ID` and time: a row per actual of the steps before.

        The actuals come from the history, or else from other folds.
        """
        data = self._data
        step = data.calendar.position(pl.col(TIME))
        known = self.rows([], starts[ID]).select(ID, pl.col(self.time).alias(TIME), self.actual)
        known = known.rename({self.actual: Y})
        if data.history is not None:
            history = data.history.only(starts[ID]).read([TIME, Y])
            known = pl.concat([history, known], how="vertical_relaxed")
        # Sums over blocks lie a block's length apart.
        stride = (data.summed and data.summed.block) or 1
        wanted = starts.rename({self.time: TIME})
        wanted = wanted.with_columns(
            pl.int_ranges(step - n_steps * stride, step, stride).alias(_STEP)
        )
        known = known.drop_nulls(Y).with_columns(step.alias(_STEP))
        known = known.filter(pl.col(_STEP) >= wanted[_STEP].list.first().min())
        known = known.unique([ID, _STEP], keep="first")
        past = wanted.drop(TIME).explode(_STEP)
        past = past.join(known, [ID, _STEP], how="left", maintain_order="left")
        if data.gaps == "zero" and data.history is not None:
            begun = data.history.spans.select(ID, FIRST)
            past = past.join(begun, ID, maintain_order="left").with_columns(
                pl.col(TIME).fill_null(data.calendar.time_at(pl.col(_STEP))), pl.col(Y).fill_null(0)
            )
            past = past.filter(pl.col(TIME) >= pl.col(FIRST)).drop(FIRST)
        return past.drop_nulls(Y).drop(_STEP).rename({TIME: self.time, Y: self.actual})

    def direction_reference(self, given: IntoColumn | None) -> tuple[pl.Expr, str]:
        """What a direction is judged against, as an expression and in words."""
        data = self._data
        if given is None:
            given = data.reference
        if isinstance(given, str) and given == LAST_KNOWN:
            return pl.col(LAST_KNOWN), "the last known actual"
        if given is not None:
            is_plain = not isinstance(given, pl.Expr) and not str(given).startswith(PRIVATE)
            return to_expr(given), str(given) if is_plain else "the given reference"
        y = nan_to(number(self.actual), None)
        if not is_one_sided(data.read([self.actual]).select(signs(self.actual)).to_series()):
            return pl.lit(0.0), "0"
        if data.has_one_fold_per_series and data.history is None:
            # The actual keeps its own type, which sets the precision of a direction.
            before = pl.when(y.is_not_null()).then(self.actual).forward_fill().shift()
            return before, "the previous actual"
        return pl.col(LAST_KNOWN), "the last known actual"

    def is_settled(self, reference: pl.Expr) -> bool:
        """False if the reference depends on cutoffs or gaps that the user has not stated."""
        data = self._data
        if data.history is None or LAST_KNOWN not in columns_read(reference):
            return True
        return data.knows_origins and not data.steps_are_unclear

    def window_scores(
        self,
        metric: str | CustomMetric,
        options: Mapping[str, Any],
        reference: IntoColumn | None,
        view: Metrics,
        models: Sequence[str],
    ) -> tuple[dict[str, pl.Expr], list[str], Table]:
        """Each model's score in the windows of `view`, the columns that those read, and words."""
        if metric in CATALOGUE and "reference" in CATALOGUE[str(metric)].needs:
            options = {**options, "reference": self.direction_reference(reference)[0]}
        measure = window_measure(self._data, metric, options)
        scores = dict.fromkeys(models, pl.lit(None, pl.Float64))
        reads = measure.reads()
        for name in models:
            if columns := measure.columns(self.model(name)):
                reads += columns
                inputs = [pl.col(column) for column in columns]
                scores[name] = measure.expression(pl.col(self.actual), inputs, view._window)
        notes = [figures.which_way(measure)]
        return scores, reads, Table(pl.DataFrame(), measure.label, self._unit(measure), notes)

    # The answers, for all other charts.

    def scores(self, metric: MetricsArgument | None) -> Table:
        """Each `model`, best first, with its `value` and that as `text`."""
        data = self._data
        measure = one_measure(data, metric)
        board = leaderboard(data, [measure], skill=False)
        title = f"Models ranked by {measure.label}"
        if slices.is_shown_relative(data, measure):
            texts = pl.Series(map(figures.figure, board["relative_skill"]))
            rows = board.select("model", value="relative_skill", text=texts)
            return Table(rows, title, f"Relative {measure.label}", [_RELATIVE])
        texts = pl.Series(figures.score_text(measure, value) for value in board[measure.name])
        rows = board.select("model", value=number(measure.name), text=texts)
        notes = self._how_to_read(measure)
        if slices.on_different_rows(data):
            notes.append("Each model is scored on its own rows.")
        return Table(rows, title, self._unit(measure), notes)

    def losses(self, metric: MetricsArgument | None) -> tuple[pl.DataFrame, bool]:
        """Each `model` with its score under a title, and whether a higher score is better."""
        measure = one_measure(self._data, metric)
        board = leaderboard(self._data, [measure], skill=False)
        values = board[measure.name].cast(pl.Float64).to_numpy()
        title = self._unit(measure)
        if measure.is_two_sided:
            values = measure.distance(values)
            title = f"Distance from perfect in {title}"
        higher_is_better = measure.metric.better == "higher" and measure.average != "rank"
        return board.select("model", pl.Series(title, values)), higher_is_better

    def gaps(self, metric: MetricsArgument | None, across: Across | None) -> Table:
        measure = one_measure(self._data, metric)
        return self.gaps_of(Standings.of(*scores_to_test(self._data, [measure], across)), measure)

    def gaps_of(self, standings: Standings, measure: Measure) -> Table:
        unit = self._unit(measure).replace("(%", "(points, %").replace(", %)", ")")
        return _gaps(standings, unit)

    def by_horizon(self, metric: MetricsArgument | None) -> Table:
        return self.along_horizon(one_measure(self._data, metric))

    def along_horizon(self, measure: Measure) -> Table:
        return self._trend(slices.along_horizon(self._data, measure), "by horizon step")

    def over_time(self, measure: Measure) -> Table:
        return self._trend(slices.over_time(self._data, measure), "over time")

    def _trend(self, along: slices.Slices, what: str) -> Table:
        """The `rank` and the `value` of each `model` `at` each step or time, and that as `text`."""
        texts = [figures.score_text(along.measure, value) for value in along.table["value"]]
        label = figures.score_label(along.measure)
        unit = self._unit(along.measure)
        notes = self._how_to_read(along.measure)
        if along.is_relative:
            label = unit = f"Relative {along.measure.label}"
            notes = [_RELATIVE]
            texts = list(map(figures.figure, along.table["value"]))
        rows = along.table.select(
            "model", "rank", "value", at=TIME, text=pl.Series(texts, dtype=pl.String)
        )
        return Table(rows, f"{label} {what}", unit, [*notes, *along.remarks])

    def coverages(self) -> pl.DataFrame:
        """Each `model` and `level`, with the `value` in percent of the actuals inside."""
        chosen = measures(self._data, "coverage", requested=False)
        board = leaderboard(self._data, chosen, skill=False)
        levels = [board.select("model", level=m.level, value=100 * pl.col(m.name)) for m in chosen]
        return pl.concat(levels).drop_nulls("value")

    @property
    def has_events(self) -> bool:
        return reliability.has_events(self._data)

    def gives_probabilities(self, name: str) -> bool:
        return reliability.gives_probabilities(self._data, name)

    def reliability(self, models: Sequence[str]) -> pl.DataFrame:
        return reliability.reliability(self._data, models)

    def pit(self, models: Sequence[str]) -> pl.DataFrame:
        return pit.pit(self._data, models)

    def drift(self, metric: MetricsArgument | None, by: ByArgument, alarms: pl.DataFrame) -> Table:
        """For the group and model of the first row of `alarms`: the error and bias over time.

        The rows have a `kind`, its `unit`, the `model`, the time `at`, the `value` over the last
        7 periods, and the time `since` which that kind has been in alarm.
        """
        return self.drift_of(one_measure(self._data, metric), Grouping.of(self._data, by), alarms)

    def drift_of(self, measure: Measure, grouping: Grouping, alarms: pl.DataFrame) -> Table:
        keys = grouping.keys.columns
        first = alarms.head(1).select(*keys, "model")
        own = alarms.join(first, first.columns, nulls_equal=True).sort("kind", descending=True)
        model = first["model"].item()
        title = f"Drift of {model}"
        group = 0
        if keys:
            numbered = grouping.keys.with_row_index(GROUP)
            group = numbered.join(first, keys, nulls_equal=True)[GROUP].item()
            title += f", {figures.labels_of(first[keys])[0]}"
        rows = drift.windowed(self._data, measure, model, grouping, group)
        units = {"error": self._unit(measure), "bias": f"Bias (units of {self.actual})"}
        rows = rows.join(own.select("kind", "model", "since"), "kind", maintain_order="left")
        rows = rows.rename({TIME: "at"}).with_columns(unit=pl.col("kind").replace(units))
        notes = [figures.alarm_text(row, measure) for row in own.rows(named=True)]
        notes.append("Each point covers 7 periods.")
        if n_others := len(alarms.filter("alarm")) - len(own.filter("alarm")):
            notes.append(f"Not drawn: {counted(n_others, 'other alarm')}.")
        return Table(rows, title, units["error"], notes)

    def segments(
        self, metric: MetricsArgument | None, model: str | None, by: ByArgument, since: Any
    ) -> Table:
        found = breakdown.explain(self._data, metric, model, by, since)
        if since is None:
            return _biases(found.distinct, found.model)
        rows = found.distinct.drop_nulls("change").with_columns(model=pl.lit(found.model))
        texts = pl.Series(map(figures.figure, rows["change"]), dtype=pl.String)
        return Table(
            rows.select("before", "after", "model", segment="label", value="change", text=texts),
            f"What changed for {found.model} since {time_text(since)}",
            f"Part of the change in {self._unit(found.measure)}",
            ["Above 0 is worse. Each factor adds up to the whole change on its own."],
        )

    def _unit(self, measure: Measure) -> str:
        return figures.with_unit(measure, self.actual)

    def _how_to_read(self, measure: Measure) -> list[str]:
        if self._data.n_series == 1:
            return [figures.which_way(measure)]
        return [figures.AVERAGES[measure.average], figures.which_way(measure)]


def _biases(segments: pl.DataFrame, model: str) -> Table:
    """Each `segment` of a breakdown, with its bias as `value` and as `text`."""
    rows = segments.drop_nulls("pct_bias")
    texts = pl.Series(map(figures.percent, rows["pct_bias"]), dtype=pl.String)
    return Table(
        rows.select(
            "error_share", model=pl.lit(model), segment="label", value="pct_bias", text=texts
        ),
        f"Where {model} leans",
        "Bias (% of the segment's actuals)",
        ["Above 0 is too high. The segments that stand out most come first."],
    )


def win_rates(benchmark: Benchmark, metric: MetricsArgument | None) -> Table:
    """As `ChartData.scores`, with the `lower` and `upper` end of each rate's interval."""
    ratios = benchmark._ratios(metric)
    board = ratios.leaderboard().with_columns(pl.col("^win_rate.*$") * 100)
    texts = pl.Series(map(figures.percent, board["win_rate"]))
    rows = board.select(
        "model", value="win_rate", lower="win_rate_lower", upper="win_rate_upper", text=texts
    )
    tasks = counted(ratios.values.shape[1], "task")
    note = f"Against all rivals on {tasks}. Higher is better. Lines: 95% intervals."
    return Table(rows, f"Models ranked by win rate on {ratios.label}", "Win rate (%)", [note])


def win_rate_gaps(benchmark: Benchmark, metric: MetricsArgument | None) -> Table:
    ratios = benchmark._ratios(metric)
    table = _gaps(ratios.standings(), f"win rate on {ratios.label} (points)")
    in_points = pl.col("difference", "lower", "upper", *DECIDING) * 100
    return replace(table, rows=table.rows.with_columns(in_points))


def baseline_of(source: Backtest[Any] | Benchmark) -> str | None:
    return source._baseline if is_benchmark(source) else ChartData.of(source).baseline


def _gaps(standings: Standings, unit: str) -> Table:
    """The leader, and then each other model with its `difference` to the leader."""
    if standings.gaps.is_empty():
        raise ValueError("differences needs two models that the metric can rank.")
    leader = standings.board["model"][0]
    first = pl.DataFrame(
        {"model": [leader], "difference": 0.0, "is_contender": leader in standings.contenders}
    )
    others = standings.gaps.select(*first.columns, "lower", "upper", "p_value", *DECIDING)
    if others["p_value"].count():
        note = (
            "A filled dot may be as good as the leader. Thick lines are 95% intervals. "
            f"The ticks allow for testing {len(others) + 1} models."
        )
    else:
        note = (
            "Filled: the leader, and the models that cannot be told from it. "
            f"No intervals: {standings.gaps['test'][0].removeprefix('none: ')}."
        )
    return Table(pl.concat([first, others], how="diagonal"), "Gap to", f"Gap in {unit}", [note])
