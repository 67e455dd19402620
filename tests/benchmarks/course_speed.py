"""`make report` with each of its notebooks, and the `full` profile of those that it enlarges."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from provenance import REPORTS, publish
from timer import timed

ENLARGED = ["01", "02", "03", "04"]


def notebook_seconds(*command):
    log = subprocess.run(command, cwd=REPORTS.parent, stderr=subprocess.PIPE, text=True)
    if log.returncode:
        sys.exit(log.stderr)
    return pd.Series(dict(re.findall(r"(\w+) took ([\d.]+) s", log.stderr))).astype(float)


def main():
    seconds, quick = timed(notebook_seconds, "make", "report")
    quick = quick.sort_index()
    quick["make report"] = seconds
    with tempfile.TemporaryDirectory() as out:
        command = Path(sys.executable).with_name("choicelens")
        full = notebook_seconds(command, "run", *ENLARGED, "-p", "profile", "full", "--out", out)
    table = quick.to_frame("small").assign(large=full).reset_index(names="call")
    print(table)
    publish("course_speed", table, source="builtin", seeds=[0])


if __name__ == "__main__":
    main()
