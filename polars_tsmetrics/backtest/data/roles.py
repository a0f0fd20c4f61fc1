"""Which columns of a forecast frame are its actual, its keys and its season."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..._expr.columns import as_list
from ..column_names import HORIZON

FoldKind: TypeAlias = Literal["cutoff", "issued", "horizon", "fold"]


@dataclass(frozen=True)
class Roles:
    actual: str
    time: str
    series: tuple[str, ...]
    season: str | None = None
    """The column that gives each series' season."""
    fold_column: str | None = None
    """The column that tells a series' folds apart."""
    fold_kind: FoldKind | None = None
    horizon: str = HORIZON
    """The caller's column that `HORIZON` is a copy of."""
    first_horizon: int | None = None

    @property
    def states_origins(self) -> bool:
        """If not, each series' forecasts are assumed to be made at once, just before the first."""
        return self.fold_column is not None or self.first_horizon is not None

    @property
    def fold_keys(self) -> list[str]:
        """The columns that tell one fold from another."""
        return [*self.series, *as_list(self.fold_column)]
