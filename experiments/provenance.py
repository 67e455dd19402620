"""Writing a result to reports/, with a record of what made it."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

REPORTS = Path(__file__).parents[1] / "reports"
PACKAGES = ["choicelens", "numpy", "pandas", "scipy", "torch"]


def publish(name: str, table: pd.DataFrame, **facts: Any) -> None:
    """Write `name.csv`, and its entry in `provenance.json`."""
    table.to_csv(REPORTS / f"{name}.csv", index=False, float_format="%.6g")
    path = REPORTS / "provenance.json"
    entries = json.loads(path.read_bytes()) if path.exists() else {}
    versions = {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
    entries[f"{name}.csv"] = facts | {"versions": versions}
    path.write_text(json.dumps(entries, indent=1, sort_keys=True) + "\n")
