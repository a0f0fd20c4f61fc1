"""Who wins in each segment, and whether that is more than luck."""

from dataclasses import replace

import polars as pl

from ..._util.words import counted, listed
from ..diagnosis.attribution import apportioned
from ..inference.comparisons import BY_ACTUAL, gaps_by_group, is_significant
from ..scoring.ranking import leaderboard
from ..statistics.grouping import GROUP, MODEL, Grouping
from .evidence import Evidence
from .figures import labels_of
from .finding import Finding


class Segments:
    """The models' scores in each group of `by=`.

    Attributes:
        board: Each `GROUP` and `model`, with its `score`.
        table: Each `GROUP`, largest first, with its `label`, `n_series` and `winner`, which is null
            for a tie. `is_clear` tells whether the winner's lead is more than luck.
    """

    def __init__(self, found: Evidence, grouping: Grouping) -> None:
        self.grouping = grouping
        named = replace(found.measure, name="score")
        data, measure = apportioned(found.data, named, grouping)
        numbered = replace(grouping, keys=grouping.keys.select(pl.row_index(GROUP)))
        board = leaderboard(data, [measure], numbered, skill=False).drop_nulls("rank")
        self.board = board.select(GROUP, MODEL, "score")
        has_winner = ((pl.col("rank") == 1).sum() == 1) & (not grouping.selects_by_actual)
        table = board.group_by(GROUP, maintain_order=True).agg(
            pl.first("n_series"),
            winner=pl.when(has_winner).then(pl.first(MODEL)),
            rival=pl.col(MODEL).slice(1, 1).first(),
        )
        if pairs := table["winner", "rival"].drop_nulls().unique(maintain_order=True).rows():
            is_ahead = pl.col("difference") < 0
            is_clear = is_significant(pl.col("p_value"), len(data.models) - 1) & is_ahead
            gaps = gaps_by_group(data, measure, grouping, found.across, pairs)
            gaps = gaps.select(GROUP, "rival", winner=MODEL, is_clear=is_clear)
            table = table.join(gaps, [GROUP, "winner", "rival"], how="left", maintain_order="left")
        else:
            table = table.with_columns(is_clear=pl.lit(None, pl.Boolean))
        table = table.with_columns(
            label=pl.Series(labels_of(grouping.keys[table[GROUP]]), dtype=pl.String)
        )
        self.table = table.sort("n_series", descending=True, maintain_order=True)

    def finding(self, model: str) -> Finding:
        if self.grouping.selects_by_actual:
            return Finding(
                f"The segments have scores but no winner: {BY_ACTUAL}.", "segments_by_actual"
            )
        table = self.table.join(
            self.board.filter(model=model), GROUP, how="semi", maintain_order="left"
        )
        wins = len(table.filter(winner=model))
        ties = table["winner"].null_count()
        text = f"{model} is first in {wins:,} of {counted(len(table), 'segment')}"
        text += f" ({counted(ties, 'tie')})." if ties else "."
        if n_others := len(self.grouping.keys) - len(table):
            text += f" It has no score in {n_others:,} more."
        upsets = table.filter("is_clear", pl.col("winner") != model)["label", "winner"].rows()
        if upsets:
            where = listed([f"{label} ({winner})" for label, winner in upsets], most=4)
            text += f" Another model is clearly ahead in {where}."
        n_upsets = len(upsets) if table["is_clear"].count() else None
        return Finding(text, "segments", wins=wins, ties=ties, n=len(table), upsets=n_upsets)
