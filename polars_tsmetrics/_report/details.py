"""The numbers of the report's sections, beyond those of its summary."""

from dataclasses import replace

import polars as pl

from .._calendar.columns import ID
from .._data.columns import SCALE
from .._findings.summary import Evidence
from .._scoring.defaults import has_scales
from .._scoring.grouping import MODEL, Grouping
from .._scoring.measures import Measure, allow_fallback
from .._scoring.names import measures
from .._scoring.ranking import leaderboard, pooled_scores


def errors_by_series(found: Evidence) -> pl.DataFrame:
    """Largest first: each `ID` with its share of the leader's `error` and of the `volume`."""
    data, leader = found.data, found.verdict.leader or ""
    forecast = data.models[leader].forecast
    name = "mae" if forecast and not found.measure.quantiles else "wis"
    size = {"size": lambda y, f: y.mae(0)}
    chosen = [
        *measures(data, {"error": name}, requested=False),
        *measures(data, size, requested=False),
    ]
    table = pooled_scores(data, chosen, Grouping.of(data, ID)).filter(model=leader)
    totals = {"error": pl.col("error") * pl.col("n"), "volume": pl.col("size") * pl.col("n")}
    shares = {name: (total / total.sum()).fill_nan(None) for name, total in totals.items()}
    return table.sort(totals["error"], ID, descending=[True, False], nulls_last=True).select(
        ID, **shares
    )


def scores_of(found: Evidence, ids: pl.Series) -> pl.DataFrame:
    """Per `ID`: the leader's `score`, and the `best` model."""
    data, measure = found.data.only(ids), allow_fallback(replace(found.measure, name="score"))
    board = leaderboard(data, [measure], Grouping.of(data, ID), skill=False)
    best = board.filter(rank=1).group_by(ID).agg(best=pl.col(MODEL))
    return (
        board.filter(pl.col(MODEL) == found.verdict.leader)
        .select(ID, "score")
        .join(best, ID, how="left")
    )


def revision_board(found: Evidence) -> tuple[Measure, pl.DataFrame]:
    """The measure of stability, and its leaderboard."""
    data = found.data
    usable = SCALE not in data.ambiguities and has_scales(data)
    [measure] = measures(data, "scaled_revision" if usable else "revision", requested=False)
    return measure, leaderboard(data, [measure], skill=False)
