"""The numbers behind a summary. Sentences only show them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from .._arrays import Integers, quietly
from .._calendar.columns import ID, LAST
from .._data.availability import Availability
from .._data.columns import CUTOFF
from .._data.forecasts import Forecasts
from .._expr.words import describe, time_text
from .._inference.axes import Axis
from .._inference.comparisons import Standings, places_of
from .._inference.influence import influence_of
from .._scoring.grouping import MODEL
from .._scoring.left_out import left_out
from .._scoring.measures import Measure
from .._scoring.pairs import Pairs, for_pairs
from .._scoring.ranking import MISSING
from .._scoring.scores import Scores
from .._scoring.slices import on_different_rows

# One period or series decides if little of the gap is left without it, and no other comes near it.
_LITTLE, _STANDS_OUT = 0.1, 3


@dataclass(frozen=True)
class Record:
    """The leader's against a rival, among series or periods."""

    wins: int = 0
    losses: int = 0
    n: int = 1

    @property
    def ties(self) -> int:
        return self.n - self.wins - self.losses


@dataclass(frozen=True)
class Rival:
    """A model against the leader, on the rows that they share."""

    name: str
    score: float | None
    distance: float | None
    leader_distance: float | None
    p_value: float | None = None
    test: str = ""
    is_contender: bool = True
    is_tied: bool = False
    series: Record = Record()
    periods: Record = Record()


@dataclass(frozen=True)
class Verdict:
    measure: Measure
    leader: str | None
    score: float | None
    rivals: list[Rival]
    """The other ranked models, best first."""
    baseline: str | None = None
    rows_differ: bool = False
    """Whether some pair is compared on other rows than those behind the leaderboard's scores."""
    missing: Mapping[str, float] = field(default_factory=dict)
    """For each model that lacks rows which have an actual: their share."""
    deciding_period: str | None = None
    deciding_series: str | None = None
    """The one that makes the lead over the runner-up, if there is such."""

    @classmethod
    def of(cls, data: Forecasts, scores: Scores, axis: Axis, standings: Standings) -> "Verdict":
        measure, board = scores.measure, standings.board
        ranked = board.drop_nulls("rank")
        missing = (
            dict(
                board.filter(pl.col(MISSING) > 0)
                .sort(MISSING, descending=True, maintain_order=True)[MODEL, MISSING]
                .rows()
            )
            if MISSING in board
            else {}
        )
        if ranked.is_empty():
            return cls(measure, None, None, [], data.options.baseline, missing=missing)
        (leader, _, best), *others = ranked.select(MODEL, "rank", measure.name).rows()
        rivals = [
            Rival(
                name,
                score,
                gap["distance"],
                gap["rival_distance"],
                gap["p_value"],
                gap["test"],
                gap["is_contender"],
                rank == 1,
                Record(gap["series_losses"], gap["series_wins"], gap["n_series"]),
                Record(gap["period_losses"], gap["period_wins"], gap["n_periods"]),
            )
            for (name, rank, score), gap in zip(
                others, standings.gaps.rows(named=True), strict=True
            )
        ]
        is_ranked = measure.average == "rank" or best is None
        shown = None if is_ranked else float(measure.distance(np.array(best, float)))
        rows_differ = on_different_rows(data) or (
            shown is not None
            and any(
                not math.isclose(r.leader_distance or 0, shown, rel_tol=1e-9, abs_tol=1e-12)
                for r in rivals
            )
        )
        period = series = None
        if rivals and not rivals[0].is_tied:
            period, series = what_decides(data, scores, axis, leader, rivals[0].name)
        return cls(
            measure,
            leader,
            best,
            rivals,
            data.options.baseline,
            rows_differ,
            missing,
            period,
            series,
        )


@quietly
def what_decides(
    data: Forecasts, scores: Scores, axis: Axis, a: str, b: str
) -> tuple[str | None, str | None]:
    """In words: the period and the series without which two models would hardly differ."""

    def cells(pairs: Pairs) -> dict[str, Integers]:
        return {
            "cells": np.array(
                [
                    [
                        -1 if axis == "series" else _deciding_cell(pairs, axis),
                        _deciding_cell(pairs, "series"),
                    ]
                ]
            )
        }

    table = scores.table
    period, series = for_pairs(
        scores, np.array([places_of(table.models, a, b)]), cells, reads_cells=True
    )["cells"][0].tolist()
    when = None
    if period >= 0:
        word, times = (
            ("the cutoff", table.cells[CUTOFF])
            if axis == "cutoff"
            else ("the time", table.cells[LAST])
        )
        when = f"{word} {time_text(times[period])}"
    return when, None if series < 0 else describe(data.series[table.cells[ID][series]].drop(ID))


def _deciding_cell(pairs: Pairs, axis: Axis) -> int:
    """One of the unit's cells; -1 if no unit decides."""
    found = influence_of(pairs.scores, axis)
    gap = np.subtract(*pairs.sides(pairs.scores.distance)).item()
    parts = (found.weight[pairs.contest, 0] * gap + np.subtract(*pairs.sides(found.values)))[
        0
    ] / gap
    if (
        found.centre is not None
        or (found.weight > 0).sum() < _STANDS_OUT
        or not np.isfinite(parts).all()
    ):
        return -1
    unit = int(parts.argmax())
    decides = parts[unit] > max(1 - _LITTLE, _STANDS_OUT * np.abs(np.delete(parts, unit)).max())
    return int(found.units.firsts[unit]) if decides else -1


@dataclass(frozen=True)
class Choice:
    """Why the models are ranked by this metric."""

    was_given: bool
    is_scaled: bool
    share_of_zeros: float


@dataclass(frozen=True)
class Losses:
    n_rows: int
    n_series: int
    table: pl.DataFrame
    """As `left_out` gives it, with the series that are lost `whole`."""
    to_blame: list[str]

    @classmethod
    def of(cls, data: Forecasts, measure: Measure) -> "Losses":
        own = {name: measure.components[-1].columns(model) for name, model in data.models.items()}
        found = Availability.of(data, {name: names for name, names in own.items() if names})
        return cls(len(data.rows), data.n_series, left_out(data, measure), found.to_blame())


def knows_direction(data: Forecasts) -> bool:
    """A direction needs a point to start from, and an assumed origin is none."""
    return data.reference is not None or (data.roles.states_origins and not data.steps_are_unclear)
