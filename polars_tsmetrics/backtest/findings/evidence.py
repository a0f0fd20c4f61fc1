"""The numbers behind a summary or a gate. Sentences only show them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ..._util.arrays import Flags, quietly
from ..._util.words import time_text
from ..column_names import CUTOFF, ID, LAST
from ..data.forecasts import Forecasts
from ..inference.axes import Across, Axis
from ..inference.comparisons import Standings, pair_gaps, places_of, scores_to_test
from ..inference.influence import influence_of
from ..measures.defaults import with_companions
from ..measures.measures import Measure, allow_fallback
from ..scoring.left_out import left_out
from ..scoring.pairs import Pairs, for_pairs
from ..scoring.ranking import MISSING
from ..scoring.scores import Scores
from ..statistics.grouping import MODEL
from .figures import labels_of


@dataclass(frozen=True, eq=False)
class Unit:
    """One series or one period."""

    kind: str
    label: str
    cells: Flags
    """Which cells of the table of scores are its own."""
    decides: bool
    """Whether it makes nine tenths of a gap, and three times as much as any other."""


class Evidence:
    def __init__(self, data: Forecasts, measure: Measure, across: Across | None) -> None:
        self.data = data
        self.measure = measure
        self.across = across
        self.columns = with_companions(data, measure)
        self.scores, self.axis = scores_to_test(data, self.columns, across)
        self.standings = Standings.of(self.scores, self.axis, self.columns[1:], wins=True)
        self.board = self.standings.board
        self.leader: str = self.board[MODEL][0] if self.board["rank"][0] else ""
        """Empty if no model has a rank."""
        self.rivals = self.standings.gaps.rows(named=True)
        """The lines of `pair_gaps` that set each other `model` against the leader, best first."""
        self._favourable: dict[tuple[str, str], list[Unit]] = {}

    @cached_property
    def missing(self) -> dict[str, float]:
        """For each model that lacks rows which have an actual: their share."""
        if MISSING not in self.board:
            return {}
        return dict(self.board.filter(pl.col(MISSING) > 0)[MODEL, MISSING].rows())

    @cached_property
    def tied(self) -> list[str]:
        """The leader and the models that share its rank."""
        return self.board.filter(rank=1)[MODEL].to_list()

    @cached_property
    def left_out(self) -> pl.DataFrame:
        return left_out(self.data, self.measure, self.scores.table)

    @cached_property
    def n_cutoffs_left_out(self) -> int:
        """Those of which no model has a scored row."""
        table = self.scores.table
        if self.axis != "cutoff":
            return 0
        is_scored = pl.Series(table.of(self.measure.components[-1]).values[0].sum(axis=0) > 0)
        return table.cells[CUTOFF].n_unique() - table.cells[CUTOFF].filter(is_scored).n_unique()

    @cached_property
    def deciders(self) -> list[Unit]:
        """The series or period without which the leader would hardly be ahead of the runner-up."""
        if not self.rivals or len(self.tied) > 1:
            return []
        units = self.most_favourable(self.leader, self.rivals[0][MODEL])
        return [unit for unit in units if unit.decides]

    def gap(self, a: str, b: str, margin: float = 0) -> pl.DataFrame:
        return pair_gaps(self.scores, self.axis, self.pair(a, b), margin=margin)

    def gap_without(self, unit: Unit, a: str, b: str, margin: float) -> pl.DataFrame:
        table, _ = self.scores.table.split(unit.cells.astype(np.int8))
        scores = Scores(table, allow_fallback(self.measure))
        both = pair_gaps(
            scores, self.axis, self.pair(a, b), series=False, periods=False, margin=margin
        )
        return both.head(1)

    def standings_of(self, model: str) -> Standings:
        """With every gap measured from this model, which need not be the leader."""
        if model == self.leader:
            return self.standings
        board = self.board.sort(pl.col(MODEL) != model, maintain_order=True)
        return Standings.against_first(board, self.scores, self.axis)

    def pair(self, a: str, b: str) -> Any:
        return np.array([places_of(self.scores.table.models, a, b)])

    def most_favourable(self, a: str, b: str) -> list[Unit]:
        """The series and the period that do most for `a` against `b`, if there are several."""
        if (a, b) not in self._favourable:
            axes: list[Axis] = ["series"] if self.axis == "series" else ["series", self.axis]
            units = [self._most_favourable(a, b, axis) for axis in axes]
            self._favourable[a, b] = [unit for unit in units if unit is not None]
        return self._favourable[a, b]

    @quietly
    def _most_favourable(self, a: str, b: str, axis: Axis) -> Unit | None:
        def answer(pairs: Pairs) -> dict[str, Any]:
            found = influence_of(pairs.scores, axis)
            weight = found.weight[pairs.contest, 0]
            gap = np.subtract(*pairs.sides(pairs.scores.distance))
            [gains] = -weight * gap - np.subtract(*pairs.sides(found.values))
            unit = np.where(weight > 0, gains, -np.inf).argmax()
            n_units = np.count_nonzero(weight) if np.isfinite(gains).all() else 0
            others = np.abs(np.delete(gains, unit)).max(initial=0)
            # The units of a median are whole blocks, which have no one name.
            can_decide = n_units > 2 and found.centre is None
            decides = can_decide and gains[unit] > max(0.9 * gains.sum(), 3 * others) and gap < 0
            return {
                "cells": (found.units.codes == unit) & (n_units > 1),
                "decides": np.ravel(decides),
            }

        found = for_pairs(self.scores, self.pair(a, b), answer, reads_cells=True)
        cells = self.scores.table.cells.filter(found["cells"])
        decides = bool(found["decides"][0])
        if cells.is_empty():
            return None
        if axis == "series":
            [label] = labels_of(self.data.series[cells[ID][:1]].drop(ID))
        elif axis == "cutoff":
            label = f"the forecasts from {time_text(cells[CUTOFF][0])}"
        else:
            label = time_text(cells[LAST][0])
        return Unit("series" if axis == "series" else "period", label, found["cells"], decides)
