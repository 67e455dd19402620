# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 15. Your own table and pictures
#
# People choose among holiday houses. The table has the price and the number of windows; only the
# photographs show how appealing a place is, and they show the windows too. What are a window and a
# unit of price worth?
#
# You will go from a CSV and a folder of JPEGs to coefficients that can be trusted. To run it on
# your own data, change the parameters. It takes about a minute.

# %% tags=["parameters"]
folder = ""  # holds your table and pictures; if empty, houses are simulated
table = "houses.csv"  # in that folder, with a row for each case and alternative
formula = "price + windows"
case = "id"
alt = "listing"
choice = "chosen"
image = "photo"  # the column of file paths, relative to the table
person = ""  # the column that identifies a chooser who answers several times
seed = 0
source = "builtin"  # there is no real data set of houses to download: bring yours in `folder`
profile = "quick"  # "full" simulates twice as many choices

# %%
import tempfile
from pathlib import Path

import choicelens as cl
import numpy as np

simulated = not folder
known_truth = simulated and formula == "price + windows"
default_run = known_truth and (seed, source, profile) == (0, "builtin", "quick")
scratch = tempfile.TemporaryDirectory()
# Drawn houses are simple enough for the compact network. Your photographs get the default, which
# also reads them with a pretrained backbone.
options = {"seed": seed} | ({"backbone": "compact"} if simulated else {})

# %% [markdown]
# ## The data
#
# Without a `folder` we simulate one: three listings a choice, and a JPEG for each. Utility is
# $-\text{price} + 0.4\,\text{windows} + 1.2\,\text{appeal}$. Appeal shows as a green lawn with
# flowers, and owners charge for it. It is not in the CSV.
#
# Reading decodes every picture once, and lists any that is missing or corrupt before work begins.

# %%
if simulated:
    print("No `folder` was given, so everything below is simulated.")
    data = cl.simulate.houses(scratch.name, 2000 if profile == "quick" else 4000, seed)
else:
    path = Path(folder) / table
    data = cl.ChoiceData.from_long(path, case, alt, choice, person=person or None, image=image)
data

# %% tags=["hide-input"]
pictures = data.images.pixels(np.arange(6))[:, 0]
cl.plots.gallery(
    pictures, [""] * 6, title=f"As the network sees them ({data.label or table})", columns=6
)

# %% [markdown]
# ## Two answers not to trust
#
# Leave the pictures out, and dear houses seem hardly to put people off, because they are the
# appealing ones. Put them in by joint training, and the network can count windows, so it is free to
# take over some of their effect. How much is luck, and its narrow errors do not say. The ten
# simulations at the end show the bias that results.

# %% tags=["nbval-ignore-output"]
fits = {"MNL without pictures": cl.mnl(formula, data)}
fits["joint"] = cl.lmnl(formula, data, method="joint", seed=seed)
cl.compare(fits)

# %% [markdown]
# ## Audit

# %% tags=["nbval-ignore-output"]
before = cl.audit(formula, data, **options)
fits["orthogonal"] = before.fit
before

# %% [markdown]
# In the simulation the pictures give away the windows, so that coefficient is withheld. They reveal
# much of the price too, since it follows appeal and windows. That is no reason to erase anything:
# enough of the price varies on its own, and erasing what foretells it would erase appeal, the very
# thing that we want from the pictures.

# %% tags=["hide-input", "nbval-ignore-output"]
try:
    cl.plots.heat_maps(before.heat_maps(before.unidentified[:4], examples=6))
except cl.ChoiceError as error:
    print(error)

# %% [markdown]
# ## Erase, and fit
#
# `erase` first paints over each picture's own hot places. Here a bigger scar means more windows, so
# its fresh audit still reads them. It then masks the same area in every picture, wherever windows
# tend to be, and checks that the pictures add as much as before. If no mask passes, it refuses, and
# the fit above is all that these data can give. We ask for the last audit too, since it holds the
# fit that `cl.lmnl(formula, cl.erase(formula, data))` would train again.

# %% tags=["nbval-ignore-output"]
try:
    cleaned, after = cl.erase_and_audit(formula, data, before)
except cl.ChoiceError as error:
    cleaned, after = data, before
    print(error)
fit = after.fit
if cleaned is not data:
    fits["orthogonal, erased"] = fit
    cl.plots.erased(cleaned, range(6))
fit

# %% [markdown]
# Look at what has gone. The coefficients assume that it mattered only through the table's
# variables.
#
# Each interval reaches much further on one side. That is the *allowance* for what the network may
# have missed, which nothing can measure when each picture appears only once. In the simulation it
# missed almost nothing, but the library cannot know that. Notebook 16 explains the allowance.
#
# ## What did the network learn?

# %% tags=["hide-input"]
term = fit.neural_term().stack()
cl.plots.favourites(fit)

# %% [markdown]
# In the simulation it prefers lush gardens, which nobody told it about. There we can also check the
# coefficients, and how closely the neural term follows the true appeal.

# %% tags=["hide-input", "nbval-ignore-output"]
if known_truth:
    cl.plots.coefficients(fits, truth=data.truth, title="After erasing, both can be known")
    appeal = data.wide("appeal").sub(data.wide("appeal").mean(axis=1), axis=0).stack()
    likeness = appeal.corr(term)
    print(f"Correlation of the neural term with appeal: {likeness:.2f} ({data.label})")
    checked = cl.against_truth(fits, data.truth)
    cl.results.record("houses", checked.assign(likeness=likeness))
else:
    estimates = fit.params.to_frame("estimate").assign(se=fit.bse)
    cl.results.record("estimates", estimates.reset_index(names="coefficient"))

# %%
if default_run:
    assert before.unidentified == ["windows"] and fit.identified.all()
    assert abs(before.fit.params["price"] + 1) < 3 * before.fit.bse["price"]
    assert ((fit.params - data.truth).abs() < 3 * fit.bse).all() and likeness > 0.9
    assert fits["MNL without pictures"].params["price"] > -0.5

# %% [markdown]
# ## Keep it
#
# A saved fit holds its eraser, so it takes new pictures as they come. This command does all of the
# above, and writes the fit and a report:
#
# ```sh
# choicelens fit houses.csv --formula "price + windows" --case id --alt listing \
#     --choice chosen --image photo --erase --out fitted
# ```
#
# [Your own images](../docs/images.md) describes the options.

# %%
fit.save(Path(scratch.name) / "fitted")
first = data.take(np.arange(50))
again = cl.load(Path(scratch.name) / "fitted")
print("The same predictions:", np.allclose(again.predict(first), fit.predict(first)))
scratch.cleanup()

# %% [markdown]
# ## Recap
#
# - Audit first. Erase only what is unidentified, and look at what was erased.
# - A variable that merely goes with what the picture shows needs no erasing.
# - If erasing would wipe what the pictures add, the honest answer is that none can be known.
#
# ## Exercises
#
# **1.** What would people pay for one more window? Ask the fit before erasing, and the one after.

# %% tags=["hide-cell", "nbval-ignore-output"]
for candidate in (before.fit, fit):
    try:
        print(f"{-candidate.ratio('windows', 'price')['estimate']:.2f} ({data.label})")
    except cl.ChoiceError as error:
        print(error)

# %% [markdown]
# **2.** What is a good picture worth? Express the spread of the neural term in units of price.

# %% tags=["hide-cell", "nbval-ignore-output"]
if "price" in fit.params:
    worth = term.std() / -fit.params["price"]
    print(f"One standard deviation is worth {worth:.2f} ({data.label}).")

# %% [markdown]
# ## Over ten simulations
#
# The stored result of ten seeds: each estimator's mean, and how often its interval covered. The
# orthogonal fits' intervals include their allowance.

# %% tags=["hide-input"]
stored = None
if default_run:
    runs = cl.results.stored("houses").groupby(["coefficient", "model"], sort=False)
    stored = runs[["truth", "estimate", "se", "covered"]].mean()
    stored = stored.sort_index(level=0, sort_remaining=False)
    stored = stored.round(3).rename_axis(columns="simulated houses")
stored

# %% [markdown]
# ## References
#
# - Sifringer, B. and Alahi, A. (2023). *Images in Discrete Choice Modeling: Addressing Data
#   Isomorphism in Multi-Modality Inputs.* Section 4.6.
#
# Next: [16. Photographs, and what a network misses](16_photographs.ipynb)
