"""The benchmarks' one timer. It needs only the standard library, so a peer's environment has it."""

import resource
import time
from typing import Any, NamedTuple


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
