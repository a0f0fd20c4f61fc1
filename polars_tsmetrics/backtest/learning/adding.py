"""Adding a model that was made here to a backtest."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from ..._util.arrays import Floats
from ..data.forecasts import Forecasts
from ..data.models import MEDIAN, Model, exact, with_public_names


def with_made_models(
    data: Forecasts, columns: Mapping[str, Floats | pl.Series], models: Mapping[str, Model]
) -> Forecasts:
    """The models name their `columns` as they like. Those get public names here."""
    for name in models:
        if name in (*data.all_models, *data.columns):
            raise ValueError(
                f"the backtest has a model or a column {name!r} already. Give the new model "
                "another name."
            )
    made = [
        v.alias(n) if isinstance(v, pl.Series) else pl.Series(n, v, nan_to_null=True)
        for n, v in columns.items()
    ]
    taken = pl.DataFrame(schema=dict.fromkeys(data.schema, pl.Null))
    names, models = with_public_names(taken, [values.clear() for values in made], models)
    data = data.with_columns(
        [v.alias(name) for v, name in zip(made, names.columns[taken.width :], strict=True)]
    )
    return replace(
        data.detached(),
        models=data.models | models,
        all_models=data.all_models | models,
    )


def quantile_name(model: str, p: float, probabilities: Collection[float]) -> str:
    """The column of a quantile. If its mirror image is there too, the two are an interval."""
    if p == MEDIAN or exact(1 - p) not in probabilities:
        return f"{model}-q-{p!r}"
    return f"{model}-{'lo' if p < MEDIAN else 'hi'}-{exact(abs(200 * p - 100)):.12g}"
