"""Write reports/README.md and docs/benchmarks.md from the tables in reports/."""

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


def spread(name: str, by: str = "model", data: str | None = None, **digits: int) -> str:
    runs = stored(name) if data is None else stored(name).query("data == @data")
    return markdown(cl.results.median_and_range(runs, by, digits).reset_index())


def compared(table: pd.DataFrame, by: str, across: str, measure: str, digits: int) -> str:
    """One measure's median and range, with a column for each value of `across`."""
    columns = {
        name: cl.results.median_and_range(runs, by, {measure: digits})[measure]
        for name, runs in table.groupby(across, sort=False)
    }
    return markdown(pd.DataFrame(columns).reset_index())


def pass_minutes() -> float:
    """The time of the last split's points of Figure 4, on two cores."""
    points = stored("figure4").drop_duplicates(["mask_scale", "mask_kind", "seed"])
    return points.groupby("seed")["seconds"].sum().iloc[-1] / 60 / 2


def masking() -> str:
    runs = stored("figure4").sort_values("mask_scale", kind="stable")
    runs = runs.assign(line=runs["model"] + ", " + runs["mask_kind"])
    return compared(runs.query("model != 'joint, refitted'"), "mask_scale", "line", "E_beta", 2)


def houses() -> str:
    runs = stored("houses").groupby(["coefficient", "model"])
    table = runs.agg(
        truth=("truth", "first"),
        given=("estimate", "count"),
        mean=("estimate", "mean"),
        its_error=("estimate", "sem"),
        covered=("covered", "mean"),
    )
    return markdown(table.astype({"covered": float}).round(3).reset_index())


def calibrated(scenarios: str) -> str:
    table = stored("calibration_photographs")
    return markdown(table[table["scenario"].str.contains(scenarios)].round(3))


def backbones() -> str:
    resnet = stored("paper_profile").assign(network="ResNet18")
    compact = stored("table1").query("seed == 0").assign(network="compact")
    both = pd.concat([resnet, compact[compact["model"].isin(resnet["model"])]])
    both["paper_E_beta"] = both.groupby("model")["paper_E_beta"].transform("last")
    columns = ["model", "network", "E_beta", "E_beta_refit", "paper_E_beta", "accuracy", "loss"]
    both = both.sort_values("model", kind="stable")[[*columns, "training_loss"]]
    return markdown(both.round(3))


def interfaces() -> str:
    """One table, with a heading row for each kind of input."""
    course = stored("course_speed").assign(inputs="the course, `quick` and `full`")
    rows = []
    for inputs, group in pd.concat([course, stored("interface_speed")]).groupby(
        "inputs", sort=False
    ):
        rows.append([f"**{inputs}**", "", "", ""])
        for call, small, large in group[["call", "small", "large"]].itertuples(index=False):
            larger = [f"{large:.3g}", f"{large / small:.1f}×"] if pd.notna(large) else ["", ""]
            rows.append([call, f"{small:.3g}", *larger])
    return markdown(pd.DataFrame(rows, columns=["input and call", "small", "large", "growth"]))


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


SHAPE = {"monotone": 3, "roughness": 1, "individuality": 2}
RESULTS = f"""# Results

`make reproduce` writes this page and the files beside it; `provenance.json` has their seeds and
versions. Trained models are given as the median and range over five splits by person, unless a
section says otherwise. [Timings](../docs/benchmarks.md) have a page of their own.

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

## Table 1 with the paper's ResNet18

`make paper`: the paper's recipe on the first split, beside the compact network on that split. The
scenes are {stored("paper_profile")["width"].max()} pixels wide, which is what two cores allowed, \
against 160 for the compact network.

{backbones()}

The bias does not depend on the backbone: on untouched scenes both networks get the ratios wrong,
and with the whole table both drift off the right ones. How well joint training repairs it does
depend on it. On inpainted scenes our ResNet18 stays far from the paper's figure, and an exact refit
of beta removes only half of its error.

Nor does it predict as the paper's does. On untouched scenes it memorises the training choices, as
its training loss shows, and on new ones it does worse than the logit. It has about half of the
paper's dilemmas, and characters under ten pixels tall, so this is no test of the recipe at full
size.

## Table 2: architectures and masks

Notebooks 09 and 10, three splits. Masks are at scale 1, on resized tiles.

{spread("table2", E_beta=3, paper_E_beta=2, accuracy=3, paper_accuracy=3, loss=3, paper_loss=3)}

## Figure 4: how much a mask must cover

A sweep of notebook 10, three splits: E beta by the share of each tile that is covered. A dash
means that every split had some coefficient withheld, and "none in 1 of 3" that one had. The paper's
figures at scale 1 are 0.41 for black boxes and 0.18 for inpainting. The last split's 20 points took
{pass_minutes():.0f} minutes on two cores.

![E beta by mask scale](figure4.png)

{masking()}

## Figure 5: how many scenes repeat the table

A sweep of notebook 11, three splits: E beta by the share of untouched scenes.
The oracle is the full MNL on the inpainted dilemmas alone. The paper's ends are 0.18 and 2.87.

![E beta by congruence](figure5.png)

{compared(stored("figure5"), "congruence", "model", "E_beta", 2)}

## Learned masks

Notebook 12. The paper's E beta with the renderer's masks is 0.18. Audit, erase and fit took
{stored("learned_masks")["minutes"].median():.1f} minutes on one core.

{spread("learned_masks", E_beta=3, accuracy=3, loss=4)}

The share of pixels removed from 500 test scenes: of those that should go, of the men's, and of all.

{spread("overlap", "heat", redundant=3, men=3, all=3)}

![Scenes, their learned masks and the result, first split](learned_masks.png)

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

{markdown(stored("calibration").round(3))}

## Coverage on simulated scenes

`experiments/calibrate_images.py`: 2,500 simulated dilemmas a replication, with the real network.
`scale` inpaints that share of each character. `withheld` is the share of coefficients with no
number, and `coverage` is over the rest, with its error taken by replication. `widening` is the
median standard error over that of the full MNL, which has the column `Man`.

{markdown(stored("calibration_images").round(3))}

## Coverage on real photographs

`experiments/calibrate_photographs.py`: the default L-MNL on simulated choices from
`cl.simulate.listings`, among 2,140 photographs of rooms and 1,119 of streets. Price is 0.7 times
the picture's quality plus noise, unless it is randomised. The oracle is the MNL that is given the
quality. `coverage` is that of the 95% interval with its allowance, and `width` is its width as
a multiple of the oracle's. With 40 replications, the Monte Carlo error of a coverage is 0.035.
`kitchen` says that the photograph is of one.

{calibrated("rooms|streets")}

The same for simulated tables with an idle text column of 100 levels in `learn`, which get no
allowance, and for simulated houses with the default readers and no erasing:

{calibrated("idle|houses")}

Real choices among snacks (notebook 16), with errors clustered by person:

{markdown(stored("snacks").drop(columns="seed").round(3))}

## Simulated houses

Notebook 15, ten simulations of 2,000 choices, read by the compact network. The orthogonal fits'
intervals include the allowance. `given` counts the estimates that were not withheld,
and `its error` is the standard error of their mean. After erasing, the neural term's correlation
with appeal is {stored("houses")["likeness"].min():.2f} or more.

{houses()}

## Monotone networks

Notebook 14, five seeds. `monotone` is the share of test individuals with no violation, on the worst
feature, and `seconds` are of fitting on one core, with the search for a weight. Adult, on its
official split, monotone in education, capital gains and hours:

{spread("monotone", data="Adult", AUC=4, **SHAPE, seconds=0)}

![Individual curves on Adult, first seed](monotone_curves.png)

A simulated function, with `error` the root mean square distance from it:

{spread("monotone", data="simulated function", error=3, **SHAPE)}

Dutch train tickets, monotone in both prices:

{spread("monotone", data="Dutch train tickets", AUC=3, **SHAPE)}

Monotone utilities, on held-out persons. Each curve of a probability runs from a price of zero to
ten times the highest seen. On the tickets:

{spread("monotone_utilities", data="Dutch train tickets", loss=4, monotone=3, worst=3)}

On Swissmetro:

{spread("monotone_utilities", data="Swissmetro", loss=4, monotone=3, worst=3)}
"""

SPEED = f"""# Benchmarks

`make benchmarks` writes this page. The first three sections and `make report` use two cores, and
the rest one. Compare times only within a section. All but the logits are from an AMD EPYC with
bfloat16. The data are simulated, except for the named data sets. The scripts are in
`tests/benchmarks/`.

## Logits

From a DataFrame to estimates and standard errors, with 5 alternatives and 20 variables, which are
generic or the chooser's. Each package gets its preferred layout and the best of up to five fits. A
peer's time is a multiple of ours, and it is stopped after two minutes. Our peak memory includes the
table. A peer that dies (here, out of memory) or is stopped is not tried at a larger size.

{logit_speed()}

## Scenes

{markdown(stored("image_speed"))}

## Photographs

4,000 simulated choices among 2,140 real photographs of rooms, with prices that change between
showings, from the table and the files to the fit. The loss is on 4,000 new choices among the same
photographs, and the true price coefficient is −1. ResNet18 is pretrained, and is fine-tuned for 15
epochs at 64 pixels with `method="joint"`. One run each.

{markdown(stored("photo_speed").round(3))}

## Training and sweeps

A point-wise step is on 256 rows of Adult's width, with three monotone features. ResNet18 reads the
same scenes, 96 pixels wide, in batches of 192 on both sides; "without" switches bfloat16 off.

{markdown(stored("training_speed"))}

## Lattice networks

Ours against an ensemble built from pytorch-lattice's layers, on Adult, with the same knots, batches
and steps. One seed; the peer has the best of three learning rates.

{markdown(stored("lattice_peer"))}

## Many alternatives

From a DataFrame to a fit, or from a fit to its elasticities. The best of three, with the peak of
Python's own allocations. The ratios are to the work in the second column.

{markdown(stored("catalogue_speed"))}

## The official Moral Machine layout

Drawing 40,000 dilemmas from generated `.tar.gz` archives.

{markdown(stored("archive_speed"))}

## Every function, command and notebook

Seconds of wall time: one call, or the best of three if it is brief. A function is timed after its
imports, and a command as a new process, while the other core is busy; that makes single timings
uncertain by a third or so. Calls that share their work share a row. The large input is ten times
a usual one: 10,000 cases in a table, or the 2,000 choices with pictures of notebook 15.

The notebooks are timed as `make report` runs them, two at a time. `full` enlarges the simulations
of 01, 02 and 04 tenfold, and that of 03 fivefold. No parameter enlarges the later ones as much;
their time is that of the calls below them.

{interfaces()}
"""

(REPORTS / "README.md").write_text(RESULTS, encoding="utf-8")
(REPORTS.parent / "docs/benchmarks.md").write_text(SPEED, encoding="utf-8")
