"""Names from the user's data: keeping them text inside Vega, and short enough to read."""

import json
import re
from collections.abc import Iterable, Sequence

LONGEST_LABEL = 48
LONGEST_ENTRY = 32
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
    """Of a long name, keep its first word and the words that tell it from those that start alike.

    Examples:
        >>> short_names(["forest(trees=100, max_p=4)", "forest(trees=100, max_p=8)", "ets"], 20)
        ['forest … max_p=4', 'forest … max_p=8', 'ets']
    """
    words = {name: _words(name) for name in names}
    whole_words = {}
    cut = {}
    for name, own in words.items():
        kin = [other for other in words.values() if other[:1] == own[:1]]
        telling = " ".join(word for word in own[1:] if any(word not in other for other in kin))
        options = [name, f"{own[0]} … {telling}", telling] if telling else [name]
        text = next((option for option in options if len(option) <= most), options[-1])
        whole_words[name] = cut[name] = text
        if len(text) > most:
            cut[name] = f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"
    for short in (cut, whole_words):
        if len(set(short.values())) == len(short):
            return [short[name] for name in names]
    return list(names)


def _words(name: str) -> list[str]:
    """An underscore parts words only in a long run of them, so that `max_p=3` stays whole."""
    parts = re.findall(r"[^\s,;()/]+", name)
    return [word for part in parts for word in (part.split("_") if len(part) > 24 else [part])]
