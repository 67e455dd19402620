"""`choicelens run`: notebooks executed side by side, into one folder."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import joblib

from choicelens.batch import executed, executors, results, snapshot, worker
from choicelens.batch.notebooks import Notebook
from choicelens.errors import ChoiceError
from choicelens.paths import write_atomically

MOST_JOBS = 4  # by default, since each may take 2 GB


def run_all(
    notebooks: Sequence[Notebook],
    parameters: Sequence[dict[str, Any]],
    folder: Path,
    *,
    jobs: int | None = None,
    timeout: float | None = None,
) -> Iterator[tuple[Path, float]]:
    """Execute notebooks side by side, since small networks gain little from a second thread.

    Parameters
    ----------
    notebooks : sequence of Notebook
    parameters : sequence of dict
        For each notebook, the values that replace its defaults.
    folder : pathlib.Path
    jobs : int, optional
        How many run at a time.
    timeout : float, optional
        The seconds that each may take.

    Yields
    ------
    tuple of pathlib.Path and float
        Each executed notebook, and its seconds.

    Raises
    ------
    ChoiceError
        If a run would replace somebody's work, or fails. A failed run ends the others, and is kept
        beside any earlier good one.
    """
    executors.require_limits(jobs, timeout)
    for notebook in notebooks:
        _require_replaceable(notebook, folder)
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()  # an unusable folder should cost no run
    cores = joblib.cpu_count()
    jobs = min(jobs or min(cores, MOST_JOBS), len(notebooks))
    threads = None
    if jobs > 1 and worker.THREAD_VARIABLES[0] not in os.environ:
        threads = max(1, cores // jobs)
    archives = [snapshot.pack(snapshot.source_of(notebook)) for notebook in notebooks]
    tasks = list(map(executors.Task, archives, parameters))
    options = {"threads": threads, "timeout": timeout, "progress": jobs == 1}
    with closing(executors.locally(tasks, jobs=jobs, **options)) as outcomes:
        for i, files in outcomes:
            yield _keep(notebooks[i], files, folder)


def _targets(notebook: Notebook, folder: Path) -> tuple[Path, Path]:
    return folder / f"{notebook.name}.ipynb", folder / (notebook.name + worker.FAILED_SUFFIX)


def _require_replaceable(notebook: Notebook, folder: Path) -> None:
    for path in _targets(notebook, folder):
        if path.exists() and path.samefile(notebook.source):
            raise ChoiceError(
                f"The run would overwrite its source, `{path}`. Choose another --out."
            )
        if not executed.replaceable(path, notebook.read()):
            raise ChoiceError(
                f"The run would overwrite `{path}`, which has been edited or is not from a run. "
                "Move it, or choose another --out."
            )


def _keep(notebook: Notebook, files: dict[str, bytes], folder: Path) -> tuple[Path, float]:
    _require_replaceable(notebook, folder)  # again, since it may have been edited meanwhile
    target, failed = _targets(notebook, folder)
    if failed.name in files:
        write_atomically(failed, files[failed.name])
        reason = files[worker.REASON_FILE].decode()
        raise ChoiceError(f"{notebook.name} failed: {reason}\nThe traceback is in {failed}.")
    if worker.TRACEBACK_FILE in files:  # it failed before it could write a notebook
        output = files[worker.TRACEBACK_FILE].decode(errors="replace").strip()
        raise ChoiceError(f"{notebook.name} failed: {output}")
    write_atomically(target, files[target.name])
    failed.unlink(missing_ok=True)
    return target, json.loads(files[results.RESULT_FILE])["facts"]["seconds"]
