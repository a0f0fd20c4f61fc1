import pytest


@pytest.fixture
def written(tmp_path):
    return lambda bt, *args, **options: bt.report(tmp_path / "report.html", *args, **options)
