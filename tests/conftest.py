from pathlib import Path

import polars as pl
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def published():
    """Reads third-party forecasts and scores, which are not ours to put in the repository."""
    if not DATA.is_dir():
        pytest.skip("the published data sets are not in ../shared/data")
    return lambda name: (pl.read_csv if name.endswith(".csv") else pl.read_parquet)(DATA / name)


@pytest.fixture(params=["in-memory", "streaming"])
def engine(request):
    return request.param
