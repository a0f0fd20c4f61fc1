"""Computing the terms of several metrics for all models, with one plan and the models stacked."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import polars as pl

from .._arrays import Flags, Floats, Groups, blocks
from .._data.availability import all_of
from .._data.columns import FOLD
from .._data.forecasts import Forecasts
from .._expr.columns import as_list
from .arithmetic import Recipe, compute, recipe_of
from .formulas import Formula, Schema, Statistic, as_floats, decompose, input_name
from .measures import Measure
from .statistics import CELL, MetricStatistics, RowInputs

_TERM = "__tsm_term "
# A query computes about so many values, which then stay in the processor's cache.
_QUERY_VALUES = 1_000_000
# Of one batch: for each stack of models, every measure's statistics as arrays of models by cells.
Stacks: TypeAlias = list[tuple[list[int], list[list[Floats]]]]


class MetricFamily:
    """Measures that read the same `columns` of each model. A model that lacks them has none."""

    def __init__(
        self, data: Forecasts, measures: Sequence[Measure], columns: Sequence[Sequence[str]]
    ) -> None:
        self._data, self._measures, self._columns = data, measures, columns
        self._has_columns = np.array([bool(own) for own in columns])
        self._actual = [data.roles.actual] * any(m.needs_actuals for m in measures)
        self._common = as_list([*self._actual, *(name for m in measures for name in m.reads())])
        self.reads = [*self._common, *itertools.chain(*columns)]
        self._misses_rows = not all(name in data.finite for own in columns for name in own)

        # Direction is judged at a forecast's own precision, so each type has its own plan.
        types = data.types_of(self.reads)
        self._stacks: defaultdict[tuple[pl.DataType, ...], list[int]] = defaultdict(list)
        for model, own in enumerate(columns):
            if own:
                self._stacks[tuple(types[name] for name in own)].append(model)
        common = tuple((name, types[name]) for name in self._common)
        self._plans = {
            own: [
                self._formula(m, (*common, *((input_name(i), t) for i, t in enumerate(own))))
                for m in measures
            ]
            for own in self._stacks or [(pl.Float64(),) * 2]
        }
        self.formulas = next(iter(self._plans.values()))
        self._terms = {
            own: [
                term.alias(f"{_TERM}{i}")
                for i, term in enumerate(t for f in formulas for t in f.terms)
            ]
            for own, formulas in self._plans.items()
        }

    @cached_property
    def rows_per_query(self) -> int:
        """Models are stacked up to so many rows."""
        return _QUERY_VALUES // (1 + min(sum(len(f.terms) for f in self.formulas), 15))

    def _formula(self, measure: Measure, schema: Schema) -> Formula:
        reads = [*self._actual, *measure.reads()]
        is_complete = not self._misses_rows and self._data.finite.issuperset(reads)
        return decompose(measure, self._data.roles.actual, schema, is_complete=is_complete)

    def present(self, rows: pl.DataFrame) -> Flags | None:
        """Models by rows: who has the columns there. None if all do everywhere."""
        if not self._misses_rows:
            return None
        return np.array([all_of(self._data, rows, own) for own in self._columns])

    def reduce(self, rows: pl.DataFrame, cells: Groups) -> Stacks:
        """The rows come cell by cell."""
        stored, results = rows.to_dict(), []
        for types, models in self._stacks.items():
            for block in blocks(len(models), self.rows_per_query // len(rows)):
                stack, merged = models[block], []
                terms = iter(self._terms_of(stored, stack, types))
                for formula in self._plans[types]:
                    values = [_of_rows(s, terms, len(rows)) for s in formula.statistics]
                    merged.append(formula.merge(values, cells))
                results.append((stack, merged))
        return results

    def _terms_of(
        self, stored: Mapping[str, pl.Series], models: Sequence[int], types: tuple[pl.DataType, ...]
    ) -> list[Floats]:
        """Each term as an array of models by rows; of one row, if it is the same for all."""
        common = {name: stored[name] for name in self._common}
        inputs = enumerate(zip(*(self._columns[model] for model in models), strict=True))
        own = {input_name(i): [stored[name] for name in names] for i, names in inputs}
        terms = [s.term for f in self._plans[types] for s in f.statistics if s.term is not None]
        recipes = [recipe for term in terms if (recipe := recipe_of(term)) is not None]
        if len(recipes) == len(terms):
            known: dict[Recipe, Floats] = {name: _as_rows([v]) for name, v in common.items()}
            known |= {name: _as_rows(parts) for name, parts in own.items()}
            return [compute(recipe, known) for recipe in recipes]
        parts = {name: [values] * len(models) for name, values in common.items()} | own
        stacked = pl.LazyFrame({name: _end_to_end(each) for name, each in parts.items()})
        found = (
            stacked.with_columns(self._terms[types])
            .select(f"^{_TERM}.*$")
            .collect(engine="in-memory")
        )
        return [values.to_numpy().reshape(len(models), -1) for values in found]

    def assemble(
        self, batches: Sequence[tuple[Stacks, Flags | None]], cells: Sequence[Groups]
    ) -> dict[tuple[str, str], MetricStatistics]:
        """Join each batch's stacks, and who has each of its `cells`."""
        edges = np.cumsum([0, *map(len, cells)])
        flags = [has for _, has in batches if has is not None]
        present = np.concatenate(flags, axis=-1) if flags else None
        sizes = np.concatenate([own.sizes for own in cells], dtype=np.float64)[None]
        if (sizes == sizes[0, 0]).all():
            sizes = np.broadcast_to(sizes[0, 0], sizes.shape)
        (models, found), *others = [stack for stacks, _ in batches for stack in stacks] or [
            ([], [])
        ]

        def joined(measure: int, place: int, statistic: Statistic) -> Floats:
            if statistic.term is None and statistic.kind == "count" and self._has_columns.all():
                return sizes
            if not others and len(models) == len(self._columns):
                return np.broadcast_to(found[measure][place], (len(models), edges[-1]))
            values = np.empty((len(self._columns), edges[-1]))
            values[~self._has_columns] = statistic.neutral
            for (stacks, _), (start, stop) in zip(batches, pairwise(edges), strict=True):
                for stack, merged in stacks:
                    values[stack, start:stop] = merged[measure][place]
            return values

        return {
            measure.key: MetricStatistics(
                formula,
                [joined(i, place, statistic) for place, statistic in enumerate(formula.statistics)],
                self._has_columns,
                present,
                self._row_inputs(measure, cells) if formula.needs_rows else None,
            )
            for i, (measure, formula) in enumerate(zip(self._measures, self.formulas, strict=True))
        }

    def _row_inputs(self, measure: Measure, cells: Sequence[Groups]) -> RowInputs:
        firsts = itertools.accumulate(map(len, cells), initial=0)
        numbers = np.concatenate(
            [own.codes + first for own, first in zip(cells, firsts, strict=False)]
        )
        rows = self._data.read([FOLD, *self.reads])
        own = [
            rows.select(pl.col(name).alias(input_name(i)) for i, name in enumerate(names))
            if names
            else None
            for names in self._columns
        ]
        common = rows.select(as_list([FOLD, *self._common])).with_columns(pl.Series(CELL, numbers))
        return RowInputs(measure.name, common, own, self._actual)


def _end_to_end(parts: Sequence[pl.Series]) -> pl.Series:
    return parts[0] if len(parts) == 1 else pl.concat(parts, rechunk=True)


def _as_rows(columns: Sequence[pl.Series]) -> Floats:
    arrays = [as_floats(values) for values in columns]
    return arrays[0][None] if len(arrays) == 1 else np.array(arrays)


def _of_rows(statistic: Statistic, terms: Iterator[Floats], n_rows: int) -> Floats:
    """A statistic of each model and row. `terms` gives the computed ones in turn."""
    if statistic.term is None:
        return np.broadcast_to(float(statistic.kind == "count"), (1, n_rows))
    return next(terms)
