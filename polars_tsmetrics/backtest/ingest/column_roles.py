"""What each of a caller's columns was taken for, and why."""

import polars as pl

from ..._expr.columns import as_list, is_number
from ..column_names import HORIZON, PATTERN_PREFIX, PRIVATE
from ..data.forecasts import Forecasts
from .read_models import is_bookkeeping

_RUNS = {
    "cutoff": "it is the last time that the model saw",
    "issued": "it is the time at which the forecast was made",
    "fold": "it tells the folds apart, each of which starts after its cutoff",
}


def column_roles(data: Forecasts) -> pl.DataFrame:
    """`column`, `role` and `reason`: of the forecasts' columns, then the history's others."""
    roles = data.roles
    found: dict[str, tuple[str, str]] = {}
    for name, model in data.all_models.items():
        found |= dict.fromkeys(
            model.columns, ("set aside", f"{name!r} is not among the models to score")
        )
    found |= {name: ("set aside", why) for name, why in data.set_aside.items()}
    if isinstance(data.reference, str):
        found[data.reference] = ("reference", "directions are judged against it")
    if roles.season is not None:
        found[roles.season] = ("season_length", "it gives each series' season")
    if data.options.weight is not None:
        found[data.options.weight] = ("weight", "it gives each series' weight among the others")
    for name, model in data.models.items():
        found |= {
            c: ("model", f"it is the {100 * p:g}% quantile of {name!r}")
            for p, c in model.quantiles.items()
        }
        found |= dict.fromkeys(model.samples, ("model", f"it holds samples of {name!r}"))
        found |= dict.fromkeys(
            as_list(model.point), ("model", f"it is the point forecast of {name!r}")
        )
    gives = ", and gives the cutoffs" if roles.fold_kind == "horizon" else ""
    found[HORIZON] = ("horizon", f"it tells how far ahead each forecast is{gives}")
    found[roles.horizon] = found[HORIZON]
    if roles.fold_column and roles.fold_kind in _RUNS:
        found[roles.fold_column] = (roles.fold_kind, _RUNS[roles.fold_kind])
    found |= dict.fromkeys(roles.series, ("series", "it names the series"))
    found[roles.time] = ("time", "it is the time that is forecast")
    found[roles.actual] = ("actual", "forecasts are scored against it")

    def role(name: str, dtype: pl.DataType) -> tuple[str, str]:
        if name in found:
            return found[name]
        if is_number(dtype) and not is_bookkeeping(name, dtype):
            return "set aside", "it is not among the models to score"
        why = "its name marks a counter" if is_number(dtype) else "it holds no numbers"
        return "other", f"{why}; by= can name it"

    rows = [
        (name.removeprefix(PATTERN_PREFIX), *role(name, dtype))
        for name, dtype in data.schema.items()
        if not name.removeprefix(PATTERN_PREFIX).startswith(PRIVATE)
    ]
    rows += [(name, *role) for name, role in data.reshaped.items()]
    only_history = (
        [n for n in data.history.other_columns if n not in data.schema] if data.history else []
    )
    rows += [
        (n, *found.get(n, ("other", "only the history has it; by= can name it")))
        for n in only_history
    ]
    return pl.DataFrame(rows, ["column", "role", "reason"], orient="row")
