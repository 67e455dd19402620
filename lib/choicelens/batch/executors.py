"""Spreading a sweep's points over local processes, or over a Dask cluster."""

import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from choicelens.batch import worker
from choicelens.batch.sweep_folder import Point
from choicelens.data.downloads import data_folder
from choicelens.errors import ChoiceError

CONNECT_SECONDS = 15

# Each point as it ends, with the files that it left.
Outcomes = Generator[tuple[Point, dict[str, bytes]], None, None]


def locally(archive: bytes, points: Sequence[Point], *, jobs: int, threads: int) -> Outcomes:
    """Run `jobs` points at a time. Closing the generator ends those that are running."""
    stop, pool = threading.Event(), ThreadPoolExecutor(jobs)
    try:
        futures = _submit(pool.submit, archive, points, threads=threads, stop=stop)
        for future in as_completed(futures):
            yield futures[future], _files(future)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def on_cluster(archive: bytes, points: Sequence[Point], *, scheduler: str) -> Outcomes:
    """Run a point on each thread of each worker. Dask reruns those of a worker that dies."""
    try:
        import cloudpickle
        import distributed
    except ImportError as error:
        raise ChoiceError("--scheduler needs Dask: install the `cluster` extra.") from error
    cloudpickle.register_pickle_by_value(worker)
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ChoiceError(f"No Dask scheduler answers at `{scheduler}`: {error}") from error
    with client:
        # One task holds the archive, so that it is sent once and survives the loss of a worker.
        futures = _submit(client.submit, client.submit(bytes, archive), points, pure=False)
        for future in distributed.as_completed(futures):
            files = _files(future)
            yield futures.pop(future), files


def _submit(
    submit: Callable[..., Any], archive: Any, points: Sequence[Point], **options: Any
) -> dict[Any, Point]:
    options |= {"home": str(Path.cwd()), "data": str(data_folder().absolute())}
    return {submit(worker.run_point, archive, p.parameters, **options): p for p in points}


def _files(future: Any) -> dict[str, bytes]:
    try:
        return future.result()
    except (Exception, CancelledError) as error:  # a full disk, or a lost cluster: one point fails
        return {worker.TRACEBACK_FILE: f"{type(error).__name__}: {error}".encode()}
