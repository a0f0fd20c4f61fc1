"""The report's tables, as cells of text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from .._calendar.columns import ID
from .._chart_data import ChartData
from .._data.forecasts import Forecasts
from .._expr.words import listed, time_text
from .._findings.caveats import reason_in_words
from .._findings.figures import figure, gloss, percent, score_label, score_text
from .._findings.segments import Segments
from .._findings.sentences import lead_text, p_text
from .._findings.summary import Evidence
from .._findings.verdict import Losses
from .._scoring.grouping import MODEL
from .._scoring.measures import Measure
from .._scoring.ranking import MISSING
from .._scoring.slices import Slices, on_different_rows
from ..plot._drawing.models import Shown
from ..plot.trends import by_model
from . import remarks, terms
from .diagnosis import Watch
from .trials import Trial


class Links(tuple[str, ...]):
    """A cell of series, each of which opens in the explorer."""


Column = tuple[str, Sequence[str | Links]]


@dataclass(frozen=True)
class Table:
    """The first column names each row. Further ones hold numbers, but for the `words`."""

    columns: Sequence[Column]
    words: Sequence[str] = ()
    swatches: Sequence[str] = ()
    ranks: Sequence[str] = ()
    terms: Mapping[str, str] = field(default_factory=dict)


def leaderboard(found: Evidence, content: Shown) -> Table:
    data, board, (first, *others) = found.data, found.standings.board, found.columns
    names = [f"{m} (baseline)" if m == data.options.baseline else m for m in board[MODEL]]
    columns: list[Column] = [("Model", names)]
    explained = {}
    if on_different_rows(data):
        columns.append(("Relative skill", [figure(value) for value in board["relative_skill"]]))
        explained["Relative skill"] = terms.RELATIVE_SKILL
        explained["Other scores"] = "on each model's own rows, so they do not compare"
    columns.append(_scores(first, board[first.name]))
    if data.options.baseline is not None and len(board) > 1:
        rivals = board.select(
            pl.when(pl.col(MODEL) != data.options.baseline).then(
                pl.col("skill", "series_won") * 100
            )
        )
        columns.append(("Skill", [percent(share) for share in rivals["skill"]]))
        explained["Skill"] = terms.SKILL
        if data.n_series > 1:
            columns.append(("Series won", [percent(share) for share in rivals["series_won"]]))
            explained["Series won"] = terms.SERIES_WON
    for measure in (measure for measure in others if board[measure.name].count()):
        columns.append(_scores(measure, board[measure.name]))
        explained[measure.label] = gloss(measure)
    if found.verdict.missing:
        columns.append(("Missing", [percent(share) for share in 100 * board[MISSING]]))
        explained["Missing"] = "the share of the rows with an actual that a model did not forecast"
    if board["n_series"].n_unique() > 1:
        columns.append(("Series scored", [f"{n:,}" for n in board["n_series"]]))
    return Table(
        columns,
        swatches=[content.colour(model) for model in board[MODEL]],
        ranks=["–" if rank is None else str(rank) for rank in board["rank"]],
        terms=explained,
    )


def gaps(found: Evidence) -> Table:
    table = found.standings.gaps
    numbers = {"Gap": "difference", "From": "lower", "To": "upper"}
    return Table(
        [
            ("Model", table[MODEL].to_list()),
            *((title, [figure(value) for value in table[name]]) for title, name in numbers.items()),
            (
                "p",
                [
                    "–" if p is None else p_text(p)[2:].removeprefix("=\N{NO-BREAK SPACE}")
                    for p in table["p_value"]
                ],
            ),
            ("Contender", ["yes" if is_in else "no" for is_in in table["is_contender"]]),
        ]
    )


def slices(found: Slices, content: Shown, axis: str) -> Table:
    table = by_model(content.data.trend_of(found, ""), content.models, "at")
    times, *values = table.get_columns()
    texts = (
        [figure(v) if found.is_relative else score_text(found.measure, v) for v in column]
        for column in values
    )
    return Table(
        [(axis, [time_text(time) for time in times]), *zip(content.models, texts, strict=True)]
    )


def coverages(rows: pl.DataFrame) -> Table:
    wide = rows.pivot("level", index=MODEL, values="value")
    levels = (
        (f"{float(name):g}% interval", [percent(v) for v in wide[name]])
        for name in wide.columns[1:]
    )
    return Table([("Model", wide[MODEL].to_list()), *levels])


def revisions(measure: Measure, board: pl.DataFrame) -> Table:
    return Table([("Model", board[MODEL].to_list()), _scores(measure, board[measure.name])])


def segments(measure: Measure, found: Segments, models: Sequence[str]) -> Table:
    table = found.table
    columns: list[Column] = [(" / ".join(found.grouping.keys.columns), found.labels)]
    if found.grouping.selects_by_actual:
        return Table(
            columns + [(model, _scores(measure, found.scores_of(model))[1]) for model in models]
        )
    columns.append(
        (
            "Winner",
            ["a tie" if is_tied else name for name, is_tied in table["winner", "is_tied"].rows()],
        )
    )
    columns.append(_scores(measure, table["score"]))
    explained = {}
    if "is_clear" in table.columns:
        leads = [
            lead_text(ours, theirs)
            if ours is not None and theirs is not None and ours <= theirs
            else None
            for ours, theirs in table["distance", "rival_distance"].rows()
        ]
        columns += [
            ("Lead", [lead or "–" for lead in leads]),
            ("Over", table["rival"].fill_null("–").to_list()),
        ]
        explained["Lead"] = "how much smaller the winner's error is than the next model's"
        if table["is_clear"].count():
            columns.append(
                ("Clear", [{True: "yes", False: "no", None: "–"}[c] for c in table["is_clear"]])
            )
            explained["Clear"] = "whether that lead is more than luck would give"
    columns.append(("Series", [f"{n:,}" for n in table["n_series"]]))
    return Table(columns, words=["Winner", "Over"], terms=explained)


def worst_series(found: Evidence, worst: pl.DataFrame) -> Table:
    misses = [
        "–"
        if miss is None
        else f"{figure(abs(miss))} {'over' if miss > 0 else 'under'}"
        if miss
        else "0"
        for miss in worst["miss"]
    ]
    columns: list[Column] = [
        ("Series", _links(found.data, [[i] for i in worst[ID]])),
        _scores(found.measure, worst["score"]),
        *[("Net miss", misses)] * bool(worst["miss"].count()),
        *_shares(worst),
    ]
    if len(found.data.models) > 1:
        best = [listed(names or ["–"], most=2) for names in worst["best"].to_list()]
        columns.append(("Best for it", best))
    return Table(columns, words=["Best for it"])


def worst_segments(data: Forecasts, table: pl.DataFrame) -> Table:
    columns: list[Column] = [("Segment", table["label"].to_list())]
    if table["pct_bias"].count():
        columns.append(("Bias", [remarks.signed(bias) for bias in table["pct_bias"]]))
    columns += _shares(table)
    if data.n_series > 1:
        columns.append(("Series that add most", _links(data, table[ID].to_list())))
    return Table(columns, words=["Series that add most"])


def alarms(data: Forecasts, watch: Watch, shown: pl.DataFrame) -> Table:
    rows = shown.rows(named=True)
    scores = [remarks.drift_scores(row, watch.measure) for row in rows]
    kinds = [watch.measure.label if row["kind"] == "error" else "Mean error" for row in rows]
    return Table(
        [
            ("Series", _links(data, [[i] for i in shown[ID]])),
            ("Of", kinds),
            ("Since", [time_text(row["since"]) for row in rows]),
            ("Before", [before for before, _ in scores]),
            ("After", [after for _, after in scores]),
        ],
        words=["Of", "Since"],
    )


def tried(measure: Measure, trials: Sequence[Trial]) -> Table:
    clear = {True: "yes", False: "no", None: "–"}
    return Table(
        [
            ("Change", [trial.what for trial in trials]),
            (measure.label, [remarks.gain(trial) for trial in trials]),
            ("Clear gain", [clear[trial.is_clear if trial.gains else None] for trial in trials]),
            ("In Python", [trial.call for trial in trials]),
        ],
        words=["In Python"],
    )


def _shares(table: pl.DataFrame) -> list[Column]:
    titles = {"Share of error": "error_share", "Share of volume": "volume_share"}
    return [(title, [remarks.share(v) for v in table[name]]) for title, name in titles.items()]


def _links(data: Forecasts, cells: Sequence[Sequence[int]]) -> list[Links]:
    labels = iter(ChartData(data).labels.gather([i for ids in cells for i in ids]))
    return [Links(next(labels) for _ in ids) for ids in cells]


def sequence(rows: pl.DataFrame, time: str, fields: Mapping[str, str]) -> Table:
    values = ((title, [figure(value) for value in rows[name]]) for title, name in fields.items())
    return Table([("Time", [time_text(at) for at in rows[time]]), *values])


def left_out(losses: Losses) -> Table:
    table = losses.table
    columns: list[Column] = [
        ("Reason", [reason_in_words(reason, losses) for reason in table["reason"]])
    ]
    if MODEL in table.columns:
        columns.insert(0, ("Model", table[MODEL].to_list()))
    counts = {"Rows": "rows", "In series": "series", "Series lost whole": "whole"}
    columns += [(title, [f"{n:,}" for n in table[name]]) for title, name in counts.items()]
    return Table(columns, words=["Reason"])


def _scores(measure: Measure, values: pl.Series) -> Column:
    return score_label(measure), [score_text(measure, value) for value in values]
