"""`guard.py SCRATCH SECONDS COMMAND...` runs a command, and then ends all that it started.

A killed process cannot tidy up after itself, so this one outlives its caller to do so. It is run
as a script beside a snapshot of any age, and so imports nothing from choicelens.
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil

TIMED_OUT = 124  # the status that timeout(1) gives
PR_SET_CHILD_SUBREAPER = 36  # from linux/prctl.h


def main(scratch: str, seconds: float, command: list[str]) -> int:
    """The command's exit status. It is cut short if its time is up, or our input closes."""
    if sys.platform == "linux":  # so that a process whose parent has ended is still our descendant
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    caller = threading.Thread(target=os.read, args=[sys.stdin.fileno(), 1], daemon=True)
    caller.start()
    deadline = time.monotonic() + seconds
    try:
        process = subprocess.Popen(command, stdin=subprocess.PIPE)
        while process.poll() is None and caller.is_alive():
            if time.monotonic() > deadline:
                return TIMED_OUT
            caller.join(0.05)
        return 1 if process.returncode is None else process.returncode
    finally:
        _end_descendants()
        if not caller.is_alive():
            shutil.rmtree(scratch, ignore_errors=True)


def _end_descendants() -> None:
    # Again and again, since one may start another just before it is killed.
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(descendants, timeout=0.1)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], float(sys.argv[2]), sys.argv[3:]))
