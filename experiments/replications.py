"""Running the replications that a folder lacks."""

from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path

import pandas as pd
from choicelens.paths import write_atomically
from filelock import FileLock, Timeout


def run_missing(
    replicate: Callable[[str, int], pd.DataFrame], folder: Path, count: int, scenarios: list[str]
) -> None:
    """Write a file for each scenario and seed. Several processes may share a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed, scenario in product(range(count), scenarios):
        path = folder / f"{scenario}_{seed:03}.csv"
        with suppress(Timeout), FileLock(path.with_suffix(".lock"), timeout=0):
            if not path.exists():
                write_atomically(path, replicate(scenario, seed).to_csv(index=False).encode())
