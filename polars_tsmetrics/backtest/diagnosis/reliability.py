"""How often an event happened, by the probability that a model gave it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ..._util.arrays import sum_by
from ..data.forecasts import Forecasts


def has_events(data: Forecasts) -> bool:
    """Whether the actuals are 0 and 1."""
    y = data.numbers(data.roles.actual)
    return bool((y == 1).any() and ((y == 0) | (y == 1) | np.isnan(y)).all())


def gives_probabilities(data: Forecasts, name: str) -> bool:
    if (column := data.model(name).forecast) is None:
        return False
    forecast = data.numbers(column)
    return not ((forecast < 0) | (forecast > 1)).any()


def reliability(data: Forecasts, names: Sequence[str]) -> pl.DataFrame:
    """Per `model` and bin of probabilities from `start` to `end`: the `share` that happened.

    A bin has `n` rows, whose mean probability is `forecast`. The bins are those of an isotonic
    regression, so nobody has to choose them (Dimitriadis, Gneiting and Jordan, 2021).
    """
    from scipy.optimize import isotonic_regression

    y = data.numbers(data.roles.actual)
    forecasts = np.array([data.numbers(data.models[name].forecast or "") for name in names])
    is_missing = np.isnan(forecasts + y)
    if data.options.common_rows:
        is_missing[:] = is_missing.any(axis=0)
    tables = []
    for name, forecast, is_scored in zip(names, forecasts, ~is_missing, strict=True):
        if not is_scored.any():
            raise ValueError(f"model {name!r} has no row to score. Leave it out of models=.")
        given, place, n = np.unique(forecast[is_scored], return_inverse=True, return_counts=True)
        fit = isotonic_regression(sum_by(place, y[is_scored], len(given)) / n, weights=n)
        starts = fit.blocks[:-1]
        bins = {
            "model": name,
            "start": given[starts],
            "end": given[fit.blocks[1:] - 1],
            "forecast": np.add.reduceat(given * n, starts) / fit.weights,
            "share": fit.x[starts],
            "n": np.add.reduceat(n, starts),
        }
        tables.append(pl.DataFrame(bins))
    return pl.concat(tables)
