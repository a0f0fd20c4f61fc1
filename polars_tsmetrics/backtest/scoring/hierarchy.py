"""A leaderboard at each level of a hierarchy, and over all of them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ..._expr.columns import as_list
from ..._util.arrays import Floats, quietly
from ..aggregate.aggregate import at_levels
from ..data.forecasts import Forecasts
from ..measures.metric_names import MetricsArgument, measures
from ..statistics.grouping import MODEL, refuse_repeated_names
from .ranking import leaderboard, ranked

_LEVEL = "level"


@quietly
def hierarchy(
    data: Forecasts, metrics: MetricsArgument, levels: Sequence[str | Sequence[str]]
) -> pl.DataFrame:
    keys = [] if isinstance(levels, str) else [as_list(level) for level in levels]
    labels = ["/".join(level) if level else "total" for level in keys]
    if not keys or len({*labels, "overall"}) <= len(labels):
        raise ValueError(
            'give each level once, as a list of columns: [[], ["state"], ["state", "store"]].'
        )
    boards = []
    for label, sums in zip(labels, at_levels(data, keys), strict=True):
        chosen = measures(sums, metrics)
        boards.append(leaderboard(sums, chosen, skill=False).with_columns(level=pl.lit(label)))
    first = chosen[0]
    names = [measure.name for measure in chosen]
    refuse_repeated_names([_LEVEL, *names])

    def of_levels(name: str) -> Floats:
        return np.array([board.sort(MODEL)[name].to_numpy() for board in boards])[..., None]

    # A mean of only some levels would favour whoever lacks the hard ones, so NaN spreads.
    means = {name: of_levels(name).mean(axis=0) for name in names}
    order = distances = (
        means[first.name] if first.average == "rank" else first.distance(means[first.name])
    )
    if not data.options.common_rows:
        order = np.exp(np.log(of_levels("relative_skill")).mean(axis=0))
    models = boards[0][MODEL].sort().to_list()
    overall = ranked(
        pl.DataFrame({_LEVEL: ["overall"]}), models, order, distances, list(means.items())
    )
    return pl.concat(board.select(overall.columns) for board in (*boards, overall))
