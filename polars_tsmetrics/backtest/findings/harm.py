"""Two checks of a challenger in the actual's units, which no choice of metric can get around."""

import numpy as np

from ..._util.arrays import Floats, Integers, quietly, sum_by
from ..._util.words import time_text
from ..column_names import CUTOFF, ID
from ..data.forecasts import Forecasts
from ..measures.defaults import in_units
from ..measures.measures import Measure
from ..statistics.grouping import Grouping, factorize
from ..statistics.row_terms import RowTerms
from .figures import figure, labels_of
from .finding import Finding

# As multiples of the champion's.
_MOST_IN_TOTAL = 1.25
_MOST_IN_WORST_PERIOD = 2


class Errors:
    """Those of a challenger and a champion, on the rows that both forecast."""

    @quietly
    def __init__(self, data: Forecasts, names: tuple[str, str], measure: Measure) -> None:
        self._data = data
        self._names = names
        self.unit = in_units(data, names)
        self._label = self.unit.label
        self._power = 1
        if self.unit.name == "mae" and (measure.metric.root or "squared" in measure.metric.unit):
            # A model that aims at the mean of small counts has a larger MAE than forecasts of 0.
            self._label = "RMSE"
            self._power = 2
        terms = [RowTerms.of(data, self.unit, name) for name in names]
        errors = np.array([own.formula.scores(own.values) for own in terms])
        self.is_shared = ~np.isnan(errors).any(axis=0)
        self._terms = np.where(self.is_shared, errors**self._power, 0)

    @quietly
    def harm(self, margin: float, grouping: Grouping) -> Finding | None:
        """The first check that the challenger breaks."""
        challenger, champion = self._names
        n = self.is_shared.sum()
        ours, theirs = self._terms.sum(axis=1)
        if ours > theirs * (_MOST_IN_TOTAL * (1 + margin)) ** self._power:
            text = (
                f"over all rows, the {self._label} of {challenger} is {self._mean(ours, n)}, and "
                f"that of {champion} only {self._mean(theirs, n)}"
            )
            return Finding(text, "total_error")
        harm = self._worst_period(Grouping())
        if harm is None and grouping.keys.width and not grouping.selects_by_actual:
            harm = self._worst_period(grouping)
        return harm

    def _worst_period(self, grouping: Grouping) -> Finding | None:
        data = self._data
        if data.has_one_fold_per_series:
            periods, period = factorize(data.read([data.roles.time]))
        else:
            periods, period = factorize(data.folds.select(CUTOFF))
            period = data.by_fold.broadcast(period)
        cells = grouping.per_row(data).astype(np.intp) * len(periods) + period
        totals = self._totals(cells, len(grouping.keys) * len(periods))
        n, ours, theirs = totals.reshape(3, len(grouping.keys), -1)
        excess = ours.max(axis=1) - theirs.max(axis=1) * _MOST_IN_WORST_PERIOD**self._power
        if not (excess > 0).any():
            return None
        group = int(np.nanargmax(excess))
        worst = int(ours[group].argmax())
        their_worst = int(theirs[group].argmax())
        when = time_text(periods.item(worst, 0))
        if not data.has_one_fold_per_series:
            when = f"the forecasts from {when}"
        where = f"in {labels_of(grouping.keys[group])[0]}, " if grouping.keys.width else ""
        text = (
            f"{where}the worst period of {self._names[0]} ({when}) has over twice the error of the "
            f"worst period of {self._names[1]}: {self._label} "
            f"{self._mean(ours[group, worst], n[group, worst])} against "
            f"{self._mean(theirs[group, their_worst], n[group, their_worst])}"
        )
        return Finding(text, "worst_period", which=when)

    @quietly
    def largest_loss(self) -> Finding | None:
        """The series on which the challenger loses most, if it loses on any of several."""
        data = self._data
        n, ours, theirs = self._totals(data.ids().astype(np.intp), len(data.series))
        losses = np.nan_to_num(ours - theirs * (1 + 1e-9))
        if data.n_series == 1 or losses.max() <= 0:
            return None
        worst = int(losses.argmax())
        [which] = labels_of(data.series[worst].drop(ID))
        text = (
            f"The series on which {self._names[0]} loses most is {which}: {self._label} "
            f"{self._mean(ours[worst], n[worst])} against {self._mean(theirs[worst], n[worst])}."
        )
        return Finding(text, "largest_loss", which=which)

    def _totals(self, codes: Integers, size: int) -> Floats:
        """For each code: the number of rows, and the sum of each model's errors."""
        return np.array([sum_by(codes, v, size) for v in (self.is_shared, *self._terms)])

    def _mean(self, total: float, n: float) -> str:
        return figure((total / n) ** (1 / self._power))
