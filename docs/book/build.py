"""`build.py NOTEBOOKS HTML`: the executed notebooks, the manual and the results as one site."""

import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from choicelens.batch.results import MEDIA_TYPE
from sphinx.cmd.build import build_main

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PAGES = ["CHANGELOG.md", "data/README.md", "docs/*.md", "reports/README.md", "reports/*.png"]
MANUAL = [
    "tables",
    "logit",
    "tastes",
    "images",
    "designs",
    "learning-mnl",
    "monotone",
    "sweeps",
    "api",
    "contributing",
]


def contents(caption: str, pages: list[str]) -> str:
    return "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```", ""])


def stage(executed: Path, source: Path) -> None:
    """Lay the pages out as in the repository, so that the same links work in both."""
    for path in (path for pattern in PAGES for path in ROOT.glob(pattern)):
        (copy := source / path.relative_to(ROOT)).parent.mkdir(exist_ok=True)
        shutil.copy(path, copy)
    shutil.copy(HERE / "api.rst", source / "docs")
    (source / "notebooks").mkdir()
    course = [path.stem for path in sorted(ROOT.glob("notebooks/*.py"))]
    for name in course:
        notebook = nbformat.read(executed / f"{name}.ipynb", 4)
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.outputs = [o for o in cell.outputs if MEDIA_TYPE not in o.get("data", {})]
                if "hide-cell" in cell.metadata.get("tags", []):
                    cell.metadata["mystnb"] = {"code_prompt_show": "Show a solution"}
        nbformat.write(notebook, source / f"notebooks/{name}.ipynb")
    index = (ROOT / "README.md").read_text(encoding="utf-8")
    index += contents("The course", [f"notebooks/{name}" for name in course])
    index += contents("Manual", [f"docs/{name}" for name in MANUAL])
    index += contents("Evidence", ["reports/README", "docs/benchmarks", "data/README", "CHANGELOG"])
    (source / "index.md").write_text(index, encoding="utf-8")


def main(executed: Path, site: Path) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        (source := Path(scratch) / "source").mkdir()
        stage(executed, source)
        options = ["--fail-on-warning", "--quiet", "-c", HERE, "-d", Path(scratch) / "doctrees"]
        status = build_main([str(argument) for argument in (*options, source, site)])
    print(site / "index.html")
    return status


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
