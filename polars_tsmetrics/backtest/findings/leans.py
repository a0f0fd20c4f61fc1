"""Whether the rows of a segment lean to one side: beyond luck, and without their worst date."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ..._util.arrays import Flags, Floats, Groups, quietly, sum_by
from ..column_names import HORIZON, TIME
from ..data.forecasts import Forecasts
from ..diagnosis.breakdown import Factor, excess
from ..statistics.grouping import factorize

FEWEST_ROWS = 30
# A segment must occur on so many dates, and a month in so many years.
FEWEST_OCCASIONS = 4
# A segment with a smaller share of the rows is too small to speak of.
_LEAST_SHARE = 0.02


class Leans:
    """The rows of a backtest by segment and date. The first segment is all of them."""

    def __init__(self, data: Forecasts, factors: Sequence[Factor]) -> None:
        times = data.rows[data.roles.time].alias(TIME)
        days, day = factorize((times.dt.date() if times.dtype.is_temporal() else times).to_frame())
        self._days = days[TIME]
        self._cells = [day.astype(np.intp)]
        """Per factor: each row's segment and date. Small segments share a last line."""
        self._n_segments = [1]
        segments = [("", "", "")]
        for factor in factors:
            is_large = np.bincount(factor.codes) >= max(FEWEST_ROWS, _LEAST_SHARE * len(day))
            if not (n := int(is_large.sum())):
                continue
            line = np.where(is_large, np.cumsum(is_large) - 1, n) * len(days)
            self._cells.append(line[factor.codes] + day)
            self._n_segments.append(n)
            for i in np.flatnonzero(is_large).tolist():
                segments.append((factor.name, factor.labels[i], _where(factor, i)))
        self._segments = pl.DataFrame(segments, ["factor", "label", "where"], orient="row")

    def sums(self, values: Floats | Flags) -> Floats:
        """With a line per segment, and a column per date."""
        n_days = len(self._days)
        return np.concatenate(
            [
                sum_by(cells, np.asarray(values), (n + 1) * n_days).reshape(-1, n_days)[:n]
                for cells, n in zip(self._cells, self._n_segments, strict=True)
            ]
        )

    @quietly
    def table(self, is_scored: Flags, misses: Floats, volumes: Floats) -> pl.DataFrame:
        """Each segment's `lean`, which is its misses in percent of its volume.

        `steady_lean` is without the `worst_date`. `excess` is how far those misses go beyond the
        segment's share of the whole, and `luck` how far chance could take them. `can_judge` tells
        whether it has enough rows and occasions.
        """
        n = self.sums(is_scored)
        miss = self.sums(misses)
        volume = self.sums(volumes)
        worst = np.abs(miss).argmax(axis=1)
        is_rest = np.arange(len(self._days)) != worst[:, None]
        rest_miss, rest_volume = (v.sum(axis=1, where=is_rest) for v in (miss, volume))
        steady = rest_miss / rest_volume
        # The rows of one date share its shocks, so luck is the larger of two estimates.
        n_dates = (n > 0).sum(axis=1)
        by_date = ((miss - np.nan_to_num(steady)[:, None] * volume) ** 2).sum(axis=1, where=is_rest)
        by_row = self.sums(misses**2).sum(axis=1, where=is_rest)
        variance = np.maximum(by_row, by_date * (n_dates - 1) / (n_dates - 2))
        beyond = excess(rest_miss, rest_volume / rest_volume[0], rest_miss[0])
        beyond[0] = abs(rest_miss[0])
        occasions = n_dates
        if self._days.dtype.is_temporal():
            n_years = Groups.of(self._days.dt.year().to_numpy()).max(n > 0).sum(axis=1)
            occasions = np.where(self._segments["factor"] == "month", n_years, n_dates)
        columns = {
            "n": n.sum(axis=1),
            "volume": volume.sum(axis=1),
            "lean": 100 * miss.sum(axis=1) / volume.sum(axis=1),
            "steady_lean": 100 * steady,
            "excess": 100 * beyond / rest_volume,
            # Roughly what any of these segments reaches by chance, one time in a hundred.
            "luck": 100 * np.sqrt(2 * variance * np.log(100 * len(n))) / rest_volume,
        }
        return self._segments.with_columns(
            *(
                pl.Series(name, np.where(np.isinf(v), np.nan, v), nan_to_null=True)
                for name, v in columns.items()
            ),
            worst_date=self._days.gather(worst),
            can_judge=pl.Series((n.sum(axis=1) >= FEWEST_ROWS) & (occasions >= FEWEST_OCCASIONS)),
        )


def _where(factor: Factor, i: int) -> str:
    """A segment, as the end of a sentence."""
    label = factor.labels[i]
    if factor.name == HORIZON:
        return f"at {label}"
    if not factor.is_of_time:
        return f"where {factor.name} is {factor.segments[i] or 'not given'}"
    return {"hour": f"at {label}", "weekday": f"on {label}s", "month": f"in {label}"}[factor.name]
