"""What a chart judges a direction against."""

from dataclasses import dataclass, replace

import polars as pl

from ..._data.columns import LAST_KNOWN
from ..._data.folds import LONGEST_HORIZON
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
        if given is None and data.given_reference is not None and data.reference is not None:
            return replace(cls.of(data, data.given_reference), column=to_expr(data.reference))
        if given is not None:
            is_plain = not isinstance(given, pl.Expr) and not str(given).startswith("__tsm")
            return cls(to_expr(given), str(given) if is_plain else "the given reference")
        y = nan_to(number(data.roles.actual), None)
        ups, downs = data.frame.select(up=(y > 0).sum(), down=(y < 0).sum()).collect().row(0)
        if judges_signs and min(ups, downs) > _BOTH_SIGNS * (ups + downs):
            return cls(pl.lit(0.0), "0")
        is_long_run = data.roles.run is None and data.folds.longest_sequence > LONGEST_HORIZON
        if data.folds.one_per_series and (data.known is None or is_long_run):
            # In the actual's own type, which sets the precision of a direction.
            before = pl.when(y.is_not_null()).then(data.roles.actual).forward_fill().shift()
            return cls(before, "the previous actual")
        return cls(pl.col(LAST_KNOWN), "the last actual known at the cutoff")
