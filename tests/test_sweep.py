"""Sweeps of a tiny notebook, through the command, with real processes and a real cluster."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import choicelens as cl
import filelock
import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import psutil
import pytest
from choicelens.cli import main

NOTEBOOK = """# %% tags=["parameters"]
seed = 0
mask_scale = 0.5
loud = True
table = ""
word = "plain"

# %%
import os, pathlib, time
import choicelens as cl, choicelens.errors
import pandas as pd

with open("started.log", "a") as log:
    print(seed, os.getpid(), file=log)
while os.path.exists(f"hold{seed}"):
    time.sleep(0.05)
assert not os.path.exists(f"fail{seed}"), "unlucky"
read = pathlib.Path(table).read_text() if table else "none"
row = {"score": 1 * mask_scale + seed, "threads": os.environ["OMP_NUM_THREADS"], "read": read}
cl.results.record("first", pd.DataFrame([row | {"library": getattr(cl.errors, "MARK", "old")}]))
cl.results.record("second", pd.DataFrame({"half": [0, 1]}))
"""
COMMAND = [sys.executable, "-c", "import sys; from choicelens.cli import main; sys.exit(main())"]
SWEEP = ["sweep", "probe.py", "--out", "out", "--grid"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("probe.py").write_text(NOTEBOOK)
    Path("started.log").touch()


@pytest.fixture
def launch():
    processes = []

    def start(command, **options):
        processes.append(subprocess.Popen(command, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def started():
    """The seed and the kernel's process of each run so far."""
    return [tuple(map(int, line.split())) for line in Path("started.log").read_text().splitlines()]


def seeds_started():
    return sorted(seed for seed, _ in started())


def results():
    return pd.read_csv("out/results.csv")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_product_of_the_grids_makes_one_tidy_table():
    fixed = ["-p", "loud", "false", "-p", "word", "=1+$1^$", "--jobs", "999"]
    assert main([*SWEEP, "mask_scale=0.25,1,1.0", "--grid", "seed=1,2", *fixed]) == 0
    table = results()
    assert table["score"].tolist() == [1.25, 2.25, 2.0, 3.0]
    assert not table["loud"].any() and set(table["word"]) == {"'=1+$1^$"}
    assert set(table["threads"]) == {max(1, joblib.cpu_count() // 4)}
    assert (table["seconds"] > 0).all() and set(table["pandas"]) == {pd.__version__}
    assert len(pd.read_csv("out/results-second.csv")) == 8
    assert len(list(Path("out/points").glob("*/probe.ipynb"))) == 4
    assert plt.imread("out/results.png").std() > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mask_scal=0.1"], "Did you mean `mask_scale`"),
        (["mask_scale=0.1,1.5"], "between 0 and 1"),
        (["mask_scale=nan"], "finite"),
        (["seed=0,1.5"], "whole number"),
        (["seed"], "lacks a value"),
        (["seed=1", "-p", "seed", "2"], "twice"),
        (["seed=1", "-p", "loud", "nope"], "true or false"),
        (["seed=1", "--jobs", "0"], "--jobs"),
        (["seed=1", "--continue"], "no sweep to continue"),
    ],
)
def test_a_bad_command_runs_and_writes_nothing(arguments, message, capsys):
    assert main([*SWEEP, *arguments]) == 1
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def test_a_failure_is_kept_and_stops_no_other_point(capsys):
    Path("fail1").touch()
    assert main([*SWEEP, "seed=1,2", "--jobs", "1"]) == 1
    assert "1 of 2 points failed" in capsys.readouterr().err
    (traceback,) = Path("out/points").glob("*/traceback.txt")
    assert "AssertionError: unlucky" in traceback.read_text()
    assert (traceback.parent / "probe.failed.ipynb").exists()
    assert results()["seed"].tolist() == [2]
    Path("fail1").unlink()
    assert main([*SWEEP, "seed=1,2"]) == 0
    assert seeds_started() == [1, 1, 2] and not traceback.exists()


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_after_an_interruption_only_the_missing_points_run(ending, launch):
    Path("hold2").touch()
    arguments = [*SWEEP, "seed=1,2", "--jobs", "1"]
    heeding = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    sweep = launch([*COMMAND, *arguments], stderr=subprocess.PIPE, **heeding)
    wait_until(lambda: 2 in seeds_started())
    sweep.send_signal(getattr(signal, ending))
    assert b"Traceback" not in sweep.communicate(timeout=60)[1] and sweep.returncode != 0
    wait_until(lambda: has_ended(started()[-1][1]))
    Path("hold2").unlink()
    assert main(arguments) == 0
    assert seeds_started() == [1, 2, 2] and results()["seed"].tolist() == [1, 2]


def test_edits_reach_no_running_sweep_and_are_never_mixed_in(launch):
    shutil.copytree(Path(cl.__file__).parent, "mine/choicelens")
    mine = {"env": os.environ | {"PYTHONPATH": str(Path("mine").absolute())}}
    Path("hold1").touch()
    sweep = launch([*COMMAND, *SWEEP, "seed=1,2", "--jobs", "1"], **mine)
    wait_until(started)
    with Path("mine/choicelens/errors.py").open("a") as module:
        module.write("MARK = 'new'\n")
    Path("probe.py").write_text(NOTEBOOK.replace("1 * mask", "100 * mask"))
    Path("hold1").unlink()
    assert sweep.wait(120) == 0
    Path("probe.py").write_text(NOTEBOOK)
    more = [*COMMAND, *SWEEP, "seed=1,2,3"]
    assert b"--continue" in subprocess.run(more, capture_output=True, **mine).stderr
    subprocess.run([*more, "--continue"], check=True, **mine)
    assert results()["score"].tolist() == [1.5, 2.5, 3.5] and set(results()["library"]) == {"old"}
    assert seeds_started() == [1, 2, 3]


def test_other_parameters_or_data_are_run_afresh():
    for text, word in [("a", "x"), ("a", "y"), ("b", "y"), ("a", "x")]:
        Path("table.csv").write_text(text)
        assert main([*SWEEP, "seed=1", "-p", "table", "table.csv", "-p", "word", word]) == 0
        assert results()[["read", "word"]].to_numpy().tolist() == [[text, word]]
    assert len(started()) == 3


def test_a_folder_that_is_busy_foreign_or_newer_is_left_alone(capsys):
    Path("out").mkdir()
    with filelock.FileLock("out/.lock"):
        assert main([*SWEEP, "seed=1"]) == 1
    Path("out/results.csv").write_text("mine")
    assert main([*SWEEP, "seed=1"]) == 1
    Path("out/sweep.json").write_text(json.dumps({"format_version": 99}))
    assert main([*SWEEP, "seed=1"]) == 1
    busy, foreign, newer = capsys.readouterr().err.splitlines()
    assert "Another sweep" in busy and "no sweep" in foreign and "newer" in newer
    assert Path("out/results.csv").read_text() == "mine"


def test_a_cluster_finishes_although_a_worker_is_killed(launch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    launch([*dask, "scheduler", "--port", port, *local])
    workers = [
        launch([*dask, "worker", address, "--nthreads=1", "--no-nanny", *local]) for _ in "ab"
    ]
    holds = [Path(f"hold{seed}") for seed in (1, 2, 3)]
    for hold in holds:
        hold.touch()
    sweep = launch([*COMMAND, *SWEEP, "seed=1,2,3", "--scheduler", address])
    wait_until(lambda: len(started()) == 2)
    workers[0].kill()
    wait_until(lambda: any(has_ended(pid) for _, pid in started()))
    for hold in holds:
        hold.unlink()
    assert sweep.wait(120) == 0
    assert results()["score"].tolist() == [1.5, 2.5, 3.5] and len(started()) == 4


def test_a_withheld_point_is_drawn_as_such_and_not_as_a_value():
    runs = pd.DataFrame({"x": [1, 1, 1, 2, 2, 2], "y": [np.nan, np.nan, 9, 1, 2, 6]})
    cl.plots.sweep(runs, "x", "y", title="")
    np.testing.assert_array_equal(plt.gca().lines[0].get_ydata(), [np.nan, 2])
    assert [text.get_text().strip() for text in plt.gca().texts] == ["2/3"]
    plt.close()
