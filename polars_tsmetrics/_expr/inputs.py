"""Finding and replacing the columns among a metric's arguments, however they are nested."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import polars as pl

from .columns import to_expr

Test = Callable[[str | pl.Expr], bool]
_BOUND = "_tsm_bound"


def pick(argument: object, test: Test) -> list[str | pl.Expr]:
    if isinstance(argument, str | pl.Expr):
        return [argument] if test(argument) else []
    if isinstance(argument, Mapping):
        return pick(list(argument.values()), test)
    if isinstance(argument, list | tuple):
        return [column for item in argument for column in pick(item, test)]
    return []


def swap(argument: Any, test: Test, chosen: Iterator[pl.Expr]) -> Any:
    """The argument with each column that `pick` finds replaced by the next chosen one."""
    if isinstance(argument, Mapping):
        return {key: swap(item, test, chosen) for key, item in argument.items()}
    if isinstance(argument, list | tuple):
        return [swap(item, test, chosen) for item in argument]
    return next(chosen) if pick(argument, test) else argument


def is_selector(column: str | pl.Expr) -> bool:
    """Whether it stands for several columns."""
    return _BOUND not in getattr(column, "__dict__", ()) and (
        to_expr(column).meta.has_multiple_outputs()
    )


def needs_one_pass(column: str | pl.Expr) -> bool:
    """A formula uses an input several times, and a shuffle or a window is too much to repeat."""
    if isinstance(column, str) or _BOUND in vars(column) or column.meta.is_column():
        return False
    try:
        return not (column.meta.is_literal(allow_aliasing=True) or column.meta.is_row_separable())
    except pl.exceptions.PolarsError:
        # It holds a metric of its own, whose form is settled only once its types are known.
        return True


def computed_once(inputs: Any, build: Callable[[Any], pl.Expr], *, per_row: bool) -> pl.Expr:
    """What `build` makes of the inputs, with each of their columns computed a single time."""
    columns = [to_expr(column) for column in pick(inputs, _is_column)]
    fields = []
    for number, column in enumerate(columns):
        name = column.meta.output_name(raise_if_undetermined=False) or "input"
        fields.append(pl.element().struct.field(f"{number}").alias(name))
        vars(fields[-1])[_BOUND] = True
    result = build(swap(inputs, _is_column, iter(fields)))
    rows = pl.struct(column.alias(f"{i}") for i, column in enumerate(columns)).implode().list
    return rows.eval(result).explode() if per_row else rows.agg(result)


def _is_column(_: str | pl.Expr) -> bool:
    return True
