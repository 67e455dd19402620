# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 05. A neural term beside a linear one
#
# We care about one or two coefficients, yet to get them right we must model everything else that
# goes with them. Can a neural network take over that part, and leave us a price coefficient that
# we can still read?
#
# You will see the Learning MNL repair a wrong logit, break when the network is shown a variable of
# the linear part, and seem far better than it is when the test set is chosen carelessly. It runs in
# about a minute.

# %% tags=["parameters"]
seed = 0
source = "builtin"  # a simulated panel; "real" downloads the Swissmetro survey
profile = "quick"  # "full" trains the authors' recipe for all of its 10,000 steps

# %%
import choicelens as cl
import numpy as np
import pandas as pd

default_run = (seed, source, profile) == (0, "builtin", "quick")

# %% [markdown]
# ## A logit that is wrong, with every variable in it
#
# Simulated shoppers choose between two products. Their utility is
#
# $$V = -1 \cdot \text{price} + 0.5 \cdot \text{quality} + \text{pull}(\text{age}, \text{style}),$$
#
# where the pull is a curved function that we pretend not to know: middling styles please most
# people, and the young and the old lean opposite ways. Sellers charge more for a strong pull.
# Unlike in notebook 02, nothing is unrecorded. We only have to get its shape right.

# %%
shoppers = cl.simulate.confounded(6000, seed)
linear = cl.mnl("price + quality + style | age", shoppers)
linear

# %% [markdown]
# The coefficient of price should be −1, and its interval is nowhere near. Straight lines in style
# and age miss the curve, so the pull stays in the error, where it goes with price.
#
# ## The Learning MNL
#
# Sifringer, Lurkin and Alahi (2020) split the utility in two:
#
# $$V_j = \beta \cdot x_j + r_j(q).$$
#
# The variables $x$ that we want to interpret stay linear. The others, $q$, go into a **neural
# network** $r$: layers of weighted sums with a simple bend after each, which together can take
# nearly any shape. It is fitted by *training*: an optimiser called Adam takes many small steps up
# the same log-likelihood as ever, each on a *batch* of cases. One pass over all the cases is an
# *epoch*. `learn` lists $q$. The network takes over the constants too.

# %% tags=["nbval-ignore-output"]
learned = cl.lmnl("price + quality", shoppers, learn=["age", "style"], seed=seed)
learned

# %% [markdown]
# Price is back near −1, and we never said what the curve looks like. We can ask the model what it
# found, by offering shoppers two products that differ only in style.

# %% tags=["hide-input"]
ax = cl.plots.axes(
    "The network finds the curve, and how it turns with age",
    "style (simulated purchases)",
    "utility over that of style 0",
)
styles = np.linspace(-2, 2, 41)
for age, shade in ((25, cl.plots.GREEN), (65, cl.plots.PINK)):
    offers = pd.DataFrame(
        {"style.p1": styles, "style.p2": 0.0, "age": age, "price": 5, "quality": 0}
    )
    p = learned.predict(cl.ChoiceData.from_wide(offers, None, ["p1", "p2"]))
    log_odds = np.log(p["p1"] / p["p2"])
    ax.plot(styles, log_odds - log_odds[20], color=shade, label=f"learned, age {age}")
    true = np.cos(1.5 * styles) - 1 + 0.6 * (age - 45) / 25 * styles
    ax.plot(styles, true, color="black", linewidth=0.8, label="truth" if age == 65 else None)
cl.plots.legend(ax)

# %% [markdown]
# ## The one rule
#
# If a flexible term helps, why not give the network every column? Let us add `price` to its inputs
# and train both parts together, as the paper does (`method="joint"`).

# %% tags=["nbval-ignore-output"]
greedy = ["age", "style", "price"]
joint = cl.lmnl("price + quality", shoppers, learn=["age", "style"], method="joint", seed=seed)
overlapping = cl.lmnl("price + quality", shoppers, learn=greedy, method="joint", seed=seed)

# %% tags=["hide-input"]
cl.plots.coefficients(
    {
        "MNL, all linear": linear,
        "orthogonal L-MNL (the default)": learned,
        "joint L-MNL, network also sees price": overlapping,
    },
    truth=shoppers.truth,
    title="The network repairs price, unless it can see price",
)

# %% [markdown]
# Price is wrong again, with an interval as narrow as before. A network that sees price can carry
# any part of its effect, and $\beta$ is left with the remainder. Every such division predicts
# alike, so the data cannot choose: the coefficient is **not identified**. Hence the rule: the
# network must not see the linear variables, nor anything that gives them away.
#
# The default method, `"orthogonal"`, checks this. It also trains the network to predict $x$ from
# $q$, on other people than those it is judged on, and estimates $\beta$ from the part of $x$ that
# the network cannot predict. Notebook 08 has the details. If almost nothing is left, it says so.

# %% tags=["nbval-ignore-output"]
guarded = cl.lmnl("price + quality", shoppers, learn=greedy, seed=seed)
guarded

# %% [markdown]
# ## A test set that flatters
#
# In the Swissmetro survey each respondent chose nine times between train, car and a proposed
# maglev. The paper keeps time, cost and headway linear, gives twelve traits of the traveller and
# the trip to the network, and reports a far better test log-likelihood than the MNL's.
#
# By default we simulate a panel of that shape. Two of its twelve traits matter, and each person
# also has a private liking for each mode, which no trait explains.


# %% tags=["hide-input"]
def simulated_panel(persons: int = 500, answers: int = 9) -> pd.DataFrame:
    rng, n = np.random.default_rng(seed), persons * answers
    who = np.arange(persons).repeat(answers)
    table = pd.DataFrame(rng.integers(0, 4, (persons, 12))[who], columns=traits).assign(ID=who)
    utilities = rng.normal(0, 1.3, (persons, 3))[who] + rng.gumbel(size=(n, 3))
    utilities[:, 0] += 1.5 * (table["GA"] == 3)
    utilities[:, 2] += 1.5 * table["AGE"].isin([1, 2]) - 0.7
    for variable, beta in {"time": -1.5, "cost": -1.5, "headway": -0.8}.items():
        values = rng.uniform(0.2, 1.6, (n, 3))
        table[[f"{variable}.{mode}" for mode in modes]] = values
        utilities += beta * values
    return table.assign(mode=np.array(modes)[utilities.argmax(axis=1)])


# %% [markdown]
# We split it twice: by row, as the paper did, and by person.

# %%
traits, modes = cl.datasets.SWISSMETRO_TRAITS, ["train", "swissmetro", "car"]
if source == "real":
    parts = [cl.datasets.swissmetro(part).query("CAR_AV == 1") for part in ("all", "train", "test")]
    panel, by_row = parts[0], parts[1:]
else:
    panel = cl.ChoiceData.from_wide(simulated_panel(), "mode", modes, person="ID")
    panel = panel.labelled("simulated panel")
    held_out = np.random.default_rng(seed).random(len(panel)) < 0.2
    by_row = [panel.take(~held_out), panel.take(held_out)]
splits = {"by row": by_row, "by person": panel.split(0.2, seed=seed)}

for name, (train, test) in splits.items():
    known = test.table["ID"].isin(train.table["ID"]).mean()
    print(f"Split {name}: {known:.0%} of test answers come from somebody in the training set.")

# %% [markdown]
# The authors' recipe is one layer of 100 units, a fifth of them dropped at random in each step,
# trained for a fixed 10,000 steps on the whole training set (the quick profile stops early). Our
# default stops when people whom it has not seen no longer benefit. The first two lines below spell
# their recipe out, and you will not need these settings again.

# %% tags=["nbval-ignore-output"]
formula = "time + cost + headway"
recipe = {"hidden": (100,), "smooth": False, "skip": False, "dropout": 0.2, "weight_decay": 0.0}
recipe |= {"rate": 1e-3, "anneal": False, "epochs": 2500 if profile == "quick" else 10_000}


def contest(train: cl.ChoiceData, test: cl.ChoiceData) -> dict[str, float]:
    options = {"learn": traits, "seed": seed}
    fits = {
        "MNL": cl.mnl(formula, train),
        "joint, authors' recipe": cl.lmnl(
            formula, train, method="joint", batch=len(train), **options, **recipe
        ),
        "orthogonal (the default)": cl.lmnl(formula, train, **options),
    }
    return {name: fit.score(test)["llf"] for name, fit in fits.items()}


scores = pd.DataFrame({name: contest(*split) for name, split in splits.items()})
gains = (scores - scores.loc["MNL"]).add_prefix("gain ")
cl.results.record("swissmetro", scores.join(gains).reset_index(names="model"))
scores.round(0).rename_axis(columns=f"test log-likelihood, {panel.label}")

# %% tags=["hide-input", "figure-swissmetro"]
rivals = (scores - scores.loc["MNL"]).drop("MNL")
cl.plots.bars(
    rivals.T,
    [cl.plots.colour(name) for name in rivals.index],
    title="Split by row, a network scores by remembering people",
    xlabel=f"test log-likelihood gained over the MNL ({panel.label})",
)

# %% [markdown]
# Twelve traits nearly identify a person. When that person's other answers are in the training set,
# a network trained for long enough learns who likes what, and the test rewards it. On new people
# that memory is worthless or worse. Only the split by person measures what a forecast needs, so
# `data.split` always keeps a person's answers together.

# %%
if default_run:
    assert linear.params["price"] > -0.65, "the linear logit should be biased"
    assert abs(learned.params["price"] + 1) < 0.13 and abs(joint.params["price"] + 1) < 0.13
    assert abs(overlapping.params["price"] + 1) > 0.13, "seeing price should bias it"
    assert guarded.identified.to_dict() == {"price": False, "quality": True}
    authors, ours = gains.loc["joint, authors' recipe"], gains.loc["orthogonal (the default)"]
    assert authors["gain by row"] > authors["gain by person"] + 50
    assert ours["gain by person"] > authors["gain by person"]

# %% [markdown]
# ## Recap
#
# - An L-MNL keeps the variables of interest linear, and lets a network find the shape of the rest.
# - If the network's inputs give a linear variable away, its coefficient is not identified. The
#   default method withholds it, and joint training does not.
# - With several answers a person, split by person.
#
# ## Exercises
#
# **1.** Leaks need not be so blunt. Give the network no price, but a `tax` that is a fifth of it,
# rounded to ten cents. Is price still identified?

# %% tags=["hide-cell", "nbval-ignore-output"]
taxed = shoppers.assign(tax=lambda table: (table["price"] / 5).round(1))
leaky = cl.lmnl("price + quality", taxed, learn=["age", "style", "tax"], seed=seed)
pd.concat([leaky.revealed.round(2), leaky.identified], axis=1).rename_axis(columns=taxed.label)

# %% [markdown]
# **2.** Could you have repaired the logit by hand? Try a polynomial in style, and its product with
# age.

# %% tags=["hide-cell"]
by_hand = cl.mnl("price + quality + poly(style, 4) + style:age | poly(age, 2)", shoppers)
by_hand.conf_int().loc[["price"]].round(2).rename_axis(columns=shoppers.label)

# %% [markdown]
# ## On the real survey
#
# The stored test log-likelihoods of this notebook with `source="real"` and `profile="full"`: the
# median and range over five seeds. "By row" is the authors' own split, on which they report −1119.9
# for their recipe and −1468.7 for the MNL. "By person" is a new split for each seed, and a gain is
# over the MNL on the same split.

# %% tags=["hide-input"]
real = None
if default_run:
    digits = dict.fromkeys(["by row", "by person", "gain by person"], 0)
    real = cl.results.median_and_range(cl.results.stored("swissmetro"), "model", digits)
real

# %% [markdown]
# ## References
#
# - Sifringer, B., Lurkin, V. and Alahi, A. (2020). Enhancing discrete choice models with
#   representation learning. *Transportation Research Part B* 140.
# - Bierlaire, M., Axhausen, K. and Abay, G. (2001). *The acceptance of modal innovation: the case
#   of Swissmetro.*
#
# Next: [06. The Moral Machine](06_moral_machine.ipynb)
