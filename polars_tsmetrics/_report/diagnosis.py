"""The numbers of the report's second half: where the leader goes wrong, and since when."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from .._arrays import Integers, sum_by
from .._calendar.columns import ID
from .._data.columns import CUTOFF
from .._data.forecasts import Forecasts
from .._findings.summary import Evidence
from .._inference.alarms import SHORTEST_PAST
from .._inference.axes import shares_calendar
from .._inference.drift import drift
from .._scoring.breakdown import FACTOR, SEGMENT, Breakdown, Shares, breakdown, explain, factors_of
from .._scoring.defaults import has_scales, one_measure
from .._scoring.grouping import MODEL, Grouping
from .._scoring.measures import Measure, allow_fallback
from .._scoring.names import measures
from .._scoring.ranking import leaderboard, pooled_scores

_WORST_SERIES, _MOST_SEGMENTS, _SERIES_PER_SEGMENT = 10, 10, 3
# In percent of the actuals, and in shares of the whole: less is nothing to act on.
A_LEAN, _AN_EXCESS = 2, 0.01
ENOUGH_ROWS = 30


class Diagnosis:
    """All shares are of the same rows: those behind the leader's WAPE on the leaderboard."""

    def __init__(self, found: Evidence) -> None:
        self._found, self.leader = found, found.verdict.leader or ""
        self._data = replace(
            found.data, options=replace(found.data.options, weight=None, average="pooled")
        )
        has_point = found.data.models[self.leader].forecast is not None
        name = "mae" if has_point and not found.measure.quantiles else "wis"
        self.unit = one_measure(self._data, name, requested=False)
        """What measures the error in the actual's units."""

    @cached_property
    def _shares(self) -> Shares:
        return Shares(self._data, self.unit, self.leader)

    @cached_property
    def segments(self) -> Breakdown:
        factors = factors_of(self._data, None)
        return breakdown(self._data, self.leader, self.unit, factors, self._shares)

    @cached_property
    def biased(self) -> pl.DataFrame:
        """The segments that lean by more than chance would, the costliest first."""
        table = self.segments.distinct.filter("leans", pl.col("pct_bias").abs() >= A_LEAN)
        return self._with_series(table.head(_MOST_SEGMENTS), by_bias=True)

    @cached_property
    def costly(self) -> pl.DataFrame:
        """The segments with more of the error than of the volume, the largest excess first."""
        excess, keys = pl.col("error_share") - pl.col("volume_share"), self._data.roles.series
        table = self.segments.distinct.filter(excess >= _AN_EXCESS, pl.col("n") >= ENOUGH_ROWS)
        # Single series have a section of their own.
        table = table.remove(pl.col(FACTOR).is_in(list(keys)) & (len(keys) == 1))
        table = table.sort(excess, descending=True, maintain_order=True)
        return self._with_series(table.head(_MOST_SEGMENTS), by_bias=False)

    @cached_property
    def by_series(self) -> pl.DataFrame:
        """Each `ID` with `n` rows, its `error_share` and `volume_share`, its summed `miss`, and
        its `score` by the report's metric. The largest error comes first."""
        data, measure = self._found.data, allow_fallback(replace(self._found.measure, name="score"))
        found = self._shares(self._ids, len(data.series))
        table = pl.DataFrame(found, nan_to_null=True).with_row_index(ID).drop("score")
        table = table.cast({ID: data.folds[ID].dtype})
        scores = pooled_scores(data, [measure], Grouping.of(data, ID))
        scores = scores.filter(model=self.leader).select(ID, "score")
        return table.join(scores, ID, maintain_order="left").sort(
            "error_share", descending=True, nulls_last=True, maintain_order=True
        )

    @cached_property
    def worst_in_units(self) -> pl.DataFrame:
        return self._with_best(self.by_series.filter(pl.col("error_share") > 0).head(_WORST_SERIES))

    @cached_property
    def worst_by_metric(self) -> pl.DataFrame:
        """Empty if it would only repeat `worst_in_units`."""
        table = self.by_series.drop_nulls("score")
        distances = self._found.measure.distance(table["score"].cast(pl.Float64).to_numpy())
        table = table[np.argsort(-distances, kind="stable")[:_WORST_SERIES]]
        return self._with_best(
            table.clear() if set(table[ID]) <= set(self.worst_in_units[ID]) else table
        )

    @cached_property
    def named(self) -> list[int]:
        """The series that the tables link to."""
        within = [i for table in (self.biased, self.costly) for ids in table[ID] for i in ids]
        return [*self.worst_in_units[ID], *self.worst_by_metric[ID], *within]

    @cached_property
    def _ids(self) -> Integers:
        return self._data.ids().astype(np.intp)

    def _with_best(self, table: pl.DataFrame) -> pl.DataFrame:
        if table.is_empty():
            return table
        data = self._found.data.only(table[ID])
        measure = allow_fallback(replace(self._found.measure, name="score"))
        board = leaderboard(data, [measure], Grouping.of(data, ID), skill=False)
        best = board.filter(rank=1).group_by(ID).agg(best=pl.col(MODEL))
        return table.join(best, ID, how="left", maintain_order="left")

    def _with_series(self, segments: pl.DataFrame, *, by_bias: bool) -> pl.DataFrame:
        """With the `ID`s of the series that add most to each segment's bias, or to its error."""
        found = []
        for factor, segment, bias in segments.select(FACTOR, SEGMENT, "pct_bias").rows():
            rows = self.segments.rows_of(factor, segment)
            values = (
                self._shares.misses[rows] * np.sign(bias) if by_bias else self._shares.parts[rows]
            )
            totals = pl.Series(sum_by(self._ids[rows], values, len(self._data.series)))
            top = totals.to_frame("total").with_row_index(ID).filter(pl.col("total") > 0)
            top = top.sort("total", descending=True, maintain_order=True).head(_SERIES_PER_SEGMENT)
            found.append(top[ID].to_list())
        return segments.with_columns(pl.Series(ID, found, pl.List(pl.UInt32)))


@dataclass(frozen=True)
class Watch:
    """`drift` of the leader, as a whole and by series."""

    measure: Measure
    whole: pl.DataFrame
    series: pl.DataFrame
    causes: list[str]
    """The segments that each make most of a rise in the error."""

    @classmethod
    def of(cls, found: Evidence) -> "Watch | None":
        """None if the past is too short to judge."""
        data, leader = found.data, found.verdict.leader or ""
        if not moves_through_time(data):
            return None
        if not data.has_one_fold_per_series and data.folds[CUTOFF].n_unique() <= SHORTEST_PAST:
            return None
        name = "wape" if data.models[leader].forecast else "wis"
        if (whole := drift(data, name, None, leader))["alarm"].count() == 0:
            return None
        series = drift(data, name, ID, leader) if data.n_series > 1 else whole.clear()
        rises = whole.filter("alarm", kind="error")["since"]
        causes = [label for since in rises for label in _causes(data, name, leader, since)]
        return cls(one_measure(data, name), whole, series, causes)


def _causes(data: Forecasts, metric: str, model: str, since: object) -> list[str]:
    if not factors_of(data, None):
        return []
    pooled = replace(data, options=replace(data.options, weight=None, average="pooled"))
    table, change = explain(pooled, metric, model, None, since).distinct, pl.col("change")
    whole, n_segments = change.sum().over(FACTOR), pl.len().over(FACTOR)
    most = table.filter(whole > 0, change > whole * pl.max_horizontal(0.5, 1.5 / n_segments))
    return most.unique(FACTOR, keep="first", maintain_order=True)["label"].head(3).to_list()


def revision_board(found: Evidence) -> tuple[Measure, pl.DataFrame]:
    """The measure of stability, and its leaderboard."""
    data = found.data
    usable = not data.steps_are_unclear and has_scales(data)
    [measure] = measures(data, "scaled_revision" if usable else "revision", requested=False)
    return measure, leaderboard(data, [measure], skill=False)


def is_one_long_run(data: Forecasts) -> bool:
    return data.has_one_fold_per_series and data.has_long_folds and shares_calendar(data.folds)


def moves_through_time(data: Forecasts) -> bool:
    """Along one forecast, a later error is one further ahead, and no sign of a change."""
    return shares_calendar(data.folds) and (
        not data.has_one_fold_per_series or is_one_long_run(data)
    )
