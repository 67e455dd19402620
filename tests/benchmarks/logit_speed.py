"""`cl.mnl` against its peers, in one run. Usage: logit_speed.py PEERS_PYTHON [CASES ...]

Each package has a process of its own. One that is stopped, after two minutes without a fit, is not
tried at a larger size.
"""

import sys
from itertools import product
from pathlib import Path

import pandas as pd
from provenance import publish
from timer import best_in_process

LIMIT_SECONDS = 120
PACKAGES = ["choicelens", "xlogit", "statsmodels", "biogeme"]
WORKER = Path(__file__).with_name("logit_worker.py").resolve()


def main(peers, sizes):
    rows, given_up = [], set()
    for cases, model, package in product(sizes, ("generic", "chooser"), PACKAGES):
        result = {"outcome": "not tried"}
        if (model, package) not in given_up:
            python = sys.executable if package == "choicelens" else peers
            result = best_in_process([python, WORKER, package, model, str(cases)], LIMIT_SECONDS)
        if "seconds" not in result:
            given_up.add((model, package))
        rows.append({"model": model, "cases": cases, "package": package, **result})
        print(rows[-1], flush=True)
    table = pd.DataFrame(rows)
    ours = table.groupby(["model", "cases"])["seconds"].transform("first")
    table["times_ours"] = table["seconds"] / ours
    publish("logit_speed", table, source="simulated", seeds="the number of cases")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), [int(n) for n in sys.argv[2:]] or [5000, 200_000, 2_000_000])
