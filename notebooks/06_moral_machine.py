# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 06. The Moral Machine
#
# A self-driving car has lost its brakes, and must run into one of two groups. Whom do people
# spare, and can a logit measure it?
#
# You will fit the model that the next notebooks take as their yardstick, watch it go badly wrong
# when a single column is lost, and see how much better a neural network predicts the same choices.
# It runs in under a minute.

# %% tags=["parameters"]
seed = 0
source = "builtin"  # simulated dilemmas; "real" downloads the responses of 18,069 people
profile = "quick"  # "full" uses every dilemma; "paper" also swaps in ResNet18, which takes hours

# %%
import choicelens as cl
import pandas as pd

default_run = (seed, source, profile) == (0, "builtin", "quick")

# %% [markdown]
# ## The dilemmas
#
# Awad and colleagues (2018) put millions of these dilemmas to visitors of a website. Each has two
# alternatives: the group `ahead`, who die if the car goes straight, and the group `aside`, who die
# if it swerves. The choice is the group that is **spared**. Following Sifringer and Alahi (2023),
# we start with the dilemmas that have pedestrians on both sides.
#
# The built-in data are simulated. They copy the real design, and their respondents weigh the
# characters much as that paper found. Every table and figure says which data it shows.

# %%
data = cl.datasets.dilemmas(source, profile, seed)
data

# %% [markdown]
# A dilemma takes two rows. Twenty columns count the characters, and `CrossingSignal` is +1 if the
# group crosses on green, −1 on red and 0 with no light. Here is the first, without its zeros.

# %%
first = data.table.head(2).set_index("side")[["Saved", *cl.datasets.VARIABLES]]
first.loc[:, first.any()].rename_axis(columns=data.label)

# %% [markdown]
# ## A logit for lives
#
# Give each group a utility of being spared that adds up its members:
#
# $$V_j = \text{asc}_j + \beta_\text{signal}\,\text{CrossingSignal}_j
#         + \sum_c \beta_c\,\text{count}_{jc}.$$
#
# People answered several dilemmas each, so we hold out a quarter of the *people* for testing, and
# the standard errors are clustered by person.

# %%
train, test = data.split(0.25, seed=seed)
everything = " + ".join(cl.datasets.VARIABLES)
full = cl.mnl(everything, train)
full

# %% [markdown]
# Each character's coefficient is what one more of them adds to the log-odds that their group is
# spared. Children count for most; pets and criminals for least. `asc:aside` is the pull towards
# sparing the group aside, which means not swerving at all.
#
# The scale of utility is arbitrary, so from here on we divide by the coefficient of `Girl`. To
# compare two models in one number, the paper adds up how far their ratios lie apart:
#
# $$E_\beta = \sum_c \left| \frac{\beta_c}{\beta_\text{Girl}}
#             - \frac{\beta_c^\text{full}}{\beta_\text{Girl}^\text{full}} \right|.$$
#
# The reference is the full MNL on the same rows, so $E_\beta$ measures agreement with the best
# that a complete table could give. Zero is perfect, and 1 is as bad as misplacing a whole `Girl`.
#
# ## Losing one column
#
# No real table records everything that matters. Suppose that ours had no column `Man`. Men are
# still on the road and respondents still see them. Who inherits their effect?

# %%
without_man = " + ".join(name for name in cl.datasets.VARIABLES if name != "Man")
partial = cl.mnl(without_man, train)
cl.plots.ratios(
    {"full MNL": full, "MNL without Man": partial}, title="One lost column moves nearly every ratio"
)

# %%
scores = {"full MNL": full, "MNL without Man": partial}
pd.DataFrame(
    {
        name: {
            "E_beta": cl.ratio_error(fit, full),
            "OldMan / Girl": fit.ratio("OldMan", "Girl")["estimate"],
            "test accuracy": fit.score(test)["accuracy"],
        }
        for name, fit in scores.items()
    }
).T.round(3).rename_axis(columns=data.label)

# %% [markdown]
# Accuracy hardly notices, yet the model now says that an old man's life is worth next to nothing.
# The intervals give no warning either: they are narrow, and in the wrong place.
#
# The cause is the design. Most dilemmas pair each character with a counterpart across the road:
# a woman with a man, an old man with a younger one. So the missing column is correlated with the
# others.

# %% tags=["hide-input"]
lead = pd.DataFrame({c: data.wide(c).eval("aside - ahead") for c in cl.datasets.CHARACTERS})
cl.plots.bars(
    lead.corr()[["Man"]].drop("Man").sort_values("Man"),
    [cl.plots.GREY],
    title="Where one side has more men, the other has more of their counterparts",
    xlabel=f"correlation with Man, of the difference between the sides ({data.label})",
)

# %% [markdown]
# An old man usually faces a man whom the table no longer shows. Respondents spare that invisible
# man, and the model can only conclude that they think little of the old one. The repair is to get
# the lost information back, and notebook 08 will get it from a picture.
#
# ## Is a straight sum too simple?
#
# First, the paper's sanity check, its Table 3. If a network predicted far better than the logit,
# the logit's coefficients would be a poor summary of anything. This check uses every kind of
# dilemma, including those in which one group are passengers and the car hits a `Barrier`.

# %%
every_kind = cl.datasets.dilemmas(source, profile, seed, pedestrians_only=False)
shown = cl.scenes.render(every_kind, seed=seed)  # a picture of each dilemma: see notebook 07
shown_train, shown_test = shown.split(0.25, seed=seed)
columns = [*cl.datasets.VARIABLES, "Barrier"]
formula = " + ".join(columns)

# %% [markdown]
# The rivals are a network on the same columns, with no linear part (the formula `1` is constants
# alone), and the paper's model, which adds to the logit a network that looks at the picture. Only
# prediction matters here, so both are trained in the plain way, `method="joint"`.

# %% tags=["nbval-ignore-output"]
models = {
    "MNL": cl.mnl(formula, shown_train),
    "network on the table": cl.lmnl("1", shown_train, learn=columns, method="joint", seed=seed),
    "L-MNL on the images": cl.lmnl(
        formula, shown_train, method="joint", profile=profile, seed=seed
    ),
}
table3 = pd.DataFrame({name: fit.score(shown_test) for name, fit in models.items()}).T
table3 = table3[["accuracy", "loss"]].assign(paper_accuracy=[0.74, 0.75, 0.75])
cl.results.record("table3", table3.reset_index(names="model"))
table3.round(3).rename_axis(columns=f"test set, {shown.label}")

# %% [markdown]
# `loss` is the mean of minus the log-probability given to what people chose, so lower is better.
# Whatever the networks gain comes from what a sum cannot say: that people judge a group by its
# typical member, for instance. Any gain is small beside the noise in human choices, so
# the logit is a fair summary. But keep it in mind: a network that can see these variables has
# a reason to use them.

# %%
if default_run:
    assert cl.ratio_error(partial, full) > 2.5, "losing Man should distort the ratios"
    assert abs(partial.score(test)["accuracy"] - full.score(test)["accuracy"]) < 0.03
    assert (table3["accuracy"] - table3.loc["MNL", "accuracy"]).abs().max() < 0.03
    assert table3["loss"].max() < table3.loc["MNL", "loss"] + 0.015

# %% [markdown]
# ## Recap
#
# - A logit turns thousands of dilemmas into one weight for each character.
# - Omitting one variable biases the rest wherever they go together, and neither the accuracy nor
#   the intervals show it.
# - Networks predict these choices only a little better than the logit.
#
# ## Exercises
#
# **1.** Would any lost column do as much harm? Compute $E_\beta$ for dropping each character
# other than `Girl`, and list the worst three and the mildest three.

# %% tags=["hide-cell"]
harm = pd.Series(
    {
        name: cl.ratio_error(cl.mnl(f"{everything} - {name}", train), full)
        for name in cl.datasets.CHARACTERS
        if name != "Girl"
    }
).sort_values(ascending=False)
harm.iloc[[0, 1, 2, -3, -2, -1]].round(2).rename(f"E_beta, {data.label}")

# %% [markdown]
# **2.** Do people add lives up, or judge a group by its typical member? Work out each group's
# average coefficient, add it to the model, and see what happens to the test loss.


# %% tags=["hide-cell"]
def average(table: pd.DataFrame) -> pd.Series:
    counts = table[cl.datasets.CHARACTERS]
    return counts @ full.params[counts.columns] / counts.sum(axis=1)


averaging = cl.mnl(f"{everything} + average", train.assign(average=average))
losses = {"sum": full.score(test), "and average": averaging.score(test.assign(average=average))}
pd.DataFrame(losses).loc[["loss"]].round(3).rename_axis(columns=data.label)

# %% [markdown]
# ## On real responses
#
# The stored result of this notebook with `source="real"` and `profile="full"`: the median and
# range over five splits by person. The paper drew 40,000 dilemmas worldwide and ours are 45,361
# from the US, so its column is a near comparison and not the same sample.

# %% tags=["hide-input"]
real = None
if default_run:
    digits = {"accuracy": 3, "loss": 3, "paper_accuracy": 2}
    real = cl.results.median_and_range(cl.results.stored("table3"), "model", digits)
real

# %% [markdown]
# ## References
#
# - Awad, E., Dsouza, S., Kim, R., Schulz, J., Henrich, J., Shariff, A., Bonnefon, J.-F. and
#   Rahwan, I. (2018). The Moral Machine experiment. *Nature* 563. The US sample was drawn by
#   D. Broska for the MixedSubjects project.
# - Sifringer, B. and Alahi, A. (2023). *Images in Discrete Choice Modeling: Addressing Data
#   Isomorphism in Multi-Modality Inputs.*
#
# Next: [07. From a row to a scene, and back](07_rendering.ipynb)
