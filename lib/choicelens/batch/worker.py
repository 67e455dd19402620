"""Running one point of a sweep from its snapshot, here or on a cluster's worker.

This module is sent to workers whole, so it imports nothing but the standard library.
"""

import io
import json
import os
import subprocess
import sys
import tempfile
import threading
import zipfile
from pathlib import Path
from typing import Any

THREAD_VARIABLES = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"]
TRACEBACK_FILE = "traceback.txt"


def run_point(
    snapshot: bytes,
    parameters: dict[str, Any],
    *,
    home: str,
    data: str,
    threads: int | None = None,
    stop: threading.Event | None = None,
) -> dict[str, bytes]:
    """The files that the point leaves, by name. No disk need be shared with the caller.

    The caller's working folder `home` and `data` folder are used if this machine has them.
    """
    with tempfile.TemporaryDirectory(prefix="choicelens-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        zipfile.ZipFile(io.BytesIO(snapshot)).extractall(folder)
        (folder / "out").mkdir()
        search = [str(folder / "lib"), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(search)}
        count = str(threads or os.environ.get(THREAD_VARIABLES[0], 1))
        environment |= dict.fromkeys(THREAD_VARIABLES, count)
        if threads or Path(data).is_dir():
            environment.setdefault("CHOICELENS_DATA", data)
        log = folder / "log.txt"
        with (
            log.open("wb") as output,
            subprocess.Popen(
                [sys.executable, "-Pm", "choicelens.batch.point", name, json.dumps(parameters)],
                stdin=subprocess.PIPE,  # the point ends when this closes, even if we are killed
                stdout=output,
                stderr=output,
                cwd=home if Path(home).is_dir() else None,
                env=environment,
                start_new_session=True,
            ) as process,
        ):
            while process.poll() is None and not (stop or threading.Event()).wait(0.05):
                pass
        files = {path.name: path.read_bytes() for path in folder.glob("out/*")}
        if process.returncode:
            ending = f"The point ended with status {process.returncode}.\n"
            files[TRACEBACK_FILE] = ending.encode() + log.read_bytes()
        return files
