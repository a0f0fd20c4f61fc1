"""What a chart judges a direction against."""

from dataclasses import dataclass

import polars as pl

from ..._data.columns import LAST_KNOWN
from ..._data.forecasts import Forecasts
from ..._expr.columns import IntoColumn, nan_to, number, to_expr

# A few negative prices do not make a series one of returns.
_BOTH_SIGNS = 0.1


@dataclass(frozen=True)
class Reference:
    column: pl.Expr
    words: str

    @classmethod
    def of(
        cls, data: Forecasts, given: IntoColumn | None, *, judges_signs: bool = True
    ) -> "Reference":
        """Without `judges_signs`, the default is always the last known actual."""
        given = data.reference if given is None else given
        if given is not None:
            is_plain = not isinstance(given, pl.Expr) and not str(given).startswith("__tsm")
            return cls(to_expr(given), str(given) if is_plain else "the given reference")
        y = nan_to(number(data.roles.actual), None)
        ups, downs = (
            data.read([data.roles.actual]).select(up=(y > 0).sum(), down=(y < 0).sum()).row(0)
        )
        if judges_signs and min(ups, downs) > _BOTH_SIGNS * (ups + downs):
            return cls(pl.lit(0.0), "0")
        if data.folds.one_per_series and data.history is None:
            # In the actual's own type, which sets the precision of a direction.
            before = pl.when(y.is_not_null()).then(data.roles.actual).forward_fill().shift()
            return cls(before, "the previous actual")
        return cls(pl.col(LAST_KNOWN), "the last actual known at the cutoff")
