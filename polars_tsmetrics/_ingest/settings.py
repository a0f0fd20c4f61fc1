"""The arguments of `Backtest` that say how to read its frames, and the roles that they give."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, TypeAlias

import polars as pl

from .._data.columns import HORIZON, SEASON_NAME
from .._data.forecasts import Options
from .._data.history import Gaps
from .._data.models import Model
from .._data.roles import Roles
from .._expr.arguments import one_of
from .._expr.columns import IntoColumn, as_list, to_expr
from .frames import Frame, require, require_times

ModelsArgument: TypeAlias = str | Model | Sequence[str | Model] | None


class _Usual(str):
    """A default column name. Unlike a name that the caller gave, it need not exist."""


USUAL_TIME: str = _Usual("ds")
USUAL_SERIES: str = _Usual("unique_id")
USUAL_CUTOFF: str = _Usual("cutoff")
_HUB_ISSUED = "reference_date"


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
    every: str | int | None = None
    gaps: Gaps | None = None
    trim_zeros: bool = True
    reference: IntoColumn | None = None
    options: Options = field(default_factory=Options)

    @classmethod
    def of(cls, **arguments: Any) -> "Settings":
        """From the arguments as `Backtest` takes them."""
        options = {f.name: arguments.pop(f.name) for f in fields(Options) if f.name in arguments}
        return cls(**arguments, options=Options(**options))

    def __post_init__(self) -> None:
        one_of("gaps", self.gaps, Gaps)

    def roles(self, frame: Frame) -> Roles:
        schema = frame.collect_schema()
        time = require_times(frame, self.time, "time")
        series = [require(schema, n, "series") for n in as_list(self.series) if is_given(schema, n)]
        season = self.season_length if isinstance(self.season_length, str) else None
        if self.season_length is None and SEASON_NAME in schema:
            season = SEASON_NAME
        roles = partial(Roles, self.actual, time, tuple(series), season)
        if self.issued is not None:
            if not isinstance(self.cutoff, _Usual | None):
                raise ValueError(
                    "cutoff= is the last time that a model saw, and issued= the time at which it "
                    "forecast. Give one of them."
                )
            return roles(require_times(frame, self.issued, "issued"), "issued")
        if self.cutoff is not None and is_given(schema, self.cutoff):
            return roles(require_times(frame, self.cutoff, "cutoff"), "cutoff")
        spare = {name: schema[name] for name in schema if name not in (self.actual, time, *series)}
        if HORIZON in spare and (spare[HORIZON].is_numeric() or spare[HORIZON] == pl.Duration):
            if spare.get(_HUB_ISSUED) in (pl.Date, pl.Datetime) and schema[time].is_temporal():
                # A hub's horizon 1 is two steps from the last one known, which only this shows.
                return roles(_HUB_ISSUED, "issued")
            return roles(HORIZON, "horizon")
        return roles("fold", "fold") if "fold" in spare else roles()

    def reference_columns(self, schema: Collection[str]) -> list[str]:
        names = [] if self.reference is None else to_expr(self.reference).meta.root_names()
        return [require(schema, name, "reference") for name in names]
