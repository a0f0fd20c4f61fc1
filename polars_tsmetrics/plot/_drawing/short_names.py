"""Names from the user's data: keeping them text inside Vega, and short enough to read."""

import json
import re
from collections.abc import Iterable, Sequence

LONGEST_LABEL = 48
# Vega's parser takes "if", and the members of every JavaScript object, for words of its own.
_RESERVED = re.compile(r"if|constructor|to\w*String|valueOf|\w*[pP]ro[pt]\w+|__\w+__")


def literal(name: str) -> str:
    """A Vega expression whose value is this text."""
    if _RESERVED.fullmatch(name):
        return f"{json.dumps(name[0])} + {json.dumps(name[1:])}"
    return json.dumps(name)


def shown_as(name: str) -> str:
    """A name as a value in the data. Vega cannot group rows by a word of JavaScript's own."""
    return f"{name} " if _RESERVED.fullmatch(name) else name


def literals(names: Iterable[str]) -> str:
    return f"[{','.join(map(literal, names))}]"


def value_of(column: str) -> str:
    """A Vega expression for a row's value in this column."""
    if column.isascii() and column.isidentifier() and not _RESERVED.fullmatch(column):
        return f"datum.{column}"
    return f"datum[{literal(column)}]"


def field(column: str) -> str:
    """A column as a field, in which Vega would read dots and brackets as a path."""
    return re.sub(r"""([.[\]'"\\])""", r"\\\1", column)


def encodable(column: str) -> str:
    """A name that can stand in an encoding, where Vega-Lite has no escape for some characters."""
    if _RESERVED.fullmatch(column):
        return f"{column}_"
    return re.sub(r"""['"\\\n]""", "_", column)


def short_names(names: Sequence[str], most: int = LONGEST_LABEL) -> list[str]:
    """Cut the words that all long names share, so that each is told by the parts that differ.

    Examples:
        >>> short_names(["forest(trees=100, depth=4)", "forest(trees=100, depth=8)", "ets"], 12)
        ['depth=4', 'depth=8', 'ets']
    """
    words = {name: re.split(r"[\s,;()/_]+", name) for name in names if len(name) > most}
    if len(words) < 2:
        return list(names)
    shared = set.intersection(*map(set, words.values()))
    cut = {name: " ".join(w for w in own if w not in shared) for name, own in words.items()}
    short = [cut.get(name) or name for name in names]
    return short if len(set(short)) == len(names) else list(names)
