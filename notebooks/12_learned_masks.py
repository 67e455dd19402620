# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 12. Masks from the pixels alone
#
# So far the renderer did our erasing, and it knew where every character stood. No real survey has a
# renderer. Can we find the masks from the pictures and the table alone?
#
# You will audit the untouched scenes, see where a detector finds each variable, paint those places
# over, and check the result with a fresh audit. Sifringer and Alahi (2023) propose this in their
# equations 6 to 8, but run only the renderer's masks. It takes about a minute and a half.

# %% tags=["parameters"]
seed = 0
source = "builtin"  # simulated dilemmas; "real" downloads the responses of 10,188 people
profile = "quick"  # "full" uses every dilemma; "paper" also swaps in ResNet18, which takes hours

# %%
import time

import choicelens as cl
import numpy as np
import pandas as pd

default_run = (seed, source, profile) == (0, "builtin", "quick")

# %% [markdown]
# ## The audit
#
# Again the table lacks `Man`, and the scenes are untouched. `cl.audit` runs the default estimator
# and reports on its second head: how much of each variable can be read from pictures that the
# network has never seen?

# %%
data = cl.datasets.dilemmas(source, profile, seed)
listed = [name for name in cl.datasets.VARIABLES if name != "Man"]
without_man = " + ".join(listed)
train, test = cl.scenes.render(data, seed=seed).split(0.25, seed=seed)
full = cl.mnl(" + ".join(cl.datasets.VARIABLES), train)

# %% tags=["nbval-ignore-output"]
start = time.perf_counter()
before = cl.audit(without_man, train, profile=profile, seed=seed)
before

# %% [markdown]
# Nothing can be known. The last row is the sum of variables that is easiest to read. It matters
# because a picture can hide every single variable and still give away their total.
#
# ## Where does each variable show?
#
# Train a detector whose answer is a sum over places. For each variable $k$ it makes a map $h_k$,
# never negative, from small patches of the picture, and its reading is
#
# $$\hat{x_k} = c_k + \sum_\text{places} h_k(\text{place}).$$
#
# (A second map is subtracted, for things such as a red light that lower a variable.) It is told
# only the table's counts. The cheapest way to get a count right is to put heat on the things
# counted, so the map says where they are. This is a *class activation map*.

# %% tags=["hide-input", "nbval-ignore-output"]
cl.plots.heat_maps(
    before.heat_maps(["CrossingSignal", "Girl", "Dog"]),
    title=f"Taught by counts alone, the detector finds the things counted ({data.label})",
)

# %% [markdown]
# ## Erase
#
# `cl.erase` marks every place where an unidentified variable's heat passes a fixed threshold. Heat
# sits on a thing's most telling part, and a foot left behind would still be counted. But these
# pictures share a backdrop, which their median reveals, so the mask can grow to the whole of any
# marked thing that stands out from it. The hole is then inpainted from its surroundings. The men
# are in no variable of ours, so they get no heat and stay.

# %% tags=["nbval-ignore-output"]
cleaned = cl.erase(without_man, train, before, profile=profile, seed=seed)

# %% tags=["hide-input", "figure-learned_masks"]
cl.plots.erased(cleaned, np.flatnonzero(train.wide("Man").sum(axis=1).between(1, 2))[:3])

# %% [markdown]
# A missed foot or a smudge could still tell what stood there. So `erase` has already audited its
# result with a fresh network, and would have tried broader masks, or refused, had that failed. Here
# is that audit, and with it the fit.

# %% tags=["nbval-ignore-output"]
after = cl.audit(without_man, cleaned, profile=profile, seed=seed)
minutes = (time.perf_counter() - start) / 60
cl.plots.audit(
    {"untouched": before, "erased": after}, title="Erasing takes every variable below the limit"
)

# %% [markdown]
# What is still revealed is mostly not a leak: the men foretell a little about the others, since the
# dilemmas pair them with counterparts. And the coefficients?

# %% tags=["hide-input"]
partial = cl.mnl(without_man, train)
cl.plots.ratios(
    {"MNL without Man": partial, "orthogonal, learned masks": after.fit},
    truth=full,
    truth_label="full MNL",
    title="Learned masks bring the ratios back",
)

# %% [markdown]
# ## Against the true masks
#
# Only now do we ask the renderer. The pixels that should go are those that its own inpainting
# changes, and those that should stay are the men's. We also score Grad-CAM, which the paper
# suggests: it weights the detector's features by their average gradient.


# %% tags=["nbval-ignore-output"]
def drawn(hide: list[str]) -> np.ndarray:
    some = test.take(np.arange(500))
    return cl.scenes.render(some, hide, seed=seed).images.pixels(np.arange(500))[:, 0]


whole, men_only, empty = drawn([]), drawn(listed), drawn(cl.datasets.VARIABLES)
truths = {"redundant": (whole != men_only).any(axis=-1), "men": (men_only != empty).any(axis=-1)}
overlap = {}
for heat in ("cam", "gradcam"):
    masks = cleaned.images.eraser.masks(whole, test.images.regions, heat) > 0
    overlap[heat] = {name: masks[truth].mean() for name, truth in truths.items()}
    overlap[heat]["all"] = masks.mean()
overlap = pd.DataFrame(overlap).T
overlap.round(3).rename_axis(columns=f"share of pixels removed ({data.label})")

# %% [markdown]
# A good mask takes nearly all of the first column and little of the second. A man who loses an arm
# can still be counted, so the second is the cheaper mistake.

# %% tags=["nbval-ignore-output"]
fits = {"orthogonal, learned masks": after.fit, "MNL(X')": partial, "MNL(X)": full}
scores = cl.scoreboard(fits, full, test)
cl.results.record("learned_masks", scores.reset_index().assign(minutes=minutes))
cl.results.record("overlap", overlap.reset_index(names="heat"))
scores.round(3).rename_axis(columns=data.label)

# %% [markdown]
# The test scenes were untouched. A fit remembers its eraser, and applies it to any new picture.

# %%
if default_run:
    assert not before.identified.any() and after.identified.all()
    assert scores.loc["orthogonal, learned masks", "E_beta"] < 0.6, "the ratios should come back"
    assert overlap.loc["cam", "redundant"] > 0.95 and overlap.loc["cam", "men"] < 0.2

# %% [markdown]
# ## Recap
#
# - A detector that sums over places learns from the table alone where each variable shows.
# - Erase only what the audit finds unidentified, and let a fresh network judge the result.
# - Nothing here looked at $E_\beta$, which on your own data you would not have.
#
# ## Exercises
#
# **1.** What has erasing cost in precision? Find the variables whose intervals widen most.

# %% tags=["hide-cell", "nbval-ignore-output"]
after.table["widening"].nlargest(4).round(2).rename(data.label)

# %% [markdown]
# **2.** Which sum of variables do the erased scenes still reveal best, and why? (Most dilemmas have
# equally many characters on each side.)

# %% tags=["hide-cell", "nbval-ignore-output"]
# Roughly the total of the listed characters: a side with one more man has one fewer of the others.
after.worst_combination.round(1).to_frame(data.label).T

# %% [markdown]
# ## On real responses
#
# The stored result with `source="real"` and `profile="full"`: the median and range over five splits
# by person. The paper's figure with the renderer's perfect masks is 0.18.

# %% tags=["hide-input"]
real = None
if default_run:
    digits = {"E_beta": 2, "accuracy": 3, "loss": 3}
    real = cl.results.median_and_range(cl.results.stored("learned_masks"), "model", digits)
real

# %% [markdown]
# ## References
#
# - Sifringer, B. and Alahi, A. (2023). *Images in Discrete Choice Modeling: Addressing Data
#   Isomorphism in Multi-Modality Inputs.* Section 3.2.
# - Zhou, B., Khosla, A., Lapedriza, A., Oliva, A. and Torralba, A. (2016). Learning deep features
#   for discriminative localization. *CVPR*.
# - Selvaraju, R. and others (2017). Grad-CAM: visual explanations from deep networks via
#   gradient-based localization. *ICCV*.
#
# Next: [13. Intervals that cover](13_honest_intervals.ipynb)
