"""A forecast frame that has passed its checks, with the settings for scoring it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from .._arguments import unknown
from .._columns import IntoColumn, all_present, number
from .history import LAST_KNOWN, History
from .keys import Groups, check_keys, describe
from .layout import HORIZON, Layout, column
from .times import common_time_type, time_types, with_horizon

REPEATED_TIMES = (
    "Keep the cutoff column of a backtest, name the columns that tell the rows apart with "
    "series= or cutoff=, or drop repeated rows with .unique()."
)
_FIRST_LOOK = 1000
_NUMBER_OR_GAP = r"(?i)^\s*([-+]?[\d.,]*\d(e[-+]?\d+)?|#?n/?a|nan|null|none|-)?\s*$"
_REFERENCE = "__tsm_reference"


@dataclass(frozen=True, eq=False)
class Forecasts:
    frame: pl.LazyFrame
    layout: Layout
    folds: Groups
    models: tuple[str, ...]
    history: History | None
    season_length: int
    baseline: str | None
    weight: str | None
    given_reference: IntoColumn | None
    common_rows: bool

    @property
    def n_series(self) -> int:
        return self.folds.starts.n_unique(self.layout.series) if self.layout.series else 1

    @property
    def reference(self) -> str | float | None:
        """What a direction is judged against, if anything."""
        if self.given_reference is None and self.history is not None:
            return LAST_KNOWN
        return _REFERENCE if isinstance(self.given_reference, pl.Expr) else self.given_reference

    def model(self, name: str) -> str:
        if name not in self.models:
            raise ValueError(unknown("model", name, self.models))
        return name

    def levels(self) -> list[float]:
        return self.layout.levels(self.models)

    def rows(self, extra: Collection[str]) -> pl.LazyFrame:
        """The frame, with those of the horizon and the history's columns that `extra` names."""
        frame = with_horizon(self.frame, self.layout) if HORIZON in extra else self.frame
        if _REFERENCE in extra and isinstance(reference := self.given_reference, pl.Expr):
            if not reference.meta.is_row_separable():
                # A shift must not depend on the order of the frame, nor reach into another fold.
                reference = reference.over(self.layout.fold or None, order_by=self.layout.time)
            frame = frame.with_columns(reference.alias(_REFERENCE))
        known = sorted(name for name in set(extra) if name in History.COLUMNS)
        return self.history.attach(frame, known) if known and self.history else frame


def check_folds(frame: pl.LazyFrame, layout: Layout, time: str) -> Groups:
    dtype = common_time_type(time_types(layout))
    folds = check_keys(frame, layout.fold, time, "the forecasts", REPEATED_TIMES)
    if layout.cutoff is not None:
        early = folds.starts.filter(pl.col(time).cast(dtype) <= pl.col(layout.cutoff).cast(dtype))
        if not early.is_empty():
            raise ValueError(
                f"a forecast is at or before its cutoff, at {describe(early)}. The cutoff is the "
                f"last time that the model saw: keep only the rows with a later {time!r}."
            )
    return folds


def find_models(frame: pl.LazyFrame, layout: Layout, taken: Sequence[str | None]) -> list[str]:
    """The spare numeric columns. A model that was read as text raises, and is not passed over."""
    spare = layout.spare(taken)
    for name in (name for name in spare if name and layout.schema[name] == pl.String):
        text = frame.select(column(name))
        values = text.drop_nulls().head(_FIRST_LOOK).collect().to_series()
        has_gaps = text.head(_FIRST_LOOK).collect().to_series().has_nulls()
        if _reads_as_numbers(values, has_gaps):
            holds = "no values" if values.is_empty() else f"numbers such as {values[0]!r}"
            raise TypeError(
                f"column {name!r} has type String and holds {holds}. If it is a model, read it "
                "as numbers: pl.read_csv(..., null_values=..., infer_schema_length=None). "
                "If not, drop it or name the models with models=[...]."
            )
    return [name for name in layout.models() if name in spare]


def _reads_as_numbers(values: pl.Series, has_gaps: bool) -> bool:
    if values.str.contains(r"^\d+$").all():
        # Whole digits throughout are more likely a code, such as a postcode.
        return has_gaps
    mostly_decimals = values.str.contains(r"^-?\d+\.\d+$").sum() > len(values) / 2
    return mostly_decimals or values.str.contains(_NUMBER_OR_GAP).all()


def check_models(frame: pl.LazyFrame, models: Sequence[str]) -> None:
    """Raise on a model without a single forecast. As a rule the first rows settle it."""
    if not models:
        raise ValueError(
            "the forecasts have no model column. Give each model a numeric column; a frame with "
            "one row per model needs .pivot(...) first."
        )
    for rows in (frame.head(_FIRST_LOOK), frame):
        found = rows.select(all_present(number(column(m))).any().alias(m) for m in models).collect()
        models = [model for model, has_any in zip(models, found.row(0), strict=True) if not has_any]
        if not models:
            return
    raise ValueError(
        f"model {models[0]!r} has no forecasts: every value is null or NaN. "
        "Drop the column, or name the models to score with models=[...]."
    )


def check_weights(frame: pl.LazyFrame, weight: str) -> None:
    value = number(weight)
    bad = frame.select(weight).filter((value < 0) | value.is_infinite()).head(1).collect()
    if not bad.is_empty():
        raise ValueError(
            f"weights must be finite and 0 or more, but a row has {describe(bad)}. "
            "Correct it, or use .clip(0) to leave such series out."
        )
