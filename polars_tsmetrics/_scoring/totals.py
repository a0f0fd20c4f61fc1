"""Reading the rows once, for every metric and model."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from .._data.census import present
from .._data.columns import CUTOFF, HORIZON, ID, LAST
from .._data.forecasts import Forecasts
from .._data.frames import as_list
from .._data.stretches import group_in_shares, group_in_stretches
from .._expr.columns import nan_to, number
from .groups import By, summarise
from .measures import Measure
from .tallies import Tally, tally

WEIGHT, _WEIGHED = "__tsm_weight", "__tsm_weighed"


@dataclass(frozen=True, eq=False)
class Cell:
    """The columns that hold one model's totals for one metric, on one set of rows."""

    name: str
    tally: Tally
    mask: frozenset[str]
    """Other models' columns, which a row must have too."""

    @property
    def columns(self) -> list[str]:
        return [f"{self.name} {i}" for i in range(len(self.tally.totals))]

    @property
    def totals(self) -> list[pl.Expr]:
        return [pl.col(name) for name in self.columns]

    @property
    def n(self) -> pl.Expr:
        return self.totals[0]

    def score(self, totals: Sequence[pl.Expr] | None = None) -> pl.Expr:
        return self.tally.score(totals or self.totals)


class Totals:
    """Ask for cells first, and then for a table of them."""

    def __init__(self, data: Forecasts, by: By) -> None:
        self.data, self.by = data, by
        self._tallies: dict[tuple[Measure, str], Tally | None] = {}
        self._cells: dict[tuple[Measure, str, frozenset[str]], Cell] = {}
        self._held: dict[frozenset[str], pl.DataFrame] = {}

    @property
    def series_keys(self) -> list[str]:
        """In memory, numbers are at hand. A scan would need a join for them, and lose pushdown."""
        is_held = isinstance(self.data.folds.source, pl.DataFrame)
        return [ID] if is_held and self.data.roles.series else list(self.data.roles.series)

    def cell(self, measure: Measure, model: str, among: Collection[str]) -> Cell | None:
        """A model's totals on the rows that it shares with the models `among`."""
        data = self.data
        if (measure, model) not in self._tallies:
            self._tallies[measure, model] = tally(data, measure, data.models[model], self.by)
        if (found := self._tallies[measure, model]) is None:
            return None
        theirs = [measure.columns(data.models[other]) or () for other in among]
        mask = frozenset(name for names in theirs for name in names if not data.is_complete(name))
        if mask <= set(measure.columns(data.models[model]) or ()):
            mask = frozenset()
        cell = Cell(f"__tsm_cell {len(self._cells)}", found, mask)
        return self._cells.setdefault((measure, model, mask), cell)

    def hold(self, keys: Sequence[str]) -> None:
        """Make a table now, so that those by these keys or fewer need not read the rows."""
        self._held[frozenset(keys)] = self._sums(keys).collect()

    def table(self, keys: Sequence[str]) -> pl.LazyFrame:
        """A row per group: its keys, the cells' columns and the mean `WEIGHT`."""
        table = self._sums(keys)
        if self.data.weight is None:
            return table
        return table.with_columns(nan_to(pl.col(WEIGHT) / pl.col(_WEIGHED), None))

    def _sums(self, keys: Sequence[str]) -> pl.LazyFrame:
        if frozenset(keys) in self._held:
            return self._held[frozenset(keys)].lazy()
        finer = min((held for held in self._held if held > set(keys)), key=len, default=None)
        if finer is None or not self._is_additive:
            return self._from_rows(keys)
        names = self._held[finer].drop(*finer, LAST, strict=False).columns
        return summarise(self._held[finer].lazy(), keys, {name: pl.sum(name) for name in names})

    @property
    def _is_additive(self) -> bool:
        return all(cell.tally.is_additive for cell in self._cells.values())

    def _names_rows(self, keys: Sequence[str]) -> bool:
        """Whether no two rows share these keys."""
        data, given = self.data, set(keys)
        counted = HORIZON in given and HORIZON not in data.schema
        return (
            data.folds.one_per_series
            and given >= set(self.series_keys)
            and (counted or data.roles.time in given)
        )

    def rows(self, extra: Sequence[str] = ()) -> pl.LazyFrame:
        """The frame, with all that the cells and the groups read."""
        data, reads = self.data, [*extra, *self.by.reads]
        for measure in dict.fromkeys(measure for measure, _ in self._tallies):
            reads += measure.reads(data)
            reads += [name for m in data.models.values() for name in measure.columns(m) or ()]
        rows = data.rows(reads).with_columns(self.by.made)
        if any(cell.tally.in_order for cell in self._cells.values()):
            rows = rows.sort(*data.roles.fold, data.roles.time)
        return rows

    def _from_rows(self, keys: Sequence[str]) -> pl.LazyFrame:
        data, cells = self.data, self._cells.values()
        masks = {mask: f"__tsm_mask {i}" for i, mask in enumerate({c.mask for c in cells}) if mask}
        shared = {name: present(sorted(mask)) for mask, name in masks.items()}
        uses, columns = Counter(cell.tally for cell in cells), {}
        first_use: dict[Tally, str] = {}
        # A sum of one row is that row, and grouping would be most of the work.
        as_rows = self._is_additive and self._names_rows(keys) and CUTOFF not in keys
        for cell in cells:
            stem = first_use.setdefault(cell.tally, cell.name)
            for i, (name, total) in enumerate(zip(cell.columns, cell.tally.totals, strict=True)):
                terms = list(total.terms)
                if uses[cell.tally] > 1 and not terms[0].meta.is_literal():
                    # Computed once, however many rivals it is masked for.
                    named = {f"{stem} term {i} {j}": term for j, term in enumerate(terms)}
                    shared, terms = shared | named, [pl.col(name) for name in named]
                if cell.mask:
                    terms = [pl.when(masks[cell.mask]).then(term) for term in terms]
                columns[name] = (
                    _of_one_row(terms[0], is_count=i == 0) if as_rows else total.reduce(*terms)
                )
        if data.weight is not None:
            weight = nan_to(number(data.weight), None)
            sums = {WEIGHT: weight, _WEIGHED: weight.is_not_null().cast(pl.UInt32)}
            columns |= {name: v.fill_null(0) if as_rows else v.sum() for name, v in sums.items()}
        if CUTOFF in keys:
            columns[LAST] = pl.col(data.roles.time).max().cast(data.calendar.dtype)
        rows = self.rows(keys).with_columns(**shared)
        if as_rows:
            return rows.select(as_list(keys), **columns)
        columns = columns or {"__tsm_rows": pl.len()}
        keys, stretches = as_list(keys), data.folds.stretches
        if self._is_additive:
            merged = [pl.max(name) if name == LAST else pl.sum(name) for name in columns]
            return group_in_stretches(rows, stretches, keys, columns, merged)
        if stretches and keys:
            return group_in_shares(rows, len(stretches), keys, columns)
        return summarise(rows, keys, columns)


def _of_one_row(term: pl.Expr, *, is_count: bool) -> pl.Expr:
    return (term.cast(pl.UInt32) if is_count else term).fill_null(0)
