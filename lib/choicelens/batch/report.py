"""The HTML report of `choicelens fit --image`: a notebook, executed on the saved fit."""

import tempfile
from pathlib import Path

from choicelens.batch import running, site
from choicelens.batch.notebooks import Notebook
from choicelens.checkout import course_folder
from choicelens.logit.fit import Fit
from choicelens.logit.storage import write_atomically

REPORT_FILE = "report.html"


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
        write_atomically(folder / REPORT_FILE, site.standalone(executed).encode())
    return folder / REPORT_FILE
