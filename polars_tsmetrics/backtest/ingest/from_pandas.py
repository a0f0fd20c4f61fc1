"""pandas frames, whose keys may be in the index and whose names may have several levels."""

from typing import Any

import polars as pl


def from_pandas(frame: Any, time: str, values_name: str) -> pl.DataFrame:
    """A named index becomes columns. One of dates without a name is the `time`.

    A Series becomes the column `values_name`.
    """
    if frame.ndim == 1:
        frame = frame.to_frame(values_name)
    columns = [(_flat(name), frame.iloc[:, i]) for i, name in enumerate(frame.columns)]
    names = [name for name, _ in columns]
    index = []
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        name = time if name is None and hasattr(values, "year") else name
        if name is not None and name not in names:
            index.append((str(name), values.to_series()))
    return pl.DataFrame([_column(values, name) for name, values in index + columns])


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


def _column(values: Any, name: str) -> pl.Series:
    if values.dtype.name.startswith("period"):
        values = values.dt.to_timestamp()
    try:
        return pl.from_pandas(values.to_frame("values")).to_series().alias(name)
    except (pl.exceptions.ComputeError, TypeError, ValueError) as error:
        raise TypeError(
            f"Polars cannot read the pandas column {name!r} of type {values.dtype}. Drop it, or "
            'convert it: mixed values with .astype("string"), and times with an offset to a named '
            'zone, as with .dt.tz_convert("Asia/Kolkata").'
        ) from error
