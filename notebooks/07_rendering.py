# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 07. From a row to a scene, and back
#
# Respondents saw pictures, but the Moral Machine kept only a table. Can we rebuild the pictures,
# and does a rebuilt picture hold everything that its row does?
#
# You will draw dilemmas, train a network that reads the table back from the pixels, and then erase
# chosen variables so that it no longer can. That gives us what no real survey has: exact control
# of what table and image share. It runs in under a minute.

# %% tags=["parameters"]
seed = 0
source = "builtin"  # simulated dilemmas; "real" downloads the responses of 18,069 people
profile = "quick"  # "full" uses every dilemma

# %%
import choicelens as cl
import numpy as np
import pandas as pd

default_run = (seed, source, profile) == (0, "builtin", "quick")

# %% [markdown]
# ## The cast
#
# The authors of the image paper could not publish their artwork, so these characters are our own,
# drawn by a few lines of code each. Every one has a prop for you and a colour for the network.

# %%
names = cl.datasets.CHARACTERS
cl.plots.gallery([cl.scenes.sprite(name) for name in names], names, title="The cast", columns=7)

# %% [markdown]
# ## A scene for each row
#
# The car comes down the left lane. The group `ahead` stands in its way, and the group `aside` is
# where it would swerve. A group with `Barrier` set are the car's own passengers: we show them in
# an enlarged cabin, against the barrier that the car would hit.

# %%
data = cl.datasets.dilemmas(source, profile, seed, pedestrians_only=False)
examples = [
    int(np.argmax((data.wide("Man")["ahead"] > 0) & (data.wide("CrossingSignal")["aside"] != 0))),
    int(np.argmax((data.wide("Man")["aside"] > 0) & (data.wide("Barrier")["aside"] > 0))),
]
large = cl.scenes.render(data, seed=seed, width=640)
shown = cl.scenes.render(data, seed=seed)
cl.plots.scenes(
    {"for readers, 640 pixels wide": large, "for training, 160 pixels wide": shown},
    examples,
    title="One renderer, any size",
)

# %% [markdown]
# Check the two dilemmas against their rows.

# %%
columns = [*cl.datasets.VARIABLES, "Barrier"]
rows = data.take(examples).table.set_index(["ResponseID", "side"])[columns]
rows.loc[data.cases[examples], rows.any()].rename_axis(columns=data.label)

# %% [markdown]
# The table does not say who stood where, so characters take random places and are nudged a little.
# A network therefore has to recognise them, and cannot just watch a fixed spot. The randomness
# depends only on `seed` and the dilemma's id: a dilemma looks the same before and after a split.
#
# ## And back again
#
# A **detector** is a network $D$ trained to give back the row $x_j$ of each side from that side's
# half of the crossing, $I_j$, by least squares:
#
# $$\min_D \sum_{\text{dilemmas}} \sum_j {\lVert x_j - D(I_j) \rVert}^2 .$$
#
# Ours is small. Three convolutions slide over the picture and respond to patches of colour and
# shape. A last layer turns their responses into a map for each variable, whose sum over the picture
# is the count. (The paper uses ResNet18, a standard network of eighteen layers and some five
# hundred times as many weights.) We round the answers, and call a scene exact only if every number
# in it is right.

# %% tags=["nbval-ignore-output"]
train, test = shown.split(0.25, seed=seed)
reader = cl.detector(columns, train, seed=seed)
exact = reader.exact(test).mean()
cl.results.record("detection", pd.DataFrame({"model": ["detector"], "exact": exact, "paper": 1.0}))
print(f"{exact:.2%} of {len(test):,} test scenes are counted exactly ({data.label}).")

# %% [markdown]
# So the picture holds the whole row, and a small network finds it in seconds. The paper calls this
# *isomorphism* between table and image. It sounds harmless, and the next notebook shows that it
# ruins the coefficients.
#
# ## Erasing variables
#
# Since we draw the scenes, we can leave things out. `hide` removes variables from the picture by
# **inpainting**: the street shows where they stood. The table is not touched. Here we hide
# everything but the men.

# %%
hidden = [name for name in columns if name != "Man"]
only_men = cl.scenes.render(data, hide=hidden, seed=seed, width=640)
cl.plots.scenes(
    {"untouched": large, "all but Man inpainted": only_men}, examples, title="Erasing variables"
)

# %% [markdown]
# Is the information gone, or merely hard to see? Asking the old detector would prove little: it
# never saw such pictures. Train a fresh one on them, and measure for each variable the share of
# its variance that the detector explains on new dilemmas, its $R^2$.


# %%
def r_squared(detector: cl.Detector, data: cl.ChoiceData) -> pd.Series:
    truth = pd.DataFrame({name: data.wide(name).stack() for name in detector.variables})
    return 1 - ((detector.predict(data) - truth) ** 2).mean() / truth.var()


# %% tags=["nbval-ignore-output"]
erased_train, erased_test = cl.scenes.render(data, hide=hidden, seed=seed).split(0.25, seed=seed)
second_reader = cl.detector(columns, erased_train, steps=1000, seed=seed)
explained = pd.DataFrame(
    {"untouched": r_squared(reader, test), "inpainted": r_squared(second_reader, erased_test)}
)

# %% tags=["hide-input"]
cl.plots.bars(
    explained,
    [cl.plots.GREY, cl.plots.GREEN],
    title="After inpainting, the picture tells only of the men",
    xlabel=f"R² of a detector on test scenes ({data.label})",
)

# %% [markdown]
# `Man` is still read almost perfectly, and the rest has all but vanished. What little remains is
# no flaw in the erasing. Men tend to stand beside women and not beside dogs, so a picture of men
# alone still hints at their company.
#
# We can be stricter than any detector. If the erasing is complete, then changing a hidden variable
# in the table must not change a single pixel.

# %%
some = data.take(np.arange(500))
emptied = some.assign(**dict.fromkeys(hidden, 0))
pixels = [
    cl.scenes.render(version, hide=hidden, seed=seed).images.pixels(np.arange(500))
    for version in (some, emptied)
]
changed = int((pixels[0] != pixels[1]).sum())
print(f"Values that differ among {pixels[0].size:,}: {changed}")

# %%
if default_run:
    assert exact > 0.98, "the detector should count nearly every scene exactly"
    assert explained.loc["Man", "inpainted"] > 0.95, "the men should still be visible"
    assert explained.loc[hidden, "inpainted"].max() < 0.3, "hidden variables should be gone"
    assert changed == 0

# %% [markdown]
# ## Recap
#
# - A scene is rebuilt from its row, up to where each character stands.
# - A small network reads the row back, so the image repeats the table.
# - Inpainting removes chosen variables from the image, and leaves the others as they were.
#
# ## Exercises
#
# **1.** Real masks are imperfect. Draw the examples with half of each character removed
# (`scale=0.5`), once by inpainting and once by black boxes (`how="black"`). Can you still name
# the characters?

# %% tags=["hide-cell"]
halves = {
    how: cl.scenes.render(data, hide=names, how=how, scale=0.5, seed=seed, width=640)
    for how in ("inpaint", "black")
}
cl.plots.scenes(halves, examples, title="Half a mask leaves a lot to see")

# %% [markdown]
# **2.** Can a detector? Train one on half-inpainted scenes, and give the median $R^2$ of the
# hidden variables.

# %% tags=["hide-cell", "nbval-ignore-output"]
half = cl.scenes.render(data, hide=hidden, scale=0.5, seed=seed)
half_train, half_test = half.split(0.25, seed=seed)
third_reader = cl.detector(columns, half_train, steps=1000, seed=seed)
print(f"Median R²: {r_squared(third_reader, half_test)[hidden].median():.2f} ({data.label})")

# %% [markdown]
# ## On real responses
#
# The stored share of test scenes counted exactly with `source="real"` and `profile="full"`: the
# median and range over five splits by person. The paper used its own artwork, a ResNet18 and a
# worldwide sample, so its figure is a near comparison.

# %% tags=["hide-input"]
real = None
if default_run:
    real = cl.results.median_and_range(
        cl.results.stored("detection"), "model", {"exact": 4, "paper": 2}
    )
real

# %% [markdown]
# ## References
#
# - Sifringer, B. and Alahi, A. (2023). *Images in Discrete Choice Modeling: Addressing Data
#   Isomorphism in Multi-Modality Inputs.* Sections 4.1 and 4.4, and appendix A.
#
# Next: [08. When the image repeats the table](08_lmnl_bias.ipynb)
