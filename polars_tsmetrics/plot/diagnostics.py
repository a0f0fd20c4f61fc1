"""Residual diagnostics: what pattern is left in the errors?"""

import altair as alt

from .._ingest.settings import USUAL_CUTOFF, USUAL_SERIES, USUAL_TIME
from ._drawing.content import Names, Source, read
from ._drawing.errors import Errors
from ._drawing.panels import Panels


def residuals(
    df: Source,
    forecast: Names = None,
    *,
    models: Names = None,
    actual: str = "y",
    time: str | None = USUAL_TIME,
    series: Names = USUAL_SERIES,
    cutoff: str | None = USUAL_CUTOFF,
) -> alt.VConcatChart:
    """Errors over time, their histogram and their autocorrelation.

    The frame and its columns are as in `prediction`.
    """
    content = read(df, forecast, models, actual, time, series, cutoff)
    return Panels(content, [Errors(content)]).stacked()
