"""Gather the sweeps of notebooks 10 and 11 into reports/, as Figures 4 and 5 and Table 2.

`collect_sweeps.py MASKS MIXTURES` takes their two folders. Run `collect.py` on notebook 09 first.
"""

import sys
from pathlib import Path

import choicelens as cl
import matplotlib.pyplot as plt
import pandas as pd
from choicelens.batch.table_text import from_csv
from provenance import REPORTS, note, publish

PAPER = pd.DataFrame(  # Sifringer and Alahi (2023), Table 2
    [
        ("MNL(X')", 0.770, 0.500, 4.25),
        ("joint L-MNL(X', I)", 0.794, 0.455, 2.89),
        ("latent L-MNL(X', I)", 0.793, 0.455, 3.40),
        ("VAE L-MNL(X', I)", 0.792, 0.458, 2.58),
        ("joint L-MNL(X', black)", 0.782, 0.474, 0.41),
        ("joint L-MNL(X', inpaint)", 0.783, 0.486, 0.181),
        ("orthogonal L-MNL(X', black)", None, None, None),
        ("orthogonal L-MNL(X', inpaint)", None, None, None),
        ("MNL(X)", 0.781, 0.486, 0.0),
    ],
    columns=["model", "paper_accuracy", "paper_loss", "paper_E_beta"],
)


def figure(name: str, folder: Path, x: str, by: list[str], *, log: bool) -> pd.DataFrame:
    runs = from_csv((folder / "results.csv").read_text("utf-8"))
    facts = {key: runs[key].unique().item() for key in ("source", "profile")}
    runs = runs.drop(columns=[*facts, *cl.results.versions()])
    facts["seeds"] = sorted(runs["seed"].unique().tolist())
    publish(name, runs, **facts)
    title = f"E_beta by {x.replace('_', ' ')} (Moral Machine, US sample)"
    cl.plots.sweep(runs.query("model != 'joint, refitted'"), x, "E_beta", by, title=title, log=log)
    plt.savefig(REPORTS / f"{name}.png")
    note(f"{name}.png", **facts)
    return runs


def main(masks: Path, mixtures: Path) -> None:
    figure("figure5", mixtures, "congruence", ["model"], log=False)
    whole = figure("figure4", masks, "mask_scale", ["model", "mask_kind"], log=True)
    whole = whole.query("mask_scale == 1")
    whole = whole.assign(model=whole["model"] + " L-MNL(X', " + whole["mask_kind"] + ")")
    ours = pd.concat([cl.results.stored("architectures"), whole])
    table = PAPER.merge(ours[["model", "seed", "E_beta", "accuracy", "loss"]])
    publish("table2", table, source="real", profile="full", seeds=table["seed"].unique().tolist())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
