"""How much of a backtest fits in a page."""

from dataclasses import dataclass

import polars as pl

from ..._calendar.columns import ID, SIZE
from ..._data.forecasts import Forecasts
from .packing import Room

# Up to so many of the frame's values are held whole. Of more, a page holds a smaller selection.
_MOST_VALUES, _WHOLE_BYTES, _SELECTION_BYTES = 600_000, 6_900_000, 1_950_000
_SHARED_PAGE_BYTES = 3_000_000
_FEWEST_ROWS, _FEWEST_CUTOFFS, _LONGEST_PAST = 1500, 4, 500
_BYTES_PER_VALUE, _BYTES_PER_ARRAY, _BYTES_PER_RECORD = 7.5, 26, 170


@dataclass(frozen=True)
class Demand:
    """What a chart draws of each row."""

    n_columns: int
    """The frame's columns that it shows or scores, with the actual."""
    n_lines: float
    """The lines in the page. A streak counts as less than one."""
    shows_past: bool
    offers_cutoffs: bool
    shares_page: bool


class Budget:
    """Estimates in bytes. Every series comes first, then every row, then further views of them."""

    def __init__(self, data: Forecasts, demand: Demand) -> None:
        folds = data.folds
        fits = len(data.rows) * demand.n_columns <= _MOST_VALUES
        self.is_whole = fits and not demand.shares_page
        self._bytes = _WHOLE_BYTES if self.is_whole else _SELECTION_BYTES
        self._bytes = _SHARED_PAGE_BYTES if demand.shares_page else self._bytes
        longest, season = folds.table[SIZE].top_k(1).item(), data.seasons.steps.top_k(1).item()
        self.past: int = min(max(3 * longest, 2 * season, 12), _LONGEST_PAST) * demand.shows_past
        """How many steps lead up to each sequence."""
        self._row = _BYTES_PER_VALUE * demand.n_lines + 5
        self._record = (
            _BYTES_PER_RECORD + _BYTES_PER_ARRAY * demand.n_lines + _BYTES_PER_VALUE * self.past
        )
        self._views = longest if folds.overlap else 1
        self._fold = (self._record + longest * self._row) * demand.offers_cutoffs
        self._series = folds.table.group_by(ID).agg(pl.sum(SIZE), n_folds=pl.len())

    @property
    def holds_all_series(self) -> bool:
        records = len(self._series) * self._views * self._record
        return bool(self.is_whole and records <= self._bytes / 2) or len(self._series) == 1

    def fitting(self, ids: pl.Series) -> pl.Series:
        """As many of the series as fit, from the first on."""
        return ids.head(max(int((self._least(ids).cum_sum() <= self._bytes).sum()), 1))

    def most_horizons(self, ids: pl.Series) -> int | None:
        if self.is_whole:
            return None
        rows = self._of(ids)["n_folds"].clip(upper_bound=_FEWEST_ROWS)
        return max(int(self._bytes // (rows * self._row + self._record).sum()), 1)

    def holds_twice(self, n_rows: int) -> bool:
        """Whether the rows fit in a further view, and leave room for the cutoffs."""
        return self.is_whole and 3 * n_rows * self._row < self._bytes

    def most_cutoffs(self, ids: pl.Series, n_rows: int) -> int:
        """`n_rows` are in the other views."""
        records = len(ids) * self._views * self._record
        spare = self._bytes - n_rows * self._row - records
        return max(int(spare // (len(ids) * self._fold)), _FEWEST_CUTOFFS)

    def room(self, lengths: pl.Series) -> Room:
        """Past the whole, the longest sequences are cut to one length so that all rows fit."""
        if self.is_whole:
            return Room(self._bytes)
        rows = (self._bytes - len(lengths) * self._record) / self._row
        ascending = lengths.cast(pl.Int64).sort()
        each = (rows - ascending.cum_sum() + ascending) / pl.int_range(
            len(lengths), 0, -1, eager=True
        )
        return Room(self._bytes, max(int(max(each)), _FEWEST_ROWS))

    def _of(self, ids: pl.Series) -> pl.DataFrame:
        return ids.to_frame(ID).join(self._series, ID, maintain_order="left")

    def _least(self, ids: pl.Series) -> pl.Series:
        rows = pl.min_horizontal(SIZE, self._views * _FEWEST_ROWS) * self._row
        cutoffs = pl.min_horizontal("n_folds", _FEWEST_CUTOFFS) * self._fold
        return self._of(ids).select(rows + cutoffs + self._views * self._record).to_series()
