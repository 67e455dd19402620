# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 08. When the image repeats the table
#
# Our table has lost its column `Man`, but the pictures still show the men. Can a network read them
# from the pictures and so repair the other coefficients?
#
# You will see the obvious attempt predict well and get the coefficients wrong, learn why no
# training could have got them right, and then recover them by erasing from the picture whatever the
# table already says. This is Table 1 of Sifringer and Alahi (2023), with one estimator added. It
# runs in about two minutes.

# %% tags=["parameters"]
seed = 0
source = "builtin"  # simulated dilemmas; "real" downloads the responses of 10,188 people
profile = "quick"  # "full" uses every dilemma; "paper" also swaps in ResNet18, which takes hours

# %%
import choicelens as cl
import pandas as pd

default_run = (seed, source, profile) == (0, "builtin", "quick")

# %% [markdown]
# ## Two tables and two sets of pictures
#
# In the paper's notation $X$ is the whole table and $X'$ the table without `Man`; $I$ are the
# untouched scenes. From notebook 06 we bring the full MNL, which is our yardstick, and the MNL that
# lacks `Man`. From notebook 07 we bring scenes in which everything that $X'$ lists is inpainted.

# %%
data = cl.datasets.dilemmas(source, profile, seed)
listed = [name for name in cl.datasets.VARIABLES if name != "Man"]
everything, without_man = " + ".join(cl.datasets.VARIABLES), " + ".join(listed)

untouched, untouched_test = cl.scenes.render(data, seed=seed).split(0.25, seed=seed)
inpainted, inpainted_test = cl.scenes.render(data, hide=listed, seed=seed).split(0.25, seed=seed)

full, partial = cl.mnl(everything, untouched), cl.mnl(without_man, untouched)
print(f"E_beta without Man: {cl.ratio_error(partial, full):.2f} ({data.label})")

# %% [markdown]
# That is the error to repair; zero would be perfect agreement with the full MNL.
#
# ## The obvious attempt
#
# The L-MNL of notebook 05 adds a neural term to the linear utility. Now the network looks at the
# alternative's part of the scene:
#
# $$V_j = \beta \cdot x_j + r(I_j).$$
#
# We hope that $r$ will supply the men, and leave the rest to $\beta$. The paper's recipe, which is
# `method="joint"`, starts $\beta$ at the MNL's values and trains both parts together for 15 epochs.

# %% tags=["nbval-ignore-output"]
options = {"profile": profile, "seed": seed}
joint_partial = cl.lmnl(without_man, untouched, method="joint", **options)

# %% tags=["hide-input", "figure-joint_bias"]
cl.plots.ratios(
    {"joint": joint_partial, "refitted": joint_partial.refitted},
    truth=full,
    truth_label="full MNL",
    title="Joint training on untouched scenes does not bring the ratios back",
)

# %% [markdown]
# The men were in plain view, and the estimates still miss the black marks. Perhaps the optimiser
# only stopped short? No: the fit labelled "refitted" holds the trained network fixed and then
# maximises the likelihood over $\beta$ exactly.
#
# Try a control with nothing to repair, the whole table. Train it twice: by the recipe, and with
# $\beta$ starting from zero and moving slowly. Where an optimiser starts should not matter.

# %% tags=["nbval-ignore-output"]
joint_whole = cl.lmnl(everything, untouched, method="joint", **options)
from_zero = cl.lmnl(everything, untouched, method="joint", preload=False, beta_rate=0.1, **options)
starts = {"full MNL": full, "joint, by the recipe": joint_whole, "joint, from zero": from_zero}
pd.DataFrame(
    {
        name: {
            "beta of Girl": fit.params["Girl"],
            "E_beta": cl.ratio_error(fit, full),
            "test loss": fit.score(untouched_test)["loss"],
        }
        for name, fit in starts.items()
    }
).T.round(3).rename_axis(columns=data.label)

# %% [markdown]
# The recipe's $\beta$ began at the right answer and drifted off it. The other ends somewhere else
# altogether. And the two predict nearly alike, so nothing in the fit says which to believe.
#
# ## Why no training could work
#
# The network can count girls: notebook 07 showed that. So take any amount $\delta$ away from the
# girl's coefficient, and let the network add $\delta$ for each girl that it sees:
#
# $$\beta \cdot x + r(I) = (\beta - \delta) \cdot x + \bigl[\, r(I) + \delta \cdot x(I) \,\bigr].$$
#
# Every utility is unchanged, so every prediction is, and so is the likelihood. The data cannot
# prefer one $\delta$ to another. $\beta$ is **not identified**, and joint training reports
# wherever it happened to stop. A logit with the same defect would refuse to run:

# %%
twice = untouched.assign(GirlInPicture=untouched.table["Girl"])
try:
    cl.mnl(f"{everything} + GirlInPicture", twice)
except cl.IdentificationError as error:
    print(error)

# %% [markdown]
# The L-MNL has that very collinearity, hidden inside a network where no check looks for it.
#
# ## An estimator that knows when it cannot know
#
# Only variation in $x$ that the picture does *not* reveal can tell us $\beta$. The default method,
# `"orthogonal"`, measures how much there is, in the manner of double machine learning:
#
# 1. Split the people into groups, or *folds*. For each fold, train a network on the *other* people,
#    with two outputs, or *heads*: $r(I)$ as before, and $m(I)$, its best guess at $x$.
# 2. On the held-out people, fit an exact MNL on $x$, with the outputs of both heads as extra
#    variables. With $m$ in the model, $\beta$ rests on $x - m$, the part that the picture misses.
# 3. If $m$ reproduces more than 85% of the variance of a variable, or 94% of that of a
#    combination of them, too little is left. Withhold those coefficients.

# %% tags=["nbval-ignore-output"]
refused = cl.lmnl(without_man, untouched, **options)
refused

# %% [markdown]
# This is the right answer to the question that we asked. The model can still predict. It will not
# put a number on something that these data cannot tell.
#
# ## The repair
#
# If the trouble is that the picture shows $x$, then stop it showing $x$. In the inpainted scenes
# only the men are left, so $r$ can learn nothing else.

# %% tags=["hide-input"]
example = int((untouched.wide("Man").sum(axis=1) == 2).argmax())
versions = {
    "untouched": cl.scenes.render(untouched, seed=seed, width=640),
    "inpainted": cl.scenes.render(untouched, hide=listed, seed=seed, width=640),
}
cl.plots.scenes(versions, [example], title="The image keeps only what the table lacks")

# %% tags=["nbval-ignore-output"]
joint_inpainted = cl.lmnl(without_man, inpainted, method="joint", **options)
repaired = cl.lmnl(without_man, inpainted, **options)

# %% tags=["hide-input", "figure-repair"]
cl.plots.ratios(
    {"MNL without Man": partial, "orthogonal, inpainted": repaired},
    truth=full,
    truth_label="full MNL",
    title="With the table's variables erased from the scenes, the ratios come back",
)

# %% [markdown]
# The green estimates never had the column `Man`, and they sit on those of the model that did.
#
# The repair rests on an assumption, which no test can check: **what we erased affects utility only
# through $\beta \cdot x$**. If people respond to the look of a character beyond its count, that
# response is erased too, and $\beta$ takes it up just as in a plain logit.
#
# ## Table 1
#
# All the models side by side. `E_beta_refit` is the error after the exact refit of a joint model.
# Accuracy and loss are measured on the held-out people. Where the coefficient of `Girl` ends near
# zero, dividing by it makes the error huge.

# %% tags=["hide-input", "nbval-ignore-output"]
models = {  # each with its test data, and the paper's E_beta and accuracy
    "MNL(X)": (full, untouched_test, 0.0, 0.781),
    "MNL(X')": (partial, untouched_test, 4.25, 0.770),
    "joint L-MNL(X, I)": (joint_whole, untouched_test, 2.62, 0.794),
    "joint L-MNL(X, I), from zero": (from_zero, untouched_test, None, None),
    "joint L-MNL(X', I)": (joint_partial, untouched_test, 2.87, 0.794),
    "joint L-MNL(X', inpainted)": (joint_inpainted, inpainted_test, 0.18, 0.783),
    "orthogonal L-MNL(X', I)": (refused, untouched_test, None, None),
    "orthogonal L-MNL(X', inpainted)": (repaired, inpainted_test, None, None),
}
table1 = pd.DataFrame(
    {
        "model": name,
        "E_beta": cl.ratio_error(fit, full),
        "E_beta_refit": cl.ratio_error(fit.refitted, full) if "joint" in name else None,
        "withheld": (~fit.identified).sum(),
        **fit.score(test)[["accuracy", "loss"]],
        "paper_E_beta": paper_error,
        "paper_accuracy": paper_accuracy,
    }
    for name, (fit, test, paper_error, paper_accuracy) in models.items()
).set_index("model")
table1["loss_over_MNL"] = table1["loss"] - table1.loc["MNL(X)", "loss"]
ratios = pd.DataFrame({name: cl.ratios(fit, "Girl") for name, (fit, *_) in models.items()})
cl.results.record("table1", table1.reset_index())
cl.results.record("table1_ratios", ratios.reset_index(names="variable"))
table1.iloc[:, :5].round(3).rename_axis(columns=data.label)

# %% [markdown]
# Read `E_beta` against `loss`. The joint models on untouched scenes predict about as well as the
# full MNL or better, since they can bend where it must stay straight, and their coefficients are
# off. Choosing a model by its test loss would not have saved us. With inpainted scenes the
# loss is the full MNL's, and so are the coefficients.

# %%
if default_run:
    biased = table1.loc[["joint L-MNL(X', I)", "joint L-MNL(X, I), from zero"]]
    assert (biased[["E_beta", "E_beta_refit"]] > 1).all(axis=None), "joint fits should be biased"
    assert biased["loss_over_MNL"].max() < 0.01, "and still predict well"
    assert cl.ratio_error(joint_whole, full) > 0.2, "even a preloaded beta should drift"
    assert not refused.identified.any(), "untouched scenes should identify nothing"
    assert cl.ratio_error(repaired, full) < 0.3, "inpainting should restore the ratios"
    assert abs(table1.loc["orthogonal L-MNL(X', inpainted)", "loss_over_MNL"]) < 0.01

# %% [markdown]
# ## Recap
#
# - If an image shows a variable of the table, that variable's coefficient is not identified.
# - Joint training still returns a number, with a narrow interval and a good test loss.
# - The orthogonal estimator measures the overlap, and withholds what cannot be known.
# - Erasing the table's variables from the image restores the coefficients, and lets the image
#   supply what the table lacks.
#
# ## Exercises
#
# **1.** How close was the verdict? `fit.revealed` holds the share of each variable's variance that
# the network reproduced. Compare its range on untouched and on inpainted scenes with the limit of
# 0.85.

# %% tags=["hide-cell", "nbval-ignore-output"]
revealed = pd.DataFrame({"untouched": refused.revealed, "inpainted": repaired.revealed})
revealed.agg(["min", "max"]).round(2).rename_axis(columns=data.label)

# %% [markdown]
# **2.** The fit on untouched scenes can predict. Can it forecast what happens if every light turns
# green for the group ahead, in the table alone? Try both orthogonal fits.

# %% tags=["hide-cell", "nbval-ignore-output"]
for fit, test in ((repaired, inpainted_test), (refused, untouched_test)):
    green_ahead = test.assign(CrossingSignal=test.table["side"].map({"ahead": 1, "aside": -1}))
    try:
        before, after = fit.shares(test)["ahead"], fit.shares(green_ahead)["ahead"]
        print(f"The share who spare the group ahead goes from {before:.2f} to {after:.2f}.")
    except cl.IdentificationError as error:
        print(error)

# %% [markdown]
# ## On real responses
#
# The stored result of this notebook with `source="real"` and `profile="full"`: the median and
# range over five splits by person, each with about 15,000 training dilemmas. A dash under `E_beta`
# means that the coefficients were withheld.
#
# The paper drew 40,000 dilemmas worldwide and used its own artwork and a ResNet18, so its columns
# are a near comparison and not the same sample. Its estimator is the joint one.
#
# Two of our figures differ from its own. With the whole table our joint $\beta$ drifts less: how
# far an unidentified coefficient wanders is a fact about the network and its optimiser, as the row
# "from zero" shows. [A ResNet18](../reports/README.md) drifts further, and is biased too. On
# inpainted scenes the orthogonal estimator gets closer, because it solves for $\beta$ exactly and
# rescales the network's term on held-out people, where Adam leaves both a little short.

# %% tags=["hide-input"]
real = None
if default_run:
    digits = {"E_beta": 2, "E_beta_refit": 2, "paper_E_beta": 2, "withheld": 0}
    digits |= {"accuracy": 3, "paper_accuracy": 3, "loss": 3}
    real = cl.results.median_and_range(cl.results.stored("table1"), "model", digits)
real

# %% [markdown]
# ## References
#
# - Sifringer, B. and Alahi, A. (2023). *Images in Discrete Choice Modeling: Addressing Data
#   Isomorphism in Multi-Modality Inputs.* Section 4.2 and Table 1.
# - Chernozhukov, V., Chetverikov, D., Demirer, M., Duflo, E., Hansen, C., Newey, W. and Robins, J.
#   (2018). Double/debiased machine learning for treatment and structural parameters. *The
#   Econometrics Journal* 21.
#
# Next: [09. Can a cleverer network avoid the bias?](09_architectures.ipynb)
