"""Computing the terms of several metrics for all models, with one plan and the models stacked."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from .._data.arrays import Flags, Floats, Groups, blocks
from .._data.availability import all_of
from .._data.columns import FOLD
from .._data.forecasts import Forecasts
from .._data.panel import BATCH_ROWS
from .._expr.columns import as_list
from .formulas import Formula, Schema, Statistic, decompose, input_name
from .measures import Measure
from .statistics import CELL, MetricStatistics, RowInputs

# Of one batch: per measure and statistic an array of models by cells, and who has each cell.
BatchStatistics: TypeAlias = tuple[list[list[Floats]], Flags | None]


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
        self._misses_rows = not all(name in data.complete for own in columns for name in own)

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
        self._formulas = next(iter(self._plans.values()))

    def _formula(self, measure: Measure, schema: Schema) -> Formula:
        reads = [*self._actual, *measure.reads()]
        is_complete = not self._misses_rows and self._data.complete.issuperset(reads)
        return decompose(measure, self._data.roles.actual, schema, is_complete=is_complete)

    def present(self, rows: pl.DataFrame) -> Flags | None:
        """Models by rows: who has the columns there. None if all do everywhere."""
        if not self._misses_rows:
            return None
        return np.array([all_of(self._data, rows, own) for own in self._columns])

    def reduce(self, rows: pl.DataFrame, cells: Groups) -> list[list[Floats]]:
        """Per measure and statistic, an array of models by cells. The rows come cell by cell."""
        shape, stored = (len(self._columns), len(cells)), rows.to_dict()
        results = [[np.full(shape, s.neutral) for s in f.statistics] for f in self._formulas]
        for types, models in self._stacks.items():
            formulas = self._plans[types]
            statistics = [statistic for formula in formulas for statistic in formula.statistics]
            terms = [
                s.term.cast(pl.Float64).fill_null(s.neutral).alias(f"{i}")
                for i, s in enumerate(statistics)
                if s.term is not None
            ]
            for block in blocks(len(models), BATCH_ROWS // len(rows)):
                stack = models[block]
                found = iter(
                    self._stacked(stored, stack).lazy().select(terms).collect(engine="in-memory")
                )
                for formula, arrays in zip(formulas, results, strict=True):
                    values = [
                        _of_rows(s, found, (len(stack), len(rows))) for s in formula.statistics
                    ]
                    for array, merged in zip(arrays, formula.merge(values, cells), strict=True):
                        array[stack] = merged
        return results

    def _stacked(self, stored: Mapping[str, pl.Series], models: Sequence[int]) -> pl.DataFrame:
        columns = {name: [stored[name]] * len(models) for name in self._common}
        for i, names in enumerate(zip(*(self._columns[model] for model in models), strict=True)):
            columns[input_name(i)] = [stored[name] for name in names]
        return pl.DataFrame(
            [pl.concat(parts, rechunk=True).alias(name) for name, parts in columns.items()]
        )

    def assemble(
        self, batches: Sequence[BatchStatistics], cells: Sequence[Groups]
    ) -> dict[tuple[str, str], MetricStatistics]:
        """Join the results of all batches, whose rows make these `cells`."""
        values, flags = zip(*batches, strict=True)
        present = np.concatenate(flags, axis=-1) if self._misses_rows else None
        return {
            measure.key: MetricStatistics(
                formula,
                [
                    parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
                    for parts in zip(*own, strict=True)
                ],
                self._has_columns,
                present,
                self._row_inputs(measure, cells) if formula.needs_rows else None,
            )
            for measure, formula, own in zip(
                self._measures, self._formulas, zip(*values, strict=True), strict=True
            )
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


def _of_rows(statistic: Statistic, terms: Iterator[pl.Series], shape: tuple[int, int]) -> Floats:
    """A statistic of each model and row. `terms` gives the computed ones in turn."""
    if statistic.term is None:
        return np.broadcast_to(float(statistic.kind == "count"), (1, shape[1]))
    values = next(terms).to_numpy()
    return values.reshape(shape) if values.size > 1 else np.broadcast_to(values, shape)
