"""Training runs: how fast they converge."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from .._expr.columns import as_list, column, number, over
from .._util.words import describe
from ..namespace import actual
from ._chart_data import ArrowFrame, require, require_numbers, require_times
from ._drawing.colours import MOST_LINES
from ._drawing.encodings import Legend, digest, heading, layered, tip
from ._drawing.lines import MOST_DOTS, Lines, is_alone
from ._drawing.records import as_data
from ._drawing.short_names import shown_as
from ._drawing.thinning import finite_only, infinite_note, rows_to_keep
from ._drawing.time_axis import TimeAxis
from ._drawing.wide_axis import read_frame, wide_axis

_MOST_POINTS = 12_000


def convergence(
    df: pl.DataFrame | pl.LazyFrame | ArrowFrame,
    curves: str | Sequence[str],
    step: str | None = None,
    run: str | None = None,
    *,
    higher_is_better: bool = False,
) -> alt.LayerChart:
    """Draw training and test curves, and mark the best step of each.

    Args:
        df: One row per step, and per run if there are several.
        curves: The columns of losses or scores.
        step: The column of epochs or elapsed time. By default, the row number within a run.
        run: The column that names a run.
        higher_is_better: Whether the curves are scores rather than losses.

    Examples:
        >>> import polars_tsmetrics as tsm
        >>> losses = pl.DataFrame({"train": [9, 5, 3], "test": [9, 6, 7]})
        >>> tsm.plot.convergence(losses, ["train", "test"]).title.text
        'Convergence'
    """
    frame, step_title = read_frame(df, step)
    names = [require_numbers(frame, name, "curve") for name in as_list(curves)]
    if not 0 < len(names) <= MOST_LINES:
        raise ValueError(f"name 1 to {MOST_LINES} curves to draw, got {len(names)}.")
    keys = [require(frame.columns, name, "run") for name in as_list(run)]
    steps = over(pl.int_range(pl.len()), keys) + 1
    if step is not None:
        steps = column(require_times(frame, step, "step"))
        repeated = frame.select(*keys, steps).filter(pl.struct(pl.all()).is_duplicated())
        if len(repeated):
            raise ValueError(
                f"the frame has more than one row at {describe(repeated)}. "
                "Name the column that tells runs apart with run=."
            )
    label = column(run).cast(pl.String).fill_null("null") if run else pl.lit("")
    runs = frame.with_columns(tsm_run=label, tsm_step=steps).partition_by("tsm_run")
    shown = runs[:MOST_LINES]
    whole = [_curve(own, name, higher_is_better) for own in shown for name in names]
    n_infinite = sum(int(curve["value"].is_infinite().sum()) for curve in whole)
    whole = [finite_only(curve, ["value"])[0] for curve in whole]
    most = _MOST_POINTS // len(whole)
    points = pl.concat(c[rows_to_keep(c.select("value"), c["step"], most)] for c in whole)

    notes = ["A diamond marks the best step of each curve.", infinite_note(n_infinite)]
    n_points = sum(map(len, whole))
    if len(points) < n_points:
        notes.append(f"Thinned to {len(points):,} of {n_points:,} points, keeping highs and lows.")
    if len(shown) < len(runs):
        notes.append(f"The first {len(shown)} of {len(runs)} runs.")
    title = heading("Convergence", notes)
    return _draw(points, title, step_title, ", ".join(names), "run" if run else "curve")


def _curve(run: pl.DataFrame, name: str, higher_is_better: bool) -> pl.DataFrame:
    """A loss that is logged only now and then is one line. One that diverges breaks it."""
    rows = run.select(
        run="tsm_run", curve=pl.lit(name), step="tsm_step", value=number(column(name))
    )
    best = actual("value").best_step(at="step", higher_is_better=higher_is_better)
    return rows.drop_nulls("value").sort("step").with_columns(best=pl.col("step") == best)


def _draw(
    points: pl.DataFrame, title: alt.Title, step_title: str, value_title: str, by: str
) -> alt.LayerChart:
    names = points[by].unique(maintain_order=True).to_list()
    key = digest(points.hash_rows().sum())
    legend = Legend(names, key, by)
    lines = Lines(TimeAxis(points["step"], step_title, key), legend, key)
    y = alt.Y("value:Q", **wide_axis(points["value"], value_title, 8))
    base = alt.Chart().encode(lines.time.x, y, legend.opacity)
    line = base.mark_line(clip=True).encode(legend.listed_stroke)
    tips: list[Any] = ["curve:N", alt.Tooltip("when:N", title="Step"), tip("value", "Value")]
    if by == "run":
        curves = alt.Scale(domain=list(map(shown_as, points["curve"].unique(maintain_order=True))))
        line = line.encode(strokeDash=alt.StrokeDash("curve:N", scale=curves, title=None))
        tips.insert(0, "run:N")
    # Among many points the dots are unseen, and only take the pointer.
    has_dot = f"datum.tsm_n <= {MOST_DOTS} || " + is_alone("'value'")
    marks = base.transform_calculate(when=lines.time.text).encode(legend.fill, tooltip=tips)
    dots = marks.mark_circle(clip=True, fillOpacity=alt.ExprRef(f"{has_dot} ? 1 : 0"))
    best = marks.transform_filter("datum.best").mark_point(
        shape="diamond", filled=True, size=130, clip=True
    )
    data = as_data(lines.time.prepare(points))
    chart = layered([line, best, dots], data, title, legend.height, legend.pick, lines.zoom)
    return chart.properties(transform=lines.in_view(["run", "curve"]))
