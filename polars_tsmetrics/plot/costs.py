"""What a model's quality costs."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import polars as pl

from .._expr.columns import Names, column, number, selected
from .._util.words import counted
from ._chart_data import (
    ArrowFrame,
    ChartData,
    MetricsArgument,
    is_backtest,
    require,
    require_numbers,
)
from ._drawing.colours import GREY, PALETTE
from ._drawing.encodings import HEIGHT, IN_INK, WIDTH, heading, layered, tip
from ._drawing.records import as_data
from ._drawing.short_names import short_names
from ._drawing.wide_axis import is_log, read_frame, wide_axis

if TYPE_CHECKING:
    from ..backtest.backtest import Backtest

_MOST_LABELS = 40
_MOST_DOTS = 2000
_PADDING = 36
_LONGEST_LABEL = 20
# The labels must find room on a phone, in a notebook and in a saved page.
_WIDTHS = np.array([290, WIDTH, 780])


def tradeoff(
    df: pl.DataFrame | pl.LazyFrame | ArrowFrame | Backtest[Any],
    cost: str | None = None,
    error: str | None = None,
    label: str | None = None,
    *,
    higher_is_better: bool = False,
    metric: MetricsArgument | None = None,
    models: Names = None,
) -> alt.LayerChart:
    """Draw cost against quality, and mark the models that nothing beats on both.

    Args:
        df: One row per model. Or a backtest that `Backtest.run` made, for its `timings`.
        cost: The column of costs, such as seconds or a Duration.
        error: The column of errors.
        label: The column that names a model.
        higher_is_better: Whether `error` is a score rather than an error.
        metric: For a backtest, in place of the others. By default its leaderboard's first.
        models: For a backtest: those to draw. By default all.

    Examples:
        >>> import polars_tsmetrics as tsm
        >>> runs = pl.DataFrame({"name": ["a", "b"], "seconds": [1, 9], "mase": [0.9, 0.8]})
        >>> type(tsm.plot.tradeoff(runs, "seconds", "mase", "name")).__name__
        'LayerChart'
    """
    if is_backtest(df):
        return _of_backtest(df, metric, models)
    if cost is None or error is None or label is None:
        raise TypeError(
            "with a frame, tradeoff needs cost=, error= and label=, each a column name."
        )
    frame, cost_title = read_frame(df, cost)
    given = frame.select(
        model=column(require(frame.columns, label, "label")).cast(pl.String).fill_null(""),
        cost=number(column(require_numbers(frame, cost, "cost"))),
        value=number(column(require_numbers(frame, error, "error"))),
    )
    loss = -pl.col("value") if higher_is_better else pl.col("value")
    points = given.filter(pl.col("cost").is_finite(), loss.is_finite()).sort("cost", loss, "model")
    # In order of cost, a model is unbeaten if it sets a record. So are its exact twins.
    points = points.with_columns(best=(loss < loss.cum_min().shift()).fill_null(True))
    points = points.with_columns(pl.col("best").any().over("cost", "value"))
    notes = [f"Towards the {'top' if higher_is_better else 'bottom'} left is better."]
    notes.append("Nothing beats a blue model on both cost and quality.")
    if len(points) < len(given):
        notes.append(
            f"Not drawn: {counted(len(given) - len(points), 'model')} without finite values."
        )
    if len(points) > _MOST_DOTS:
        every = -(-len(points) // _MOST_DOTS)
        notes.append(f"One in {every} of the beaten models is drawn.")
        points = points.filter(pl.col("best") | (pl.int_range(pl.len()) % every == 0))
    points = points.hstack(_labels(points))

    base = alt.Chart().encode(
        x=alt.X("cost:Q", **wide_axis(points["cost"], cost_title, _PADDING)),
        y=alt.Y("value:Q", **wide_axis(points["value"], error, _PADDING)),
        color=alt.ColorValue(GREY, condition={"test": "datum.best", "value": PALETTE[0]}),
        tooltip=["model:N", tip("cost", "Cost"), tip("value", "Value")],
    )
    front = base.transform_filter("datum.best")
    labelled = base.transform_filter("isValid(datum.label)")
    # A label that had to move away is tied to its dot.
    tie = labelled.transform_filter("abs(datum.rise) > 10").mark_rule(
        strokeWidth=0.6, x2Offset=alt.ExprRef("6 * datum.side"), y2Offset=alt.ExprRef("datum.rise")
    )
    text = labelled.mark_text(
        align=alt.ExprRef("datum.side > 0 ? 'left' : 'right'"),
        dx=alt.ExprRef("7 * datum.side"),
        dy=alt.ExprRef("datum.rise"),
    )
    layers = [
        front.mark_line(interpolate="step-after", strokeDash=[4, 3], strokeWidth=1).encode(
            color=alt.ColorValue(PALETTE[0])
        ),
        tie.encode(x2="cost:Q", y2="value:Q"),
        text.encode(text="label:N", color=IN_INK),
        base.mark_circle(size=90, opacity=1),
    ]
    title = heading("Cost against quality", notes)
    return layered(layers, as_data(points), title, HEIGHT)


def _of_backtest(
    bt: Backtest[Any], metric: MetricsArgument | None, models: Names
) -> alt.LayerChart:
    if bt.timings.is_empty():
        raise ValueError(
            "only Backtest.run times its models. For other costs, pass a frame with a row per "
            "model."
        )
    data = ChartData.of(bt)
    scores, higher_is_better = data.losses(metric)
    rows = scores.join(bt.timings, "model", how="left")
    if models is not None:
        rows = rows.filter(
            pl.col("model").is_in([data.model(n).name for n in selected(models, data.models)])
        )
    return tradeoff(rows, "seconds", scores.columns[1], "model", higher_is_better=higher_is_better)


def _labels(points: pl.DataFrame) -> pl.DataFrame:
    """Each point's `label`, the `side` on which that hits least, and its `rise` in pixels."""
    xs = _PADDING + np.outer(_shares(points["cost"]), _WIDTHS - 2 * _PADDING)
    ys = _PADDING + (1 - _shares(points["value"])) * (HEIGHT - 2 * _PADDING)
    # Each box has a left and a right edge at each width, and a middle. The dots come first.
    lefts = xs - 4
    rights = xs + 4
    middles = ys.to_numpy()
    places: list[tuple[str | None, int, int]] = [(None, 1, 0)] * len(points)
    first = (
        points.with_row_index()
        .sort("best", descending=True, maintain_order=True)
        .head(_MOST_LABELS)
    )
    for row, name in zip(
        first["index"], short_names(first["model"].to_list(), _LONGEST_LABEL), strict=True
    ):
        options = []
        for distance, side, way in product(range(10, HEIGHT, 13), (1, -1), (-1, 1)):
            left, right = np.sort([xs[row] + reach * side for reach in (7, 7 + 6.4 * len(name))], 0)
            middle = ys[row] + way * distance
            is_outside = left[0] < 0 or right[0] > _WIDTHS[0] or not 6 < middle < HEIGHT - 6
            overlaps = ((left < rights) & (lefts < right)).any(axis=1)
            hits = (overlaps & (np.abs(middle - middles) < 12)).any()
            options.append((is_outside, hits, distance, -side, way, (left, right, middle)))
            if not (is_outside or hits):
                break
        *_, distance, against, way, (left, right, middle) = min(options)
        places[row] = (name, -against, way * distance)
        lefts = np.vstack([lefts, left])
        rights = np.vstack([rights, right])
        middles = np.append(middles, middle)
    return pl.DataFrame(
        places, {"label": pl.String, "side": pl.Int8, "rise": pl.Int16}, orient="row"
    )


def _shares(values: pl.Series) -> pl.Series:
    """How far along its axis each value lies, from 0 to 1."""
    at = pl.first().log() if is_log(values) else pl.first()
    return (
        values.to_frame()
        .select(((at - at.min()) / (at.max() - at.min())).fill_nan(0.5))
        .to_series()
    )
