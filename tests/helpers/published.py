"""Where the forecasts and scores of others are, which are not ours to put in the repository."""

from pathlib import Path

DATA = Path(__file__).parents[3] / "shared" / "data"
