"""Writing a result to reports/, with a record of what made it."""

import json
from pathlib import Path
from typing import Any

import choicelens as cl
import pandas as pd

REPORTS = Path(__file__).parents[1] / "reports"


def publish(name: str, table: pd.DataFrame, **facts: Any) -> None:
    """Write `name.csv`, and its entry in `provenance.json`."""
    table.to_csv(REPORTS / f"{name}.csv", index=False, float_format="%.6g")
    path = REPORTS / "provenance.json"
    entries = json.loads(path.read_bytes()) if path.exists() else {}
    entries[f"{name}.csv"] = facts | {"versions": cl.results.versions()}
    path.write_text(json.dumps(entries, indent=1, sort_keys=True) + "\n")
