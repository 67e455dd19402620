# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 02. The multinomial logit
#
# Most choices have more than two alternatives. If the train gets slower, how many passengers does
# it lose, and where do they go?
#
# You will write the likelihood for any number of alternatives, match it to two libraries, and turn
# coefficients into values of time and elasticities. Then you will see all of it go wrong when
# sellers set prices by something that we did not record. It runs in a few seconds.

# %% tags=["parameters"]
seed = 0
source = "builtin"  # trips between Sydney and Melbourne; "real" downloads Bay Area work trips
profile = "quick"  # "full" simulates ten times as many shoppers

# %%
import choicelens as cl
import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import optimize, special

default_run = (seed, source, profile) == (0, "builtin", "quick")

# %% [markdown]
# ## The data
#
# Each **case** is one traveller's choice, and takes one row for each alternative. Some columns
# describe the alternative (`cost` in dollars, `time` in minutes), and some the chooser (`income`,
# in thousands a year).

# %%
if source == "real":
    data, base, other = cl.datasets.mtc(), "drive", "transit"
    data = data.assign(cost=lambda t: t["totcost"] / 100, time=lambda t: t["tottime"])
    data = data.assign(income=lambda t: t["hhinc"])
    attributes = "cost + time"
else:
    data, base, other = cl.datasets.travel_mode(), "car", "train"
    attributes = "cost + time + wait"  # at the terminal
print(data)
data.table[[data.layout.case, "mode", data.layout.choice, "cost", "time", "income"]].head(4)

# %% [markdown]
# ## From two alternatives to many
#
# Give every alternative an independent Gumbel error, as in notebook 01. The chance that $j$ has the
# highest utility then has a closed form, the **multinomial logit** or MNL:
#
# $$P_j = \frac{e^{V_j}}{\sum_k e^{V_k}}, \qquad \ell = \sum_n \log P_{\text{choice of } n}.$$
#
# Start with the chooser alone: $V_j = \text{asc}_j + \gamma_j\,\text{income}$, where asc, the
# *alternative-specific constant*, is the average pull of whatever we have not measured. Only
# differences of utility matter, so one alternative, the **base**, has its coefficients fixed at
# zero and the others are measured against it.

# %%
order = [base, *(alt for alt in data.alts if alt != base)]
people = pd.DataFrame({"income": data.wide("income").max(axis=1)})
people["mode"] = np.array(data.alts)[data.choices]
z, chosen = sm.add_constant(people["income"]).to_numpy(), people["mode"].map(order.index).to_numpy()


def log_likelihood(coefficients: np.ndarray) -> float:
    utilities = np.column_stack([np.zeros(len(z)), z @ coefficients.reshape(2, -1)])
    return special.log_softmax(utilities, axis=1)[np.arange(len(z)), chosen].sum()


start = np.zeros(2 * (len(order) - 1))
by_hand = optimize.minimize(lambda c: -log_likelihood(c) / len(z), start, jac="3-point", tol=1e-9).x

# %% [markdown]
# Now the same model from statsmodels, and from our library. Its formulas have up to three parts,
# `generic | chooser's | alternative-specific`, so a chooser's variable goes after the first bar.
# A `0` in the first part leaves it empty. In the second, it leaves the constants out.

# %%
theirs = sm.MNLogit(chosen, z).fit(disp=False)
choosers = cl.ChoiceData.from_wide(people, "mode", order)
ours = cl.mnl("0 | income", choosers, base=base)
agreement = pd.DataFrame(
    {"by hand": by_hand, "MNLogit": theirs.params.ravel(), "cl.mnl": ours.params}
)
np.testing.assert_allclose(agreement["by hand"], agreement["cl.mnl"], atol=1e-4)
np.testing.assert_allclose(agreement["MNLogit"], agreement["cl.mnl"], atol=1e-8)
agreement.round(3)

# %% [markdown]
# Three routes, one answer. A negative coefficient of income means that richer people favour that
# mode less *than they favour the base*. It says nothing alone, as a change of base shows: every
# coefficient moves, and no probability does.

# %%
rebased = cl.mnl("0 | income", choosers, base=other)
np.testing.assert_allclose(rebased.predict(), ours.predict(), atol=1e-9)
cl.compare({f"base {base}": ours, f"base {other}": rebased})

# %% [markdown]
# ## Variables of the alternatives
#
# Income needed a coefficient for each mode. What if we give it just one?

# %%
try:
    cl.mnl("cost + income", data)
except cl.IdentificationError as error:
    print(error)

# %% [markdown]
# A term that lifts all of a person's utilities alike changes nothing. `cost` and `time` do differ
# between alternatives, so one **generic** coefficient each is enough: a dollar is a dollar, whoever
# takes it. This is McFadden's *conditional logit*, which `MNLogit` cannot fit.

# %%
fit = cl.mnl(f"{attributes} | income", data, base=base)
fit

# %% [markdown]
# Did the new variables earn their place? Twice the gain in log-likelihood follows a chi-squared law
# if they are useless, with a degree of freedom for each. That is the **likelihood-ratio test**.

# %%
cl.lr_test(cl.mnl("0 | income", data, base=base), fit).round(3)

# %% [markdown]
# ## Reading the model
#
# Coefficients are in units of utility, which nobody can picture. Three translations help. The
# **value of time** is a ratio, as before. Here it is with and without income in the model.

# %%
versions = {"with income": fit, "without income": cl.mnl(attributes, data)}
values = pd.DataFrame({name: 60 * model.ratio("time", "cost") for name, model in versions.items()})
values.T.round(1).rename_axis(columns=f"dollars an hour, {data.label}")

# %% [markdown]
# Never quote such a ratio without its interval. Wherever the coefficient of cost is not clearly
# below zero, we are dividing by something that might be nothing: the interval is then huge, and
# even so too hopeful. A few hundred trips are seldom enough.
#
# A **marginal effect** is the change in each probability for one more unit of a variable, averaged
# over people. Here it is in percentage points for 10,000 more of income. Gains and losses add up to
# zero, and unlike the coefficients they do not depend on the base.

# %%
(100 * 10 * fit.marginal_effects("income")).round(2)

# %% [markdown]
# An **elasticity** is the per cent change in a mode's share when a variable rises by one per cent.
# Each row below raises one mode's travel time, and each column is the response of one share.

# %%
elasticities = fit.elasticities("time")
elasticities.round(2)

# %% [markdown]
# The diagonal is negative: a slower mode loses passengers. They go to all the others, so the rest
# is positive. The same machinery answers the opening question for a change of any size.

# %%
slower = data.assign(time=lambda t: t["time"] * np.where(t["mode"] == other, 1.5, 1))
cl.plots.intervals(
    {"as things are": fit.share_intervals(), f"{other} 50% slower": fit.share_intervals(slower)},
    title=f"Slow the {other} down, and every other mode gains",
    xlabel=f"predicted share, with 95% interval ({data.label})",
)

# %% [markdown]
# ## When price is not innocent
#
# All of this assumes that the error has nothing to do with the variables. Sellers break that
# assumption for a living: they charge more for whatever buyers like, including things that our
# table lacks. The price is then **endogenous**. Simulate three brands whose price follows both a
# wholesale cost and a `charm` that shoppers see and we do not.

# %%
rng, n = np.random.default_rng(seed), 4000 if profile == "quick" else 40_000
shop = pd.DataFrame({"id": np.arange(n).repeat(3), "brand": ["a", "b", "c"] * n})
shop["charm"], shop["wholesale"] = rng.normal(size=3 * n), rng.normal(5, 1, 3 * n)
shop["price"] = shop["wholesale"] + 0.8 * shop["charm"]
utility = -1.0 * shop["price"] + 1.5 * shop["charm"] + rng.gumbel(size=3 * n)
shop["chosen"] = utility == utility.groupby(shop["id"]).transform("max")
shoppers = cl.ChoiceData.from_long(shop, "id", "brand", "chosen")
naive = cl.mnl("price | 0", shoppers)

# %% [markdown]
# One repair is an **instrument**: something that moves price and is no part of utility, as
# wholesale cost is here. The part of price that it does not explain stands in for charm, so we add
# that residual to the model, as a *control function*.

# %%
residual = sm.OLS(shop["price"], sm.add_constant(shop["wholesale"])).fit().resid
controlled = cl.mnl("price + residual | 0", shoppers.assign(residual=residual))
cl.plots.coefficients(
    {"MNL without charm": naive, "MNL with a control function": controlled},
    truth=pd.Series({"price": -1.0}),
    title="Unrecorded charm hides most of the effect of price (simulated)",
)

# %% [markdown]
# The naive model sees dear brands selling well, and concludes with great confidence that price
# hardly matters. Every value of time and elasticity built on it would be wrong. (The repaired
# interval is a little too narrow, as it takes the residual for known.) Instruments are rare, and
# from notebook 05 on we try another way: measuring the missing thing with a neural network.

# %%
if default_run:
    own = np.eye(len(data.alts), dtype=bool)
    assert (elasticities.to_numpy()[own] < 0).all() and (elasticities.to_numpy()[~own] > 0).all()
    assert naive.params["price"] > -0.5, "an endogenous price should look too weak"
    assert abs(controlled.params["price"] + 1) < 0.1

# %% [markdown]
# ## Recap
#
# - The MNL gives each alternative a share of $e^V$. One alternative is the base.
# - A chooser's variable needs a coefficient for each alternative; an alternative's needs only one.
# - Report ratios, marginal effects and elasticities, with intervals where you can.
# - A variable that goes with something unrecorded gets that thing's credit or blame.
#
# ## Exercises
#
# **1.** Is a minute equally bad in every mode? Move `time` to the third part of the formula, and
# test that model against ours.

# %% tags=["hide-cell"]
by_mode = cl.mnl(f"{attributes} - time | income | time", data, base=base)
cl.lr_test(fit, by_mode).round(3)

# %% [markdown]
# **2.** With constants, an MNL's predicted shares on its own data equal the observed ones exactly.
# Confirm that, and see what happens without them (`| 0`).

# %% tags=["hide-cell"]
bare = cl.mnl(f"{attributes} | 0", data)
pd.DataFrame({"observed": data.shares(), "with": fit.shares(), "without": bare.shares()}).round(3)

# %% [markdown]
# ## References
#
# - McFadden, D. (1974). Conditional logit analysis of qualitative choice behavior. In *Frontiers
#   in Econometrics*.
# - Train, K. (2009). *Discrete Choice Methods with Simulation*, chapters 3 and 13.
# - The Australian trips are Greene and Hensher's, as shipped with statsmodels. That survey sought
#   out users of the rarer modes, so its shares are the sample's and not the market's.
#
# Next: [03. Forecasting a railway that does not exist](03_bart_forecast.ipynb)
