"""Cutting forecasts into the sequences that a chart offers: per series, a horizon or a cutoff."""

from collections.abc import Collection
from dataclasses import dataclass

import altair as alt
import polars as pl

from ..._calendar.columns import ID, TIME
from ..._data.at_cutoff import with_earlier_actuals
from ..._data.columns import AHEAD, CUTOFF, HORIZON, LAST_KNOWN, Y
from ..._data.forecasts import Forecasts
from ..._expr.columns import as_list, number, over
from ..._expr.words import counted, time_text
from ...namespace import actual
from . import style
from .budget import Budget, Demand
from .content import ChartContent
from .lines import Choices
from .packing import SEQUENCE, STEP, Room

_VIEW, _ORDER = "__tsm_view", "__tsm_order"
_ALL, _ONE_HORIZON, _ONE_CUTOFF = range(3)


@dataclass(frozen=True)
class Sequences:
    rows: pl.DataFrame
    """With `SEQUENCE`, `TIME` and `STEP`, in that order."""
    past: pl.DataFrame
    """`SEQUENCE`, `TIME`, `STEP` and `Y` of the actuals that lead up to each sequence."""
    choices: Choices
    room: Room
    notes: list[str]

    def each(self, expr: pl.Expr) -> pl.Expr:
        """The expression within each sequence, so that no window or streak crosses into another."""
        return over(expr, [SEQUENCE] if len(self.choices.labels) > 1 else [])

    def summarise(self, **columns: pl.Expr) -> pl.DataFrame:
        return self.rows.lazy().group_by(SEQUENCE).agg(**columns).sort(SEQUENCE).collect()


@dataclass(frozen=True)
class _Views:
    """One way of cutting the rows, with a name for each cut by its `_ORDER`."""

    rows: pl.DataFrame
    names: dict[int, str]
    note: str = ""


def cut(
    content: ChartContent,
    demand: Demand,
    reads: Collection[str],
    worst_first: pl.Series | None = None,
    *,
    latest_first: bool = False,
) -> Sequences:
    """`worst_first` gives the `ID`s of the series, in the order to offer them."""
    data, budget = content.data, Budget(content.data, demand)
    ids, notes = data.folds.table[ID].unique().sort(), []
    if worst_first is not None:
        ids = budget.fitting(worst_first)
    elif not budget.holds_all_series:
        fitting = budget.fitting(_by_relative_error(content))
        ids = fitting if len(fitting) < len(ids) else ids
    if len(ids) < data.n_series:
        which = " with the largest errors for their size" * (worst_first is None)
        notes.append(f"Offered: the {len(ids):,} of {data.n_series:,} series{which}.")

    rows, views = _rows_of(data, ids, reads), {}
    if not data.folds.overlap:
        views[_ALL] = _Views(
            rows.with_columns(pl.lit(0, pl.Int64).alias(_ORDER)), {0: "all forecasts"}
        )
    if data.folds.overlap or (demand.offers_cutoffs and budget.holds_twice(len(rows))):
        views[_ONE_HORIZON] = _by_horizon(rows, budget.most_horizons(ids))
    if demand.offers_cutoffs:
        taken = sum(len(view.rows) for view in views.values())
        views[_ONE_CUTOFF] = _by_cutoff(rows, budget.most_cutoffs(ids, taken))

    keys = [ID, _VIEW, _ORDER]
    parts = (
        view.rows.with_columns(pl.lit(kind, pl.Int8).alias(_VIEW)) for kind, view in views.items()
    )
    sequences = (
        pl.concat(parts).sort(*keys, TIME).with_columns(pl.struct(keys).rle_id().alias(SEQUENCE))
    )
    index = sequences.group_by(SEQUENCE, maintain_order=True).agg(pl.first(*keys, STEP), pl.len())
    names = {
        (kind, order): name for kind, view in views.items() for order, name in view.names.items()
    }
    return Sequences(
        sequences,
        _leading_up(data, rows, index, budget.past),
        _choices(data, index, ids, names, latest_first=latest_first),
        budget.room(index["len"]),
        [*notes, *(view.note for view in views.values())],
    )


def _rows_of(data: Forecasts, ids: pl.Series, reads: Collection[str]) -> pl.DataFrame:
    time = pl.col(data.roles.time)
    names = as_list([ID, data.roles.actual, data.roles.time, *reads])
    names = as_list(names + [CUTOFF, AHEAD, HORIZON] * (not data.folds.one_per_series))
    if len(ids) < data.n_series:
        data = data.only(ids)
    if LAST_KNOWN in names and data.history is None:
        data = with_earlier_actuals(data)
    step = data.calendar.position(time).alias(STEP)
    return data.read(names).with_columns(time.cast(data.calendar.dtype).alias(TIME), step)


def _some(options: pl.Series, most: int | None, noun: str) -> tuple[pl.Series, str]:
    """Evenly spread, from the first on."""
    offered = options.gather_every(max(-(-len(options) // (most or len(options))), 1))
    note = f"{len(offered):,} of {counted(len(options), noun)} are offered."
    return offered, note * (len(offered) < len(options))


def _by_horizon(rows: pl.DataFrame, most: int | None) -> _Views:
    """By the frame's own horizon, if that tells repeated times apart."""
    own = rows[HORIZON]
    is_usable = own.dtype.is_integer() and not own.has_nulls()
    tells_apart = is_usable and rows.n_unique([ID, HORIZON, TIME]) == len(rows)
    rows = rows.with_columns(pl.col(HORIZON if tells_apart else AHEAD).cast(pl.Int64).alias(_ORDER))
    steps, note = _some(rows[_ORDER].unique().sort(), most, "horizon")
    rows = rows.filter(pl.col(_ORDER).is_in(steps.implode()))
    # Of two forecasts that count as equally far ahead, the later stands.
    rows = rows.sort(CUTOFF).unique([ID, _ORDER, TIME], keep="last")
    names = {h: f"{counted(h, 'step')} ahead" if h > 0 else f"horizon {h}" for h in steps}
    return _Views(rows, names, note)


def _by_cutoff(rows: pl.DataFrame, most: int) -> _Views:
    cutoffs, note = _some(rows[CUTOFF].drop_nulls().unique().sort(descending=True), most, "cutoff")
    place = pl.col(CUTOFF).replace_strict(
        cutoffs, pl.int_range(len(cutoffs), eager=True), default=None
    )
    rows = (
        rows.with_columns(place.alias(_ORDER))
        .drop_nulls(_ORDER)
        .unique([ID, _ORDER, TIME], keep="last")
    )
    return _Views(rows, {i: f"cutoff {time_text(at)}" for i, at in enumerate(cutoffs)}, note)


def _by_relative_error(content: ChartContent) -> pl.Series:
    data, y = content.data, actual(content.data.roles.actual)
    forecasts = [name for model in content.models if (name := data.models[model].forecast)]
    errors = {f"{i}": y.wape(name) for i, name in enumerate(forecasts)}
    table = (
        data.read([ID, data.roles.actual, *forecasts]).lazy().group_by(ID).agg(**errors).collect()
    )
    return table.sort(pl.mean_horizontal(*errors), ID, descending=[True, False], nulls_last=True)[
        ID
    ]


def _leading_up(
    data: Forecasts, rows: pl.DataFrame, index: pl.DataFrame, lead: int
) -> pl.DataFrame:
    """The actuals of the `lead` steps before each sequence, from the history or other folds."""
    actuals = rows.select(ID, TIME, STEP, number(data.roles.actual).alias(Y))
    if not lead:
        return actuals.clear().select(pl.lit(0, pl.UInt32).alias(SEQUENCE), TIME, STEP, Y)
    if data.history is not None:
        history = data.history.only(index[ID]).read([TIME, Y])
        step = data.calendar.position(pl.col(TIME)).alias(STEP)
        actuals = pl.concat([history.select(ID, TIME, step, number(Y)), actuals])
    # Blocks of a sum lie their own length apart.
    stride = (data.summed and data.summed.block) or 1
    steps = pl.int_ranges(pl.col(STEP) - lead * stride, STEP, stride).alias(STEP)
    wanted = index.select(SEQUENCE, ID, steps).explode(STEP)
    actuals = actuals.drop_nulls(Y).unique([ID, STEP], keep="first")
    past = wanted.join(actuals, [ID, STEP], how="left", maintain_order="left")
    if data.gaps == "zero":
        zero = pl.when(pl.col(Y).cum_count().over(SEQUENCE) > 0).then(0.0)
        past = past.with_columns(
            pl.coalesce(Y, zero), pl.coalesce(TIME, data.calendar.time_at(pl.col(STEP)))
        )
    return past.drop_nulls(Y).select(SEQUENCE, TIME, STEP, Y)


def series_labels(data: Forecasts, ids: pl.Series) -> pl.Series:
    """Ids as text: as numbers, JavaScript would merge those above 2^53."""
    label = pl.concat_str(pl.col(data.roles.series).cast(pl.String), separator=" / ")
    # "a / b" with "c", and "a" with "b / c", must stay two series.
    numbered = pl.format("{} ({})", label, pl.col(ID) + 1)
    labels = data.series[ids].select(pl.when(label.is_duplicated()).then(numbered).otherwise(label))
    return labels.to_series()


def _choices(
    data: Forecasts,
    index: pl.DataFrame,
    ids: pl.Series,
    names: dict[tuple[int, int], str],
    *,
    latest_first: bool,
) -> Choices:
    options: dict[str, list[str]] = {}
    labels = index.select(SEQUENCE)
    if data.roles.series:
        options["series"] = series_labels(data, ids).to_list()
        labels = labels.with_columns(series=index[ID].replace_strict(ids, options["series"]))
    views = pl.Series([names[key] for key in index.select(_VIEW, _ORDER).rows()])
    first = {name: choices[0] for name, choices in options.items()}
    if len(names) > 1:
        options["view"], labels = list(names.values()), labels.with_columns(view=views)
        own = index.with_columns(name=views).filter(pl.col(ID) == ids[0])
        paths = own.filter(pl.col(_VIEW) == _ONE_CUTOFF, latest_first)
        # The last cutoffs often run out of targets, and show next to nothing.
        paths = paths.filter(pl.col("len") >= pl.median("len"))
        first["view"] = [*paths["name"], *own["name"]][0]
    titles = {"series": "Series ", "view": "Show "}
    dropdowns = {
        name: alt.param(
            style.unique_name(name),
            value=first[name],
            bind=alt.binding_select(options=list(choices), name=titles[name])
            if len(choices) > 1
            else alt.Undefined,
        )
        for name, choices in options.items()
    }
    return Choices(labels, dropdowns, first)
