"""Executing a notebook through papermill."""

from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbformat import NotebookNode

from choicelens.batch.notebooks import Notebook
from choicelens.errors import ChoiceError

# What differs from run to run, or names this machine, and says nothing about the result.
VOLATILE = ("papermill", "execution", "widgets")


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
    nbformat.write(_tidied(executed), failed)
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
