"""Writing a result to reports/, with a record of what made it."""

import json
from pathlib import Path
from typing import Any

import choicelens as cl
import pandas as pd
from choicelens.paths import write_atomically
from filelock import FileLock

REPORTS = Path(__file__).parents[1] / "reports"


def publish(name: str, table: pd.DataFrame, **facts: Any) -> None:
    """Write `name.csv`, and its entry in `provenance.json`."""
    text = table.to_csv(index=False, float_format="%.6g", lineterminator="\n")
    write_atomically(REPORTS / f"{name}.csv", text.encode())
    note(f"{name}.csv", **facts)


def note(file: str, *, source: str, seeds: object, **facts: Any) -> None:
    """Record the data, seeds and versions behind a file of reports/."""
    path = REPORTS / "provenance.json"
    with FileLock(REPORTS / "build/provenance.lock"):  # `make -j` has several writers
        entries = json.loads(path.read_bytes())
        entries[file] = {
            "source": source,
            "seeds": seeds,
            "versions": cl.results.versions(),
        } | facts
        write_atomically(path, json.dumps(entries, indent=1, sort_keys=True).encode() + b"\n")
