"""The form of an executed notebook, by which a later run knows whether it may replace it."""

import hashlib
from pathlib import Path

from nbformat import NotebookNode

from choicelens.batch.notebooks import INJECTED_TAG, Notebook, tags
from choicelens.errors import ChoiceError

# What differs from run to run, or names this machine, and says nothing about the result.
VOLATILE = ("papermill", "execution", "widgets")
ADDED_TAGS = {INJECTED_TAG, "papermill-error-cell-tag"}


def sealed(notebook: NotebookNode) -> NotebookNode:
    """Give each cell an id that follows from its place and source, so that an edit shows."""
    notebook.nbformat_minor = max(notebook.nbformat_minor, 5)  # the first that has ids
    for i, cell in enumerate(notebook.cells):
        cell.id = f"added-{i}"
    for i, cell in enumerate(_authored(notebook)):
        cell.id = _seal(i, cell)
    return notebook


def replaceable(path: Path, source: NotebookNode) -> bool:
    """Whether nobody's work is lost if a run of `source` is written to this path."""
    if not path.exists():
        return True
    try:
        cells = _authored(Notebook(path).read())
    except ChoiceError:
        return False
    if [cell.source for cell in cells] == [cell.source for cell in _authored(source)]:
        return True
    # Release 0.1.0 numbered the cells, and no more.
    untouched = [cell.get("id") in (_seal(i, cell), f"cell-{i}") for i, cell in enumerate(cells)]
    return bool(cells) and all(untouched)


def tidied(notebook: NotebookNode) -> NotebookNode:
    """Drop timings, paths and progress bars, so that a rerun changes only what changed."""
    for part in [notebook, *notebook.cells]:
        for key in VOLATILE:
            part.metadata.pop(key, None)
        if part.metadata.get("tags") == []:
            del part.metadata["tags"]
    for cell in notebook.cells:
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if not _is_progress_bar(output)]
    return notebook


def _authored(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if not ADDED_TAGS & tags(cell)]


def _seal(place: int, cell: NotebookNode) -> str:
    return f"cell-{place}-{hashlib.sha256(cell.source.encode()).hexdigest()[:8]}"


def _is_progress_bar(output: NotebookNode) -> bool:
    lines = filter(None, output.get("text", "").split("\n"))
    return output.get("name") == "stderr" and all(line.startswith("\r") for line in lines)
