"""Choosing other models, weights or averages for a backtest that was read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..._expr.columns import as_list
from ..data.forecasts import Forecasts
from ..data.models import Model
from ..data.public_frames import with_history_columns
from ..ingest.checks import check_options
from ..ingest.read_models import as_entries, with_chosen_models


def with_options(data: Forecasts, changed: dict[str, Any]) -> Forecasts:
    """`changed` holds fields of `Options`, and perhaps `models`."""
    summed = data.summed
    given = dict(changed)
    options = replace(data.options, **{k: v for k, v in changed.items() if k != "models"})
    if summed and options.weight not in (None, data.options.weight):
        raise ValueError(
            "weights add up in a sum, so they must be known before it. "
            "Call with_options(weight=...) first, and then aggregate."
        )
    data = with_history_columns(data, as_list(options.weight), is_for_weight=True)
    chosen: Sequence[str | Model] = [name for name in data.models if name != options.weight]
    if "models" in given:
        every = [n for n in data.all_models if n not in (*data.passed_over, options.weight)]
        chosen = as_entries(given["models"], data.all_models) or every
    data = with_chosen_models(replace(data, options=options), chosen)
    if summed and summed.source:
        summed = replace(summed, source=with_options(summed.source, changed))
    check_options(data)
    return replace(data, summed=summed)
