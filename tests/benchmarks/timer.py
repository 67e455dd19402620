"""The benchmarks' one timer. It needs only the standard library, so a peer's environment has it."""

import json
import resource
import subprocess
import tempfile
import threading
import time
from typing import Any, NamedTuple

MOST_SECONDS, MOST_REPEATS = 3, 5


class Timing(NamedTuple):
    seconds: float  # of wall time, which counts every thread and child process once
    result: Any


def timed(work, /, *arguments, **options):
    """Call `work` once."""
    start = time.perf_counter()
    result = work(*arguments, **options)
    return Timing(time.perf_counter() - start, result)


def best_of_three(work, unless_over=float("inf")):
    """The quickest of three calls, or the only one if it takes `unless_over` seconds."""
    timings = [timed(work)]
    if timings[0].seconds < unless_over:
        timings += [timed(work), timed(work)]
    return min(timings, key=lambda timing: timing.seconds)


def peak_gb():
    """The most memory that this process has held. Linux counts it in kilobytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def report_fits(fit, table):
    """In a worker, print JSON for each of a few timed calls, which return a log-likelihood."""
    print("ready", flush=True)
    spent = 0
    for _ in range(MOST_REPEATS):
        seconds, llf = timed(fit, table)
        print(json.dumps({"seconds": seconds, "llf": float(llf), "peak_gb": peak_gb()}), flush=True)
        spent += seconds
        if spent > MOST_SECONDS:
            break


def best_in_process(command, limit_seconds):
    """The quickest fit that a worker reports, or what became of it."""
    with (
        tempfile.TemporaryDirectory() as folder,  # Biogeme writes files where it runs
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder) as process,
    ):
        process.stdout.readline()
        timer = threading.Timer(limit_seconds, process.terminate)
        timer.start()
        fits = [json.loads(line) for line in process.stdout if line.startswith("{")]
        stopped = timer.finished.is_set()
        timer.cancel()
    if fits:
        return min(fits, key=lambda fit: fit["seconds"])
    return {"outcome": "stopped" if stopped else f"died ({process.returncode})"}
