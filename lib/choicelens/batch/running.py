"""Executing a notebook through papermill."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import joblib
import nbformat
import papermill
from nbformat import NotebookNode

from choicelens.batch.notebooks import Notebook
from choicelens.errors import ChoiceError
from choicelens.logit.storage import write_atomically

# What differs from run to run, or names this machine, and says nothing about the result.
VOLATILE = ("papermill", "execution", "widgets")
MOST_JOBS = 4  # by default, since each may take 2 GB


def run_all(
    notebooks: Sequence[Notebook],
    parameters: Sequence[dict[str, Any]],
    folder: Path,
    jobs: int | None,
) -> Iterator[tuple[Path, float]]:
    """Each executed notebook, and its seconds.

    They run side by side, since small networks gain little from a second thread.
    """
    if jobs is not None and jobs < 1:
        raise ChoiceError("--jobs must be 1 or more.")
    jobs = min(jobs or min(joblib.cpu_count(), MOST_JOBS), len(notebooks))
    runs = zip(notebooks, parameters, strict=True)
    # joblib divides the cores among its workers, and their kernels inherit that limit.
    pool = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
    return pool(joblib.delayed(_timed_run)(*job, folder, progress=jobs == 1) for job in runs)


def _timed_run(*arguments: Any, progress: bool) -> tuple[Path, float]:
    start = time.perf_counter()
    return run(*arguments, progress=progress), time.perf_counter() - start


def run(
    notebook: Notebook, parameters: dict[str, Any], folder: Path, *, progress: bool = True
) -> Path:
    """Execute a notebook into a folder. A failed run is kept beside any earlier good one."""
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"{notebook.name}.ipynb"
    failed = target.with_suffix(".failed.ipynb")
    cells = notebook.read()
    for i, cell in enumerate(cells.cells):
        cell.id = f"cell-{i}"  # not random, so that a rerun changes only what changed
    write_atomically(failed, nbformat.writes(cells).encode())  # an unusable folder costs no run
    try:
        executed = papermill.execute_notebook(
            cells,
            str(failed),
            parameters,
            kernel_name="python3",
            language="python",
            progress_bar=progress and {"desc": notebook.name},
            request_save_on_cell_execute=False,
            # A kernel logs the interrupt with which it is shut down as an error.
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
        )
    except papermill.PapermillExecutionError as error:
        raise ChoiceError(
            f"{notebook.name} failed: {error.ename}: {error.evalue}\nThe traceback is in {failed}."
        ) from error
    except RuntimeError as error:
        raise ChoiceError(
            f"{notebook.name} was interrupted or ran out of memory: {error}"
        ) from error
    write_atomically(failed, f"{nbformat.writes(_tidied(executed))}\n".encode())
    return failed.replace(target)


def _tidied(notebook: NotebookNode) -> NotebookNode:
    for part in [notebook, *notebook.cells]:
        for key in VOLATILE:
            part.metadata.pop(key, None)
        if part.metadata.get("tags") == []:
            del part.metadata["tags"]
    for cell in notebook.cells:
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if not _is_progress_bar(output)]
    return notebook


def _is_progress_bar(output: NotebookNode) -> bool:
    return output.get("name") == "stderr" and all(
        line.startswith("\r") for line in output.text.split("\n") if line
    )
