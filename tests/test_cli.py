import errno
import json
import shutil
import socket
import sys
from pathlib import Path

import choicelens as cl
import jupytext
import nbformat
import pytest
from choicelens.batch import executed
from choicelens.batch.notebooks import Notebook, find
from choicelens.cli import main
from conftest import widen

NOTEBOOK = """# %% [markdown]
# # A <test>

# %% tags=["parameters"]
seed = 0
source = "builtin"
share = 0.5
loud = True

# %% tags=["hide-input"]
import pandas as pd
import choicelens as cl

assert seed != 13, "unlucky"
cl.results.record("seen", pd.DataFrame([{"seed": seed, "share": share, "loud": loud}]))
"""
SEVERAL_CELLS = """# %% tags=["parameters"]
formula = "bs(x, df=4)"

# %%
import sys, pandas as pd, choicelens as cl
early = formula

# %% tags=["parameters"]
limit = None

# %%
cl.results.record("seen", pd.DataFrame([[early, limit, sys.executable]]))
"""
LONG = ["--case", "id", "--alt", "mode", "--choice", "chosen"]


def run(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture
def notebook(tmp_path):
    (tmp_path / "probe.py").write_text(NOTEBOOK)
    return tmp_path / "probe.py"


def test_fit_long_and_wide(trips, tmp_path, capsys):
    trips.to_csv(tmp_path / "long.csv", index=False)
    widen(trips).to_excel(tmp_path / "wide.xlsx")
    expected = cl.mnl("cost | income", cl.ChoiceData.from_long(trips, person="person"), base="car")
    shared = ["--formula", "cost | income", "--person", "person", "--base", "car"]
    assert run("fit", tmp_path / "long.csv", *LONG, *shared, "--out", tmp_path / "fit") == 0
    assert capsys.readouterr().out.strip() == str(expected) == str(cl.load(tmp_path / "fit"))
    assert run("fit", tmp_path / "wide.xlsx", "--choice", "mode", *shared, "--json") == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["params"] == pytest.approx(expected.params.to_dict())
    assert printed["bse"] == pytest.approx(expected.bse.to_dict())


def test_a_fault_is_one_line_and_a_failure(trips, tmp_path, capsys):
    trips.to_csv(tmp_path / "long.csv", index=False)
    assert run("fit", tmp_path / "long.csv", *LONG, "--formula", "cots") == 1
    assert (
        capsys.readouterr().err == "choicelens: There is no column `cots`. Did you mean `cost`?\n"
    )


def test_run_passes_typed_parameters_and_a_failure_keeps_the_last_result(
    notebook, tmp_path, capsys
):
    out = ["--out", tmp_path / "out"]
    parameters = ["-p", "loud", "false", "-p", "share", "1", "-p", "seed", "3"]
    assert run("run", notebook, *parameters, *out) == 0
    assert run("run", notebook, "-p", "seed", "13", *out) == 1
    assert "unlucky" in capsys.readouterr().err
    seen = cl.results.recorded(tmp_path / "out/probe.ipynb")["seen"]
    assert seen.to_dict("records") == [{"seed": 3, "share": 1.0, "loud": False}]
    assert "unlucky" in str(nbformat.read(tmp_path / "out/probe.failed.ipynb", 4).cells[-1].outputs)


def test_notebooks_run_side_by_side_and_a_failure_is_named(notebook, tmp_path, capsys):
    (other := tmp_path / "other.py").write_text(NOTEBOOK.replace("13", "0"))
    assert run("run", notebook, other, "--jobs", 2, "--out", tmp_path) == 1
    assert "other failed" in capsys.readouterr().err
    assert run("run", notebook, other, "--jobs", 2, "-p", "seed", 1, "--out", tmp_path) == 0
    assert cl.results.recorded(tmp_path / "other.ipynb")["seen"]["seed"].item() == 1


def test_copying_the_course_keeps_a_readers_edits(tmp_path):
    (mine := tmp_path / "01_binary_choice.ipynb").write_text("edited")
    assert run("notebooks", tmp_path) == 0
    assert mine.read_text() == "edited" and len([*tmp_path.glob("*.ipynb")]) == 18
    assert nbformat.read(tmp_path / "10_masking.ipynb", 4).cells[1].metadata.tags == ["parameters"]


def test_a_full_disk_is_named_and_keeps_the_earlier_fit(trips, tmp_path, capsys, monkeypatch):
    def fill(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    trips.to_csv(tmp_path / "long.csv", index=False)
    command = ["fit", tmp_path / "long.csv", *LONG, "--out", tmp_path / "fit", "--formula"]
    assert run(*command, "cost") == 0
    monkeypatch.setattr(Path, "write_bytes", fill)
    assert run(*command, "time") == 1
    assert "No space left on device" in (said := capsys.readouterr().err) and "fit.json" in said
    assert "cost" in cl.load(tmp_path / "fit").params
    assert [path.name for path in (tmp_path / "fit").iterdir()] == ["fit.json"]


def test_a_folder_that_cannot_be_written_stops_a_run_before_it_starts(notebook, tmp_path, capsys):
    (tmp_path / "probe.failed.ipynb").mkdir()  # permissions would not stop the superuser
    assert run("run", notebook, "-p", "seed", 13, "--out", tmp_path) == 1
    assert "probe.failed.ipynb" in (said := capsys.readouterr().err) and "unlucky" not in said


def test_the_named_file_runs_here_with_the_given_values(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("pair.py").write_text("raise ValueError('the wrong file')")
    jupytext.write(jupytext.reads(SEVERAL_CELLS, "py:percent"), "pair.ipynb")
    (foreign := tmp_path / "jupyter/kernels/python3").mkdir(parents=True)
    specification = {"argv": ["another-python"], "display_name": "Other", "language": "python"}
    (foreign / "kernel.json").write_text(json.dumps(specification))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    given = ["-p", "formula", "a = 'b'", "-p", "limit", "5"]
    assert run("run", "pair.ipynb", *given, "--out", "out_{v2}") == 0
    assert "unknown" not in capfd.readouterr().err
    seen = cl.results.recorded(Path("out_{v2}/pair.ipynb"))["seen"]
    assert seen.iloc[0].tolist() == ["a = 'b'", 5, sys.executable]
    # Run again, that notebook would use the injected values, so they are its defaults.
    assert Notebook(Path("out_{v2}/pair.ipynb")).defaults() == {"formula": "a = 'b'", "limit": 5}


@pytest.mark.parametrize("ending", ["import sys; sys.exit(0)", "exit()"])
def test_a_notebook_that_exits_has_failed(ending, tmp_path, capsys):
    (tmp_path / "early.py").write_text(f"{ending}\n")
    assert run("run", tmp_path / "early.py", "--out", tmp_path) == 1
    assert "called `exit`" in capsys.readouterr().err
    assert not (tmp_path / "early.ipynb").exists()


def test_a_run_replaces_its_own_output_and_nobodys_work(notebook, tmp_path, capsys):
    target = tmp_path / "probe.ipynb"
    assert run("run", notebook, "-p", "seed", 1, "--out", tmp_path) == 0
    notebook.write_text(NOTEBOOK.replace("seed = 0", "seed = 2"))
    assert run("run", notebook, "--out", tmp_path) == 0
    assert cl.results.recorded(target)["seen"]["seed"].item() == 2
    target.write_text(edited := target.read_text().replace("unlucky", "my own words"))
    assert run("run", notebook, "--out", tmp_path) == 1
    assert "has been edited" in capsys.readouterr().err
    assert run("run", target, "--out", tmp_path) == 1
    assert "its source" in capsys.readouterr().err
    assert target.read_text() == edited


def test_a_committed_notebook_may_be_replaced_after_its_source_has_changed():
    for course in find([]):
        assert executed.replaceable(course.source.with_suffix(".ipynb"), nbformat.v4.new_notebook())


def test_two_notebooks_of_one_name_are_refused(notebook, tmp_path, capsys):
    (tmp_path / "other").mkdir()
    other = shutil.copy(notebook, tmp_path / "other")
    assert run("run", notebook, other, "--out", tmp_path) == 1
    assert "both be saved" in capsys.readouterr().err


def test_real_data_out_of_reach_is_one_message_and_keeps_the_last_run(
    notebook, tmp_path, capsys, monkeypatch
):
    monkeypatch.setenv("CHOICELENS_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert run("run", notebook, "--out", tmp_path) == 0
    earlier = (tmp_path / "probe.ipynb").read_bytes()
    with socket.socket() as deaf:  # holds a port, and never listens on it
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        notebook.write_text(
            f"{NOTEBOOK}from choicelens.datasets import downloads\n"
            f"downloads.SOURCES['files']['swissmetro.dat']['url'] = {url!r}\n"
            "cl.datasets.swissmetro()\n"
        )
        assert run("run", notebook, "--out", tmp_path) == 1
    assert "could not be downloaded" in (said := capsys.readouterr().err) and "yourself" in said
    assert (tmp_path / "probe.ipynb").read_bytes() == earlier


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("sed", "1", "Did you mean `seed`"),
        ("seed", "1.5", "whole number"),
        ("seed", "-1", "between 0 and"),
        ("source", "rael", "Did you mean `real`"),
        ("loud", "maybe", "true or false"),
    ],
)
def test_bad_parameters_stop_the_run_before_it_starts(
    notebook, tmp_path, capsys, name, value, message
):
    assert run("run", notebook, "-p", name, value, "--out", tmp_path / "out") == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("--fixed price=-1,time=-.5", lambda *x: cl.mnl(*x, fixed={"price": -1, "time": -0.5})),
        ("--nest a=r1,r2 --shared", lambda *x: cl.nested(*x, {"a": ["r1", "r2"]}, shared=True)),
        (
            "--random price=-lognormal time=normal --correlated --draws 32 --seed 3",
            lambda *x: cl.mixed(
                *x, {"price": "-lognormal", "time": "normal"}, correlated=True, draws=32, seed=3
            ),
        ),
        ("--wtp price", lambda *x: cl.mixed(*x, {}, wtp="price")),
        (
            "--classes 2 --vary price time --membership income --no-panel --starts 3",
            lambda *x: cl.latent_class(
                *x, vary=["price", "time"], membership="income", panel=False, starts=3
            ),
        ),
    ],
)
def test_the_command_fits_and_saves_each_model(options, model, tmp_path, capsys):
    data = cl.simulate.classes(200)
    data.table.to_csv(tmp_path / "t.csv", index=False)
    layout = "--case case --alt route --choice chosen --person person --json --formula price+time|0"
    arguments = ["fit", str(tmp_path / "t.csv"), *layout.split(), "--out", str(tmp_path / "fit")]
    assert main([*arguments, *options.split()]) == 0
    expected = pytest.approx(model("price+time|0", data).params.to_dict(), rel=1e-4)
    assert json.loads(capsys.readouterr().out)["params"] == expected
    assert cl.load(tmp_path / "fit").params.to_dict() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--choice c --draws 9", "--draws needs --random"),
        ("--choice c --classes 2 --random x=normal", "--random does not go with --classes"),
        ("--choice c --random x", "NAME=VALUE"),
        ("--choice c --fixed x=one", "fixed at a number"),
        ("--choice c --fixed x=1,x=2", "once for each name"),
        ("--choice c --nest a,b", "a name of its own"),
        ("--choice c --rank r", "either --choice or --rank"),
        ("", "either --choice or --rank"),
    ],
)
def test_options_that_do_not_go_together_are_refused(options, message, capsys):
    assert main(["fit", "absent.csv", "--formula", "x", *options.split()]) == 1
    assert message in capsys.readouterr().err
