"""The benchmarks are too slow for the tests to run, but their timer works and they import."""

import importlib
from pathlib import Path
from unittest.mock import Mock

import pytest

FOLDER = Path(__file__).parent / "benchmarks"


@pytest.fixture(autouse=True)
def search_path(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER.parents[1] / "experiments")
    monkeypatch.syspath_prepend(FOLDER)


@pytest.mark.parametrize("script", sorted(FOLDER.glob("*.py")), ids=lambda path: path.stem)
def test_a_script_imports_and_has_no_timer_of_its_own(script):
    pytest.importorskip("resource")  # which Windows lacks
    if script.stem == "lattice_peer":
        pytest.importorskip("pytorch_lattice", reason="only `make benchmarks` installs this peer")
    names = vars(importlib.import_module(script.stem))
    assert script.stem == "timer" or not {"time", "timeit"} & set(names)


def test_the_timer_gives_the_best_of_three_unless_a_call_is_slow(monkeypatch):
    pytest.importorskip("resource")
    timer = importlib.import_module("timer")
    clock = Mock(perf_counter=Mock(side_effect=[0, 5, 10, 12, 20, 23, 30, 35]))
    monkeypatch.setattr(timer, "time", clock)
    work = Mock(side_effect="abcd")
    assert timer.best_of_three(work) == (2, "b")
    assert timer.best_of_three(work, unless_over=4) == (5, "d")
