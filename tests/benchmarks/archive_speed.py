"""The Moral Machine reader on generated archives in the official layout. Simulated dilemmas.

Each reading has a process of its own, so that its peak memory is its own.
"""

import sys
import tarfile
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import choicelens as cl
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from provenance import publish
from timer import peak_gb, timed

BLOCK = 250_000  # dilemmas
ANSWERS, TAKERS = 13, 6  # a session has 13 dilemmas, and one respondent in six takes the survey
CHARACTERS = cl.datasets.CHARACTERS


def official_rows(side, table, start):
    number = np.arange(start, start + BLOCK)
    user = pd.Series(10**15 + 7919 * (number // ANSWERS)).astype(str)
    scrambled = pd.util.hash_array(number)
    rows = pd.DataFrame(
        {
            "ResponseID": pd.Series(scrambled).astype(str).str[:17],
            "ExtendedSessionID": "32757157_" + user + ".0",
            "UserID": user + ".0",
            "ScenarioOrder": number % ANSWERS + 1,
            "Intervention": side,
            "PedPed": 1 - table.groupby("ResponseID")["Barrier"].max().to_numpy(),
        }
    )
    own = table.iloc[side::2].reset_index(drop=True)
    rows = rows.assign(Barrier=own["Barrier"], CrossingSignal=own["CrossingSignal"].replace(-1, 2))
    unused = dict.fromkeys(["AttributeLevel", "ScenarioTypeStrict", "ScenarioType"], "Fitness")
    unused |= {"DefaultChoice": "Fit", "NonDefaultChoice": "Fat", "DefaultChoiceIsOmission": "1.0"}
    unused |= {"NumberOfCharacters": 5, "DiffNumberOFCharacters": 0, "Saved": own["Saved"]}
    unused |= {"Template": "Desktop", "DescriptionShown": "1.0", "LeftHand": "1.0"}
    rows = rows.assign(**unused, UserCountry3="USA").join(own[CHARACTERS])
    rows["Man"] = (rows["Man"].astype(str) + ".0").mask(number % 50_000 == side, "junk")
    rows["taker"] = number // ANSWERS % TAKERS == 0
    return rows[scrambled % 30 != side].sort_values("ResponseID")  # some rows lack a partner


def generate(folder, dilemmas):
    table = cl.simulate.moral_machine(BLOCK, pedestrians_only=False).table
    with (folder / "all.csv").open("wb") as every, (folder / "survey.csv").open("wb") as survey:
        for side in (0, 1):
            for start in range(0, dilemmas, BLOCK):
                rows = official_rows(side, table, start)
                options = pa.csv.WriteOptions(
                    include_header=side + start == 0, quoting_style="none"
                )
                for part, file in (
                    (rows.iloc[:, :-1], every),
                    (rows[rows["taker"]].iloc[:, :21], survey),
                ):
                    pa.csv.write_csv(
                        pa.Table.from_pandas(part, preserve_index=False), file, options
                    )
    for name in ("all", "survey"):
        with tarfile.open(folder / f"{name}.csv.tar.gz", "w:gz", compresslevel=1) as archive:
            archive.add(folder / f"{name}.csv", f"{name}.csv")


def read(folder, reader):
    """The number of rows that a reader gets through."""
    path = folder / "all.csv.tar.gz"
    if reader == "pandas.read_csv alone":
        return len(pd.read_csv(path, dtype={"UserID": str, "Man": str}))
    survey = folder / "survey.csv.tar.gz" if "with the" in reader else None
    data = cl.datasets.moral_machine(path, survey=survey, sample=40_000)
    return data.dropped.sum() + len(data.table)


def measure(folder, reader):
    seconds, rows = timed(read, folder, reader)
    return {"rows": rows, "reader": reader, "seconds": seconds, "peak_gb": peak_gb()}


def main():
    runs, ours = [], ["choicelens, with the survey", "choicelens, without it"]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for dilemmas, readers in ((750_000, ours), (3_750_000, [*ours, "pandas.read_csv alone"])):
            with tempfile.TemporaryDirectory() as name:
                pool.submit(generate, Path(name), dilemmas).result()
                for reader in readers:
                    runs.append(pool.submit(measure, Path(name), reader).result())
                    print(runs[-1], file=sys.stderr)
    publish("archive_speed", pd.DataFrame(runs).round(2), source="simulated", seeds=[0])


if __name__ == "__main__":
    main()
