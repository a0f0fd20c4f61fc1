"""One model's statistics row by row, for answers that cut the rows in many ways."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Floats, Groups
from .._data.forecasts import Forecasts
from .._data.frames import with_history_columns
from .._data.panel import Batch
from .families import MetricFamily
from .formulas import Formula
from .measures import Measure


@dataclass(frozen=True, eq=False)
class RowTerms:
    formula: Formula
    values: list[Floats]
    """Each of the formula's statistics, along the rows. The first is 1 for a row that is scored."""

    @classmethod
    def of(cls, data: Forecasts, measure: Measure, model: str) -> "RowTerms":
        if (columns := measure.columns(data.model(model))) is None or measure.ratios:
            raise ValueError(
                f"{measure.name} cannot be taken of the rows of {model!r}. Choose another metric."
            )
        data = with_history_columns(data, measure.reads())
        family = MetricFamily(data, [measure], [columns])
        if (formula := family.formulas[0]).needs_rows:
            raise ValueError(
                f"{measure.name} is not made of sums, so it cannot be split. Choose one that is, "
                'such as "mae".'
            )
        values = [np.empty(len(data.rows)) for _ in formula.statistics]

        def fill(batch: Batch) -> None:
            [(_, [found])] = family.reduce(batch.rows, Groups(np.arange(len(batch.rows) + 1)))
            for whole, own in zip(values, found, strict=True):
                whole[batch.row_range] = own[0]

        data.map(fill, family.reads)
        return cls(formula, values)

    def scores(self, groups: Groups) -> Floats:
        """Of each group's rows, pooled."""
        return self.formula.scores(self.formula.merge(self.values, groups))
