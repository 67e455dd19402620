"""`choicelens sweep`: one run of a notebook for each point of a grid."""

import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import filelock
import joblib

from choicelens.batch import executors, snapshot, sweep_report
from choicelens.batch.notebooks import Notebook, grid_for
from choicelens.batch.sweep_folder import LOCK, Point, SweepFolder, notebook_in
from choicelens.batch.worker import TRACEBACK_FILE
from choicelens.errors import ChoiceError


def sweep(
    notebook: Notebook,
    grids: Sequence[str],
    fixed: Sequence[Sequence[str]],
    out: Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    keep_snapshot: bool = False,
) -> None:
    """Run the points that `out` lacks, and report all that are done. A failed point is an error."""
    if jobs is not None and (jobs < 1 or scheduler):
        raise ChoiceError("--jobs must be 1 or more, and on a cluster the workers decide it.")
    folder = SweepFolder(out)
    folder.require_usable()
    frozen = folder.kept(notebook.name) if keep_snapshot else snapshot.take(notebook)
    with tempfile.TemporaryDirectory() as scratch:
        copy = notebook_in(frozen, scratch)
        (varied, grid), defaults = grid_for(copy, grids, fixed), copy.defaults()
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(out / LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise ChoiceError(f"Another sweep is running in `{out}`.") from None
    with lock:
        folder.adopt(notebook.name, frozen)
        points = [folder.point(parameters, defaults, frozen.code) for parameters in grid]
        try:
            _run_missing(frozen.archive, points, jobs, scheduler)
        finally:
            if done := [result for point in points if (result := point.result())]:
                sweep_report.write(out, done, varied, notebook.name)
                print(out / "results.csv")
            else:  # any that are here belong to another grid, whose points are kept
                for stale in [*out.glob("results*.csv"), out / "results.png"]:
                    stale.unlink(missing_ok=True)
    if failed := [point.folder / TRACEBACK_FILE for point in points if not point.result()]:
        places = "".join(f"\n  {path}" for path in failed)
        raise ChoiceError(
            f"{len(failed)} of {len(points)} points failed. The same command retries them.{places}"
        )


def _run_missing(
    archive: bytes, points: list[Point], jobs: int | None, scheduler: str | None
) -> None:
    missing = [point for point in points if not point.result()]
    print(f"{len(points)} points, {len(missing)} to run", file=sys.stderr)
    if not missing:
        return
    if scheduler:
        outcomes = executors.on_cluster(archive, missing, scheduler=scheduler)
    else:
        # By all the points and not the missing ones: a fit can depend on its number of threads.
        cores = joblib.cpu_count()
        jobs = min(jobs or cores, len(points))
        outcomes = executors.locally(archive, missing, jobs=jobs, threads=max(1, cores // jobs))
    with closing(outcomes):
        for count, (point, files) in enumerate(outcomes, start=1):
            point.store(files)
            outcome = "done" if point.result() else "FAILED"
            print(f"[{count}/{len(missing)}] {outcome} {point.folder.name}", file=sys.stderr)
