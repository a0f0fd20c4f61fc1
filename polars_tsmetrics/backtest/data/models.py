"""`Model`: which columns hold one model's forecasts."""

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import polars as pl

from ..._expr.columns import as_list, is_pattern, number
from ..._util.arguments import level_percent, probability
from ...metrics.distribution import sample_lists
from ..column_names import CUTOFF_NAME, HORIZON, PATTERN_PREFIX

_Columns = TypeVar("_Columns")
MEDIAN = 0.5
# What samples and `with_intervals` give where nothing says otherwise.
USUAL_LEVELS = [80.0, 95.0]
_SAMPLE_PROBABILITIES = [tenths / 10 for tenths in range(1, 10)]


@dataclass(frozen=True)
class Lineage:
    """How a model came about. It stays with the model through every operation."""

    meaning: str = ""
    """What the model is, in words, if it was made here."""
    is_baseline: bool = False
    """A baseline is null in the folds that have no history."""
    sources: frozenset[str] = frozenset()
    """The models that it was made from, directly or not."""
    has_learnt_quantiles: bool = False
    """Such quantiles are null until enough errors are known."""
    seconds: float | None = None
    """The time that its forecasts took, if they were made here."""
    why_no_quantiles: str = ""

    @classmethod
    def made_from(cls, members: Sequence["Model"], meaning: str) -> "Lineage":
        """Such a model costs what its members cost."""
        lineages = [member.lineage for member in members]
        costs = [own.seconds for own in lineages if own.seconds is not None]
        return cls(
            meaning,
            sources=frozenset(name for m in members for name in (m.name, *m.lineage.sources)),
            has_learnt_quantiles=any(own.has_learnt_quantiles for own in lineages),
            seconds=sum(costs) if len(costs) == len(members) else None,
        )


@dataclass(init=False)
class Model:
    """Says outright which columns hold one model's forecasts. Pass it in `Backtest`'s `models`.

    Without a point forecast, the median serves. Among other quantiles, the point forecast stands in
    for a missing median. Samples give any quantile and interval.

    Args:
        point: The column of point forecasts.
        name: The model's name. By default that of its point or samples column, else "forecast".
        intervals: The lower and upper column of each level, as `{80: ("low", "high")}`.
        quantiles: The column of each quantile, as `{0.1: "p10", 0.9: "p90"}`.
        samples: A List or Array column, or one column per draw.

    Examples:
        >>> Model("yhat", intervals={80: ("yhat_lower", "yhat_upper")}).quantiles
        {0.1: 'yhat_lower', 0.9: 'yhat_upper'}
    """

    name: str
    point: str | None
    quantiles: dict[float, str]
    samples: list[str]
    lineage: Lineage = field(default=Lineage(), repr=False, compare=False)

    def __init__(
        self,
        point: str | None = None,
        *,
        name: str | None = None,
        intervals: Mapping[float, tuple[str, str]] | None = None,
        quantiles: Mapping[float, str] | None = None,
        samples: str | Sequence[str] | None = None,
    ) -> None:
        pairs = [(exact(probability(q)), column) for q, column in _items(quantiles, "quantiles")]
        for level, ends in _items(intervals, "intervals"):
            if isinstance(ends, str) or len(ends) != 2:
                raise ValueError('an interval takes two columns, as in {80: ("low", "high")}.')
            pairs += zip(ends_of(level_percent(level)), ends, strict=True)
        self.point = point
        self.quantiles = dict(sorted(pairs))
        self.samples = as_list(samples)
        if len(self.quantiles) < len(set(pairs)):
            raise ValueError("two columns are given for one quantile. Keep one of them.")
        if not self.columns:
            raise ValueError("a Model needs a point forecast, intervals, quantiles or samples.")
        self.name = name or point or (samples if isinstance(samples, str) else "forecast")
        if not all(isinstance(text, str) for text in (self.name, *self.columns)):
            raise TypeError("a Model takes the names of columns. Add expressions to the frame.")

    @property
    def columns(self) -> list[str]:
        """The frame's columns that belong to it."""
        return as_list([*as_list(self.point), *self.quantiles.values(), *self.samples])

    @property
    def forecast(self) -> str | None:
        """The column that point metrics score."""
        return self.point if self.point is not None else self.at(MEDIAN)

    @property
    def draws(self) -> str | None:
        """The column of its samples, as lists without NaN."""
        return f"__tsm_draws {self.name}" if self.samples else None

    @property
    def before(self) -> str:
        """The column of what it forecast for the same target from the cutoff before."""
        return f"__tsm_before {self.name}"

    @property
    def probabilities(self) -> list[float]:
        """Those of the quantiles that it has columns for."""
        if self.quantiles and self.forecast:
            return sorted({*self.quantiles, MEDIAN})
        return sorted(self.quantiles)

    @property
    def levels(self) -> list[float]:
        """The intervals that it has columns for, narrowest first."""
        lower = [q for q in self.quantiles if q < MEDIAN and exact(1 - q) in self.quantiles]
        return sorted(exact(100 - 200 * q) for q in lower)

    def at(self, p: float) -> str | None:
        """The column of the quantile at this probability."""
        if p in self.quantiles:
            return self.quantiles[p]
        if self.samples:
            return f"__tsm_quantile {p} {self.name}"
        return self.point if p == MEDIAN and self.quantiles else None

    def from_samples(self, wanted: Collection[str]) -> dict[str, pl.Expr]:
        """Those of the wanted columns that are quantiles of its `draws`."""
        parts = [name.split(" ", 2) for name in wanted if name.startswith("__tsm_quantile ")]
        return {
            " ".join(part): pl.col(self.draws or "").list.agg(
                pl.element().quantile(float(part[1]), "linear")
            )
            for part in parts
            if part[2] == self.name
        }

    def renamed(self, names: Mapping[str, str], name: str | None = None) -> "Model":
        """The same model, with some of its columns renamed, and perhaps under a new `name`."""
        model = Model(
            None if self.point is None else names.get(self.point, self.point),
            name=name or self.name,
            quantiles={q: names.get(old, old) for q, old in self.quantiles.items()},
            samples=[names.get(old, old) for old in self.samples],
        )
        return model.with_lineage(self.lineage)

    def with_lineage(self, lineage: Lineage | None = None, **facts: Any) -> "Model":
        """The same model with another lineage, or with some facts of its own changed."""
        model = copy.copy(self)
        model.lineage = replace(lineage or self.lineage, **facts)
        return model

    def paths(self) -> pl.Expr:
        """Its samples as one list per row, in the caller's order."""
        if len(self.samples) == 1:
            return sample_lists(self.samples[0])
        return pl.concat_list(map(number, self.samples))


def exact(value: float) -> float:
    """Without the float noise that would tell 10 from 10.000000000000014."""
    return round(value, 9)


def ends_of(level: float) -> tuple[float, float]:
    return exact(MEDIAN - level / 200), exact(MEDIAN + level / 200)


def levels_of(models: Iterable[Model]) -> list[float]:
    """The interval levels that any of the models has."""
    models = list(models)
    levels = sorted({level for model in models for level in model.levels})
    return levels or (USUAL_LEVELS if any(model.samples for model in models) else [])


def probabilities_of(models: Iterable[Model]) -> list[float]:
    """Those of the quantiles that any of the models has."""
    models = list(models)
    probabilities = sorted({p for model in models for p in model.probabilities})
    return probabilities or (
        _SAMPLE_PROBABILITIES if any(model.samples for model in models) else []
    )


def _items(given: Mapping[float, _Columns] | None, name: str) -> Iterable[tuple[float, _Columns]]:
    if not isinstance(given, Mapping | None):
        raise TypeError(f'{name} takes a mapping, such as {{0.9: "p90"}} or {{80: ("lo", "hi")}}.')
    return (given or {}).items()


def free_name(name: str, taken: Collection[str]) -> str:
    """A model's column takes its name, unless another column has it or Polars misreads it."""
    name = PATTERN_PREFIX + name if is_pattern(name) else name
    while name in taken or name in (HORIZON, CUTOFF_NAME):
        name += "_"
    return name


def with_public_names(
    others: pl.DataFrame, columns: Sequence[pl.Series], models: Mapping[str, Model]
) -> tuple[pl.DataFrame, dict[str, Model]]:
    """Put the models' columns beside the others, under names that `Backtest` reads as them."""
    names: dict[str, str] = {}
    taken = set(others.columns)
    for name, model in models.items():
        suffixes = {old: f"-q-{p!r}" for p, old in model.quantiles.items()}
        suffixes |= dict.fromkeys(model.samples, "-samples" if model.point else "")
        for old in model.columns:
            wanted = (
                old
                if old.startswith((f"{name}-lo-", f"{name}-hi-"))
                else name + suffixes.get(old, "")
            )
            names[old] = free_name(wanted, taken)
            taken.add(names[old])
    rows = others.hstack([values.alias(names[values.name]) for values in columns])
    return rows, {name: model.renamed(names) for name, model in models.items()}
