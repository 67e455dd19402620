"""The pages of results and timings show what the stored tables hold."""

import importlib
import re
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def summarise(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "experiments")
    return importlib.import_module("summarise")


def test_the_pages_are_up_to_date(summarise, tmp_path, monkeypatch):
    """Copies whose marks have been emptied are filled to be the committed pages again."""
    committed = {}
    for page in summarise.PAGES:
        copy = Path(shutil.copy(page, tmp_path))
        committed[copy] = page.read_text("utf-8")
        copy.write_text(summarise.MARK.sub(r"<!-- \1 --><!-- end -->", committed[copy]), "utf-8")
        assert not re.search(r"(?m)^\|", copy.read_text("utf-8")), "a table has no mark"
    monkeypatch.setattr(summarise, "PAGES", list(committed))
    summarise.main()
    for copy, text in committed.items():
        assert copy.read_text("utf-8") == text, "run `python experiments/summarise.py`"


def test_every_table_and_number_has_its_mark(summarise):
    text = "".join(page.read_text("utf-8") for page in summarise.PAGES)
    marked = {name for name, _ in summarise.MARK.findall(text)}
    assert marked == {*summarise.tables(), *summarise.numbers()}
    assert not re.search(r"(?m)^<!-- \w+ -->.", text), "a mark at a line's start ends the paragraph"
