"""Write reports/README.md from the tables beside it."""

import choicelens as cl
import pandas as pd
from provenance import REPORTS

stored = cl.results.stored


def markdown(table: pd.DataFrame) -> str:
    cells = table.astype(object).fillna("–").map(str).to_numpy().tolist()
    rows = [
        [str(name).replace("_", " ") for name in table.columns],
        ["---"] * table.shape[1],
        *cells,
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def spread(name: str, **digits: int) -> str:
    return markdown(cl.results.median_and_range(stored(name), "model", digits).reset_index())


def coverage() -> str:
    return markdown(stored("calibration").round(3))


def logit_speed() -> str:
    runs = stored("logit_speed")
    ours = runs["package"] == "choicelens"
    cells = (
        runs["times_ours"].map("{:,.1f}×".format).where(runs["seconds"].notna(), runs["outcome"])
    )
    cells[ours] = [f"{run.seconds:.3g} s, {run.peak_gb:.1f} GB" for run in runs[ours].itertuples()]
    table = runs.assign(cell=cells).pivot(
        index=["model", "cases"], columns="package", values="cell"
    )
    return markdown(table[runs["package"].unique()].reset_index())


PAGE = f"""# Results

`make reproduce` writes this page and the files beside it; `provenance.json` has their seeds and
versions. Trained models are given as the median and range over five splits by person.

The Moral Machine results are on the US sample, with our own artwork and a compact network.
Sifringer and Alahi drew 40,000 dilemmas worldwide and used a ResNet18, so their columns are a near
comparison and not the same sample.

## Table 1: coefficients when the image repeats the table

Notebook 08. X is the whole table, X' lacks `Man`, and I are the untouched scenes. E beta is the
distance from the full MNL on the same training rows, about 15,000 dilemmas; on real data it
measures agreement with that model, and not bias. It is a dash if coefficients are withheld. The
refit maximises over beta at the trained network. `table1_ratios.csv` has every ratio.

{spread("table1", E_beta=3, E_beta_refit=3, paper_E_beta=2, withheld=0)}

On the held-out persons:

{spread("table1", accuracy=3, paper_accuracy=3, loss=4, loss_over_MNL=4)}

![Ratios of the joint model on untouched scenes, first split](joint_bias.png)
![Ratios of the orthogonal model on inpainted scenes, first split](repair.png)

## Table 3: prediction on every kind of dilemma

Notebook 06, on the held-out persons:

{spread("table3", accuracy=3, paper_accuracy=2, loss=4)}

Notebook 07, the share of test scenes in which every count is read exactly:

{spread("detection", exact=4, paper=2)}

## Swissmetro

Notebook 05: test log-likelihoods. "By row" is the authors' own split, where they report −1119.9 for
their recipe and −1468.7 for the MNL. A gain is over the MNL on the same split by person.

{spread("swissmetro", **dict.fromkeys(["by row", "by person", "gain by person"], 1))}

![Gains over the MNL, first seed](swissmetro.png)

## Forecasts of rail

Notebook 03, in per cent. If every large US city had rail (NHTS 2017):

{markdown(stored("rail_forecast").drop(columns="seed").round(1))}

![The three forecasts with their intervals](rail_forecast.png)

Transit, hidden from the MTC's Bay Area workers and forecast from its cost and time:

{markdown(stored("hidden_mode").drop(columns=["seed", "se"]).round(1))}

![The forecast against the assumed constant](hidden_mode.png)

## Coverage on simulated tables

`experiments/calibrate.py`: how often 95% intervals cover the truth, in 300 simulations of 4,000
cases from `cl.simulate.confounded`. The Monte Carlo error of a coverage is 0.013. The L-MNL has its
default settings; the linear MNL has the same columns.

{coverage()}

## Speed

`make benchmarks`, on two cores of an AMD EPYC, with simulated data.

From a DataFrame to estimates and standard errors, with 5 alternatives and 20 variables, which are
generic or the chooser's. Each package gets its preferred layout and the best of up to five fits. A
peer's time is a multiple of ours, and it is stopped after two minutes. Our peak memory includes the
table. A peer that dies (here, out of memory) or is stopped is not tried at a larger size.

{logit_speed()}

{markdown(stored("image_speed"))}
"""

(REPORTS / "README.md").write_text(PAGE, encoding="utf-8")
