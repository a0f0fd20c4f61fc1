"""Ids such as "north" and "North ", which may be one series typed twice."""

import polars as pl

from ..._expr.columns import columns_of, is_text
from ..._util.words import describe
from ..column_names import ID
from ..data.runs import ids_of_rows
from .sorting import SortedRows

_PLAIN, _OURS = "__tsm_plain", "__tsm_ours"


def refuse_lookalikes(forecasts: SortedRows, past: SortedRows | None, time: str) -> None:
    """Two ids are shown to be two series by one frame that has both at one time."""
    series = forecasts.series
    keys = series.columns[1:]
    texts = [key for key in keys if is_text(series[key].dtype)]
    if not texts:
        return
    ids = columns_of(series, keys)
    if past is not None and len(past.unlisted):
        ids = pl.concat(part.cast(pl.String) for part in (ids, past.unlisted[keys].unique()))
    plain = [_plain(ids[key]) if key in texts else ids[key] for key in keys]
    if pl.DataFrame(plain).hash_rows().n_unique() == len(ids):
        return
    as_text = pl.col(keys).cast(pl.String)
    ids = ids.select(
        as_text, pl.struct(plain).alias(_PLAIN), (pl.row_index() < len(series)).alias(_OURS)
    )
    suspects = ids.filter(pl.col(_PLAIN).is_duplicated())
    suspects = suspects.filter(pl.col(_OURS).any().over(_PLAIN))
    for frame in filter(None, [forecasts, past]):
        own = series.drop(ID)[ids_of_rows(frame.runs)]
        each = (own.hstack([frame.rows[time]]), frame.unlisted)
        rows = pl.concat(part.select(as_text, time) for part in each).join(suspects, keys).unique()
        together = rows.filter(pl.len().over(_PLAIN, time) > 1).select(_PLAIN)
        suspects = suspects.join(together, _PLAIN, how="anti")
    if not suspects.is_empty():
        pair = suspects.sort(_PLAIN, *keys).select(keys)
        raise ValueError(
            f"{describe(pair)} and {describe(pair[1:])} differ only in case, spaces or Unicode "
            "form, and never share a time. If they are one series, clean the ids in both frames, "
            "as with .str.strip_chars().str.to_lowercase(). If they are two, rename one."
        )


def _plain(ids: pl.Series) -> pl.Series:
    text = ids.cast(pl.String)
    # Unicode forms are slow to find, and ASCII has only one.
    if not text.str.len_bytes().equals(text.str.len_chars()):
        text = text.str.normalize("NFKC")
    return text.str.strip_chars().str.to_lowercase()
