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
import os, pathlib, subprocess, sys, time
import choicelens as cl, choicelens.errors
import pandas as pd

if word == "daemon":  # an orphan in a session of its own, which no signal to a group would reach
    start = "import subprocess as s; print(s.Popen(['sleep', '600'], start_new_session=1).pid)"
    with open("daemons.log", "a") as log:
        subprocess.run([sys.executable, "-c", start], stdout=log)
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
EDITED_NOTEBOOK = """# %% tags=["parameters"]
seed = 0
folder = "."
table = "none"

# %%
import os, pathlib, time, pandas as pd, choicelens as cl
with open("started.log", "a") as log:
    print(seed, os.getpid(), file=log)
while os.path.exists("hold"):
    time.sleep(0.05)
{reading}
pathlib.Path("has_read").touch()
while os.path.exists("hold_again"):
    time.sleep(0.05)
cl.results.record("first", pd.DataFrame(dict(read=[read])))
"""
POSIX = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
LINUX = pytest.mark.skipif(
    sys.platform != "linux", reason="only Linux lets a process adopt orphans"
)
HEEDING = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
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


@pytest.fixture
def cluster(launch):
    """Starts a scheduler and so many workers, and gives its address and their processes."""

    def start(count):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = str(probe.getsockname()[1])
        address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
        local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        launch([*dask, "scheduler", "--port", port, *local])
        worker = [*dask, "worker", address, "--nthreads=1", "--no-nanny", *local]
        return address, [launch(worker) for _ in range(count)]

    return start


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


def nothing_is_left():
    daemons = [int(pid) for pid in Path("daemons.log").read_text().split()]
    return bool(daemons) and all(map(has_ended, daemons + [pid for _, pid in started()]))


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
        (["seed=1", "--timeout", "0"], "--timeout"),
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


@POSIX
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_after_an_interruption_only_the_missing_points_run(ending, launch):
    Path("hold2").touch()
    arguments = [*SWEEP, "seed=1,2", "--jobs", "1"]
    sweep = launch([*COMMAND, *arguments], stderr=subprocess.PIPE, **HEEDING)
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


def test_a_cluster_finishes_although_a_worker_is_killed(launch, cluster):
    address, workers = cluster(2)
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


@LINUX
@pytest.mark.parametrize("command", [[*SWEEP, "seed=0"], ["run", "probe.py", "--out", "out"]])
def test_a_kill_leaves_no_process(command, launch):
    Path("hold0").touch()
    process = launch([*COMMAND, *command, "-p", "word", "daemon"])
    wait_until(started)
    assert not nothing_is_left()
    process.kill()
    wait_until(nothing_is_left)


@LINUX
def test_ctrl_c_leaves_no_process_on_a_cluster_and_frees_its_worker(launch, cluster):
    address, _ = cluster(1)
    Path("hold1").touch()
    options = ["-p", "word", "daemon", "--scheduler", address]
    sweep = launch([*COMMAND, *SWEEP, "seed=1", *options], **HEEDING)
    wait_until(started)
    sweep.send_signal(signal.SIGINT)
    assert sweep.wait(60) == 130
    wait_until(nothing_is_left)
    assert main([*SWEEP, "seed=1", *options, "--timeout", "0.5"]) == 1
    assert "timed out" in next(Path("out/points").glob("*/traceback.txt")).read_text()
    assert main([*SWEEP, "seed=2", *options]) == 0 and nothing_is_left()


def test_a_point_or_a_run_that_hangs_is_ended(capsys):
    Path("hold0").touch()
    assert main([*SWEEP, "seed=0", "--timeout", "0.5"]) == 1
    assert "timed out" in next(Path("out/points").glob("*/traceback.txt")).read_text()
    assert main(["run", "probe.py", "--timeout", "0.5", "--out", "out"]) == 1
    assert "probe failed: It timed out" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("file", "reading", "fixed"),
    [
        ("table.txt", "read = open(table).read()", ["-p", "table", "table.txt"]),
        ("data/a.txt", "read = open(folder + '/a.txt').read()", ["-p", "folder", "data"]),
        ("a.txt", "read = open(folder + '/a.txt').read()", []),
        ("helper.py", "import helper; read = f'value = {helper.value}'", []),
    ],
)
def test_a_file_edited_and_restored_during_a_run_is_not_taken_for_the_old(
    file, reading, fixed, launch
):
    Path("probe.py").write_text(EDITED_NOTEBOOK.format(reading=reading))
    Path("data").mkdir()
    Path(file).write_text("value = 1")
    Path("hold").touch()
    Path("hold_again").touch()
    arguments = [*SWEEP, "seed=1", *fixed]
    sweep = launch([*COMMAND, *arguments])
    wait_until(started)
    Path(file).write_text("value = 200")
    Path("hold").unlink()
    wait_until(Path("has_read").exists)
    Path(file).write_text("value = 1")
    Path("hold_again").unlink()
    assert sweep.wait(120) == 1 and not Path("out/results.csv").exists()
    assert main(arguments) == 0 and results()["read"].tolist() == ["value = 1"]


def test_a_point_is_rerun_for_its_module_and_not_for_the_folder_that_a_dot_resembles():
    Path("probe.py").write_text(EDITED_NOTEBOOK.format(reading="from helper import read"))
    for value, runs in [(1, 1), (1, 1), (20, 2)]:
        Path("helper.py").write_text(f"read = {value}")
        assert main([*SWEEP, "seed=1"]) == 0
        assert results()["read"].tolist() == [value] and len(started()) == runs


def test_a_parameter_may_name_what_the_notebook_writes():
    reading = "read = pathlib.Path(folder, f'{seed}.txt').write_text('figure')"
    Path("probe.py").write_text(EDITED_NOTEBOOK.format(reading=reading))
    Path("figures").mkdir()
    assert main([*SWEEP, "seed=1,2", "-p", "folder", "figures"]) == 0
    assert results()["seed"].tolist() == [1, 2]


def test_odd_values_arrive_as_given_and_a_damaged_result_is_run_again():
    Path("probe.py").write_text(
        '# %% tags=["parameters"]\nword = ""\nsep = ","\nsize = (1, 2)\nkeys = {b"a"}\n\n# %%\n'
        "import choicelens as cl, pandas as pd\n"
        "cl.results.record('t', pd.DataFrame({'seen': [repr((len(word), sep, size, keys))]}))"
    )
    arguments = ["sweep", "probe.py", "--grid", f"word={'x' * 300}", "-p", "sep", " "]
    arguments += ["--out", "out_{v2}"]
    assert main(arguments) == 0
    (result,) = Path("out_{v2}/points").glob("*/result.json")
    result.write_text(json.dumps({"parameters": {}, "facts": {"seconds": 1}}))
    assert main(arguments) == 0
    assert pd.read_csv("out_{v2}/results.csv")["seen"].item() == "(300, ' ', (1, 2), {b'a'})"


def test_a_withheld_point_is_drawn_as_such_and_not_as_a_value():
    runs = pd.DataFrame({"x": [1, 1, 1, 2, 2, 2], "y": [np.nan, np.nan, 9, 1, 2, 6]})
    cl.plots.sweep(runs, "x", "y", title="")
    np.testing.assert_array_equal(plt.gca().lines[0].get_ydata(), [np.nan, 2])
    assert [text.get_text().strip() for text in plt.gca().texts] == ["2/3"]
    plt.close()


def write_probe(parameters, code):
    cells = f'# %% tags=["parameters"]\nseed = 0\n{parameters}\n\n# %%\n'
    Path("probe.py").write_text(f"{cells}import glob, pandas as pd, choicelens as cl\n{code}\n")


@pytest.mark.parametrize(
    ("parameter", "reading"),
    [
        ('region = "north"', 'pd.read_csv(f"waves/{region}.csv")'),
        ('files = ["waves/north.csv"]', "pd.read_csv(files[0], engine='pyarrow')"),
        ('pattern = "waves/*.csv"', "pd.concat(map(pd.read_csv, glob.glob(pattern)))"),
    ],
)
def test_a_file_that_is_named_indirectly_is_watched(parameter, reading):
    write_probe(parameter, f'cl.results.record("first", {reading})')
    Path("waves").mkdir()
    for value in (1, 22):
        Path("waves/north.csv").write_text(f"value\n{value}\n")
        assert main([*SWEEP, "seed=1"]) == 0
        assert pd.read_csv("out/results.csv")["value"].tolist() == [value]


def test_a_cleared_record_fails_its_point():
    record = 'cl.results.record("first", pd.DataFrame({"a": [1]}))'
    write_probe("", f"from IPython.display import clear_output\n{record}\nclear_output()")
    assert main([*SWEEP, "seed=1"]) == 1
    assert "was cleared" in next(Path("out").rglob("traceback.txt")).read_text()


def test_values_arrive_as_they_were_typed():
    row = '{"seen": [repr([term, wave, rate])]}'
    write_probe(
        'term = ""\nwave = None\nrate = 0.5', f'cl.results.record("t", pd.DataFrame({row}))'
    )
    fixed = ["-p", "wave", "2024_01", "-p", "rate", "-1e-3"]
    assert main([*SWEEP, "term=bs(cost, df=4)", *fixed]) == 0
    assert pd.read_csv("out/results.csv")["seen"][0] == "['bs(cost, df=4)', '2024_01', -0.001]"
