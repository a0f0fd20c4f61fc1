"""From a wide frame and what the caller says of it, to `Model`s."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from .._expr.arguments import unknown
from .._expr.columns import is_number
from .columns import HORIZON
from .frames import as_list, column, require, require_numbers
from .layouts import recognise
from .models import MEDIAN, Model
from .roles import Roles

ModelsArgument: TypeAlias = str | Model | Sequence[str | Model] | None

# Integer columns that backtesting loops and CSV exports leave behind.
_BOOKKEEPING = re.compile(
    r"|Unnamed: \d+|__index_level_\d+__|level_0|cutoff|fold|h|index|season_length|step|window"
)
_USUAL_FEATURES = ("weight", "weights")
# A CSV reader takes a column for text if so many of its first rows are empty.
_FIRST_LOOK, _ROWS_SNIFFED = 1000, 100
_NUMBER_OR_GAP = r"(?i)^\s*([-+]?[\d.,]*\d(e[-+]?\d+)?|#?n/?a|nan|null|none|-)?\s*$"


@dataclass(frozen=True)
class Lineup:
    models: dict[str, Model]
    """The models to score."""
    offered: list[str]
    """Every model that the frame holds."""
    set_aside: list[str]
    """The numeric columns that were taken for no model, though nobody said so."""


def read_wide(
    frame: pl.LazyFrame,
    roles: Roles,
    asked: ModelsArgument,
    baseline: str | None,
    taken: Collection[str | None],
    in_history: Collection[str],
) -> Lineup:
    schema = frame.collect_schema()
    used = {roles.actual, roles.time, *roles.fold, HORIZON}
    spare = {
        name: dtype
        for name, dtype in schema.items()
        if name not in used and not (_BOOKKEEPING.fullmatch(name) and dtype.is_integer())
    }
    given = [asked] if isinstance(asked, str | Model) else asked
    if isinstance(given, pl.Expr):
        raise TypeError("models takes names, got an expression. Pass df.select(...).columns.")
    claimed = {name for m in given or () if isinstance(m, Model) for name in m.columns}
    found = recognise({name: dtype for name, dtype in spare.items() if name not in claimed})
    chosen: list[str | Model] = list(given or ())
    if given is None:
        features = (*in_history, *_USUAL_FEATURES)
        free = [name for name, model in found.items() if model.point is None or name not in taken]
        chosen += [name for name in free if found[name].point not in features] or free
        for name in spare.keys() - {*taken, *in_history, ""}:
            _refuse_numbers_as_text(frame, name)
    models = _resolve(schema, found, chosen, baseline)
    for model in models.values():
        _check_columns(frame, model)
    unused = spare.keys() - {*taken, *(c for model in models.values() for c in model.columns)}
    aside = [name for name in spare if name in unused and is_number(schema[name])]
    return Lineup(models, as_list([*found, *models]), aside if given is None else [])


def choose(found: dict[str, Model], asked: ModelsArgument, baseline: str | None) -> Lineup:
    """Among models that are known already, by name."""
    given = [asked] if isinstance(asked, str | Model) else found if asked is None else asked
    names = [entry.name if isinstance(entry, Model) else entry for entry in given]
    return Lineup(_resolve(pl.Schema(), found, names, baseline), list(found), [])


def _resolve(
    schema: pl.Schema, found: dict[str, Model], chosen: Sequence[str | Model], baseline: str | None
) -> dict[str, Model]:
    models: dict[str, Model] = {}
    for entry in chosen:
        model = entry if isinstance(entry, Model) else _named(schema, found, entry)
        if models.setdefault(model.name, model) != model:
            raise ValueError(f"two models are named {model.name!r}. Give one a name=.")
    if baseline is not None and baseline not in models:
        model = _named(schema, found, baseline)
        # Called by its median's column, a model must not be scored twice.
        twins = [m.name for m in models.values() if m.point is None and m.forecast == baseline]
        models = {name: m for name, m in models.items() if name not in twins} | {baseline: model}
    if not models:
        raise ValueError(
            "the forecasts have no model column. Give each model a numeric column or, for a frame "
            "with a row per model, use Backtest.from_long(...)."
        )
    return models


def _named(schema: pl.Schema, found: dict[str, Model], name: str) -> Model:
    """A model by its name or, failing that, any column as a point forecast."""
    if name in found:
        return found[name]
    if name not in schema:
        raise ValueError(unknown("model", name, found))
    owners = (model for model in found.values() if model.quantiles.get(MEDIAN) == name)
    return Model(name, quantiles=next((model.quantiles for model in owners), None))


def _check_columns(frame: pl.LazyFrame, model: Model) -> None:
    schema = frame.collect_schema()
    for name in model.columns:
        dtype = schema[require(schema, name, "forecast")]
        is_list = isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric()
        if model.samples == [name] and not is_list:
            raise TypeError(
                f"samples column {name!r} has type {dtype}, but must hold a list of numbers per "
                "row. Name a List or Array column, or a column for each draw."
            )
        if model.samples != [name] and not is_number(dtype):
            require_numbers(frame, name, "model")


def _refuse_numbers_as_text(frame: pl.LazyFrame, name: str) -> None:
    """A model that a CSV reader left as text must not go missing unseen."""
    if frame.collect_schema()[name] != pl.String:
        return
    text = frame.select(column(name))
    values = text.drop_nulls().head(_FIRST_LOOK).collect().to_series()
    if values.str.contains(r"^\d+$").all():
        # Whole digits are more likely codes, unless the reader saw none of them.
        starts_empty = text.head(_ROWS_SNIFFED).collect().to_series().is_null().all()
        is_model = starts_empty and not values.str.contains(r"^0\d").any()
    else:
        mostly_decimals = values.str.contains(r"^-?\d+\.\d+$").sum() > len(values) / 2
        is_model = mostly_decimals or values.str.contains(_NUMBER_OR_GAP).all()
    if is_model:
        holds = "no values" if values.is_empty() else f"numbers such as {values[0]!r}"
        raise TypeError(
            f"column {name!r} has type String and holds {holds}. If it is a model, read it "
            "as numbers: pl.read_csv(..., null_values=..., infer_schema_length=None). "
            "If not, drop it or name the models with models=[...]."
        )
