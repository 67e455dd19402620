# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 10. How good must a mask be?
#
# Notebook 08 erased the table's variables perfectly. A real mask misses bits and leaves marks, so
# how much of a thing must be covered before its coefficient comes back?
#
# One run of this notebook tries one mask, with both estimators. A sweep over its parameters gives
# Figure 4 of Sifringer and Alahi (2023), and you will see that a half-hidden character is hardly
# hidden at all. It runs in a minute or two.

# %% tags=["parameters"]
mask_scale = 1.0  # the share of each tile that is covered, from 0 to 1
mask_kind = "black"  # or "inpaint"
seed = 0
source = "builtin"  # simulated dilemmas; "real" downloads the responses of 10,188 people
profile = "quick"  # "full" uses every dilemma; "paper" also swaps in ResNet18, which takes hours

# %%
import choicelens as cl

default_run = (mask_scale, mask_kind, seed, source, profile) == (1, "black", 0, "builtin", "quick")

# %% [markdown]
# ## Two kinds of mask
#
# Each character stands on a square tile. A mask is a random rectangle that covers a share of the
# tile: either a black box, or *inpainting*, which shows the street behind. We mask everything that
# the table lists, and leave the men.
#
# A box can itself tell on what it hides, so the paper takes two precautions. Tiles are drawn at 0.7
# to 1.3 times their size, so that size says nothing. And each side gets up to three decoy boxes,
# so that counting boxes does not count the characters.

# %%
data = cl.datasets.dilemmas(source, profile, seed)
listed = [name for name in cl.datasets.VARIABLES if name != "Man"]


def masked(kind: str, scale: float, width: int = 160) -> cl.ChoiceData:
    return cl.scenes.render(data, listed, kind, scale, seed=seed, width=width, resize=True)


# %% tags=["hide-input"]
example = int((data.wide("Man").sum(axis=1) == 2).argmax())
tried = [(kind, scale) for scale in (0.3, 0.7, 1.0) for kind in ("black", "inpaint")]
cl.plots.gallery(
    [masked(kind, scale, 480).images.pixels([example])[0, 0] for kind, scale in tried],
    [f"{kind}, scale {scale}" for kind, scale in tried],
    title=f"A part of a character is often enough to name it ({data.label})",
)

# %% [markdown]
# You can still name most characters with a third covered, and some with two thirds. So can a
# network.
#
# ## One point
#
# Fit both estimators under the mask that the parameters ask for.

# %% tags=["nbval-ignore-output"]
train, test = masked(mask_kind, mask_scale).split(0.25, seed=seed)
full = cl.mnl(" + ".join(cl.datasets.VARIABLES), train)
joint = cl.lmnl(" + ".join(listed), train, method="joint", profile=profile, seed=seed)
orthogonal = cl.lmnl(" + ".join(listed), train, profile=profile, seed=seed)

# %% tags=["hide-input"]
cl.plots.ratios(
    {"joint": joint, "orthogonal": orthogonal},
    truth=full,
    truth_label="full MNL",
    title=f"The ratios under masks of kind '{mask_kind}' and scale {mask_scale:g}",
)

# %% [markdown]
# A good mask puts the estimates on the black marks. `revealed` is the largest share of any
# variable's variance that the orthogonal estimator could still read from the pictures; above 0.85
# it withholds, and `E_beta` is then missing. Recording the table is what lets a sweep collect it.

# %% tags=["nbval-ignore-output"]
fits = {"joint": joint, "joint, refitted": joint.refitted, "orthogonal": orthogonal}
point = cl.scoreboard(fits, full, test)
point["revealed"] = [fit.revealed.max() for fit in fits.values()]
cl.results.record("masking", point.reset_index())
point.round(3).rename_axis(columns=data.label)

# %%
if default_run:
    assert point.loc["orthogonal", "E_beta"] < 0.5, "whole boxes should restore the ratios"
    assert point.loc["orthogonal", "revealed"] < 0.5, "and give little away"

# %% [markdown]
# ## The sweep: Figure 4
#
# This command runs the notebook once for each combination. Interrupt it when you like; the same
# command later does only what is missing. See [sweeps](../docs/sweeps.md).
#
# ```sh
# choicelens sweep 10 --grid mask_scale=0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9,1 \
#     mask_kind=black,inpaint seed=0,1,2 -p source real -p profile full --out masks
# ```
#
# Here is its stored result, on the real responses.

# %% tags=["hide-input"]
if default_run:
    figure4 = cl.results.stored("figure4")
    cl.plots.sweep(
        figure4.query("model != 'joint, refitted'"),
        "mask_scale",
        "E_beta",
        ["model", "mask_kind"],
        title="Only a nearly complete mask restores the ratios (Moral Machine, US sample)",
        log=True,
    )

# %% [markdown]
# Mind the logarithmic axis. The orthogonal estimator withholds while the characters can be
# recognised. Where it first answers, it rests on the little variation that the masks have freed, so
# it is noisy, and its intervals are wide to match: notebook 13 checks that they cover. It is
# precise only once nothing can be read, which boxes achieve a little sooner than inpainting.
#
# The joint estimator gives a number at every scale, and here improves little from first to last, so
# nothing in it tells a good mask from a useless one. The paper's joint estimator, with a far larger
# network, gains more from a whole mask: it ends at 0.41 with boxes and 0.18 with inpainting.
#
# ## Recap
#
# - What counts is whether a thing can still be recognised, and not how much of it is covered.
# - The joint estimator says nothing of a poor mask. The orthogonal one withholds or widens.
# - Masks leave marks, and marks can leak. Decoys blunt that leak.
#
# ## Exercises
#
# **1.** In the stored sweep, how does the largest share revealed fall with the scale?

# %% tags=["hide-cell"]
leaks = None
if default_run:
    leaks = figure4.pivot_table("revealed", "mask_kind", "mask_scale", "median").round(2)
leaks

# %% [markdown]
# **2.** What does this run's mask cost in precision? Compare the orthogonal estimator's standard
# errors with the full MNL's.

# %% tags=["hide-cell", "nbval-ignore-output"]
(orthogonal.bse / full.bse[listed]).agg(["min", "median", "max"]).round(2).rename(data.label)

# %% [markdown]
# ## References
#
# - Sifringer, B. and Alahi, A. (2023). *Images in Discrete Choice Modeling: Addressing Data
#   Isomorphism in Multi-Modality Inputs.* Section 4.4 and Figure 4.
#
# Next: [11. When only some pictures repeat the table](11_congruence.ipynb)
