"""The report's terms, each in a few words."""

from .._data.forecasts import Forecasts
from .._findings.figures import AVERAGES
from .._scoring.measures import Measure

SKILL = "the share of the baseline's error that a model removes"
SERIES_WON = "the share of the series on which a model beats the baseline; a tie counts half"
RELATIVE_SKILL = "a model's error over that of the others, on the rows that each pair shares"
NET_MISS = "The net miss is the sum of the forecasts less that of the actuals."
P_VALUE = "how often two equally good models would show so large a gap; below 0.05 is rare"


def method_of(data: Forecasts, measure: Measure, test: str) -> dict[str, str]:
    """How the verdict was reached, by topic."""
    found = {
        "Rows": "Every model is scored on the rows that all of them forecast."
        if data.options.common_rows
        else "Each model is scored on its own rows, and compared on those that it shares."
    }
    if data.n_series > 1:
        average = AVERAGES[measure.average] or "Each model's mean rank over series."
        found["Average"] = average + (
            f" Series are weighted by {data.options.weight}." if data.options.weight else ""
        )
    if test and not test.startswith("none"):
        found["Test"] = f"A {test}. Its 5% level is divided among the leader's rivals."
    return found
