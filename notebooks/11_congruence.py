# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 11. When only some pictures repeat the table
#
# In a real survey some photographs show the bathroom and others do not. If only a share of the
# pictures repeats the table, how much of the bias remains?
#
# One run tries one share, with both estimators, against an oracle who knows which pictures are
# clean. A sweep gives Figure 5 of Sifringer and Alahi (2023). You will see that the overlap need
# cost only precision. It runs in about a minute.

# %% tags=["parameters"]
congruence = 0.5  # the chance that a scene is left untouched, from 0 to 1
seed = 0
source = "builtin"  # simulated dilemmas; "real" downloads the responses of 10,188 people
profile = "quick"  # "full" uses every dilemma; "paper" also swaps in ResNet18, which takes hours

# %%
import choicelens as cl
import numpy as np
import pandas as pd

default_run = (congruence, seed, source, profile) == (0.5, 0, "builtin", "quick")

# %% [markdown]
# ## A mixture of scenes
#
# With chance `congruence` a scene is untouched, and otherwise all but the men are inpainted. The
# two ends are the two cases of notebook 08.

# %%
data = cl.datasets.dilemmas(source, profile, seed)
listed = [name for name in cl.datasets.VARIABLES if name != "Man"]
everything, without_man = " + ".join(cl.datasets.VARIABLES), " + ".join(listed)
shown = cl.scenes.render(data, hide=listed, congruence=congruence, seed=seed)
train, test = shown.split(0.25, seed=seed)
full = cl.mnl(everything, train)

# %% tags=["hide-input"]
some = np.flatnonzero(data.wide("Man").sum(axis=1).between(1, 2))[:6]
large = cl.scenes.render(
    data.take(some), listed, congruence=congruence, seed=seed, width=480
).images
cl.plots.gallery(
    large.pixels(np.arange(len(some)))[:, 0],
    np.where(large.masked, "inpainted", "untouched"),
    title=f"Six scenes at congruence {congruence:g} ({data.label})",
    columns=3,
)

# %% [markdown]
# ## The best that can be done
#
# An untouched scene says nothing about $\beta$, since there the network could stand in for any of
# it. All the evidence is in the inpainted ones. So imagine an *oracle* who is told which they are,
# is given the column `Man` as well, and fits the full MNL on them alone.
#
# Even the oracle has an $E_\beta$, because the yardstick uses every row and the oracle only some.
# That is sampling noise and not bias, and the floor against which to read an honest estimator.

# %%
try:
    oracle = {"oracle": cl.mnl(everything, train.take(train.images.masked))}
except cl.ChoiceError as error:
    oracle = {}
    print(f"Too few scenes are inpainted even for the oracle: {error}")

# %% [markdown]
# ## One point
#
# Neither estimator is told which scenes are which.

# %% tags=["nbval-ignore-output"]
joint = cl.lmnl(without_man, train, method="joint", profile=profile, seed=seed)
orthogonal = cl.lmnl(without_man, train, profile=profile, seed=seed)

# %% tags=["hide-input"]
cl.plots.ratios(
    {"joint": joint, "orthogonal": orthogonal},
    truth=full,
    truth_label="full MNL",
    title=f"The ratios at congruence {congruence:g}",
)

# %% tags=["nbval-ignore-output"]
fits = {"joint": joint, "joint, refitted": joint.refitted, "orthogonal": orthogonal, **oracle}
point = cl.scoreboard(fits, full, test)
point["widening"] = [(fit.bse / full.bse)[listed].median() for fit in fits.values()]
cl.results.record("congruence", point.reset_index())
point.round(3).rename_axis(columns=data.label)

# %% [markdown]
# `widening` is a typical standard error as a multiple of the full MNL's. With a share $p$ of the
# evidence gone it should be about $1/\sqrt{1-p}$, as the oracle's is. The orthogonal estimator
# finds that out for itself. The joint one holds its network fixed, and claims to have lost nothing.

# %%
if default_run:
    assert point.loc["orthogonal", "E_beta"] < 1.6 * point.loc["oracle", "E_beta"]
    assert 1.25 < point.loc["orthogonal", "widening"] < 1.65, "half the evidence is gone"
    assert point.loc["joint", "widening"] < 1.15, "the joint errors should not notice"

# %% [markdown]
# ## The sweep: Figure 5
#
# ```sh
# choicelens sweep 11 --grid congruence=0,0.25,0.5,0.75,1 seed=0,1,2 \
#     -p source real -p profile full --out mixtures
# ```
#
# Here is the stored result on the real responses.

# %% tags=["hide-input"]
if default_run:
    figure5 = cl.results.stored("figure5")
    cl.plots.sweep(
        figure5.query("model != 'joint, refitted'"),
        "congruence",
        "E_beta",
        ["model"],
        title="The orthogonal estimator follows the oracle (Moral Machine, US sample)",
    )

# %% [markdown]
# The orthogonal estimator's error grows with the oracle's: that is the price of having fewer clean
# scenes. When none is left, it gives no number.
#
# In the middle the joint estimator lies nearer the yardstick than even the oracle. It uses the
# untouched scenes too, as the yardstick does, and so bets that the network takes little from
# $\beta$ there. Nothing tells you when that bet is lost, as it is at the right-hand end; the
# paper's two ends are 0.18 and 2.87. Notebook 13 shows its intervals failing well before then.
#
# ## Recap
#
# - Pictures that repeat the table carry no evidence on its coefficients. The others carry it all.
# - The orthogonal estimator finds that evidence unaided, and its intervals widen by what is lost.
# - A small overlap costs little, so a few imperfect masks are no disaster.
#
# ## Exercises
#
# **1.** `orthogonal.revealed` is the share of each variable's variance that the network reproduces.
# What should it be here, and what is it?

# %% tags=["hide-cell", "nbval-ignore-output"]
# All of the variance in untouched scenes, and in the others only what the men foretell.
shares = {"untouched": 1 - train.images.masked.mean(), "revealed": orthogonal.revealed.median()}
pd.Series(shares, name=data.label).round(2)

# %% [markdown]
# **2.** Check the rule $1/\sqrt{1-p}$ against the stored sweep.

# %% tags=["hide-cell"]
widening = None
if default_run:
    widening = figure5.query("congruence < 1").pivot_table("widening", "congruence", "model")
    widening = widening.assign(rule=(1 - widening.index) ** -0.5).round(2)
widening

# %% [markdown]
# ## References
#
# - Sifringer, B. and Alahi, A. (2023). *Images in Discrete Choice Modeling: Addressing Data
#   Isomorphism in Multi-Modality Inputs.* Section 4.5 and Figure 5.
#
# Next: [12. Masks from the pixels alone](12_learned_masks.ipynb)
