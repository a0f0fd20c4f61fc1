"""The code in the README and the manual runs, and prints what is shown."""

import re

import polars as pl
import pytest

from polars_tsmetrics._expr.view import CATALOGUE

from ..helpers.manual import PAGES

BLOCK = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)


@pytest.fixture
def catalogue_restored():
    before = dict(CATALOGUE)
    yield
    for name in set(CATALOGUE) - set(before):
        del CATALOGUE[name]


@pytest.mark.usefixtures("catalogue_restored")
@pytest.mark.parametrize("page", sorted(name for name in PAGES if BLOCK.search(PAGES[name])))
def test_python_blocks_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    with pl.Config():
        for code, shown in BLOCK.findall(PAGES[page]):
            exec(code, names)
            assert capsys.readouterr().out == shown
