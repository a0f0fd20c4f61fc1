"""Ids such as "north" and "North ", which may be one series typed twice."""

import polars as pl

from .._expr.columns import is_text
from .columns import ID
from .frames import Frame
from .given_history import GivenHistory
from .keys import describe
from .roles import Roles

_PLAIN, _OURS = "__tsm_plain", "__tsm_ours"


def refuse_lookalikes(
    source: Frame, roles: Roles, series: pl.DataFrame, history: GivenHistory | None
) -> None:
    """Two ids are shown to be two series by one frame that has both at one time."""
    keys = list(roles.series)
    texts = [key for key in keys if is_text(series.schema[key])]
    if not texts:
        return
    as_text = pl.col(keys).cast(pl.String)
    ids = series.drop(ID).select(as_text, pl.lit(True).alias(_OURS))
    if history is not None and history.has_other_series:
        theirs = history.frame.lazy().select(keys).unique().select(as_text).collect()
        ids = pl.concat([ids, theirs], how="diagonal").unique(keys, keep="first")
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
    for frame in [source, *([history.frame] if history else [])]:
        if suspects.is_empty():
            return
        rows = frame.lazy().select(as_text, roles.time).join(suspects.lazy(), keys).unique()
        together = rows.filter(pl.len().over(_PLAIN, roles.time) > 1).select(_PLAIN)
        suspects = suspects.join(together.collect(), _PLAIN, how="anti")
    if not suspects.is_empty():
        pair = suspects.sort(_PLAIN, *keys).select(keys)
        raise ValueError(
            f"{describe(pair)} and {describe(pair[1:])} differ only in case, spaces or Unicode "
            "form, and never share a time. If they are one series, clean the ids in both frames, "
            "as with .str.strip_chars().str.to_lowercase(). If they are two, rename one."
        )
