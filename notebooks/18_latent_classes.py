# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 18. Latent classes
#
# Notebook 17 spread people's tastes along a smooth curve. What if there are instead a few kinds of
# people, and nobody has told us who is which?
#
# You will fit the **latent class logit** by hand with the EM algorithm, see it fail from a careless
# start, and choose the number of classes. It runs in under a minute.

# %% tags=["parameters"]
seed = 0
source = "builtin"  # Dutch train tickets; "real" downloads the Swissmetro survey
profile = "quick"  # "full" simulates five times as many people

# %%
import choicelens as cl
import numpy as np
import pandas as pd
from scipy import special

default_run = (seed, source, profile) == (0, "builtin", "quick")

# %% [markdown]
# ## An average that describes nobody
#
# These simulated commuters each choose eight times among three routes. Some are thrifty, and the
# others are in a hurry. A planner wants to know what an hour is worth to them, which is the ratio
# of the coefficients of time and price.

# %%
persons, formula = 500 if profile == "quick" else 2500, "price + time + comfort | 0"
commuters = cl.simulate.classes(persons, seed)
plain, truth = cl.mnl(formula, commuters), commuters.truth
values = {f"true, class {c}": truth[f"time:class{c}"] / truth[f"price:class{c}"] for c in (1, 2)}
values["MNL"] = plain.ratio("time", "price")["estimate"]
pd.Series(values).round(2).to_frame(f"value of time, {commuters.label}")

# %% [markdown]
# The multinomial logit (MNL) gives a value that neither kind of person has. An express service
# priced by it would be too dear for the thrifty, and far cheaper than the hurried would pay.
#
# ## The model
#
# Let there be $C$ classes. Class $c$ has the coefficients $\beta_c$, and a share $\pi_c$ of the
# people. As in notebook 17, $L_n(\beta)$ is the logit's probability of all of person $n$'s choices.
# We do not know their class, so we average over the classes:
#
# $$\log \mathcal{L} = \sum_n \log \sum_c \pi_c\,L_n(\beta_c).$$
#
# This is a mixed logit whose distribution of tastes has only $C$ points. The integral has become a
# short sum, so nothing needs to be simulated.

# %%
variables = ["price", "time", "comfort"]
x = np.stack([commuters.wide(name) for name in variables], axis=-1)
x = x - x[np.arange(len(x)), commuters.choices][:, None]  # so the chosen route's utility is zero
x = x.reshape(persons, 8, 3, 3)  # persons, cases, routes, variables


def log_joint(betas: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(persons, classes): the logarithm of each class's share times L."""
    return np.log(shares) - special.logsumexp(x @ betas.T, axis=2).sum(axis=1)


# %% [markdown]
# ## The EM algorithm
#
# If we knew each person's class, we would fit one MNL to each class. If we knew the coefficients,
# Bayes' rule would give each person's class. **Expectation-maximisation** (EM) takes turns.
#
# The **E step** computes each person's **posterior** probability of being in each class:
#
# $$h_{nc} = \frac{\pi_c\,L_n(\beta_c)}{\sum_k \pi_k\,L_n(\beta_k)}.$$
#
# The **M step** treats those probabilities as weights. Each share becomes the mean of its weights,
# and each class's coefficients become those of a weighted MNL:
#
# $$\pi_c = \frac{1}{N}\sum_n h_{nc}, \qquad
#   \beta_c = \arg\max_\beta \sum_n h_{nc} \log L_n(\beta).$$
#
# We fit that MNL by Newton's method. A case's score is the chosen route's $x$, which we have made
# zero, less the mean of $x$ under the probabilities. Its information is the variance of $x$ under
# the same probabilities.


# %%
def weighted_mnl(weights: np.ndarray, beta: np.ndarray) -> np.ndarray:
    for _ in range(3):  # each M step starts from the last one's answer, so three steps suffice
        p = special.softmax(x @ beta, axis=2)
        mean = (p[..., None] * x).sum(axis=2)
        score = -np.einsum("n,ntk->k", weights, mean)
        centred = (x - mean[:, :, None]).reshape(-1, len(beta))
        information = centred.T * (weights[:, None, None] * p).ravel() @ centred
        beta = beta + np.linalg.solve(information, score)
    return beta


def em(betas: np.ndarray, steps: int = 40) -> tuple[np.ndarray, np.ndarray, list[float]]:
    """The coefficients, the posteriors, and the log-likelihood before each step."""
    shares, history = np.full(len(betas), 1 / len(betas)), []
    for _ in range(steps):
        joint = log_joint(betas, shares)
        history.append(special.logsumexp(joint, axis=1).sum())
        posteriors = special.softmax(joint, axis=1)
        shares = posteriors.mean(axis=0)
        betas = np.array(
            [weighted_mnl(h, beta) for h, beta in zip(posteriors.T, betas, strict=True)]
        )
    return betas, posteriors, history


# %% [markdown]
# ## A careless start, and its repair
#
# The obvious start gives both classes the MNL's coefficients. We run it beside a start in which
# the classes differ a little, at random.

# %%
equal = np.tile(plain.params, (2, 1))
nudged = equal + np.random.default_rng(seed).normal(0, 0.01, equal.shape)
runs = {"equal classes": em(equal), "slightly different classes": em(nudged)}

# %% tags=["hide-input"]
ax = cl.plots.axes(
    "EM never leaves a start with equal classes",
    f"steps of EM ({commuters.label})",
    "log-likelihood",
)
for name, (_, _, history) in runs.items():
    ax.plot(history[:16], marker="o", markersize=4, label=f"from {name}")
cl.plots.legend(ax)

# %% [markdown]
# No step of EM ever lowers the log-likelihood, but that does not mean that it finds a maximum. With
# equal classes, everybody's posterior is one half, both M steps return the MNL, and nothing moves.
# The gradient is zero there, so an optimiser would report convergence. The point is a **saddle**:
# the likelihood rises as soon as the classes part. The second run creeps away from it, and then
# climbs quickly.
#
# A mixture can also have several true maxima. So the library climbs from many random starts, keeps
# the best, and checks that the Hessian there is negative definite, which rules out a saddle. It
# uses Newton's method on the whole likelihood, which needs fewer steps than EM and gives the
# standard errors too. The labels of the classes are arbitrary, so it puts the largest first.

# %%
fit = cl.latent_class(formula, commuters, classes=2, seed=seed)
fit

# %% [markdown]
# Once we put our own classes in the same order, they match the library's coefficients and its
# posteriors.

# %%
betas, posteriors, history = runs["slightly different classes"]
order = np.argsort(-posteriors.mean(axis=0))
np.testing.assert_allclose(betas[order].T.ravel(), fit.params.iloc[:-1], atol=1e-3)
np.testing.assert_allclose(posteriors[:, order], fit.individual(), atol=1e-3)
fit.wtp("price").filter(like="time", axis=0).round(2).rename_axis(columns=commuters.label)

# %% [markdown]
# Each class now has its own willingness to pay for an hour more, which is minus its value of time.
# The hurried class's is far less certain, because it is divided by a small price coefficient.
# Compare it with the true value at the top: a modest error in that coefficient moves the ratio a
# long way, and more in one direction than a symmetric interval suggests.
#
# ## Who is in which class?
#
# The shares can depend on what we know about a person, $w_n$, through a second logit:
#
# $$\pi_{nc} = \frac{e^{\gamma_c \cdot w_n}}{\sum_k e^{\gamma_k \cdot w_n}}, \qquad \gamma_1 = 0.$$
#
# Without covariates, `membership:class2` above is just the log-odds of the second class. In this
# simulation, people with a high income are more often in a hurry.

# %%
by_income = cl.latent_class(formula, commuters, membership="income", seed=seed)
cl.against_truth({"by income": by_income}, truth).drop(columns="model").round(2)

# %% [markdown]
# One 95% interval in twenty misses, so among eight a zero under `covered` is no surprise. The
# coefficient of income is positive, as it should be. This matters for forecasts, since we can now
# predict the mix of classes in a richer or a poorer town without seeing anyone there choose.
#
# ## How many classes?
#
# Another class never lowers the likelihood. The likelihood-ratio test does not apply either,
# because under the smaller model the extra class has a share of zero and its coefficients are not
# identified. The usual guide is the Bayesian information criterion, $\mathrm{BIC} = k \log N -
# 2 \log \mathcal{L}$, for $k$ parameters and $N$ cases. Lower is better.

# %% tags=["nbval-ignore-output"]
simulated_table = cl.class_table(formula, commuters, 3, membership="income", seed=seed)
simulated_table.round(2)

# %% [markdown]
# The BIC is lowest at the true number. `smallest` is the share of the smallest class, `separation`
# runs from 0 to 1 as the posteriors become certain, and `reached` counts the starts that ended at
# the best maximum.
#
# ## Real travellers
#
# Real people are not of exactly two kinds, or five. Here is the same table for a real panel.

# %% tags=["nbval-ignore-output"]
if source == "real":
    trips, attributes = cl.datasets.swissmetro().query("PURPOSE in (1, 3)"), "cost + time"
else:
    trips, attributes = cl.datasets.rail_tickets(), "price + time + change + comfort | 0"
real_table = cl.class_table(attributes, trips, 4, seed=seed)
cl.results.record("class_numbers", real_table.drop(columns="problem").reset_index())
real_table.round(2)

# %% [markdown]
# The BIC keeps falling as classes are added, which is common with real data. The classes are then
# best seen as a rough histogram of tastes that really vary smoothly, and not as kinds of people who
# exist. Stop at a number whose classes you can describe, and whose smallest is not tiny. If a class
# becomes so small that its members never choose one way, a coefficient runs to infinity. The
# library then gives no result, and the column `problem` says why.

# %% tags=["hide-input"]
if default_run:
    assert np.ptp(runs["equal classes"][2]) < 1e-6 and history[-1] > plain.llf + 100
    assert np.diff(history).min() > -1e-6 and abs(history[-1] - fit.llf) < 1e-4
    assert ((by_income.params - truth).abs() < 3 * by_income.bse).all()
    assert simulated_table["bic"].idxmin() == 2
    assert real_table["bic"].is_monotonic_decreasing

# %% [markdown]
# ## Recap
#
# - A latent class logit is a mixed logit with a few points of taste, and needs no simulation.
# - EM alternates between the people's posteriors and weighted MNLs, and never goes downhill.
# - Equal classes are a saddle, and there may be several maxima, so use many starts.
# - Choose the number of classes by the BIC and by judgement, and not by a likelihood-ratio test.
#
# ## Exercises
#
# **1.** Replace the E step by one that puts each person wholly in their likeliest class, and run it
# from the library's estimates. Do the classes move apart or together, and why?

# %% tags=["hide-cell"]
hard, shares = betas[order], posteriors.mean(axis=0)[order]
for _ in range(10):
    members = np.eye(2)[log_joint(hard, shares).argmax(axis=1)]
    shares = members.mean(axis=0)
    hard = np.array([weighted_mnl(h, beta) for h, beta in zip(members.T, hard, strict=True)])
gaps = {"EM": np.ptp(betas, axis=0), "hard assignment": np.ptp(hard, axis=0)}
print("They move apart: people whom chance made look like the other class are counted in it.")
pd.DataFrame(gaps, variables).round(2).rename_axis(columns=f"gap, {commuters.label}")

# %% [markdown]
# **2.** Some travellers may ignore an attribute altogether. Fit two classes to the real panel, in
# which one has a time coefficient of zero and all else is shared. How large is that class?

# %% tags=["hide-cell"]
inattentive = cl.latent_class(attributes, trips, vary="time", fixed={"time:class1": 0}, seed=seed)
print("This overstates inattention: the class also takes in all whose coefficient is merely small.")
inattentive.class_shares().round(2).rename_axis(columns=trips.label)

# %% [markdown]
# ## On Swissmetro
#
# The stored result of this notebook with `source="real"`. There too, each class lowers the BIC.

# %% tags=["hide-input"]
cl.results.stored("class_numbers").drop(columns="seed").round(2) if default_run else None

# %% [markdown]
# ## References
#
# - Dempster, A., Laird, N. and Rubin, D. (1977). Maximum likelihood from incomplete data via the EM
#   algorithm. *Journal of the Royal Statistical Society B* 39.
# - Greene, W. and Hensher, D. (2003). A latent class model for discrete choice analysis: contrasts
#   with mixed logit. *Transportation Research Part B* 37.
# - Train, K. (2009). *Discrete Choice Methods with Simulation*, chapter 14.
#
# This is the last notebook. The first is [01. Binary choice](01_binary_choice.ipynb).
