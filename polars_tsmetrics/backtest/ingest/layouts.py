"""The ways in which forecasting tools name their columns. Other names are read by their words."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from ..._expr.columns import is_number
from ..data.models import MEDIAN, Model, ends_of, exact
from .bounds import Companion, companions, name_of, owner_of
from .vocabulary import words_of

_NUMBER = r"(\d+(?:\.\d+)?(?:e-\d+)?)"
_BARE_OWNERS = ("mean", "predictions", "pred")


def _pattern(suffix: str) -> re.Pattern[str]:
    return re.compile(f"(.+?){suffix}", re.DOTALL)


_INTERVAL_END = _pattern(f"-(lo|hi)-{_NUMBER}")
_MEDIAN = _pattern("-median")
_PROBABILITY = _pattern(rf"(?:[-_]ql|_q(?=0\.)){_NUMBER}(?:_d{_NUMBER})?")
_PROBABILITY_OR_PERCENT = _pattern(f"-q-{_NUMBER}")
_BARE_PROBABILITY = re.compile(r"(?:q_)?(0\.\d+)")
_SAMPLE = _pattern(r"(?:-sample-|_s|_boot_)(\d+)")
_SAMPLES = _pattern("[-_]samples")
_PARAMETER = _pattern(
    r"-(loc|scale|df|logits|total_count|log_mu|beta_[lr]"
    r"|(mu|std|lambda|weight|probs|total_count|spline_knot|spline_height|quantile_knot)[-_]\d+)"
)
_PROPHET_PART = re.compile(
    r"trend|cap|floor|daily|weekly|yearly|holidays|\w+_terms|(ar|residual)\d+|"
    r"(season|events?|(extra|lagged|future)_regressors?)_.+"
)


@dataclass
class _Parts:
    point: str | None = None
    quantiles: dict[float, str] = field(default_factory=dict)
    samples: list[str] = field(default_factory=list)
    bounds: tuple[str, ...] = ()


def recognise(
    columns: Mapping[str, pl.DataType], features: Collection[str] = ()
) -> dict[str, Model]:
    """The models among a frame's spare columns, in order. `features` own no bare bounds."""
    parts: defaultdict[str, _Parts] = defaultdict(_Parts)
    names = list(columns)
    for owner, p, name in _quantiles(names):
        parts[owner].quantiles.setdefault(exact(p), name)
    for owner, draws in _samples(columns):
        parts[owner].samples = draws
    taken = {c for p in parts.values() for c in (*p.quantiles.values(), *p.samples)}
    owners = {*names, *parts}
    for name in names:
        is_parameter = (found := _PARAMETER.fullmatch(name)) and found[1] in owners
        is_stray = _INTERVAL_END.fullmatch(name) or _PROBABILITY_OR_PERCENT.fullmatch(name)
        if is_parameter or is_stray or not is_number(columns[name]):
            taken.add(name)
    free = [name for name in names if name not in taken]
    others = companions(free)
    points = [name for name in free if name not in {c.column for c in others}]
    components = _components(points, others)
    for name in (name for name in points if name not in components):
        parts[name].point = name
    for companion in others:
        own = owner_of(companion.stem, [name for name in points if name not in features] or points)
        own = own or name_of(companion.stem, companion.column)
        if own in components:
            continue
        if companion.probability is not None:
            parts[own].quantiles.setdefault(companion.probability, companion.column)
        parts[own].bounds = parts[own].bounds or companion.bounds or ()
    models = [_model(name, p) for name, p in parts.items() if p.point or p.quantiles or p.samples]
    place = {name: i for i, name in enumerate(names)}
    return {m.name: m for m in sorted(models, key=lambda m: place[m.columns[0]])}


def _components(points: Sequence[str], others: Sequence[Companion]) -> set[str]:
    """The parts of a forecast that Prophet, NeuralProphet and skforecast write out beside it."""
    if {"pred", "loc", "scale"} <= set(points):
        # The parameters of a distribution, of which "scale" comes last.
        return set(points[points.index("pred") + 1 : points.index("scale") + 1])
    if not {"yhat", "yhat1"} & set(points) or not {"trend", "additive_terms"} & set(points):
        return set()
    parts = {name for name in points if _PROPHET_PART.fullmatch(name)}
    if {"yhat", "additive_terms"} <= set(points):
        bounded = {companion.stem for companion in others if companion.bounds}
        first = min(points.index(name) for name in parts)
        parts |= {
            *points[first : points.index("yhat")],
            *(n for n in points if words_of(n) in bounded),
        }
    return parts - {"yhat"}


def _model(name: str, parts: _Parts) -> Model:
    quantiles = {p: column for p, column in parts.quantiles.items() if 0 < p < 1}
    if parts.point is None and set(quantiles) == {MEDIAN} and not parts.samples:
        return Model(quantiles[MEDIAN], name=name)
    model = Model(parts.point, name=name, quantiles=quantiles, samples=parts.samples)
    if parts.bounds and not quantiles and not parts.samples:
        lower, upper = parts.bounds
        why = (
            f"{lower!r} and {upper!r} do not say which interval they are. Give its level: "
            f"models=[tsm.Model({parts.point!r}, intervals={{80: {parts.bounds}}})]."
        )
        return model.with_lineage(why_no_quantiles=why)
    return model


def _quantiles(names: Sequence[str]) -> Iterator[tuple[str, float, str]]:
    """Each quantile column's model, probability and name."""
    either = [found for name in names if (found := _PROBABILITY_OR_PERCENT.fullmatch(name))]
    for found in either:
        numbers = {float(other[2]) for other in either if other[1] == found[1]}
        value = float(found[2])
        # Among percentages, 0.1 is read as a probability if 10 is there too and 99.9 is not.
        is_percent = max(numbers) >= 1 and not (
            0 < value < 1 and exact(100 * value) in numbers and 100 - value not in numbers
        )
        # TimeGPT cuts 2.5 and 97.5 down to 2 and 97.
        is_cut = (
            is_percent
            and value.is_integer()
            and 99 - value in numbers
            and not {100 - value, value + 1} & numbers
        )
        yield found[1], (value + is_cut / 2) / (100 if is_percent else 1), found.string
    for name in names:
        if found := _INTERVAL_END.fullmatch(name):
            yield found[1], ends_of(float(found[3]))[found[2] == "hi"], name
        elif found := _MEDIAN.fullmatch(name):
            yield found[1], MEDIAN, name
        elif found := _BARE_PROBABILITY.fullmatch(name):
            yield _bare_owner(names, name), float(found[1]), name
        elif (found := _PROBABILITY.fullmatch(name)) and float(found[2]) < 1:
            yield found[1], float(found[2]), name


def _samples(columns: Mapping[str, pl.DataType]) -> Iterator[tuple[str, list[str]]]:
    numbered: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for name, dtype in columns.items():
        if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
            found = _SAMPLES.fullmatch(name)
            yield found[1] if found and found[1] in columns else name, [name]
        elif found := _SAMPLE.fullmatch(name):
            numbered[found[1]][int(found[2])] = name
    for owner, draws in numbered.items():
        # Models such as "ets_s7" and "ets_s12" are not draws, which count up from 0.
        if len(draws) > 1 and set(draws) == set(range(len(draws))):
            yield owner, [draws[number] for number in sorted(draws)]


def _bare_owner(names: Sequence[str], column: str) -> str:
    """The model that a column such as "0.9" belongs to."""
    owners = [name for name in _BARE_OWNERS if name in names]
    if len(owners) > 1:
        raise ValueError(
            f"column {column!r} could belong to {owners[0]!r} or to {owners[1]!r}. Say which, with "
            f"models=[tsm.Model({owners[0]!r}, quantiles={{...}}), {owners[1]!r}]."
        )
    return owners[0] if owners else "forecast"
