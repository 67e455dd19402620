"""How often the default L-MNL's 95% intervals cover the truth, on simulated tables.

`calibrate.py SCENARIO FILE` runs one scenario; `calibrate.py summarise FILE ...` reports them.
"""

import sys
from pathlib import Path

import choicelens as cl
import pandas as pd
from provenance import publish
from tqdm import trange

CASES, REPLICATIONS = 4000, 300
SCENARIOS = {
    "two": ("two alternatives", {}),
    "four": ("four alternatives", {"alts": 4}),
    "weights": ("two alternatives, sampling weights", {"weighted": True}),
    "panel": ("four alternatives, five cases a person", {"alts": 4, "cases_a_person": 5}),
}


def replicate(scenario: str, seed: int) -> pd.DataFrame:
    description, options = SCENARIOS[scenario]
    data = cl.simulate.confounded(CASES, seed, **options)
    fits = {
        "L-MNL": cl.lmnl(
            "price + quality", data, learn=["age", "style"], seed=seed, progress=False
        ),
        "linear MNL": cl.mnl("price + quality + style | age", data),
    }
    return cl.against_truth(fits, data.truth).assign(scenario=description, seed=seed)


def summarise(files: list[str]) -> None:
    runs = pd.concat(map(pd.read_csv, files))
    runs["error"] = runs["estimate"] - runs["truth"]
    table = runs.groupby(["scenario", "model", "coefficient"], sort=False).agg(
        coverage=("covered", "mean"),
        bias=("error", "mean"),
        spread=("error", "std"),
        mean_se=("se", "mean"),
    )
    facts = {"source": "simulated", "cases": CASES, "seeds": f"0 to {REPLICATIONS - 1}"}
    publish("calibration", table.reset_index(), **facts)


if __name__ == "__main__":
    if sys.argv[1] == "summarise":
        summarise(sys.argv[2:])
    else:
        results = [replicate(sys.argv[1], seed) for seed in trange(REPLICATIONS, desc=sys.argv[1])]
        Path(sys.argv[2]).parent.mkdir(parents=True, exist_ok=True)
        pd.concat(results).to_csv(sys.argv[2], index=False)
