"""Bias, coverage and width of the default L-MNL on photographs, and beside an idle column.

`calibrate_photographs.py FOLDER COUNT [SCENARIO ...]` runs the replications that the folder lacks,
by default of every scenario but the houses, and `calibrate_photographs.py FOLDER` reports them.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import choicelens as cl
import numpy as np
import pandas as pd
from provenance import publish
from replications import run_missing

FORMULA = "price + rating"
DESIGNS = {1: ("within pictures", 4000), 2: ("catalogue", 6000), 3: ("shown once", 4000)}
HOUSES = 1000  # choices
LEVELS = 100  # of the idle column


def photographs(
    world: str, design: int, seed: int, *, markup: float = 0.7, kitchen: bool = False
) -> pd.DataFrame:
    data = cl.simulate.listings(
        cl.datasets.photographs(world), *DESIGNS[design], seed, markup=markup
    )
    formula, truth = FORMULA, data.truth
    if kitchen:
        data = data.assign(kitchen=lambda table: table["room"] == "kitchen")
        formula, truth = f"{FORMULA} + kitchen", pd.concat([truth, pd.Series({"kitchen": 0.0})])
    fit = cl.lmnl(formula, data, seed=seed, progress=False)
    return judged(fit, cl.mnl(f"{formula} + quality", data), truth)


def idle_column(cases: int, seed: int) -> pd.DataFrame:
    data = cl.simulate.confounded(cases, seed)
    levels = np.random.default_rng([seed, 1]).integers(LEVELS, size=len(data.table))
    data = data.assign(idle=[f"level {level}" for level in levels])
    fit = cl.lmnl(
        "price + quality", data, learn=["age", "style", "idle"], seed=seed, progress=False
    )
    maturity = (data.table["age"] - 45) / 25
    known = data.assign(wave=np.cos(1.5 * data.table["style"]), maturity=maturity)
    oracle = cl.mnl("price + quality + wave + style:maturity | I(maturity ** 2)", known)
    return judged(fit, oracle, data.truth)


def houses(seed: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        data = cl.simulate.houses(folder, HOUSES, seed)
        fit = cl.lmnl("price + windows", data, seed=seed, progress=False)
    return judged(fit, cl.mnl("price + windows + appeal", data), data.truth)


def judged(fit: cl.Fit, oracle: cl.Fit, truth: pd.Series) -> pd.DataFrame:
    widths, best = (each.conf_int().eval("upper - lower") for each in (fit, oracle))
    table = cl.against_truth({"L-MNL": fit}, truth).set_index("coefficient")
    table = table.assign(oracle=oracle.params, width=widths / best, allowance=fit.allowance)
    return table.assign(cases=len(fit.data)).reset_index()


SCENARIOS = {
    "rooms, within pictures": partial(photographs, "rooms", 1),
    "streets, within pictures": partial(photographs, "streets", 1),
    "rooms, catalogue": partial(photographs, "rooms", 2),
    "streets, catalogue": partial(photographs, "streets", 2),
    "rooms, shown once": partial(photographs, "rooms", 3),
    "streets, shown once": partial(photographs, "streets", 3),
    "rooms, within pictures, randomised": partial(photographs, "rooms", 1, markup=0),
    "rooms, catalogue, randomised": partial(photographs, "rooms", 2, markup=0),
    "rooms, shown once, randomised": partial(photographs, "rooms", 3, markup=0),
    "rooms, within pictures, with kitchen": partial(photographs, "rooms", 1, kitchen=True),
    "idle column, 500 cases": partial(idle_column, 500),
    "idle column, 5000 cases": partial(idle_column, 5000),
}
ALL = SCENARIOS | {"houses": houses}


def replicate(scenario: str, seed: int) -> pd.DataFrame:
    return ALL[scenario](seed).assign(scenario=scenario, seed=seed)


def summarise(folder: Path) -> None:
    runs = pd.concat(pd.read_csv(path) for name in ALL for path in folder.glob(f"{name}_*.csv"))
    table = runs.groupby(["scenario", "coefficient"], sort=False).agg(
        cases=("cases", "first"),
        replications=("seed", "size"),
        truth=("truth", "first"),
        withheld=("estimate", lambda estimates: estimates.isna().mean()),
        mean=("estimate", "mean"),
        oracle=("oracle", "mean"),
        spread=("estimate", "std"),
        mean_se=("se", "mean"),
        allowance=("allowance", "mean"),
        coverage=("covered", "mean"),
        width=("width", "mean"),
    )
    source = "simulated choices, among real photographs where the scenario names them"
    publish("calibration_photographs", table.reset_index(), source=source, seeds="from 0")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        run_missing(replicate, Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:] or [*SCENARIOS])
    else:
        summarise(Path(sys.argv[1]))
