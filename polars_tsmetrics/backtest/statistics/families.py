"""Reducing rows to sufficient statistics, in one Polars query for many metrics and models.

`tabulate` chooses the cells and calls this. `Scores` merges the cells and applies the formulas.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from ..._expr.columns import as_list, engine_for, frame_of, is_all_finite
from ..._util.arrays import Flags, Floats, Groups, blocks
from ..column_names import FOLD
from ..data.availability import all_of
from ..data.forecasts import Forecasts
from ..measures.measures import Measure
from .formulas import Formula, Statistic, decompose, input_name
from .sufficient import CELL, MetricStatistics, RowInputs

_TERM = "__tsm_term "
_ROWS_AT_ONCE = 100_000


class MetricFamily:
    """Measures that read the same `columns` of each model. A model that lacks them has none."""

    def __init__(
        self, data: Forecasts, measures: Sequence[Measure], columns: Sequence[Sequence[str]]
    ) -> None:
        self._data = data
        self._measures = measures
        self._columns = columns
        self._actual = [data.roles.actual] if any(m.needs_actuals for m in measures) else []
        self._common = as_list([*self._actual, *(name for m in measures for name in m.reads())])
        self._rows = data.read([*self._common, *itertools.chain(*columns)])
        self._complete = {values.name for values in self._rows if is_all_finite(values)}
        self.present: Flags | None = None
        """Models by rows: who has the columns there. None if all do everywhere."""
        if not self._complete.issuperset(itertools.chain(*columns)):
            self.present = np.array([all_of(self._rows, own) for own in columns])

    def statistics(self, cells: Groups) -> dict[tuple[str, str], MetricStatistics]:
        """By `Measure.key`."""
        rows = (self._rows if cells.order is None else self._rows[cells.order]).to_dict()
        # Direction is judged at a forecast's own precision, so each type has its own formulas.
        by_type = defaultdict(list)
        for model, own in enumerate(self._columns):
            if own:
                by_type[tuple(rows[name].dtype for name in own)].append(model)
        formulas = [] if by_type else self._formulas([pl.Float64()] * 2)
        reduced = {}
        for types, models in by_type.items():
            formulas = self._formulas(types)
            reduced[types] = _reduce(self._stacked(rows, models), formulas, cells)

        has_columns = np.array([bool(own) for own in self._columns])
        present = None if self.present is None else self.present[:, cells.firsts]
        found = {}
        for i, (measure, formula) in enumerate(zip(self._measures, formulas, strict=True)):
            if len(by_type) == 1 and has_columns.all():
                [of_all_models] = reduced.values()
                values = of_all_models[i]
            else:
                shape = (len(has_columns), len(cells))
                values = [np.full(shape, statistic.neutral) for statistic in formula.statistics]
                for types, models in by_type.items():
                    for whole, own_values in zip(values, reduced[types][i], strict=True):
                        whole[models] = own_values
            inputs = self._row_inputs(measure, cells) if formula.needs_rows else None
            found[measure.key] = MetricStatistics(formula, values, has_columns, present, inputs)
        return found

    def _formulas(self, input_types: Sequence[pl.DataType]) -> list[Formula]:
        schema = [(name, self._rows[name].dtype) for name in self._common]
        schema += [(input_name(i), dtype) for i, dtype in enumerate(input_types)]
        formulas = []
        for measure in self._measures:
            reads = [*self._actual, *measure.reads()]
            is_complete = self.present is None and self._complete.issuperset(reads)
            formulas.append(decompose(measure, self._data.roles.actual, tuple(schema), is_complete))
        return formulas

    def _stacked(self, rows: dict[str, pl.Series], models: Sequence[int]) -> pl.DataFrame:
        """The rows once for each model, so that one plan serves any number of them."""
        parts = {name: [rows[name]] * len(models) for name in self._common}
        for i, names in enumerate(zip(*(self._columns[model] for model in models), strict=True)):
            parts[input_name(i)] = [rows[name] for name in names]
        return frame_of(pl.concat(each, rechunk=False).alias(name) for name, each in parts.items())

    def _row_inputs(self, measure: Measure, cells: Groups) -> RowInputs:
        own = [
            frame_of(self._rows[name].alias(input_name(i)) for i, name in enumerate(names))
            if names
            else None
            for names in self._columns
        ]
        common = self._data.read([FOLD, *self._common]).with_columns(pl.Series(CELL, cells.codes))
        return RowInputs(measure.name, common, own, self._actual)


def _reduce(
    stacked: pl.DataFrame, formulas: Sequence[Formula], cells: Groups
) -> list[list[Floats]]:
    """For each formula, each of its statistics as an array of models by cells."""
    shape = (len(stacked) // cells.bounds[-1], len(cells))
    by_prefix = {f"{_TERM}{i} ": formula for i, formula in enumerate(formulas)}
    terms = [term for prefix, formula in by_prefix.items() for term in formula.terms(prefix)]
    size = cells.common_size
    if size == 1:
        table = _in_slices(stacked, size, terms)
    elif size and size <= _ROWS_AT_ONCE and all(formula.is_additive for formula in formulas):
        # Several times as fast as a `group_by`.
        table = _in_slices(stacked, size, [term.reshape((-1, size)).arr.sum() for term in terms])
    else:
        numbers = np.arange(shape[0] * shape[1], dtype=np.uint32)
        cell = pl.Series(CELL, np.repeat(numbers, np.tile(cells.sizes, shape[0])))
        totals = [
            total for prefix, formula in by_prefix.items() for total in formula.totals(prefix)
        ]
        # With a sorted key, Polars adds up each cell in one go, and so always to the same digits.
        query = stacked.hstack([cell]).lazy().with_columns(terms).set_sorted(CELL)
        query = query.group_by(CELL, maintain_order=True).agg(totals)
        table = query.collect(engine=engine_for(stacked))

    def as_array(name: str, statistic: Statistic) -> Floats:
        if name in table:
            return table[name].to_numpy().reshape(shape)
        # A count of all rows, or the comoment of a single one.
        return np.broadcast_to(cells.sizes * float(statistic.kind == "count"), shape)

    return [
        [as_array(f"{prefix}{i}", statistic) for i, statistic in enumerate(formula.statistics)]
        for prefix, formula in by_prefix.items()
    ]


def _in_slices(rows: pl.DataFrame, size: int, exprs: Sequence[pl.Expr]) -> pl.DataFrame:
    """Select from slices of whole cells of this `size`, which stay in the processor's cache."""
    slices = blocks(len(rows), _ROWS_AT_ONCE // size * size)
    queries = [rows[part].lazy().select(exprs) for part in slices]
    return pl.concat(pl.collect_all(queries, engine="in-memory"))
