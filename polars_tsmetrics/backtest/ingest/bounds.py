"""Bounds, quantiles and spreads, found by the words in their names and not by any one tool's."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ..data.models import ends_of, exact
from .vocabulary import words_of

Words: TypeAlias = tuple[str, ...]
_SIDES = {
    "lo": "hi",
    "low": "high",
    "lower": "upper",
    "lwr": "upr",
    "lb": "ub",
    "lcl": "ucl",
    "min": "max",
    "l": "u",
}
# These mark a bound only with a level, or beside their model. Else they are as likely two models.
_WEAK_SIDES = {"low", "min", "l"}
_QUANTILE = {"q", "p", "quantile", "percentile", "pct", "%"}
_FILLER = _QUANTILE | {
    "bound",
    "bounds",
    "limit",
    "conf",
    "confidence",
    "ci",
    "pi",
    "int",
    "interval",
    "level",
    "percent",
}
_POINT = {
    "point",
    "forecast",
    "fcst",
    "mean",
    "prediction",
    "predictions",
    "predicted",
    "pred",
    "yhat",
    "value",
    "fit",
}
_SPREADS = [
    ("se",),
    ("sd",),
    ("std",),
    ("stdev",),
    ("stddev",),
    ("stderr",),
    ("sigma",),
    ("variance",),
    ("standard", "error"),
    ("std", "error"),
    ("std", "err"),
    ("standard", "deviation"),
    ("confidence", "level"),
]


@dataclass(frozen=True)
class Companion:
    """A column that tells of a forecast's uncertainty. `stem` is the rest of its name."""

    column: str
    stem: Words
    probability: float | None = None
    bounds: tuple[str, str] | None = None
    """The ends of its interval, if their names give no level."""


def companions(names: Sequence[str]) -> list[Companion]:
    by_words = {words_of(name): name for name in names}
    found = {
        c.column: c
        for c in itertools.chain(_spreads(by_words), _quantiles(by_words), _bounds(by_words))
    }
    return [found[name] for name in names if name in found]


def owner_of(stem: Words, points: Sequence[str]) -> str | None:
    """The point forecast with these words. "prediction" and its like fit the only one, too."""
    for fitting in (
        [name for name in points if words_of(name) == stem],
        [name for name in points if _own(words_of(name)) == _own(stem)],
        [] if _own(stem) else points,
    ):
        if len(fitting) == 1:
            return fitting[0]
    return None


def name_of(stem: Words, column: str) -> str:
    """For a model that has no point forecast: its words as the column spells them."""
    found = re.search(r"[\W_]*".join(map(re.escape, _own(stem))), column, re.IGNORECASE)
    return (found[0] if found else "_".join(_own(stem))) or "forecast"


def _own(words: Words) -> Words:
    return tuple(word for word in words if word not in _POINT)


def _stem(words: Iterable[str]) -> Words:
    return tuple(word for word in words if word not in _FILLER)


def _bounds(columns: Mapping[Words, str]) -> Iterator[Companion]:
    for words, name in columns.items():
        for at in (at for at, word in enumerate(words) if word in _SIDES):
            twin = columns.get((*words[:at], _SIDES[words[at]], *words[at + 1 :]))
            rest = words[:at] + words[at + 1 :]
            # A number beside the side, or beside a word such as "ci", is the level.
            levels = [
                i
                for i, w in enumerate(rest)
                if w[0].isdigit()
                and 0.5 <= float(w) < 100
                and not 1 <= float(w) < 10
                and not _stem(rest[min(i + 1, at) : max(i, at)])
            ]
            stem = _stem(w for i, w in enumerate(rest) if i not in levels[-1:])
            if twin is None or (
                words[at] in _WEAK_SIDES and not levels and stem == rest and stem not in columns
            ):
                continue
            if not levels:
                yield from (Companion(end, stem, bounds=(name, twin)) for end in (name, twin))
                continue
            level = float(rest[levels[-1]])
            for end, p in zip(
                (name, twin), ends_of(level * (100 if level < 1 else 1)), strict=True
            ):
                yield Companion(end, stem, p)


def _quantiles(columns: Mapping[Words, str]) -> Iterator[Companion]:
    families: defaultdict[Words, dict[str, str]] = defaultdict(dict)
    sides = {*_SIDES, *_SIDES.values()}
    for words, name in columns.items():
        for at in (at for at, word in enumerate(words) if word[0].isdigit()):
            rest = words[:at] + words[at + 1 :]
            is_marked = {*words[max(at - 1, 0) : at], *words[at + 1 : at + 2]} & (_QUANTILE | sides)
            # After a model's own name, as in "ses_0.9", a bare number is more likely a parameter.
            if is_marked or (rest in columns and _own(rest) in ((), ("target",))):
                families[_stem(w for w in rest if w not in sides)].setdefault(words[at], name)
    for stem, family in families.items():
        whole = 100 if max(map(float, family)) >= 1 else 1
        # "025" is 25 in a hundred, or 25 in a thousand beside "975".
        readings = (
            {
                exact(float(n) / (three if re.fullmatch(r"\d{3}", n) else whole)): name
                for n, name in family.items()
            }
            for three in (whole, 1000)
        )
        ps = max(readings, key=_n_mirrored)
        # Models such as "arima_p1" and "arima_p2" have neither a median nor two ends.
        if len(ps) > 1 and _n_mirrored(ps):
            yield from (Companion(name, stem, p) for p, name in ps.items() if 0 < p < 1)


def _n_mirrored(probabilities: Collection[float]) -> int:
    return sum(0 < p < 1 and exact(1 - p) in probabilities for p in probabilities)


def _spreads(columns: Mapping[Words, str]) -> Iterator[Companion]:
    for (words, name), ending in itertools.product(columns.items(), _SPREADS):
        stem = words[: -len(ending)]
        if (
            words[-len(ending) :] == ending
            and len(columns) > 1
            and (stem in columns or not _own(stem))
        ):
            yield Companion(name, stem)
