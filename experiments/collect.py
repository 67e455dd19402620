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
from provenance import REPORTS, publish

FIGURE_TAG = "figure-"
PROFILES = {"real": "full", "builtin": "quick"}  # as the Makefile runs them


def save_figures(notebook: Path) -> None:
    for cell in nbformat.read(notebook, 4).cells:
        for tag in cell.metadata.get("tags", []):
            if tag.startswith(FIGURE_TAG):
                picture = base64.b64decode(cell.outputs[-1]["data"]["image/png"])
                (REPORTS / f"{tag.removeprefix(FIGURE_TAG)}.png").write_bytes(picture)


def main(notebooks: list[Path]) -> None:
    runs = defaultdict(dict)
    for notebook in notebooks:
        seed = int(notebook.parent.name)
        for name, table in cl.results.recorded(notebook).items():
            runs[name, notebook.stem, notebook.parents[1].name][seed] = table.assign(seed=seed)
        if seed == 0:
            save_figures(notebook)
    for (name, stem, source), tables in runs.items():
        profile = PROFILES[source]
        facts = {"notebook": stem, "source": source, "profile": profile, "seeds": list(tables)}
        publish(name, pd.concat(tables.values()), **facts)


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
