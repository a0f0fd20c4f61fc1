"""The words in columns' names, whatever their case and separators."""

import functools
import re

_WORD = re.compile(r"\d+(?:\.\d+)?|[A-Z]?[^\W\dA-Z_]+|[A-Z]+(?![a-z])|%")


@functools.lru_cache(4096)
def words_of(name: str) -> tuple[str, ...]:
    """ "LowerBound_97.5" has "lower", "bound" and "97.5"."""
    return tuple(word.lower() for word in _WORD.findall(name))
