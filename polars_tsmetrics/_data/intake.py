"""A caller's frames and settings in, one checked `Forecasts` out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NoReturn, get_args

import polars as pl

from .._expr.arguments import unknown
from .._expr.columns import IntoColumn, is_number, is_text, number, to_expr
from .._expr.view import Average
from .actuals import with_actuals
from .columns import FIRST, HORIZON, LAST
from .folds import Folds
from .forecasts import Forecasts
from .frames import Frame, is_pattern, like, require, require_numbers, without_blank_rows
from .given_history import GivenHistory
from .keys import NullKeyError, RepeatedKeyError, describe
from .known import MOST_ABSENT, Gaps, Known
from .long import LongColumns, widen
from .lookalikes import refuse_lookalikes
from .models import Model
from .readers import Lineup, ModelsArgument, choose, read_wide
from .roles import USUAL_CUTOFF, USUAL_SERIES, USUAL_TIME, Roles
from .seasons import read_seasons, season_column
from .timeline import place

RowChoice = Literal["common", "own"]


@dataclass(frozen=True, eq=False)
class Settings:
    """The arguments of `Backtest`, but for its frames."""

    season_length: int | str | None = None
    baseline: str | None = None
    models: ModelsArgument = None
    weight: str | None = None
    actual: str = "y"
    time: str = USUAL_TIME
    series: str | Sequence[str] | None = USUAL_SERIES
    cutoff: str | None = USUAL_CUTOFF
    issued: str | None = None
    every: str | int | None = None
    gaps: Gaps | None = None
    trim_zeros: bool = True
    reference: IntoColumn | None = None
    rows: RowChoice | None = None
    average: Average | None = None

    def __post_init__(self) -> None:
        for name, kind in {"gaps": Gaps, "rows": RowChoice, "average": Average}.items():
            if (choice := getattr(self, name)) not in (None, *get_args(kind)):
                raise ValueError(unknown(f"choice of {name}", choice, get_args(kind)))
        if self.weight is not None and self.average == "pooled":
            raise ValueError(
                'weight= is the importance of a series in a mean, and average="pooled" takes no '
                "mean. To weight the rows, as for an error in money, pass a function as the "
                f"metric: lambda y, f: y.weighted({self.weight!r}).wape(f)."
            )

    def roles(self, frame: pl.LazyFrame) -> Roles:
        return Roles.of(frame, self.actual, self.time, self.series, self.cutoff, self.issued)

    def inputs(self, schema: pl.Schema) -> list[str | None]:
        """The columns that have a role beside the actual and the keys."""
        reads = [] if self.reference is None else to_expr(self.reference).meta.root_names()
        reads = [require(schema, name, "reference") for name in reads]
        return [self.weight, season_column(self.season_length, schema), *reads]


def read_long(source: Frame, past: Frame | None, long: LongColumns, given: Settings) -> Forecasts:
    roles = given.roles(source.lazy())
    needed = [roles.actual, HORIZON, *given.inputs(source.collect_schema())]
    wide, found = widen(source, [*roles.fold, roles.time], long, needed)
    lineup = choose(found, given.models, given.baseline)
    return read_forecasts(like(source, wide.lazy()), past, given, lineup)


def read_forecasts(
    source: Frame, past: Frame | None, given: Settings, lineup: Lineup | None = None
) -> Forecasts:
    source = _events_as_numbers(source, given)
    past = None if past is None else _events_as_numbers(past, given)
    frame, schema, roles = source.lazy(), source.collect_schema(), given.roles(source.lazy())
    taken, has_actuals = given.inputs(schema), roles.actual in schema
    if has_actuals or (past is None and roles.run is None):
        require_numbers(frame, roles.actual, "actual")
    if given.weight is not None:
        _check_weights(frame, require_numbers(frame, given.weight, "weight"))
    folds, history = _place(source, past, roles, given)
    refuse_lookalikes(folds.source, roles, folds.series, history)
    if lineup is None:
        features = [] if past is None else past.collect_schema().names()
        lineup = read_wide(frame, roles, given.models, given.baseline, taken, features)
    if history is not None:
        folds = with_actuals(folds, history, zeros=given.gaps == "zero")
    elif not has_actuals:
        if folds.one_per_series:
            require(schema, roles.actual, "actual")
        # Revisions from one cutoff to the next need no actual.
        empty = pl.lit(None, pl.Float64).alias(roles.actual)
        folds = replace(folds, source=folds.source.with_columns(empty))
    folds, lineup = _with_plain_names(folds, lineup)
    seasons = read_seasons(given.season_length, folds, past)
    data = Forecasts(
        folds=folds,
        lineup=lineup,
        known=Known.of(history, folds, seasons, given.gaps, given.trim_zeros) if history else None,
        seasons=seasons,
        baseline=given.baseline,
        weight=given.weight,
        given_reference=given.reference,
        row_choice=given.rows,
        average=given.average,
        gaps=given.gaps,
        has_actual_column=has_actuals or history is not None,
    )
    data.check_models()
    _check_sales_table(data, took_actuals=not has_actuals)
    return data


def _check_sales_table(data: Forecasts, *, took_actuals: bool) -> None:
    """Scored only where something was sold, forecasts that are too high would win."""
    known, census, folds = data.known, data.census, data.folds
    if took_actuals and known and known.asks_about_gaps and census.n_actuals < folds.n_rows:
        raise ValueError(known.doubt)
    if data.fills_zeros and census.n_zeros == 0:
        position = data.calendar.position
        spans = folds.table.select(
            (position(pl.col(LAST)) - position(pl.col(FIRST)) + 1).sum()
        ).item()
        if known and known.absent > MOST_ABSENT and folds.n_rows < (1 - MOST_ABSENT) * spans:
            raise ValueError(
                "the forecasts lack many rows and have no actual of 0, as after an inner join to a "
                f"sales table. Keep every forecast and drop the column {data.roles.actual!r}: the "
                "history then gives the actuals, with their zeros."
            )


def _events_as_numbers(frame: Frame, given: Settings) -> Frame:
    is_event = frame.collect_schema().get(given.actual) == pl.Boolean
    return frame.with_columns(pl.col(given.actual).cast(pl.Int8)) if is_event else frame


def _place(
    source: Frame, past: Frame | None, roles: Roles, given: Settings
) -> tuple[Folds, GivenHistory | None]:
    try:
        try:
            return place(source, roles, past, given.every, given.gaps)
        except NullKeyError:
            # Only now: to find blank rows, every column must be read.
            source = like(source, without_blank_rows(source.lazy()))
            past = None if past is None else like(past, without_blank_rows(past.lazy()))
            return place(source, roles, past, given.every, given.gaps)
    except RepeatedKeyError as error:
        _point_to_long(source.lazy(), roles, error)


def _point_to_long(frame: pl.LazyFrame, roles: Roles, error: RepeatedKeyError) -> NoReturn:
    """Rows with one key that a text column tells apart are most likely a row per model."""
    if error.what == "the forecasts" and set(error.key.columns) <= set(frame.collect_schema()):
        alike = frame.join(error.key.lazy(), error.key.columns, how="semi").collect()
        varied = [values for values in alike if values.n_unique() > 1]
        texts = [values.name for values in varied if is_text(values.dtype)]
        numbers = [v.name for v in varied if is_number(v.dtype) and v.name != roles.actual]
        if texts:
            value = f", value={numbers[-1]!r}" if numbers else ""
            remedies = [
                "If it names models, use Backtest.from_long(forecasts, "
                f"model={texts[0]!r}{value}).",
                "If it names series, add it to series=.",
            ]
            # The rows of several models share their actual.
            order = -1 if any(values.name == roles.actual for values in varied) else 1
            raise ValueError(
                f"more than one row of the forecasts has {describe(error.key)}, and {texts[0]!r} "
                f"tells them apart. {' '.join(remedies[::order])}"
            ) from None
    raise ValueError(*error.args) from None


def _with_plain_names(folds: Folds, lineup: Lineup) -> tuple[Folds, Lineup]:
    """Rename the model columns that Polars would read as patterns, such as "*"."""
    columns = [name for model in lineup.models.values() for name in model.columns]
    plain = {name: f"__tsm_named {name}" for name in columns if is_pattern(name)}
    if not plain:
        return folds, lineup
    models = {
        name: Model(
            None if model.point is None else plain.get(model.point, model.point),
            name=name,
            quantiles={q: plain.get(column, column) for q, column in model.quantiles.items()},
            samples=[plain.get(column, column) for column in model.samples],
        )
        for name, model in lineup.models.items()
    }
    return replace(folds, source=folds.source.rename(plain)), replace(lineup, models=models)


def _check_weights(frame: pl.LazyFrame, weight: str) -> None:
    value = number(weight)
    bad = frame.select(weight).filter((value < 0) | value.is_infinite()).head(1).collect()
    if not bad.is_empty():
        raise ValueError(
            f"weights must be finite and 0 or more, but a row has {describe(bad)}. "
            "Correct it, or use .clip(0) to leave such series out."
        )
