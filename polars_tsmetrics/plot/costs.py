"""What a model's quality costs."""

from itertools import product
from typing import Any

import altair as alt
import polars as pl

from .._expr.columns import as_list, column, number
from .._expr.windows.base import row_index
from .._expr.words import counted
from .._findings.figures import short_names, with_unit
from .._ingest.frames import ArrowFrame, Frame, require, require_numbers, require_rows, to_polars
from .._scoring import ranking
from .._scoring.defaults import one_measure
from .._scoring.grouping import MODEL
from .._scoring.names import MetricsArgument
from ..backtest import Backtest
from ._drawing import style
from ._drawing.colours import PALETTE
from ._drawing.content import Names
from ._drawing.fitting import PIXELS_PER_CHARACTER, WIDTH
from ._drawing.wide_axis import WideAxis, in_seconds

_MOST_LABELS, _MOST_DOTS, _HEIGHT, _PADDING, _LONGEST_LABEL = 40, 2000, 320, 36, 30
_BEST, _BEATEN = "Nothing beats it on both", "Beaten on both"


def tradeoff(
    df: Frame | ArrowFrame | Backtest[Any],
    cost: str | None = None,
    error: str | None = None,
    label: str | None = None,
    *,
    higher_is_better: bool = False,
    metric: MetricsArgument | None = None,
    models: Names = None,
) -> alt.LayerChart:
    """Cost against quality, marking the models that nothing beats on both.

    Args:
        df: One row per model. Or a backtest that `Backtest.run` made, for its `timings`.
        cost: The column of costs, such as seconds or a Duration.
        error: The column of errors.
        label: The column that names a model.
        higher_is_better: Whether `error` is a score rather than an error.
        metric: For a backtest, in place of the others. By default its leaderboard's first.
        models: For a backtest: those to draw. By default all.
    """
    if isinstance(df, Backtest):
        return _of_backtest(df, metric, models)
    if cost is None or error is None or label is None:
        raise TypeError("tradeoff needs the frame's columns cost, error and label.")
    frame, cost_title = in_seconds(
        require_rows(to_polars(df, "the frame").lazy(), "the frame"), cost
    )
    given = frame.select(
        model=column(require(frame.collect_schema(), label, "label")).cast(pl.String),
        cost=number(column(require_numbers(frame, cost, "cost"))),
        value=number(column(require_numbers(frame, error, "error"))),
    ).collect()
    loss = -pl.col("value") if higher_is_better else pl.col("value")
    points = given.filter(pl.col("cost").is_finite(), loss.is_finite()).sort("cost", loss, "model")
    # In order of cost, a model is unbeaten if it sets a record; its exact twins are too.
    record = (loss < loss.cum_min().shift()).fill_null(True)
    points = points.with_columns(best=record).with_columns(
        pl.col("best").any().over("cost", "value")
    )
    notes = [f"Towards the {'top' if higher_is_better else 'bottom'} left is better."]
    if len(points) < len(given):
        notes.append(
            f"Not drawn: {counted(len(given) - len(points), 'model')} without finite values."
        )
    if len(points) > _MOST_DOTS:
        notes.append(
            f"One in {(every := -(-len(points) // _MOST_DOTS))} of the beaten models is drawn."
        )
        points = points.filter(pl.col("best") | (row_index() % every == 0))
    points = points.with_columns(
        standing=pl.when("best").then(pl.lit(_BEST)).otherwise(pl.lit(_BEATEN))
    )

    legend = style.Legend({_BEST: PALETTE[0], _BEATEN: style.MUTED}, "standing")
    across, up = WideAxis.of(points["cost"], cost_title), WideAxis.of(points["value"], error)
    points = points.hstack(_labels(points, across, up))
    base = alt.Chart().encode(
        x=alt.X(
            "cost:Q", scale=across.scale(_PADDING), axis=style.numbers(across.title, **across.ticks)
        ),
        y=up.y(_PADDING),
        color=legend.colour,
        opacity=legend.opacity(),
    )
    tips = [
        style.text_tip("model"),
        style.number_tip("cost", "Cost"),
        style.number_tip("value", "Value"),
    ]
    unbeaten = base.transform_filter(alt.datum.best)
    labelled = base.transform_filter("datum.label")
    layers = [
        unbeaten.mark_line(interpolate="step-after", strokeDash=[4, 3], strokeWidth=1),
        base.mark_circle(size=90).encode(tooltip=tips),
        # A label that had to move away is tied to its dot.
        labelled.transform_filter("abs(datum.rise) > 10")
        .mark_rule(
            strokeWidth=0.6,
            x2Offset=alt.ExprRef("6 * datum.side"),
            y2Offset=alt.ExprRef("datum.rise"),
        )
        .encode(x2="cost:Q", y2="value:Q"),
        labelled.mark_text(
            align=alt.ExprRef("datum.side > 0 ? 'left' : 'right'"),
            dx=alt.ExprRef("7 * datum.side"),
            dy=alt.ExprRef("datum.rise"),
            fontSize=12,
        ).encode(text="label:N"),
    ]
    return style.layered(
        layers, points, style.heading("Cost against quality", notes), [legend.pick], _HEIGHT
    )


def _of_backtest(
    bt: Backtest[Any], metric: MetricsArgument | None, models: Names
) -> alt.LayerChart:
    if bt.timings.is_empty():
        raise ValueError(
            "only Backtest.run times its models. For other costs, pass a frame with a row per "
            "model."
        )
    data, measure = bt._data, one_measure(bt._data, metric)
    board, title = (
        ranking.leaderboard(data, [measure], skill=False),
        with_unit(measure, data.roles.actual),
    )
    values = board[measure.name].cast(pl.Float64).to_numpy()
    if measure.is_two_sided:
        values, title = measure.distance(values), f"Distance from perfect in {title}"
    rows = board.select(MODEL, pl.Series(title, values)).join(bt.timings, MODEL, how="left")
    if models is not None:
        rows = rows.filter(pl.col(MODEL).is_in([data.model(n).name for n in as_list(models)]))
    is_score = measure.metric.better == "higher" and measure.average != "rank"
    return tradeoff(rows, "seconds", title, MODEL, higher_is_better=is_score)


def _labels(points: pl.DataFrame, across: WideAxis, up: WideAxis) -> pl.DataFrame:
    """Per point: a `label` that hits nothing, on which `side`, and how far its `rise` is."""
    width, height = WIDTH - 2 * _PADDING, _HEIGHT - 2 * _PADDING
    spots = [
        (across.share(cost) * width, (1 - up.share(value)) * height)
        for cost, value in points.select("cost", "value").rows()
    ]
    # Boxes as left, right and middle, in pixels. The dots come first.
    taken = [(x - 4, x + 4, y) for x, y in spots]
    placed: list[tuple[str | None, int, int]] = [(None, 1, 0)] * len(points)
    first = (
        points.with_row_index()
        .sort("best", descending=True, maintain_order=True)
        .head(_MOST_LABELS)
    )
    names = short_names(first["model"].fill_null("").to_list(), _LONGEST_LABEL)
    for row, name in zip(first["index"], names, strict=True):
        (x, y), length = spots[row], PIXELS_PER_CHARACTER * len(name)
        for distance, side, way in product(range(10, 130, 12), (1, -1), (-1, 1)):
            left, right = sorted([x + 7 * side, x + (7 + length) * side])
            middle = y + way * distance
            is_inside = left > -_PADDING and right < width + _PADDING and -30 < middle < height + 30
            if is_inside and not any(
                left < b and a < right and abs(middle - m) < 12 for a, b, m in taken
            ):
                placed[row] = (name, side, way * distance)
                taken.append((left, right, middle))
                break
    return pl.DataFrame(
        placed, {"label": pl.String, "side": pl.Int8, "rise": pl.Int16}, orient="row"
    )
