"""`choicelens sweep`: one run of a notebook for each point of a grid."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import filelock
import joblib

from choicelens.batch import executors, inputs, parameters, snapshot, sweep_report
from choicelens.batch.executors import Outcomes, Task
from choicelens.batch.notebooks import Notebook
from choicelens.batch.sweep_folder import LOCK, SweepFolder
from choicelens.batch.sweep_point import Point
from choicelens.errors import ChoiceError, listing


def sweep(
    notebook: Notebook,
    grids: Sequence[str],
    fixed: Sequence[Sequence[str]],
    out: Path,
    *,
    jobs: int | None = None,
    timeout: float | None = None,
    scheduler: str | None = None,
    keep_snapshot: bool = False,
) -> None:
    """Run the points that `out` lacks, and report all that are done.

    Parameters
    ----------
    notebook : Notebook
    grids : sequence of str
        Each as `NAME=V1,V2`.
    fixed : sequence of pairs
        A name, and its value as text.
    out : pathlib.Path
    jobs : int, optional
        How many points run at a time, on this machine.
    timeout : float, optional
        The seconds that each point may take.
    scheduler : str, optional
        The address of a Dask cluster.
    keep_snapshot : bool
        Whether to run the notebook and the library that `out` began with.

    Raises
    ------
    ChoiceError
        If the command or the folder cannot be used, or a point is left without a result.
    """
    executors.require_limits(jobs, timeout)
    if jobs and scheduler:
        raise ChoiceError("--jobs does not go with --scheduler, whose workers decide it.")
    folder = SweepFolder(out, notebook.name)
    folder.require_usable()
    frozen = folder.kept() if keep_snapshot else snapshot.take(notebook)
    with tempfile.TemporaryDirectory() as scratch:
        copy = frozen.notebook(scratch)
        varied, grid = parameters.grid_for(copy, grids, fixed)
        defaults = copy.defaults()
    if scheduler:
        execute = partial(executors.on_cluster, scheduler=scheduler, timeout=timeout)
    else:
        # By all the points and not the missing ones: a fit can depend on its number of threads.
        cores = joblib.cpu_count()
        jobs = min(jobs or cores, len(grid))
        threads = max(1, cores // jobs)
        execute = partial(executors.locally, jobs=jobs, threads=threads, timeout=timeout)
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(out / LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise ChoiceError(f"Another sweep is running in `{out}`.") from None
    with lock:
        folder.adopt(frozen)
        points = folder.points(grid, defaults, frozen.code)
        try:
            _run_missing(frozen.archive, points, execute)
        finally:
            results = [point.result() for point in points]
            done = [result for result in results if result]
            folder.publish(sweep_report.files(done, varied, notebook.name))
            if done:
                print(out / sweep_report.TABLE_FILE)
    failed = [point for point, result in zip(points, results, strict=True) if not result]
    if failed:
        reasons = "".join(f"\n  {point.why_missing()}" for point in failed)
        raise ChoiceError(
            f"{len(failed)} of {len(points)} points failed. The same command retries them.{reasons}"
        )


def _run_missing(archive: bytes, points: list[Point], execute: Callable[..., Outcomes]) -> None:
    missing = dict(enumerate(point for point in points if not point.result()))
    print(f"{len(points)} points, {len(missing)} to run", file=sys.stderr)
    if not missing:
        return
    tasks = [Task(archive, x.given, inputs.watched_by(x.parameters)) for x in missing.values()]
    with closing(execute(tasks)) as outcomes:
        for count, (i, files) in enumerate(outcomes, start=1):
            point = missing.pop(i)
            changed = point.store(files)
            outcome = "done" if point.result() else "FAILED"
            print(f"[{count}/{len(tasks)}] {outcome} {point.folder.name}", file=sys.stderr)
            if changed:
                paths = listing(named.path for named in changed)
                print(f"{paths} changed while the sweep ran.", file=sys.stderr)
                if all(changed.intersection(other.named) for other in missing.values()):
                    return  # the rest would be discarded too
