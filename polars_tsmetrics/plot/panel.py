"""Picks the series, horizon steps and models of a forecast frame that one chart can hold."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import altair as alt
import polars as pl

from .._windows.base import row_index
from ..backtest.forecasts import REPEATED_TIMES
from ..backtest.keys import check_keys, require_rows
from ..backtest.layout import HORIZON, Layout, as_list, column, over, require, to_lazy
from ..backtest.times import with_horizon, without_horizon
from ..namespace import Metrics, actual
from . import style
from .lines import MOST_POINTS, TIME, Lines, TimeAxis, zoom

Frame = pl.DataFrame | pl.LazyFrame
SERIES_KEY, STEP_KEY = "__tsm_series", "__tsm_step"
_FIELDS = {SERIES_KEY: "series", STEP_KEY: "step"}
_MOST_SERIES = 50
_FEWEST_POINTS = 300
_MOST_BYTES = 1_800_000
_BYTES_PER_POINT = 125


@dataclass(frozen=True)
class Panel:
    """Rows sorted into sequences: one per series and, where cutoffs overlap, per horizon step."""

    rows: pl.LazyFrame
    layout: Layout
    colours: dict[str, str]
    choices: dict[str, list[str] | list[int]]
    longest: int
    most_points: int
    notes: list[str]

    @property
    def models(self) -> list[str]:
        return list(self.colours)

    @property
    def keys(self) -> list[str]:
        return list(self.choices)

    @property
    def y(self) -> Metrics:
        return actual(self.layout.actual)

    def each(self, expr: pl.Expr) -> pl.Expr:
        """The expression within each sequence, so that no window or streak crosses into another."""
        return over(expr, [key for key, options in self.choices.items() if len(options) > 1])

    def lines(self, lines: Mapping[str, Mapping[str, pl.Expr]]) -> Lines:
        name = self.layout.time
        time = TimeAxis(name or "row", self.layout.schema[name] if name else pl.Int64())
        drawn = Lines.of(self.rows, self.keys, time, lines, self.most_points)
        return replace(drawn, points=self.with_field_names(drawn.points))

    def summarise(self, scores: Mapping[str, pl.Expr]) -> pl.DataFrame:
        """One `value` per sequence and `model`."""
        keys = self.keys
        tables = [
            (self.rows.group_by(keys).agg(value=score) if keys else self.rows.select(value=score))
            .with_columns(model=pl.lit(model))
            .sort("model", *keys)
            for model, score in scores.items()
        ]
        return self.with_field_names(pl.concat(tables).collect())

    def with_field_names(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.rename(_FIELDS, strict=False)

    def dropdowns(self) -> dict[str, alt.Parameter]:
        labels = {SERIES_KEY: "Series ", STEP_KEY: "Steps ahead "}
        return {
            _FIELDS[key]: alt.param(
                value=options[0],
                bind=alt.binding_select(options=list(options), name=labels[key])
                if len(options) > 1
                else alt.Undefined,
            )
            for key, options in self.choices.items()
        }

    def params(self, legend: style.Legend) -> list[alt.Parameter]:
        """What a chart over time listens to: the legend, a new zoom and the dropdowns."""
        return [legend.pick, zoom(), *self.dropdowns().values()]

    def chosen(self, rows: pl.DataFrame | None = None) -> alt.Chart:
        """A chart of the sequence that the dropdowns point at."""
        chart = alt.Chart(alt.Undefined if rows is None else style.data(rows))
        for field, dropdown in self.dropdowns().items():
            chart = chart.transform_filter(f"datum.{field} === {dropdown.name}")
        return chart

    def heading(self, text: str, notes: Sequence[str]) -> alt.Title:
        """A title that names the chosen sequence, since a picture has no dropdown."""
        joins = {"series": "': '", "step": "', step '"}
        parts = [
            f"{joins[field]} + {dropdown.name}" for field, dropdown in self.dropdowns().items()
        ]
        title = alt.ExprRef(" + ".join([json.dumps(text), *parts])) if parts else text
        return style.heading(title, [*notes, *self.notes])


def read_panel(
    frame: Frame,
    forecast: str | Sequence[str],
    roles: tuple[str, str | None, str | Sequence[str] | None, str | None],
    lines_per_model: int,
    reads: Iterable[str] = (),
) -> Panel:
    """Check a caller's frame, and choose what to draw of it, with the further columns `reads`."""
    rows = to_lazy(frame, "the frame")
    layout = Layout.of(rows, *roles)
    models = [layout.check_model(rows, name) for name in as_list(forecast)]
    if not models:
        raise ValueError('name the forecast to draw, as in "yhat" or ["model_a", "model_b"].')
    reads = [require(layout.schema, name, "input") for name in reads]
    shown = models[: len(style.PALETTE)]
    notes = [f"The first {len(shown)} of {len(models)} models."] if shown != models else []

    if layout.time is None:
        require_rows(rows, "the frame")
        layout = replace(layout, cutoff=None)
    else:
        by_step = layout.cutoff is None and HORIZON in layout.schema
        keys = [*layout.series, HORIZON] if by_step else layout.fold
        check_keys(rows, keys, layout.time, "the frame", REPEATED_TIMES)

    ranked = None
    if layout.series:
        error = actual(layout.actual).mae(column(shown[0])).alias("__tsm_error")
        errors = rows.group_by(layout.series).agg(error).sort(layout.series).collect()
        ranked = errors.sort("__tsm_error", descending=True, nulls_last=True, maintain_order=True)
    panel = choose(
        rows, layout, style.colours(shown, layout.models()), ranked, lines_per_model, reads
    )
    return replace(panel, notes=[*panel.notes, *notes])


def choose(
    rows: pl.LazyFrame,
    layout: Layout,
    colours: dict[str, str],
    ranked: pl.DataFrame | None,
    lines_per_model: int,
    reads: Iterable[str],
    *,
    worst_first: bool = False,
    most_bytes: int = _MOST_BYTES,
) -> Panel:
    """Take as many of the `ranked` series, and of their horizon steps, as fit in the page."""
    choices: dict[str, list[str] | list[int]] = {}
    time = pl.col(layout.time) if layout.time else over(row_index(), layout.series) + 1
    rows = rows.with_columns(time.alias(TIME))
    labels: list[str] = []
    if ranked is not None:
        candidates = ranked.head(_MOST_SERIES).select(
            *layout.series, series_label(layout).alias(SERIES_KEY)
        )
        choices[SERIES_KEY] = labels = candidates[SERIES_KEY].to_list()
        coded = candidates.cast({SERIES_KEY: pl.Enum(labels)}).lazy()
        rows = rows.join(coded, layout.series, nulls_equal=True, maintain_order="left")
    if _times_repeat(rows, layout, list(choices)):
        rows = _with_steps(rows, layout, list(choices))
        choices[STEP_KEY] = (
            rows.select(pl.col(STEP_KEY).unique().sort()).collect().to_series().to_list()
        )

    sizes = rows.group_by(list(choices)).len() if choices else rows.select(pl.len())
    longest = int(sizes.select(pl.col("len").max()).collect().item())
    bands = sum(bool(layout.intervals(model)) for model in colours)
    point_bytes = _BYTES_PER_POINT + max(map(len, labels), default=0) + max(map(len, colours))
    # How many points each line may have, over all of its sequences.
    room = most_bytes // point_bytes // (1 + lines_per_model * len(colours) + bands)
    sequences, notes = max(room // min(longest, _FEWEST_POINTS), 1), []

    if STEP_KEY in choices:
        steps = choices[STEP_KEY]
        choices[STEP_KEY] = kept = steps[:: -(-len(steps) // sequences)]
        notes.append("Cutoffs overlap, so one horizon step is drawn at a time.")
        if len(kept) < len(steps):
            notes.append(f"{len(kept)} of {len(steps)} steps are offered.")
        sequences, room = sequences // len(kept), room // len(kept)
    if ranked is not None:
        labels = labels[:sequences]
        if len(labels) < len(ranked):
            notes.append(f"The {len(labels)} of {len(ranked):,} series with the largest errors.")
        elif not worst_first:
            labels = candidates.sort(layout.series)[SERIES_KEY].to_list()
        choices[SERIES_KEY], room = labels, room // len(labels)

    rows = rows.filter(True, *(pl.col(key).is_in(options) for key, options in choices.items()))
    ends = [end for model in colours for pair in layout.intervals(model).values() for end in pair]
    drawn = as_list([layout.actual, *as_list(layout.time), *colours, *ends, *reads])
    rows = rows.select(*choices, TIME, *map(column, drawn))
    ordered = rows.collect().sort(*choices, TIME).lazy()
    return Panel(ordered, layout, colours, choices, longest, min(room, MOST_POINTS), notes)


def series_label(layout: Layout) -> pl.Expr:
    """Ids as text: as numbers, JavaScript would merge those above 2^53."""
    parts = [pl.col(name).cast(pl.String).fill_null("null") for name in layout.series]
    label = pl.concat_str(parts, separator=" / ")
    # "a / b" with "c", and "a" with "b / c", must stay two series.
    return (
        pl.when(label.is_duplicated())
        .then(pl.format("{} ({})", label, row_index() + 1))
        .otherwise(label)
    )


def _times_repeat(rows: pl.LazyFrame, layout: Layout, keys: list[str]) -> bool:
    if layout.time is None or (layout.cutoff is None and HORIZON not in layout.schema):
        return False
    return bool(rows.select(pl.struct(*keys, TIME).n_unique() < pl.len()).collect().item())


def _with_steps(rows: pl.LazyFrame, layout: Layout, keys: list[str]) -> pl.LazyFrame:
    """Add the frame's own horizon if it tells repeated times apart, or else count the steps."""
    if HORIZON in layout.schema:
        is_integer = layout.schema[HORIZON].is_integer()
        step = pl.col(HORIZON) if is_integer else pl.col(HORIZON).cast(pl.String)
        if layout.schema[HORIZON] == pl.Duration:
            step = pl.col(HORIZON).dt.to_string("polars")
        own = rows.with_columns(step.alias(STEP_KEY))
        has_nulls = own.select(pl.col(STEP_KEY).has_nulls()).collect().item()
        if not has_nulls and not _times_repeat(own, layout, [*keys, STEP_KEY]):
            return own
    counted = with_horizon(*without_horizon(rows, layout)).rename({HORIZON: STEP_KEY})
    # A fold that lacks a row can count a step too few; the later cutoff has the right claim.
    return counted.sort(str(layout.cutoff)).unique([*keys, STEP_KEY, TIME], keep="last")
