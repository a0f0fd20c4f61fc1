"""The arguments of `Backtest` that say how to read its frames, and the roles that they give."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias, TypedDict

import polars as pl

from ..._expr.columns import IntoColumn, as_list, to_expr
from ..._expr.view import Average
from ..._util.arguments import one_of, unknown, whole_number
from ..calendar.seasons import is_period
from ..column_names import HORIZON, SEASON_NAME
from ..data.forecasts import Options, RowChoice
from ..data.history import Gaps
from ..data.models import Model
from ..data.roles import FoldKind, Roles
from .frame_checks import require, require_times
from .vocabulary import words_of

ModelsArgument: TypeAlias = str | Model | pl.Expr | Sequence[str | Model] | None


class _Usual(str):
    """A default column name. Unlike a name that the caller gave, it need not exist."""


USUAL_TIME: str = _Usual("ds")
USUAL_SERIES: str = _Usual("unique_id")
USUAL_CUTOFF: str = _Usual("cutoff")
# Beside a horizon, hubs give the time of issue under one of these names.
_HUB_ISSUED = {
    (when, kind) for when in ("reference", "origin") for kind in ("date", "time", "datetime")
}


class RunSettings(TypedDict, total=False):
    """The arguments of `Backtest` that `Backtest.run` passes on."""

    season_length: int | str | None
    baseline: str | None
    weight: str | None
    actual: str
    time: str
    series: str | Sequence[str] | None
    every: str | int | None
    gaps: Gaps | None
    trim_zeros: bool
    reference: IntoColumn | None
    rows: RowChoice | None
    average: Average | None


class LongSettings(RunSettings, total=False):
    """The arguments of `Backtest` that `Backtest.from_long` passes on."""

    models: ModelsArgument
    cutoff: str | None
    issued: str | None
    horizon: str | int | None
    fold: str | None
    first_horizon: int | None


def is_given(schema: Collection[str], name: str | None) -> bool:
    return name is not None and (name in schema or not isinstance(name, _Usual))


@dataclass(frozen=True, eq=False)
class Settings:
    season_length: int | str | None = None
    models: ModelsArgument = None
    actual: str = "y"
    time: str = USUAL_TIME
    series: str | Sequence[str] | None = USUAL_SERIES
    cutoff: str | None = USUAL_CUTOFF
    issued: str | None = None
    horizon: str | int | None = None
    fold: str | None = None
    first_horizon: int | None = None
    every: str | int | None = None
    gaps: Gaps | None = None
    trim_zeros: bool = True
    reference: IntoColumn | None = None
    options: Options = field(default_factory=Options)

    @classmethod
    def of(cls, **arguments: Any) -> "Settings":
        """From the arguments as `Backtest` takes them."""
        options = {f.name: arguments.pop(f.name) for f in fields(Options) if f.name in arguments}
        known = [f.name for f in (*fields(cls), *fields(Options)) if f.name != "options"]
        for name in arguments:
            if name not in known:
                raise TypeError(unknown("argument", name, known))
        return cls(**arguments, options=Options(**options))

    def __post_init__(self) -> None:
        one_of("gaps", self.gaps, Gaps)
        if self.first_horizon is not None:
            whole_number("first_horizon", self.first_horizon, least=0)

    def roles(self, frame: pl.DataFrame) -> Roles:
        schema = frame.schema
        time = require_times(frame, self.time, "time")
        series = [require(schema, n, "series") for n in as_list(self.series) if is_given(schema, n)]
        season = self.season_length if isinstance(self.season_length, str) else None
        if season is not None and season not in schema and is_period(season):
            season = None
        if self.season_length is None and SEASON_NAME in schema:
            season = SEASON_NAME
        name, kind = self.origin(frame)
        if self.first_horizon is not None and kind not in ("fold", None):
            raise ValueError(
                f"the column {name!r} already gives the cutoffs, so first_horizon= cannot. "
                "Drop one of them."
            )
        horizon = self.horizon if isinstance(self.horizon, str) else HORIZON
        return Roles(
            self.actual, time, tuple(series), season, name, kind, horizon, self.first_horizon
        )

    def origin(self, frame: pl.DataFrame) -> tuple[str | None, FoldKind | None]:
        """The column that tells folds apart, and what it holds."""
        schema = frame.schema
        named = [
            n
            for n in ("cutoff", "issued", "fold")
            if not isinstance(getattr(self, n), _Usual | None)
        ]
        if len(named) > 1:
            raise ValueError(
                "cutoff= is the last time that a model saw, issued= the time at which it "
                "forecast, and fold= an id in place of either. Give one of them."
            )
        if self.issued is not None:
            return require_times(frame, self.issued, "issued"), "issued"
        if self.cutoff is not None and is_given(schema, self.cutoff):
            return require_times(frame, self.cutoff, "cutoff"), "cutoff"
        spare = {
            n: schema[n] for n in schema if n not in (self.actual, self.time, *as_list(self.series))
        }
        has_horizon = HORIZON in spare and (
            spare[HORIZON].is_numeric() or spare[HORIZON] == pl.Duration
        )
        if self.fold is not None:
            require(schema, self.fold, "fold")
        if not has_horizon:
            fold = self.fold or ("fold" if "fold" in spare else None)
            return (None, None) if fold is None else (fold, "fold")
        # A hub's horizon 1 is two steps from the last one known, which only this shows.
        for name in (name for name in spare if words_of(name) in _HUB_ISSUED):
            if not spare[name].is_numeric() and schema.get(self.time, pl.Date()).is_temporal():
                return require_times(frame, name, "issued"), "issued"
        return HORIZON, "horizon"

    def reference_columns(self, schema: Collection[str]) -> list[str]:
        names = [] if self.reference is None else to_expr(self.reference).meta.root_names()
        return [require(schema, name, "reference") for name in names]
