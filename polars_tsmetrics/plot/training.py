"""Training runs: how fast they converge."""

from collections.abc import Sequence

import altair as alt
import polars as pl

from .._calendar.columns import TIME
from .._expr.columns import as_list, column, number, over
from .._expr.windows.base import row_index
from .._expr.words import counted
from .._ingest.frames import (
    ArrowFrame,
    Frame,
    require,
    require_numbers,
    require_rows,
    require_times,
    to_polars,
)
from .._ingest.sorting import Keys, RepeatedKeyError, sort_rows
from ..namespace import actual
from ._drawing import style
from ._drawing.colours import PALETTE, colours
from ._drawing.lines import DOTS_UP_TO, in_view, is_alone, zoom
from ._drawing.thinning import rows_to_keep
from ._drawing.time_axis import TimeAxis
from ._drawing.wide_axis import WideAxis, in_seconds

_RUN = "__tsm_run"
_DASHES = ([1, 0], [6, 4], [2, 3], [9, 3, 2, 3])
_ALL_POINTS, _HEIGHT = 12_000, 320


def convergence(
    df: Frame | ArrowFrame,
    curves: str | Sequence[str],
    step: str | None = None,
    run: str | None = None,
    *,
    higher_is_better: bool = False,
) -> alt.LayerChart:
    """Training and test curves, with the best step of each marked.

    Args:
        df: One row per step, and per run if there are several.
        curves: The columns of losses or scores.
        step: The column of epochs or elapsed time. By default, the row number within a run.
        run: The column that names a run.
        higher_is_better: Whether the curves are scores rather than losses.
    """
    frame = require_rows(to_polars(df, "the frame").lazy(), "the frame")
    names = [require_numbers(frame, name, "curve") for name in as_list(curves)]
    if not 0 < len(names) <= (most := len(_DASHES if run else PALETTE)):
        raise ValueError(f"name 1 to {most} curves to draw, got {len(names)}.")
    keys = [require(frame.collect_schema(), name, "run") for name in as_list(run)]
    steps, step_title = over(row_index(), keys) + 1, "step"
    if step is not None:
        frame, step_title = in_seconds(frame, step)
        steps = pl.col(require_times(frame, step, "step"))
        try:
            sort_rows(
                frame.select(*keys, step).collect(),
                Keys(keys, None, step, frame.collect_schema()[step], "the frame"),
            )
        except RepeatedKeyError as error:
            raise ValueError(f"{error} Name the column that tells runs apart with run=.") from None
    label = pl.col(run).cast(pl.String).fill_null("null") if run else pl.lit("")
    rows = frame.with_columns(steps.alias(TIME), label.alias(_RUN))
    runs = rows.select(pl.col(_RUN).unique(maintain_order=True)).collect().to_series().to_list()
    shown = runs[: len(PALETTE)]
    rows = rows.filter(pl.col(_RUN).is_in(shown)).sort(_RUN, TIME)

    curves_of = {f"{i}": number(column(name)) for i, name in enumerate(names)}
    table = rows.select(_RUN, TIME, **curves_of).collect()
    time, most = TimeAxis.of(step_title, table[TIME]), _ALL_POINTS // (len(shown) * len(names))
    points = pl.concat(
        _points(part, field, time, most, higher_is_better).with_columns(curve=pl.lit(name))
        for part in table.partition_by(_RUN)
        for field, name in zip(curves_of, names, strict=True)
    )

    legend = style.Legend(colours(shown if run else names), "run" if run else "curve")
    base = (
        alt.Chart()
        .transform_calculate(time=time.text("datum.x"))
        .encode(
            x=time.x(),
            y=WideAxis.of(points["value"], ", ".join(names)).y(),
            color=legend.colour,
            opacity=legend.opacity(),
        )
    )
    tips = [
        style.text_tip("curve"),
        style.text_tip("time", "Step"),
        style.number_tip("value", "Value"),
    ]
    marks = base.encode(tooltip=[style.text_tip("run"), *tips] if run else tips)
    line = base.mark_line(size=1.6, strokeJoin="round", clip=True)
    if run and len(names) > 1:
        dashes = alt.Scale(domain=names, range=list(_DASHES[: len(names)]))
        guide = style.legend(symbolType="stroke", symbolStrokeColor=style.INK)
        line = line.encode(strokeDash=alt.StrokeDash("curve:N", scale=dashes, legend=guide))
    has_dot = f"datum.seen <= {DOTS_UP_TO} || {is_alone(repr('value'))} ? 1 : 0"
    dots = marks.mark_circle(size=36, clip=True, fillOpacity=alt.ExprRef(has_dot))
    best = marks.transform_filter("datum.best").mark_point(
        shape="diamond", filled=True, size=130, stroke="white", strokeWidth=1, clip=True
    )
    notes = ["A diamond marks the best step of each curve."]
    if len(points) < (total := sum(table[field].count() for field in curves_of)):
        notes.append(f"Thinned to {len(points):,} of {total:,} points, keeping highs and lows.")
    if infinite := sum(int(table[field].is_infinite().sum()) for field in curves_of):
        notes.append(f"Not drawn: {counted(infinite, 'infinite value')}.")
    if len(shown) < len(runs):
        notes.append(f"The first {len(shown)} of {len(runs)} runs.")
    title = style.heading("Convergence", notes)
    zoomed = zoom()
    chart = style.layered([line, dots, best], points, title, [legend.pick, zoomed], _HEIGHT)
    return chart.properties(transform=in_view(zoomed, ["run", "curve"]))


def _points(
    run: pl.DataFrame, field: str, time: TimeAxis, most: int, higher_is_better: bool
) -> pl.DataFrame:
    best = actual(field).best_step(at=TIME, higher_is_better=higher_is_better)
    value = pl.when(pl.col(field).is_finite()).then(field)
    # A loss that is logged only now and then is one line. One that diverges breaks it.
    points = run.drop_nulls(field).select(
        run=_RUN,
        x=time.at(pl.col(TIME)),
        value=value,
        best=(pl.col(TIME) == best).cast(pl.Int8),
    )
    return (
        points
        if len(points) <= most
        else points[rows_to_keep([points["value"].to_numpy()], [], most)]
    )
