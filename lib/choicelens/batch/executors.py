"""Spreading runs of notebooks over local processes, or over a Dask cluster."""

import threading
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from choicelens.batch import worker
from choicelens.errors import ChoiceError
from choicelens.paths import data_folder

CONNECT_SECONDS = 15

# The position of each task as it ends, with the files that it left.
Outcomes = Generator[tuple[int, dict[str, bytes]], None, None]


class Task(NamedTuple):
    """One run, as the first arguments of `worker.run_point`."""

    archive: bytes
    parameters: dict[str, Any]
    watched: Sequence[str] = ()


def require_limits(jobs: int | None, timeout: float | None) -> None:
    """Refuse a --jobs or a --timeout under which nothing could run."""
    if jobs is not None and jobs < 1:
        raise ChoiceError("--jobs must be 1 or more.")
    if timeout is not None and not timeout > 0:
        raise ChoiceError("--timeout must be a number of seconds above 0.")


def locally(tasks: Sequence[Task], *, jobs: int, **options: Any) -> Outcomes:
    """Run `jobs` tasks at a time. Closing the generator ends those that are running."""
    stop = threading.Event()
    pool = ThreadPoolExecutor(jobs)
    run = partial(worker.run_point, cancelled=stop.is_set, **_folders(), **options)
    try:
        futures = {pool.submit(run, *task): i for i, task in enumerate(tasks)}
        for future in as_completed(futures):
            yield futures.pop(future), _files(future)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def on_cluster(tasks: Sequence[Task], *, scheduler: str, timeout: float | None) -> Outcomes:
    """Run a task on each thread of each worker. Dask reruns those of a worker that dies."""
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
    options = _folders() | {"timeout": timeout, "pure": False}
    with client:
        # One task holds an archive, so that it is sent once and survives the loss of a worker.
        held = {archive: client.submit(bytes, archive) for archive in {t.archive for t in tasks}}
        submit = partial(client.submit, worker.run_on_cluster, **options)
        futures = {submit(held[archive], *rest): i for i, (archive, *rest) in enumerate(tasks)}
        for future in distributed.as_completed(futures):
            yield futures.pop(future), _files(future)


def _folders() -> dict[str, Any]:
    return {"home": str(Path.cwd()), "data": str(data_folder().absolute())}


def _files(future: Any) -> dict[str, bytes]:
    try:
        return future.result()
    except (Exception, CancelledError) as error:  # a full disk, or a lost cluster: one task fails
        return worker.failure(f"{type(error).__name__}: {error}")
