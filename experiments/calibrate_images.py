"""How often 95% intervals cover the truth when a real network reads simulated scenes.

`calibrate_images.py FOLDER COUNT SCENARIO ...` runs the replications that the folder lacks, and
`calibrate_images.py FOLDER` reports those that it has.
"""

import sys
from pathlib import Path

import choicelens as cl
import pandas as pd
from provenance import publish
from replications import run_missing

DILEMMAS = 2500
LISTED = [name for name in cl.datasets.VARIABLES if name != "Man"]


def replicate(scenario: str, seed: int) -> pd.DataFrame:
    """`scenario` is an argument of `render` with its value, such as `congruence-0.5`."""
    option, value = scenario.split("-")
    data = cl.simulate.moral_machine(DILEMMAS, seed)
    shown = cl.scenes.render(data, LISTED, seed=seed, **{option: float(value)})
    options = {"formula": " + ".join(LISTED), "data": shown, "seed": seed, "progress": False}
    fits = {
        "full MNL": cl.mnl(" + ".join(cl.datasets.VARIABLES), data),
        "orthogonal": cl.lmnl(**options),
        "joint, network fixed": cl.lmnl(**options, method="joint"),
    }
    table = cl.against_truth(fits, data.truth[LISTED])
    table["widening"] = table["se"] / table["coefficient"].map(fits["full MNL"].bse)
    return table.assign(scenario=f"{option} {value}", seed=seed)


def summarise(files: list[Path]) -> None:
    runs = pd.concat(map(pd.read_csv, files)).sort_values("scenario", kind="stable")
    rows = []
    for (scenario, model), group in runs.groupby(["scenario", "model"], sort=False):
        each = group.groupby("seed")["covered"].agg(["sum", "count"])
        given = each["count"].sum()
        coverage = each["sum"].sum() / given if given else float("nan")
        # By replication, since the coefficients of one are far from independent.
        spread = (each["sum"] - coverage * each["count"]).std() * len(each) ** 0.5
        row = {"scenario": scenario, "model": model, "replications": len(each)}
        row |= {"withheld": 1 - given / len(group), "coverage": coverage}
        row |= {"monte_carlo_error": spread / max(given, 1), "widening": group["widening"].median()}
        rows.append(row)
    publish(
        "calibration_images", pd.DataFrame(rows), source="simulated", cases=DILEMMAS, seeds="from 0"
    )


if __name__ == "__main__":
    if len(sys.argv) > 2:
        run_missing(replicate, Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
    else:
        summarise(sorted(Path(sys.argv[1]).glob("*.csv")))
