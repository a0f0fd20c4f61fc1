"""Which series, views and rows to keep, where there is no room for all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..._arrays import Floats, Groups, quietly
from ..._calendar.columns import ID, SIZE
from ..._data.forecasts import Forecasts
from ..._data.panel import Batch

KIND, PLACE, EXTRA = "__tsm_kind", "__tsm_place", "__tsm_extra"
# A line of so many rows looks like all of them, so more series come before more detail.
FEWEST_ROWS = 2200


@dataclass(frozen=True)
class Room:
    """How many rows of sequences can be held."""

    rows: float
    fewest_series: int
    """So many series come before all of their horizons and cutoffs."""
    past_weight: float = 0
    """How much of a row each actual before a sequence takes."""
    summary_rows: float = 0
    """What each sequence takes besides its rows."""

    @property
    def _least(self) -> int:
        return int(min(FEWEST_ROWS, self.rows))

    def candidates(self, data: Forecasts, ids: pl.Series) -> pl.Series:
        """From the first on: as many of the series as could fit."""
        totals = data.folds.table.group_by(ID).agg(pl.sum(SIZE))
        sizes = ids.to_frame(ID).join(totals, ID, maintain_order="left")[SIZE]
        n_fitting = (sizes.clip(upper_bound=self._least).cum_sum() <= self.rows).sum()
        return ids.head(max(int(n_fitting), self.fewest_series))

    def fit(self, index: pl.DataFrame, ids: pl.Series) -> tuple[pl.DataFrame, int]:
        """The sequences that fit, and the most rows that one may keep.

        `index` has each one's `ID`, `SIZE`, `EXTRA` rows, and `PLACE` among the views of its kind.
        """
        least = pl.col(SIZE).clip(upper_bound=self._least) + pl.col(EXTRA)
        few = index.filter(pl.col(ID).is_in(ids.head(self.fewest_series).implode()))
        every = math.ceil(few.select(least.sum()).item() / self.rows)
        index = index.filter(pl.col(PLACE) % every == 0)
        costs = ids.to_frame(ID).join(
            index.group_by(ID).agg(cost=least.sum()), ID, maintain_order="left"
        )
        kept = costs[ID].head(max(int((costs["cost"].cum_sum() <= self.rows).sum()), 1))
        index = index.filter(pl.col(ID).is_in(kept.implode()))
        # The longest are cut to one length, at which all rows fit.
        sizes, spare = np.sort(index[SIZE].to_numpy()), self.rows - float(index[EXTRA].sum())
        each = (spare - sizes.cumsum() + sizes) / np.arange(len(sizes), 0, -1)
        return index, max(int(each.max()), self._least)


@quietly
def worst_first(data: Forecasts, forecasts: Sequence[str]) -> pl.Series:
    """The `ID`s by their best rank on four counts, so that no kind of fault hides the others.

    These are the error for a series' size, the largest single error in units and against the
    series' usual error, and the total error.
    """

    def of_batch(batch: Batch) -> Floats:
        y, *others = (
            batch.rows[name].cast(pl.Float64).to_numpy() for name in (data.roles.actual, *forecasts)
        )
        by_series = Groups.of(batch.ids().to_numpy())
        misses = np.zeros(len(y))
        for forecast in others:
            np.fmax(misses, np.abs(forecast - y), out=misses)
        total, largest = by_series.sum(misses), by_series.max(misses)
        volume = by_series.sum(np.fmax(np.abs(y), 0))
        return np.array([total / volume, largest, largest * by_series.sizes / total, total])

    counts = np.hstack(data.map(of_batch, [data.roles.actual, *forecasts]))
    turns = np.argsort(-counts, axis=1, kind="stable").T.ravel()
    ids = data.folds.table[ID].gather(data.folds.by_series.firsts)
    return ids.gather(turns).unique(maintain_order=True)
