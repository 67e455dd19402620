"""The HTML report of `choicelens fit --image`: a notebook, executed on the saved fit."""

import tempfile
from pathlib import Path

import nbformat
from nbconvert import HTMLExporter

from choicelens.batch import running
from choicelens.batch.notebooks import Notebook
from choicelens.checkout import course_folder
from choicelens.logit.fit import Fit
from choicelens.logit.storage import write_atomically

REPORT_FILE = "report.html"
HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>choicelens report</title>
<style>
body { max-width: 62rem; margin: 2rem auto; font-family: system-ui, sans-serif; }
img { max-width: 100%; }
table { border-collapse: collapse; }
th, td { padding: 0.25rem 0.8rem; text-align: right; border-bottom: 1px solid #ddd; }
</style>"""


def write(folder: Path, table: Path, before: Fit) -> Path:
    """Report on the fit saved in `folder`. `before` is the fit on the pictures as they came."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        before.save(scratch / "before")
        paths = {"saved": folder, "table": table, "saved_before": scratch / "before"}
        parameters = {key: str(path.absolute()) for key, path in paths.items()}
        notebook = Notebook(course_folder("notebooks") / "templates/report.py")
        try:
            executed = running.run(notebook, parameters, scratch)
        finally:
            for failed in scratch.glob("*.failed.ipynb"):
                write_atomically(folder / failed.name, failed.read_bytes())
        write_atomically(folder / REPORT_FILE, _standalone(executed).encode())
    return folder / REPORT_FILE


def _standalone(executed: Path) -> str:
    """A notebook's text and outputs as one page, which has no script and fetches nothing."""
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input=True,
        exclude_output_prompt=True,
        exclude_input_prompt=True,
        exclude_anchor_links=True,
    )
    notebook = nbformat.read(executed, 4)
    for cell in (cell for cell in notebook.cells if "outputs" in cell):
        # Other packages' warnings would put this machine's paths on a page made for sharing.
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return f"{HEAD}{exporter.from_notebook_node(notebook)[0]}</html>"
