"""Which columns of a forecast frame are its actual, its keys and its season."""

from dataclasses import dataclass
from typing import Literal

from .._expr.columns import as_list


@dataclass(frozen=True)
class Roles:
    actual: str
    time: str
    series: tuple[str, ...]
    season: str | None = None
    """The column that gives each series' season."""
    fold_column: str | None = None
    """The column that tells a series' folds apart."""
    fold_kind: Literal["cutoff", "issued", "horizon", "fold"] | None = None

    @property
    def fold_keys(self) -> list[str]:
        """The columns that tell one fold from another."""
        return [*self.series, *as_list(self.fold_column)]
