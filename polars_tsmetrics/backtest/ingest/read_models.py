"""From a wide frame and what the caller says of it, to `Model`s."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from ..._expr.columns import as_list, is_number, is_pattern, selected
from ..._util.arguments import unknown
from ..column_names import CUTOFF_NAME, HORIZON, KNOWN_NAME, PATTERN_PREFIX
from ..data.forecasts import Forecasts
from ..data.models import MEDIAN, Model, free_name
from .frame_checks import require, require_numbers
from .layouts import recognise
from .settings import ModelsArgument

# Integer columns that backtesting loops and CSV exports leave behind.
_BOOKKEEPING = re.compile(
    r"|Unnamed: \d+|__index_level_\d+__|level_0|index|"
    r"cutoff|known_until|fold|h|horizon_|season_length|step|window"
)
_USUAL_FEATURES = ("weight", "weights")
# A CSV reader takes a column for text if this many of its first rows are empty.
_FIRST_LOOK, _ROWS_SNIFFED = 1000, 100
_AMOUNT = r"^[^\w]{0,3}\d[\d.,' ]*[^\w]{0,3}$"
_NUMBER_OR_GAP = r"(?i)^\s*([-+]?[\d.,]*\d(e[-+]?\d+)?|#?n/?a|nan|null|none|-)?\s*$"


def with_found_models(data: Forecasts, asked: ModelsArgument, taken: Collection[str]) -> Forecasts:
    """Find the models from the columns' names. The columns in `taken` have a role already."""
    if data.all_models:
        entries = as_entries(asked, data.all_models) or data.all_models
        return with_chosen_models(data, [m.name if isinstance(m, Model) else m for m in entries])
    spare = spare_columns(data, data.rows.schema)
    listed = None if isinstance(asked, pl.Expr) else as_entries(asked, ())
    claimed = {name for m in listed or () if isinstance(m, Model) for name in m.columns}
    taken = {*taken, *as_list(data.options.weight), *as_list(data.roles.season)}
    features = dict.fromkeys(_USUAL_FEATURES, "its name says that it holds weights")
    if data.history is not None:
        features |= dict.fromkeys(data.history.rows.schema, "the history has it too")
    found = recognise(
        {name: dtype for name, dtype in spare.items() if name not in claimed}, {*taken, *features}
    )
    if (given := as_entries(asked, [name for name in found if name not in taken])) is not None:
        return with_chosen_models(replace(data, all_models=found), given)
    amounts: dict[str, str] = {}
    for name, dtype in spare.items():
        if dtype == pl.String and name and name not in (*taken, *features):
            refuse_numbers_as_text(text := data.rows.get_column(name))
            amounts |= (
                {name: "it holds numbers as text; cast it if it is a model"}
                if _holds_amounts(text)
                else {}
            )
    free = [name for name, model in found.items() if model.point is None or name not in taken]
    chosen = [name for name in free if name not in features] or free
    data = with_chosen_models(replace(data, all_models=found), chosen)
    used = {c.removeprefix(PATTERN_PREFIX) for model in data.models.values() for c in model.columns}
    aside = [n for n, dtype in spare.items() if is_number(dtype) and n not in used | taken]
    reasons = {name: features.get(name, "it is a part of another model's output") for name in aside}
    return replace(data, passed_over=reasons | amounts)


def with_chosen_models(data: Forecasts, chosen: Sequence[str | Model]) -> Forecasts:
    """Score these, and the baseline."""
    models = _resolve(data.rows.schema, data.all_models, chosen, data.options.baseline)
    if not models:
        rename = {data.roles.actual: "forecast"}
        raise ValueError(
            "the forecasts have no model column. Give each model a numeric column or, for a frame "
            "with a row per model, use Backtest.from_long(...). If a forecast has the name of the "
            f"actual, as from darts or sktime, use .rename({rename}), or .rename(columns={rename}) "
            "in pandas, and pass the actuals as history=."
        )
    columns = [name for model in models.values() for name in model.columns]
    for model in models.values():
        _check_columns(data, model)
    data = replace(data, models=models, all_models=data.all_models | models)
    if plain := {name: free_name(name, ()) for name in columns if is_pattern(name)}:
        offered = {name: model.renamed(plain) for name, model in data.all_models.items()}
        models = {name: offered[name] for name in models}
        data = replace(data, rows=data.rows.rename(plain), models=models, all_models=offered)
    return data


def spare_columns(data: Forecasts, schema: Mapping[str, pl.DataType]) -> dict[str, pl.DataType]:
    """Those that may hold forecasts."""
    used = {data.roles.actual, data.roles.time, *data.roles.fold_keys, data.roles.horizon, HORIZON}
    return {
        name: dtype
        for name, dtype in schema.items()
        if name not in used and not is_bookkeeping(name, dtype)
    }


def is_bookkeeping(name: str, dtype: pl.DataType) -> bool:
    return bool(_BOOKKEEPING.fullmatch(name)) and (
        dtype.is_integer() or name in (CUTOFF_NAME, KNOWN_NAME) or name.startswith("Unnamed")
    )


def as_entries(asked: ModelsArgument, among: Iterable[str]) -> Sequence[str | Model] | None:
    """The models that were asked for. A selector picks from `among`."""
    if isinstance(asked, pl.Expr):
        return selected(asked, among)
    return [asked] if isinstance(asked, str | Model) else asked


def _resolve(
    schema: Collection[str],
    found: dict[str, Model],
    chosen: Sequence[str | Model],
    baseline: str | None,
) -> dict[str, Model]:
    models: dict[str, Model] = {}
    for entry in chosen:
        model = entry if isinstance(entry, Model) else _named(schema, found, entry)
        if models.setdefault(model.name, model) != model:
            raise ValueError(f"two models are named {model.name!r}. Give one a name=.")
    if baseline is not None and baseline not in models:
        model = _named(schema, found, baseline)
        # If baseline= names a model's median column, replace that model, so it is not scored twice.
        twins = [m.name for m in models.values() if m.point is None and m.forecast == baseline]
        models = {name: m for name, m in models.items() if name not in twins} | {baseline: model}
    return models


def _named(schema: Collection[str], found: dict[str, Model], name: str) -> Model:
    """A model by its name or, failing that, any column as a point forecast."""
    if name in found:
        return found[name]
    if name not in schema:
        raise ValueError(unknown("model", name, found))
    owners = (model for model in found.values() if model.quantiles.get(MEDIAN) == name)
    return Model(name, quantiles=next((model.quantiles for model in owners), None))


def _check_columns(data: Forecasts, model: Model) -> None:
    for name in model.columns:
        dtype = data.schema[require(data.schema, name, "forecast")]
        is_list = isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric()
        if model.samples == [name] and not is_list:
            raise TypeError(
                f"samples column {name!r} has type {dtype}, but must hold a list of numbers per "
                "row. Name a List or Array column, or a column for each draw."
            )
        if model.samples != [name] and not is_number(dtype):
            require_numbers(data.rows, name, "model")


def _holds_amounts(text: pl.Series) -> bool:
    """Numbers with a currency, or among marks such as "#DIV/0!". Digits alone are codes."""
    values = text.drop_nulls().head(_FIRST_LOOK)
    return (
        2 * values.str.contains(_AMOUNT).sum() >= len(values)
        and not values.str.contains(r"^\d+$").all()
    )


def refuse_numbers_as_text(text: pl.Series) -> None:
    """A model that a CSV reader left as text must not go missing unseen."""
    values = text.drop_nulls().head(_FIRST_LOOK)
    if values.str.contains(r"^\d+$").all():
        # Digit-only text is likely a code, unless the rows that the CSV reader sampled were empty.
        starts_empty = text.head(_ROWS_SNIFFED).is_null().all()
        is_model = starts_empty and not values.str.contains(r"^0\d").any()
    else:
        mostly_decimals = values.str.contains(r"^-?\d+\.\d+$").sum() > len(values) / 2
        is_model = mostly_decimals or values.str.contains(_NUMBER_OR_GAP).all()
    if is_model:
        holds = "no values" if values.is_empty() else f"numbers such as {values[0]!r}"
        raise TypeError(
            f"column {text.name!r} has type String and holds {holds}. If it is a model, read it "
            "as numbers: pl.read_csv(..., null_values=..., infer_schema_length=None). "
            "If not, drop it or name the models with models=[...]."
        )
