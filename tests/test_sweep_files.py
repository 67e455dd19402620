"""A sweep replaces and removes its own reports, and nothing else. Begun from 0.1.0's folder."""

import json
import shutil
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from choicelens.batch.sweep_folder import SweepFolder
from choicelens.cli import main

RELEASED = Path(__file__).parent / "released/0.1.0/sweep"
CONTINUE = ["sweep", "probe.py", "--out", "out", "--continue", "--grid"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(RELEASED, "out")
    Path("probe.py").touch()


def reports():
    return {path.name for path in Path("out").glob("results*")}


def test_with_no_point_done_only_the_sweeps_own_reports_go():
    (point,) = Path("out/points").glob("*/result.json")
    document = json.loads(point.read_bytes())
    document["tables"]["my table"] = "code\n02139\nNA\n"
    point.write_text(json.dumps(document))
    Path("out/results-my-table.csv").write_text("as 0.1.0 named it")
    mine = {"results_final.csv", "results-notes.csv", "results.partial"}
    for name in mine:
        Path("out", name).write_text("mine")
    assert main([*CONTINUE, "seed=2", "--timeout", "0.01"]) == 1
    assert reports() == mine
    assert main([*CONTINUE, "seed=1"]) == 0
    assert reports() == mine | {"results.csv", "results.png", "results-my-table.csv"}
    assert {Path("out", name).read_text() for name in mine} == {"mine"}
    assert Path("out/results.csv").read_text() == (RELEASED / "results.csv").read_text()
    codes = pd.read_csv("out/results-my-table.csv", dtype=str, keep_default_na=False)["code"]
    assert codes.tolist() == ["02139", "NA"]


def test_an_edited_report_stops_the_sweep_before_it_starts(capsys):
    assert main([*CONTINUE, "seed=1"]) == 0
    Path("out/results.csv").write_text("with my notes")
    assert main([*CONTINUE, "seed=2"]) == 1
    assert "has been edited" in capsys.readouterr().err
    assert Path("out/results.csv").read_text() == "with my notes"
    assert len(list(Path("out/points").iterdir())) == 1


def test_a_stale_report_goes_unless_it_has_been_edited():
    folder = SweepFolder(Path("out"), "probe")
    folder.publish({"results-a.csv": b"a", "results-b.csv": b"b"})
    Path("out/results-b.csv").write_text("with my notes")
    folder.publish({"results.csv": b"new"})
    assert reports() == {"results.csv", "results-b.csv"}


@pytest.fixture
def point():
    folder = SweepFolder(Path("out"), "probe")
    (point,) = folder.points([{"seed": 1}], {"seed": 0}, folder.kept().code)
    assert point.result().tables["doubled"]["twice"].tolist() == [2]
    return point


def test_an_old_point_that_exited_is_not_done(point):
    notebook = nbformat.read(path := point.folder / "probe.ipynb", 4)
    notebook.cells[-1].outputs = [nbformat.v4.new_output("error", ename="SystemExit")]
    nbformat.write(notebook, path)
    assert point.result() is None


@pytest.mark.parametrize(
    "damage", ["[]", "1", '{"tables": 3, "facts": {}}', '{"tables": {"t": {}}, "facts": {}}']
)
def test_a_damaged_result_is_none(damage, point):
    (point.folder / "result.json").write_text(damage)
    assert point.result() is None
