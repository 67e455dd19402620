# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 04. Beyond independence
#
# A city paints half of its red buses blue. Should that bring the buses any new passengers?
#
# The multinomial logit says yes. You will see why, how the same flaw inflates the forecast for any
# new mode that resembles an old one, how to test for it, and how the nested logit repairs it. It
# runs in a few seconds.

# %% tags=["parameters"]
seed = 0
source = "builtin"  # trips between Sydney and Melbourne; "real" downloads the Swissmetro survey
profile = "quick"  # "full" simulates ten times as many commuters

# %%
import choicelens as cl
import numpy as np
import pandas as pd
from scipy import special

default_run = (seed, source, profile) == (0, "builtin", "quick")

# %% [markdown]
# ## Red bus, blue bus
#
# In the MNL the odds between two alternatives depend on those two alone:
#
# $$\frac{P_i}{P_j} = \frac{e^{V_i}}{e^{V_j}} .$$
#
# This is **independence of irrelevant alternatives**, or IIA. It is not a claim that people rank
# their options consistently. It is a claim about who gives way: a newcomer must take the same
# *proportion* from every rival. Let car and bus be equally good, and then add the blue bus.

# %%
towns = {"before": ["car", "red bus"], "after": ["car", "red bus", "blue bus"]}
logit = {when: pd.Series(special.softmax(np.zeros(len(m))), m) for when, m in towns.items()}
pd.DataFrame(logit).loc[towns["after"]].fillna(0).round(2)

# %% [markdown]
# A coat of paint has moved a sixth of the city out of its cars. Common sense says that the car
# keeps its half and the buses split theirs. The fault lies in the errors. The MNL draws them
# independently, but whoever dislikes buses dislikes both colours.
#
# ## Nests
#
# The **nested logit** lets alternatives in one *nest* share part of their error. Think of choosing
# a nest $m$, and then an alternative within it:
#
# $$P_j = P(m)\,P(j \mid m), \qquad
#   P(j \mid m) = \frac{e^{V_j/\lambda}}{\sum_{k \in m} e^{V_k/\lambda}}, \qquad
#   P(m) \propto \exp\Bigl(\lambda \log \sum_{k \in m} e^{V_k/\lambda}\Bigr).$$
#
# At $\lambda = 1$ this is the MNL. As $\lambda$ falls towards 0, the nest's members become
# perfect substitutes. Here it is for a car that stands alone, and a nest of all the rest.


# %%
def nested_probabilities(utilities: np.ndarray, lam: float) -> np.ndarray:
    """For utilities of (cases, alternatives), with the car first."""
    inside = utilities[:, 1:] / lam
    nests = np.column_stack([utilities[:, 0], lam * special.logsumexp(inside, axis=1)])
    car, public = special.softmax(nests, axis=1).T
    return np.column_stack([car, public[:, None] * special.softmax(inside, axis=1)])


# %% tags=["hide-input"]
ax = cl.plots.axes(
    "The more alike the buses, the less the paint matters",
    "lambda of the nest of buses (1 is the MNL)",
    "share of the car",
)
lambdas = np.linspace(0.01, 1, 50)
car_shares = [nested_probabilities(np.zeros((1, 3)), lam)[0, 0] for lam in lambdas]
ax.plot(lambdas, car_shares, color=cl.plots.colour("nested"), label="with red and blue buses")
ax.axhline(0.5, color="black", label="with red buses only")
cl.plots.legend(ax)

# %% [markdown]
# ## What it does to a forecast
#
# Real rivals are never identical, only similar. Simulate a city with car, bus and train, whose
# commuters see the public modes as close substitutes ($\lambda = 0.4$). A tram is planned, and we
# know its times and fares.

# %%
rng, n = np.random.default_rng(seed), 6000 if profile == "quick" else 60_000
modes, true_lambda = ["car", "bus", "train", "tram"], 0.4
cost, time = rng.uniform(1, 5, (n, 4)), rng.uniform(15, 45, (n, 4))
utilities = np.array([0.5, 0, 0, 0]) - 0.4 * cost - 0.04 * time

city = pd.DataFrame(np.hstack([cost, time]))
city.columns = [f"{variable}.{mode}" for variable in ("cost", "time") for mode in modes]
picks = rng.multinomial(1, nested_probabilities(utilities[:, :3], true_lambda)).argmax(axis=1)
city["mode"] = np.array(modes)[picks]
today = cl.ChoiceData.from_wide(city, "mode", modes[:3]).labelled("simulated commuters")
planned = cl.ChoiceData.from_wide(city, None, modes)

# %% [markdown]
# Fit both models on today's three modes. To keep notebook 03's problem out of this one, we tell
# them the truth about the tram's constant: it is like the bus's.

# %%
plain = cl.mnl("cost + time", today)
nested = cl.nested("cost + time", today, nests={"public": ["bus", "train"]})
cl.compare({"MNL": plain, "nested logit": nested})

# %%
future = pd.Series(nested_probabilities(utilities, true_lambda).mean(axis=0), modes)
outlook = {
    name: fit.share_intervals(planned, like={"tram": "bus"})
    for name, fit in {"MNL": plain, "nested logit": nested}.items()
}
cl.plots.intervals(
    outlook,
    truth=future,
    title="The MNL gives the tram too many riders, and takes them from the car",
    xlabel="share once the tram opens, with 95% interval (simulated commuters)",
)

# %% [markdown]
# If the tram is meant to get cars off the road, the MNL oversells it badly. The nested logit has
# learned from bus and train that public modes mostly trade riders with each other. As a check on
# the library, its probabilities are those of our own function:

# %%
b = nested.params
fitted = np.array([b["asc:car"], 0, b["asc:train"]]) + (b["cost"] * cost + b["time"] * time)[:, :3]
np.testing.assert_allclose(nested.predict(), nested_probabilities(fitted, b["lambda:public"]))

# %% [markdown]
# ## Testing IIA
#
# Could we have known, with no nest in mind? If IIA holds, the choice between car and bus does not
# depend on the train. So a fit on those who took car or bus, with the train struck out, should give
# the same coefficients up to noise. The **Hausman-McFadden test** measures the gap against that
# noise. As a control, we also run it on commuters who really do obey IIA.

# %%
picks = rng.multinomial(1, special.softmax(utilities[:, :3], axis=1)).argmax(axis=1)
obedient = cl.ChoiceData.from_wide(city.assign(mode=np.array(modes)[picks]), "mode", modes[:3])
tests = {
    "nested commuters": cl.hausman_mcfadden(plain, without="train"),
    "IIA commuters": cl.hausman_mcfadden(cl.mnl("cost + time", obedient), without="train"),
}
pd.DataFrame(tests).T.round(3).rename_axis(columns="simulated")

# %% [markdown]
# A tiny p-value rejects IIA. A large one is only an absence of evidence.
#
# ## Real travellers
#
# Between Sydney and Melbourne, are the three modes on the ground closer rivals to each other than
# to the plane? (With `source="real"`: are the two existing modes closer to each other than to the
# proposed Swissmetro?) Both tests treat the cases as independent, which flatters them somewhat
# where, as in Swissmetro, people answer several times.

# %%
if source == "real":
    trips, formula = cl.datasets.swissmetro().query("PURPOSE in (1, 3)"), "cost + time"
    nests, outsider = {"existing": ["train", "car"]}, "swissmetro"
else:
    trips, formula = cl.datasets.travel_mode(), "cost + time + wait"
    nests, outsider = {"ground": ["train", "bus", "car"]}, "air"
real_plain = cl.mnl(formula, trips, base=outsider, cov="classical")
real_nested = cl.nested(formula, trips, nests, base=outsider, cov="classical")
cl.compare({"MNL": real_plain, "nested logit": real_nested})

# %%
verdicts = {
    "Hausman-McFadden": cl.hausman_mcfadden(real_plain, without=outsider),
    "likelihood ratio, lambda = 1": cl.lr_test(real_plain, real_nested),
}
pd.DataFrame(verdicts).T.round(3).rename_axis(columns=trips.label)

# %% [markdown]
# Lambda is well below 1, and both tests reject IIA. The nests are the analyst's guess, though, and
# within a nest IIA still holds.

# %%
if default_run:
    assert outlook["MNL"].loc["car", "share"] < future["car"] - 0.03
    assert outlook["MNL"].loc["tram", "share"] > future["tram"] + 0.01
    assert (outlook["nested logit"]["share"] - future).abs().max() < 0.025
    assert abs(nested.params["lambda:public"] - true_lambda) < 0.08
    assert tests["nested commuters"]["pvalue"] < 0.001 < tests["IIA commuters"]["pvalue"]
    assert all(verdict["pvalue"] < 0.05 for verdict in verdicts.values())

# %% [markdown]
# ## Recap
#
# - Under IIA a newcomer draws from all rivals in proportion, however much it resembles one.
# - That inflates a new mode's share, and overstates what it takes from unlike modes.
# - The Hausman-McFadden test looks for the symptom, and the nested logit models the cause.
#
# ## Exercises
#
# **1.** When the bus fare rises in the simulated city, who gains? Compare the two models'
# elasticities.

# %% tags=["hide-cell"]
responses = {"MNL": plain.elasticities("cost"), "nested": nested.elasticities("cost")}
to_bus_fare = pd.DataFrame({name: table.loc["bus"] for name, table in responses.items()})
to_bus_fare.round(2).rename_axis(columns=today.label)

# %% [markdown]
# **2.** What does a wrong guess look like? Nest the car with the bus, and read the summary.

# %% tags=["hide-cell"]
cl.nested("cost + time", today, nests={"road": ["car", "bus"]})

# %% [markdown]
# ## References
#
# - Hausman, J. and McFadden, D. (1984). Specification tests for the multinomial logit model.
#   *Econometrica* 52.
# - Train, K. (2009). *Discrete Choice Methods with Simulation*, section 3.3 and chapter 4.
# - Bierlaire, M., Axhausen, K. and Abay, G. (2001). *The acceptance of modal innovation: the case
#   of Swissmetro.*
#
# Next: [05. A neural term beside a linear one](05_learning_mnl.ipynb)
