"""The repository's parts stay in step with each other."""

import json
import re
import shutil
import tomllib
from importlib.metadata import requires
from pathlib import Path

import nbformat
import pytest
import yaml
from choicelens.batch import notebooks
from jupytext import TextFileContentsManager
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
CONDA_NAMES = {"torch": "pytorch-cpu", "matplotlib": "matplotlib-base"}
CONDA_NAMES["opencv-python-headless"] = "py-opencv"


@pytest.mark.parametrize("notebook", notebooks.find([]), ids=lambda notebook: notebook.name)
def test_each_committed_notebook_is_its_source_executed(notebook):
    def content(cells):
        return [(cell.cell_type, cell.source, cell.metadata.get("tags", [])) for cell in cells]

    executed = nbformat.read(notebook.source.with_suffix(".ipynb"), 4).cells
    assert content(executed) == content(notebook.read().cells), "run `make notebooks`"
    code = [cell for cell in executed if cell.cell_type == "code"]
    # nbval skips the comparison of a cell that has no count.
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    for cell in code:
        assert "results.record" not in cell.source or "nbval-ignore-output" in cell.metadata.tags
    assert not [o for cell in code for o in cell.outputs if o.get("name") == "stderr"]
    assert (
        notebook.defaults().items() >= {"seed": 0, "source": "builtin", "profile": "quick"}.items()
    )


@pytest.mark.parametrize("served", ["", "notebooks"])
def test_saving_in_jupyter_keeps_the_pair_in_step(served, tmp_path):
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")
    server = TextFileContentsManager(root_dir=str(tmp_path / served))
    source = tmp_path / "notebooks/04_beyond_iia.py"
    path = source.with_suffix(".ipynb").relative_to(tmp_path / served).as_posix()
    before, opened = source.read_text("utf-8"), server.get(path)
    opened["content"].cells[1].source += "\nmine = 1"
    server.save(opened, path)
    assert "mine = 1" in (after := source.read_text("utf-8"))
    assert after.replace("mine = 1\n", "") == before


def test_environment_and_constraints_follow_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = list(
        map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"])
    )
    conda = set(yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"])
    assert conda - {"python=3.14", "pip"} == {
        f"{CONDA_NAMES.get(r.name, r.name)}{r.specifier}" for r in wanted
    }
    pins = re.findall(r"(?m)^(\S+)==([^\s;]+)", (ROOT / "constraints.txt").read_text())
    bounds = {requirement.name: requirement.specifier for requirement in wanted}
    assert dict(pins).keys() == bounds.keys()
    assert all(version in bounds[name] for name, version in pins)


@pytest.mark.parametrize("name", ["jinja2", "openpyxl"])
def test_a_lower_bound_is_one_that_this_pandas_accepts(name):
    """pandas refuses an old optional dependency when it is used, and pip does not check that."""
    ours = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (bound,) = next(r.specifier for r in map(Requirement, ours) if r.name == name)
    wanted = next(r for r in map(Requirement, requires("pandas")) if r.name == name)
    assert bound.version in wanted.specifier


def test_every_result_says_what_made_it():
    entries = json.loads((ROOT / "reports/provenance.json").read_bytes())
    assert entries.keys() == {
        p.name for p in ROOT.glob("reports/*") if p.suffix in (".csv", ".png")
    }
    assert all(
        entry["source"] and entry["seeds"] and entry["versions"] for entry in entries.values()
    )


def test_the_readmes_example_runs(weights, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"))
    exec(example, names := {})
    assert names["report"].unidentified == ["windows"]
    assert "not identified" in capsys.readouterr().out
