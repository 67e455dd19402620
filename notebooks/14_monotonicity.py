# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 14. Networks that know which way is up
#
# A higher fare should never bring more riders, and a network does not know that. How do we tell it,
# and what does that cost?
#
# You will try a penalty on slopes (Gupta et al. 2019) and a network that cannot go the wrong way
# (You et al. 2017) on three kinds of data, and end with an L-MNL whose demand curves only fall. It
# runs in under two minutes.

# %% tags=["parameters"]
weight = 0.1  # of the point-wise loss, for the run that does not choose its own
seed = 0
source = "builtin"  # "real" swaps mortgages for the Adult census data, and adds Swissmetro
profile = "quick"  # every profile uses all the data here

# %%
import time

import choicelens as cl
import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, roc_auc_score

default_run = (weight, seed, source) == (0.1, 0, "builtin")
rng = np.random.default_rng(seed)

# %% [markdown]
# ## Raise the fare, and they will come
#
# Take notebook 02's trips between Sydney and Melbourne, and let a network read the cost, so that
# its effect may differ with income. Then raise the air fare.

# %% tags=["nbval-ignore-output"]
trips = cl.datasets.travel_mode()
setting = {"learn": ["cost", "income", "party"], "method": "joint", "epochs": 100, "seed": seed}


def flying(fit: cl.Fit) -> pd.Series:
    """The share who fly, as the air fare is multiplied."""
    rises = {k: trips.assign_for("air", cost=trips.table["cost"] * k) for k in (1, 1.2, 1.5, 2)}
    return pd.Series({k: fit.shares(dearer)["air"] for k, dearer in rises.items()})


forecasts = pd.DataFrame({"unconstrained": flying(cl.lmnl("wait + time", trips, **setting))})
forecasts.T.round(2).rename_axis(columns="air fare times")

# %% [markdown]
# The network has noticed that those who were quoted high fares often flew, and forecasts a boom.
# Nothing in its loss objects.
#
# ## A function whose shape we know
#
# Study the problem first where there is a truth. This simulated one rises steadily with $a$. With
# $b$ it climbs one step, whose place and height depend on $z$, and is flat elsewhere. On a flat
# stretch any noise tempts a model to slope down.


# %%
def truth(t: pd.DataFrame) -> pd.Series:
    return (
        3 * t["a"] + (1 + t["z"]) * expit(25 * (t["b"] - 0.5 - 0.1 * t["z"])) + np.sin(3 * t["z"])
    )


def points(count: int) -> pd.DataFrame:
    return pd.DataFrame(rng.uniform([0, 0, -1], 1, (count, 3)), columns=["a", "b", "z"])


sample, fresh, rising = points(4000), points(1000), {"a": 1, "b": 1}
sample["y"] = truth(sample) + rng.normal(0, 0.7, len(sample))

# %% [markdown]
# ## The point-wise loss
#
# A network's slopes can be computed at any point, so they can be fined. With $s_k = +1$ for a
# feature that should raise the output and $-1$ for one that should lower it,
#
# $$L = \text{risk} + w \cdot \text{mean over points of} \sum_k
#   \max\Bigl(0,\, -s_k \frac{\partial f}{\partial x_k}\Bigr).$$
#
# It fits any torch module. Here it is by hand, checked against the library's.

# %%
torch.manual_seed(seed)
network = torch.nn.Sequential(torch.nn.Linear(3, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1))
x = torch.tensor(sample[["a", "b", "z"]].to_numpy("f4"), requires_grad=True)
y = torch.tensor(sample["y"].to_numpy("f4"))

(slopes,) = torch.autograd.grad(network(x).sum(), x, create_graph=True)
by_hand = (network(x)[:, 0] - y).square().mean() + 5 * (-slopes[:, :2]).relu().sum(dim=1).mean()
assert torch.isclose(by_hand, cl.monotone.PointwiseLoss({0: 1, 1: 1}, 5, drawn=0)(network, x, y))

# %% [markdown]
# A fine at the training points says nothing about other places, so by default the library also
# draws points between and around them. `cl.monotone.fit` trains a small network in this way. It
# first passes each number through a *calibrator*, a learned curve of straight pieces.
#
# To judge the result, follow each individual along one feature with the others held fixed, and ask
# whether that curve ever goes the wrong way. The paper adds the slopes up *before* taking the
# maximum, so we try that too. Like the paper, we fine only the training points for now.

# %% tags=["hide-input", "nbval-ignore-output"]
forms = {
    "no penalty": {"weight": 0},
    "the paper's sum, weight 10": {"weight": 10, "drawn": 0, "hinge": "summed"},
    "a hinge for each, weight 10": {"weight": 10, "drawn": 0},
}
along_b = {
    name: cl.monotone.curves(
        cl.monotone.fit(sample, "y", rising, seed=seed, **form).predict, fresh, "b"
    )
    for name, form in forms.items()
}
cl.plots.curves(along_b, 1, title="Summed slopes let one feature hide another (simulated)")

# %% [markdown]
# The steep slope along $a$ keeps the sum positive, so the paper's form lets $b$ do as it likes.
# A hinge for each feature is our default.
#
# ## How heavy a fine?
#
# Too light, and violations stay. Too heavy, and training attends to little else.

# %% tags=["nbval-ignore-output"]
trade = {}
for tried in (0.0001, 0.001, 0.01, 1, 100):
    fit = cl.monotone.fit(sample, "y", rising, weight=tried, seed=seed)
    trade[tried] = {
        "monotone": cl.monotone.monotonicity(fit.predict, fresh, rising)["share"].min(),
        "error": (fit.predict(fresh) - truth(fresh)).pow(2).mean() ** 0.5,
    }
trade = pd.DataFrame(trade).T.rename_axis("weight")
cl.results.record("monotone_weights", trade.reset_index())
trade.round(3).rename_axis(columns="simulated")

# %% [markdown]
# `error` is the root mean square distance from the truth. The paper leaves the choice open. Our
# default raises the weight tenfold at a time, until 99.8% of some validation rows are monotone.
#
# ## Monotone by construction
#
# A *lattice* stores a value at each corner of a cube and interpolates between them. If no corner is
# lower than one before it along an axis, neither is any point inside. A deep lattice network chains
# parts that each only rise, so the whole does, whatever its weights.

# %% tags=["hide-input"]
stages = ["rising\ncalibrators", "linear layer,\nweights ≥ 0", "rising\ncalibrators", "lattices"]
cl.plots.diagram(
    {"features": (0, 0), stages[0]: (1, 0), stages[1]: (2, 0), stages[2] + " ": (3, 0)}
    | {stages[3]: (4, 0), "sum,\nweights ≥ 0": (5, 0)},
    [(i, i + 1) for i in range(5)],
    title="A deep lattice network: every path from a monotone feature rises",
)

# %% [markdown]
# Gradient boosting can be constrained too, by allowing only splits that go the right way. Here is
# one `contest` for all of them, which trains each and scores it on fresh rows. "No calibrators" is
# the paper's kind of network.


# %% tags=["hide-input"]
def entrants(train: pd.DataFrame, target: str, monotone: dict[str, int]) -> dict:
    """For each model, a function from rows to values or logits, and its seconds of training."""
    options = {
        "plain network": {"weight": 0},
        "point-wise, given weight": {"weight": weight},
        "point-wise": {},
        "point-wise, no calibrators": {"pieces": 1},
        "lattice network": {"model": "lattice"},
    }
    trained, features = {}, train.columns.drop(target)
    for name, option in options.items():
        start = time.perf_counter()
        fit = cl.monotone.fit(train, target, monotone, seed=seed, **option)
        trained[name] = fit.decision_function, time.perf_counter() - start
    start, binary = time.perf_counter(), fit.task == "classification"
    kind = HistGradientBoostingClassifier if binary else HistGradientBoostingRegressor
    trees = kind(monotonic_cst=monotone, early_stopping=True, random_state=seed)
    trees.fit(train[features], train[target])
    read = trees.decision_function if binary else trees.predict
    return trained | {"boosting": (lambda t: read(t[features]), time.perf_counter() - start)}


def contest(train: pd.DataFrame, test: pd.DataFrame, target: str, monotone: dict) -> tuple:
    """Scores on the test rows, and each model's curves along the last monotone feature."""
    scores, paths, wanted = {}, {}, test[target]
    for name, (predict, seconds) in entrants(train, target, monotone).items():
        found = cl.monotone.monotonicity(predict, test, monotone)
        last, guess = [*monotone][-1], predict(test)
        paths[name] = cl.monotone.curves(predict, test[:500], last, np.linspace(*ends(test[last])))
        scores[name] = (
            {"AUC": roc_auc_score(wanted, guess), "loss": log_loss(wanted, expit(guess))}
            if wanted.dtype == bool
            else {"error": (guess - wanted).pow(2).mean() ** 0.5}
        )
        scores[name] |= {"monotone": found["share"].min(), "worst": found["worst"].max()}
        scores[name] |= {**cl.monotone.shape(paths[name]), "seconds": seconds}
    return pd.DataFrame(scores).T.rename_axis("model"), paths


def ends(values: pd.Series) -> tuple[float, float]:
    return values.min(), values.max()


# %% tags=["nbval-ignore-output"]
known, paths = contest(sample, fresh.assign(y=truth(fresh)), "y", rising)
true_paths = cl.monotone.curves(truth, fresh[:500], "b", paths["boosting"].columns)
known.loc["the truth", ["roughness", "individuality"]] = cl.monotone.shape(true_paths)
known.round(3).rename_axis(columns="simulated")

# %% tags=["hide-input"]
SHOWN = ["plain network", "point-wise", "lattice network", "boosting"]
cl.plots.curves(
    {"the truth": true_paths} | {name: paths[name] for name in SHOWN[1:]},
    1,
    title="Three ways to rise (simulated)",
)

# %% [markdown]
# `monotone` is the share of individuals with no violation, on the worst feature, and `worst` is the
# largest violation. The last two measures test the paper's claim that its loss gives smoother and
# more individual curves than lattices do. `roughness` adds up a curve's changes of slope, and is
# zero for a line. `individuality` is zero if all the curves are parallel. Neither is a virtue by
# itself: the best values are the truth's.
#
# ## Real people
#
# The paper predicts high incomes in the Adult census data, which should rise with education,
# capital gains and hours of work. Without a download we predict refused mortgages, which should
# rise with the ratios of payments to income and of loan to value, and with `chist`, a credit
# score that runs from good to poor.

# %% tags=["nbval-ignore-output"]
if source == "real":
    people, target = "Adult", "rich"
    train, test = cl.datasets.adult("train"), cl.datasets.adult("test")
    monotone = {"education-num": 1, "capital-gain": 1, "hours-per-week": 1}
else:
    people, target = "Boston mortgages", "denied"
    table = cl.datasets.mortgages().sample(frac=1, random_state=seed)
    train, test, monotone = table[600:], table[:600], {"pirat": 1, "lvrat": 1, "chist": 1}
census, paths = contest(train, test, target, monotone)
census.round(3).rename_axis(columns=people)

# %% tags=["hide-input", "figure-monotone_curves"]
cl.plots.curves(
    {name: paths[name] for name in SHOWN},
    1,
    title=f"Only the plain network is free to turn back ({people})",
    ylabel="logit",
)

# %% [markdown]
# ## Prices
#
# The paper's third case, airline sales, is private. In ours, Dutch travellers choose between two
# train tickets. As a prediction task, the chance of the first should rise with the second's price
# and fall with its own.

# %% tags=["nbval-ignore-output"]
tickets = cl.datasets.rail_tickets()


def side_by_side(data: cl.ChoiceData) -> pd.DataFrame:
    columns = {name: data.wide(name) for name in ("price", "time", "change", "comfort")}
    table = pd.concat(columns, axis=1).astype(float)
    return table.set_axis(table.columns.map(" of ".join), axis=1).assign(first=data.choices == 0)


halves = map(side_by_side, tickets.split(0.25, seed=seed))
fares, _ = contest(*halves, "first", {"price of ticket2": 1, "price of ticket1": -1})
contests = {"simulated function": known, people: census, tickets.label: fares}
cl.results.record("monotone", pd.concat(contests, names=["data"]).reset_index())
fares.round(3).rename_axis(columns=tickets.label)

# %% [markdown]
# ## A utility that never rises with price
#
# In a logit there is a neater way. If an alternative's price enters its own utility alone, and that
# utility falls, then so does its probability. With `monotone`, the network sees every column *but*
# the price, and puts out the slopes of a piecewise-linear price curve, which cannot be positive. So
# each traveller has a curve of their own, and the promise holds at any price.

# %% tags=["nbval-ignore-output"]
forecasts["monotone"] = flying(cl.lmnl("wait + time", trips, monotone={"cost": -1}, **setting))
forecasts.T.round(2).rename_axis(columns="air fare times")

# %% [markdown]
# The boom is gone. Does the promise cost anything in fit? Compare on held-out persons, and follow
# every alternative's probability from a price of zero to ten times the highest seen.


# %% tags=["nbval-ignore-output"]
def demand(data: cl.ChoiceData, formula: str, price: str, others: list[str]) -> pd.DataFrame:
    train, test = data.split(0.25, seed=seed)
    free = {"learn": [price, *others], "seed": seed}
    falling = free | {"monotone": {price: -1}}
    fits = {
        "MNL": cl.mnl(f"{formula} + {price}", train),
        "unconstrained": cl.lmnl(formula, train, **free),
        "point-wise": cl.lmnl(formula, train, **falling, monotone_by="pointwise"),
        "monotone": cl.lmnl(formula, train, **falling),
        "monotone, joint": cl.lmnl(formula, train, **falling, method="joint"),
    }
    grid = data.table[price].max() * np.append(np.linspace(0, 1, 15), [1.5, 2, 5, 10])
    rows = {}
    for name, fit in fits.items():
        curves = [cl.monotone.choice_curves(fit, test, price, alt, grid) for alt in data.alts]
        wrong = cl.monotone.violations(pd.concat(curves), -1)
        rows[name] = [fit.score(test)["loss"], (wrong == 0).mean(), wrong.max()]
    return pd.DataFrame(rows, ["loss", "monotone", "worst"]).T


markets = {tickets.label: demand(tickets, "time + change + comfort", "price", [])}
if source == "real":
    traits = cl.datasets.SWISSMETRO_TRAITS
    markets["Swissmetro"] = demand(cl.datasets.swissmetro(), "time + headway", "cost", traits)
utilities = pd.concat(markets, names=["data", "model"])
cl.results.record("monotone_utilities", utilities.reset_index())
utilities.round(4)

# %% [markdown]
# On these tickets the data alone keep the curve falling. The constraint is insurance for where they
# do not: small samples, many inputs, and prices that nobody has yet been asked to pay.

# %%
if default_run:
    assert forecasts["unconstrained"][2] > forecasts["unconstrained"][1], "the opening failure"
    assert forecasts["monotone"].is_monotonic_decreasing
    kept = [(cl.monotone.violations(curves, 1) == 0).mean() for curves in along_b.values()]
    assert kept[1] < 0.9 < 0.98 < kept[2], "a sum should hide what a hinge for each removes"
    for scores in contests.values():
        assert (scores.loc[["lattice network", "boosting"], "monotone"] == 1).all()
        assert scores.loc["point-wise", "monotone"] > 0.97
    rail = markets[tickets.label]
    assert rail.loc["monotone", "worst"] == 0
    assert rail.loc["monotone", "loss"] < rail.loc["MNL", "loss"]

# %% [markdown]
# ## Recap
#
# - A penalty fits any network and makes violations rare. Only construction makes them impossible.
# - Put a hinge on each feature, and also where there are no data.
# - In a choice model, one falling utility is enough for a falling demand curve.
#
# ## Exercises
#
# **1.** Which weights does the automatic choice try on the real people, and why does it stop?

# %% tags=["hide-cell", "nbval-ignore-output"]
# It stops at the first weight that makes enough validation rows monotone.
cl.monotone.fit(train, target, monotone, seed=seed).trials.round(3).rename_axis(columns=people)

# %% [markdown]
# **2.** Claim, wrongly, that the function falls with $b$. What does the lattice network do?

# %% tags=["hide-cell", "nbval-ignore-output"]
# It obeys, with flat curves: the nearest that it can come. A constraint is an assumption.
fit = cl.monotone.fit(sample, "y", {"a": 1, "b": -1}, model="lattice", seed=seed)
cl.monotone.curves(fit.predict, fresh[:3], "b", [0, 0.5, 1]).round(2).rename_axis("simulated")

# %% [markdown]
# ## On Adult and Swissmetro
#
# The stored results with `source="real"`: the median and range over five seeds.

# %% tags=["hide-input"]
real = None
if default_run:
    digits = {"AUC": 3, "monotone": 3, "roughness": 1, "individuality": 2}
    adult = cl.results.stored("monotone").query("data == 'Adult'")
    real = cl.results.median_and_range(adult, "model", digits)
real

# %% [markdown]
# So half of the paper's claim holds. Over five seeds the loss gives smoother curves than the
# lattice on all three kinds of data, and far smoother without calibrators, at a cost in fit. Its
# curves are more individual only on Adult. Our lattice is as accurate, and its promise is a proof.

# %% tags=["hide-input"]
if default_run:
    swissmetro = cl.results.stored("monotone_utilities").query("data == 'Swissmetro'")
    real = cl.results.median_and_range(swissmetro, "model", {"loss": 3, "monotone": 3, "worst": 3})
real

# %% [markdown]
# ## References
#
# - Gupta, A., Shukla, N., Marla, L., Kolbeinsson, A. and Yellepeddi, K. (2019). *How to Incorporate
#   Monotonicity in Deep Networks While Preserving Flexibility?*
# - You, S., Ding, D., Canini, K., Pfeifer, J. and Gupta, M. (2017). Deep lattice networks and
#   partial monotonic functions. *NeurIPS*.
#
# Next: [15. Your own table and pictures](15_your_own_data.ipynb)
