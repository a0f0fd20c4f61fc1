"""Cutting a backtest into the sequences that a chart over time offers.

A *sequence* is one series in one *view*: all its forecasts, one horizon over time, or one cutoff.
A chart holds as many sequences as a notebook has room for, and a saved page asks for the rest.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import polars as pl

from ..._expr.columns import as_list, column, is_text, nan_to, number, over
from ..._util.words import counted, time_text
from .._chart_data import CUTOFF, ID, STEPS_AHEAD
from .panels import ORIGIN, SEQUENCE, Panel
from .shown import Shown
from .thinning import finite_only, rows_to_keep, with_breaks

VIEW = "tsm_view"
LINES = "lines"
CHART_BYTES = 3_400_000
PAGE_VALUES = 5_000_000
# A line of this many rows looks like all of them, so more series come before more detail.
LINE_ROWS = 2200
_KIND = "tsm_kind"
_ORDER = "tsm_order"
# With its windows and streaks, a page of `PAGE_VALUES` has about this many numbers.
_PAGE_NUMBERS = 13_000_000
_PAGE_PAST_ROWS = 500_000
_FEWEST_SERIES = 4
_GRID_SERIES = 12
_MOST_OTHER_COLUMNS = 30


class Kind(IntEnum):
    ALL = 0
    HORIZON = 1
    CUTOFF = 2


@dataclass(frozen=True)
class Held:
    """Some of the sequences, with all that is drawn of them."""

    index: pl.DataFrame
    """Each `SEQUENCE` with the `ID` of its series, its `VIEW` as a number, and its rows `n`."""
    tables: dict[str, pl.DataFrame]
    """`LINES` and the panels' summaries. Each is in order of its column `SEQUENCE`."""
    ids: pl.Series
    """The series, in the order in which they are offered."""
    views: list[str]
    note: str
    """What there was no room for."""
    n_infinite: int


class Sequences:
    def __init__(
        self, shown: Shown, panels: Sequence[Panel], pinned: Sequence[int], *, is_grid: bool
    ) -> None:
        """The `pinned` series are offered first, and then those with the largest errors."""
        self.shown = shown
        self.panels = panels
        self._data = data = shown.data
        self._pinned = pinned
        self._is_grid = is_grid
        has_paths = data.n_series < len(data.fold_sizes) < data.n_rows
        self._kinds = [Kind.HORIZON if data.folds_overlap else Kind.ALL]
        if shown.is_backtest and has_paths and not is_grid:
            self._kinds = list(dict.fromkeys([*self._kinds, Kind.CUTOFF, Kind.HORIZON]))
        self._past_steps = 0
        if shown.is_backtest and data.has_past and panels[0].shows_actual:
            longest_fold = data.fold_sizes["n"].top_k(1).item()
            self._past_steps = min(max(3 * longest_fold, 2 * data.season_length, 12), 500)

    def columns_of(self, models: Sequence[str]) -> dict[str, pl.Expr]:
        return {n: e for panel in self.panels for m in models for n, e in panel.exprs[m].items()}

    def for_chart(self, most_bytes: int = CHART_BYTES) -> Held:
        others = self._data.other_columns[:_MOST_OTHER_COLUMNS]
        names = [*self.columns_of(self.shown.models), *others, "tsm_series", "tsm_time", VIEW]
        longest_label = self._data.labels.str.len_bytes().top_k(1).item()
        row_bytes = sum(len(name) + 22 for name in names) + 2 * longest_label
        most_rows = most_bytes // row_bytes
        return self._hold(self.shown.models, others, self._kinds, most_rows, self._past_steps)

    def for_page(self, others: Collection[str]) -> Held:
        """Every series and model, up to `PAGE_VALUES` actuals, forecasts and ends of intervals."""
        models = [*self.shown.models, *self.shown.others]
        n_values = self._data.n_rows * (1 + sum(len(self.panels[0].exprs[m]) for m in models))
        # The smaller the share that fits, the less it helps to fill the page with mild cases.
        fitting = min(PAGE_VALUES / n_values, 1)
        share = fitting * max(fitting**4, 0.05)
        n_rows = share * self._data.n_rows
        # Each kind of view is another copy of the rows.
        n_copies = _PAGE_NUMBERS // (n_rows * (1 + len(self.columns_of(models))))
        kinds = self._kinds[: max(int(n_copies), 1)]
        n_starts = len(self._data.fold_sizes) if len(kinds) > 1 else self._data.n_series
        past_steps = min(self._past_steps, max(int(_PAGE_PAST_ROWS / share / n_starts), 4))
        most_rows = int(len(kinds) * (n_rows + share * n_starts * past_steps))
        return self._hold(models, others, kinds, most_rows if share < 1 else None, past_steps)

    def _hold(
        self,
        models: Sequence[str],
        others: Collection[str],
        kinds: Sequence[Kind],
        most_rows: int | None,
        past_steps: int,
    ) -> Held:
        """The sequences that fit in `most_rows`, with the `others` among the user's columns."""
        data = self._data
        reads = as_list([*others, *(name for panel in self.panels for name in panel.reads)])
        candidates = None if most_rows is None else self._candidates(most_rows)
        rows = _in_views(data.rows(reads, candidates), data.time, kinds)
        index = rows.group_by(SEQUENCE, maintain_order=True).agg(
            pl.first(ID, _KIND, _ORDER, data.time), n=pl.len()
        )
        n_views = index.n_unique([_KIND, _ORDER])
        longest = len(rows)
        if most_rows is not None:
            extra = past_steps + sum(panel.summary_rows for panel in self.panels)
            if self._is_grid:
                line_rows = min(LINE_ROWS, most_rows // _GRID_SERIES - extra)
                index, longest = _fit(
                    index, self._worst_first, most_rows, extra, _GRID_SERIES, line_rows
                )
            else:
                index, longest = _fit(
                    index, self._worst_first, most_rows, extra, _FEWEST_SERIES, LINE_ROWS
                )
            rows = rows.filter(pl.col(SEQUENCE).is_in(index[SEQUENCE].implode()))
        views = index.select(_KIND, _ORDER).unique().sort(pl.all()).with_row_index(VIEW)
        view_names = _names(views, rows.schema.get(CUTOFF, pl.Int64()))

        columns = self.columns_of(models)
        drawn = as_list([data.actual, *columns])
        rows, n_infinite = finite_only(self._computed(rows, columns, others), drawn)
        tables: dict[str, pl.DataFrame] = {}
        for panel in self.panels:
            tables |= panel.summaries(rows, models)
        rows = self._with_past(rows, index, past_steps)
        tables[LINES] = rows
        if (index["n"] > longest).any():
            tables[LINES] = thinned(rows, data.time, drawn, longest + past_steps)

        ids = index[ID].unique().sort()
        if self._pinned or len(ids) < data.n_series:
            ids = self._worst_first.filter(self._worst_first.is_in(ids.implode()))
        notes = []
        if len(ids) < data.n_series:
            verb = "Drawn" if self._is_grid else "Offered"
            notes.append(
                f"{verb}: the {len(ids):,} of {data.n_series:,} series with the largest errors."
            )
        if len(views) < n_views:
            notes.append(f"Offered: {len(views):,} of {n_views:,} horizons and cutoffs.")
        for kind in self._kinds[len(kinds) :]:
            notes.append(f"There is no room for a view of each {kind.name.lower()}.")
        if len(tables[LINES]) < len(rows):
            notes.append("Long lines are thinned, keeping highs, lows and gaps.")
        index = index.join(views, [_KIND, _ORDER], maintain_order="left")
        return Held(
            index.select(SEQUENCE, ID, VIEW, "n"),
            tables,
            ids,
            view_names,
            " ".join(notes),
            n_infinite,
        )

    def _computed(
        self, rows: pl.DataFrame, columns: Mapping[str, pl.Expr], others: Collection[str]
    ) -> pl.DataFrame:
        """No window or streak crosses from one sequence into another."""
        within = [SEQUENCE] if rows[0, SEQUENCE] != rows[-1, SEQUENCE] else []
        lines = {n: e if e.meta.is_column() else over(e, within) for n, e in columns.items()}
        kept = [name for name in others if name not in lines and _is_plain(rows.schema[name])]
        kept = as_list([SEQUENCE, self._data.time, self._data.actual, *kept])
        return rows.lazy().select(*map(column, kept), **lines).collect()

    def _with_past(self, rows: pl.DataFrame, index: pl.DataFrame, n_steps: int) -> pl.DataFrame:
        """Put the earlier actuals before each sequence. The last of those is the `ORIGIN`."""
        time = self._data.time
        if not n_steps:
            return with_breaks(rows, time, [SEQUENCE])
        past = self._data.actuals_before(index.select(SEQUENCE, ID, time), n_steps)
        past = finite_only(past.drop(ID), [self._data.actual])[0]
        past = past.with_columns(pl.col(SEQUENCE).is_last_distinct().alias(ORIGIN))
        rows = pl.concat([past, rows], how="diagonal_relaxed").sort(SEQUENCE, maintain_order=True)
        # The past has every step, while one horizon has only one step per cutoff.
        rows = rows.with_columns(tsm_is_past=pl.col(ORIGIN).is_not_null())
        return with_breaks(rows, time, [SEQUENCE, "tsm_is_past"]).drop("tsm_is_past")

    def _candidates(self, most_rows: int) -> pl.Series:
        """The worst series, as many as could fit."""
        if self._is_grid:
            return self._worst_first.head(_GRID_SERIES)
        sizes = self._data.fold_sizes.group_by(ID).agg(pl.sum("n").clip(upper_bound=LINE_ROWS))
        sizes = self._worst_first.to_frame().join(sizes, ID, maintain_order="left")
        n_fitting = int((sizes["n"].cum_sum() <= most_rows).sum())
        return sizes[ID].head(max(n_fitting, _FEWEST_SERIES))

    @cached_property
    def _worst_first(self) -> pl.Series:
        """The series in turn from four rankings, so that no kind of fault hides the others."""
        data = self._data
        if data.n_series == 1:
            return data.fold_sizes[ID].head(1)
        forecasts = [name for m in self.shown.models if (name := data.model(m).forecast)]
        y = number(data.actual)
        # Any number beats NaN in this maximum.
        misses = pl.max_horizontal(0.0, *((number(name) - y).abs() for name in forecasts))
        rows = data.rows(forecasts).lazy().select(ID, y=nan_to(y.abs(), None), miss=misses)
        miss = pl.col("miss")
        by_series = rows.set_sorted(ID).group_by(ID, maintain_order=True)
        sums = by_series.agg(pl.sum("y", "miss"), largest=miss.max(), n=pl.len()).collect()
        largest = pl.col("largest")
        faults = sums.select(
            for_its_size=miss / pl.col("y"),
            largest=largest,
            spike=largest / miss * pl.col("n"),
            total=miss,
        )
        order = faults.select(pl.all().fill_nan(-1).neg().arg_sort()).to_numpy().ravel()
        pinned = pl.Series(ID, self._pinned, sums[ID].dtype)
        return pl.concat([pinned, sums[ID].gather(order)]).unique(maintain_order=True)


def thinned(rows: pl.DataFrame, time: str, drawn: Sequence[str], most: int) -> pl.DataFrame:
    """With about `most` rows at most in each sequence."""
    sizes = rows[SEQUENCE].rle().struct.field("len").to_numpy().astype(int)
    is_long = sizes > most
    keep = np.repeat(~is_long, sizes)
    for start, size in zip((sizes.cumsum() - sizes)[is_long], sizes[is_long], strict=True):
        own = rows.slice(start, size)
        keep[start + rows_to_keep(own.select(map(column, drawn)), own[time], most)] = True
    if ORIGIN in rows:
        keep |= rows[ORIGIN].fill_null(False).to_numpy()
    return rows.filter(keep)


def _in_views(rows: pl.DataFrame, time: str, kinds: Sequence[Kind]) -> pl.DataFrame:
    """A copy of the rows for each kind of view, in order of `SEQUENCE` and time."""
    orders = {
        Kind.ALL: pl.lit(0),
        Kind.HORIZON: pl.col(STEPS_AHEAD),
        Kind.CUTOFF: -pl.col(CUTOFF).to_physical().cast(pl.Int64),
    }
    copies = []
    for kind in sorted(kinds):
        copy = rows.with_columns(
            pl.lit(int(kind)).alias(_KIND), orders[kind].cast(pl.Int64).alias(_ORDER)
        )
        if kind != Kind.ALL:
            # Of two forecasts for one time in one sequence, the later stands.
            keys = [ID, _ORDER, time]
            differs = [pl.col(key).ne_missing(pl.col(key).shift(-1)) for key in keys]
            copy = copy.drop_nulls(_ORDER).sort(keys, maintain_order=True)
            copy = copy.filter(pl.any_horizontal(differs))
        copies.append(copy)
    rows = pl.concat(copies).sort(ID, maintain_order=True)
    is_new = pl.any_horizontal(pl.col(ID, _KIND, _ORDER).diff().ne_missing(0))
    return rows.with_columns(is_new.cum_sum().alias(SEQUENCE))


def _fit(
    index: pl.DataFrame, ids: pl.Series, most_rows: int, extra: int, n_few: int, line_rows: int
) -> tuple[pl.DataFrame, int]:
    """The sequences that fit, each with `extra` rows, and the most rows that one may keep.

    The first `n_few` series come before all their horizons, and before more than `line_rows` each.
    """
    least = min(line_rows, most_rows)
    cost = (pl.col("n").clip(upper_bound=least) + extra).sum().alias("cost")
    few = index.filter(pl.col(ID).is_in(ids.head(n_few).implode()))
    every = math.ceil(few.select(cost).item() / most_rows)
    index = index.filter(pl.int_range(pl.len()).over(ID, _KIND) % every == 0)
    costs = ids.to_frame().join(index.group_by(ID).agg(cost), ID, maintain_order="left")
    n_fitting = max(int((costs["cost"].cum_sum() <= most_rows).sum()), n_few)
    index = index.filter(pl.col(ID).is_in(ids.head(n_fitting).implode()))
    # The longest are cut to one length, at which all rows fit.
    sizes = np.sort(index["n"].to_numpy().astype(int))
    spare = most_rows - extra * len(sizes) - (sizes.cumsum() - sizes)
    return index, max(int((spare / np.arange(len(sizes), 0, -1)).max()), least)


def _names(views: pl.DataFrame, cutoff_type: pl.DataType) -> list[str]:
    horizons = views.filter(pl.col(_KIND) == Kind.HORIZON)[_ORDER]
    cutoffs = -views.filter(pl.col(_KIND) == Kind.CUTOFF)[_ORDER]
    names = ["all forecasts"] if Kind.ALL in views[_KIND] else []
    names += [f"{counted(h, 'step')} ahead" if h > 0 else f"horizon {h}" for h in horizons]
    return names + [f"cutoff {time_text(at)}" for at in cutoffs.cast(cutoff_type)]


def _is_plain(dtype: pl.DataType) -> bool:
    """Whether a browser has such values."""
    is_time = isinstance(dtype, pl.Date | pl.Datetime)
    return dtype.is_numeric() or is_text(dtype) or is_time or dtype == pl.Boolean
