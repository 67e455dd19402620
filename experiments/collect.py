"""Gather into reports/ what notebooks recorded and drew.

Each argument is an executed notebook, as SOURCE/SEED/NAME.ipynb.
"""

import base64
import sys
from collections import defaultdict
from pathlib import Path

import choicelens as cl
import nbformat
import pandas as pd
from choicelens.batch.table_text import flattened
from provenance import REPORTS, note, publish

FIGURE_TAG = "figure-"
PROFILES = {"real": "full", "builtin": "quick"}  # as the Makefile runs them


def origin(notebook: Path) -> dict[str, str]:
    source = notebook.parents[1].name
    return {"notebook": notebook.stem, "source": source, "profile": PROFILES[source]}


def save_figures(notebook: Path) -> None:
    for cell in nbformat.read(notebook, 4).cells:
        for tag in cell.metadata.get("tags", []):
            if tag.startswith(FIGURE_TAG):
                picture = base64.b64decode(cell.outputs[-1]["data"]["image/png"])
                (path := REPORTS / f"{tag.removeprefix(FIGURE_TAG)}.png").write_bytes(picture)
                note(path.name, **origin(notebook), seeds=[0])


def main(notebooks: list[Path]) -> None:
    runs, origins = defaultdict(dict), {}
    for notebook in notebooks:
        seed = int(notebook.parent.name)
        for name, table in cl.results.recorded(notebook).items():
            runs[name][seed], origins[name] = flattened(table).assign(seed=seed), origin(notebook)
        if seed == 0:
            save_figures(notebook)
    for name, tables in runs.items():
        publish(name, pd.concat(tables.values()), **origins[name], seeds=list(tables))


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
