"""A sweep's points gathered into tidy tables and one figure."""

import io
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd

from choicelens import plots
from choicelens.logit.storage import write_atomically

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write(folder: Path, done: Sequence[dict[str, Any]], varied: Sequence[str], name: str) -> None:
    """The first table that the notebook records is `results.csv`; others get their own names."""
    parts, measures = defaultdict(list), pd.DataFrame()
    for result in done:
        tables = {key: pd.read_csv(io.StringIO(text)) for key, text in result["tables"].items()}
        for i, (key, table) in enumerate((tables or {"": pd.DataFrame(index=[0])}).items()):
            stem = f"results-{re.sub(r'[^A-Za-z0-9_]', '-', key)}" if i else "results"
            given, facts = (
                pd.DataFrame([values] * len(table), columns=list(values))
                for values in (result["parameters"], result["facts"])
            )
            table = table.rename(columns={key: f"recorded_{key}" for key in [*given, *facts]})
            parts[stem].append(pd.concat([given, table, facts], axis=1))
            measures = measures if i else table
    for stem, rows in parts.items():
        table = pd.concat(rows).map(_inert).rename(columns=_inert)
        write_atomically(folder / f"{stem}.csv", table.to_csv(index=False).encode())
    figure = _figure(pd.concat(parts["results"], ignore_index=True), measures, varied, name)
    write_atomically(folder / "results.png", figure)


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def _figure(runs: pd.DataFrame, recorded: pd.DataFrame, varied: Sequence[str], name: str) -> bytes:
    """The first measure against the parameter with the most values, or else against the rows."""
    measure = next(iter(recorded.select_dtypes("number")), "seconds")
    varied = sorted(set(varied) - {"seed"}, key=lambda key: (-runs[key].nunique(), key))
    x, *by = [*varied, *recorded.select_dtypes("str")] or ["seed"]
    sources = ", ".join(runs["source"].unique()) if "source" in runs else ""
    note = f", {sources.replace('builtin', 'built-in or simulated')} data" if sources else ""
    picture = io.BytesIO()
    with plt.rc_context({"text.parse_math": False}):
        plots.sweep(runs, x, measure, by, title=f"{name}: {measure} by {x}{note}")
        plt.savefig(picture, format="png")
    plt.close()
    return picture.getvalue()
