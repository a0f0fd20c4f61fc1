"""Who wins in each segment, and whether that is more than luck."""

from dataclasses import dataclass, replace

import polars as pl

from .._data.forecasts import Forecasts
from .._expr.words import counted, listed, time_text
from .._inference.axes import Across
from .._inference.comparisons import BY_ACTUAL, gaps_by_group, is_significant
from .._scoring.attribution import Apportioned
from .._scoring.grouping import GROUP, MODEL, Grouping
from .._scoring.measures import Measure
from .._scoring.ranking import leaderboard
from .finding import Finding


@dataclass(frozen=True, eq=False)
class Segments:
    grouping: Grouping
    table: pl.DataFrame
    """Largest first: each `GROUP`, its `n_series`, the `winner`, its `score`, and `is_tied`. With
    several models also the `rival`, their gap, and whether that `is_clear`."""
    board: pl.DataFrame
    """Each `GROUP`, model and `score`."""

    @classmethod
    def of(
        cls, data: Forecasts, measure: Measure, grouping: Grouping, across: Across | None
    ) -> "Segments":
        data, measure = Apportioned.of(data, replace(measure, name="score"), grouping).as_forecasts
        numbered = replace(
            grouping, keys=pl.DataFrame(height=len(grouping.keys)).with_row_index(GROUP)
        )
        board = leaderboard(data, [measure], numbered, skill=False).drop_nulls("rank")
        table = board.group_by(GROUP, maintain_order=True).agg(
            n_series=pl.first("n_series"),
            winner=pl.first(MODEL),
            rival=pl.col(MODEL).slice(1, 1).first(),
            score=pl.first("score"),
            is_tied=(pl.col("rank") == 1).sum() > 1,
        )
        pairs = table.select("winner", "rival").drop_nulls().unique(maintain_order=True).rows()
        if pairs and not grouping.selects_by_actual:
            is_clear = is_significant(pl.col("p_value"), len(data.models) - 1) & (
                pl.col("difference") < 0
            )
            gaps = gaps_by_group(data, measure, grouping, across, pairs)
            gaps = gaps.select(
                GROUP,
                "rival",
                "distance",
                "rival_distance",
                "p_value",
                winner=MODEL,
                is_clear=is_clear,
            )
            table = table.join(gaps, [GROUP, "winner", "rival"], how="left", maintain_order="left")
        return cls(
            grouping,
            table.sort("n_series", descending=True, maintain_order=True),
            board.select(GROUP, MODEL, "score"),
        )

    @property
    def labels(self) -> list[str]:
        return labels_of(self.grouping.keys[self.table[GROUP]])

    def scores_of(self, model: str) -> pl.Series:
        """In the order of `table`."""
        return self.table.select(GROUP).join(
            self.board.filter(pl.col(MODEL) == model), GROUP, how="left", maintain_order="left"
        )["score"]

    def finding(self, leader: str) -> Finding:
        table = self.table.filter(self.scores_of(leader).is_not_null())
        n, n_other = len(table), len(self.grouping.keys) - len(table)
        if self.grouping.selects_by_actual:
            return Finding(
                f"These segments have scores but no winner: {BY_ACTUAL}. Split by a forecast, or "
                "by what was known before.",
                "segments_by_actual",
            )
        is_other = pl.col("winner") != leader
        wins, ties = len(table.filter(~is_other, ~pl.col("is_tied"))), int(table["is_tied"].sum())
        text = (
            f"{leader} is first in {wins:,} of {counted(n, 'segment')}"
            + f", and {ties:,} {'is' if ties == 1 else 'are'} tied" * bool(ties)
        )
        text += f". It has no score in {n_other:,} more" * bool(n_other)
        if "is_clear" not in table.columns or not table["is_clear"].count():
            return Finding(
                f"{text}. No lead within a segment could be tested for luck.",
                "segments",
                wins=wins,
                ties=ties,
                n=n,
                upsets=None,
            )
        upsets = replace(self, table=table.filter(is_other, "is_clear"))
        where = [
            f"{label} ({winner})"
            for label, winner in zip(upsets.labels, upsets.table["winner"], strict=True)
        ]
        return Finding(
            f"{text}. Another model is clearly ahead in {listed(where, most=4) or 'none'}.",
            "segments",
            wins=wins,
            ties=ties,
            n=n,
            upsets=len(where),
        )


def labels_of(keys: pl.DataFrame) -> list[str]:
    return [
        " / ".join("none" if key is None else time_text(key) for key in row) for row in keys.rows()
    ]
