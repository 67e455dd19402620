"""`cl.mnl` against its peers, in one run. Usage: logit_speed.py PEERS_PYTHON [CASES ...]

Each fit has a process of its own. A peer is stopped after two minutes; one that was stopped, or
that would need over ten minutes at its last pace, is not tried at a larger size.
"""

import json
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pandas as pd

LIMIT_SECONDS, HOPELESS_SECONDS = 120, 600
WORKER = Path(__file__).with_name("logit_worker.py").resolve()
OUTPUT = Path(__file__).parents[2] / "reports/logit_speed.csv"


def measure(python, package, model, cases):
    """The best of up to five fits."""
    command = [python, WORKER, package, model, str(cases)]
    with (
        tempfile.TemporaryDirectory() as folder,  # Biogeme writes files where it runs
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder) as process,
    ):
        process.stdout.readline()
        timer = threading.Timer(LIMIT_SECONDS, process.terminate)
        timer.start()
        fits = [json.loads(line) for line in process.stdout if line.startswith("{")]
        stopped = timer.finished.is_set()
        timer.cancel()
    if fits:
        return min(fits, key=lambda fit: fit["seconds"])
    return {"outcome": "stopped" if stopped else f"died ({process.returncode})"}


def main(peers, sizes):
    rows = []
    for model in ("generic", "chooser"):
        pace = dict.fromkeys(["choicelens", "xlogit", "statsmodels", "biogeme"], 0.0)
        for cases in sizes:
            for package in pace:
                result = {"outcome": "not tried"}
                if pace[package] * cases < HOPELESS_SECONDS:
                    python = sys.executable if package == "choicelens" else peers
                    result = measure(python, package, model, cases)
                    # A small fit is mostly overhead, which does not grow with the cases.
                    seconds = result.get("seconds", float("inf"))
                    pace[package] = seconds / cases if seconds > 20 or cases > 10_000 else 0.0
                rows.append({"model": model, "cases": cases, "package": package, **result})
                print(rows[-1], flush=True)
    table = pd.DataFrame(rows)
    table["times_ours"] = table["seconds"] / table.groupby(["model", "cases"])["seconds"].transform(
        "first"
    )
    table.to_csv(OUTPUT, index=False, float_format="%.10g")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), [int(n) for n in sys.argv[2:]] or [5000, 200_000, 2_000_000])
