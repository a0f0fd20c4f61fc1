"""pandas frames, column by column: Polars' own conversion needs PyArrow for text."""

from typing import Any

import numpy as np
import polars as pl


def from_pandas(frame: Any, time: str, actual: str) -> pl.DataFrame:
    """A named index becomes columns. One of dates without a name is the `time`."""
    if frame.ndim == 1:
        frame = frame.to_frame(actual)
    columns = [(_flat(name), frame.iloc[:, i]) for i, name in enumerate(frame.columns)]
    names = [name for name, _ in columns]
    index = []
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        name = time if name is None and hasattr(values, "year") else name
        if name is not None and name not in names:
            index.append((str(name), values.to_series()))
    return pl.DataFrame([_column(values).alias(name) for name, values in index + columns])


def _flat(name: object) -> str:
    """sktime's ("y", 0.1) is a quantile, and its ("y", 0.8, "lower") the end of an interval."""
    match name:
        case (owner, float(p)) if 0 < p < 1:
            return f"{owner}-q-{p!r}"
        case (owner, float(level), "lower" | "upper" as side) if 0 < level < 1:
            return f"{owner}-{'lo' if side == 'lower' else 'hi'}-{100 * level:.7g}"
        case tuple():
            return "_".join(str(part) for part in name if part != "")
    return str(name)


def _column(values: Any) -> pl.Series:
    if hasattr(values.dtype, "pyarrow_dtype"):
        return pl.Series(values)
    if values.dtype.name.startswith("period"):
        values = values.dt.to_timestamp()
    if (zone := getattr(values.dtype, "tz", None)) is not None:
        instants = _column(values.dt.tz_convert(None)).dt.replace_time_zone("UTC")
        return instants.cast(pl.Datetime("ms" if values.dt.unit == "s" else values.dt.unit, zone))
    if isinstance(values.dtype, np.dtype) and values.dtype.kind != "O":
        # Polars has no unit of seconds.
        array = (
            values.dt.as_unit("ms") if values.dtype.name.endswith("[s]") else values
        ).to_numpy()
        return pl.Series(array, nan_to_null=True)
    if hasattr(values.dtype, "numpy_dtype"):
        return pl.Series(values.to_numpy(values.dtype.numpy_dtype, na_value=0)).set(
            pl.Series(values.isna().to_numpy()), None
        )
    if values.dtype == object and not all(type(cell) is str for cell in values):
        cells = [
            cell.tolist() if isinstance(cell, np.ndarray) else cell
            for cell in values.where(values.notna(), None)
        ]
        if len({isinstance(cell, list | tuple | dict) for cell in cells if cell is not None}) > 1:
            cells = [None if cell is None else str(cell) for cell in cells]
        return pl.Series(cells, strict=False)
    codes, distinct = values.factorize()
    column = pl.Series(distinct.tolist(), strict=False).gather(pl.Series(codes).replace(-1, None))
    return (
        column.cast(pl.Categorical)
        if values.dtype.name == "category" and column.dtype == pl.String
        else column
    )
