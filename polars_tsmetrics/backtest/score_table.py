"""`ScoreTable`: what ranks and tests need to know of a backtest, without its rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from .._expr.columns import as_list
from .._util.arguments import unknown
from .._util.words import counted, listed
from .column_names import CUTOFF, CUTOFF_NAME, ID
from .data.forecasts import Forecasts
from .inference.axes import DETAIL, Across, Axis, choose_axis
from .inference.comparisons import Standings, axis_of, compare, measures_to_test, pairwise
from .inference.gap_tests import ERRORS
from .measures.defaults import only_one
from .measures.measures import Measure
from .scoring.ranking import rank_models, score_groups, without_zero_missing
from .scoring.scores import Scores
from .statistics.grouping import GROUP, Grouping, factorize
from .statistics.partitions import (
    concat_statistics,
    refuse_short_histories,
    settings_of,
    zeros_reach,
)
from .statistics.sufficient import SufficientStatistics
from .statistics.tabulation import tabulate

_NEEDS_ROWS = "Ask one Backtest of all series, or stack each partition's score(...)."


class ScoreTable:
    """Sufficient statistics per series, cutoff, model and metric. `Backtest.score_table` makes one.

    It answers as its backtest does. It pickles, so that workers can send theirs to be joined by
    `concat`, but it is no storage format: both sides need the same version of this package.

    Examples:
        >>> from polars_tsmetrics import Backtest
        >>> cv = pl.DataFrame({"unique_id": ["a", "b"], "ds": 1, "y": 5, "f": [6, 8]})
        >>> tables = [Backtest(part).score_table("mae") for part in cv.partition_by("unique_id")]
        >>> ScoreTable.concat(tables).leaderboard().rows()
        [('f', 1, 2, 2.0)]
    """

    def __init__(
        self,
        table: SufficientStatistics,
        measures: Sequence[Measure],
        series: pl.DataFrame,
        settings: Mapping[str, object],
        reaches: Sequence[tuple[Any, Any] | None],
    ) -> None:
        self._table = table
        self._measures = {measure.name: measure for measure in measures}
        self._series = series
        self._settings = settings
        self._reaches = reaches

    @classmethod
    def _of(cls, data: Forecasts, measures: Sequence[Measure]) -> "ScoreTable":
        axis = axis_of(data, Grouping(), "time")
        table = tabulate(data, measures_to_test(measures, axis), Grouping(), DETAIL[axis])
        return cls(
            table,
            [m.without_function() for m in measures],
            data.series,
            settings_of(data, measures, table),
            [zeros_reach(data)],
        )

    @classmethod
    def concat(cls, tables: Iterable["ScoreTable"]) -> "ScoreTable":
        """Join the tables of parts of the data, each of which holds whole series.

        Args:
            tables: The `score_table` of each part's backtest.

        Raises:
            ValueError: If a series is in two tables, if their settings, models or metrics differ,
                or if a metric needs the rows, as a median does.

        Examples:
            >>> import polars_tsmetrics as tsm
            >>> cv = pl.DataFrame({"unique_id": ["a", "b"], "ds": 1, "y": 5, "f": [6, 8]})
            >>> parts = [tsm.Backtest(part) for part in cv.partition_by("unique_id")]
            >>> ScoreTable.concat(part.score_table("mae") for part in parts)
            ScoreTable of mae for 1 model on 2 series
        """
        parts = list(tables)
        if not parts:
            raise ValueError("there is no table to join. Pass each partition's score_table(...).")
        first = parts[0]
        for part in parts[1:]:
            for name in (
                n
                for n in {**first._settings, **part._settings}
                if first._settings.get(n) != part._settings.get(n)
            ):
                raise ValueError(
                    f"the tables differ in {name}: {first._settings.get(name)} against "
                    f"{part._settings.get(name)}. Make them all with the same arguments."
                )
        reaches = [reach for part in parts for reach in part._reaches]
        refuse_short_histories(reaches)
        table, series = concat_statistics([(part._table, part._series) for part in parts])
        return cls(table, list(first._measures.values()), series, first._settings, reaches)

    @property
    def models(self) -> list[str]:
        """The names of the models."""
        return list(self._table.models)

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics."""
        return list(self._measures)

    def __repr__(self) -> str:
        n_series = counted(self._table.cells[ID].n_unique(), "series")
        n_models = counted(len(self.models), "model")
        return f"ScoreTable of {listed(self.metrics)} for {n_models} on {n_series}"

    def to_frame(self) -> pl.DataFrame:
        """The scores of each series, cutoff and model.

        Examples:
            >>> import polars_tsmetrics as tsm
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = tsm.Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> table = bt.score_table(["mae", "bias"])
            >>> table.to_frame().columns
            ['cutoff', 'model', 'n', 'mae', 'bias']
        """
        return score_groups(
            self._by([*self._series.columns[1:], CUTOFF_NAME]), list(self._measures.values())
        )

    def leaderboard(
        self, metrics: str | Sequence[str] | None = None, by: str | Sequence[str] | None = None
    ) -> pl.DataFrame:
        """Rank the models by the first metric. The columns are those of `Backtest.leaderboard`.

        Args:
            metrics: Names of the table's metrics. By default all.
            by: Groups, by the series' keys or "cutoff".

        Examples:
            >>> import polars_tsmetrics as tsm
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = tsm.Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> table = bt.score_table(["mae", "bias"])
            >>> table.leaderboard()["model"].to_list()
            ['Drift', 'Naive']
        """
        first, *others = self._find(metrics)
        return without_zero_missing(
            rank_models(Scores(self._by(by), first), others), [first, *others]
        )

    def compare(
        self,
        a: str,
        b: str,
        metric: str | None = None,
        *,
        by: str | Sequence[str] | None = None,
        across: Literal["series", "time"] | None = None,
    ) -> pl.DataFrame:
        """Test whether one model will go on beating another, as `Backtest.compare` does.

        Args:
            a: A model.
            b: The model to compare it with.
            metric: The name of one of the table's metrics. By default its first.
            by: Groups, by the series' keys or "cutoff".
            across: What counts as separate evidence. By default "time". Choose "series" only if the
                series share no shocks, as when their step numbers are no common calendar.

        Examples:
            >>> import polars_tsmetrics as tsm
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = tsm.Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> table = bt.score_table(["mae", "bias"])
            >>> table.compare("Drift", "Naive")["periods_won"].item()
            1.0
        """
        return without_zero_missing(compare(*self._to_test(metric, by, across), a, b))

    def pairwise(
        self, metric: str | None = None, *, across: Literal["series", "time"] | None = None
    ) -> pl.DataFrame:
        """Test every model against every other, as `Backtest.pairwise` does.

        Args:
            metric: The name of one of the table's metrics. By default its first.
            across: What counts as separate evidence. By default "time". Choose "series" only if the
                series share no shocks, as when their step numbers are no common calendar.

        Examples:
            >>> import polars_tsmetrics as tsm
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = tsm.Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> table = bt.score_table(["mae", "bias"])
            >>> table.pairwise().columns
            ['model', 'rival', 'ratio', 'series_won', 'p_value', 'n']
        """
        return pairwise(*self._to_test(metric, None, across))

    def contenders(
        self, metric: str | None = None, *, across: Literal["series", "time"] | None = None
    ) -> list[str]:
        """The models that may be the best, as no test shows them to be worse. Best first.

        Args:
            metric: The name of one of the table's metrics. By default its first.
            across: What counts as separate evidence. By default "time". Choose "series" only if the
                series share no shocks, as when their step numbers are no common calendar.

        Examples:
            >>> import polars_tsmetrics as tsm
            >>> history = pl.DataFrame({"ds": range(60), "y": [t + t % 2 for t in range(60)]})
            >>> bt = tsm.Backtest.run(history, horizon=4, baselines=["Drift", "Naive"])
            >>> table = bt.score_table(["mae", "bias"])
            >>> table.contenders()
            ['Drift']
        """
        return Standings.of(*self._to_test(metric, None, across)).contenders

    def _find(self, metrics: str | Sequence[str] | None) -> list[Measure]:
        found = []
        for name in as_list(metrics) or self.metrics:
            # "coverage" stands for each of its levels.
            named = [
                m
                for m in self._measures.values()
                if re.fullmatch(rf"{re.escape(name)}(_[\d.]+)?", m.name)
            ]
            if not named:
                raise ValueError(
                    f"{unknown('metric', name, self.metrics)} A table has only the metrics that it "
                    "was made with."
                )
            found += [self._measures[name]] if name in self._measures else named
        return found

    def _by(self, by: str | Sequence[str] | None) -> SufficientStatistics:
        table = self._table
        names = as_list(by)
        if not names:
            return table
        offered = (
            self._series[table.cells[ID]]
            .drop(ID)
            .with_columns(table.cells[CUTOFF].alias(CUTOFF_NAME))
        )
        for name in names:
            if name not in offered:
                raise ValueError(
                    f"grouping by {name!r} needs the rows: a table has only "
                    f"{listed(offered.columns)}. {_NEEDS_ROWS}"
                )
        keys, codes = factorize(offered.select(names))
        return replace(table, cells=table.cells.with_columns(pl.Series(GROUP, codes)), keys=keys)

    def _to_test(
        self, metric: str | None, by: str | Sequence[str] | None, across: Across | None
    ) -> tuple[Scores, Axis]:
        table = self._by(by)
        measure = only_one(self._find(metric or self.metrics[0]))
        axis = choose_axis(table.cells, self._series.columns[1:], table.keys.columns, across)
        if axis == "time" and ERRORS.key not in table.metrics:
            raise ValueError(
                f"a test within one forecast of each series needs the rows. {_NEEDS_ROWS}"
            )
        return Scores(table, measure), axis
