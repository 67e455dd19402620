"""Running one notebook from an archive, in a process of its own, here or on a cluster's worker.

This module is sent to workers whole, so its functions use nothing else of choicelens.
"""

import io
import json
import math
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from choicelens.batch.guard import TIMED_OUT
from choicelens.batch.kernel import LOG_FILE, WATCHED_FILE

THREAD_VARIABLES = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"]
REASON_FILE, TRACEBACK_FILE = "reason.txt", "traceback.txt"
FAILED_SUFFIX = ".failed.ipynb"
SCRIPTS = {name: Path(__file__).with_name(name).read_bytes() for name in ("guard.py", "kernel.py")}


def run_point(
    archive: bytes,
    parameters: dict[str, Any],
    watched: Sequence[str] = (),
    *,
    home: str | None,
    data: str | None,
    threads: int | None,
    timeout: float | None,
    cancelled: Callable[[], bool],
    progress: bool = False,
) -> dict[str, bytes]:
    """Execute the notebook in an archive. No disk need be shared with the caller.

    Parameters
    ----------
    archive : bytes
        A zip of `notebook/`, and of `lib/` unless the installed library is to be used.
    parameters : dict
        The values that replace the notebook's defaults.
    watched : sequence of str
        Absolute paths under which the kernel logs the files that it uses.
    home, data : str or None
        The working folder and the data folder. None is this process's own.
    threads : int or None
        None leaves the environment's limits as they are.
    timeout : float or None
        The seconds after which the run is ended, as a failure.
    cancelled : callable
        Is asked as the run goes on, and ends it by returning True.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    dict
        The files that the run leaves, by name. A failure has `reason.txt` and `traceback.txt`.
    """
    with tempfile.TemporaryDirectory(prefix="choicelens-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        _unpack(archive, watched, scratch)
        guard = [sys.executable, "-P", str(scratch / "guard.py"), name, str(timeout or math.inf)]
        point = [sys.executable, "-Pm", "choicelens.batch.point", name, json.dumps(parameters)]
        if progress:
            point.append("--progress")
        with (
            (scratch / "output.txt").open("wb") as output,
            subprocess.Popen(
                guard + point,
                stdin=subprocess.PIPE,  # the guard acts when this closes, even if we are killed
                stdout=output,
                stderr=None if progress else output,
                cwd=home,
                env=_environment(scratch, data, threads),
                start_new_session=True,
            ) as process,
        ):
            while process.poll() is None:
                if cancelled():
                    return failure("It was cancelled.")
                time.sleep(0.05)
        return _gather(scratch, process.returncode, timeout)


def run_on_cluster(*arguments: Any, home: str, data: str, timeout: float | None) -> Any:
    """`run_point` as a Dask task. The caller's folders are used if this machine has them."""
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return run_point(
        *arguments,
        home=home if Path(home).is_dir() else None,
        data=data if Path(data).is_dir() else None,
        threads=int(os.environ.get(THREAD_VARIABLES[0], 1)),
        timeout=timeout,
        # Dask cannot stop a thread. It only marks the task, as when its client leaves or dies.
        cancelled=lambda: task.state == "cancelled",
    )


def failure(reason: str, output: bytes = b"") -> dict[str, bytes]:
    """The files that tell why a run failed, in brief and in full."""
    return {REASON_FILE: reason.encode(), TRACEBACK_FILE: f"{reason}\n".encode() + output}


def _unpack(archive: bytes, watched: Sequence[str], scratch: Path) -> None:
    zipfile.ZipFile(io.BytesIO(archive)).extractall(scratch)
    (scratch / "out").mkdir()
    (scratch / LOG_FILE).touch()
    (scratch / WATCHED_FILE).write_text(json.dumps(watched))
    for name, source in SCRIPTS.items():
        (scratch / name).write_bytes(source)
    # It is found before the user's own `python3`, which may name another environment.
    kernel = scratch / "kernels/python3"
    kernel.mkdir(parents=True)
    argv = [sys.executable, str(scratch / "kernel.py"), "-f", "{connection_file}"]
    specification = {"argv": argv, "display_name": "Python 3", "language": "python"}
    (kernel / "kernel.json").write_text(json.dumps(specification))


def _environment(scratch: Path, data: str | None, threads: int | None) -> dict[str, str]:
    environment = dict(os.environ)
    for variable, first in {"PYTHONPATH": scratch / "lib", "JUPYTER_PATH": scratch}.items():
        search = [str(first), os.environ.get(variable)]
        environment[variable] = os.pathsep.join(filter(None, search))
    if threads:
        environment |= dict.fromkeys(THREAD_VARIABLES, str(threads))
    if data:
        environment.setdefault("CHOICELENS_DATA", data)
    return environment


def _gather(scratch: Path, status: int, timeout: float | None) -> dict[str, bytes]:
    files = {path.name: path.read_bytes() for path in scratch.glob("out/*")}
    log = (scratch / LOG_FILE).read_bytes()
    if status == TIMED_OUT and timeout:
        reason = f"It timed out: --timeout allows {timeout:g} s."
    elif b'["exited"]' in log.splitlines():  # which papermill takes for success
        reason = "It called `exit`, and a notebook must run to the end of its last cell."
    elif status:
        reason = files.get(REASON_FILE, b"").decode() or f"It ended with status {status}."
    else:
        return files | {LOG_FILE: log}
    kept = {path.stem + FAILED_SUFFIX: files[path.name] for path in scratch.glob("out/*.ipynb")}
    return kept | failure(reason, (scratch / "output.txt").read_bytes())
