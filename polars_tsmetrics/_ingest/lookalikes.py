"""Ids such as "north" and "North ", which may be one series typed twice."""

import polars as pl

from .._calendar.columns import ID
from .._expr.columns import is_text
from .._expr.words import describe
from .sorting import SortedRows

_PLAIN, _OURS = "__tsm_plain", "__tsm_ours"


def refuse_lookalikes(forecasts: SortedRows, past: SortedRows | None, time: str) -> None:
    """Two ids are shown to be two series by one frame that has both at one time."""
    series = forecasts.series
    keys = series.columns[1:]
    texts = [key for key in keys if is_text(series[key].dtype)]
    if not texts:
        return
    as_text = pl.col(keys).cast(pl.String)
    ids = series.select(as_text, pl.lit(True).alias(_OURS))
    if past is not None and len(past.unlisted):
        theirs = past.unlisted.select(keys).unique().select(as_text)
        ids = pl.concat([ids, theirs], how="diagonal")
    # Unicode forms are slow to find, and ASCII has only one.
    sizes = pl.col(texts).str.len_bytes() == pl.col(texts).str.len_chars()
    is_ascii = ids.select(pl.all_horizontal(sizes).all()).item()
    text = pl.col(texts) if is_ascii else pl.col(texts).str.normalize("NFKC")
    others = [key for key in keys if key not in texts]
    plain = pl.struct(text.str.strip_chars().str.to_lowercase(), *others)
    if ids.select(plain.hash().n_unique()).item() == len(ids):
        return
    suspects = ids.with_columns(plain.alias(_PLAIN)).filter(pl.col(_PLAIN).is_duplicated())
    suspects = suspects.filter(pl.col(_OURS).any().over(_PLAIN))
    for frame in filter(None, [forecasts, past]):
        own = series.drop(ID)[frame.panel.ids()]
        each = (own.hstack(frame.panel.read([time])), frame.unlisted)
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
