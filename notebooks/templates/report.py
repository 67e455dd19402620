# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Choices with images
#
# Utility is a linear part, from the table, plus a term that a network reads from the pictures.

# %% tags=["parameters"]
saved = ""  # the folder of the fit; `choicelens fit --image` sets these
saved_before = ""  # that of the fit on the pictures as they came
table = ""

# %%
from dataclasses import replace

import choicelens as cl
from IPython.display import Markdown, display

fit = cl.load(saved)
data = cl.ChoiceData.read(table, fit.layout)
seen = fit.as_seen(data)
trained = [] if seen is data else [seen.images.eraser.locator]
before = cl.Audit(replace(cl.load(saved_before), data=data), {"progress": False}, trained)

# %% [markdown]
# ## Coefficients

# %%
fit

# %% [markdown]
# ## Audit
#
# If the pictures show a variable, the data cannot tell its coefficient from the network's term.
# `revealed` is the share of its variance that was read from held-out pictures, and `widening` is
# what that does to its standard error.

# %%
display(before)
cl.plots.audit({"as given": before} | ({} if seen is data else {"erased": cl.Audit(fit)}))

# %%
if before.unidentified:
    try:
        cl.plots.heat_maps(before.heat_maps(before.unidentified[:6]))
    except cl.ChoiceError as error:
        print(error)

# %%
if seen is not data:
    display(
        Markdown(
            "## What was erased\n\nThe coefficients assume that the removed pixels affect utility "
            "only through the table's variables. Check that nothing else of value has gone."
        )
    )
    cl.plots.erased(seen)

# %% [markdown]
# ## The pictures that the model likes most and least
#
# These are ranked by the network's term, with the table's variables held fixed. A variable that is
# not identified has an arbitrary part in that term.

# %%
cl.plots.favourites(fit, seen)
