"""Table 1's three image columns with the paper's own recipe: a pretrained ResNet18.

`paper_profile.py COLUMN WIDTH FILE` fits one; `paper_profile.py summarise FILE ...` reports them.
"""

import sys
import time
from pathlib import Path

import choicelens as cl
import pandas as pd
from provenance import publish

SEED = 0
LISTED = [name for name in cl.datasets.VARIABLES if name != "Man"]
COLUMNS = {  # the name in Table 1, the table's variables, and those hidden from the scenes
    "whole": ("joint L-MNL(X, I)", cl.datasets.VARIABLES, []),
    "partial": ("joint L-MNL(X', I)", LISTED, []),
    "inpainted": ("joint L-MNL(X', inpainted)", LISTED, LISTED),
}


def fit_column(column: str, width: int) -> pd.DataFrame:
    model, variables, hidden = COLUMNS[column]
    shown = cl.scenes.render(cl.datasets.moral_machine(), hidden, seed=SEED, width=width)
    train, test = shown.split(0.25, seed=SEED)
    full, start = cl.mnl(" + ".join(cl.datasets.VARIABLES), train), time.perf_counter()
    fit = cl.lmnl(" + ".join(variables), train, method="joint", profile="paper", seed=SEED)
    row = {
        "model": model,
        "width": width,
        "minutes": (time.perf_counter() - start) / 60,
        "E_beta": cl.ratio_error(fit, full),
        "E_beta_refit": cl.ratio_error(fit.refitted, full),
        **fit.score(test)[["accuracy", "loss"]],
        "training_loss": -fit.llf / fit.nobs,
    }
    return pd.DataFrame([row])


if __name__ == "__main__":
    if sys.argv[1] == "summarise":
        table = pd.concat(map(pd.read_csv, sys.argv[2:]))
        publish("paper_profile", table, source="real", profile="paper", seeds=[SEED])
    else:
        Path(sys.argv[3]).parent.mkdir(parents=True, exist_ok=True)
        fit_column(sys.argv[1], int(sys.argv[2])).to_csv(sys.argv[3], index=False)
