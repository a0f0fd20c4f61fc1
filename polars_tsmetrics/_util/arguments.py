"""Checks on plain arguments. They raise when an expression is built, not when it runs."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import get_args


def whole_number(name: str, value: object, *, least: int = 1, most: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of {least} or more, got {value!r}.")
    if int(value) > most:
        raise ValueError(f"{name} can be {most:,} at most, got {int(value):,}.")
    return int(value)


def finite(name: str, value: object, *, at_least: float = -math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, got {value!r}.")
    if float(value) < at_least:
        raise ValueError(f"{name} must be {at_least:g} or more, got {value!r}.")
    return float(value)


def margin_share(margin: object) -> float:
    value = finite("margin", margin, at_least=0)
    if value >= 1:
        raise ValueError(
            f"margin is a share below 1, got {value:g}. For {value:g}% write "
            f"margin={value / 100:g}."
        )
    return value


def probability(quantile: object) -> float:
    value = finite("quantile", quantile)
    if not 0 < value < 1:
        example = value / 100 if 1 < value < 100 else 0.9
        raise ValueError(
            f"a quantile must lie strictly between 0 and 1, got {value:g}. "
            f"For the {100 * example:g}% quantile write {example:g}."
        )
    return value


def level_percent(level: object) -> float:
    percent = finite("level", level)
    if not 1 < percent < 100:
        example = 100 * percent if 0 < percent < 1 else 80
        raise ValueError(
            f"level is in percent, above 1 and below 100, got {percent:g}. "
            f"For {example:g}% write level={example:g}."
        )
    return percent


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """A message for a name that does not exist, with the nearest one that does."""
    by_lower_case = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    if nearest:
        return f"unknown {kind} {name!r}. Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"unknown {kind} {name!r}. Choose from: {', '.join(by_lower_case.values())}."


def one_of(name: str, value: object, choices: object) -> None:
    """Raise unless the value is None, or among those of a `Literal` type."""
    if value not in (None, *get_args(choices)):
        raise ValueError(unknown(f"choice of {name}", value, get_args(choices)))
