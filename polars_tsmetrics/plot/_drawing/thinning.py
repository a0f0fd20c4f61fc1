"""Breaking lines at gaps, and thinning long lines to rows that give the same picture."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..._expr.columns import column, over
from ..._util.words import counted


def finite_only(rows: pl.DataFrame, names: Sequence[str]) -> tuple[pl.DataFrame, int]:
    """The rows with null for what cannot be drawn, and the number of infinite values."""
    floats = [rows[name] for name in names if rows[name].dtype.is_float()]
    n_infinite = sum(int(values.is_infinite().sum()) for values in floats)
    return rows.with_columns(values.set(~values.is_finite(), None) for values in floats), n_infinite


def infinite_note(n_infinite: int) -> str:
    return f"Not drawn: {counted(n_infinite, 'infinite value')}." if n_infinite else ""


def with_breaks(rows: pl.DataFrame, time: str, keys: Sequence[str] = ()) -> pl.DataFrame:
    """Add an empty row in each unusual pause, so that no line is drawn across it.

    A pause that comes once in six rows, such as a weekend, is usual.

    Args:
        rows: In order of time within each line.
        time: The column of times.
        keys: The first tells the lines apart. Pauses are judged among rows that agree in all.
    """
    at = column(time).to_physical()
    pauses = rows.select(*keys, tsm_at=at, tsm_pause=over(at.shift(-1) - at, keys[:1]))
    usual = over(pl.col("tsm_pause").quantile(0.85, "lower"), keys).cast(pauses["tsm_at"].dtype)
    breaks = pauses.with_columns(tsm_usual=usual).with_row_index("tsm_row")
    breaks = breaks.filter(pl.col("tsm_pause") > 1.5 * pl.col("tsm_usual"))
    if breaks.is_empty():
        return rows
    inside = (pl.col("tsm_at") + pl.col("tsm_usual")).cast(rows.schema[time]).alias(time)
    parts = [rows.with_row_index("tsm_row"), breaks.select("tsm_row", *keys, inside)]
    return pl.concat(parts, how="diagonal").sort("tsm_row", maintain_order=True).drop("tsm_row")


def rows_to_keep(lines: pl.DataFrame, times: pl.Series, most: int) -> NDArray[np.intp]:
    """About `most` rows: each line's highest and lowest point, and longest gap, per stretch."""
    n_rows = len(lines)
    if n_rows <= most:
        return np.arange(n_rows)
    stretch = -(-n_rows // max(most // (2 * lines.width + 2), 1))
    at = times.to_physical().cast(pl.Float64)
    kept = [np.array([0, n_rows - 1])]
    for line in lines.cast(pl.Float64):
        values = line.to_numpy()
        kept += [_highest(values, stretch), _highest(-values, stretch)]
        if line.has_nulls():
            next_value_at = at.set(line.is_null(), None).fill_null(strategy="backward")
            gaps = _highest((next_value_at - at).to_numpy(), stretch)
            gaps = gaps[np.isnan(values[gaps])]
            ends = at.search_sorted(next_value_at.gather(gaps).drop_nulls()).to_numpy()
            kept += [gaps - 1, gaps, ends.astype(np.intp)]
    return np.unique(np.concatenate(kept).clip(0, n_rows - 1))


def _highest(values: NDArray[np.float64], stretch: int) -> NDArray[np.intp]:
    """The row of each stretch's highest value."""
    padded = np.full(-(-len(values) // stretch) * stretch, -np.inf)
    np.fmax(values, -np.inf, out=padded[: len(values)])
    return np.asarray(
        padded.reshape(-1, stretch).argmax(axis=1) + np.arange(0, len(values), stretch)
    )
