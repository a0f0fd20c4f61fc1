"""One model's statistics row by row, for answers that cut the rows in many ways."""

from dataclasses import dataclass

import numpy as np

from ..._util.arrays import Flags, Floats, Groups
from ..data.forecasts import Forecasts
from ..data.public_frames import with_history_columns
from ..measures.measures import Measure
from .families import MetricFamily
from .formulas import Formula
from .sufficient import MetricStatistics


@dataclass(frozen=True, eq=False)
class RowTerms:
    formula: Formula
    values: list[Floats]
    """Each of the formula's statistics, along the rows. The first is 1 for a row that is scored."""

    @classmethod
    def of(cls, data: Forecasts, measure: Measure, model: str) -> "RowTerms":
        found = _by_row(data, measure, model)
        if found.formula.needs_rows:
            raise ValueError(
                f"{measure.name} is not made of sums, so it cannot be split. Choose one that is, "
                'such as "mae".'
            )
        return cls(found.formula, [values[0] for values in found.values])


def is_scored(data: Forecasts, measure: Measure, model: str) -> Flags:
    """For each row: whether the metric counts it."""
    return np.asarray(_by_row(data, measure, model).values[0][0] > 0)


def _by_row(data: Forecasts, measure: Measure, model: str) -> MetricStatistics:
    if (columns := measure.columns(data.model(model))) is None or measure.ratios:
        raise ValueError(
            f"{measure.name} cannot be computed row by row for {model!r}. Choose another metric."
        )
    data = with_history_columns(data, measure.reads())
    each_row = Groups(np.arange(len(data.rows) + 1))
    return MetricFamily(data, [measure], [columns]).statistics(each_row)[measure.key]
