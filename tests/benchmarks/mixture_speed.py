"""`cl.mixed` and `cl.latent_class` against their peers, in one run.

Usage: mixture_speed.py PEERS_PYTHON [RSCRIPT]. With R it times the classes, and otherwise the mixed
logits. It needs mlogit's `Electricity.csv`.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from choicelens.paths import data_folder
from provenance import publish
from timer import best_in_process

CLASS_LIMIT_SECONDS = 90
WORKER = Path(__file__).with_name("mixture_worker.py").resolve()
ALTS, MEANS, SPREADS = 3, np.array([-1.0, -1.0, 0.5, 0.3]), np.array([0, 0.6, 1.0, 0.8])


def electricity():
    wide = pd.read_csv(data_folder() / "Electricity.csv").rename_axis("case").reset_index()
    names = ["pf", "cl", "loc", "wk", "tod", "seas"]
    table = pd.wide_to_long(wide, names, "case", "alt").sort_index().reset_index()
    table = table.assign(
        person=table["id"].astype(int), chosen=1 * (table["alt"] == table["choice"])
    )
    return table[["person", "case", "alt", "chosen", *names]]


def simulated(cases, cases_a_person, classes=0):
    """Three normal tastes beside a common one, or a few classes."""
    rng, person = np.random.default_rng(cases), np.arange(cases) // cases_a_person
    tastes = MEANS + SPREADS * rng.standard_normal((classes or cases, len(MEANS)))
    own = tastes[rng.integers(classes, size=cases)[person] if classes else person]
    x = rng.standard_normal((cases, ALTS, len(MEANS))).round(3)
    utility = (x @ own[..., None])[..., 0] + rng.gumbel(size=(cases, ALTS))
    ids = {"person": person.repeat(ALTS), "case": np.arange(cases).repeat(ALTS)}
    ids |= {"alt": [*range(1, ALTS + 1)] * cases}
    ids |= {"chosen": 1 * (utility == utility.max(axis=1, keepdims=True)).ravel()}
    columns = zip(["common", "x1", "x2", "x3"], x.reshape(-1, len(MEANS)).T, strict=True)
    return pd.DataFrame(ids | dict(columns))


def measure(worker, table, setting, limit_seconds=900):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table.to_csv(file.name, index=False)
        result = best_in_process([*worker, file.name, str(setting)], limit_seconds)
    print(worker[-1], len(table), setting, result, flush=True)
    return result


def mixed(peers):
    """Without draws, ours chooses them, and the rows with more draws show how its time grows."""
    problems = [("Electricity", electricity(), 600, True), ("Electricity", electricity(), 0, False)]
    for name, length in {"simulated panel": 10, "simulated, no panel": 1}.items():
        sizes = [(1000, 200), (10_000, 200), (100_000, 200), (100_000, 800), (100_000, 0)]
        problems += [(name, simulated(n, length), r, r == 200 and n != 10_000) for n, r in sizes]
    rows = []
    for name, table, draws, compared in problems:
        row = {"data": name, "cases": table["case"].nunique(), "draws": draws or "default"}
        row |= measure([sys.executable, WORKER, "choicelens_mixed"], table, draws)
        if compared:
            row |= {
                f"xlogit_{k}": x
                for k, x in measure([peers, WORKER, "xlogit"], table, draws).items()
            }
        rows.append(row)
    table = pd.DataFrame(rows)
    table = table.assign(times_ours=table["xlogit_seconds"] / table["seconds"])
    publish("mixed_speed", table, source="real and simulated", seeds="the number of cases")


def classes(peers, rscript):
    problems = [("Electricity", electricity(), count) for count in (2, 4)]
    problems += [("simulated panel", simulated(n, 10, 3), 3) for n in (1000, 100_000)]
    workers = {
        "choicelens": [sys.executable, WORKER, "choicelens_classes"],
        "flexmix": [rscript, WORKER.with_name("flexmix_worker.R")],
        "larch": [peers, WORKER, "larch"],
    }
    rows = [
        {"data": name, "cases": table["case"].nunique(), "classes": count}
        | {"package": package, **measure(worker, table, count, CLASS_LIMIT_SECONDS)}
        for name, table, count in problems
        for package, worker in workers.items()
    ]
    table = pd.DataFrame(rows)
    ours = table.groupby(["data", "cases", "classes"])["seconds"].transform("first")
    table = table.assign(times_ours=table["seconds"] / ours)
    publish("class_speed", table, source="real and simulated", seeds="the number of cases")


if __name__ == "__main__":
    peers = Path(sys.argv[1]).absolute()
    if len(sys.argv) > 2:
        classes(peers, sys.argv[2])
    else:
        mixed(peers)
