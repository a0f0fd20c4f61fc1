"""What `by=` asks to group by."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from .._data.forecasts import Forecasts
from .._data.frames import require
from .._expr.arguments import unknown

ByArgument: TypeAlias = str | pl.Expr | Sequence[str | pl.Expr] | None
MODEL = "model"
_MADE = "__tsm_by "


@dataclass(frozen=True, eq=False)
class By:
    """An expression's column has a name of its own until the end: "ds" may stand for its hour."""

    keys: tuple[str, ...] = ()
    made: tuple[pl.Expr, ...] = ()

    @classmethod
    def of(cls, data: Forecasts, by: ByArgument) -> "By":
        given = [by] if isinstance(by, str | pl.Expr) else list(by or ())
        keys: list[str] = []
        made: list[pl.Expr] = []
        for key in given:
            if isinstance(key, pl.Expr) and not key.meta.is_column():
                made.append(
                    key.name.prefix(_MADE)
                    if key.meta.has_multiple_outputs()
                    else key.alias(_MADE + key.meta.output_name())
                )
                keys += data.rows(key.meta.root_names()).select(made[-1]).collect_schema()
                continue
            name = key if isinstance(key, str) else key.meta.output_name()
            if name in data.models and name in data.schema:
                raise ValueError(
                    f"cannot group by {name!r}, which is being scored as a model. "
                    "Name the real models with Backtest(..., models=[...])."
                )
            if data.is_summed and name not in data.columns:
                raise ValueError(
                    f"{unknown('by column', name, data.columns)} A sum keeps only the columns that "
                    "are constant within it: to keep another, add it to those that you sum to."
                )
            keys += [require(data.columns, name, "by")] * (name not in keys)
        refuse_repeated_names([key.removeprefix(_MADE) for key in keys])
        return cls(tuple(keys), tuple(made))

    @property
    def names(self) -> list[str]:
        return [key.removeprefix(_MADE) for key in self.keys]

    @property
    def reads(self) -> list[str]:
        return [*self.keys, *(name for expr in self.made for name in expr.meta.root_names())]

    def named(self, columns: Sequence[str]) -> list[pl.Expr]:
        """The keys under the caller's names, then further columns."""
        refuse_repeated_names([*self.names, *columns])
        keys = [pl.col(key).alias(name) for key, name in zip(self.keys, self.names, strict=True)]
        return [*keys, *map(pl.col, columns)]


def refuse_repeated_names(names: Sequence[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise ValueError(
                f"the result would have two columns named {name!r}. Rename that column of the "
                "forecasts or that metric, or give the expression an .alias(...)."
            )


def summarise(rows: pl.LazyFrame, keys: Sequence[str], columns: dict[str, pl.Expr]) -> pl.LazyFrame:
    return rows.group_by(keys).agg(**columns) if keys else rows.select(**columns)


def look_up(rows: pl.LazyFrame, table: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    """Add the table's row for each row's group; with no keys, its only row."""
    if not keys:
        return rows.join(table, how="cross", maintain_order="left")
    return rows.join(table, list(keys), how="left", nulls_equal=True, maintain_order="left")


def unstack(
    wide: pl.LazyFrame, keys: Sequence[str], cells: dict[str, list[pl.Expr]]
) -> pl.LazyFrame:
    """Turn each row into several. Each name has an expression for each of the new rows."""
    names = {
        name: [f"__tsm_{i}_{j}" for j in range(len(cells[name]))] for i, name in enumerate(cells)
    }
    flat = (
        cell.alias(n) for name in cells for n, cell in zip(names[name], cells[name], strict=True)
    )
    stacked = {name: pl.concat_arr(names[name]) for name in cells}
    return wide.with_columns(flat).select(*keys, **stacked).explode(*cells)
