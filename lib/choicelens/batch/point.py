"""The process that executes one point of a sweep, inside the unpacked snapshot."""

import json
import os
import re
import shutil
import sys
import threading
import time
from pathlib import Path

from choicelens.batch import results, running
from choicelens.batch.notebooks import Notebook
from choicelens.errors import ChoiceError

COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*m")


def main(folder: Path, parameters: dict[str, object]) -> None:
    """Leave the executed notebook and its result in `out`, or exit with the traceback."""
    threading.Thread(target=_end_with_the_sweep, args=[folder], daemon=True).start()
    (source,) = folder.glob("notebook/*")
    start = time.perf_counter()
    try:
        executed = running.run(Notebook(source), parameters, folder / "out", progress=False)
    except ChoiceError as error:
        sys.exit(COLOUR_CODES.sub("", str(error.__cause__)).strip())
    facts = {"seconds": round(time.perf_counter() - start, 2), **results.versions()}
    document = {"parameters": parameters, "tables": results.recorded_text(executed), "facts": facts}
    (folder / "out" / results.RESULT_FILE).write_text(json.dumps(document, indent=1))


def _end_with_the_sweep(folder: Path) -> None:
    """The kernel, in its turn, watches this process."""
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
