"""Expressions that NumPy can compute too, for as long as they are plain arithmetic.

A query costs more than the arithmetic on a batch, and cannot broadcast the actuals over models. Any
method that is not overridden here gives an ordinary expression, which Polars then computes.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
import polars as pl

from .._arrays import Floats

# A column's name, a number, or a function followed by the recipes of its arguments.
Recipe: TypeAlias = str | float | tuple[Any, ...]


def _traced(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The method of `pl.Expr`, and the function that does the same to arrays."""

    def method(self: "Arithmetic", *arguments: Any) -> pl.Expr:
        expr: pl.Expr = getattr(pl.Expr, name)(self, *arguments)
        recipes = [recipe_of(value) for value in (self, *arguments)]
        return expr if None in recipes else Arithmetic.of(expr, (function, *recipes))

    return method


def _replace(values: Floats, old: float, new: float) -> Floats:
    found = np.isnan(values) if math.isnan(old) else values == old
    return np.where(found, new, values) if found.any() else values


class Arithmetic(pl.Expr):
    recipe: Recipe | None = None

    @classmethod
    def of(cls, expr: pl.Expr, recipe: Recipe | None) -> "Arithmetic":
        made = cls.__new__(cls)
        vars(made).update(vars(expr), recipe=recipe)
        return made

    @classmethod
    def column(cls, name: str) -> "Arithmetic":
        """It must hold no nulls, since arrays cannot tell those from NaN."""
        return cls.of(pl.col(name), name)

    __add__, __sub__ = _traced("__add__", operator.add), _traced("__sub__", operator.sub)
    __mul__, __rmul__ = _traced("__mul__", operator.mul), _traced("__rmul__", operator.mul)
    __truediv__, __pow__ = (
        _traced("__truediv__", operator.truediv),
        _traced("__pow__", operator.pow),
    )
    abs, sqrt, replace = (
        _traced("abs", np.abs),
        _traced("sqrt", np.sqrt),
        _traced("replace", _replace),
    )

    def alias(self, name: str) -> pl.Expr:
        return self.of(super().alias(name), self.recipe)

    def cast(self, dtype: Any, **options: Any) -> pl.Expr:
        return self.of(super().cast(dtype, **options), self.recipe if dtype == pl.Float64 else None)


def recipe_of(value: object) -> Recipe | None:
    if isinstance(value, int | float | None):
        return math.nan if value is None else value
    return value.recipe if isinstance(value, Arithmetic) else None


def compute(recipe: Recipe, known: dict[Recipe, Floats]) -> Floats:
    """`known` has the columns by name, and gains every step, so that none is computed twice."""
    if isinstance(recipe, int | float):
        return cast(Floats, recipe)
    if recipe not in known:
        function, *arguments = cast(tuple[Any, ...], recipe)
        known[recipe] = function(*(compute(argument, known) for argument in arguments))
    return known[recipe]
