"""The process that executes one notebook through papermill, inside an unpacked archive.

A sweep's snapshot has its own copy of this module, which today's `worker` starts. So its name, its
arguments and the files that it leaves must stay as they are.
"""

import json
import os
import re
import sys
import threading
import time
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbformat import NotebookNode

from choicelens.batch import executed, kernel, results, worker
from choicelens.batch.notebooks import Notebook
from choicelens.errors import ChoiceError

COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*m")


def main(folder: Path, parameters: dict[str, Any], *, progress: bool) -> int:
    """Leave the executed notebook in `out`, with its result or the reason why it has none."""
    threading.Thread(target=_end_with_the_guard, daemon=True).start()
    (source,) = folder.glob("notebook/*")
    notebook = Notebook(source)
    out = folder / "out"
    target = out / f"{notebook.name}.ipynb"
    start = time.perf_counter()
    try:
        cells = _execute(notebook, parameters, target, progress=progress)
        nbformat.write(executed.tidied(cells), target)
        tables = results.recorded_text(target)
        _require_kept(tables, folder / kernel.LOG_FILE)
    except ChoiceError as error:
        (out / worker.REASON_FILE).write_bytes(str(error).encode())
        print(COLOUR_CODES.sub("", str(error.__cause__ or "")).strip())
        return 1
    facts = {"seconds": round(time.perf_counter() - start, 2), **results.versions()}
    (out / results.RESULT_FILE).write_text(json.dumps({"tables": tables, "facts": facts}))
    return 0


def _execute(
    notebook: Notebook, parameters: dict[str, Any], target: Path, *, progress: bool
) -> NotebookNode:
    try:
        return papermill.execute_notebook(
            executed.sealed(notebook.with_parameters(parameters)),
            str(target).replace("{", "{{").replace("}", "}}"),  # papermill formats its paths
            kernel_name="python3",
            language="python",
            progress_bar={"desc": notebook.name} if progress else False,
            request_save_on_cell_execute=False,
            # A kernel logs the interrupt with which it is shut down as an error.
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
        )
    except papermill.PapermillExecutionError as error:
        raise ChoiceError(f"{error.ename}: {error.evalue}") from error
    except RuntimeError as error:
        raise ChoiceError(f"It was interrupted or ran out of memory: {error}") from error


def _require_kept(tables: dict[str, Any], log: Path) -> None:
    for kind, *names in map(json.loads, log.read_bytes().splitlines()):
        if kind == "recorded" and names[0] not in tables:
            raise ChoiceError(
                f"The table `{names[0]}` was recorded, and then that output was cleared or "
                "captured. Record it in a cell of its own."
            )


def _end_with_the_guard() -> None:
    """The kernel, in its turn, watches this process."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), json.loads(sys.argv[2]), progress="--progress" in sys.argv))
